"""Comparisons, which is where uncast text most often becomes a number."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from logscan.common.errors import StatementError
from logscan.functions.conditions import all_of, any_of, case, negate
from logscan.functions.rows import fields_of, row
from logscan.functions.table import call, once
from logscan.functions.times import time_literal
from logscan.plan import types
from logscan.plan.expressions import TRUE, Call, Expr, Field, Form, Literal, LongInteger, Subquery, Template
from logscan.plan.nodes import Plan
from logscan.plan.properties import Property
from logscan.plan.types import BIGINT, BOOLEAN, DOUBLE, NUMBER, UNCAST, VARCHAR, Type
from logscan.schema_infer.conversion import (
    EXACT_DIGITS,
    EXACT_DOUBLE_LIMIT,
    canonical,
    common_type,
    convert,
    read_number,
)

_LESS, _GREATER = Property.FALLS | Property.RISES_WITH_SECOND, Property.RISES | Property.FALLS_WITH_SECOND
_ORDERS = {
    "=": Property.EQUAL | Property.LITERALLY,
    "<": Property.BELOW | _LESS,
    "<=": Property.AT_MOST | _LESS,
    ">": Property.ABOVE | _GREATER,
    ">=": Property.AT_LEAST | _GREATER,
}
_IN = Template("", strict=False, properties=Property.AMONG | Property.LITERALLY)


def compare(operator: str, left: Expr, right: Expr) -> Expr:
    if operator in ("<>", "!="):
        return negate(compare("=", left, right))
    if left.type.name == right.type.name == "row":
        return once(left, lambda left: once(right, lambda right: _compare_rows(operator, left, right)))
    left, right = _date_if_beside_time(left, right), _date_if_beside_time(right, left)
    left, right = _time_if_wanted(left, right), _time_if_wanted(right, left)
    if operator == "=":
        left, right = _text_if_long(left, right), _text_if_long(right, left)
    if left.type == right.type == UNCAST and operator != "=":
        return once(left, lambda left: once(right, lambda right: _by_value_or_text(operator, left, right)))
    target = _compared_as(left, right)
    sql = f"($0 {operator} $1)"
    if target == NUMBER:
        # Equality is written so that a join can hash on it.
        equal = "($0.d = $1.d AND coalesce($0.i = $1.i, true))"
        sql = equal if operator == "=" else f"coalesce($0.i {operator} $1.i, $0.d {operator} $1.d)"
    elif target == DOUBLE and _may_be_nan(right if "<" in operator else left):
        # DuckDB puts NaN above every number and equal to itself. In Trino no comparison with it is true.
        larger, smaller = ("$1", "$0") if "<" in operator else ("$0", "$1")
        sql = f"({sql} AND (NOT isnan({larger}) OR {smaller} IS NULL))"
    template = Template(sql, properties=_ORDERS[operator])
    return Call(operator, (convert(left, target), convert(right, target)), template, type=BOOLEAN)


def order_asked(test: Call) -> str:
    """`<` if the test needs its first argument to be at most its second, `>` for at least, and both for equality."""
    if is_by_value_or_text(test):
        return test.name[0]
    return "<" * test.has(Property.AT_MOST) + ">" * test.has(Property.AT_LEAST)


def _paired(left: Expr, right: Expr) -> list[tuple[Expr, Expr]]:
    if len(left.type.elements) != len(right.type.elements):
        raise StatementError(
            f"Cannot compare a row of {len(left.type.elements)} with one of {len(right.type.elements)}."
        )
    return list(zip(fields_of(left), fields_of(right), strict=True))


def _compare_rows(operator: str, left: Expr, right: Expr) -> Expr:
    """Rows are equal if all their fields are. Otherwise the first pair that differs decides."""
    pairs = _paired(left, right)
    if operator == "=":
        return all_of([compare("=", *pair) for pair in pairs])
    *leading, last = pairs
    strict = operator[0]
    differ = [call("coalesce", any_of([compare("<", *pair), compare(">", *pair)]), TRUE) for pair in leading]
    decided = [compare(strict, *pair) for pair in leading]
    return case(differ, decided, compare(operator, *last)) if leading else compare(operator, *last)


def _by_value_or_text(operator: str, left: Expr, right: Expr) -> Expr:
    numbers = read_number(left, counted=False), read_number(right, counted=False)
    return Call(operator, (left, right, *numbers), _value_or_text(operator), type=BOOLEAN)


def _value_or_text(operator: str) -> Template:
    return Template(f"coalesce($2.i {operator} $3.i, $2.d {operator} $3.d, $0 {operator} $1)", strict=False)


def is_by_value_or_text(test: Call) -> bool:
    """Whether the test orders two uncast values."""
    return test.name in _ORDERS and test.template == _value_or_text(test.name)


def is_distinct(left: Expr, right: Expr) -> Expr:
    if left.type.name == right.type.name == "row":
        presence = is_distinct(call("is null", left), call("is null", right))
        return any_of([presence, *(is_distinct(*pair) for pair in _paired(left, right))])
    left, right = _text_if_long(left, right), _text_if_long(right, left)
    target = _compared_as(left, right)
    template = Template("($0 IS DISTINCT FROM $1)", strict=False)
    return Call("is distinct from", (_key(left, target), _key(right, target)), template, type=BOOLEAN)


def is_in(value: Expr, candidates: Sequence[Expr]) -> Expr:
    """The test `value in (…)`.

    Candidates are grouped by the type that they are compared as, so a long list stays one test.
    """
    if value.type.name == "row":
        return any_of([compare("=", value, candidate) for candidate in candidates])
    groups: dict[Type, list[Expr]] = defaultdict(list)
    for candidate in (_text_if_long(each, value) for each in candidates):
        groups[_compared_as(value, candidate)].append(candidate)
    tests = [
        Call("in", tuple(_key(item, target) for item in (value, *group)), _IN, type=BOOLEAN)
        for target, group in groups.items()
    ]
    return any_of(tests)


def is_in_subquery(value: Expr, plan: Plan, candidate: Expr) -> Expr:
    member, candidate = _keys(value, candidate)
    return Subquery(plan, candidate, member, type=BOOLEAN)


def _keys(left: Expr, right: Expr) -> tuple[Expr, Expr]:
    if left.type.name == right.type.name == "row":
        lefts, rights = zip(*(_keys(*pair) for pair in _paired(left, right)), strict=True)
        return row(*lefts), row(*rights)
    target = _compared_as(left, right)
    return _key(left, target), _key(right, target)


def _compared_as(left: Expr, right: Expr) -> Type:
    kinds = {left.type, right.type}
    if types.EVENT in kinds:
        raise StatementError("Whole events cannot be compared. Name a field.")
    if (
        kinds & {UNCAST, NUMBER}
        and kinds != {UNCAST}
        and all(kind == UNCAST or types.is_numeric(kind) for kind in kinds)
    ):
        return NUMBER if _needs_exactness(left) and _needs_exactness(right) else DOUBLE
    if (
        len(kinds) == 2
        and UNCAST in kinds
        and (other := (kinds - {UNCAST}).pop()).name in ("boolean", "timestamp", "date", "ipaddress")
    ):
        return other
    if (common := common_type(left.type, right.type)) is None:
        raise StatementError(f"Cannot compare {left.type} with {right.type}. Convert one with cast(x as type).")
    return VARCHAR if common == UNCAST else common


def _date_if_beside_time(value: Expr, other: Expr) -> Expr:
    """Beside `__time__`, a string constant that starts with a date is a time."""
    is_beside_time = isinstance(other, Field) and other.form == Form.TIME
    if is_beside_time and isinstance(value, Literal) and re.match(r"\d{4}-\d\d-\d\d", str(value.value)):
        return time_literal(str(value.value), types.TIMESTAMP)
    return value


def _time_if_wanted(value: Expr, other: Expr) -> Expr:
    """The value as it is compared with `other`. Beside a time, a string constant is a time, and `__time__` is too."""
    if other.type.name not in ("timestamp", "date"):
        return value
    if isinstance(value, Literal) and isinstance(value.value, str):
        return time_literal(value.value, types.TIMESTAMP)
    return call("from_unixtime", value) if isinstance(value, Field) and value.form == Form.TIME else value


def _text_if_long(value: Expr, other: Expr) -> Expr:
    """Uncast text with so many digits reads as a double, which would equal its neighbours. So the digits must match."""
    match value:
        case LongInteger(digits=digits) if other.type == UNCAST:
            return Literal(digits, type=VARCHAR)
        case Literal(int(whole)) if other.type == UNCAST and abs(whole) >= 10**EXACT_DIGITS:
            return Literal(str(whole), type=VARCHAR)
    return value


def _needs_exactness(value: Expr) -> bool:
    """Whether the value may be an integer that no double holds."""
    if isinstance(value, Literal) and isinstance(value.value, int):
        return abs(value.value) >= EXACT_DOUBLE_LIMIT
    return value.type in (UNCAST, NUMBER, BIGINT)


def _may_be_nan(value: Expr) -> bool:
    return value.type == DOUBLE and not isinstance(value, Literal)


def _key(value: Expr, target: Type) -> Expr:
    """The value in a form that plain equality compares rightly."""
    if target != NUMBER:
        return convert(value, target)
    if isinstance(value, Literal) and isinstance(value.value, int):
        return Literal(str(value.value), type=VARCHAR)
    return convert(canonical(convert(value, NUMBER)), UNCAST)
