"""The kernel's functions over Arrow arrays of text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from logscan.scanner import _kernel

TEXT = pa.large_string()
NUMBER = pa.struct([("d", pa.float64()), ("i", pa.decimal128(38, 0))])


class FieldCount(NamedTuple):
    name: str
    events: int
    samples: list[str]


@dataclass(frozen=True)
class Exported:
    """An array that the kernel made, with the type that it has, for pyarrow to import without copying."""

    type: pa.DataType | pa.Schema
    capsule: object

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.type.__arrow_c_schema__(), self.capsule


def numbers(texts: pa.Array) -> pa.Array:
    return pa.array(Exported(NUMBER, _kernel.numbers(_capsule(texts))))


def field_values(events: pa.Array, names: Sequence[Sequence[tuple[str, bool]]]) -> list[pa.Array]:
    columns = pa.struct([(str(index), TEXT) for index in range(len(names))])
    return list(pa.array(Exported(columns, _kernel.field_values(_capsule(events), names))).flatten())


def json_scalars(texts: pa.Array, path: Sequence[tuple[str, int]]) -> pa.Array:
    return pa.array(Exported(TEXT, _kernel.json_scalars(_capsule(texts), path)))


def json_quoted(texts: pa.Array) -> pa.Array:
    return pa.array(Exported(TEXT, _kernel.json_quoted(_capsule(texts))))


def json_members(events: pa.Array, prefix: str, omitted: Sequence[str]) -> pa.Array:
    """Each event's fields as `,"name":value` pairs, with their JSON types."""
    return pa.array(Exported(TEXT, _kernel.json_members(_capsule(events), prefix, omitted)))


def census(events: pa.Array, depth: int, samples: int = 0) -> list[FieldCount]:
    """The events' field names in order of appearance, entering objects down to `depth` levels."""
    return [FieldCount(*row) for row in _kernel.census(_capsule(events), depth, samples)]


def _capsule(texts: pa.Array | pa.ChunkedArray) -> object:
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.chunk(0) if texts.num_chunks == 1 else texts.combine_chunks()
    return (texts if texts.type == TEXT else texts.cast(TEXT)).__arrow_c_array__()[1]
