"""The scalar functions of eval and where. Each takes values of any type, and converts them itself."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from logscan.common.errors import StatementError, did_you_mean
from logscan.functions import call
from logscan.functions.comparison import is_in
from logscan.functions.conditions import all_of, any_of, case
from logscan.functions.intervals import MILLISECONDS_OF_TEXT
from logscan.functions.splunk import operators, pcre
from logscan.functions.splunk.clock import Clock, span_of
from logscan.functions.splunk.values import (
    ABSENT,
    MANY,
    alike,
    as_integer,
    as_list,
    as_number,
    as_test,
    as_text,
    first_of,
    for_any,
    for_each,
    is_number,
    is_set,
    like,
    listed,
    only_value,
    split,
    sql,
    unless,
    values_at,
    with_lambda,
)
from logscan.functions.table import TABLE, Dialect, constant, declarer, kernel_call, once
from logscan.plan import types
from logscan.plan.expressions import FALSE, TRUE, Call, Expr, Literal, Template, text
from logscan.plan.properties import Property
from logscan.plan.types import BIGINT, BOOLEAN, DOUBLE, UNCAST, VARCHAR
from logscan.schema_infer.conversion import each

define = declarer(__name__, dialect=Dialect.SPLUNK)

FUNCTIONS = TABLE[Dialect.SPLUNK]

_ZERO, _TEN, _ONE = (Literal(number, type=DOUBLE) for number in (0.0, 10.0, 1.0))
_BLANKS, _COMMA = text(" \t"), text(",")
_MATHS = {
    **{name: f"{name}($0)" for name in ("abs", "exp")},
    "sqrt": "CASE WHEN $0 >= 0 THEN sqrt($0) END",
    "ln": "CASE WHEN $0 > 0 THEN ln($0) END",
    "exact": "$0",
}
# The factor makes up for 2.555 being a hair less as a double.
_ROUND = (
    "CASE WHEN abs($0 * pow(10, $1)) >= 1e14 "
    "THEN CAST(printf('%.' || CAST(least(greatest($1, 0), 40) AS INTEGER) || 'f', $0) AS DOUBLE) "
    "WHEN $1 < 0 THEN round($0 / pow(10, 0 - $1)) * pow(10, 0 - $1) "
    "ELSE round($0 * pow(10, $1) * (1 + 4e-16)) / pow(10, $1) END"
)
_DURATION = (
    "CASE WHEN abs($0) < 1e15 THEN CASE WHEN $0 < 0 THEN '-' ELSE '' END || "
    "CASE WHEN abs($0) >= 86400 THEN CAST(floor(abs($0) / 86400) AS BIGINT) || '+' ELSE '' END || "
    "strftime(make_timestamp(CAST(round(abs($0) % 86400 * 1e6) AS BIGINT)), '%H:%M:%S') || "
    "CASE WHEN $0 = trunc($0) THEN '' ELSE substring(printf('%.6f', abs($0) % 1), 2) END END"
)
_NUMBER_FORMATS = {
    "hex": "('0x' || hex(TRY_CAST(trunc($0) AS BIGINT)))",
    "binary": "bin(TRY_CAST(trunc($0) AS BIGINT))",
    "commas": "CASE WHEN $0 = trunc($0) THEN format('{:,}', TRY_CAST($0 AS BIGINT)) ELSE format('{:,.2f}', $0) END",
    "duration": _DURATION,
}
_IN_BASE = (
    "CASE WHEN regexp_full_match($0, '[' || left($1, {base}) || ']+') THEN list_sum(list_transform("
    "string_split(reverse($0), ''), lambda v, i: (strpos($1, v) - 1) * pow({base}, i - 1))) END"
)


class EvalContext(NamedTuple):
    """What some functions need to know of the search that calls them."""

    clock: Clock
    search_test: Callable[[str], Expr]
    """Compiles search terms to a test of the current row."""


def eval_call(name: str, *args: Expr, context: EvalContext | None = None) -> Expr:
    """A call of the function that Splunk has by this name."""
    if name not in FUNCTIONS:
        raise StatementError(f"The function {name} is not supported.{did_you_mean(name, FUNCTIONS)}")
    return FUNCTIONS[name].apply(args, context)


def _string(value: Expr, role: str) -> str:
    written = constant(value, role)
    return f"{written:g}" if isinstance(written, float) else str(written)


def _on_text(name: str, template: str, value: Expr, *rest: Expr, properties: Property = Property.NONE) -> Expr:
    return for_each(value, lambda one: sql(name, template, as_text(one), *rest, type=VARCHAR, properties=properties))


def _on_number(name: str, template: str, value: Expr, *rest: Expr, properties: Property = Property.NONE) -> Expr:
    return for_each(
        value,
        lambda one: sql(name, template, as_number(one), *map(as_number, rest), type=DOUBLE, properties=properties),
    )


def _if(test: Expr, then: Expr, otherwise: Expr) -> Expr:
    return _case(test, then, TRUE, otherwise)


def _case(test: Expr, result: Expr, *more: Expr) -> Expr:
    if len(more) % 2:
        raise StatementError("case takes pairs of a test and a value. Use true() as the last test.")
    *results, otherwise = alike([result, *more[1::2], ABSENT])
    return case([as_test(one) for one in (test, *more[::2])], results, otherwise)


def _validate(test: Expr, result: Expr, *more: Expr) -> Expr:
    return _case(*(one if n % 2 else unless(as_test(one)) for n, one in enumerate((test, result, *more))))


def _in(value: Expr, first: Expr, *more: Expr) -> Expr:
    candidates = first, *more
    if all(isinstance(one, Literal) and one.type == VARCHAR for one in candidates):
        return for_any(value, lambda one: is_in(as_text(one), candidates))
    return once(value, lambda value: any_of([operators.compared("=", value, one) for one in candidates]))


def _like(value: Expr, pattern: Expr) -> Expr:
    wanted = pattern if pattern.type == VARCHAR else as_text(pattern)
    return for_any(value, lambda one: like(as_text(one), wanted))


def _match(value: Expr, pattern: Expr) -> Expr:
    if isinstance(pattern, Literal):
        return for_any(value, lambda one: pcre.matches(one, _string(pattern, "The pattern")))
    return for_any(value, lambda one: call("try", call("regexp_like", as_text(one), as_text(pattern))))


def _replace(value: Expr, pattern: Expr, replacement: Expr) -> Expr:
    if isinstance(pattern, Literal) and isinstance(replacement, Literal):
        written = _string(pattern, "The pattern"), _string(replacement, "The replacement")
        return for_each(value, lambda one: pcre.replaced(one, *written))
    regex = pcre.regex_of(_string(pattern, "The pattern")).pattern if isinstance(pattern, Literal) else as_text(pattern)
    return _on_text("replace", "TRY(regexp_replace($0, $1, $2, 'g'))", value, regex, as_text(replacement))


def _substr(value: Expr, start: Expr, length: Expr | None = None) -> Expr:
    first = "CASE WHEN $1 < 0 THEN greatest(length($0) + $1 + 1, 1) ELSE greatest($1, 1) END"
    if length is None:
        template, sizes = f"substring($0, {first})", [start]
    else:
        template, sizes = f"substring($0, {first}, greatest($2, 0))", [start, length]
    return _on_text("substr", template, value, *map(as_integer, sizes), properties=Property.PIECE)


def _tostring(value: Expr, format: Expr | None = None) -> Expr:
    if format is None:
        shown = case([as_test(value)], [text("True")], text("False")) if value.type == BOOLEAN else value
        return _on_text("$convert", "$0", shown, properties=Property.SAME)
    if not (template := _NUMBER_FORMATS.get(_string(format, "The format").lower())):
        raise StatementError(f"tostring's formats are {', '.join(_NUMBER_FORMATS)}.")
    return for_each(value, lambda one: sql("tostring", template, as_number(one), type=VARCHAR))


def _tonumber(value: Expr, base: Expr = _TEN) -> Expr:
    if (radix := constant(base, "The base")) not in range(2, 37):
        raise StatementError("The base must be from 2 to 36.")
    if radix == 10:
        return for_each(value, as_number)
    digits = text("0123456789abcdefghijklmnopqrstuvwxyz")
    bare = _on_text("$digits", "regexp_replace(lower($0), '^0x', '')" if radix == 16 else "lower($0)", value)
    return for_each(bare, lambda one: sql("tonumber", _IN_BASE.format(base=int(radix)), one, digits, type=DOUBLE))


def _is_numeric(value: Expr) -> Expr:
    return FALSE if value.type in (VARCHAR, BOOLEAN) else is_set(as_number(value))


def _is_string(value: Expr) -> Expr:
    return FALSE if value.type == BOOLEAN else once(value, lambda one: all_of([is_set(one), unless(_is_numeric(one))]))


def _typeof(value: Expr) -> Expr:
    def kind(one: Expr) -> Expr:
        several = sql(">", "(len($0) > 1)", one, type=BOOLEAN) if one.type == MANY else FALSE
        names = map(text, ("Multivalue", "Number", "String"))
        return case([several, _is_numeric(one), is_set(one)], list(names), text("Invalid"))

    return text("Bool") if value.type == BOOLEAN else once(value, kind)


def _extreme(name: str, first: Expr, *more: Expr) -> Expr:
    """The max or min of the values. Any string ranks above any number."""
    if all(map(is_number, (first, *more))):
        return sql(name, f"list_{name}([$*])", *map(as_number, (first, *more)), type=DOUBLE)
    ranked = "struct_pack(n := logscan_number(v, 0).d, v := v)"
    return sql(name, f"list_{name}(list_transform($0, lambda v: {ranked})).v", _mvappend(first, *more), type=UNCAST)


def _of_numbers(name: str, first: Expr, *more: Expr) -> Expr:
    template = f"list_{name}(list_transform($0, lambda v: logscan_number(v, 0).d))"
    return sql(name, template, _mvappend(first, *more), type=DOUBLE)


def _mvappend(first: Expr, *more: Expr) -> Expr:
    return listed(sql("mvappend", "flatten([$*])", *map(as_list, (first, *more)), type=MANY))


def _mvindex(values: Expr, start: Expr, end: Expr | None = None) -> Expr:
    place = "(CASE WHEN ${0} < 0 THEN len($0) + ${0} ELSE ${0} END + 1)"
    first, last = place.format(1), place.format(2)
    if end is None:
        return sql(
            "mvindex", f"CASE WHEN {first} >= 1 THEN $0[{first}] END", as_list(values), as_integer(start), type=UNCAST
        )
    template = f"CASE WHEN {first} >= 1 AND {last} <= len($0) AND {first} <= {last} THEN $0[{first}:{last}] END"
    return sql("mvindex", template, as_list(values), as_integer(start), as_integer(end), type=MANY)


def _mvfind(values: Expr, pattern: Expr) -> Expr:
    template = "CAST(list_position(list_transform($0, $1), true) - 1 AS BIGINT)"
    return with_lambda("mvfind", template, as_list(values), lambda one: _match(one, pattern), BIGINT)


def _mvrange(start: Expr, end: Expr, step: Expr = _ONE) -> Expr:
    count = "ceil(($1 - $0) / nullif($2, 0) - 1e-9)"
    template = Template(
        f"list_transform(range(TRY_CAST(greatest({count}, 0) AS BIGINT)), lambda v: $0 + v * $2)",
        fails_if=f"{count} > 1000000",
        message="'mvrange can give at most 1,000,000 values.'",
    )
    size = (
        Literal(span_of(str(step.value)).seconds, type=DOUBLE)
        if isinstance(step, Literal) and step.type == VARCHAR
        else step
    )
    numbers = Call("mvrange", tuple(map(as_number, (start, end, size))), template, type=types.array_of(DOUBLE))
    return listed(each(numbers, as_text))


def _mvzip(left: Expr, right: Expr, between: Expr = _COMMA) -> Expr:
    template = "list_transform(list_zip($0, $1, true), lambda v: v[1] || $2 || v[2])"
    return listed(sql("mvzip", template, as_list(left), as_list(right), as_text(between), type=MANY))


def _on_list(name: str, template: str, values: Expr) -> Expr:
    return sql(name, template, as_list(values), type=MANY)


def _parse_duration(value: Expr) -> Expr:
    seconds = f"({MILLISECONDS_OF_TEXT} / 1000)"
    return for_each(value, lambda one: sql("parse_duration", seconds, as_text(one), type=DOUBLE))


def _urldecode(value: Expr) -> Expr:
    def decoded(one: Expr) -> Expr:
        return first_of(kernel_call("urldecode", as_text(one), "percent_decoded", type=UNCAST), as_text(one))

    return for_each(value, lambda one: once(one, decoded))


def spath(value: Expr, path: str) -> Expr:
    if "{@" in path or len(path) > 1000:
        raise StatementError("spath reads JSON, and XML is not supported. A path may be 1,000 characters long.")
    found = values_at(as_text(value), path)
    return found if "{}" in path else only_value(found)


def _json_extract(value: Expr, path: Expr | None = None) -> Expr:
    written = _string(path, "The path") if path else ""
    if "{}" not in written:
        return only_value(values_at(as_text(value), written))
    return sql("json_extract", "CAST(to_json($0) AS VARCHAR)", values_at(as_text(value), written), type=UNCAST)


def _nullif(value: Expr, other: Expr) -> Expr:
    return once(value, lambda value: _if(operators.compared("=", value, other), ABSENT, value))


def _cidrmatch(subnet: Expr, address: Expr) -> Expr:
    return for_any(address, lambda one: call("is_subnet_of", as_text(subnet), as_text(one)))


def _is_integer(value: Expr) -> Expr:
    if value.type in (VARCHAR, BOOLEAN):
        return FALSE
    return sql("isint", "coalesce($0 = trunc($0), false)", as_number(value), type=BOOLEAN)


def _round(value: Expr, digits: Expr = _ZERO) -> Expr:
    return _on_number("round", _ROUND, value, digits)


def _log(value: Expr, base: Expr = _TEN) -> Expr:
    return _on_number("log", "CASE WHEN $0 > 0 AND $1 > 0 AND $1 <> 1 THEN log10($0) / log10($1) END", value, base)


def _trim(name: str, value: Expr, characters: Expr = _BLANKS) -> Expr:
    return _on_text(name, f"{name}($0, $1)", value, as_text(characters), properties=Property.PIECE)


def _mvjoin(values: Expr, between: Expr) -> Expr:
    if isinstance(between, Literal):
        template = "array_to_string($0, $1)"
    else:
        template = "list_reduce($0, lambda v, w: v || $1 || w)"
    return sql("mvjoin", template, as_list(values), as_text(between), type=VARCHAR)


def _relative_time(context: EvalContext, time: Expr, offset: Expr) -> Expr:
    return context.clock.relative(time, _string(offset, "The relative time"))


def _strftime(context: EvalContext, time: Expr, format: Expr) -> Expr:
    return for_each(time, lambda one: context.clock.written(one, _string(format, "The format")))


def _strptime(context: EvalContext, value: Expr, format: Expr) -> Expr:
    return for_each(value, lambda one: context.clock.read(one, _string(format, "The format")))


def _searchmatch(context: EvalContext, terms: Expr) -> Expr:
    return context.search_test(_string(terms, "The search"))


_OF_NONE, _OF_ONE, _OF_TWO, _OF_THREE = " -> any", "any -> any", "any, any -> any", "any, any, any -> any"
_OF_ONE_OR_MORE, _OF_TWO_OR_MORE = "any... -> any", "any, any... -> any"

# Tests
define("if").rule(_OF_THREE, _if)
define("case").rule(_OF_TWO_OR_MORE, _case)
define("validate").rule(_OF_TWO_OR_MORE, _validate)
for _name in ("coalesce", "ifnull"):
    define(_name).rule(_OF_ONE_OR_MORE, first_of)
define("nullif").rule(_OF_TWO, _nullif)
define("true").rule(_OF_NONE, lambda: TRUE)
define("false").rule(_OF_NONE, lambda: FALSE)
define("null").rule(_OF_NONE, lambda: ABSENT)
define("in").rule(_OF_TWO_OR_MORE, _in)
define("like").rule(_OF_TWO, _like)
define("match").rule(_OF_TWO, _match)
define("cidrmatch").rule(_OF_TWO, _cidrmatch)
define("searchmatch", takes_context=True).rule(_OF_ONE, _searchmatch)
define("isnull").rule(_OF_ONE, partial(call, "is null"))
define("isnotnull").rule(_OF_ONE, is_set)
define("isnum").rule(_OF_ONE, _is_numeric)
define("isint").rule(_OF_ONE, _is_integer)
define("isstr").rule(_OF_ONE, _is_string)
define("isbool").rule(_OF_ONE, lambda value: TRUE if value.type == BOOLEAN else FALSE)
define("typeof").rule(_OF_ONE, _typeof)

# Numbers
define("tostring").rule(_OF_ONE, _tostring).rule(_OF_TWO, _tostring)
define("tonumber").rule(_OF_ONE, _tonumber).rule(_OF_TWO, _tonumber)
for _name, _template in _MATHS.items():
    define(_name).rule(_OF_ONE, partial(_on_number, _name, _template))
for _name in ("floor", "ceil", "ceiling"):
    define(_name).rule(_OF_ONE, partial(_on_number, _name, f"{_name}($0)", properties=Property.RISES))
define("round").rule(_OF_ONE, _round).rule(_OF_TWO, _round)
define("pow").rule(_OF_TWO, partial(_on_number, "pow", "pow($0, $1)"))
define("log").rule(_OF_ONE, _log).rule(_OF_TWO, _log)
define("pi").rule(_OF_NONE, lambda: Literal(math.pi, type=DOUBLE))
define("random").sql(" -> double", "floor(random() * 2147483648)", volatile=True)
for _name in ("max", "min"):
    define(_name).rule(_OF_ONE_OR_MORE, partial(_extreme, _name))
for _name in ("avg", "sum"):
    define(_name).rule(_OF_ONE_OR_MORE, partial(_of_numbers, _name))

# Text
for _name in ("lower", "upper"):
    define(_name).rule(_OF_ONE, partial(_on_text, _name, f"{_name}($0)", properties=Property.RECASED))
for _name in ("md5", "sha1", "sha256"):
    define(_name).rule(_OF_ONE, partial(_on_text, _name, f"{_name}($0)"))
for _name in ("trim", "ltrim", "rtrim"):
    define(_name).rule(_OF_ONE, partial(_trim, _name)).rule(_OF_TWO, partial(_trim, _name))
for _name in ("len", "length"):
    define(_name).rule(_OF_ONE, lambda value: for_each(value, lambda one: call("length", as_text(one))))
define("substr").rule(_OF_TWO, _substr).rule(_OF_THREE, _substr)
define("replace").rule(_OF_THREE, _replace)
define("pattern").rule(_OF_ONE, lambda value: for_each(value, lambda one: call("pattern", as_text(one))))
define("urldecode").rule(_OF_ONE, _urldecode)
define("split").rule(_OF_TWO, lambda value, between: split(as_text(value), as_text(between)))
define("spath").rule(_OF_TWO, lambda value, path: spath(value, _string(path, "The path")))
define("json_extract").rule(_OF_ONE, _json_extract).rule(_OF_TWO, _json_extract)

# Time
for _name in ("now", "time"):
    define(_name, takes_context=True).rule(_OF_NONE, lambda context: Literal(float(context.clock.now), type=DOUBLE))
define("parse_duration").rule(_OF_ONE, _parse_duration)
define("relative_time", takes_context=True).rule(_OF_TWO, _relative_time)
define("strftime", takes_context=True).rule(_OF_TWO, _strftime)
define("strptime", takes_context=True).rule(_OF_TWO, _strptime)

# Multivalue
define("mvappend").rule(_OF_ONE_OR_MORE, _mvappend)
define("mvcount").rule(_OF_ONE, lambda values: sql("mvcount", "len($0)", as_list(values), type=BIGINT))
define("mvindex").rule(_OF_TWO, _mvindex).rule(_OF_THREE, _mvindex)
define("mvfind").rule(_OF_TWO, _mvfind)
define("mvjoin").rule(_OF_TWO, _mvjoin)
define("mvdedup").rule(_OF_ONE, partial(_on_list, "mvdedup", "list_filter($0, lambda v, i: list_position($0, v) = i)"))
define("mvsort").rule(_OF_ONE, partial(_on_list, "mvsort", "list_sort($0)"))
define("mvrange").rule(_OF_TWO, _mvrange).rule(_OF_THREE, _mvrange)
define("mvzip").rule(_OF_TWO, _mvzip).rule(_OF_THREE, _mvzip)
