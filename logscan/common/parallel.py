"""Maps a function over a stream on several threads, in order and with few items in hand."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 4
"""Each holds a large item, and the one thread that feeds them would not keep more busy."""


def in_threads(function: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[R]:
    """The items are taken on the caller's thread, so that making them overlaps the work on earlier ones."""
    if (threads := min(threads, _MOST_THREADS)) <= 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads, "logscan-work")
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            del item
            while pending and (len(pending) > threads or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
