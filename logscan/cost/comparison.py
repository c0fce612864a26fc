"""`cost compare`: what a day costs with everything indexed, with hot fields and scans, and with scans only."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple, Unpack

from logscan.api.calls import own_session
from logscan.api.options import ConnectOptions, tariff_of
from logscan.api.request import Source
from logscan.catalog import stores
from logscan.catalog.ledger import QUERY_COMMANDS, LedgerEntry, usage_of
from logscan.commands.survey import Survey
from logscan.common.errors import UsageError
from logscan.common.statistics import BY_INDEX
from logscan.common.times import period_between, zone_named
from logscan.common.usage import SCANNED, Usage
from logscan.cost.advice import advise_index
from logscan.cost.history import RECENT, entries_of
from logscan.cost.replay import index_size, names_of, with_index, without_index
from logscan.prices.money import ZERO, rounded
from logscan.prices.price_list import FREE, GB, PriceList, price_list
from logscan.prices.tariff import Tariff

DEFAULT_PRICES = "sls-usd"
EVERYTHING, HOT, SCANS = "everything indexed", "hot fields plus scans", "scans only"
OWN_INDEX = "logscan index plus scans"
ITEMS = ("write", "index", "storage", "scans")
COLUMNS: dict[str, type] = {
    "prices": str,
    "plan": str,
    **dict.fromkeys((*ITEMS, "total"), Decimal),
    "currency": str,
    **dict.fromkeys(("break_even_gb", "daily_gb", "compression", "retention_days", "indexed_share", "scan_gb"), float),
    "fields": str,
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


class _History(NamedTuple):
    """A source, and the queries that it has had lately."""

    survey: Survey
    queries: Sequence[LedgerEntry]
    days: Decimal
    fields: Sequence[str]
    """Those of its index, or of the one advised."""


class _Plan(NamedTuple):
    name: str
    indexed_share: Decimal
    scan_gb: Decimal
    amounts: tuple[Decimal, ...]
    """A day's cost of each of ITEMS."""
    break_even_gb: Decimal | None = None
    fields: Sequence[str] = ()


def compare_costs(
    source: Source | None = None,
    *,
    daily_volume: Amount = None,
    compression: Amount = None,
    retention: Amount = None,
    indexed_share: Amount = None,
    daily_scans: Amount = None,
    scans_spared: Amount = None,
    prices: str | os.PathLike[str] | Sequence[str] = (),
    in_region: bool = False,
    **options: Unpack[ConnectOptions],
) -> list[dict[str, Any]]:
    """A row for each price list and plan. What is not given is measured from `source`, or else is the example's.

    The prices are the source's own, unless others are given or it is free.
    """
    written = daily_volume, compression, retention, indexed_share, daily_scans, scans_spared
    given = {
        name: _number(name, text) for name, text in zip(Workload._fields, written, strict=True) if text is not None
    }
    lists = [price_list(each) for each in ([prices] if isinstance(prices, str | os.PathLike) else prices or ())]
    measured, history = {}, None
    if source is not None:
        store = stores.named(source) if isinstance(source, str) else None
        tariff = tariff_of(store.options if store else {})
        history = _history(source, not {"daily_volume", "retention"} & given.keys(), options)
        own = tariff.list_for(use.place for use in history.survey.reading)
        lists, in_region = lists or ([] if own is FREE else [own]), in_region or tariff.in_region
        if not history.fields and any(map(_only_keeps_objects, lists)):
            history = _with_advised_index(source, history, options)
        measured = _measured(history, given)
    load = Workload(**measured | given)
    names = ", ".join(name for name in _UNITS if name in measured and name not in given)
    rows = []
    for each in lists or [price_list(DEFAULT_PRICES)]:
        if _only_keeps_objects(each):
            plans = _own_plans(load, each, in_region, history, given)
        else:
            plans = _vendor_plans(load, each, in_region)
        rows += [_row(plan, load, each) | {"measured": names} for plan in plans]
    return rows


def _only_keeps_objects(prices: PriceList) -> bool:
    """Whether the list is an object store's, where logscan does the scanning and the indexing."""
    return bool(prices.entries) and not {"keeping.index", "scan.price"} & prices.entries.keys()


def _keeping(load: Workload, prices: PriceList, index_gb: Decimal) -> tuple[Decimal, Decimal]:
    """The costs of writing a day's logs, and of storing all for a day, if a day's index has this size."""
    stored_gb = load.daily_volume / load.compression
    written_gb = load.daily_volume if prices.bills_raw("keeping.write_bills") else stored_gb
    storage = prices.price("keeping.storage_a_day") + prices.price("keeping.storage_a_month") / _DAYS_A_MONTH
    return written_gb * prices.price("keeping.write"), (stored_gb + index_gb) * load.retention * storage


def _vendor_plans(load: Workload, prices: PriceList, in_region: bool) -> list[_Plan]:
    stored = 1 / load.compression
    sending = ZERO if in_region else prices.price("transfer.out")
    scan = prices.price("scan.price") * (1 if prices.bills_raw() else stored) + sending * stored

    def plan(name: str, share: Decimal, scans: Decimal) -> _Plan:
        write, storage = _keeping(load, prices, index_gb := load.daily_volume * share)
        return _Plan(name, share, scans, (write, index_gb * prices.price("keeping.index"), storage, scans * scan))

    scans_only = plan(SCANS, ZERO, load.daily_scans + load.scans_spared)
    if "keeping.index" not in prices.entries:
        return [scans_only]
    everything, others = (
        plan(EVERYTHING, Decimal(1), ZERO),
        [plan(HOT, load.indexed_share, load.daily_scans), scans_only],
    )
    if scan:
        others = [
            each._replace(break_even_gb=(sum(everything.amounts, ZERO) - sum(each.amounts[:-1], ZERO)) / scan)
            for each in others
        ]
    return [everything, *others]


