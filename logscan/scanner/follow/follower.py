"""Decides which part of each listed object is new, and ready to be read."""

from __future__ import annotations

import time
import uuid
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from logscan.common.channel import Stop
from logscan.common.statistics import Statistics
from logscan.scanner.codecs import is_compressed
from logscan.scanner.encoding import HOLE
from logscan.scanner.follow import names
from logscan.scanner.follow.cursors import Cursor, Cursors
from logscan.scanner.follow.events import Events
from logscan.scanner.follow.lineage import Lineage
from logscan.scanner.follow.reading import FRESH_SECONDS, Increment, last_written
from logscan.scanner.follow.source import Log, Source, Wait
from logscan.scanner.formats import HEAD_BYTES, Format, Head
from logscan.scanner.formats.live import early_format
from logscan.scanner.ranges import plain_format
from logscan.storage import LogObject, Unreadable
from logscan.storage.fetcher import Fetcher
from logscan.storage.options import ReadOptions

TAKE, SKIP = REPEATS = "take", "skip"
"""What the user can say of an object that may repeat events."""
MAY_REPEAT = (
    "it was replaced, and seems to repeat events that were taken before. "
    "Say --repeats take to take all of it, or --repeats skip to take only what is added to it later"
)


class Follower:
    """Follows one source, by comparing its objects with cursors.

    The cursors stay the caller's and are never changed. Threads may plan at once, each with cursors of its own.
    Planning may read objects, and `stop` cancels that.
    """

    def __init__(
        self,
        fetcher: Fetcher,
        options: ReadOptions,
        stop: Stop,
        *,
        scope: str = "",
        repeats: str | None = None,
        quiet_seconds: float = 0,
        statistics: Statistics | None = None,
        counts_peeks: bool = False,
    ) -> None:
        """With `statistics`, which count the bytes that comparisons scan, only their owner's thread may plan."""
        self._store = fetcher.store if counts_peeks else fetcher.store.for_peeking()
        self.source = Source(self._store, scope, options.encoding)
        """The source's known objects. Add all of a listing's to it before planning any."""
        self._options = options
        self._events = Events(fetcher, options, statistics, stop)
        self._repeats = repeats
        self._quiet_seconds = quiet_seconds

    def plan(self, logs: Iterable[Log], cursors: Cursors) -> Iterator[tuple[Log, Increment | Wait | Unreadable]]:
        """Gives for each log its increment, how long to wait, or why it cannot be read.

        The increments can be read in any order. Add their cursors before planning again.
        """
        lineage, planned = Lineage(self.source, cursors, self._events), dict[str, Log]()
        # A rotated file has the first claim on what was read under the name that it had.
        for log in sorted(logs, key=lambda log: (-log.name.number, not names.is_archive(log.path))):
            try:
                # Two forms of one log take turns, so that the second meets the cursor of the first.
                twin = planned.get(log.name.plain)
                wait = Wait(0) if twin and _start_alike(log, twin) else log.wait(cursors)
                outcome = wait or self._plan(log, lineage)
            except Unreadable as error:
                yield log, error
                continue
            finally:
                log.forget_bytes()
            if isinstance(outcome, Increment):
                planned[log.name.plain] = log
                lineage.claim(outcome.cursor)
            yield log, outcome

    def again(self, log: Log, earlier: Cursor, outcome: Cursor) -> Increment | None:
        """The increment that led from one cursor to the other, if this object has its bytes."""
        if not log.continues(outcome):
            return None
        format = self._format(log.found, outcome.end, is_fresh=outcome.due != 0)
        return Increment(log.found, earlier, format, outcome=outcome, encoding=self._options.encoding)

    def _plan(self, log: Log, lineage: Lineage) -> Increment | Wait:
        if log.found.unreadable:
            raise Unreadable(log.found.unreadable)
        if earlier := lineage.continued(log):
            return self._increment(log, earlier)
        if isinstance(is_copy := lineage.is_copy(log), Wait):
            return is_copy
        if is_copy:
            increment = self._increment(log)
            return increment._replace(cursor=replace(increment.cursor, is_copy=True), is_skipped=True)
        if earlier := lineage.continued_since(log) or lineage.continued(log, of_copies=True) or lineage.extended(log):
            return self._increment(log, earlier)
        increment = self._increment(log)._replace(is_new=True, is_replacement=lineage.is_replacement(log))
        if wait := self._wait_for_format(increment):
            return wait
        if self._repeats == TAKE or not lineage.may_repeat(log):
            return increment
        if self._repeats == SKIP:
            return increment._replace(is_skipped=True)
        raise Unreadable(MAY_REPEAT)

    def _increment(self, log: Log, earlier: Cursor | None = None) -> Increment:
        found, cursor = log.found, earlier or Cursor(log.name, log=uuid.uuid4().hex[:12])
        cursor = replace(
            cursor, name=log.name, stamp=log.stamp, version=log.version, modified=found.modified or 0, due=0
        )
        format = self._format(found, found.size, time.time() < last_written(found) + FRESH_SECONDS)
        is_recoded = not (format or self._store.is_remote) and self._is_recoded(found)
        encoding = self._options.encoding
        return Increment(found, cursor, format, is_recoded, quiet_seconds=self._quiet_seconds, encoding=encoding)

    def _is_recoded(self, found: LogObject) -> bool:
        head = self._store.read(found, 0, min(HEAD_BYTES, found.size))
        return head.startswith(HOLE) or (self._options.encoding is not None and not is_compressed(head))

    def _format(self, found: LogObject, size: int, is_fresh: bool) -> Format | None:
        """The format of a local file that is not compressed. Half a row must not make a table look like text."""
        if self._store.is_remote:
            return None
        head = self._store.read(found, 0, min(HEAD_BYTES, size))
        format = plain_format(head, found, self._options)
        is_half_a_line = is_fresh and len(head) < HEAD_BYTES and not head.endswith(b"\n")
        if format and is_half_a_line and not head.lstrip().startswith((b"{", b"[")):
            format = plain_format(head[: head.rfind(b"\n") + 1], found, self._options) or format
        return format if format and format.reader else None

    def _wait_for_format(self, increment: Increment) -> Wait | None:
        """A wait, if a fresh file has only what could be a header, so that it is not yet taken for text."""
        found, due = increment.found, last_written(increment.found) + FRESH_SECONDS
        if not increment.format or increment.format.name != "text" or found.size >= HEAD_BYTES or due < time.time():
            return None
        data = self._store.read(found)
        lines = Head(data[: data.rfind(b"\n") + 1], found.key, self._options.time_format or "", self._options.layouts)
        return Wait(due) if lines.start and not early_format(lines, self._options.format, is_awaited=True) else None


def _start_alike(log: Log, twin: Log) -> bool:
    try:
        return log.head.startswith(twin.head) or twin.head.startswith(log.head)
    except Unreadable:
        return True
    finally:
        twin.forget_bytes()
