"""Reads objects through their index, and goes to their raw bytes only for the events that survive it."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from logscan.access.forecast import Forecast
from logscan.access.index_columns import IndexColumns, NeedsRawBytes
from logscan.access.index_use import IndexUse
from logscan.access.interface import Access, Items, ReadRequest, Route
from logscan.access.narrowing import Filter, is_inside
from logscan.access.raw import scanned
from logscan.access.scan_plan import ScanPlan
from logscan.access.survivors import Positions, Survivors
from logscan.access.tables import OpenTable
from logscan.catalog import sidecar
from logscan.catalog.index_folder import IndexFolder
from logscan.catalog.indexes import BEFORE_ARRAYS
from logscan.catalog.sidecar import Entry, IndexBlock, Sidecar
from logscan.common.channel import Stop
from logscan.common.signals import IDLE, Idle
from logscan.common.statistics import BY_INDEX
from logscan.common.times import ALL_TIME
from logscan.plan.expressions import Field, Form
from logscan.scanner import row_blocks
from logscan.scanner.pieces import ReadContext, Selection
from logscan.scanner.prefetch import prefetched
from logscan.scanner.row_blocks import SeekTable
from logscan.scanner.seek_tables import with_tables
from logscan.scanner.splits import MeasuredObject, RowBlock, Split
from logscan.scanner.stretches import is_outside
from logscan.storage import Download, LogObject, Unreadable


@dataclass(frozen=True)
class IndexedObject(Split):
    """A whole object with its part of an index, and all that another machine needs to find that unlisted."""

    folder: str
    """The index's URL."""
    files: Mapping[str, LogObject]
    sidecar: Sidecar
    entry: Entry
    has_times: bool
    """Whether the index read its times with the scan's options."""

    @property
    def raw_size(self) -> int | None:
        return self.entry.raw_size


class _Part(NamedTuple):
    """Some raw bytes to read, and the events wanted of them."""

    split: Split
    selection: Selection
    download: Download | None = None


class _Damaged(Exception):
    """The index failed at the event with this position."""

    def __init__(self, position: int) -> None:
        self.position = position


