"""Measures a source for `index advise` and `cost compare`: its size and span, and what an index of it would take."""

from __future__ import annotations

import contextlib
import functools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow.compute as pc

from logscan.access.forecast import Forecast
from logscan.access.tables import OpenTable
from logscan.catalog import sidecar
from logscan.catalog.indexes import Index
from logscan.catalog.sidecar import Coverage, Stamps, span_of
from logscan.catalog.sidecar_writer import SidecarWriter
from logscan.common.errors import BudgetError, UsageError
from logscan.common.usage import SCANNED, Usage
from logscan.engine.context import RunContext
from logscan.plan.expressions import Field, Form
from logscan.scanner import strings
from logscan.scanner.pieces import Piece
from logscan.scanner.raw_size import RawSize
from logscan.scanner.reader import SplitReader
from logscan.scanner.request import ScanRequest
from logscan.scanner.row_blocks import Span
from logscan.scanner.splits import MeasuredObject, Split
from logscan.scanner.stretches import joined_span
from logscan.storage import LogObject

SAMPLE_RAW_BYTES = 24 * 1024 * 1024
_EVENTS_FROM_AN_OBJECT = 16_384


class Survey(NamedTuple):
    stored_bytes: int
    raw_bytes: int
    sidecars: int
    """How many an index of it would have. Each thread of a build writes its own."""
    listing: Usage
    reading: Usage
    """What it takes to list the source once, and to read it."""
    index_place: str | None
    """Where its own index is, if that is in a remote store."""
    own: Index
    """The source's own index, which may not have been built."""
    indexed: Coverage
    """What any index that serves it has."""
    base_bytes: int
    """An index's size with no fields."""
    column_bytes: Mapping[bytes, int]
    value_bytes: Mapping[bytes, int]
    """Each field's size in an index, and that of its names and values in the logs, by folded name."""
    span: Span | None


def survey(context: RunContext, fields: Sequence[str], wants_span: bool) -> Survey:
    table = context.open()
    objects, forecast, drawn = list(context.listing(table)), Forecast(table.fetcher), RawSize(table.store)
    if any(found.is_stream for found in objects):
        raise UsageError("A pipe cannot be measured.")
    listing = context.statistics.total().usage
    own = Index.of(table.table.source, table.store.endpoint, table.table.index_location)
    entries, coverages = table.index_entries(), {Coverage(): None}
    for found in objects:
        matches = entries.holding(found.url, Stamps.of(found, table.table.options)) if entries else []
        coverages |= {match.sidecar.coverage: None for match in matches}
        forecast.add(MeasuredObject(0, found, matches[0].entry.raw_size if matches else None))
        drawn.add(found)
    indexed, usage = functools.reduce(Coverage.with_all_of, coverages), forecast.sampled()
    coverage = Coverage(tuple(fields)).with_all_of(indexed)
    names = [sidecar.folded(name) for name in coverage.fields]
    sampled, sizes, values = _sample(context, table, coverage, drawn.candidates())
    scale = usage[SCANNED] / max(1, sampled)
    measured = Survey(
        stored_bytes=drawn.stored,
        raw_bytes=usage[SCANNED],
        sidecars=max(
            min(context.spec.threads, len(objects)), math.ceil(len(objects) / context.spec.tuning.sidecar_objects)
        ),
        listing=listing,
        reading=usage,
        index_place=table.store.place if "://" in (own.location or "") else None,
        own=own,
        indexed=indexed,
        base_bytes=round(scale * sum(sizes[column] for column in range(sidecar.FIRST_FIELD))),
        column_bytes={name: round(scale * sizes[n]) for n, name in enumerate(names, sidecar.FIRST_FIELD)},
        value_bytes={name: round(scale * values[n]) for n, name in enumerate(names, sidecar.FIRST_FIELD)},
        span=_span(context, table, objects) if wants_span and objects else None,
    )
    if context.budget.reason:
        raise BudgetError(f"The source could not be measured: {context.budget.reason}.")
    return measured


def _sample(
    context: RunContext, table: OpenTable, coverage: Coverage, objects: Sequence[LogObject]
) -> tuple[int, Counter[int], Counter[int]]:
    """Indexes the start of some objects. Gives their raw size, and each column's in the index and in the logs."""
    sizes, values, sampled = Counter[int](), Counter[int](), 0
    request = ScanRequest(coverage.columns(), options=table.table.options)
    with contextlib.closing(SidecarWriter(coverage)) as writer:
        for found in objects:
            reader = _reader(context, table, request, _EVENTS_FROM_AN_OBJECT)
            with contextlib.closing(reader.pieces(Split(0, found))) as pieces:
                if piece := next(pieces, None):
                    extents = writer.add_block(piece).extents
                    sizes.update({column: extent.end - extent.start for column, extent in enumerate(extents)})
                    if not coverage.full_text:  # Each field then has its own part of the Bloom filter.
                        sizes[sidecar.TOKENS] = 0
                        for column in range(sidecar.FIRST_FIELD, len(extents)):
                            sizes[column] += len(strings.token_filter([piece.rows[column]], []))
                    values.update(_text_sizes(coverage, piece))
            if (sampled := sampled + reader.raw_size) >= SAMPLE_RAW_BYTES:
                break
    return sampled, sizes, values


def _span(context: RunContext, table: OpenTable, objects: Sequence[LogObject]) -> Span | None:
    """The times of the events in the first and last objects, by key and by age."""
    by_age = sorted(objects, key=lambda found: found.modified or 0)
    reader = _reader(context, table, ScanRequest((("time", Field(0, Form.TIME)),), options=table.table.options), None)
    ends = dict.fromkeys([objects[0], objects[-1], by_age[0], by_age[-1]])
    return joined_span([span_of(piece.rows[0]) for found in ends for piece in reader.pieces(Split(0, found))])


def _reader(context: RunContext, table: OpenTable, request: ScanRequest, rows_wanted: int | None) -> SplitReader:
    return SplitReader("survey", request, table.fetcher, context.for_reader(rows_wanted=rows_wanted))


def _text_sizes(coverage: Coverage, piece: Piece) -> dict[int, int]:
    columns = {n: (name, piece.rows[n]) for n, name in enumerate(coverage.fields, sidecar.FIRST_FIELD)}
    return {
        column: (pc.sum(pc.binary_length(texts)).as_py() or 0) + len(name.encode()) * (len(texts) - texts.null_count)
        for column, (name, texts) in columns.items()
    }
