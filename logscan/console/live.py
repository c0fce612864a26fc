"""Follows a statement for the page: its new rows, its notes and what it has cost, until the client leaves."""

from __future__ import annotations

import contextlib
import io
import threading
import time
from collections import deque
from collections.abc import AsyncGenerator
from typing import IO, Any, cast

import pyarrow as pa
from starlette.requests import Request

from logscan.api.following import FollowedResult
from logscan.api.session import Branch
from logscan.common.errors import BudgetError
from logscan.console.readings import ADDED_TO_EVENTS, Question, rows_in, shown_report
from logscan.console.slots import Answer, QuerySlots, RunningRequest
from logscan.console.wording import in_page_words
from logscan.scanner import strings

MAX_WAITING_ROWS = 500
MAX_WAITING_NOTES = 100
REPORT_SECONDS = 1


def followed(session: Branch, question: Question, **more: Any) -> FollowedResult:
    tail = min(question.parameters.number("tail", 0), MAX_WAITING_ROWS)
    options = question.options | ADDED_TO_EVENTS | more
    options.update(end=None, follow=True, tail=tail)
    return cast(FollowedResult, session.query(question.source, question.statement, **options))


async def follow(slots: QuerySlots, request: Request, question: Question) -> AsyncGenerator[Answer]:
    inbox, notes = _Inbox(), deque[str](maxlen=MAX_WAITING_NOTES)

    def task(running: RunningRequest[Answer]) -> Answer:
        inbox.max_bytes = running.session.tuning.max_reply_bytes
        with running.watch(followed(running.session, question, notify=notes.append)) as result:
            result.write(cast(IO[bytes], inbox), "jsonl")
            return {"ended": "The statement's limit was reached.", "report": shown_report(result.report)}

    figures, due = None, 0.0
    async with contextlib.aclosing(slots.updates(request, task, is_endless=True)) as updates:
        async for running in updates:
            if not isinstance(result := running.result, FollowedResult):
                continue
            yield {"progress": result.progress._asdict()}
            while notes:
                yield {"note": in_page_words(notes.popleft().removeprefix("note: ").removeprefix("problem: "))}
            lines, skipped = inbox.take()
            if lines or skipped:
                yield rows_in(pa.array(lines, strings.TEXT), result) | {"skipped": skipped}
            if running.answer and result.overrun:
                yield {"report": running.answer["report"]}
                raise BudgetError(f"Following ended, since {result.overrun}.")
            if running.answer:
                yield running.answer
            elif time.monotonic() >= due and (report := result.report_so_far()):
                due, now = time.monotonic() + REPORT_SECONDS, (report.requests, report.bytes_scanned, report.problems)
                if now != figures:
                    figures = now
                    yield {"report": shown_report(report)}


class _Inbox(io.RawIOBase):
    """A file that keeps its latest lines until another thread takes them, so a slow client holds nothing up."""

    def __init__(self) -> None:
        self.max_bytes = 0
        self._lock = threading.Lock()
        self._lines = deque[bytes]()
        self._unended = b""
        self._written = self._size = 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        chunk = bytes(data)
        *lines, self._unended = (self._unended + chunk).rsplit(b"\n", MAX_WAITING_ROWS + 1)[-MAX_WAITING_ROWS - 1 :]
        with self._lock:
            self._written += chunk.count(b"\n")
            self._lines += lines
            self._size += sum(map(len, lines))
            while len(self._lines) > MAX_WAITING_ROWS or self._size > self.max_bytes:
                self._size -= len(self._lines.popleft())
        return len(chunk)

    def take(self) -> tuple[list[bytes], int]:
        """The lines that are waiting, and how many were dropped for them."""
        with self._lock:
            lines, dropped = list(self._lines), self._written - len(self._lines)
            self._lines.clear()
            self._written = self._size = 0
        return lines, dropped
