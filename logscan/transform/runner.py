"""Runs a job: watches its sources, gives each shard that has work a reader, and keeps the lease."""

from __future__ import annotations

import concurrent.futures
import contextlib
import json
import math
import pickle
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from logscan.api.session import Session
from logscan.common.channel import Cancelled, Stop
from logscan.common.errors import SourceError
from logscan.common.statistics import Collector
from logscan.common.times import NANOS
from logscan.common.usage import LIST, Usage
from logscan.engine.incremental import JobSource, Limits, Watcher, admit
from logscan.prices.money import plain, rounded
from logscan.prices.tariff import Tariff
from logscan.transform import definition, lease
from logscan.transform.batch import run_batch
from logscan.transform.destination import Destination
from logscan.transform.job import JobFile, Place
from logscan.transform.lease import Lease, LeaseLost
from logscan.transform.meter import Meter
from logscan.transform.registry import Registration
from logscan.transform.shard import PendingObject, Shard
from logscan.transform.sharding import ShardAssigner
from logscan.transform.state import JobState
from logscan.transform.status import JobStatus, status_of
from logscan.transform.task import Batch, Outcome, Setup

LATE_SECONDS = 60
"""How long after `to` a job still waits for objects."""
ATTEMPTS_BEFORE_ENDING = 3
"""How often a failing store or object is tried, in a run that ends by itself."""
CHECKPOINT_SECONDS = 3600
CHECKPOINT_BATCHES = 1000
MAX_MESSAGES = 5


