"""Answers from the whole columns that the cache has of a split."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from logscan.access.column_cache import ColumnCache
from logscan.access.forecast import Forecast
from logscan.access.interface import Access, Items, ReadRequest, Route
from logscan.access.narrowing import TIME_FORMS, Origin
from logscan.access.scan_plan import ScanPlan
from logscan.access.tables import OpenTable
from logscan.common.signals import IDLE
from logscan.common.statistics import BY_CACHE, Misfit, Statistics
from logscan.plan.expressions import Field, Form, dotted
from logscan.scanner import strings
from logscan.scanner.pieces import Owner
from logscan.scanner.splits import Bundle, Split
from logscan.storage.cache.share import INTO_ARRAY, CachedColumn, Reading


class CachedAccess(Access):
    def __init__(self, plan: ScanPlan, table: OpenTable, cache: ColumnCache, fallback: Access) -> None:
        """The fallback reads a split whose columns have left the cache since it was routed."""
        self._plan = plan
        self._table = table
        self._cache = cache
        self._fallback = fallback

    def estimate(self, splits: Iterable[Split], forecast: Forecast) -> None:
        for split in splits:
            count_as_cached(forecast.statistics, self._plan, split)

    def read(self, routes: Iterable[Route], request: ReadRequest) -> Items:
        fields, statistics = self._cache.fields, request.context.statistics
        for route in routes:
            split = route.split
            if columns := self._cache.columns(split, fields):
                count_as_cached(statistics, self._plan, split)
                statistics.bytes_listed -= split.size
                statistics.spare(BY_CACHE, self._table.use_of_scanning_split(split, columns[0].raw_size))
                statistics.misfits.update(columns[0].reading.misfits)
                recall_sample(columns[0].reading, request)
                statistics.add(recounted(fields, columns, request))
                yield from self._rows(split, columns, request)
            else:
                yield from self._fallback.read([route], request)

    def _rows(self, split: Split, columns: list[CachedColumn], request: ReadRequest) -> Items:
        statistics = request.context.statistics
        for batch, origin in batches_with_origins(split, columns):
            request.context.stop.check()
            statistics.events_scanned += batch.num_rows
            rows = request.narrower.of_whole_columns(self._cache.fields, batch, origin)
            statistics.record((self._plan.name, "extract"), batch.num_rows, rows.num_rows if rows else 0)
            yield IDLE if rows is None else rows


def batches_of(columns: Sequence[CachedColumn], most_rows: int | None = None) -> list[pa.RecordBatch]:
    batches: list[pa.RecordBatch]
    batches = pa.table([column.values for column in columns], [""] * len(columns)).to_batches(most_rows)
    return batches


def batches_with_origins(split: Split, columns: Sequence[CachedColumn]) -> list[tuple[pa.RecordBatch, Origin]]:
    batches = batches_of(columns)
    if not (isinstance(split, Bundle) and batches):
        return [(batch, split) for batch in batches]
    counts = zip(split.parts, columns[0].reading.part_rows, strict=True)
    owners = [Owner(part.number, part.object.url, rows) for part, rows in counts if rows]
    return [(pa.concat_batches(batches) if len(batches) > 1 else batches[0], owners)]


def count_as_cached(statistics: Statistics, plan: ScanPlan, split: Split) -> None:
    for part in split.parts:
        statistics.cached[plan.name, part.number] = 1


def recounted(
    fields: Sequence[Field], columns: Sequence[CachedColumn], request: ReadRequest, are_whole: bool = True
) -> Statistics:
    """Notes what a scan of these columns would have, and gives what it would have counted of their values."""
    counts, diagnostics = Statistics(), request.context.diagnostics
    for field, column in zip(fields, columns, strict=True):
        diagnostics.note_hidden(column.hidden)
        if field.form == Form.FORMAT:
            diagnostics.met_formats(column.values.unique().to_pylist())
        if field.name and (are_whole or column.spellings):  # That a few events lack a field says nothing of the rest.
            diagnostics.met_spellings(field.noted_name, column.spellings)
        if field.name and field.form == Form.NUMBER:
            counts.not_numbers[dotted(field.name)] += column.not_numbers
        for note in column.reading.time_notes if field.form in TIME_FORMS else ():
            diagnostics.note(note)
        if field.form in TIME_FORMS and request.plan.request.counts_untimed:
            counts.events_without_time = column.values.null_count
    return counts


def recall_sample(reading: Reading, request: ReadRequest) -> None:
    """Offers the names that a split's first events had, so that a misspelt field is told from a rare one.

    It also recalls the split's first line that did not fit.
    """
    diagnostics = request.context.diagnostics
    diagnostics.met_formats(reading.formats)
    if reading.first_misfit:
        request.context.statistics.first_misfits[Misfit(*reading.first_misfit)] = 1
    if reading.names:
        diagnostics.offer_sample(partial(_event_with, reading.names), reading.formats[0])
        for _, field in request.plan.request.columns:
            if field.name:
                diagnostics.met_spellings(dotted(field.name), ())


def _event_with(names: Sequence[str]) -> pa.Array:
    """A sample of one event that has these fields. A name has INTO_ARRAY for each dot that enters an array."""
    event: dict[str, Any] = {}
    for path in sorted(names, key=lambda path: -path.count(INTO_ARRAY)):
        *arrays, name = path.split(INTO_ARRAY)
        members = event
        for array in arrays:
            (members,) = members.setdefault(array, [{}])
        for key in (name, *(name[:at] for at, character in enumerate(name) if character == ".")):
            members.setdefault(key, 0)
    return pa.array([json.dumps(event)], strings.TEXT)
