"""Aggregates that collect values"""

from __future__ import annotations

import dataclasses
from functools import partial

from logscan.common.errors import StatementError
from logscan.functions import maps
from logscan.functions.aggregates import aggregate, in_order
from logscan.functions.arithmetic import negative
from logscan.functions.array_sets import run_starts, selected, with_positions_sorted
from logscan.functions.arrays import array
from logscan.functions.conditions import negate
from logscan.functions.map_entries import as_entries, from_entries, from_first_entries
from logscan.functions.rows import columns_of, fields_of, row
from logscan.functions.table import FUNCTIONS, Kind, call, computed_once, constant, declarer
from logscan.plan import types
from logscan.plan.expressions import FALSE, NULL, AggregateCall, Call, Expr, Template, integer, text
from logscan.schema_infer.conversion import canonical, each
from logscan.schema_infer.ordering import ordering, sorted_array

define = declarer(__name__, Kind.AGGREGATE)

MAX_TOP_VALUES = 10_000
MAX_LIST_BYTES = 2**20

_NO_SEPARATOR = text("")
_JOINED = "array_to_string(list_transform({}, lambda v, n: CASE WHEN n = 1 THEN v ELSE $1 || v END), '')".format
_OVERFLOWS = f"list_sum(list_transform($0, lambda v: strlen(v) + strlen($1))) - strlen($1) > {MAX_LIST_BYTES}"
_LISTED = Template(
    f"CASE WHEN len($0) > 0 THEN {_JOINED('$0')} END",
    _OVERFLOWS,
    f"'The result of listagg is over {MAX_LIST_BYTES:,} bytes. Add on overflow truncate with count.'",
)
_FITTING = Template(
    "list_reduce(list_transform($0, lambda v: strlen(v) + strlen($1)), lambda s, v: "
    f"[s[1] + v, s[2] + CAST(s[1] + v <= {MAX_LIST_BYTES} AS BIGINT)], [-strlen($1), 0])[2]"
)
_ENDING = "$2 || CASE WHEN $3 THEN '(' || (len($0) - $4) || ')' ELSE '' END"
_TRUNCATED = Template(
    f"CASE WHEN $4 < len($0) THEN {_JOINED(f'list_append($0[1:$4], {_ENDING})')} "
    f"WHEN len($0) > 0 THEN {_JOINED('$0')} END"
)
# Each row `p` has some values and the starts of their runs. It is cut into rows of at most $1 runs.
_CUT = Template(
    "flatten(list_transform($0, lambda p: list_transform(range(1, len(p.f2) + 1, $1), lambda n: struct_pack("
    "f1 := p.f1[p.f2[n] - p.f2[1] + 1:coalesce(p.f2[n + $1] - p.f2[1], len(p.f1))], f2 := p.f2[n:n + $1 - 1]))))"
)


def _top_by(descending: bool, value: Expr, key: Expr, count: Expr) -> Expr:
    if not 1 <= constant(count, "The number of values") <= MAX_TOP_VALUES:
        raise StatementError(f"The number of values must be from 1 to {MAX_TOP_VALUES:,}.")
    # DuckDB would skip a NULL value, but keeps a row that holds one.
    held = row(value)
    top = AggregateCall(
        "first_n",
        (held, count),
        Template(""),
        filter=negate(call("is null", key)),
        order=ordering(key, descending),
        order_matters=True,
        type=types.array_of(held.type),
    )
    return columns_of(top)[0]


def _top(descending: bool, value: Expr, count: Expr) -> Expr:
    return _top_by(descending, value, value, count)


def _entries(key: Expr, value: Expr) -> Expr:
    return dataclasses.replace(in_order("array_agg", row(canonical(key), value)), filter=negate(call("is null", key)))


def _runs(values: Expr, starts: Expr) -> Expr:
    """The values cut at the starts. DuckDB copies an array for each slice of it, so it is cut in rounds."""
    parts = array([row(values, starts)])
    for power in reversed(range(6)):
        parts = Call("$cut", (parts, integer(16**power)), _CUT, type=parts.type)
    return columns_of(parts)[0]


