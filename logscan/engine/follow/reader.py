"""Reads a followed source's increments into a scan's columns."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator

import cachetools
import pyarrow as pa
import pyarrow.compute as pc

from logscan.common.statistics import Statistics
from logscan.common.times import ALL_TIME, NANOS
from logscan.engine.incremental import IncrementReader, JobSource
from logscan.output.text import literal
from logscan.plan.expressions import Field, Form
from logscan.scanner.follow import Increment, Reading
from logscan.scanner.pieces import ReadContext
from logscan.scanner.request import ScanRequest

_LOGS_NUMBERED = 100_000
_MISFITS_KEPT = 100
_SECOND, _FRACTION = "followed second", "followed fraction"


class TailReader:
    """One thread uses it, and owns the context's statistics.

    What was there is held to the range as a query's events are. What arrives is also kept if it has no time, since it
    may be the rest of an event that has been shown.
    """

    def __init__(self, source: JobSource, request: ScanRequest, context: ReadContext, numbers: Iterator[int]) -> None:
        """`numbers` gives one to each log."""
        self._source = source
        self._request = request
        self._context = context
        self._numbers = numbers
        self._number_of = cachetools.LRUCache[str, int](_LOGS_NUMBERED)
        self._readers: dict[bool, IncrementReader] = {}

    def started(self, increment: Increment) -> Reading:
        if (log := increment.cursor.log) not in self._number_of:
            self._number_of[log] = next(self._numbers)
        return Reading(self._number_of[log], increment, self._source.store)

    def rows(self, reading: Reading, has_arrived: bool) -> Iterator[pa.RecordBatch]:
        start, statistics = self._request.period.start, self._context.statistics
        keeps_untimed, scanned = has_arrived and start is not None, statistics.events_scanned
        if keeps_untimed not in self._readers:
            request = _with_times(self._request) if keeps_untimed else self._request
            self._readers[keeps_untimed] = IncrementReader([self._source], request, self._context.stop, self._context)
        for batch in self._readers[keeps_untimed].rows(0, reading):
            yield _not_before(start or 0, batch) if keeps_untimed else batch
        if reading.reasons:
            del self._readers[keeps_untimed]  # It may still have rows.
        # A compressed log is read from its start each time, and only the events that the cursor passes count.
        reading.cursor()
        statistics.events_scanned = scanned + (0 if reading.increment.is_skipped else reading.events)
        _drop_later_misfits(statistics)


def _with_times(request: ScanRequest) -> ScanRequest:
    scan = request.columns[0][1].scan
    times = (_SECOND, Field(scan, Form.TIME)), (_FRACTION, Field(scan, Form.NANOS))
    return dataclasses.replace(request, columns=request.columns + times, period=ALL_TIME, counts_untimed=False)


def _not_before(start: int, batch: pa.RecordBatch) -> pa.RecordBatch:
    second, fraction = (literal(str(part)).cast(pa.int64()) for part in divmod(start, NANOS))
    is_just_before = pc.and_kleene(pc.equal(batch[_SECOND], second), pc.less(batch[_FRACTION], fraction))
    is_before = pc.or_kleene(pc.less(batch[_SECOND], second), is_just_before)
    is_kept = pc.or_kleene(is_before.is_null(), pc.invert(is_before))
    return batch.drop_columns([_SECOND, _FRACTION]).filter(is_kept)


def _drop_later_misfits(statistics: Statistics) -> None:
    """Each reading adds its first, and the report names only a few."""
    for misfit in list(itertools.islice(statistics.first_misfits, _MISFITS_KEPT, None)):
        del statistics.first_misfits[misfit]
