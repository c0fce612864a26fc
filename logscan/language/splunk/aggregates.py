"""The functions of stats and its relatives. NULLs are left out, and each of a field's values counts."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from logscan.common.errors import StatementError, did_you_mean
from logscan.functions import FUNCTIONS
from logscan.functions.aggregates import aggregate, in_order, plain, total_of
from logscan.functions.conditions import all_of, case
from logscan.functions.splunk import operators
from logscan.functions.splunk.scalars import eval_call
from logscan.functions.splunk.values import (
    MANY,
    as_key,
    as_number,
    as_text,
    first_of,
    for_any,
    is_number,
    is_set,
    sql,
    stored,
    unless,
)
from logscan.language.remainder import NOTHING
from logscan.language.splunk.context import Context
from logscan.language.splunk.expressions import ExpressionReader
from logscan.language.splunk.remainder import flattened
from logscan.language.splunk.rows import TIME, Rows
from logscan.plan import types
from logscan.plan.edits import renamed
from logscan.plan.expressions import AggregateCall, Column, Expr, Literal, SortKey, integer, text
from logscan.plan.nodes import Aggregate, Plan, Unnest
from logscan.plan.tree import substitute
from logscan.plan.types import BIGINT, BOOLEAN, DOUBLE
from logscan.schema_infer.conversion import read_number

RATES = {"per_second": 1, "per_minute": 60, "per_hour": 3600, "per_day": 86400}

_ALIASES = {"c": "count", "distinct_count": "dc", "estdc": "dc", "mean": "avg", "median": "perc50"}
_SPREADS = {"stdev": "stddev_samp", "stdevp": "stddev_pop", "var": "var_samp", "varp": "var_pop"}
_BY_ORDER = ("first", "last", "earliest", "latest", "earliest_time", "latest_time")
_NUMERIC = ("sum", "sumsq", "avg", "range", *_SPREADS, *RATES)
NAMES = ("count", "dc", "values", "list", "min", "max", *_NUMERIC, *_BY_ORDER, *_ALIASES)
_NUMBERS = "list_transform($0, lambda v: logscan_number(v, 0).d)"
_PERCENTILE = re.compile(r"(?:exactperc|upperperc|perc|p)(\d\d?(?:\.\d+)?|100)")


class Measure(NamedTuple):
    name: str
    function: str
    value: Expr | None = None
    """What is aggregated. None counts rows."""
    pattern: str = ""
    """A glob for the remainder's fields that are aggregated. `name` then has its stars."""
    is_implied: bool = False
    """Whether a wildcard brought it."""


def read_measures(context: Context, rows: Rows, *until: str, in_chart: bool = False) -> list[Measure]:
    cursor, measures, written_out = context.cursor, [], list[Measure]()
    while cursor.has_more(*until):
        start = cursor.position
        if in_chart and cursor.take(r"(?i:eval)\s*\("):
            inner = ExpressionReader(context, rows, lambda: _inner_aggregate(context, rows))
            measure = Measure("", "eval", stored(inner.expression()))
            cursor.expect(r"\)", "a closing bracket")
        else:
            measure = _read_call(context, rows)
        written = cursor.text[start : cursor.position].strip() if not measure.name else measure.name
        measure = measure._replace(name=cursor.name() if cursor.keyword("as") else written)
        if any(each.name == measure.name and each[1:] != measure[1:] for each in written_out):
            raise StatementError(f"Two results are called {measure.name}. Name one with AS.")
        if not measure.pattern:
            written_out.append(measure)
        measures += _expanded(measure, rows)
    return measures


def _read_call(context: Context, rows: Rows) -> Measure:
    cursor = context.cursor
    written = cursor.expect(r"[A-Za-z][\w.]*", "a function such as count or avg(ms)")[0]
    function = _ALIASES.get(written.lower(), written.lower())
    if function not in NAMES and not _PERCENTILE.fullmatch(function):
        raise cursor.error(f"The function {written} is not supported in an aggregate.{did_you_mean(function, NAMES)}")
    if not cursor.take(r"\(") or cursor.take(r"\)"):
        return Measure(written, function) if function == "count" else Measure(f"{written}(*)", function, pattern="*")
    if cursor.take(r"(?i:eval)\s*\("):
        value = ExpressionReader(context, rows).expression()
        cursor.expect(r"\)\s*\)", "two closing brackets")
        return Measure("", function, case([value], [integer(1)]) if value.type == BOOLEAN else stored(value))
    name = cursor.name()
    cursor.expect(r"\)", "a closing bracket")
    return Measure(f"{written}({name})", function, *((None, name) if "*" in name else (rows[name],)))


