"""`cost report`: the ledger added up by month, day, store, statement and field."""

from __future__ import annotations

import functools
import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo
from decimal import Decimal
from typing import Any

from logscan.api.options import tariff_of
from logscan.api.request import Source
from logscan.catalog.ledger import QUERY_COMMANDS, LedgerEntry, usage_of
from logscan.common.errors import UsageError, did_you_mean
from logscan.common.statistics import BY_CACHE, BY_INDEX
from logscan.common.times import Moment, period_between, zone_named
from logscan.common.usage import SCANNED
from logscan.cost.history import entries_of
from logscan.prices.money import ZERO
from logscan.prices.price_list import names
from logscan.prices.tariff import Tariff

GROUPINGS = ("total", "month", "day", "store", "statement", "field")
USUAL_GROUPINGS = tuple(each for each in GROUPINGS if each != "month")
PERIODS = {"month": "%Y-%m", "day": "%Y-%m-%d"}
"""The groupings by time, and how their keys are written."""
COLUMNS: dict[str, type] = {
    "by": str,
    "key": str,
    **dict.fromkeys(("queries", "other_commands", "unfinished", "requests"), int),
    **dict.fromkeys(("bytes_fetched", "bytes_scanned", "bytes_materialised", "bytes_written"), int),
    **dict.fromkeys(("bytes_saved_by_index", "bytes_saved_by_cache"), int),
    **dict.fromkeys(("cost", "saved_by_index", "saved_by_cache"), Decimal),
    "currency": str,
}


def cost_report(
    source: Source | list[Source] | None = None,
    *,
    by: str | Sequence[str] = USUAL_GROUPINGS,
    start: Moment | None = None,
    end: Moment | None = None,
    tz: str | None = None,
    prices: str | os.PathLike[str] | None = None,
    in_region: bool = False,
) -> list[dict[str, Any]]:
    """A row for each key of each grouping, and each currency. `prices` or `in_region` prices the usage anew."""
    groupings, zone = dict.fromkeys([by] if isinstance(by, str) else by or USUAL_GROUPINGS), zone_named(tz)
    if unknown := groupings.keys() - set(GROUPINGS):
        name = unknown.pop()
        raise UsageError(f"A report is by {', '.join(GROUPINGS)}, not {name}.{did_you_mean(name, GROUPINGS)}")
    known = set(names()) - {"free"}
    tariff_for = functools.cache(lambda name: tariff_of({"prices": name, "in_region": in_region}))
    sums: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for entry in entries_of(source, period_between(start, end, zone)):
        own = entry.options.get("prices", entry.prices) if in_region and entry.prices in known else None
        currency, figures = _figures(entry, tariff_for(str(prices or own)) if prices or own else None)
        for grouping in groupings:
            for key in _keys(grouping, entry, zone):
                sums[grouping, key, currency].update(figures)
    _merge_free(sums)
    rows = [
        {name: kind(figures[name]) for name, kind in COLUMNS.items()} | {"by": by, "key": key, "currency": currency}
        for (by, key, currency), figures in sums.items()
    ]
    return sorted(rows, key=lambda row: (list(groupings).index(row["by"]), _rank(row)))


def _figures(entry: LedgerEntry, tariff: Tariff | None) -> tuple[str, Mapping[str, Any]]:
    """An entry's currency and the figures that it adds to a row. What was free has no currency."""
    avoided = {by: usage_of(entry.spared.get(by, ())) for by in (BY_INDEX, BY_CACHE)}
    cost, saved = Decimal(entry.cost), {by: Decimal(amount) for by, amount in entry.saved.items()}
    currency = "" if entry.prices == "free" else entry.currency
    if tariff:
        usage, tariff = usage_of(entry.usage), tariff if entry.ran_a_query else tariff.without_minimum()
        priced = tariff.cost(usage)
        cost = priced.amount if usage or entry.spared else ZERO
        currency = priced.currency
        saved = {by: tariff.cost(usage + amounts).amount - cost for by, amounts in avoided.items() if amounts}
    return currency, {
        "queries" if entry.command in QUERY_COMMANDS else "other_commands": 1,
        "unfinished": entry.status != "complete",
        "requests": entry.requests,
        "bytes_fetched": entry.bytes_fetched,
        "bytes_scanned": entry.bytes_scanned,
        "bytes_materialised": entry.bytes_materialised,
        "bytes_written": entry.bytes_written,
        **{f"bytes_saved_by_{by}": amounts[SCANNED] for by, amounts in avoided.items()},
        "cost": cost,
        **{f"saved_by_{by}": amount for by, amount in saved.items()},
    }


def _keys(grouping: str, entry: LedgerEntry, zone: tzinfo) -> Sequence[str]:
    match grouping:
        case "month" | "day":
            return [datetime.fromtimestamp(entry.time, zone).strftime(PERIODS[grouping])]
        case "store":
            return [" + ".join([entry.store, *entry.joined])]
        case "statement" if entry.command == "query":
            return [entry.statement or "(a statement that was refused)"]
        case "statement":
            return [f"({entry.command}) {entry.statement}".strip()]
        case "field":
            return entry.fields
    return ["all"]


def _merge_free(sums: dict[tuple[str, str, str], Counter[str]]) -> None:
    """Adds the rows with no currency to those of the commonest one. Amounts in different ones are never added."""
    currencies = Counter(currency for _, _, currency in sums if currency)
    usual = max(currencies, key=currencies.__getitem__, default="USD")
    for grouping, key, currency in list(sums):
        if not currency:
            sums[grouping, key, usual].update(sums.pop((grouping, key, "")))


def _rank(row: Mapping[str, Any]) -> tuple[Any, ...]:
    """A row's sort key: months and days in order, and anything else dearest first."""
    if row["by"] in PERIODS:
        return row["key"], row["currency"]
    return row["currency"], -row["cost"], -row["bytes_scanned"], row["key"]
