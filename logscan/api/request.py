"""Turns a call's source, options and statement into the spec of a run, and a result that runs it."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from logscan.access.tables import Table
from logscan.api.dialects import compile_in
from logscan.api.named_tables import check_needs_no_source, index_names, stand_in_source, together, with_named_tables
from logscan.api.options import CommandOptions, OneOrMore, ScanOptions, Settings, given, reach_of
from logscan.api.parameters import checked_parameters
from logscan.api.question import question_of
from logscan.api.result import Result
from logscan.api.several import request_for_all
from logscan.api.term_lists import term_list
from logscan.catalog import stores
from logscan.catalog.urls import canonical, public
from logscan.commands.figures import layout_of
from logscan.common.channel import Stop
from logscan.common.errors import StatementError, UsageError
from logscan.common.report import Estimate
from logscan.common.times import ALL_TIME
from logscan.common.tuning import Tuning
from logscan.engine.context import RunContext, RunSpec
from logscan.engine.date_fields import with_named_dates
from logscan.engine.execution import Command, Execution
from logscan.engine.ledger_entry import Heading, record
from logscan.engine.planning import planned
from logscan.language.by_time import in_time_order, notes_on_order
from logscan.language.given import Given
from logscan.language.listed_terms import having_terms
from logscan.language.shape import shape_of
from logscan.output.layout import Layout
from logscan.plan.expressions import Field, Form
from logscan.plan.nodes import Limit, Output, Query, Scan, Statement, Values
from logscan.plan.terms import TERMS_FIELD
from logscan.plan.tree import find_all
from logscan.planner.context import are_marks, with_context
from logscan.planner.lookups import keep_lookups_whole
from logscan.planner.time_range import find_time_ranges
from logscan.prices.price_list import anywhere
from logscan.scanner.layouts import files as layout_files
from logscan.schema_infer.members import members_named
from logscan.schema_infer.ordered_text import ordered_texts
from logscan.storage import without_secrets
from logscan.storage.key_template import is_dated
from logscan.storage.sources import Sources

if TYPE_CHECKING:
    from logscan.engine.cluster.connection import Cluster

Source = str | os.PathLike[str]
T = TypeVar("T")

_S3_OPTIONS = {
    "endpoint_url": "endpoint_url",
    "addressing_style": "addressing_style",
    "profile": "profile",
    "no_sign_request": "anon",
    "requester_pays": "requester_pays",
}
"""The S3 options, and their names among the storage options, which are s3fs's where it has one."""


_RECORDED_OPTIONS = (
    *_S3_OPTIONS,
    "format",
    "encoding",
    "time_field",
    "time_format",
    "tz",
    "exclude",
    "index_location",
    "prices",
    "in_region",
)
"""The options that an index of the source would have to be built and priced with."""

NO_STATEMENT = Statement(Query(Values((), ()), ()))


class Request(NamedTuple):
    table: Table
    settings: Settings
    options: Mapping[str, Any]
    store: str | None
    notes: tuple[str, ...]
    heading: Heading
    sources: tuple[str, ...] = ()
    """The URL of each source, if there are several."""
    text: str | None = None
    """The statement, as it was written."""
    only_shows_times: bool = False
    named: Mapping[str, Request] = {}
    """The tables that the call names."""

    def as_estimate(self) -> Request:
        return self._replace(heading=self.heading._replace(command="estimate"))


