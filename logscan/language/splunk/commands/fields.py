"""The commands that filter rows, and set, keep or rename their fields."""

from __future__ import annotations

import dataclasses
import functools
import re

from logscan.common.errors import StatementError
from logscan.functions import call
from logscan.functions.aggregates import plain
from logscan.functions.conditions import case
from logscan.functions.json import children
from logscan.functions.splunk import operators, pcre
from logscan.functions.splunk.values import (
    MANY,
    as_list,
    as_number,
    as_text,
    first_of,
    is_absent,
    is_number,
    listed,
    split,
    sql,
    unless,
    with_lambda,
)
from logscan.language.remainder import NOTHING, edited, object_of
from logscan.language.splunk import terms
from logscan.language.splunk.aggregates import grouped, objects_of, spread
from logscan.language.splunk.commands.registry import command
from logscan.language.splunk.context import Context
from logscan.language.splunk.cursor import QUOTED, unquoted
from logscan.language.splunk.expressions import ExpressionReader
from logscan.language.splunk.remainder import Packed, Renamed, field_of, glob, layered, member
from logscan.language.splunk.reuse import at_most, beside, reusing
from logscan.language.splunk.rows import RAW, TIME, Rows
from logscan.language.splunk.search import search_test
from logscan.plan import types
from logscan.plan.command_types import DATASET, DISTRIBUTABLE, TRANSFORMING
from logscan.plan.edits import Pattern, renamed
from logscan.plan.expressions import TRUE, Call, Expr, Literal, integer, text


@command("search", DISTRIBUTABLE)
def _search(context: Context, rows: Rows) -> Rows:
    return rows if (test := search_test(context, rows)) == TRUE else rows.where(test)


@command("where", DISTRIBUTABLE)
def _where(context: Context, rows: Rows) -> Rows:
    return rows.where(ExpressionReader(context, rows).test())


@command("eval", DISTRIBUTABLE)
def _eval(context: Context, rows: Rows) -> Rows:
    cursor = context.cursor
    while True:
        target = cursor.expect(rf"""({QUOTED}|'[^']+'|[^\s=,|"]+(?: [^\s=,|"]+)*)\s*=(?!=)""", "field=expression")
        name = target[1][1:-1] if target[1][0] == "'" else unquoted(target[1])
        value = ExpressionReader(context, rows).expression()
        is_choice = isinstance(value, Literal) or (isinstance(value, Call) and value.name in ("case", "$first_present"))
        if not name or (value.type == types.BOOLEAN and not is_choice):
            raise StatementError(
                "A field cannot be set to a test. Write if(test, 1, 0), or tostring(test)."
                if name
                else "A field's name cannot be empty.",
                target.span(1),
            )
        pieces = list(map(cursor.masks.unmasked, re.split(r"\{([^{}]+)\}", name)))
        if len(pieces) == 1:
            rows = rows.setting({pieces[0]: value})
        else:
            computed = operators.joined([rows[piece] if n % 2 else text(piece) for n, piece in enumerate(pieces)])
            rows, (fields,) = rows.computing([(name, object_of(member(computed, value)))])
            rows = rows.overlaid(Packed(fields, value.type == MANY))
        if not cursor.take(",") or cursor.at_end():
            return rows


@command("fields", DISTRIBUTABLE)
def _fields(context: Context, rows: Rows) -> Rows:
    sign = context.cursor.take("[+-]")
    if not (names := context.cursor.names()):
        raise context.cursor.unexpected("a field's name")
    if sign and sign[0] == "-":
        dropped = [name for pattern in names for name in rows.matching(pattern)]
        kept = {name: value for name, value in rows.named.items() if name not in dropped}
        return Rows(rows.plan, kept, edited(rows.others, drop=list(map(glob, names))))
    kept_rows = _keeping(rows, names)
    internal = {name: rows[name] for name in (TIME, RAW) if name in rows.named and name not in kept_rows.named}
    return dataclasses.replace(kept_rows, named={**kept_rows.named, **internal})


@command("table", TRANSFORMING)
def _table(context: Context, rows: Rows) -> Rows:
    if not (names := context.cursor.names()):
        raise context.cursor.unexpected("a field's name")
    kept = _keeping(rows, names)
    return _in_written_order(kept, names) if kept.remainder is not NOTHING and context.cursor.peek(r"\Z") else kept


def _in_written_order(rows: Rows, names: list[str]) -> Rows:
    """The rows with their fields in the order of `names`.

    Named fields are output before the remainder, so those that follow a wildcard have to join it.
    """
    first = next(place for place, name in enumerate(names) if "*" in name)
    late = [name for name in names[first:] if "*" not in name and name not in (RAW, *names[:first])]
    if not late:
        return rows
    layers = [
        edited(rows.others, [glob(name)]) if "*" in name else Packed(object_of(member(text(name), rows[name])), True)
        for name in names[first:]
        if "*" in name or name in late
    ]
    return Rows(rows.plan, {n: v for n, v in rows.named.items() if n not in late}, functools.reduce(layered, layers))


