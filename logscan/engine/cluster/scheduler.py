"""The coordinator's side: a thread for each task that may be under way, which fetches an assignment page by page."""

from __future__ import annotations

import pickle
import threading
import uuid
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

from logscan.access.tables import OpenTable
from logscan.catalog.urls import canonical
from logscan.common.channel import Stop
from logscan.common.errors import ClusterError, QueryError, SourceError, UsageError
from logscan.common.report import Problem
from logscan.common.statistics import Statistics
from logscan.engine.cluster.connection import Cluster, Worker
from logscan.engine.cluster.messages import Page, PageRequest, ScanSpec, SpecWanted, portable
from logscan.engine.cluster.placement import Assignment, Placement
from logscan.engine.context import RunContext
from logscan.engine.reader_plan import ReaderPlan
from logscan.engine.scheduler import Scheduler
from logscan.output.spool import unpacked
from logscan.scanner.splits import Split
from logscan.storage import GONE, OVER_BUDGET, REPLACED, without_secrets

TASKS_A_THREAD = 2
"""Dask does not queue tasks that name a worker, so this is all that keeps them from piling up there."""
MAX_SAMPLES = 4
_SMALL_SPEC_BYTES = 64 * 1024


class ClusterScheduler(Scheduler):
    def __init__(
        self,
        cluster: Cluster,
        context: RunContext,
        splits: Iterator[Split],
        plan: ReaderPlan,
        table: OpenTable,
        stop: Stop,
    ) -> None:
        super().__init__(plan.prompt, stop)
        source, uses_caches = table.table.source, context.spec.uses_caches
        if "://" in source and without_secrets(source) != source:
            raise UsageError("A source with a password or a signature is not sent to workers. They use their own.")
        options = table.table.sources.public_options(table.store)
        caching = uses_caches, table.table.uses_disk_cache, table.times is not None
        spec = ScanSpec(plan, canonical(source), options, *caching, context.spec.tuning)
        self._spec = pickle.dumps(spec)
        self._introduced: set[Worker] = set()
        self._introductions: dict[Worker, threading.Lock] = {}
        if len(self._spec) > _SMALL_SPEC_BYTES:  # Dask's advice is for what is sent again and again.
            warnings.filterwarnings("ignore", "Sending large graph", UserWarning, "distributed")
        self._token = uuid.uuid4().hex
        self._cluster = cluster
        self._plan = plan
        self._table = table
        self._context = context
        self._stop = stop
        self._uses_caches = uses_caches
        self._used: set[Worker] = set()
        workers = cluster.workers(stop)
        moved = None
        if cluster.affinity:
            moved = cluster.moved_splits() if uses_caches else {}
        self._placement = Placement(splits, workers, moved, plan.rows_wanted is not None, self._fail, stop)
        slots = [worker for _ in range(TASKS_A_THREAD) for worker in workers for _ in range(worker.threads)]
        self._slots = len(slots)
        self._start([partial(self._work, worker) for worker in slots])

    def join(self) -> None:
        super().join()
        used, self._used = self._used, set()
        for worker in used:
            self._cluster.tell(worker, self._token)
        if used and self._placement.moved and self._placement.has_moved_more and self._uses_caches:
            self._cluster.remember(self._placement.moved)

    def _work(self, worker: Worker) -> None:
        wake, statistics = threading.Event(), self._table.statistics.new()
        self._stop.on_set(wake.set)
        while assignment := self._placement.take(worker.name):
            self._placement.done(worker.name, assignment, self._read(assignment, worker, wake, statistics))

    def _read(self, assignment: Assignment, worker: Worker, wake: threading.Event, statistics: Statistics) -> bool:
        """Returns whether the worker's cache had any of it."""
        lanes, diagnostics = assignment.lanes, self._table.diagnostics
        request, counted, done = PageRequest(lanes[0], portable(assignment.splits), 0, 0, 0, False), Statistics(), 0
        while True:
            self._lanes.current = lanes[min(done, len(lanes) - 1)]
            with self._context.budget.reserved(self._slots) as allowed:
                if not allowed:
                    self._send(Problem(assignment.splits[0].object.url, OVER_BUDGET))
                    break
                request = request._replace(raw_allowed=allowed, wants_sample=len(diagnostics.samples) < MAX_SAMPLES)
                self._used.add(worker)
                worker, page, size = self._page(worker, request, wake)
                self._used.add(worker)
                if page.has_restarted and request.rows_passed and self._plan.is_volatile:
                    raise ClusterError("A worker was lost, and a statement with random values cannot go on elsewhere.")
                statistics.add(_change_of(page, counted, worker, size))
                self._take_findings(page)
            counted, done = page.statistics, self._deliver(page, assignment, done, worker)
            if page.is_last:
                break
            request = request._replace(number=request.number + 1, rows_passed=page.rows_passed)
        self._finish(lanes[done:])
        return counted.splits_cached > 0

    def _page(self, worker: Worker, request: PageRequest, wake: threading.Event) -> tuple[Worker, Page, int]:
        """A large spec, as with a long list of terms, goes to each worker once, and again only if it is lost."""

        def call(worker: Worker, spec: bytes) -> tuple[Worker, Any, int]:
            task = self._token, spec, pickle.dumps(request)
            return self._cluster.call(worker, task, -request.assignment, self._stop, wake)

        if len(self._spec) <= _SMALL_SPEC_BYTES:
            return call(worker, self._spec)
        with self._introductions.setdefault(worker, threading.Lock()):
            if worker not in self._introduced:
                self._introduced.add(worker)
                return call(worker, self._spec)
        answer = call(worker, b"")
        return call(answer[0], self._spec) if isinstance(answer[1], SpecWanted) else answer

    def _deliver(self, page: Page, assignment: Assignment, done: int, worker: Worker) -> int:
        """Gives the number of splits whose lanes are finished."""
        for place, item in page.items:
            if place >= done:  # An assignment that is read again meets its problems again.
                self._finish(assignment.lanes[done:place])
                self._lanes.current, done = assignment.lanes[place], place
                if isinstance(item, QueryError):
                    raise item
                self._send(self._checked(item, assignment, worker) if isinstance(item, Problem) else unpacked(item))
        self._finish(assignment.lanes[done : page.splits_done])
        return max(done, page.splits_done)

    def _checked(self, problem: Problem, assignment: Assignment, worker: Worker) -> Problem:
        store = self._table.store
        # An archive's member is no split's object.
        found = next((split.object for split in assignment.splits if split.object.url == problem.object), None)
        if found and problem.reason in (GONE, REPLACED) and not store.is_remote and store.is_unchanged(found):
            raise SourceError(
                f"The worker {worker.name} cannot see {found.url}. "
                "A folder must be shared with every worker, at the same path."
            )
        if "denied" in problem.reason:
            return Problem(problem.object, f"{problem.reason}, on the worker {worker.name}")
        return problem

    def _take_findings(self, page: Page) -> None:
        self._table.diagnostics.absorb(page.findings)
        for lesson in page.lessons:
            self._table.learn(lesson)
        if page.sample:
            events = unpacked(page.sample).column(0)
            self._table.diagnostics.offer_sample(lambda: events)


def _change_of(page: Page, counted: Statistics, worker: Worker, size: int) -> Statistics:
    """A page's statistics replace the assignment's earlier ones, so one that was read twice counts once."""
    change = Statistics()
    change.add(page.statistics)
    change.subtract(counted)
    figures = {
        "tasks": 1,
        "blocks": change.splits_begun,
        "blocks_cached": change.splits_cached,
        "bytes_fetched": change.bytes_fetched,
        "bytes_scanned": change.bytes_scanned,
        "bytes_returned": size,
        "cpu_ms": round(1000 * page.cpu_seconds),
    }
    change.workers.update({(worker.name, name): amount for name, amount in figures.items()})
    return change
