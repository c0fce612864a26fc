"""Counts over time of the events that a statement keeps."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from logscan.commands.kept_events import by_term, kept_events, value_named
from logscan.common.errors import UsageError
from logscan.common.times import ALL_TIME, Period
from logscan.engine.context import RunContext
from logscan.engine.coordinator import run_query
from logscan.functions import FUNCTIONS
from logscan.functions.aggregates import aggregate
from logscan.functions.casts import TypeName, cast
from logscan.plan import types
from logscan.plan.expressions import (
    AggregateCall,
    Column,
    Field,
    Form,
)
from logscan.plan.nodes import Aggregate, Output, Query, Statement
from logscan.scanner import strings

USUAL_BUCKETS = 60
MAX_BUCKETS = 1_000_000
OUTPUTS = tuple(Output(name, Column(type=types.BIGINT)) for name in ("from", "to", "count"))
VALUE = Output("value", Column(type=types.VARCHAR))
MAX_SERIES = 7
OTHER = "(other)"

Counts = npt.NDArray[np.int64]

_DAY = 86400
_WIDTHS = (1, 10, 30, 60, 300, 600, 1800, 3600, 14400, 43200, *(days * _DAY for days in (1, 2, 7, 14, 30, 90, 365)))
_FIRST_MONDAY = 4 * _DAY


class Buckets(NamedTuple):
    origin: int
    width: int
    size: int
    bounds: tuple[int | None, int | None]
    """Where the range cuts the first and the last short."""

    @staticmethod
    def of(period: Period, span: tuple[int, int] | None, width: int | None = None) -> Buckets:
        """`span` is the first and last seconds that have an event."""
        start, end = period
        # With no range, it is the events' own. A stage can also have moved their times out of it.
        firsts = [start // 10**9] if start is not None else []
        lasts = [-(-end // 10**9) - 1] if end is not None else []
        known = [*firsts, *lasts, *(span or ())]
        first, last = (min(known), max(known)) if len(known) >= 2 else (0, -1)
        width = width or _round_width(first, last)
        origin = _start_of_bucket(first, width)
        if (size := (last - origin) // width + 1 if last >= first else 0) > MAX_BUCKETS:
            raise UsageError(
                f"That interval makes {size:,} buckets, and the limit is {MAX_BUCKETS:,}. Choose a longer one."
            )
        return Buckets(origin, width, size, (first if firsts else None, last + 1 if lasts else None))

    def edges(self) -> Counts:
        edges = self.origin + self.width * np.arange(self.size + 1, dtype=np.int64)
        start, end = self.bounds
        return edges.clip(edges[0] if start is None else start, edges[-1] if end is None else end)


def count_untimed(context: RunContext, period: Period, untimed: int) -> None:
    """With no range, the report is to count only those that the statement kept, which are missing from the buckets."""
    if period == ALL_TIME:
        context.statistics.new().events_without_time = untimed - context.statistics.total().events_without_time


def counts_by_second(statement: Statement, by: str | None = None) -> Query:
    """Counts a statement's events by second. If it aggregates, they are the events that go into its first aggregate."""
    events = kept_events(statement, "A histogram")
    second, count = Column(type=types.BIGINT), Column(type=types.BIGINT)
    counted = aggregate(FUNCTIONS["count"], [])
    assert isinstance(counted, AggregateCall)
    keys = [(second, events.time or Field(events.scan.id, Form.TIME))]
    outputs = [Output("second", second), Output("count", count)]
    plan = events.plan
    if by is not None:
        plan, named = by_term(by, events) or (plan, value_named(by, statement.query, events))
        value = Column(type=types.VARCHAR)
        keys.append((value, cast(named, TypeName("varchar"))))
        outputs.append(Output("value", value))
    return Query(Aggregate(plan, tuple(keys), ((count, counted),)), tuple(outputs))


def histogram(context: RunContext, period: Period, width: int | None) -> Iterator[pa.RecordBatch]:
    """The context's query must be one that `counts_by_second` gave."""
    every = pa.Table.from_batches(list(run_query(context)))
    table = every.filter(every.column(0).is_valid())
    seconds, counts = (column.to_numpy() for column in table.columns[:2])
    count_untimed(context, period, int(every.column(1).to_numpy().sum() - counts.sum()))
    buckets = Buckets.of(period, (int(seconds.min()), int(seconds.max())) if len(seconds) else None, width)
    origin, width, size, edges = buckets.origin, buckets.width, buckets.size, buckets.edges()
    values, series = _series_of(table.column(2), counts) if table.num_columns > 2 else (None, 0)
    each = 1 if values is None else len(values)
    totals = np.zeros(size * each, np.int64)
    np.add.at(totals, (seconds - origin) // width * each + series, counts)
    columns = [edges[:-1].repeat(each), edges[1:].repeat(each), totals]
    if values is not None:
        columns.append(pa.array(values, strings.TEXT).take(np.tile(np.arange(each), size)))
    yield pa.record_batch(columns, names=[output.name for output in (*OUTPUTS, VALUE)[: len(columns)]])


def _series_of(values: pa.ChunkedArray, counts: Counts) -> tuple[list[str | None], Counts]:
    """The commonest values, with one more for the rest; and each row's place among them."""
    coded = values.combine_chunks().dictionary_encode(null_encoding="encode")
    codes = coded.indices.to_numpy()
    totals = pa.table({"total": np.bincount(codes, counts), "value": coded.dictionary})
    ranked = pc.sort_indices(totals, [("total", "descending"), ("value", "ascending")]).to_numpy()
    kept = ranked if len(ranked) <= MAX_SERIES else ranked[: MAX_SERIES - 1]
    places = np.full(len(ranked), len(kept))
    places[kept] = np.arange(len(kept))
    names = [*coded.dictionary.take(kept).to_pylist(), *([OTHER] if len(kept) < len(ranked) else [])]
    return names or [None], places[codes]


def _start_of_bucket(second: int, width: int) -> int:
    return second - (second - (_FIRST_MONDAY if width % (7 * _DAY) == 0 else 0)) % width


def _round_width(first: int, last: int) -> int:
    widths = (*_WIDTHS, *(_WIDTHS[-1] * 10**power for power in range(1, 11)))
    return next(width for width in widths if (last - _start_of_bucket(first, width)) // width < USUAL_BUCKETS)
