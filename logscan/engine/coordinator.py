"""Runs a query: a pass for each of its scans, and the stages that need all their rows."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping

import duckdb
import pyarrow as pa

from logscan.common.errors import QueryError, UsageError
from logscan.common.signals import LULL, Lull
from logscan.engine.context import RunContext
from logscan.engine.duckdb import database, kernel_functions
from logscan.engine.leaders import LeadersStep
from logscan.engine.neighbours import PageOfHits
from logscan.engine.planning import planned
from logscan.engine.spooling import Spooler
from logscan.engine.steps import result_schema
from logscan.engine.table_pass import TablePass, passes_of
from logscan.engine.timeline import in_event_order, is_in_event_order, is_timeline, timeline
from logscan.engine.transactions import TransactionRunner
from logscan.output.layout import Layout
from logscan.output.rows import as_dicts
from logscan.plan.nodes import Around, Gather, Plan, Query, Scan, Subsearch, Summary, Transactions
from logscan.plan.tree import find_all
from logscan.storage.local import is_pipe

MAX_SUBSEARCH_ROWS = 200_000
FIRST_ROWS = 100
RESULT_BATCH_ROWS = 16_384
MAX_WAITING_RESULT_BYTES = 8 * 1024 * 1024

Stepper = Callable[[Plan, database.Connection], Plan]
"""Runs some of the coordinator's plan ahead, and gives what remains."""


def run_query(
    context: RunContext, stepper: Stepper | None = None, spills_early: bool = False
) -> Iterator[pa.RecordBatch]:
    """The command `query`. Its batches have a column for each of the query's outputs, by position.

    With a stepper, the readers too run their stages one at a time, so that each can be counted.
    `spills_early` holds the whole-set stages to little memory. All of them must be able to spill.
    """
    _run_subsearches(context)
    for batch in _Coordinator(context, stepper, spills_early).batches():
        context.first_rows = context.first_rows or batch.slice(0, FIRST_ROWS)
        yield batch


def _run_subsearches(context: RunContext) -> None:
    subsearch, is_for_cluster, tuning = context.spec.subsearch, bool(context.spec.cluster), context.spec.tuning
    while subsearch:
        _check_pipes(context, subsearch)
        context.query = planned(subsearch.query, is_for_cluster, tuning)
        context.subsearches.append(context.query)
        rows: list[Mapping[str, object]] = []
        for batch in _Coordinator(context, None).batches():
            rows += as_dicts(Layout.of(context.query.outputs, is_table=False), batch)
            if len(rows) > MAX_SUBSEARCH_ROWS:
                raise QueryError(
                    f"A subsearch gave over {MAX_SUBSEARCH_ROWS:,} rows. Use dedup or stats in it, or join."
                )
        context.resumed = statement = subsearch.resume(rows)
        subsearch, context.query = statement.subsearch, planned(statement.query, is_for_cluster, tuning)


def _check_pipes(context: RunContext, subsearch: Subsearch) -> None:
    """Refuses a subsearch that would use up a pipe which the rest of the statement reads."""
    whole = context.resumed.query if context.resumed else context.spec.query
    for name in {scan.table for scan in find_all(subsearch.query, Scan)}:
        sources = [source for part in context.spec.tables[name].parts for source in part.members or [part.source]]
        scans = {scan.id for scan in find_all(whole, Scan) if scan.table == name}
        if len(scans) > 1 and any(map(is_pipe, sources)):
            raise UsageError(
                f"A pipe can be read only once, and {subsearch.purpose} needs a pass of its own. Save it to a file."
            )


