"""One shard of a running job: what waits for it, and its next batch."""

from __future__ import annotations

import dataclasses
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from logscan.catalog.lineage import without_codec, without_number
from logscan.engine.tables import OpenTable
from logscan.errors import SourceError
from logscan.scanner.formats import HEAD_BYTES
from logscan.scanner.ranges import plain_format
from logscan.scanner.storage import GONE, REPLACED, LogObject, Unreadable
from logscan.transform import inputs, marks, state
from logscan.transform.inputs import Input, input_of
from logscan.transform.marks import Mark
from logscan.transform.state import Folder, ShardLog
from logscan.transform.task import Batch, Outcome

BATCH_STORED_BYTES = 32 * 1024 * 1024
BATCH_OBJECTS = 1000
FIRST_RETRY_SECONDS = 2
LAST_RETRY_SECONDS = 600


class Waiting(NamedTuple):
    source: int
    found: LogObject
    stamp: str
    due: float = 0
    failures: int = 0
    reason: str = ""


def retry_time(failures: int) -> float:
    return time.time() + min(FIRST_RETRY_SECONDS * 2.0 ** min(failures, 20), LAST_RETRY_SECONDS)


class Shard:
    """Any thread may offer it objects, and one at a time may work it."""

    def __init__(
        self, number: int, log: ShardLog, folder: Folder, outputs: Sequence[Folder], tables: Sequence[OpenTable]
    ) -> None:
        self.number = number
        self.log = log
        self.error = ""
        self.failures = 0
        self._due = 0.0
        self._folder = folder
        self._outputs = outputs
        self._tables = tables
        self._waiting: dict[tuple[str, str], Waiting] = {}
        self._lock = threading.Lock()

    def offer(self, source: int, family: str, found: LogObject) -> None:
        stamp = marks.stamp_of(found, self._tables[source].store)
        with self._lock:
            known = self._waiting.get((family, found.url))
            if not self.log.has(family, found.url, stamp) and not (known and known.stamp == stamp):
                self._waiting[family, found.url] = Waiting(source, found, stamp)

    def waiting(self) -> list[Waiting]:
        with self._lock:
            return list(self._waiting.values())

    def errors(self) -> list[str]:
        """What is failing now, and will be tried again."""
        failing = [f"{each.found.url}: {each.reason}" for each in self.waiting() if each.reason]
        return [self.error, *failing] if self.error else failing

    def due(self) -> float | None:
        """When it next has work."""
        times = [each.due for each in self.waiting()] + [0] * bool(self.log.unconfirmed or self.error)
        return max(self._due, min(times)) if times else None

    def work(self, run: Callable[[Batch], Outcome]) -> None:
        """After any failure of a store, nothing is trusted but what has been recorded."""
        try:
            if self.error:
                self._reload()
            if self.log.unconfirmed:
                self._replay(self.log.unconfirmed, run)
            else:
                self._next_batch(run)
            self.log.checkpoint()
            self.error, self.failures = "", 0
        except SourceError as error:
            self.error, self._due, self.failures = str(error), retry_time(self.failures), self.failures + 1

    def lacking(self) -> list[int]:
        """The destinations that the last batch was for, and did not reach."""
        record, name = self.log.unconfirmed or {}, state.output_name(self.number, self.log.number)
        return [
            number
            for number in record.get("outputs", ())
            if number >= len(self._outputs) or not self._outputs[number].has(name)
        ]

    def _reload(self) -> None:
        log = ShardLog(self._folder)
        with self._lock:
            self.log = log

    def _next_batch(self, run: Callable[[Batch], Outcome]) -> None:
        chosen = list(self._planned())
        if not chosen:
            return
        outcome = run(Batch(self.number, self.log.number + 1, [each for _, each in chosen], time.time()))
        if outcome.is_overtaken:
            self._reload()
            return
        with self._lock:
            if outcome.record:
                self.log.add(outcome.record)
        for place, (waiting, each) in enumerate(chosen):
            if place in outcome.unreadable:
                self._failed(each.family, waiting, outcome.unreadable[place])
            elif self.log.has(each.family, each.found.url, waiting.stamp):
                self._settle(each.family, waiting, None)
            elif each.stamp:  # Its last event was held back.
                due = (each.found.modified or 0) + inputs.UNFINISHED_SECONDS
                self._settle(each.family, waiting, waiting._replace(due=due))

    def _planned(self) -> Iterator[tuple[Waiting, Input]]:
        """A rotated file has the first claim on what was read under the name that it had."""
        with self._lock:
            due = [(family, each) for (family, _), each in self._waiting.items() if each.due <= time.time()]
        retries = [pair for pair in due if pair[1].failures]
        fresh = [pair for pair in due if not pair[1].failures]
        size, claimed = 0, set[object]()
        for family, waiting in sorted(
            (fresh or retries)[:BATCH_OBJECTS], key=lambda pair: pair[0].endswith(pair[1].found.url)
        ):
            table = self._tables[waiting.source]
            if self.log.has(family, waiting.found.url, waiting.stamp):
                self._settle(family, waiting, None)
                continue
            try:
                whole = Input(waiting.source, family, waiting.found, waiting.stamp)
                each = input_of(whole, table.store, self.log.marks.get(family, ()), table.table.options)
            except (Unreadable, OSError) as error:
                self._failed(family, waiting, GONE if isinstance(error, FileNotFoundError) else str(error))
                continue
            if not isinstance(each, Input):
                self._settle(family, waiting, waiting._replace(due=each))
                continue
            # Two forms of one log take a batch each, so that the second meets the mark of the first.
            if claimed & (claims := {without_codec(each.found.url), each.earlier} - {None}):
                continue
            claimed |= claims
            yield waiting, each
            if (size := size + each.found.size - each.start * bool(each.format)) >= BATCH_STORED_BYTES:
                return

    def _failed(self, family: str, waiting: Waiting, reason: str) -> None:
        failed = waiting._replace(due=retry_time(waiting.failures), failures=waiting.failures + 1, reason=reason)
        # A file that was rotated comes again under its new name.
        is_rotating = reason in (GONE, REPLACED) and not self._tables[waiting.source].store.is_remote
        relatives = self._relatives(waiting.source, waiting.found) if is_rotating else ()
        is_lost = reason == GONE and not any(_may_have_become(waiting.found, each) for each in relatives)
        if is_lost and (loss := f"{waiting.found.url}: it was deleted before it could be read") not in self.log.losses:
            self.log.losses.append(loss)
        self._settle(family, waiting, None if is_lost or is_rotating else failed)

    def _settle(self, family: str, waiting: Waiting, now: Waiting | None) -> None:
        """Unless a later version has been offered meanwhile."""
        with self._lock:
            if self._waiting.get(key := (family, waiting.found.url)) is waiting:
                self._waiting.update({key: now}) if now else self._waiting.pop(key)

    def _replay(self, record: Mapping[str, Any], run: Callable[[Batch], Outcome]) -> None:
        if missing := self.lacking():
            missing = list(range(len(self._outputs))) if len(missing) == len(record["outputs"]) else missing
            entries = {entry["mark"][0]: entry for entry in record["inputs"] if Mark(*entry["mark"]).end > 0}
            found = {url: self._input_again(entry, has_moved=False) for url, entry in entries.items()}
            moved = set()
            while left := {url: each for url, each in found.items() if each}:
                outcome = run(Batch(self.number, record["number"], list(left.values()), record["now"], missing))
                for url, reason in ((list(left)[place], reason) for place, reason in outcome.unreadable.items()):
                    if reason not in (GONE, REPLACED):
                        raise SourceError(f"{url} must be read again to finish a batch, but {reason}.")
                    found[url] = None if url in moved else self._input_again(entries[url], has_moved=True)
                    moved.add(url)
                if not outcome.unreadable:
                    break
            where = ", ".join(self._outputs[number].store.name for number in missing)
            self.log.losses += [
                f"{url}: it changed or went before its events reached {where}" for url in found if not found[url]
            ]
        self.log.unconfirmed = None
        self.log.checkpoint(is_due=True)

    def _input_again(self, entry: Mapping[str, Any], has_moved: bool) -> Input | None:
        mark, earlier = Mark(*entry["mark"]), entry["earlier"] and Mark(*entry["earlier"])
        found = LogObject(**{**entry["object"], "fields": tuple(map(tuple, entry["object"]["fields"]))})
        source = min(entry["source"], len(self._tables) - 1)
        table = self._tables[source]
        each = Input(source, entry["family"], found, mark.stamp, earlier, entry["start"], mark.end, taken=mark.taken)
        if table.store.is_remote and not has_moved:
            return each
        try:
            for now in self._relatives(source, found):
                if any(marks.matches(table.store, now, [mark])):
                    head = (
                        b"" if table.store.is_remote else table.store.read(now, 0, min(HEAD_BYTES, now.size, mark.end))
                    )
                    # It is read from where it now is, as what it then was.
                    moved = dataclasses.replace(found, key=now.key, version=now.version, size=now.size, stamp=now.stamp)
                    return each._replace(found=moved, format=plain_format(head, moved, table.table.options))
        except Unreadable as error:
            raise SourceError(f"{found.url} must be read again to finish a batch, but {error}.") from None
        return None

    def _relatives(self, source: int, found: LogObject) -> Iterator[LogObject]:
        """The objects that this one may have become, its own name first."""
        store, (folder, slash, name) = self._tables[source].store, found.key.rpartition("/")
        stem = folder + slash + re.split(r"(?<=.)[._-]", name)[0]
        beside = (each for each in store.children(folder + slash) if isinstance(each, LogObject))
        yield from sorted(
            (each for each in beside if each.key.startswith(stem)), key=lambda each: each.key != found.key
        )


def _may_have_become(gone: LogObject, found: LogObject) -> bool:
    return found.version == gone.version or without_number(found.url) == without_number(gone.url)
