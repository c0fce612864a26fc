"""Thins the rows of an `exists` that compares them with the outer row, as in "is there a later event of this user?".

Trying every pair costs the square of a user's events. But if any of them is later, so is the latest.
"""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from logscan.functions.aggregates import plain
from logscan.functions.comparison import compare, order_asked
from logscan.functions.conditions import all_of, any_of, conjuncts
from logscan.plan import types
from logscan.plan.expressions import (
    Call,
    Column,
    Expr,
    Parameter,
    Reference,
    SortKey,
    Subquery,
    Template,
    WindowCall,
    can_fail,
    integer,
    is_volatile,
    references,
)
from logscan.plan.nodes import Extend, Filter, Plan, Provided, Query, Window
from logscan.plan.properties import Property
from logscan.plan.tree import Tree, find_all, rewrite
from logscan.schema_infer.conversion import read_number
from logscan.schema_infer.ordering import ordering

_KINDS = {types.NUMBER: "($0.i IS NULL)", types.DOUBLE: "isnan($0)"}
"""What parts the values of a type into runs, within each of which comparisons follow the order of a sort."""


class _Compared(NamedTuple):
    """A value of the inner rows, and the orders in which the first passes the test if any does."""

    value: Expr
    directions: tuple[bool, ...]


def keep_witnesses(query: Query) -> Query:
    def thinned(node: Tree) -> Tree:
        if isinstance(node, Subquery) and node.value is None:
            return dataclasses.replace(node, plan=_thinned(node.plan))
        return node

    return rewrite(query, thinned)


def _thinned(plan: Plan) -> Plan:
    if isinstance(plan, Extend):
        return dataclasses.replace(plan, input=_thinned(plan.input))
    if not isinstance(plan, Filter) or any(find_all(plan.predicate, Subquery)) or is_volatile(plan):
        return plan
    inner, tests = Provided(plan.input), conjuncts(plan.predicate)
    if not all(each in inner for each in references(plan.input)):
        return plan
    local = [test for test in tests if all(each in inner for each in references(test))]
    shared = [test for test in tests if test not in local]
    for test in shared:
        if (compared := _compared(test, inner)) and not any(map(can_fail, [compared.value, *local])):
            # Rows that agree in all that the other tests read are alike to them.
            keys = [each for each in references(all_of([t for t in shared if t != test])) if each in inner]
            if set(keys).isdisjoint(references(compared.value)) and all(map(_is_plain, keys)):
                rows = Filter(plan.input, all_of(local)) if local else plan.input
                return Filter(_extremes(rows, keys, compared), all_of(shared))
    return plan


def _compared(test: Expr, inner: Provided) -> _Compared | None:
    is_negated = isinstance(test, Call) and test.has(Property.NEGATES)
    if not isinstance(test := test.args[0] if isinstance(test, Call) and is_negated else test, Call):
        return None
    sides, order = test.args[:2], order_asked(test)
    falls, rises = "<" in order, ">" in order
    if not (falls or rises) or (falls and rises) != is_negated or any(find_all(test, Parameter)):
        return None
    for value, other, wants_greatest in ((sides[0], sides[1], rises), (sides[1], sides[0], falls)):
        is_inner = all(each in inner for each in references(value))
        if is_inner and _is_plain(value) and not any(each in inner for each in references(other)):
            return _Compared(value, (False, True) if is_negated else (wants_greatest,))
    return None


def _is_plain(value: Expr) -> bool:
    return types.is_text(value.type) or types.is_numeric(value.type) or value.type.name in ("timestamp", "date")


def _extremes(rows: Plan, keys: list[Reference], compared: _Compared) -> Plan:
    """Two uncast texts compare as numbers if both are, and else as texts, so there the first by each is kept."""
    value = compared.value
    number = read_number(value, counted=False) if value.type == types.UNCAST else value
    partition: tuple[Expr, ...] = tuple(keys)
    if kind := _KINDS.get(number.type):
        partition += (
            Call("$kind", (number,), Template(f"CASE WHEN $0 IS NOT NULL THEN {kind} END"), type=types.BOOLEAN),
        )
    orders = [ordering(number, descending) for descending in compared.directions]
    if number is not value:
        orders += [(SortKey(value, descending),) for descending in compared.directions]
    place = plain("row_number", types.BIGINT)
    ranks = tuple((Column(type=place.type), WindowCall(place, partition, order, type=place.type)) for order in orders)
    return Filter(Window(rows, ranks), any_of([compare("=", rank, integer(1)) for rank, _ in ranks]))
