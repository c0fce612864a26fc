"""The readers' half of a plan, as plain data."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

from logscan.access.scan_plan import ScanPlan
from logscan.common.times import ALL_TIME
from logscan.engine.context_plan import ContextPlan
from logscan.engine.duckdb.expressions import sql_type
from logscan.engine.duckdb.plans import PlanWriter
from logscan.engine.folding import FoldStep
from logscan.engine.leaders import LeadersStep
from logscan.engine.summary import SummaryStep
from logscan.engine.tally import TallyStep
from logscan.plan import types
from logscan.plan.expressions import Column, Expr, Field, Form, Reference, Sought, is_volatile, references
from logscan.plan.nodes import Aggregate, Filter, Gather, Leaders, Plan, Provided, Scan, Sort, Stage, Summary, Tally
from logscan.plan.search import Search
from logscan.plan.tree import find_all, substitute
from logscan.planner.byte_filter import byte_filter, column_filters
from logscan.planner.elements import without_elements
from logscan.planner.folds import folds_of
from logscan.planner.index_hints import conditions_of
from logscan.planner.offsets import offsets_of
from logscan.planner.partials import of_one_row
from logscan.scanner.request import ScanRequest
from logscan.storage.options import ReadOptions


def stages_of(gather: Gather) -> tuple[Scan, list[Stage]]:
    """A gather's scan, and its stages in the order in which they run."""
    stages, plan = [], gather.stages
    while isinstance(plan, Stage):
        stages.append(plan)
        plan = plan.input
    assert isinstance(plan, Scan)
    return plan, stages[::-1]


def halves_of(gather: Gather) -> tuple[Plan, Plan | None]:
    """The row-wise stages, and the half of an aggregate or of top-N that follows them, over the scan's own table."""
    scan, stages = stages_of(gather)
    first = next((stage for stage in stages if isinstance(stage, Aggregate | Sort | Tally | Summary | Leaders)), None)
    if first is None:
        return gather.stages, None
    return first.input, substitute(gather.stages, lambda node: scan if node is first.input else None)


class Partial(NamedTuple):
    sql: str
    ungrouped: str | None
    """SQL for the same columns with each row as a group of its own, if it is an aggregate with keys."""


class Picking(NamedTuple):
    """Steps that only filter can do without whole events, and say by their numbers which rows pass."""

    tested: tuple[str, ...]
    number: str
    passed: tuple[str, ...]


Shrinking = Partial | TallyStep | LeadersStep | FoldStep


@dataclass(frozen=True, kw_only=True)
class ReaderPlan(ScanPlan):
    steps: tuple[str, ...]
    """Queries, each over the rows of the one before. With none, the scanner's batches are already the result."""
    step_without_elements: str | None
    """A quicker query in place of all the steps, for a batch whose ELEMENTS are all NULL."""
    partial: Shrinking | None
    """Shrinks each batch that the steps give."""
    picking: Picking | None
    summary: SummaryStep | None
    """Counts each batch that the steps give, before it is shrunk."""
    result: dict[str, str]
    """The names and SQL types of the last step's columns."""
    prompt: bool
    """Whether rows are wanted in order, each as soon as it is found."""
    is_volatile: bool
    context: ContextPlan | None
    """With this, the steps only find the hits among the candidates."""
    searches: frozenset[Search]
    """Those that the SQL names. A worker can find them for as long as it holds the plan."""

    @property
    def last_step(self) -> tuple[str, int]:
        """The last step's key among the statistics' work."""
        return self.name, len(self.steps) - 1

    @staticmethod
    def of(name: str, gather: Gather, writer: PlanWriter, options: ReadOptions, stage_by_stage: bool) -> ReaderPlan:
        scan, stages = stages_of(gather)
        fields = [used for used in references(gather) if isinstance(used, Field)] or [Field(scan.id, Form.POSITION)]
        context = ContextPlan.of(gather, gather.reach, writer) if gather.reach else None
        request = ScanRequest(
            tuple(writer.named(fields)),
            byte_filter(gather.stages),
            scan.period,
            options,
            scan.reads_text_fields,
            counts_untimed=scan.joined_period == ALL_TIME,
            neighbours=context.neighbours if context else None,
            terms=scan.terms,
        )
        row_wise, partial = halves_of(gather)
        stages, provided = stages_of(Gather(row_wise))[1], Provided(row_wise)
        passed = [used for used in references(Gather(partial or Plan(), gather.columns)) if used in provided]
        summary = next(find_all(partial or Plan(), Summary), None)
        if partial and summary:
            partial = (
                None if partial is summary else substitute(partial, lambda node: scan if node is summary else None)
            )
        picking = None
        if summary and summary.events and stages and all(isinstance(stage, Filter) for stage in stages):
            name_of, number = writer.expressions.name, Column(type=types.BIGINT)
            picking = Picking(tuple(map(name_of, references(row_wise))), name_of(number), tuple(map(name_of, passed)))
            passed = [number]
        if gather.reach:
            passed = [gather.reach.candidate]
        steps = [writer.write(dataclasses.replace(stage, input=scan)) for stage in stages] if stage_by_stage else []
        if stages:
            steps.append(writer.select(scan if stage_by_stage else row_wise, writer.named(passed)))
        plain = row_wise if stage_by_stage else without_elements(row_wise)
        conditions = conditions_of(row_wise)
        columns = {label: sql_type(column.type) for label, column in writer.named(gather.columns)}
        return ReaderPlan(
            name=name,
            request=request,
            steps=tuple(steps),
            step_without_elements=None if plain == row_wise else writer.select(plain, writer.named(passed)),
            partial=_partial(partial, gather.columns, writer) if partial else None,
            picking=picking,
            summary=SummaryStep.of(summary, writer) if summary else None,
            result=columns or {"present": "BOOLEAN"},
            conditions=conditions,
            column_filters=column_filters(conditions),
            prompt=gather.ordered,
            rows_wanted=None if gather.count is None else gather.offset + gather.count,
            is_volatile=is_volatile(row_wise),
            joined_period=scan.joined_period,
            offsets=offsets_of(conditions),
            context=context,
            searches=frozenset(sought.search for sought in find_all(gather, Sought)),
            gap=scan.gap,
        )


def _partial(plan: Plan, columns: tuple[Reference, ...], writer: PlanWriter) -> Shrinking:
    if isinstance(plan, Leaders):
        return LeadersStep.of(plan, writer)
    if isinstance(plan, Tally):
        return TallyStep.of(plan, writer)
    if isinstance(plan, Aggregate) and (folds := folds_of(plan)):
        return FoldStep.of(plan, folds, writer)
    named, ungrouped = writer.named(columns), None
    if isinstance(plan, Aggregate) and plan.keys:
        values: dict[Expr, Expr] = {**dict(plan.keys), **{column: of_one_row(part) for column, part in plan.aggregates}}
        ungrouped = writer.select(
            plan.input, [(name, values[column]) for name, column in named], [c.type for c in columns]
        )
    return Partial(writer.select(plan, named), ungrouped)
