"""All that transformation jobs use of the engine.

A job decides for itself what is new and when it is done, so it has no run and no coordinator. It has a `JobSource` to
list and read each source, a `Watcher` to poll it, and `RowQueries` to run its script on the rows. A query that follows
its source lists and reads in the same way.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from logscan.access.forecast import Forecast
from logscan.access.tables import OpenTable, Table
from logscan.common.channel import Stop
from logscan.common.diagnostics import Diagnostics
from logscan.common.signals import IDLE
from logscan.common.statistics import Collector, Statistics
from logscan.common.times import ALL_TIME, Period
from logscan.engine.budget import Budget, Limits
from logscan.engine.duckdb.database import BatchQueries
from logscan.engine.duckdb.plans import PlanWriter
from logscan.engine.watcher import Watcher
from logscan.functions.conditions import all_of, any_of
from logscan.plan.expressions import Field, is_volatile, references
from logscan.plan.nodes import Filter, Query, Scan
from logscan.planner.byte_filter import byte_filter
from logscan.planner.gather import is_row_wise
from logscan.planner.index_hints import conditions_of
from logscan.planner.numbers import read_numbers_in_scan
from logscan.planner.prune import drop_unused_columns
from logscan.planner.pushdown import push_filters_down
from logscan.prices.tariff import Tariff
from logscan.scanner.batching import BatchPolicy
from logscan.scanner.follow import Follower, Increment, Reading
from logscan.scanner.pieces import ReadContext
from logscan.scanner.prefetch import RUN_OBJECTS, prefetched
from logscan.scanner.reader import SplitReader
from logscan.scanner.request import ScanRequest
from logscan.scanner.splits import Split
from logscan.storage import LogObject
from logscan.storage.listed import ListedStore
from logscan.storage.listing import Listing, Selector
from logscan.storage.members import Members

__all__ = ["IncrementReader", "JobSource", "Limits", "RowQueries", "Table", "Watcher", "admit", "is_row_wise"]


class RowQueries:
    """Row-wise queries over one scan, which a single thread runs on batches that it holds."""

    def __init__(self, scan: Scan, queries: Iterable[Query]) -> None:
        queries = [read_numbers_in_scan(drop_unused_columns(push_filters_down(query))) for query in queries]
        self.fields = [used for query in queries for used in references(query) if isinstance(used, Field)]
        """The fields that the batches must have."""
        self.is_volatile = any(map(is_volatile, queries))
        self._period = scan.period
        self._writer = PlanWriter()
        self._sql = [self._writer.select(q.plan, [(out.name, out.value) for out in q.outputs]) for q in queries]
        self._wanted = Filter(scan, any_of([all_of(conditions_of(query.plan)) for query in queries]))
        self._database = BatchQueries(Stop())

    def name_of(self, field: Field) -> str:
        """The name of the field's column in a batch."""
        return self._writer.expressions.name(field)

    def request_for(self, fields: Iterable[Field]) -> ScanRequest:
        """A scan of these fields, which leaves out unwanted events, except under a range, where untimed ones count."""
        needles = byte_filter(self._wanted) if self._period == ALL_TIME else ()
        return ScanRequest(tuple(self._writer.named(fields)), needles, self._period)

    def run(self, number: int, rows: pa.Table) -> pa.Table:
        return self._database.run(self._sql[number], rows)


