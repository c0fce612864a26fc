"""The page's requests that read logs. Each first prepares a result, so that its estimate is of that very reading."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

import pyarrow as pa

import logscan
from logscan.api.search import SearchResult
from logscan.api.session import Branch
from logscan.commands.search import Bucket
from logscan.common.errors import UsageError
from logscan.common.report import Report
from logscan.common.times import iso_time, period_between, zone_named
from logscan.console.parameters import Parameters, all_or_first_json_lines, json_lines, with_text_values
from logscan.console.slots import Answer, QuerySlots, R, RunningRequest
from logscan.console.statements import is_sql
from logscan.console.wording import in_page_words
from logscan.plan.expressions import CONTEXT_FIELD, GROUP_FIELD
from logscan.scanner.summary import FieldSummary

MAX_ROWS = 1000
MAX_TABLE_ROWS = 20_000
MAX_PROBLEMS = 100
EVENTS_FOR_FIELDS = 2000
MAX_FIELD_NAMES = 2000

ADDED_TO_EVENTS: dict[str, Any] = {"system_fields": True, "text_fields": True, "headings": True}
_KINDS = {str: "text", int: "number", bool: "boolean"}


@dataclasses.dataclass(frozen=True)
class Question:
    """The statement that one of the page's requests is about, with its source and options."""

    source: Any
    statement: str
    options: dict[str, Any]
    parameters: Parameters

    @staticmethod
    def of(parameters: Parameters, slots: QuerySlots) -> Question:
        source, options = slots.source(parameters.text("store"))
        start, end = (parameters.text(name) or None for name in ("start", "end"))
        if zone := parameters.text("zone"):
            start, end = (None if at is None else _exactly(at) for at in period_between(start, end, zone_named(zone)))
        options |= {"dialect": parameters.text("dialect") or None, "start": start, "end": end}
        if parameters.flag("scan"):
            options |= {"index": False, "cache": False}
        statement = parameters.text("statement")
        return Question(source, statement if statement.strip() else "*", options, parameters)

    @property
    def page(self) -> tuple[int, int]:
        return self.parameters.number("offset", 0), min(self.parameters.number("lines", 100), MAX_ROWS)

    @property
    def is_splunk(self) -> bool:
        return self.parameters.text("dialect").lower() == "splunk"

    @property
    def ordered_options(self) -> dict[str, Any]:
        return self.options | {name: self.parameters.flag(name) for name in ("reverse", "by_time")}

    def prepared(self, prepare: Callable[[tuple[int, int], dict[str, Any]], R]) -> R:
        """What `prepare` makes of a window of rows and of options, which are first taken to be for events.

        A table has only its statement's order, and may have a window of its own, since its chart needs more rows.
        """
        result = prepare(self.page, self.ordered_options)
        if result.is_events:
            return result
        lines = min(self.parameters.number("table_lines", 0), MAX_TABLE_ROWS)
        return prepare((self.parameters.number("table_offset", 0), lines) if lines else self.page, self.options)


class Reading(NamedTuple):
    prepare: Callable[[Branch, Question], logscan.Result]
    answer: Callable[[RunningRequest[Answer], Any, Question], Answer]

    def run(self, running: RunningRequest[Answer], question: Question) -> Answer:
        with running.watch(self.prepare(running.session, question)) as result:
            return self.answer(running, result, question) | {"report": shown_report(result.report)}


def shown_report(report: Report) -> Answer:
    figures = report.to_dict()
    problems = [each | {"reason": in_page_words(each["reason"])} for each in figures["problems"][:MAX_PROBLEMS]]
    notes = list(map(in_page_words, figures["notes"]))
    return figures | {"notes": notes, "problems": problems, "problem_count": len(figures["problems"])}


def rows_in(lines: pa.Array, result: logscan.Result) -> Answer:
    """Each row is a list of cells: a name, a text, and the kind of JSON value that it was."""
    rows = []
    for typed, texts in zip(lines.to_pylist(), with_text_values(lines).to_pylist(), strict=True):
        values = json.loads(typed, parse_int=len, parse_float=len)
        rows.append([(name, text, _KINDS.get(type(values[name]), "json")) for name, text in json.loads(texts).items()])
    columns = list(result.columns.items())
    return {"rows": rows, "is_events": result.is_events, "columns": columns, "terms": result.terms}


def whole_result(session: Branch, question: Question) -> logscan.Result:
    return question.prepared(lambda _, options: session.query(question.source, question.statement, **options))


def _exactly(nanos: int) -> str:
    """A bound that reads the same in any zone. Only a number can be finer than a microsecond."""
    return str(nanos) if nanos % 1000 and nanos >= 10**17 else iso_time(nanos)


def _rows(session: Branch, question: Question) -> logscan.Result:
    def prepare(window: tuple[int, int], options: dict[str, Any]) -> logscan.Result:
        offset, lines = window
        options = options | ADDED_TO_EVENTS
        return session.query(question.source, question.statement, offset=offset, lines=lines, **options)

    return question.prepared(prepare)


def _answer_rows(running: RunningRequest[Answer], result: logscan.Result, question: Question) -> Answer:
    limit, fewer = running.session.tuning.max_reply_bytes, question.parameters.number("fewer_table_lines", 0)
    if result.is_events or not fewer:
        return rows_in(json_lines(result, limit), result)
    # To refuse a table of large rows would take another pass.
    lines, is_cut = all_or_first_json_lines(result, fewer, limit)
    return rows_in(lines, result) | {"is_cut": is_cut}


