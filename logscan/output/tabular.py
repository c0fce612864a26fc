"""Results with one fixed schema in plain Arrow types.

Whether a column of uncast numbers holds integers alone is known only once every row has been seen. So a result that
has one is read twice, from memory or from a spool on disk.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from logscan.output.columns import IN_MEMORY, Columns, Piece
from logscan.output.layout import Layout
from logscan.output.spool import BatchSpool
from logscan.output.text import as_text, with_zone
from logscan.plan import types
from logscan.plan.types import Type
from logscan.scanner import strings


def as_table(layout: Layout, batches: Iterable[pa.RecordBatch], threads: int = 1) -> pa.Table:
    if any(has_numbers(slot.type) for slot in layout.slots):
        batches = list(batches)
    columns = Columns(layout, IN_MEMORY)
    pieces = list(plain_pieces(layout, columns, batches, threads))
    keys = columns.keys()
    if not keys:
        return pa.table([pa.nulls(sum(piece.rows for piece in pieces))], [""]).select([])
    schema = pa.record_batch(pieces[0].arrays(keys), [columns.slot(key).name for key in keys]).schema
    return pa.Table.from_batches([pa.record_batch(piece.arrays(keys), schema) for piece in pieces])


def with_named_columns(layout: Layout, batches: Iterable[pa.RecordBatch]) -> tuple[Layout, Iterator[pa.RecordBatch]]:
    """Replaces each event with a text column for every name that occurs in it."""
    columns = Columns(layout)
    spool = BatchSpool(columns.count(batches, threads=1))
    keys = columns.keys()
    named = Layout(tuple(map(columns.slot, keys)))

    def widened(piece: Piece) -> pa.RecordBatch:
        arrays = [each.cast(strings.TEXT) if each.type == pa.string() else each for each in piece.arrays(keys)]
        return pa.record_batch(arrays, names=named.names)

    return named, map(widened, Columns(layout).split(spool, threads=1))


def plain_pieces(layout: Layout, columns: Columns, batches: Iterable[pa.RecordBatch], threads: int) -> Iterator[Piece]:
    """The rows in plain Arrow types. It iterates `batches` once more for each column that has uncast numbers."""
    number_types = {
        place: _number_type(part for batch in batches for part in _numbers_in(batch.column(place), slot.type))
        for place, slot in enumerate(layout.slots)
        if has_numbers(slot.type)
    }
    named = [((place, ""), slot.type) for place, slot in enumerate(layout.slots) if not slot.is_event]
    for piece in columns.split(batches, threads if layout.has_events else 1):
        piece.columns.update({key: _plain(piece.columns[key], kind, number_types.get(key[0])) for key, kind in named})
        yield piece


def has_numbers(type_: Type) -> bool:
    return type_ == types.NUMBER or any(map(has_numbers, type_.elements))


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
