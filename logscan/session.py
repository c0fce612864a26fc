"""A session turns each call of the API into a job, and a result that runs it."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self, Unpack

from logscan.catalog import stores
from logscan.catalog.urls import canonical, root_of
from logscan.engine.execution import Execution, Job
from logscan.engine.explanation import Explanation, explanation_outputs
from logscan.engine.field_census import FieldCensus
from logscan.engine.figures import layout_of
from logscan.engine.tables import Table
from logscan.errors import UsageError
from logscan.language import compile_statement
from logscan.options import JobOptions, ScanOptions, Settings, checked, given
from logscan.output.layout import Layout
from logscan.plan.expressions import Field, Form
from logscan.plan.nodes import Limit, Output, Query, Scan, Statement, Values
from logscan.plan.tree import find_all
from logscan.planner import plan_query
from logscan.result import Result
from logscan.scanner.sources import Sources
from logscan.times import duration_seconds

MAX_THREADS = 1024

Source = str | os.PathLike[str]

_S3_OPTIONS = {
    "endpoint_url": "endpoint_url",
    "profile": "profile",
    "no_sign_request": "anon",
    "requester_pays": "requester_pays",
}
"""And s3fs's names for them."""


class _Request(NamedTuple):
    table: Table
    settings: Settings
    options: Mapping[str, Any]
    store: str | None
    notes: tuple[str, ...]


class Session:
    """Settings and connections that several queries share. Threads may share one too.

    Each method checks its statement at once, and reads the source when the result is first used.
    """

    def __init__(
        self,
        threads: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
        *,
        endpoint_url: str | None = None,
        profile: str | None = None,
        no_sign_request: bool = False,
        requester_pays: bool = False,
    ) -> None:
        self._threads = _usable_cores() if threads is None else checked("threads", threads, 1, MAX_THREADS)
        self._storage_options = dict(storage_options or {})
        s3 = endpoint_url, profile, no_sign_request, requester_pays
        self._s3_options = {name: value for name, value in zip(_S3_OPTIONS, s3, strict=True) if value}
        self._connections: dict[str, Sources] = {}

    def query(self, source: Source, statement: str, **options: Unpack[ScanOptions]) -> Result:
        """The statement's rows."""
        request, compiled = self._compiled(source, statement, options)
        return self._result(Execution, request, compiled, Layout.of(compiled.query.outputs, compiled.is_table))

    def explain(
        self, source: Source, statement: str, *, analyze: bool = False, **options: Unpack[ScanOptions]
    ) -> Result:
        """A row for each stage: `place`, `stage` and `detail`.

        With `analyze` the query is run, and the rows also have `rows_in`, `rows_out` and `seconds`.
        """
        request, compiled = self._compiled(source, statement, options)
        return self._result(
            partial(Explanation, analyze=analyze), request, compiled, Layout.of(explanation_outputs(analyze))
        )

    def histogram(
        self, source: Source, statement: str = "*", *, interval: str | int | None = None, **options: Unpack[ScanOptions]
    ) -> Result:
        """A row for each bucket of time: `from` and `to` in Unix seconds, and the `count` of events that it keeps."""
        from logscan.engine.histogram import Histogram, counts_by_second

        width = None if interval is None else checked("interval", duration_seconds(interval, "the interval"), 1)
        request, compiled = self._compiled(source, statement, options)
        counting = dataclasses.replace(compiled, query=counts_by_second(compiled))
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
            source, "*", options if events is None else {**options, "lines": checked("events", events)}
        )
        return self._result(FieldCensus, request, compiled, Layout.of(FieldCensus.OUTPUTS))

    def ingest(self, source: Source, destination: Source, **options: Unpack[JobOptions]) -> Result:
        """Packs the source's new events into row blocks, at once. The one row says how much was added."""
        return _done(self.prepare_ingest(source, destination, **options))

    def prepare_ingest(self, source: Source, destination: Source, **options: Unpack[JobOptions]) -> Result:
        """`ingest`, which starts when its result is first used, so that it can be watched or cancelled."""
        from logscan.engine.ingest import Ingest

        path_of(destination, "destination")
        target = self._request(destination, {}).table
        if target.source == "-" or root_of(target.source) != canonical(target.source).rstrip("/"):
            raise UsageError("The destination must be a folder or a prefix, with no wildcard, placeholder or password.")
        return self._job(partial(Ingest, destination=target), Ingest.COLUMNS, source, {**options, "cache": False})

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
        return self._job(run, IndexBuild.COLUMNS, source, {**options, "cache": False})

    def index_status(self, source: Source, **options: Unpack[JobOptions]) -> Result:
        """One row: how much of the source its indexes cover, how much is stale, and their size."""
        from logscan.engine.indexing import IndexStatus

        return self._job(IndexStatus, IndexStatus.COLUMNS, source, options)

    def drop_index(self, source: Source, **options: Unpack[JobOptions]) -> Result:
        """Deletes the source's index at once, from a shared location too."""
        from logscan.engine.indexing import IndexDrop

        return _done(self._job(IndexDrop, IndexDrop.COLUMNS, source, options))

    def close(self) -> None:
        self._connections = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _request(self, source: Source, options: Mapping[str, Any], is_joined: bool = False) -> _Request:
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
        return _Request(table, settings, options, store.name if store else None, tuple(notes))

    def _compiled(self, source: Source, text: str, options: Mapping[str, Any]) -> tuple[_Request, Statement]:
        request = self._request(source, given(options, ScanOptions.__optional_keys__))
        settings = request.settings
        tables = {name: "" if name == request.store else name for name in stores.names()}
        statement = compile_statement(text, settings.period, settings.reverse, tables)
        if settings.offset or settings.lines is not None:
            page = Query(Limit(statement.query.plan, settings.offset, settings.lines), statement.query.outputs)
            statement = dataclasses.replace(statement, query=page)
        return request, statement

    def _job(
        self, run: Callable[[Job], Execution], columns: Mapping[str, type], source: Source, options: Mapping[str, Any]
    ) -> Result:
        request = self._request(source, given(options, JobOptions.__optional_keys__))
        return self._result(run, request, Statement(Query(Values((), ()), ())), layout_of(columns))

    def _result(
        self, run: Callable[[Job], Execution], request: _Request, statement: Statement, layout: Layout
    ) -> Result:
        joined = {scan.table for scan in find_all(statement.query, Scan)} - {""}
        tables = {"": request.table} | {name: self._request(name, {}, is_joined=True).table for name in joined}
        settings, notes = request.settings, request.notes + statement.notes
        uses_caches = request.options.get("cache", True)
        uses_indexes = request.options.get("index", True) and statement.uses_indexes

        def runner(query: Query) -> Callable[[], Execution]:
            return partial(run, Job(plan_query(query), tables, self._threads, notes, uses_caches, uses_indexes))

        match statement.query.outputs:
            case [Output(name, Field(scan, Form.EVENT))] if layout.has_events:
                lines = Query(statement.query.plan, (Output(name, Field(scan, Form.LINE)),))
                return Result(runner(statement.query), layout, settings.allow_partial, lambda: runner(lines)())
        return Result(runner(statement.query), layout, settings.allow_partial)


def _done(result: Result) -> Result:
    result.to_arrow()
    return result


def path_of(source: Source, role: str = "source") -> str:
    if not isinstance(source, str | os.PathLike) or not (path := os.fspath(source)) or "\0" in path:
        raise UsageError(f"The {role} must be a URL or a path, not {source!r}.")
    return path


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
