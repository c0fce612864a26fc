"""A query with `follow=True`: its options, and a result that has no end of its own."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Generator, Mapping
from functools import partial
from typing import IO, TYPE_CHECKING, Any

import pyarrow as pa

from logscan.api.options import checked, reach_of
from logscan.api.result import Result
from logscan.commands.estimate import estimate
from logscan.common.channel import Stop
from logscan.common.errors import UsageError
from logscan.common.report import Estimate, Report
from logscan.common.times import duration_seconds
from logscan.engine.context import RunContext
from logscan.engine.execution import Execution
from logscan.engine.follow.command import Following, follow, note_costs
from logscan.engine.follow.stages import has_limit, in_order_of_arrival
from logscan.engine.reporting import report_of
from logscan.output.layout import Layout
from logscan.plan.nodes import Statement
from logscan.storage.local import is_pipe

if TYPE_CHECKING:
    from logscan.api.request import Preparer, Request

_LEAST_POLL_SECONDS, _MOST_POLL_SECONDS = 0.01, 86400
_NO_CONTEXT = "--follow shows no context. Query the hit's minute with --context once it has come."
_REFUSED = {
    "reverse": "--follow gives events as they arrive, so it takes no --reverse.",
    "by_time": "--follow gives events as they arrive, so it takes no --by-time.",
}


def check_options(command: str, options: Mapping[str, Any]) -> None:
    """Refuses what makes no sense with `follow`, or without it."""
    if not options.get("follow"):
        raise UsageError("--tail and --poll are for --follow.")
    if command not in ("query", "explain", "estimate"):
        raise UsageError(f"--follow is for a query. {command} needs the end of its source.")
    for name, reason in _REFUSED.items():
        if options.get(name):
            raise UsageError(reason)
    if reach_of(options):
        raise UsageError(_NO_CONTEXT)
    following_of(options)


def following_of(options: Mapping[str, Any]) -> Following:
    poll, tail = options.get("poll"), options.get("tail")
    return Following(
        None if poll is None else _poll_seconds(poll),
        None if tail is None else checked("tail", tail),
        options.get("notify"),
    )


def _poll_seconds(written: str | float) -> float:
    try:
        seconds = float(written)
    except (TypeError, ValueError):
        seconds = duration_seconds(str(written), "the time between polls")
    if not _LEAST_POLL_SECONDS <= seconds <= _MOST_POLL_SECONDS:
        raise UsageError(f"The time between polls must be from {_LEAST_POLL_SECONDS} s to a day, not {written!r}.")
    return seconds


def followed(request: Request, statement: Statement) -> tuple[Request, Statement]:
    """The request and statement as they are followed. A pipe needs no following, since a query reads to its end."""
    statement = in_order_of_arrival(statement)
    parts = request.table.parts
    if not any(is_pipe(source) for part in parts for source in part.members or [part.source]):
        return request, statement
    if len(parts) > 1 or len(parts[0].members) > 1:
        raise UsageError("--follow takes a pipe only as its one source.")
    if "tail" in request.options:
        raise UsageError("All of a pipe has yet to arrive, so --tail has no meaning for it.")
    return request._replace(options={**request.options, "follow": False}), statement


def as_explained(request: Request, analyze: bool) -> Request:
    if analyze:
        raise UsageError("--analyze runs a query to its end, and --follow has none. Leave out one of them.")
    note = "With --follow these stages run on what is there, from its raw bytes, and then on each piece that arrives."
    return _with_raw_bytes_only(request)._replace(notes=(*request.notes, note))


def followed_estimate(prepare: Preparer, request: Request, statement: Statement) -> Estimate:
    """An estimate for what is there, with a note of what polling costs."""

    def estimated(context: RunContext) -> Estimate:
        found, how = estimate(context), following_of(request.options)
        note_costs(context, how)
        notes = [*found.notes, *context.diagnostics.findings().notes]
        return dataclasses.replace(found, notes=list(dict.fromkeys(notes)))

    return prepare.value(estimated, _with_raw_bytes_only(request), statement, is_dry_run=True)


def _with_raw_bytes_only(request: Request) -> Request:
    """A log is known by its bytes, so no cache or index can stand in for them."""
    return request._replace(options={**request.options, "cache": False, "index": False})


def followed_result(prepare: Preparer, request: Request, statement: Statement, layout: Layout) -> FollowedResult:
    if prepare.cluster:
        note = "A source that is followed is read on this machine, and not by the cluster."
        request = request._replace(notes=(*request.notes, note))
    how = following_of(request.options)
    result = prepare.result(partial(follow, how=how), request, statement, layout)
    estimated = partial(followed_estimate, prepare, request.as_estimate(), statement)
    return FollowedResult(result, how, not has_limit(statement.query), estimated)


class FollowedResult(Result):
    """Iterate for what is there and then for what arrives, until a limit, `cancel` or `close` ends that."""

    def __init__(self, result: Result, how: Following, is_endless: bool, estimate: Callable[[], Estimate]) -> None:
        vars(self).update(vars(result))
        self._estimate = lambda _: estimate()
        self.is_followed, self.is_endless = True, is_endless
        self._how = how
        self._stop = Stop()

    def suggest_tail(self, rows: int) -> None:
        """Gives it a `tail`, before it starts, unless it has one or a limit."""
        if self.is_endless and self._how.tail is None:
            self._how.tail = rows

    def write(self, file: IO[bytes], format: str = "jsonl") -> None:
        if self.is_endless and format == "parquet":
            raise UsageError("Parquet is written at the end, and --follow has none. Use jsonl, or set a limit.")
        if self.is_endless and format == "csv" and self._layout.has_events:
            raise UsageError(
                "CSV needs its columns first, and with --follow any event may bring more. Name them, or use jsonl."
            )
        super().write(file, format)

    @property
    def report(self) -> Report:
        if self._execution is None and self.is_endless and not self._stop.is_set:
            raise UsageError("A result that follows has no report until it is iterated.")
        return super().report

    def report_so_far(self) -> Report | None:
        """Any thread may ask. That the run has not ended is no problem of it."""
        return report_of(self._execution, is_meant_to_go_on=True) if self._execution else None

    @property
    def overrun(self) -> str:
        """The limit on spending that has ended it, if any, in words."""
        return self._execution.context.budget.reason if self._execution else ""

    def cancel(self) -> None:
        """Ends the rows, from any thread, with no error."""
        self._stop.set()

    def _batches(self, keep_all: bool = False, check: bool = True) -> Generator[pa.RecordBatch]:
        if keep_all and self.is_endless and not self._stop.is_set:
            raise UsageError("A result that follows has no end to collect up to. Iterate it, or give it a limit.")
        return super()._batches(keep_all, check)

    def _scan(self, execute: Callable[[], Execution], keep_bytes: float) -> Generator[pa.RecordBatch]:
        def stoppable() -> Execution:
            execution = execute()
            self._stop.on_set(execution.cancel)
            return execution

        return super()._scan(stoppable, -1 if self.is_endless and keep_bytes != math.inf else keep_bytes)
