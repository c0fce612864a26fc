"""The record of what each command read and cost: JSON lines in a few numbered files, of which the oldest go.

A line is added in one write to a file that is open for appending, and no file is renamed. So writers need no lock.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict

import msgspec

from logscan.catalog.records import NewerRecord, Options
from logscan.common.home import data_path, made_private
from logscan.common.statistics import Statistics
from logscan.common.usage import Usage, Use, by_account
from logscan.prices.money import plain
from logscan.prices.tariff import Tariff

VERSION = 1
FILE_BYTES = 4 * 1024 * 1024
FILES = 8
QUERY_COMMANDS = ("query", "histogram", "fields", "patterns")
"""The commands that count as queries."""

_DAMAGE = (msgspec.ValidationError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


class Amount(NamedTuple):
    """One kind of usage and how much of it there was. It is stored as an array, in this order."""

    what: str
    place: str
    storage_class: str
    is_index: bool
    amount: int


Amounts = Sequence[Amount]


_Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
_Seconds = Annotated[float, msgspec.Meta(ge=0, lt=2**37)]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class _Needs(TypedDict):
    """The fields with which an index would have served a query, for `index advise`."""

    whole: list[str] | None
    filters: list[str] | None
    only_shows: bool
    still_read: _Share
    still_fetched: NotRequired[_Share]


@dataclass(frozen=True, kw_only=True)
class LedgerEntry:
    """One command's line in the ledger. docs/storage.md describes the keys."""

    time: _Seconds
    command: str
    store: str
    source: str
    status: str
    options: Mapping[str, Any] = field(default_factory=dict)
    joined: Mapping[str, str] = field(default_factory=dict)
    statement: str = ""
    fields: Sequence[str] = ()
    mode: str = "scan"
    seconds: _Seconds = 0
    bytes_scanned: _Count = 0
    bytes_materialised: _Count = 0
    bytes_fetched: _Count = 0
    bytes_written: _Count = 0
    requests: _Count = 0
    cost: str = "0"
    currency: str = "USD"
    prices: str = "free"
    usage: Amounts = ()
    spared: Mapping[str, Amounts] = field(default_factory=dict)
    saved: Mapping[str, str] = field(default_factory=dict)
    needs: Mapping[str, Any] | None = None
    has_minimum: bool | None = None

    @property
    def sources(self) -> list[str]:
        return [self.source, *self.joined.values()]

    @property
    def ran_a_query(self) -> bool:
        """Whether a price list's minimum applies. An entry that does not say is judged by what it did."""
        if self.has_minimum is not None:
            return self.has_minimum
        is_analysis = self.command == "explain" and self.bytes_scanned > 0
        return is_analysis or (self.command in QUERY_COMMANDS and self.status != "refused" and bool(self.seconds))


def amounts_of(usage: Usage) -> Amounts:
    merged = Usage()
    for own in by_account(usage).values():
        merged.update(own)
    return [
        Amount(use.what, use.place, use.storage_class, use.is_index, amount) for use, amount in merged.items() if amount
    ]


def figures_of(statistics: Statistics, tariff: Tariff) -> dict[str, Any]:
    """The keys of an entry that say what was used, and what that cost."""
    cost = tariff.cost(usage := statistics.usage)
    counts = "bytes_scanned", "bytes_materialised", "bytes_fetched", "bytes_written", "requests"
    return {name: getattr(statistics, name) for name in counts} | {
        "cost": plain(cost.amount),
        "currency": cost.currency,
        "prices": cost.prices,
        "usage": amounts_of(usage),
        "has_minimum": tariff.has_minimum,
    }


def usage_of(amounts: Amounts) -> Usage:
    return Usage({Use(each.what, each.place, each.storage_class, each.is_index): each.amount for each in amounts})


def is_on() -> bool:
    return os.environ.get("LOGSCAN_LEDGER", "").lower() not in ("off", "0", "false", "no")


def append(entry: LedgerEntry, file_bytes: int = FILE_BYTES) -> None:
    """Adds an entry, or raises OSError. A line starts with its break, so one cut short cannot spoil the next."""
    files = _files()
    number = int(files[-1].stem) if files else 0
    try:
        if files and files[-1].stat().st_size >= file_bytes:
            number += 1
    except FileNotFoundError:
        return append(entry, file_bytes)  # Other writers have gone through all the files since.
    folder = files[-1].parent if files else made_private(data_path("ledger"))
    line = "\n" + json.dumps({"version": VERSION, **vars(entry)}, separators=(",", ":"))
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NONBLOCK
    with open(os.open(folder / f"{number:09}.jsonl", flags, 0o600), "wb", 0) as file:
        file.write(line.encode())
    for path in files:
        if int(path.stem) <= number - FILES:
            path.unlink(missing_ok=True)
    return None


def entries() -> Iterator[LedgerEntry]:
    """The ledger's entries, oldest first. Damaged lines are passed over."""
    for path in _files():
        with contextlib.suppress(FileNotFoundError), path.open("rb") as lines:
            for line in lines:
                with contextlib.suppress(*_DAMAGE):
                    record = json.loads(line)
                    if (version := record.pop("version")) > VERSION:
                        raise NewerRecord(f"{path} has format version {version}, which needs a newer logscan.")
                    entry = msgspec.convert(record, LedgerEntry)
                    msgspec.convert((entry.options, entry.needs), tuple[Options, _Needs | None])
                    if sum(map(Decimal, [entry.cost, *entry.saved.values()]), Decimal(0)).is_finite():
                        yield entry


def _files() -> list[Path]:
    return sorted(data_path("ledger").glob("[0-9]" * 9 + ".jsonl"))
