"""The readers' half of a plan, as plain data."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from logscan.engine.sql_expressions import sql_type
from logscan.engine.sql_plans import PlanWriter
from logscan.plan.expressions import Expr, Field, Form, references
from logscan.plan.nodes import Gather, Scan, Stage
from logscan.planner.byte_filter import ColumnFilter, byte_filter, column_filters
from logscan.planner.index_hints import conditions_of
from logscan.scanner.request import ReadOptions, ScanRequest


def stages_of(gather: Gather) -> tuple[Scan, list[Stage]]:
    """In the order in which they run."""
    stages, plan = [], gather.stages
    while isinstance(plan, Stage):
        stages.append(plan)
        plan = plan.input
    assert isinstance(plan, Scan)
    return plan, stages[::-1]


@dataclass(frozen=True)
class ShardPlan:
    name: str
    request: ScanRequest
    steps: tuple[str, ...]
    """Queries, each over the rows of the one before. With none, the scanner's batches are already the result."""
    result: str
    """A query over no table that has the columns of the last step."""
    conditions: tuple[Expr, ...]
    """The steps' filters, for an index to try first."""
    column_filters: tuple[ColumnFilter, ...]
    prompt: bool
    rows_wanted: int | None

    @staticmethod
    def of(name: str, gather: Gather, writer: PlanWriter, options: ReadOptions, stage_by_stage: bool) -> ShardPlan:
        scan, stages = stages_of(gather)
        fields = [used for used in references(gather) if isinstance(used, Field)] or [Field(scan.id, Form.POSITION)]
        request = ScanRequest(tuple(writer.named(fields)), byte_filter(gather.stages), scan.period, options)
        steps = [writer.write(dataclasses.replace(stage, input=scan)) for stage in stages] if stage_by_stage else []
        if stages:
            steps.append(writer.select(scan if stage_by_stage else gather.stages, writer.named(gather.columns)))
        conditions = conditions_of(gather.stages)
        wanted = None if gather.count is None else gather.offset + gather.count
        columns = [f"NULL::{sql_type(column.type)} AS {label}" for label, column in writer.named(gather.columns)]
        result = f"SELECT {', '.join(columns) or 'true AS present'}"
        return ShardPlan(
            name, request, tuple(steps), result, conditions, column_filters(conditions), gather.ordered, wanted
        )
