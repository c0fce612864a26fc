"""The running account of one query's reading, shared by its threads."""

from __future__ import annotations

import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field

MAX_SAMPLES = 16
SAMPLE_BYTES = 64 * 1024


@dataclass
class Meter:
    objects_listed: int = 0
    bytes_listed: int = 0
    listing_done: bool = False
    read_a_pipe: bool = False
    objects_read: int = 0
    requests: int = 0
    bytes_fetched: int = 0
    bytes_scanned: int = 0
    events_scanned: int = 0
    not_numbers: Counter[str] = field(default_factory=Counter)
    spellings: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each name as the statement wrote it, the spellings that the events had."""
    samples: list[bytes] = field(default_factory=list)
    """The first bytes of a few objects, unfiltered, from which to suggest names."""
    lock: threading.Lock = field(default_factory=threading.Lock)

    def add(self, **amounts: int) -> None:
        with self.lock:
            for name, amount in amounts.items():
                setattr(self, name, getattr(self, name) + amount)

    def add_scanned(self, size: int, events: int) -> None:
        with self.lock:
            self.bytes_scanned += size
            self.events_scanned += events

    def observe(self, name: str, spellings: set[str], not_numbers: int) -> None:
        with self.lock:
            self.spellings[name] |= spellings
            self.not_numbers[name] += not_numbers

    def offer_sample(self, window: bytes) -> None:
        if len(self.samples) < MAX_SAMPLES:
            self.samples.append(window[:SAMPLE_BYTES])
