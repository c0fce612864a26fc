"""Aggregates"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from functools import partial

from logscan.common.errors import StatementError
from logscan.functions.arrays import array
from logscan.functions.conditions import all_of, case, negate
from logscan.functions.table import FUNCTIONS, Function, Kind, call, constant, declarer
from logscan.plan import types
from logscan.plan.expressions import TRUE, AggregateCall, Call, Expr, SortKey, Template, can_fail
from logscan.plan.properties import Property
from logscan.plan.tree import substitute
from logscan.plan.types import BIGINT, DOUBLE, NUMBER, UNCAST, Type
from logscan.schema_infer.conversion import EXACT_DOUBLE_LIMIT, canonical, convert, integer_part, read_number
from logscan.schema_infer.ordering import ordering, sorted_array, spelling_order

define = declarer(__name__, Kind.AGGREGATE)

_WIDE_INTEGER = types.decimal(38, 0)
_NUMBER_SUM = Template(
    "CASE WHEN $1 IS NOT NULL THEN struct_pack(d := $1 + coalesce(CAST($0 AS DOUBLE), 0), i := NULL) "
    "WHEN $0 IS NOT NULL THEN struct_pack(d := CAST($0 AS DOUBLE), i := $0) END",
    strict=False,
)
# A sign or a leading zero sorts before '1'.
_IS_PLAIN_INTEGER = Template(
    f"(($0 >= '1' OR $0 = '0') AND $1.i IS NOT NULL AND $1.d < {EXACT_DOUBLE_LIMIT})", strict=False
)
_NARROWED = Template("TRY_CAST($0 AS BIGINT)", message="'The sum overflows bigint.'")

_PROPERTIES = {
    "row_number": Property.ROW_NUMBER,
    **dict.fromkeys(("sum", "min", "max", "bool_and", "bool_or"), Property.MERGES_ITSELF),
    "count": Property.COUNT,
    "avg": Property.MEAN,
    "first": Property.FIRST,
    "last": Property.LAST,
}
"""The properties of DuckDB's own aggregates."""


def aggregate(
    function: Function,
    args: Sequence[Expr],
    distinct: bool = False,
    only_where: Expr | None = None,
    order: tuple[SortKey, ...] = (),
    wrap: Callable[[AggregateCall], Expr] = lambda part: part,
) -> Expr:
    """An expression over one or more AggregateCalls, each passed through `wrap`."""
    if distinct and function.name.endswith("map_agg"):
        raise StatementError(f"{function.name} takes no distinct. Select distinct in a subquery.")
    build, converted, result = function.resolve(args)
    if only_where:
        # DuckDB computes the arguments of the rows that a filter drops too.
        converted = [case([only_where], [arg]) if can_fail(arg) else arg for arg in converted]
    if distinct:
        converted = [canonical(arg) for arg in converted]
    if isinstance(build, Template):
        built: Expr = AggregateCall(function.name, tuple(converted), build, type=result)
    else:
        built = build(*converted)

    def finish(part: object) -> Expr | None:
        if not isinstance(part, AggregateCall):
            return None
        keys = part.order + order if part.order_matters else part.order
        if distinct and part.name == "first_n":
            raise StatementError(f"{function.name} with a count takes no distinct. Select distinct in a subquery.")
        if distinct and part.name == "array_agg":
            unordered = dataclasses.replace(part, distinct=True, filter=only_where, order_matters=False)
            return sorted_array(wrap(unordered), *_direction_of(function, args[0], order))
        tests = [test for test in (part.filter, only_where) if test is not None]
        unique = part.distinct or (distinct and not part.has(Property.FIRST))
        return wrap(dataclasses.replace(part, distinct=unique, filter=all_of(tests) if tests else None, order=keys))

    return substitute(built, finish)


def _direction_of(function: Function, value: Expr, order: tuple[SortKey, ...]) -> tuple[bool, bool]:
    """Whether distinct values come descending, and whether NULLs come first.

    Distinct values have no ordinals, so they can come only in their own order.
    """
    for direction in itertools.product((False, True), repeat=2):
        if order in ((), ordering(value, *direction)):
            return direction[0], direction[1]
    raise StatementError(f"With distinct, {function.name} can be ordered only by its own argument.")


