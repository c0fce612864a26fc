"""A reader: routed splits in, and the results of the row-wise stages out, batch by batch."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterable, Iterator

import pyarrow as pa

from logscan.access.interface import ReadRequest, Route
from logscan.common.report import Problem
from logscan.common.signals import IDLE, RESUMABLE, Resumable
from logscan.engine.reader_plan import ReaderPlan
from logscan.engine.steps import Steps, result_schema
from logscan.engine.summary import Summariser
from logscan.scanner.pieces import ReadContext
from logscan.storage.fetcher import Fetcher

_SMALL_BATCH_BYTES = 64 * 1024
_LEAST_BATCH_BYTES = 4096
"""What even an empty one takes."""


class Reader:
    """One thread's part in a pass, here or on a worker. Setting the context's stop ends it with Cancelled."""

    def __init__(self, plan: ReaderPlan, fetcher: Fetcher, context: ReadContext, skipped: int | None = None) -> None:
        """A worker gives `skipped`: so many rows of the row-wise stages are left out, since another has sent them."""
        self.rows_passed = 0
        self._skipped = skipped or 0
        self._may_be_resumed = skipped is not None
        self._wanted = plan.rows_wanted
        self._batching = context.batching
        self._steps = Steps(plan, context.statistics, context.stop, fetcher.store.tuning)
        self._summariser = plan.summary and Summariser(plan.summary, None if plan.partial else result_schema(plan))
        self._request = ReadRequest(plan, fetcher, context, self._steps.passing)
        self._held: list[pa.RecordBatch] = []
        self._held_rows = self._held_bytes = 0

    def read(self, routes: Iterable[Route]) -> Iterator[pa.RecordBatch | Problem | Resumable]:
        """Rows in event order. A problem comes after the sound rows that precede it, so a limit may never meet it."""
        for access, alike in itertools.groupby(routes, lambda route: route.access):
            for item in access.read(alike, self._request):
                if isinstance(item, Problem):
                    yield from self._send_held()
                    yield item
                    continue
                if item is not IDLE:
                    self._held.append(item)
                    self._held_rows += item.num_rows
                    self._held_bytes += max(item.get_total_buffer_size(), _LEAST_BATCH_BYTES)
                if self._batching.is_due(self._held_rows, self._held_bytes):
                    yield from self._send_held()
                yield RESUMABLE
        if self._batching.prompt:
            yield from self._send_held()

    def finish(self) -> Iterator[pa.RecordBatch]:
        """What was kept back to share a batch, or a group, with later splits."""
        yield from self._send_held()
        yield from self._steps.held_groups()

    def _send_held(self) -> Iterator[pa.RecordBatch]:
        if not self._held:
            return
        started, are_small = time.monotonic(), self._held_bytes < _SMALL_BATCH_BYTES * len(self._held)
        rows = pa.Table.from_batches(self._held)
        self._held, self._held_rows, self._held_bytes = [], 0, 0
        passed = self._steps.run(rows.combine_chunks() if are_small else rows)
        new = passed.slice(min(max(0, self._skipped - self.rows_passed), passed.num_rows), self._wanted)
        self.rows_passed += passed.num_rows
        if new.num_rows and self._summariser:
            counts, new = self._summariser.run(new)
            yield counts
        if new.num_rows:
            yield from self._steps.shrink(new).to_batches()
        if self._may_be_resumed:
            yield from self._steps.held_groups()
        self._batching.sent(rows.num_rows, time.monotonic() - started)