class _Coordinator:
    """Runs the context's query as it now stands."""

    def __init__(self, context: RunContext, stepper: Stepper | None, spills_early: bool = False) -> None:
        self._spills_early = spills_early
        self._context = context
        self._query = context.query
        self._stepper = stepper
        self._passes = passes_of(context, stage_by_stage=stepper is not None)
        self._failure: BaseException | None = None

    def batches(self) -> Iterator[pa.RecordBatch]:
        self._admit()
        if is_timeline(self._query) and not self._stepper:
            return self._streamed(self._passes[0], timeline(self._context, self._passes[0]))
        match self._query.plan:
            case Gather() | Around(keys=()):
                return self._streamed(self._passes[0], self._passes[0].rows())
        return self._coordinated()

    def _admit(self) -> None:
        """A pass with a limit may end at any moment, so it is held to the budget only as it runs."""
        if self._context.budget.is_limited:
            whole = [each for each in self._passes if not each.gather.may_stop_early]
            foreseen = [source.foresee() for each in whole for source in each.sources]
            is_whole = all(is_whole for _, is_whole in foreseen)
            self._context.budget.admit([forecast for forecast, _ in foreseen], is_whole)

    def _streamed(self, scan: TablePass, items: Generator[pa.RecordBatch | Lull]) -> Iterator[pa.RecordBatch]:
        """With no stage for DuckDB, the readers' rows go straight to the consumer."""
        names = [self._context.writer.expressions.write(output.value) for output in self._query.outputs]
        schema = result_schema(scan.plan)
        with contextlib.closing(items):
            batches = _at_least_one((_no_rows(schema) if item is LULL else item for item in items), schema)
            if isinstance(self._query.plan, Around):
                batches = self._with_context(self._query.plan, batches)
            for batch in batches:
                yield batch.select(names)

    def _with_context(self, around: Around, gathered: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        page, statistics = PageOfHits(around, self._context.writer), self._context.statistics.new()
        for batch in gathered:
            rows = page.rows_of(batch)
            statistics.record(id(around), batch.num_rows, rows.num_rows)
            self._context.stopped_early |= page.is_full
            yield from rows.to_batches() if rows.num_rows else [_no_rows(rows.schema)]
            if page.is_full:
                return

    def _coordinated(self) -> Iterator[pa.RecordBatch]:
        """DuckDB runs on a thread of its own, so that this one stays free to take Ctrl-C."""
        if len(self._passes) == 1 and not self._passes[0].gather.may_stop_early:
            self._passes[0].sources[0].route_ahead()  # Meanwhile DuckDB opens, and binds the statement.
        context, connection = self._context, database.connect(self._context.spec.threads, self._spills_early)
        for scan in self._passes:
            connection.register(scan.plan.name, database.Stream(result_schema(scan.plan), self._feeding(scan)))
        context.stop.on_set(connection.interrupt)
        size = pa.RecordBatch.get_total_buffer_size
        return context.in_background("coordinator", lambda: self._results(connection), MAX_WAITING_RESULT_BYTES, size)

    def _feeding(self, scan: TablePass) -> Callable[[], Iterator[pa.RecordBatch]]:
        def batches() -> Iterator[pa.RecordBatch]:
            with self._noting_failure(), contextlib.closing(scan.rows()) as items:
                rows: Iterator[pa.RecordBatch] = (item for item in items if item is not LULL)
                if isinstance(leaders := scan.plan.partial, LeadersStep):
                    queries = database.BatchQueries(self._context.stop)
                    rows = leaders.over(rows, queries, self._context.spec.tuning.piece_bytes)
                yield from rows

        return batches

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        """For the streams that DuckDB reads."""
        try:
            yield
        except Exception as error:
            self._failure = self._failure or error
            raise

    def _results(self, connection: database.Connection) -> Iterator[pa.RecordBatch]:
        columns = [(f"o{index}", output.value) for index, output in enumerate(self._query.outputs)]
        try:
            with kernel_functions.counted_on(connection, self._query, self._context.statistics.new()):
                runner, query = TransactionRunner(self._context, connection, self._noting_failure), self._query
                if any(any(find_all(summary, Transactions)) for summary in find_all(query, Summary)):
                    query = Query(runner.run_ahead(query.plan), query.outputs)
                plan = self._context.totals.counted_ahead(query, connection, self._context.writer)
                plan = self._stepper(plan, connection) if self._stepper else plan
                if streamed := runner.streamed(plan, columns):
                    yield from _at_least_one(streamed.batches(), streamed.schema)
                    return
                spooler = Spooler(self._context, connection, self._noting_failure)
                plan = spooler.run_ahead(runner.run_ahead(plan), (value for _, value in columns))
                if is_in_event_order(plan, columns) and self._context.spec.tuning.is_optimised:
                    merged = in_event_order(self._context, connection, plan, columns)
                    yield from _at_least_one(merged.batches(), merged.schema)
                    return
                sql = self._context.writer.select(plan, columns)
                with connection.sql(sql).to_arrow_reader(RESULT_BATCH_ROWS) as reader:
                    yield from _at_least_one(reader, reader.schema)
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            # An error in a reader comes back through DuckDB as mere text.
            raise self._failure or database.explain_failure(error) from None


def _at_least_one(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """An empty result still has a schema."""
    batch = None
    for batch in batches:
        yield batch
    if batch is None:
        yield _no_rows(schema)


def _no_rows(schema: pa.Schema) -> pa.RecordBatch:
    return pa.record_batch([pa.nulls(0, field.type) for field in schema], schema=schema)
