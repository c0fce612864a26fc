"""The readers' half of a plan: one scan and the row-wise stages over it, run batch by batch."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import duckdb
import pyarrow as pa

from logscan.channel import Stop
from logscan.engine import database
from logscan.engine.sql_plans import BATCH_TABLE, PlanWriter
from logscan.plan.expressions import Field, Form, references
from logscan.plan.nodes import Gather, Scan, Stage
from logscan.planner.byte_filter import byte_filter
from logscan.report import Problem
from logscan.scanner.meter import Meter
from logscan.scanner.prefetch import Block
from logscan.scanner.reader import BlockReader, batch_schema
from logscan.scanner.request import ReadOptions, ScanRequest

Item: TypeAlias = pa.RecordBatch | Problem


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
    """All that a reader needs, as plain data."""

    name: str
    request: ScanRequest
    steps: tuple[str, ...]
    """Queries, each over the rows of the one before. With none, the scanner's batches are already the result."""

    @staticmethod
    def of(name: str, gather: Gather, writer: PlanWriter, options: ReadOptions, stage_by_stage: bool) -> ShardPlan:
        scan, stages = stages_of(gather)
        fields = [used for used in references(gather) if isinstance(used, Field)] or [Field(scan.id, Form.POSITION)]
        wanted = None if gather.count is None else gather.offset + gather.count
        request = ScanRequest(
            tuple(writer.named(fields)), byte_filter(gather.stages), scan.period, options, gather.ordered, wanted
        )
        if not stages:
            return ShardPlan(name, request, ())
        steps = [writer.write(dataclasses.replace(stage, input=scan)) for stage in stages] if stage_by_stage else []
        last = writer.select(scan if stage_by_stage else gather.stages, writer.named(gather.columns))
        return ShardPlan(name, request, (*steps, last))


class ShardReader:
    """One for each thread."""

    def __init__(self, plan: ShardPlan, meter: Meter, stop: Stop) -> None:
        self._plan = plan
        self._meter = meter
        self._blocks = BlockReader(plan.request, meter, stop, plan.name)
        if plan.steps:
            self._connection = database.connect(threads=1)
            stop.on_set(self._connection.interrupt)

    def result_schema(self) -> pa.Schema:
        return self._run(batch_schema(self._plan.request), []).schema

    def read(self, blocks: Iterable[Block]) -> Iterator[Item]:
        return self._through_steps(self._blocks.read(blocks))

    def finish(self) -> Iterator[Item]:
        return self._through_steps(self._blocks.finish())

    def _through_steps(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            yield from [item] if isinstance(item, Problem) else self._run(item.schema, [item]).to_batches()

    def _run(self, schema: pa.Schema, batches: list[pa.RecordBatch]) -> pa.Table:
        rows = pa.Table.from_batches(batches, schema)
        for number, sql in enumerate(self._plan.steps):
            started, rows_in = time.perf_counter(), rows.num_rows
            try:
                self._connection.register(BATCH_TABLE, database.Stream(rows.schema, rows.to_batches))
                rows = self._connection.sql(sql).to_arrow_table()
            except duckdb.Error as error:
                raise database.explain_failure(error) from None
            self._meter.record((self._plan.name, number), rows_in, rows.num_rows, time.perf_counter() - started)
        return rows
