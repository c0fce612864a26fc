"""Transformation jobs: an SPL script run over sources, into row blocks in destinations, each event once."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

from logscan.catalog.urls import would_list
from logscan.channel import Stop
from logscan.errors import IncompleteJob, SourceError, UsageError, did_you_mean
from logscan.functions.masking import key_check
from logscan.options import ConnectOptions, Settings, SpendingOptions, checked, given
from logscan.plan.nodes import Period
from logscan.scanner.storage import Store
from logscan.session import Session
from logscan.transform import changes, definition, known, state
from logscan.transform.batch import open_place
from logscan.transform.definition import GO_ON, START_OVER, address_of
from logscan.transform.job import Place, read_job
from logscan.transform.known import transform_status
from logscan.transform.lease import Lease
from logscan.transform.preview import preview_of
from logscan.transform.program import Program
from logscan.transform.runner import Runner
from logscan.transform.shard import Shard
from logscan.transform.status import JobStatus, status_of
from logscan.transform.task import Setup
from logscan.transform.watcher import Watcher

__all__ = ["JobStatus", "Transform", "transform_status"]


class Transform:
    """A job, from the path of its TOML file or from a mapping with the same keys."""

    def __init__(self, job: str | os.PathLike[str] | Mapping[str, Any], **options: Unpack[ConnectOptions]) -> None:
        self._job = read_job(job)
        self._session = Session(**options)
        self._stop = Stop()
        self._runner: Runner | None = None

    def run(
        self,
        once: bool = False,
        on_change: str | None = None,
        allow_partial: bool = False,
        on_error: Callable[[str], None] = lambda message: None,
        **spending: Unpack[SpendingOptions],
    ) -> JobStatus:
        """Until it is stopped, or has caught up with `once` or the job's `to`. `on_change` is go-on or start-over."""
        if on_change not in (None, GO_ON, START_OVER):
            raise UsageError(f"on_change is {GO_ON!r} or {START_OVER!r}, not {on_change!r}.")
        program, stop = self._program(), Stop(self._stop)
        settings = Settings.of(given(spending, SpendingOptions.__optional_keys__))
        places, stores = self._destinations()
        for store in stores:
            definition.check_writes_are_conditional(self._job.name, store)
        lease = Lease(state.job_folder(stores[0], self._job.name) / "lease", self._job.name)
        try:
            runner = self._runner = self._prepared(program, places, stores, lease, on_change, on_error, stop)
        except BaseException:
            lease.release(lease.status)
            raise
        try:
            runner.run(once, settings)
        finally:
            self._runner = None
        status = status_of(self._job.name, "stopped", [shard.log for shard in runner.shards], runner.live())
        if runner.has_errors and not allow_partial:
            raise IncompleteJob(status)
        return status

    def stop(self) -> None:
        """From any thread. Batches that have been recorded are finished first."""
        self._stop.set()

    def status(self) -> JobStatus:
        if runner := self._runner:
            return status_of(self._job.name, "running", [shard.log for shard in runner.shards], runner.live())
        stores = [open_place(self._session, place) for place in self._job.destinations.values()]
        return known.stored_status(self._job.name, stores)

    def preview(self, sample: int = 1000, shown: int = 3) -> list[dict[str, Any]]:
        """For each stage and output: its `kind`, `name`, how many `events` of the sample it gives, and `samples`."""
        tables = [self._session.table(*place) for place in self._job.sources]
        return preview_of(
            self._program(is_preview=True),
            tables,
            self._job.period(),
            checked("sample", sample, 1),
            checked("shown", shown),
        )

    def _program(self, is_preview: bool = False) -> Program:
        program, destinations = (
            Program(self._job.script, self._job.period(), time.time(), is_preview),
            self._job.destinations,
        )
        for name in program.outputs:
            if name not in destinations:
                unnamed = " That takes any output but a bare `$name;`." * (name == "default")
                raise UsageError(
                    f"The script's output {name} has no destination.{unnamed}{did_you_mean(name, destinations)}"
                )
        for name in destinations.keys() - set(program.outputs):
            raise UsageError(
                f"The script has no output for the destination {name}. To output a dataset, write `${name};`."
            )
        if program.is_volatile and len(destinations) > 1:
            raise UsageError(
                "With several destinations a script cannot use random values, which a replay would change."
            )
        return program

    def _destinations(self) -> tuple[list[Place], list[Store]]:
        """Each once, and the one that holds the state first."""
        job, found = self._job, {}
        sources = [(place.url, open_place(self._session, place)) for place in job.sources]
        for place in job.destinations.values():
            store = open_place(self._session, place)
            for url, source in sources:
                if source.endpoint == store.endpoint and would_list(
                    url, place.url, f"{job.name}-0/{state.output_name(0, 1)}"
                ):
                    raise UsageError(
                        f"The destination {place.url} is inside the source, so the job would read its own output."
                    )
            found[address_of(store)] = _located(place, store), store
        pairs = [found[address] for address in sorted(found)]
        pairs.insert(0, pairs.pop(definition.home_of(job.name, [store for _, store in pairs]) or 0))
        return [place for place, _ in pairs], [store for _, store in pairs]

    def _prepared(
        self,
        program: Program,
        places: Sequence[Place],
        stores: Sequence[Store],
        lease: Lease,
        on_change: str | None,
        on_error: Callable[[str], None],
        stop: Stop,
    ) -> Runner:
        job, session, addresses = self._job, self._session, list(map(address_of, stores))
        routes = {name: address_of(open_place(session, place)) for name, place in job.destinations.items()}
        sources = [(place, open_place(session, place)) for place in job.sources]
        check = key_check() * ("mask_hash" in job.script.lower())
        parts = definition.parts_of(job, [f"{place.url} {store.endpoint}" for place, store in sources], routes, check)
        home = state.job_folder(stores[0], job.name)
        earlier = definition.latest_definition(home)
        current = definition.defined(job, parts, addresses, earlier, on_change)
        period = Period(*current["period"])
        watchers = [
            Watcher(session.table(*place), period, job.poll_seconds, job.sweep_seconds, stop) for place in job.sources
        ]

        def shards_of(found: Mapping[str, Any]) -> list[Shard]:
            outputs = [state.output_folder(store, job.name, found["run"]) for store in stores]
            logs = state.shard_logs(folder := home / found["run"], found["shards"])
            return [
                Shard(n, log, folder / state.shard_name(n), outputs, [w.table for w in watchers])
                for n, log in enumerate(logs)
            ]

        if earlier and current != earlier:
            if current["run"] == earlier["run"]:
                changes.check_can_go_on(shards_of(earlier), earlier["destinations"] == addresses)
            else:
                tables = [session.table(place.url, {**place.options, "exclude": ()}) for place in job.sources]
                changes.check_can_start_over(shards_of(earlier), [Watcher(t, Period(), 1, 1, stop) for t in tables])
                for address in set(earlier["destinations"]) - set(addresses):
                    on_error(
                        f"{address} is no longer a destination, so its {job.name}-{earlier['run']}/ was not deleted."
                    )
        definition.adopt(job.name, current, stores)
        with contextlib.suppress(SourceError):
            known.remember(job.name, places[0], [*job.sources, *places])
        numbers = {name: addresses.index(address) for name, address in routes.items()}
        setup = Setup(
            job.name, current["run"], job.script, period, check, [_located(*pair) for pair in sources], places, numbers
        )
        schedule = {"poll_seconds": job.poll_seconds, "sweep_seconds": job.sweep_seconds}
        return Runner(setup, shards_of(current), watchers, lease, session, schedule, on_error, stop)


def _located(place: Place, store: Store) -> Place:
    """With its endpoint, for a machine whose own default is another."""
    return place._replace(options={**place.options, "endpoint_url": store.endpoint}) if store.endpoint else place
