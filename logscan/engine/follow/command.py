"""The command that follows: the statement's rows for what is there, and then for what arrives."""

from __future__ import annotations

import dataclasses
import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa

from logscan.common.channel import Cancelled
from logscan.common.errors import SourceError
from logscan.common.report import Problem
from logscan.engine.context import RunContext
from logscan.engine.follow import start
from logscan.engine.follow.reader import TailReader
from logscan.engine.follow.tail import Tail
from logscan.engine.scan_pass import reader_plan_of
from logscan.engine.steps import Steps, result_schema
from logscan.plan.nodes import Gather
from logscan.scanner.batching import BatchPolicy
from logscan.scanner.follow import Cursors
from logscan.storage import without_secrets


@dataclasses.dataclass
class Following:
    """How to follow."""

    poll_seconds: float | None = None
    tail: int | None = None
    """How many of the last rows of what is there to give. With none, all are given."""
    notify: Callable[[str], object] | None = None
    """Is told each note and problem, once, as it comes up."""


def follow(context: RunContext, how: Following) -> Iterator[pa.RecordBatch]:
    """Gives rows until the query's limit, the budget or the context's stop ends it. None of those is an error."""
    return _Follow(context, how).batches()


def note_costs(context: RunContext, how: Following) -> None:
    """For an estimate, which is of what is there."""
    context.diagnostics.note("This is for what is there now. --follow then reads what arrives, with no end.")
    for table, poller in start.pollers_of(context, how.poll_seconds):
        if poller.watcher.source.store.is_remote:
            poller.poll()
            start.note_polling(context, table, poller)


class _Follow:
    """It runs on the consumer's thread, so nothing is read ahead of a consumer that is slow."""

    def __init__(self, context: RunContext, how: Following) -> None:
        assert isinstance(context.query.plan, Gather)
        self._context = context
        self._how = how
        self._gather = context.query.plan
        self._plan = reader_plan_of(context, self._gather)
        self._steps = Steps(self._plan, context.statistics.new(), context.stop, context.spec.tuning)
        self._tails: list[Tail] = []
        self._told: set[str] = set()
        self._unlisted: dict[Tail, Problem] = {}
        context.reader_plans = [self._plan]

    def batches(self) -> Iterator[pa.RecordBatch]:
        context = self._context
        names = [context.writer.expressions.write(output.value) for output in context.query.outputs]
        schema = result_schema(self._plan)
        no_rows = pa.record_batch([pa.nulls(0, field.type) for field in schema], schema=schema).select(names)
        to_skip, to_give = self._gather.offset, self._gather.count
        try:
            self._begin()
            for rows in self._rounds() if to_give != 0 else ():
                if rows is None:
                    yield no_rows
                    continue
                page = rows.slice(min(to_skip, rows.num_rows), to_give)
                to_skip = max(0, to_skip - rows.num_rows)
                if page.num_rows:
                    yield page.select(names)
                if to_give is not None and (to_give := to_give - page.num_rows) == 0:
                    break
        except Cancelled:
            if not context.has_caught_up:
                source = without_secrets(context.spec.tables[""].source)
                context.problems.add(Problem(source, "it was stopped before all that was there had been read"))
        finally:
            context.stopped_early = True
            for tail in self._tails:
                tail.poller.held.close()
        context.note_overrun()
        yield no_rows

    def _begin(self) -> None:
        context, cursors, backlog = self._context, Cursors(), []
        numbers: dict[int, Iterator[int]] = {}
        for table, poller in start.pollers_of(context, self._how.poll_seconds):
            found = start.first_objects(context, poller)
            start.note_polling(context, table, poller)
            self._tell_notes()
            opened = context.open_source(table, [self._plan.request.period])
            request = self._plan.request.with_options(table.options)
            found = start.in_range(opened, dataclasses.replace(self._plan, request=request), found)
            backlog.append((opened, found))
            reading = context.for_reader(prompt=True, table=opened)
            own_numbers = numbers.setdefault(table.number, itertools.count(opened.first_number))
            reader = TailReader(poller.watcher.source, request, reading, own_numbers)
            self._tails.append(tail := Tail(context, poller, reader, cursors, self._tell))
            tail.begin(found)
        if self._gather.count is None or self._how.tail is not None:
            start.admit(context, backlog)
        context.listed.set()

    def _rounds(self) -> Iterator[pa.RecordBatch | None]:
        """The rows, with None after each burst of them."""
        context, stopped = self._context, threading.Event()
        context.stop.on_set(stopped.set)
        yield from self._new_rows() if self._how.tail is None else self._last(self._how.tail, self._new_rows())
        context.has_caught_up = True
        yield None
        while not (context.budget.is_limited and (context.budget.grant(0) or context.budget.reason)):
            self._tell_notes()
            stopped.wait(max(0, min(tail.seconds_until_due for tail in self._tails)))
            context.stop.check()
            for tail in self._tails:
                if tail.poller.due <= time.monotonic():
                    self._poll(tail)
            rows = None
            for rows in self._new_rows():
                yield rows
            if rows is not None:
                yield None

    def _poll(self, tail: Tail) -> None:
        """A source that cannot be listed for a while is a problem only until it can."""
        try:
            tail.poll()
        except SourceError as error:
            if tail not in self._unlisted:
                problem = self._unlisted[tail] = Problem(tail.poller.watcher.source.store.name, str(error))
                self._context.problems.add(problem)
                self._tell(f"problem: {problem.object}: {problem.reason}")
            return
        if mended := self._unlisted.pop(tail, None):
            self._context.problems.discard(mended)
            self._tell(f"note: {mended.object} can be listed again.")

    def _new_rows(self) -> Iterator[pa.RecordBatch]:
        policy = BatchPolicy(self._context.spec.tuning, prompt=True, rows_wanted=self._plan.rows_wanted)
        held: list[pa.RecordBatch] = []
        rows = size = 0
        for batch in itertools.chain.from_iterable(tail.rows() for tail in self._tails):
            held.append(batch)
            rows, size = rows + batch.num_rows, size + batch.nbytes
            if policy.is_due(rows, size):
                started = time.monotonic()
                passed = self._passed(held)
                policy.sent(rows, time.monotonic() - started)
                held, rows, size = [], 0, 0
                yield from passed
        if rows:
            yield from self._passed(held)

    def _passed(self, held: list[pa.RecordBatch]) -> list[pa.RecordBatch]:
        batches: list[pa.RecordBatch] = self._steps.run(pa.Table.from_batches(held).combine_chunks()).to_batches()
        return batches

    def _last(self, count: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        kept: deque[pa.RecordBatch] = deque()
        held = total = 0
        for batch in batches:
            kept.append(batch)
            held, total = held + batch.num_rows, total + batch.num_rows
            while kept and held - kept[0].num_rows >= count:
                held -= kept.popleft().num_rows
        if held > count:
            kept[0] = kept[0].slice(held - count)
        if total > count > 0:
            self._context.diagnostics.note(
                f"Showing the last {count:,} of the {total:,} rows that were there. For more, use --tail or --from."
            )
            self._tell_notes()
        yield from kept

    def _tell_notes(self) -> None:
        for note in (*self._context.spec.notes, *self._context.diagnostics.findings().notes):
            if note not in self._told:
                self._told.add(note)
                self._tell(f"note: {note}")

    def _tell(self, message: str) -> None:
        if self._how.notify:
            self._how.notify(message)
