"""Which whole columns a scan keeps in the cache, and under which keys."""

from __future__ import annotations

import contextlib
import dataclasses
from functools import cached_property

import pyarrow as pa

from logscan.access.hit_cache import HitCache
from logscan.access.keys import WHOLE_EVENT_FORMS, label_of, place_of, source_key
from logscan.access.narrowing import CONSTANT_FORMS, TIME_FORMS
from logscan.access.scan_plan import ScanPlan
from logscan.access.survivors import conditions_on
from logscan.access.tables import OpenTable
from logscan.common.times import ALL_TIME
from logscan.plan.expressions import MADE_FROM_TEXT, Expr, Field, Form, dotted, references
from logscan.scanner import strings
from logscan.scanner.columns import from_texts
from logscan.scanner.splits import Bundle, Split
from logscan.storage.cache import key_of
from logscan.storage.cache.share import CachedColumn


class ColumnCache:
    """One scan's columns, for all its threads. It has no share if they are not worth keeping."""

    def __init__(self, plan: ScanPlan, table: OpenTable) -> None:
        self._plan = plan
        self._table = table
        request = plan.request
        # A search's own column would serve no other, so the text that it looks in is kept.
        wanted = [field.searched for _, field in request.columns if field.form not in CONSTANT_FORMS]
        if request.period != ALL_TIME:
            wanted += [Field(plan.scan_id, form) for form in TIME_FORMS]
        self.position = Field(plan.scan_id, Form.POSITION)
        self.fields = list(dict.fromkeys(wanted)) or [self.position]
        self.extracted = list(dict.fromkeys([*self.fields, self.position]))
        """The fields, and the positions by which a later scan can pick events out."""
        columns = tuple((f"c{number}", field) for number, field in enumerate(self.extracted))
        self.request = dataclasses.replace(request, columns=columns, byte_filter=(), period=ALL_TIME)
        """The request for those of every event."""
        self.share = None if any(field.form in WHOLE_EVENT_FORMS for field in self.fields) else table.share
        self.hits = HitCache(request, self.request, self.fields, table)
        self._labels = {field: label_of(field, request) for own in self.extracted for field in _made_from(own)}
        self._is_announced = False
        self._testable = self._fields_kept_before()
        # Whole columns cannot be had through a shortcut, so one is given up only for a question that recurs.
        self.recurs = False
        if self.share and (request.byte_filter or self._testable) and plan.rows_wanted is None and not table.is_dry_run:
            asked = key_of("asked", table.store.url, [self._labels[field] for field in self.fields])
            self.recurs = self.share.was_seen(asked, table.store.url)

    @property
    def fills(self) -> bool:
        """Whether a split that is scanned now leaves its whole columns."""
        return bool(self.share and self.share.has_room) and (self.recurs or not self._plan.request.byte_filter)

    @property
    def may_narrow(self) -> bool:
        share = self._table.share
        return bool((self._testable or self.hits.known_filters) and share and share.has(source_key(self._table)))

    def has(self, split: Split) -> bool:
        if not (self.share and (place := place_of(split, self._plan.request))):
            return False
        return all(self._holds(place, field) for field in self.fields)

    def answers(self, split: Split) -> bool:
        """Whether none of the split's raw bytes are needed, as far as can be told with no condition tested."""
        return self.has(split) or self.hits.answers(split)

    def conditions_for(self, split: Split) -> tuple[Expr, ...]:
        """The conditions that can be tested on the split's cached columns."""
        if not (self._testable and (place := place_of(split, self._plan.request))):
            return ()
        cached = frozenset(field for field in self._testable if self._holds(place, field))
        tests = (test for test, fields in self._conditions if fields <= cached)
        source = Field(self._plan.scan_id, Form.SOURCE)  # A bundle is tested as if it were one object.
        return tuple(test for test in tests if not (isinstance(split, Bundle) and source in references(test)))

    def columns(self, split: Split, fields: list[Field]) -> list[CachedColumn] | None:
        """The split's whole columns of these fields, or None if any has left the cache."""
        place = place_of(split, self._plan.request)
        assert place
        found = [column for field in fields if (column := self._column(place, field, split.object.url))]
        # Two readings of a part of an object may have gone unequally far beyond it.
        if len(found) < len(fields) or len({len(column.values) for column in found}) > 1:
            return None
        return found

    def keep(self, split: Split, columns: dict[Field, CachedColumn]) -> None:
        share, place = self.share, place_of(split, self._plan.request)
        assert share and place
        if not self._is_announced:
            self._is_announced = True
            share.was_seen(source_key(self._table), self._table.store.url)
            for field in self.fields:
                share.was_seen(key_of("kept", self._labels[field]), self._table.store.url)
        for field in self.fields:
            share.put_column(self._key(place, field), split.object.url, columns[field])
        positions = columns[self.position]
        # Positions would save nothing in a split that is decompressed in one step.
        is_one_step = positions.raw_size <= self._table.store.tuning.window_bytes and not isinstance(split, Bundle)
        if self.position not in self.fields and not is_one_step:
            with contextlib.suppress(pa.ArrowInvalid):  # Unless some are too large.
                positions = positions._replace(values=positions.values.cast(pa.uint32()))
            share.put_column(self._key(place, self.position), split.object.url, positions)

    @cached_property
    def _conditions(self) -> list[tuple[Expr, frozenset[Field]]]:
        """Each condition that whole columns could settle, with the fields that it needs of them."""

        def may_have(used: object) -> bool:
            return isinstance(used, Field) and used.form not in (*WHOLE_EVENT_FORMS, Form.BLOCK, Form.POSITION)

        found = []
        for test in conditions_on(self._plan, may_have):
            if fields := frozenset(field for field in self.fields if field in references(test)):
                found.append((test, fields))
        return found

    def _fields_kept_before(self) -> list[Field]:
        """The tested fields that any split may have cached. Asking that once spares a look-up for each split."""
        if not (share := self._table.share):
            return []
        tested = {field for _, fields in self._conditions for field in fields}
        return [
            field
            for field in tested
            if any(share.has(key_of("kept", self._labels[each])) for each in _made_from(field))
        ]

    def _holds(self, place: bytes, field: Field) -> bool:
        share = self._table.share
        return bool(share and any(share.has(self._key(place, each)) for each in _made_from(field)))

    def _column(self, place: bytes, field: Field, url: str) -> CachedColumn | None:
        assert self._table.share
        for each in _made_from(field):
            if column := self._table.share.column(self._key(place, each), url):
                self._offer_text(place, each, column, url)
                if each == field:
                    return column
                return _as_elements(column) if field.form == Form.ELEMENTS else _converted(column, field)
        return None

    def _offer_text(self, place: bytes, field: Field, column: CachedColumn, url: str) -> None:
        """Gives notes an example of the field's text. A number's is fetched only if some of it was no number."""
        diagnostics = self._table.diagnostics
        if field.form == Form.TEXT and field.name:
            diagnostics.offer_values(dotted(field.name), column.values)
        elif field.form == Form.NUMBER and column.not_numbers and dotted(field.name) not in diagnostics.first_values:
            self._column(place, Field(field.scan, Form.TEXT, field.name), url)

    def _key(self, place: bytes, field: Field) -> bytes:
        return key_of(place, self._labels[field])


def _made_from(field: Field) -> list[Field]:
    """The columns that can give this one: itself, and for most forms the same field as text."""
    if field.form in MADE_FROM_TEXT or (field.form == Form.ELEMENTS and len(field.name) == 1):
        return [field, Field(field.scan, Form.TEXT, field.name)]
    return [field]


def _as_elements(texts: CachedColumn) -> CachedColumn | None:
    """None if some text looks like an array, since it may have been a string."""
    elements = pa.chunked_array([strings.elements(chunk) for chunk in texts.values.chunks], strings.TEXT)
    return texts._replace(values=elements, spellings=[]) if elements.null_count == len(elements) else None


def _converted(texts: CachedColumn, field: Field) -> CachedColumn:
    chunks = texts.values.chunks or [pa.nulls(0, strings.TEXT)]
    values = pa.chunked_array([from_texts(field, chunk) for chunk in chunks])
    return texts._replace(values=values, not_numbers=values.null_count - texts.values.null_count)
