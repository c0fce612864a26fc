"""Reads the new part of a log, holds back a last event that may not have ended, and gives the next cursor."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Generator, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from logscan.common.signals import IDLE, Idle
from logscan.scanner import _kernel
from logscan.scanner._kernel import Ending
from logscan.scanner.follow import samples
from logscan.scanner.follow.content import END_BYTES, Digest, open_listed, raw_bytes
from logscan.scanner.follow.cursors import FOR_EVER, Cursor
from logscan.scanner.formats import Format
from logscan.scanner.formats.envelopes import ENVELOPES
from logscan.scanner.pieces import Piece, Selection
from logscan.scanner.prefetch import Started
from logscan.scanner.reader import SplitReader
from logscan.scanner.splits import LineRange, Split
from logscan.storage import Download, LogObject, Store

FRESH_SECONDS = 300
"""A file that was written this recently may still get the rest of its last line."""


class Increment(NamedTuple):
    """What is new in one object. It is plain data, so another machine can read it."""

    found: LogObject
    cursor: Cursor
    """How far the log had been read, under the object's present name and stamp."""
    format: Format | None = None
    """The format, for a local file that is not compressed. Only such a file is seen while it is being written."""
    is_recoded: bool = False
    """Whether the object is such a file but for its encoding or the NULs at its start, so that it has no `format`."""
    is_skipped: bool = False
    """Whether the cursor is only to move past it, with no events taken."""
    is_new: bool = False
    """Whether the object continues no cursor."""
    is_replacement: bool = False
    """Whether the object is new, under a name that other content had."""
    quiet_seconds: float = 0
    """The time with no write after which an event of several lines is taken to be whole."""
    outcome: Cursor | None = None
    """The cursor that an earlier reading gave, if the same events are to be taken again."""
    encoding: str | None = None


