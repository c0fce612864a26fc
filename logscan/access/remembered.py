"""The times of a source's objects, as earlier queries learnt them while they read."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Sequence

import msgspec

from logscan.scanner.request import READING_VERSION
from logscan.scanner.stretches import Lesson, Stretch, joined
from logscan.storage import LogObject, Store
from logscan.storage.cache.times import Slot, TimeCache
from logscan.storage.options import ReadOptions

_LESSONS_A_WRITE = 5000


class Remembered(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """What is kept of one version of one object. It is stored as an array, in this order."""

    format: str
    """An archive's members may have several, with commas between."""
    whole: Stretch | None
    """All the stretches as one, unless only some ranges of the object have been read."""
    parts: bytes
    """The stretches, if there are several. Most objects are ruled out with no need to decode them."""

    @staticmethod
    def of(format: str, stretches: Sequence[Stretch], is_whole: bool) -> Remembered:
        if is_whole and len(stretches) == 1:
            return Remembered(format, stretches[0], b"")
        return Remembered(format, joined(stretches) if is_whole else None, msgspec.msgpack.encode(stretches))

    @property
    def stretches(self) -> tuple[Stretch, ...]:
        if self.whole and not self.parts:
            return (self.whole,)
        return msgspec.msgpack.decode(self.parts, type=tuple[Stretch, ...])


_DECODER = msgspec.msgpack.Decoder(Remembered)


class RememberedTimes:
    """One run's use of the time cache, for one source. Its threads share it."""

    def __init__(self, cache: TimeCache, store: Store, options: ReadOptions) -> None:
        self._cache = cache
        self._store = store
        self._options = options
        timing = options.time_format, options.time_field, str(options.zone)
        self._reading = ascii((READING_VERSION, options.format_key, *timing))
        self._lessons: list[Lesson] = []
        self._lock = threading.Lock()

    def has_any(self) -> bool:
        return self._cache.has_any(self._store.url.split("*")[0].rstrip("/"))

    def recall(self, objects: Sequence[LogObject]) -> list[Remembered | None]:
        values = self._cache.get([self._slot(found) for found in objects])
        return [_DECODER.decode(value) if value else None for value in values]

    def learn(self, lesson: Lesson) -> None:
        with self._lock:
            self._lessons.append(lesson)
        if len(self._lessons) >= _LESSONS_A_WRITE:
            self.write()

    def write(self) -> None:
        """Keeps what has been learnt, but for objects that have changed since they were listed."""
        with self._lock:
            by_object: dict[LogObject, list[Lesson]] = defaultdict(list)
            for lesson in self._lessons:
                by_object[lesson.object].append(lesson)
            self._lessons = []
            if entries := [
                (self._slot(found), found.url, msgspec.msgpack.encode(self._merged(found, by_object[found])))
                for found in self._store.unchanged([*by_object])
            ]:
                self._cache.put(entries)

    def _merged(self, found: LogObject, lessons: list[Lesson]) -> Remembered:
        for lesson in lessons:
            if lesson.is_whole:
                return Remembered.of(lesson.format, lesson.stretches, is_whole=True)
        (earlier,) = self.recall([found])
        given = [*(earlier.stretches if earlier else ()), *(each for lesson in lessons for each in lesson.stretches)]
        stretches: list[Stretch] = []
        for stretch in sorted(given, key=lambda stretch: stretch.start):
            if not stretches or stretch.start >= stretches[-1].end:
                stretches.append(stretch)
        is_whole = sum(stretch.size for stretch in stretches) == found.size
        return Remembered.of(lessons[0].format, stretches, is_whole)

    def _slot(self, found: LogObject) -> Slot:
        """An object's dates give a year to times that have none, and a folder may be named as the time field."""
        shaping = "".join(map(ascii, self._options.shaping(found)))
        return Slot.of(
            f"{found.url}\0{self._reading}{shaping}", f"{found.stamp} {int(found.modified or 0)} {found.fields}"
        )
