"""Tells whether local files have changed, at a small part of the cost of listing them again."""

from __future__ import annotations

import contextlib
import itertools
import os
import time
from collections.abc import Iterable, Iterator

from msgspec import structs

from logscan.storage import LogObject, Store

_LATELY_SECONDS = 600
_NEW_FOLDER_SECONDS = 86400
_CLOCK_TICK_SECONDS = 0.02


class Glance:
    """Watches the files of one listing, and their folders. Those that changed lately are looked at every time."""

    def __init__(self, store: Store, roots: Iterable[str], files: Iterable[LogObject], listed_at: float) -> None:
        """`listed_at` is when the listing began."""
        self.needs_listing = False
        """Whether something has happened besides a file's growing."""
        self._store = store
        self._since = listed_at - _CLOCK_TICK_SECONDS
        self._files = {each.key: each for each in files if not each.unreadable}
        changed = {key: each.changed or 0 for key, each in self._files.items()}
        changed |= {folder: _changed_at(folder) for folder in _folders(roots, self._files)}
        self._busy = {path for path, when in changed.items() if when > listed_at - _LATELY_SECONDS}
        # A folder of thousands of fresh files must not make every poll long either.
        if len(self._busy) > store.tuning.glanced_files // 4:
            self._busy = set(sorted(self._busy, key=changed.__getitem__)[-(store.tuning.glanced_files // 4) :])
        self._in_turn = itertools.cycle(changed)
        self._at_once = min(len(changed), store.tuning.glanced_files)

    def grown(self) -> list[LogObject]:
        """The files that have grown since they were last given, as they are now."""
        grown = []
        for path in self._busy.union(itertools.islice(self._in_turn, self._at_once)):
            if not (before := self._files.get(path)):
                self.needs_listing |= _changed_at(path) >= self._since
            elif not self._store.is_unchanged(before):
                now = self._store.find(path)
                if now and now.version == before.version and now.size > before.size:
                    self._files[path] = structs.replace(now, fields=before.fields, folder_dates=before.folder_dates)
                    self._busy.add(path)
                    grown.append(self._files[path])
                else:
                    self.needs_listing = True
        return grown


def _folders(roots: Iterable[str], files: Iterable[str]) -> set[str]:
    """The folders on the way from the roots to these files, and those in which the next may come."""
    folders = set()
    for root in roots:
        top = root.rstrip("/")
        while top and not os.path.isdir(top):
            top = top.rpartition("/")[0]
        folders.add(f"{top}/")
    for path in files:
        while (path := path.rpartition("/")[0]) and f"{path}/" not in folders:
            folders.add(f"{path}/")
    waiting = list(folders)
    while waiting:
        for below in set(_subfolders(waiting.pop())) - folders:
            folders.add(below)
            if _changed_at(below) > time.time() - _NEW_FOLDER_SECONDS:
                waiting.append(below)
    return folders


def _subfolders(folder: str) -> Iterator[str]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        yield from (f"{entry.path}/" for entry in entries if entry.is_dir(follow_symlinks=False))


def _changed_at(path: str) -> float:
    try:
        return os.stat(path).st_ctime
    except OSError:
        return time.time()
