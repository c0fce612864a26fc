"""The worker's side: reads assignments a page at a time, and keeps them open between pages."""

from __future__ import annotations

import os
import pickle
import threading
import time
from collections.abc import Iterator, Sequence

import cachetools
import pyarrow as pa

from logscan.access.column_cache import ColumnCache
from logscan.access.indexed import IndexedObject
from logscan.access.interface import Route
from logscan.access.router import Router
from logscan.access.tables import OpenTable, Table
from logscan.common.channel import Cancelled, Stop
from logscan.common.diagnostics import Diagnostics
from logscan.common.errors import ClusterError, LogscanError, QueryError
from logscan.common.report import Problem
from logscan.common.signals import RESUMABLE, Resumable
from logscan.common.statistics import Collector
from logscan.engine.cluster.messages import Page, PageRequest, ScanSpec, SpecWanted
from logscan.engine.reader import Reader
from logscan.output.spool import packed
from logscan.plan.expressions import dotted
from logscan.plan.tree import allow_deep_trees
from logscan.scanner.batching import BatchPolicy
from logscan.scanner.pieces import ReadContext
from logscan.scanner.prefetch import RUN_OBJECTS, in_runs, prefetched
from logscan.scanner.splits import Split
from logscan.scanner.stretches import Lesson
from logscan.storage import without_secrets
from logscan.storage.cache import caches
from logscan.storage.cache.share import Share
from logscan.storage.sources import Sources

PAGE_SECONDS = 1.0
"""A task cannot be interrupted, so this is how long a cancel can take."""
PROMPT_PAGE_SECONDS = 0.1
IDLE_SECONDS = 600
"""A pass whose coordinator has vanished is closed after this."""

_lock = threading.Lock()
_scans: dict[str, _Scan] = {}
_ended = cachetools.LRUCache[str, bool](1024)
_sources: dict[str, Sources] = {}


def serve(token: str, spec: bytes, request: bytes | None) -> bytes:
    """Answers a request for a page.

    With no request, the pass is over. An error is returned, since Dask would log it with the task's arguments.
    """
    answer: Page | SpecWanted | LogscanError | None = None
    try:
        if request is None:
            _end(token)
        else:
            scan = _scan_of(token, spec)
            answer = scan.page(pickle.loads(request)) if scan else SpecWanted()
    except Cancelled:
        answer = ClusterError("it has closed the query, which was idle for too long.")
    except LogscanError as error:
        answer = error
    except Exception as error:
        answer = ClusterError(f"it failed with {type(error).__name__}: {without_secrets(str(error))[:300]}")
    return pickle.dumps(answer)


def _scan_of(token: str, spec: bytes) -> _Scan | None:
    with _lock:
        if token in _ended:
            raise Cancelled
        if spec and token not in _scans:
            allow_deep_trees()
            _scans[token] = _Scan(token, pickle.loads(spec))
        return _scans.get(token)


def _end(token: str, for_good: bool = True) -> None:
    with _lock:
        scan = _scans.pop(token, None)
        if for_good:
            _ended[token] = True
    if scan:
        scan.close()


class _Scan:
    """One pass of one query."""

    def __init__(self, token: str, spec: ScanSpec) -> None:
        key = repr((os.getpid(), spec.storage_options, spec.tuning))
        sources = _sources.setdefault(key, Sources(spec.storage_options, spec.tuning))
        self.tuning = spec.tuning
        self.plan = spec.plan
        self.learns_times = spec.learns_times
        self.table = Table(spec.source, sources, spec.plan.request.options)
        self.share = Share(caches(spec.tuning), spec.uses_disk_cache) if spec.uses_caches else None
        self.stop = Stop()
        self.cache = ColumnCache(self.plan, self.open(self.stop, Collector(), Diagnostics()))
        self._waiting: dict[tuple[int, int], _Assignment] = {}
        self._used = time.monotonic()
        threading.Thread(target=self._end_when_idle, args=(token,), name="logscan-expiry", daemon=True).start()

    def open(self, stop: Stop, statistics: Collector, diagnostics: Diagnostics) -> OpenTable:
        return OpenTable(self.table, [self.plan.request.period], stop, statistics, diagnostics, share=self.share)

    def page(self, request: PageRequest) -> Page:
        self._used = time.monotonic()
        assignment = self._waiting.pop((request.assignment, request.number), None) or _Assignment(self, request)
        if (page := assignment.page(request)).is_last:
            assignment.stop.set()
        else:
            self._waiting[request.assignment, request.number + 1] = assignment
        return page

    def close(self) -> None:
        self.stop.set()
        self._waiting = {}
        if self.share:
            self.share.close()

    def _end_when_idle(self, token: str) -> None:
        closed = threading.Event()
        self.stop.on_set(closed.set)
        while not closed.wait(IDLE_SECONDS / 10):
            if time.monotonic() > self._used + IDLE_SECONDS:
                _end(token, for_good=False)


