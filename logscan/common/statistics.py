"""What a run has read, as counts that merge by addition, whether they come from threads or from other machines."""

from __future__ import annotations

import copy
import dataclasses
import threading
import time
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from logscan.common.usage import REQUESTS, SCANNED, STORED, Usage, Use, billed_to, total

BY_INDEX, BY_CACHE = "index", "cache"

T = TypeVar("T")


class Work(NamedTuple):
    """What one stage did. Seconds add up over threads."""

    rows_in: int | None = None
    rows_out: int | None = None
    seconds: float = 0.0


class Misfit(NamedTuple):
    """A line that did not fit its object's format."""

    format: str
    url: str
    position: int
    line: int
    """Its number, or 0 if that is not known."""


@dataclass
class Statistics:
    """Counts of what was read. One thread owns them and adds to them, with no lock. Any other may read them.

    Every field is a number or a Counter, and nothing else knows their list. So a new one reaches the total, from a Dask
    worker too, and a number is given in the report if that has a key of its name.
    """

    objects_listed: int = 0
    bytes_listed: int = 0
    """The stored bytes that are still expected to be fetched, for showing progress."""
    bytes_scanned: int = 0
    bytes_materialised: int = 0
    """The raw bytes that were read only to show events that an index found."""
    bytes_written: int = 0
    """The stored bytes of a job's output."""
    bytes_skipped: int = 0
    """The raw bytes that known times ruled out."""
    events_scanned: int = 0
    events_without_time: int = 0
    splits_begun: int = 0
    splits_cached: int = 0
    traffic: Usage = field(default_factory=Usage)
    """Requests and stored bytes, by kind."""
    spared: Counter[tuple[str, Use]] = field(default_factory=Counter)
    """What a plain scan would have used besides, by the shortcut that spared it."""
    work: Counter[tuple[Hashable, str]] = field(default_factory=Counter)
    """Rows and seconds, by stage and field of Work."""
    read: Counter[tuple[str, int, str]] = field(default_factory=Counter)
    """The objects whose raw bytes were read, by scan, number and format. Only the keys matter, as in the next two."""
    cached: Counter[tuple[str, int]] = field(default_factory=Counter)
    indexed: Counter[tuple[str, int]] = field(default_factory=Counter)
    unindexed: Counter[str] = field(default_factory=Counter)
    """Objects that were scanned though their source has an index, by the reason."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Objects, by the end of the sentence "They were skipped …"."""
    blocks_skipped: Counter[str] = field(default_factory=Counter)
    """Row blocks and index blocks that were not read, by the reason."""
    not_numbers: Counter[str] = field(default_factory=Counter)
    """The values that were not numbers, by the field that was used as one."""
    not_nested: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The values that were no array, map or object, by their name and what they were used as."""
    misfits: Counter[str] = field(default_factory=Counter)
    """The lines that did not fit, by format."""
    first_misfits: Counter[Misfit] = field(default_factory=Counter)
    """The first such line of each split. Only the keys matter."""
    workers: Counter[tuple[str, str]] = field(default_factory=Counter)
    """What Dask workers did, by worker and figure."""

    def add(self, other: Statistics) -> None:
        for name, amount in other._amounts():
            if isinstance(amount, dict):
                getattr(self, name).update(amount)
            else:
                setattr(self, name, getattr(self, name) + amount)

    def subtract(self, other: Statistics) -> None:
        for name, amount in other._amounts():
            if isinstance(amount, dict):
                getattr(self, name).subtract(amount)
            else:
                setattr(self, name, getattr(self, name) - amount)

    def numbers(self) -> dict[str, int]:
        """The fields that are plain numbers, by name."""
        return {name: amount for name, amount in vars(self).items() if not isinstance(amount, dict)}

    def record(self, stage: Hashable, rows_in: int, rows_out: int, seconds: float = 0) -> None:
        work: dict[tuple[Hashable, str], Any] = self.work
        work[stage, "rows_in"] += rows_in
        work[stage, "rows_out"] += rows_out
        work[stage, "seconds"] += seconds

    def work_of(self, stage: Hashable) -> Work | None:
        """What a stage did, or None if it never ran."""
        if (stage, "seconds") not in self.work:
            return None
        return Work(self.work[stage, "rows_in"], self.work[stage, "rows_out"], self.work[stage, "seconds"])

    def rows_out_of(self, stage: Hashable) -> int:
        return self.work[stage, "rows_out"]

    def spare(self, by: str, usage: Usage) -> None:
        self.spared.update({(by, use): amount for use, amount in usage.items()})

    def unspare(self, by: str, usage: Usage) -> None:
        """Takes back what a shortcut turned out not to spare."""
        self.spared.subtract({(by, use): amount for use, amount in usage.items()})

    def spared_by_shortcut(self) -> dict[str, Usage]:
        spared: dict[str, Usage] = {}
        for (by, use), amount in self.spared.items():
            spared.setdefault(by, Usage())[use] = amount
        return spared

    @property
    def raw_bytes_read(self) -> int:
        """What limits and prices apply to, since it is the same work to scan a byte as to read it for showing."""
        return self.bytes_scanned + self.bytes_materialised

    @property
    def usage(self) -> Usage:
        return self.traffic + Usage({SCANNED: self.raw_bytes_read})

    @property
    def requests(self) -> int:
        return total(self.traffic, *REQUESTS)

    @property
    def bytes_fetched(self) -> int:
        return total(self.traffic, STORED, is_index=False)

    @property
    def index_bytes_fetched(self) -> int:
        return total(self.traffic, STORED, is_index=True)

    @property
    def formats(self) -> Counter[str]:
        """How many objects were read as each."""
        return Counter(format for _, _, format in self.read)

    def _amounts(self) -> Iterator[tuple[str, Any]]:
        """Those that there are. A Counter comes as a copy, made in one step, since its owner may be adding to it."""
        for name, amount in vars(self).items():
            if amount:
                yield name, dict(amount) if isinstance(amount, Counter) else amount


class Collector:
    """Hands out Statistics to a run's threads, and adds them up. Any thread may call it at any time."""

    def __init__(self, parent: Collector | None = None) -> None:
        """A parent's totals include this one's."""
        self._parent = parent
        self._parts: list[tuple[str, Statistics]] = []
        self._account = ""

    def billed_to(self, account: str) -> Collector:
        """The same collector, but what its new Statistics use is that account's in the totals."""
        view = copy.copy(self)
        view._account = account
        return view

    def new(self) -> Statistics:
        self._parts.append((self._account, part := self._parent.new() if self._parent else Statistics()))
        return part

    def total(self) -> Statistics:
        whole = Statistics()
        for account, part in self._parts.copy():
            whole.add(_billed(account, part))
        return whole

    def totals_in_brief(self) -> Statistics:
        """The bytes, events and traffic alone, which are quick enough to ask for as a scan goes."""
        whole = Statistics()
        for account, own in self._parts.copy():
            part = _billed(account, own)
            whole.bytes_listed += part.bytes_listed
            whole.bytes_scanned += part.bytes_scanned
            whole.bytes_materialised += part.bytes_materialised
            whole.events_scanned += part.events_scanned
            if part.traffic:
                whole.traffic.update(dict(part.traffic))
        return whole


