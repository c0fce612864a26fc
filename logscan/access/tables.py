"""The sources that a statement reads, and one run's access to each."""

from __future__ import annotations

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from logscan.access.remembered import RememberedTimes
from logscan.catalog import records
from logscan.catalog.index_folder import IndexFolder
from logscan.catalog.indexes import Entries, Index, indexes_for
from logscan.catalog.sidecar import Sidecar
from logscan.catalog.urls import canonical, public
from logscan.common.channel import Stop
from logscan.common.diagnostics import Diagnostics
from logscan.common.errors import NoObjects, SourceError
from logscan.common.statistics import Collector, Traffic
from logscan.common.times import Period
from logscan.common.usage import REQUESTS, SCANNED, Usage
from logscan.plan.expressions import OBJECT_BITS
from logscan.prices.money import Money
from logscan.scanner.event_time import check_named_dates
from logscan.scanner.row_blocks import Span
from logscan.scanner.splits import Bundle, Split
from logscan.scanner.stretches import Lesson, joined_span
from logscan.storage import INDEX_FOLDER, LogObject, Store, without_secrets
from logscan.storage.cache.share import Share
from logscan.storage.cache.times import TimeCache
from logscan.storage.fetcher import Fetcher
from logscan.storage.key_template import KeyTemplate
from logscan.storage.listing import Listing
from logscan.storage.members import Members
from logscan.storage.options import ReadOptions
from logscan.storage.sources import Sources

MAX_PARTS = 1 << (63 - OBJECT_BITS)


@dataclass(frozen=True)
class Table:
    source: str
    sources: Sources
    options: ReadOptions
    uses_disk_cache: bool = True
    index_location: str | None = None
    rest: tuple[Table, ...] = ()
    """The sources that follow this one, if the table has several."""
    is_one_of_several: bool = False
    members: tuple[str, ...] = ()
    """The paths or prefixes to list, if it is one of several. `source` is then the folder that they share."""
    number: int = 0
    """Its place among the statement's sources."""
    index: str | None = None
    """Its name as a store."""
    account: str = ""
    """The key of its own prices in the tariff, if they are not the first source's."""
    max_cost: Money | None = None

    @property
    def parts(self) -> tuple[Table, ...]:
        """A table for each of its sources."""
        return (replace(self, rest=()), *self.rest)

    @property
    def has_time_field(self) -> bool:
        return all(part.options.time_field for part in self.parts)


