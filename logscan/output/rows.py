"""Rows as Python dicts."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from datetime import UTC, timedelta
from decimal import Decimal
from ipaddress import IPv6Address
from typing import Any

import pyarrow as pa

from logscan.common.errors import QueryError
from logscan.common.times import zone_named
from logscan.output.layout import Layout
from logscan.plan import types
from logscan.plan.types import Type
from logscan.scanner import strings

_ROWS_AT_A_TIME = 2048
_OPEN_TYPES = (types.EVENT, types.MEMBER)


def as_dicts(layout: Layout, batch: pa.RecordBatch) -> Iterator[dict[str, Any]]:
    names = layout.names
    for start in range(0, batch.num_rows, _ROWS_AT_A_TIME):
        columns = [
            _events(column, slot.name, names if slot.is_event else [])
            if slot.type in _OPEN_TYPES
            else _values(column, slot.type)
            for slot, column in layout.columns(batch.slice(start, _ROWS_AT_A_TIME))
        ]
        for values in zip(*columns, strict=True):
            yield _document(layout, values) if layout.is_sparse else dict(zip(names, values, strict=True))


def _document(layout: Layout, values: tuple[Any, ...]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for slot, value in zip(layout.slots, values, strict=True):
        if value is not None:
            document.update(value if slot.type in _OPEN_TYPES else {slot.name: value})
    return document


def _events(events: pa.Array, prefix: str, omitted: list[str]) -> list[Any]:
    """Each event as a dict. Fields keep their JSON types, and fractions are Decimals, which keep their digits."""
    members = strings.json_members(events, prefix, omitted).to_pylist()
    text = ",".join(f"{{{event[1:]}}}" if event else "{}" for event in members)
    return list(json.loads(f"[{text}]", parse_float=Decimal, object_pairs_hook=_first_wins))


def _first_wins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        members.update(reversed(pairs))
    return members


def _values(column: pa.Array, type_: Type) -> list[Any]:
    convert = _converter(type_)
    try:
        values: list[Any] = column.to_pylist()
        return [None if value is None else convert(value) for value in values] if convert else values
    except OverflowError:
        raise QueryError("A time in the result is outside Python's years 1 to 9999. Cast it to varchar.") from None


def _converter(type_: Type) -> Callable[[Any], Any] | None:
    """What pyarrow's own conversion of a value still needs, if anything."""
    if type_ == types.NUMBER:
        return lambda number: number["d"] if number["i"] is None else int(number["i"])
    if type_.name == "timestamp":
        zone = zone_named(type_.zone or None)
        return lambda moment: moment.replace(tzinfo=UTC).astimezone(zone)
    if type_ == types.INTERVAL:
        return lambda milliseconds: timedelta(milliseconds=milliseconds)
    if type_ == types.MONTHS:
        return lambda months: f"{'-' * (months < 0)}{abs(months) // 12}-{abs(months) % 12}"
    if type_ == types.IPADDRESS:
        return lambda bits: str((address := IPv6Address(int(bits[1:], 2))).ipv4_mapped or address)
    if type_.name == "row":
        return _row_converter(type_)
    if type_.name == "map":
        key, item = (_converter(element) or (lambda value: value) for element in type_.elements)
        return lambda pairs: {key(name): None if value is None else item(value) for name, value in pairs}
    if type_.name == "array" and (inner := _converter(type_.elements[0])):
        return lambda values: [None if value is None else inner(value) for value in values]
    return None


def _row_converter(type_: Type) -> Callable[[Any], Any]:
    """A row is a tuple, or a dict if its fields have names."""
    converters = [_converter(element) for element in type_.elements]

    def convert(row: dict[str, Any]) -> Any:
        pairs = zip(converters, row.values(), strict=True)
        fields = tuple(inner(value) if inner and value is not None else value for inner, value in pairs)
        return dict(zip(type_.names, fields, strict=True)) if type_.names else fields

    return convert
