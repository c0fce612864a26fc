"""Arrays"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from logscan.common.errors import StatementError
from logscan.functions.conditions import condition
from logscan.functions.table import UnboundLambda, call, declarer
from logscan.plan import types
from logscan.plan.expressions import NULL, Call, Expr, Lambda, Literal, Template
from logscan.plan.properties import Property
from logscan.schema_infer.conversion import convert, each, transformed, unify
from logscan.schema_infer.ordering import sorted_array

define = declarer(__name__)

MAX_SEQUENCE = 10_000

_FILTER = Template("list_filter($0, $1)", strict=False, properties=Property.PIECE | Property.SELECTS)


def array(elements: Sequence[Expr]) -> Expr:
    args = tuple(unify(elements, "The elements of an array"))
    result = types.array_of(args[0].type if args else types.UNKNOWN)
    return Call("array", args, Template("CAST([$*] AS $T)", strict=False), type=result)


def _transform(array: Expr, function: UnboundLambda) -> Expr:
    return transformed(array, function.bind(array.type.elements[0]))


def _test(array: Expr, function: UnboundLambda) -> Lambda:
    test = function.bind(array.type.elements[0])
    return Lambda(test.parameters, condition(test.body), type=types.BOOLEAN)


def _filter(array: Expr, function: UnboundLambda) -> Expr:
    return Call("filter", (array, _test(array, function)), _FILTER, type=array.type)


def _cardinality(array: Expr) -> Expr:
    if isinstance(array, Call) and array.template == _FILTER:
        template = Template(f"len({_FILTER.sql})", strict=False, properties=Property.ANY_ELEMENT | Property.SELECTS)
        return Call("$count_matches", array.args, template, type=types.BIGINT)
    return Call("cardinality", (array,), Template("len($0)"), type=types.BIGINT)


def _any_match(array: Expr, function: UnboundLambda) -> Expr:
    sql = "list_transform([list_transform($0, $1)], lambda v: CASE WHEN list_contains(v, true) THEN true "
    sql += "WHEN list_count(v) = len(v) THEN false END)[1]"
    template = Template(sql, strict=False, properties=Property.ANY_ELEMENT)
    return Call("any_match", (array, _test(array, function)), template, type=types.BOOLEAN)


def _extreme(descending: bool, array: Expr) -> Expr:
    """A NULL is sorted first, since then there is no answer."""
    ordered = sorted_array(array, descending, nulls_first=True)
    return Call("array_max" if descending else "array_min", (ordered,), Template("$0[1]"), type=array.type.elements[0])


def _element_at(array: Expr, position: Expr) -> Expr:
    is_constant = isinstance(position, Literal) and bool(position.value)
    fails_if, message = ("", "") if is_constant else ("$1 = 0", "'Array positions start at 1.'")
    template = Template("$0[$1]", fails_if, message, properties=Property.PIECE)
    return Call("element_at", (array, position), template, type=array.type.elements[0])


def _join(array: Expr, delimiter: Expr, null: Expr | None = None) -> Expr:
    if array.type.elements[0].elements:
        raise StatementError(f"array_join cannot join the elements of {array.type}.")
    texts = each(array, lambda e: call("coalesce", convert(e, types.UNCAST), null or NULL))
    sql = (
        "CASE WHEN $0 IS NOT NULL THEN "
        "substring(array_to_string(list_transform(list_filter($0, lambda v: v IS NOT NULL), "
        "lambda v: $1 || v), ''), length($1) + 1) END"
    )
    return Call("array_join", (texts, delimiter), Template(sql), type=types.VARCHAR)


def _sequence(start: Expr, stop: Expr, step: Expr | None = None) -> Expr:
    step = step or Call(
        "$direction", (start, stop), Template("CASE WHEN $1 < $0 THEN -1 ELSE 1 END"), type=types.BIGINT
    )
    template = Template(
        "generate_series($0, $1, $2)",
        f"$2 = 0 OR (CAST($1 AS DOUBLE) - $0) / $2 < 0 OR (CAST($1 AS DOUBLE) - $0) / $2 >= {MAX_SEQUENCE}",
        f"'sequence needs a step that leads from the start to the stop in at most {MAX_SEQUENCE:,} elements.'",
    )
    return Call("sequence", (start, stop, step), template, type=types.array_of(types.BIGINT))


define("[]").sql(
    "array(T), bigint -> T",
    "$0[$1]",
    fails_if="$1 < 1 OR $1 > len($0)",
    message="'Array subscript ' || $1 || ' is outside 1 to ' || len($0) || '. Use element_at to get NULL instead.'",
    properties=Property.PIECE,
)
define("cardinality", "The number of elements.").rule("array(T) -> bigint", _cardinality)
define("element_at", "The element at a position, counted from 1 or, if negative, from the end. NULL outside.").rule(
    "array(T), bigint -> T", _element_at
)
define("contains", "Whether the array has the value, or a subnet such as `10.0.0.0/8` the address.").sql(
    "array(E), E -> boolean",
    "CASE WHEN list_contains($0, $1) THEN true WHEN $1 IS NOT NULL AND list_count($0) = len($0) THEN false END",
    properties=Property.CONTAINS,
)
define("array_sort", "The elements in ascending order, NULLs last, or by `(a, b) -> -1, 0 or 1`.").rule(
    "array(T) -> array(T)", sorted_array
)
(
    define(
        "array_join",
        "The elements as text with a delimiter between. NULLs are left out, or replaced by the third argument.",
    )
    .rule("array(T), varchar -> varchar", _join)
    .rule("array(T), varchar, varchar -> varchar", _join)
)
for _name, _word in (("min", "smallest"), ("max", "largest")):
    define(f"array_{_name}", f"The {_word} element, or NULL if any is NULL.").rule(
        "array(T) -> T", partial(_extreme, _name == "max")
    )
define("array_position", "The position of the first equal element, counted from 1, or 0.").sql(
    "array(E), E -> bigint",
    "CASE WHEN $0 IS NOT NULL AND $1 IS NOT NULL THEN CAST(coalesce(list_position($0, $1), 0) AS BIGINT) END",
)
define("slice", "So many elements from a position, counted from 1 or, if negative, from the end.").sql(
    "array(T), bigint, bigint -> array(T)",
    "CASE WHEN $2 = 0 OR $1 < -len($0) THEN $0[1:0] WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN $0[$1:][:$2] END",
    fails_if="$1 = 0 OR $2 < 0",
    message="'slice needs a start other than 0 and a length that is not negative.'",
)
(
    define(
        "sequence",
        f"The integers or times from the first to the second, by a step or an interval. At most {MAX_SEQUENCE:,}.",
    )
    .rule("bigint, bigint -> array(bigint)", _sequence)
    .rule("bigint, bigint, bigint -> array(bigint)", _sequence)
)
define("filter", "The elements for which `e -> condition` is true.").rule("array(T), function -> array(T)", _filter)
define("transform", "The result of `e -> expression` for each element.").rule(
    "array(T), function -> array(T)", _transform
)
define("any_match", "Whether `e -> condition` is true for some element.").rule(
    "array(T), function -> boolean", _any_match
)
