"""Numbers"""

from __future__ import annotations

from functools import partial

from logscan.functions.table import call, constant, declarer
from logscan.functions.times import time_arithmetic
from logscan.plan import types
from logscan.plan.expressions import Call, Expr, Template, integer
from logscan.plan.properties import Property
from logscan.plan.types import BIGINT, DOUBLE, NUMBER, UNCAST
from logscan.schema_infer.conversion import convert, each, expect

define = declarer(__name__)

_BY_ZERO = {"fails_if": "$1 = 0 AND $0 IS NOT NULL", "message": "'Division by zero.'", "raises": True}
_BUCKET = (
    "CASE WHEN $0 < least($1, $2) THEN 0 WHEN $0 >= greatest($1, $2) THEN $3 + 1 "
    "ELSE CAST(trunc($3 * ($0 - least($1, $2)) / abs($2 - $1) + 1) AS BIGINT) END"
)
_MOVES = {"+": Property.ADDS, "-": Property.SUBTRACTS, "*": Property.MULTIPLIES, "/": Property.SCALES}


def arithmetic(operator: str, left: Expr, right: Expr) -> Expr:
    """A call of an arithmetic operator. Uncast integers add and subtract exactly. Their other arithmetic is double."""
    kinds = {left.type, right.type}
    if any(kind.name == "decimal" for kind in kinds) and all(kind.name in ("decimal", "bigint") for kind in kinds):
        return _decimal_arithmetic(operator, left, right)
    if kinds & {UNCAST, NUMBER} and all(kind == UNCAST or types.is_numeric(kind) for kind in kinds):
        target = NUMBER if operator in "+-" and kinds <= {UNCAST, NUMBER, BIGINT} else DOUBLE
        left, right = convert(left, target), convert(right, target)
    if operator in "+-" and any(kind.name.startswith(("timestamp", "date", "interval")) for kind in kinds):
        return time_arithmetic(operator, left, right)
    return call(operator, left, right)


def negative(value: Expr) -> Expr:
    if value.type in (types.INTERVAL, types.MONTHS):
        return Call("negate", (value,), Template("(- $0)", raises=True), type=value.type)
    return call("negate", value) if value.type == DOUBLE else arithmetic("-", integer(0), value)


def _decimal_arithmetic(operator: str, left: Expr, right: Expr) -> Expr:
    scales = [value.type.digits[1] if value.type.digits else 0 for value in (left, right)]
    scale = sum(scales) if operator == "*" else max(scales)
    if operator == "/" or scale > types.MAX_DECIMAL_DIGITS:
        return call(operator, convert(left, DOUBLE), convert(right, DOUBLE))
    sql = f"CAST(CAST($0 AS DECIMAL(38, {scales[0]})) {operator} $1 AS $T)"
    template = Template(sql, raises=True, properties=_MOVES.get(operator, Property.NONE))
    return Call(operator, (left, right), template, type=types.decimal(38, scale))


def _whole(name: str, value: Expr) -> Expr:
    return Call(name, (value,), Template(f"CAST({name}($0) AS $T)"), type=types.decimal(38, 0))


def _round_decimal(value: Expr, places: Expr) -> Expr:
    template = Template("CAST(round($0, CAST($1 AS INTEGER)) AS $T)", raises=True)
    args = (value, integer(constant(places, "The number of places")))
    return Call("round", args, template, type=types.decimal(38, value.type.digits[1]))


def _keeping_type(name: str, *args: Expr) -> Expr:
    return Call(name, args, Template(f"CAST({name}($*) AS $T)", raises=True), type=args[0].type)


def _bin(value: Expr, bounds: Expr) -> Expr:
    bounds = each(bounds, lambda bound: expect(bound, DOUBLE, "A bin's bound"))
    template = Template(
        "CASE WHEN $0 IS NOT NULL THEN len(list_filter($1, lambda v: v <= $0)) END",
        "isnan($0) OR len($1) = 0 OR len(list_filter($1, lambda v: isfinite(v))) < len($1) OR $1 <> list_sort($1)",
        "'width_bucket needs a number, and one or more finite bounds in ascending order.'",
    )
    return Call("width_bucket", (value, bounds), template, type=BIGINT)


for _operator in "+-*":
    define(_operator).sql("bigint, bigint -> bigint", f"($0 {_operator} $1)", raises=True, properties=_MOVES[_operator])
    define(_operator).sql("double, double -> double", f"($0 {_operator} $1)", properties=_MOVES[_operator])
for _operator in "+-":
    define(_operator).sql(
        "number, number -> number",
        f"CASE WHEN $0.d + $1.d IS NOT NULL THEN struct_pack(d := coalesce(CAST($0.i {_operator} $1.i AS DOUBLE), "
        f"$0.d {_operator} $1.d), i := $0.i {_operator} $1.i) END",
    )
