"""Where objects' remembered times are kept: a file of their own, so that columns and stored bytes cannot evict them."""

from __future__ import annotations

import itertools
import sqlite3
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import xxhash

from logscan.storage.cache.database import CacheDatabase, bytes_in_use

KEYS_A_LOOKUP = 200
"""Larger pages live long enough to make Python's collector walk the whole heap."""

_ROW_BYTES = 64
_SETUP = """
PRAGMA auto_vacuum = FULL; PRAGMA synchronous = OFF; PRAGMA secure_delete = FAST; PRAGMA cache_size = -32000;
CREATE TABLE IF NOT EXISTS entries (id INTEGER PRIMARY KEY, url, value, used);
CREATE INDEX IF NOT EXISTS by_use ON entries (used);
"""


class Slot(NamedTuple):
    """An object's place in the cache. Its next version takes the same one."""

    id: int
    version: int

    @staticmethod
    def of(name: str, version: str) -> Slot:
        name_hash = xxhash.xxh3_64_intdigest(name.encode(errors="replace"))
        return Slot(name_hash >> 1, xxhash.xxh3_64_intdigest(version.encode(errors="replace"), name_hash))


class TimeCache:
    """An LRU cache of a few bytes for each object, within a budget. Threads may share it, and a failure is a miss."""

    def __init__(self, path: Path | None, budget: int) -> None:
        self.budget = budget
        self.database = CacheDatabase(path, _set_up)

    def get(self, slots: Sequence[Slot]) -> list[bytes | None]:
        """The values of at most KEYS_A_LOOKUP objects."""
        ids, found = [slot.id for slot in slots], {}
        if self.database.exists:
            with self.database.connected() as database:
                # They come as one row, since SQLite lets go of Python's lock at each, and the lister then takes it.
                among, today = f"id IN ({','.join('?' * len(ids))})", _today()
                sql = f"SELECT group_concat(id || ',' || hex(value)), min(used) FROM entries WHERE {among}"
                ((joined, least_used),) = database.execute(sql, ids).fetchall()
                cells = joined.split(",") if joined else []
                found = dict(zip(map(int, cells[::2]), map(bytes.fromhex, cells[1::2]), strict=True))
                # Use is counted in days, so that most look-ups write nothing.
                if joined and least_used != today:
                    with database:
                        database.execute(f"UPDATE entries SET used = {today} WHERE {among}", ids)
        return [_checked(slot, found.get(slot.id, b"")) for slot in slots]

    def put(self, entries: Iterable[tuple[Slot, str, bytes]]) -> None:
        """Stores each value, with its object's URL."""
        today = _today()
        rows = [(slot.id, url, _checksum(slot, value) + value, today) for slot, url, value in entries]
        with self.database.connected() as database, database:
            for start in range(0, len(rows), KEYS_A_LOOKUP):  # SQLite lets go of Python's lock at each statement.
                some = rows[start : start + KEYS_A_LOOKUP]
                sql = f"REPLACE INTO entries (id, url, value, used) VALUES {','.join(['(?, ?, ?, ?)'] * len(some))}"
                database.execute(sql, [*itertools.chain.from_iterable(some)])
            self._evict(database)

    def has_any(self, prefix: str) -> bool:
        """Whether it has an object whose URL starts so."""
        if self.database.exists:
            with self.database.connected() as database:
                sql = "SELECT 1 FROM entries WHERE substr(url, 1, length(?1)) = ?1 LIMIT 1"
                return bool(database.execute(sql, (prefix,)).fetchall())
        return False

    def _evict(self, database: sqlite3.Connection) -> None:
        while (excess := bytes_in_use(database) - self.budget) > 0:
            sql = "DELETE FROM entries WHERE id IN (SELECT id FROM entries ORDER BY used LIMIT ?)"
            if not database.execute(sql, (1 + excess // (4 * _ROW_BYTES),)).rowcount:
                return


def _set_up(database: sqlite3.Connection) -> None:
    database.executescript(_SETUP)


def _today() -> int:
    return int(time.time()) // 86400


def _checksum(slot: Slot, value: bytes) -> bytes:
    """It covers the version, so the value of another one fails it."""
    return xxhash.xxh3_64_digest(value, slot.version)


def _checked(slot: Slot, stored: bytes) -> bytes | None:
    checksum, value = stored[:8], stored[8:]
    return value if checksum == _checksum(slot, value) else None
