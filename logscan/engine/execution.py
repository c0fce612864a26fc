"""One run of a planned query, from the first request to the last batch."""

from __future__ import annotations

import atexit
import functools
import itertools
import threading
import time
import weakref
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import duckdb
import pyarrow as pa

from logscan.channel import Channel, Stop
from logscan.engine import database, kernel_functions
from logscan.engine.access import Access
from logscan.engine.pruning import object_selector
from logscan.engine.scheduler import ThreadScheduler
from logscan.engine.shard import ShardReader
from logscan.engine.shard_plan import ShardPlan, stages_of
from logscan.engine.sql_plans import PlanWriter
from logscan.engine.steps import result_schema
from logscan.engine.tables import OpenTable, Table
from logscan.plan.nodes import ALL_TIME, Gather, Period, Plan, Query
from logscan.plan.tree import find_all
from logscan.report import Problem
from logscan.scanner.cache import caches
from logscan.scanner.cache.share import Share
from logscan.scanner.meter import Meter
from logscan.scanner.prefetch import runs_of_blocks
from logscan.scanner.storage import LogObject

RESULT_BATCH_ROWS = 16_384
MAX_WAITING_RESULT_BYTES = 8 * 1024 * 1024

_query_ids = itertools.count(1)
_running: weakref.WeakSet[Execution] = weakref.WeakSet()


@dataclass(frozen=True)
class Job:
    """A planned query, and where and how to run it."""

    query: Query
    tables: Mapping[str, Table]
    """By the names that scans have for them. The query's own source has the empty name."""
    threads: int
    notes: tuple[str, ...] = ()
    uses_caches: bool = True
    uses_indexes: bool = True


