"""Holds a local source's latest files open, so that one that is moved away or deleted can be read to its end."""

from __future__ import annotations

import contextlib
import heapq
import math
import os
import resource
from collections.abc import Iterable, Iterator, Mapping

from msgspec import structs

from logscan.storage import LogObject, Store
from logscan.storage.local import LocalStore


class HeldFiles:
    """One thread uses it."""

    def __init__(self, store: Store) -> None:
        self._descriptors: dict[tuple[str, str], int] = {}
        self._lent = store.held if isinstance(store, LocalStore) else {}
        self._files: dict[tuple[str, str], LogObject] = {}
        allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._most = store.tuning.held_files
        self._last_descriptor = allowed // 2 if allowed > 0 else math.inf
        """The rest are left for reading, however many sources there are."""

    def hold(self, files: Iterable[LogObject]) -> None:
        """Keeps those that were written last, of these and the ones that it has."""
        files_by_place = self._files | {(each.key, each.version): each for each in files if not each.unreadable}
        latest = heapq.nlargest(self._most, files_by_place, key=lambda place: files_by_place[place].modified or 0)
        for place in self._files.keys() - set(latest):
            self.release(self._files[place])
        for place in latest:
            if place in self._descriptors or self._open(*place):
                self._files[place] = files_by_place[place]

    def missing_from(self, present: Mapping[str, LogObject]) -> list[LogObject]:
        """The held files that no longer have their names, as they last were."""
        places = {(key, each.version) for key, each in present.items()}
        return [each for place, each in self._files.items() if place not in places]

    def whereabouts(self) -> Iterator[tuple[str, LogObject]]:
        """The new path of each file that has moved, on a system that tells."""
        for place, found in self._files.items():
            with contextlib.suppress(OSError):
                path = os.readlink(f"/proc/self/fd/{self._descriptors[place]}")
                if path != found.key and path != os.path.realpath(found.key):
                    yield path, found

    def has_later_name(self, found: LogObject) -> bool:
        """Whether the file has since been held under another name, as when it moved during a listing."""
        return next(key for key, version in reversed(self._files) if version == found.version) != found.key

    def is_deleted(self, found: LogObject) -> bool:
        return not os.fstat(self._descriptors[found.key, found.version]).st_nlink

    def __contains__(self, found: LogObject) -> bool:
        return (found.key, found.version) in self._files

    def reopened(self, found: LogObject) -> LogObject:
        """The file as it is now. Until it is released the store reads it, whatever has come to have its name."""
        descriptor = self._lent[found.key, found.version] = self._descriptors[found.key, found.version]
        status = os.fstat(descriptor)
        return structs.replace(found, size=status.st_size, modified=status.st_mtime, stamp="")

    def release(self, found: LogObject) -> None:
        if self._files.pop((found.key, found.version), None):
            self._lent.pop((found.key, found.version), None)
            os.close(self._descriptors.pop((found.key, found.version)))

    def close(self) -> None:
        for found in list(self._files.values()):
            self.release(found)

    def _open(self, key: str, version: str) -> bool:
        try:
            descriptor = os.open(key, os.O_RDONLY | os.O_NONBLOCK)
        except OSError:
            return False
        if descriptor > self._last_descriptor or str(os.fstat(descriptor).st_ino) != version:
            os.close(descriptor)
            return False
        self._descriptors[key, version] = descriptor
        return True
