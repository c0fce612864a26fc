"""Writes events to a destination as row blocks."""

from __future__ import annotations

import io
import re
import time
import uuid
from concurrent.futures import Future, ThreadPoolExecutor

import pyarrow as pa

from logscan.catalog.block_buffer import BlockBuffer
from logscan.errors import SourceError
from logscan.scanner import row_blocks, strings
from logscan.scanner.codecs import compressed
from logscan.scanner.fetcher import Fetcher
from logscan.scanner.meter import Meter
from logscan.scanner.row_blocks import Frame, Origin, SeekTable, Segment, Times
from logscan.scanner.storage import UNFINISHED_PREFIX, Store

BLOCK_BYTES = 4608 * 1024
"""A little over a batch from the scanner, so that one is not split."""
OBJECT_BYTES = 128 * 1024 * 1024
OBJECT_SECONDS = 60
MAX_ORIGINS = 2000
SHARD_OBJECTS = 1000
ABANDONED_SECONDS = 3600
FIRST_OBJECT = f"shard-000000/000000000{row_blocks.SUFFIX}"

_NAME = re.compile(r"shard-\d{6}/(\d{9})" + re.escape(row_blocks.SUFFIX))


class Packer:
    """Objects are numbered in one sequence, and each is made only if its number is free.

    So whoever writes one has seen all before it, and since each says where its events came from, the objects
    themselves are the only record of progress: no crash can leave that at odds with the data.
    """

    def __init__(self, store: Store, threads: int, may_share: bool) -> None:
        """`may_share` if the events have no origin, so that no other writer can have the same."""
        self._store = store
        self._root = store.root.removesuffix("/") + "/" if store.root else ""
        self._threads = threads
        self._may_share = may_share
        self._pool = ThreadPoolExecutor(threads, "logscan-packer")
        self._number = 0
        self._times = Times(None, None, None)
        self._frames: list[tuple[Frame, Future[bytes]]] = []
        self._origins: dict[str, Origin] = {}
        self._raw_size = 0
        self._due = 0.0
        self._block = BlockBuffer()
        self.events = self.objects = self.stored_bytes = 0

    def resume(self) -> list[Origin]:
        """What the destination has, oldest first."""
        found = []
        for file in self._store.under(self._root):
            if name := _NAME.fullmatch(file.key.removeprefix(self._root)):
                found.append(file)
                self._number = int(name[1]) + 1
            elif f"/{UNFINISHED_PREFIX}" in file.key and (file.modified or 0) < time.time() - ABANDONED_SECONDS:
                self._store.delete(file.key)
        origins = []
        for file, table in Fetcher(self._store, None, Meter()).with_tables(
            (file, file) for file in found if not self._may_share
        ):
            if not isinstance(table, SeekTable):
                raise SourceError(
                    f"Cannot tell what {file.url} holds: {table or 'it is damaged'}. "
                    "If it is deleted, what its sources still have may be ingested again."
                )
            origins += table.origins
        return origins

    def add(self, records: pa.Array, seconds: pa.Array, segment: Segment, times: Times) -> None:
        if times != self._times:
            self.write_object()
            self._times = times
        size = len(strings.joined_bytes(records))
        if len(self._block.raw) + size > BLOCK_BYTES:
            self._end_block()
        self._due = self._due or time.monotonic() + OBJECT_SECONDS
        self._block.add(records, seconds, segment)
        self._raw_size += size

    def reached(self, origin: Origin) -> None:
        """Says how far the events added so far go."""
        self._origins[origin.chain] = origin

    def write_if_due(self) -> None:
        is_full = self._raw_size >= OBJECT_BYTES or len(self._origins) >= MAX_ORIGINS
        if is_full or 0 < self._due <= time.monotonic():
            self.write_object()

    def write_object(self) -> None:
        self._end_block()
        frames, origins = self._frames, list(self._origins.values())
        self._frames, self._origins, self._raw_size, self._due = [], {}, 0, 0.0
        if not (frames or origins):
            return
        sized = [frame._replace(size=len(data.result())) for frame, data in frames]
        table = row_blocks.write_table(self._times, sized, origins, uuid.uuid4().hex)
        content = b"".join([table, *(data.result() for _, data in frames)])
        while not self._put(content, table):
            if not self._may_share:
                raise SourceError(f"Another ingest is writing to {self._store.name}. Run this one again after it.")
        self.events += sum(frame.events for frame in sized)
        self.objects += 1
        self.stored_bytes += len(content)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _put(self, content: bytes, table: bytes) -> bool:
        folder = f"{self._root}shard-{self._number // SHARD_OBJECTS:06}/"
        key = f"{folder}{self._number:09}{row_blocks.SUFFIX}"
        self._number += 1
        if self._store.put(key, io.BytesIO(content)):
            return True
        # A request that was sent again after its answer was lost finds its own object in the way.
        there = (file for file in self._store.under(folder) if file.key == key and file.size == len(content))
        return any(self._store.read(file, 0, len(table)) == table for file in there)

    def _end_block(self) -> None:
        if not self._block.events:
            return
        self._frames.append((self._block.frame(self._times), self._pool.submit(compressed, self._block.raw)))
        self._block = BlockBuffer()
        if len(self._frames) > 2 * self._threads:
            self._frames[-2 * self._threads - 1][1].result()  # Reading must not run far ahead of compressing.
