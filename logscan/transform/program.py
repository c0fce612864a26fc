"""A script as the readers run it: one scan, and for each output a query from its batches to records."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from logscan.engine import database
from logscan.engine.sql_plans import PlanWriter
from logscan.errors import StatementError
from logscan.functions.conditions import all_of, any_of
from logscan.functions.times import frozen_at
from logscan.language.routing import routing_of
from logscan.language.spl.document import Document, Scanned
from logscan.plan import types
from logscan.plan.expressions import (
    Call,
    Column,
    Expr,
    Field,
    Form,
    NamePart,
    Template,
    integer,
    is_volatile,
    references,
)
from logscan.plan.nodes import Extend, Filter, Output, Period, Query, Scan
from logscan.planner.byte_filter import byte_filter
from logscan.planner.index_hints import conditions_of
from logscan.planner.numbers import read_numbers_in_scan
from logscan.planner.prune import drop_unused_columns
from logscan.planner.pushdown import push_filters_down
from logscan.planner.split import is_row_wise
from logscan.scanner.request import ReadOptions, ScanRequest
from logscan.transform import leaks

# docs/storage.md gives the record. An event that no stage changed keeps its line, unless that is just its fields.
_TIME = (
    "CASE WHEN $1 >= 0 THEN '\"time\":\"' || $1 || '.' || lpad(CAST($2 AS VARCHAR), 9, '0') || '\"' "
    'WHEN $1 > -62135596800 THEN \'"time":"\' || '
    "strftime(make_timestamp($1 * 1000000 + $2 // 1000), '%Y-%m-%dT%H:%M:%S.%fZ') || '\"' END"
)
_LINE = "CASE WHEN NOT starts_with($3, '{') THEN '\"search_line\":true,\"line\":' || CAST(to_json($3) AS VARCHAR) END"


class Routed(NamedTuple):
    records: pa.Array
    seconds: pa.Array
    blocks: pa.Array
    positions: pa.Array


class Program:
    """With `is_preview`, every stage is an output."""

    def __init__(self, script: str, period: Period, now: float, is_preview: bool = False) -> None:
        scan, writer = Scan(period=period), PlanWriter(query_id=0)
        with frozen_at(now):
            routing = routing_of(script, scan)
        for _, document in routing.outputs:
            leaks.check_masks(document)
        self.outputs = [name for name, _ in routing.outputs]
        self.stages = [text for text, _ in routing.stages] if is_preview else []
        queries = [_query(document) for _, document in [*routing.stages * is_preview, *routing.outputs]]
        self.is_volatile = any(map(is_volatile, queries))
        fields = dict.fromkeys(used for query in queries for used in references(query) if isinstance(used, Field))
        self._columns = tuple(writer.named(fields))
        self.position = writer.expressions.name(Field(scan.id, Form.POSITION))
        wanted = Filter(scan, any_of([all_of(conditions_of(query.plan)) for query in queries]))
        self._request = ScanRequest(self._columns, byte_filter(wanted), period)
        self._sql = [writer.select(query.plan, [(out.name, out.value) for out in query.outputs]) for query in queries]

    def request(self, options: ReadOptions) -> ScanRequest:
        return dataclasses.replace(self._request, options=options)

    def run(self, connection: database.Connection, rows: pa.Table) -> Iterator[list[Routed]]:
        """For each output in turn."""
        for sql in self._sql:
            yield [Routed(*batch.columns) for batch in database.on_rows(connection, sql, rows).to_batches()]


def _query(document: Document) -> Query:
    scan = document.scan
    assert scan is not None
    if not is_row_wise(document.plan):
        raise StatementError("A job works on one event at a time, so it cannot use a subquery or a window.")
    time, nanos = (document.resolve((NamePart(name, False),)) for name in ("__time__", "__time_ns_part__"))
    nanos = (
        nanos
        if isinstance(time, Field) and time.form == Form.TIME
        else integer(0)
        if isinstance(nanos, Field)
        else nanos
    )
    if time.type != types.BIGINT or nanos.type != types.BIGINT:
        raise StatementError("__time__ must be a bigint. Set it with extend.")
    named = [each for each in document.named if each.name.lower() not in ("__time__", "__time_ns_part__")]
    is_untouched = isinstance(document.remainder, Scanned) and not named
    members = document.as_members(named, leaks.remainder_of(document))
    line: Sequence[Expr] = [Field(scan, Form.LINE)] * is_untouched
    about = f"concat_ws(',', {_TIME}, {_LINE if line else 'NULL'})"
    template = Template(f"""concat('{{"__logscan__":{{', {about}, '}}', $0, '}}' || chr(10))""", strict=False)
    record = Column(type=types.VARCHAR)
    plan = Extend(
        document.plan, ((record, Call("$record", (members, time, nanos, *line), template, type=types.VARCHAR)),)
    )
    values = record, time, Field(scan, Form.BLOCK), Field(scan, Form.POSITION)
    query = Query(plan, tuple(map(Output, Routed._fields, values)))
    return read_numbers_in_scan(drop_unused_columns(push_filters_down(query)))
