"""A source's objects, listed afresh for each query and handed over while the listing goes on."""

from __future__ import annotations

import bisect
import contextlib
import itertools
import math
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

from msgspec import structs

from logscan.common.diagnostics import Diagnostics
from logscan.common.errors import NoObjects
from logscan.common.statistics import Statistics, Timed
from logscan.common.times import ALL_TIME, NANOS, Period
from logscan.storage import INDEX_FOLDER, JOBS_FOLDER, UNFINISHED_PREFIX, LogObject, Store, key_template
from logscan.storage.key_template import KeyTemplate
from logscan.storage.listed import ListedStore
from logscan.storage.members import Members
from logscan.storage.options import ReadOptions

BY_FILTER = "by a filter on folders or __source__"
LISTING_THREADS = 16
EARLY_SECONDS, LATE_SECONDS = 2 * 3600, 24 * 3600
"""How long before and after its time an event may be filed in a dated folder, unless the user says."""
WRITTEN_WITHIN_SECONDS = 86400
"""No event is taken to be later than this after its object was last written, unless the slack is greater."""

T = TypeVar("T")
Selector = Callable[[Sequence[LogObject]], Sequence[bool]]
"""Says which objects may hold rows, from their folder fields and URLs. A folder is asked about with no URL."""

_OWN_FILES = re.compile(f"/(?:{INDEX_FOLDER}/|{JOBS_FOLDER}/|{re.escape(UNFINISHED_PREFIX)})")
_PAGE = 1000
_TIMED_SECONDS = 0.0005
"""Less waits to be added to the statistics with more, since adding takes as long as listing."""
_TEMPLATE_SAMPLE = 2000
_ANY_TIME = -math.inf, math.inf

_Place = tuple[str | LogObject, dict[str, str]]
"""A folder or an object, and the values that the template's placeholders have in its key."""


class Shelf(NamedTuple):
    """The folders of one date, still unlisted."""

    times: tuple[float, float]
    """The least and greatest time that their events are taken to have."""
    objects: Callable[[], Iterator[tuple[int, LogObject]]]
    """Lists them, once. Each object has a number, and those of all the shelves are in key order."""


