"""What a command is given for one run."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, TypeVar

from logscan.access.forecast import Forecast
from logscan.access.overlap import leave_to_earlier
from logscan.access.tables import OpenTable, Table
from logscan.common.channel import Channel, Stop
from logscan.common.diagnostics import Diagnostics
from logscan.common.errors import UsageError
from logscan.common.pages import growing_pages
from logscan.common.report import Problem, Question
from logscan.common.statistics import Collector, Traffic
from logscan.common.times import ALL_TIME, Period
from logscan.common.tuning import USUAL, Tuning
from logscan.engine.budget import Budget, Limits
from logscan.engine.duckdb.plans import PlanWriter
from logscan.engine.reader_plan import ReaderPlan
from logscan.engine.summary import Totals
from logscan.plan.nodes import Command, Query, Statement, Subsearch
from logscan.prices.tariff import Tariff
from logscan.scanner.batching import BatchPolicy
from logscan.scanner.decompress_thread import IdleCores
from logscan.scanner.pieces import ReadContext
from logscan.scanner.splits import Split
from logscan.schema_infer.members import Member
from logscan.schema_infer.ordered_text import OrderedText
from logscan.storage import OVER_BUDGET, LogObject, Store, without_secrets
from logscan.storage.cache import caches
from logscan.storage.cache.share import Share
from logscan.storage.listing import Selector

if TYPE_CHECKING:
    import pyarrow as pa

    from logscan.engine.cluster.connection import Cluster

MAX_OBJECTS_AHEAD = 50_000
LISTED_AT_ONCE = 250

T = TypeVar("T")


@dataclass(frozen=True)
class RunSpec:
    """A planned query, and where and how to run it."""

    query: Query
    tables: Mapping[str, Table]
    """The tables, by the names that scans have for them. The query's own source has the empty name."""
    threads: int
    notes: tuple[str, ...] = ()
    notes_if_empty: tuple[str, ...] = ()
    members: Sequence[Member] = ()
    """The members that the statement names inside fields."""
    only_shows_times: bool = False
    """Whether the answer does not depend on times, so that events with none deserve no note."""
    ordered_texts: Sequence[OrderedText] = ()
    question: Question = field(default_factory=Question)
    uses_caches: bool = True
    uses_indexes: bool = True
    tariff: Tariff = field(default_factory=Tariff)
    limits: Limits = field(default_factory=Limits)
    cluster: Cluster | None = None
    subsearch: Subsearch | None = None
    commands: tuple[Command, ...] = ()
    """A Splunk search's, for the job inspector."""
    tuning: Tuning = USUAL
    stop: Stop | None = None
    """Setting it cancels the run."""


class Joinable(Protocol):
    def join(self) -> None: ...


