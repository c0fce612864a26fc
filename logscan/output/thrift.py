"""Thrift's compact protocol, as far as the footers of the Parquet that pyarrow writes need it."""

from __future__ import annotations

import io
from typing import Any

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(1, 13)

Struct = dict[int, tuple[int, Any]]
"""The type and value of each field, by its number. A list is the type of its elements, and those."""

_FIXED_BYTES = {TRUE: 0, FALSE: 0, BYTE: 1, DOUBLE: 8}


def decoded(data: bytes) -> Struct:
    struct: Struct = _read(io.BytesIO(data), STRUCT)
    return struct


def encoded(struct: Struct) -> bytes:
    """A struct inside it may be given as bytes that are encoded already."""
    out = bytearray()
    _write(out, STRUCT, struct)
    return bytes(out)


def _read(data: io.BytesIO, kind: int) -> Any:
    if kind in (I16, I32, I64):
        zigzag = _read_varint(data)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind == STRUCT:
        struct, number = {}, 0
        while head := data.read(1)[0]:
            number = number + (head >> 4) if head >> 4 else _read(data, I16)
            struct[number] = head & 15, _read(data, head & 15)
        return struct
    if kind == LIST:
        count, element = divmod(data.read(1)[0], 16)
        return element, [_read(data, element) for _ in range(_read_varint(data) if count == 15 else count)]
    return data.read(_read_varint(data) if kind == BINARY else _FIXED_BYTES[kind])


def _read_varint(data: io.BytesIO) -> int:
    number = shift = 0
    while (byte := data.read(1)[0]) >= 128:
        number |= (byte - 128) << shift
        shift += 7
    return number | byte << shift


def _write(out: bytearray, kind: int, value: Any) -> None:
    if kind in (I16, I32, I64):
        _write_varint(out, (value << 1) ^ (value >> 63))
    elif isinstance(value, bytes):
        if kind == BINARY:
            _write_varint(out, len(value))
        out += value
    elif kind == STRUCT:
        last = 0
        for number, (own_kind, own) in sorted(value.items()):
            if number - last < 16:
                out.append((number - last) << 4 | own_kind)
            else:
                out.append(own_kind)
                _write(out, I16, number)
            _write(out, own_kind, own)
            last = number
        out.append(0)
    else:
        element, values = value
        out.append(min(len(values), 15) << 4 | element)
        if len(values) >= 15:
            _write_varint(out, len(values))
        for each in values:
            _write(out, element, each)


def _write_varint(out: bytearray, number: int) -> None:
    while number >= 128:
        out.append(number & 127 | 128)
        number >>= 7
    out.append(number)
