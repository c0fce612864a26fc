"""Runs a job: watches its sources, gives each shard that has work a reader, and keeps the lease."""

from __future__ import annotations

import concurrent.futures
import contextlib
import pickle
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import xxhash

from logscan.channel import Cancelled, Stop
from logscan.engine.budget import Budget, Limits
from logscan.engine.forecast import Forecast
from logscan.errors import SourceError
from logscan.options import Settings
from logscan.prices.money import plain, rounded
from logscan.prices.tariff import Tariff
from logscan.scanner.meter import Meter
from logscan.scanner.prefetch import Block
from logscan.session import Session
from logscan.times import NANOS
from logscan.transform import inputs, lease
from logscan.transform.batch import run_batch
from logscan.transform.families import Families
from logscan.transform.lease import Lease, LeaseLost
from logscan.transform.shard import Shard
from logscan.transform.task import Batch, Outcome, Setup
from logscan.transform.watcher import Watcher
from logscan.usage import LIST, Usage

LATE_SECONDS = 60
"""How long after `to` a job still waits for objects."""
ATTEMPTS_BEFORE_ENDING = 3
"""Of a failing store or object, in a run that ends by itself."""
MAX_MESSAGES = 5

_TICK_SECONDS = 0.2
_STATUS_SECONDS = 2


