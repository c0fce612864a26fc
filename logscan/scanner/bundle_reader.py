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
from logscan.scanner.codecs import failing, whole_decompressed
from logscan.scanner.encoding import kind_of, whole_as_utf8
from logscan.scanner.event_time import latest_time
from logscan.scanner.formats import HEAD_BYTES, Format, detect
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
    """An object that waits for the kernel."""

    place: int
    split: Split
    selection: Selection
    format: Format
    spec: _kernel.BlockSpec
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
        chosen = positions_by_part(selection.positions)
        downloads = downloads or Downloads(bundle, self._fetcher, selection.positions)
        self._start(bundle, selection, False)
        self._use_scanner(Times.of(self._request.options))
        self._entries, self.part_rows = 0, [0] * len(bundle.parts)
        self._waiting: list[_Text] = []
        self._waiting_bytes = 0
        self._owners: list[Owner] = []
        self._formats_met: set[str] = set()
        self._specs: dict[Format, _kernel.FormatSpec] = {}
        self._fetching_seconds = self._decoding_seconds = 0.0
        try:
            started, objects = time.perf_counter(), [bundle.wholes[place].object for place in downloads.by_part]
            contents = self._fetcher.store.read_at_once(objects, _kernel.read_files)
            self._fetching_seconds += time.perf_counter() - started
            self.may_have_changed = [found for found, stored in zip(objects, contents, strict=True) if not stored]
            for (place, download), stored in zip(downloads.by_part.items(), contents, strict=True):
                self._context.stop.check()
                own = selection._replace(positions=chosen[place]) if chosen else selection
                chunks, rest = ([stored], None) if stored else (yield from self._fetched(download))
                if rest or not self._add(place, bundle.wholes[place], chunks, own):
                    yield from self._send_all()
                    yield from self._read_alone(place, bundle.wholes[place], _replayed(chunks, rest), own)
                elif self._waiting_bytes >= _WINDOWS_A_CALL * self._tuning.window_bytes:
                    yield from self._scan_waiting()
            yield from self._send_all()
        except OverBudget:
            yield from self._take_owned()
            self._report(OVER_BUDGET)
        finally:
            downloads.close()
            self._statistics.record("fetch", 0, 0, self._fetching_seconds)
            self._statistics.record("decompress", 0, 0, self._decoding_seconds)

    def _add(self, place: int, split: Split, chunks: list[bytes], selection: Selection) -> bool:
        """Has the object wait for the kernel, unless it is anything but a sound log of a modest size."""
        self._found, started = split.object, time.perf_counter()
        data = self._text_of(b"".join(chunks))
        self._decoding_seconds += time.perf_counter() - started
        if not (data and (format := detect(self._as_head(data[:HEAD_BYTES]), self._request.options.format)).reader):
            return False
        is_learning = self._request.needs_times and self._is_worth_learning(split, selection)
        self._waiting.append(_Text(place, split, selection, format, self._spec(split, format), is_learning, data))
        self._waiting_bytes += len(data)
        return True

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

    def _text_of(self, stored: bytes) -> bytes | None:
        window, most = self._tuning.window_bytes, self._tuning.max_bytes_without_event
        if row_blocks.table_size(stored):
            return None
        try:
            raw = whole_decompressed(stored, window, min(_MOST_WINDOWS * window, most))
            return whole_as_utf8(raw, self._request.options.encoding) if raw and not kind_of(raw) else None
        except Unreadable:
            return None

    def _spec(self, split: Split, format: Format) -> _kernel.BlockSpec:
        found = split.object
        if (spec := self._specs.get(format)) is None:
            spec = self._specs[format] = format.kernel_spec()
        may_filter = self._may_filter(found.fields, format)
        return _kernel.BlockSpec(split.number, found.url, latest_time(found), spec, found.fields, may_filter, 0)

    def _scan_waiting(self) -> Pieces[None]:
        texts, size, self._waiting, self._waiting_bytes = self._waiting, self._waiting_bytes, [], 0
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
            [(t.spec, t.format.name, span * t.is_learning, t.selection.positions, t.is_cut, t.data) for t in texts]
        )
        seconds, counted = time.perf_counter() - started, 0
        for text, (rows, events, misfits, first_misfit, spans, too_long, is_unfinished) in zip(
            texts, outcomes, strict=False
        ):
            split, name, size = text.split, text.format.name, len(text.data)
            self._found = split.object
            if name not in self._formats_met:
                self._meet_format(text)
            self._statistics.read[self._name, split.number, name] = 1
            counted += self._count(size, events)
            self._count_misfits(name, misfits, first_misfit)
            self.part_rows[text.place] = rows
            self._owners.append(Owner(split.number, split.object.url, rows))
            if too_long or is_unfinished:
                self._report_damage(too_long, is_unfinished)
            elif text.is_learning and self._context.learn and not text.is_cut:
                self._context.learn(Lesson(split.object, name, True, stretches_of(spans, 0, size)))
        self._failures = self.problems[earlier:]
        self._count_untimed()
        self._statistics.record((self._name, "extract"), counted, 0, seconds)
        return len(outcomes)

    def _meet_format(self, text: _Text) -> None:
        name, diagnostics = text.format.name, self._context.diagnostics
        self.formats.add(name)
        self._formats_met.add(name)
        self._segment = Segment(0, latest_time(text.split.object), text.split.object.fields, name)
        head = text.data[:HEAD_BYTES]
        self.sample = partial(columns.events_in, head, text.spec, name, self._request.reads_text_fields)
        diagnostics.met_formats([name])
        diagnostics.offer_sample(self.sample, name)

    def _send_all(self) -> Pieces[None]:
        yield from self._scan_waiting()
        yield from self._take_owned()

    def _take_owned(self) -> Pieces[None]:
        owners, self._owners = self._owners, []
        for piece in self._take():
            yield piece if piece is IDLE else piece._replace(owners=owners)

    @cached_property
    def _single(self) -> SplitReader:
        return SplitReader(self._name, self._request, self._fetcher, self._context)

    def _read_alone(self, place: int, split: Split, download: Download, selection: Selection) -> Pieces[None]:
        reader = self._single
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
        else:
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
