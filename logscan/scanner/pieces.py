"""What a reader of splits is given, and what it gives."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from logscan.common.channel import Stop
from logscan.common.diagnostics import Diagnostics
from logscan.common.report import Problem
from logscan.common.signals import Idle
from logscan.common.statistics import Statistics
from logscan.common.tuning import USUAL
from logscan.scanner import _kernel
from logscan.scanner.batching import BatchPolicy
from logscan.scanner.decompress_thread import IdleCores
from logscan.scanner.row_blocks import Segment, Times
from logscan.scanner.stretches import Lesson

T = TypeVar("T")

Grant = Callable[[int], int]
"""Asks the budget how many of so many raw bytes may be read."""


@dataclass(frozen=True)
class ReadContext:
    """What one reading thread works with. It owns the statistics and the batching, and shares the rest."""

    stop: Stop
    statistics: Statistics = field(default_factory=Statistics)
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    batching: BatchPolicy = field(default_factory=lambda: BatchPolicy(USUAL))
    grant: Grant | None = None
    idle_cores: IdleCores | None = None
    learn: Callable[[Lesson], None] | None = None
    """Is given the times of each split that is read whole, if they are needed and are not yet remembered."""


class Tap(Protocol):
    """Stands between a split's raw bytes and the scanner, for one who follows a log that grows."""

    is_holding: bool
    """Whether the last event is kept back. It is read once the windows have run out."""

    def through(self, windows: Iterator[bytes], scanner: _kernel.Scanner, offset: int) -> Iterator[bytes]: ...


class Selection(NamedTuple):
    """The events wanted of a split, where an index or an earlier reading has answered for the rest."""

    start: int = 0
    positions: bytes | None = None
    is_only_shown: bool = False
    """Whether the index settled the filters, so that reading is not scanning."""
    tap: Tap | None = None
    is_utf8: bool = False
    """Whether the download has been decoded already."""
    wants_member: Callable[[str], bool] | None = None
    """Says by its URL whether an archive's member can have rows."""
    is_sought: bool = False
    """Whether the statement itself named any positions, so that nothing has counted the other events."""

    def ends_before(self, position: int) -> bool:
        return self.positions is not None and bool((np.frombuffer(self.positions[-8:], np.int64) < position).all())

    def within(self, start: int, end: int) -> Selection:
        """The same, with only the positions in this range."""
        if self.positions is None:
            return self
        first, last = np.searchsorted(np.frombuffer(self.positions, np.int64), [start, end]).tolist()
        return self._replace(positions=self.positions[8 * first : 8 * last])


class Observation(NamedTuple):
    """What the kernel saw of one column's field."""

    spellings: set[str]
    usual_spelling: str
    not_numbers: int
    is_own: bool
    """Whether any event had the field of its own."""
    is_in_text: bool
    """Whether any event had it only as its level or a pair."""


class Owner(NamedTuple):
    """The object that some consecutive rows of a bundle are from."""

    number: int
    url: str
    rows: int


class Piece(NamedTuple):
    """Some rows of one split."""

    rows: pa.RecordBatch
    observations: list[Observation]
    segment: Segment
    times: Times
    """Where the last of the rows was, and how its time was read."""
    problems: list[Problem]
    """Why they may be wrong, and the archive's members before them that could not be read.

    These go before the rows, so that no limit is filled unawares. They are among the split's problems too.
    """
    hidden: set[str]
    """The folder fields that hid another value in some event."""
    source: str
    """Their `__source__`."""
    owners: Sequence[Owner] = ()
    """In a bundle, the objects that they are from."""


Pieces = Generator[Piece | Idle, None, T]

EVERYTHING = Selection()
