"""Scans a split, and gathers what it reads as columns for the cache."""

from __future__ import annotations

import contextlib
import itertools
from collections import Counter
from collections.abc import Generator

import pyarrow as pa
from msgspec import structs

from logscan.access.column_cache import ColumnCache
from logscan.access.interface import Items, ReadRequest, Route
from logscan.access.keys import WHOLE_EVENT_FORMS
from logscan.access.survivors import Positions
from logscan.access.tables import OpenTable
from logscan.common.diagnostics import MAX_SAMPLES
from logscan.common.report import Problem
from logscan.common.signals import IDLE, Idle
from logscan.plan.athena_names import is_spelling_of
from logscan.plan.expressions import MAX_NAME_PARTS, Field
from logscan.scanner import strings
from logscan.scanner.bundle_reader import BundleReader
from logscan.scanner.columns import batch_schema
from logscan.scanner.pieces import EVERYTHING, Piece, Selection
from logscan.scanner.splits import Split
from logscan.storage.cache.share import INTO_ARRAY, CachedColumn, Reading

MAX_SPLIT_COLUMN_BYTES = 128 * 1024 * 1024

_Gathering = Generator[pa.RecordBatch | Problem | Idle, None, dict[Field, CachedColumn] | None]


class Filler:
    """Gives the scan's rows as a plain scan would. It keeps only what was read to its end, undamaged and unchanged."""

    def __init__(self, table: OpenTable, cache: ColumnCache) -> None:
        self._table = table
        self._cache = cache
        self._types = batch_schema(cache.request).types
        self._samples = itertools.count()
        self._sampled_formats: set[str] = set()

    def whole_columns(self, route: Route, request: ReadRequest) -> Items:
        reader = request.reader(self._cache.request)
        if columns := (yield from self._gather(route, reader, request, EVERYTHING, are_whole=True)):
            self._cache.keep(route.split, columns)

    def hits(self, route: Route, request: ReadRequest, among: Positions | None = None) -> Items:
        hits = self._cache.hits
        reader = request.reader(hits.request)
        selection = EVERYTHING if among is None else Selection(0, among.tobytes())
        if columns := (yield from self._gather(route, reader, request, selection, are_whole=False)):
            hits.keep(route.split, columns, among)

    def _gather(
        self,
        route: Route,
        reader: BundleReader,
        request: ReadRequest,
        selection: Selection,
        are_whole: bool,
    ) -> _Gathering:
        share, fields, statistics = self._table.share, self._cache.extracted, request.context.statistics
        assert share
        split, kept, size, is_keeping = route.split, list[Piece](), 0, True
        narrowed = request.narrower.of_whole_columns if are_whole else request.narrower.of_hits
        scanned = fields if are_whole else [field for _, field in self._cache.hits.request.columns]
        events, misfits = statistics.events_scanned, Counter(statistics.misfits)
        with contextlib.closing(reader.read(split, route.download, selection)) as pieces:
            for piece in pieces:
                if piece is IDLE:
                    yield IDLE
                    continue
                size += (added := piece.rows.select(range(len(self._cache.fields))).get_total_buffer_size())
                is_keeping = (
                    is_keeping
                    and size <= MAX_SPLIT_COLUMN_BYTES
                    and (are_whole or self._cache.hits.are_few(piece.rows, size, reader.raw_size))
                    and share.may_collect(added, len(self._cache.fields))
                )
                if is_keeping:
                    kept.append(piece)
                else:
                    kept.clear()
                yield from piece.problems
                rows = narrowed(scanned, piece.rows, piece.owners or _with_source(split, piece.source))
                yield IDLE if rows is None else rows
        yield from reader.problems
        if not (is_keeping and reader.formats and reader.may_be_kept):
            return None
        if not all(map(self._table.store.is_unchanged, reader.may_have_changed)):
            return None
        names = self._sampled_names(reader) if selection == EVERYTHING else []
        reading = Reading(
            statistics.events_scanned - events,
            sorted(reader.formats),
            statistics.misfits - misfits,
            names,
            sorted(reader.time_notes),
            reader.first_misfit,
            reader.part_rows,
        )
        return {field: self._column(number, kept, reader.raw_size, reading) for number, field in enumerate(fields)}

    def _column(self, number: int, pieces: list[Piece], raw_size: int, reading: Reading) -> CachedColumn:
        seen = [piece.observations[number] for piece in pieces]
        field = self._cache.extracted[number]
        is_whole = field.form in WHOLE_EVENT_FORMS
        hidden = {each for piece in pieces for each in piece.hidden}
        return CachedColumn(
            values=pa.chunked_array([piece.rows.column(number) for piece in pieces], self._types[number]),
            spellings=sorted({spelling for each in seen for spelling in each.spellings}),
            not_numbers=sum(each.not_numbers for each in seen),
            raw_size=raw_size,
            hidden=sorted(each for each in hidden if is_whole or is_spelling_of(field.name, each)),
            reading=reading,
        )

    def _sampled_names(self, reader: BundleReader) -> list[str]:
        """The names in the first events of the same splits as a scan samples. They stand in for its sample."""
        if next(self._samples) >= MAX_SAMPLES and reader.formats <= self._sampled_formats:
            return []
        self._sampled_formats |= reader.formats
        return [INTO_ARRAY.join(count.steps) for count in strings.census(reader.sample(), MAX_NAME_PARTS)]


def _with_source(split: Split, url: str) -> Split:
    """The split under the URL of one of its members, if its object has turned out to be an archive."""
    return split if url == split.object.url else Split(split.number, structs.replace(split.object, url=url))
