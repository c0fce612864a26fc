"""Reads a bundle's objects into shared batches. The usual ones go to the kernel whole, several in a call."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Generator, Iterator
from functools import cached_property, partial
from typing import NamedTuple

from logscan.common.signals import IDLE
from logscan.scanner import _kernel, columns, row_blocks
from logscan.scanner.bundles import Downloads, positions_by_part
from logscan.scanner.codecs import failing, is_compressed, whole_decompressed
from logscan.scanner.deflate import gunzipped, stated_size
from logscan.scanner.encoding import kind_of, whole_as_utf8
from logscan.scanner.event_time import latest_time
from logscan.scanner.formats import HEAD_BYTES, Format, detect
from logscan.scanner.formats.spec import kernel_spec_of
from logscan.scanner.pieces import EVERYTHING, Owner, Pieces, Selection
from logscan.scanner.reader import SplitReader
from logscan.scanner.row_blocks import Segment, Times
from logscan.scanner.splits import Bundle, Split
from logscan.scanner.stretches import Lesson, stretches_of
from logscan.storage import OVER_BUDGET, Download, LogObject, OverBudget, Unreadable

_WINDOWS_A_CALL = 4
_MOST_WINDOWS = 16
"""An object that decompresses to more is streamed, as large ones are."""


class _Text(NamedTuple):
    """An object that is ready for the kernel."""

    place: int
    split: Split
    selection: Selection
    format: Format
    is_learning: bool
    data: bytes
    is_cut: bool = False


class BundleReader(SplitReader):
    """Reads any split. An object in a bundle gives the rows, counts and problems that it would give alone."""

    part_rows: list[int]
    """How many rows each object of the last bundle gave."""
    may_have_changed: list[LogObject]
    """Those of the last split's objects whose bytes have not been seen to be of the version listed."""
    _is_keepable = True

    @property
    def may_be_kept(self) -> bool:
        return self._is_keepable and super().may_be_kept

    def read(self, split: Split, download: Download | None = None, selection: Selection = EVERYTHING) -> Pieces[None]:
        self.part_rows, self.may_have_changed, self._is_keepable = [], [split.object], True
        if not isinstance(split, Bundle):
            return super().read(split, download, selection)
        assert download is None or isinstance(download, Downloads)
        return self._read_bundle(split, download, selection)

    def _read_bundle(self, bundle: Bundle, downloads: Downloads | None, selection: Selection) -> Pieces[None]:
        downloads = downloads or Downloads(bundle, self._fetcher, selection.positions)
        self._start(bundle, selection, False)
        self._use_scanner(Times.of(self._request.options))
        self._entries, self.part_rows, self._wholes = 0, [0] * len(bundle.parts), bundle.wholes
        self._chosen = {
            place: selection._replace(positions=own) for place, own in positions_by_part(selection.positions).items()
        }
        self._waiting: dict[int, tuple[bytes, int]] = {}
        """The stored bytes of those that have been fetched, and the raw size that they state, by place."""
        self._waiting_bytes = 0
        self._owners: list[Owner] = []
        self._formats_met: set[str] = set()
        self._fetching_seconds = self._decoding_seconds = 0.0
        try:
            started, objects = time.perf_counter(), [bundle.wholes[place].object for place in downloads.by_part]
            contents = self._fetcher.store.read_at_once(objects)
            self._fetching_seconds += time.perf_counter() - started
            self.may_have_changed = [found for found, stored in zip(objects, contents, strict=True) if not stored]
            for (place, download), stored in zip(downloads.by_part.items(), contents, strict=True):
                if not stored:
                    chunks, rest = yield from self._fetched(download)
                    if rest:
                        yield from self._send_all()
                        yield from self._read_alone(place, _replayed(chunks, rest))
                        continue
                    stored = b"".join(chunks)
                self._waiting[place] = stored, (size := stated_size(stored, self._most_bytes))
                self._waiting_bytes += size or len(stored)
                if self._waiting_bytes >= self._bytes_a_call:
                    yield from self._read_waiting()
            yield from self._send_all()
        except OverBudget:
            yield from self._take_owned()
            self._report(OVER_BUDGET)
        finally:
            downloads.close()
            self._statistics.record("fetch", 0, 0, self._fetching_seconds)
            self._statistics.record("decompress", 0, 0, self._decoding_seconds)

    @cached_property
    def _most_bytes(self) -> int:
        return min(_MOST_WINDOWS * self._tuning.window_bytes, self._tuning.max_bytes_without_event)

    @cached_property
    def _bytes_a_call(self) -> int:
        return _WINDOWS_A_CALL * self._tuning.window_bytes

    def _fetched(self, download: Download) -> Pieces[tuple[list[bytes], Iterator[bytes] | None]]:
        """An object's stored bytes. If they fail, or it has grown large, what follows them comes too."""
        chunks, room, started = [], 2 * self._tuning.bundled_object_bytes, time.perf_counter()
        try:
            for chunk in download:
                if chunk:
                    chunks.append(chunk)
                    if (room := room - len(chunk)) < 0:
                        return chunks, download
                elif self._context.batching.prompt:
                    yield from self._send_all()  # Earlier objects' rows go out while this one is slow.
                    yield IDLE
                self._context.stop.check()
        except OverBudget:
            raise
        except Unreadable as error:
            return chunks, failing(error)
        finally:
            self._fetching_seconds += time.perf_counter() - started
        return chunks, None

    def _read_waiting(self) -> Pieces[None]:
        self._context.stop.check()
        waiting, self._waiting, self._waiting_bytes = self._waiting, {}, 0
        started = time.perf_counter()
        members = gunzipped([*waiting.values()])
        self._decoding_seconds += time.perf_counter() - started
        texts: list[_Text] = []
        size = 0
        for (place, (stored, _)), raw in zip(waiting.items(), members, strict=True):
            if size >= self._bytes_a_call:  # Other codecs state no size.
                yield from self._scan_texts(texts, size)
                texts, size = [], 0
            if text := self._text_of(place, stored, raw):
                texts.append(text)
                size += len(text.data)
            else:
                yield from self._scan_texts(texts, size)
                texts, size = [], 0
                yield from self._take_owned()
                yield from self._read_alone(place, _replayed([stored], None))
        yield from self._scan_texts(texts, size)

    def _text_of(self, place: int, stored: bytes, raw: bytes | None) -> _Text | None:
        """None for anything but a sound log of a modest size."""
        options, split = self._request.options, self._wholes[place]
        try:
            if not raw or is_compressed(raw):
                raw = self._decompressed(stored)
            data = raw and not kind_of(raw) and whole_as_utf8(raw, options.encoding)
        except Unreadable:
            return None
        self._found = split.object
        if not (data and (format := detect(self._as_head(data[:HEAD_BYTES]), options.format)).reader):
            return None
        selection = self._chosen.get(place, self._selection)
        is_learning = self._request.needs_times and self._is_worth_learning(split, selection)
        return _Text(place, split, selection, format, is_learning, data)

    def _decompressed(self, stored: bytes) -> bytes | None:
        if row_blocks.table_size(stored):
            return None
        self._context.stop.check()
        started = time.perf_counter()
        raw = whole_decompressed(stored, self._tuning.window_bytes, self._most_bytes)
        self._decoding_seconds += time.perf_counter() - started
        return raw

    def _scan_texts(self, texts: list[_Text], size: int) -> Pieces[None]:
        granted = self._context.grant(size) if self._context.grant and texts else size
        if granted < size:
            texts = list(_within(texts, granted))
        while texts:
            scanned = self._scan_whole(texts)
            texts = texts[scanned:]
            if self._failures or self._context.batching.is_due(self._scanner.rows, self._scanner.nbytes):
                yield from self._take_owned()
                self._members_failed += self._failures
            yield IDLE
        if granted < size:
            raise OverBudget

    def _scan_whole(self, texts: list[_Text]) -> int:
        """Gives how many it read. Only the last of those can have problems, which are left in `_failures`."""
        span, started, earlier = self._tuning.stretch_bytes, time.perf_counter(), len(self.problems)
        outcomes = self._scanner.read_whole(
            [
                (
                    split.number,
                    (found := split.object).url,
                    latest_time(found),
                    kernel_spec_of(format),
                    format.name,
                    found.fields,
                    self._may_filter(found.fields, format),
                    span if is_learning else 0,
                    selection.positions,
                    is_cut,
                    data,
                )
                for _, split, selection, format, is_learning, data, is_cut in texts
            ]
        )
        seconds, size, all_events = time.perf_counter() - started, 0, 0
        for text, (rows, events, misfits, first_misfit, spans, too_long, is_unfinished) in zip(
            texts, outcomes, strict=False
        ):
            split, name = text.split, text.format.name
            self._found = split.object
            if name not in self._formats_met:
                self._meet_format(text)
            self._statistics.read[self._name, split.number, name] = 1
            size += len(text.data)
            all_events += events
            if misfits or first_misfit:
                self._count_misfits(name, misfits, first_misfit)
            self.part_rows[text.place] = rows
            self._owners.append(Owner(split.number, split.object.url, rows))
            if too_long or is_unfinished:
                self._report_damage(too_long, is_unfinished)
            elif text.is_learning and self._context.learn and not text.is_cut:
                self._context.learn(Lesson(split.object, name, True, stretches_of(spans, 0, len(text.data))))
        self._failures = self.problems[earlier:]
        self._count_untimed()
        self._statistics.record((self._name, "extract"), self._count(size, all_events), 0, seconds)
        return len(outcomes)

    def _meet_format(self, text: _Text) -> None:
        name, diagnostics = text.format.name, self._context.diagnostics
        self.formats.add(name)
        self._formats_met.add(name)
        found, latest = text.split.object, latest_time(text.split.object)
        self._segment = Segment(0, latest, found.fields, name)
        spec = _kernel.BlockSpec(
            text.split.number, found.url, latest, kernel_spec_of(text.format), found.fields, False, 0
        )
        self.sample = partial(columns.events_in, text.data[:HEAD_BYTES], spec, name, self._request.reads_text_fields)
        diagnostics.met_formats([name])
        diagnostics.offer_sample(self.sample, name)

    def _send_all(self) -> Pieces[None]:
        yield from self._read_waiting()
        yield from self._take_owned()

    def _take_owned(self) -> Pieces[None]:
        owners, self._owners = self._owners, []
        for piece in self._take():
            yield piece if piece is IDLE else piece._replace(owners=owners)

    @cached_property
    def _single(self) -> SplitReader:
        return SplitReader(self._name, self._request, self._fetcher, self._context)

    def _read_alone(self, place: int, download: Download) -> Pieces[None]:
        reader, split, selection = self._single, self._wholes[place], self._chosen.get(place, self._selection)
        skipped = self._statistics.skipped.total()
        with contextlib.closing(reader.read(split, download, selection)) as pieces:
            for piece in pieces:
                if piece is IDLE:
                    yield piece
                    continue
                problems, self._members_failed = self._members_failed + piece.problems, []
                self.part_rows[place] += (count := piece.rows.num_rows)
                yield piece._replace(problems=problems, owners=[Owner(split.number, piece.source, count)])
        self.problems += reader.problems
        self._members_failed += reader.problems
        self._is_keepable &= reader.may_be_kept
        self.raw_size += reader.raw_size
        self.time_notes |= reader.time_notes
        self.first_misfit = self.first_misfit or reader.first_misfit
        if reader.formats:
            self.formats |= reader.formats
            self.sample = reader.sample
        elif self._statistics.skipped.total() > skipped:
            self._is_keepable = False  # It is counted as skipped, which a cached bundle could not tell.


def _replayed(chunks: list[bytes], rest: Iterator[bytes] | None) -> Generator[bytes]:
    yield from chunks
    yield from rest or ()


def _within(texts: list[_Text], size: int) -> Iterator[_Text]:
    """The first so many bytes of them."""
    for text in texts:
        if size < len(text.data):
            yield text._replace(data=text.data[:size], is_cut=True)
            return
        size -= len(text.data)
        yield text
