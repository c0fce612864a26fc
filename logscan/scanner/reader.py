"""Finds the raw bytes in a split's stored ones: through codecs, archives, Parquet and row blocks."""

from __future__ import annotations

import contextlib
from codecs import BOM_UTF8
from collections.abc import Generator, Iterator
from functools import partial

from logscan.common.report import Problem
from logscan.common.signals import IDLE
from logscan.common.statistics import Timed
from logscan.scanner import archives, row_blocks
from logscan.scanner.archives import Member, TooManyMembers
from logscan.scanner.codecs import decompressed, peek, unzstd
from logscan.scanner.encoding import PARQUET, TAR, ZIP, as_utf8, kind_of, with_kind
from logscan.scanner.event_time import latest_time
from logscan.scanner.feeder import RECORDS
from logscan.scanner.formats import HEAD_BYTES, Format, Head, detect
from logscan.scanner.live_pipe import LivePipe
from logscan.scanner.parquet.reader import ParquetReader
from logscan.scanner.pieces import EVERYTHING, Piece, Pieces, Selection
from logscan.scanner.ranges import lines_of
from logscan.scanner.read_ahead import MAX_STORED_BYTES, ReadAhead
from logscan.scanner.row_blocks import Frame, Segment, Times
from logscan.scanner.splits import Excerpt, LineRange, RowBlock, RowGroup, Split
from logscan.scanner.stretches import Lesson, Stretch, joined, runs_of, stretches_of
from logscan.storage import REPLACED, Download, LogObject, OverBudget, Unreadable
from logscan.storage.cutter import Cutter
from logscan.storage.kinds import is_named_as_archive
from logscan.storage.listing import BY_FILTER, why_no_log
from logscan.storage.random_access import Open, Spool

_UNNAMED = "Some archives are not named .tar or .zip, so all their members have the archive's own __source__."
_MEMBER_BITS = 44
"""An event's position in an archive is its member's number, and below that so many bits for its own."""


