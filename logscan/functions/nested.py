"""What takes either an array or a map, when it is given uncast text and so must look at the value to tell which."""

from __future__ import annotations

import dataclasses

from logscan.common.errors import StatementError
from logscan.functions import arrays
from logscan.functions.conditions import case
from logscan.functions.rows import field_named
from logscan.functions.table import call, once
from logscan.plan import types
from logscan.plan.expressions import Call, Expr, FieldName, Literal, NamePart, Template
from logscan.plan.properties import Property
from logscan.schema_infer import nesting
from logscan.schema_infer.conversion import convert

_ANY_MAP = types.map_of(types.VARCHAR, types.UNCAST)


def member_of(value: Expr, name: FieldName, role: str) -> Expr:
    """The value's `.name`."""
    if value.type.name == "row":
        inner = field_named(value, name[0].text)
        return member_of(inner, name[1:], name[0].text) if name[1:] else inner
    if value.type.name == "array":
        cure = "Take an element with [1], or all of them with unnest or transform"
        raise StatementError(f"{role} is an array, which has no member {name[0].text}. {cure}.")
    if value.type.name == "map":
        raise StatementError(f"{role} is a map. Write element_at(…, '{name[0].text}') for one of its values.")
    if not (types.is_text(value.type) or value.type in (types.JSON, types.UNKNOWN)):
        raise StatementError(f"{role} is {value.type}, which has no member {name[0].text}.")
    return nesting.member(convert(value, types.UNCAST), name)


def _at_position(value: Expr, position: Expr) -> Expr:
    """Events differ in what they hold, so a position past the end is NULL, as a field that is missing would be."""
    message = "'Array subscripts start at 1. element_at takes negative positions, which count from the end.'"
    is_constant = isinstance(position, Literal) and isinstance(position.value, int) and position.value > 0
    template = Template("$0[$1]", properties=Property.PIECE)
    if not is_constant:
        template = dataclasses.replace(template, fails_if="$1 < 1", message=message)
    return Call("[]", (nesting.elements(value), position), template, type=types.UNCAST)


def _element_at(value: Expr, position: Expr) -> Expr:
    return call("element_at", nesting.elements(value), position)


def _at_key(value: Expr, key: Expr) -> Expr:
    if isinstance(key, Literal) and isinstance(key.value, str):
        return nesting.member(value, (NamePart(key.value, exact=True),))
    return call("element_at", convert(value, _ANY_MAP), key)


def _at_position_or_key(value: Expr, place: Expr) -> Expr:
    def chosen(value: Expr) -> Expr:
        is_array = Call("$is_array", (value,), Template(r"regexp_matches($0, '^\s*\[')"), type=types.BOOLEAN)
        by_position = _element_at(value, convert(place, types.BIGINT))
        return case([is_array], [by_position], _at_key(value, convert(place, types.VARCHAR)))

    return once(value, chosen)


arrays.define("cardinality").rule("uncast -> bigint", lambda value: call("cardinality", nesting.children(value)))
for _name, _by_position in (("[]", _at_position), ("element_at", _element_at)):
    (
        arrays.define(_name)
        .rule("uncast, bigint -> uncast", _by_position)
        .rule("uncast, varchar -> uncast", _at_key)
        .rule("uncast, uncast -> uncast", _at_position_or_key)
    )
