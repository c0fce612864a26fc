"""The entry points of the Python API."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Self, TypedDict, Unpack

from logscan.engine.execution import Execution
from logscan.engine.field_census import FieldCensus
from logscan.errors import UsageError
from logscan.language import compile_statement
from logscan.plan.nodes import Limit, Query
from logscan.planner import plan_query
from logscan.result import Result
from logscan.scanner.sources import Sources

MAX_THREADS = 1024

Source = str | os.PathLike[str]


class ConnectOptions(TypedDict, total=False):
    threads: int | None
    storage_options: Mapping[str, Any] | None
    endpoint_url: str | None
    profile: str | None
    no_sign_request: bool
    requester_pays: bool


class Session:
    """Settings and connections that several queries share. Threads may share one too."""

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
        self._threads = _usable_cores() if threads is None else _checked("threads", threads, 1, MAX_THREADS)
        s3 = {
            "endpoint_url": endpoint_url,
            "profile": profile,
            "anon": no_sign_request,
            "requester_pays": requester_pays,
        }
        self._sources = Sources({**(storage_options or {}), **{name: value for name, value in s3.items() if value}})

    def query(
        self, source: Source, statement: str, *, offset: int = 0, lines: int | None = None, allow_partial: bool = False
    ) -> Result:
        """Checks the statement now, and reads the source when the result is first used.

        `offset` and `lines` take a page of the statement's rows. With `allow_partial`, objects that cannot be read
        are only listed in the report; without it they raise IncompleteResult.
        """
        query, path = _planned(statement, offset, lines), _path(source)
        return Result(lambda: Execution(query, path, self._sources, self._threads), query.outputs, allow_partial)

    def fields(self, source: Source, *, events: int | None = None, allow_partial: bool = False) -> Result:
        """The source's fields, commonest first, from all its events or the first so many.

        Each row has `field`, `events` (how many have it), `percent` and `samples`.
        """
        query, path = _planned("select *", 0, None if events is None else _checked("events", events)), _path(source)
        return Result(
            lambda: FieldCensus(query, path, self._sources, self._threads), FieldCensus.OUTPUTS, allow_partial
        )

    def close(self) -> None:
        self._sources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(**options: Unpack[ConnectOptions]) -> Session:
    """`threads` defaults to the usable cores. `storage_options` go to the source's fsspec filesystem."""
    return Session(**options)


def query(
    source: Source,
    statement: str,
    *,
    offset: int = 0,
    lines: int | None = None,
    allow_partial: bool = False,
    **options: Unpack[ConnectOptions],
) -> Result:
    """`Session.query` in a session of its own. `source` is a URL, folder, file, glob, or `-` for standard input."""
    return Session(**options).query(source, statement, offset=offset, lines=lines, allow_partial=allow_partial)


def fields(
    source: Source, *, events: int | None = None, allow_partial: bool = False, **options: Unpack[ConnectOptions]
) -> Result:
    """`Session.fields` in a session of its own."""
    return Session(**options).fields(source, events=events, allow_partial=allow_partial)


def _planned(statement: str, offset: int, lines: int | None) -> Query:
    query = compile_statement(statement)
    if offset or lines is not None:
        page = Limit(query.plan, _checked("offset", offset), None if lines is None else _checked("lines", lines))
        query = Query(page, query.outputs)
    return plan_query(query)


def _path(source: Source) -> str:
    if not isinstance(source, str | os.PathLike) or not (path := os.fspath(source)) or "\0" in path:
        raise UsageError(f"The source must be a URL or a path, not {source!r}.")
    return path


def _checked(name: str, value: int, least: int = 0, most: int = 10**18) -> int:
    if type(value) is not int or not least <= value <= most:
        raise UsageError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return value


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
