"""A SQLite file that holds nothing needed, so that any failure may pass as a miss."""

from __future__ import annotations

import contextlib
import sqlite3
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from logscan.common.home import made_private

_FAILURES = (sqlite3.Error, OSError, ValueError, TypeError)  # Damage can give a column any type.
_NO_DAMAGE = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)

ANY_ENDING = "*"
"""It ends the URL of an entry that came from several objects, after the start that theirs share."""


def is_from(url: str, prefix: str) -> bool:
    """Whether an entry with this URL may hold something of an object whose own starts so."""
    return url.startswith(prefix) or (url.endswith(ANY_ENDING) and prefix.startswith(url[:-1]))


class CacheDatabase:
    """Any number of threads and processes may share the file. With no path, it is in this process's memory."""

    def __init__(self, path: Path | None, set_up: Callable[[sqlite3.Connection], None]) -> None:
        self.lock = threading.RLock()
        self._path = path
        self._set_up = set_up
        self._connection: sqlite3.Connection | None = None
        self._file: int | None = None

    @property
    def exists(self) -> bool:
        return self._path.exists() if self._path else self._connection is not None

    @contextlib.contextmanager
    def connected(self) -> Iterator[sqlite3.Connection]:
        """The connection, under the lock. Any failure ends the block quietly, and a damaged file is removed."""
        with self.lock:
            database = None
            try:
                database = self._connect()
            except _FAILURES as error:
                self._recover(error)
            try:
                yield database or sqlite3.connect(":memory:")  # That has no tables, so the block fails as it should.
            except _FAILURES as error:
                if database:
                    self._recover(error)

    def purge(self, prefix: str) -> None:
        """Deletes the rows of the table `entries` that `is_from` would pick."""
        with self.lock:
            if prefix and self.exists:
                with self.connected() as database, database:
                    database.create_function("is_from", 2, is_from)
                    database.execute("DELETE FROM entries WHERE is_from(url, ?)", (prefix,))
                    return
            self._remove()  # Also if the entries could not be picked out, since they must not stay.

    def usage(self) -> tuple[int, int]:
        """The number of rows in `entries`, and the bytes on disk."""
        if self._path and self._path.exists():
            with self.connected() as database:
                ((entries,),) = database.execute("SELECT count(*) FROM entries").fetchall()
                return entries, self._path.stat().st_size
        return 0, 0

    def _connect(self) -> sqlite3.Connection:
        # Another process may have cleared the cache, and what it removed must not be read again.
        if self._connection and self._file == self._inode():
            return self._connection
        self._close()
        if self._path:
            made_private(self._path.parent)
            if not self._path.exists():
                self._path.touch(0o600)
        self._connection = database = sqlite3.connect(self._path or ":memory:", timeout=2, check_same_thread=False)
        self._set_up(database)
        self._file = self._inode()
        return database

    def _recover(self, error: Exception) -> None:
        if not isinstance(error, OSError) and getattr(error, "sqlite_errorcode", 0) & 0xFF not in _NO_DAMAGE:
            with contextlib.suppress(OSError):
                self._remove()

    def _remove(self) -> None:
        self._close()
        if self._path:
            for suffix in ("", "-journal"):
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)

    def _close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._file = None

    def _inode(self) -> int:
        try:
            return self._path.stat().st_ino if self._path else -1
        except FileNotFoundError:
            return -1


def bytes_in_use(database: sqlite3.Connection) -> int:
    ((size,),) = database.execute(
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    ).fetchall()
    return int(size)