class IndexedAccess(Access):
    """Reads the objects whose indexes can do the same for the scan."""

    def __init__(self, plan: ScanPlan, table: OpenTable, use: IndexUse) -> None:
        self.use = use
        self._plan = plan
        self._table = table

    def estimate(self, splits: Iterable[Split], forecast: Forecast) -> None:
        forecast.is_upper_bound |= bool(self._plan.conditions)
        for (split, starts), table in with_tables(self._table.fetcher, self._needing_raw_bytes(splits, forecast)):
            forecast.is_upper_bound = True
            forecast.statistics.read[self._plan.name, split.number, ""] = 1
            for part in self._raw_parts(split, table, np.array(starts)):
                forecast.add(part.split)
                if self.use.only_shows:
                    forecast.statistics.bytes_materialised += part.split.raw_size or 0

    def read(self, routes: Iterable[Route], request: ReadRequest) -> Items:
        splits = [_indexed(route.split) for route in routes]
        for split in splits:
            plain_scan = self._table.use_of_scanning(split.object, split.size, split.raw_size or 0)
            request.context.statistics.spare(BY_INDEX, plain_scan)
        if self.use.is_whole:
            yield from self._answer(splits, request)
        elif self._plan.rows_wanted and len(splits) == 1 and splits[0].object.key.endswith(row_blocks.SUFFIX):
            request.context.statistics.bytes_listed -= splits[0].size
            yield from self._step_by_step(splits[0], request)
        else:
            survivors = self._survivors(splits, request)
            unread = {split.number: split.size for split in splits if split.number in survivors}
            request.context.statistics.bytes_listed -= sum(split.size for split in splits) - sum(unread.values())
            for part in self._started_parts(splits, survivors):
                # An object is listed whole until its parts take its place, since the budget foresees by that.
                request.context.statistics.bytes_listed -= unread.pop(part.split.number, 0)
                yield from self._scan(part, request)

    def may_have_hits(self, split: IndexedObject) -> bool:
        """Whether the summaries of the object's index blocks leave any of them."""
        return bool(self._blocks_left(split, Forecast(self._table.fetcher)))

    def first_survivors(self, split: IndexedObject, request: ReadRequest) -> tuple[Positions, int]:
        """The survivors of the object's first index block that is in range, and its number of events."""
        none = np.empty(0, np.int64)
        try:
            blocks = _blocks_of(split, self._folder_of(split))
        except Unreadable:
            return none, 0
        for number, block in enumerate(blocks, split.entry.first_block):
            if not is_outside(block.span, self.use.period):
                first = dataclasses.replace(split, entry=split.entry._replace(first_block=number, blocks=1))
                found = self._survivors([first], request).get(split.number)
                return none if found is None else found, block.events
        return none, 0

    def _needing_raw_bytes(
        self, splits: Iterable[Split], forecast: Forecast
    ) -> Iterator[tuple[tuple[IndexedObject, list[int]], LogObject]]:
        for split in map(_indexed, splits):
            forecast.statistics.indexed[self._plan.name, split.number] = 1
            if (starts := self._blocks_left(split, forecast)) and not self.use.is_whole:
                yield (split, starts), split.object

    def _blocks_left(self, split: IndexedObject, forecast: Forecast) -> list[int]:
        """Where each of an object's index blocks starts, of those that their summaries do not rule out."""
        folder, use, starts = self._folder_of(split), self.use, []
        try:
            for block in _blocks_of(split, folder):
                loader = IndexColumns(folder, split.sidecar, use, block, ReadContext(Stop()))
                if is_outside(block.span, use.period) or not use.may_match(block, loader.tokens, loader.has_arrays):
                    forecast.statistics.blocks_skipped[""] += 1
                    continue
                starts.append(block.first_position)
                for column in self._columns_read(block):
                    if wanted := folder.would_fetch(split.sidecar, block, column):
                        forecast.index_reads.add((folder.store, *wanted))
        except Unreadable:
            self._table.diagnostics.note("Part of the index could not be read, so more would be scanned.")
        return starts

    def _columns_read(self, block: IndexBlock) -> set[int]:
        use = self.use
        named = self._plan.request.columns if use.is_whole else use.tested_columns
        columns = {column for _, field in named if (column := use.column_of(field)) is not None}
        if not is_inside(block.span, block.untimed, use.period):
            columns |= {sidecar.TIME, sidecar.NANOS}
        if block.has_variants:
            columns.add(sidecar.VARIANT)
        return columns

    def _answer(self, splits: Iterable[IndexedObject], request: ReadRequest) -> Items:
        for split in splits:
            try:
                yield from self._rows(split, self._plan.request.columns, request)
            except _Damaged as damage:
                yield from self._scan(_Part(split, Selection(start=damage.position)), request)

    def _step_by_step(self, split: IndexedObject, request: ReadRequest) -> Items:
        """Reads an object in growing runs of row blocks, since the first may fill the page."""
        entry, done, start = split.entry, 0, 0
        while done < entry.blocks:
            run = entry._replace(first_block=entry.first_block + done, blocks=min(1 + 3 * done, entry.blocks - done))
            done += run.blocks
            for positions in self._survivors([dataclasses.replace(split, entry=run)], request).values():
                if positions is None:
                    yield from self._scan(_Part(split, Selection(start=start)), request)
                    return
                for part in self._started_parts([split], {split.number: positions}):
                    yield from self._scan(part, request)
                start = int(positions[-1]) + 1

    def _started_parts(self, splits: list[IndexedObject], survivors: dict[int, Positions | None]) -> Iterator[_Part]:
        fetcher = self._table.fetcher
        tables = with_tables(fetcher, ((split, split.object) for split in splits if split.number in survivors))
        parts = (part for split, table in tables for part in self._raw_parts(split, table, survivors[split.number]))
        started = (part._replace(download=fetcher.open(part.split.object, *part.split.bounds)) for part in parts)
        return prefetched(started)

    def _survivors(self, splits: list[IndexedObject], request: ReadRequest) -> dict[int, Positions | None]:
        """The positions in each object that has any. None if its index is damaged."""
        survivors, damaged = self._new_survivors(request), []
        for split in splits:
            try:
                for rows in self._rows(split, self.use.tested_columns, request):
                    if rows is not IDLE:
                        survivors.add(rows)
            except _Damaged:
                damaged.append(split.number)
        return survivors.positions() | dict.fromkeys(damaged)

    def _new_survivors(self, request: ReadRequest) -> Survivors:
        batch_bytes = self._table.store.tuning.batch_bytes
        return Survivors(self.use.tested_columns, self.use.conditions, request.evaluate, batch_bytes)

    def _rows(
        self, split: IndexedObject, columns: Sequence[tuple[str, Field]], request: ReadRequest
    ) -> Iterator[pa.RecordBatch | Idle]:
        folder, position = self._folder_of(split), 0
        filters = request.narrower.filters_on(columns)
        try:
            for block in _blocks_of(split, folder):
                request.context.stop.check()
                position = block.first_position
                loader = IndexColumns(folder, split.sidecar, self.use, block, request.context)
                rows = self._rows_of_block(split, block, loader, columns, filters, request)
                request.context.statistics.indexed[self._plan.name, split.number] = 1
                yield IDLE if rows is None else rows
        except Unreadable:
            self._table.note_damage(folder)
            raise _Damaged(position) from None
        except NeedsRawBytes:
            request.context.statistics.unindexed[BEFORE_ARRAYS] += 1
            raise _Damaged(position) from None

    def _rows_of_block(
        self,
        split: IndexedObject,
        block: IndexBlock,
        loader: IndexColumns,
        columns: Sequence[tuple[str, Field]],
        filters: Sequence[Filter],
        request: ReadRequest,
    ) -> pa.RecordBatch | None:
        statistics, use = request.context.statistics, self.use
        needs_times = use.period != ALL_TIME or any(field.form == Form.TIME for _, field in columns)
        if needs_times and self._plan.request.counts_untimed:
            statistics.events_without_time += block.untimed
        if is_outside(block.span, use.period):
            statistics.blocks_skipped["by time"] += 1
            return None
        if not use.may_match(block, loader.tokens, loader.has_arrays):
            statistics.blocks_skipped["by Bloom filter or range"] += 1
            return None
        period = ALL_TIME if is_inside(block.span, block.untimed, use.period) else use.period
        if filters and loader.sift(filters[0]):
            filters = filters[1:]
        count = loader.events
        rows = request.narrower.rows(columns, loader.values, count, split, period, filters) if count else None
        statistics.events_scanned += block.events
        statistics.record((self._plan.name, "extract"), block.events, rows.num_rows if rows and use.is_whole else 0)
        return rows

    def _scan(self, part: _Part, request: ReadRequest) -> Items:
        split, reader = part.split, request.reader(self._plan.request)
        request.context.statistics.bytes_listed += split.size
        yield from scanned(reader, split, part.download, part.selection)
        stored = min(split.size, split.size * reader.raw_size // split.raw_size) if split.raw_size else split.size
        request.context.statistics.unspare(BY_INDEX, self._table.use_of_scanning(split.object, stored, reader.raw_size))
        yield from reader.problems

    def _raw_parts(self, split: IndexedObject, table: object, positions: Positions | None) -> Iterator[_Part]:
        """What to read for these positions: with a seek table just their row blocks, and with none of them all."""
        if positions is None:
            yield _Part(Split(split.number, split.object), Selection())
        elif not isinstance(table, SeekTable):
            yield _Part(MeasuredObject(split.number, split.object, split.raw_size), self._selection(positions))
        else:
            shares = np.split(positions, np.searchsorted(positions, [frame.raw_start for frame in table.frames[1:]]))
            for frame, chosen in zip(table.frames, shares, strict=True):
                if len(chosen):
                    yield _Part(RowBlock(split.number, split.object, frame), self._selection(chosen))

    def _selection(self, positions: Positions) -> Selection:
        return Selection(0, positions.tobytes(), self.use.only_shows)

    def _folder_of(self, split: IndexedObject) -> IndexFolder:
        return self._table.index_folder(split.folder, split.sidecar, split.files)


def _indexed(split: Split) -> IndexedObject:
    assert isinstance(split, IndexedObject)
    return split


def _blocks_of(split: IndexedObject, folder: IndexFolder) -> list[IndexBlock]:
    return folder.blocks(split.sidecar)[split.entry.first_block : split.entry.first_block + split.entry.blocks]
