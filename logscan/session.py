"""The entry points of the Python API."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self, Unpack

from logscan.engine.execution import Execution, Job
from logscan.engine.explanation import Explanation, explanation_outputs
from logscan.engine.field_census import FieldCensus
from logscan.errors import UsageError
from logscan.language import compile_statement
from logscan.options import AllOptions, ConnectOptions, ScanOptions, Settings, checked
from logscan.output.layout import Layout
from logscan.plan.expressions import Field, Form
from logscan.plan.nodes import Limit, Output, Query, Statement
from logscan.planner import plan_query
from logscan.result import Result
from logscan.scanner.sources import Sources
from logscan.times import duration_seconds

MAX_THREADS = 1024

Source = str | os.PathLike[str]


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
        s3 = {
            "endpoint_url": endpoint_url,
            "profile": profile,
            "anon": no_sign_request,
            "requester_pays": requester_pays,
        }
        self._sources = Sources({**(storage_options or {}), **{name: value for name, value in s3.items() if value}})

    def query(self, source: Source, statement: str, **options: Unpack[ScanOptions]) -> Result:
        """The statement's rows."""
        settings, compiled = _compiled(statement, options)
        return self._result(Execution, source, compiled, settings, Layout.of(compiled.query.outputs, compiled.is_table))

    def explain(
        self, source: Source, statement: str, *, analyze: bool = False, **options: Unpack[ScanOptions]
    ) -> Result:
        """A row for each stage: `place`, `stage` and `detail`.

        With `analyze` the query is run, and the rows also have `rows_in`, `rows_out` and `seconds`.
        """
        settings, compiled = _compiled(statement, options)
        return self._result(
            partial(Explanation, analyze=analyze), source, compiled, settings, Layout.of(explanation_outputs(analyze))
        )

    def histogram(
        self, source: Source, statement: str = "*", *, interval: str | int | None = None, **options: Unpack[ScanOptions]
    ) -> Result:
        """A row for each bucket of time: `from` and `to` in Unix seconds, and the `count` of events that it keeps."""
        from logscan.engine.histogram import Histogram, counts_by_second

        width = None if interval is None else checked("interval", duration_seconds(interval, "the interval"), 1)
        settings, compiled = _compiled(statement, options)
        counting = Statement(counts_by_second(compiled), notes=compiled.notes)
        return self._result(
            partial(Histogram, period=settings.period, width=width),
            source,
            counting,
            settings,
            Layout.of(Histogram.OUTPUTS),
        )

    def fields(self, source: Source, *, events: int | None = None, **options: Unpack[ScanOptions]) -> Result:
        """The source's fields, commonest first, from all its events or the first so many.

        Each row has `field`, `events` (how many have it), `percent` and `samples`.
        """
        settings, compiled = _compiled(
            "*", options if events is None else {**options, "lines": checked("events", events)}
        )
        return self._result(FieldCensus, source, compiled, settings, Layout.of(FieldCensus.OUTPUTS))

    def close(self) -> None:
        self._sources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _result(
        self, run: Callable[[Job], Execution], source: Source, statement: Statement, settings: Settings, layout: Layout
    ) -> Result:
        path = _path(source)

        def runner(query: Query) -> Callable[[], Execution]:
            return partial(
                run, Job(plan_query(query), path, self._sources, self._threads, settings.reading, statement.notes)
            )

        match statement.query.outputs:
            case [Output(name, Field(scan, Form.EVENT))] if layout.has_events:
                lines = Query(statement.query.plan, (Output(name, Field(scan, Form.LINE)),))
                return Result(runner(statement.query), layout, settings.allow_partial, lambda: runner(lines)())
        return Result(runner(statement.query), layout, settings.allow_partial)


def connect(**options: Unpack[ConnectOptions]) -> Session:
    """`threads` defaults to the usable cores. `storage_options` go to the source's fsspec filesystem."""
    return Session(**options)


def query(source: Source, statement: str, **options: Unpack[AllOptions]) -> Result:
    """`Session.query` in a session of its own. `source` is a URL, folder, file, glob, or `-` for standard input."""
    session, rest = _own_session(options)
    return session.query(source, statement, **rest)


def explain(source: Source, statement: str, *, analyze: bool = False, **options: Unpack[AllOptions]) -> Result:
    """`Session.explain` in a session of its own."""
    session, rest = _own_session(options)
    return session.explain(source, statement, analyze=analyze, **rest)


def histogram(
    source: Source, statement: str = "*", *, interval: str | int | None = None, **options: Unpack[AllOptions]
) -> Result:
    """`Session.histogram` in a session of its own."""
    session, rest = _own_session(options)
    return session.histogram(source, statement, interval=interval, **rest)


def fields(source: Source, *, events: int | None = None, **options: Unpack[AllOptions]) -> Result:
    """`Session.fields` in a session of its own."""
    session, rest = _own_session(options)
    return session.fields(source, events=events, **rest)


def _own_session(options: Mapping[str, Any]) -> tuple[Session, dict[str, Any]]:
    rest = dict(options)
    return Session(**{name: rest.pop(name) for name in ConnectOptions.__optional_keys__ & rest.keys()}), rest


def _compiled(text: str, options: ScanOptions) -> tuple[Settings, Statement]:
    settings = Settings.of(options)
    statement = compile_statement(text, settings.period, settings.reverse)
    if settings.offset or settings.lines is not None:
        page = Query(Limit(statement.query.plan, settings.offset, settings.lines), statement.query.outputs)
        statement = dataclasses.replace(statement, query=page)
    return settings, statement


def _path(source: Source) -> str:
    if not isinstance(source, str | os.PathLike) or not (path := os.fspath(source)) or "\0" in path:
        raise UsageError(f"The source must be a URL or a path, not {source!r}.")
    return path


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
