"""What a search is compiled with."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from logscan.common.times import Period
from logscan.functions.splunk.clock import Clock
from logscan.language.given import Given
from logscan.language.splunk.cursor import Cursor
from logscan.language.splunk.rows import Rows
from logscan.plan.expressions import TRUE, Expr, Subquery
from logscan.plan.index_names import IndexNames
from logscan.plan.types import BOOLEAN

Records = Sequence[Mapping[str, Any]]


class Environment(NamedTuple):
    """What a search can name, besides its source."""

    indexes: IndexNames
    lookup_table: Callable[[str], str]
    """Gives a scan's `table` for a lookup's name, or raises StatementError."""
    rest: Mapping[str, Callable[[], Records]]
    is_followed: bool = False
    """Whether the source goes on, so that a range with no `latest` does not end now."""
    given: Given = Given()


class FirstPass(NamedTuple):
    """Rows that must be found before the rest of the search can be compiled."""

    rows: Rows
    purpose: str = "a subsearch"


@dataclass
class Context:
    cursor: Cursor
    clock: Clock
    period: Period
    """The time range that was given outside the search."""
    environment: Environment
    answers: Sequence[Records]
    """The rows of the subsearches that have run, in the order in which they end."""
    subsearch: Callable[[Context], Rows]
    range: Period = field(default_factory=Period)
    """The time range of the search that is being read."""
    replaces_period: bool = False
    """Whether a search's own range has taken the place of a bound of `period`."""
    type: str = ""
    """The type of the command that is being read."""
    subsearches: list[FirstPass] = field(default_factory=list)
    twins: Callable[[], Sequence[FirstPass]] | None = None
    """Gives `subsearches` from another compilation, so with scans of their own. It is None in that compilation."""

    def answer_to(self, first: FirstPass) -> Records | None:
        """The rows of the pass, or None if it has yet to run."""
        self.subsearches.append(first)
        return self.answers[len(self.subsearches) - 1] if len(self.subsearches) <= len(self.answers) else None

    def standing_in(self, rows: Rows | None = None) -> Expr:
        """A test that shows explain and estimate the last pass. Its rows are given if they are not the search's own."""
        if self.twins is None:
            return TRUE
        return Subquery((rows or self.twins()[len(self.subsearches) - 1].rows).plan, type=BOOLEAN)

    def within(self, text: str) -> Context:
        """A context for reading a string that holds some of the language. A string has no parameters."""
        environment = self.environment._replace(given=Given())
        cursor = Cursor(text, self.cursor.masks)
        return Context(cursor, self.clock, self.period, environment, (), self.subsearch, self.range)
