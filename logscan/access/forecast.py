"""What reading some splits would use, told without reading them."""

from __future__ import annotations

from logscan.common.statistics import Statistics
from logscan.common.usage import SCANNED, Usage, billed_to
from logscan.scanner.raw_size import RawSize
from logscan.scanner.splits import Excerpt, Split
from logscan.storage import LogObject, Store
from logscan.storage.fetcher import Fetcher


class Forecast:
    def __init__(self, fetcher: Fetcher, account: str = "") -> None:
        self.account = account
        self._fetcher = fetcher
        self.known = Usage()
        """What would be used, but for the raw bytes of the objects in `unknown`, and the `index_reads`."""
        self.unknown = RawSize(fetcher.store)
        self.index_reads: set[tuple[Store, LogObject, int, int]] = set()
        """The ranges of index files that would be fetched."""
        self.statistics = Statistics()
        """Which way each object would go, and the bytes that would be read only to show events."""
        self.is_upper_bound = False

    def add(self, split: Split) -> None:
        """Says that all its raw bytes would be scanned."""
        for part in split.parts:
            for bounds in part.expected_ranges:
                self.known.update(self._fetcher.would_use(part.object, *bounds, stops=isinstance(part, Excerpt)))
            if part.raw_size is None:
                self.unknown.add(part.object)
            else:
                self.known[SCANNED] += part.raw_size

    def assuming(self, ratio: float) -> Usage:
        return billed_to(self.account, self.known + Usage({SCANNED: round(ratio * self.unknown.stored)}))

    def sampled(self) -> Usage:
        return billed_to(self.account, self.known + Usage({SCANNED: self.unknown.sampled()}))
