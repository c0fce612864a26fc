"""What passes between the coordinator and a worker. None of it is a credential."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from logscan.access.indexed import IndexedObject
from logscan.catalog.sidecar import Sidecar
from logscan.common.diagnostics import Findings
from logscan.common.errors import QueryError
from logscan.common.report import Problem
from logscan.common.statistics import Statistics
from logscan.common.tuning import Tuning
from logscan.engine.reader_plan import ReaderPlan
from logscan.scanner.splits import Split
from logscan.scanner.stretches import Lesson


class ScanSpec(NamedTuple):
    """What all the assignments of one pass share."""

    plan: ReaderPlan
    source: str
    storage_options: Mapping[str, Any]
    uses_caches: bool
    uses_disk_cache: bool
    learns_times: bool
    tuning: Tuning


class SpecWanted:
    """A worker's answer to a request that came with no spec, if it has none for that pass."""


class PageRequest(NamedTuple):
    """An assignment is read in pages, so that results stream, and reading waits for the consumer.

    Each request stands alone. A worker that does not have the assignment open reads it from its start.
    """

    assignment: int
    splits: Sequence[Split]
    number: int
    rows_passed: int
    """How many rows the row-wise stages had given by the end of the last page. Those are not to be sent again."""
    raw_allowed: int
    wants_sample: bool


class Page(NamedTuple):
    items: Sequence[tuple[int, bytes | Problem | QueryError]]
    """Arrow streams, problems and at most one error. If rows are ordered, each has its place in the assignment."""
    splits_done: int
    rows_passed: int
    is_last: bool
    has_restarted: bool
    statistics: Statistics
    """The whole assignment's, so far."""
    findings: Findings
    lessons: Sequence[Lesson]
    """The times that were learnt since the last page. The coordinator remembers them."""
    sample: bytes | None
    cpu_seconds: float


def portable(splits: Sequence[Split]) -> list[Split]:
    """The same splits, without the entries that their sidecars have for other objects."""
    bare: dict[Sidecar, Sidecar] = {}

    def lightened(split: IndexedObject) -> IndexedObject:
        if split.sidecar not in bare:
            bare[split.sidecar] = dataclasses.replace(split.sidecar, entries=())
        return dataclasses.replace(split, sidecar=bare[split.sidecar])

    return [lightened(split) if isinstance(split, IndexedObject) else split for split in splits]
