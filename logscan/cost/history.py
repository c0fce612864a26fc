"""The ledger's entries for a source and a period."""

from __future__ import annotations

import math
from collections.abc import Iterator

from logscan.api.request import Source, path_of
from logscan.catalog import ledger, stores
from logscan.catalog.ledger import LedgerEntry
from logscan.catalog.urls import public
from logscan.common.times import NANOS, Period

RECENT = "-30d"


def entries_of(source: Source | list[Source] | None, period: Period) -> Iterator[LedgerEntry]:
    """The entries in a period that read a source: its subfolders too, under any name, and in joins."""
    start, end = (-math.inf if period.start is None else period.start), (math.inf if period.end is None else period.end)
    urls = None if source is None else list(map(url_of, source if isinstance(source, list) else [source]))
    for entry in ledger.entries():
        if start <= entry.time * NANOS < end and (
            urls is None or any(is_within(a, b) for a in entry.sources for b in urls)
        ):
            yield entry


def url_of(source: Source) -> str:
    store = stores.named(source) if isinstance(source, str) else None
    return store.url if store else public(path_of(source))


def is_within(inner: str, outer: str) -> bool:
    return f"{inner.rstrip('/')}/".startswith(f"{outer.rstrip('/')}/")
