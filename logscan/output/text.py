"""Whole columns as text and as JSON. NULLs stay NULL."""

from __future__ import annotations

import array
import itertools
import json
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from logscan.plan import types
from logscan.plan.types import Type
from logscan.scanner import strings
from logscan.scanner.strings import TEXT


def literals(texts: Sequence[str]) -> pa.Array:
    """Texts as an Arrow array. It is made from buffers, since pyarrow imports pandas to convert a Python value."""
    encoded = [text.encode() for text in texts]
    offsets = array.array("q", itertools.accumulate(map(len, encoded), initial=0))
    return pa.Array.from_buffers(TEXT, len(texts), [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))])


def literal(text: str) -> pa.Scalar:
    return literals([text])[0]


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
    if type_ == types.MEMBER:
        return strings.field_values(column, [[("", True)]])[0]
    if type_ == types.VARBINARY:
        column = pa.concat_arrays([column.cast(pa.large_binary())])
        validity, offsets, data = column.buffers()
        doubled = pc.add(*[pa.Array.from_buffers(pa.int64(), len(column) + 1, [None, offsets])] * 2)
        digits = pa.py_buffer(bytes(data or b"").hex().upper().encode())
        return pa.Array.from_buffers(TEXT, len(column), [validity, doubled.buffers()[1], digits])
    if type_.name == "timestamp":
        local = pc.local_timestamp(with_zone(column, type_)) if type_.zone else column
        shown = pc.replace_substring_regex(local.cast(TEXT), r"000$", "")
        return concat(shown, f" {type_.zone}") if type_.zone else shown
    if type_ == types.IPADDRESS:
        return pc.replace_substring_regex(strings.address_text(column), r"^::ffff:(\d+\.)", r"\1")
    if type_ == types.INTERVAL:
        days, hours, minutes, seconds, milliseconds = _in_units(column, [24, 60, 60, 1000])
        return concat(days, " ", concat(hours, minutes, seconds, separator=":"), ".", milliseconds)
    if type_ == types.MONTHS:
        years, months = _in_units(column, [12])
        return concat(years, "-", pc.replace_substring_regex(months, "^0", ""))
    return as_json(column, type_) if type_.elements else column.cast(TEXT)


def _in_units(amounts: pa.Array, sizes: list[int]) -> list[pa.Array]:
    """An interval's parts as text. The first has the sign, and the others are padded with zeros."""
    parts: list[pa.Array] = []
    rest = pc.abs(amounts)
    for size in reversed(sizes):
        divisor = literal(str(size)).cast(pa.int64())
        whole = pc.divide(rest, divisor)
        part = pc.subtract(rest, pc.multiply(whole, divisor))
        parts.insert(0, pc.ascii_lpad(part.cast(TEXT), len(str(size - 1)), "0"))
        rest = whole
    return [concat(pc.ascii_rtrim(amounts.cast(TEXT), "0123456789"), rest.cast(TEXT)), *parts]


def as_json(column: pa.Array, type_: Type) -> pa.Array:
    if type_.name == "array":
        return _joined(column, or_else(as_json(column.values, type_.elements[0]), "null"), "[]")
    if type_.name == "map":
        keys, values = column.values.flatten()
        names = strings.json_quoted(as_text(keys, type_.elements[0]))
        return _joined(column, concat(names, ":", or_else(as_json(values, type_.elements[1]), "null")), "{}")
    if type_.name == "row":
        fields = [or_else(as_json(*each), "null") for each in zip(column.flatten(), type_.elements, strict=True)]
        named = [concat(f"{json.dumps(name, ensure_ascii=False)}:", fields[n]) for n, name in enumerate(type_.names)]
        opening, closing = "{}" if named else "[]"
        texts = concat(opening, concat(*(named or fields), separator=","), closing)
        return pc.if_else(column.is_valid(), texts, pa.nulls(len(column), TEXT))
    if type_ == types.JSON:
        return pc.coalesce(strings.json_checked(column), strings.json_quoted(column))
    texts = as_text(column, type_)
    if type_ in (types.DOUBLE, types.NUMBER):
        return pc.replace_substring_regex(texts, "^(-?Infinity|NaN)$", r'"\1"')  # JSON has no such numbers.
    return texts if types.is_numeric(type_) or type_ == types.BOOLEAN else strings.json_quoted(texts)


def with_zone(timestamps: pa.Array, type_: Type) -> pa.Array:
    return timestamps.view(pa.timestamp("us", type_.zone or "UTC"))


def to_bytes(texts: pa.Array) -> bytes:
    """The values end to end. None may be NULL."""
    _, offsets, data = texts.buffers()
    bounds = memoryview(offsets).cast("q")
    start, end = bounds[texts.offset], bounds[texts.offset + len(texts)]
    return bytes(memoryview(data)[start:end]) if end > start else b""


def _joined(column: pa.Array, elements: pa.Array, brackets: str) -> pa.Array:
    lists = pa.LargeListArray.from_arrays(column.offsets.cast(pa.int64()), elements)
    texts = concat(brackets[0], pc.binary_join(lists, literal(",")), brackets[1])
    return pc.if_else(column.is_valid(), texts, pa.nulls(len(column), TEXT))
