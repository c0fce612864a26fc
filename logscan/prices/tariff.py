"""Applies a price list to usage."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property

from logscan.common.usage import AWS, LOCAL, RAW, REQUESTS, STORED, Usage, Use, by_account, total
from logscan.prices.money import ZERO, Cost, rounded
from logscan.prices.price_list import FREE, GB, PriceList, price_list

_MB = 2**20


@dataclass(frozen=True)
class Tariff:
    """The prices that apply to a command."""

    chosen: PriceList | None = None
    """The list that the user chose. With none, what is read from AWS has S3's prices, and the rest is free."""
    in_region: bool = False
    others: Mapping[str, Tariff] = field(default_factory=dict, hash=False)
    """The tariffs of the sources that have their own, by account. They must be in one currency."""
    has_minimum: bool = True
    """Whether a scan is rounded up to the list's step and minimum, as a query's is."""

    @staticmethod
    def of_several(tariffs: Sequence[Tariff]) -> tuple[Tariff, list[str]]:
        """The tariff for sources that have these, and the account of each. The first pays for what is nobody's."""
        accounts = ["" if tariff == tariffs[0] else str(tariffs.index(tariff)) for tariff in tariffs]
        others = {account: tariff for account, tariff in zip(accounts, tariffs, strict=True) if account}
        return replace(tariffs[0], others=others), accounts

    def without_minimum(self) -> Tariff:
        """The prices for what runs no query."""
        others = {account: each.without_minimum() for account, each in self.others.items()}
        return replace(self, has_minimum=False, others=others)

    def list_for(self, places: Iterable[str]) -> PriceList:
        return self.chosen or (self._s3 if AWS in places else FREE)

    def cost(self, usage: Usage) -> Cost:
        if not self.others:
            return self._own_cost(usage)
        costs = [self.others.get(account, self)._own_cost(own) for account, own in by_account(usage).items()]
        priced = [cost for cost in costs if cost.prices != FREE.name] or costs[:1]
        items: dict[str, Decimal] = defaultdict(Decimal)
        for name, amount in (item for cost in priced for item in cost.items.items()):
            items[name] += amount
        names, date = " + ".join(dict.fromkeys(cost.prices for cost in priced)), min(cost.date for cost in priced)
        return Cost(sum(items.values(), ZERO), priced[0].currency, names, date, dict(items))

    def _own_cost(self, usage: Usage) -> Cost:
        prices = self.list_for(use.place for use in usage)
        billed = Usage({use: amount for use, amount in usage.items() if self._is_billed(use)})
        items: dict[str, Decimal] = defaultdict(Decimal)
        for use, amount in billed.items():
            own = f"classes.{use.storage_class.lower()}"
            if use.what in REQUESTS:
                items["requests"] += amount * prices.price(f"{own}.{use.what}", f"requests.{use.what}") / 1000
            elif use.what == STORED:
                items["retrieval"] += amount * prices.price(f"{own}.retrieval") / GB
                if not self.in_region:
                    items["transfer"] += amount * prices.price("transfer.out") / GB
        scanned = Decimal(total(billed, RAW if prices.bills_raw() else STORED))
        items["scan"] = (
            (_rounded_up(scanned, prices) if self.has_minimum else scanned) * prices.price("scan.price") / GB
        )
        items = {name: rounded(amount) for name, amount in items.items() if amount}
        return Cost(sum(items.values(), ZERO), prices.currency, prices.name, prices.date, items)

    def _is_billed(self, use: Use) -> bool:
        if self.chosen:
            return not (use.is_index and use.place == LOCAL)
        return use.place == AWS or use.what == RAW

    @cached_property
    def _s3(self) -> PriceList:
        return price_list("s3")


def _rounded_up(size: Decimal, prices: PriceList) -> Decimal:
    step = prices.price("scan.step_mb") * _MB
    return max(math.ceil(size / step) * step if step else size, prices.price("scan.minimum_mb") * _MB)
