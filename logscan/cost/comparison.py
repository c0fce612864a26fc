"""`cost compare`: what a day costs with everything indexed, with hot fields and scans, and with scans only."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple, Unpack

from logscan.api.calls import own_session
from logscan.api.options import ConnectOptions
from logscan.api.request import Source
from logscan.catalog.ledger import QUERY_COMMANDS, usage_of
from logscan.common.errors import UsageError
from logscan.common.statistics import BY_INDEX
from logscan.common.times import period_between, zone_named
from logscan.common.usage import SCANNED
from logscan.cost.history import RECENT, entries_of
from logscan.prices.money import ZERO, rounded
from logscan.prices.price_list import GB, PriceList, price_list

DEFAULT_PRICES = "sls-usd"
EVERYTHING, HOT, SCANS = "everything indexed", "hot fields plus scans", "scans only"
ITEMS = ("write", "index", "storage", "scans")
COLUMNS: dict[str, type] = {
    "prices": str,
    "plan": str,
    **dict.fromkeys((*ITEMS, "total"), Decimal),
    "currency": str,
    **dict.fromkeys(("break_even_gb", "daily_gb", "compression", "retention_days", "indexed_share", "scan_gb"), float),
    "measured": str,
}

_DAY = 86400
_DAYS_A_MONTH = 30
_GIGABYTES = {unit: Decimal(1024) ** power for power, unit in enumerate("bkmgtp", -3)} | {"": Decimal(1)}
_UNITS: dict[str, Mapping[str, Decimal | int]] = {
    "daily_volume": _GIGABYTES,
    "daily_scans": _GIGABYTES,
    "scans_spared": _GIGABYTES,
    "compression": {"": 1, "x": 1, ":1": 1},
    "retention": {"": 1, "d": 1, "day": 1, "days": 1, "w": 7, "y": 365},
    "indexed_share": {"": 1, "%": Decimal("0.01")},
}
_EXAMPLES = {"compression": "6, for 6 to 1", "retention": "7 or 7d", "indexed_share": "20% or 0.2"}

Amount = str | int | float | Decimal | None


class Workload(NamedTuple):
    """A day's logging and querying. Volumes are raw GB, and the defaults are SLS's example."""

    daily_volume: Decimal = Decimal(1024)
    compression: Decimal = Decimal(6)
    retention: Decimal = Decimal(7)
    indexed_share: Decimal = Decimal("0.2")
    daily_scans: Decimal = Decimal(1000)
    scans_spared: Decimal = ZERO
    """What the hot fields' index saves from being scanned in a day."""


def compare_costs(
    source: Source | None = None,
    *,
    daily_volume: Amount = None,
    compression: Amount = None,
    retention: Amount = None,
    indexed_share: Amount = None,
    daily_scans: Amount = None,
    scans_spared: Amount = None,
    prices: str | os.PathLike[str] | Sequence[str] = DEFAULT_PRICES,
    in_region: bool = False,
    **options: Unpack[ConnectOptions],
) -> list[dict[str, Any]]:
    """A row for each price list and plan. What is not given is measured from `source`, or else is the example's."""
    written = daily_volume, compression, retention, indexed_share, daily_scans, scans_spared
    given = {
        name: _number(name, text) for name, text in zip(Workload._fields, written, strict=True) if text is not None
    }
    lists = [
        price_list(each) for each in ([prices] if isinstance(prices, str | os.PathLike) else prices or [DEFAULT_PRICES])
    ]
    measured = {} if source is None else _measured(source, given, options)
    workload = Workload(**measured | given)
    names = ", ".join(name for name in _UNITS if name in measured and name not in given)
    return [row | {"measured": names} for each in lists for row in _plans(workload, each, in_region)]


