"""Gives a key to a join on nearness, as in "events of this host within a minute of an error".

DuckDB would try every pair of a host's events. So the numbers or times are cut into buckets as wide as the band, and
each row of the right side goes into the two that its partners can be in. The tests stay, and no pair meets twice.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from logscan.functions import call
from logscan.functions.aggregates import plain
from logscan.functions.comparison import compare, is_by_value_or_text, order_asked
from logscan.functions.conditions import all_of, attempt, conjuncts
from logscan.functions.times import milliseconds_in, seconds_added, units_a_second
from logscan.plan import types
from logscan.plan.expressions import (
    Call,
    Column,
    Expr,
    Literal,
    Subquery,
    Template,
    WindowCall,
    is_volatile,
    references,
)
from logscan.plan.nodes import Extend, Filter, Join, Plan, Provided, Query, Unnest, Window
from logscan.plan.properties import Property
from logscan.plan.tree import Tree, find_all, rewrite
from logscan.schema_infer.conversion import convert, read_number

_SLACK = 0.01
"""The share of the band that is added at each end, for rounding."""
_MOST_WIDTHS = 1e9
"""Constants of up to so many widths round by far less than the slack. So do the values whose buckets are told apart."""
_MOST_TERMS = 10
_MILLISECOND = 0.001
_ONE = Literal(1, type=types.BIGINT)
_MEASURES = ("bigint", "double", "uncast", "timestamp")
_BUCKET = "CAST(floor(greatest(least(($0 + $1) / $2, 1e12), -1e12)) AS BIGINT)"
_OWN_BUCKET = Template(f"CASE WHEN $0 IS NOT NULL THEN {_BUCKET} END")
_BOTH_BUCKETS = Template(f"CASE WHEN $0 IS NOT NULL THEN [{_BUCKET}, {_BUCKET} + 1] END")
_IS_KEPT = Template("($0 IS NOT NULL OR ($1 = 0 AND $2 IS DISTINCT FROM 2))", strict=False)


class _Bound(NamedTuple):
    """What a test asks of `left - right`."""

    left: Expr
    right: Expr
    is_upper: bool
    limit: float
    largest_constant: float


def bucket_bands(query: Query) -> Query:
    return rewrite(query, _bucketed)


def _bucketed(node: Tree) -> Tree:
    match node:
        case Join(_, right, "inner" | "left", on) if type(node) is Join and (band := _band(on, right)):
            return dataclasses.replace(node, right=band[0], condition=all_of([on, band[1]]))
        case Join(_, right, "right" | "full", on) if band := _band(on, right):
            return _keeping_right(node, *band)
        case Filter(Join(left, right, "inner", on), predicate) if not _band(on, right) and (
            band := _band(all_of([on, predicate]), right, Provided(left))
        ):
            return Filter(Join(left, band[0], "inner", all_of([on, band[1]])), predicate)
        case Filter(rows, predicate) if band := _band(predicate, rows):  # In a subquery, with the outer row.
            return Filter(band[0], all_of([predicate, band[1]]))
    return node


def _keeping_right(join: Join, buckets: Unnest, in_bucket: Expr) -> Plan:
    """A right row's copy that has no partner is kept only if it is the first, and the other has none either."""
    row, has_left, partners = (Column(type=types.BIGINT) for _ in range(3))
    numbered = Window(join.right, ((row, WindowCall(plain("row_number", row.type), (), (), type=row.type)),))
    left, right = Extend(join.left, ((has_left, _ONE),)), dataclasses.replace(buckets, input=numbered, outer=True)
    joined = Join(left, right, join.kind, all_of([join.condition, in_bucket]))
    count = WindowCall(plain("count", partners.type, has_left), (row,), (), type=partners.type)
    is_kept = Call("is kept", (has_left, partners, buckets.position), _IS_KEPT, type=types.BOOLEAN)
    return Filter(Window(joined, ((partners, count),)), is_kept)


def _band(condition: Expr, right: Plan, left: Provided | None = None) -> tuple[Unnest, Expr] | None:
    """The right side with its buckets, and the test of them. With no `left`, that is whatever else is in scope."""
    provided = Provided(right)
    bounds = dict.fromkeys(bound for test in conjuncts(condition) for bound in _bounds(test, provided))
    for low, high in itertools.permutations(bounds, 2):
        width = high.limit - low.limit
        is_band = low[:2] == high[:2] and high.is_upper and not low.is_upper
        is_exact = width > 0 and max(low.largest_constant, high.largest_constant) < _MOST_WIDTHS * width
        if is_band and is_exact and (left is None or all(each in left for each in references(low.left))):
            size, bucket = width * (1 + 2 * _SLACK), Column(type=types.BIGINT, label="bucket")
            own = Call("bucket", _operands(low.left, 0, size), _OWN_BUCKET, type=bucket.type)
            operands = _operands(low.right, low.limit - _SLACK * width, size)
            both = Call("buckets", operands, _BOTH_BUCKETS, type=types.array_of(bucket.type))
            return Unnest(right, ((bucket, both),), Column(type=types.BIGINT)), compare("=", own, bucket)
    return None


