"""Tells which known log an object is.

An object continues a cursor if it starts with all the bytes that the cursor has read. Logs can start alike, so its name
or its identity must fit too, the cursor's log must not still be going on where it was, and a cursor is continued only
once.
"""

from __future__ import annotations

import functools
import itertools
import time
from collections.abc import Iterator

from msgspec.structs import replace

from logscan.scanner.follow import names, samples
from logscan.scanner.follow.content import DISTINCTIVE_BYTES, END_BYTES, hashed
from logscan.scanner.follow.cursors import Cursor, Cursors
from logscan.scanner.follow.events import Events
from logscan.scanner.follow.reading import FRESH_SECONDS, last_written
from logscan.scanner.follow.source import Log, Source, Wait
from logscan.storage import Unreadable

_COPY_SECONDS = 2
"""How soon a copy is looked at again while its original's last event is held back."""


class Lineage:
    """Matches one round of objects with cursors, which must not change meanwhile.

    One thread uses it. Each method that reads an object may raise Unreadable.
    """

    def __init__(self, source: Source, cursors: Cursors, events: Events) -> None:
        self._source = source
        self._cursors = cursors
        self._events = events
        self._is_local = not source.store.is_remote
        self._find = functools.lru_cache(1024)(source.find)
        self._claimed: set[str] = set()
        self._refused: set[str] = set()
        """The keys of the logs that would have continued a cursor, had its own log not been going on."""

    def claim(self, cursor: Cursor) -> None:
        """Keeps any other object in this round from continuing the cursor."""
        self._claimed.add(cursor.log)

    def continued(self, log: Log, of_copies: bool = False) -> Cursor | None:
        """The cursor that has read the most of this log. Of equals, it is the one from the name just before."""

        def likelihood(cursor: Cursor) -> tuple[int, bool, bool, int]:
            size = cursor.records.events if cursor.records else cursor.end
            return size, self._is_current(cursor), cursor.name.plain != log.name.plain, cursor.name.number

        by_content = [
            cursor for cursor in log.alike(self._cursors) if cursor.log not in self._claimed and log.may_be(cursor)
        ]
        candidates = dict.fromkeys([*self._by_name(log), *by_content])
        for cursor in sorted(candidates, key=likelihood, reverse=True):
            if cursor.is_copy == of_copies and (resumed := self._as_continued(log, cursor)):
                return resumed
        return None

    def continued_since(self, log: Log) -> Cursor | None:
        """The cursor that a copy continues after all, if its original was truncated while the two were compared."""
        if log.found.key not in self._refused:
            return None
        self._find.cache_clear()
        return self.continued(log)

    def extended(self, log: Log) -> Cursor | None:
        """The cursor to go on from, if the log is a JSON array or wrapper that was written again with more records."""
        for cursor in self._under_its_name(log):
            if cursor.taken == cursor.end > 0 and not cursor.is_copy and (reopened := log.reopened(cursor)):
                before_closing, first_added = reopened
                return before_closing if self._events.has_event_at(log.found, first_added) else None
        return None

    def is_copy(self, log: Log) -> Wait | bool:
        """Whether all of a log was taken from the one that it was compressed or copied from, or a wait to find out."""
        for original in self._originals(log):
            cursor, is_twin = self._cursors.current(original.name.own), original.name.plain == log.name.plain
            has_cursor = cursor is not None and original.is_described_by(cursor)
            if not (is_twin or has_cursor) and _outgrows(log, original):
                return Wait(0)
            # A few bytes may also be all of an earlier log that the next one began alike.
            is_recent = bool(cursor and cursor.log) or last_written(log.found) >= last_written(original.found)
            if original.name.number >= 0:
                is_recent = has_cursor and last_written(log.found) >= last_written(original.found)
            if not (is_twin or len(log.head) >= DISTINCTIVE_BYTES or (is_recent and log.is_distinctive)):
                continue
            try:
                if not (original.head.startswith(log.head) and original.starts_with(log.whole)):
                    continue
                if cursor and cursor.taken >= log.whole.end and self._resumed(original, cursor):
                    return True
            except Unreadable:
                continue
            if not (is_twin or original.is_read(self._cursors)):
                return Wait(time.time() + _COPY_SECONDS if original.wait(self._cursors) else 0)
        return any(self._is_older_copy(log, cursor) for cursor in self._by_name(log))

    def is_replacement(self, log: Log) -> bool:
        """Whether other content had this log's name until now, and has not turned up under another."""
        return any(cursor.name == log.name for cursor in self._under_its_name(log))

    def may_repeat(self, log: Log) -> bool:
        """Whether this seems to be an earlier log with some events taken out or changed."""
        suspects = self._under_its_name(log)
        if any(cursor.events and not cursor.sample for cursor in suspects):
            return True  # The first version took no samples, so there is no telling.
        if names.is_archive(log.path):
            for cursor in self._by_name(log):
                name = cursor.name
                is_just_before = name.plain != log.name.plain and name.number in (-1, log.name.number - 1)
                if is_just_before and cursor.sample and log.is_distinctive and not self._goes_on(cursor):
                    suspects.append(cursor)
        # `sed -i.bak` moves a log away, as rotation does, and leaves an edited copy under its name.
        before = self._cursors.current(log.name.own)
        taken = [before.sample if before else "", *(cursor.sample for cursor in suspects)]
        sought = {value for sample in taken for value in samples.hashes_in(sample)}
        found = self._events.search(log.found, sought).found if sought else set()
        if before and samples.is_edited_copy(before.sample, found):
            return True
        return any(samples.is_repeated(cursor.sample, found) for cursor in suspects)

    def _under_its_name(self, log: Log) -> list[Cursor]:
        """The current cursors under a log's own name, in any codec."""
        return [
            cursor for cursor in self._by_name(log) if cursor.name.plain == log.name.plain and self._is_current(cursor)
        ]

    def _by_name(self, log: Log) -> list[Cursor]:
        """The cursors under its own name, in any codec, and under the names that rotation may have made it from."""
        name, cursors = log.name, self._cursors
        if not cursors:
            return []
        found = [
            cursor
            for cursor in cursors.with_stem(name.stem)
            if cursor.name.plain == name.plain or cursor.name.number < name.number
        ]
        for stem in names.earlier_stems(log.path):
            found += [cursor for cursor in cursors.with_stem(stem) if cursor.name.number < 0]
        return [cursor for cursor in dict.fromkeys(found) if cursor.log not in self._claimed]

    def _as_continued(self, log: Log, cursor: Cursor) -> Cursor | None:
        if cursor.name.plain == log.name.plain:
            return self._resumed(log, cursor) if self._is_current(cursor) or log.is_distinctive else None
        if self._is_local and cursor.version == log.version:
            original = self._find(cursor.name.own)
            is_linked = original is not None and original.version == log.version
            return None if is_linked else self._resumed(log, cursor)
        if not (cursor.records or log.starts_like(cursor)):
            return None
        if self._goes_on(cursor) and not self._is_left_behind(cursor, log):
            self._refused.add(log.found.key)
            return None
        return self._resumed(log, cursor)

    def _is_left_behind(self, cursor: Cursor, log: Log) -> bool:
        """Whether the cursor's name has only an older form of this log, as when a sync sends the rotated file first."""
        original = self._find(cursor.name.own)
        if not (original and original.is_described_by(cursor) and cursor in self._by_name(log)):
            return False
        return _outgrows(log, original)

    def _resumed(self, log: Log, cursor: Cursor) -> Cursor | None:
        """The cursor to go on from, if the object starts with what this one has read."""
        if not cursor.records:
            return cursor if log.continues(cursor) else None
        if after := self._events.position_after(log.found, cursor.records):
            taken, seam = after
            return replace(cursor, taken=taken, seam=seam)
        return None

    def _goes_on(self, cursor: Cursor) -> bool:
        """Whether the cursor's log is still under its name. A few bytes that were written anew may be the next log."""
        if not (original := self._find(cursor.name.own)):
            return False
        if original.is_described_by(cursor):
            return True
        try:
            if not self._resumed(original, cursor):
                return False
        except Unreadable:
            return False
        is_rewritten = original.found.size <= cursor.end and original.found.modified != cursor.modified
        return len(original.head) >= DISTINCTIVE_BYTES or not (is_rewritten or cursor.records)

    def _originals(self, log: Log) -> Iterator[Log]:
        """The other forms of its name, and the logs that rotation or a sync may have copied to it."""
        same_stem = self._source.with_stem(log.name.stem)
        found = [name for name in same_stem if name.plain == log.name.plain]
        found += [name for name in same_stem if 0 <= name.number < log.name.number and self._may_precede(name, log)]
        if names.is_archive(log.path):
            for stem in names.earlier_stems(log.path):
                found += [name for name in self._source.with_stem(stem) if name.number < 0]
        for name in dict.fromkeys(found):
            if name != log.name and (original := self._find(name.own)):
                yield original

    def _may_precede(self, name: names.Name, log: Log) -> bool:
        """Whether a name with a lower number is worth comparing with this log.

        Reading each of a long series for each of the others would take too long.
        """
        cursor = self._cursors.current(name.own)
        return name.number == log.name.number - 1 or (cursor is not None and cursor.end > 0 and log.starts_like(cursor))

    def _is_older_copy(self, log: Log, cursor: Cursor) -> bool:
        """Whether the log is a copy made before the cursor read on in the original, which has since gone."""
        if cursor.name == log.name or not (cursor.name.plain == log.name.plain or names.is_archive(log.path)):
            return False
        if len(log.head) == END_BYTES:
            if hashed(log.head) != cursor.head or last_written(log.found) > cursor.modified + FRESH_SECONDS:
                return False
            # Only an upload or a compressed file is dated later than its content.
            is_as_written = self._is_local and log.found.size == log.whole.end
            if log.whole.end >= cursor.end or (is_as_written and last_written(log.found) > cursor.modified):
                return False
            # A long header or banner gives other logs that start too.
            return not self._goes_on(cursor) and self._has_expected_sample(log, cursor)
        if not (cursor.sample and cursor.events <= samples.SIZE and log.is_distinctive):
            return False
        search = self._events.search(log.found, samples.hashes_in(cursor.sample))
        return 0 < search.matched == search.events < cursor.events

    def _has_expected_sample(self, log: Log, cursor: Cursor) -> bool:
        """Whether the log has about as much of the cursor's sample as that log's start would, with no gap."""
        if not (hashes := samples.hashes_in(cursor.sample)):
            return True
        search = self._events.search(log.found, hashes)
        first = list(itertools.takewhile(search.found.__contains__, hashes))
        return set(first) == search.found and 2 * len(first) * cursor.events >= len(hashes) * search.events

    def _is_current(self, cursor: Cursor) -> bool:
        return self._cursors.current(cursor.name.own) is cursor


def _outgrows(log: Log, original: Log) -> bool:
    """Whether a log is a later form of the original, under a rotated name: all of that, and more."""
    if not names.is_archive(log.path) or last_written(log.found) < last_written(original.found):
        return False
    try:
        if not (original.is_distinctive and log.head.startswith(original.head)):
            return False
        return log.starts_with(original.whole) and log.whole.end > original.whole.end
    except Unreadable:
        return False
