"""Athena's arithmetic on uncast values, which stays whole in the rows where every operand is."""

from __future__ import annotations

from collections.abc import Sequence

from logscan.functions.arithmetic import arithmetic
from logscan.functions.table import call
from logscan.plan.expressions import Call, Expr, Template
from logscan.plan.types import BIGINT, NUMBER, UNCAST
from logscan.schema_infer.conversion import convert

_KEEPING_WHOLE = {
    **{name: ("$0.i", f"{name}($0.d)") for name in ("floor", "ceil", "round")},
    "truncate": ("$0.i", "trunc($0.d)"),
    "sign": ("sign($0.i)", "CASE WHEN isnan($0.d) THEN $0.d ELSE sign($0.d) END"),
}
"""The SQL of each function of one argument, for a whole number and for any other."""
_LEFT, _RIGHT = "CAST($0.i AS HUGEINT)", "CAST($1.i AS HUGEINT)"


def _either(is_whole: str, whole: str, real: str) -> str:
    return (
        f"CASE WHEN {is_whole} THEN CAST(struct_pack(d := {whole}, i := {whole}) AS $T) "
        f"WHEN {real} IS NOT NULL THEN CAST(struct_pack(d := {real}, i := NULL) AS $T) END"
    )


_CAN_DIVIDE = "$0.i IS NOT NULL AND $1.i <> 0"
# A product is exact up to the 28 digits that a value read from a log can have.
_CAN_MULTIPLY = "$0.i IS NOT NULL AND $1.i IS NOT NULL AND abs($0.d * $1.d) < 1e28"
_OPERATORS = {
    "*": Template(_either(_CAN_MULTIPLY, f"{_LEFT} * {_RIGHT}", "$0.d * $1.d")),
    **{
        operator: Template(
            _either(_CAN_DIVIDE, f"{_LEFT} {whole} {_RIGHT}", f"$0.d {operator} $1.d"),
            fails_if="$1.i = 0 AND $0.i IS NOT NULL",
            message="'Division by zero.'",
        )
        for operator, whole in (("/", "//"), ("%", "%"))
    },
}


def whole_arithmetic(operator: str, left: Expr, right: Expr) -> Expr:
    if operator not in _OPERATORS or not _may_be_whole([left, right]):
        return arithmetic(operator, left, right)
    return Call(operator, (convert(left, NUMBER), convert(right, NUMBER)), _OPERATORS[operator], type=NUMBER)


def whole_call(name: str, *args: Expr) -> Expr:
    """A call of a scalar function. Those that give Athena an integer for an integer do so here."""
    if name == "mod" and len(args) == 2:
        return whole_arithmetic("%", *args)
    if name in _KEEPING_WHOLE and len(args) == 1 and _may_be_whole(args):
        whole, real = _KEEPING_WHOLE[name]
        return Call(name, (convert(args[0], NUMBER),), Template(_either("$0.i IS NOT NULL", whole, real)), type=NUMBER)
    if name == "round" and len(args) == 2 and args[1].type == BIGINT and _may_be_whole(args[:1]):
        places = "CAST(least(greatest($1, -400), 400) + 0 * $1 AS INTEGER)"
        sql = _either("$0.i IS NOT NULL AND $1 IS NOT NULL", f"round({_LEFT}, {places})", f"round($0.d, {places})")
        return Call(name, (convert(args[0], NUMBER), args[1]), Template(sql), type=NUMBER)
    return call(name, *args)


def _may_be_whole(values: Sequence[Expr]) -> bool:
    """Whether it depends on the row. Integers alone are always whole, and anything with a double never is."""
    kinds = {value.type for value in values}
    return kinds <= {UNCAST, NUMBER, BIGINT} and kinds != {BIGINT}
