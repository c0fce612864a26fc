"""Polls one source for the objects that have changed."""

from __future__ import annotations

import time
from collections.abc import Sequence

from logscan.common.errors import NoSuchPath
from logscan.engine.follow.glance import Glance
from logscan.engine.follow.held import HeldFiles
from logscan.engine.follow.rotated import RotatedFiles
from logscan.engine.incremental import JobSource, Watcher
from logscan.storage import LogObject, Store
from logscan.storage.listing import Selector, why_no_log
from logscan.storage.members import AwaitedMembers
from logscan.storage.options import ReadOptions


class Poller:
    """A job's Watcher, with a memory of what it found. One thread uses it."""

    def __init__(
        self,
        source: JobSource,
        options: ReadOptions,
        select: Selector | None,
        seconds: float,
        members: Sequence[Store] = (),
    ) -> None:
        """`members` are local paths to list in place of the source."""
        self.watcher = Watcher(source, seconds, source.store.tuning.sweep_seconds)
        self.rotated = RotatedFiles(source.store)
        self.held = HeldFiles(source.store)
        self.departed: list[LogObject] = []
        """The held files that the last poll missed under their names, as they last were."""
        self.emptied: list[LogObject] = []
        """The files that once had lines, and that the last poll found empty."""
        self.due = 0.0
        self.missing: dict[Store, NoSuchPath] = {}
        """The local paths that were not there at the last sweep."""
        self.listed: dict[str, LogObject] = {}
        """The source's logs at the last sweep, with the empty ones and those that are too old to read."""
        self.known: dict[str, LogObject] = {}
        """The objects that polls have given, as they last were."""
        self.gone: dict[str, float] = {}
        """When each of those was first missed."""
        self._store = source.store
        self._options = options
        self._select = select
        self.seconds = seconds
        self._glance: Glance | None = None
        self._swept_at = self._sweep_due = 0.0
        self._roots = [store.root for store in members or [source.store]]
        source.members = self._members = AwaitedMembers(members) if members else None
        source.select = self._noting

    def poll(self) -> list[LogObject]:
        """The objects that are new, or other than they were. Raises SourceError."""
        self.due = time.monotonic() + self.seconds
        self.departed, self.emptied = [], []
        found = self._remote() if self._store.is_remote else self._local()
        changed = [each for each in found if not each.is_empty and self.known.get(each.key) != each]
        self.known.update((each.key, each) for each in changed)
        return changed

    def _remote(self) -> list[LogObject]:
        self.listed = {}
        try:
            found = self.watcher.poll(must_sweep=not self.watcher.has_recent_folders)
        finally:
            self.due = self.watcher.due
        if self.watcher.has_swept:
            self._miss_all_but(found)
            if not found:  # The next object is likely to come beside those that are too old to read.
                self.watcher.remember(list(self.listed.values()))
        return found

    def _local(self) -> list[LogObject]:
        if time.monotonic() < self._sweep_due:
            files = [*self.listed.values(), *self.rotated.found.values()]
            self._glance = self._glance or Glance(self._store, self._roots, files, self._swept_at)
            grown = self._glance.grown()
            if not self._glance.needs_listing or time.monotonic() < self.watcher.due - self.seconds:
                return grown
        started, self._swept_at = time.monotonic(), time.time()
        self.listed, self._glance, self.missing = {}, None, {}
        try:
            found = self.watcher.poll()
            self.missing = self._members.missing if self._members else {}
        except NoSuchPath as error:
            found, self.missing = [], {self._store: error}
        # A file that came just after the last listing may have been passed over as another's.
        for key in self.rotated.found.keys() & self.listed.keys():
            self.known.pop(key, None)
        self.rotated.look_beside(self.listed, self.held.whereabouts())
        self.departed = self.held.missing_from(self.listed | self.rotated.found)
        self.emptied = [each for key, each in self.listed.items() if each.is_empty and key in self.known]
        found += self.rotated.found.values()
        self._miss_all_but(found)
        self._sweep_due = started + (time.monotonic() - started) / self._store.tuning.local_sweep_share
        return found

    def _miss_all_but(self, found: Sequence[LogObject]) -> None:
        missed = self.known.keys() - {each.key for each in found} - self.listed.keys()
        self.gone = {key: self.gone.get(key, time.monotonic()) for key in missed}

    def _noting(self, objects: Sequence[LogObject]) -> Sequence[bool]:
        kept = self._select(objects) if self._select else [True] * len(objects)
        for each, is_kept in zip(objects, kept, strict=True):
            if is_kept and each.url and not why_no_log(each, self._options):
                self.listed[each.key] = each
        return kept
