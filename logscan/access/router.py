"""Cuts objects into splits, and chooses the way to read each. Queries, estimates, explain and workers all ask it."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from logscan.access.bundling import bundled
from logscan.access.cached import CachedAccess
from logscan.access.column_cache import ColumnCache
from logscan.access.common_hits import CommonHits
from logscan.access.direct import DirectAccess, has_any
from logscan.access.index_use import IndexUse
from logscan.access.indexed import IndexedAccess, IndexedObject
from logscan.access.interface import Route
from logscan.access.keys import needs_members
from logscan.access.narrowed import NarrowedAccess
from logscan.access.narrowing import is_inside
from logscan.access.raw import RawAccess
from logscan.access.remembered import Remembered
from logscan.access.row_groups import RowGroups, with_footers
from logscan.access.scan_plan import ScanPlan
from logscan.access.tables import OpenTable
from logscan.access.trimming import parts_with, with_stretches
from logscan.catalog.indexes import BEFORE_ARRAYS, Entries, Match
from logscan.catalog.sidecar import Coverage, Stamps, Traits
from logscan.common.pages import growing_pages
from logscan.common.statistics import BY_CACHE, BY_INDEX, Statistics
from logscan.common.times import ALL_TIME
from logscan.common.usage import GET, Usage
from logscan.planner.lookups import TABLE_FORMATS
from logscan.scanner.parquet.footer import Footer
from logscan.scanner.ranges import ranges_of
from logscan.scanner.row_blocks import SeekTable, Span
from logscan.scanner.seek_tables import with_tables
from logscan.scanner.splits import Bundle, MeasuredObject, RowBlock, RowGroup, Split
from logscan.scanner.stretches import Stretch, is_outside
from logscan.storage import LogObject, Unreadable
from logscan.storage.cache.times import KEYS_A_LOOKUP

NO_USE = "indexed, but not in the fields that are filtered"
NO_MEMBERS = "archives, whose index lacks the __source__ of their members"
COMMON_HITS = "hits are common, and a page is wanted"
BY_REMEMBERED_TIMES = "by remembered times, which are outside the range"


class Router:
    """Routes one pass over a source. One thread uses it, and owns its statistics. It reads no events."""

    def __init__(
        self,
        plan: ScanPlan,
        table: OpenTable,
        statistics: Statistics,
        cache: ColumnCache | None = None,
        common_hits: CommonHits | None = None,
    ) -> None:
        """Routers of one scan on one machine share the cache. With no `common_hits`, an index that helps is used."""
        self._common_hits = common_hits
        self._plan = plan
        self._table = table
        self._statistics = statistics
        self._cache = cache or ColumnCache(plan, table)
        self._raw = RawAccess(plan, table, self._cache)
        self._cached = CachedAccess(plan, table, self._cache, self._raw)
        self._narrowed = NarrowedAccess(plan, table, self._cache, self._raw)
        is_direct = plan.request.neighbours or plan.offsets is not None
        self._direct = DirectAccess(plan, table, self._cache) if is_direct else None
        self._indexed: dict[tuple[Coverage, bool, Traits], IndexedAccess] = {}
        self._partly_remembered: dict[int, Sequence[Stretch]] = {}

    def route(self, split: Split) -> Route:
        if self._direct:
            return Route(split, self._direct)
        if isinstance(split, IndexedObject):
            return Route(split, self.through_index(split))
        if self._cache.has(split):
            return Route(split, self._cached)
        return Route(split, self._narrowed if self._narrowed.can_narrow(split) else self._raw)

    @property
    def may_narrow(self) -> bool:
        """Whether the cache has had some of this source, and this scan's hits or columns that it tests."""
        return self._cache.may_narrow

    def way_through_cache(self, whole: Split) -> str | None:
        """What the cache would do for an object, in words. None if nothing. It may read its table of contents."""
        if not self.may_narrow:
            return None
        splits = list(Router(self._plan, self._table, Statistics(), self._cache).cut([whole]))
        if splits and all(map(self._cache.answers, splits)):
            return "answered by the cache"
        return "narrowed by the cache" if any(map(self._narrowed.can_narrow, splits)) else None

    def splits(self, objects: Iterable[LogObject], uses_indexes: bool) -> Iterator[Split]:
        """The objects' splits in event order, without what is known to be out of range."""
        return self.cut(self.whole_objects(enumerate(objects), uses_indexes))

    def bundled(self, wholes: Iterable[Split]) -> Iterable[Split]:
        """The same objects, with small ones in bundles, for a pass that takes them in order on this machine."""
        return wholes if self._direct else bundled(wholes, self._table.store.tuning)

    def whole_objects(self, numbered: Iterable[tuple[int, LogObject]], uses_indexes: bool) -> Iterator[Split]:
        """A split for each object that may be in range, with its index if one helps. It reads nothing of them."""
        entries = self._table.index_entries() if uses_indexes and self._plan.offsets is None else None
        first = self._table.first_number
        for page in self._recalled((first + number, found) for number, found in numbered):
            ruled_out = []
            for number, found, remembered in page:
                split = self._with_best_index(number, found, entries) if entries else None
                if remembered and remembered.whole and self._gives_only_times(split):
                    split = None  # Remembered times can seek in a plain file, and an index cannot.
                if isinstance(split, IndexedObject) and split.has_times:
                    yield split
                elif (
                    remembered
                    and remembered.whole
                    and self._is_ruled_out(remembered.whole, remembered.format.split(","))
                ):
                    ruled_out.append((found, remembered.whole))
                else:
                    yield self._with_memory(split or Split(number, found), remembered)
            self._skip_objects(ruled_out)

    def cut(self, wholes: Iterable[Split], is_fine: bool = False) -> Iterator[Split]:
        """The objects' splits. Fine ones are as small as what is known of their times allows."""
        if self._direct and self._plan.request.neighbours:
            yield from (self._direct.sought_part(whole) for whole in wholes if self._may_have_hits(whole))
            return
        for are_bundles, alike in itertools.groupby(wholes, lambda whole: isinstance(whole, Bundle)):
            yield from alike if are_bundles else self._cut_objects(alike, is_fine)  # noqa: B031 - one or the other

    def _cut_objects(self, wholes: Iterable[Split], is_fine: bool) -> Iterator[Split]:
        to_cut = (
            ((whole, footer), None if isinstance(whole, IndexedObject) else whole.object)
            for whole, footer in with_footers(self._table.fetcher, wholes)
        )
        for (whole, footer), table in with_tables(self._table.fetcher, to_cut):
            if isinstance(whole, IndexedObject):
                yield from self._unless_out_of_range(whole)
            elif footer:
                yield from self._row_groups(whole, footer)
            elif isinstance(table, SeekTable):
                yield from self._row_blocks(whole, table)
            elif self._direct:
                yield self._direct.sought_part(whole)
            else:
                # If a table could not be read, reading its object from the start meets that too, and reports it.
                ranges = ranges_of(whole, self._table.fetcher, self._plan.request.options)
                stretches = whole.stretches or self._partly_remembered.pop(whole.number, ())
                parts: Sequence[Split] = [with_stretches(part, stretches) for part in ranges]
                for split in parts or [whole]:
                    yield from self.trimmed(split, is_fine)

    def trimmed(self, split: Split, is_fine: bool = False) -> Sequence[Split]:
        """What is worth reading of a split, by its remembered stretches."""
        if self._direct or not split.stretches or isinstance(split, IndexedObject | RowGroup):
            return [split]
        wanted = [each for each in split.stretches if not self._is_unwanted(each.span)]
        parts: Sequence[Split] = []
        if wanted:
            is_all_wanted = len(wanted) == len(split.stretches) and not (is_fine and len(wanted) > 1)
            if is_all_wanted or self._cache.answers(split):
                return [split]
            fetcher = self._table.fetcher
            most_bytes = 0 if is_fine else fetcher.store.tuning.range_bytes
            parts = parts_with(wanted, split, fetcher, self._plan.request.options, most_bytes)
        stored = split.size - sum(part.size for part in parts)
        raw = (split.raw_size or 0) - sum(part.raw_size or 0 for part in parts)
        kept = [each for part in parts for each in part.stretches]
        usage = self._table.use_of_scanning(split.object, stored, raw)
        self._skip(stored, raw, sum(each.untimed for each in split.stretches) - sum(each.untimed for each in kept))
        self._statistics.spare(BY_CACHE, Usage({use: n for use, n in usage.items() if use.what != GET or not parts}))
        return parts

    def through_index(self, split: IndexedObject) -> IndexedAccess:
        traits = split.entry.traits
        if not self._plan.request.reads_text_fields:
            traits = traits._replace(absent=(), has_text_fields=False)
        kind = split.sidecar.coverage, split.has_times, traits
        if kind not in self._indexed:
            self._indexed[kind] = IndexedAccess(self._plan, self._table, IndexUse(self._plan, *kind))
        return self._indexed[kind]

    def _may_have_hits(self, whole: Split) -> bool:
        """Context needs all of an object, unless the search alone would find that no part of it has a hit."""
        if isinstance(whole, IndexedObject) and not self.through_index(whole).may_have_hits(whole):
            usage = self._table.use_of_scanning(whole.object, whole.size, whole.raw_size or 0)
            self._statistics.indexed[self._plan.name, whole.number] = 1
            self._statistics.spare(BY_INDEX, usage)
            self._skip(whole.size, whole.raw_size or 0, 0)
            return False
        if self._plan.request.period == ALL_TIME and not self._cache.hits.known_filters:
            return True
        search = dataclasses.replace(self._plan, request=dataclasses.replace(self._plan.request, neighbours=None))
        skipped = Statistics()
        for split in Router(search, self._table, skipped, self._cache).cut([whole]):
            hits = None if isinstance(split, IndexedObject) else self._cache.hits.of(split)
            if hits is None or len(hits.values):
                return True
            skipped.cached[self._plan.name, split.number] = 1
            skipped.bytes_listed -= split.size
            skipped.spare(BY_CACHE, self._table.use_of_scanning(split.object, split.size, hits.raw_size))
        self._statistics.add(skipped)
        return False

    def _recalled(
        self, numbered: Iterable[tuple[int, LogObject]]
    ) -> Iterator[Iterable[tuple[int, LogObject, Remembered | None]]]:
        """Pages of the objects, with their remembered times."""
        times = self._table.times
        if not (times and self._plan.request.needs_times):
            yield ((number, found, None) for number, found in numbered)
            return
        for page in growing_pages(numbered, KEYS_A_LOOKUP):
            recalled = times.recall([found for _, found in page])
            self._table.meet_times(each.whole.span for each in recalled if each and each.whole)
            yield [(number, found, each) for (number, found), each in zip(page, recalled, strict=True)]

    def _gives_only_times(self, split: Split | None) -> bool:
        if not isinstance(split, IndexedObject):
            return False
        use = self.through_index(split).use
        return not (use.is_whole or use.conditions or use.hints)

    def _with_memory(self, split: Split, remembered: Remembered | None) -> Split:
        if remembered and remembered.whole:
            return dataclasses.replace(split, known=remembered.whole, stretches=remembered.stretches)
        if remembered:
            self._partly_remembered[split.number] = remembered.stretches
        return split

    def _skip_objects(self, ruled_out: Sequence[tuple[LogObject, Stretch]]) -> None:
        if ruled_out:
            objects, raw = [found for found, _ in ruled_out], sum(whole.end for _, whole in ruled_out)
            self._skip(sum(found.size for found in objects), raw, sum(whole.untimed for _, whole in ruled_out))
            self._statistics.skipped[BY_REMEMBERED_TIMES] += len(objects)
            self._statistics.spare(BY_CACHE, self._table.use_of_scanning_all(objects, raw))

    def _skip(self, stored: int, raw: int, untimed: int) -> None:
        self._statistics.bytes_listed -= stored
        self._statistics.bytes_skipped += raw
        if self._plan.request.counts_untimed:
            self._statistics.events_without_time += untimed

    def _with_best_index(self, number: int, found: LogObject, entries: Entries) -> Split:
        def helpfulness(split: IndexedObject) -> tuple[bool, int, int]:
            use = self.through_index(split).use
            return use.is_whole, len(use.conditions), len(use.hints)

        stamps = Stamps.of(found, self._plan.request.options)
        choices = [_indexed_object(number, found, match, stamps) for match in entries.holding(found.url, stamps)]
        if not choices:
            self._statistics.unindexed[entries.why_not(found.url, stamps)] += 1
            return Split(number, found)
        if needs_members(found, self._plan.request):
            self._statistics.unindexed[NO_MEMBERS] += 1
            return MeasuredObject(number, found, choices[0].raw_size, known=choices[0].known)
        best = max(choices, key=helpfulness) if len(choices) > 1 else choices[0]
        use, entry = self.through_index(best).use, best.entry
        if not (use.is_whole or use.conditions or use.hints) and is_inside(entry.span, entry.untimed, use.period):
            self._statistics.unindexed[BEFORE_ARRAYS if any(map(use.predates, use.missing)) else NO_USE] += 1
        elif self._common_hits and self._common_hits.favour_scanning(best, self.through_index(best)):
            self._statistics.unindexed[COMMON_HITS] += 1
        else:
            return best
        return MeasuredObject(number, found, entry.raw_size, known=best.known)

    def _unless_out_of_range(self, split: IndexedObject) -> Iterator[IndexedObject]:
        entry, statistics = split.entry, self._statistics
        self._table.meet_times([split.known.span if split.known else None])
        if not (split.has_times and self._is_unwanted(entry.span)):
            if self.through_index(split).use.is_whole:
                statistics.bytes_listed -= split.size
            yield split
            return
        statistics.bytes_listed -= split.size
        statistics.indexed[self._plan.name, split.number] = 1
        statistics.spare(BY_INDEX, self._table.use_of_scanning(split.object, split.size, entry.raw_size or 0))
        self._skip(0, entry.raw_size or 0, entry.untimed)
        statistics.blocks_skipped["by time"] += entry.blocks

    def _row_blocks(self, whole: Split, table: SeekTable) -> Iterator[RowBlock]:
        for frame in table.frames:
            if not has_any(self._plan.offsets, frame.raw_start, frame.raw_size):
                self._statistics.bytes_listed -= frame.size
                self._statistics.blocks_skipped["by offset"] += 1
                continue
            if frame.times.overridden_by(self._plan.request.options) != frame.times:
                yield RowBlock(whole.number, whole.object, frame)
                continue
            known = Stretch(frame.raw_start, frame.raw_start + frame.raw_size, frame.events, frame.untimed, frame.span)
            self._table.meet_times([frame.span])
            if self._is_ruled_out(known, [segment.format for segment in frame.segments]):
                self._skip(frame.size, frame.raw_size, frame.untimed)
                self._statistics.blocks_skipped["by time"] += 1
            else:
                yield RowBlock(whole.number, whole.object, frame, known=known)

    def _row_groups(self, whole: Split, footer: Footer) -> Iterator[Split]:
        remembered = whole.stretches or self._partly_remembered.pop(whole.number, ())
        try:
            groups = self._groups.of(whole, footer, remembered)
        except Unreadable:
            yield Split(whole.number, whole.object)
            return
        self._statistics.bytes_listed -= whole.object.size - len(footer.tail) - sum(group.size for group in groups)
        self._table.meet_times(group.known.span for group in groups if group.known)
        for group in groups:
            if not has_any(self._plan.offsets, footer.first_rows[group.group], footer.rows[group.group]):
                self._statistics.bytes_listed -= group.size
                self._statistics.blocks_skipped["by offset"] += 1
            elif group.known and self._is_ruled_out(group.known, [footer.format.name]):
                self._skip(group.size, group.raw_size, group.known.untimed)
                self._statistics.blocks_skipped["by time"] += 1
            else:
                yield group

    @cached_property
    def _groups(self) -> RowGroups:
        return RowGroups(self._plan.request)

    def _is_unwanted(self, span: Span | None) -> bool:
        gap = self._plan.gap
        return is_outside(span, self._plan.request.period) or bool(gap and is_inside(span, 0, gap))

    def _is_ruled_out(self, known: Stretch, formats: Sequence[str]) -> bool:
        if self._is_unwanted(known.span):
            return True
        is_lookup = any(name in TABLE_FORMATS for name in formats) and not self._plan.request.options.time_field
        return not (known.untimed or is_lookup) and is_outside(known.span, self._plan.joined_period)


def _indexed_object(number: int, found: LogObject, match: Match, stamps: Stamps) -> IndexedObject:
    entry, files = match.entry, match.folder.files[match.sidecar.name]
    has_times = entry.timing == stamps.timing
    known = Stretch(0, entry.raw_size or 0, entry.events, entry.untimed, entry.span) if has_times else None
    return IndexedObject(number, found, match.folder.store.url, files, match.sidecar, entry, has_times, known=known)
