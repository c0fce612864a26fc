"""stats, eventstats, streamstats, top and rare."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from functools import partial

from logscan.common.errors import StatementError
from logscan.functions.aggregates import as_first, plain, total_of
from logscan.functions.conditions import all_of, case
from logscan.functions.json import children
from logscan.functions.splunk import operators
from logscan.functions.splunk.clock import span_of
from logscan.functions.splunk.scalars import eval_call
from logscan.functions.splunk.values import as_key, as_number, as_text, first_of, is_set, sql, values_at
from logscan.language.remainder import NOTHING, edited
from logscan.language.splunk.aggregates import RATES, Measure, grouped, keys_of, objects_of, read_measures, result_of
from logscan.language.splunk.commands.registry import command
from logscan.language.splunk.context import Context
from logscan.language.splunk.expressions import ExpressionReader
from logscan.language.splunk.remainder import Packed, Renamed, glob, layered, member
from logscan.language.splunk.reuse import (
    at_most,
    beside,
    beside_groups,
    count_so_far,
    numbered,
    over,
    reusing,
    running,
    runs_of,
    windowed,
)
from logscan.language.splunk.rows import TIME, Rows
from logscan.plan import types
from logscan.plan.command_types import CENTRALIZED, DATASET, TRANSFORMING
from logscan.plan.expressions import AggregateCall, Column, Expr, Frame, Literal, SortKey, WindowCall, text
from logscan.plan.nodes import Sort, Unnest, Window
from logscan.plan.properties import Property
from logscan.plan.tree import substitute

_ROWS_AT_A_MOMENT = 10**10
_OWN_VALUE = ("values", "first", "last", "earliest", "latest", "min", "max")
"""The aggregates that, of a by field, give that field again."""


def _arguments(context: Context, rows: Rows) -> tuple[list[Measure], list[str]]:
    cursor = context.cursor
    is_bare, measures = not cursor.has_more(), read_measures(context, rows, "by")
    names = cursor.names() if cursor.keyword("by") else []
    for measure in measures:
        if measure.function in RATES:
            raise StatementError(f"{measure.function} is for timechart only.")
        if measure.name in names and not (measure.is_implied or _is_own_value(measure, rows)):
            raise StatementError(f"A result and a by field are both called {measure.name}. Name the result with AS.")
    if is_bare:
        raise cursor.unexpected("a function such as count")
    return [measure for measure in measures if measure.name not in names], names


def _is_own_value(measure: Measure, rows: Rows) -> bool:
    return measure.function in _OWN_VALUE and measure.value == rows[measure.name]


def _in_key_order(rows: Rows, names: Sequence[str]) -> Rows:
    keys = tuple(SortKey(rows[name] if name == TIME else as_text(rows[name])) for name in names)
    return rows.on(Sort(rows.plan, keys)) if keys else rows


def summary(context: Context, rows: Rows, measures: Sequence[Measure], keys: Mapping[str, Expr]) -> Rows:
    only_numbers = context.cursor.flag("allnum", False)
    results = {each.name: result_of(each, rows, only_numbers) for each in measures if not each.pattern}
    if not any(each.pattern for each in measures):
        return grouped(rows.plan, keys, results)

    def with_wildcards(rows: Rows) -> Rows:
        table = grouped(rows.plan, keys, results)
        plan, remainder = table.plan, NOTHING
        for measure in (each for each in measures if each.pattern):
            found = _for_each_field(rows, measure, keys)
            plan = beside(plan, found.plan, [(table[name], found[name]) for name in keys])
            new = Renamed(Packed(found[""], has_lists=True), measure.pattern, measure.name)
            remainder = layered(remainder, new)
        return Rows(plan, table.named, remainder)

    return reusing(rows, with_wildcards)


def _for_each_field(rows: Rows, measure: Measure, keys: Mapping[str, Expr]) -> Rows:
    """Groups the remainder by name, and makes of each group's results one object, which has the empty name."""
    fields = edited(rows.others, [glob(measure.pattern)], [glob(name) for name in (*keys, "_*")]).event()
    rows, (event,) = rows.computing([("fields", fields)])
    name, value = Column(type=types.VARCHAR), Column(type=types.JSON)
    rows = rows.on(
        Unnest(rows.plan, ((name, children(event, keys=True)), (value, children(event))), Column(type=types.BIGINT))
    )
    values = values_at(sql("$object", """('{"v":' || $0 || '}')""", value, type=types.VARCHAR), "v", is_flat=True)
    cells = grouped(rows.plan, {**keys, "": name}, {"*": result_of(measure._replace(value=values), rows)})
    return grouped(cells.plan, {key: cells[key] for key in keys}, {"": objects_of(member(cells[""], cells["*"]))})


