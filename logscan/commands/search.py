"""One pass that gives a page of a statement's rows, its histogram and the counts of its fields."""

from __future__ import annotations

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from logscan.commands.histogram import Buckets, count_untimed
from logscan.commands.kept_events import KeptEvents, kept_events
from logscan.common.errors import StatementError, UsageError
from logscan.common.times import Period
from logscan.engine.context import RunContext
from logscan.engine.coordinator import run_query
from logscan.functions import call
from logscan.functions.aggregates import plain
from logscan.functions.casts import TypeName, cast
from logscan.functions.conditions import attempt
from logscan.functions.json import to_json
from logscan.functions.table import kernel_call
from logscan.language.remainder import json_member, merged_events, object_of
from logscan.language.splunk.remainder import Flattened
from logscan.language.system_fields import scans_of_events
from logscan.plan import types
from logscan.plan.expressions import (
    LEVEL_FIELD,
    Call,
    Column,
    Expr,
    Field,
    Form,
    Literal,
    Reference,
    SortKey,
    Template,
    WindowCall,
    references,
    text,
)
from logscan.plan.nodes import (
    Aggregate,
    Extend,
    Join,
    Limit,
    Output,
    Plan,
    Query,
    SetOperation,
    Sort,
    Stage,
    Statement,
    Summary,
    Transactions,
    Unnest,
    Window,
    With,
)
from logscan.plan.tree import substitute, walk
from logscan.scanner.summary import FieldSummary

TOP_VALUES = 5
MAX_FIELDS = 300

_UNLESS_EMPTY = Template("CASE WHEN $0 = '' THEN $1 ELSE $0 END", strict=False)
_UNCOUNTED = ("_raw", "_time", "__time__", "__time_ns_part__", "__offset__")
"""An event's text, time and place, which are not among its fields."""


class Bucket(NamedTuple):
    start: int
    end: int
    levels: Counter[str]
    """The number of its events at each level. Those with none have the empty name."""


class Overview(NamedTuple):
    """What a search shows of its whole result."""

    total: int | None
    buckets: list[Bucket] | None
    """None if the statement has no one stream of events."""
    fields: list[FieldSummary] | None
    """None if its rows are a table's."""
    has_more_fields: bool


def summarised(statement: Statement, is_events: bool) -> Query:
    """The statement's query, with a Summary of its events, or of those that go into its first aggregate."""
    query, events = statement.query, _one_stream(statement)
    if not is_events:
        if not events:
            return query
        # Levels would take a scan where an index or the cache has all that a table needs.
        counted = _with_summary(events.plan, _seconds_of(events), None, None, [])
        return substitute(query, lambda node: counted if node is events.plan else None)
    wholes, level, is_flat = _whole_events(query), None, False
    if events and events.plan is query.plan:
        seconds: Expr | None = _seconds_of(events)
        # Splunk's names can be counted with no event flattened.
        if is_flat := bool(wholes) and _definition(wholes[0], query.plan) == Flattened(events.scan.id).event():
            wholes[0] = Field(events.scan.id, Form.EVENT)
        if wholes:
            is_as_logged = wholes[0] == Field(events.scan.id, Form.EVENT)
            level = Field(events.scan.id, Form.LEVEL_HINT if is_as_logged else Form.LEVEL)
    else:
        # Rows that are each made of several events, as by a lookup or a transaction, may still have a time.
        times = (out.value for out in query.outputs if out.name == "_time" and types.is_numeric(out.value.type))
        seconds = next(map(_whole_seconds, times), None)
    named = _object_of([output for output in query.outputs if _is_named(output)])
    query = Query(_with_summary(query.plan, seconds, level, named, wholes, is_flat), query.outputs)
    return _with_level(query, level) if level and level.form == Form.LEVEL_HINT else query


def has_own_order(plan: Plan) -> bool:
    """Whether the statement puts its rows in an order other than that in which it is given its events."""
    match plan:
        case Sort(_, keys) if keys:
            return True
        case Aggregate() | SetOperation():
            return True
        case With(rows, body):
            return has_own_order(rows) or has_own_order(body)
        case Join(source) | Stage(source):
            return has_own_order(source)
    return False


def depends_on_order(plan: Plan) -> bool:
    """Whether its events in another order could give other rows, as under a limit, and so another overview."""
    return any(isinstance(node, Limit | Window | Transactions | Aggregate) for node in walk(plan))


def search(context: RunContext) -> Iterator[pa.RecordBatch]:
    """Gives the page, and then an empty batch before it reads on."""
    batches = list(run_query(context))
    yield from batches
    context.has_given_page = True
    yield batches[0].slice(0, 0)
    context.totals.finish()