def _multimap(entries: Expr) -> Expr:
    def grouped(keyed: Expr, values: Expr) -> Expr:
        keys, positions = columns_of(keyed)
        starts = run_starts(keyed)
        return call("map", selected(keys, starts), _runs(selected(values, positions), starts))

    def of_entries(entries: Expr) -> Expr:
        keys, values = columns_of(entries)
        return computed_once(with_positions_sorted(keys), lambda keyed: grouped(keyed, values))

    return computed_once(entries, of_entries)


def _union(value: Expr) -> Expr:
    entries = in_order("array_agg", call("map_entries", value))
    return from_first_entries(call("flatten", dataclasses.replace(entries, filter=negate(call("is null", value)))))


def _most_frequent(count: Expr, value: Expr, _capacity: Expr) -> Expr:
    if constant(count, "The number of values") < 1:
        raise StatementError("The number of values must be at least 1.")

    def ranked(entry: Expr) -> Expr:
        key, times = fields_of(entry)
        return row(negative(times), key)

    def unranked(rank: Expr) -> Expr:
        times, key = fields_of(rank)
        return row(key, negative(times))

    ranks = each(call("map_entries", aggregate(FUNCTIONS["histogram"], [value])), ranked)
    return from_entries(each(call("slice", sorted_array(ranks), integer(1), count), unranked))


def _listagg(value: Expr, separator: Expr = _NO_SEPARATOR, filler: Expr = NULL, with_count: Expr = FALSE) -> Expr:
    constant(separator, "The separator of listagg")
    every = in_order("array_agg", value)
    values = Call("$present", (every,), Template("list_filter($0, lambda v: v IS NOT NULL)"), type=every.type)
    if filler == NULL:
        return Call("listagg", (values, separator), _LISTED, type=types.VARCHAR)
    fitting = Call("$fitting", (values, separator), _FITTING, type=types.BIGINT)
    return Call("listagg", (values, separator, filler, with_count, fitting), _TRUNCATED, type=types.VARCHAR)


for _name, _descending in (("min", False), ("max", True)):
    define(_name).rule("any, bigint -> array(T)", partial(_top, _descending))
    define(f"{_name}_by").rule("any, any, bigint -> array(T)", partial(_top_by, _descending))
define("map_agg", "A map from each key that is not NULL to its earliest value.").rule(
    "any, any -> map(K, V)", lambda key, value: from_first_entries(_entries(key, value))
)
define("multimap_agg", "A map from each key that is not NULL to an array of its values, in event order.").rule(
    "any, any -> map(K, array(V))", lambda key, value: _multimap(_entries(key, value))
)
define("map_union", "The entries of all the maps. A repeated key has its earliest value.").rule(
    "map(K, V) -> map(K, V)", _union
)
define(
    "approx_most_frequent",
    "A map from the n most frequent values to their exact counts: `approx_most_frequent(n, x, capacity)`. "
    "The lesser value wins a tie, and the capacity is ignored.",
).rule("bigint, any, bigint -> map(K, bigint)", _most_frequent)
maps.define("multimap_from_entries", "As `map_from_entries`, with an array of each key's values.").rule(
    "array(T) -> map(K, array(V))", lambda entries: _multimap(as_entries(entries))
)
maps.define("split_to_multimap", "As `split_to_map`, with an array of each key's values.").rule(
    "S, varchar, varchar -> map(varchar, array(S))", lambda *args: _multimap(maps.split_entries(*args))
)
(
    define(
        "listagg",
        "The texts that are not NULL, with a separator between: `listagg(x, ',') within group (order by t)`. "
        "Over 1 MiB is an error, unless `on overflow truncate ['…'] with[out] count` follows the separator.",
    )
    .rule("S -> varchar", _listagg)
    .rule("S, varchar -> varchar", _listagg)
)
define("listagg on overflow truncate").rule("S, varchar, varchar, boolean -> varchar", _listagg)
