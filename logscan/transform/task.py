"""What a reader is given for a batch, on a thread or on another machine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from logscan.common.statistics import Statistics
from logscan.common.times import Period
from logscan.scanner.follow import Increment
from logscan.transform.job import Place, Target
from logscan.transform.stored import Record, Written


class Setup(NamedTuple):
    """What all of a run's batches share. None of it is a credential."""

    name: str
    run: str
    script: str
    period: Period
    key_check: str
    sources: Sequence[Place]
    home: Place
    """Where the job's state is."""
    destinations: Sequence[Target]
    """The distinct destinations."""
    routes: Mapping[str, int]
    """For each of the script's outputs, its place among the destinations."""
    redact: Sequence[str]
    rules: Sequence[str]


class Input(NamedTuple):
    """What is new in one object, with the number of its source."""

    source: int
    increment: Increment


class Batch(NamedTuple):
    """The inputs that one shard reads, records and writes together."""

    shard: int
    number: int
    inputs: Sequence[Input]
    now: float
    missing: Sequence[Written] | None = None
    """The files that are still to be written, if the batch has been recorded already."""


@dataclass
class Outcome:
    """What came of running a batch."""

    record: Record | None = None
    unreadable: dict[int, str] = field(default_factory=dict)
    """Why some inputs could not be read, by their places among the inputs."""
    is_overtaken: bool = False
    """Whether another runner had recorded a batch of this number."""
    used: Statistics | None = None
    """What a worker read and wrote for it."""
