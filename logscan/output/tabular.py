"""Results with one fixed schema, for Arrow, Parquet and CSV.

Two things are known only once every row has been seen: the names in whole events, and whether a column of uncast
numbers holds integers alone. So these results are read twice, from memory or from a spool on disk.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterable, Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from logscan.common.files import TemporaryFile
from logscan.output.layout import Layout, Slot
from logscan.output.text import as_text, with_zone
from logscan.plan import types
from logscan.plan.types import Type
from logscan.scanner import strings

_MAX_BATCH_CELLS = 2_000_000
_MAX_BATCH_BYTES = 1024**3
"""The size above which a batch is split, since Arrow's ordinary strings hold 2 GiB in an array."""
_ROW_GROUP_BYTES = 64 * 1024 * 1024


class Spool:
    """Batches that can be iterated again, one pass at a time.

    They are in a nameless file, which goes with the spool.
    """

    def __init__(self, batches: Iterable[pa.RecordBatch]) -> None:
        self._file = TemporaryFile()
        weakref.finalize(self, self._file.close)
        first = next(batches := iter(batches))
        with pa.ipc.new_stream(self._file, first.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
            for batch in itertools.chain([first], batches):
                writer.write_batch(batch)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        self._file.seek(0)
        yield from pa.ipc.open_stream(self._file)


def as_table(layout: Layout, batches: list[pa.RecordBatch]) -> pa.Table:
    return pa.Table.from_batches(list(_with_fixed_schema(layout, batches)))


def write_parquet(layout: Layout, batches: Iterable[pa.RecordBatch], file: IO[bytes]) -> None:
    import pyarrow.parquet

    if layout.has_events or any(_has_numbers(slot.type) for slot in layout.slots):
        batches = Spool(batches)
    fixed = _with_fixed_schema(layout, batches)
    group = [next(fixed)]
    size = group[0].nbytes
    with pyarrow.parquet.ParquetWriter(file, group[0].schema, compression="zstd") as writer:
        for batch in fixed:
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
            group.append(batch)
            size += batch.nbytes
        writer.write_table(pa.Table.from_batches(group))


def with_named_columns(layout: Layout, batches: Iterable[pa.RecordBatch]) -> tuple[Layout, Iterator[pa.RecordBatch]]:
    """Replaces each event with a text column for every name that occurs in it. Iterates `batches` twice."""
    found: dict[Slot, dict[str, None]] = {slot: {} for slot in layout.slots if slot.is_event}
    named = set(layout.names)
    if found:
        for batch in batches:
            for slot, column in layout.columns(batch):
                if slot.is_event:
                    counts = strings.census(column, depth=1)
                    found[slot].update((count.name, None) for count in counts if slot.name + count.name not in named)
    if layout.is_chart:
        found = {
            slot: dict.fromkeys(sorted(names, key=lambda n: (n in ("NULL", "OTHER"), n)))
            for slot, names in found.items()
        }
    slots = [
        Slot(slot.name + name, types.VARCHAR) if slot.is_event else slot
        for slot in layout.slots
        for name in found.get(slot, [""])
    ]

    def widened(batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = []
        for slot, column in layout.columns(batch):
            columns += (
                strings.field_values(column, [[(name, True)] for name in found[slot]]) if slot.is_event else [column]
            )
        return pa.record_batch(columns, names=[slot.name for slot in slots]) if columns else batch.select([])

    rows = max(1, _MAX_BATCH_CELLS // max(1, len(slots)))
    pieces = (batch.slice(start, rows) for batch in batches for start in range(0, max(1, batch.num_rows), rows))
    return Layout(tuple(slots)), map(widened, pieces)


def _with_fixed_schema(layout: Layout, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The batches in plain Arrow types, all with one schema. It may iterate `batches` several times."""
    number_types = {
        slot.name: _number_type(part for batch in batches for part in _numbers_in(batch.column(index), slot.type))
        for index, slot in enumerate(layout.slots)
        if _has_numbers(slot.type)
    }
    layout, batches = with_named_columns(layout, batches)
    for batch in itertools.chain.from_iterable(map(_small_enough, batches)):
        columns = [_plain(column, slot.type, number_types.get(slot.name)) for slot, column in layout.columns(batch)]
        yield pa.record_batch(columns, names=layout.names) if columns else batch


def _small_enough(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    if batch.get_total_buffer_size() <= _MAX_BATCH_BYTES or batch.num_rows == 1:
        yield batch
        return
    half = batch.num_rows // 2
    for part in (batch.slice(0, half), batch.slice(half)):
        yield from _small_enough(pa.concat_batches([part]))


def _has_numbers(type_: Type) -> bool:
    return type_ == types.NUMBER or any(map(_has_numbers, type_.elements))


def _numbers_in(column: pa.Array, type_: Type) -> Iterator[pa.Array]:
    if type_ == types.NUMBER:
        yield column
    elif type_.name == "row":
        for field, element in zip(column.flatten(), type_.elements, strict=True):
            yield from _numbers_in(field, element)
    elif type_.elements:
        yield from _numbers_in(column.items if type_.name == "map" else column.flatten(), type_.elements[-1])


def _number_type(columns: Iterable[pa.Array]) -> pa.DataType:
    """The narrowest Arrow type that holds all of these uncast numbers."""
    result = pa.int64()
    for column in columns:
        real, whole = column.flatten()
        if whole.null_count > real.null_count:
            return pa.float64()
        if (pc.max(pc.abs(whole)).as_py() or 0) >= 2**63:
            result = whole.type
    return result


def _plain(column: pa.Array, type_: Type, number_type: pa.DataType | None) -> pa.Array:
    if type_ == types.NUMBER:
        real, whole = column.flatten()
        return real if number_type == pa.float64() else whole.cast(number_type)
    if type_.name == "array":
        column = pa.concat_arrays([column])
        elements = _plain(column.values, type_.elements[0], number_type)
        return pa.ListArray.from_arrays(column.offsets.cast(pa.int32()), elements, mask=column.is_null())
    if type_.name == "map":
        column = pa.concat_arrays([column])
        keys, items = (
            _plain(part, kind, number_type) for part, kind in zip(column.values.flatten(), type_.elements, strict=True)
        )
        return pa.MapArray.from_arrays(column.offsets, keys, items, mask=column.is_null())
    if type_.name == "row":
        fields = [_plain(*each, number_type) for each in zip(column.flatten(), type_.elements, strict=True)]
        names = type_.names or [f"field{index}" for index in range(len(fields))]
        return pa.StructArray.from_arrays(fields, names, mask=column.is_null())
    if type_ == types.INTERVAL:
        return column.view(pa.duration("ms"))
    if type_.name == "timestamp":
        return with_zone(column, type_)
    if type_ in (types.MEMBER, types.IPADDRESS, types.MONTHS):
        column = as_text(column, type_)
    return column.cast(pa.string()) if column.type == strings.TEXT else column
