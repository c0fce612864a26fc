"""LRU caches in memory and on disk. Nothing in them is needed: whatever goes wrong there costs only speed."""

from __future__ import annotations

import os
import threading
from collections.abc import Hashable
from typing import Any, NamedTuple

import cachetools
import xxhash

from logscan.common.home import cache_path
from logscan.common.sizes import bytes_in
from logscan.common.tuning import USUAL, Tuning
from logscan.storage.cache.database import is_from
from logscan.storage.cache.disk import DiskCache
from logscan.storage.cache.times import TimeCache

DEFAULT_MEMORY = "256MB"
DEFAULT_DISK = "2GB"
DEFAULT_TIMES = "256MB"

_ENTRY_OVERHEAD_BYTES = 1024


def key_of(*parts: object) -> bytes:
    """A key that is the same in every process for the same parts."""
    return xxhash.xxh3_128_digest(ascii(parts).encode())


class _Entry(NamedTuple):
    value: Any
    size: int
    url: str


class MemoryCache:
    """An LRU cache of Python values, within a budget of bytes. Threads may share it, and must not change a value."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._entries = cachetools.LRUCache[Hashable, _Entry](budget, getsizeof=lambda entry: entry.size)
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            entry = self._entries.get(key)
        return entry.value if entry else None

    def put(self, key: Hashable, value: object, size: int, url: str) -> None:
        if (size := size + _ENTRY_OVERHEAD_BYTES) <= self.budget:
            with self._lock:
                self._entries[key] = _Entry(value, size, url)

    def purge(self, prefix: str) -> None:
        with self._lock:
            for key in [key for key, entry in self._entries.items() if is_from(entry.url, prefix)]:
                del self._entries[key]


class Caches(NamedTuple):
    memory: MemoryCache
    disk: DiskCache
    times: TimeCache
    times_in_memory: TimeCache
    """For sources that are kept off the disk."""

    def purge(self, prefix: str = "") -> None:
        """Forgets all that came from objects whose URLs start so."""
        self.memory.purge(prefix)
        self.disk.purge(prefix)
        self.times.database.purge(prefix)
        self.times_in_memory.database.purge(prefix)

    def times_for(self, uses_disk: bool) -> TimeCache | None:
        cache = self.times if uses_disk and self.disk.budget else self.times_in_memory
        return cache if cache.budget else None


_current: dict[tuple[object, ...], Caches] = {}


def caches(tuning: Tuning = USUAL) -> Caches:
    """The process's caches, which all its sessions share."""
    memory = _budget("LOGSCAN_MEMORY_CACHE", DEFAULT_MEMORY)
    disk = _budget("LOGSCAN_DISK_CACHE", DEFAULT_DISK)
    times = _budget("LOGSCAN_TIME_CACHE", DEFAULT_TIMES)
    folder = cache_path()
    settings = os.getpid(), folder, memory, disk, times, tuning.cache_pending_bytes, tuning.cache_transaction_bytes
    if not (found := _current.get(settings)):
        _current.clear()
        time_caches = TimeCache(folder / "times.sqlite", times), TimeCache(None, min(times, memory // 4))
        found = _current.setdefault(
            settings, Caches(MemoryCache(memory), DiskCache(folder, disk, tuning), *time_caches)
        )
    return found


def _budget(variable: str, default: str) -> int:
    return bytes_in(os.environ.get(variable) or default, variable)