def _billed(account: str, part: Statistics) -> Statistics:
    if not account:
        return part
    billed = dataclasses.replace(part, spared=Counter(dict(part.spared)), traffic=Usage(dict(part.traffic)))
    billed.traffic = billed_to(account, billed.usage)
    del billed.traffic[SCANNED]
    spared, billed.spared = billed.spared_by_shortcut(), Counter()
    for by, usage in spared.items():
        billed.spare(by, billed_to(account, usage))
    return billed


class Traffic:
    """Counts a store's requests and bytes. A store is used from many threads, so this has a lock."""

    def __init__(self, statistics: Statistics | None = None, is_index: bool = False) -> None:
        """It owns the statistics. `is_index` for the store of an index or a destination, whose bytes are not logs."""
        self.statistics = statistics or Statistics()
        self._is_index = is_index
        self._lock = threading.Lock()

    def use(self, use: Use, amount: int = 1) -> None:
        with self._lock:
            self.statistics.traffic[use._replace(is_index=True) if self._is_index else use] += amount

    def spare(self, by: str, usage: Usage) -> None:
        with self._lock:
            self.statistics.spare(by, usage)


class Timed(Generic[T]):
    """An iterator that adds up the time spent waiting for its items."""

    def __init__(self, items: Iterable[T]) -> None:
        self._items = iter(items)
        self.seconds = 0.0

    def __iter__(self) -> Iterator[T]:
        return self

    def __next__(self) -> T:
        started = time.perf_counter()
        try:
            return next(self._items)
        finally:
            self.seconds += time.perf_counter() - started
