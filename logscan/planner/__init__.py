"""Rewrites a query into what the readers do and what the coordinator does."""

from collections.abc import Callable
from functools import partial

from logscan.common.tuning import USUAL, Tuning
from logscan.plan.nodes import Around, Query
from logscan.plan.tree import find_all
from logscan.planner.bands import bucket_bands
from logscan.planner.broadcast import broadcast_late
from logscan.planner.context import plan_around
from logscan.planner.copies import limit_window_lists
from logscan.planner.folds import fold_on_readers
from logscan.planner.gather import split_at_readers
from logscan.planner.leaders import keep_leaders
from logscan.planner.limits import lift_limits, lower_limits
from logscan.planner.numbers import read_numbers_in_scan
from logscan.planner.order import drop_idle_sorts, make_order_explicit
from logscan.planner.parsing import parse_once
from logscan.planner.partials import push_partials
from logscan.planner.prune import drop_unused_columns
from logscan.planner.pushdown import push_filters_down
from logscan.planner.searches import search_in_kernel
from logscan.planner.sieves import sieve_for_lambdas, sieve_for_unnests
from logscan.planner.summary import send_only_the_page
from logscan.planner.time_order import stop_at_page_edge
from logscan.planner.time_range import find_time_ranges
from logscan.planner.unnesting import extract_before_unnesting
from logscan.planner.witnesses import keep_witnesses

RULES: tuple[Callable[[Query], Query], ...] = (
    find_time_ranges,
    keep_witnesses,
    search_in_kernel,
    push_filters_down,
    bucket_bands,
    lift_limits,
    lower_limits,
    make_order_explicit,
    drop_idle_sorts,
    drop_unused_columns,
    broadcast_late,
    limit_window_lists,
    read_numbers_in_scan,
    sieve_for_lambdas,
    parse_once,
    sieve_for_unnests,
    extract_before_unnesting,
    split_at_readers,
    stop_at_page_edge,
    send_only_the_page,
    keep_leaders,
    fold_on_readers,
)
_NEEDED_RULES = (make_order_explicit, split_at_readers)
_ROW_WISE_RULES = (
    find_time_ranges,
    search_in_kernel,
    push_filters_down,
    drop_unused_columns,
    read_numbers_in_scan,
    parse_once,
)


def plan_query(query: Query, is_for_cluster: bool = False, tuning: Tuning = USUAL) -> Query:
    if around := next(find_all(query, Around), None):
        rules = _ROW_WISE_RULES if tuning.is_optimised else ()
        return plan_around(query, around, rules, partial(plan_query, tuning=tuning))
    for rule in RULES if tuning.is_optimised else _NEEDED_RULES:
        query = rule(query)
    # In one process no rows travel, and DuckDB is quicker given all of them than shrinking batches one by one.
    if is_for_cluster or tuning.always_splits_aggregates:
        return push_partials(query)
    return query