define("/").sql("bigint, bigint -> bigint", "($0 // $1)", properties=_MOVES["/"], **_BY_ZERO)
define("/").sql("double, double -> double", "($0 / $1)", properties=_MOVES["/"])
define("%").sql("bigint, bigint -> bigint", "($0 % $1)", properties=Property.REMAINDER, **_BY_ZERO)
define("%").sql("double, double -> double", "($0 % $1)")
define("negate").sql("double -> double", "(- $0)")

define("mod", "The remainder, with the sign of the first argument.").rule("any, any -> T", partial(arithmetic, "%"))
(
    define("abs", "The absolute value.")
    .sql("bigint -> bigint", "abs($0)", raises=True)
    .sql("double -> double", "abs($0)")
    .rule("decimal -> decimal", partial(_keeping_type, "abs"))
    .sql("number -> number", "CASE WHEN $0 IS NOT NULL THEN struct_pack(d := abs($0.d), i := abs($0.i)) END")
)
(
    define("round", "Rounds half away from zero, to a number of decimal places or to none.")
    .sql("bigint -> bigint", "$0")
    .sql("double -> double", "round($0)")
    .rule("decimal -> decimal", partial(_whole, "round"))
    .rule("decimal, bigint -> decimal", _round_decimal)
    .sql("bigint, bigint -> bigint", "round($0, CAST($1 AS INTEGER))", raises=True)
    .sql("double, bigint -> double", "round($0, CAST(least(greatest($1, -400), 400) + 0 * $1 AS INTEGER))")
)
for _name, _summary in (("floor", "Rounds down."), ("ceil", "Rounds up.")):
    (
        define(_name, _summary)
        .sql("bigint -> bigint", "$0", properties=Property.RISES)
        .sql("double -> double", f"{_name}($0)", properties=Property.RISES)
        .rule("decimal -> decimal", partial(_whole, _name))
    )
define("ceil").alias("ceiling")
(
    define("truncate", "Rounds towards zero.")
    .sql("bigint -> bigint", "$0")
    .sql("double -> double", "trunc($0)")
    .sql(
        "double, bigint -> double",
        "CASE WHEN isinf($0 * pow(10, $1)) THEN $0 ELSE trunc($0 * pow(10, $1)) / pow(10, $1) END",
    )
)
(
    define("sign", "-1, 0 or 1.")
    .sql("bigint -> bigint", "CAST(sign($0) AS BIGINT)")
    .sql("double -> double", "CASE WHEN isnan($0) THEN $0 ELSE sign($0) END")
)
for _name, _summary in (
    ("sqrt", "The square root."),
    ("cbrt", "The cube root."),
    ("exp", "e to this power."),
    ("ln", "The natural logarithm."),
    ("log2", "The logarithm to base 2."),
    ("log10", "The logarithm to base 10."),
):
    define(_name, _summary).sql("double -> double", f"{_name}($0)")
define("log", "The logarithm of the second argument, to the first as base.").sql(
    "double, double -> double", "(ln($1) / ln($0))"
)
define("power", "The first argument to the power of the second.").alias("pow").sql(
    "double, double -> double", "pow($0, $1)"
)
define("is_nan", "Whether it is NaN.").sql("double -> boolean", "isnan($0)")
define("is_finite", "Whether it is neither infinite nor NaN.").sql("double -> boolean", "isfinite($0)")
define("random", "A number from 0 up to 1, anew for each row and run.").alias("rand").sql(
    " -> double", "random()", volatile=True
)
for _name, _operation in (("and", "($0 & $1)"), ("or", "($0 | $1)"), ("xor", "xor($0, $1)")):
    define(f"bitwise_{_name}", f"The bitwise {_name}.").sql("bigint, bigint -> bigint", _operation)
define("bitwise_not", "Every bit flipped.").sql("bigint -> bigint", "(~ $0)")
define("pi", "The constant π.").sql(" -> double", "pi()")
(
    define("width_bucket", "The bucket, of n equal ones between two bounds, or of those that an array's values start.")
    .sql(
        "double, double, double, bigint -> bigint",
        f"CASE WHEN $3 IS NULL THEN NULL WHEN $1 < $2 THEN {_BUCKET} WHEN $1 > $2 THEN $3 + 1 - {_BUCKET} END",
        fails_if="$0 + $1 + $2 + $3 IS NOT NULL AND ($3 <= 0 OR isnan($0) OR NOT isfinite($2 - $1) OR $1 = $2)",
        message="'width_bucket needs a number, two finite bounds that differ, and a count above zero.'",
    )
    .rule("double, array(T) -> bigint", _bin)
)