def _plans(load: Workload, prices: PriceList, in_region: bool) -> list[dict[str, Any]]:
    stored = 1 / load.compression
    sending = ZERO if in_region else prices.price("transfer.out")
    scan = prices.price("scan.price") * (1 if prices.bills_raw() else stored) + sending * stored
    storage = prices.price("keeping.storage_a_day") + prices.price("keeping.storage_a_month") / _DAYS_A_MONTH

    def items(share: Decimal, scans: Decimal) -> tuple[Decimal, ...]:
        return (
            load.daily_volume
            * (1 if prices.bills_raw("keeping.write_bills") else stored)
            * prices.price("keeping.write"),
            load.daily_volume * share * prices.price("keeping.index"),
            load.daily_volume * (stored + share) * load.retention * storage,
            scans * scan,
        )

    plans = {}
    if "keeping.index" in prices.entries:
        plans = {EVERYTHING: (Decimal(1), ZERO), HOT: (load.indexed_share, load.daily_scans)}
    rows = []
    for plan, (share, scans) in (plans | {SCANS: (ZERO, load.daily_scans + load.scans_spared)}).items():
        amounts, margin = items(share, scans), sum(items(Decimal(1), ZERO)) - sum(items(share, ZERO))
        figures = {
            "break_even_gb": margin / scan if scan and plans and plan != EVERYTHING else None,
            "daily_gb": load.daily_volume,
            "compression": load.compression,
            "retention_days": load.retention,
            "indexed_share": share,
            "scan_gb": scans,
        }
        rows.append(
            {"prices": prices.name, "plan": plan}
            | {
                name: _money(amount)
                for name, amount in zip((*ITEMS, "total"), (*amounts, sum(amounts, ZERO)), strict=True)
            }
            | {"currency": prices.currency}
            | {name: None if value is None else float(f"{value:.6g}") for name, value in figures.items()}
        )
    return rows


def _money(amount: Decimal) -> Decimal:
    """An amount rounded to the cent, or to four digits if it is small."""
    return rounded(amount, 2 if amount >= 1 or not amount else 3 - amount.adjusted())


def _measured(source: Source, given: Mapping[str, Decimal], options: Mapping[str, Any]) -> dict[str, Decimal]:
    """The figures of a workload that a source and its ledger show."""
    needs_span = not {"daily_volume", "retention"} & given.keys()
    survey = own_session(options)[0].survey(source, times=needs_span)
    if not survey.raw_bytes:
        raise UsageError("The source's objects are empty, so there is nothing to measure.")
    first_second, last_second = survey.span or (0, 0)
    if needs_span and first_second >= last_second:
        raise UsageError("The source's events have no span of time. Say how many days it holds, with --retention.")
    volume = Decimal(survey.raw_bytes) / GB
    if survey.span:
        days = Decimal(last_second - first_second) / _DAY
    else:
        days = given.get("retention") or volume / given["daily_volume"]
    found = {"daily_volume": volume / days, "retention": days}
    found["compression"] = Decimal(survey.raw_bytes) / survey.stored_bytes
    if survey.indexed.fields:
        found["indexed_share"] = min(Decimal(1), Decimal(sum(survey.value_bytes.values())) / survey.raw_bytes)
    queries = [
        e for e in entries_of(source, period_between(RECENT, None, zone_named(None))) if e.command in QUERY_COMMANDS
    ]
    per_day = GB * Decimal(max(1, (time.time() - queries[0].time) / _DAY)) if queries else GB
    found["daily_scans"] = sum(entry.bytes_scanned for entry in queries) / Decimal(per_day)
    found["scans_spared"] = sum(usage_of(e.spared.get(BY_INDEX, ()))[SCANNED] for e in queries) / Decimal(per_day)
    return found


def _number(name: str, written: Amount) -> Decimal:
    units, text = _UNITS[name], str(written).strip().lower()
    if units is _GIGABYTES:
        text = re.sub(r"(?<=[kmgtp])i?b\Z|(?<=\d),(?=\d{3})", "", text)
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?|\.\d+) ?(\S*)", text)
    number = Decimal(match[1]) * units[match[2]] if match and match[2] in units else None
    least = {"compression": Decimal("0.5"), "retention": Decimal("1e-6"), "daily_volume": Decimal("1e-9")}.get(name, 0)
    if number is None or not least <= number <= (1 if name == "indexed_share" else 10**9):
        example = _EXAMPLES.get(name, "500GB or 1TB")
        raise UsageError(f"Cannot use {written!r} as the {name.replace('_', ' ')}. Write it as {example}.")
    return number
