"""eval's operators. An operand of the wrong kind gives NULL, and never an error."""

from __future__ import annotations

from collections.abc import Sequence

from logscan.common.errors import StatementError
from logscan.functions import call
from logscan.functions.comparison import compare
from logscan.functions.conditions import all_of, case
from logscan.functions.splunk.values import as_number, as_text, first_of, for_any, is_number, is_set, sql, unless
from logscan.functions.table import once
from logscan.plan.expressions import Expr, Literal, LongInteger
from logscan.plan.properties import Property
from logscan.plan.types import BOOLEAN, DOUBLE, UNCAST, VARCHAR
from logscan.schema_infer.conversion import convert, read_number

_ARITHMETIC = {"/": "($0 / nullif($1, 0))", "%": "($0 % nullif($1, 0))"}
_MOVES = {"+": Property.ADDS, "-": Property.SUBTRACTS, "*": Property.MULTIPLIES, "/": Property.SCALES}


def joined(values: Sequence[Expr]) -> Expr:
    return sql("concat", f"({' || '.join(f'${n}' for n in range(len(values)))})", *map(as_text, values), type=VARCHAR)


def arithmetic(operator: str, left: Expr, right: Expr) -> Expr:
    def by_value(left: Expr, right: Expr) -> Expr:
        template, moves = _ARITHMETIC.get(operator, f"($0 {operator} $1)"), _MOVES.get(operator, Property.NONE)
        return sql(operator, template, as_number(left), as_number(right), type=DOUBLE, properties=moves)

    # As with a log's own field, a count plus a string is the two joined.
    has_number = any(
        is_number(a) and (isinstance(a, Literal) or b.type != VARCHAR) for a, b in ((left, right), (right, left))
    )
    for value in (left, right) if operator != "+" or has_number else ():
        if isinstance(value, Literal) and value.type == VARCHAR:
            raise StatementError(
                f"{operator} needs numbers here, and {str(value.value)[:40]!r} is a string. A full stop joins."
            )
    if operator != "+" or has_number:
        return by_value(left, right)
    if VARCHAR in (left.type, right.type):
        return joined([left, right])
    return once(left, lambda a: once(right, lambda b: first_of(by_value(a, b), joined([a, b]))))


def compared(operator: str, left: Expr, right: Expr) -> Expr:
    """A comparison, which holds if it does for any of a field's values."""
    if operator == "!=":
        return once(left, lambda a: once(right, lambda b: _differ(a, b)))
    return for_any(left, lambda a: for_any(right, lambda b: _compared(operator, a, b)))


def _differ(left: Expr, right: Expr) -> Expr:
    return case([all_of([is_set(left), is_set(right)])], [unless(compared("=", left, right))])


def _compared(operator: str, left: Expr, right: Expr) -> Expr:
    kinds = {left.type, right.type}
    if kinds == {BOOLEAN}:
        return compare(operator, left, right)
    if operator == "=" and UNCAST in kinds and any(isinstance(each, LongInteger) for each in (left, right)):
        return compare(operator, left, right)  # By its digits, since as a double an id would equal its neighbours.
    if is_number(left) or is_number(right):
        return compare(operator, as_number(left), as_number(right))

    def by_text(left: Expr, right: Expr) -> Expr:
        return compare(operator, convert(as_text(left), VARCHAR), convert(as_text(right), VARCHAR))

    if kinds != {UNCAST}:
        return by_text(left, right)
    return once(
        left,
        lambda a: once(
            right,
            lambda b: call(
                "coalesce", compare(operator, a, b) if operator != "=" else _same_number(a, b), by_text(a, b)
            ),
        ),
    )


def _same_number(left: Expr, right: Expr) -> Expr:
    """The test that two texts are exactly the same number, since ids of 19 digits are common."""
    return compare("=", read_number(left, counted=False), read_number(right, counted=False))