@command("stats", TRANSFORMING, "allnum dedup_splitvals partitions")
def _stats(context: Context, rows: Rows) -> Rows:
    measures, names = _arguments(context, rows)
    rows, keys = keys_of(rows, names, context.cursor.flag("dedup_splitvals", False))
    return _in_key_order(summary(context, rows, measures, keys), names)


@command("eventstats", DATASET, "allnum")
def _eventstats(context: Context, rows: Rows) -> Rows:
    measures, names = _arguments(context, rows)

    def with_results(rows: Rows) -> Rows:
        keys = {name: as_key(rows[name]) for name in names}
        table = summary(context, rows, measures, keys)
        joined = rows.on(beside_groups(rows.plan, table.plan, [(key, table[name]) for name, key in keys.items()]))
        results = {name: first_of(value, rows[name]) for name, value in table.named.items() if name not in keys}
        return joined.overlaid(table.remainder).setting(results)

    return reusing(rows, with_results)


@command(
    "streamstats", CENTRALIZED, "current window global time_window reset_on_change reset_before reset_after allnum"
)
def _streamstats(context: Context, rows: Rows) -> Rows:
    cursor = context.cursor
    measures, names = _arguments(context, rows)
    if any(measure.pattern for measure in measures):
        raise StatementError("streamstats can take a * only where the fields are known, as after stats or table.")
    rows, keys = rows.computing((name, as_key(rows[name])) for name in names)
    rows, partition = _with_resets(context, rows, keys, [measure.name for measure in measures])
    rows, place = numbered(rows, [] if cursor.flag("global", True) else keys)
    size, end = cursor.count("window", 0), "CURRENT ROW" if cursor.flag("current", True) else "1 PRECEDING"
    reach: Expr = place
    preceding = size - 1 if end == "CURRENT ROW" else size
    start = f"{preceding} PRECEDING" if size else "UNBOUNDED PRECEDING"
    if written := cursor.options.get("time_window"):
        if size or not (seconds := span_of(written).seconds):
            raise StatementError("time_window takes a span of up to weeks, and cannot be used with window.")
        # Times are in order, one way or the other, so their distance from the first only grows.
        rows, first = windowed(rows, running(plain("first_value", types.DOUBLE, as_number(rows[TIME]))))
        template = f"(TRY_CAST(round(abs($0 - $1) * 1e6) AS HUGEINT) * {_ROWS_AT_A_MOMENT} + $2)"
        reach = sql("$convert", template, as_number(rows[TIME]), first, place, type=types.decimal(38, 0))
        start = f"{round(seconds * 1e6) * _ROWS_AT_A_MOMENT} PRECEDING"
    windows: dict[WindowCall, Column] = {}

    def as_window(part: object) -> Expr | None:
        if not isinstance(part, AggregateCall):
            return None
        if part.order_matters:
            if part.has(Property.LAST):
                part = as_first(part, (*part.order, SortKey(place, descending=True)))
            else:
                part = dataclasses.replace(part, order=(*part.order, SortKey(place)))
            part = dataclasses.replace(part, order_matters=False)
        window = WindowCall(part, tuple(partition), (SortKey(reach),), Frame("RANGE", start, end), type=part.type)
        return windows.setdefault(window, Column(type=part.type))

    only_numbers = cursor.flag("allnum", False)
    results = {each.name: substitute(result_of(each, rows, only_numbers), as_window) for each in measures}
    rows = rows.on(Window(rows.plan, tuple((column, window) for window, column in windows.items())))
    has_keys = all_of(list(map(is_set, keys)))
    return rows.setting({name: case([has_keys], [value]) if keys else value for name, value in results.items()})


