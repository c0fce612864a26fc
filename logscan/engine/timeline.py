"""Gives whole results in the order of their events, by a merge sort, which holds few of them in memory."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterator, Sequence

import pyarrow as pa

from logscan.common.signals import LULL
from logscan.engine.context import RunContext
from logscan.engine.duckdb.database import Connection, Stream, memory_limit
from logscan.engine.merge_sort import Key, MergeSort
from logscan.engine.reader_plan import stages_of
from logscan.engine.spooling import BATCH_ROWS, has_whole_events
from logscan.engine.table_pass import TablePass
from logscan.plan import types
from logscan.plan.expressions import Expr, Field
from logscan.plan.nodes import Gather, Limit, Plan, Query, Sort
from logscan.planner.order import order_of

_RUNS_IN_MEMORY_LIMIT = 4


def is_timeline(query: Query) -> bool:
    """Whether the query only puts the readers' rows in the order of their events' times, and perhaps takes many."""
    match query.plan.input if isinstance(query.plan, Limit) and query.plan.is_long else query.plan:
        case Sort(Gather(stages) as gather, keys) if stages_of(gather)[0].is_by_time and keys == order_of(stages):
            values = [*(key.value for key in keys), *(output.value for output in query.outputs)]
            return all(key.value.type == types.BIGINT for key in keys) and all(v in gather.columns for v in values)
    return False


def run_bytes_of(context: RunContext) -> int:
    usual, limit = context.spec.tuning.sorted_run_bytes, memory_limit()
    return min(usual, limit // _RUNS_IN_MEMORY_LIMIT) if limit else usual


def timeline(context: RunContext, scan: TablePass) -> Generator[pa.RecordBatch]:
    """The context's query must be a timeline, and this its pass."""
    page = context.query.plan if isinstance(context.query.plan, Limit) else Limit(context.query.plan, 0, None)
    sort, to_skip, to_give = page.input, page.offset, page.count
    assert isinstance(sort, Sort)
    keys = [Key(context.writer.expressions.write(key.value), key.descending) for key in sort.keys]
    merge = MergeSort(keys, run_bytes_of(context), context.stop)
    with contextlib.closing(scan.rows()) as items:
        for batch in merge.sorted(item for item in items if item is not LULL):
            rows, to_skip = batch.slice(min(to_skip, len(batch)), to_give), max(0, to_skip - len(batch))
            if rows:
                yield rows
            if to_give is not None and (to_give := to_give - len(rows)) == 0:
                return


def is_in_event_order(plan: Plan, columns: Sequence[tuple[str, Expr]]) -> bool:
    """Whether the plan ends by putting whole events back in order, as it does after a window."""
    if not (isinstance(plan, Sort) and plan.keys and has_whole_events(value for _, value in columns)):
        return False
    return all(isinstance(k.value, Field) and k.value.type == types.BIGINT and not k.nulls_first for k in plan.keys)


def in_event_order(
    context: RunContext, connection: Connection, plan: Plan, columns: Sequence[tuple[str, Expr]]
) -> Stream:
    """The result of such a plan. DuckDB runs all but its sort."""
    assert isinstance(plan, Sort)
    keys = {Key(f"key{place}", key.descending): key.value for place, key in enumerate(plan.keys)}
    sql = context.writer.select(plan.input, [*columns, *((key.name, value) for key, value in keys.items())])
    reader, names = connection.sql(sql).to_arrow_reader(BATCH_ROWS), [name for name, _ in columns]

    def batches() -> Iterator[pa.RecordBatch]:
        with reader:
            for batch in MergeSort(list(keys), run_bytes_of(context), context.stop).sorted(reader):
                yield batch.select(names)

    return Stream(pa.schema(map(reader.schema.field, names)), batches)
