"""The members that a query names inside its fields' arrays and objects."""

from __future__ import annotations

from collections.abc import Mapping

from logscan.plan.expressions import Call, Expr, Field, FieldName, Form, Lambda
from logscan.plan.nodes import Extend, Query, Unnest
from logscan.plan.properties import Property
from logscan.plan.tree import walk
from logscan.schema_infer.nesting import name_of_member


def members_named(query: Query) -> list[tuple[FieldName, FieldName]]:
    """Each member that is looked up in a part of a field, after the path to that part. For an unplanned query."""
    sources: dict[Expr, Expr] = {}
    lookups = []
    for node in walk(query):
        match node:
            case Extend(_, pairs) | Unnest(_, pairs):
                sources.update(pairs)
            case Call(args=(array, Lambda((element,)))):
                sources[element] = array
            case Call() if node.has(Property.READS_MEMBER):
                lookups.append(node)
    paths = ((_path_of(call.args[0], sources), name_of_member(call)) for call in lookups)
    return list(dict.fromkeys((outer, name) for outer, name in paths if outer))


def _path_of(value: Expr, sources: Mapping[Expr, Expr]) -> FieldName:
    match value:
        case Field(_, Form.TEXT, name):
            return name
        case Call(args=(outer, _)) if value.has(Property.READS_MEMBER):
            path = _path_of(outer, sources)
            return path and (*path, *name_of_member(value))
        case Call(args=(outer, *_)) if value.has(Property.READS_ELEMENTS) or outer.type.name == "array":
            is_part = value.has(Property.READS_ELEMENTS) or value.has(Property.PIECE)
            return _path_of(outer, sources) if is_part else ()
    return _path_of(sources[value], sources) if value in sources else ()
