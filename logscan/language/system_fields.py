"""Adds to a statement's events when and where each was logged, and the fields in its text."""

from __future__ import annotations

from logscan.common.times import ALL_TIME
from logscan.plan import types
from logscan.plan.expressions import LEVEL_FIELD, SYSTEM_FIELDS, Call, Column, Field, Form, Template
from logscan.plan.nodes import Extend, Output, Provided, Query, Scan, Statement
from logscan.plan.tree import find_all

_ADDED = ("__time__", "__time_ns_part__", "__source__", "__offset__")


def with_text_fields(statement: Statement) -> Query:
    """The statement's query, with `__text_fields__` if it gives events: their level and pairs, as a JSON object."""
    query = statement.query
    scans = scans_of_events(query)
    if len(scans) != 1 or all(out.value.type != types.EVENT for out in query.outputs):
        return query
    more = Call("$text_fields", (Field(scans[0], Form.TEXT_FIELDS),), Template("$0"), type=types.VARCHAR)
    column = Column(type=types.VARCHAR)
    return Query(Extend(query.plan, ((column, more),)), (*query.outputs, Output("__text_fields__", column)))


def scans_of_events(query: Query) -> list[int]:
    """The scans of the query's own source whose events reach its result."""
    provided = Provided(query.plan)
    scans = [scan.id for scan in find_all(query.plan, Scan) if scan.is_searched]
    return [scan for scan in scans if Field(scan, Form.TIME) in provided]


def with_system_fields(statement: Statement) -> Query:
    """The statement's query, with each event's time and source.

    A table, or rows made of several events, stay as they are.
    """
    query = statement.query
    scans = scans_of_events(query)
    if len(scans) != 1 or (statement.is_table and all(out.value.type != types.EVENT for out in query.outputs)):
        return query
    # A time that a stage has set is whole seconds.
    taken = {out.name.lower() for out in query.outputs} | ({"__time_ns_part__"} if statement.time else set())
    added = (Output(name, Field(scans[0], SYSTEM_FIELDS[name])) for name in _ADDED if name not in taken)
    return Query(query.plan, (*query.outputs, *added))


def with_headings(statement: Statement) -> Query:
    """The statement's query, with what each whole event starts with on a terminal: its time, level and source."""
    scans = scans_of_events(statement.query)
    if len(scans) != 1 or all(out.value.type != types.EVENT for out in statement.query.outputs):
        return statement.query
    query = with_system_fields(statement)
    if any(out.name.lower() == LEVEL_FIELD for out in query.outputs):
        return query
    return Query(query.plan, (*query.outputs, Output(LEVEL_FIELD, Field(scans[0], Form.LEVEL))))


def uses_times(query: Query) -> bool:
    has_range = any(scan.period != ALL_TIME or scan.is_by_time for scan in find_all(query, Scan))
    return has_range or any(field.form == Form.TIME for field in find_all(query, Field))
