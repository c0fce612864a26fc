"""What every way of reading a split has in common."""

from __future__ import annotations

import abc
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa

from logscan.access.forecast import Forecast
from logscan.access.narrowing import Narrower
from logscan.access.scan_plan import ScanPlan
from logscan.access.survivors import Evaluator
from logscan.common.report import Problem
from logscan.common.signals import Idle
from logscan.scanner.bundle_reader import BundleReader
from logscan.scanner.pieces import ReadContext
from logscan.scanner.request import ScanRequest
from logscan.scanner.splits import Split
from logscan.storage import Download
from logscan.storage.fetcher import Fetcher

Items = Iterator[pa.RecordBatch | Problem | Idle]


@dataclass
class ReadRequest:
    """One thread's request for a scan's columns. Every Access that the thread reads through is given the same one."""

    plan: ScanPlan
    fetcher: Fetcher
    context: ReadContext
    evaluate: Evaluator

    def __post_init__(self) -> None:
        self._readers: dict[int, BundleReader] = {}

    def reader(self, request: ScanRequest) -> BundleReader:
        """The thread's own, for a request that lasts as long as the scan."""
        if id(request) not in self._readers:
            self._readers[id(request)] = BundleReader(self.plan.name, request, self.fetcher, self.context)
        return self._readers[id(request)]

    @cached_property
    def narrower(self) -> Narrower:
        return Narrower(self.plan)


class Route(NamedTuple):
    """A split, and the way that the router chose for it."""

    split: Split
    access: Access
    download: Download | None = None

    def started(self) -> Route:
        """The same route, with any download that it is sure to need under way."""
        return self._replace(download=self.access.start(self.split))


class Access(abc.ABC):
    """One way to get a scan's columns from splits. All ways give the same rows.

    A scan's threads share it, so whatever belongs to one thread is in that thread's ReadRequest.
    """

    is_sure_to_scan = False
    """Whether it reads all of a split's raw bytes, so that the cost is known beforehand."""

    def start(self, split: Split) -> Download | None:
        return None

    @abc.abstractmethod
    def estimate(self, splits: Iterable[Split], forecast: Forecast) -> None:
        """Adds what reading them would use. It reads tables of contents, and no events."""

    @abc.abstractmethod
    def read(self, routes: Iterable[Route], request: ReadRequest) -> Items:
        """Rows in event order, which may include some that the scan's conditions turn away.

        It takes over the routes' downloads. What cannot be read is a Problem, after the sound rows that precede it.
        Setting the request's stop ends it with Cancelled, and closing the iterator ends it quietly.
        """