def _keeping(rows: Rows, names: list[str]) -> Rows:
    kept = [
        name for each in names for name in ([n for n in rows.named if glob(each).matches(n)] if "*" in each else [each])
    ]
    return Rows(
        rows.plan, {name: rows[name] for name in kept}, edited(rows.remainder, [glob(n) for n in names if "*" in n])
    )


@command("rename", DISTRIBUTABLE)
def _rename(context: Context, rows: Rows) -> Rows:
    cursor, moved = context.cursor, set[str]()
    while True:
        if (old := cursor.name()) in moved:
            raise cursor.error(f"{old} has been renamed already. To copy a field, use eval.")
        if not (cursor.keyword("as") or cursor.keyword("to")):
            raise cursor.unexpected("AS")
        if (new := cursor.name()).count("*") != old.count("*"):
            raise cursor.error(f"{new} must have as many stars as {old}.")
        moved = (moved | {old}) - {new}
        rows = _renaming_all(rows, old, new) if "*" in old else _renaming(rows, old, new) if old != new else rows
        if not cursor.has_more():
            return rows


def _renaming(rows: Rows, old: str, new: str) -> Rows:
    """The rows with one field renamed. It keeps its place, and where it is missing, so is the new one."""
    named = {new if name == old else name: value for name, value in rows.named.items() if name != new}
    return Rows(rows.plan, {**named, new: rows[old]}, edited(rows.remainder, drop=[Pattern(old, "exact")]))


def _renaming_all(rows: Rows, old: str, new: str) -> Rows:
    remainder = NOTHING if rows.remainder is NOTHING else Renamed(rows.others, old, new)
    moves = {name: str(renamed(name, old, new)) for name in rows.matching(old)}
    named = {
        moves.get(name, name): value
        for name, value in rows.named.items()
        if name in moves or name not in moves.values()
    }
    arrivals = {
        name: first_of(field_of(rows.others, source), value)
        for name, value in named.items()
        if name not in moves.values() and name[0] != "_" and (source := renamed(name, new, old))
    }
    return Rows(rows.plan, named, remainder).setting(arrivals)


@command("fillnull", DISTRIBUTABLE, "value")
def _fillnull(context: Context, rows: Rows) -> Rows:
    names = context.cursor.names()
    filling = as_text(text(context.cursor.options.get("value", "0")))

    def filled(value: Expr, where: Expr = TRUE) -> Expr:
        is_numeric = is_number(value) and terms.NUMBER.fullmatch(context.cursor.options.get("value", "0"))
        default = as_number(filling) if is_numeric else filling
        return first_of(value, default if where == TRUE else case([where], [default]))

    if names:
        if any("*" in name for name in names):
            raise StatementError("fillnull cannot take a *. With no fields, it fills them all.")
        return rows.setting({name: filled(rows[name]) for name in names})
    context.type = DATASET

    def fill(rows: Rows) -> Rows:
        counts = {
            name: plain("count", types.BIGINT, value) for name, value in rows.named.items() if not is_absent(value)
        }
        totals = grouped(rows.plan, {}, counts)
        result = rows.on(beside(rows.plan, totals.plan)) if counts else rows
        if rows.remainder is not NOTHING:
            spread_rows, name = spread(
                rows, "name", sql("$list", "$0", children(rows.others.event(), keys=True), type=MANY)
            )
            distinct = grouped(spread_rows.plan, {"name": name}, {})
            every = grouped(distinct.plan, {}, {"fields": objects_of(member(distinct["name"], filling))})
            result = Rows(
                beside(result.plan, every.plan), rows.named, layered(Packed(every["fields"], False), rows.remainder)
            )
        return result.setting({name: filled(rows[name], unless(at_most(totals[name], 0))) for name in counts})

    return reusing(rows, fill)


@command("makemv", DISTRIBUTABLE, "delim tokenizer allowempty setsv")
def _makemv(context: Context, rows: Rows) -> Rows:
    cursor, name = context.cursor, _one_name(context)

    def pieces(one: Expr) -> Expr:
        if "tokenizer" not in cursor.options:
            return split(one, text(cursor.options.get("delim", " ")))
        pattern, groups = pcre.regex_of(cursor.options["tokenizer"])
        return call("regexp_extract_all", one, pattern, integer(min(1, len(groups))))

    values = with_lambda("makemv", "flatten(list_transform($0, $1))", as_list(rows[name]), pieces, MANY)
    if not cursor.flag("allowempty", False):
        values = sql("$list", "list_filter($0, lambda v: v <> '')", values, type=MANY)
    return rows.setting({name: listed(values)})


@command("mvexpand", DISTRIBUTABLE, "limit")
def _mvexpand(context: Context, rows: Rows) -> Rows:
    value = rows[name := _one_name(context)]
    if value.type != MANY:
        return rows
    limit = context.cursor.count("limit", 0)
    rows, one = spread(rows, name, sql("$list", f"$0[:{limit}]", value, type=MANY) if limit else value)
    return rows.setting({name: one})


def _one_name(context: Context) -> str:
    if len(names := context.cursor.names()) != 1:
        raise StatementError("This command takes one field.")
    return names[0]
