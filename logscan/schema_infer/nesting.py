"""Uncast text read as an array, a map or an object. It is NULL where it holds no such JSON, and the report counts that.

The calls here run `engine.duckdb.nested_functions`. Each takes the text, and its operation as a constant.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

from logscan.plan import types
from logscan.plan.expressions import Call, Column, Expr, Field, FieldName, Literal, NamePart, Template, dotted, text
from logscan.plan.properties import Property
from logscan.plan.types import Type

TEXTS = types.array_of(types.UNCAST)
ITSELF: FieldName = ()
"""Among the members of an element, the name of the whole of it."""
EXPANDED = "$expanded"
FIELD_OR_MEMBER = "$first_present"
"""The call for a name that may be an event's field or an unnested element's member."""

_PARSES = Property.PARSES | Property.UNESCAPED_PIECE
_LIST = Template("logscan_nested($0, $1)", properties=_PARSES)
_LISTS = Template("logscan_nested_lists($0, $1)", properties=_PARSES)
_ELEMENTS = Template(_LIST.sql, properties=_PARSES | Property.READS_ELEMENTS)
_MEMBER = Template(f"{_LIST.sql}[1]", properties=_PARSES | Property.READS_MEMBER)
_NTH = Template("$0[$1]", properties=Property.PIECE)


def elements(value: Expr) -> Expr:
    return _call("$elements", _ELEMENTS, TEXTS, value, "elements")


def children(value: Expr) -> Expr:
    """An array's elements, or an object's values."""
    return _call("$children", _LIST, TEXTS, value, "children")


def as_map(value: Expr) -> Expr:
    entries = _call("$entries", _LISTS, types.array_of(TEXTS), value, "entries")
    template = Template("map($0[1], $0[2])", properties=Property.PIECE)
    return Call("$as_map", (entries,), template, type=types.map_of(types.VARCHAR, types.UNCAST))


def member(value: Expr, name: FieldName) -> Expr:
    """The member of that name, by the rules for an event's fields."""
    return _call("$inner_field", _MEMBER, types.UNCAST, value, "members", [name])


def field_or_member(field: Expr, element: Expr, name: FieldName) -> Expr:
    """Only a table's schema could tell which is meant, so it is an error for the two to differ."""
    message = f"{dotted(name)} is both a field and a member of what is unnested. Give unnest an alias, as in t(e)."
    template = Template("coalesce($0, $1)", "$0 <> $1", "$2", strict=False)
    return Call(FIELD_OR_MEMBER, (field, member(element, name), text(message)), template, type=types.UNCAST)


def members(value: Expr, names: Sequence[FieldName]) -> Expr:
    """An array of the members with these names, from one walk through the object."""
    return _call("$inner_fields", _LIST, TEXTS, value, "members", names)


def columns(value: Expr, names: Sequence[FieldName]) -> Expr:
    """For each name, the array of that member of every element."""
    return _call("$inner_columns", _LISTS, types.array_of(TEXTS), value, "columns", names)


def expanded(value: Expr, names: Sequence[FieldName]) -> list[Expr]:
    """As `columns`, but that two names take a map too, for its keys and its values."""
    lists = _call(EXPANDED, _LISTS, types.array_of(TEXTS), value, "expanded", names)
    return [nth(lists, place, TEXTS) for place in range(1, len(names) + 1)]


def nth(array: Expr, place: int, type_: Type) -> Expr:
    """One of the results of a call that has several."""
    return Call("$result", (array, Literal(place, type=types.BIGINT)), _NTH, type=type_)


def results_of(value: Expr) -> Expr | None:
    """What `nth` took the value from, if it did."""
    return value.args[0] if isinstance(value, Call) and value.template is _NTH else None


def name_of_member(call: Call) -> FieldName:
    """The name that a call with READS_MEMBER looks up."""
    return names_of_members(call)[0]


def names_of_members(call: Call) -> list[FieldName]:
    operation = call.args[1]
    assert isinstance(operation, Literal)
    _, _, names = json.loads(str(operation.value))
    return [tuple(NamePart(*part) for part in name) for name in names]


def path_of(value: Expr, name: FieldName) -> str:
    """What the report calls a member of the value."""
    return f"{_label(value)}.{dotted(name)}".removeprefix(".")


def _call(name: str, template: Template, type_: Type, value: Expr, operation: str, *parameters: object) -> Call:
    return Call(name, (value, text(json.dumps([operation, _label(value), *parameters]))), template, type=type_)


def _label(value: Expr) -> str:
    """What the report calls the value. It is empty if the statement has no name for it."""
    match value:
        case Field(name=name):
            return dotted(name)
        case Column(label=label):
            return label
        case Call(args=(outer, _)) if value.has(Property.READS_MEMBER):
            return path_of(outer, name_of_member(value))
    return ""