def overview_of(context: RunContext, summary: Summary | None, period: Period) -> Overview:
    """The context's run must be of `search`, and have ended."""
    if not summary:
        return Overview(None, None, None, False)
    counts, buckets, fields = context.totals.counts, None, None
    if summary.seconds:
        times = counts.times()
        count_untimed(context, period, counts.events - sum(count for *_, count in times))
        scale = Buckets.of(period, (times[0][0], times[-1][0]) if times else None)
        edges = scale.edges().tolist()
        buckets = [Bucket(start, end, Counter()) for start, end in itertools.pairwise(edges)]
        for second, level, count in times:
            buckets[(second - scale.origin) // scale.width].levels[level] += count
    if summary.named or summary.events:
        fields = sorted(counts.fields(TOP_VALUES), key=lambda field: (-field.events, field.name.lower(), field.name))
    has_more = len(fields or ()) > MAX_FIELDS or not counts.has_every_name
    return Overview(counts.events, buckets, fields and fields[:MAX_FIELDS], has_more)


def values_of(statement: Statement, name: str, offset: int, lines: int) -> Query:
    """The values that a search counts under a name, commonest first, each with its count and the number of values."""
    query = statement.query
    named = [out for out in query.outputs if _is_named(out) and f"{name}.".startswith(f"{_name_of(out)}.")]
    if not (event := _object_of(named)):
        if not (wholes := _whole_events(query)):
            raise UsageError(f"The result has no field {name[:100]}.")
        event, *others = wholes
        for other in others:
            event = call("if", call("is null", other), event, merged_events(event, other, overwrite=False))
    values = kernel_call("$counted_values", event, "counted_values", name, type=types.array_of(types.VARCHAR))
    element, value = Column(type=types.VARCHAR), Column(type=types.VARCHAR)
    count, distinct = Column(type=types.BIGINT), Column(type=types.BIGINT)
    counted = plain("count", types.BIGINT)
    plan: Plan = Unnest(query.plan, ((element, values),), Column(type=types.BIGINT))
    plan = Aggregate(plan, ((value, element),), ((count, counted),))
    plan = Window(plan, ((distinct, WindowCall(counted, (), (), type=types.BIGINT)),))
    plan = Limit(Sort(plan, (SortKey(count, descending=True), SortKey(value))), offset, lines)
    return Query(plan, (Output("value", value), Output("count", count), Output("distinct", distinct)))


def _one_stream(statement: Statement) -> KeptEvents | None:
    try:
        return kept_events(statement, "A histogram")
    except StatementError:
        return None


def _seconds_of(events: KeptEvents) -> Expr:
    return _whole_seconds(events.time) if events.time else Field(events.scan.id, Form.TIME)


def _whole_seconds(time: Expr) -> Expr:
    if time.type == types.BIGINT:
        return time
    return attempt(cast(call("floor", cast(time, TypeName("double"))), TypeName("bigint")))


def _definition(value: Expr, plan: Plan) -> Expr | None:
    return dict[Expr, Expr](plan.assignments).get(value) if isinstance(plan, Extend) else None


def _with_level(query: Query, hint: Field) -> Query:
    """Gives the rows their `__level__`, which is then worked out only for the page."""
    if any(output.name.lower() == LEVEL_FIELD for output in query.outputs):
        return query
    own = kernel_call("$level", Field(hint.scan, Form.EVENT), "levels", type=types.VARCHAR)
    column, level = Column(type=types.VARCHAR), Call("$level", (hint, own), _UNLESS_EMPTY, type=types.VARCHAR)
    return Query(Extend(query.plan, ((column, level),)), (*query.outputs, Output(LEVEL_FIELD, column)))


def _whole_events(query: Query) -> list[Expr]:
    """The outputs that are whole events, and then their levels and pairs."""
    wholes = [output.value for output in query.outputs if output.value.type == types.EVENT and not output.name]
    scans = scans_of_events(query)
    return [*wholes, Field(scans[0], Form.TEXT_FIELDS)] if wholes and len(scans) == 1 else wholes


def _is_named(output: Output) -> bool:
    return output.name not in _UNCOUNTED and bool(output.name or output.value.type != types.EVENT)


def _name_of(output: Output) -> str:
    """An event's name is the prefix of its fields."""
    return output.name.removesuffix(".") if output.value.type == types.EVENT else output.name


def _object_of(outputs: Sequence[Output]) -> Expr | None:
    """A NULL is in it too, since it hides an event's field of that name."""

    def as_json(value: Expr) -> Expr:
        if value.type in (types.MEMBER, types.EVENT):
            sql = "$0[5:-2]" if value.type == types.MEMBER else "$0"
            return Call("$member_value", (value,), Template(sql), type=types.JSON)
        return to_json(value)

    null = Literal("null", type=types.JSON)
    members = [json_member(text(_name_of(out)), call("coalesce", as_json(out.value), null)) for out in outputs]
    return object_of(*members) if members else None


def _with_summary(
    plan: Plan,
    seconds: Expr | None,
    level: Field | None,
    named: Expr | None,
    events: Sequence[Expr],
    marks_arrays: bool = False,
) -> Plan:
    """The last columns that the Summary does not need are computed after it, and so only for the page."""
    computed: dict[Column, Expr] = {}

    def column_of(value: Expr) -> Reference:
        if isinstance(value, Reference):
            return value
        computed[column := Column(type=value.type)] = value
        return column

    times, fields = (column_of(value) if value else None for value in (seconds, named))
    summary = Summary(Plan(), times, level, fields, tuple(map(column_of, events)), marks_arrays)
    later: tuple[tuple[Column, Expr], ...] = ()
    if isinstance(plan, Extend):
        needed = {used for tree in (summary, *computed.values()) for used in references(tree)}
        now = tuple(each for each in plan.assignments if each[0] in needed)
        later = tuple(each for each in plan.assignments if each[0] not in needed)
        plan = Extend(plan.input, now) if now else plan.input
    plan = dataclasses.replace(summary, input=Extend(plan, tuple(computed.items())) if computed else plan)
    return Extend(plan, later) if later else plan