def _own_plans(
    load: Workload, prices: PriceList, in_region: bool, history: _History | None, given: Mapping[str, Decimal]
) -> list[_Plan]:
    """logscan's index beside scans alone. The index is built daily, by reading what is new, and kept with the logs."""
    tariff = Tariff(prices, in_region)
    stored_gb_price, listing = ZERO if in_region else prices.price("transfer.out"), ZERO
    index_gb = load.daily_volume * load.indexed_share / load.compression
    fields = history.fields if history and "indexed_share" not in given else ()
    if history:
        survey = history.survey
        stored_gb_price = tariff.cost(survey.reading).amount * GB / survey.stored_bytes
        listing = tariff.cost(survey.listing).amount
        if fields:
            index_gb = load.daily_volume * index_size(names_of(fields), survey) / survey.raw_bytes
    scan = stored_gb_price / load.compression
    volumes = [load.daily_scans, load.daily_scans + load.scans_spared]
    queries = [volume * scan for volume in volumes]
    if history and not {"daily_scans", "scans_spared"} & given.keys():
        indexed = names_of(history.fields or None)
        usages = [
            sum((with_index(entry, indexed, history.survey) for entry in history.queries), Usage()),
            sum(map(without_index, history.queries), Usage()),
        ]
        volumes = [usage[SCANNED] / history.days / GB for usage in usages]
        queries = [tariff.cost(usage).amount / history.days for usage in usages]
    (write, with_own), (_, storage) = _keeping(load, prices, index_gb), _keeping(load, prices, ZERO)
    build = listing + load.daily_volume * scan
    return [
        _Plan(OWN_INDEX, load.indexed_share, volumes[0], (write, build, with_own, queries[0]), fields=fields),
        _Plan(SCANS, ZERO, volumes[1], (write, ZERO, storage, queries[1])),
    ]


def _row(plan: _Plan, load: Workload, prices: PriceList) -> dict[str, Any]:
    amounts = zip((*ITEMS, "total"), (*plan.amounts, sum(plan.amounts, ZERO)), strict=True)
    figures = {
        "break_even_gb": plan.break_even_gb,
        "daily_gb": load.daily_volume,
        "compression": load.compression,
        "retention_days": load.retention,
        "indexed_share": plan.indexed_share,
        "scan_gb": plan.scan_gb,
    }
    return (
        {"prices": prices.name, "plan": plan.name}
        | {name: _money(amount) for name, amount in amounts}
        | {"currency": prices.currency}
        | {name: None if value is None else float(f"{value:.6g}") for name, value in figures.items()}
        | {"fields": ",".join(plan.fields)}
    )


def _money(amount: Decimal) -> Decimal:
    """An amount rounded to the cent, or to four digits if it is small."""
    return rounded(amount, 2 if amount >= 1 or not amount else 3 - amount.adjusted())


def _history(source: Source, needs_span: bool, options: Mapping[str, Any]) -> _History:
    survey = own_session(options)[0].survey(source, times=needs_span)
    if not survey.raw_bytes:
        raise UsageError("The source's objects are empty, so there is nothing to measure.")
    if needs_span and not (survey.span and survey.span[0] < survey.span[1]):
        raise UsageError("The source's events have no span of time. Say how many days it holds, with --retention.")
    recent = entries_of(source, period_between(RECENT, None, zone_named(None)))
    queries = [entry for entry in recent if entry.command in QUERY_COMMANDS]
    days = max(1, (time.time() - queries[0].time) / _DAY) if queries else 1
    return _History(survey, queries, Decimal(days), survey.indexed.fields)


def _with_advised_index(source: Source, history: _History, options: Mapping[str, Any]) -> _History:
    fields = [name for row in advise_index(source, **options) for name in row["add"].split(",") if name]
    if not fields:
        return history
    survey = own_session(options)[0].survey(source, fields)
    return history._replace(survey=survey._replace(span=history.survey.span), fields=fields)


def _measured(history: _History, given: Mapping[str, Decimal]) -> dict[str, Decimal]:
    """The figures of a workload that a source and its ledger show."""
    survey, queries = history.survey, history.queries
    volume = Decimal(survey.raw_bytes) / GB
    if survey.span:
        days = Decimal(survey.span[1] - survey.span[0]) / _DAY
    else:
        days = given.get("retention") or volume / given["daily_volume"]
    found = {"daily_volume": volume / days, "retention": days}
    found["compression"] = Decimal(survey.raw_bytes) / survey.stored_bytes
    if history.fields:
        found["indexed_share"] = min(Decimal(1), Decimal(sum(survey.value_bytes.values())) / survey.raw_bytes)
    per_day = GB * history.days
    found["daily_scans"] = sum(entry.bytes_scanned + entry.bytes_materialised for entry in queries) / per_day
    found["scans_spared"] = sum(usage_of(e.spared.get(BY_INDEX, ()))[SCANNED] for e in queries) / per_day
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
