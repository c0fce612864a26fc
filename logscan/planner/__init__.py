"""Rewrites a query into what the shard readers do and what the coordinator does."""

from collections.abc import Callable

from logscan.plan.nodes import Query
from logscan.planner.limits import lift_limits, lower_limits
from logscan.planner.numbers import read_numbers_in_scan
from logscan.planner.order import make_order_explicit
from logscan.planner.partials import push_partials
from logscan.planner.prune import drop_unused_columns
from logscan.planner.pushdown import push_filters_down
from logscan.planner.split import split_at_readers

RULES: tuple[Callable[[Query], Query], ...] = (
    push_filters_down,
    lift_limits,
    lower_limits,
    make_order_explicit,
    drop_unused_columns,
    read_numbers_in_scan,
    split_at_readers,
    push_partials,
)


def plan_query(query: Query) -> Query:
    for rule in RULES:
        query = rule(query)
    return query