class RunContext:
    """What one run shares. It owns every thread, download and table that a run starts.

    Setting `stop`, from any thread, makes them all end with Cancelled. `close` does that and waits for them.
    """

    def __init__(self, spec: RunSpec, is_dry_run: bool = False) -> None:
        """A dry run reads no events, and leaves nothing in the caches."""
        self.spec = spec
        self.is_dry_run = is_dry_run
        self.query = spec.query
        """The spec's query, until the rows of its subsearches have been put in."""
        self.resumed: Statement | None = None
        """The statement with those rows in it, before planning."""
        self.subsearches: list[Query] = []
        """The subsearches that have run."""
        self.reader_plans: list[ReaderPlan] = []
        """The plans of the last query to start."""
        self.first_rows: pa.RecordBatch | None = None
        """A few rows of the query's result, for notes on its values."""
        self.stopped_early = False
        self.has_caught_up = False
        """Whether a run that follows has read all that was there at its start."""
        self.has_given_page = False
        """Whether a search has given all its rows, and has only counting left."""
        self.totals = Totals()
        """What the query's Summary has counted, if it has one."""
        self.problems: set[Problem] = set()
        self.stop = Stop(spec.stop)
        self.statistics = Collector()
        self.diagnostics = Diagnostics()
        self.table_diagnostics = {
            name: Diagnostics(self.diagnostics) if len(spec.tables) > 1 else self.diagnostics for name in spec.tables
        }
        """What each table's events looked like, since two tables may have a name in common."""
        self.listed = threading.Event()
        """Set once a source has been listed to its end."""
        self.budget = Budget(spec.limits, spec.tariff, self.statistics, self.listed, self.stop)
        self.writer = PlanWriter()
        """It writes the SQL of all the run's queries, so that their scans have different names."""
        self._threads: list[Joinable] = []
        self._tables: list[OpenTable] = []
        self._share: Share | None = None

    @property
    def has_read_a_pipe(self) -> bool:
        return any(table.store.has_read_a_pipe for table in self._tables)

    @property
    def indexed_fields(self) -> list[str]:
        return sorted({name for table in self._tables for name in table.indexed_fields})

    def open(self, name: str = "", periods: Sequence[Period] = (ALL_TIME,)) -> OpenTable:
        """Opens one of the spec's tables, for what cannot take several sources."""
        if self.spec.tables[name].is_one_of_several:
            raise UsageError("This takes one source, and several were given. Give their folder, or a glob in quotes.")
        return self.open_source(self.spec.tables[name], periods, name)

    def open_all(self, name: str = "", periods: Sequence[Period] = (ALL_TIME,)) -> list[OpenTable]:
        """Opens each source of one of the spec's tables. There is a period for each pass that will be made over it."""
        sources = [self.open_source(part, periods, name) for part in self.spec.tables[name].parts]
        leave_to_earlier(sources)
        return sources

    def open_source(self, source: Table, periods: Sequence[Period], name: str = "") -> OpenTable:
        """Opens one source of the table with that name."""
        kept = caches(self.spec.tuning) if self.spec.uses_caches else None
        if kept and not self.spec.cluster:
            self._share = self._share or Share(kept)
        table = OpenTable(
            source,
            periods,
            self.stop,
            self.statistics,
            self.table_diagnostics[name],
            share=self._share,
            times=kept.times_for(source.uses_disk_cache) if kept else None,
            is_dry_run=self.is_dry_run,
            on_listed=self.listed.set,
        )
        if source.is_one_of_several:
            self.budget.watch_one_of_several(table.store.place, source.account, source.max_cost)
        else:
            self.budget.watch(table.store.place)
        self._tables.append(table)
        return table

    def open_to_write(self, place: Table) -> Store:
        """Opens a destination.

        A stop does not cut its writes short, since what was read from a pipe must still be kept.
        """
        return place.sources.open(place.source, Traffic(self.statistics.new(), is_index=True), Stop())

    def listing(
        self, table: OpenTable, period: Period = ALL_TIME, select: Selector | None = None, stop: Stop | None = None
    ) -> Iterator[LogObject]:
        """The objects worth reading, in key order. The listing starts at once, and runs ahead."""
        objects = table.listing.worth_reading(period, select, self.statistics.new())
        pages = self.in_background(
            "lister", lambda: growing_pages(objects, LISTED_AT_ONCE), MAX_OBJECTS_AHEAD, len, stop
        )
        return itertools.chain.from_iterable(pages)

    def in_background(
        self,
        name: str,
        items: Callable[[], Iterator[T]],
        budget: int,
        size: Callable[[T], int],
        stop: Stop | None = None,
    ) -> Iterator[T]:
        """The items, made on a thread of their own, which waits while `budget` of them have not been taken."""
        channel = Channel[T](budget, stop or self.stop)
        self.own(channel.fill_from(items, size, f"logscan-{name}"))
        return iter(channel)

    def own(self, thread: Joinable) -> None:
        """Has `close` wait for a thread that ends when `stop` is set."""
        self._threads.append(thread)

    def for_reader(
        self,
        prompt: bool = False,
        rows_wanted: int | None = None,
        stop: Stop | None = None,
        idle_cores: IdleCores | None = None,
        table: OpenTable | None = None,
    ) -> ReadContext:
        """What one more reading thread needs, with statistics and a BatchPolicy of its own."""
        grant = self.budget.grant if self.budget.is_limited else None
        batching = BatchPolicy(self.spec.tuning, prompt, rows_wanted)
        statistics = self.statistics.billed_to(table.table.account if table else "").new()
        diagnostics = table.diagnostics if table else self.diagnostics
        return ReadContext(stop or self.stop, statistics, diagnostics, batching, grant, idle_cores)

    def admit(self, table: OpenTable, objects: Iterable[LogObject]) -> None:
        """Refuses a command that would pass a limit by reading all of these."""
        if self.budget.is_limited:
            forecast = Forecast(table.fetcher)
            for found in objects:
                forecast.add(Split(0, found))
            self.budget.admit([forecast])

    def note_overrun(self) -> None:
        """Says once, of the source, what each object that was cut off said of itself."""
        if self.budget.reason:
            self.problems = {problem for problem in self.problems if problem.reason != OVER_BUDGET}
            self.problems.add(Problem(without_secrets(self.spec.tables[""].source), self.budget.reason))

    def close(self) -> None:
        self.stop.set()
        while self._threads:
            if (thread := self._threads.pop(0)) is not threading.current_thread():
                thread.join()

    def write_caches(self) -> None:
        """Starts writing what was cached to disk, once the answer has been given."""
        for table in self._tables:
            if table.times:
                table.times.write()
        if self._share:
            self._share.close()
