"""Arrays as sets, and arrays of arrays"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from logscan.functions import strings
from logscan.functions.arrays import array
from logscan.functions.comparison import compare
from logscan.functions.conditions import case
from logscan.functions.rows import fields_of, row, unless_null
from logscan.functions.table import call, computed_once, declarer, once
from logscan.plan import types
from logscan.plan.expressions import Call, Expr, Template, text
from logscan.schema_infer.conversion import canonical, convert, each, read_number, unify

define = declarer(__name__)

MAX_REPEATS = 100_000

_POSITIONS = types.array_of(types.BIGINT)
_SORTED = Template("list_sort(list_transform($0, lambda v, n: struct_pack(f1 := v, f2 := n)))")
_RUN_STARTS = Template(
    "CASE WHEN $0 IS NOT NULL THEN list_filter(list_transform(list_zip($0, list_prepend(NULL, $0), true), "
    "lambda v, n: CASE WHEN n = 1 OR v[1].f1 IS DISTINCT FROM v[2].f1 THEN n END), lambda n: n IS NOT NULL) END"
)


def with_positions_sorted(keys: Expr) -> Expr:
    """Each key in a row with its position, sorted. Equal keys are then found in n log n."""
    return Call("$keyed", (keys,), _SORTED, type=types.array_of(types.row_of([keys.type.elements[0], types.BIGINT])))


def run_starts(keyed: Expr) -> Expr:
    """Where each distinct key starts, in the result of `with_positions_sorted`."""
    return Call("$run_starts", (keyed,), _RUN_STARTS, type=_POSITIONS)


def first_positions(keys: Expr) -> Expr:
    """The position of the first occurrence of each key, in order."""
    template = Template("list_sort(list_transform($0, lambda v: v.f2))")
    firsts = once(with_positions_sorted(keys), lambda keyed: selected(keyed, run_starts(keyed)))
    return Call("$first_positions", (firsts,), template, type=_POSITIONS)


def selected(values: Expr, positions: Expr) -> Expr:
    return Call("$selected", (values, positions), Template("list_select($0, $1)"), type=values.type)


def alike(arrays: Sequence[Expr], role: str) -> list[Expr]:
    """The arrays with one type of element."""
    element = unify([call("[]", a, call("cardinality", a)) for a in arrays], role)[0].type
    return [a if a.type.elements[0] == element else each(a, lambda e: convert(e, element)) for a in arrays]


def concatenated(*arrays: Expr) -> Expr:
    return functools.reduce(_followed_by, alike(arrays, "The elements of concatenated arrays"))


def _followed_by(left: Expr, right: Expr) -> Expr:
    return Call("concat", (left, right), Template("($0 || $1)"), type=left.type)


def concatenation(operands: Sequence[Expr]) -> Expr:
    """`a || b`. Beside an array, any other value is one more element."""
    if not any(operand.type.name == "array" for operand in operands):
        return call("concat", *operands)
    deepest = max(_depth(operand.type) for operand in operands)
    return concatenated(*(part if _depth(part.type) == deepest else once(part, _as_elements) for part in operands))


def _depth(type_: types.Type) -> int:
    return 1 + _depth(type_.elements[0]) if type_.name == "array" else 0


def _as_elements(value: Expr) -> Expr:
    alone = unless_null(value, array([value]))
    if value.type != types.UNCAST:
        return alone
    return case([call("regexp_like", value, text(r"^\s*\["))], [call("an array function", value)], alone)


def _keys(values: Expr, sides: Sequence[Expr]) -> Expr:
    """The values in a form that is identical where they are equal. Beside numbers, uncast text is compared as one."""

    def by_value(element: Expr) -> Expr:
        return call("coalesce", convert(canonical(read_number(element, counted=False)), types.UNCAST), element)

    if values.type.elements[0] == types.UNCAST and any(types.is_numeric(side.type.elements[0]) for side in sides):
        return each(values, by_value)
    return each(values, canonical) if values.type.elements[0] == types.NUMBER else values


def _distinct(values: Expr) -> Expr:
    return once(values, lambda values: selected(values, first_positions(_keys(values, ()))))


def _union(left: Expr, right: Expr) -> Expr:
    return once(concatenated(left, right), lambda both: selected(both, first_positions(_keys(both, (left, right)))))


def _both_once(left: Expr, right: Expr, body: Callable[[Expr, Expr], Expr]) -> Expr:
    """`body(left, right)`. They are computed outside its lambdas, where DuckDB would allow no subquery."""

    def apart(pair: Expr) -> Expr:
        # A lambda that mentions `second` would otherwise copy the whole pair for each element.
        first, second = fields_of(pair)
        return computed_once(second, lambda second: body(first, second))

    return computed_once(row(left, right), apart)


def _without(left: Expr, right: Expr, sides: Sequence[Expr]) -> Expr:
    """The elements that are new when `left` follows `right`."""

    def new_in(both: Expr, known: Expr) -> Expr:
        args = (first_positions(_keys(both, sides)), known)
        return selected(both, Call("$after", args, Template("list_filter($0, lambda n: n > $1)"), type=_POSITIONS))

    return once(right, lambda right: _both_once(concatenated(right, left), call("cardinality", right), new_in))


def _except(*sides: Expr) -> Expr:
    return _both_once(sides[0], sides[1], lambda left, right: _without(left, right, sides))


def _intersect(*sides: Expr) -> Expr:
    def shared(left: Expr, right: Expr) -> Expr:
        is_shorter = compare("<", call("cardinality", left), call("cardinality", right))
        longer, shorter = case([is_shorter], [right], left), case([is_shorter], [left], right)
        return _without(longer, _without(longer, shorter, sides), sides)

    left, right = alike(sides, "The elements of array_intersect")
    return _both_once(left, right, shared)


def _overlap(*sides: Expr) -> Expr:
    sql = (
        "CASE WHEN list_has_any($0, $1) THEN true "
        "WHEN len($0) * len($1) = 0 OR list_count($0) + list_count($1) = len($0) + len($1) THEN false END"
    )
    keys = tuple(_keys(side, sides) for side in alike(sides, "The elements of arrays_overlap"))
    return Call("arrays_overlap", keys, Template(sql), type=types.BOOLEAN)


def _remove(values: Expr, unwanted: Expr) -> Expr:
    template = Template("list_transform(list_filter(list_zip($0, $1), lambda v: v[2] IS NOT TRUE), lambda v: v[1])")

    def rest(values: Expr, unwanted: Expr) -> Expr:
        tests = each(values, lambda element: compare("=", element, unwanted))
        kept = Call("array_remove", (values, tests), template, type=values.type)
        return unless_null(values, unless_null(unwanted, kept))

    return _both_once(values, unwanted, rest)


def _flatten(arrays: Expr) -> Expr:
    arrays = each(arrays, lambda inner: call("an array function", inner))
    return Call("flatten", (arrays,), Template("flatten($0)"), type=arrays.type.elements[0])


for _name, _build, _summary in (
    ("array_union", _union, "The distinct elements of both."),
    ("array_intersect", _intersect, "The distinct elements that both have, in the order of the longer."),
    ("array_except", _except, "The distinct elements of the first that the second lacks."),
    ("arrays_overlap", _overlap, "Whether they share an element. NULL if a NULL element leaves that open."),
):
    define(_name, _summary).rule("array(K), array(V) -> T", _build)
define("array_distinct", "The first occurrence of each element.").rule("array(T) -> array(T)", _distinct)
define("array_remove", "The elements that do not equal the value.").rule("array(T), any -> array(T)", _remove)
define("flatten", "The elements of the arrays in an array.").rule("array(T) -> T", _flatten)
define("repeat", f"An array of so many copies of a value. At most {MAX_REPEATS:,}.").sql(
    "T, bigint -> array(T)",
    "repeat([$0], $1)",
    fails_if=f"$1 NOT BETWEEN 0 AND {MAX_REPEATS}",
    message=f"'repeat needs a count from 0 to {MAX_REPEATS:,}.'",
    strict=False,
)
define("trim_array", "The array without so many elements at its end.").sql(
    "array(T), bigint -> array(T)",
    "$0[1:len($0) - $1]",
    fails_if="$1 NOT BETWEEN 0 AND len($0)",
    message="'trim_array needs a count from 0 to the number of elements.'",
)
(
    strings.define("concat")
    .rule("array(K), array(V) -> array(T)", concatenated)
    .rule("array(K), array(V), array(T)... -> array(T)", concatenated)
)
