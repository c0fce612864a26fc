"""bin, chart and timechart."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping, Sequence

from logscan.common.errors import StatementError
from logscan.common.times import NANOS
from logscan.functions.aggregates import plain, total_of
from logscan.functions.comparison import is_in
from logscan.functions.conditions import all_of, case
from logscan.functions.splunk import operators
from logscan.functions.splunk.values import MANY, as_number, as_text, first_of, for_each, is_number, is_set, sql, unless
from logscan.language.splunk import buckets
from logscan.language.splunk.aggregates import (
    RATES,
    Measure,
    grouped,
    keys_of,
    objects_of,
    read_measures,
    result_of,
    spread,
)
from logscan.language.splunk.buckets import Buckets, constant, fixed_buckets, with_buckets
from logscan.language.splunk.commands.registry import command
from logscan.language.splunk.commands.stats import summary
from logscan.language.splunk.context import Context
from logscan.language.splunk.remainder import Packed, layered, member
from logscan.language.splunk.reuse import at_most, beside, numbered, reusing
from logscan.language.splunk.rows import TIME, Rows
from logscan.plan import types
from logscan.plan.command_types import DATASET, DISTRIBUTABLE, TRANSFORMING
from logscan.plan.expressions import Call, Column, Expr, SortKey, Template, integer, text
from logscan.plan.nodes import Sort, Unnest
from logscan.schema_infer.ordering import total_ordering

MAX_BUCKETS = 1_000_000

_SPLIT_OPTIONS = "limit useother usenull otherstr nullstr cont"
_X, _Y, _ROWS, _WIDTH, _CELLS = "*x", "*y", "*rows", "*width", "*cells"
"""The names of a chart's working columns. No field can have such a name."""
_MERGES = {"count": "total", "sum": "sum", "min": "min", "max": "max", **{rate: rate for rate in RATES}}
_COUNTS = ("count", "dc", "total")


@command("bin bucket", DISTRIBUTABLE, buckets.OPTIONS)
def _bin(context: Context, rows: Rows) -> Rows:
    cursor = context.cursor
    if len(names := cursor.names("as")) != 1:
        raise StatementError("bin takes one field.")
    new = cursor.name() if cursor.keyword("as") else names[0]
    cursor.has_more()
    value, is_time = rows[names[0]], names[0] == TIME

    def binned(rows: Rows, found: Buckets) -> Rows:
        return rows.setting({new: for_each(value, lambda one: _label(found, one))})

    context.type = DISTRIBUTABLE if fixed_buckets(context, is_time) else DATASET
    return with_buckets(context, rows, as_number(value), is_time, binned)


def _label(found: Buckets, value: Expr) -> Expr:
    """The label of a value's bucket. What is not a number stays as it is."""
    label = found.label(found.number(as_number(value)))
    return label if is_number(value) else first_of(label, value)


@command("chart", TRANSFORMING, f"{buckets.OPTIONS} {_SPLIT_OPTIONS}")
def _chart(context: Context, rows: Rows) -> Rows:
    cursor, measures = context.cursor, _measures(context, rows, "over", "by")
    names = cursor.names("by") if cursor.keyword("over") else []
    names += cursor.names("over", "where") if cursor.keyword("by") else []
    names = (cursor.names() if cursor.keyword("over") else []) + names
    if len(names) > 2 or any(measure.function in RATES for measure in measures):
        raise StatementError("chart takes at most two fields, and none of timechart's per_ functions.")
    if not names:
        return summary(context, rows, measures, {})
    x, y = names[0], names[1] if len(names) == 2 else None
    if x == TIME or cursor.options.keys() & set(buckets.OPTIONS.split()):
        return _over_buckets(context, rows, measures, x, y, covers_range=False)
    rows, keys = keys_of(rows, [x])
    rows, measures, split = _reduced(context, rows, measures, keys[x], y)
    table = _columns(context, rows, measures, split)
    return _finished(table.on(Sort(table.plan, total_ordering(table[_X]))), x, table[_X])


@command("timechart", TRANSFORMING, f"{buckets.OPTIONS} {_SPLIT_OPTIONS} fixedrange partial")
def _timechart(context: Context, rows: Rows) -> Rows:
    measures = _measures(context, rows, "by")
    if len(names := context.cursor.names("where") if context.cursor.keyword("by") else []) > 1:
        raise StatementError("timechart splits by one field. Join several into one with eval.")
    return _over_buckets(
        context, rows, measures, TIME, next(iter(names), None), context.cursor.flag("fixedrange", True)
    )


def _measures(context: Context, rows: Rows, *until: str) -> list[Measure]:
    if not (measures := read_measures(context, rows, *until, in_chart=True)):
        raise context.cursor.unexpected("a function such as count")
    return measures


