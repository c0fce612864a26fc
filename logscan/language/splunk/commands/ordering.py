"""The commands that depend on the order of rows, or set it."""

from __future__ import annotations

from logscan.common.errors import StatementError
from logscan.functions.conditions import all_of, any_of, case
from logscan.functions.splunk.values import MANY, as_key, as_text, is_number, is_set, only_value, sql, unless
from logscan.functions.table import kernel_call
from logscan.language.splunk.commands.registry import command
from logscan.language.splunk.context import Context
from logscan.language.splunk.cursor import NAME, QUOTED, unquoted
from logscan.language.splunk.expressions import ExpressionReader
from logscan.language.splunk.reuse import SO_FAR, at_most, count_so_far, numbered, runs_of
from logscan.language.splunk.rows import Rows
from logscan.plan.command_types import CENTRALIZED, DATASET
from logscan.plan.expressions import Expr, Frame, SortKey
from logscan.plan.nodes import Limit, Sort
from logscan.plan.types import BIGINT, BOOLEAN, VARCHAR
from logscan.schema_infer.conversion import read_number
from logscan.schema_infer.ordering import OTHER_TEXT, ordering

BEFORE = Frame("ROWS", "UNBOUNDED PRECEDING", "1 PRECEDING")


@command("head", CENTRALIZED, "limit keeplast null")
def _head(context: Context, rows: Rows) -> Rows:
    cursor = context.cursor
    count = cursor.leading_count(10)
    if cursor.has_more():
        test = ExpressionReader(context, rows).test()
        cursor.has_more()
        fails = sql("not", "(NOT $0)", test, type=BOOLEAN) if cursor.flag("null", False) else unless(test)
        rows, failures = count_so_far(rows, fails, BEFORE if cursor.flag("keeplast", False) else SO_FAR)
        rows, count = rows.where(at_most(failures, 0)), cursor.count("limit", 0)
    return rows.on(Limit(rows.plan, 0, count)) if count else rows


@command("tail", DATASET, "limit")
def _tail(context: Context, rows: Rows) -> Rows:
    return (backwards := _reverse(context, rows)).on(Limit(backwards.plan, 0, context.cursor.leading_count(10)))


@command("reverse", DATASET)
def _reverse(context: Context, rows: Rows) -> Rows:
    rows, number = numbered(rows)
    return rows.on(Sort(rows.plan, (SortKey(number, descending=True),)))


@command("sort", DATASET, "limit")
def _sort(context: Context, rows: Rows) -> Rows:
    count = context.cursor.leading_count(0)
    plan = Sort(rows.plan, _sort_keys(context, rows))
    count = count or context.cursor.count("limit", 0)
    return rows.on(Limit(plan, 0, count) if count else plan)


def _sort_keys(context: Context, rows: Rows) -> tuple[SortKey, ...]:
    """Reads the keys of a sort. A sign with a space after it carries over to the keys that have none."""
    cursor = context.cursor
    written: list[tuple[str, Expr, bool]] = []
    carried = is_flipped = False
    while cursor.has_more():
        if written and cursor.take(r"(?i:desc|d|asc)(?=\s*(?:[|\]]|\Z))"):
            is_flipped = cursor.text[cursor.span[0]].lower() == "d"
            break
        sign = cursor.take(r"([+-])(\s*)")
        carried = sign[1] == "-" if sign and sign[2] else carried
        typed = cursor.take(rf"(auto|str|num|ip)\(\s*({QUOTED}|{NAME})\s*\)")
        name = unquoted(typed[2]) if typed else cursor.name()
        written.append((typed[1] if typed else "auto", rows[name], sign[1] == "-" if sign else carried))
    if not written:
        raise cursor.unexpected("a field to sort by")
    return tuple(key for kind, value, is_down in written for key in _keys(kind, value, is_down != is_flipped))


def _keys(kind: str, value: Expr, descending: bool) -> tuple[SortKey, ...]:
    """The sort keys for one field: numbers, then addresses, then text, or the reverse. NULL is last either way."""
    value = only_value(value) if value.type == MANY else value
    if is_number(value) and kind != "str":
        return ordering(value, descending)
    number = read_number(as_text(value), counted=False)
    if kind == "num":
        return ordering(number, descending)
    other = as_text(value) if kind != "auto" else case([unless(is_set(number))], [as_text(value)])
    address, words = (
        kernel_call("$address_bits", other, "address_bits", type=VARCHAR),
        sql(OTHER_TEXT, "$0", other, type=VARCHAR),
    )
    if kind == "ip":
        return SortKey(address, descending), SortKey(words, descending)
    if kind != "auto":
        return (SortKey(words, descending),)
    template = "CASE WHEN $1 IS NOT NULL THEN 2 WHEN $2 IS NOT NULL THEN 3 WHEN $0 IS NOT NULL THEN 1 END"
    sort = sql("$convert", template, value, address, other, type=BIGINT)
    return (
        SortKey(sort, descending),
        *ordering(number, descending),
        SortKey(address, descending),
        SortKey(words, descending),
    )


@command("dedup", CENTRALIZED, "keepempty keepevents consecutive")
def _dedup(context: Context, rows: Rows) -> Rows:
    cursor = context.cursor
    count, names = cursor.leading_count(1), cursor.names("sortby")
    if not names or any("*" in name for name in names):
        raise StatementError("dedup takes the names of fields, with no *.")
    if cursor.keyword("sortby"):
        rows, context.type = rows.on(Sort(rows.plan, _sort_keys(context, rows))), DATASET
    rows, keys = rows.computing((name, as_key(rows[name])) for name in names)
    has_keys, keeps_events = all_of(list(map(is_set, keys))), cursor.flag("keepevents", False)
    keeps_empty = cursor.flag("keepempty", False) or keeps_events
    if not keeps_empty:
        rows = rows.where(has_keys)
    if cursor.flag("consecutive", False):
        rows, run = runs_of(rows, keys)
        keys = [run]
    rows, place = numbered(rows, keys)
    is_kept = any_of([at_most(place, count), unless(has_keys)]) if keeps_empty else at_most(place, count)
    if not keeps_events:
        return rows.where(is_kept)
    context.type = DATASET
    return rows.setting({name: case([is_kept], [rows[name]]) for name in names})
