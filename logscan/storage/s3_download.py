"""One object's bytes on their way from S3's event loop to a reader."""

from __future__ import annotations

import asyncio
import queue
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

from logscan.common.channel import Cancelled
from logscan.common.signals import STALL
from logscan.storage import STALL_SECONDS


class S3Download:
    """Chunks pass from the event loop to a reader's thread, at most `read_ahead_bytes` ahead of it."""

    def __init__(self, loop: asyncio.AbstractEventLoop, read_ahead_bytes: int, under_way: set[S3Download]) -> None:
        """It is in `under_way` until it has ended."""
        self._read_ahead_bytes = read_ahead_bytes
        self._loop = loop
        self._chunks: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._delivered = 0
        self._taken = 0
        self._room = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._failure: BaseException | None = None
        self._under_way = under_way
        under_way.add(self)

    def begin(self, fetch: Callable[[S3Download], Coroutine[Any, Any, None]]) -> None:
        """Call it on the loop."""
        if self in self._under_way:
            self._task = self._loop.create_task(self._run(fetch))

    async def _run(self, fetch: Callable[[S3Download], Coroutine[Any, Any, None]]) -> None:
        try:
            await fetch(self)
        except asyncio.CancelledError:
            self._failure = Cancelled()
        except Exception as error:
            self._failure = error
        self._task = None
        self._under_way.discard(self)
        self._chunks.put(None)

    async def deliver(self, chunk: bytes) -> None:
        self._delivered += len(chunk)
        self._chunks.put(chunk)
        while self._delivered - self._taken >= self._read_ahead_bytes:
            self._room.clear()
            await self._room.wait()

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> bytes:
        try:
            chunk = self._chunks.get(timeout=STALL_SECONDS)
        except queue.Empty:
            return STALL
        if chunk is None:
            self._chunks.put(None)
            raise self._failure or StopIteration
        self._taken += len(chunk)
        # Waking the loop is dear, so it is left until half the room is free.
        if 0 < self._read_ahead_bytes // 2 - (self._delivered - self._taken) <= len(chunk) and self._task:
            self._loop.call_soon_threadsafe(self._room.set)
        return chunk

    def close(self) -> None:
        if self in self._under_way:
            self._under_way.discard(self)
            self._failure = Cancelled()
            self._chunks.put(None)
            self._loop.call_soon_threadsafe(lambda: self._task and self._task.cancel())
