"""A session turns each call of the API into a job, and a result that runs it."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar, Unpack

from logscan.catalog import stores
from logscan.catalog.urls import canonical, root_of
from logscan.channel import Stop
from logscan.dialects import compile_in
from logscan.engine.bookkeeping import Heading, record
from logscan.engine.execution import Execution, Job
from logscan.engine.explanation import Explanation, explanation_outputs
from logscan.engine.field_census import FieldCensus
from logscan.engine.figures import layout_of
from logscan.engine.tables import Table
from logscan.errors import StatementError, UsageError
from logscan.language.shape import shape_of
from logscan.language.system_fields import with_system_fields
from logscan.options import JobOptions, ScanOptions, Settings, checked, given
from logscan.output.layout import Layout
from logscan.plan.command_types import TRANSFORMING
from logscan.plan.expressions import Field, Form
from logscan.plan.nodes import Limit, Output, Query, Scan, Statement, Values
from logscan.plan.tree import find_all
from logscan.planner import plan_query
from logscan.prices.price_list import anywhere
from logscan.report import Estimate
from logscan.result import Result
from logscan.scanner.sources import Sources
from logscan.scanner.storage import without_secrets
from logscan.times import duration_seconds

if TYPE_CHECKING:
    from logscan.engine.survey import Survey

MAX_THREADS = 1024

Source = str | os.PathLike[str]

_S3_OPTIONS = {
    "endpoint_url": "endpoint_url",
    "profile": "profile",
    "no_sign_request": "anon",
    "requester_pays": "requester_pays",
}
"""And s3fs's names for them."""


_RECORDED_OPTIONS = (
    *_S3_OPTIONS,
    "format",
    "time_field",
    "time_format",
    "tz",
    "exclude",
    "index_location",
    "prices",
    "in_region",
)
"""Those that an index of the source would have to be built and priced with."""

_NO_STATEMENT = Statement(Query(Values((), ()), ()))

E = TypeVar("E", bound=Execution)


class _Request(NamedTuple):
    table: Table
    settings: Settings
    options: Mapping[str, Any]
    store: str | None
    notes: tuple[str, ...]
    heading: Heading