def _inner_aggregate(context: Context, rows: Rows) -> Expr | None:
    word = context.cursor.peek(r"(\w+)\s*\(|(count)\b")
    name = (word[1] or word[2]).lower() if word else ""
    return result_of(_read_call(context, rows), rows) if name in NAMES or _PERCENTILE.fullmatch(name) else None


def _expanded(measure: Measure, rows: Rows) -> list[Measure]:
    if not measure.pattern:
        return [measure]
    if measure.name.count("*") != measure.pattern.count("*"):
        raise StatementError(f"{measure.name} must have as many stars as {measure.pattern}.")
    named = (
        Measure(str(renamed(name, measure.pattern, measure.name)), measure.function, rows[name], is_implied=True)
        for name in rows.matching(measure.pattern)
    )
    return list(named) if rows.remainder is NOTHING else [*named, measure]


def result_of(measure: Measure, rows: Rows, only_numbers: bool = False) -> Expr:
    """An expression over AggregateCalls. With `only_numbers`, any other value cancels a numeric result."""
    function, value = measure.function, measure.value
    if value is None:
        return plain("count", BIGINT)
    if function == "eval":
        return value
    if function == "total":
        return total_of(value)
    if function in _BY_ORDER:
        return _by_order(function, value, as_number(rows[TIME]))
    result = _of_lists(function, value) if value.type == MANY else _of_values(function, value)
    if not (only_numbers and (function in (*_NUMERIC, "min", "max") or _PERCENTILE.fullmatch(function))):
        return result
    is_other = for_any(value, lambda one: all_of([is_set(one), unless(is_set(as_number(one)))]))
    return case([unless(plain("bool_or", BOOLEAN, is_other))], [result])


def _by_order(function: str, value: Expr, time: Expr) -> Expr:
    is_timed = function not in ("first", "last")
    order = (SortKey(time, descending=function.startswith("latest")),) if is_timed else ()
    call = in_order("first" if function.startswith(("first", "latest")) else "last", time if "_" in function else value)
    return dataclasses.replace(call, filter=is_set(value), order=order)


def _of_values(function: str, value: Expr) -> Expr:
    number = as_number(value, counted=True)
    if function in ("count", "dc"):
        return dataclasses.replace(plain("count", BIGINT, as_key(value)), distinct=function == "dc")
    if function in ("values", "list"):
        return _gathered(function, as_text(value))
    if function in ("min", "max"):
        return aggregate(FUNCTIONS[function], [as_key(value)])
    if function in ("sum", *RATES):
        return aggregate(FUNCTIONS["sum"], [value if is_number(value) else read_number(value)])
    if function == "sumsq":
        return plain("sum", DOUBLE, operators.arithmetic("*", number, number))
    if function == "range":
        return operators.arithmetic("-", plain("max", DOUBLE, number), plain("min", DOUBLE, number))
    if function in _SPREADS:
        parts = plain(_SPREADS[function], DOUBLE, number), plain("count", BIGINT, number)
        return sql(function, "CASE WHEN $1 = 1 THEN 0 ELSE $0 END", *parts, type=DOUBLE)
    if share := _PERCENTILE.fullmatch(function):
        return aggregate(FUNCTIONS["approx_percentile"], [number, Literal(float(share[1]) / 100, type=DOUBLE)])
    return plain("avg", DOUBLE, number)


def _gathered(function: str, value: Expr) -> Expr:
    call = dataclasses.replace(in_order("array_agg", value), filter=is_set(value))
    if function == "list":
        return sql("$list", "flatten($0)", call, type=MANY) if value.type == MANY else call
    call = dataclasses.replace(call, distinct=True, order_matters=False)
    return sql(
        "values", "list_sort(list_distinct(flatten($0)))" if value.type == MANY else "list_sort($0)", call, type=MANY
    )


