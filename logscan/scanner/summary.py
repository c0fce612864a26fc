"""The kernel's counts of events by time, level and field."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from logscan.scanner import _kernel, strings


class FieldSummary(NamedTuple):
    name: str
    key: str
    """The start of the name that is a key of the event itself."""
    in_array: bool
    events: int
    distinct: int | None
    """None if its values are too many, or too long, to count in passing."""
    values: list[tuple[str, int]]
    """The commonest values, each with the number of events that have it."""


class Counts:
    """Exact counts in bounded memory, as the kernel's summary/ describes. One thread at a time uses them."""

    def __init__(self) -> None:
        self._kernel = _kernel.Summary()

    def add(
        self, seconds: pa.Array, levels: pa.Array, named: pa.Array, events: Sequence[pa.Array], marks_arrays: bool
    ) -> None:
        """A row's fields are those of its objects, of which the earlier hide the later: `named`, then `events`."""
        texts = [strings.text_capsule(each) for each in (levels, named, *events)]
        self._kernel.add(strings.integer_capsule(seconds), texts[0], texts[1], texts[2:], marks_arrays)

    def take(self) -> pa.Array:
        """One row that carries what was added since the last call, for `merge`."""
        return pa.array(strings.Exported(pa.large_binary(), self._kernel.take()))

    def merge(self, taken: pa.Array) -> None:
        self._kernel.merge(strings.text_capsule(taken))

    @property
    def events(self) -> int:
        return self._kernel.events

    @property
    def has_every_name(self) -> bool:
        return self._kernel.has_every_name

    def times(self) -> list[tuple[int, str, int]]:
        """Seconds, levels and counts, in order of time, and fine enough for a histogram of the usual width."""
        return self._kernel.times()

    def fields(self, top: int) -> list[FieldSummary]:
        return [FieldSummary(*row) for row in self._kernel.fields(top)]


def first_rows(keys: Sequence[pa.Array], are_descending: Sequence[bool], count: int) -> pa.Array:
    """The numbers of the rows that would be first if sorted by these integers, with NULLs last, in no order."""
    rows = _kernel.first_rows(list(map(strings.integer_capsule, keys)), are_descending, count)
    return pa.array(strings.Exported(pa.int64(), rows))