def _over_buckets(
    context: Context, rows: Rows, measures: list[Measure], x: str, y: str | None, covers_range: bool
) -> Rows:
    rows, one = spread(rows, x, rows[x])
    rows, (value,) = rows.computing([(x, as_number(one))])
    fixed = fixed_buckets(context, x == TIME)
    # Until the span is known, times are counted by the second.
    key = fixed.number(value) if fixed else sql("floor", "floor($0)", value, type=types.DOUBLE) if x == TIME else value
    rows, measures, split = _reduced(context, rows.where(is_set(value)), measures, key, y)

    def chart(rows: Rows, found: Buckets) -> Rows:
        rows = rows if fixed else rows.setting({_X: found.number(rows[_X]), _WIDTH: found.width})
        rated = [_as_rate(measure, found, rows) for measure in measures]
        table = _columns(context, rows, rated, split)
        found = found if fixed else dataclasses.replace(found, width=table[_WIDTH])
        if context.cursor.flag("cont", True):
            counts = [measure.name for measure in measures if measure.function in _COUNTS and not split]
            table = reusing(table, lambda table: _without_gaps(context, table, found, covers_range, counts))
            found = found if fixed else dataclasses.replace(found, width=table[_WIDTH])
        if not context.cursor.flag("partial", True):
            bounds = zip((">=", "<="), (found.start(table[_X]), found.end(table[_X])), context.range, strict=True)
            table = table.where(
                all_of([operators.compared(op, edge, constant(at / NANOS)) for op, edge, at in bounds if at])
            )
        return _finished(table.on(Sort(table.plan, (SortKey(table[_X]),))), x, found.label(table[_X]))

    return with_buckets(context, rows, rows[_X], x == TIME, chart)


def _as_rate(measure: Measure, found: Buckets, rows: Rows) -> Measure:
    if measure.function not in RATES or measure.value is None:
        return measure
    units = operators.arithmetic(
        "/", operators.arithmetic("-", found.end(rows[_X]), found.start(rows[_X])), constant(RATES[measure.function])
    )
    total = result_of(measure, rows)
    return measure._replace(function="eval", value=operators.arithmetic("/", total, plain("max", types.DOUBLE, units)))


def _reduced(
    context: Context, rows: Rows, measures: list[Measure], x: Expr, y: str | None
) -> tuple[Rows, list[Measure], bool]:
    """The rows with the two keys, and how many each stands for. Measures that can be added up are begun here.

    What follows reads the rows more than once, so it matters that there are few.
    """
    cursor = context.cursor
    if cursor.keyword("where"):
        raise cursor.error("A where clause is not supported in a chart. Use limit, or a where command after it.")
    keys = {_X: x}
    if y is not None:
        if "*" in y or any(measure.pattern for measure in measures):
            raise StatementError("A chart that is split by a field can take a * only where the fields are known.")
        rows, one = spread(rows, y, rows[y])
        keys[_Y] = as_text(one)
        rows = rows if cursor.flag("usenull", True) else rows.where(is_set(one))
    if not all(each.function in _MERGES and not each.pattern for each in measures):
        return rows.setting({**keys, _ROWS: integer(1)}), measures, y is not None
    results = {f"*{number}": result_of(measure, rows) for number, measure in enumerate(measures)}
    cells = grouped(rows.plan, keys, {**results, _ROWS: plain("count", types.BIGINT)})
    merges = [Measure(each.name, _MERGES[each.function], cells[f"*{number}"]) for number, each in enumerate(measures)]
    return cells, merges, y is not None


def _columns(context: Context, rows: Rows, measures: Sequence[Measure], is_split: bool) -> Rows:
    """A row for each x. If it is split, the remainder has a field for each series."""
    keys = {name: rows[name] for name in (_X, _WIDTH) if name in rows.named}
    if not is_split:
        return summary(context, rows, measures, keys)
    cells = reusing(rows, lambda rows: _cells(context, rows, measures, keys))

    def names(table: Rows) -> list[Expr]:
        return [operators.joined([text(f"{m.name}: " if len(measures) > 1 else ""), table[_Y]]) for m in measures]

    def pivoted(cells: Rows) -> Rows:
        grid = _with_zeros(cells, measures, list(keys))
        values = [member(name, grid[f"*{number}"]) for number, name in enumerate(names(grid))]
        table = grouped(grid.plan, {name: grid[name] for name in keys}, {_CELLS: _objects(values, grid[_Y])})
        series = grouped(cells.plan, {_Y: cells[_Y]}, {})
        zeros = [
            member(name, integer(0)) for name, m in zip(names(series), measures, strict=True) if m.function in _COUNTS
        ]
        if not zeros:
            return table
        defaults = grouped(series.plan, {}, {"": _objects(zeros, series[_Y])})
        return Rows(beside(table.plan, defaults.plan), {**table.named, "*zeros": defaults[""]})

    return reusing(cells, pivoted)


