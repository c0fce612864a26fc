"""Reads only the events of a split that the cache cannot rule out, by a byte filter's hits or by cached columns."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from logscan.access.cached import batches_of, batches_with_origins, count_as_cached, recall_sample, recounted
from logscan.access.column_cache import ColumnCache
from logscan.access.forecast import Forecast
from logscan.access.hit_cache import positions_in
from logscan.access.interface import Access, Items, ReadRequest, Route
from logscan.access.narrowing import CONSTANT_FORMS
from logscan.access.raw import RawAccess
from logscan.access.scan_plan import ScanPlan
from logscan.access.survivors import Positions, Survivors, int64_array, tested_columns
from logscan.access.tables import OpenTable
from logscan.common.signals import IDLE
from logscan.common.statistics import BY_CACHE, Statistics
from logscan.common.times import ALL_TIME
from logscan.plan.expressions import Expr, Field
from logscan.scanner.bundles import positions_by_part
from logscan.scanner.prefetch import prefetched
from logscan.scanner.splits import Bundle, Split
from logscan.storage import Download
from logscan.storage.cache.share import CachedColumn, Reading

_FIRST_TESTED_ROWS = 8192
"""If this many events already fill a page, a scan is quicker than testing the rest."""
_NONE: Positions = np.empty(0, np.int64)


@dataclass
class _Lead:
    """What the cache tells of one split."""

    split: Split
    positions: Positions | None = None
    """The events that may match. None if it must be scanned whole."""
    rows: list[CachedColumn] | None = None
    """The scan's columns of those, if they are kept."""
    raw_size: int = 0
    reading: Reading = dataclasses.field(default_factory=Reading)
    tested: dict[Field, CachedColumn] = dataclasses.field(default_factory=dict)
    download: Download | None = None

    @property
    def needs_raw_bytes(self) -> bool:
        return self.positions is None or (len(self.positions) > 0 and self.rows is None)


