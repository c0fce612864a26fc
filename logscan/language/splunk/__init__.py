"""Splunk's SPL. docs/splunk.md says how it differs from Splunk's own."""

from __future__ import annotations

import dataclasses
import functools
import re
import time
from collections.abc import Sequence
from datetime import tzinfo

from logscan.common.errors import StatementError, did_you_mean
from logscan.common.times import NANOS, Period
from logscan.functions.splunk.clock import Clock
from logscan.functions.splunk.values import sql
from logscan.language.listed_terms import terms_found
from logscan.language.splunk import defaults
from logscan.language.splunk.commands import COMMANDS
from logscan.language.splunk.commands.generating import one_row
from logscan.language.splunk.context import Context, Environment, FirstPass, Records
from logscan.language.splunk.cursor import Cursor
from logscan.language.splunk.remainder import Flattened
from logscan.language.splunk.rows import RAW, TIME, Rows
from logscan.language.splunk.search import SearchReader
from logscan.plan import types
from logscan.plan.command_types import GENERATING
from logscan.plan.expressions import DEFAULT_FIELDS, SYSTEM_FIELDS, TRUE, Field, Form
from logscan.plan.nodes import Command, Extend, Filter, Local, Plan, Scan, Statement, Subsearch, Unnest
from logscan.plan.properties import Property
from logscan.plan.terms import TERMS_FIELD
from logscan.plan.tree import allow_deep_trees, substitute

__all__ = ["Environment", "compile_splunk"]

MAX_COMMANDS = 256

_OWN_RANGE = (
    "The search's own earliest= or latest= wins over the time range that was chosen. Remove it to use that range."
)


def compile_splunk(text: str, period: Period, newest_first: bool, zone: tzinfo, environment: Environment) -> Statement:
    clock = Clock(int(time.time()), zone)

    def first_passes(answers: Sequence[Records]) -> list[FirstPass]:
        context = Context(Cursor(text), clock, period, environment, answers, _subsearch)
        _pipeline(context, [], is_nested=False)
        return context.subsearches

    def compiled(answers: Sequence[Records]) -> Statement:
        allow_deep_trees()
        context = Context(Cursor(text), clock, period, environment, answers, _subsearch)
        context.twins = functools.cache(lambda: first_passes(answers))
        commands: list[Command] = []
        rows = _pipeline(context, commands, is_nested=False)
        context.cursor.expect(r"\Z", "| or the end of the search")
        query = (rows if newest_first else _in_source_order(rows)).query()
        subsearch = None
        if waiting := context.subsearches[len(answers) :]:
            first, purpose = waiting[0]
            subsearch = Subsearch(_in_source_order(first).query(), lambda found: compiled([*answers, found]), purpose)
        shape = context.cursor.shape()
        notes = (_OWN_RANGE,) if context.replaces_period else ()
        return Statement(
            query, False, notes=notes, commands=tuple(commands), subsearch=subsearch, shape=shape, adds_terms=False
        )

    return compiled(())


def _subsearch(context: Context) -> Rows:
    cursor, outer = context.cursor, (context.range, context.type)
    cursor.expect(r"\[", "a subsearch in square brackets")
    with cursor.nested():
        rows = _pipeline(context, [], is_nested=True)
    cursor.expect(r"\]", "a closing square bracket")
    context.range, context.type = outer
    return rows


def _pipeline(context: Context, commands: list[Command], is_nested: bool) -> Rows:
    cursor, rows = context.cursor, None
    has_pipe = bool(cursor.take(r"\|"))
    while rows is None or cursor.take(r"\|"):
        cursor.peek("")
        start, context.range = cursor.position, context.period if rows is None else context.range
        try:
            rows = _command(context, rows, is_implied=rows is None and not (has_pipe or is_nested))
        except StatementError as error:
            error.span = error.span or (
                cursor.span if cursor.span[0] > start else (start, max(start + 1, cursor.span[1]))
            )
            raise
        commands.append(Command(" ".join(cursor.text[start : cursor.position].split()), context.type, rows.plan))
        if len(commands) > MAX_COMMANDS:
            raise StatementError(f"A search can have at most {MAX_COMMANDS} commands.")
    return rows


def _command(context: Context, rows: Rows | None, is_implied: bool) -> Rows:
    cursor = context.cursor
    if rows is None and (cursor.take(r"(?i:search)(?=[\s(\"]|\Z)(?!\s*[=!<>])") or is_implied):
        result, context.type = _events(context), GENERATING
    else:
        name = cursor.expect(r"[A-Za-z]\w*", "a command")[0].lower()
        if not (found := COMMANDS.get(name)):
            raise cursor.error(f"The command {name} is not supported.{did_you_mean(name, COMMANDS)}")
        if (found.type == GENERATING) != (rows is None) and "append" not in found.options:
            raise cursor.error(
                f"{name} must come first." if rows else f"{name} needs rows. Start with search, or makeresults."
            )
        with cursor.command(found.options):
            context.type = found.type
            result = found.apply(context, rows or Rows(one_row()))
    if not cursor.at_end():
        raise cursor.unexpected("| or the end of the command")
    return result


def _events(context: Context) -> Rows:
    """The events that a search starts from. A range in the search replaces the one that was given outside it."""
    scan, indexes = Scan(newest_first=True, reads_text_fields=True), context.environment.indexes
    parts = Field(scan.id, Form.TIME), Field(scan.id, Form.NANOS)
    seconds = sql(TIME, "($0 + $1 / 1e9)", *parts, type=types.DOUBLE, properties=Property.ADDS | Property.SAME_MOMENT)
    given = {name: defaults.value_of(name, scan.id, indexes) for name in DEFAULT_FIELDS}
    given |= {name: Field(scan.id, SYSTEM_FIELDS[name]) for name in ("__source__", "__offset__")}
    named = {TIME: seconds, RAW: Field(scan.id, Form.PLAIN_LINE)}
    if context.environment.given.has_terms:
        named[TERMS_FIELD] = terms_found(scan.id, types.UNCAST)
    test = SearchReader(context, Rows(scan, {**named, **given}, Flattened(scan.id))).all()
    start, end = test.period
    if start is not None or end is not None:
        now = context.period.end if context.environment.is_followed else (context.clock.now + 1) * NANOS
        context.range = Period(context.period.start if start is None else start or None, now if end is None else end)
        bounds = zip(context.period, context.range, strict=True)
        context.replaces_period |= any(outer not in (None, own) for outer, own in bounds)
    if None not in context.range and context.range[0] >= context.range[1]:  # type: ignore[operator]
        raise StatementError("The time range is empty: earliest is not before latest.")
    requirements = filter(None, (defaults.requirement(name, values, indexes) for name, values in test.needs))
    table = indexes.table_for([values for name, values in test.needs if name == "index"])
    scan = dataclasses.replace(scan, table=table, period=context.range, requirements=tuple(requirements))
    # They are shown only if a later command names them.
    later = context.cursor.text[context.cursor.position :]
    named |= {name: value for name, value in given.items() if re.search(rf"\b{name}\b", later)}
    return Rows(scan if test.condition == TRUE else Filter(scan, test.condition), named, Flattened(scan.id))


def _in_source_order(rows: Rows) -> Rows:
    """The rows in the order in which they are found, if no command depends on their order."""
    plan: Plan = rows.plan
    while isinstance(plan, Filter | Extend | Unnest | Local):
        plan = plan.input
    if not isinstance(scan := plan, Scan):
        return rows
    return rows.on(
        substitute(rows.plan, lambda node: dataclasses.replace(scan, newest_first=False) if node is scan else None)
    )