class Listing:
    def __init__(
        self,
        store: Store | ListedStore,
        template: KeyTemplate | None,
        options: ReadOptions,
        periods: Sequence[Period],
        diagnostics: Diagnostics,
        on_listed: Callable[[], None] = lambda: None,
    ) -> None:
        """There is a period for each pass over the source. `on_listed` is called when the last has had every object."""
        self._store = store
        self._template = template
        self._options = options
        self._diagnostics = diagnostics
        self._on_listed = on_listed
        self._periods = periods
        self._slack = (EARLY_SECONDS, LATE_SECONDS) if options.slack is None else (options.slack, options.slack)
        self._lock = threading.Lock()
        self._whole: list[LogObject] | None = None
        self._passes_listed = 0
        self.has_pruned = False
        self.members: Members | None = None
        """What is listed in place of the store. It has checked that they exist."""
        self.is_anothers: Callable[[LogObject], bool] | None = None
        """Whether an earlier source of the same table has the object."""
        self.gap: Period | None = None
        """A time in which no pass wants any event."""
        self._first_urls: list[str] = []
        self.too_old: Sequence[LogObject] = ()
        """The first and last written of the objects that were skipped for their dates."""

    def worth_reading(self, period: Period, select: Selector | None, statistics: Statistics) -> Iterator[LogObject]:
        """One pass's objects, in key order. All passes see one listing."""
        listed: Iterable[LogObject] = self._list(select, statistics)
        if len(self._periods) > 1:
            with self._lock:
                if self._whole is None:
                    assert isinstance(self._store, Store)
                    self._whole = [self._store.keep(log_object) for log_object in self._list(None, statistics)]
                listed = self._whole
        yield from self._worth_reading(listed, period, select, statistics)
        with self._lock:
            self._passes_listed += 1
            if self._passes_listed >= len(self._periods):
                self._on_listed()

    def shelves(self, period: Period, select: Selector | None, statistics: Statistics) -> list[Shelf]:
        """The same objects, for a pass that takes them by date and may never need most dates listed.

        Local folders are listed together, since a link in one may lead to another.
        """
        template = self._template
        is_remote = isinstance(self._store, Store) and self._store.is_remote
        if not (template and template.dated_depth and is_remote) or len(self._periods) > 1:
            return [Shelf(_ANY_TIME, lambda: enumerate(self.worth_reading(period, select, statistics)))]
        with ThreadPoolExecutor(LISTING_THREADS, "logscan-lister") as pool:
            days = self._walk([(self._store.root, {})], template.segments[: template.dated_depth], select, pool)
        keys, by_date = [_key_of(place) for place, _ in days], defaultdict(list)
        for place, values in days:
            by_date[key_template.span_of(values)].append((place, values))

        def objects(dates: tuple[float, float] | None) -> Iterator[tuple[int, LogObject]]:
            below = self._expand(by_date.pop(dates), template.segments[template.dated_depth :], select)
            listed = self._worth_reading(self._own(below, statistics), period, select, statistics)
            for serial, found in enumerate(listed):
                yield (bisect.bisect_right(keys, found.key) << 32) + serial, found
            if not by_date:
                self._end_listing()
                self._on_listed()

        if not days:
            self._end_listing()
        return [Shelf(self._times_in_folder(dates), partial(objects, dates)) for dates in by_date]

    def everything(self) -> Iterator[LogObject]:
        """The logs that the source names, of any time. They are listed anew, and not counted."""
        again = Listing(self._store, self._template, self._options, [ALL_TIME], Diagnostics())
        again.members = self.members and self.members.again()
        with contextlib.suppress(NoObjects):
            yield from again.worth_reading(ALL_TIME, None, Statistics())

    def assumed_times(self, log_object: LogObject) -> tuple[float, float]:
        """The least and greatest time that its events are taken to have, by its own date and its folder's."""
        least, greatest = self._times_in_folder(log_object.folder_dates)
        return least, min(greatest, self._latest_by_date(log_object))

    def note_skipped_folders(self) -> None:
        early, late = (f"{seconds / 3600:.3g} h" for seconds in self._slack)
        self._diagnostics.note(
            f"Folders were skipped by their dates, assuming that no event is filed over {late} after its time or "
            f"{early} before it. --slack changes that."
        )

    def _worth_reading(
        self, listed: Iterable[LogObject], period: Period, select: Selector | None, statistics: Statistics
    ) -> Iterator[LogObject]:
        chosen: Iterable[tuple[LogObject, bool]] = zip(listed, itertools.repeat(True))
        if select:
            chosen = (pair for page in _pages(listed, _PAGE) for pair in zip(page, select(page), strict=True))
        for log_object, is_selected in chosen:
            if reason := self._reason_to_skip(log_object, period, is_selected):
                statistics.skipped[reason] += 1
            elif not log_object.is_empty:
                statistics.bytes_listed += log_object.size
                yield log_object

    def _reason_to_skip(self, log_object: LogObject, period: Period, is_selected: bool) -> str | None:
        if not is_selected:
            return BY_FILTER
        if reason := why_no_log(log_object, self._options):
            return reason
        if period.start and self._latest_by_date(log_object) < period.start / NANOS:
            by_age = sorted([*self.too_old, log_object], key=lambda found: found.modified or 0)
            self.too_old = by_age[0], by_age[-1]
            return "as last written over a day before the range"
        return None

    def _latest_by_date(self, log_object: LogObject) -> float:
        written = max(log_object.modified or 0, log_object.changed or 0)
        has_own_time = self._store.has_true_dates and not self._options.time_field
        return written + max(WRITTEN_WITHIN_SECONDS, self._options.slack or 0) if has_own_time and written else math.inf

    def _list(self, select: Selector | None, statistics: Statistics) -> Iterator[LogObject]:
        if self._template:
            yield from self._own(self._expand([(self._store.root, {})], self._template.segments, select), statistics)
        else:
            yield from self._own((self.members or self._store).list(), statistics)
        self._end_listing()

    def _own(self, objects: Iterable[LogObject], statistics: Statistics) -> Iterator[LogObject]:
        """The objects that are the user's, and not logscan's own."""
        listed = Timed(objects)
        for log_object in listed:
            if _OWN_FILES.search(log_object.url):
                continue
            if len(self._first_urls) < _TEMPLATE_SAMPLE:
                self._first_urls.append(log_object.url)
            if self.is_anothers and self.is_anothers(log_object):
                continue
            statistics.objects_listed += 1
            if listed.seconds > _TIMED_SECONDS or statistics.objects_listed == 1:
                statistics.record("list", 0, 0, listed.seconds)
                listed.seconds = 0
            yield with_folder_fields(log_object)

    def _end_listing(self) -> None:
        if self.members:
            return
        if not self._first_urls and not self.has_pruned:
            cure = "Check the path, which is case-sensitive."
            if "${" in self._store.name:
                cure = "A placeholder has no $: write {region}, or {day:yyyy/MM/dd} for a date."
            elif self._template and re.search(r"[?\[]", self._store.name):
                cure = "Beside placeholders, the only wildcard is *."
            raise NoObjects(f"There are no objects in {self._store.name}. {cure}")
        has_range = not self._template and any(period != ALL_TIME for period in self._periods)
        if has_range and (template := key_template.suggested(self._store.url, self._first_urls)):
            self._diagnostics.note(
                f"The keys look dated. To list only the dates in range, use the source '{template}'."
            )

    def _expand(
        self, places: Sequence[_Place], segments: Sequence[str], select: Selector | None
    ) -> Iterator[LogObject]:
        assert self._template
        with ThreadPoolExecutor(LISTING_THREADS, "logscan-lister") as pool:
            places = self._walk(places, segments, select, pool)
            listings = self._store.below([place for place, _ in places], pool)
            for (_, values), objects in zip(places, listings, strict=True):
                fields, dates = self._template.fields(values), key_template.span_of(values)
                yield from (structs.replace(found, fields=fields, folder_dates=dates) for found in objects)

    def _walk(
        self, places: Sequence[_Place], segments: Sequence[str], select: Selector | None, pool: Executor
    ) -> Sequence[_Place]:
        """Walks down a level at a time, listing the folders of each level concurrently."""
        for segment in segments:
            folders = [(place, values) for place, values in places if isinstance(place, str)]
            if key_template.is_literal(segment):
                places = [(folder + segment, values) for folder, values in folders]
                continue
            listings = pool.map(self._store.children, [folder for folder, _ in folders])
            matching = [
                (child, values | found)
                for (folder, values), children in zip(folders, listings, strict=True)
                for child in children
                if (found := key_template.match(segment, _key_of(child)[len(folder) :])) is not None
            ]
            distinct = itertools.compress(matching, self._store.distinct([place for place, _ in matching]))
            places = self._unpruned(list(distinct), select)
        return places

    def _unpruned(
        self, places: list[tuple[T, dict[str, str]]], select: Selector | None
    ) -> list[tuple[T, dict[str, str]]]:
        assert self._template
        places = [(place, values) for place, values in places if self._template.admits(values)]
        kept = [(place, values) for place, values in places if self._is_in_range(key_template.span_of(values))]
        if len(kept) < len(places):
            self.note_skipped_folders()
        if select and kept:
            stand_ins = [self._template.folder(values) for _, values in kept]
            kept = list(itertools.compress(kept, select(stand_ins)))
        self.has_pruned |= len(kept) < len(places)
        return kept

    def _is_in_range(self, dates: tuple[float, float] | None) -> bool:
        least, greatest = self._times_in_folder(dates)
        if self.gap and (self.gap.start or 0) / NANOS <= least and greatest <= (self.gap.end or 0) / NANOS:
            return False
        return any(
            (start is None or start / NANOS < greatest) and (end is None or least < end / NANOS)
            for start, end in self._periods
        )

    def _times_in_folder(self, dates: tuple[float, float] | None) -> tuple[float, float]:
        if dates is None:
            return _ANY_TIME
        # The folders may be named in UTC or in the user's zone.
        offset = self._options.zone.utcoffset(datetime.fromtimestamp(max(dates[0], 0), UTC).replace(tzinfo=None))
        early, late = (seconds + (abs(offset.total_seconds()) if offset else 0) for seconds in self._slack)
        return dates[0] - late, dates[1] + early


def _key_of(place: str | LogObject) -> str:
    return place if isinstance(place, str) else place.key


def why_no_log(log_object: LogObject, options: ReadOptions) -> str | None:
    """The reason to skip an object, or an archive's member, for its name."""
    if options.excludes(log_object.url):
        return "by --exclude"
    if "/CloudTrail-Digest/" in log_object.key:
        return "as CloudTrail digests"
    if log_object.key.endswith(".crc") and log_object.key.rpartition("/")[2].startswith("."):
        return "as Hadoop's checksums"
    return None


def with_folder_fields(log_object: LogObject) -> LogObject:
    """`name=value` folders, as Hive writes them. Of two with one name, the inner wins. One with no value is none."""
    if "=" not in log_object.url:
        return log_object
    pairs = (folder.partition("=") for folder in log_object.url.split("/")[:-1])
    found = {
        unquote(name): unquote(value)
        for name, _, value in pairs
        if name and value not in ("", "__HIVE_DEFAULT_PARTITION__")
    }
    return structs.replace(log_object, fields=tuple((found | dict(log_object.fields)).items()))


def _pages(items: Iterable[T], size: int) -> Iterator[list[T]]:
    items = iter(items)
    while page := list(itertools.islice(items, size)):
        yield page
