"""Reads raw bytes where caches and indexes cannot serve: for the events at given offsets, and for hits' context."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence

import numpy as np

from logscan.access.column_cache import ColumnCache
from logscan.access.forecast import Forecast
from logscan.access.interface import Items, ReadRequest, Route
from logscan.access.raw import RawAccess
from logscan.access.scan_plan import ScanPlan
from logscan.access.tables import OpenTable
from logscan.scanner.seeking import range_with
from logscan.scanner.splits import Split
from logscan.storage import Unreadable


class DirectAccess(RawAccess):
    def __init__(self, plan: ScanPlan, table: OpenTable, cache: ColumnCache) -> None:
        super().__init__(plan, table, cache)
        self.is_sure_to_scan = plan.offsets is None

    def estimate(self, splits: Iterable[Split], forecast: Forecast) -> None:
        forecast.is_upper_bound |= not self.is_sure_to_scan
        super().estimate(splits, forecast)

    def read(self, routes: Iterable[Route], request: ReadRequest) -> Items:
        offsets = self._plan.offsets
        positions = None if offsets is None else np.array(offsets, np.int64).tobytes()
        for route in routes:
            selection = self._members_wanted(route.split, request)._replace(positions=positions, is_sought=True)
            yield from self._unkept(route, request, selection)

    def sought_part(self, whole: Split) -> Split:
        """The part of a plain file that has the offsets and their context. Of any other object, all."""
        found, request, part = whole.object, self._plan.request, None
        if self._plan.offsets and not found.is_stream:
            with contextlib.suppress(Unreadable):  # Reading it from the start meets that too, and reports it.
                part = range_with(self._plan.offsets, whole, self._table.fetcher, request)
        return part or Split(whole.number, found, known=whole.known, stretches=whole.stretches)


def has_any(offsets: Sequence[int] | None, start: int, size: int) -> bool:
    """Whether so many positions from `start` can have an event that is wanted."""
    return offsets is None or any(start <= offset < start + size for offset in offsets)
