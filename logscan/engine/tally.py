"""Runs a Tally on a reader's batch: one call of the kernel, and no query."""

from __future__ import annotations

from typing import NamedTuple

import pyarrow as pa

from logscan.common.times import NANOS
from logscan.engine.duckdb.plans import PlanWriter
from logscan.plan.expressions import Reference
from logscan.plan.nodes import Tally
from logscan.scanner import strings


class TallyStep(NamedTuple):
    texts: tuple[str | None, ...]
    """The columns of the message, the outline and the level."""
    times: tuple[str | None, ...]
    edges: tuple[tuple[int, int], ...]
    count_column: str

    @staticmethod
    def of(tally: Tally, writer: PlanWriter) -> TallyStep:
        def names(*columns: Reference | None) -> tuple[str | None, ...]:
            return tuple(writer.expressions.name(column) if column else None for column in columns)

        return TallyStep(
            names(tally.message, tally.outline, tally.level),
            names(tally.seconds, tally.nanos),
            tuple(divmod(edge, NANOS) for edge in tally.edges),
            writer.expressions.name(tally.count),
        )

    def run(self, rows: pa.Table, schema: pa.Schema) -> pa.Table:
        return pa.Table.from_batches((self._of(batch, schema) for batch in rows.to_batches()), schema)

    def _of(self, rows: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
        texts = [rows[name] if name else pa.nulls(len(rows), strings.TEXT) for name in self.texts]
        times = [rows[name] if name else pa.nulls(len(rows), pa.int64()) for name in self.times]
        chosen, counts = strings.tally(texts, times, self.edges)
        columns = [counts if name == self.count_column else rows[name].take(chosen) for name in schema.names]
        return pa.RecordBatch.from_arrays(columns, schema=schema)
