"""Follows one source: it knows which objects wait to be read, and how far each log has been."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa

from logscan.common.report import Problem
from logscan.engine.context import RunContext
from logscan.engine.follow.poller import Poller
from logscan.engine.follow.reader import TailReader
from logscan.scanner.follow import FOR_EVER, Cursors, Follower, Increment, Log, Reading, Wait
from logscan.scanner.follow.follower import TAKE
from logscan.scanner.prefetch import RUN_OBJECTS, prefetched
from logscan.storage import GONE, OVER_BUDGET, REPLACED, LogObject, Unreadable
from logscan.storage.witness import OVERWRITTEN, TRUNCATED

_LAST_RETRY_SECONDS = 600
_CLOCK_SLACK_SECONDS = 60
_CHANGES = (GONE, REPLACED, TRUNCATED, OVERWRITTEN)
"""What happens to an object between its listing and its reading. The next listing has what it became."""


class _Pending(NamedTuple):
    log: Log
    due: float = 0
    failures: int = 0
    is_old: bool = False
    """Whether this version was there at the start."""


class Tail:
    """One thread uses it, and the run's stop ends it with Cancelled."""

    def __init__(
        self, context: RunContext, poller: Poller, reader: TailReader, cursors: Cursors, tell: Callable[[str], None]
    ) -> None:
        """The tails of one run share their cursors, so a log that two sources name is read once."""
        self.poller = poller
        self._context = context
        self._reader = reader
        self._tell = tell
        self._store = poller.watcher.source.store
        self._tuning = context.spec.tuning
        self._started = time.time()
        self._follower = self._new_follower()
        self._cursors = cursors
        self._pending: dict[str, _Pending] = {}
        self._passed_over: dict[str, LogObject] = {}
        """The files that had nothing in range at the start, as they then were."""
        self._next_versions: list[LogObject] = []
        self._problems: dict[str, Problem] = {}

    def begin(self, wanted: Iterable[LogObject]) -> None:
        """Queues these of the first poll's objects. The rest are left until they change."""
        for each in wanted:
            self._pending[each.key] = _Pending(self._follower.source.add(each), is_old=True)
        self.poller.rotated.leave_as_history(self._follower.source)
        if not self._store.is_remote:
            listed = self.poller.listed
            self._passed_over = {key: each for key, each in listed.items() if key not in self._pending and each.size}
            self.poller.known |= self._passed_over

    def offer(self, changed: Iterable[LogObject]) -> None:
        for each in changed:
            before = self._passed_over.pop(each.key, None)
            if before and before.version == each.version and before.size < each.size:
                # What it had is held to the range, like all that was there.
                self._pending[each.key] = _Pending(self._follower.source.add(before), is_old=True)
                self._next_versions.append(each)
            else:
                self._pending[each.key] = _Pending(self._follower.source.add(each))
        self._forget_the_long_gone()

    @property
    def seconds_until_due(self) -> float:
        soonest = min((each.due for each in self._pending.values()), default=math.inf)
        return min(soonest - time.time(), self.poller.due - time.monotonic())

    def rows(self) -> Iterator[pa.RecordBatch]:
        """The scanner's columns for all that can be read now, from the object that was written longest ago."""
        while ready := self._planned():
            ready.sort(key=lambda each: each[1].found.modified or 0)
            readings = prefetched((self._reader.started(increment) for _, increment in ready), RUN_OBJECTS)
            for (pending, increment), reading in zip(ready, readings, strict=True):
                if self._is_overwritten(pending.log, increment):
                    self._failed(pending, OVERWRITTEN)
                    continue
                yield from self._reader.rows(reading, has_arrived=self._has_arrived(pending, increment))
                self._settle(pending, reading)
                if self._context.budget.reason:
                    return
        if self._next_versions:
            grown, self._next_versions = self._next_versions, []
            self.offer(grown)
            yield from self.rows()

    def _planned(self) -> list[tuple[_Pending, Increment]]:
        due, now = {}, time.time()
        for key, each in list(self._pending.items()):
            if each.log.is_read(self._cursors):
                del self._pending[key]
            elif each.due <= now:
                due[each.log] = each
        ready, in_turn = [], []
        for log, outcome in self._follower.plan(due, self._cursors) if due else ():
            self._context.stop.check()
            if isinstance(outcome, Unreadable):
                self._failed(due[log], str(outcome))
            elif isinstance(outcome, Wait):
                in_turn += [] if outcome.due else [due[log]]
                self._postpone(due[log], outcome)
            elif outcome.is_new and self._is_foreign(log):
                del self._pending[log.found.key]
            else:
                ready.append((due[log], outcome))
        if not ready:
            # They wait for other objects' cursors, and this round has led to none.
            for each in in_turn:
                self._postpone(each, Wait(self._retry_time(0)))
        return ready

    def _is_foreign(self, log: Log) -> bool:
        """Whether a file is outside the source, and never was in it."""
        rotated = self.poller.rotated
        return log.found.key in rotated.found and not rotated.was_in_source(log, self._started)

    def _is_overwritten(self, log: Log, increment: Increment) -> bool:
        """A slow consumer leaves time for a file to be truncated, and to grow past the place to read on from."""
        if self._store.is_remote or not increment.cursor.end or self._store.is_unchanged(log.found):
            return False
        with contextlib.suppress(Unreadable):
            return not self._follower.source.log(log.found).continues(increment.cursor)
        return False

    def _has_arrived(self, pending: _Pending, increment: Increment) -> bool:
        is_renamed = increment.is_new and (increment.found.modified or math.inf) < self._started - _CLOCK_SLACK_SECONDS
        return not (pending.is_old or is_renamed)

    def _settle(self, pending: _Pending, reading: Reading) -> None:
        cursor, key = reading.cursor(), pending.log.found.key
        # Rows that have been shown stay shown, whatever went wrong after them.
        if reading.has_ended or cursor.taken > reading.increment.cursor.taken:
            self._cursors.add(cursor)
        if reading.reasons:
            self._failed(pending, reading.reasons[0])
            return
        if problem := self._problems.pop(key, None):
            self._context.problems.discard(problem)
        if pending.log.is_read(self._cursors):
            del self._pending[key]
        else:
            self._postpone(pending, pending.log.wait(self._cursors) or Wait(time.time() + self.poller.seconds))

    def _postpone(self, pending: _Pending, wait: Wait) -> None:
        self._pending[pending.log.found.key] = pending._replace(due=math.inf if wait.due == FOR_EVER else wait.due)

    def _retry_time(self, failures: int) -> float:
        return time.time() + min(self._tuning.first_retry_seconds * 2.0 ** min(failures, 20), _LAST_RETRY_SECONDS)

    def _failed(self, pending: _Pending, reason: str) -> None:
        found = pending.log.found
        is_own = not self._is_foreign(pending.log)
        if reason in _CHANGES and not found.unreadable:
            del self._pending[found.key]
            if reason == GONE and is_own and not self._may_have_moved(pending.log):
                self._report(found, "it was deleted before it could be read")
            return
        self._postpone(pending._replace(failures=pending.failures + 1), Wait(self._retry_time(pending.failures)))
        # A file that is still being compressed is cut short only for now.
        is_fresh = abs(time.time() - (found.changed or 0)) < self._tuning.first_retry_seconds
        if is_own and reason != OVER_BUDGET and not (is_fresh and reason.endswith("cut short")):
            self._report(found, reason)

    def _may_have_moved(self, gone: Log) -> bool:
        beside = () if self._store.is_remote else self._follower.source.beside(gone.found.key)
        return any(log.version == gone.version or log.name.stem == gone.name.stem for log in beside)

    def _report(self, found: LogObject, reason: str) -> None:
        problem = self._problems[found.key] = Problem(found.url, reason)
        if problem not in self._context.problems:
            self._context.problems.add(problem)
            self._tell(f"problem: {problem.object}: {problem.reason}")

    def _forget_the_long_gone(self) -> None:
        """Keeps memory to the size of the source, however many objects pass through it."""
        poller, long_ago = self.poller, time.monotonic() - self._tuning.gone_seconds
        if len(poller.gone) < self._tuning.gone_logs:
            return
        if len(keys := [key for key, since in poller.gone.items() if since < long_ago]) < self._tuning.gone_logs:
            return
        forgotten = {self._follower.source.log(poller.known.pop(key)).name.own for key in keys}
        for key in keys:
            for each in (poller.gone, self._pending, self._passed_over, self._problems):
                each.pop(key, None)
        self._cursors.forget_names(forgotten)
        self._follower = self._new_follower()
        for found in poller.known.values():
            self._follower.source.add(found)

    def _new_follower(self) -> Follower:
        """A file that is replaced is shown whole, as `tail -F` shows it."""
        return self.poller.watcher.source.follower(TAKE, self._tuning.follow_quiet_seconds)
