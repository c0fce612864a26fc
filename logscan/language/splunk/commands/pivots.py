"""xyseries and timewrap, which make a column of each series."""

from __future__ import annotations

import re

from logscan.common.errors import StatementError
from logscan.common.times import NANOS
from logscan.functions.aggregates import plain
from logscan.functions.json import children
from logscan.functions.splunk import operators
from logscan.functions.splunk.clock import DAY
from logscan.functions.splunk.values import as_key, as_number, as_text, is_set, sql
from logscan.language.remainder import NOTHING
from logscan.language.splunk.aggregates import Measure, grouped, objects_of, result_of
from logscan.language.splunk.buckets import constant
from logscan.language.splunk.commands.registry import command
from logscan.language.splunk.context import Context
from logscan.language.splunk.remainder import Packed, member
from logscan.language.splunk.reuse import over, windowed
from logscan.language.splunk.rows import TIME, Rows
from logscan.plan.command_types import TRANSFORMING
from logscan.plan.expressions import Expr, SortKey, integer, text
from logscan.plan.nodes import Sort
from logscan.plan.types import BIGINT, DOUBLE, VARCHAR
from logscan.schema_infer.ordering import ordering

_PERIODS = {
    spelling: (unit, seconds)
    for unit, seconds, spellings in (
        ("second", 1, "s sec secs"),
        ("minute", 60, "min mins"),
        ("hour", 3600, "h hr hrs"),
        ("day", DAY, "d"),
        ("week", 7 * DAY, "w"),
        ("month", 30 * DAY, "m mon"),
        ("quarter", 90 * DAY, "q qtr qtrs"),
        ("year", 365 * DAY, "y yr yrs"),
    )
    for spelling in (unit, f"{unit}s", *spellings.split())
}
_RENAMED_MEMBERS = (
    "array_to_string(list_transform(list_sort(list_zip($0, $1)), "
    "lambda pair: CAST(to_json(pair[1] || '_' || $2) AS VARCHAR) || ':' || pair[2]), ',')"
)


@command("xyseries", TRANSFORMING, "grouped sep format")
def _xyseries(context: Context, rows: Rows) -> Rows:
    cursor = context.cursor
    if len(names := cursor.names()) < 3:
        raise StatementError("xyseries takes a field for the rows, one for the columns' names, and some with values.")
    x, y, *patterns = names
    if "*" in x + y or (rows.remainder is not NOTHING and any("*" in each for each in patterns)):
        raise StatementError("xyseries takes a * only for its values, and where the fields are known, as after stats.")
    matched = (name for each in patterns for name in (rows.matching(each) if "*" in each else [each]))
    if not (data := [name for name in dict.fromkeys(matched) if name not in (x, y)]):
        raise StatementError("No field matches xyseries's fields of values.")
    cursor.flag("grouped", False)
    pieces = ["$AGG$", cursor.options.get("sep", ": "), "$VAL$"] if len(data) > 1 else ["$VAL$"]
    pieces = re.split(r"(\$AGG\$|\$VAL\$)", cursor.options["format"]) if "format" in cursor.options else pieces
    if "$VAL$" not in pieces or (len(data) > 1 and "$AGG$" not in pieces):
        raise StatementError("format needs $VAL$, and with several fields of values $AGG$ too.")
    rows = rows.where(is_set(rows[x])).where(is_set(rows[y]))
    firsts = {f"*{name}": result_of(Measure(name, "first", rows[name]), rows) for name in data}
    cells = grouped(rows.plan, {"x": as_key(rows[x]), "y": as_text(as_key(rows[y]))}, firsts)

    def heading(name: str) -> Expr:
        meanings = {"$VAL$": cells["y"], "$AGG$": text(name)}
        return operators.joined([meanings.get(piece) or text(piece) for piece in pieces])

    members = [member(heading(name), cells[f"*{name}"]) for name in data]
    return _pivoted(cells, x, cells["x"], members, ordering(cells["y"]))


