"""Finds a source's new objects: often among its latest keys, and now and then among them all."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from logscan.common.errors import NoObjects
from logscan.storage import LogObject

if TYPE_CHECKING:
    from logscan.engine.incremental import JobSource

RECENT_SECONDS = 6 * 3600
"""A folder is polled if it was written this soon before the latest one."""
KEYS_BACK = 500
"""A poll starts this far before a folder's last key, for those that come a little out of order."""
_PAGE_KEYS = 1000


class _RecentFolder(NamedTuple):
    written: float
    """When its newest object was written."""
    keys: list[str]
    """Its last keys, in order."""


class Watcher:
    """Lists one source again and again. One thread uses it, and the source's stop cancels a listing."""

    def __init__(self, source: JobSource, poll_seconds: float, sweep_seconds: float) -> None:
        self.source = source
        self.has_swept = False
        """Whether the last poll listed everything."""
        self.is_empty = False
        self.due = 0.0
        self._poll_seconds = poll_seconds
        self._sweep_seconds = sweep_seconds
        self._sweep_due = 0.0
        self._folders: dict[str, _RecentFolder] = {}

    def poll(self, must_sweep: bool = False) -> list[LogObject]:
        """Lists the objects that may be new, though they need not be. Raises SourceError."""
        started, requests, store = time.monotonic(), self.source.statistics().requests, self.source.store
        self.due = started + self._poll_seconds
        self.has_swept = must_sweep or started >= self._sweep_due
        if self.has_swept:
            self._folders, found = {}, self._objects()
            so_far = self.source.statistics()
            self.is_empty = not (found or so_far.objects_listed)
            if so_far.requests - requests > store.tuning.small_sweep_requests and store.can_list_after:
                self._sweep_due = started + self._sweep_seconds
        else:
            found = self._objects(self._latest())
        self.remember(found)
        # Polling must not take more than a tenth of the time.
        if self._sweep_due <= started:
            self.due = max(self.due, started + min(10 * (time.monotonic() - started), self._sweep_seconds))
        return found

    @property
    def has_recent_folders(self) -> bool:
        """Without any, only a sweep finds anything."""
        return bool(self._folders)

    def requests_an_hour(self, of_a_sweep: int) -> int:
        """About how many requests polling takes, with the folders that are recent now."""
        polls = 3600 / self._poll_seconds
        if not (self._sweep_due and self._folders) or self._poll_seconds >= self._sweep_seconds:
            return round(polls * of_a_sweep)
        return round(polls * len(self._folders) + 3600 / self._sweep_seconds * of_a_sweep)

    def _objects(self, among: Iterator[LogObject] | None = None) -> list[LogObject]:
        try:
            return list(self.source.objects(among))
        except NoObjects:
            return []

    def _latest(self) -> Iterator[LogObject]:
        """The latest objects, by one request for each recent folder. It runs on into the next, such as a new day's."""
        reached = ""
        for folder, seen in sorted(self._folders.items()):
            keys = seen.keys
            if keys[-1] < reached:
                continue
            objects = self.source.store.after(max(reached, keys[0] if len(keys) >= KEYS_BACK else folder))
            while page := list(itertools.islice(objects, _PAGE_KEYS)):
                yield from page
                reached = page[-1].key
                if len(page) < _PAGE_KEYS:
                    return
                if (page[-1].modified or 0) < seen.written and reached > keys[-1]:
                    break
            else:
                return

    def remember(self, found: Sequence[LogObject]) -> None:
        """Polls the folders of these objects from now on, if they are among the latest."""
        folders = self._folders
        for folder, group in itertools.groupby(found, lambda each: each.key[: each.key.rfind("/") + 1]):
            objects, seen = list(group), folders.get(folder, _RecentFolder(0, []))
            folders[folder] = _RecentFolder(
                written=max(seen.written, *(each.modified or 0 for each in objects)),
                keys=sorted({*seen.keys, *(each.key for each in objects)})[-KEYS_BACK:],
            )
        newest = max((seen.written for seen in folders.values()), default=0)
        recent = sorted(folders, key=lambda name: (folders[name].written, name), reverse=True)
        del recent[self.source.store.tuning.recent_folders :]
        self._folders = {name: folders[name] for name in recent if folders[name].written >= newest - RECENT_SECONDS}
