"""One scan of a table: a pass over each of its sources in turn."""

from __future__ import annotations

import dataclasses
from collections.abc import Generator, Sequence

import pyarrow as pa

from logscan.access.tables import OpenTable
from logscan.common.signals import Lull
from logscan.common.times import ALL_TIME
from logscan.engine.context import RunContext
from logscan.engine.empty_range import note_empty_range
from logscan.engine.fields_met import check_requirements
from logscan.engine.reader_plan import ReaderPlan, stages_of
from logscan.engine.scan_pass import PageSoFar, ScanPass, folder_period, reader_plan_of
from logscan.plan.nodes import Gather
from logscan.plan.tree import find_all


def passes_of(context: RunContext, stage_by_stage: bool = False) -> list[TablePass]:
    """A pass for each scan in the context's query. Those of one table share its listing."""
    gathers = list(find_all(context.query, Gather))
    scans = [stages_of(gather)[0] for gather in gathers]
    context.reader_plans = [reader_plan_of(context, gather, stage_by_stage) for gather in gathers]
    tables = {
        name: context.open_all(name, [folder_period(context, scan) for scan in scans if scan.table == name])
        for name in dict.fromkeys(scan.table for scan in scans)
    }
    if len(scans) == 1:
        for source in tables[scans[0].table]:
            source.listing.gap = scans[0].gap
    parts = zip(gathers, context.reader_plans, scans, strict=True)
    return [TablePass(context, gather, plan, tables[scan.table]) for gather, plan, scan in parts]


def plan_for(source: OpenTable, plan: ReaderPlan, context: RunContext, gather: Gather) -> ReaderPlan:
    """The plan with the source's own reading options."""
    # The filter on a joined table takes CSV for a lookup unless all its sources have a time field.
    is_timed = context.spec.tables[stages_of(gather)[0].table].has_time_field
    return dataclasses.replace(
        plan,
        request=plan.request.with_options(source.table.options),
        joined_period=plan.joined_period if is_timed or not source.table.options.time_field else ALL_TIME,
    )


class TablePass:
    def __init__(self, context: RunContext, gather: Gather, plan: ReaderPlan, sources: Sequence[OpenTable]) -> None:
        self.gather = gather
        self.plan = plan
        self.sources = [ScanPass(context, gather, plan_for(each, plan, context, gather), each) for each in sources]
        self._context = context
        if plan.summary:
            context.totals.watch(self._rows(), plan.summary)

    def rows(self) -> Generator[pa.RecordBatch | Lull]:
        """The readers' results, within the gather's offset and count. Closing it stops the readers."""
        return self._context.totals.rows() if self.plan.summary else self._rows()

    def _rows(self) -> Generator[pa.RecordBatch | Lull]:
        context, page, has_stopped = self._context, PageSoFar(self.gather.offset, self.gather.count), False
        for source in self.sources:
            has_stopped |= yield from source.rows(page)
            if page.to_give == 0:
                return
            if context.budget.reason:
                has_stopped = False
                break
        if not has_stopped:
            context.note_overrun()
            for source in self.sources:
                note_empty_range(source.plan, source.table, context)
            if not context.problems:
                pruned = max((source.table for source in self.sources), key=lambda table: table.listing.has_pruned)
                check_requirements(stages_of(self.gather)[0], pruned, context)