class NarrowedAccess(Access):
    def __init__(self, plan: ScanPlan, table: OpenTable, cache: ColumnCache, raw: RawAccess) -> None:
        self._plan = plan
        self._table = table
        self._cache = cache
        self._raw = raw

    def can_narrow(self, split: Split) -> bool:
        return self._cache.hits.has(split) or bool(self._cache.conditions_for(split))

    def estimate(self, splits: Iterable[Split], forecast: Forecast) -> None:
        for split in splits:
            count_as_cached(forecast.statistics, self._plan, split)
            if not self._cache.hits.answers(split):
                forecast.is_upper_bound = True
                self._raw.estimate([split], forecast)

    def read(self, routes: Iterable[Route], request: ReadRequest) -> Items:
        leads = [self._by_hits(route.split) for route in routes]
        self._test_columns([lead for lead in leads if lead.needs_raw_bytes], request)
        for lead in prefetched(map(self._started, leads)):
            if lead.positions is None:
                yield from self._raw.read([Route(lead.split, self._raw, lead.download)], request)
            else:
                yield from self._follow(lead, lead.positions, request)

    def _by_hits(self, split: Split) -> _Lead:
        if not (hits := self._cache.hits.of(split)):
            return _Lead(split)
        positions = positions_in(hits)
        rows = self._cache.hits.rows(split, positions) if len(positions) else None
        return _Lead(split, positions, rows, hits.raw_size, hits.reading)

    def _test_columns(self, leads: Sequence[_Lead], request: ReadRequest) -> None:
        alike: dict[tuple[Expr, ...], list[_Lead]] = {}
        for lead in leads:
            if conditions := self._cache.conditions_for(lead.split):
                alike.setdefault(conditions, []).append(lead)
        for conditions, group in alike.items():
            columns = tested_columns(self._plan.scan_id, conditions)
            survivors = Survivors(columns, conditions, request.evaluate, self._table.store.tuning.batch_bytes)
            fields = [field for _, field in columns[2:] if field.form not in CONSTANT_FORMS]
            tested = [
                (number, lead)
                for number, lead in enumerate(group)
                if self._load(lead, fields) and self._offer(lead, number, columns, survivors, request)
            ]
            found = survivors.positions()
            for number, lead in tested:
                self._narrow(lead, found.get(number, _NONE))

    def _load(self, lead: _Lead, fields: list[Field]) -> bool:
        for wanted in ([*fields, self._cache.position], fields):
            if columns := self._cache.columns(lead.split, wanted):
                lead.tested = dict(zip(wanted, columns, strict=True))
                if isinstance(lead.split, Bundle) and (own := lead.tested.get(self._cache.position)):
                    values = pa.chunked_array([int64_array(positions_in(own))])
                    lead.tested[self._cache.position] = own._replace(values=values)
                return True
        return False

    def _offer(
        self, lead: _Lead, number: int, columns: list[tuple[str, Field]], survivors: Survivors, request: ReadRequest
    ) -> bool:
        """Gives the split's columns to be tested, under that number. False if its start showed that hits are common."""
        split, wanted = dataclasses.replace(lead.split, number=number), self._plan.rows_wanted
        filters = request.narrower.filters_on(columns)
        for place, batch in enumerate(self._batches(list(lead.tested.values()))):
            request.context.stop.check()
            if place == 1 and wanted and survivors.are_at_least(wanted):
                lead.tested = {}
                return False
            values = dict(zip(lead.tested, batch.columns, strict=True))
            if self._cache.position not in values:  # Then it matters only whether any event survives.
                values[self._cache.position] = pa.repeat(0, batch.num_rows)
            if rows := request.narrower.rows(columns, values.__getitem__, batch.num_rows, split, ALL_TIME, filters):
                survivors.add(rows)
        return True

    def _batches(self, columns: list[CachedColumn]) -> Iterator[pa.RecordBatch]:
        for place, batch in enumerate(batches_of(columns)):
            if place == 0 and self._plan.rows_wanted and batch.num_rows > _FIRST_TESTED_ROWS:
                yield from (batch[:_FIRST_TESTED_ROWS], batch[_FIRST_TESTED_ROWS:])
            else:
                yield batch

    def _narrow(self, lead: _Lead, survivors: Positions) -> None:
        column = next(iter(lead.tested.values()))
        if len(survivors) and self._cache.position not in lead.tested:
            lead.tested = {}
            return
        lead.positions = survivors if lead.positions is None else np.intersect1d(lead.positions, survivors)
        lead.raw_size = column.raw_size
        lead.reading = column.reading._replace(
            events=len(column.values), names=lead.reading.names or column.reading.names
        )
        if len(lead.positions):
            lead.rows = self._cache.hits.rows(lead.split, lead.positions)

    def _started(self, lead: _Lead) -> _Lead:
        if lead.needs_raw_bytes:
            are_common = lead.positions is not None and 2 * len(lead.positions) > lead.reading.events
            if self._cache.fills and (self._cache.recurs or are_common):
                lead.positions = None  # Whole columns cost little more, or will serve again.
            lead.download = self._raw.start(lead.split, lead.positions)
        return lead

    def _follow(self, lead: _Lead, positions: Positions, request: ReadRequest) -> Items:
        split, statistics = lead.split, request.context.statistics
        count_as_cached(statistics, self._plan, split)
        statistics.events_scanned += lead.reading.events
        statistics.record((self._plan.name, "extract"), lead.reading.events, 0)
        statistics.spare(BY_CACHE, self._table.use_of_scanning_split(split, lead.raw_size))
        recall_sample(lead.reading, request)
        of_all = recounted(list(lead.tested), list(lead.tested.values()), request)
        of_all.misfits.update(lead.reading.misfits)
        before = _counts_of_values(statistics)
        try:
            if lead.needs_raw_bytes:
                yield from self._scan(lead, positions, request)
            else:
                statistics.bytes_listed -= split.size
                yield from self._kept_rows(lead, request)
        finally:
            _raise_to(of_all, statistics, before)

    def _scan(self, lead: _Lead, positions: Positions, request: ReadRequest) -> Items:
        split, statistics = lead.split, request.context.statistics
        scanned = statistics.bytes_scanned
        yield from self._raw.read_at(positions, Route(split, self._raw, lead.download), request)
        raw = statistics.bytes_scanned - scanned
        if isinstance(split, Bundle):
            read = [split.parts[place].object for place in positions_by_part(positions.tobytes())]
            statistics.bytes_listed -= split.size - sum(found.size for found in read)
            statistics.unspare(BY_CACHE, self._table.use_of_scanning_all(read, raw))
            return
        stored = min(split.size, split.size * raw // lead.raw_size) if lead.raw_size else split.size
        statistics.unspare(BY_CACHE, self._table.use_of_scanning(split.object, stored, raw))

    def _kept_rows(self, lead: _Lead, request: ReadRequest) -> Items:
        if not lead.rows:
            yield IDLE
            return
        statistics, fields = request.context.statistics, self._cache.fields
        statistics.add(recounted(fields, lead.rows, request, are_whole=False))
        for batch, origin in batches_with_origins(lead.split, lead.rows):
            request.context.stop.check()
            rows = request.narrower.of_hits(fields, batch, origin) if batch.num_rows else None
            statistics.record((self._plan.name, "extract"), 0, rows.num_rows if rows else 0)
            yield IDLE if rows is None else rows


def _counts_of_values(statistics: Statistics) -> Statistics:
    return Statistics(
        events_without_time=statistics.events_without_time,
        not_numbers=statistics.not_numbers.copy(),
        misfits=statistics.misfits.copy(),
    )


def _raise_to(of_all: Statistics, statistics: Statistics, before: Statistics) -> None:
    """Counts what the cache knows of all a split's events, without counting twice those that were just read."""
    of_all.add(before)
    statistics.events_without_time = max(statistics.events_without_time, of_all.events_without_time)
    statistics.not_numbers |= of_all.not_numbers
    statistics.misfits |= of_all.misfits