class Execution:
    """`batches` has a column for each of the query's outputs, by position, and at least one batch.

    An empty batch says that no more rows are ready just now.
    """

    def __init__(self, job: Job, stage_by_stage: bool = False) -> None:
        self.job = job
        self.query = job.query
        self.meter = Meter()
        self.problems: set[Problem] = set()
        self.rows_returned = 0
        self.finished = False
        self._stage_by_stage = stage_by_stage
        self._id = next(_query_ids)
        self._writer = PlanWriter(self._id)
        self._stop = Stop()
        self._workers: list[threading.Thread | ThreadScheduler] = []
        self._share: Share | None = None
        self._failure: BaseException | None = None
        self._started = time.monotonic()
        self._ended: float | None = None

    @property
    def seconds(self) -> float:
        return (self._ended or time.monotonic()) - self._started

    def batches(self) -> Generator[pa.RecordBatch]:
        kernel_functions.meters[self._id] = self.meter
        _running.add(self)
        try:
            for batch in self._results():
                self.rows_returned += batch.num_rows
                yield batch
            self.finished = True
        finally:
            self.close()

    def cancel(self) -> None:
        """From any thread. The consumer of `batches` gets Cancelled."""
        self._stop.set()

    def close(self) -> None:
        self.cancel()
        for worker in self._workers:
            if worker is not threading.current_thread():
                worker.join()
        self._workers = []
        self._ended = self._ended or time.monotonic()
        kernel_functions.meters.pop(self._id, None)
        if self._share:
            self._share.close()

    def _results(self) -> Iterator[pa.RecordBatch]:
        plan = self.query.plan
        return self._streamed(plan) if isinstance(plan, Gather) else self._coordinated()

    def _streamed(self, gather: Gather) -> Iterator[pa.RecordBatch]:
        """With no whole-set stage, rows go from the readers straight to the consumer."""
        (stream,) = self._streams([gather])
        names = [self._writer.expressions.write(output.value) for output in self.query.outputs]
        for batch in _at_least_one(stream.batches(), stream.schema):
            yield batch.select(names)

    def _coordinated(self) -> Iterator[pa.RecordBatch]:
        """DuckDB runs on a thread of its own, so that this one stays free to take Ctrl-C."""
        gathers = list(find_all(self.query, Gather))
        connection = database.connect(self.job.threads)
        for gather, stream in zip(gathers, self._streams(gathers), strict=True):
            connection.register(self._writer.table_of(gather), stream)
        self._stop.on_set(connection.interrupt)

        def results() -> Iterator[pa.RecordBatch]:
            try:
                columns = [(f"o{index}", output.value) for index, output in enumerate(self.query.outputs)]
                sql = self._writer.select(self._prepared(self.query.plan, connection), columns)
                with connection.sql(sql).to_arrow_reader(RESULT_BATCH_ROWS) as reader:
                    yield from _at_least_one(reader, reader.schema)
            except (duckdb.Error, pa.ArrowException, OSError) as error:
                # An error in a reader comes back through DuckDB as mere text.
                raise self._failure or database.explain_failure(error) from None

        channel = Channel[pa.RecordBatch](MAX_WAITING_RESULT_BYTES, self._stop)
        self._workers.append(channel.fill_from(results, pa.RecordBatch.get_total_buffer_size, "logscan-coordinator"))
        return iter(channel)

    def _prepared(self, plan: Plan, connection: database.Connection) -> Plan:
        """A subclass may run some of the coordinator's plan ahead, and gives what remains."""
        return plan

    def _open(self, name: str, periods: Sequence[Period]) -> OpenTable:
        if self.job.uses_caches:
            self._share = self._share or Share(caches())
        return OpenTable(self.job.tables[name], periods, self._share, self.meter, self._stop)

    def _all_objects(self, table: OpenTable) -> list[LogObject]:
        objects, lister = table.listing.objects(ALL_TIME, None, self._stop)
        self._workers.append(lister)
        return list(objects)

    def _shard_plan(self, gather: Gather) -> ShardPlan:
        options = self.job.tables[stages_of(gather)[0].table].options
        return ShardPlan.of(self._writer.table_of(gather), gather, self._writer, options, self._stage_by_stage)

    def _streams(self, gathers: list[Gather]) -> list[database.Stream]:
        plans = list(map(self._shard_plan, gathers))
        schemas = list(map(result_schema, plans))
        scans = [stages_of(gather)[0] for gather in gathers]
        tables = {
            name: self._open(name, [scan.period for scan in scans if scan.table == name])
            for name in dict.fromkeys(scan.table for scan in scans)
        }
        return [
            database.Stream(schema, functools.partial(self._gather, gather, plan, tables[scan.table], schema))
            for gather, plan, scan, schema in zip(gathers, plans, scans, schemas, strict=True)
        ]

    def _gather(self, gather: Gather, plan: ShardPlan, table: OpenTable, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        stop = Stop(self._stop)
        to_skip, to_give = gather.offset, gather.count
        try:
            objects, lister = table.listing.objects(plan.request.period, object_selector(gather), stop)
            self._workers.append(lister)
            if to_give == 0:
                next(iter(objects), None)  # Even an empty page tells of a source that is not there.
                return
            access = Access(plan, table, self.job.uses_indexes)
            new_reader = functools.partial(ShardReader, plan, table, access.cache, stop)
            scheduler = ThreadScheduler(
                runs_of_blocks(access.blocks(objects)), new_reader, self.job.threads, gather.ordered, stop
            )
            self._workers.append(scheduler)
            for item in scheduler:
                if item is None:
                    yield from _at_least_one((), schema) if gather is self.query.plan else ()
                    continue
                if isinstance(item, Problem):
                    self.problems.add(item)
                    continue
                page = item.slice(min(to_skip, item.num_rows), to_give)
                self.meter.record((plan.name, "limit"), item.num_rows, page.num_rows, 0)
                to_skip = max(0, to_skip - item.num_rows)
                if to_give is not None and (to_give := to_give - page.num_rows) == 0:
                    stop.set()
                if page.num_rows:
                    yield page
                if to_give == 0:
                    return
        except Exception as error:
            self._failure = self._failure or error
            raise
        finally:
            stop.set()


def _at_least_one(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """An empty result still has a schema."""
    batch = None
    for batch in batches:
        yield batch
    if batch is None:
        yield pa.record_batch([pa.nulls(0, field.type) for field in schema], schema=schema)


@atexit.register
def _close_all() -> None:
    """Threads that are inside DuckDB or the kernel when the interpreter ends would take it down."""
    for execution in list(_running):
        execution.close()
