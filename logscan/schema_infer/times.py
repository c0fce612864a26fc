"""Which of a query's outputs are events' times, though their type is only a number."""

from __future__ import annotations

from collections.abc import Mapping

from logscan.plan.expressions import AggregateCall, Call, Column, Expr, Field, Form
from logscan.plan.nodes import Aggregate, Extend, Query
from logscan.plan.properties import Property
from logscan.plan.tree import walk

_OF_ONE_ROW = ("min", "max", "first", "arbitrary")


def time_outputs(query: Query) -> set[Expr]:
    definitions: dict[Expr, Expr] = {}
    for node in walk(query):
        if isinstance(node, Extend):
            definitions.update(node.assignments)
        elif isinstance(node, Aggregate):
            definitions.update([*node.keys, *node.aggregates])
    return {output.value for output in query.outputs if _is_time(output.value, definitions)}


def _is_time(value: Expr, definitions: Mapping[Expr, Expr]) -> bool:
    match value:
        case Field(form=Form.TIME):
            return True
        case Column() if value in definitions:
            return _is_time(definitions[value], definitions)
        case AggregateCall(name, (subject, *_)) if name in _OF_ONE_ROW:
            return _is_time(subject, definitions)
        case Call(args=(subject, Call() as part)) if value.has(Property.SUBTRACTS) and part.has(Property.REMAINDER):
            return _is_time(subject, definitions)  # A bucket, as in `__time__ - __time__ % 60`.
    return False
