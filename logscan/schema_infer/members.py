"""The members that a query names inside its fields' arrays and objects."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from logscan.plan.expressions import Call, Expr, Field, FieldName, Form, Lambda
from logscan.plan.nodes import Extend, Query, Unnest
from logscan.plan.properties import Property
from logscan.plan.tree import walk
from logscan.schema_infer import nesting


class Member(NamedTuple):
    outer: FieldName
    """The path to what holds it."""
    name: FieldName
    unless_map: bool = False
    """Whether the name is only a column's, if the path leads to a map."""
    unless_field: bool = False
    """Whether the name may mean the event's own field."""


def members_named(query: Query) -> list[Member]:
    """Each member that is looked up in a part of a field. For an unplanned query."""
    sources: dict[Expr, Expr] = {}
    lookups, expansions, doubtful = [], [], set[Expr]()
    for node in walk(query):
        match node:
            case Extend(_, pairs) | Unnest(_, pairs):
                sources.update(pairs)
            case Call(args=(array, Lambda((element,)))):
                sources[element] = array
            case Call(nesting.EXPANDED):
                expansions.append(node)
            case Call(nesting.FIELD_OR_MEMBER, args):
                doubtful.update(args)
            case Call() if node.has(Property.READS_MEMBER):
                lookups.append(node)
    members = (
        Member(_path_of(call.args[0], sources), name, call.name == nesting.EXPANDED, call in doubtful)
        for call in (*lookups, *expansions)
        for name in nesting.names_of_members(call)
    )
    return list(dict.fromkeys(member for member in members if member.outer))


def _path_of(value: Expr, sources: Mapping[Expr, Expr]) -> FieldName:
    match value:
        case Field(_, Form.TEXT, name):
            return name
        case Call(args=(outer, _)) if value.has(Property.READS_MEMBER):
            path = _path_of(outer, sources)
            return path and (*path, *nesting.name_of_member(value))
        case Call("$numbered_rows" | "$field1", (outer, *_)):  # The elements, under a left join's condition.
            return _path_of(outer, sources)
        case Call(args=(outer, *_)) if value.has(Property.READS_ELEMENTS) or outer.type.name == "array":
            is_part = value.has(Property.READS_ELEMENTS) or value.has(Property.PIECE)
            return _path_of(outer, sources) if is_part else ()
    return _path_of(sources[value], sources) if value in sources else ()
