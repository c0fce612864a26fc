"""Packs a source's new events into row blocks."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from logscan.access.tables import OpenTable, Table
from logscan.catalog.ingest_state import IngestState
from logscan.catalog.packer import FIRST_OBJECT, Packer, packed_objects
from logscan.catalog.state_folder import check_writes_are_conditional
from logscan.catalog.urls import holds, would_list
from logscan.commands.figures import batch_of
from logscan.common.channel import Cancelled
from logscan.common.errors import SourceError, UsageError
from logscan.common.report import Problem
from logscan.common.signals import IDLE
from logscan.engine.context import RunContext
from logscan.plan.expressions import Field, Form
from logscan.scanner.batching import BatchPolicy
from logscan.scanner.follow import SKIP, Cursor, Follower, Increment, Log, Reading, Wait
from logscan.scanner.pieces import Piece
from logscan.scanner.prefetch import prefetched
from logscan.scanner.reader import SplitReader
from logscan.scanner.request import ScanRequest
from logscan.scanner.splits import Split
from logscan.storage import LogObject, Unreadable

MAX_WAITING_NAMED = 5
COLUMNS: dict[str, type] = dict.fromkeys(
    ("events_added", "objects_written", "bytes_written", "sources_unchanged", "sources_waiting"), int
)

_FIELDS = (("record", Field(0, Form.RECORD)), ("time", Field(0, Form.TIME)))


def ingest(
    context: RunContext, destination: Table, state: Table | None, repeats: str | None
) -> Iterator[pa.RecordBatch]:
    """The work has a thread of its own, so that Ctrl-C cannot strike in the middle of a block."""
    return context.in_background("ingest", _Ingest(context, destination, state, repeats).run, 1, len)


class _Ingest:
    def __init__(self, context: RunContext, destination: Table, state: Table | None, repeats: str | None) -> None:
        self._context = context
        self._destination = destination
        self._state_place = state
        self._repeats = repeats
        self._unchanged = 0
        self._waiting: list[str] = []

    def run(self) -> Iterator[pa.RecordBatch]:
        table = self._context.open()
        self._reading = self._context.for_reader()
        if would_list(table.table.source, self._destination.source, FIRST_OBJECT):
            raise UsageError("The destination is inside the source, which would then hold every event twice.")
        self._store = store = self._context.open_to_write(self._destination)
        self._context.budget.watch(store.place)
        written, is_pipe = packed_objects(store), table.table.source == "-"
        elsewhere = self._context.open_to_write(self._state_place) if self._state_place else None
        state = IngestState(store, written, elsewhere) if not is_pipe else None
        objects = list(self._context.listing(table))
        check_writes_are_conditional(store)
        number = state.number if state else max(written, default=-1) + 1
        self._packer = packer = Packer(store, number, self._context.spec.threads, may_share=is_pipe)
        with contextlib.closing(packer):
            try:
                for found in objects:
                    if found.is_stream:
                        self._ingest_stream(table, found)
                if state:
                    self._follow(table, [found for found in objects if not found.is_stream], state)
            except Cancelled:
                packer.write_object()
                raise
            packer.write_object()
        if state:
            state.save(packer.number)
        self._context.note_overrun()
        for url in self._waiting[:MAX_WAITING_NAMED]:
            self._context.diagnostics.note(
                f"{url} ends in an event that may be unfinished, which is waiting for a later run."
            )
        figures = packer.events, packer.objects, packer.stored_bytes, self._unchanged, len(self._waiting)
        yield batch_of(COLUMNS, dict(zip(COLUMNS, figures, strict=True)))

    def _follow(self, table: OpenTable, objects: Sequence[LogObject], state: IngestState) -> None:
        stop, statistics = self._reading.stop, self._reading.statistics
        follower = Follower(table.fetcher, table.table.options, stop, repeats=self._repeats, statistics=statistics)
        logs = [follower.source.add(found) for found in objects]
        self._check_are_outside(logs, state)
        logs = [log for log in logs if not log.is_read(state.cursors)]
        self._unchanged = len(objects) - len(logs)
        statistics.bytes_listed -= sum(found.size for found in objects) - sum(log.found.size for log in logs)
        self._context.admit(table, [log.found for log in logs])
        increments, logs = self._planned(follower, logs, state)
        if increments and state.cursors:
            state.save(self._packer.number)  # If this run is killed, what it wrote is still whole without older files.
        numbers = itertools.count()
        while increments:
            started = (
                Reading(next(numbers), each, table.store) for each in self._context.budget.until_spent(increments)
            )
            for reading in prefetched(started):
                self._ingest_increment(reading, self._reader(table, prompt=False), state)
            increments, logs = self._planned(follower, [] if self._context.budget.reason else logs, state)
        self._waiting += [log.found.url for log in logs]
        if self._repeats and not self._context.problems:
            state.lost_until = None

    def _check_are_outside(self, logs: Sequence[Log], state: IngestState) -> None:
        """An ingest that has run before goes on, since earlier versions allowed this."""
        if any(state.cursors.current(log.name.own) for log in logs):
            return
        for log in logs:
            if log.store.endpoint == self._store.endpoint and holds(self._destination.source, log.found.url):
                raise UsageError(f"{log.found.url} is inside the destination, which would then hold its events twice.")

    def _planned(self, follower: Follower, logs: list[Log], state: IngestState) -> tuple[list[Increment], list[Log]]:
        """What to read now, in the source's order, and the objects to ask about again after that."""
        outcomes = dict(follower.plan(logs, state.cursors))
        increments, later = [], []
        for log in logs:
            outcome = outcomes[log]
            if isinstance(outcome, Unreadable):
                self._context.problems.add(Problem(log.found.url, str(outcome)))
            elif isinstance(outcome, Increment):
                increments.append(self._unless_forgotten(outcome, log, state))
            elif outcome == Wait(0):
                later.append(log)
            else:
                self._waiting.append(log.found.url)
        return increments, later

    def _unless_forgotten(self, increment: Increment, log: Log, state: IngestState) -> Increment:
        if not (increment.is_new and state.may_have_had(log.found, log.store.is_remote)):
            return increment
        if not self._repeats:
            raise SourceError(
                f"The record of what was ingested into {self._destination.source} is gone, in whole or in part, so "
                f"{log.found.url} may have been ingested before. A lifecycle rule may have expired it, or "
                "--state may be missing. Say --repeats take to add such objects whole, or --repeats skip to add only "
                "what comes later."
            )
        return increment._replace(is_skipped=self._repeats == SKIP)

    def _ingest_increment(self, reading: Reading, reader: SplitReader, state: IngestState) -> None:
        increment, url = reading.increment, reading.increment.found.url
        if increment.is_replacement:
            self._context.diagnostics.note("Some objects have been replaced. Their old events stay.")
        cursor: Cursor | None = None
        with contextlib.closing(reading.pieces(reader)) as pieces:
            for piece in pieces:
                if piece is not IDLE:
                    if not self._add(piece, url):
                        break
                    self._packer.reached(cursor := reading.cursor())
                self._packer.write_if_due()
        if reading.has_ended:
            self._packer.reached(cursor := reading.cursor())
            if cursor.due:
                self._waiting.append(url)
        if cursor:
            state.cursors.add(cursor)
        self._context.problems |= {Problem(url, reason) for reason in reading.reasons}

    def _ingest_stream(self, table: OpenTable, found: LogObject) -> None:
        reader = self._reader(table, prompt=True)
        with contextlib.closing(reader.read(Split(0, found))) as pieces:
            for piece in pieces:
                if piece is not IDLE and not self._add(piece, found.url):
                    break
                self._packer.write_if_due()
        self._context.problems |= set(reader.problems)

    def _reader(self, table: OpenTable, prompt: bool) -> SplitReader:
        """A new reader, for one object, since one that is left midway still holds rows."""
        request = ScanRequest(_FIELDS, options=table.table.options)
        batching = BatchPolicy(self._context.spec.tuning, prompt)
        return SplitReader("ingest", request, table.fetcher, replace(self._reading, batching=batching))

    def _add(self, piece: Piece, url: str) -> bool:
        """Whether the events could be stored."""
        records, seconds = piece.rows.columns
        limit = self._context.spec.tuning.max_event_bytes
        if records.nbytes > limit and pc.max(pc.binary_length(records)).as_py() > limit:
            self._context.problems.add(
                Problem(url, f"with its fields, an event is over the limit of {limit >> 20} MiB")
            )
            return False
        self._packer.add(records, seconds, piece.segment, piece.times)
        return True
