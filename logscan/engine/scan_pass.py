"""One pass over a source: it is listed, routed and read, each on threads of its own, and its rows are gathered."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial

import pyarrow as pa

from logscan.access.common_hits import CommonHits
from logscan.access.forecast import Forecast
from logscan.access.frontier import Frontier
from logscan.access.interface import ReadRequest, Route
from logscan.access.router import Router
from logscan.access.tables import OpenTable
from logscan.common.channel import Stop
from logscan.common.report import Problem
from logscan.common.signals import LULL, Lull
from logscan.common.statistics import Statistics
from logscan.common.times import ALL_TIME, Period
from logscan.engine.by_time import PageByTime, edge_to_try
from logscan.engine.context import RunContext
from logscan.engine.pruning import object_selector
from logscan.engine.reader import Reader
from logscan.engine.reader_plan import ReaderPlan, stages_of
from logscan.engine.scheduler import Scheduler, ThreadScheduler
from logscan.engine.steps import Steps
from logscan.plan.nodes import Gather, Scan, TimeOrder
from logscan.scanner.decompress_thread import IdleCores
from logscan.scanner.pieces import ReadContext
from logscan.scanner.prefetch import in_runs
from logscan.scanner.splits import LineRange, RowBlock, RowGroup, Split
from logscan.storage import OVER_BUDGET, LogObject
from logscan.storage.local import is_pipe

ROUTES_AHEAD = 1000


@dataclasses.dataclass
class PageSoFar:
    """What the passes over a table's earlier sources have left of its page."""

    to_skip: int
    to_give: int | None
    floor: float = -math.inf
    """In a page by time, the rank below which no event can be on it."""


def reader_plan_of(context: RunContext, gather: Gather, stage_by_stage: bool = False) -> ReaderPlan:
    options = context.spec.tables[stages_of(gather)[0].table].options
    return ReaderPlan.of(context.writer.table_of(gather), gather, context.writer, options, stage_by_stage)


def router_of(context: RunContext, plan: ReaderPlan, table: OpenTable, statistics: Statistics) -> Router:
    """Under --max-scan an index is never passed over for speed, since that could fail a query that it answers."""
    if context.spec.limits.max_scan is not None:
        return Router(plan, table, statistics)
    steps = Steps(plan, Statistics(), context.stop, context.spec.tuning)
    probe = ReadRequest(plan, table.fetcher, ReadContext(context.stop), steps.passing)
    return Router(plan, table, statistics, common_hits=CommonHits(probe))


def folder_period(context: RunContext, scan: Scan) -> Period:
    """The dates of the folders worth listing. A joined store with no time field may be a lookup in any of them."""
    if scan.joined_period != ALL_TIME and context.spec.tables[scan.table].has_time_field:
        return scan.joined_period.within(scan.period)
    return scan.period


