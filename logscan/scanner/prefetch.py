"""Keeps downloads under way ahead of their readers, and groups small splits into runs."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol, TypeVar

from logscan.common.tuning import USUAL
from logscan.scanner.splits import Split
from logscan.storage import Download
from logscan.storage.fetcher import Fetcher

MAX_OBJECTS_AHEAD = 64
MAX_BYTES_AHEAD = 16 * 1024 * 1024
RUN_OBJECTS = 32
RUN_BYTES = 1024 * 1024


class HasSplit(Protocol):
    @property
    def split(self) -> Split: ...


class Started(NamedTuple):
    """A split whose download is under way. Its reader closes that, and so does the end of its store's run."""

    split: Split
    download: Download

    @staticmethod
    def of(split: Split, fetcher: Fetcher) -> Started:
        return Started(split, fetcher.open(split.object, *split.bounds))


T = TypeVar("T", bound=HasSplit)


def in_runs(items: Iterable[T], handed_out: int = 0) -> Iterator[list[T]]:
    """Taking an item from `items` starts its download. Small ones go to a reader together, to share a batch.

    Both the runs and the look-ahead start small and grow, so that a query that ends early has fetched little.
    `handed_out` starts them larger.
    """
    started: deque[T] = deque()
    objects_ahead = bytes_ahead = 0

    def next_run() -> list[T]:
        nonlocal handed_out, objects_ahead, bytes_ahead
        run = [started.popleft()]
        size, objects = run[0].split.size, len(run[0].split.parts)
        while started and objects < min(RUN_OBJECTS, handed_out // 2) and size + started[0].split.size <= RUN_BYTES:
            run.append(started.popleft())
            size += run[-1].split.size
            objects += len(run[-1].split.parts)
        handed_out += objects
        objects_ahead -= objects
        bytes_ahead -= min(size, USUAL.read_ahead_bytes)
        return run

    for item in items:
        started.append(item)
        objects_ahead += len(item.split.parts)
        bytes_ahead += min(item.split.size, USUAL.read_ahead_bytes)
        while started and (objects_ahead > min(2 * handed_out, MAX_OBJECTS_AHEAD) or bytes_ahead > MAX_BYTES_AHEAD):
            yield next_run()
    while started:
        yield next_run()


def prefetched(items: Iterable[T], handed_out: int = 0) -> Iterator[T]:
    """The items one by one, with the same look-ahead, for a single reader."""
    return itertools.chain.from_iterable(in_runs(items, handed_out))
