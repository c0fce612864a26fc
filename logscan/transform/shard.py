"""One shard of a running job: what waits for it, and its next batch."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec import structs

from logscan.common.errors import SourceError
from logscan.scanner.follow import FOR_EVER, Follower, Increment, Log, Wait
from logscan.scanner.follow.follower import MAY_REPEAT
from logscan.storage import GONE, REPLACED, Unreadable
from logscan.storage.witness import OVERWRITTEN, TRUNCATED
from logscan.transform import stored
from logscan.transform.aliases import Aliases
from logscan.transform.destination import Destination
from logscan.transform.state import JobState
from logscan.transform.task import Batch, Input, Outcome

BATCH_STORED_BYTES = 32 * 1024 * 1024
LAST_RETRY_SECONDS = 600

_CHANGES = (GONE, REPLACED, TRUNCATED, OVERWRITTEN)
"""What rotation does to a file between its listing and its reading."""


class PendingObject(NamedTuple):
    """A listed object that has not been read to its end."""

    source: int
    log: Log
    due: float = 0
    """When it is next to be tried."""
    failures: int = 0
    reason: str = ""
    """Why the last try failed, if it did."""


class Shard:
    """The part of a job's objects whose batches form one numbered sequence.

    Any thread may offer it objects, and one at a time may work it. Its messages name objects by their aliases. The
    runner owns the state and the followers, and its stop cancels the work.
    """

    def __init__(
        self,
        number: int,
        state: JobState,
        destinations: Sequence[Destination],
        followers: Sequence[Follower],
        aliases: Aliases,
    ) -> None:
        self.number = number
        self.log = state.logs[number]
        self.error = ""
        self.failures = 0
        self._due = 0.0
        self._state = state
        self._tuning = state.folder.store.tuning
        self._destinations = destinations
        self._followers = followers
        self._aliases = aliases
        self._waiting: dict[str, PendingObject] = {}
        self._lock = threading.Lock()

    def offer(self, offers: Sequence[PendingObject]) -> None:
        """Queues objects. Give all of a listing at once, so that a rotated file is never behind its successor."""
        with self._lock, self.log.lock:
            for each in offers:
                known = self._waiting.get(each.log.name.own)
                if not each.log.is_read(self.log.cursors) and not (known and known.log.stamp == each.log.stamp):
                    self._waiting[each.log.name.own] = each

    def waiting(self) -> list[PendingObject]:
        with self._lock:
            return list(self._waiting.values())

    def errors(self) -> list[str]:
        """What is failing now, and will be tried again."""
        failing = [self._about(each.log, each.reason) for each in self.waiting() if each.reason]
        return [self._aliases.of_error(self.error), *failing] if self.error else failing

    def due(self) -> float | None:
        """When the shard next has work, or None if it has none."""
        times = [each.due for each in self.waiting()]
        if self.log.unconfirmed or self.error:
            times.append(0)
        return max(self._due, min(times)) if times else None

    def work(self, run: Callable[[Batch], Outcome]) -> None:
        """Runs or finishes one batch. After any failure of a store, nothing is trusted but what has been recorded."""
        try:
            if self.error:
                self._state.reload(self.number)
            if self.log.unconfirmed:
                self._replay(self.log.unconfirmed, run)
            else:
                self._next_batch(run)
            self.error, self.failures = "", 0
        except SourceError as error:
            self.error, self._due = str(error), self._retry_time(self.failures)
            self.failures += 1

    def missing_outputs(self) -> list[stored.Written]:
        """The files that the last batch was to write, and did not."""

        def is_there(file: stored.Written) -> bool:
            destination = self._destinations[file.destination]
            key = destination.key(self._state.definition.run, self.number, self.log.number, file.partition)
            return destination.store.has(key)

        return [file for file in self.log.unconfirmed.outputs if not is_there(file)] if self.log.unconfirmed else []

    def _next_batch(self, run: Callable[[Batch], Outcome]) -> None:
        chosen = list(self._planned())
        if not chosen:
            return
        inputs = [Input(waiting.source, increment) for waiting, increment in chosen]
        outcome = run(Batch(self.number, self.log.number + 1, inputs, time.time()))
        if outcome.is_overtaken:
            self._state.reload(self.number)
            return
        if outcome.record:
            self.log.add(outcome.record, is_confirmed=True)
            read = [each for place, each in enumerate(inputs) if place not in outcome.unreadable]
            self._aliases.of_object(read[-1].increment.found.url)
        for place, (waiting, _) in enumerate(chosen):
            if place in outcome.unreadable:
                self._failed(waiting, outcome.unreadable[place])
            elif waiting.log.is_read(self.log.cursors):
                self._settle(waiting, None)
            else:
                self._postpone(waiting, waiting.log.wait(self.log.cursors) or Wait(self._retry_time(0)))

    def _planned(self) -> Iterator[tuple[PendingObject, Increment]]:
        """The increments of the next batch. Objects that are not ready are postponed."""
        due = [each for each in self.waiting() if each.due <= time.time()]
        wanted = []
        for each in ([each for each in due if not each.failures] or due)[: self._tuning.batch_objects]:
            if each.log.is_read(self.log.cursors):
                self._settle(each, None)
            else:
                wanted.append(each)
        if not wanted:
            return
        # A batch has one source, since two could list one object.
        chosen = {each.log: each for each in wanted if each.source == wanted[0].source}
        size, postponed = 0, []
        for log, outcome in self._followers[wanted[0].source].plan(chosen, self.log.cursors):
            if isinstance(outcome, Unreadable):
                self._failed(chosen[log], str(outcome))
            elif isinstance(outcome, Increment):
                yield chosen[log], outcome
                size += max(1, log.found.size - (outcome.cursor.taken if outcome.format else 0))
                if size >= BATCH_STORED_BYTES:
                    return
            elif outcome.due:
                self._postpone(chosen[log], outcome)
            else:
                postponed.append(chosen[log])
        if not size:
            # They wait for other objects' cursors, and this round has led to none.
            for each in postponed:
                self._postpone(each, Wait(self._retry_time(0)))

    def _retry_time(self, failures: int) -> float:
        return time.time() + min(self._tuning.first_retry_seconds * 2.0 ** min(failures, 20), LAST_RETRY_SECONDS)

    def _postpone(self, waiting: PendingObject, wait: Wait) -> None:
        self._settle(
            waiting, PendingObject(waiting.source, waiting.log, math.inf if wait.due == FOR_EVER else wait.due)
        )

    def _failed(self, waiting: PendingObject, reason: str) -> None:
        log = waiting.log
        # A file that was rotated comes again under its new name.
        is_rotating = reason in _CHANGES and not log.store.is_remote
        is_lost = reason == GONE and not (is_rotating and self._may_have_moved(waiting))
        if is_lost and (loss := self._about(log, "it was deleted before it could be read")) not in self.log.losses:
            self.log.losses.append(loss)
        failed = waiting._replace(due=self._retry_time(waiting.failures), failures=waiting.failures + 1, reason=reason)
        self._settle(waiting, None if is_lost or is_rotating else failed)

    def _may_have_moved(self, waiting: PendingObject) -> bool:
        gone, source = waiting.log, self._followers[waiting.source].source
        return any(
            log.version == gone.version or log.name.stem == gone.name.stem for log in source.beside(gone.found.key)
        )

    def _settle(self, waiting: PendingObject, now: PendingObject | None) -> None:
        """Replaces or removes a pending object, unless a later version has been offered meanwhile."""
        with self._lock:
            if self._waiting.get(name := waiting.log.name.own) is not waiting:
                return
            if now:
                self._waiting[name] = now
            else:
                del self._waiting[name]

    def _about(self, log: Log, reason: str) -> str:
        is_plain = reason == MAY_REPEAT or all(character.isalpha() or character in " ," for character in reason)
        return f"{self._aliases.of_object(log.found.url)}: {reason if is_plain else self._aliases.of_error(reason)}"

    def _replay(self, record: stored.Record, run: Callable[[Batch], Outcome]) -> None:
        """Writes the files that a recorded batch still lacks."""
        if missing := self.missing_outputs():
            wanted = [each for each in record.inputs if not each.is_skipped]
            found = [self._input_again(each) for each in wanted]
            if inputs := [each for each in found if each]:
                outcome = run(Batch(self.number, record.number, inputs, record.now, missing))
                if outcome.unreadable:
                    place, reason = next(iter(outcome.unreadable.items()))
                    url = inputs[place].increment.found.url
                    raise SourceError(f"{url} must be read again to finish a batch, but {reason}.")
            where = ", ".join(dict.fromkeys(self._destinations[file.destination].store.name for file in missing))
            self.log.losses += [
                f"an object of batch {record.number} changed or went before its events reached {where}"
                for each in found
                if not each
            ]
        self.log.unconfirmed = None

    def _input_again(self, recorded: stored.Input) -> Input | None:
        """A recorded input, from wherever its log now is, to be read as what it then was. None if it is gone."""
        cursor, number = recorded.after, min(recorded.source, len(self._followers) - 1)
        follower = self._followers[number]
        source = follower.source
        if not source.is_listed:
            raise SourceError(f"{source.store.name} must be listed to finish a batch.")
        for log in source.may_hold(cursor):
            try:
                increment = follower.again(log, recorded.before, cursor)
            except Unreadable as error:
                raise SourceError(f"{log.found.url} must be read again to finish a batch, but {error}.") from None
            if increment:
                then = source.last_listed(cursor.name.own) or source.last_listed(log.name.own) or log.found
                as_then = structs.replace(log.found, url=then.url, fields=then.fields, modified=cursor.modified)
                return Input(number, increment._replace(found=as_then))
        return None
