"""`explain`: what a query reads and where each stage runs; and with `analyze`, what each one did."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import pyarrow as pa

from logscan.access.frontier import BY_KNOWN_TIMES
from logscan.access.index_use import IndexUse
from logscan.access.indexed import IndexedObject
from logscan.access.router import BY_REMEMBERED_TIMES, COMMON_HITS, Router
from logscan.catalog.indexes import indexes_for
from logscan.commands import inspector
from logscan.commands.analysis import Analysis, analyse
from logscan.common.statistics import Statistics, Work
from logscan.common.times import ALL_TIME
from logscan.engine.context import RunContext
from logscan.engine.pruning import object_selector
from logscan.engine.reader_plan import halves_of, stages_of
from logscan.engine.reporting import mode_of
from logscan.engine.scan_pass import folder_period, reader_plan_of, router_of
from logscan.engine.table_pass import plan_for
from logscan.plan import types
from logscan.plan.command_types import GENERATING, type_of
from logscan.plan.expressions import Column, Field, references
from logscan.plan.nodes import Filter, Gather, Limit, Output, Plan, Same, Scan, With
from logscan.plan.printing import Printer
from logscan.plan.tree import Tree, children, find_all
from logscan.planner.byte_filter import MAX_NEEDLES, byte_filter
from logscan.planner.partials import has_partial
from logscan.scanner import strings
from logscan.scanner.request import Clause, Needle, clause_for
from logscan.scanner.splits import Split
from logscan.schema_infer.fields import inferred_schema

READERS, COORDINATOR = "readers", "coordinator"

_ARROW_TYPES = {types.VARCHAR: strings.TEXT, types.BIGINT: pa.int64(), types.DOUBLE: pa.float64()}
_MOST_NEEDLES_SHOWN = 16
_NO_LITERAL = (
    "none: no filter needs a literal that the raw bytes must hold. Numbers, not, <>, text that is changed before it is "
    f"compared, and lists of over {MAX_NEEDLES:,} values give none"
)


class _Step(NamedTuple):
    place: str | None
    stage: str
    detail: str
    work: Work | None = None
    type: str | None = None


def explanation_outputs(analyze: bool) -> tuple[Output, ...]:
    figures = [("rows_in", types.BIGINT), ("rows_out", types.BIGINT), ("seconds", types.DOUBLE)] if analyze else []
    columns = [
        ("place", types.VARCHAR),
        ("stage", types.VARCHAR),
        ("type", types.VARCHAR),
        *figures,
        ("detail", types.VARCHAR),
    ]
    return tuple(Output(name, Column(type=type_)) for name, type_ in columns)


def explain(context: RunContext, analyze: bool) -> Iterator[pa.RecordBatch]:
    """A row for each step of the query. Without `analyze`, the context must be that of a dry run."""
    steps = _Explainer(context, analyse(context) if analyze else None).steps()
    schema = pa.schema([(output.name, _ARROW_TYPES[output.value.type]) for output in explanation_outputs(analyze)])
    yield pa.RecordBatch.from_pylist(list(map(_row_of, steps)), schema)


def _row_of(step: _Step) -> dict[str, object]:
    row: dict[str, object] = step._asdict()
    if step.work:
        seconds = round(step.work.seconds, 4) if step.work.seconds or step.place else None
        row.update(rows_in=step.work.rows_in, rows_out=step.work.rows_out, seconds=seconds)
    return row


class _Explainer:
    def __init__(self, context: RunContext, analysis: Analysis | None) -> None:
        self._context = context
        self._query = context.query
        self._analysis = analysis
        self._statistics = analysis.statistics if analysis else Statistics()
        self._printer = Printer()

    def steps(self) -> Iterator[_Step]:
        schema = ", ".join(f"{name} {type_}" for name, type_ in inferred_schema(self._query).items())
        yield _Step(None, "schema", schema or "no named fields")
        if self._analysis:
            yield from self._input_steps()
        stages = list(self._stages(self._query.plan))
        yield from stages
        yield from self._inspection(stages)

    def _inspection(self, stages: list[_Step]) -> Iterator[_Step]:
        """The rows that Splunk's job inspector has, under its names."""
        commands = (self._context.resumed or self._context.spec).commands
        for command, is_remote in zip(commands, inspector.remote_commands(commands), strict=True):
            yield _Step(READERS if is_remote else COORDINATOR, "command", command.text, type=command.type)
        if commands:
            remote, report = inspector.halves(commands, self._query, bool(self._context.spec.cluster))
        else:
            remote, report = _pipeline(stages, READERS), _pipeline(stages, COORDINATOR)
        yield _Step(None, "remoteSearch", remote)
        yield _Step(None, "reportSearch", report)
        if self._analysis:
            yield from self._totals(self._analysis)
        for hint in inspector.hints(self._query, commands):
            yield _Step(None, "hint", hint)

    def _totals(self, analysis: Analysis) -> Iterator[_Step]:
        scanned, matched = analysis.statistics.events_scanned, 0
        for gather in find_all(self._query, Gather):
            name, (scan, stages) = self._context.writer.table_of(gather), stages_of(gather)
            filters = [number for number, stage in enumerate(stages) if isinstance(stage, Filter)]
            if self._context.spec.commands and scan.table:  # A lookup's rows are not events.
                scanned -= analysis.statistics.rows_out_of((name, "extract"))
            else:
                matched += analysis.statistics.rows_out_of((name, filters[-1] if filters else "extract"))
        yield _Step(None, "scanCount", "events scanned", Work(rows_out=scanned))
        yield _Step(None, "eventCount", "events that passed the readers' filters", Work(rows_out=matched))
        yield _Step(None, "resultCount", "rows returned", Work(rows_out=analysis.rows))
        yield _Step(None, "runDuration", "", Work(seconds=analysis.seconds))

    def _input_steps(self) -> Iterator[_Step]:
        counts = self._statistics
        fetched = f"{counts.bytes_fetched:,} bytes from {len(counts.read):,} objects, {counts.requests:,} requests"
        raw = f"{counts.raw_bytes_read:,} bytes"
        if counts.bytes_materialised:
            raw += f", {counts.bytes_materialised:,} of them only to show events"
        for place, stage, detail in (
            (COORDINATOR, "list", f"{counts.objects_listed:,} objects"),
            (READERS, "fetch", fetched),
            (READERS, "decompress", raw),
        ):
            work = counts.work_of(stage)
            yield _Step(place, stage, detail, Work(seconds=work.seconds if work else 0))

    def _stages(self, tree: Tree) -> Iterator[_Step]:
        """The steps in the order in which they run. The stages of a subquery come before the one that uses it."""
        if isinstance(tree, Gather):
            yield from self._reader_stages(tree)
            return
        for child in children(tree):
            yield from self._stages(child)
        if isinstance(tree, Plan) and not isinstance(tree, With | Same):
            stage, detail = self._printer.stage(tree)
            if has_partial(tree):
                detail += " (on a cluster, the readers do its partial half)"
            yield _Step(COORDINATOR, stage, detail, self._statistics.work_of(id(tree)), type_of(tree))

    def _reader_stages(self, gather: Gather) -> Iterator[_Step]:
        row_wise, partial = halves_of(gather)
        scan, stages = stages_of(Gather(row_wise))
        name, work_of = self._context.writer.table_of(gather), self._statistics.work_of
        yield _Step(READERS, "byte filter", _byte_filter(gather, any(isinstance(stage, Filter) for stage in stages)))
        if access := self._access_used(name) if self._analysis else self._access_planned(gather):
            yield _Step(READERS, "access", access)
        marks = references(gather.reach) if gather.reach else []
        shown = (used.searched for used in references(gather) if isinstance(used, Field) and used not in marks)
        fields = self._printer.listed(dict.fromkeys(shown)) or "no fields"
        yield _Step(READERS, "extract", fields + _time_range(scan), work_of((name, "extract")), GENERATING)
        for number, stage in enumerate(stages):
            yield _Step(READERS, *self._printer.stage(stage), work_of((name, number)), type_of(stage))
        if gather.reach:
            detail = "the events around each hit, so an object that may have one is read raw, from its start"
            yield _Step(READERS, "neighbours", detail, work_of((name, "neighbours")))
        if partial:
            stage_name, detail = self._printer.stage(partial)
            if isinstance(partial, Limit):
                stage_name, detail = "top", f"{detail} by {self._printer.stage(partial.input)[1]}"
            yield _Step(READERS, f"partial {stage_name}", detail, work_of((name, "partial")), type_of(partial))
        if order := gather.by_time:
            first = "newest" if order.newest_first else "oldest"
            detail = f"{first} objects first, until no other can hold one of the {first} {order.count:,} rows"
            yield _Step(COORDINATOR, "early stop", detail)
        if gather.offset or gather.count is not None:
            stage_name, detail = self._printer.stage(gather)
            detail += ", which stops the readers"
            yield _Step(COORDINATOR, stage_name, detail, work_of((name, "limit")), type_of(gather))

    def _access_used(self, name: str) -> str | None:
        """Where a scan's columns came from. None for a plain scan."""
        statistics = self._statistics
        is_common, is_skipped = statistics.unindexed[COMMON_HITS], statistics.blocks_skipped or statistics.bytes_skipped
        if not (statistics.indexed or statistics.cached or is_skipped or is_common):
            return None
        counts: Counter[str] = Counter()
        counts["through the index"] = sum(scan == name for scan, _ in statistics.indexed)
        counts["from the cache"] = sum(scan == name for scan, _ in statistics.cached)
        counts["raw bytes read"] = sum(scan == name for scan, _, _ in statistics.read)
        counts[f"scanned as {COMMON_HITS}"] = is_common
        counts += Counter({f"blocks skipped {why}": count for why, count in statistics.blocks_skipped.items()})
        return f"{mode_of(statistics, statistics.bytes_scanned)} mode; objects {_counts(counts + _skipped(statistics))}"

    def _access_planned(self, gather: Gather) -> str | None:
        """Where a scan's columns would come from. None if it would be a plain scan, so that nothing need be listed."""
        context, (scan, _) = self._context, stages_of(gather)
        sources, plan = context.spec.tables[scan.table].parts, reader_plan_of(context, gather)
        if plan.offsets is not None:
            return "only as far as the offsets, and from just before them where an object allows"
        has_index = context.spec.uses_indexes and any(
            indexes_for(each.source, each.index_location, each.members) for each in sources if each.source != "-"
        )
        has_range = context.spec.uses_caches and folder_period(context, scan) != ALL_TIME
        if not (has_index or has_range or (context.spec.uses_caches and plan.conditions)):
            return None
        opened, statistics = context.open_all(scan.table, [folder_period(context, scan)]), context.statistics.new()
        tables = [table for table in opened if table.table.source != "-"]
        routers = [router_of(context, plan_for(table, plan, context, gather), table, statistics) for table in tables]
        has_times = has_range and any(table.times and table.times.has_any() for table in tables)
        if not (has_index or has_times or any(router.may_narrow for router in routers)):
            return None
        counts = Counter[str]()
        for table, router in zip(tables, routers, strict=True):
            objects = context.listing(table, scan.period, object_selector(gather, table.store, context.diagnostics))
            wholes = router.whole_objects(enumerate(objects), has_index)
            for whole in wholes if context.spec.cluster else router.bundled(wholes):
                if plan.context:
                    counts["read whole" if list(router.cut([whole])) else "known to have no hit"] += 1
                elif way := self._way(whole, router) or (not (has_index and table.index_folders()) and "read whole"):
                    counts[way] += len(whole.parts)
        counts += Counter({f"scanned as {why}": count for why, count in statistics.unindexed.items()})
        if not (has_index or has_times) and counts.keys() <= {"read whole"}:
            return None
        return f"objects {_counts(counts + _skipped(statistics))}"

    def _way(self, whole: Split, router: Router) -> str | None:
        if isinstance(whole, IndexedObject):
            return self._route(router.through_index(whole).use)
        if (way := router.way_through_cache(whole)) or not whole.stretches:
            return way
        return "read whole" if router.trimmed(whole) == [whole] else "read in part, by remembered times"

    def _route(self, use: IndexUse) -> str:
        if use.is_whole:
            return "answered by the index"
        if use.only_shows:
            return "narrowed by the index, then shown from raw bytes"
        return f"narrowed by the index, then scanned for {self._printer.listed(use.missing) or 'times'}"


