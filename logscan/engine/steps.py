"""Runs a reader's row-wise stages on a batch."""

from __future__ import annotations

import time
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from logscan.access.survivors import as_numbers
from logscan.common.channel import Stop
from logscan.common.statistics import Statistics
from logscan.common.tuning import Tuning
from logscan.engine.context_plan import ContextPlan
from logscan.engine.duckdb import database, kernel_functions
from logscan.engine.duckdb.nested_functions import Misfits, misfits_in_columns
from logscan.engine.duckdb.plans import PlanWriter
from logscan.engine.folding import Folder, FoldStep
from logscan.engine.leaders import LeadersStep
from logscan.engine.neighbours import Neighbourhood, as_flags
from logscan.engine.reader_plan import ReaderPlan
from logscan.engine.tally import TallyStep
from logscan.functions.conditions import all_of, attempt
from logscan.plan.expressions import Expr, Field, Form, dotted
from logscan.plan.nodes import Filter, Scan
from logscan.scanner.columns import batch_schema

_UNGROUPED_BATCHES = 16


def result_schema(plan: ReaderPlan) -> pa.Schema:
    has_queries = plan.steps or plan.partial or plan.summary or plan.context
    return database.schema_of(plan.result) if has_queries else batch_schema(plan.request)


class Steps:
    """The queries of one reading thread, which owns the statistics."""

    def __init__(self, plan: ReaderPlan, statistics: Statistics, stop: Stop, tuning: Tuning) -> None:
        self._tuning = tuning
        self._folder: Folder | None = None
        self._plan = plan
        self._statistics = statistics
        self._queries = database.BatchQueries(stop)
        self._elements = [name for name, field in plan.request.columns if field.form == Form.ELEMENTS]
        self._ungrouped_left = 0
        self._filters: dict[tuple[Expr, ...], tuple[str, list[str]]] = {}
        self._neighbourhood = Neighbourhood(plan.context.marks) if plan.context else None

    def run(self, rows: pa.Table) -> pa.Table:
        if picking := self._plan.picking:
            numbered = rows.select(picking.tested).append_column(picking.number, pa.arange(0, rows.num_rows))
            numbers, rows = self._run_steps(numbered)[picking.number], rows.select(picking.passed)
            return rows if len(numbers) == rows.num_rows else rows.take(numbers)
        return self._with_context(self._plan.context, rows) if self._plan.context else self._run_steps(rows)

    def _with_context(self, plan: ContextPlan, rows: pa.Table) -> pa.Table:
        assert self._neighbourhood
        name, are_hits = plan.marks.candidate, np.zeros(rows.num_rows, np.bool_)
        # Each candidate carries its row's number through the steps.
        candidates = rows.set_column(rows.schema.get_field_index(name), name, pa.arange(0, rows.num_rows))
        if rows[name].null_count:
            candidates = candidates.filter(rows[name].is_valid())
        are_hits[as_numbers(self._run_steps(candidates)[name])] = True
        near = self._neighbourhood.near(rows.select(plan.inputs), are_hits) if rows.num_rows else None
        if not (near and near.rows.num_rows):
            return rows[:0]
        marked = near.rows.append_column(plan.marks.is_hit, as_flags(near.are_hits))
        self._statistics.record((self._plan.name, "neighbours"), rows.num_rows, marked.num_rows)
        return self._counted("context", plan.sql, marked) if plan.sql else marked.select(plan.outputs)

    def _run_steps(self, rows: pa.Table) -> pa.Table:
        misfits: Misfits = Misfits()
        for name, field in self._plan.request.columns:
            if field.form == Form.UNNESTED:  # A field that is split twice counts once.
                misfits |= misfits_in_columns(rows[name], dotted(field.name), len(field.members))
        self._statistics.not_nested.update(misfits)
        if (quicker := self._plan.step_without_elements) and all(
            rows[name].null_count == rows.num_rows for name in self._elements
        ):
            return self._counted(0, quicker, rows)
        for number, sql in enumerate(self._plan.steps):
            rows = self._counted(number, sql, rows)
        return rows

    def shrink(self, rows: pa.Table) -> pa.Table:
        """Runs the partial. Grouping that does not halve a batch is left to the coordinator for the next few."""
        if not (partial := self._plan.partial):
            return rows
        if isinstance(partial, TallyStep):
            return partial.run(rows, result_schema(self._plan))
        if isinstance(partial, FoldStep):
            started = time.perf_counter()
            self._folder = self._folder or Folder(partial, rows.schema, result_schema(self._plan), self._tuning)
            return self._recorded("partial", rows.num_rows, self._folder.add(rows), started)
        is_resting, self._ungrouped_left = self._ungrouped_left > 0, max(0, self._ungrouped_left - 1)
        if isinstance(partial, LeadersStep):
            rows = rows.select(result_schema(self._plan).names)
            shrunk = rows if is_resting else partial.run(rows, self._queries)
            self._statistics.record((self._plan.name, "partial"), rows.num_rows, shrunk.num_rows)
        else:
            shrunk = self._counted("partial", (is_resting and partial.ungrouped) or partial.sql, rows)
        if not is_resting and shrunk.num_rows > max(self._tuning.few_groups, rows.num_rows // 2):
            self._ungrouped_left = _UNGROUPED_BATCHES
        return shrunk

    def held_groups(self) -> list[pa.RecordBatch]:
        """Gives up the groups that `shrink` has kept back."""
        started = time.perf_counter()
        groups = self._recorded("partial", 0, self._folder.take(), started).to_batches() if self._folder else []
        return [batch for batch in groups if batch.num_rows]

    def passing(self, fields: Sequence[Field], conditions: Sequence[Expr], rows: pa.Table) -> pa.Table:
        """An index's Evaluator. A row on which a condition has an error does not pass."""
        if (key := tuple(conditions)) not in self._filters:
            writer = PlanWriter()
            named = writer.named(fields)
            passing = Filter(Scan(self._plan.scan_id), all_of([attempt(test) for test in conditions]))
            self._filters[key] = writer.select(passing, named[:2]), [name for name, _ in named]
        sql, names = self._filters[key]
        return self._queries.run(sql, rows.rename_columns(names))

    def _counted(self, stage: int | str, sql: str, rows: pa.Table) -> pa.Table:
        started = time.perf_counter()
        with kernel_functions.counted_in(self._statistics):
            result = self._queries.run(sql, rows)
        return self._recorded(stage, rows.num_rows, result, started)

    def _recorded(self, stage: int | str, rows_in: int, result: pa.Table, started: float) -> pa.Table:
        self._statistics.record((self._plan.name, stage), rows_in, result.num_rows, time.perf_counter() - started)
        return result
