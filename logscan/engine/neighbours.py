"""Keeps the rows that are within reach of a hit: on the readers, and again for the coordinator's page of hits."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from logscan.access.survivors import Positions, as_numbers, int64_array
from logscan.engine.duckdb.plans import PlanWriter
from logscan.plan.nodes import Around, Reach

Flags = NDArray[np.bool_]

_FAR = 1 << 20
"""More events than any reach."""


class Marks(NamedTuple):
    """A Reach, with the names that its columns have in batches."""

    before: int
    after: int
    block: str
    serial: str
    candidate: str
    is_hit: str

    @staticmethod
    def of(reach: Reach, writer: PlanWriter) -> Marks:
        block, serial, candidate = map(writer.expressions.name, (reach.block, reach.serial, reach.candidate))
        return Marks(reach.before, reach.after, block, serial, candidate, writer.expressions.name(reach.is_hit))


class Near(NamedTuple):
    rows: pa.Table
    are_hits: Flags
    start_groups: Flags


class Neighbourhood:
    """Takes rows in event order, a batch at a time, and gives each once it is known to be within reach of a hit."""

    def __init__(self, marks: Marks) -> None:
        self._marks = marks
        self._tail: pa.Table | None = None
        self._tail_hits = self._tail_given = np.empty(0, np.bool_)
        self.is_owed_more = False
        """Whether the next row could be context of a hit so far."""

    def near(self, rows: pa.Table, are_hits: Flags) -> Near:
        """There must be a row."""
        marks = self._marks
        were_given = np.concatenate([self._tail_given, np.zeros(rows.num_rows, np.bool_)])
        are_hits = np.concatenate([self._tail_hits, are_hits])
        rows = rows if self._tail is None else pa.concat_tables([self._tail, rows])
        are_adjacent = (np.diff(as_numbers(rows[marks.serial])) == 1) & (np.diff(as_numbers(rows[marks.block])) == 0)
        places = np.cumsum(np.concatenate([[0], np.where(are_adjacent, 1, _FAR)]))
        since_hit = places - np.maximum.accumulate(np.where(are_hits, places, -_FAR))
        until_hit = np.minimum.accumulate(np.where(are_hits, places, places[-1] + _FAR)[::-1])[::-1] - places
        are_near = were_given | (since_hit <= marks.after) | (until_hit <= marks.before)
        start_groups = ~np.concatenate([[False], are_adjacent & are_near[:-1]])

        self.is_owed_more = bool(since_hit[-1] < marks.after)
        # One more than the reach, to tell whether the next group joins the last.
        tail = np.arange(max(0, rows.num_rows - max(marks.before, marks.after) - 1), rows.num_rows)
        self._tail, self._tail_hits, self._tail_given = _taken(rows, tail), are_hits[tail], are_near[tail]
        new = np.flatnonzero(are_near & ~were_given)
        return Near(_taken(rows, new), are_hits[new], start_groups[new])


class PageOfHits:
    """An Around with no keys, run on rows as they come. It must agree with the SQL for one that has keys."""

    def __init__(self, around: Around, writer: PlanWriter) -> None:
        self._around = around
        self._marks = Marks.of(around.reach, writer)
        self._added = [writer.expressions.name(column) for column in (around.is_context, around.group)]
        self._neighbourhood = Neighbourhood(self._marks)
        self._hits = self._groups = 0
        self.is_full = False
        """Whether the last hit of the page has all its context."""

    def rows_of(self, batch: pa.RecordBatch) -> pa.Table:
        offset, count = self._around.offset, self._around.count
        if batch.num_rows:
            rows = pa.table(batch)
            are_hits = as_numbers(rows[self._marks.is_hit].cast(pa.int64())) > 0
            ranks = self._hits - offset + np.cumsum(are_hits)
            self._hits += int(are_hits.sum())
            near = self._neighbourhood.near(rows, are_hits & (ranks > 0) & (count is None or ranks <= count))
            self.is_full = count is not None and self._hits >= offset + count and not self._neighbourhood.is_owed_more
            if near.rows.num_rows:
                groups = self._groups + np.cumsum(near.start_groups)
                self._groups = int(groups[-1])
                return self._marked(near.rows, near.are_hits, groups)
        return self._marked(pa.table(batch[:0]), np.empty(0, np.bool_), np.empty(0, np.int64))

    def _marked(self, rows: pa.Table, are_hits: Flags, groups: Positions) -> pa.Table:
        bits = as_flags(~are_hits).buffers()[1]
        is_context = pa.Array.from_buffers(pa.bool_(), len(are_hits), [bits, bits])
        return rows.append_column(self._added[0], is_context).append_column(self._added[1], int64_array(groups))


def as_flags(flags: Flags) -> pa.Array:
    """`pa.array` would import pandas, which is slow."""
    return pa.Array.from_buffers(pa.bool_(), len(flags), [None, pa.py_buffer(np.packbits(flags, bitorder="little"))])


def _taken(rows: pa.Table, places: Positions) -> pa.Table:
    """The rows at these places, which are in order. `take` would first join the table's chunks."""
    if not len(places):
        return rows[:0]
    span = rows[places[0] : places[-1] + 1]
    if len(places) == span.num_rows and 2 * len(places) > rows.num_rows:  # A short slice would pin the whole batch.
        return span
    are_taken = np.zeros(span.num_rows, np.bool_)
    are_taken[places - places[0]] = True
    return span.filter(as_flags(are_taken))