def plain(name: str, result: Type, *args: Expr) -> AggregateCall:
    """A call of the aggregate that DuckDB has by this name."""
    template = Template(f"{name}($*)", properties=_PROPERTIES.get(name, Property.NONE))
    return AggregateCall(name, args, template, type=result)


def as_first(last: AggregateCall, order: tuple[SortKey, ...]) -> AggregateCall:
    """A call for the last value as one for the first, in an order that the caller has reversed."""
    return dataclasses.replace(last, name="first", template=plain("first", last.type).template, order=order)


def in_order(name: str, *args: Expr) -> AggregateCall:
    result = types.array_of(args[0].type) if name == "array_agg" else args[0].type
    return dataclasses.replace(plain(name, result, *args), order_matters=True)


def _first_by(value: Expr, key: Expr, order: tuple[SortKey, ...]) -> AggregateCall:
    return dataclasses.replace(in_order("first", value), filter=negate(call("is null", key)), order=order)


def _percentile(value: Expr, share: Expr) -> Expr:
    """The value at a share, or an array of those at several.

    Counting from the top picks the same element as Trino does where the share falls between two.
    """
    if isinstance(share, Call) and share.name in ("array", "$convert") and share.type.name == "array":
        return (
            _percentile(value, share.args[0])
            if share.name == "$convert"
            else array([_percentile(value, s) for s in share.args])
        )
    fraction = constant(
        share.args[0] if isinstance(share, Call) and share.name == "$convert" else share, "A percentile"
    )
    if not 0 <= fraction <= 1:
        raise StatementError("A percentile must be from 0 to 1.")
    template = Template(f"quantile_disc($*, {1 - fraction:.12f})")
    flip = Template("(0 - $0)", raises=value.type == BIGINT)
    from_top = AggregateCall(
        "quantile_disc", (Call("negate", (value,), flip, type=value.type),), template, type=value.type
    )
    return Call("negate", (from_top,), flip, type=value.type)


def _histogram(value: Expr) -> Expr:
    if value.type.elements:
        raise StatementError(f"A map's key cannot be {value.type}.")
    if value.type == NUMBER:
        value = convert(canonical(value), UNCAST)
    counts = plain("histogram", types.map_of(value.type, BIGINT), value)
    return Call("$convert", (counts,), Template("CAST($0 AS $T)"), type=counts.type)


def _extreme_by(descending: bool, value: Expr, key: Expr) -> Expr:
    return _first_by(value, key, ordering(key, descending))


def _extreme(descending: bool, value: Expr) -> Expr:
    if value.type == UNCAST:
        return _extreme_uncast(descending, value)
    if value.type.name in ("number", "row"):
        return _extreme_by(descending, value, value)
    ordering(value)  # Refuses what cannot be ordered.
    return plain("max" if descending else "min", value.type, value)


def _extreme_uncast(descending: bool, value: Expr) -> Expr:
    extreme, other = extreme_parts(descending, value, read_number(value, counted=False))
    plain_text = Call("$integer_text", (extreme,), Template("CAST(CAST($0 AS BIGINT) AS VARCHAR)"), type=UNCAST)
    both = call("greatest" if descending else "least", plain_text, other)
    return case([call("is null", other), call("is null", extreme)], [plain_text, other], both)


def extreme_parts(descending: bool, text: Expr, number: Expr) -> tuple[AggregateCall, AggregateCall]:
    """The min or max of uncast text, among the plain integers and among the rest.

    Most values are plain integers, which need neither a sort key nor their text kept. Only the rest get those.
    """
    is_plain = Call("$is_plain_integer", (text, number), _IS_PLAIN_INTEGER, type=types.BOOLEAN)
    extreme = plain("max" if descending else "min", DOUBLE, case([is_plain], [convert(number, DOUBLE)]))
    order = spelling_order(text, number, descending)
    return extreme, dataclasses.replace(plain("first", UNCAST, text), filter=negate(is_plain), order=order)


def _count_if(test: Expr) -> Expr:
    return dataclasses.replace(plain("count", BIGINT, TRUE), filter=test)


def total_of(value: Expr) -> Expr:
    return Call("$narrow", (plain("sum", _WIDE_INTEGER, value),), _NARROWED, type=BIGINT)


