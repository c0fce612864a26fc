"""A followed source's first listing: what is there to read, whether that is allowed, and what polling will cost."""

from __future__ import annotations

import dataclasses
import glob
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path

from logscan.access.forecast import Forecast
from logscan.access.router import Router
from logscan.access.tables import OpenTable, Table
from logscan.common.statistics import Traffic
from logscan.common.times import ALL_TIME
from logscan.common.usage import LIST, Usage, Use, billed_to
from logscan.engine.context import RunContext
from logscan.engine.follow.poller import Poller
from logscan.engine.incremental import JobSource
from logscan.engine.pruning import object_selector
from logscan.engine.reader_plan import ReaderPlan, stages_of
from logscan.plan.nodes import Gather
from logscan.prices.money import Money, rounded
from logscan.scanner.splits import Split
from logscan.storage import LogObject


def pollers_of(context: RunContext, seconds: float | None) -> Iterator[tuple[Table, Poller]]:
    """A poller for each source of the run's query. The run pays for their requests."""
    gather, tuning = context.query.plan, context.spec.tuning
    assert isinstance(gather, Gather)
    scan = stages_of(gather)[0]
    for part in context.spec.tables[scan.table].parts:
        # Local paths are polled together, since rotation moves a log from one to another.
        are_prefixes = any("://" in member and not member.startswith("file:") for member in part.members)
        for url in part.members if are_prefixes else [part.source]:
            table = dataclasses.replace(part, source=url, members=(), is_one_of_several=False)
            source = JobSource(table, scan.period, context.stop, context.statistics)
            source.diagnostics, store = context.diagnostics, source.store
            if part.is_one_of_several:
                context.budget.watch_one_of_several(store.place, part.account, part.max_cost)
            else:
                context.budget.watch(store.place)
            traffic = Traffic()  # Listing local files uses nothing that is counted.
            members = [] if are_prefixes else [part.sources.open(each, traffic, context.stop) for each in part.members]
            usual = tuning.remote_poll_seconds if store.is_remote else tuning.local_poll_seconds
            select = object_selector(gather, store, context.diagnostics)
            yield table, Poller(source, table.options, select, seconds or usual, members)


def first_objects(context: RunContext, poller: Poller) -> list[LogObject]:
    """Lists the source. One with no logs yet is waited for, unless even the folder above it is missing."""
    source = poller.watcher.source
    found = [each for each in poller.poll() if each.key not in poller.rotated.found]
    for store, error in poller.missing.items():
        if not (Path(store.root).parent.is_dir() or glob.has_magic(store.root)):
            raise error
    listed, statistics = source.statistics(), context.statistics.new()
    statistics.objects_listed, statistics.skipped = listed.objects_listed, listed.skipped
    for store in poller.missing or ([] if listed.objects_listed else [source.store]):
        context.diagnostics.note(f"There are no logs at {store.name} yet. Waiting for them.")
    return found


def in_range(table: OpenTable, plan: ReaderPlan, objects: Sequence[LogObject]) -> list[LogObject]:
    """The objects that remembered times and seek tables do not rule out."""
    if plan.request.period == ALL_TIME:
        return list(objects)
    splits = Router(plan, table, table.statistics.new()).splits(objects, uses_indexes=False)
    kept = {split.object.key for split in splits}
    return [each for each in objects if each.key in kept]


def admit(context: RunContext, backlog: Iterable[tuple[OpenTable, Sequence[LogObject]]]) -> None:
    """Refuses to start if reading what is there would pass a limit."""
    if not context.budget.is_limited:
        return
    forecasts = []
    for table, objects in backlog:
        forecasts.append(forecast := Forecast(table.fetcher, table.table.account))
        for found in objects:
            forecast.add(Split(0, found))
    context.budget.admit(forecasts)


def note_polling(context: RunContext, table: Table, poller: Poller) -> None:
    """Says what polling a remote source costs. Call it after the first listing, before anything is read."""
    source = poller.watcher.source
    if not source.store.is_remote:
        return
    requests = poller.watcher.requests_an_hour(max(1, source.statistics().requests))
    cost = context.spec.tariff.cost(billed_to(table.account, Usage({Use(LIST, source.store.place): requests})))
    price = Money(rounded(cost.items.get("requests", Decimal(0)), 4), cost.currency)
    costs = "" if cost.prices == "free" else f", which cost {price} at {cost.prices} prices"
    context.diagnostics.note(
        f"Polling {source.store.name} every {poller.seconds:g} s takes about {requests:,} requests an hour{costs}, "
        "besides reading what arrives. --poll changes that."
    )
