"""Draws up an execution's report, with the hints that its readers gathered."""

from __future__ import annotations

import dataclasses
import functools
import importlib.metadata
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from logscan.catalog.indexes import BEFORE_ARRAYS, OTHER_OPTIONS, STALE
from logscan.common.report import Problem, Report
from logscan.common.statistics import Statistics
from logscan.common.times import iso_time
from logscan.engine.context import RunContext
from logscan.engine.duckdb.kernel_functions import COMPUTED, COMPUTED_DURATIONS
from logscan.engine.duration_notes import as_number_cure, duration_cure, ordered_duration_notes
from logscan.engine.execution import Execution
from logscan.engine.field_notes import missing_field_notes
from logscan.engine.lookup_notes import lookup_notes
from logscan.engine.members_met import misspelt_member_notes
from logscan.plan.expressions import IN_ARRAYS, Call, Field, Form, Literal
from logscan.plan.nodes import Scan
from logscan.plan.tree import find_all
from logscan.schema_infer.fields import inferred_schema
from logscan.storage import without_secrets

MAX_MISFIT_PLACES = 3
_REPORT_KEYS = {field.name for field in dataclasses.fields(Report)}
_WORKER_FIGURES = "tasks", "blocks", "blocks_cached", "bytes_fetched", "bytes_scanned", "bytes_returned"


