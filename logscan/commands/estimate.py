"""`estimate`: what a query would read and cost, from listings, tables of contents and a small sample."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from logscan.access.forecast import Forecast
from logscan.access.interface import Route
from logscan.common.errors import UsageError
from logscan.common.report import Estimate
from logscan.common.usage import REQUESTS, SCANNED, STORED, total
from logscan.engine.context import RunContext
from logscan.engine.reporting import mode_of
from logscan.engine.scan_pass import ScanPass
from logscan.engine.table_pass import passes_of
from logscan.schema_infer.fields import inferred_schema

_ARCHIVE_CLASSES = ("GLACIER", "DEEP_ARCHIVE")


def estimate(context: RunContext) -> Estimate:
    """The context must be that of a dry run."""
    forecasts = [_forecast(context, source) for scan in passes_of(context) for source in scan.sources]
    statistics = context.statistics.total()
    usage = statistics.usage  # The query lists too, and reads the same tables of contents.
    index_reads = {read: forecast.account for forecast in forecasts for read in forecast.index_reads}
    for (store, file, start, end), account in index_reads.items():
        read = store.use_of_reading(file, end - start)
        usage.update({use._replace(is_index=True, account=account): n for use, n in read.items()})
    for forecast in forecasts:
        statistics.add(forecast.statistics)
        usage += forecast.sampled()
    scanned = usage[SCANNED] - statistics.bytes_materialised
    own = context.statistics.total()
    return Estimate(
        mode=mode_of(statistics, scanned),
        notes=[*context.spec.notes, *context.diagnostics.findings().notes],
        schema=inferred_schema(context.query),
        objects_listed=statistics.objects_listed,
        objects_skipped=statistics.skipped.total(),
        objects_read=len(statistics.read),
        objects_cached=len(statistics.cached),
        objects_indexed=len(statistics.indexed),
        blocks_skipped=statistics.blocks_skipped.total(),
        requests=total(usage, *REQUESTS),
        bytes_fetched=total(usage, STORED, is_index=False),
        index_bytes_fetched=total(usage, STORED, is_index=True),
        bytes_scanned=scanned,
        bytes_materialised=statistics.bytes_materialised,
        bytes_skipped=statistics.bytes_skipped,
        cost=context.spec.tariff.cost(usage),
        is_sampled=any(forecast.unknown.stored for forecast in forecasts),
        is_upper_bound=any(forecast.is_upper_bound for forecast in forecasts),
        bytes_sampled=own.bytes_fetched - statistics.bytes_fetched,
        own_cost=context.spec.tariff.without_minimum().cost(own.usage),
    )


def _forecast(context: RunContext, scan: ScanPass) -> Forecast:
    forecast, spec = Forecast(scan.table.fetcher, scan.table.table.account), context.spec
    # What the workers' caches hold is not known here.
    forecast.is_upper_bound = scan.gather.may_stop_early or bool(spec.cluster and spec.uses_caches)
    for access, routes in itertools.groupby(_checked_routes(context, scan), lambda route: route.access):
        access.estimate((route.split for route in routes), forecast)
    return forecast


def _checked_routes(context: RunContext, scan: ScanPass) -> Iterator[Route]:
    for route in scan.routes(context.stop):
        if route.split.object.is_stream:
            raise UsageError("A pipe has no size to estimate from.")
        if any(part.object.storage_class in _ARCHIVE_CLASSES for part in route.split.parts):
            context.diagnostics.note("Some objects are archived, and can be read only if they have been restored.")
        yield route
