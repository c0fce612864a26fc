"""What the server may read, and the running of requests on it: a few at a time, and none for too long."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from starlette.requests import Request

import logscan
from logscan.api.options import READING_OPTIONS, ScanOptions, Settings, given
from logscan.api.request import Source, path_of
from logscan.api.session import Branch
from logscan.catalog import stores
from logscan.catalog.urls import canonical
from logscan.common.channel import Cancelled
from logscan.common.errors import UsageError, did_you_mean
from logscan.console.errors import HttpError
from logscan.storage.local import is_pipe

OWN_NAME = "log"
"""The name under which the command's SOURCE is served."""
TICK_SECONDS = 0.2

_BUSY = "The server is busy with other queries. Try again in a moment."
_FOLLOWING_ENOUGH = "The server is following as many searches as it can. Stop one, and try again."
_OF_THE_SOURCE = (*READING_OPTIONS, "index_location")

T = TypeVar("T")
R = TypeVar("R", bound=logscan.Result)
Answer = dict[str, Any]


def served_sources(source: Source | None, names: Sequence[str]) -> dict[str, Source]:
    """The sources to serve, by name. With neither a source nor names, they are all the stores."""
    known = stores.names()
    for name in names:
        if name.lower() not in known:
            raise UsageError(f"There is no store {name}.{did_you_mean(name, known)}")
    if source is None and not names:
        names = known
    served: dict[str, Source] = {name.lower(): name.lower() for name in names}
    if source is None:
        if not served:
            raise UsageError("There is nothing to serve. Give a SOURCE, or name one with `logscan store add`.")
        return served
    if is_pipe(path := path_of(source)):
        raise UsageError("A pipe can be read only once, so it cannot be served.")
    if isinstance(source, str) and source.lower() in known:
        return {OWN_NAME: source.lower(), **served}
    if "://" not in (url := canonical(path)) and not (os.path.exists(url) or set(url) & set("*?[{")):
        raise UsageError(f"There is no file, folder or store {path}.")
    return {OWN_NAME: url if "://" in url else Path(url), **served}


@dataclass
class RunningRequest(Generic[T]):
    """The state of one HTTP request's task: a branch of the session for its queries, and in the end its answer."""

    session: Branch
    result: logscan.Result | None = None
    answer: T | None = None
    early: list[T] = field(default_factory=list)
    """Parts of the answer that are ready ahead of it."""

    def watch(self, result: R) -> R:
        """Makes this the result whose progress is reported, and returns it."""
        self.result = result
        return result


class QuerySlots:
    """Runs requests' tasks on a fixed number of threads, which it owns.

    Each task gets a branch of the session. That is cancelled when the request ends, its client leaves, its time is up
    or `is_closing` is set. Tasks with no end have no time limit, and threads of their own, so no query waits for them.
    """

    def __init__(
        self,
        session: logscan.Session,
        sources: Mapping[str, Source],
        options: Mapping[str, Any],
        *,
        is_whole_catalog: bool,
        max_queries: int,
        timeout: int,
    ) -> None:
        self.sources = sources
        self.is_whole_catalog = is_whole_catalog
        self.is_closing = False
        self._session = session
        self._options = given(options, ScanOptions.__optional_keys__)
        self._store_names = [source for source in sources.values() if isinstance(source, str) and "://" not in source]
        self._pool = ThreadPoolExecutor(max_queries, "logscan-request")
        self._endless_pool = ThreadPoolExecutor(max_queries, "logscan-follow")
        self._timeout = timeout
        Settings.of(self._options)

    def source(self, name: str) -> tuple[Source, dict[str, Any]]:
        """The source that is served under a name, and the options for it."""
        source = self.sources.get(name.lower())
        # The name of a store that has been removed would be taken for a path.
        if source is None or (source in self._store_names and source not in stores.names()):
            raise HttpError(404, "LogStoreNotExist", f"This server has no store {name[:100]}.")
        options = {k: v for k, v in self._options.items() if name.lower() == OWN_NAME or k not in _OF_THE_SOURCE}
        return source, options | {"allow_partial": True}

    async def answer(self, request: Request, task: Callable[[RunningRequest[T]], T]) -> T:
        """Runs a task, and returns its answer."""
        async for running in self.updates(request, task):
            answer = running.answer
        assert answer is not None
        return answer

    async def updates(
        self, request: Request, task: Callable[[RunningRequest[T]], T], is_endless: bool = False
    ) -> AsyncGenerator[RunningRequest[T]]:
        """Runs a task, and gives its state now and then, and last with its answer. Closing this cancels it."""
        running = RunningRequest[T](
            self._session.branch([name for name in self._store_names if name in stores.names()])
        )
        submitted = (self._endless_pool if is_endless else self._pool).submit(task, running)
        future, since, has_started = asyncio.wrap_future(submitted), time.monotonic(), False
        try:
            while not (await asyncio.wait([future], timeout=TICK_SECONDS))[0]:
                if submitted.running() and not has_started:
                    since, has_started = time.monotonic(), True
                if self.is_closing or await request.is_disconnected():
                    raise Cancelled
                if (
                    not has_started
                    and time.monotonic() > since + self._session.tuning.queue_seconds
                    and submitted.cancel()
                ):
                    raise HttpError(503, "ServerBusy", _FOLLOWING_ENOUGH if is_endless else _BUSY)
                if has_started and not is_endless and time.monotonic() > since + self._timeout:
                    message = f"The query was stopped after {self._timeout} s. Narrow it, or raise --timeout."
                    raise HttpError(400, "QueryTimeExceeded", message)
                if has_started:
                    yield running
            running.answer = future.result()
            yield running
        finally:
            future.cancel()
            running.session.cancel()
