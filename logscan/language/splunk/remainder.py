"""What is Splunk's own in a remainder: it is one flat JSON object, and a field may have several values."""

from __future__ import annotations

from dataclasses import dataclass

from logscan.common.errors import StatementError
from logscan.functions.conditions import COALESCE
from logscan.functions.splunk.values import ABSENT, as_json, as_text, first_of, only_value, values_at
from logscan.functions.table import kernel_call
from logscan.language.remainder import NO_FIELDS, NOTHING, Merged, Remainder, Scanned, json_member
from logscan.language.scope import pattern_of_event
from logscan.plan import types
from logscan.plan.edits import Pattern, renamed
from logscan.plan.expressions import (
    LEVEL_FIELD,
    MAX_NAME_PARTS,
    PATTERN_FIELD,
    Call,
    Expr,
    Field,
    FieldName,
    Form,
    NamePart,
    dotted,
)

DOCUMENT, LISTS, SETS = range(3)
"""The kernel's modes of flattening."""


def glob(name: str) -> Pattern:
    return Pattern(name, "glob")


def flattened(value: Expr, mode: int) -> Expr:
    return kernel_call("$flat", value, "flattened", mode, type=types.EVENT)


def member(name: Expr, value: Expr) -> Expr:
    """The text `"name":value`, or NULL."""
    return json_member(name, as_json(value))


def field_of(remainder: Remainder, name: str) -> Expr:
    """The field that Splunk calls `name`: one key, dots and all, in exactly that case."""
    return remainder.field((NamePart(name, exact=True),))


def layered(under: Remainder, over: Remainder) -> Remainder:
    """The fields of both remainders. Where both have a name, `over` wins."""
    if under is NOTHING:
        return over
    return under if over is NOTHING else Merged(under, over, first_of)


@dataclass(frozen=True)
class Flattened(Scanned):
    """The fields of a scanned event, each named by its path."""

    def event(self) -> Expr:
        return flattened(super().event(), DOCUMENT)

    def field(self, name: FieldName) -> Expr:
        if dotted(name) == LEVEL_FIELD:
            return as_text(Field(self.scan, Form.LEVEL))
        if dotted(name) == PATTERN_FIELD:
            return as_text(pattern_of_event(self.scan))
        start, brackets, inside = dotted(name).partition("{}")
        if len(parts := start.split(".")) > MAX_NAME_PARTS or len(inside) > 1000:
            raise StatementError(f"A name can have at most {MAX_NAME_PARTS} parts.")
        value = super().field(tuple(NamePart(part, True) for part in (parts if all(parts) else [start])))
        return values_at(value, brackets + inside) if brackets else value


@dataclass(frozen=True)
class Packed(Remainder):
    """The fields of a flat object that a command has computed."""

    fields: Expr
    has_lists: bool
    """Whether any field may have several values. If not, only those with `{}` in their names may."""

    def event(self) -> Expr:
        return Call("coalesce", (self.fields, NO_FIELDS), COALESCE, type=types.EVENT)

    def field(self, name: FieldName) -> Expr:
        values = values_at(self.fields, dotted(name), is_flat=True)
        return values if self.has_lists or "{}" in dotted(name) else only_value(values)


@dataclass(frozen=True)
class Renamed(Remainder):
    """A remainder in which the names that match the glob `old` have become `new`."""

    inner: Remainder
    old: str
    new: str

    def event(self) -> Expr:
        return kernel_call("$edit", self.inner.event(), "rename", self.old, self.new, type=types.EVENT)

    def field(self, name: FieldName) -> Expr:
        source = renamed(dotted(name), self.new, self.old)
        moved = ABSENT if source is None else field_of(self.inner, source)
        return moved if glob(self.old).matches(dotted(name)) else first_of(moved, self.inner.field(name))
