"""The text that a query puts in order, which may turn out to be durations."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from logscan.plan import types
from logscan.plan.expressions import (
    AggregateCall,
    Call,
    Column,
    Expr,
    Field,
    FieldName,
    Form,
    SortKey,
    dotted,
    references,
)
from logscan.plan.nodes import Aggregate, Extend, Plan, Query, Window
from logscan.plan.tree import Tree, find_all
from logscan.schema_infer.ordering import OTHER_TEXT

MAX_ORDERED = 10


class OrderedText(NamedTuple):
    name: str
    field: FieldName | None
    """The field, if the text is just that."""
    outputs: tuple[int, ...]
    """The places of the result's columns that are made from it."""


def ordered_texts(query: Query) -> list[OrderedText]:
    """The query must not be planned yet, since the planner adds keys that only break ties."""
    values = list(dict.fromkeys(_ordered(query)))[:MAX_ORDERED]
    defined = dict(pair for plan in find_all(query, Plan) for pair in _definitions(plan)) if values else {}
    made_from = [_made_from(each.value, defined) if types.is_text(each.value.type) else () for each in query.outputs]
    found = []
    for value in values:
        label = value.label if isinstance(value, Column) else ""
        while value in defined:
            value = defined[value]
        places = tuple(place for place, parts in enumerate(made_from) if value in parts)
        if isinstance(value, Field) and value.form == Form.TEXT:
            found.append(OrderedText(dotted(value.name), value.name, places))
        elif places:
            found.append(OrderedText(label or query.outputs[places[0]].name, None, places))
    return found


def _ordered(query: Query) -> Iterator[Expr]:
    for node in find_all(query, Tree):
        match node:
            case Call(name, (value, _)) if name == OTHER_TEXT:
                yield value
            case Call(name, (Call("case", (_, value, *_)),)) if name == OTHER_TEXT:  # Splunk's sort
                yield value
            case SortKey(Call(name)) if name == OTHER_TEXT:
                pass
            case SortKey(value) | AggregateCall("min" | "max", (value,)) if value.type == types.VARCHAR:
                yield value


def _definitions(plan: Plan) -> tuple[tuple[Expr, Expr], ...]:
    if isinstance(plan, Aggregate):
        return (*plan.keys, *plan.aggregates)
    return plan.assignments if isinstance(plan, Extend | Window) else ()


def _made_from(value: Expr, defined: dict[Expr, Expr]) -> set[Expr]:
    found, waiting = set[Expr](), [value]
    while waiting:
        each = waiting.pop()
        new = [used for used in references(each) if used not in found]
        found.update(find_all(each, Expr))
        waiting += [defined[used] for used in new if used in defined]
    return found