@command("timewrap", TRANSFORMING, "align series time_format")
def _timewrap(context: Context, rows: Rows) -> Rows:
    cursor, clock = context.cursor, context.clock
    cursor.has_more()
    span = cursor.expect(r"(\d{0,6})([A-Za-z]+)(?![\w=])", "a span such as 1d")
    if span[2].lower() not in _PERIODS or not (amount := int(span[1] or 1)):
        raise cursor.error(f"Cannot wrap by {span[0]}. Write it as 30min, 1h, 1d, 1w, 1mon or 1y.")
    unit, seconds = _PERIODS[span[2].lower()]
    cursor.has_more()
    if (align := cursor.options.get("align", "end").lower()) not in ("now", "end"):
        raise StatementError("align is now or end.")
    if TIME not in rows.named or "_raw" in rows.named:
        raise StatementError("timewrap must follow timechart.")

    def on_clock(time: Expr) -> Expr:
        """Days keep their hours when the clocks change."""
        return clock.to_local(time) if seconds >= DAY else time

    def off_clock(time: Expr) -> Expr:
        return clock.from_local(time) if seconds >= DAY else time

    rows, (time,) = rows.where(is_set(rows[TIME])).computing([(TIME, on_clock(as_number(rows[TIME])))])
    width, end = constant(amount * seconds), clock.now * NANOS if align == "now" else context.range.end
    last: Expr
    if end is None:
        rows, last = windowed(rows, over(plain("max", DOUBLE, time)))
    else:
        last = on_clock(constant(end / NANOS - 1e-3))
    periods_back = sql("floor", "CAST(floor(($0 - $1) / $2) AS BIGINT)", last, time, width, type=BIGINT)
    rows, (back,) = rows.computing([("periods", periods_back)])
    start = off_clock(sql("-", "(floor($0) + 1 - ($1 + 1) * $2)", last, back, width, type=DOUBLE))
    if end is None:
        rows, start = windowed(rows, over(plain("min", DOUBLE, off_clock(time)), [back]))
    rows, (suffix,) = rows.computing([("series", _period_name(context, back, amount, unit, start))])
    shifted = off_clock(sql("+", "($0 + $1 * $2)", time, back, width, type=DOUBLE))
    rows, members = _wrapped_members(rows, suffix)
    return _pivoted(rows, TIME, shifted, members, (SortKey(back, descending=True),))


def _period_name(context: Context, back: Expr, amount: int, unit: str, start: Expr) -> Expr:
    options = context.cursor.options
    match options.get("series", "relative").lower():
        case "short":
            return sql("$series", "('s' || $0)", back, type=VARCHAR)
        case "exact":
            return context.clock.written(start, options.get("time_format", "%Y-%m-%dT%H:%M:%S"))
        case "relative":
            latest = text(f"latest_{unit}" if amount == 1 else f"latest_{amount}{unit}s")
            before = "($0 * $1) || $2 || CASE WHEN $0 * $1 = 1 THEN '' ELSE 's' END || '_before'"
            template = f"CASE WHEN $0 = 0 THEN $3 ELSE {before} END"
            return sql("$series", template, back, integer(amount), text(unit), latest, type=VARCHAR)
    raise StatementError("series is relative, exact or short.")


def _wrapped_members(rows: Rows, suffix: Expr) -> tuple[Rows, list[Expr]]:
    """Each series under its name for this period. An only series is named by the period alone."""
    names = rows.matching("*")
    if len(names) == 1 and rows.remainder is NOTHING:
        return rows, [member(suffix, rows[names[0]])]
    members = [member(operators.joined([text(f"{name}_"), suffix]), rows[name]) for name in names]
    if rows.remainder is NOTHING:
        if not members:
            raise StatementError("timewrap has no series to wrap.")
        return rows, members
    others = rows.others.event()
    rows, parts = rows.computing([("names", children(others, keys=True)), ("values", children(others))])
    return rows, [*members, sql("$members", f"nullif({_RENAMED_MEMBERS}, '')", *parts, suffix, type=VARCHAR)]


def _pivoted(rows: Rows, name: str, key: Expr, members: list[Expr], order: tuple[SortKey, ...]) -> Rows:
    """A row for each key, in order, with the members of all its rows as fields."""
    joined = sql("$members", "nullif(concat_ws(',', $*), '')", *members, type=VARCHAR)
    table = grouped(rows.plan, {"key": key}, {"cells": objects_of(joined, (*order, SortKey(joined)))})
    return Rows(Sort(table.plan, ordering(table["key"])), {name: table["key"]}, Packed(table["cells"], has_lists=True))
