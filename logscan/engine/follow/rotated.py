"""Finds the files that rotation has moved out of a local source, as `app.log.1` is out of `app.log` or `*.log`."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping

from msgspec import structs

from logscan.scanner.follow import Cursor, Log, names
from logscan.scanner.follow.content import hashed
from logscan.scanner.follow.source import Source
from logscan.storage import LogObject, Store, Unreadable


class RotatedFiles:
    """The files beside a source's own that may hold their last lines. One thread uses it."""

    def __init__(self, store: Store) -> None:
        self.found: dict[str, LogObject] = {}
        self._store = store
        self._followed: dict[str, LogObject] = {}
        self._named: set[str] = set()
        """The keys of those found that are named after a followed file, and do not merely have the inode of one."""
        self._old_heads: set[tuple[int, str]] = set()

    def look_beside(self, listed: Mapping[str, LogObject], moved: Iterable[tuple[str, LogObject]]) -> None:
        """Finds them anew, given a whole listing, and the new paths of files that are known to have moved."""
        followed = {**self._followed, **listed}
        by_inode = {each.version: each for each in (*self._followed.values(), *self.found.values())}
        moved = [*moved, *self.found.items()]
        self.found, self._named, self._followed = {}, set(), dict(listed)
        for folder in {key[: key.rfind("/") + 1] for key in followed}:
            for entry in _entries(folder):
                if entry.path in listed:
                    continue
                named = followed.get(folder + names.before_rotation(entry.name))
                if (live := named or by_inode.get(str(entry.inode()))) and (found := self._store.find(entry.path)):
                    self.found[found.key] = structs.replace(found, fields=live.fields)
                    if named:
                        self._named.add(found.key)
                        self._followed.setdefault(named.key, named)
        for path, live in moved:
            is_known = path in listed or path in self.found
            if not is_known and (found := self._store.find(path)) and found.version == live.version:
                self.found[path] = structs.replace(found, fields=live.fields)

    def copies(self, live: LogObject, cursor: Cursor, source: Source) -> list[Log]:
        """The files that start with all that was read of a log which has left its name, the likeliest first.

        They are sought in its folder and those just below, by its name less the extension. A header alone is
        no sign of the log, so then it takes the whole name.
        """
        folder, name = os.path.split(live.key)
        start = os.path.splitext(name)[0] if cursor.events else name
        beside = list(_entries(folder))
        below = (each for entry in beside if entry.is_dir(follow_symlinks=False) for each in _entries(entry.path))
        copies = []
        for entry in itertools.chain(beside, below):
            if not entry.name.startswith(start) or entry.path == live.key:
                continue
            if (found := self._store.find(entry.path)) and (found.modified or 0) >= int(cursor.modified):
                log = source.log(structs.replace(found, fields=live.fields))
                with contextlib.suppress(Unreadable):
                    if log.continues(cursor):
                        copies.append(log)
        return sorted(copies, key=lambda log: (not os.path.basename(log.path).startswith(name), -log.found.size))

    def leave_as_history(self, source: Source) -> None:
        """Says that what those found hold now was never in the source, whatever they come to be called."""
        for found in self.found.values():
            with contextlib.suppress(Unreadable):
                if head := source.log(found).head:
                    self._old_heads.add((len(head), hashed(head)))

    def was_in_source(self, log: Log, since: float) -> bool:
        """Whether a file that continues no known log came and was rotated between two polls."""
        if log.found.key not in self._named or (log.found.modified or 0) < since:
            return False
        try:
            return not any(hashed(log.head[:size]) == digest for size, digest in self._old_heads)
        except Unreadable:
            return True


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        yield from entries
