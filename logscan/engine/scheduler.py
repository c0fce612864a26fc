"""Runs shard readers on threads, and brings their batches together under back-pressure."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import pyarrow as pa

from logscan.channel import Channel, Stop
from logscan.report import Problem
from logscan.scanner.prefetch import Block

MAX_WAITING_BYTES = 32 * 1024 * 1024
PAUSE_SECONDS = 0.15
_LEAST_ITEM_BYTES = 1024


class Reader(Protocol):
    def read(self, blocks: Iterable[Block]) -> Iterable[pa.RecordBatch | Problem]: ...
    def finish(self) -> Iterable[pa.RecordBatch | Problem]: ...


class ThreadScheduler:
    """Starts reading when it is made. Setting `stop` ends its threads."""

    def __init__(
        self,
        runs: Iterator[list[Block]],
        new_reader: Callable[[], Reader],
        threads: int,
        ordered: bool,
        stop: Stop,
    ) -> None:
        self._runs = runs
        self._new_reader = new_reader
        self._ordered = ordered
        self._results = Channel[pa.RecordBatch | Problem](MAX_WAITING_BYTES, stop)
        self._lock = threading.Lock()
        self._runs_taken = 0
        self._working = threads
        self._threads = [
            threading.Thread(target=self._work, name="logscan-reader", daemon=True) for _ in range(threads)
        ]
        for thread in self._threads:
            thread.start()

    def __iter__(self) -> Iterator[pa.RecordBatch | Problem | None]:
        """In order, None marks the start of a pause, for a consumer that holds rows back to lay them out."""
        for item in self._results:
            yield item
            if self._ordered and not self._results.is_ready(PAUSE_SECONDS):
                yield None

    def join(self) -> None:
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join()

    def _work(self) -> None:
        reader = None
        lane = 0
        try:
            while True:
                with self._lock:
                    # In order, each run has a lane of its own. Otherwise all share one, and none waits for another.
                    lane = self._runs_taken if self._ordered else 0
                    self._runs_taken += 1
                    run = next(self._runs, None)
                if run is None:
                    break
                reader = reader or self._new_reader()
                self._send(reader.read(run), lane)
                if self._ordered:
                    self._results.finish(lane)
            self._send(reader.finish() if reader else (), lane)
        except BaseException as error:
            self._results.fail(error, lane)
            return
        with self._lock:
            self._working -= 1
            if not self._working:
                self._results.close()

    def _send(self, items: Iterable[pa.RecordBatch | Problem], lane: int) -> None:
        for item in items:
            size = 0 if isinstance(item, Problem) else item.get_total_buffer_size()
            self._results.put(item, max(size, _LEAST_ITEM_BYTES), lane)
