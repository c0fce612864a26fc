"""What a scan is asked for."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from logscan.common.times import ALL_TIME, Period
from logscan.plan.expressions import Field, Form
from logscan.plan.terms import TermList
from logscan.storage.options import ReadOptions

READING_VERSION = 4
"""Part of every cache key and index stamp. Raise it whenever the same bytes come to give other values."""


class Needle(NamedTuple):
    text: str
    ignore_case: bool


Clause = tuple[Needle, ...]
"""An event passes a clause if its bytes may hold any one of the needles."""


class Neighbours(NamedTuple):
    """So many events before and after each that the byte filter and the period leave are rows too."""

    before: int
    after: int
    have_words: bool
    """Whether they need WORDS and searches, which mostly only filters do. If not, those are NULL."""


class Spare(NamedTuple):
    """Texts of whole events that only a cache wants. They are NULL once a split has given too many."""

    fields: frozenset[Field]
    least_bytes: int
    share: int
    """Each may have one byte for so many that are read, besides the least."""


def clause_for(terms: TermList) -> Clause:
    """Stands in a byte filter, and so in caches' keys, for all of the terms. No real needle has a control character."""
    return (Needle(f"\0{terms.digest}", True),)


@dataclass(frozen=True)
class ScanRequest:
    columns: tuple[tuple[str, Field], ...]
    """The name of each column of the batches, and what it holds."""
    byte_filter: tuple[Clause, ...] = ()
    """Events that fail a clause may be left out. Those that remain still need the real filter."""
    period: Period = ALL_TIME
    """Events outside it are left out, and so, if it has a bound, are those with no time."""
    options: ReadOptions = field(default_factory=ReadOptions)
    reads_text_fields: bool = False
    counts_untimed: bool = True
    """Whether events with no time are for the report. A joined store's are kept, and are no fault."""
    neighbours: Neighbours | None = None
    terms: TermList | None = None
    spare: Spare | None = None

    @property
    def required_terms(self) -> TermList | None:
        """The terms, if they are part of the byte filter."""
        return self.terms if self.terms and clause_for(self.terms) in self.byte_filter else None

    @property
    def literal_clauses(self) -> list[Clause]:
        return [clause for clause in self.byte_filter if not (self.terms and clause == clause_for(self.terms))]

    @cached_property
    def needs_times(self) -> bool:
        return self.period != ALL_TIME or any(field.form in (Form.TIME, Form.NANOS) for _, field in self.columns)

    def with_options(self, options: ReadOptions) -> ScanRequest:
        return replace(self, options=options)
