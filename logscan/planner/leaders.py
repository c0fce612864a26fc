"""Thins the rows early where only the first few of each group are wanted, as by dedup or `row_number() = 1`."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping

from logscan.functions.conditions import any_of, conjuncts
from logscan.plan import types
from logscan.plan.expressions import (
    FALSE,
    Call,
    Column,
    Expr,
    Literal,
    Reference,
    Subquery,
    WindowCall,
    can_fail,
    is_volatile,
    references,
)
from logscan.plan.nodes import Extend, Filter, Gather, Leaders, Provided, Query, Window
from logscan.plan.properties import Property
from logscan.plan.tree import Tree, find_all, rewrite, substitute
from logscan.planner.gather import is_row_wise, runs_on_readers, with_gathered_columns


def keep_leaders(query: Query) -> Query:
    thinned = rewrite(query, _thinned)
    return query if thinned is query else with_gathered_columns(thinned)


def _thinned(node: Tree) -> Tree:
    if not isinstance(node, Filter):
        return node
    window, values = node.input, dict[Expr, Expr]()
    while isinstance(window, Extend | Filter):
        values.update(window.assignments if isinstance(window, Extend) else ())
        window = window.input
    match window:
        case Window(Gather(stages, ordered=False), ((rank, call),)) if is_row_wise(stages) and _is_rank(call):
            limits = (_limit_in(test, rank, call, values) for test in conjuncts(node.predicate))
            keys, provided = (*call.partition, *(key.value for key in call.order)), Provided(stages)
            if (limit := next(filter(None, limits), None)) and all(runs_on_readers(key, provided) for key in keys):
                # The keys are computed once, so that every ranking has the same ones.
                columns = {key: Column(type=key.type) for key in keys if not isinstance(key, Reference)}
                call = dataclasses.replace(
                    call,
                    partition=tuple(columns.get(key, key) for key in call.partition),
                    order=tuple(dataclasses.replace(k, value=columns.get(k.value, k.value)) for k in call.order),
                )
                rows = Extend(stages, tuple((c, key) for key, c in columns.items())) if columns else stages
                thinned = Window(Gather(Leaders(rows, call, *limit)), ((rank, call),))
                return substitute(node, lambda part: thinned if part is window else None)
    return node


def _is_rank(call: WindowCall) -> bool:
    is_rank = call.function.has(Property.ROW_NUMBER) or call.function.has(Property.RANK)
    return is_rank and bool(call.order) and not any(find_all(call, Subquery))


def _limit_in(test: Expr, rank: Column, call: WindowCall, values: Mapping[Expr, Expr]) -> tuple[int, Expr] | None:
    """The last rank that can pass the test, and which groups can pass it whatever their ranks."""
    options = test.args if isinstance(test, Call) and test.has(Property.ANY) else (test,)
    bounds = {option: _bound_in(option, rank, values) for option in options}
    others = [option for option, bound in bounds.items() if bound is None]
    # Equal numbers can differ in sign, so only a test of texts is the same for a whole group.
    shared = {key for key in call.partition if isinstance(key, Reference) and types.is_text(key.type)}
    if len(others) == len(bounds) or any(
        can_fail(other) or is_volatile(other) or not shared.issuperset(references(other)) for other in others
    ):
        return None
    return max(bound for bound in bounds.values() if bound is not None), any_of(others) if others else FALSE


def _bound_in(test: Expr, rank: Column, values: Mapping[Expr, Expr]) -> int | None:
    if not isinstance(test, Call):
        return None
    args = [_plain(arg, values) for arg in test.args]
    if args[:1] == [rank] and (test.has(Property.AT_MOST) or test.has(Property.AMONG)):
        bounds = args[1:]
    elif args[1:2] == [rank] and test.has(Property.AT_LEAST):
        bounds = args[:1]
    else:
        return None
    numbers = [b.value for b in bounds if isinstance(b, Literal) and isinstance(b.value, int | float)]
    if len(numbers) < len(bounds) or not all(abs(number) < 2**53 for number in numbers):
        return None
    return math.floor(max(numbers))


def _plain(value: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """The value without the names and conversions that keep its number."""
    if isinstance(value, Call) and (value.has(Property.SAME_NUMBER) or value.has(Property.SAME)):
        return _plain(value.args[0], values)
    return _plain(values[value], values) if value in values else value
