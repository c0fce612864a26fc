"""The errors that logscan raises. Each message names the cause and, where there is one, the cure."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from logscan.api.result import Result
    from logscan.common.report import Report
    from logscan.transform import JobStatus

Span = tuple[int, int]
"""Start and end offsets in a statement."""

_EXCERPT_MARGIN = 50


class LogscanError(Exception):
    """The base of every logscan error."""


class UsageError(LogscanError):
    """An option has a value that cannot be used."""


class SourceError(LogscanError):
    """The source cannot be reached or listed, or holds no objects."""


class NoObjects(SourceError):
    pass


class NoSuchPath(SourceError):
    """A local source matches no file or folder."""


class QueryError(LogscanError):
    """A valid statement failed on the data, as when a `cast` meets a value that it cannot convert."""


class ClusterError(LogscanError):
    """The Dask cluster cannot be reached, or cannot run the query."""


class BudgetError(LogscanError):
    """The command would pass its limit on bytes scanned or money spent, and was not run."""


class StatementError(LogscanError):
    """The statement was refused before anything was read. `span` locates the fault in `statement`."""

    def __init__(self, reason: str, span: Span | None = None, statement: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.span = span
        self.statement = statement

    def __str__(self) -> str:
        if self.span is None or self.statement is None:
            return self.reason
        return f"{self.reason}\n{_underline(self.statement, *self.span)}"


class IncompleteResult(LogscanError):
    """Part of the source could not be read. `result` has the rows from the rest, and `report` lists the problems."""

    def __init__(self, result: Result, report: Report) -> None:
        first, others = report.problems[0], len(report.problems) - 1
        super().__init__(
            f"The result is incomplete. {first.object}: {first.reason}"
            + (f" (and {others} more in the report)" if others else "")
            + ". Pass allow_partial=True to accept the rows that could be read."
        )
        self.result = result
        self.report = report

    @property
    def rows(self) -> list[dict[str, Any]]:
        return list(self.result)


class IncompleteJob(LogscanError):
    """A job ended with something not delivered. `status` says what. Running it again tries that again."""

    def __init__(self, status: JobStatus) -> None:
        others = f" (and {len(status.errors) - 1} more)" if len(status.errors) > 1 else ""
        super().__init__(f"The job is incomplete. {status.errors[0].rstrip('.')}{others}.")
        self.status = status


def nearest(word: str, candidates: Iterable[str], count: int = 1, cutoff: float = 0.65) -> list[str]:
    """The candidates that are spelt most like `word`, ignoring case. Of two that differ only in that, the first."""
    by_lower = {candidate.lower(): candidate for candidate in reversed(list(candidates))}
    return [by_lower[match] for match in difflib.get_close_matches(word.lower()[:200], by_lower, count, cutoff)]


def did_you_mean(word: str, candidates: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing."""
    return "".join(f" Did you mean {match}?" for match in nearest(word, candidates))


def _underline(statement: str, start: int, end: int) -> str:
    line_start = statement.rfind("\n", 0, start) + 1
    line_end = line_start + len(statement[line_start:].partition("\n")[0])
    end = min(end, line_end, start + 2 * _EXCERPT_MARGIN)
    first, last = max(line_start, start - _EXCERPT_MARGIN), min(line_end, end + _EXCERPT_MARGIN)
    before = ("…" if first > line_start else "") + statement[first:start]
    excerpt = before + statement[start:last].rstrip("\r") + ("…" if last < line_end else "")
    return f"  {excerpt}\n  {' ' * len(before)}{'^' * max(1, end - start)}".replace("\t", " ")
