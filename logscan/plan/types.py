"""The types of values in a plan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Type:
    name: str
    elements: tuple[Type, ...] = ()
    digits: tuple[int, ...] = ()
    """A decimal's precision and scale."""
    zone: str = ""
    """A timestamp is an instant. This is the zone in which it is shown and taken apart, if not UTC."""
    names: tuple[str, ...] = ()
    """The names of a row's fields, if they have any."""

    def __str__(self) -> str:
        if self == UNCAST:
            return "varchar"
        if self == INTERVAL:
            return "interval day to second"
        named = [f"{name} {element}" for name, element in zip(self.names, self.elements, strict=False)]
        parameters = named or self.elements or self.digits
        return f"{self.name}({', '.join(map(str, parameters))})" if parameters else self.name


UNKNOWN = Type("unknown")
"""The type of a bare NULL."""
BOOLEAN = Type("boolean")
BIGINT = Type("bigint")
DOUBLE = Type("double")
VARCHAR = Type("varchar")
UNCAST = Type("uncast")
"""Text as the log had it. It reads as a number wherever the statement uses it as one."""
NUMBER = Type("number")
"""Uncast text read as a number: a double, and also an exact integer in the rows where it is one."""
EVENT = Type("event")
"""The fields of an event that nobody named, unparsed until output."""
MEMBER = Type("member")
"""One field with its JSON type, for output: an event whose only name is empty."""
JSON = Type("json")
VARBINARY = Type("varbinary")
DATE = Type("date")
TIMESTAMP = Type("timestamp")
INTERVAL = Type("interval")
"""A number of milliseconds."""
MONTHS = Type("interval year to month")
"""A number of months."""
IPADDRESS = Type("ipaddress")
"""Text that sorts as addresses do: `6`, and a character for each of 128 bits. IPv4 is mapped into IPv6."""
FUNCTION = Type("function")

MAX_DECIMAL_DIGITS = 38


def array_of(element: Type) -> Type:
    return Type("array", (element,))


def map_of(key: Type, value: Type) -> Type:
    return Type("map", (key, value))


def row_of(fields: Sequence[Type], names: Sequence[str] = ()) -> Type:
    return Type("row", tuple(fields), names=tuple(names))


def decimal(precision: int, scale: int) -> Type:
    return Type("decimal", digits=(precision, scale))


def is_text(type_: Type) -> bool:
    return type_ in (VARCHAR, UNCAST)


def is_numeric(type_: Type) -> bool:
    return type_.name in ("bigint", "double", "decimal", "number")
