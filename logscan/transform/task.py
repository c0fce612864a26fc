"""What a reader is given for a batch, on a thread or on another machine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from logscan.plan.nodes import Period
from logscan.transform.inputs import Input
from logscan.transform.job import Place


class Setup(NamedTuple):
    """What all of a run's batches share. None of it is a credential."""

    name: str
    run: str
    script: str
    period: Period
    key_check: str
    sources: Sequence[Place]
    destinations: Sequence[Place]
    """Each once. The first holds the job's state."""
    routes: Mapping[str, int]


class Batch(NamedTuple):
    shard: int
    number: int
    inputs: Sequence[Input]
    now: float
    missing: Sequence[int] | None = None
    """If it has been recorded already, the destinations that may still lack it."""


@dataclass
class Outcome:
    record: dict[str, Any] | None = None
    unreadable: dict[int, str] = field(default_factory=dict)
    """By their places among the inputs."""
    is_overtaken: bool = False