class _Assignment:
    """Some splits, read as a thread on the coordinator would read them. One task at a time has it."""

    def __init__(self, scan: _Scan, request: PageRequest) -> None:
        self.stop = Stop(scan.stop)
        self._plan = plan = scan.plan
        self._collector = Collector()
        self._statistics = self._collector.new()
        self._diagnostics = Diagnostics()
        self._table = scan.open(self.stop, self._collector, self._diagnostics)
        self._router = Router(plan, self._table, self._statistics, scan.cache)
        self._page_bytes = scan.tuning.worker_page_bytes
        batching = BatchPolicy(scan.tuning, plan.prompt, plan.rows_wanted)
        self._lessons: list[Lesson] = []
        learn = self._lessons.append if scan.learns_times else None
        context = ReadContext(self.stop, self._statistics, self._diagnostics, batching, learn=learn)
        self._reader = Reader(plan, self._table.fetcher, context, request.rows_passed)
        self._splits_done = 0
        self._has_restarted = request.number > 0
        self._items = self._until_error(request.splits)

    def page(self, request: PageRequest) -> Page:
        started, cpu_started, size = time.monotonic(), time.thread_time(), 0
        raw_limit = self._statistics.raw_bytes_read + request.raw_allowed
        items: list[tuple[int, bytes | Problem | QueryError]] = []
        is_last = True
        for item in self._items:
            if isinstance(item, Problem | QueryError):
                items.append((self._splits_done, item))
            elif item is not RESUMABLE:
                items.append((self._splits_done, bytes(packed(item))))
                size += item.nbytes
            elif self._plan.rows_wanted is not None and self._reader.rows_passed >= self._plan.rows_wanted:
                break
            elif size >= self._page_bytes or self._statistics.raw_bytes_read > raw_limit or self._is_due(started, size):
                is_last = False
                break
        lessons = self._lessons.copy()
        self._lessons.clear()
        return Page(
            items=items,
            splits_done=self._splits_done,
            rows_passed=max(self._reader.rows_passed, request.rows_passed),
            is_last=is_last,
            has_restarted=self._has_restarted,
            statistics=self._collector.total(),
            findings=self._diagnostics.findings(),
            lessons=lessons,
            sample=self._sample() if request.wants_sample and is_last else None,
            cpu_seconds=time.thread_time() - cpu_started,
        )

    def _is_due(self, started: float, size: int) -> bool:
        return time.monotonic() - started >= (PROMPT_PAGE_SECONDS if size and self._plan.prompt else PAGE_SECONDS)

    def _until_error(self, splits: Sequence[Split]) -> Iterator[pa.RecordBatch | Problem | QueryError | Resumable]:
        """An error has its place among the rows, so a limit that is filled before it never meets it."""
        try:
            yield from self._read(splits)
        except QueryError as error:
            yield error

    def _read(self, splits: Sequence[Split]) -> Iterator[pa.RecordBatch | Problem | Resumable]:
        # With no limit to stop it, an assignment fetches ahead from its start.
        routes, head_start = map(self._started, splits), RUN_OBJECTS if self._plan.rows_wanted is None else 0
        if self._plan.prompt:  # Each split's rows have a lane of their own.
            for route in prefetched(routes, head_start):
                yield from self._reader.read([route])
                self._splits_done += 1
                yield RESUMABLE
        else:
            for run in in_runs(routes, head_start):
                yield from self._reader.read(run)
                yield RESUMABLE
        yield from self._reader.finish()

    def _started(self, split: Split) -> Route:
        self._statistics.splits_begun += 1
        route = self._router.route(split)
        if not isinstance(split, IndexedObject):
            must_fetch = route.access.is_sure_to_scan and self._table.fetcher.would_use(split.object, *split.bounds)
            if not must_fetch:
                self._statistics.splits_cached += 1
        return route.started()

    def _sample(self) -> bytes | None:
        """Events from which to suggest names, if a field has not been met."""
        names = (dotted(field.name) for _, field in self._plan.request.columns if field.name)
        samples, spellings = self._diagnostics.samples, self._diagnostics.findings().spellings
        if not samples or all(map(spellings.get, names)):
            return None
        return bytes(packed(pa.record_batch([samples[0]()], ["event"])))
