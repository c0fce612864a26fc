"""How far each log has been read. docs/storage.md describes a stored cursor."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator

import msgspec

from logscan.scanner.follow.names import Name
from logscan.scanner.sealed import Count

FOR_EVER = -1.0
"""The `due` of a last event that only more bytes can end."""

_MAX_DISPLACED = 8
_MAX_ALIKE = 32


class Records(msgspec.Struct, frozen=True):
    """What the first version of ingest kept of a log: its events as row blocks store them, and not its raw bytes."""

    events: Count
    digest: str
    last_size: Count
    last_digest: str


class Cursor(msgspec.Struct, frozen=True, omit_defaults=True):
    """How far one log has been read, and what it is recognised by."""

    name: Name
    stamp: str = ""
    """The digest of the object's version, if all of that was looked at."""
    log: str = ""
    """An id that a log keeps as it grows and moves. With none, the cursor says only that the stamp has nothing new."""
    version: str = ""
    """The digest of its inode or ETag."""
    modified: float = 0
    end: Count = 0
    """How many raw bytes were read. `head`, `tail` and `crc` are their fingerprint."""
    head: str = ""
    tail: str = ""
    crc: int = 0
    taken: Count = 0
    """The position before which events have been taken."""
    seam: Count = 0
    """The last position at which an event was taken to end. What follows is no part of it."""
    due: float = 0
    """When the last event will count as whole, if it was held back."""
    events: Count = 0
    sample: str = ""
    """The hashes of a few events, as `samples` keeps them."""
    is_copy: bool = False
    """Whether its events were taken from another log."""
    records: Records | None = None


class Cursors:
    """Some logs' cursors, with no lock of their own.

    A name has one current cursor, and a few displaced ones whose logs may turn up elsewhere.
    """

    def __init__(self, cursors: Iterable[Cursor] = ()) -> None:
        """`cursors` come oldest first."""
        self._current: dict[str, Cursor] = {}
        self._displaced: dict[str, list[Cursor]] = {}
        self._by_log: dict[str, Cursor] = {}
        self._by_key: dict[str, dict[str, Cursor]] = defaultdict(dict)
        for cursor in cursors:
            self.add(cursor)

    def __iter__(self) -> Iterator[Cursor]:
        """The cursors, in an order that gives the same state when they are added again."""
        return itertools.chain(*self._displaced.values(), self._current.values())

    def __bool__(self) -> bool:
        return bool(self._current)

    def current(self, name: str) -> Cursor | None:
        """The current cursor of a name, given as its `Name.own`."""
        return self._current.get(name)

    def with_stem(self, stem: str) -> list[Cursor]:
        return self._with_key(stem, None)

    def alike(self, digest: str) -> list[Cursor]:
        """The latest few cursors that have this version or head."""
        return self._with_key(digest, _MAX_ALIKE)

    def add(self, cursor: Cursor) -> None:
        """Adds a cursor, in place of the earlier one of its log."""
        if earlier := self._by_log.get(cursor.log):
            self.forget(earlier)
        name = cursor.name.own
        if (before := self._current.get(name)) and before.log:
            displaced = self._displaced.setdefault(name, [])
            displaced.append(before)
            if len(displaced) > _MAX_DISPLACED:
                self.forget(displaced[0])
        self._current[name] = cursor
        if cursor.log:
            self._by_log[cursor.log] = cursor
            for key in _keys_of(cursor):
                self._by_key[key][cursor.log] = cursor

    def forget_names(self, names: Container[str]) -> None:
        """Drops every cursor under these names, given as their `Name.own`."""
        vars(self).update(vars(Cursors(cursor for cursor in self if cursor.name.own not in names)))

    def forget(self, cursor: Cursor) -> None:
        name = cursor.name.own
        del self._by_log[cursor.log]
        for key in _keys_of(cursor):
            del self._by_key[key][cursor.log]
            if not self._by_key[key]:
                del self._by_key[key]
        if cursor in self._displaced.get(name, ()):
            self._displaced[name].remove(cursor)
        else:
            # The name may still be there, beside its compressed copy, or get an edited one.
            self._current[name] = Cursor(cursor.name, cursor.stamp, sample=cursor.sample)

    def _with_key(self, key: str, most: int | None) -> list[Cursor]:
        """The cursors that have this stem, version or head, newest first."""
        return list(itertools.islice(reversed(self._by_key.get(key, {}).values()), most))


def _keys_of(cursor: Cursor) -> set[str]:
    return {cursor.name.stem, cursor.version, cursor.head} - {""}
