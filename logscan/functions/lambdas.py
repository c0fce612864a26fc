"""Lambdas over arrays"""

from __future__ import annotations

import contextvars

from logscan.common.errors import StatementError
from logscan.functions.array_sets import selected
from logscan.functions.conditions import condition, negate
from logscan.functions.rows import fields_of, unless_null, zipped
from logscan.functions.table import UnboundLambda, call, computed_once, declarer, once
from logscan.plan import types
from logscan.plan.expressions import Call, Expr, Lambda, Parameter, Template
from logscan.plan.tree import substitute
from logscan.schema_infer.conversion import convert, each, expect, unify

define = declarer(__name__)

MAX_COMPARED = 1_000
"""The most elements that are sorted by a comparator. DuckDB has no such sort, so every pair is compared."""
MAX_NESTED_REDUCES = 4
"""Finding the type of a state compiles the step several times, which nesting multiplies."""

_MAX_WIDENINGS = 4
_reduces = contextvars.ContextVar("reduces", default=0)
_RANK = Template("len(list_filter($0, lambda v: v > 0))")
_BY_RANK = Template("list_grade_up($0)")
_FEW_ENOUGH = Template(
    "$0", f"len($0) > {MAX_COMPARED}", f"'array_sort with a comparator takes at most {MAX_COMPARED:,} elements.'"
)
_COMPARISON = Template("$0", "($0 IN (-1, 0, 1)) IS NOT TRUE", "'A comparator must give -1, 0 or 1.'", strict=False)


def applied(function: UnboundLambda, *args: Expr) -> Expr:
    """The lambda's body, with these arguments in place of its parameters."""
    bound = function.bind(*(arg.type for arg in args))
    values = dict(zip(bound.parameters, args, strict=True))
    return substitute(bound.body, lambda node: values.get(node) if isinstance(node, Parameter) else None)


def _none_match(array: Expr, function: UnboundLambda) -> Expr:
    return negate(call("any_match", array, function))


def _all_match(array: Expr, function: UnboundLambda) -> Expr:
    def opposite(element: types.Type) -> Lambda:
        test = function.bind(element)
        return Lambda(test.parameters, negate(condition(test.body)), type=types.BOOLEAN)

    return _none_match(array, UnboundLambda(opposite, type=types.FUNCTION))


def _zip_with(left: Expr, right: Expr, function: UnboundLambda) -> Expr:
    return each(zipped(left, right), lambda pair: applied(function, *fields_of(pair)))


def _step(start: Expr, element: types.Type, function: UnboundLambda) -> Lambda:
    """The step of a reduce. The state takes the type that holds both the start and each step's result."""
    state = start.type
    for _ in range(_MAX_WIDENINGS):
        step = function.bind(state, element)
        before, after = unify([step.parameters[0], step.body], "The start and the step of reduce")
        if before.type == state:
            return Lambda(step.parameters, after, type=state)
        state = before.type
    raise StatementError("The state of reduce has no one type. Cast its start.")


def _reduce(array: Expr, start: Expr, function: UnboundLambda, finish: UnboundLambda) -> Expr:
    if _reduces.get() >= MAX_NESTED_REDUCES:
        raise StatementError(f"reduce is nested past {MAX_NESTED_REDUCES} levels.")
    token = _reduces.set(_reduces.get() + 1)
    try:
        step = _step(start, array.type.elements[0], function)
    finally:
        _reduces.reset(token)

    def reduced(array: Expr) -> Expr:
        template = Template("list_reduce($0, $1, CAST($2 AS $T))", strict=False)
        state = Call("reduce", (array, step, convert(start, step.type)), template, type=step.type)
        return unless_null(array, once(state, lambda state: applied(finish, state)))

    return once(array, reduced)


def _sort(array: Expr, comparator: UnboundLambda) -> Expr:
    def order(left: Expr, right: Expr) -> Expr:
        result = expect(applied(comparator, left, right), types.BIGINT, "A comparator's result")
        return Call("$comparison", (result,), _COMPARISON, type=types.BIGINT)

    def by_rank(array: Expr) -> Expr:
        ranks = each(array, lambda a: Call("$rank", (each(array, lambda b: order(a, b)),), _RANK, type=types.BIGINT))
        return selected(array, Call("array_sort", (ranks,), _BY_RANK, type=ranks.type))

    return computed_once(Call("$few_enough", (array,), _FEW_ENOUGH, type=array.type), by_rank)


define("all_match", "Whether `e -> condition` is true for every element.").rule(
    "array(T), function -> boolean", _all_match
)
define("none_match", "Whether `e -> condition` is true for no element.").rule(
    "array(T), function -> boolean", _none_match
)
define(
    "reduce", "A state from a start, changed by `(s, e) -> state` for each element, then given to `s -> result`."
).rule("array(T), any, function, function -> T", _reduce)
define("zip_with", "The result of `(a, b) -> expression` for each position. The shorter is padded with NULL.").rule(
    "array(K), array(V), function -> array(T)", _zip_with
)
define("array_sort").rule("array(T), function -> array(T)", _sort)
