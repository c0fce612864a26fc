"""The readers' half of a plan: one scan and the row-wise stages over it, run batch by batch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import duckdb
import pyarrow as pa

from logscan.channel import Stop
from logscan.engine import database
from logscan.engine.sql_plans import BATCH_TABLE, PlanWriter
from logscan.plan.expressions import Field, Form, references
from logscan.plan.nodes import Gather, Scan
from logscan.plan.tree import find_all
from logscan.planner.byte_filter import byte_filter
from logscan.report import Problem
from logscan.scanner.meter import Meter
from logscan.scanner.prefetch import Block
from logscan.scanner.reader import BlockReader, batch_schema
from logscan.scanner.request import ScanRequest


@dataclass(frozen=True)
class ShardPlan:
    """All that a reader needs, as plain data."""

    request: ScanRequest
    sql: str | None
    """None if the scanner's batches are already the result."""

    @staticmethod
    def of(gather: Gather, writer: PlanWriter) -> ShardPlan:
        scan = next(find_all(gather.stages, Scan))
        fields = [used for used in references(gather) if isinstance(used, Field)] or [Field(scan.id, Form.POSITION)]
        wanted = None if gather.count is None else gather.offset + gather.count
        request = ScanRequest(tuple(writer.named(fields)), byte_filter(gather.stages), gather.ordered, wanted)
        return ShardPlan(
            request, None if gather.stages == scan else writer.select(gather.stages, writer.named(gather.columns))
        )


class ShardReader:
    """One for each thread."""

    def __init__(self, plan: ShardPlan, meter: Meter, stop: Stop) -> None:
        self._sql = plan.sql
        self._blocks = BlockReader(plan.request, meter, stop)
        self._batch: list[pa.RecordBatch] = []
        self._schema = batch_schema(plan.request)
        if self._sql:
            self._connection = database.connect(threads=1)
            self._connection.register(BATCH_TABLE, database.Stream(self._schema, self._batch.copy))
            stop.on_set(self._connection.interrupt)

    def result_schema(self) -> pa.Schema:
        return self._run().schema if self._sql else self._schema

    def read(self, blocks: Iterable[Block]) -> Iterator[pa.RecordBatch | Problem]:
        return self._through_stages(self._blocks.read(blocks))

    def finish(self) -> Iterator[pa.RecordBatch | Problem]:
        return self._through_stages(self._blocks.finish())

    def _through_stages(self, items: Iterable[pa.RecordBatch | Problem]) -> Iterator[pa.RecordBatch | Problem]:
        for item in items:
            if isinstance(item, Problem) or not self._sql:
                yield item
            else:
                self._batch[:] = [item]
                yield from self._run().to_batches()

    def _run(self) -> pa.Table:
        try:
            return self._connection.sql(self._sql or "").to_arrow_table()
        except duckdb.Error as error:
            raise database.explain_failure(error) from None
        finally:
            self._batch.clear()
