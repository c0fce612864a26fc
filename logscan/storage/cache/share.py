"""One query's use of the caches."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import pyarrow as pa

from logscan.storage.cache import Caches

T = TypeVar("T")

_LZ4 = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_COLUMN_OVERHEAD_BYTES = 3072
"""The size of the objects that hold a column's buffers."""
_LEAST_COLUMN_CHARGE = 32 * 1024
"""The least that a column counts for. Storing one takes about as long as scanning this many bytes."""


INTO_ARRAY = "[]."
"""In a reading's names, a dot that enters an array."""


class Reading(NamedTuple):
    """What a scan learnt of a block as a whole. It is stored as an array, in this order."""

    events: int = 0
    formats: Sequence[str] = ()
    misfits: Mapping[str, int] = {}
    names: Sequence[str] = ()
    """The fields of its first events, if it was sampled."""
    time_notes: Sequence[str] = ()
    first_misfit: tuple[str, str, int, int] | None = None
    part_rows: Sequence[int] = ()
    """For a bundle, how many of the rows each of its objects has."""


class CachedColumn(NamedTuple):
    """A field of a block's events, and what the report would say of reading it."""

    values: pa.ChunkedArray
    spellings: Sequence[str]
    not_numbers: int
    raw_size: int = 0
    """The raw size of the block."""
    hidden: Sequence[str] = ()
    """The block's folder fields that hid another value, if this is one of them."""
    reading: Reading = Reading()


class Share:
    """One query's quota of the caches: half of each, its hits included.

    So one large scan cannot flush everything, and when it is repeated it finds its start, and does not evict that to
    make room for its end.

    The query's threads share it. Whoever made it closes it when the query ends, which starts the writing to disk.
    """

    def __init__(self, caches: Caches, uses_disk: bool = True) -> None:
        self._caches = caches
        self._memory = caches.memory
        self._disk = caches.disk if uses_disk and caches.disk.budget else None
        self._memory_left = caches.memory.budget // 2
        self._disk_left = caches.disk.budget // 2 if self._disk else 0
        self._left_to_collect = max(self._memory_left, self._disk_left)
        self._first_seen: set[bytes] = set()
        self._lock = threading.Lock()

    def in_memory(self) -> Share:
        """A new share, with a quota of its own, that leaves the disk cache alone."""
        return Share(self._caches, uses_disk=False)

    def read_only(self) -> Share:
        """Gives up this share's quota, so that it stores nothing more, and returns it."""
        self._memory_left = self._disk_left = 0
        return self

    @property
    def has_room(self) -> bool:
        return self._left_to_collect > 0 and (self._memory_left > 0 or self._disk_left > 0)

    def may_collect(self, size: int, columns: int) -> bool:
        """Whether these columns may be held until their block ends. That memory has a quota too."""
        with self._lock:
            self._left_to_collect -= max(size, columns * _LEAST_COLUMN_CHARGE)
            return self._left_to_collect >= 0

    def has(self, key: bytes) -> bool:
        """Whether either cache has the key."""
        return self.holds(key) or bool(self._disk and self._disk.size_of(key) is not None)

    def holds(self, key: Hashable) -> bool:
        """Whether the memory cache has the key."""
        return self._memory.get(key) is not None

    def was_seen(self, key: bytes, url: str) -> bool:
        """Whether this method has been given the key by an earlier query. It records the key."""
        if key in self._first_seen:
            return False
        if self.has(key):
            return True
        self._first_seen.add(key)
        self._memory.put(key, True, 0, url)
        self.put_bytes(key, url)
        return False

    def remembered(self, key: Hashable, url: str, load: Callable[[], T], size_of: Callable[[T], int]) -> T:
        """The key's value in the memory cache, or else what `load` gives, which is cached if there is room."""
        found: T | None = self._memory.get(key)
        value = load() if found is None else found
        if self._charge(size := size_of(value) + 1, 0) and found is None:
            self._memory.put(key, value, size, url)
        return value

    def column(self, key: bytes, url: str) -> CachedColumn | None:
        column: CachedColumn | None = self._memory.get(key)
        if column:
            size = _size_of(column)
            self._charge(size, size)
            if self._disk:
                self._disk.touch(key)
        elif stored := self.get_bytes(key):
            column = _decoded(stored)
            if self._charge(size := _size_of(column), 0):
                self._memory.put(key, column, size, url)
        return column

    def put_column(self, key: bytes, url: str, column: CachedColumn) -> None:
        size = _size_of(column)
        if is_held := self._charge(size, 0):
            self._memory.put(key, column, size, url)
        if self._disk and self._charge(0, size):
            self._disk.put(key, url, size, partial(_encoded, column), is_held)

    def bytes_among(self, keys: Sequence[bytes]) -> set[bytes]:
        """Those of the keys that `get_bytes` would find."""
        return self._disk.among(keys) if self._disk else set()

    def get_bytes(self, key: bytes) -> bytes | None:
        stored = self._disk.get(key) if self._disk else None
        self._charge(0, len(stored or b""))
        return stored

    def put_bytes(self, key: bytes, url: str, *parts: bytes) -> None:
        if self._disk and self._charge(0, size := sum(map(len, parts))):
            self._disk.put(key, url, size, partial(b"".join, parts))

    def forget_bytes(self, keys: Sequence[bytes]) -> None:
        if self._disk:
            self._disk.forget(keys)

    def close(self) -> None:
        if self._disk:
            self._disk.write_later()

    def _charge(self, memory: int, disk: int) -> bool:
        """Takes bytes from the quotas, and says whether the one that was charged had room."""
        with self._lock:
            self._memory_left -= memory
            self._disk_left -= disk
            return (self._memory_left if memory else self._disk_left) >= 0


def _size_of(column: CachedColumn) -> int:
    return int(column.values.get_total_buffer_size()) + _COLUMN_OVERHEAD_BYTES


class _StoredFacts(NamedTuple):
    """What the disk cache keeps of a column beside its values. It is stored as an array, in this order."""

    spellings: Sequence[str]
    not_numbers: int
    raw_size: int = 0
    hidden: Sequence[str] = ()


def _encoded(column: CachedColumn) -> bytes:
    facts = _StoredFacts(column.spellings, column.not_numbers, column.raw_size, column.hidden)
    metadata = {"seen": json.dumps(facts), "reading": json.dumps(column.reading)}
    table = pa.table([column.values], ["values"], metadata=metadata)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=_LZ4) as writer:
        writer.write_table(table)
    encoded: bytes = sink.getvalue().to_pybytes()
    return encoded


def _decoded(data: bytes) -> CachedColumn:
    table = pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
    facts = _StoredFacts(*json.loads(table.schema.metadata[b"seen"]))
    reading = Reading(*json.loads(table.schema.metadata.get(b"reading", "[]")))
    return CachedColumn(table.column(0), **facts._asdict(), reading=reading)