class Runner:
    def __init__(
        self,
        setup: Setup,
        shards: Sequence[Shard],
        watchers: Sequence[Watcher],
        held: Lease,
        session: Session,
        schedule: Mapping[str, int],
        tell: Callable[[str], None],
        stop: Stop,
    ) -> None:
        self.shards = shards
        self._families = Families(shard.log for shard in shards)
        self._setup = setup
        self._watchers = watchers
        self._lease = held
        self._session = session
        self._schedule = schedule
        self._tell = tell
        self._stop = stop
        self._source_errors: dict[int, str] = {}
        self._told: set[str] = set()
        self._started = time.monotonic()
        self._wake = threading.Event()
        self._cluster_wakes = {shard.number: threading.Event() for shard in shards}
        self._tariff = Tariff()
        self._has_ended = False
        self._earlier_losses = self._losses()
        self._fatal: BaseException | None = None

    def run(self, once: bool, settings: Settings) -> None:
        self._tariff, is_admitted = settings.tariff, False
        cluster, end = self._session.cluster, self._setup.period.end
        readers = sum(worker.threads for worker in cluster.workers(self._stop)) if cluster else self._session.threads
        for event in (self._wake, *self._cluster_wakes.values()):
            self._stop.on_set(event.set)
        keeper = threading.Thread(target=self._keep_lease, name="logscan-lease", daemon=True)
        keeper.start()
        busy: dict[Shard, concurrent.futures.Future[None]] = {}
        last_look: float | None = None
        try:
            with concurrent.futures.ThreadPoolExecutor(min(readers, len(self.shards)), "logscan-job") as pool:
                try:
                    while not self._stop.is_set:
                        if last_look is None:
                            is_last = once or (end is not None and time.time() > end / NANOS + LATE_SECONDS)
                            self._look(is_last)
                            last_look = time.time() if is_last else None
                        is_admitted = is_admitted or self._admit(settings.limits)
                        self._wake.clear()
                        for shard in [shard for shard, future in busy.items() if future.done()]:
                            busy.pop(shard).result()
                        for shard in self._ready(busy, last_look):
                            busy[shard] = pool.submit(shard.work, self._run_batch)
                            busy[shard].add_done_callback(lambda _: self._wake.set())
                        self._tell_errors()
                        if (
                            last_look
                            and not busy
                            and not any(self._is_awaited(shard, last_look) for shard in self.shards)
                        ):
                            self._has_ended = True
                            break
                        self._wake.wait(_TICK_SECONDS)
                finally:
                    self._stop.set()
        except Cancelled:
            pass
        finally:
            keeper.join()
            self._finish()
        if self._fatal:
            raise self._fatal

    @property
    def has_errors(self) -> bool:
        """Of this run. One that was told to stop has only to finish what it had recorded."""
        if not self._has_ended:
            return False
        failing = any(shard.errors() for shard in self.shards)
        return bool(self._source_errors) or failing or self._losses() > self._earlier_losses

    def _admit(self, limits: Limits) -> bool:
        """Holds the first backlog to the spending limit. Says whether there has been one."""
        budget, forecasts = (
            Budget(limits, self._tariff, Meter(), self._stop),
            [Forecast(w.table) for w in self._watchers],
        )
        for each in (backlog := [each for shard in self.shards for each in shard.waiting()]):
            budget.watch(self._watchers[each.source].table.store.place)
            forecasts[each.source].add(Block(0, each.found))
        if budget.is_limited:
            budget.admit(forecasts)
        return bool(backlog)

    def _losses(self) -> int:
        return sum(len(shard.log.losses) for shard in self.shards)

    def live(self) -> dict[str, Any]:
        shards, notes = {}, []
        for shard in self.shards:
            waiting, errors = shard.waiting(), shard.errors()
            notes += [
                f"{w.found.url} ends in an unfinished event, which waits for its rest."
                for w in waiting
                if w.due and not w.reason
            ]
            if waiting or errors or shard.log.losses:
                shards[str(shard.number)] = {
                    "objects": len(waiting),
                    "bytes": sum(each.found.size for each in waiting),
                    "oldest": min((each.found.modified or time.time() for each in waiting), default=None),
                    "failing": len(errors),
                    "errors": errors[:MAX_MESSAGES] + shard.log.losses[-MAX_MESSAGES:],
                }
        notes += [f"There are no objects in {each.table.store.name} yet." for each in self._watchers if each.is_empty]
        return {
            "shards": shards,
            "errors": list(self._source_errors.values()),
            "notes": notes[:MAX_MESSAGES],
            "listing": self._listing(),
        }

    def _listing(self) -> dict[str, Any]:
        traffic = sum((watcher.table.meter.usage() for watcher in self._watchers), Usage())
        cost = self._tariff.cost(lists := Usage({use: n for use, n in traffic.items() if use.what == LIST}))
        a_day = cost.amount * 86400 / max(round(time.monotonic() - self._started), self._schedule["poll_seconds"])
        figures = {"requests": lists.total(), "cost": plain(cost.amount), "cost_a_day": plain(rounded(a_day, 4))}
        return {**figures, "currency": cost.currency, **self._schedule}

    def _look(self, is_last: bool) -> None:
        own = f"/{self._setup.name}-{self._setup.run}/"
        for number, watcher in enumerate(self._watchers):
            if not is_last and time.monotonic() < watcher.due:
                continue
            try:
                found = watcher.look(must_sweep=is_last)
            except SourceError as error:
                self._source_errors[number] = str(error)
                continue
            self._source_errors.pop(number, None)
            if is_last and watcher.is_empty and not any(shard.log.number for shard in self.shards):
                self._source_errors[number] = f"There are no objects in {watcher.table.store.name}."
            wanted = (each for each in found if own not in each.url and not each.is_stream)
            for family, each in self._families.of(wanted, watcher.table.store):
                self.shards[xxhash.xxh3_64_intdigest(family.encode()) % len(self.shards)].offer(number, family, each)

    def _ready(self, busy: Mapping[Shard, object], last_look: float | None) -> list[Shard]:
        if time.monotonic() > self._lease.renewed + lease.LEASE_SECONDS:
            return []
        idle = (
            shard
            for shard in self.shards
            if shard not in busy and (not last_look or self._is_awaited(shard, last_look))
        )
        return [shard for shard in idle if (due := shard.due()) is not None and due <= time.time()]

    def _is_awaited(self, shard: Shard, last_look: float) -> bool:
        """Whether a run that is ending should still wait for it."""
        if shard.error or shard.log.unconfirmed:
            return shard.failures < ATTEMPTS_BEFORE_ENDING
        soon = last_look + inputs.QUIET_SECONDS + 1
        return any(each.failures < 2 if each.failures else each.due <= soon for each in shard.waiting())

    def _run_batch(self, batch: Batch) -> Outcome:
        self._stop.check()
        if not (cluster := self._session.cluster):
            return run_batch(self._setup, batch, self._session, self._stop)
        wake = self._cluster_wakes[batch.shard]
        public = [
            [place._replace(options={k: v for k, v in place.options.items() if k != "profile"}) for place in places]
            for places in (self._setup.sources, self._setup.destinations)
        ]
        setup = pickle.dumps(self._setup._replace(sources=public[0], destinations=public[1]))
        outcome: Outcome = cluster.call(
            None, ("", setup, pickle.dumps(batch)), 0, self._stop, wake, "logscan.transform.batch"
        )[1]
        return outcome

    def _tell_errors(self) -> None:
        errors = {*self._source_errors.values()}
        for shard in self.shards:
            errors |= {*shard.errors(), *shard.log.losses}
        for error in sorted(errors - self._told):
            self._tell(error)
        self._told = errors

    def _keep_lease(self) -> None:
        """Sooner than it must, if there is news for `status`."""
        stopped = threading.Event()
        self._stop.on_set(stopped.set)
        while not stopped.wait(_STATUS_SECONDS):
            live, said = self.live(), self._lease.status
            has_news = (
                any(live[key] != said.get(key) for key in ("errors", "notes"))
                or _failing(live) != _failing(said)
                or bool(live["shards"]) != bool(said.get("shards"))
                or not said
            )
            if has_news or time.monotonic() > self._lease.renewed + lease.RENEW_SECONDS:
                try:
                    self._lease.renew(live)
                except SourceError as error:
                    if (
                        isinstance(error, LeaseLost)
                        or time.monotonic() > self._lease.renewed + 10 * lease.LEASE_SECONDS
                    ):
                        self._fatal = error
                        self._stop.set()

    def _finish(self) -> None:
        if isinstance(self._fatal, LeaseLost):
            return
        with contextlib.suppress(SourceError):
            for shard in self.shards:
                if not shard.error:
                    shard.log.checkpoint(is_due=True)
        self._lease.release(self.live())


def _failing(live: Mapping[str, Any]) -> int:
    return sum(len(shard["errors"]) for shard in live.get("shards", {}).values())