def _of_lists(function: str, values: Expr) -> Expr:
    if function == "count":
        return sql(
            "count",
            "CAST(coalesce($0, 0) AS BIGINT)",
            plain("sum", types.decimal(38, 0), eval_call("mvcount", values)),
            type=BIGINT,
        )
    if function in ("values", "list"):
        return _gathered(function, values)
    if function == "dc":
        return sql("dc", "coalesce(len($0), 0)", _gathered("values", values), type=BIGINT)
    if function in ("min", "max"):
        numbers = sql(function, f"list_{function}({_NUMBERS})", values, type=DOUBLE)
        return first_of(
            plain(function, DOUBLE, numbers),
            plain(function, types.UNCAST, sql(function, f"list_{function}($0)", values, type=types.UNCAST)),
        )
    if share := _PERCENTILE.fullmatch(function):
        template = f"list_sort($0)[least(len($0), CAST(floor({share[1]} * len($0) / 100) AS BIGINT) + 1)]"
    else:
        template = {
            "range": "(list_max($0) - list_min($0))",
            "sumsq": "list_dot_product($0, $0)",
            **{name: f"CASE WHEN len($0) = 1 THEN 0 ELSE list_{own}($0) END" for name, own in _SPREADS.items()},
        }.get(function, "list_avg($0)" if function == "avg" else "list_sum($0)")
    numbers = sql(
        "$numbers",
        f"nullif(list_filter({_NUMBERS}, lambda v: v IS NOT NULL), [])",
        _gathered("list", values),
        type=types.array_of(DOUBLE),
    )
    return sql(function, template, numbers, type=DOUBLE)


def grouped(plan: Plan, keys: Mapping[str, Expr], results: Mapping[str, Expr]) -> Rows:
    """A row for each group, with the keys and the results as its fields."""
    parts: dict[AggregateCall, Column] = {}

    def as_column(name: str, value: Expr) -> Expr:
        def replacement(part: object) -> Expr | None:
            if not isinstance(part, AggregateCall):
                return None
            return parts.setdefault(part, Column(type=part.type, label=name if part is value else ""))

        return substitute(value, replacement)

    finals = {name: as_column(name, value) for name, value in results.items()}
    columns = {name: Column(type=value.type, label=name) for name, value in keys.items()}
    plan = Aggregate(
        plan, tuple(zip(columns.values(), keys.values(), strict=True)), tuple((c, part) for part, c in parts.items())
    )
    return Rows(plan, columns).setting(finals)


def objects_of(members: Expr, order: tuple[SortKey, ...] = ()) -> Expr:
    """One object of a group's members."""
    gathered = dataclasses.replace(
        plain("array_agg", types.array_of(members.type), members), order=order or (SortKey(members),)
    )
    return sql("$object", "('{' || coalesce(array_to_string($0, ','), '') || '}')", gathered, type=types.EVENT)


def joined(value: Expr, between: str) -> Expr:
    """A group's texts as one, in order."""
    return in_order("string_agg", value, text(between))


def union_of(event: Expr, mode: int) -> Expr:
    """One object with the values of all a group's flat objects."""
    return flattened(sql("$list", "concat('[', $0, ']')", joined(event, ","), type=types.VARCHAR), mode)


def keys_of(rows: Rows, names: Sequence[str], each_once: bool = False) -> tuple[Rows, dict[str, Expr]]:
    """The rows, and the keys to group them by.

    A row is in a group for each of a key's values, and so in none if it lacks the key.
    """
    keys: dict[str, Expr] = {}
    for name in names:
        if "*" in name:
            raise StatementError(f"A field to group by cannot have a *, as {name} has.")
        value = eval_call("mvdedup", rows[name]) if each_once and rows[name].type == MANY else rows[name]
        rows, keys[name] = spread(rows, name, value)
    return (rows.where(all_of(list(map(is_set, keys.values())))) if keys else rows), keys


def spread(rows: Rows, name: str, value: Expr) -> tuple[Rows, Expr]:
    """A row for each value. One with none stays."""
    if value.type != MANY:
        return rows, as_key(value)
    one = Column(label=name, type=types.UNCAST)
    return rows.on(Unnest(rows.plan, ((one, value),), Column(type=BIGINT), outer=True)), one