def _operands(value: Expr, *constants: float) -> tuple[Expr, ...]:
    """A value that fails has no bucket, since the join might never have asked for it."""
    if value.type.name == "timestamp":
        value = call("to_unixtime", value)
    number = read_number(value, counted=False) if value.type == types.UNCAST else value
    return attempt(convert(number, types.DOUBLE)), *(Literal(float(each), type=types.DOUBLE) for each in constants)


def _bounds(test: Expr, right: Provided) -> Iterator[_Bound]:
    if not isinstance(test, Call) or len(order := order_asked(test)) != 1 or is_by_value_or_text(test):
        return
    small, large = test.args[:2] if order == "<" else test.args[1::-1]
    for sign in (1, -1):
        # The sum of these terms is at most zero.
        parts = itertools.chain(_terms(small, 1, sign, right), _terms(large, -1, sign, right))
        terms = list(itertools.islice(parts, _MOST_TERMS + 1))
        constants = [factor * number for factor, v in terms if (number := _constant(v)) is not None]
        values = [(factor, v) for factor, v in terms if v.type.name in _MEASURES and references(v)]
        if len(values) != 2 or len(constants) + 2 != len(terms) or len(terms) > _MOST_TERMS:
            return
        for (factor, left), (own_factor, own) in itertools.permutations(values):
            sides = [_sides(value, right) for value in (left, own)]
            is_safe = not any(is_volatile(value) or any(find_all(value, Subquery)) for value in (left, own))
            if factor == -own_factor != 0 and sides == [{False}, {True}] and is_safe:
                largest = max(map(abs, constants), default=0) / abs(factor)
                yield _Bound(left, own, factor > 0, -sum(constants) / factor, largest)


def _sides(value: Expr, right: Provided) -> set[bool]:
    return {each in right for each in references(value)}


def _terms(value: Expr, factor: float, sign: int, right: Provided) -> Iterator[tuple[float, Expr]]:
    """The parts of a sum that is no greater than the value times `factor`, each with its own factor.

    A time stands for its seconds, and `abs(x)` for `sign * x`. Where a call rounds, the most that this can take from
    the sum is a part too.
    """
    value, terms = _unconverted(value), partial(_terms, sign=sign, right=right)
    if not isinstance(value, Call):
        yield factor, value
    elif len(value.args) == 2 and (_is_call_of("+", value) or _is_call_of("-", value)):
        yield from terms(value.args[0], factor)
        yield from terms(value.args[1], factor if _is_call_of("+", value) else -factor)
    elif (seconds := seconds_added(value)) is not None:
        yield from terms(value.args[0], factor)
        yield factor * seconds, _ONE
    elif units := units_a_second(value):
        yield from terms(value.args[-2], -factor * units)
        yield from terms(value.args[-1], factor * units)
        yield -abs(factor), _ONE
    elif len(value.args) == 1 and (_is_call_of("from_unixtime", value) or _is_in_seconds(value)):
        yield from terms(value.args[0], factor)
        yield -abs(factor) * _MILLISECOND, _ONE
    elif len(_sides(value, right)) < 2:
        yield factor, value
    elif len(value.args) == 1 and factor > 0 and _is_call_of("abs", value):
        yield from terms(value.args[0], factor * sign)
    elif len(value.args) == 2 and _is_call_of("/", value) and (divisor := _constant(value.args[1])):
        yield from terms(value.args[0], factor / divisor)
        yield -abs(factor) * (value.type == types.BIGINT), _ONE
    else:
        yield factor, value


def _constant(value: Expr) -> float | None:
    """A number as it is written, a product such as `5 * 60`, or an interval's milliseconds."""
    if isinstance(value := _unconverted(value), Literal):
        return value.value if isinstance(value.value, int | float) else None
    if isinstance(value, Call) and len(value.args) == 2 and _is_call_of("*", value):
        left, right = map(_constant, value.args)
        return None if left is None or right is None else left * right
    return milliseconds_in(value)


def _is_in_seconds(value: Call) -> bool:
    return value.args[0].type.name == "timestamp" and value == call("to_unixtime", *value.args)


def _unconverted(value: Expr) -> Expr:
    """Uncast text then stands for its number."""
    while isinstance(value, Call) and (value.has(Property.SAME_NUMBER) or value.has(Property.READS_NUMBER)):
        value = value.args[0]
    return value


def _is_call_of(name: str, value: Call) -> bool:
    return all(types.is_numeric(arg.type) for arg in value.args) and value == call(name, *value.args)
