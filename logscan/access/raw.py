"""Scans splits' raw bytes, and leaves their columns, or their byte filter's hits, in the cache for next time."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from functools import partial

import pyarrow as pa

from logscan.access.column_cache import ColumnCache
from logscan.access.filling import Filler
from logscan.access.forecast import Forecast
from logscan.access.interface import Access, Items, ReadRequest, Route
from logscan.access.keys import is_cacheable, needs_members
from logscan.access.scan_plan import ScanPlan
from logscan.access.survivors import Positions, conditions_on, tested_columns
from logscan.access.tables import OpenTable
from logscan.common.signals import IDLE
from logscan.plan.expressions import Field, Form, references
from logscan.scanner import strings
from logscan.scanner.bundles import Downloads
from logscan.scanner.pieces import EVERYTHING, Selection
from logscan.scanner.reader import SplitReader
from logscan.scanner.splits import Bundle, Split
from logscan.storage import Download


class RawAccess(Access):
    is_sure_to_scan = True

    def __init__(self, plan: ScanPlan, table: OpenTable, cache: ColumnCache) -> None:
        self._plan = plan
        self._table = table
        self._cache = cache
        self._filler = Filler(table, cache)
        source = Field(plan.scan_id, Form.SOURCE)
        tests = conditions_on(plan, lambda used: used == source)
        self._tests_of_source = [test for test in tests if source in references(test)]

    def start(self, split: Split, positions: Positions | None = None) -> Download:
        if isinstance(split, Bundle):
            return Downloads(split, self._table.fetcher, None if positions is None else positions.tobytes())
        return self._table.fetcher.open(split.object, *split.bounds)

    def estimate(self, splits: Iterable[Split], forecast: Forecast) -> None:
        for split in splits:
            forecast.statistics.read.update((self._plan.name, part.number, "") for part in split.parts)
            forecast.add(split)

    def read(self, routes: Iterable[Route], request: ReadRequest) -> Items:
        for route in routes:
            if self._cache.fills and is_cacheable(route.split, self._plan.request):
                yield from self._filler.whole_columns(route, request)
            elif self._plan.request.byte_filter and self._cache.hits.wants(route.split):
                yield from self._filler.hits(route, request)
            else:
                yield from self._unkept(route, request, self._members_wanted(route.split, request))

    def read_at(self, positions: Positions, route: Route, request: ReadRequest) -> Items:
        """The rows of just these events. It stops after the last."""
        if self._cache.hits.wants(route.split):
            return self._filler.hits(route, request, positions)
        return self._unkept(route, request, Selection(0, positions.tobytes()))

    def _unkept(self, route: Route, request: ReadRequest, selection: Selection) -> Items:
        reader = request.reader(self._plan.request)
        yield from scanned(reader, route.split, route.download, selection)
        yield from reader.problems

    def _members_wanted(self, split: Split, request: ReadRequest) -> Selection:
        if needs_members(split.object, self._plan.request) and self._tests_of_source:
            return Selection(wants_member=partial(self._may_have_rows, request))
        return EVERYTHING

    def _may_have_rows(self, request: ReadRequest, url: str) -> bool:
        """Whether an archive's member passes the filters on `__source__`."""
        columns = tested_columns(self._plan.scan_id, self._tests_of_source)
        row = pa.table([[0], [0], pa.array([url], strings.TEXT)], [name for name, _ in columns])
        return bool(request.evaluate([field for _, field in columns], self._tests_of_source, row).num_rows)


def scanned(reader: SplitReader, split: Split, download: Download | None, selection: Selection = EVERYTHING) -> Items:
    """The split's rows. Why it was not read whole is then in the reader's `problems`."""
    with contextlib.closing(reader.read(split, download, selection)) as pieces:
        for piece in pieces:
            if piece is IDLE:
                yield IDLE
            else:
                yield from piece.problems
                yield piece.rows
