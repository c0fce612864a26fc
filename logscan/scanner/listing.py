"""A source's objects, listed afresh for each query and handed over while the listing goes on."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator

from logscan.channel import Channel, Stop
from logscan.errors import SourceError
from logscan.scanner.meter import Meter, Timed, Work
from logscan.scanner.storage import LogObject, Store

MAX_OBJECTS_AHEAD = 50_000


class Listing:
    def __init__(self, store: Store, meter: Meter, passes: int) -> None:
        self._store = store
        self._meter = meter
        self._passes = passes
        self._lock = threading.Lock()
        self._whole: list[LogObject] | None = None

    def objects(self, stop: Stop) -> Iterable[LogObject]:
        """The objects that have bytes, in key order. Several passes over the source all see one listing."""
        if self._passes > 1:
            with self._lock:
                if self._whole is None:
                    self._whole = [self._store.keep(log_object) for log_object in self._list()]
                return self._whole
        ahead = Channel[LogObject](MAX_OBJECTS_AHEAD, stop)
        ahead.fill_from(self._list, lambda _: 1, "logscan-lister")
        return ahead

    def _list(self) -> Iterator[LogObject]:
        found = False
        for log_object in (listed := Timed(self._store.list())):
            found = True
            self._meter.work["list"] = Work(seconds=listed.seconds)
            self._meter.add(objects_listed=1, bytes_listed=log_object.size * self._passes)
            if not log_object.is_empty:
                yield log_object
        self._meter.listing_done = True
        if not found:
            raise SourceError(f"There are no objects in {self._store.name}. Check the path, which is case-sensitive.")
