"""What an answer read, and whether it is complete."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from logscan.prices.money import Cost


@dataclass(frozen=True, order=True)
class Problem:
    """Something that could not be read."""

    object: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Question:
    """What was asked. The range is the one that was used, so `-2h` has become a time."""

    command: str = ""
    statement: str | None = None
    sources: list[str] = dataclasses.field(default_factory=list)
    start: str | None = None
    end: str | None = None
    options: dict[str, Any] = dataclasses.field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class _Reading:
    mode: str
    notes: list[str]
    schema: dict[str, str]
    objects_listed: int
    objects_skipped: int
    objects_read: int
    objects_cached: int
    objects_indexed: int
    blocks_skipped: int
    requests: int
    bytes_fetched: int
    index_bytes_fetched: int
    bytes_scanned: int
    bytes_materialised: int
    bytes_skipped: int
    cost: Cost

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"cost": self.cost.to_dict()}


@dataclass(frozen=True, kw_only=True)
class Report(_Reading, Question):
    """The keys are described in docs/report.md."""

    started_at: str
    version: str
    complete: bool
    problems: list[Problem]
    spellings: dict[str, list[str]]
    values_not_numbers: dict[str, int]
    values_not_nested: dict[str, int]
    formats: dict[str, int]
    events_scanned: int
    events_without_time: int
    rows_returned: int
    seconds: float
    workers: list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Estimate(_Reading):
    """What a query's report would say. Its own keys are described in docs/cost.md."""

    is_sampled: bool
    is_upper_bound: bool
    bytes_sampled: int
    own_cost: Cost

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"own_cost": self.own_cost.to_dict()}
