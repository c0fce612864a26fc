"""The templates of the events that a statement keeps, with their counts, and how those changed."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterator
from datetime import tzinfo
from typing import NamedTuple

import pyarrow as pa

from logscan.commands.kept_events import KeptEvents, by_term, kept_events, value_named
from logscan.common.errors import UsageError
from logscan.common.times import NANOS, Period
from logscan.engine.context import RunContext
from logscan.engine.coordinator import run_query
from logscan.functions import call
from logscan.functions.aggregates import plain
from logscan.functions.casts import TypeName, cast
from logscan.functions.conditions import case, negate
from logscan.functions.json import to_json
from logscan.output.clock import shown_time
from logscan.plan import types
from logscan.plan.expressions import (
    TRUE,
    Call,
    Column,
    Expr,
    Field,
    Form,
    Reference,
    SortKey,
    Template,
    WindowCall,
    integer,
    new_id,
    references,
)
from logscan.plan.nodes import (
    Aggregate,
    Extend,
    Filter,
    Join,
    Limit,
    Output,
    Plan,
    Provided,
    Query,
    Same,
    Scan,
    Sort,
    Statement,
    Tally,
    Window,
    With,
)
from logscan.plan.tree import find_all, substitute
from logscan.plan.types import BIGINT, BOOLEAN, DOUBLE, TIMESTAMP, VARCHAR, Type
from logscan.planner.gather import is_row_wise
from logscan.planner.time_range import find_time_ranges

MAX_EXAMPLE_CHARACTERS = 4000

_LEVELS = "['trace', 'debug', 'info', 'warn', 'error', 'fatal']"
_GROWTH = "($0 - $1) / sqrt($1 + 1)"
"""A change in units of the noise that so many events have by chance."""
_STANDS_OUT = f"($1 = 0 OR ($0 >= 1.5 * $1 AND {_GROWTH} >= 3))"


class Comparison(NamedTuple):
    """Two ranges of the same length, which may overlap."""

    earlier: Period
    current: Period

    @staticmethod
    def of(statement: Statement, seconds: int) -> Comparison:
        """A range with no end ends now, and one with no start is as long as the step back."""
        plan, scan, own_time = kept_events(statement, "A list of patterns")
        (bounded,) = (each for each in find_all(find_time_ranges(statement.query), Scan) if each.id == scan.id)
        if own_time:
            raise UsageError("A comparison cannot use a time that the statement sets. Name it with --time-field.")
        if bounded.period != scan.period or bounded.time_tests:
            raise UsageError("The statement's condition on time would hide the earlier range. Use --from and --to.")
        if not is_row_wise(_unsorted(plan)):
            raise UsageError("A comparison needs a statement that takes each event alone: no limit, join or window.")
        step, (start, end) = seconds * NANOS, scan.period
        end = time.time_ns() if end is None else end
        start = end - step if start is None else start
        if start >= end:
            raise UsageError("The time range is empty: it starts in the future.")
        return Comparison(Period(start - step, end - step), Period(start, end))

    @property
    def edges(self) -> tuple[int, ...]:
        return tuple(sorted(edge for edge in (*self.earlier, *self.current) if edge is not None))

    def note(self, zone: tzinfo) -> str:
        current, earlier = (
            " to ".join(shown_time((edge or 0) // NANOS, zone) for edge in period)
            for period in (self.current, self.earlier)
        )
        return f"Compared {current} with {earlier} ({zone})."

    def widened(self, scan: Scan) -> Scan:
        """One scan of both ranges, so that an object with some of each is read once."""
        first, second, third, last = self.edges
        are_apart = second == self.earlier.end and second < third
        return dataclasses.replace(scan, period=Period(first, last), gap=Period(second, third) if are_apart else None)


def patterns(
    statement: Statement, field: str | None, comparison: Comparison | None, offset: int, lines: int | None
) -> Query:
    """The query that lists the patterns. Its last column, the earlier range's count of events, is only for `run`.

    It has windows where a group-by would be usual: DuckDB cannot spill an aggregate's text, such as an example.
    """
    plan, scan, own_time = events = kept_events(statement, "A list of patterns")
    plan, term = by_term(field, events._replace(plan=_unsorted(plan))) or (_unsorted(plan), None)
    rows = _Rows(plan)
    if comparison:
        rows.plan = substitute(rows.plan, lambda node: comparison.widened(scan) if node == scan else None)
    said, outline = _message_of(statement.query, events, None if term else field)
    message, level = rows.computed(said), Field(scan.id, Form.LEVEL)
    seconds = rows.computed(own_time) if own_time else Field(scan.id, Form.TIME)
    nanos = None if own_time else Field(scan.id, Form.NANOS)
    weight: Expr = integer(1)
    if is_row_wise(rows.plan) and not term:
        weight, edges = Column(type=BIGINT), comparison.edges if comparison else ()
        rows.plan = Tally(rows.plan, message, outline, level, seconds, nanos, edges, weight)

    template = call("pattern", message)
    pattern = term or rows.computed(call("coalesce", outline, template) if outline else template)
    example = rows.computed(_sql(VARCHAR, f"left($0, {MAX_EXAMPLE_CHARACTERS})", message))
    at = rows.computed(_sql(TIMESTAMP, "make_timestamp($0 * 1000000 + $1 // 1000)", seconds, nanos or integer(0)))
    is_current = is_earlier = _sql(BOOLEAN, "true")
    if comparison:
        is_earlier, is_current = (_is_in(period, seconds, nanos or integer(0)) for period in comparison)
        rows.plan = Filter(rows.plan, _sql(BOOLEAN, "($0 OR $1)", is_current, is_earlier))

    def of_pattern(name: str, result: Type, value: Expr, test: Expr = is_current) -> WindowCall:
        return WindowCall(plain(name, result, case([test], [value])), (pattern,), (), type=result)

    rank, wide = _sql(BIGINT, f"list_position({_LEVELS}, $0)", level), types.decimal(38, 0)
    order = negate(is_current), seconds, *filter(None, [nanos]), example
    place = WindowCall(
        plain("row_number", BIGINT), (pattern,), tuple(map(SortKey, order)), by_position=True, type=BIGINT
    )
    number, total, before, worst, first, last = rows.windowed(
        place,
        of_pattern("sum", wide, weight),
        of_pattern("sum", wide, weight, is_earlier),
        WindowCall(plain("max", BIGINT, rank), (pattern,), (), type=BIGINT),
        of_pattern("min", TIMESTAMP, at),
        of_pattern("max", TIMESTAMP, at),
    )
    rows.plan = Filter(rows.plan, _sql(BOOLEAN, "($0 = 1)", number))
    count, earlier = (rows.computed(_sql(BIGINT, "CAST(coalesce($0, 0) AS BIGINT)", each)) for each in (total, before))
    everything, baseline = rows.totals_of(count, earlier)

    values: dict[str, Expr] = {"count": count}
    ranks: list[Expr] = [count]
    if comparison:
        values |= {"earlier": earlier, "change": _sql(BIGINT, "($0 - $1)", count, earlier)}
        ranks[:0] = _sql(BOOLEAN, _STANDS_OUT, count, earlier), _sql(DOUBLE, _GROWTH, count, earlier)
    values |= {
        "share": _sql(DOUBLE, "coalesce($0 / nullif($1, 0), 0)", count, everything),
        "level": _sql(VARCHAR, f"{_LEVELS}[$0]", worst),
        "first": first,
        "last": last,
        "pattern": pattern,
        "example": example,
        "baseline": baseline,
    }
    outputs = tuple(Output(name, rows.computed(value)) for name, value in values.items())
    listed: Plan = Sort(rows.plan, (*(SortKey(each, descending=True) for each in ranks), SortKey(pattern)))
    return Query(Limit(listed, offset, lines) if offset or lines is not None else listed, outputs)


def run(context: RunContext) -> Iterator[pa.RecordBatch]:
    for batch in run_query(context, spills_early=True):
        *shown, baseline = range(batch.num_columns)
        if batch.num_rows and not batch.column(baseline)[0].as_py():
            context.diagnostics.note("The earlier range has no events to compare with, so every pattern shows as new.")
        yield batch.select(shown)


def _message_of(query: Query, events: KeptEvents, field: str | None) -> tuple[Expr, Field | None]:
    """The text, and the outline that is the pattern of an event with no message. What the query sets comes first."""
    if field is not None:
        return _as_text(value_named(field, query, events)), None
    own, provided = Field(events.scan.id, Form.MESSAGE), Provided(events.plan)
    names = {out.name.lower() for out in query.outputs if all(used in provided for used in references(out.value))}
    if given := [_as_text(value_named(name, query, events)) for name in ("msg", "message") if name in names]:
        return call("coalesce", *given, own), None
    return own, Field(events.scan.id, Form.OUTLINE)


def _as_text(value: Expr) -> Expr:
    if types.is_text(value.type):
        return value
    return call("json_format", to_json(value)) if value.type.elements else cast(value, TypeName("varchar"))


class _Rows:
    """A plan to which columns are being added."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def computed(self, value: Expr) -> Reference:
        if isinstance(value, Reference):
            return value
        column = Column(type=value.type)
        self.plan = Extend(self.plan, ((column, value),))
        return column

    def totals_of(self, *values: Expr) -> list[Column]:
        """A window over all the rows would hold them in memory."""
        totals, same = [Column(type=types.decimal(38, 0)) for _ in values], Same(new_id())
        sums = ((total, plain("sum", total.type, value)) for total, value in zip(totals, values, strict=True))
        summed = Aggregate(same, (), tuple(sums))
        self.plan = With(self.plan, Join(same, summed, "inner", TRUE), same.id)
        return totals

    def windowed(self, *calls: WindowCall) -> list[Column]:
        columns = [Column(type=each.type) for each in calls]
        self.plan = Window(self.plan, tuple(zip(columns, calls, strict=True)))
        return columns


def _unsorted(plan: Plan) -> Plan:
    """The same rows, without a sort that no limit follows."""
    if isinstance(plan, Extend | Filter):
        return dataclasses.replace(plan, input=_unsorted(plan.input))
    return _unsorted(plan.input) if isinstance(plan, Sort) else plan


def _is_in(period: Period, seconds: Expr, nanos: Expr) -> Expr:
    sql = f"(CAST($0 AS HUGEINT) * {NANOS} + $1 BETWEEN {period.start} AND {period.end} - 1)"
    return _sql(BOOLEAN, sql, seconds, nanos)


def _sql(result: Type, sql: str, *args: Expr) -> Expr:
    return Call("$patterns", args, Template(sql, strict=False), type=result)