@dataclasses.dataclass
class Preparer:
    threads: int
    cluster: Cluster | None
    storage_options: Mapping[str, Any]
    s3_options: Mapping[str, Any]
    tuning: Tuning
    connections: dict[str, Sources] = dataclasses.field(default_factory=dict)
    joinable: Collection[str] | None = None
    """The only stores that a statement can name, if it is restricted. It can then name no file."""
    stop: Stop | None = None

    def request(self, command: str, source: Source, options: Mapping[str, Any], is_joined: bool = False) -> Request:
        """What is given overrides a store's own options, unless the store is only joined to the source."""
        path, notes = path_of(source), []
        store = stores.named(path) if isinstance(source, str) else None
        if store and not is_joined and os.path.lexists(path) and canonical(path) != store.url:
            notes.append(f"{path} was taken as the store of that name. For the file or folder, write ./{path}.")
        path, own = (store.url, store.options) if store else (path, {})
        merged = {**self.s3_options, **own} if is_joined else {**own, **self.s3_options, **options}
        s3 = {_S3_OPTIONS[name]: value for name, value in merged.items() if name in _S3_OPTIONS}
        sources = self.connections.setdefault(
            repr(sorted(s3.items())), Sources({**self.storage_options, **s3}, self.tuning)
        )
        settings = Settings.of(merged)
        table = Table(path, sources, settings.reading, not stores.forbid_disk_cache(path), settings.index_location)
        url = path if path == "-" else public(path)
        told = {**self.s3_options, **options}
        kept = {name: _recorded(told[name]) for name in _RECORDED_OPTIONS if name in told}
        if "prices" in kept:
            kept["prices"] = anywhere(kept["prices"])
        if told.get("format"):
            kept["format"] = layout_files.anywhere(told["format"])
        heading = Heading(command, store.name if store else url, url, kept, {})
        return Request(table, settings, options, store.name if store else None, tuple(notes), heading)

    def request_for_any(
        self, command: str, sources: OneOrMore, options: Mapping[str, Any], is_joined: bool = False
    ) -> Request:
        """The request for a source, or for the one table that a list of them makes."""
        if not isinstance(sources, list | tuple):
            return self.request(command, sources, options, is_joined)  # type: ignore[arg-type]
        if not sources:
            raise UsageError("The list of sources is empty.")
        if len(sources) == 1:
            return self.request(command, sources[0], options, is_joined)
        # Only text can be a store's name.
        paths = [path_of(each) if isinstance(each, str) else os.path.abspath(path_of(each)) for each in sources]
        known = set(stores.names())
        urls = (
            self.request(command, path, {}).heading.source if path.lower() in known else public(path) for path in paths
        )
        whole = request_for_all(paths, lambda path: self.request(command, path, options, is_joined))
        return whole._replace(sources=tuple(urls))

    def compiled(
        self, command: str, source: OneOrMore, text: str, options: Mapping[str, Any]
    ) -> tuple[Request, Statement]:
        may_have_none = bool(options.get("tables")) or options.get("dialect") == "splunk"
        if has_only_tables := isinstance(source, list | tuple) and not source and may_have_none:
            source = stand_in_source(options.get("tables"))
        request = self.request_for_any(command, source, given(options, ScanOptions.__optional_keys__))
        request = request._replace(store=None) if has_only_tables else request
        if self.joinable is not None and request.options.get("tables"):
            raise UsageError("This session can use only its stores as tables.")
        request = with_named_tables(request, lambda table: self.request_for_any("", table, {}, is_joined=True))
        settings = request.settings
        if request.options.get("follow") or request.options.keys() & {"tail", "poll"}:
            from logscan.api.following import check_options

            check_options(command, request.options)
        terms = None
        if (listed := request.options.get("terms")) is not None:
            parts = (part for each in (request, *request.named.values()) for part in each.table.parts)
            terms, notes = term_list(listed, self.joinable is None, any(part.source == "-" for part in parts))
            request = request._replace(notes=request.notes + notes)
        extras = Given(checked_parameters(request.options.get("params", {})), has_terms=terms is not None)
        try:
            names = stores.names() if self.joinable is None else self.joinable
            told = request.options if self.joinable is None else {**request.options, "lookups": ""}
            statement = compile_in(told, text, settings, request.store, names, index_names(request), extras)
        except StatementError:
            record(request.heading, None)  # Without its text, in which literals cannot be told from the rest.
            raise
        if has_only_tables:
            check_needs_no_source(statement, has_terms=terms is not None)
        request = request._replace(
            heading=request.heading._replace(
                shape=lambda names: statement.shape or shape_of(text, names, extras.parameters)
            ),
            text=text,
        )
        statement = self._with_whole_lookups(request, having_terms(statement, terms) if terms else statement)
        if request.options.get("by_time"):
            statement = dataclasses.replace(statement, notes=statement.notes + notes_on_order(statement))
            statement = statement.changed(partial(in_time_order, newest_first=settings.reverse))
        if settings.offset or settings.lines is not None:
            statement = paged(statement, settings.offset, settings.lines)
        if reach := reach_of(request.options):
            if command not in ("query", "explain", "estimate"):
                raise UsageError(f"Context is for the events of a query, and {command} shows none.")
            statement = statement.changed(lambda s: with_context(s, *reach))
        return request, statement

    def _joined(self, request: Request, name: str) -> Request:
        return request.named.get(name) or together(request, name) or self.request("", name, {}, is_joined=True)

    def _with_whole_lookups(self, request: Request, statement: Statement) -> Statement:
        joined = (scan for scan in find_all(statement.query, Scan) if not scan.is_searched)
        names = {scan.table for scan in joined if scan.period != ALL_TIME}
        if not names:
            return statement
        tables = {name: self._joined(request, name).table for name in sorted(names)}
        timed = [name for name, table in tables.items() if table.has_time_field]
        statement = statement.changed(lambda each: keep_lookups_whole(each.query, timed))
        scans = find_all(find_time_ranges(statement.query), Scan)
        unbounded = {scan.table for scan in scans if scan.period == ALL_TIME and not scan.time_tests}
        notes = [
            f"{name} may be a lookup, so its folders of every date are read. "
            "If it is a log, add the store with --time-field to read only those in range."
            for name, table in tables.items()
            if name in unbounded and name not in timed and any(is_dated(part.source) for part in table.parts)
        ]
        return dataclasses.replace(statement, notes=(*statement.notes, *notes))

    def command_result(
        self, name: str, command: Command, columns: Mapping[str, type], source: Source, options: Mapping[str, Any]
    ) -> Result:
        return self.result(command, self.command_request(name, source, options), NO_STATEMENT, layout_of(columns))

    def command_request(
        self,
        name: str,
        source: Source,
        options: Mapping[str, Any],
        known: frozenset[str] = CommandOptions.__optional_keys__,
    ) -> Request:
        """A store's cap on scans is for queries. Other commands have to read everything."""
        return self.request(name, source, given(options, known) | {"max_scan": "none"})

    def result(
        self, command: Command, request: Request, statement: Statement, layout: Layout, is_dry_run: bool = False
    ) -> Result:
        """The command runs when the result is first used."""
        spec, heading = self._spec_of(request, statement)
        execute = partial(Execution, command, on_end=partial(record, heading), is_dry_run=is_dry_run)
        as_lines: Callable[[], Execution] | None = None
        lines = None
        match [output for output in statement.query.outputs if output.name != TERMS_FIELD]:
            case [Output(name, Field(scan, Form.EVENT)), *marks] if layout.has_events and are_marks(marks):
                lines = Query(
                    statement.query.plan, (Output(name, Field(scan, Form.LINE)), *statement.query.outputs[1:])
                )

                def as_lines() -> Execution:
                    assert lines
                    return execute(dataclasses.replace(spec, query=self._planned(lines, spec.tables)))

        def estimated(wants_lines: bool) -> Estimate:
            from logscan.commands.estimate import estimate

            read = dataclasses.replace(statement, query=lines) if wants_lines and lines else statement
            return self.value(estimate, request.as_estimate(), read, is_dry_run=True)

        zone = request.settings.reading.zone
        allow_partial, kept_bytes = request.settings.allow_partial, self.tuning.kept_result_bytes
        return Result(
            partial(execute, spec),
            layout,
            allow_partial,
            statement.query,
            kept_bytes,
            estimated,
            as_lines,
            zone,
            spec.threads,
        )

    def value(
        self, command: Callable[[RunContext], T], request: Request, statement: Statement, is_dry_run: bool = False
    ) -> T:
        """Runs a command that gives one value and no rows, at once."""
        spec, heading = self._spec_of(request, statement)
        values: list[T] = []

        def keep_value(context: RunContext) -> tuple[()]:
            values.append(command(context))
            return ()

        list(Execution(keep_value, spec, partial(record, heading), is_dry_run).batches())
        return values[0]

    def _planned(self, query: Query, tables: Mapping[str, Table]) -> Query:
        return planned(with_named_dates(query, tables), bool(self.cluster), self.tuning)

    def _spec_of(self, request: Request, statement: Statement) -> tuple[RunSpec, Heading]:
        names = sorted({scan.table for scan in find_all(statement.query, Scan)} - {""})
        joined = {name: self._joined(request, name) for name in names}
        recorded = dict(request.heading.joined)
        for name, each in joined.items():
            recorded |= {name: each.heading.source, **each.heading.joined}
        heading = request.heading._replace(joined=recorded)
        tables = {"": request.table} | {name: each.table for name, each in joined.items()}
        spec = RunSpec(
            self._planned(statement.query, tables),
            tables,
            self.threads,
            request.notes + statement.notes,
            uses_caches=request.options.get("cache", True),
            uses_indexes=request.options.get("index", True) and statement.uses_indexes,
            tariff=request.settings.tariff,
            limits=request.settings.limits,
            cluster=self.cluster,
            subsearch=statement.subsearch,
            commands=statement.commands,
            tuning=self.tuning,
            stop=self.stop,
            notes_if_empty=statement.notes_if_empty,
            only_shows_times=request.only_shows_times,
            question=question_of(
                heading.command,
                request.text,
                request.sources or [heading.source],
                request.settings.period,
                request.options,
            ),
            members=members_named(statement.query),
            ordered_texts=ordered_texts(statement.query),
        )
        return spec, heading


def paged(statement: Statement, offset: int, lines: int | None) -> Statement:
    return statement.changed(lambda each: Query(Limit(each.query.plan, offset, lines), each.query.outputs))


def _recorded(value: Any) -> Any:
    return without_secrets(os.fspath(value)) if isinstance(value, str | os.PathLike) else value


def path_of(source: Source, role: str = "source") -> str:
    if isinstance(source, list | tuple):
        raise UsageError(
            f"The {role} must be one URL or path here, not a list. A folder or a glob can name many files."
        )
    if not isinstance(source, str | os.PathLike) or not (path := os.fspath(source)) or "\0" in path:
        raise UsageError(f"The {role} must be a URL or a path, not {source!r}.")
    return path