def _search(session: Branch, question: Question) -> SearchResult:
    def prepare(window: tuple[int, int], options: dict[str, Any]) -> SearchResult:
        return session.search(question.source, question.statement, window, **options | ADDED_TO_EVENTS)

    return question.prepared(prepare)


def _answer_search(running: RunningRequest[Answer], result: SearchResult, question: Question) -> Answer:
    page = _answer_rows(running, result, question)
    page |= {"has_own_order": result.has_own_order, "depends_on_order": result.depends_on_order}
    if result.is_reading:
        running.early.append({"page": page})
    total, buckets, fields, has_more_fields = result.overview()
    return page | {
        "buckets": None if buckets is None else list(map(_shown_bucket, buckets)),
        "total": total,
        "fields": None if fields is None else [_shown_field(field, question.is_splunk) for field in fields],
        "more_fields": has_more_fields,
    }


def _shown_bucket(bucket: Bucket) -> Answer:
    levels = {level: count for level, count in bucket.levels.items() if level and count}
    return {"from": bucket.start, "to": bucket.end, "count": bucket.levels.total(), "levels": levels}


def _shown_field(field: FieldSummary, is_splunk: bool) -> Answer:
    figures = {name: value for name, value in field._asdict().items() if name != "key"}
    return figures | {"path": [field.name] if is_splunk else _path_of(field)}


def _path_of(field: FieldSummary) -> list[str]:
    """A name with several parts finds a key with dots too, but not on the way into an array, or with an empty part."""
    parts = field.name.split(".")
    if all(parts) and not field.in_array:
        return parts
    return [field.key, *field.name[len(field.key) :].split(".")[1:]]


def _values(session: Branch, question: Question) -> logscan.Result:
    name = ".".join(question.parameters.texts("path"))
    return session.values(question.source, question.statement, name, question.page, **question.ordered_options)


def _answer_values(running: RunningRequest[Answer], result: logscan.Result, _: Question) -> Answer:
    rows = list(map(json.loads, json_lines(result, running.session.tuning.max_reply_bytes).to_pylist()))
    return {"values": [(row["value"], row["count"]) for row in rows], "distinct": rows[0]["distinct"] if rows else 0}


def _context(session: Branch, question: Question) -> logscan.Result:
    parameters = question.parameters
    if not parameters.text("position").isdecimal() or len(parameters.text("position")) > 19:
        raise UsageError("position must be an event's __offset__, as text.")
    options = question.options | ADDED_TO_EVENTS
    options.update(dialect=None, start=None, end=None, lines=1)
    options.update({side: parameters.number(side, 10) for side in ("before", "after")})
    place = {"source": parameters.text("source"), "position": int(parameters.text("position"))}
    statement = "* | where __source__ = $source and __offset__ = $position"
    return session.query(question.source, statement, params=place, **options)


def _answer_context(running: RunningRequest[Answer], result: logscan.Result, question: Question) -> Answer:
    page, marks = _answer_rows(running, result, question), (CONTEXT_FIELD, GROUP_FIELD)
    hits = (number for number, row in enumerate(page["rows"]) if (CONTEXT_FIELD, "true", "boolean") not in row)
    rows = [[cell for cell in row if cell[0] not in marks] for row in page["rows"]]
    columns = [column for column in page["columns"] if column[0] not in marks]
    return page | {"rows": rows, "columns": columns, "terms": [], "hit": next(hits, None)}


def _patterns(session: Branch, question: Question) -> logscan.Result:
    offset, lines = question.page
    told: dict[str, Any] = {name: question.parameters.text(name) or None for name in ("field", "compare")}
    gives_events = session.query(question.source, question.statement, **question.options).is_events
    options = (question.ordered_options if gives_events else question.options) | told
    return session.patterns(question.source, question.statement, offset=offset, lines=lines, **options)


def _answer_patterns(running: RunningRequest[Answer], result: logscan.Result, question: Question) -> Answer:
    def plain(value: object) -> object:
        return value.timestamp() if isinstance(value, datetime) else value

    # A filter finds the pattern of a field, or of an event as it was logged. SQL's table has no place for one.
    whole = running.session.query(question.source, question.statement, **question.options)
    is_as_logged = {name.lower() for name in whole.columns}.isdisjoint(("msg", "message"))
    has_place = whole.is_events or not is_sql(question.statement, question.parameters.text("dialect"))
    can_filter = bool(question.parameters.text("field")) or (is_as_logged and has_place)
    rows = ({name: plain(value) for name, value in row.items()} for row in result)
    return {"patterns": [row | {"can_filter": can_filter} for row in rows]}


def _explain(session: Branch, question: Question) -> logscan.Result:
    analyze = question.parameters.flag("analyze")
    return session.explain(question.source, question.statement, analyze=analyze, **question.options)


def _fields(session: Branch, question: Question) -> logscan.Result:
    return session.fields(question.source, events=EVENTS_FOR_FIELDS, **question.options)


READINGS = {
    "search": Reading(_search, _answer_search),
    "rows": Reading(_rows, _answer_rows),
    "values": Reading(_values, _answer_values),
    "context": Reading(_context, _answer_context),
    "patterns": Reading(_patterns, _answer_patterns),
    "explain": Reading(_explain, lambda _, result, __: {"steps": list(result)}),
    "fields": Reading(_fields, lambda _, result, __: {"fields": [row["field"] for row in result][:MAX_FIELD_NAMES]}),
}
