"""The disk cache: one SQLite file, which any number of processes share."""

from __future__ import annotations

import contextlib
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import xxhash

from logscan.common.tuning import Tuning
from logscan.storage.cache.database import CacheDatabase, bytes_in_use, is_from

EXPIRY_SECONDS = 7 * 86400

_ROW_BYTES = 256
# Values have a table of their own, since marking an entry as used would otherwise write its value again.
_SETUP = """
PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL; PRAGMA synchronous = OFF; PRAGMA secure_delete = FAST;
CREATE TABLE IF NOT EXISTS entries (id INTEGER PRIMARY KEY, key UNIQUE, url, size, checksum, written, used);
CREATE TABLE IF NOT EXISTS contents (id INTEGER PRIMARY KEY, value);
CREATE INDEX IF NOT EXISTS by_use ON entries (used);
CREATE INDEX IF NOT EXISTS by_age ON entries (written);
CREATE TRIGGER IF NOT EXISTS forget AFTER DELETE ON entries BEGIN DELETE FROM contents WHERE id = old.id; END;
"""


class _Pending(NamedTuple):
    """An entry that waits to be written. Its value is encoded only then."""

    url: str
    size: int
    value: Callable[[], bytes]
    extra_memory: int


class DiskCache:
    """An LRU cache of bytes, within a budget. Threads may share it, and a failure is only a miss.

    Entries wait in memory, and are written after their query has answered or when too many wait. Writing is never
    cancelled, and the process waits for it before it exits.
    """

    def __init__(self, folder: Path, budget: int, tuning: Tuning) -> None:
        self._tuning = tuning
        self.path = folder / "entries.sqlite"
        self.budget = budget
        self._database = CacheDatabase(self.path, _set_up)
        self._pending: dict[bytes, _Pending] = {}
        self._pending_bytes = 0
        self._used: set[bytes] = set()
        self._lock = self._database.lock
        self._writing = threading.Lock()

    def size_of(self, key: bytes) -> int | None:
        if pending := self._pending.get(key):
            return pending.size
        with self._database.connected() as database:
            for (size,) in database.execute(f"SELECT size FROM entries {_FRESH}", _fresh(key)).fetchall():
                return int(size)
        return None

    def among(self, keys: Sequence[bytes]) -> set[bytes]:
        """Those of a few hundred keys that it has."""
        found = {key for key in keys if key in self._pending}
        with self._database.connected() as database:
            sql = f"SELECT key FROM entries WHERE written >= ? AND key IN ({','.join('?' * len(keys))})"
            found.update(key for (key,) in database.execute(sql, [time.time() - EXPIRY_SECONDS, *keys]))
        return found

    def get(self, key: bytes) -> bytes | None:
        if pending := self._pending.get(key):
            return pending.value()
        rows = []
        with self._database.connected() as database:
            sql = f"SELECT checksum, value FROM entries JOIN contents USING (id) {_FRESH}"
            rows = database.execute(sql, _fresh(key)).fetchall()
        for checksum, value in rows:
            if isinstance(value, bytes) and checksum == _checksum(key, value):
                self.touch(key)
                return value
        return None

    def touch(self, key: bytes) -> None:
        """Counts an entry as used, from the next write on."""
        with self._lock:
            self._used.add(key)

    def put(self, key: bytes, url: str, size: int, value: Callable[[], bytes], is_held: bool = False) -> None:
        """Queues an entry. `is_held` says that the memory cache has the value too, so its waiting costs nothing."""
        extra_memory = 4 * _ROW_BYTES
        if not is_held:
            extra_memory += size
        with self._lock:
            self._pending[key] = _Pending(url, size, value, extra_memory)
            self._pending_bytes += extra_memory
        if self._pending_bytes > self._tuning.cache_pending_bytes:
            self.write(leaving=self._tuning.cache_pending_bytes)

    def forget(self, keys: Sequence[bytes]) -> None:
        self.write()
        with self._database.connected() as database, database:
            database.executemany("DELETE FROM entries WHERE key = ?", [(key,) for key in keys])

    def write_later(self) -> None:
        """Writes what waits, on a thread that the interpreter waits for before it exits."""
        if self._pending or self._used:
            with contextlib.suppress(RuntimeError):  # It is exiting already.
                threading.Thread(target=self.write, name="cache-writer", daemon=False).start()

    def write(self, leaving: int = -1) -> None:
        """Writes what waits until at most `leaving` bytes do, so that a query is held up no longer than it must be."""
        with self._writing:
            with self._lock:
                used, self._used, keys = self._used, set(), list(self._pending)
            group: dict[bytes, tuple[str, bytes]] = {}
            size = 0
            for key in keys:
                if not group and self._pending_bytes <= leaving:
                    break
                pending = self._pending[key]
                group[key] = pending.url, pending.value()
                if (size := size + pending.size) > self._tuning.cache_transaction_bytes:
                    self._store(group, used)
                    group, used, size = {}, set(), 0
            if group or used:
                self._store(group, used)

    def purge(self, prefix: str) -> None:
        with self._writing, self._lock:
            self._pending = {key: entry for key, entry in self._pending.items() if not is_from(entry.url, prefix)}
            self._database.purge(prefix)

    def usage(self) -> tuple[int, int]:
        """The number of entries, and the bytes on disk."""
        self.write()
        return self._database.usage()

    def _store(self, group: dict[bytes, tuple[str, bytes]], used: set[bytes]) -> None:
        now = time.time()
        with self._database.connected() as database, database:
            database.execute("DELETE FROM entries WHERE written < ?", (now - EXPIRY_SECONDS,))
            database.executemany("UPDATE entries SET used = ? WHERE key = ?", [(now, key) for key in used])
            database.executemany("DELETE FROM entries WHERE key = ?", [(key,) for key in group])
            for key, (url, value) in group.items():
                added = database.execute(
                    "INSERT INTO entries (key, url, size, checksum, written, used) "
                    "VALUES (:key, :url, :size, :checksum, :now, :now)",
                    {"key": key, "url": url, "size": len(value), "checksum": _checksum(key, value), "now": now},
                )
                database.execute("INSERT INTO contents (id, value) VALUES (?, ?)", (added.lastrowid, value))
            self._evict(database)
        with self._lock:
            for key in group:
                self._pending_bytes -= self._pending.pop(key).extra_memory
            if not self._pending:
                self._pending_bytes = 0  # An entry that was replaced or purged while it waited is still counted.

    def _evict(self, database: sqlite3.Connection) -> None:
        while (excess := bytes_in_use(database) - self.budget) > 0:
            oldest = database.execute("SELECT id, size FROM entries ORDER BY used, id LIMIT 1000").fetchall()
            if not oldest:
                return
            for number, size in oldest:
                if not database.execute("DELETE FROM entries WHERE id = ?", (number,)).rowcount:
                    raise sqlite3.DatabaseError("an index lists a row that is not there")
                if (excess := excess - size - _ROW_BYTES) <= 0:
                    break


_FRESH = "WHERE key = ? AND written >= ?"


def _set_up(database: sqlite3.Connection) -> None:
    database.executescript(_SETUP)
    with database:
        database.execute("DELETE FROM entries WHERE written < ?", (time.time() - EXPIRY_SECONDS,))


def _fresh(key: bytes) -> tuple[bytes, float]:
    return key, time.time() - EXPIRY_SECONDS


def _checksum(key: bytes, value: bytes) -> bytes:
    return xxhash.xxh3_64_digest(value, seed=int.from_bytes(key[:8]))
