"""Remembers which events of a split passed a byte filter, and the columns of those few.

Hits are the positions of all the events that can match, and perhaps of others. Their rows are keyed by the positions
themselves, so that columns from different statements fit together, and no key depends on what a condition means.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence

import pyarrow as pa
import xxhash

from logscan.access.keys import WHOLE_EVENT_FORMS, is_cacheable, label_of, place_of, source_key
from logscan.access.survivors import Positions, as_numbers
from logscan.access.tables import OpenTable
from logscan.plan.expressions import Field, Form
from logscan.scanner.bundles import with_places
from logscan.scanner.request import Clause, ScanRequest, Spare
from logscan.scanner.splits import Bundle, Split
from logscan.storage.cache import key_of
from logscan.storage.cache.share import CachedColumn

_SMALL_SPLIT_BYTES = 64 * 1024
_MAX_SMALL_SPLITS = 256
"""Storing a small split's hits takes about as long as scanning it, so a scan does that for no more than these."""
_RAW_BYTES_A_KEPT_BYTE = 16


class HitCache:
    """One scan's hits, for all its threads."""

    def __init__(self, asked: ScanRequest, whole: ScanRequest, fields: Sequence[Field], table: OpenTable) -> None:
        """`asked` is the scan's own request.

        The other is for the fields and the position of every event, at any time.
        """
        self._asked = asked
        self.request = request = _of_hits(asked, whole, table.store.tuning.kept_event_bytes)
        self._share = table.share
        self._table = table
        self._labels = {field: label_of(field, request) for field in fields}
        self._has_whole_events = any(field.form in WHOLE_EVENT_FORMS for field in fields)
        self._position = next(field for _, field in request.columns if field.form == Form.POSITION)
        self._filter = self._label_of(request.byte_filter)
        self._is_announced = False
        self._small_splits = itertools.count()
        # The hits of some of the clauses include those of all. Asking once spares look-ups for each split.
        clauses = request.byte_filter
        subsets = (each for size in range(len(clauses), 0, -1) for each in itertools.combinations(clauses, size))
        self.known_filters = [each for each in map(self._label_of, subsets) if self._share and self._share.has(each)]

    def has(self, split: Split) -> bool:
        return self._key_of_hits(split) is not None

    def of(self, split: Split) -> CachedColumn | None:
        """The positions that passed the byte filter, or some of its clauses, with what their scan counted."""
        key = self._key_of_hits(split)
        return self._share.column(key, split.object.url) if self._share and key else None

    def answers(self, split: Split) -> bool:
        """Whether the split has no hits, or all the scan's columns of them are kept."""
        hits = self.of(split)
        return hits is not None and (not len(hits.values) or bool(self.row_keys(split, positions_in(hits))))

    def row_keys(self, split: Split, positions: Positions) -> list[bytes]:
        """The keys of the scan's columns for those of these events that may match. Empty unless all are kept."""
        share, place = self._share, place_of(split, self._asked)
        assert share and place
        if all(map(share.has, keys := self._keys_of_rows(place, positions))):
            return keys
        if fewer := share.column(key_of(place, self._filter, _digest(positions)), split.object.url):
            keys = self._keys_of_rows(place, positions_in(fewer))
        return keys if fewer and all(map(share.has, keys)) else []

    def rows(self, split: Split, positions: Positions) -> list[CachedColumn] | None:
        share, keys = self._share, self.row_keys(split, positions)
        found = [column for key in keys if share and (column := share.column(key, split.object.url))]
        return found if len(found) == len(self._labels) else None

    def wants(self, split: Split) -> bool:
        """Whether the hits of a split that is about to be read are worth keeping."""
        if not (self._share and self._share.has_room and is_cacheable(split, self._asked)):
            return False
        is_large = split.size >= _SMALL_SPLIT_BYTES or isinstance(split, Bundle)
        return is_large or next(self._small_splits) < _MAX_SMALL_SPLITS

    def are_few(self, rows: pa.RecordBatch, size: int, raw_size: int) -> bool:
        """Whether the rows so far, of this size, are worth keeping. Many whole events would be a second copy."""
        spare = self.request.spare
        if spare and any(rows[name].null_count for name, field in self.request.columns if field in spare.fields):
            return False
        most = max(self._table.store.tuning.kept_event_bytes, raw_size // _RAW_BYTES_A_KEPT_BYTE)
        return not self._has_whole_events or size <= most

    def keep(self, split: Split, columns: dict[Field, CachedColumn], among: Positions | None = None) -> None:
        """Keeps the columns of the events that passed the byte filter: of all the split's, or `among` some."""
        share, place, url, hits = self._share, place_of(split, self._asked), split.object.url, columns[self._position]
        assert share and place
        positions = positions_in(hits)
        if among is None:
            if not self._is_announced:
                self._is_announced = True
                for key in (self._filter, source_key(self._table)):
                    share.was_seen(key, self._table.store.url)
            share.put_column(key_of(place, self._filter), url, hits)
            if not len(positions):
                return
        elif len(positions) < len(among):
            share.put_column(key_of(place, self._filter, _digest(among)), url, hits)
        for field, key in zip(self._labels, self._keys_of_rows(place, positions), strict=True):
            share.put_column(key, url, columns[field])

    def _key_of_hits(self, split: Split) -> bytes | None:
        if not (self.known_filters and self._share and (place := place_of(split, self._asked))):
            return None
        return next(filter(self._share.has, (key_of(place, each) for each in self.known_filters)), None)

    def _keys_of_rows(self, place: bytes, positions: Positions) -> list[bytes]:
        digest = _digest(positions)
        return [key_of(place, label, digest) for label in self._labels.values()]

    def _label_of(self, clauses: Sequence[Clause]) -> bytes:
        return key_of("hits", sorted(map(sorted, clauses)), label_of(self._position, self.request))


def _of_hits(asked: ScanRequest, whole: ScanRequest, least_bytes: int) -> ScanRequest:
    """The searches have columns too, after the others, so that their texts can be left out once they are many."""
    fields = [field for _, field in asked.columns]
    searches = tuple((f"s{number}", field) for number, field in enumerate(fields) if field.search)
    texts = frozenset(field.searched for _, field in searches).difference(fields)
    spare = Spare(texts, least_bytes, _RAW_BYTES_A_KEPT_BYTE) if texts else None
    return dataclasses.replace(whole, columns=whole.columns + searches, byte_filter=asked.byte_filter, spare=spare)


def positions_in(hits: CachedColumn) -> Positions:
    positions, counts = as_numbers(hits.values.cast(pa.int64())), hits.reading.part_rows
    return with_places(positions, counts) if counts else positions


def _digest(positions: Positions) -> bytes:
    return xxhash.xxh3_128_digest(positions.tobytes())
