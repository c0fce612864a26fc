"""Runs Leaders: on each reader's batch, and again on what the readers have sent so far."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from logscan.access.survivors import as_numbers
from logscan.engine.duckdb.database import BatchQueries, memory_limit
from logscan.engine.duckdb.plans import BATCH_TABLE, PlanWriter
from logscan.engine.neighbours import as_flags
from logscan.plan.expressions import references
from logscan.plan.nodes import Leaders

_MOST_HELD_BYTES = 1024**3
_LEAST_BATCH_BYTES = 64 * 1024


class LeadersStep(NamedTuple):
    """DuckDB sees only the keys, so whole events are not sorted or copied."""

    sql: str
    keys: tuple[str, ...]

    @staticmethod
    def of(leaders: Leaders, writer: PlanWriter) -> LeadersStep:
        rank, exempt = writer.expressions.write(leaders.rank), writer.expressions.holds(leaders.exempt)
        sql = f"SELECT place FROM {BATCH_TABLE} QUALIFY {rank} <= {leaders.count} OR {exempt}"
        return LeadersStep(sql, tuple(name for name, _ in writer.named(references(leaders.rank))))

    def run(self, rows: pa.Table, queries: BatchQueries) -> pa.Table:
        places = queries.run(self.sql, rows.select(self.keys).append_column("place", pa.arange(0, rows.num_rows)))
        if places.num_rows == rows.num_rows:
            return rows
        are_kept = np.zeros(rows.num_rows, np.bool_)
        are_kept[as_numbers(places[0])] = True
        return rows.filter(as_flags(are_kept))

    def over(
        self, batches: Iterable[pa.RecordBatch], queries: BatchQueries, least_bytes: int
    ) -> Iterator[pa.RecordBatch]:
        """Thins what it holds each time that has doubled. Too much to hold is passed on, since DuckDB can spill."""
        most_bytes = (memory_limit() or 4 * _MOST_HELD_BYTES) // 4
        held: list[pa.RecordBatch] = []
        size, due = 0, least_bytes
        for batch in batches:
            held.append(batch)
            if (size := size + max(batch.get_total_buffer_size(), _LEAST_BATCH_BYTES)) < min(due, most_bytes):
                continue
            rows = self.run(pa.Table.from_batches(held), queries)
            size = rows.nbytes
            held = (rows.combine_chunks() if size < _LEAST_BATCH_BYTES * len(held) else rows).to_batches()
            del rows
            if 2 * size > most_bytes:
                yield from _given_up(held)
                size = 0
            due = max(least_bytes, 2 * size)
        if held:
            held = self.run(pa.Table.from_batches(held), queries).to_batches()
        yield from _given_up(held)


def _given_up(batches: list[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Empties the list, so that each batch is freed once it has been used."""
    while batches:
        yield batches.pop()