def _sum_numbers(value: Expr) -> Expr:
    """The sum of NUMBERs, which is exact unless some value is not an integer."""
    return Call("$number_sum", sum_parts(value), _NUMBER_SUM, type=NUMBER)


def sum_parts(number: Expr) -> tuple[AggregateCall, AggregateCall]:
    """The sums of the integers and of the rest."""
    whole = integer_part(number)
    real = Call("$real_part", (number,), Template("$0.d"), type=DOUBLE)
    return plain("sum", _WIDE_INTEGER, whole), plain("sum", DOUBLE, case([call("is null", whole)], [real]))


(
    define("count", "The number of rows, `count(*)`, or of values that are not NULL.")
    .sql(" -> bigint", "count($*)", properties=Property.COUNT)
    .sql("any -> bigint", "count($*)", properties=Property.COUNT)
)
define("count_if", "The number of rows where the condition is true.").rule("boolean -> bigint", _count_if)
(
    define("sum", "The sum. Integers sum exactly.")
    .rule("bigint -> bigint", total_of)
    .sql("double -> double", "sum($*)", properties=Property.MERGES_ITSELF)
    .rule("decimal -> decimal", lambda value: plain("sum", types.decimal(38, value.type.digits[1]), value))
    .rule("number -> number", _sum_numbers)
)
define("avg", "The mean.").sql("bigint -> double", "avg($*)", properties=Property.MEAN).sql(
    "double -> double", "avg($*)", properties=Property.MEAN
)
for _name, _descending, _word in (("min", False, "smallest"), ("max", True, "largest")):
    define(_name, f"The {_word} value, or an array of the n {_word}.").rule("any -> T", partial(_extreme, _descending))
    define(
        f"{_name}_by", f"The first argument, from the earliest row where the second is {_word}, or from n such rows."
    ).rule("any, any -> T", partial(_extreme_by, _descending))
define("arbitrary", "The earliest value that is not NULL.").alias("any_value").rule(
    "any -> T", lambda value: _first_by(value, value, ())
)
define("array_agg", "The values as an array, in event order.").rule("any -> array(T)", partial(in_order, "array_agg"))
# DuckDB's own sketch is off by 13% and more, where Trino promises 2.3%.
define("approx_distinct", "The number of distinct values. logscan counts them exactly.").rule(
    "any -> bigint", lambda value: dataclasses.replace(plain("count", BIGINT, canonical(value)), distinct=True)
)
for _name, _short, _summary in (
    ("stddev_samp", "stddev", "The sample standard deviation."),
    ("var_samp", "variance", "The sample variance."),
):
    define(_short, _summary).alias(_name).sql("double -> double", f"{_name}($*)")
define("stddev_pop", "The population standard deviation.").sql("double -> double", "stddev_pop($*)")
define("var_pop", "The population variance.").sql("double -> double", "var_pop($*)")
define("bool_and", "Whether every value is true.").alias("every").sql(
    "boolean -> boolean", "bool_and($*)", properties=Property.MERGES_ITSELF
)
define("bool_or", "Whether any value is true.").sql(
    "boolean -> boolean", "bool_or($*)", properties=Property.MERGES_ITSELF
)
define("grouping", "A bit for each argument, set where a grouping set leaves that key out.").sql(
    "any... -> bigint", "grouping($*)", properties=Property.OF_KEYS
)

(
    define("approx_percentile", "The value at a share from 0 to 1, or at each of several. logscan finds it exactly.")
    .rule("bigint, double -> bigint", _percentile)
    .rule("double, double -> double", _percentile)
    .rule("bigint, array(double) -> array(bigint)", _percentile)
    .rule("double, array(double) -> array(double)", _percentile)
)
define("histogram", "A map from each value to how often it occurs.").rule("any -> T", _histogram)
define("skewness", "The sample skewness.").sql("double -> double", "skewness($*)")
define("kurtosis", "The sample excess kurtosis.").sql("double -> double", "kurtosis($*)")
for _name, _summary in (
    ("corr", "The correlation coefficient."),
    ("covar_samp", "The sample covariance."),
    ("covar_pop", "The population covariance."),
):
    define(_name, _summary).sql("double, double -> double", f"{_name}($*)")
define("approx_distinct").rule(
    "any, double -> bigint", lambda value, _: aggregate(FUNCTIONS["approx_distinct"], [value])
)
