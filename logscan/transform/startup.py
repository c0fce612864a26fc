"""Readies a run: finds the job's state, takes the lease, and deals with any change to the job."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from logscan.api.session import Session
from logscan.catalog.state_folder import Folder, check_writes_are_conditional
from logscan.catalog.urls import holds, would_list
from logscan.common.channel import Stop
from logscan.common.errors import UsageError
from logscan.common.statistics import Traffic
from logscan.common.times import Period
from logscan.engine.incremental import JobSource, Watcher
from logscan.functions.masking import key_check
from logscan.storage import Store
from logscan.transform import changes, definition, registry
from logscan.transform.batch import open_place
from logscan.transform.definition import START_OVER
from logscan.transform.destination import Destination, address_of, partition_of
from logscan.transform.job import JobFile, Place
from logscan.transform.lease import Lease
from logscan.transform.meter import Meter
from logscan.transform.runner import Runner
from logscan.transform.shard import Shard
from logscan.transform.state import JobState, StateGone, job_folder
from logscan.transform.task import Setup


class Startup:
    """The opened sources and destinations of a job that is about to run."""

    def __init__(
        self, job: JobFile, rules: Sequence[str], session: Session, on_error: Callable[[str], None], meter: Meter
    ) -> None:
        self._meter = meter
        traffic = Traffic(meter.payer.new(), is_index=True)
        self._job = job
        self._rules = rules
        self._session = session
        self._on_error = on_error
        self._sources = [(place, open_place(session, place)) for place in job.sources]
        self._routes = {
            name: Destination(target, open_place(session, target.place, traffic), job.name)
            for name, target in job.destinations.items()
        }
        by_address = {each.address: each for each in self._routes.values()}
        self._destinations = [by_address[address] for address in sorted(by_address)]
        self._places = {each.store: each.target.place for each in self._destinations}
        """The places where the state may be. The one that the job names for it comes first."""
        if job.state:
            self._places = {open_place(session, job.state, traffic): job.state} | self._places

    def runner(self, on_change: str | None, repeats: str | None, stop: Stop) -> Runner:
        """A runner that holds the job's lease. The caller must run it, which releases the lease."""
        name, stores = self._job.name, list(self._places)
        self._check_destinations()
        found = definition.home_among(name, stores)
        if not found or on_change == START_OVER:  # A job that has run goes on, since earlier versions allowed this.
            self._check_sources_are_outside()
        home = found if found and not self._job.state else stores[0]
        has_pointer = not found and definition.has_pointer_among(name, stores)
        registration = registry.Registration(name, _located(self._places[home], home), self._all_places())
        if not found and on_change != START_OVER and self._has_run_before(home, registration, has_pointer):
            raise StateGone(name, home.name)
        for store in {address_of(store): store for store in stores}.values():
            check_writes_are_conditional(store)
        lease = Lease(job_folder(home, name) / "lease", name)
        try:
            with contextlib.ExitStack() as leaving:
                if found and address_of(found) != address_of(home):
                    old_lease = Lease(job_folder(found, name) / "lease", name)
                    leaving.callback(old_lease.release, {})
                state = self._state(found, home, on_change, registration, stop)
            return self._runner(state, home, lease, registration, repeats, stop)
        except BaseException:
            lease.release(lease.status)
            raise

    def _check_destinations(self) -> None:
        for each in self._destinations:
            key = each.key("0", 0, 1, partition_of(each.target.dated, 0)).removeprefix(Folder(each.store).key)
            for place, source in self._sources:
                if source.endpoint == each.store.endpoint and would_list(place.url, each.target.place.url, key):
                    raise UsageError(
                        f"The destination {each.target.place.url} is inside the source, "
                        "so the job would read its own output."
                    )

    def _check_sources_are_outside(self) -> None:
        for each in self._destinations:
            folder = f"{each.target.place.url}/{each.target.dated}"
            for place, source in self._sources:
                if source.endpoint == each.store.endpoint and holds(folder, place.url):
                    raise UsageError(
                        f"The source {place.url} is inside the destination {folder}, "
                        "which would then hold both its events and their output."
                    )

    def _has_run_before(self, home: Store, registration: registry.Registration, has_pointer: bool) -> bool:
        """Whether a job that has no state once had one.

        If all has expired, only this machine can tell. A folder that was removed was meant to go.
        """
        if has_pointer or (registration.was_there and home.exists()):
            return True
        return any(any(each.runs()) for each in self._destinations)

    def _state(
        self, found: Store | None, home: Store, on_change: str | None, registration: registry.Registration, stop: Stop
    ) -> JobState:
        """The job's state, saved in its home under the definition to run."""
        job, folder = self._job, job_folder(home, self._job.name)
        earlier = None
        try:
            earlier = found and JobState.load(job_folder(found, job.name), job.name, registration.aliases)
        except StateGone:
            if on_change != START_OVER:
                raise
        if earlier:
            # Records name destinations by their places in the definition's list.
            order = {address: number for number, address in enumerate(earlier.definition.destinations)}
            self._destinations.sort(key=lambda each: order.get(each.address, len(order)))
        addresses = [each.address for each in self._destinations]
        sources = [f"{place.url} {store.endpoint}" for place, store in self._sources]
        routes = {name: each.address for name, each in self._routes.items()}
        parts = definition.parts_of(job, sources, routes, self._key_check())
        current = definition.defined(job, parts, addresses, earlier.definition if earlier else None, on_change)
        if earlier and current != earlier.definition:
            self._check_change(earlier, current.run, addresses, registration, stop)
        if not earlier and on_change == START_OVER:
            current = replace(current, superseded=sorted({run for each in self._destinations for run in each.runs()}))
        is_same_run = earlier and earlier.definition.run == current.run
        state = JobState(folder, job.name, current, earlier.logs if earlier and is_same_run else ())
        state.save()
        definition.point_to_home(job.name, home, self._destinations)
        if found and address_of(found) != address_of(home):
            JobState.delete(job_folder(found, job.name))
        if current.superseded:
            self._delete_superseded(state)
        return state

    def _check_change(
        self, earlier: JobState, run: str, addresses: Sequence[str], registration: registry.Registration, stop: Stop
    ) -> None:
        job, before = self._job, earlier.definition
        if run == before.run:
            shards = [Shard(n, earlier, self._destinations, [], registration.aliases) for n in range(before.shards)]
            changes.check_can_go_on(shards, before.destinations == addresses)
            return
        tables = [self._session.table(url, {**options, "exclude": ()}, own) for url, options, own in job.sources]
        watchers = [Watcher(JobSource(table, Period(), stop, self._meter.payer), 1, 1) for table in tables]
        changes.check_can_start_over(earlier, watchers)
        kept = {address_of(each.store) for each in self._destinations}
        for address in {address.partition(" as ")[0] for address in before.destinations} - kept:
            self._on_error(
                f"{address} is no longer a destination, so its files of {job.name}-{before.run} were not deleted."
            )

    def _delete_superseded(self, state: JobState) -> None:
        """Deletes the output and records of runs that were started over. It may have been half done before."""
        for run in state.definition.superseded:
            for each in self._destinations:
                for file in list(each.files(run)):
                    each.store.delete(file.key)
            for path in (folder := state.folder / run).files():
                folder.delete(path)
        state.definition = replace(state.definition, superseded=[])

    def _runner(
        self,
        state: JobState,
        home: Store,
        lease: Lease,
        registration: registry.Registration,
        repeats: str | None,
        stop: Stop,
    ) -> Runner:
        job, addresses = self._job, [each.address for each in self._destinations]
        setup = Setup(
            name=job.name,
            run=state.definition.run,
            script=job.script,
            period=Period(*state.definition.period),
            key_check=self._key_check(),
            sources=[_located(place, store) for place, store in self._sources],
            home=_located(self._places[home], home),
            destinations=[
                each.target._replace(place=_located(each.target.place, each.store)) for each in self._destinations
            ],
            routes={name: addresses.index(each.address) for name, each in self._routes.items()},
            redact=job.redact,
            rules=self._rules,
        )
        return Runner(
            job,
            setup,
            state,
            self._destinations,
            lease,
            registration,
            self._session,
            repeats,
            self._on_error,
            stop,
            self._meter,
        )

    def _key_check(self) -> str:
        return key_check() if "mask_hash" in self._job.script.lower() else ""

    def _all_places(self) -> list[Place]:
        return [*self._job.sources, *self._places.values()]


def _located(place: Place, store: Store) -> Place:
    """The place with its endpoint stated, for a machine whose own default is another."""
    if not store.endpoint_url:
        return place
    return place._replace(options={**place.options, "endpoint_url": store.endpoint_url})
