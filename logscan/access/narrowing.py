"""Does to whole columns, from a cache or an index, what the scanner does to raw events."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logscan.access.scan_plan import ScanPlan
from logscan.access.survivors import int64_array
from logscan.common.times import ALL_TIME, NANOS, Period
from logscan.output.text import literal
from logscan.plan.expressions import Field, Form
from logscan.scanner import _kernel, strings
from logscan.scanner.pieces import Owner
from logscan.scanner.row_blocks import Span
from logscan.scanner.searches import searched
from logscan.scanner.splits import Split

CONSTANT_FORMS = (Form.SOURCE, Form.BLOCK)
TIME_FORMS = (Form.TIME, Form.NANOS)

Origin = Split | Sequence[Owner]
"""What some rows are from: one object, or several of a bundle's."""


class Filter(NamedTuple):
    """A ColumnFilter, ready for one thread to run."""

    field: Field
    elements: Field | None
    byte_filter: _kernel.ByteFilter


def is_inside(span: Span | None, untimed: int, period: Period) -> bool:
    if period == ALL_TIME or span is None or untimed:
        return period == ALL_TIME
    start, end = period
    return (start is None or span.least * NANOS >= start) and (end is None or (span.greatest + 1) * NANOS <= end)


class Narrower:
    """Applies a scan's byte filters and period to columns. Each reading thread has its own."""

    def __init__(self, plan: ScanPlan) -> None:
        self._scan = plan.scan_id
        self._request = plan.request
        self._filters = [
            Filter(each.field, each.elements, _kernel.ByteFilter(each.clauses, each.may_be_escaped))
            for each in plan.column_filters
        ]

    def filters_on(self, columns: Sequence[tuple[str, Field]]) -> list[Filter]:
        """The filters that need no other columns, the most selective first."""
        wanted = [None, *(field for _, field in columns)]
        return [each for each in self._filters if each.field in wanted and each.elements in wanted]

    def of_whole_columns(self, fields: Sequence[Field], batch: pa.RecordBatch, split: Origin) -> pa.RecordBatch | None:
        """The scan's own columns, from a batch that has these fields of every event."""
        values = dict(zip(fields, batch.columns, strict=True))
        columns, period = self._request.columns, self._request.period
        return self.rows(columns, values.__getitem__, batch.num_rows, split, period, self.filters_on(columns))

    def of_hits(self, fields: Sequence[Field], batch: pa.RecordBatch, split: Origin) -> pa.RecordBatch | None:
        """The same for events that have been picked out already, so that another search would turn few away."""
        values = dict(zip(fields, batch.columns, strict=True))

        def load(field: Field) -> pa.Array:
            return (
                searched(values[field.searched], field.search)
                if field.search and field not in values
                else values[field]
            )

        return self.rows(self._request.columns, load, batch.num_rows, split, self._request.period, ())

    def rows(
        self,
        columns: Sequence[tuple[str, Field]],
        load: Callable[[Field], pa.Array],
        count: int,
        split: Origin,
        period: Period,
        filters: Iterable[Filter],
    ) -> pa.RecordBatch | None:
        """The rows, of `count` events, that may pass. No column is loaded once none is left."""
        kept = None

        def values(field: Field) -> pa.Array:
            if field.form not in CONSTANT_FORMS:
                return load(field) if kept is None else taken(load(field), kept)
            if not isinstance(split, Split):
                return _of_owners(field, split) if kept is None else _of_owners(field, split).take(kept)
            value = _integer(split.number) if field.form == Form.BLOCK else literal(split.object.url)
            return pa.repeat(value, count if kept is None else len(kept))

        for each in filters:
            if not each.elements or load(each.elements).null_count == count:
                found = _rows_passing(each.byte_filter, values(each.field))
                if not len(kept := found if kept is None else kept.take(found)):
                    return None
        if period != ALL_TIME:
            is_in = _in_period(values(Field(self._scan, Form.TIME)), values(Field(self._scan, Form.NANOS)), period)
            if not len(kept := pc.indices_nonzero(is_in) if kept is None else kept.filter(is_in)):
                return None
        return pa.record_batch([decoded(values(field)) for _, field in columns], names=[name for name, _ in columns])


def decoded(values: pa.Array) -> pa.Array:
    """The values, in the type that the scanner gives."""
    if isinstance(values, pa.DictionaryArray):
        values = values.dictionary_decode()
    if values.type == pa.uint32():
        return values.cast(pa.int64())
    return values.cast(strings.TEXT) if values.type == pa.string() else values


def _of_owners(field: Field, owners: Sequence[Owner]) -> pa.Array:
    if field.form == Form.SOURCE:
        return pa.concat_arrays([pa.repeat(literal(owner.url), owner.rows) for owner in owners])
    numbers, _, rows = zip(*owners, strict=True)
    return int64_array(np.repeat(np.array(numbers, np.int64), rows))


def taken(values: pa.Array, rows: pa.Array) -> pa.Array:
    return values[: len(rows)] if values.null_count == len(values) else values.take(rows)


def _rows_passing(byte_filter: _kernel.ByteFilter, texts: pa.Array) -> pa.Array:
    if not isinstance(texts, pa.DictionaryArray):
        return strings.rows_passing(byte_filter, texts)
    codes = strings.rows_passing(byte_filter, texts.dictionary)
    return pc.indices_nonzero(pc.is_in(texts.indices, codes.cast(texts.indices.type))) if len(codes) else codes


def _integer(number: int) -> pa.Scalar:
    """A number as an Arrow scalar. To convert a Python value, pyarrow would import pandas."""
    return pa.arange(number, number + 1)[0]


def _in_period(seconds: pa.Array, nanos: pa.Array, period: Period) -> pa.Array:
    def is_before(bound: int) -> pa.Array:
        second, part = map(_integer, divmod(bound, NANOS))
        return pc.or_(pc.less(seconds, second), pc.and_(pc.equal(seconds, second), pc.less(nanos, part)))

    start, end = period
    after_start = seconds.is_valid() if start is None else pc.invert(is_before(start))
    return after_start if end is None else pc.and_(after_start, is_before(end))
