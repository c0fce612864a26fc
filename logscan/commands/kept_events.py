"""Finds the events that a statement keeps, for a command that sums them up."""

from __future__ import annotations

from typing import NamedTuple

from logscan.common.errors import StatementError, UsageError
from logscan.functions import call
from logscan.functions.json import field_in
from logscan.language.listed_terms import terms_found
from logscan.language.scope import field_of
from logscan.plan import types
from logscan.plan.expressions import MAX_NAME_PARTS, SYSTEM_FIELDS, Column, Expr, Field, Form, NamePart, references
from logscan.plan.nodes import Extend, Output, Plan, Provided, Query, Scan, Stage, Statement, Transactions, Unnest, With
from logscan.plan.terms import TERMS_FIELD
from logscan.plan.tree import find_all


class KeptEvents(NamedTuple):
    plan: Plan
    scan: Scan
    time: Expr | None
    """Their time in seconds, if a stage has set it."""


def kept_events(statement: Statement, summary: str) -> KeptEvents:
    """If the statement aggregates, they are the events that go into its first aggregate."""
    plan, time = statement.query.plan, statement.time
    while True:
        provided = Provided(plan)
        scans = [scan for scan in find_all(plan, Scan) if Field(scan.id, Form.TIME) in provided]
        if isinstance(plan, Transactions):  # It is part of the aggregate above it.
            plan = plan.input
        if len(scans) == 1:
            return KeptEvents(plan, scans[0], time)
        if scans or not isinstance(plan, Stage | With):
            raise StatementError(
                f"{summary} needs one stream of events. It cannot follow a join, a union or several outputs."
            )
        plan, time = plan.rows if isinstance(plan, With) else plan.input, None


def by_term(written: str | None, events: KeptEvents) -> tuple[Plan, Column] | None:
    """If the name is `__terms__`, a row for each listed term of each event, and that term."""
    if not (written and written.lower() == TERMS_FIELD and events.scan.terms):
        return None
    term = Column(type=types.VARCHAR)
    return Unnest(events.plan, ((term, terms_found(events.scan.id)),), Column(type=types.BIGINT)), term


def value_named(written: str, query: Query, events: KeptEvents) -> Expr:
    """What a name means after the statement's stages, or else in the event."""
    provided, scan = Provided(events.plan), events.scan.id
    name = tuple(NamePart(part, exact=False) for part in written.split("."))
    if not written or len(name) > MAX_NAME_PARTS:
        raise UsageError(f"{written!r} is no field's name.")
    own = field_of(Field(scan, Form.EVENT), name)
    if written.lower() in SYSTEM_FIELDS:
        return own
    assigned = (column for node in find_all(query.plan, Extend) for column, _ in node.assignments)
    columns = [*query.outputs, *(Output(column.label, column) for column in assigned)]
    for column in columns:
        is_named = column.name.lower() == written.lower() and column.value.type != types.EVENT
        if is_named and all(used in provided for used in references(column.value)):
            is_member = column.value.type == types.MEMBER
            return field_in(column.value, (NamePart("", exact=True),)) if is_member else column.value
    wholes = [column.value for column in query.outputs if column.value.type == types.EVENT]
    if (
        len(wholes) == 1
        and not isinstance(wholes[0], Field)
        and all(used in provided for used in references(wholes[0]))
    ):
        return call("coalesce", field_in(wholes[0], name), own)  # A stage may have parsed it out.
    return own