class JobSource:
    """One source, with no caches and no indexes. Setting `stop` ends its listings and downloads with Cancelled."""

    def __init__(self, table: Table, period: Period, stop: Stop, payer: Collector | None = None) -> None:
        """`payer` counts its requests and downloads too."""
        self.select: Selector | None = None
        """Is shown all that is listed, and may rule some out."""
        self.members: Members | None = None
        """What is listed in place of the store."""
        self.diagnostics = Diagnostics()
        self.account = table.account
        self._collector = Collector(payer and payer.billed_to(table.account))
        self._listed = Statistics()
        self._table = OpenTable(table, [period], stop, self._collector, self.diagnostics)
        self._period = period
        self._stop = stop
        self.store = self._table.store

    def statistics(self) -> Statistics:
        """What its listings and downloads have used so far. Any thread may ask."""
        total = self._collector.total()
        total.add(self._listed)
        return total

    def objects(self, among: Iterator[LogObject] | None = None) -> Iterator[LogObject]:
        """The objects worth reading, from a new listing or from among these. One thread lists at a time."""
        store = self.store if among is None else ListedStore(self.store, among)
        listing = Listing(store, self._table.template, self._table.table.options, [self._period], self.diagnostics)
        listing.members = self.members
        return listing.worth_reading(self._period, self.select, self._listed)

    def follower(self, repeats: str | None, quiet_seconds: float | None = None, counts_peeks: bool = False) -> Follower:
        fetcher, options = self._table.fetcher, self._table.table.options
        quiet = self.store.tuning.quiet_seconds if quiet_seconds is None else quiet_seconds
        return Follower(
            fetcher,
            options,
            self._stop,
            scope=self.store.endpoint,
            repeats=repeats,
            quiet_seconds=quiet,
            counts_peeks=counts_peeks,
        )

    def first_rows(self, request: ScanRequest, count: int) -> Iterator[pa.RecordBatch]:
        batching = BatchPolicy(self.store.tuning, rows_wanted=count)
        reader = self._reader(request, ReadContext(self._stop, batching=batching))
        for number, found in enumerate(self.objects()):
            with contextlib.closing(reader.pieces(Split(number, found))) as pieces:
                for piece in pieces:
                    yield piece.rows[:count]
                    count -= piece.rows.num_rows
                    if count <= 0:
                        return

    def _reader(self, request: ScanRequest, context: ReadContext) -> SplitReader:
        return SplitReader("job", request.with_options(self._table.table.options), self._table.fetcher, context)


class IncrementReader:
    """Reads what is new in some logs, on one thread. Setting `stop` ends it with Cancelled."""

    def __init__(
        self,
        sources: Sequence[JobSource],
        request: ScanRequest,
        stop: Stop,
        context: ReadContext | None = None,
        payer: Collector | None = None,
    ) -> None:
        """With no context, it has one of its own for each account, whose raw bytes `payer` counts."""
        payer, batching = payer or Collector(), BatchPolicy(sources[0].store.tuning)
        self._contexts = {
            account: context or ReadContext(stop, payer.billed_to(account).new(), batching=batching)
            for account in {source.account for source in sources}
        }
        self._sources = sources
        self._readers = [source._reader(request, self._contexts[source.account]) for source in sources]

    @property
    def events_without_time(self) -> int:
        return sum(context.statistics.events_without_time for context in self._contexts.values())

    def readings(self, increments: Iterable[tuple[int, int, Increment]]) -> Iterator[Reading]:
        """A reading for each number, source and increment. Downloads start some way ahead, and end with the source."""
        started = (Reading(number, each, self._sources[source].store) for number, source, each in increments)
        return prefetched(started, RUN_OBJECTS)

    def rows(self, source: int, reading: Reading) -> Iterator[pa.RecordBatch]:
        with contextlib.closing(reading.pieces(self._readers[source])) as pieces:
            yield from (piece.rows for piece in pieces if piece is not IDLE)


def admit(
    sources: Sequence[JobSource],
    limits: Sequence[Limits],
    backlog: Iterable[tuple[int, LogObject]],
    tariff: Tariff,
    stop: Stop,
) -> None:
    """Raises BudgetError if reading these objects, each with its source's number, would pass any source's limit."""
    budget = Budget(limits[0], tariff, Collector(), threading.Event(), stop)
    for source, own in zip(sources, limits, strict=True):
        budget.watch_one_of_several(source.store.place, source.account, own.max_cost)
    forecasts = [Forecast(source._table.fetcher, source.account) for source in sources]
    for number, found in backlog:
        forecasts[number].add(Split(0, found))
    if budget.is_limited:
        budget.admit(forecasts)