def _with_zeros(cells: Rows, measures: Sequence[Measure], keys: Sequence[str]) -> Rows:
    """The cells with a count of 0 wherever an x lacks a series, so that every row has its series in one order."""
    if not (counts := [f"*{number}" for number, measure in enumerate(measures) if measure.function in _COUNTS]):
        return cells
    xs, ys = (grouped(cells.plan, {name: cells[name] for name in names}, {}) for names in (keys, [_Y]))
    plan = beside(beside(xs.plan, ys.plan), cells.plan, [(xs[_X], cells[_X]), (ys[_Y], cells[_Y])])
    grid = Rows(plan, {**cells.named, **xs.named, **ys.named})
    return grid.setting({name: first_of(cells[name], integer(0)) for name in counts})


def _objects(members: Sequence[Expr], series: Expr) -> Expr:
    is_special = is_in(as_text(series), [text("NULL"), text("OTHER")])
    joined = sql("$members", "nullif(concat_ws(',', $*), '')", *members, type=types.VARCHAR)
    return objects_of(joined, (SortKey(is_special), *total_ordering(as_text(series))))


def _cells(context: Context, rows: Rows, measures: Sequence[Measure], keys: Mapping[str, Expr]) -> Rows:
    """A row for each x and series.

    The series with the largest totals keep their names. With several measures, those with the most events do.
    """
    cursor, y = context.cursor, rows[_Y]
    if not (limit := re.fullmatch(r"(top|bottom)?(\d{1,9})", cursor.options.get("limit", "10").lower())):
        raise StatementError("limit must be a whole number, or one after top or bottom.")
    name = sql("$series", "CASE WHEN starts_with($0, '_') THEN 'VALUE' || $0 ELSE $0 END", y, type=types.UNCAST)
    if int(limit[2]):
        has_score = len(measures) == 1 and (score := result_of(measures[0], rows)).type != MANY
        scores = grouped(
            rows.where(is_set(y)).plan, {**keys, _Y: y}, {"": score if has_score else total_of(rows[_ROWS])}
        )
        totals = grouped(scores.plan, {_Y: scores[_Y]}, {"": plain("sum", types.DOUBLE, as_number(scores[""]))})
        totals, place = numbered(totals, order=[SortKey(totals[""], limit[1] != "bottom"), SortKey(totals[_Y])])
        rows, is_top = rows.on(beside(rows.plan, totals.plan, [(y, totals[_Y])])), at_most(place, int(limit[2]))
        is_other = all_of([is_set(y), unless(is_top)])
        rows = rows if cursor.flag("useother", True) else rows.where(unless(is_other))
        name = case([is_other], [as_text(text(cursor.options.get("otherstr", "OTHER")))], name)
    name = first_of(name, as_text(text(cursor.options.get("nullstr", "NULL"))))
    return grouped(rows.plan, {**keys, _Y: name}, {f"*{n}": result_of(each, rows) for n, each in enumerate(measures)})


def _without_gaps(context: Context, table: Rows, found: Buckets, covers_range: bool, counts: Sequence[str]) -> Rows:
    shared = {name: plain("max", table[name].type, table[name]) for name in (_WIDTH, "*zeros") if name in table.named}
    ends = grouped(
        table.plan, {}, {**shared, **{name: plain(name, types.BIGINT, table[_X]) for name in ("min", "max")}}
    )
    found = dataclasses.replace(found, width=ends[_WIDTH]) if _WIDTH in shared else found
    start, end = context.range if covers_range else (None, None)
    first = found.number(constant(start / NANOS)) if start else ends["min"]
    last = found.number(constant(end / NANOS - 1e-6)) if end else ends["max"]
    message = f"'That makes over {MAX_BUCKETS:,} buckets. Choose a longer span.'"
    template = Template("range(least($0, $2), greatest($1, $3) + 1)", f"$1 - $0 >= {MAX_BUCKETS}", message)
    numbers = Call("range", (first, last, ends["min"], ends["max"]), template, type=types.array_of(types.BIGINT))
    number = Column(type=types.BIGINT)
    plan = beside(Unnest(ends.plan, ((number, numbers),), Column(type=types.BIGINT)), table.plan, [(number, table[_X])])
    rows = Rows(plan, {**table.named, _X: number, **{name: ends[name] for name in shared}}, table.remainder)
    return rows.setting({name: first_of(table[name], integer(0)) for name in counts if name in table.named})


def _finished(table: Rows, x: str, label: Expr) -> Rows:
    remainder = table.remainder
    for name in ("*zeros", _CELLS):
        if name in table.named:
            remainder = layered(remainder, Packed(table[name], has_lists=True))
    named = {name: value for name, value in table.named.items() if not name.startswith("*")}
    return Rows(table.plan, {x: label, **named}, remainder).setting({x: label})