class Runner:
    """One run of a job.

    It takes over the lease, and releases it when `run` ends. `run` owns the threads that it starts, and waits for them.
    Setting `stop` ends it once the recorded batches are written. Any thread may ask for `status`.
    """

    def __init__(
        self,
        job: JobFile,
        setup: Setup,
        state: JobState,
        destinations: Sequence[Destination],
        held: Lease,
        registration: Registration,
        session: Session,
        repeats: str | None,
        on_error: Callable[[str], None],
        stop: Stop,
        meter: Meter,
    ) -> None:
        self._meter = meter
        self._watchers = [
            Watcher(
                JobSource(session.table(*place), setup.period, stop, meter.payer), job.poll_seconds, job.sweep_seconds
            )
            for place in job.sources
        ]
        self._followers = [watcher.source.follower(repeats) for watcher in self._watchers]
        self._aliases = registration.aliases
        self.shards = [Shard(n, state, destinations, self._followers, self._aliases) for n in range(len(state.logs))]
        self._assigner = ShardAssigner(state.logs)
        self._setup = setup
        self._state = state
        self._destinations = destinations
        self._saved_at, self._saved_batches = time.monotonic(), self._batches()
        self._lease = held
        self._registration = registration
        self._session = session
        self._schedule = {"poll_seconds": job.poll_seconds, "sweep_seconds": job.sweep_seconds}
        self._on_error = on_error
        self._stop = stop
        self._source_errors: dict[int, str] = {}
        self._reported: set[str] = set()
        self._started = time.monotonic()
        self._wake = threading.Event()
        self._cluster_wakes = {shard.number: threading.Event() for shard in self.shards}
        self._tariff = Tariff()
        self._has_ended = False
        self._earlier_losses = self._losses()
        self._fatal: BaseException | None = None

    def run(self, once: bool, tariff: Tariff, limits: Sequence[Limits]) -> None:
        """`limits` are those of each source."""
        self._tariff, is_admitted = tariff, False
        cluster, end = self._session.cluster, self._setup.period.end
        readers = sum(worker.threads for worker in cluster.workers(self._stop)) if cluster else self._session.threads
        for event in (self._wake, *self._cluster_wakes.values()):
            self._stop.on_set(event.set)
        self._save_aliases(self._live())
        renewer = threading.Thread(target=self._renew_lease, name="logscan-lease", daemon=True)
        renewer.start()
        busy: dict[Shard, concurrent.futures.Future[None]] = {}
        last_poll: float | None = None
        try:
            with concurrent.futures.ThreadPoolExecutor(min(readers, len(self.shards)), "logscan-job") as pool:
                try:
                    while not self._stop.is_set:
                        if last_poll is None:
                            is_last = once or (end is not None and time.time() > end / NANOS + LATE_SECONDS)
                            self._poll(is_last)
                            last_poll = time.time() if is_last else None
                        is_admitted = is_admitted or self._admit(limits)
                        self._wake.clear()
                        for shard in [shard for shard, future in busy.items() if future.done()]:
                            busy.pop(shard).result()
                        for shard in self._ready(busy, last_poll):
                            busy[shard] = pool.submit(shard.work, self._run_batch)
                            busy[shard].add_done_callback(lambda _: self._wake.set())
                        self._report_errors()
                        self._save_if_due()
                        self._meter.record_if_due()
                        if (
                            last_poll
                            and not busy
                            and not any(self._is_awaited(shard, last_poll) for shard in self.shards)
                        ):
                            self._has_ended = True
                            break
                        self._wake.wait(self._session.tuning.tick_seconds)
                finally:
                    self._stop.set()
        except Cancelled:
            pass
        finally:
            renewer.join()
            self._finish()
        if self._fatal:
            raise self._fatal

    @property
    def has_errors(self) -> bool:
        """Whether this run left anything unread. One that was told to stop had only to finish what it had recorded."""
        if not self._has_ended:
            return False
        failing = any(shard.errors() for shard in self.shards)
        return bool(self._source_errors) or failing or self._losses() > self._earlier_losses

    def _admit(self, limits: Sequence[Limits]) -> bool:
        """Holds the first backlog to the spending limit. Says whether there has been one."""
        backlog = [each for shard in self.shards for each in shard.waiting()]
        sources = [watcher.source for watcher in self._watchers]
        admit(sources, limits, ((each.source, each.log.found) for each in backlog), self._tariff, self._stop)
        return bool(backlog)

    def _losses(self) -> int:
        return sum(len(shard.log.losses) for shard in self.shards)

    def status(self, state: str) -> JobStatus:
        return status_of(self._setup.name, state, self._state.logs, self._live(), self._aliases)

    def _live(self) -> dict[str, Any]:
        """What `status` needs and the state does not have. It names objects by their aliases."""
        shards, notes = {}, []
        for shard in self.shards:
            waiting, errors = shard.waiting(), shard.errors()
            notes += [
                f"{self._aliases.of_object(w.log.found.url)} ends in an event that may be unfinished, which is waiting."
                for w in waiting
                if w.due and not w.reason
            ]
            behind = [each.log.found for each in waiting if each.due < math.inf]
            if waiting or errors or shard.log.losses:
                shards[str(shard.number)] = {
                    "objects": len(waiting),
                    "bytes": sum(found.size for found in behind),
                    "oldest": min((found.modified or time.time() for found in behind), default=None),
                    "failing": len(errors),
                    "errors": errors[:MAX_MESSAGES] + shard.log.losses[-MAX_MESSAGES:],
                }
        empty = [self._aliases.of_object(each.source.store.name) for each in self._watchers if each.is_empty]
        notes += [f"There are no objects in {source} yet." for source in empty]
        return {
            "shards": shards,
            "errors": [self._aliases.of_error(error) for error in list(self._source_errors.values())],
            "rules": list(self._setup.rules),
            "notes": notes[:MAX_MESSAGES],
            "listing": self._listing(),
        }

    def _listing(self) -> dict[str, Any]:
        traffic = sum((watcher.source.statistics().usage for watcher in self._watchers), Usage())
        cost = self._tariff.cost(lists := Usage({use: n for use, n in traffic.items() if use.what == LIST}))
        a_day = cost.amount * 86400 / max(round(time.monotonic() - self._started), self._schedule["poll_seconds"])
        figures = {"requests": lists.total(), "cost": plain(cost.amount), "cost_a_day": plain(rounded(a_day, 4))}
        return {**figures, "currency": cost.currency, **self._schedule}

    def _poll(self, is_last: bool) -> None:
        """Lists each source that is due, and offers its objects to their shards."""
        own = f"/{self._setup.name}-{self._setup.run}"
        for number, watcher in enumerate(self._watchers):
            if not is_last and time.monotonic() < watcher.due:
                continue
            try:
                found = watcher.poll(must_sweep=is_last)
            except SourceError as error:
                self._source_errors[number] = str(error)
                continue
            self._source_errors.pop(number, None)
            if is_last and watcher.is_empty and not any(shard.log.number for shard in self.shards):
                self._source_errors[number] = f"There are no objects in {watcher.source.store.name}."
            source = self._followers[number].source
            logs = [source.add(each) for each in found if own not in each.url and not each.is_stream]
            source.is_listed = True
            offers = defaultdict(list)
            for shard, log in zip(self._assigner.shards_of(logs), logs, strict=True):
                offers[shard].append(PendingObject(number, log))
            for shard, waiting in offers.items():
                self.shards[shard].offer(waiting)

    def _ready(self, busy: Mapping[Shard, object], last_poll: float | None) -> list[Shard]:
        if time.monotonic() > self._lease.renewed + lease.LEASE_SECONDS:
            return []
        idle = (
            shard
            for shard in self.shards
            if shard not in busy and (not last_poll or self._is_awaited(shard, last_poll))
        )
        return [shard for shard in idle if (due := shard.due()) is not None and due <= time.time()]

    def _is_awaited(self, shard: Shard, last_poll: float) -> bool:
        """Whether a run that is ending should still wait for this shard."""
        if shard.error or shard.log.unconfirmed:
            return shard.failures < ATTEMPTS_BEFORE_ENDING
        soon = last_poll + self._session.tuning.quiet_seconds + 1
        return any(each.failures < 2 if each.failures else each.due <= soon for each in shard.waiting())

    def _run_batch(self, batch: Batch) -> Outcome:
        self._stop.check()
        if not (cluster := self._session.cluster):
            payer = Collector()
            try:
                return run_batch(self._setup, batch, self._session, self._stop, payer)
            finally:
                self._meter.add(payer.total())
        wake = self._cluster_wakes[batch.shard]
        setup = pickle.dumps(
            self._setup._replace(
                sources=list(map(_public, self._setup.sources)),
                home=_public(self._setup.home),
                destinations=[each._replace(place=_public(each.place)) for each in self._setup.destinations],
            )
        )
        outcome: Outcome = cluster.call(
            None, ("", setup, pickle.dumps(batch)), 0, self._stop, wake, "logscan.transform.batch"
        )[1]
        if outcome.used:
            self._meter.add(outcome.used)
        return outcome

    def _report_errors(self) -> None:
        errors = {*self._source_errors.values()}
        for shard in self.shards:
            errors |= {*shard.errors(), *shard.log.losses}
        for error in sorted(errors - self._reported):
            self._on_error(self._aliases.shown(error))
        self._reported = errors

    def _renew_lease(self) -> None:
        """Renews the lease until the run stops, and sooner than it must if there is news for `status`."""
        stopped = threading.Event()
        self._stop.on_set(stopped.set)
        while not stopped.wait(self._session.tuning.status_seconds):
            live, published = self._live(), self._lease.status
            has_news = (
                any(live[key] != published.get(key) for key in ("errors", "notes"))
                or _failing(live) != _failing(published)
                or bool(live["shards"]) != bool(published.get("shards"))
                or not published
            )
            if has_news or time.monotonic() > self._lease.renewed + lease.RENEW_SECONDS:
                try:
                    self._save_aliases(live)
                    self._lease.renew(live)
                except SourceError as error:
                    if (
                        isinstance(error, LeaseLost)
                        or time.monotonic() > self._lease.renewed + 10 * lease.LEASE_SECONDS
                    ):
                        self._fatal = error
                        self._stop.set()

    def _batches(self) -> int:
        return sum(log.number for log in self._state.logs)

    def _save_if_due(self) -> None:
        is_old = time.monotonic() > self._saved_at + CHECKPOINT_SECONDS
        if is_old or self._batches() >= self._saved_batches + CHECKPOINT_BATCHES:
            self._save()

    def _save(self) -> None:
        """Writes a checkpoint. A failure is only reported: the batches' own records are enough, unless they expire."""
        self._saved_at, self._saved_batches = time.monotonic(), self._batches()
        try:
            self._state.save()
            definition.point_to_home(self._setup.name, self._state.folder.store, self._destinations)
        except SourceError as error:
            self._on_error(f"The checkpoint was not written. {error}")

    def _save_aliases(self, live: Mapping[str, Any]) -> None:
        logs = self._state.logs
        self._registration.save(
            [json.dumps(live), *(text for log in logs for text in (log.last_object or "", *log.losses))]
        )

    def _finish(self) -> None:
        if isinstance(self._fatal, LeaseLost):
            return
        for shard in self.shards:
            if shard.error:
                with contextlib.suppress(SourceError):
                    self._state.reload(shard.number)
        self._save()
        self._save_aliases(live := self._live())
        self._lease.release(live)


def _public(place: Place) -> Place:
    """The place without its profile, for a worker, which has credentials of its own."""
    return place._replace(options={key: value for key, value in place.options.items() if key != "profile"})


def _failing(live: Mapping[str, Any]) -> int:
    return sum(len(shard["errors"]) for shard in live.get("shards", {}).values())