class OpenTable:
    """A table's store, listing, cache and indexes, shared by a run's threads. Setting `stop` ends its downloads."""

    def __init__(
        self,
        table: Table,
        periods: Sequence[Period],
        stop: Stop,
        statistics: Collector,
        diagnostics: Diagnostics,
        *,
        share: Share | None = None,
        times: TimeCache | None = None,
        is_dry_run: bool = False,
        on_listed: Callable[[], None] = lambda: None,
    ) -> None:
        """There is a period for each pass that the query makes over it. A dry run leaves nothing in the caches."""
        if share and not table.uses_disk_cache:
            share = share.in_memory()
        if share and is_dry_run:
            share = share.read_only()
        self.table = table
        self.statistics = statistics = statistics.billed_to(table.account)
        self.first_number = table.number << OBJECT_BITS
        self.share = share
        self.diagnostics = diagnostics
        self.is_dry_run = is_dry_run
        self.template = None if os.path.lexists(table.source) else KeyTemplate.of(table.source)
        traffic = Traffic(statistics.new())
        if self.template:
            check_named_dates(self.template)
            self.store = table.sources.open(self.template.root or ".", traffic, stop)
            self.store.name = without_secrets(table.source)
        else:
            self.store = table.sources.open(table.source, traffic, stop)
        self.listing = Listing(self.store, self.template, table.options, periods, diagnostics, on_listed)
        if table.members:
            self.listing.members = Members([table.sources.open(each, traffic, stop) for each in table.members])
        elif table.is_one_of_several and not self.store.children(self.store.root):
            raise NoObjects(f"There are no objects in {self.store.name}. Check the path, which is case-sensitive.")
        self.fetcher = Fetcher(self.store, share, traffic)
        self.times = RememberedTimes(times, self.store, table.options) if times else None
        self.times_met: Span | None = None
        """The first and last time of the listed objects whose times are known."""
        self._stop = stop
        self._index_traffic = Traffic(statistics.new(), is_index=True)
        self._lock = threading.Lock()
        self._folders: list[IndexFolder] | None = None
        self._unlisted: dict[str, IndexFolder] = {}

    def use_of_scanning(self, log_object: LogObject, stored: int, raw: int) -> Usage:
        return self.store.use_of_reading(log_object, stored) + Usage({SCANNED: raw})

    def use_of_scanning_split(self, split: Split, raw: int) -> Usage:
        if isinstance(split, Bundle):
            return self.use_of_scanning_all([part.object for part in split.parts], raw)
        return self.use_of_scanning(split.object, split.size, raw)

    def use_of_scanning_all(self, objects: Iterable[LogObject], raw: int) -> Usage:
        by_class: dict[str, list[LogObject]] = defaultdict(list)
        for found in objects:
            by_class[found.storage_class].append(found)
        usage = Usage({SCANNED: raw})
        for alike in by_class.values():
            for use, amount in self.store.use_of_reading(alike[0], sum(found.size for found in alike)).items():
                usage[use] += amount * len(alike) if use.what in REQUESTS else amount
        return usage

    def meet_times(self, spans: Iterable[Span | None]) -> None:
        with self._lock:
            self.times_met = joined_span([self.times_met, *spans])

    def learn(self, lesson: Lesson) -> None:
        self.meet_times([stretch.span for stretch in lesson.stretches])
        if self.times:
            self.times.learn(lesson)

    def store_of(self, index: Index) -> Store:
        return self.table.sources.open(index.folder, self._index_traffic, self._stop)

    def index_folders(self) -> list[IndexFolder]:
        """An index that cannot be reached or is damaged is passed over, with a note."""
        with self._lock:
            if self._folders is None:
                indexes = indexes_for(self.table.source, self.table.index_location, self.table.members)
                mine = (index for index in indexes if index.location or index.endpoint == self.store.endpoint)
                opened = [(index, self._folder(index)) for index in mine]
                self._folders = [folder for _, folder in opened if folder]
                self._entries = Entries(self._folders)
                if location := self.table.index_location:
                    there = [each for index, each in opened if _same_place(index.location, location)]
                    if all(folder and not folder.files for folder in there):
                        self._note_no_index(location)
            return self._folders

    @property
    def indexed_fields(self) -> set[str]:
        """The fields of the indexes that have been opened."""
        return {name for folder in self._folders or () for each in folder.sidecars for name in each.coverage.fields}

    def index_entries(self) -> Entries | None:
        return self._entries if self.index_folders() else None

    def index_folder(self, url: str, sidecar: Sidecar, files: Mapping[str, LogObject]) -> IndexFolder:
        """The folder that has this sidecar. A worker never lists one, and knows only the files that it is told of."""
        for folder in self._folders or ():
            if folder.store.url == url:
                return folder
        with self._lock:
            if url not in self._unlisted:
                store = self.table.sources.open(url, self._index_traffic, self._stop)
                self._unlisted[url] = IndexFolder(store, self.share, is_listed=False)
            self._unlisted[url].files[sidecar.name] = dict(files)
            return self._unlisted[url]

    def note_damage(self, folder: IndexFolder) -> None:
        if folder in self._unlisted.values():
            self.diagnostics.note(
                f"A worker could not read the index at {folder.store.name}, and scanned its objects. "
                "`index build --location` shares an index."
            )
            return
        cure = (
            "`logscan index drop`, then `build`, mends it"
            if folder.store.is_remote
            else "`logscan index build` mends it"
        )
        self.diagnostics.note(
            f"Part of the index at {folder.store.name} could not be read, so its objects were scanned. {cure}."
        )

    def _note_no_index(self, location: str) -> None:
        try:
            cause = self._why_no_index(location.rstrip("/") + "/")
        except SourceError as error:
            cause = str(error)
        self.diagnostics.note(f"No index was found at the index location {public(location)}. {cause}")

    def _why_no_index(self, location: str) -> str:
        above, is_inside, _ = location.partition(f"/{INDEX_FOLDER}/")
        if is_inside:
            return f"Give the folder that holds {INDEX_FOLDER}, which is {public(above)}."
        store = self.table.sources.open(location, self._index_traffic, self._stop)
        if next(store.under(f"{store.root}{INDEX_FOLDER}/"), None):
            source = public(self.table.source)
            return f"Those there are of other sources than {source}. Spell the source as the builder did."
        if next(store.under(store.root), None):
            return "It holds other files, but no index. Give the --location that `index build` was given."
        return "Nothing is there. Check the path, which is case-sensitive."

    def _folder(self, index: Index) -> IndexFolder | None:
        try:
            folder = IndexFolder(self.store_of(index), self.share)
        except records.NewerRecord:
            raise
        except SourceError as error:
            self.diagnostics.note(f"The index was not used. {error}")
            return None
        if folder.damaged:
            self.note_damage(folder)
        return folder


def _same_place(first: str | None, second: str) -> bool:
    return first is not None and canonical(first).rstrip("/") == canonical(second).rstrip("/")