class SplitReader(ParquetReader):
    """Reads one split at a time, on one thread. Setting the context's stop ends a read with Cancelled."""

    @property
    def may_be_kept(self) -> bool:
        """Whether the last split's columns can be cached or indexed. Those who use them know an archive by its name."""
        return not self.problems and (not self._entries or is_named_as_archive(self._split.object))

    def read(self, split: Split, download: Download | None = None, selection: Selection = EVERYTHING) -> Pieces[None]:
        """Rows in event order. It takes over the download, or starts one.

        A caller that leaves early must close the generator, and use another reader next, since this one still has rows.
        """
        download = download or self._fetcher.open(split.object, *split.bounds)
        self._start(split, selection, self._is_worth_learning(split, selection))
        self._download, self._asked = download, selection
        self._decoding_seconds = 0.0
        self._entries = 0
        self._member_times: list[Stretch] = []
        self._is_wanted = True
        chunks = Timed(download)
        try:
            match split:
                case RowBlock():
                    yield from self._read_frame(split.frame, chunks)
                case LineRange():
                    yield from self._read_range(split, chunks)
                case RowGroup():
                    yield from self._read_row_group(split, download)
                    self._hand_in_times(self._footer.format, *split.share)
                case _:
                    yield from self._read_object(chunks, 0)
                    self._hand_in_member_times()
        except Unreadable as error:
            self._report(str(error))
            if not isinstance(error, OverBudget):
                for bounds in {split.bounds, *split.expected_ranges}:
                    self._fetcher.forget(split.object, *bounds)
        finally:
            download.close()
            self._statistics.record("fetch", 0, 0, chunks.seconds)
            self._statistics.record("decompress", 0, 0, max(0, self._decoding_seconds - chunks.seconds))

    def pieces(
        self, split: Split, download: Download | None = None, selection: Selection = EVERYTHING
    ) -> Generator[Piece]:
        """The pieces that `read` gives, for a caller that has nothing to do while it waits."""
        with contextlib.closing(self.read(split, download, selection)) as items:
            yield from (item for item in items if item is not IDLE)

    def _is_worth_learning(self, split: Split, selection: Selection) -> bool:
        is_new = bool(split.object.stamp) and not (split.stretches or split.object.is_stream)
        return is_new and selection == EVERYTHING and bool(self._context.learn) and self._request.needs_times

    def _read_object(self, stored: Iterator[bytes], depth: int) -> Pieces[None]:
        """Reads the split's object, or a member of so many archives."""
        magic, chunks = yield from self._while_waiting(peek(stored, row_blocks.HEADER.size, row_blocks.is_other))
        if row_blocks.table_size(magic) and self._is_wanted:
            for frame, frame_chunks in row_blocks.streamed_frames(chunks):
                yield from self._read_frame(frame, frame_chunks)
                if self._scanner.has_passed_selection:
                    return
        elif not depth and (kind := kind_of(magic)) and self._is_worth_ranges():
            self._download.close()
            yield from self._read_by_ranges(kind, partial(self._fetcher.open, self._found), self._found.size, depth)
        else:
            yield from self._read_stream(chunks, depth)

    def _is_worth_ranges(self) -> bool:
        """A small object has been fetched whole by the time that its first bytes are seen."""
        found, store = self._found, self._fetcher.store
        fetched = self._tuning.read_ahead_bytes if store.is_remote else self._tuning.chunk_bytes
        return found.size > fetched and not found.is_stream and store.serves_ranges(found)

    def _read_stream(self, chunks: Iterator[bytes], depth: int) -> Pieces[None]:
        is_pipe, idle_cores = self._found.is_stream, self._context.idle_cores
        raw = decompressed(chunks, self._tuning.window_bytes)
        helped = idle_cores.decompressing(raw, self._context.stop) if idle_cores and not (is_pipe or depth) else None
        timed = Timed(helped or raw)
        # An object that is read in part was checked when its index was built, or its times were learnt.
        is_partly_read = self._selection.positions is not None or isinstance(self._split, Excerpt)
        ahead = ReadAhead(timed, self._found.size <= MAX_STORED_BYTES and not is_pipe and not is_partly_read)
        self._aheads.append((self._found.url, ahead))
        try:
            kind, windows = yield from self._while_waiting(with_kind(ahead, is_pipe), may_stop=not is_pipe)
            if kind == TAR:
                members = archives.tar_members(windows, self._tuning, self._context.stop)
                yield from self._read_members(members, depth, must_pass_over=True)
            elif kind == ZIP or (kind and self._is_wanted):
                with contextlib.closing(Spool(self._tuning)) as spool:
                    yield from self._while_waiting(spool.fill(windows))
                    yield from self._read_by_ranges(kind, spool.open, spool.size, depth)
            elif self._is_wanted:
                text = as_utf8(windows, None if self._selection.is_utf8 else self._request.options.encoding, is_pipe)
                yield from self._read_pipe(text) if is_pipe else self._read_file(text)
            elif self._selection.positions is None:
                self._statistics.skipped[BY_FILTER] += 1
        finally:
            self._aheads.pop()
            if helped:
                helped.close()
            if not depth:
                self._decoding_seconds += timed.seconds

    def _read_by_ranges(self, kind: str, open_range: Open, size: int, depth: int) -> Pieces[None]:
        if kind == PARQUET:
            self._is_learning = False  # Its times are remembered by row group.
            yield from self._read_parquet(open_range, size)
        else:
            yield from self._read_members(archives.zip_members(open_range, size, self._tuning), depth, False)

    def _read_members(self, members: Generator[Member], depth: int, must_pass_over: bool) -> Pieces[None]:
        """A member that cannot be read is a problem of its own, and the rest are still read."""
        if depth == archives.MAX_DEPTH:
            raise Unreadable(f"it is inside {archives.MAX_DEPTH} other archives, which is the limit")
        archive, selection = self._found, self._asked
        if not (depth or archives.may_name_members(archive, self._fetcher.store)):
            self._common_source = archive.url
            self._context.diagnostics.note(_UNNAMED)
        with contextlib.closing(members):
            for member in members:
                self._entries += 1
                if self._entries > self._tuning.max_members:
                    raise TooManyMembers(self._tuning)
                if selection.ends_before(self._entries << _MEMBER_BITS):
                    return
                if member.may_be_log:
                    yield from self._read_member(member, archive, selection, depth + 1)
                if must_pass_over:
                    yield from self._pass_over(member.chunks)

    def _read_member(self, member: Member, archive: LogObject, selection: Selection, depth: int) -> Pieces[None]:
        found = member.as_object(archive)
        if reason := why_no_log(found, self._request.options):
            self._statistics.skipped[reason] += 1
            return
        self._found, self._base = found, self._entries << _MEMBER_BITS
        self._selection = selection.within(self._base, self._base + (1 << _MEMBER_BITS))
        self._is_wanted = self._selection.positions != b"" and (
            not selection.wants_member or selection.wants_member(found.url)
        )
        earlier = len(self.problems)
        try:
            yield from self._read_object(member.chunks, depth)
        except (OverBudget, TooManyMembers):
            raise
        except Unreadable as error:
            self.problems.append(Problem(found.url, str(error)))
        finally:
            self._found, self._selection = archive, selection
        self._members_failed += self.problems[earlier:]

    def _read_file(self, text: Iterator[bytes]) -> Pieces[None]:
        head, rest = yield from self._while_waiting(peek(text, HEAD_BYTES))
        yield from self._read_raw(head, rest, None)

    def _read_pipe(self, text: Iterator[bytes]) -> Pieces[None]:
        context = self._context
        pipe = LivePipe(self._as_head, self._request.options.format, context.batching.prompt, context.stop)
        head, rest = yield from self._while_waiting(pipe.peek(text), may_stop=False)
        try:
            yield from self._read_raw(head, rest, pipe.format)
        finally:
            for reason in pipe.reasons:
                self._report(reason)

    def _read_raw(self, head: bytes, windows: Iterator[bytes], format: Format | None) -> Pieces[None]:
        if not head:
            self._context.stop.check()
            next(filter(None, windows), None)  # Raises if the object is not merely empty.
            return
        format = format or detect(self._as_head(head), self._request.options.format)
        if not format.reader:
            self._statistics.skipped[f"as {format.name}s"] += 1
            return
        self._use_scanner(Times.of(self._request.options))
        segment = Segment(0, latest_time(self._found), ())
        if isinstance(self._split, Excerpt):
            yield from self._read_excerpt(head, windows, format, segment)
        else:
            yield from self._scan(head, windows, format, segment, 0)
            self._hand_in_times(format, 0, self.raw_size)
        yield from self._take()

    def _read_excerpt(self, head: bytes, windows: Iterator[bytes], format: Format, segment: Segment) -> Pieces[None]:
        stretches = self._split.stretches
        if not format.can_restart:
            self._scanner.select(max(self._selection.start, stretches[0].start), self._selection.positions)
            yield from self._scan(head, windows, format, segment, 0, stretches[-1].end)
            return
        raw, position = Cutter(windows, REPLACED), 0
        for run in runs_of(stretches):
            start, end = run[0].start, run[-1].end
            yield from self._pass_over(raw.take(start - position))
            yield from self._scan(head, raw.take(end - start), format, segment, start)
            if self._scanner.has_passed_selection:
                return
            position = end

    def _hand_in_times(self, format: Format, start: int, end: int) -> None:
        if self._is_learning and self._context.learn and not self.problems:
            stretches = stretches_of(self._scanner.take_spans(), start, end)
            if self._entries:
                self._member_times += stretches
            else:
                is_whole = not isinstance(self._split, LineRange | RowGroup)
                self._context.learn(Lesson(self._split.object, format.name, is_whole, stretches))

    def _hand_in_member_times(self) -> None:
        """An archive is one stretch, since it is read whole or not at all."""
        if self._is_learning and self._context.learn and self._member_times and self.may_be_kept:
            whole = joined(self._member_times)._replace(end=self.raw_size)
            self._context.learn(Lesson(self._split.object, ",".join(sorted(self.formats)), True, (whole,)))

    def _as_head(self, data: bytes) -> Head:
        options = self._request.options
        return Head(data.removeprefix(BOM_UTF8), self._found.key, options.time_format or "", options.layouts)

    def _read_range(self, part: LineRange, chunks: Iterator[bytes]) -> Pieces[None]:
        offset, lines = yield from self._while_waiting(lines_of(part, self._fetcher, chunks))
        head, rest = yield from self._while_waiting(peek(lines, HEAD_BYTES))
        self._use_scanner(Times.of(self._request.options))
        yield from self._scan(head, rest, part.format, Segment(0, latest_time(part.object), ()), offset)
        self._hand_in_times(part.format, part.start, part.end)
        yield from self._take()
        if self._selection.is_sought and self._scanner.has_passed_selection:
            return
        for _ in chunks:  # The overlap. A download that is read to its end can be cached.
            pass

    def _read_frame(self, frame: Frame, chunks: Iterator[bytes]) -> Pieces[None]:
        self._is_learning = False  # Its seek table has its times.
        self._use_scanner(frame.times.overridden_by(self._request.options))
        windows = Timed(unzstd(chunks, self._tuning.window_bytes))
        ahead = ReadAhead(windows, frame.size <= MAX_STORED_BYTES)
        raw, offset = Cutter(ahead), frame.raw_start
        self._aheads.append((self._found.url, ahead))
        try:
            for segment, following in zip(frame.segments, frame.segments[1:] + frame.segments[-1:], strict=True):
                head, rest = yield from self._while_waiting(peek(raw.take(segment.raw_size), HEAD_BYTES))
                yield from self._scan(head, rest, RECORDS, segment, offset)
                if self._is_packing or (self._is_indexing and segment.format != following.format):
                    yield from self._take()
                offset += segment.raw_size
            yield from self._take()
            if not raw.is_at_end():  # This also reads the frame's checksum.
                raise Unreadable("its row blocks do not match their seek table")
        finally:
            self._aheads.pop()
            self._decoding_seconds += windows.seconds