class Reading:
    """One reading of an increment, by one thread.

    It owns a download, which starts when it is made. That ends when `pieces` is used up or closed, or when the store's
    query is stopped.
    """

    def __init__(self, number: int, increment: Increment, store: Store) -> None:
        self.increment = increment
        self.is_holding = False
        self.reasons: list[str] = []
        """Why the increment was not read whole. It is complete once all the pieces have been taken."""
        self.has_ended = False
        """Whether all of it was looked at, and was sound."""
        self.events = 0
        """How many events the cursor has passed in this reading, whether or not they became rows."""
        self._store = store
        self._cursor = increment.cursor
        self._scanner: _kernel.Scanner | None = None
        self._is_scanning = False
        self.split, self._download = self._started(number)

    def pieces(self, reader: SplitReader) -> Generator[Piece | Idle]:
        """The new events. Those that damage may have garbled are left out."""
        selection = Selection(start=self.increment.cursor.taken, tap=self, is_utf8=True)
        with contextlib.closing(reader.read(self.split, self._download, selection)) as pieces:
            for piece in pieces:
                if piece is not IDLE and piece.problems:
                    self.reasons += [problem.reason for problem in piece.problems]
                    return
                yield IDLE if self.increment.is_skipped else piece
        self.reasons += reader.reasons
        self.has_ended = not self.reasons

    def cursor(self) -> Cursor:
        """The cursor that says that the events so far have been taken. It may be asked for after any piece."""
        self._catch_up()
        stamp = self._cursor.stamp if self.has_ended else ""
        return replace(self._cursor, stamp=stamp, records=None, **self._digest.fingerprint()._asdict())

    def through(self, windows: Iterator[bytes], scanner: _kernel.Scanner, offset: int) -> Iterator[bytes]:
        """Passes raw windows on to the scanner, as a Tap. Row blocks come through once for each of their parts."""
        self._catch_up()
        self._scanner, self._is_scanning = scanner, True
        scanner.begin_sample(self.increment.cursor.taken, [])
        before_seam = self.increment.cursor.seam - offset
        try:
            for window in windows:
                if 0 < before_seam <= len(window):
                    yield window[:before_seam]
                    scanner.end_event()
                    yield window[before_seam:]
                else:
                    yield window
                before_seam -= len(window)
                offset += len(window)
        except Exception:
            position, _ = scanner.unended()
            self._stop_at(position)
            scanner.forget_unended()
            raise
        self._reach_end(scanner, offset)

    def _reach_end(self, scanner: _kernel.Scanner, end: int) -> None:
        scanner.pause()
        position, ending = scanner.unended()
        due = outcome.due if (outcome := self.increment.outcome) else self._due(ending)
        self.is_holding = due != 0
        self._stop_at(position if due else end)
        if due:
            scanner.forget_unended()
        is_between_events = not due or ending not in (Ending.INTERLEAVED, Ending.OPEN, Ending.OPEN_DOCUMENT)
        self._cursor = replace(
            self._cursor, due=due, seam=self._cursor.taken if is_between_events else self._cursor.seam
        )

    def _due(self, ending: Ending) -> float:
        """When the last event will count as whole. 0 if it does now."""
        increment, now = self.increment, time.time()
        found, written = increment.found, last_written(increment.found)
        if increment.is_skipped or ending is Ending.WHOLE:
            return 0
        if ending is Ending.OPEN_DOCUMENT and now > written + FRESH_SECONDS:
            self.reasons.append("its JSON is cut short")
        if ending in (Ending.OPEN_JSON, Ending.OPEN_DOCUMENT):
            return FOR_EVER
        is_plain_file = increment.format is not None or increment.is_recoded
        if not is_plain_file and ending is not Ending.OPEN:
            return 0
        due = written + (increment.quiet_seconds if ending in (Ending.MAY_GO_ON, Ending.INTERLEAVED) else FRESH_SECONDS)
        if due > now:
            return due
        return now if is_plain_file and found.stamp and not self._store.is_unchanged(found) else 0

    def _stop_at(self, position: int) -> None:
        self._cursor = replace(self._cursor, taken=max(position, self._cursor.taken))
        self._is_scanning = False

    def _catch_up(self) -> None:
        """Brings the cursor to where the scanner is."""
        if not self._scanner:
            return
        cursor, taken = self._cursor, self._cursor.taken
        events, _, hashes = self._scanner.take_sample()
        if self._is_scanning:
            position, _ = self._scanner.unended()
            taken = max(taken, position)
        sample = samples.extended(cursor.sample, cursor.events, hashes, events)
        self._cursor = replace(cursor, taken=taken, events=cursor.events + events, sample=sample)
        self.events += events

    def _started(self, number: int) -> Started:
        found, cursor, format = self.increment.found, self.increment.cursor, self.increment.format
        end = self.increment.outcome.end if self.increment.outcome else None
        if not format:
            self._digest, stored = Digest(), open_listed(self._store, found)
            raw = self._digest.through(raw_bytes(stored, self.increment.encoding), end)
            return Started(Split(number, found), _closing(raw, stored))
        end = found.size if end is None else end
        start = cursor.taken if _can_resume(format, cursor) and cursor.end else 0
        first = max(0, start - END_BYTES)
        self._digest, stored = Digest(cursor if cursor.end else None, first), self._store.open(found, first, end)
        chunks = _from(start - first, self._digest.through(stored))
        if start:
            chunks = itertools.chain([b"\n"], chunks)  # A range starts after a line break.
        part = LineRange(number, replace(found, size=end), start, end, format, overlap=0)
        return Started(part, _closing(chunks, stored))


def _can_resume(format: Format, cursor: Cursor) -> bool:
    """Whether reading can start at the next event. Where streams are interleaved, one may start inside another."""
    has_streams = any(ENVELOPES[name].has_streams for name in format.envelopes)
    return format.can_restart and (cursor.seam == cursor.taken or not has_streams)


def last_written(found: LogObject) -> float:
    """When an object was last written. A date in the future says nothing, and must not keep it fresh for ever."""
    if found.modified and found.modified > time.time() + FRESH_SECONDS:
        return found.changed or 0
    return found.modified or 0


def _from(skipped: int, chunks: Iterator[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk[skipped:]
        skipped = max(0, skipped - len(chunk))


def _closing(chunks: Iterator[bytes], download: Download) -> Generator[bytes]:
    with contextlib.closing(download):
        yield from chunks
