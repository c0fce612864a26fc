"""Gives a key to a join on nearness, as in "events of this host within a minute of an error".

DuckDB would try every pair of a host's events. So the numbers or times are cut into buckets as wide as the band, and
each row of the right side goes into the two that its partners can be in. The tests stay, and no pair meets twice.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from logscan.functions import call
from logscan.functions.comparison import compare, order_asked
from logscan.functions.conditions import all_of, attempt, conjuncts
from logscan.functions.times import seconds_added
from logscan.plan import types
from logscan.plan.expressions import Call, Column, Expr, Literal, Subquery, Template, is_volatile, references
from logscan.plan.nodes import Filter, Join, Plan, Provided, Query, Unnest
from logscan.plan.properties import Property
from logscan.plan.tree import Tree, find_all, rewrite
from logscan.schema_infer.conversion import convert, read_number

_SLACK = 0.01
"""The share of the band that is added at each end, for rounding."""
_MOST_WIDTHS = 1e9
"""Constants of up to so many widths round by far less than the slack. So do the values whose buckets are told apart."""
_MOST_TERMS = 6
_BUCKET = "CAST(floor(greatest(least(($0 + $1) / $2, 1e12), -1e12)) AS BIGINT)"
_OWN_BUCKET = Template(f"CASE WHEN $0 IS NOT NULL THEN {_BUCKET} END")
_BOTH_BUCKETS = Template(f"CASE WHEN $0 IS NOT NULL THEN [{_BUCKET}, {_BUCKET} + 1] END")


class _Bound(NamedTuple):
    """What a test asks of `left - right`."""

    left: Expr
    right: Expr
    is_upper: bool
    limit: float
    largest_constant: float
    needs_numbers: bool
    """Whether the test fails where either is no number. Otherwise it bounds only those that are."""


def bucket_bands(query: Query) -> Query:
    return rewrite(query, _bucketed)


def _bucketed(node: Tree) -> Tree:
    match node:
        case Join(_, right, "inner" | "left", on) if type(node) is Join and (band := _band(on, right)):
            return dataclasses.replace(node, right=band[0], condition=all_of([on, band[1]]))
        case Filter(Join(left, right, "inner", on), predicate) if band := _band(predicate, right, Provided(left)):
            return Filter(Join(left, band[0], "inner", all_of([on, band[1]])), predicate)
        case Filter(rows, predicate) if band := _band(predicate, rows):  # In a subquery, with the outer row.
            return Filter(band[0], all_of([predicate, band[1]]))
    return node


def _band(condition: Expr, right: Plan, left: Provided | None = None) -> tuple[Plan, Expr] | None:
    """The right side with its buckets, and the test of them. With no `left`, that is whatever else is in scope."""
    provided = Provided(right)
    bounds = [bound for test in conjuncts(condition) for bound in _bounds(test, provided)]
    for low, high in itertools.permutations(bounds, 2):
        width = high.limit - low.limit
        is_band = (
            low[:2] == high[:2] and high.is_upper and not low.is_upper and (low.needs_numbers or high.needs_numbers)
        )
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
    if not isinstance(test, Call) or len(order := order_asked(test)) != 1:
        return
    small, large = test.args[:2] if order == "<" else test.args[1::-1]
    size = _unconverted(small)
    is_size = isinstance(size, Call) and len(size.args) == 1 and _is_call_of("abs", size)
    subject = size.args[0] if isinstance(size, Call) and is_size else small
    for sign in (1, -1) if is_size else (1,):
        # The sum of these terms is at most zero.
        terms = list(itertools.islice(itertools.chain(_terms(subject, sign), _terms(large, -1)), _MOST_TERMS + 1))
        constants = [s * v.value for s, v in terms if isinstance(v, Literal) and isinstance(v.value, int | float)]
        values = [(s, v) for s, v in terms if v.type.name in ("bigint", "uncast", "timestamp") and references(v)]
        if len(values) != 2 or len(constants) + 2 != len(terms) or len(terms) > _MOST_TERMS:
            return
        for (left_sign, left), (right_sign, own) in itertools.permutations(values):
            sides = [{each in right for each in references(value)} for value in (left, own)]
            is_safe = not any(is_volatile(value) or any(find_all(value, Subquery)) for value in (left, own))
            if left_sign != right_sign and sides == [{False}, {True}] and is_safe:
                largest = max(map(abs, constants), default=0)
                yield _Bound(left, own, left_sign > 0, -left_sign * sum(constants), largest, small.type != types.UNCAST)


def _terms(value: Expr, sign: int) -> Iterator[tuple[int, Expr]]:
    """The parts of a sum, each with its sign."""
    value = _unconverted(value)
    if isinstance(value, Call) and len(value.args) == 2 and (_is_call_of("+", value) or _is_call_of("-", value)):
        yield from _terms(value.args[0], sign)
        yield from _terms(value.args[1], sign if _is_call_of("+", value) else -sign)
    elif isinstance(value, Call) and (seconds := seconds_added(value)) is not None:
        yield from _terms(value.args[0], sign)
        yield sign, Literal(seconds, type=types.DOUBLE)
    else:
        yield sign, value


def _unconverted(value: Expr) -> Expr:
    """Uncast text then stands for its number."""
    while isinstance(value, Call) and (value.has(Property.SAME_NUMBER) or value.has(Property.READS_NUMBER)):
        value = value.args[0]
    return value


def _is_call_of(name: str, value: Call) -> bool:
    return all(types.is_numeric(arg.type) for arg in value.args) and value == call(name, *value.args)
