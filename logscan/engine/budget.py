"""Holds a command to its limits on bytes scanned and money spent: up front where it can, and else as it runs."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeVar

from logscan.access.forecast import Forecast
from logscan.common.channel import Channel, Stop
from logscan.common.errors import BudgetError, UsageError
from logscan.common.sizes import size
from logscan.common.statistics import Collector
from logscan.common.usage import SCANNED, STORED, Usage, total
from logscan.prices.money import Money
from logscan.prices.price_list import FREE, PriceList
from logscan.prices.tariff import Tariff

CLEARLY_OVER = 1.25
"""How far a sampled size must pass --max-scan to be refused."""
GREATEST_USUAL_RATIO = 50
"""Logs that would be within the limits even so are not sampled."""
SHARE_SPENT_UNASKED = Decimal("0.1")
LISTING_WAIT_SECONDS = 2
"""A question waits this long for the listing to end, so that it is about the whole source and is asked once."""
_IN_REGION_HINT = " If this machine is in the bucket's region, say --in-region."

T = TypeVar("T")


@dataclass(frozen=True)
class Limits:
    max_scan: int | None = None
    max_cost: Money | None = None
    """The most to spend. With none, it is the price list's own limit."""
    confirm: Callable[[str], bool] | None = None


class Budget:
    """Grants a run's threads the bytes that they read. It reads the run's statistics, which know nothing of it."""

    def __init__(
        self, limits: Limits, tariff: Tariff, statistics: Collector, listed: threading.Event, stop: Stop
    ) -> None:
        """`listed` is set once the source has been listed to its end."""
        self._limits = limits
        self._tariff = tariff
        self._so_far = statistics.totals_in_brief
        self._listed = listed
        self._stop = stop
        self._lock = threading.Lock()
        self._prices = FREE
        self._max_cost: Decimal | None = None
        self._watched: set[tuple[str, Money | None]] = set()
        self._granted = self._reserved = 0
        self.reason = ""
        """Why reading has stopped, if it has."""

    @property
    def is_limited(self) -> bool:
        return self._limits.max_scan is not None or self._max_cost is not None

    def watch(self, place: str) -> None:
        """Says that the command reads from there."""
        if (prices := self._tariff.list_for([place])) is not FREE and self._prices is FREE:
            self._prices, self._max_cost = prices, _limit_under(prices, self._limits.max_cost)

    def watch_one_of_several(self, place: str, account: str, max_cost: Money | None) -> None:
        """The same for a source with prices and a limit of its own. The lowest limit holds for the whole command."""
        prices = self._tariff.others.get(account, self._tariff).list_for([place])
        if prices is FREE or (key := (prices.name, max_cost)) in self._watched:
            return
        if self._prices is not FREE and prices.currency != self._prices.currency:
            raise UsageError(
                f"The sources have prices in {self._prices.currency} and in {prices.currency}, which cannot be added. "
                "Choose one list for all with --prices."
            )
        self._watched.add(key)
        limits = [self._max_cost, _limit_under(prices, max_cost)]
        self._prices, self._max_cost = prices, min((most for most in limits if most is not None), default=None)

    def admit(self, forecasts: Sequence[Forecast], is_whole: bool = True) -> None:
        """Refuses reading that would pass a limit. It is not whole if more may follow."""
        projected = sum((forecast.assuming(GREATEST_USUAL_RATIO) for forecast in forecasts), self._so_far().usage)
        if not (self._is_over_scan(projected, 1) or self._is_over_cost(projected)):
            return
        projected = sum((forecast.sampled() for forecast in forecasts), self._so_far().usage)
        is_sampled = any(forecast.unknown.stored for forecast in forecasts)
        about = _roughly(is_whole, is_sampled)
        scan = f"This would scan {about}{size(projected[SCANNED])} ({size(total(projected, STORED))} stored)"
        if self._is_over_scan(projected, CLEARLY_OVER if is_sampled else 1):
            raise BudgetError(
                f"{scan}, and --max-scan is {size(self._limits.max_scan or 0)}. Narrow the source or the time range, "
                "or raise the limit."
            )
        if self._is_over_cost(projected):
            cost = self._tariff.cost(projected)
            sending = _IN_REGION_HINT if "transfer" in cost.items else ""
            verdict = f"{scan} and cost {about}{cost} at {cost.prices} prices, over the limit of {self._limit()}."
            if not self._may_spend(cost, verdict + sending):
                raise BudgetError(f"{verdict} To allow it, raise --max-cost (max_cost in Python).{sending}")

    def grant(self, wanted: int) -> int:
        """How many of these raw bytes may be read. If fewer, `reason` says why."""
        with self._lock:
            if not self.reason and self._max_cost is not None:
                self._check_spending(self._so_far().usage | Usage({SCANNED: self._granted + wanted}))
            most = 0 if self.reason else self._limits.max_scan
            granted = wanted if most is None else max(0, min(wanted, most - self._granted))
            self._granted += granted
            if granted < wanted:
                self._stop_scanning()
            return granted

    @contextlib.contextmanager
    def reserved(self, readers: int) -> Iterator[int]:
        """The raw bytes that one of so many distant readers may scan before it asks again. 0 if it may not."""
        most = self._limits.max_scan
        with self._lock:
            so_far = self._so_far()
            if not self.reason:
                self._check_spending(so_far.usage)
            if most is not None and so_far.raw_bytes_read > most:
                self._stop_scanning()
            share = 0 if most is None else max(1, (most - so_far.raw_bytes_read - self._reserved) // readers)
            self._reserved += share
        try:
            yield 0 if self.reason else share or sys.maxsize
        finally:
            with self._lock:
                self._reserved -= share

    def until_spent(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            if self.is_limited and (self.grant(0) or self.reason):
                return
            yield item

    def _stop_scanning(self) -> None:
        self.reason = self.reason or f"the scan stopped at the --max-scan limit of {size(self._limits.max_scan or 0)}"

    def _check_spending(self, usage: Usage) -> None:
        """Someone who can be asked is asked well before the limit, if the rest of the source would pass it."""
        if self._max_cost is None:
            return
        spent = self._tariff.cost(usage).amount
        if spent <= self._max_cost * (SHARE_SPENT_UNASKED if self._limits.confirm else 1):
            return
        if not self._is_over_cost(self._for_all_listed(usage)):
            return
        is_listed = self._listed.wait(LISTING_WAIT_SECONDS if self._limits.confirm else 0)
        whole = self._for_all_listed(usage)
        cost, about = self._tariff.cost(whole), "about" if is_listed else "at least"
        verdict = (
            f"This has scanned {size(usage[SCANNED])}, and has not ended. Reading on could take that to {about} "
            f"{size(whole[SCANNED])} and cost {about} {cost}, over the limit of {self._limit()}."
        )
        if not self._may_spend(cost, verdict):
            self.reason = f"reading stopped for the --max-cost limit of {self._limit()}"

    def _for_all_listed(self, usage: Usage) -> Usage:
        so_far = self._so_far()
        scale = max(1, so_far.bytes_listed / so_far.bytes_fetched) if so_far.bytes_fetched else 1
        return Usage({use: round(amount * scale) for use, amount in usage.items()})

    def _is_over_scan(self, usage: Usage, margin: float) -> bool:
        return self._limits.max_scan is not None and usage[SCANNED] > margin * self._limits.max_scan

    def _is_over_cost(self, usage: Usage) -> bool:
        return self._max_cost is not None and self._tariff.cost(usage).amount > self._max_cost

    def _limit(self) -> Money:
        return Money(self._max_cost or Decimal(0), self._prices.currency)

    def _may_spend(self, cost: Money, verdict: str) -> bool:
        """A yes holds for up to twice the amount shown. It is asked on a thread, so that a cancel need not wait."""
        if not (confirm := self._limits.confirm):
            return False
        self._stop.check()
        answers = Channel[bool](1, self._stop)
        answers.fill_from(lambda: iter([confirm(verdict)]), int, "logscan-question")
        if agreed := all(answers):
            self._max_cost = 2 * cost.amount
        return agreed


def _roughly(is_whole: bool, is_sampled: bool) -> str:
    if not is_whole:
        return "at least "
    return "about " if is_sampled else ""


def _limit_under(prices: PriceList, given: Money | None) -> Decimal | None:
    if given and given.currency not in ("", prices.currency):
        raise UsageError(f"--max-cost is in {given.currency}, but the {prices.name} prices are in {prices.currency}.")
    amount = given.amount if given else prices.max_cost
    return amount if amount.is_finite() else None