def _with_resets(context: Context, rows: Rows, keys: list[Expr], results: Sequence[str]) -> tuple[Rows, list[Expr]]:
    """What to partition by: the keys, and the count of each kind of reset so far."""
    partition = list(keys)
    if context.cursor.flag("reset_on_change", False):
        rows, run = runs_of(rows, keys)
        partition.append(run)
    for option, end in (("reset_before", "CURRENT ROW"), ("reset_after", "1 PRECEDING")):
        if written := context.cursor.options.get(option):
            test, names = eval_test_in(context, rows, written)
            if set(names) & set(results):
                raise StatementError(f"{option} cannot depend on streamstats' own results.")
            rows, resets = count_so_far(rows, test, Frame("ROWS", "UNBOUNDED PRECEDING", end))
            partition.append(resets)
    return rows, partition


def eval_test_in(context: Context, rows: Rows, written: str) -> tuple[Expr, list[str]]:
    """The test that a string holds, and the names of its fields."""
    reader = ExpressionReader(inner := context.within(written), rows)
    try:
        test = reader.test()
        inner.cursor.expect(r"\Z", "the end of the test")
    except StatementError as error:
        raise StatementError(f"In {written[:60]!r}: {error.reason}") from None
    return test, reader.names


def _most_frequent(context: Context, rows: Rows, descending: bool) -> Rows:
    cursor = context.cursor
    limit, names = cursor.leading_count(10), cursor.names("by")
    groups = cursor.names() if cursor.keyword("by") else []
    if not names:
        raise cursor.unexpected("a field's name")
    limit = cursor.count("limit", limit)
    rows, keys = keys_of(rows, [*groups, *(name for name in names if name not in groups)])
    table = grouped(rows.plan, keys, {"": plain("count", types.BIGINT)})
    partition = [table[name] for name in groups]
    table, total = windowed(table, over(plain("sum", types.DOUBLE, as_number(table[""])), partition))
    order = [SortKey(table[""], descending), *(SortKey(as_text(table[name])) for name in names)]
    table, place = numbered(table, partition, order)
    if limit and cursor.flag("useother", False):
        other, is_top = as_text(text(cursor.options.get("otherstr", "OTHER"))), at_most(place, limit)
        labels = {
            name: case([is_top], [as_text(table[name])], other) if name in names else table[name] for name in keys
        }
        parts = {"": total_of(table[""]), "*": plain("max", types.DOUBLE, total)}
        table = grouped(
            table.plan, {**labels, "**": sql("least", f"least($0, {limit + 1})", place, type=types.BIGINT)}, parts
        )
        total, place = table["*"], table["**"]  # type: ignore[assignment]
    elif limit:
        table = table.where(at_most(place, limit))
    share = operators.arithmetic("/", operators.arithmetic("*", table[""], Literal(100.0, type=types.DOUBLE)), total)
    figures = {cursor.options.get("countfield", "count"): table[""]} if cursor.flag("showcount", True) else {}
    if cursor.flag("showperc", True):
        figures[cursor.options.get("percentfield", "percent")] = eval_call(
            "round", share, Literal(6.0, type=types.DOUBLE)
        )
    for name in figures.keys() & keys:
        raise StatementError(f"{name} is both a field and a result. Set countfield or percentfield.")
    plan = Sort(table.plan, (*(SortKey(as_text(table[name])) for name in groups), SortKey(place)))
    return Rows(plan, {name: table[name] for name in keys}).setting(figures)


_TOP_OPTIONS = "limit showcount showperc countfield percentfield useother otherstr"
command("top", TRANSFORMING, _TOP_OPTIONS)(partial(_most_frequent, descending=True))
command("rare", TRANSFORMING, _TOP_OPTIONS)(partial(_most_frequent, descending=False))
