"""The API's calls that read logs, on settings and connections that they share."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack

from logscan.access.tables import Table
from logscan.api.format_check import FormatCheck, check_of, layout_named
from logscan.api.options import (
    CommandOptions,
    IngestOptions,
    OneOrMore,
    RangeOptions,
    ScanOptions,
    checked,
    checked_repeats,
)
from logscan.api.request import NO_STATEMENT, Preparer, Request, Source, path_of
from logscan.api.result import Result
from logscan.api.rows import result_of_rows
from logscan.catalog.urls import canonical, root_of
from logscan.commands.figures import layout_of
from logscan.common.channel import Stop
from logscan.common.errors import UsageError
from logscan.common.report import Estimate
from logscan.common.times import duration_seconds
from logscan.common.tuning import USUAL, Tuning
from logscan.engine.coordinator import run_query
from logscan.language.system_fields import with_text_fields
from logscan.output.layout import Layout
from logscan.plan.nodes import Statement

if TYPE_CHECKING:
    from logscan.api.search import SearchResult
    from logscan.commands.survey import Survey

MAX_THREADS = 1024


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
        addressing_style: str | None = None,
        profile: str | None = None,
        no_sign_request: bool = False,
        requester_pays: bool = False,
        tuning: Tuning = USUAL,
    ) -> None:
        self.tuning = tuning
        self.threads = _usable_cores() if threads is None else checked("threads", threads, 1, MAX_THREADS)
        self.cluster = None
        if scheduler is not None:
            from logscan.engine.cluster.connection import Cluster

            self.cluster = Cluster(scheduler, affinity)
        s3 = {
            "endpoint_url": endpoint_url,
            "addressing_style": addressing_style,
            "profile": profile,
            "no_sign_request": no_sign_request,
            "requester_pays": requester_pays,
        }
        told = {name: value for name, value in s3.items() if value}
        self._prepare = Preparer(self.threads, self.cluster, dict(storage_options or {}), told, tuning)

    def branch(self, stores: Collection[str]) -> Branch:
        """A session on these connections for one request, whose statements can name no file and only these stores."""
        return Branch(self, stores)

    def query(self, source: OneOrMore, statement: str = "*", **options: Unpack[ScanOptions]) -> Result:
        """The statement's rows."""
        request, compiled = self._compiled("query", source, statement, options)
        return result_of_rows(self._prepare, run_query, request, compiled)

    def _compiled(self, command: str, source: Any, text: str, options: Mapping[str, Any]) -> tuple[Request, Statement]:
        """A statement that may be followed."""
        compiled = self._prepare.compiled(command, source, text, options)
        if options.get("follow"):
            from logscan.api.following import followed

            return followed(*compiled)
        return compiled

    def estimate(self, source: OneOrMore, statement: str = "*", **options: Unpack[ScanOptions]) -> Estimate:
        """What the query would read and cost. It lists the source at once, and reads at most a small sample."""
        from logscan.commands.estimate import estimate

        request, compiled = self._compiled("estimate", source, statement, options)
        if request.options.get("follow"):
            from logscan.api.following import followed_estimate

            return followed_estimate(self._prepare, request, compiled)
        return self._prepare.value(estimate, request, compiled, is_dry_run=True)

    def explain(
        self, source: OneOrMore, statement: str = "*", *, analyze: bool = False, **options: Unpack[ScanOptions]
    ) -> Result:
        """A row for each stage: `place`, `stage` and `detail`.

        With `analyze` the query is run, and the rows also have `rows_in`, `rows_out` and `seconds`.
        """
        from logscan.commands.explain import explain, explanation_outputs

        request, compiled = self._compiled("explain", source, statement, options)
        if request.options.get("follow"):
            from logscan.api.following import as_explained

            request = as_explained(request, analyze)
        layout = Layout.of(explanation_outputs(analyze))
        return self._prepare.result(partial(explain, analyze=analyze), request, compiled, layout, not analyze)

    def histogram(
        self,
        source: OneOrMore,
        statement: str = "*",
        *,
        interval: str | int | None = None,
        by: str | None = None,
        **options: Unpack[ScanOptions],
    ) -> Result:
        """A row for each bucket of time: `from` and `to` in Unix seconds, and the `count` of events that it keeps.

        With `by`, a field's name, a bucket has a row for each of that field's commonest values, in `value`.
        """
        from logscan.commands.histogram import OUTPUTS, VALUE, counts_by_second, histogram

        width = None if interval is None else checked("interval", duration_seconds(interval, "the interval"), 1)
        request, compiled = self._prepare.compiled("histogram", source, statement, options)
        counting = compiled.changed(partial(counts_by_second, by=by))
        return self._prepare.result(
            partial(histogram, period=request.settings.period, width=width),
            request,
            counting,
            Layout.of(OUTPUTS if by is None else (*OUTPUTS, VALUE), times=[output.value for output in OUTPUTS[:2]]),
        )

    def patterns(
        self,
        source: OneOrMore,
        statement: str = "*",
        *,
        field: str | None = None,
        compare: str | int | timedelta | None = None,
        **options: Unpack[ScanOptions],
    ) -> Result:
        """A row for each template of the events that it keeps, commonest first.

        Each has `count`, `share`, `level`, `first`, `last`, `pattern` and `example`. With `compare` it also has
        `earlier` and `change`, and what is new or has grown since the range so much earlier comes first.
        """
        from logscan.api.patterns import patterns

        return patterns(self._prepare, source, statement, field, compare, options)

    def fields(self, source: OneOrMore, *, events: int | None = None, **options: Unpack[ScanOptions]) -> Result:
        """The source's fields, commonest first, from all its events or the first so many.

        Each row has `field`, `events` (how many have it), `percent` and `samples`.
        """
        from logscan.commands.fields import OUTPUTS, count_fields

        told: dict[str, Any] = {**options, "dialect": None}
        if events is not None:
            told["lines"] = checked("events", events)
        request, compiled = self._prepare.compiled("fields", source, "*", told)
        return self._prepare.result(count_fields, request, compiled.changed(with_text_fields), Layout.of(OUTPUTS))

    def check_format(self, format: str | os.PathLike[str], source: Source, *, events: int = 10_000) -> FormatCheck:
        """The fields that a layout finds in the source's first events, and the lines that do not match it, at once."""
        layout = layout_named(format)
        statement = "select __line__ as line, __source__ as source, __time__ as time"
        return check_of(layout, self.query(source, statement, format=format, lines=checked("events", events, 1)))

    def ingest(self, source: Source, destination: Source, **options: Unpack[IngestOptions]) -> Result:
        """Packs the source's new events into row blocks, at once. The one row says how much was added."""
        return _done(self.prepare_ingest(source, destination, **options))

    def prepare_ingest(self, source: Source, destination: Source, **options: Unpack[IngestOptions]) -> Result:
        """`ingest`, which starts when its result is first used, so that it can be watched or cancelled."""
        from logscan.commands.ingest import COLUMNS, ingest

        rest: dict[str, Any] = {**options, "cache": False}
        state, repeats = rest.pop("state", None), checked_repeats(rest.pop("repeats", None))
        run = partial(
            ingest,
            destination=self._place_to_write(destination, "destination"),
            state=None if state is None else self._place_to_write(state, "state"),
            repeats=repeats,
        )
        return self._prepare.command_result("ingest", run, COLUMNS, source, rest)

    def _place_to_write(self, place: Source, role: str) -> Table:
        path_of(place, role)
        table = self._prepare.request("", place, {}).table
        if table.source == "-" or root_of(table.source) != canonical(table.source).rstrip("/"):
            raise UsageError(f"The {role} must be a folder or a prefix, with no wildcard, placeholder or password.")
        return table

    def build_index(
        self,
        source: Source,
        fields: str | Sequence[str] = (),
        *,
        full_text: bool = False,
        **options: Unpack[RangeOptions],
    ) -> Result:
        """Adds these fields to the source's index and brings it up to date, at once. The one row gives its size.

        With `start` or `end`, it indexes only the objects that a query of that range would read.
        """
        return _done(self.prepare_index(source, fields, full_text=full_text, **options))

    def prepare_index(
        self,
        source: Source,
        fields: str | Sequence[str] = (),
        *,
        full_text: bool = False,
        **options: Unpack[RangeOptions],
    ) -> Result:
        """`build_index`, which starts when its result is first used."""
        from logscan.commands.index import BUILD_COLUMNS, build_index, checked_coverage

        added = checked_coverage(fields, full_text)
        uncached = {**options, "cache": False}
        request = self._prepare.command_request("index build", source, uncached, RangeOptions.__optional_keys__)
        run = partial(build_index, added=added, period=request.settings.period)
        return self._prepare.result(run, request, NO_STATEMENT, layout_of(BUILD_COLUMNS))

    def index_status(self, source: Source, **options: Unpack[CommandOptions]) -> Result:
        """One row: how much of the source its indexes cover, how much is stale, and their size."""
        from logscan.commands.index import STATUS_COLUMNS, index_status

        return self._prepare.command_result("index status", index_status, STATUS_COLUMNS, source, options)

    def drop_index(self, source: Source, fields: str | Sequence[str] = (), **options: Unpack[CommandOptions]) -> Result:
        """Deletes the source's index, or just these fields of it, at once and from a shared location too."""
        from logscan.commands.index import DROP_COLUMNS, checked_coverage, drop_index

        run = partial(drop_index, fields=checked_coverage(fields, False) if fields else None)
        return _done(self._prepare.command_result("index drop", run, DROP_COLUMNS, source, options))

    def survey(
        self, source: Source, fields: Sequence[str] = (), *, times: bool = False, **options: Unpack[CommandOptions]
    ) -> Survey:
        """The source's size, and what an index of these fields would take, from a sample. For `logscan.cost`."""
        from logscan.commands.survey import survey

        request = self._prepare.command_request("survey", source, {**options, "cache": False})
        return self._prepare.value(partial(survey, fields=fields, wants_span=times), request, NO_STATEMENT)

    def table(self, url: str, options: Mapping[str, Any], account: str = "") -> Table:
        """How the session reaches a place that is no store's name. For `logscan.transform`."""
        return dataclasses.replace(self._prepare.request("", url, options).table, account=account)

    def close(self) -> None:
        self._prepare.connections = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Branch(Session):
    def __init__(self, trunk: Session, stores: Collection[str]) -> None:
        vars(self).update(vars(trunk))
        self._stop = Stop()
        self._prepare = dataclasses.replace(trunk._prepare, joinable=stores, stop=self._stop)

    def search(
        self, source: OneOrMore, statement: str, page: tuple[int, int], **options: Unpack[ScanOptions]
    ) -> SearchResult:
        """A page of rows, by its offset and length, and from the same pass an overview of them all."""
        from logscan.api.search import search

        return search(self._prepare, source, statement, *page, options)

    def values(
        self, source: OneOrMore, statement: str, field: str, page: tuple[int, int], **options: Unpack[ScanOptions]
    ) -> Result:
        """A page of a field's values, commonest first: `value`, its `count`, and how many are `distinct` in all."""
        from logscan.api.search import values

        return values(self._prepare, source, statement, field, *page, options)

    def cancel(self) -> None:
        """Stops all that it runs or will run, from any thread."""
        self._stop.set()


def _done(result: Result) -> Result:
    result.to_arrow()
    return result


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