class Session:
    """Settings and connections that several queries share. Threads may share one too.

    Each method checks its statement at once, and reads the source when the result is first used.
    """

    def __init__(
        self,
        threads: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
        *,
        scheduler: Any = None,
        affinity: bool = True,
        endpoint_url: str | None = None,
        profile: str | None = None,
        no_sign_request: bool = False,
        requester_pays: bool = False,
    ) -> None:
        self.threads = _usable_cores() if threads is None else checked("threads", threads, 1, MAX_THREADS)
        self.cluster = None
        if scheduler is not None:
            from logscan.engine.cluster.connection import Cluster

            self.cluster = Cluster(scheduler, affinity)
        self._storage_options = dict(storage_options or {})
        s3 = endpoint_url, profile, no_sign_request, requester_pays
        self._s3_options = {name: value for name, value in zip(_S3_OPTIONS, s3, strict=True) if value}
        self._connections: dict[str, Sources] = {}
        self._joinable: Collection[str] | None = None
        self._stop: Stop | None = None

    def branch(self, stores: Collection[str]) -> Branch:
        """A session on these connections for one request, whose statements can name no file and only these stores."""
        return Branch(self, stores)

    def query(self, source: Source, statement: str, **options: Unpack[ScanOptions]) -> Result:
        """The statement's rows."""
        request, compiled = self._compiled("query", source, statement, options)
        is_chart = any(command.type == TRANSFORMING for command in compiled.commands)
        if options.get("system_fields") and not is_chart:
            compiled = compiled.changed(with_system_fields)
        return self._result(
            Execution, request, compiled, Layout.of(compiled.query.outputs, compiled.is_table, is_chart)
        )

    def estimate(self, source: Source, statement: str, **options: Unpack[ScanOptions]) -> Estimate:
        """What the query would read and cost. It lists the source at once, and reads at most a small sample."""
        from logscan.engine.estimation import Estimation

        request, compiled = self._compiled("estimate", source, statement, options)
        return _run(Estimation(self._job_of(request, compiled))).estimate

    def explain(
        self, source: Source, statement: str, *, analyze: bool = False, **options: Unpack[ScanOptions]
    ) -> Result:
        """A row for each stage: `place`, `stage` and `detail`.

        With `analyze` the query is run, and the rows also have `rows_in`, `rows_out` and `seconds`.
        """
        request, compiled = self._compiled("explain", source, statement, options)
        return self._result(
            partial(Explanation, analyze=analyze), request, compiled, Layout.of(explanation_outputs(analyze))
        )

    def histogram(
        self, source: Source, statement: str = "*", *, interval: str | int | None = None, **options: Unpack[ScanOptions]
    ) -> Result:
        """A row for each bucket of time: `from` and `to` in Unix seconds, and the `count` of events that it keeps."""
        from logscan.engine.histogram import Histogram, counts_by_second

        width = None if interval is None else checked("interval", duration_seconds(interval, "the interval"), 1)
        request, compiled = self._compiled("histogram", source, statement, options)
        counting = compiled.changed(counts_by_second)
        return self._result(
            partial(Histogram, period=request.settings.period, width=width),
            request,
            counting,
            Layout.of(Histogram.OUTPUTS),
        )

    def fields(self, source: Source, *, events: int | None = None, **options: Unpack[ScanOptions]) -> Result:
        """The source's fields, commonest first, from all its events or the first so many.

        Each row has `field`, `events` (how many have it), `percent` and `samples`.
        """
        request, compiled = self._compiled(
            "fields",
            source,
            "*",
            {**options, "dialect": None, **({} if events is None else {"lines": checked("events", events)})},
        )
        return self._result(FieldCensus, request, compiled, Layout.of(FieldCensus.OUTPUTS))

    def ingest(self, source: Source, destination: Source, **options: Unpack[JobOptions]) -> Result:
        """Packs the source's new events into row blocks, at once. The one row says how much was added."""
        return _done(self.prepare_ingest(source, destination, **options))

    def prepare_ingest(self, source: Source, destination: Source, **options: Unpack[JobOptions]) -> Result:
        """`ingest`, which starts when its result is first used, so that it can be watched or cancelled."""
        from logscan.engine.ingest import Ingest

        path_of(destination, "destination")
        target = self._request("", destination, {}).table
        if target.source == "-" or root_of(target.source) != canonical(target.source).rstrip("/"):
            raise UsageError("The destination must be a folder or a prefix, with no wildcard, placeholder or password.")
        return self._job(
            "ingest", partial(Ingest, destination=target), Ingest.COLUMNS, source, {**options, "cache": False}
        )

    def build_index(
        self,
        source: Source,
        fields: str | Sequence[str] = (),
        *,
        full_text: bool = False,
        **options: Unpack[JobOptions],
    ) -> Result:
        """Adds these fields to the source's index and brings it up to date, at once. The one row gives its size."""
        return _done(self.prepare_index(source, fields, full_text=full_text, **options))

    def prepare_index(
        self,
        source: Source,
        fields: str | Sequence[str] = (),
        *,
        full_text: bool = False,
        **options: Unpack[JobOptions],
    ) -> Result:
        """`build_index`, which starts when its result is first used."""
        from logscan.engine.indexing import IndexBuild, checked_coverage

        run = partial(IndexBuild, coverage=checked_coverage(fields, full_text))
        return self._job("index build", run, IndexBuild.COLUMNS, source, {**options, "cache": False})

    def index_status(self, source: Source, **options: Unpack[JobOptions]) -> Result:
        """One row: how much of the source its indexes cover, how much is stale, and their size."""
        from logscan.engine.indexing import IndexStatus

        return self._job("index status", IndexStatus, IndexStatus.COLUMNS, source, options)

    def drop_index(self, source: Source, fields: str | Sequence[str] = (), **options: Unpack[JobOptions]) -> Result:
        """Deletes the source's index, or just these fields of it, at once and from a shared location too."""
        from logscan.engine.indexing import IndexDrop, checked_coverage

        run = partial(IndexDrop, fields=checked_coverage(fields, False) if fields else None)
        return _done(self._job("index drop", run, IndexDrop.COLUMNS, source, options))

    def survey(
        self, source: Source, fields: Sequence[str] = (), *, times: bool = False, **options: Unpack[JobOptions]
    ) -> Survey:
        """The source's size, and what an index of these fields would take, from a sample. For `logscan.cost`."""
        from logscan.engine.survey import Surveying

        job = self._job_of(self._job_request("survey", source, {**options, "cache": False}), _NO_STATEMENT)
        return _run(Surveying(job, fields, times)).survey

    def table(self, url: str, options: Mapping[str, Any]) -> Table:
        """How the session reaches a place that is no store's name. For `logscan.transform`."""
        return self._request("", url, options).table

    def close(self) -> None:
        self._connections = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _request(self, command: str, source: Source, options: Mapping[str, Any], is_joined: bool = False) -> _Request:
        """What is given overrides a store's own options, unless the store is only joined to the source."""
        path, notes = path_of(source), []
        store = stores.named(path) if isinstance(source, str) else None
        if store and not is_joined and os.path.lexists(path) and canonical(path) != store.url:
            notes.append(f"{path} was taken as the store of that name. For the file or folder, write ./{path}.")
        path, own = (store.url, store.options) if store else (path, {})
        merged = {**self._s3_options, **own} if is_joined else {**own, **self._s3_options, **options}
        s3 = {_S3_OPTIONS[name]: value for name, value in merged.items() if name in _S3_OPTIONS}
        sources = self._connections.setdefault(repr(sorted(s3.items())), Sources(self._storage_options | s3))
        settings = Settings.of(merged)
        table = Table(path, sources, settings.reading, not stores.forbid_disk_cache(path), settings.index_location)
        url = path if path == "-" else without_secrets(canonical(path))
        told = {**self._s3_options, **options}
        kept = {name: _recorded(told[name]) for name in _RECORDED_OPTIONS if name in told}
        kept |= {"prices": anywhere(kept["prices"])} if "prices" in kept else {}
        heading = Heading(command, store.name if store else url, url, kept, {})
        return _Request(table, settings, options, store.name if store else None, tuple(notes), heading)

    def _compiled(
        self, command: str, source: Source, text: str, options: Mapping[str, Any]
    ) -> tuple[_Request, Statement]:
        request = self._request(command, source, given(options, ScanOptions.__optional_keys__))
        settings = request.settings
        try:
            names = stores.names() if self._joinable is None else self._joinable
            told = request.options if self._joinable is None else {**request.options, "lookups": ""}
            statement = compile_in(told, text, settings, request.store, names)
        except StatementError:
            record(request.heading, None)  # Without its text, in which literals cannot be told from the rest.
            raise
        request = request._replace(
            heading=request.heading._replace(shape=lambda names: statement.shape or shape_of(text, names))
        )
        if settings.offset or settings.lines is not None:
            return request, statement.changed(
                lambda s: Query(Limit(s.query.plan, settings.offset, settings.lines), s.query.outputs)
            )
        return request, statement

    def _job(
        self,
        command: str,
        run: Callable[[Job], Execution],
        columns: Mapping[str, type],
        source: Source,
        options: Mapping[str, Any],
    ) -> Result:
        return self._result(run, self._job_request(command, source, options), _NO_STATEMENT, layout_of(columns))

    def _job_request(self, command: str, source: Source, options: Mapping[str, Any]) -> _Request:
        """A store's cap on scans is for queries. A job has to read everything."""
        return self._request(command, source, given(options, JobOptions.__optional_keys__) | {"max_scan": "none"})

    def _result(
        self, run: Callable[[Job], Execution], request: _Request, statement: Statement, layout: Layout
    ) -> Result:
        allow_partial, job = request.settings.allow_partial, self._job_of(request, statement)
        match statement.query.outputs:
            case [Output(name, Field(scan, Form.EVENT))] if layout.has_events:
                lines = Query(statement.query.plan, (Output(name, Field(scan, Form.LINE)),))
                return Result(
                    partial(run, job),
                    layout,
                    allow_partial,
                    statement.query,
                    lambda: run(dataclasses.replace(job, query=plan_query(lines, bool(self.cluster)))),
                )
        return Result(partial(run, job), layout, allow_partial, statement.query)

    def _job_of(self, request: _Request, statement: Statement) -> Job:
        names = sorted({scan.table for scan in find_all(statement.query, Scan)} - {""})
        joined = {name: self._request("", name, {}, is_joined=True) for name in names}
        heading = request.heading._replace(joined={name: each.heading.source for name, each in joined.items()})
        return Job(
            plan_query(statement.query, bool(self.cluster)),
            {"": request.table} | {name: each.table for name, each in joined.items()},
            self.threads,
            request.notes + statement.notes,
            uses_caches=request.options.get("cache", True),
            uses_indexes=request.options.get("index", True) and statement.uses_indexes,
            tariff=request.settings.tariff,
            limits=request.settings.limits,
            cluster=self.cluster,
            subsearch=statement.subsearch,
            commands=statement.commands,
            on_end=partial(record, heading),
            stop=self._stop,
        )


class Branch(Session):
    def __init__(self, trunk: Session, stores: Collection[str]) -> None:
        vars(self).update(vars(trunk))
        self._joinable = stores
        self._stop = self._own_stop = Stop()

    def cancel(self) -> None:
        """Stops all that it runs or will run, from any thread."""
        self._own_stop.set()


def _recorded(value: Any) -> Any:
    return without_secrets(os.fspath(value)) if isinstance(value, str | os.PathLike) else value


def _run(execution: E) -> E:
    for _ in execution.batches():
        pass
    return execution


def _done(result: Result) -> Result:
    result.to_arrow()
    return result


def path_of(source: Source, role: str = "source") -> str:
    if not isinstance(source, str | os.PathLike) or not (path := os.fspath(source)) or "\0" in path:
        raise UsageError(f"The {role} must be a URL or a path, not {source!r}.")
    return path


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