class ScanPass:
    """One scan's pass. It starts when asked for objects, routes or rows. The run's context owns the threads."""

    def __init__(self, context: RunContext, gather: Gather, plan: ReaderPlan, table: OpenTable) -> None:
        self.gather = gather
        self.plan = plan
        self.table = table
        self._context = context
        self._foreseen: tuple[Iterator[Route], Stop] | None = None

    def objects(self, stop: Stop) -> Iterator[LogObject]:
        select = object_selector(self.gather, self.table.store, self._context.diagnostics)
        return self._context.listing(self.table, self.plan.request.period, select, stop)

    def routes(self, stop: Stop) -> Iterator[Route]:
        """The routes, made ahead on their own thread, so that no reader waits for another's seek table or look-up."""
        context = self._context
        router = router_of(context, self.plan, self.table, self.table.statistics.new())
        if self.gather.by_time:
            splits = self._splits_by_time(self.gather.by_time)
        else:
            wholes = router.whole_objects(enumerate(self.objects(stop)), context.spec.uses_indexes)
            splits = router.cut(wholes if context.spec.cluster else router.bundled(wholes))
        return context.in_background("router", lambda: map(router.route, splits), ROUTES_AHEAD, self._weight, stop)

    def route_ahead(self) -> None:
        """Starts the listing and routing that `rows` will need."""
        if not self._foreseen:
            stop = Stop(self._context.stop)
            self._foreseen = self.routes(stop), stop

    def foresee(self) -> tuple[Forecast, bool]:
        """The reading that is certain, and whether there is no more. What an index will leave to read is not known."""
        stop, most = Stop(self._context.stop), self._context.spec.tuning.splits_foreseen
        routes, forecast = self.routes(stop), Forecast(self.table.fetcher, self.table.table.account)
        ahead: list[Route] = []
        self._foreseen = itertools.chain(ahead, routes), stop
        while most > 0 and (route := next(routes, None)):
            ahead.append(route)
            most -= len(route.split.parts)
            if route.access.is_sure_to_scan:
                forecast.add(route.split)
        return forecast, most > 0

    def rows(self, page: PageSoFar) -> Generator[pa.RecordBatch | Lull, None, bool]:
        """The readers' results for the rest of the page, and whether any was left unread. Closing it stops them."""
        context = self._context
        (routes, stop), self._foreseen = self._foreseen or (None, Stop(context.stop)), None
        try:
            if self.gather.count == 0:
                next(self.objects(stop), None)  # Even an empty page tells of a source that is not there.
                return True
            if self.gather.by_time:
                return (yield from self._page_by_time(self.gather.by_time, page, stop))
            scheduler = self._scheduler(self.plan, routes or self.routes(stop), stop)
            return (yield from self._page_of(scheduler, page, stop))
        finally:
            stop.set()

    def _frontier(self, order: TimeOrder) -> Frontier:
        context, statistics = self._context, self.table.statistics.new()
        select = object_selector(self.gather, self.table.store, context.diagnostics)
        shelves = self.table.listing.shelves(self.plan.request.period, select, statistics)
        return Frontier(order, self.plan, self.table, shelves, statistics, context.spec.uses_indexes)

    def _splits_by_time(self, order: TimeOrder) -> Iterator[Split]:
        """The most that a page by time can need."""
        frontier = self._frontier(order)
        taken = frontier.take(1)
        if taken and not order.keeps_every_event and edge_to_try(taken[0].split, order, self.plan, self._context):
            yield taken[0].split  # It may be read twice.
        while taken:
            yield from (each.split for each in taken)
            taken = frontier.take(ROUTES_AHEAD)
        frontier.close()

    def _page_by_time(self, order: TimeOrder, page: PageSoFar, stop: Stop) -> Generator[pa.RecordBatch, None, bool]:
        """Returns whether it left anything unread, and not for the budget."""
        context, frontier = self._context, self._frontier(order)
        frontier.floor = page.floor
        for item in PageByTime(order, self.plan, frontier, partial(self._read_round, stop), context).items():
            if isinstance(item, Problem):
                context.problems.add(item)
            else:
                yield item
        page.floor = frontier.floor
        if context.budget.reason or not frontier.close():
            return False
        context.stopped_early = True
        return True

    def _read_round(
        self,
        stop: Stop,
        plan: ReaderPlan,
        splits: Sequence[Split],
        is_wanted: Callable[[int], bool],
        skipped: Statistics,
    ) -> Generator[pa.RecordBatch | Problem]:
        router, stop = Router(plan, self.table, skipped), Stop(stop)
        wanted = (splits[place] for place in itertools.takewhile(is_wanted, range(len(splits))))
        routes = (router.route(part) for split in wanted for part in router.trimmed(split))
        try:
            yield from (item for item in self._scheduler(plan, routes, stop) if item is not LULL)
        finally:
            stop.set()

    def _weight(self, route: Route) -> int:
        """Cutting an object up takes a request, which a consumer that may stop at any row should not run up ahead."""
        is_cut = isinstance(route.split, RowBlock | RowGroup | LineRange)
        return ROUTES_AHEAD if self.plan.prompt and is_cut else len(route.split.parts)

    def _page_of(
        self, scheduler: Scheduler, page: PageSoFar, stop: Stop
    ) -> Generator[pa.RecordBatch | Lull, None, bool]:
        """Returns whether the count was reached."""
        statistics = self._context.statistics.new()
        for item in scheduler:
            if item is LULL:
                yield item
            elif isinstance(item, Problem):
                self._context.problems.add(item)
                if item.reason == OVER_BUDGET and self.gather.ordered:
                    break  # The rows so far are then the answer's first, with no gap.
            else:
                rows = item.slice(min(page.to_skip, item.num_rows), page.to_give)
                statistics.record((self.plan.name, "limit"), item.num_rows, rows.num_rows)
                page.to_skip = max(0, page.to_skip - item.num_rows)
                if page.to_give is not None:
                    page.to_give -= rows.num_rows
                if page.to_give == 0:
                    self._context.stopped_early = True
                    stop.set()
                if rows.num_rows:
                    yield rows
                if page.to_give == 0:
                    return True
        return False

    def _scheduler(self, plan: ReaderPlan, routes: Iterator[Route], stop: Stop) -> Scheduler:
        context, scheduler = self._context, None
        routes = context.budget.until_spent(routes)
        if context.spec.cluster and is_pipe(self.table.table.source):
            context.diagnostics.note("A pipe is read on this machine, and not by the cluster.")
        elif context.spec.cluster:
            from logscan.engine.cluster.scheduler import ClusterScheduler

            splits = (route.split for route in routes)
            scheduler = ClusterScheduler(context.spec.cluster, context, splits, plan, self.table, stop)
        context.own(started := scheduler or self._on_threads(plan, routes, stop))
        return started

    def _on_threads(self, plan: ReaderPlan, routes: Iterator[Route], stop: Stop) -> Scheduler:
        context, idle_cores = self._context, IdleCores(self._context.spec.tuning.own_thread_bytes)
        # The sooner a page by time has its rows, the sooner it can rule splits out.
        rows_wanted = self.gather.by_time.count if self.gather.by_time else plan.rows_wanted
        learn = self.table.learn if self.table.times else None

        def new_reader() -> Reader:
            reading = context.for_reader(plan.prompt, rows_wanted, stop, idle_cores, self.table)
            return Reader(plan, self.table.fetcher, dataclasses.replace(reading, learn=learn))

        runs = in_runs(map(Route.started, routes))
        return ThreadScheduler(runs, new_reader, context.spec.threads, plan.prompt, stop, idle_cores.add_one)
