"""Runs a query one stage at a time, so that `explain --analyze` can count each. That makes it slower."""

from __future__ import annotations

import time
from functools import partial
from typing import NamedTuple

from logscan.common.statistics import Statistics
from logscan.engine.context import RunContext
from logscan.engine.coordinator import run_query
from logscan.engine.duckdb import database
from logscan.engine.duckdb.plans import Stored
from logscan.engine.transactions import TransactionRunner
from logscan.plan.expressions import SortKey, new_id
from logscan.plan.nodes import Around, Gather, Plan, Same, Sort, Transactions, With
from logscan.plan.tree import Tree, children, map_children


class Analysis(NamedTuple):
    statistics: Statistics
    """The work of a coordinator's stage is under the id of its node."""
    rows: int
    seconds: float


def analyse(context: RunContext) -> Analysis:
    started = time.monotonic()
    rows = sum(batch.num_rows for batch in run_query(context, partial(_stored_stages, context)))
    return Analysis(context.statistics.total(), rows, time.monotonic() - started)


def _stored_stages(context: RunContext, plan: Plan, connection: database.Connection) -> Plan:
    """Stores each stage's rows in a table, which the next one reads."""
    shared: dict[int, Tree] = {}
    statistics = context.statistics.new()

    def store(node: Tree) -> Tree:
        if not isinstance(node, Plan):
            return node
        if isinstance(node, With):
            shared[node.id] = store(node.rows)
            return store(node.body)
        if isinstance(node, Same):
            return shared[node.id]
        stage = node if isinstance(node, Gather) else map_children(node, store)
        if isinstance(node, Transactions):
            return stage  # It runs as part of the aggregate above it.
        inputs = (child.input if isinstance(child, Sort | Transactions) else child for child in children(stage))
        rows_in = sum(source.rows for source in inputs if isinstance(source, Stored))
        table, started = f"stage{new_id()}", time.perf_counter()
        stage = TransactionRunner(context, connection).run_ahead(stage)
        sql = f"CREATE TEMP TABLE {table} AS SELECT * {context.writer.in_order(stage)}"
        ((rows,),) = connection.execute(sql).fetchall()
        statistics.record(id(node), rows_in, rows, time.perf_counter() - started)
        if isinstance(node, Around):
            return Sort(Stored(table, rows), (SortKey(node.group), SortKey(node.reach.serial)))
        # A limit needs to know the order of its input.
        return Sort(Stored(table, rows), node.keys) if isinstance(node, Sort) else Stored(table, rows)

    stored = store(plan)
    assert isinstance(stored, Plan)
    return stored
