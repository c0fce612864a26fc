"""Turns a listing into runs of blocks whose downloads are already under way."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from logscan.scanner.storage import READ_AHEAD_BYTES, Download, LogObject, Store

MAX_OBJECTS_AHEAD = 64
MAX_BYTES_AHEAD = 16 * 1024 * 1024
RUN_OBJECTS = 32
RUN_BYTES = 1024 * 1024


@dataclass(frozen=True)
class Block:
    """The unit of reading: whole events from one version of one object. `number` is its place in key order."""

    number: int
    object: LogObject
    download: Download


def runs_of_blocks(store: Store, objects: Iterable[LogObject]) -> Iterator[list[Block]]:
    """Small objects go to a reader together, to share a batch.

    Both the runs and the look-ahead start small and grow, so that a query that ends early has fetched little.
    """
    opened: deque[Block] = deque()
    handed_out = 0

    def next_run() -> list[Block]:
        nonlocal handed_out
        run = [opened.popleft()]
        size = run[0].object.size
        while opened and len(run) < min(RUN_OBJECTS, handed_out // 2) and size + opened[0].object.size <= RUN_BYTES:
            run.append(opened.popleft())
            size += run[-1].object.size
        handed_out += len(run)
        return run

    def is_full() -> bool:
        ahead = sum(min(block.object.size, READ_AHEAD_BYTES) for block in opened)
        return len(opened) > min(2 * handed_out, MAX_OBJECTS_AHEAD) or ahead > MAX_BYTES_AHEAD

    for number, log_object in enumerate(objects):
        opened.append(Block(number, log_object, store.open(log_object)))
        while opened and is_full():
            yield next_run()
    while opened:
        yield next_run()