def _pipeline(stages: list[_Step], place: str) -> str:
    return " | ".join(f"{step.stage} {step.detail}" for step in stages if step.type and step.place == place)


def _byte_filter(gather: Gather, has_filter: bool) -> str:
    terms = stages_of(gather)[0].terms
    listed = {clause_for(terms): f"any listed term, of {terms.count:,}"} if terms else {}
    clauses = [listed.get(clause) or _needles(clause) for clause in byte_filter(gather.stages)]
    if not clauses:
        return _NO_LITERAL if has_filter else "none: the readers have no filter"
    return clauses[0] if len(clauses) == 1 else " and ".join(f"({clause})" for clause in clauses)


def _needles(clause: Clause) -> str:
    more = f" or {len(clause) - _MOST_NEEDLES_SHOWN:,} more" if len(clause) > _MOST_NEEDLES_SHOWN else ""
    return " or ".join(map(_needle, clause[:_MOST_NEEDLES_SHOWN])) + more


def _needle(needle: Needle) -> str:
    return f"{needle.text!r} in any case" if needle.ignore_case else repr(needle.text)


def _skipped(statistics: Statistics) -> Counter[str]:
    counts = Counter({f"skipped {why}": statistics.skipped[why] for why in (BY_REMEMBERED_TIMES, BY_KNOWN_TIMES)})
    counts["raw bytes skipped by time"] = statistics.bytes_skipped
    return counts


def _counts(counts: Counter[str]) -> str:
    return "; ".join(f"{kind}: {count:,}" for kind, count in counts.items()) or "to read: 0"


def _time_range(scan: Scan) -> str:
    bounds = zip(("from", "before"), scan.period, strict=True)
    return "".join(
        f", {word} {datetime.fromtimestamp(nanos // 10**9, UTC):%Y-%m-%dT%H:%M:%SZ}"
        for word, nanos in bounds
        if nanos is not None
    )
