"""Follows one source: it knows which objects wait to be read, and how far each log has been."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Container, Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa
from msgspec.structs import replace

from logscan.common.report import Problem
from logscan.engine.context import RunContext
from logscan.engine.follow.poller import Poller
from logscan.engine.follow.reader import TailReader
from logscan.scanner.follow import FOR_EVER, Cursor, Cursors, Follower, Increment, Log, Reading, Wait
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
    is_last_look: bool = False
    """Whether the file has left its name, and is read through its descriptor."""
    has_ended: bool = False
    """Whether it is the copy of a log that has been truncated, so that its last event need not wait for more lines."""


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
        """What is offered once the earlier versions that are pending have been read."""
        self._departed: list[LogObject] = []
        self._emptied: list[LogObject] = []
        self._held_of: dict[str, LogObject] = {}
        """The last listing whose empty files have been held."""
        self._ended: dict[str, str] = {}
        """For a key, the last of its logs whose end needs no more looking for."""
        self._vacated: dict[str, set[str]] = {}
        """For a key whose file a poll found empty or deleted, the logs that had been there."""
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
            self.poller.held.hold(listed.values())

    def poll(self) -> None:
        """Queues what has changed. Raises SourceError."""
        poller = self.poller
        changed = poller.poll()
        self._next_versions += changed
        self._departed, self._emptied = poller.departed, poller.emptied
        if self._departed:
            self._queue_departed()

    def _queue_departed(self) -> None:
        """Their ends are read first and under their old names, as if a poll had come just before they left."""
        poller = self.poller
        present = {each.version: each for each in (*poller.listed.values(), *poller.rotated.found.values())}
        for before in self._departed:
            now, log = poller.held.reopened(before), self._follower.source.log(before)
            if moved := present.get(before.version):
                # A cursor that went past what was listed under the new name would not be continued there.
                now = replace(now, size=moved.size, modified=moved.modified)
            is_written = (now.size, now.modified) != (before.size, before.modified)
            is_read = log.is_read(self._cursors) or before.key in self._passed_over
            if (is_written or not is_read) and now.size and not poller.held.has_later_name(before):
                if not moved:
                    now = replace(now, modified=None)  # Its last event has nothing to wait for.
                self._passed_over.pop(now.key, None)
                self._pending[now.key] = _Pending(self._follower.source.add(now), is_last_look=True)

    def _release_departed(self) -> None:
        for before in self._departed:
            if before.key in self.poller.gone and self.poller.held.is_deleted(before):
                self._vacate(before)
            self.poller.held.release(before)
            log = self._follower.source.log(before)
            if (cursor := self._cursors.current(log.name.own)) and cursor.version == log.version:
                self._ended[before.key] = cursor.log
            if (pending := self._pending.get(before.key)) and pending.is_last_look:
                del self._pending[before.key]
        self._departed = []

    def _cursors_under(self, log: Log) -> list[Cursor]:
        return [cursor for cursor in self._cursors.with_stem(log.name.stem) if cursor.name == log.name]

    def _vacate(self, found: LogObject) -> None:
        """Only the file's own cursors count. A rotated copy may already have brought another to its name."""
        log = self._follower.source.log(found)
        self._vacated[found.key] = {cursor.log for cursor in self._cursors_under(log) if cursor.version == log.version}

    def _start_afresh(self, log: Log, earlier: Container[str]) -> None:
        """What comes to a vacated name is new, even if it starts with all that was there before."""
        for cursor in self._cursors_under(log):
            with contextlib.suppress(Unreadable):
                if cursor.log in earlier and log.continues(cursor):
                    self._cursors.forget(cursor)

    def _offer(self, changed: Iterable[LogObject]) -> None:
        for each in changed:
            if (earlier := self._vacated.pop(each.key, None)) is not None:
                self._passed_over.pop(each.key, None)
                self._start_afresh(self._follower.source.log(each), earlier)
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
        if self._departed:
            yield from self._read(only_last_looks=True)
            self._release_departed()
        for each in self._emptied:
            self._vacate(each)
        while not self._context.budget.reason:
            changed, self._next_versions = self._next_versions, []
            self._hold(changed)
            self._offer(changed)
            yield from self._read()
            if not self._next_versions:
                return

    def _hold(self, changed: list[LogObject]) -> None:
        if not self._store.is_remote:
            listed = self.poller.listed
            own = [each for each in changed if each.key in listed]
            empty = [each for each in listed.values() if each.is_empty] if listed is not self._held_of else []
            self._held_of = listed
            if own or empty:
                self.poller.held.hold([*empty, *own])

    def _read(self, only_last_looks: bool = False) -> Iterator[pa.RecordBatch]:
        while ready := self._planned(only_last_looks):
            ready.sort(key=lambda each: self._age(each[1]))
            readings = prefetched((self._reader.started(increment) for _, increment in ready), RUN_OBJECTS)
            for (pending, increment), reading in zip(ready, readings, strict=True):
                if self._is_overwritten(pending.log, increment):
                    self._failed(pending, OVERWRITTEN)
                    continue
                yield from self._reader.rows(reading, has_arrived=self._has_arrived(pending, increment))
                self._settle(pending, reading)
                if self._context.budget.reason:
                    return

    def _age(self, increment: Increment) -> tuple[float, bool, bool]:
        """A key to sort by. A rotated file and the next one are often written within one tick of the clock."""
        return increment.found.modified or 0, increment.is_new, increment.found.key in self.poller.listed

    def _planned(self, only_last_looks: bool) -> list[tuple[_Pending, Increment]]:
        due, now = {}, time.time()
        for key, each in list(self._pending.items()):
            if each.log.is_read(self._cursors):
                del self._pending[key]
            elif each.due <= now and (each.is_last_look or not only_last_looks):
                due[each.log] = each
        outcomes = {}
        for log, outcome in self._follower.plan(due, self._cursors) if due else ():
            self._context.stop.check()
            outcomes[log] = outcome
        if self._has_found_ends(outcomes, only_last_looks):
            return self._planned(only_last_looks)
        ready, in_turn = [], []
        for log, outcome in outcomes.items():
            if isinstance(outcome, Unreadable):
                self._failed(due[log], str(outcome))
            elif isinstance(outcome, Wait):
                in_turn += [] if outcome.due else [due[log]]
                self._postpone(due[log], outcome)
            elif outcome.is_new and (self._was_read_elsewhere(log) if due[log].is_last_look else self._is_foreign(log)):
                del self._pending[log.found.key]
            else:
                ready.append((due[log], outcome._replace(quiet_seconds=0) if due[log].has_ended else outcome))
        if not ready:
            # They wait for other objects' cursors, and this round has led to none.
            for each in in_turn:
                self._postpone(each, Wait(self._retry_time(0)))
        return ready

    def _has_found_ends(self, outcomes: dict[Log, Increment | Wait | Unreadable], only_last_looks: bool) -> bool:
        """Looks for the logs that this plan shows to be truncated or replaced, and that it continues nowhere."""
        continued = {each.cursor.log for each in outcomes.values() if isinstance(each, Increment)}
        suspects = [log for log, each in outcomes.items() if not isinstance(each, Increment) or each.is_new]
        if not only_last_looks:
            suspects += map(self._follower.source.log, self._emptied)
            self._emptied = []
        return sum(self._has_found_end(log, continued) for log in suspects) > 0

    def _has_found_end(self, live: Log, continued: Container[str]) -> bool:
        """Hands the cursor under this log's name to a copy of what was there before, or notes that there is none."""
        cursor, key, rotated = self._cursors.current(live.name.own), live.found.key, self.poller.rotated
        if not cursor or not cursor.end or cursor.is_copy or cursor.log in continued or key in rotated.found:
            return False
        if self._ended.get(key) == cursor.log or live.is_described_by(cursor):
            return False
        try:
            if live.found.size and live.continues(cursor):
                return False
        except Unreadable:
            return False
        if not self._store.is_remote and ((now := self._store.find(key)) is None or now.version != live.found.version):
            return False  # It has moved since the listing, and the next one says where.
        self._ended[key] = cursor.log
        for copy in [] if self._store.is_remote else rotated.copies(live.found, cursor, self._follower.source):
            own = self._cursors.current(copy.name.own)
            if own and own.end and not own.is_copy and (own.log in continued or copy.is_described_by(own)):
                continue  # It is another log that starts alike.
            self._cursors.add(replace(cursor, name=copy.name, stamp=""))
            if copy.found.key not in self.poller.listed:
                rotated.found[copy.found.key] = copy.found
            self.poller.known[copy.found.key] = copy.found
            self._pending[copy.found.key] = _Pending(self._follower.source.add(copy.found), has_ended=True)
            return True
        self._context.diagnostics.note(
            f"{live.found.url} was truncated or replaced, and no copy of its end was found. "
            "Lines written just before that may have been lost."
        )
        return False

    def _was_read_elsewhere(self, log: Log) -> bool:
        """Whether a file that has left its name was followed into a copy, whose cursor it cannot take back."""
        with contextlib.suppress(Unreadable):
            cursors = [*self._cursors.with_stem(log.name.stem), *log.alike(self._cursors)]
            return any(cursor.events and log.starts_like(cursor) for cursor in cursors)
        return False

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
            if key in self.poller.rotated.found and not pending.is_last_look:
                self.poller.held.hold([pending.log.found])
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
            if reason == GONE and is_own and found not in self.poller.held and not self._may_have_moved(pending.log):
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
            for each in (poller.gone, self._pending, self._passed_over, self._problems, self._ended, self._vacated):
                each.pop(key, None)
        self._cursors.forget_names(forgotten)
        self._follower = self._new_follower()
        for found in poller.known.values():
            self._follower.source.add(found)

    def _new_follower(self) -> Follower:
        """A file that is replaced is shown whole, as `tail -F` shows it."""
        return self.poller.watcher.source.follower(TAKE, self._tuning.follow_quiet_seconds, counts_peeks=True)
