"""Whole columns as text and as JSON. NULLs stay NULL."""

from __future__ import annotations

import sys

import pyarrow as pa
import pyarrow.compute as pc

from logscan.plan import types
from logscan.plan.types import Type
from logscan.scanner import strings
from logscan.scanner.strings import TEXT


def literal(text: str) -> pa.Scalar:
    """Made from buffers, because pyarrow imports pandas to convert any Python value."""
    data = text.encode()
    offsets = pa.py_buffer(bytes(8) + len(data).to_bytes(8, sys.byteorder))
    return pa.Array.from_buffers(TEXT, 1, [None, offsets, pa.py_buffer(data)])[0]


def concat(*parts: pa.Array | str, separator: str = "") -> pa.Array:
    return pc.binary_join_element_wise(*(literal(p) if isinstance(p, str) else p for p in (*parts, separator)))


def or_else(texts: pa.Array, default: str) -> pa.Array:
    return pc.coalesce(texts, literal(default))


def as_text(column: pa.Array, type_: Type) -> pa.Array:
    if type_ == types.NUMBER:
        real, whole = column.flatten()
        return pc.coalesce(whole.cast(TEXT), as_text(real, types.DOUBLE))
    if type_ == types.DOUBLE:
        texts = pc.replace_substring_regex(column.cast(TEXT), r"^(-?\d+)$", r"\1.0")
        return pc.replace_substring(pc.replace_substring(texts, "inf", "Infinity"), "nan", "NaN")
    return as_json(column, type_) if type_.elements else column.cast(TEXT)


def as_json(column: pa.Array, type_: Type) -> pa.Array:
    if type_.name == "array":
        elements = or_else(as_json(column.values, type_.elements[0]), "null")
        lists = pa.LargeListArray.from_arrays(column.offsets, elements)
        return _null_where_null(column, concat("[", pc.binary_join(lists, literal(",")), "]"))
    texts = as_text(column, type_)
    if type_ in (types.DOUBLE, types.NUMBER):
        return pc.replace_substring_regex(texts, "^(-?Infinity|NaN)$", r'"\1"')  # JSON has no such numbers.
    return texts if types.is_numeric(type_) or type_ == types.BOOLEAN else strings.json_quoted(texts)


def to_bytes(texts: pa.Array) -> bytes:
    """The values end to end. None may be NULL."""
    _, offsets, data = texts.buffers()
    bounds = memoryview(offsets).cast("q")
    start, end = bounds[texts.offset], bounds[texts.offset + len(texts)]
    return bytes(memoryview(data)[start:end]) if end > start else b""


def _null_where_null(column: pa.Array, texts: pa.Array) -> pa.Array:
    return pc.if_else(column.is_valid(), texts, pa.nulls(len(column), TEXT))
