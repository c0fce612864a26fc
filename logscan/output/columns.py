"""A result's columns, where whole events have one for each name. Those are known once every row has been seen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from logscan.common.errors import QueryError
from logscan.common.parallel import in_threads
from logscan.output.layout import Layout, Slot
from logscan.plan import types
from logscan.scanner import strings

PIECE_CELLS = 4_000_000
_LEAST_BATCH_BYTES = 1024**2
_MOST_BATCH_BYTES = 1024**3
"""The size above which a batch is split, since Arrow's ordinary strings hold 2 GiB in an array."""

Key = tuple[int, str]
"""A column: the place of its slot, and for an event the field's name."""


class Sparseness(NamedTuple):
    """A table is refused once its events give it more columns than this, and more empty cells too."""

    columns: int
    empty_cells: int


IN_A_FILE = (Sparseness(5_000, 25_000_000),)
IN_MEMORY = (*IN_A_FILE, Sparseness(1_000, 250_000_000))


class Piece(NamedTuple):
    """Some rows, with the columns that they have."""

    rows: int
    columns: dict[Key, pa.Array]

    def arrays(self, keys: Sequence[Key]) -> list[pa.Array]:
        absent = pa.nulls(self.rows, pa.string())
        return [self.columns.get(key, absent) for key in keys]


class Columns:
    """Learns a result's columns as its rows go by."""

    def __init__(self, layout: Layout, limits: Sequence[Sparseness] = IN_A_FILE) -> None:
        self._layout = layout
        self._limits = limits
        self._named = set(layout.names)
        self._rows = 0
        self._values: Counter[Key] = Counter()
        """How many each of the events' columns has, in order of appearance."""
        self._width = self._filled = 0

    def keys(self) -> list[Key]:
        """The columns so far, in order. A name that has only been null has none."""
        keys = [(place, "") for place, slot in enumerate(self._layout.slots) if not slot.is_event]
        keys += (key for key, count in self._values.items() if count)
        if self._layout.is_chart:
            keys.sort(key=lambda key: (key[1] in ("NULL", "OTHER"), key[1]))
        return sorted(keys, key=lambda key: key[0])

    def slot(self, key: Key) -> Slot:
        slot = self._layout.slots[key[0]]
        return Slot(slot.name + key[1], types.VARCHAR) if slot.is_event else slot

    def count(self, batches: Iterable[pa.RecordBatch], threads: int) -> Iterator[pa.RecordBatch]:
        """The same rows, once their names have been noted."""
        for batch, counts in in_threads(lambda batch: (batch, self._counts(batch)), _resized(batches), threads):
            self._note(batch.num_rows, counts)
            yield batch

    def split(self, batches: Iterable[pa.RecordBatch], threads: int) -> Iterator[Piece]:
        """The rows with a column for each name. There is at least one piece."""
        for batch, piece in in_threads(lambda batch: (batch, self._start_of(batch)), _resized(batches), threads):
            while True:
                fields = (each for each in piece.columns.items() if self._layout.slots[each[0][0]].is_event)
                self._note(piece.rows, {key: piece.rows - column.null_count for key, column in fields})
                yield Piece(piece.rows, {key: column for key, column in piece.columns.items() if self._has(key)})
                if not (batch := batch.slice(piece.rows)).num_rows:
                    break
                piece = self._start_of(batch)

    def _has(self, key: Key) -> bool:
        return bool(self._values[key]) or not self._layout.slots[key[0]].is_event

    def _counts(self, batch: pa.RecordBatch) -> dict[Key, int]:
        return {
            (place, name): count
            for place, (slot, column) in enumerate(self._layout.columns(batch))
            if slot.is_event
            for name, count in strings.field_counts(column)
            if slot.name + name not in self._named
        }

    def _start_of(self, batch: pa.RecordBatch) -> Piece:
        """As many of the rows as make a piece. Where names keep changing, all would take the square of their size."""
        rows, columns = batch.num_rows, {}
        for place, (slot, column) in enumerate(self._layout.columns(batch)):
            if not slot.is_event:
                columns[place, ""] = column
                continue
            rows, fields = strings.event_columns(column.slice(0, rows), PIECE_CELLS)
            columns |= {(place, name): each for name, each in fields.items() if slot.name + name not in self._named}
        return Piece(rows, {key: each if len(each) == rows else each.slice(0, rows) for key, each in columns.items()})

    def _note(self, rows: int, counts: Mapping[Key, int]) -> None:
        self._width += sum(1 for key, count in counts.items() if count and not self._values[key])
        self._values.update(counts)
        self._filled += sum(counts.values())
        self._rows += rows
        for limit in self._limits:
            if self._width > limit.columns and self._width * self._rows - self._filled > limit.empty_cells:
                advice = "Chart fewer series" if self._layout.is_chart else "Name the fields that you want"
                raise QueryError(
                    f"The rows have so many different names that their table would have over {limit.columns:,} columns "
                    f"and over {limit.empty_cells:,} empty cells. {advice}, or take the rows as jsonl or as dicts."
                )


def _resized(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The same rows, in batches that are worth a thread and a pass over the names."""
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        held.append(batch)
        if (size := size + batch.nbytes) >= _LEAST_BATCH_BYTES:
            yield from _small_enough(pa.concat_batches(held) if len(held) > 1 else batch)
            held, size = [], 0
    if held:
        yield pa.concat_batches(held)


def _small_enough(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    if batch.get_total_buffer_size() <= _MOST_BATCH_BYTES or batch.num_rows == 1:
        yield batch
        return
    half = batch.num_rows // 2
    for part in (batch.slice(0, half), batch.slice(half)):
        yield from _small_enough(pa.concat_batches([part]))
