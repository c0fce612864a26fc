"""Keeps whole events on disk while a With or a window looks at their other columns.

DuckDB would hold them all in memory, at three times the size of the logs, though it only passes them on.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa

from logscan.engine.context import RunContext
from logscan.engine.duckdb import database
from logscan.engine.duckdb.plans import Stored
from logscan.output.spool import BatchSpool
from logscan.plan import types
from logscan.plan.expressions import Column, Expr, Field, Form, Reference, SortKey, new_id, references
from logscan.plan.nodes import Aggregate, Extend, Gather, Plan, Same, Sort, Window, With, own_columns
from logscan.plan.tree import map_children, substitute

BATCH_ROWS = 2048
"""How many whole events are taken from DuckDB at a time."""

NotingFailure = Callable[[], contextlib.AbstractContextManager[None]]


def has_whole_events(values: Iterable[Expr]) -> bool:
    texts = Form.LINE, Form.PLAIN_LINE, Form.WORDS
    return any(each.type == types.EVENT or (isinstance(each, Field) and each.form in texts) for each in values)


class Spooler:
    def __init__(self, context: RunContext, connection: database.Connection, noting_failure: NotingFailure) -> None:
        self._context = context
        self._connection = connection
        self._noting_failure = noting_failure
        self._writer = context.writer
        self._shared: dict[int, tuple[pa.Schema, BatchSpool]] = {}

    def run_ahead(self, plan: Plan, values: Iterable[Expr]) -> Plan:
        """The plan with tables in place of the stages that would hold whole events. `values` are wanted of it."""
        used = [each for value in values for each in references(value)]
        is_worth_it = self._context.spec.tuning.is_optimised and has_whole_events([*used, *references(plan)])
        return self._ahead(plan, used) if is_worth_it else plan

    def _ahead(self, plan: Plan, used: Sequence[Reference]) -> Plan:
        match plan:
            case Gather():
                return plan
            case With(rows, body, number):
                self._shared[number] = self._spooled(rows, [*used, *references(body)])
                return self._ahead(body, used)
            case Same(number):
                return self._table(self._only(used, *self._shared[number]))
            case Window() if has_whole_events(used):
                return self._windowed(plan, used)
        own = references(map_children(plan, lambda child: Plan() if isinstance(child, Plan) else child))
        below = own if isinstance(plan, Aggregate) else [*used, *own]
        return map_children(plan, lambda child: self._ahead(child, below) if isinstance(child, Plan) else child)

    def _windowed(self, plan: Window, used: Sequence[Reference]) -> Plan:
        """A run of windows sees just its own inputs, and its results are put back beside their rows."""
        made: list[Column] = []
        source: Plan = plan
        while isinstance(source, Window) or (isinstance(source, Extend) and not has_whole_events(own_columns(source))):
            made += own_columns(source)
            source = source.input
        inputs = references(substitute(plan, lambda node: Plan() if node is source else None))
        schema, spool = self._spooled(source, [*used, *inputs])

        place = Column(type=types.BIGINT)
        numbered = self._table(_numbered(self._only(inputs, schema, spool), self._writer.expressions.name(place)))
        in_place = Sort(substitute(plan, lambda node: numbered if node is source else None), (SortKey(place),))
        sql = self._writer.select(in_place, self._writer.named(column for column in made if column in used))
        rows = self._only(used, schema, spool)
        with self._connection.sql(sql).to_arrow_reader(BATCH_ROWS) as reader:
            results = database.Stream(reader.schema, BatchSpool(reader).__iter__)
        return self._table(_side_by_side(rows, results))

    def _spooled(self, plan: Plan, used: Sequence[Reference]) -> tuple[pa.Schema, BatchSpool]:
        plan = self._ahead(plan, used)
        names = self._connection.sql(self._writer.write(plan)).columns  # No plan says what a table has.
        columns = [(name, each) for name, each in self._writer.named(dict.fromkeys(used)) if name in names]
        with self._connection.sql(self._writer.select(plan, columns)).to_arrow_reader(BATCH_ROWS) as reader:
            return reader.schema, BatchSpool(reader, self._context.spec.threads)

    def _only(self, used: Sequence[Reference], schema: pa.Schema, spool: BatchSpool) -> database.Stream:
        """DuckDB counts rows by their columns, so there is always one."""
        names = {name for name, _ in self._writer.named(used)}
        places = [place for place, name in enumerate(schema.names) if name in names] or [0]
        return database.Stream(pa.schema(map(schema.field, places)), lambda: spool.columns(places))

    def _table(self, rows: database.Stream) -> Stored:
        def batches() -> Iterator[pa.RecordBatch]:
            with self._noting_failure():
                yield from rows.batches()

        self._connection.register(table := f"spooled{new_id()}", dataclasses.replace(rows, batches=batches))
        return Stored(table, 0)


def _numbered(rows: database.Stream, name: str) -> database.Stream:
    def batches() -> Iterator[pa.RecordBatch]:
        end = 0
        for batch in rows.batches():
            yield batch.append_column(name, pa.arange(end, end := end + batch.num_rows))

    return database.Stream(rows.schema.append(pa.field(name, pa.int64())), batches)


def _side_by_side(left: database.Stream, right: database.Stream) -> database.Stream:
    """The two have as many rows, in batches that may end at different places."""
    schema = pa.schema([*left.schema, *right.schema])

    def batches() -> Iterator[pa.RecordBatch]:
        others, other = iter(right.batches()), None
        for batch in left.batches():
            while batch.num_rows:
                other = other or next(others)
                count = min(batch.num_rows, other.num_rows)
                yield pa.record_batch([*batch[:count].columns, *other[:count].columns], schema)
                batch, other = batch[count:], other[count:]

    return database.Stream(schema, batches)
