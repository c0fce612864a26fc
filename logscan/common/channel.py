"""What threads pass work through: a signal to stop, and a queue bounded in bytes."""

from __future__ import annotations

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from logscan.common.errors import LogscanError

T = TypeVar("T")


class Cancelled(LogscanError):
    """The query was stopped before it ended."""

    def __init__(self) -> None:
        super().__init__("The query was cancelled.")


class Stop:
    """A signal to stop, which is set once, from any thread. Whatever could be waiting registers a way to wake up."""

    def __init__(self, parent: Stop | None = None) -> None:
        self.is_set = False
        self._lock = threading.RLock()
        self._callbacks: list[Callable[[], object]] = []
        if parent:
            parent.on_set(self.set)

    def on_set(self, callback: Callable[[], object]) -> None:
        with self._lock:
            if not self.is_set:
                self._callbacks.append(callback)
                return
        callback()

    def unless_set(self, action: Callable[[], object]) -> None:
        """Does it wholly before `set` returns, or else raises Cancelled."""
        with self._lock:
            self.check()
            action()

    def set(self) -> None:
        with self._lock:
            self.is_set = True
            callbacks, self._callbacks = self._callbacks, []
        for callback in callbacks:
            callback()

    def check(self) -> None:
        if self.is_set:
            raise Cancelled


class Channel(Generic[T]):
    """Many producers, one consumer. Items come out lane by lane, so parallel work is read back in order.

    A producer waits while the channel is over budget, unless the consumer is waiting on that producer's lane.
    """

    def __init__(self, budget: int, stop: Stop) -> None:
        self._budget = budget
        self._stop = stop
        self._changed = threading.Condition()
        self._lanes: dict[int, deque[tuple[T | BaseException, int]]] = defaultdict(deque)
        self._finished: set[int] = set()
        self._current = 0
        self._held = 0
        self._closed = False
        stop.on_set(self._wake)

    def put(self, item: T, size: int, lane: int = 0) -> None:
        with self._changed:
            while self._held >= self._budget and (lane != self._current or self._lanes[lane]) and not self._stop.is_set:
                self._changed.wait()
            self._stop.check()
            self._lanes[lane].append((item, size))
            self._held += size
            self._changed.notify_all()

    def fail(self, error: BaseException, lane: int = 0) -> None:
        """The consumer raises `error` when it gets this far."""
        with self._changed:
            self._lanes[lane].append((error, 0))
            self._changed.notify_all()

    def finish(self, lane: int) -> None:
        with self._changed:
            self._finished.add(lane)
            self._changed.notify_all()

    def close(self) -> None:
        """Says that every producer is done."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def fill_from(self, items: Callable[[], Iterator[T]], size: Callable[[T], int], name: str) -> threading.Thread:
        """Starts the only producer, on a thread of its own."""

        def produce() -> None:
            try:
                for item in items():
                    self.put(item, size(item))
            except BaseException as error:
                self.fail(error)
            self.close()

        thread = threading.Thread(target=produce, name=name, daemon=True)
        thread.start()
        return thread

    def __iter__(self) -> Iterator[T]:
        while (taken := self._take()) is not None:
            if isinstance(taken[0], BaseException):
                raise taken[0]
            yield taken[0]

    def is_ready(self, seconds: float) -> bool:
        """Waits up to that long for the next item, or the end, to be there."""

        def ready() -> bool:
            self._skip_finished_lanes()
            return bool(self._lanes[self._current]) or self._closed or self._stop.is_set

        with self._changed:
            return self._changed.wait_for(ready, seconds)

    def _skip_finished_lanes(self) -> None:
        while not self._lanes[self._current] and self._current in self._finished:
            self._finished.remove(self._current)
            del self._lanes[self._current]
            self._current += 1
            self._changed.notify_all()

    def _take(self) -> tuple[T | BaseException, int] | None:
        with self._changed:
            while True:
                self._stop.check()
                self._skip_finished_lanes()
                if lane := self._lanes[self._current]:
                    taken = lane.popleft()
                    self._held -= taken[1]
                    self._changed.notify_all()
                    return taken
                if self._closed:
                    return None
                self._changed.wait()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()
