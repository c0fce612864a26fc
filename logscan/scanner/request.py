"""What a scan is asked for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from logscan.plan.expressions import Field


class Needle(NamedTuple):
    text: str
    ignore_case: bool


Clause = tuple[Needle, ...]
"""An event passes a clause if its bytes may hold any one of the needles."""


@dataclass(frozen=True)
class ScanRequest:
    columns: tuple[tuple[str, Field], ...]
    """The name of each column of the batches, and what it holds."""
    byte_filter: tuple[Clause, ...] = ()
    """Events that fail a clause may be left out. Those that remain still need the real filter."""
    prompt: bool = False
    """Whether someone is waiting for each row, so that batches go out on a timer and not only when full."""
    rows_wanted: int | None = None
    """A hint that the consumer may stop after this many rows."""