def report_of(execution: Execution, is_meant_to_go_on: bool = False) -> Report:
    context = execution.context
    statistics, findings = execution.statistics, context.diagnostics.findings()
    spellings = {name: sorted(found) for name, found in findings.spellings.items() if len(found) > 1}
    # An array is no number, but a search has compared its elements.
    not_numbers = {
        name: count for name, count in (+statistics.not_numbers).items() if not findings.spellings.get(name + IN_ARRAYS)
    }
    cures = {name: duration_cure(name, context) for name in not_numbers}
    if not_numbers.pop(COMPUTED_DURATIONS, 0):
        cures[COMPUTED] = f" For durations such as 899ms, use {as_number_cure('…', context)}."
    notes = [
        *context.spec.notes,
        *findings.notes,
        *_notes_on_objects(statistics, context),
        *missing_field_notes(context, statistics),
        *lookup_notes(context),
        *misspelt_member_notes(context),
        *(_partial_source_notes(context) if _has_matched_nothing(execution, statistics) else ()),
        *(context.spec.notes_if_empty if _has_matched_nothing(execution, statistics) else ()),
        *(f"{name} was read from several spellings: {', '.join(found)}." for name, found in spellings.items()),
        *(_misfit_note(name, "a number", count) + cures[name] for name, count in not_numbers.items()),
        *ordered_duration_notes(context),
    ]
    not_nested: Counter[str] = Counter()
    for (name, shape), count in sorted(statistics.not_nested.items()):
        not_nested[name or COMPUTED] += count
        notes.append(_misfit_note(name or COMPUTED, shape, count))
    if (untimed := statistics.events_without_time) and not context.spec.only_shows_times:
        cure = "--time-field and --time-format can say where it is."
        notes.append(f"{_counted(untimed, 'event')} had no time that could be read. {cure}")
    problems = sorted(context.problems)
    if not (execution.finished or is_meant_to_go_on):
        problems.append(Problem(without_secrets(context.spec.tables[""].source), "the query did not run to its end"))
    numbers: dict[str, Any] = {name: count for name, count in statistics.numbers().items() if name in _REPORT_KEYS}
    return Report(
        **vars(context.spec.question),
        started_at=iso_time(execution.started_at // 10**6 * 10**6),
        version=_version(),
        mode=mode_of(statistics, statistics.bytes_scanned),
        complete=not problems,
        problems=problems,
        notes=notes,
        schema=inferred_schema(context.query),
        spellings=spellings,
        values_not_numbers=not_numbers,
        values_not_nested=dict(not_nested),
        objects_skipped=statistics.skipped.total(),
        formats=dict(statistics.formats.most_common()),
        objects_read=len(statistics.read),
        objects_cached=len(statistics.cached),
        objects_indexed=len(statistics.indexed),
        blocks_skipped=statistics.blocks_skipped.total(),
        requests=statistics.requests,
        bytes_fetched=statistics.bytes_fetched,
        index_bytes_fetched=statistics.index_bytes_fetched,
        rows_returned=execution.rows_returned,
        seconds=round(execution.seconds, 6),
        workers=[_work_of(name, statistics) for name in sorted({name for name, _ in statistics.workers})],
        cost=execution.tariff.cost(statistics.usage),
        **numbers,
    )


@functools.cache
def _version() -> str:
    return importlib.metadata.version("logscan-engine")


def mode_of(statistics: Statistics, bytes_scanned: int) -> str:
    if not statistics.indexed:
        return "scan"
    return "hybrid" if bytes_scanned or statistics.cached or statistics.unindexed else "index"


def _notes_on_objects(statistics: Statistics, context: RunContext) -> Iterator[str]:
    tables = [part for table in context.spec.tables.values() for part in table.parts]
    layouts = {layout.name for table in tables for layout in table.options.layouts if not layout.extends}
    for reason, count in statistics.skipped.items():
        yield f"Skipped {_counted(count, 'object')} {reason}."
    for name, count in (+statistics.misfits).items():
        if name in layouts:
            fate = "stayed with the event above, if any. `logscan format test` shows them."
        else:
            fate = f"became JSON or `message`.{_places_of_misfits(statistics, name)}"
        yield f"{_counted(count, 'line')} did not fit the {name} format, and {fate}"
    for reason in (STALE, OTHER_OPTIONS, BEFORE_ARRAYS):
        if count := statistics.unindexed[reason]:
            yield f"Objects {reason} were scanned: {count:,}. `logscan index build` covers them."


def _places_of_misfits(statistics: Statistics, format: str) -> str:
    """A sentence that names the first such line in each of a few objects."""
    places: dict[str, str] = {}
    for misfit in sorted(each for each in statistics.first_misfits if each.format == format):
        line = f"line {misfit.line}" if misfit.line else f"the line at byte {misfit.position}"
        places.setdefault(misfit.url, f"{line} of {without_secrets(misfit.url)}")
    named = ", ".join(list(places.values())[:MAX_MISFIT_PLACES])
    if len(places) > MAX_MISFIT_PLACES:
        named += f", and {_counted(len(places) - MAX_MISFIT_PLACES, 'other object')}"
    return f" See {named}." if places else ""


def _has_matched_nothing(execution: Execution, statistics: Statistics) -> bool:
    """Whether the filters left no event of the query's own source. A count of none is a row, so rows cannot tell."""
    context = execution.context
    if context.is_dry_run or not execution.finished or not statistics.objects_listed:
        return False
    own = {scan.id for scan in find_all(context.query, Scan) if scan.is_searched}
    plans = [plan for plan in context.reader_plans if plan.scan_id in own]
    return bool(plans) and all(
        plan.steps and plan.rows_wanted != 0 and not statistics.rows_out_of(plan.last_step) for plan in plans
    )


def _partial_source_notes(context: RunContext) -> Iterator[str]:
    """A terminal shows only the end of an event's source, which is then easily typed as the whole."""
    for call in find_all(context.query, Call):
        match call:
            case Call("=", (Field(form=Form.SOURCE), Literal(str(name)))) if not re.match(r"/|\w+://|-$", name):
                yield f"__source__ is an object's whole path or URL. For its end, write __source__ like '%/{name}'."


def _work_of(worker: str, statistics: Statistics) -> dict[str, str | float]:
    figures = {key: statistics.workers[worker, key] for key in _WORKER_FIGURES}
    return {"name": worker, **figures, "cpu_seconds": statistics.workers[worker, "cpu_ms"] / 1000}


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _misfit_note(name: str, shape: str, count: int) -> str:
    values = _counted(count, "computed value") if name == COMPUTED else f"{_counted(count, 'value')} of {name}"
    return f"{values} did not read as {shape}, and counted as NULL."
