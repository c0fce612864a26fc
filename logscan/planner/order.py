"""Writes out the order of rows wherever a result depends on it, so that threads and batches cannot change it.

Every plan has a natural order: events by ordinal, groups by key. A sort's ties fall back on its input's order.
"""

from __future__ import annotations

import dataclasses

from logscan.functions.aggregates import as_first
from logscan.plan.expressions import AggregateCall, Field, Form, SortKey, WindowCall
from logscan.plan.nodes import (
    Aggregate,
    Broadcast,
    Join,
    Limit,
    Plan,
    Query,
    Same,
    Scan,
    SetOperation,
    Sort,
    Stage,
    Transactions,
    Unnest,
    Values,
    Window,
    With,
)
from logscan.plan.properties import Property
from logscan.plan.tree import Tree, map_children, rewrite
from logscan.planner.gather import is_streamed
from logscan.planner.time_order import fraction_keys
from logscan.schema_infer.ordering import total_ordering


def make_order_explicit(query: Query) -> Query:
    """Adds the keys that break ties.

    Afterwards a Sort is complete and matters only at the top of the plan or right under a Limit.
    """
    query = rewrite(rewrite(query, _with_order_of_rows), _complete)
    return (
        Query(_sorted(query.plan), query.outputs)
        if _has_order(query.plan) and not isinstance(query.plan, Limit)
        else query
    )


def order_of(plan: Plan) -> tuple[SortKey, ...]:
    """Keys under which only interchangeable rows tie."""
    match plan:
        case Scan(scan, _, newest_first):
            forms = [Form.BLOCK, Form.POSITION]
            if plan.is_by_time:
                forms = [Form.TIME, Form.NANOS, *forms]
            return tuple(SortKey(Field(scan, form), descending=newest_first) for form in forms)
        case Values(_, _, position):
            return (SortKey(position),)
        case Same(_, keys):
            return keys
        case With(_, body):
            return order_of(body)
        case Sort(source, keys):
            return tuple(dict.fromkeys(keys + fraction_keys(keys, source) + order_of(source)))
        case Unnest(source, _, position):
            return (*order_of(source), SortKey(position))
        case Aggregate(_, keys, aggregates):
            columns = [column for column, _ in keys] + [
                column for column, call in aggregates if call.has(Property.OF_KEYS)
            ]
            return tuple(key for column in columns for key in total_ordering(column))
        case Transactions():
            return (SortKey(plan.place, descending=True),)
        case Broadcast(left):
            return order_of(left)
        case Join(left, right):
            return order_of(left) + order_of(right)
        case SetOperation(_, _, columns):
            return tuple(key for column in columns for key in total_ordering(column))
    assert isinstance(plan, Stage)
    return order_of(plan.input)


def drop_idle_sorts(query: Query) -> Query:
    """Drops the sorts that decide nothing.

    Once order is explicit, the other sorts only keep the stages above them from the readers.
    """

    def without(node: Tree, matters: bool) -> Tree:
        if isinstance(node, Sort) and not matters:
            return without(node.input, False)
        return map_children(node, lambda child: without(child, isinstance(node, Query | Limit)))

    return map_children(query, lambda child: without(child, True))


def _with_order_of_rows(node: Tree) -> Tree:
    if not isinstance(node, With):
        return node
    ordered = Same(node.id, order_of(node.rows))
    return With(
        node.rows,
        rewrite(node.body, lambda inner: ordered if inner.__class__ is Same and inner.id == node.id else inner),
        node.id,
    )


def _has_order(plan: Plan) -> bool:
    """Whether users are promised an order. Groups, joins and unions have none unless sorted or limited."""
    if isinstance(plan, Sort | Limit | Scan | Values):
        return True
    return isinstance(plan, Stage) and not isinstance(plan, Aggregate) and _has_order(plan.input)


def _sorted(plan: Plan) -> Plan:
    if is_streamed(plan) or not (keys := order_of(plan)):
        return plan
    return Sort(plan.input if isinstance(plan, Sort) else plan, keys)


def _complete(node: Tree) -> Tree:
    match node:
        case Limit(source):
            return dataclasses.replace(node, input=_sorted(source))
        case Aggregate(source, _, aggregates):
            ties = order_of(source)
            calls = ((c, _in_order(call, fraction_keys(call.order, source), ties)) for c, call in aggregates)
            return dataclasses.replace(node, aggregates=tuple(calls))
        case Window(source, assignments):
            ties = order_of(source)
            return Window(source, tuple((c, _window_in_order(call, source, ties)) for c, call in assignments))
        case Transactions(source, order=order):
            return dataclasses.replace(node, order=order + fraction_keys(order, source) + order_of(source))
        case Sort(Window(_, ((number, WindowCall(partition=()) as call),)) as window, (key,)):
            # Rows that are numbered only to be turned round need no numbers, and so can stop their scan.
            if key == SortKey(number, descending=True) and call.function.has(Property.ROW_NUMBER):
                return Sort(window, _backwards(call.order))
    return node


def _backwards(keys: tuple[SortKey, ...]) -> tuple[SortKey, ...]:
    return tuple(SortKey(key.value, not key.descending, not key.nulls_first) for key in keys)


def _in_order(call: AggregateCall, fractions: tuple[SortKey, ...], ties: tuple[SortKey, ...]) -> AggregateCall:
    if call.has(Property.LAST):
        return as_first(call, (*call.order, *fractions, *_backwards(ties)))
    return dataclasses.replace(call, order=call.order + fractions + ties) if call.order_matters else call


def _window_in_order(call: WindowCall, source: Plan, ties: tuple[SortKey, ...]) -> WindowCall:
    order, function = call.order + fraction_keys(call.order, source) + ties, call.function
    if not (call.by_position and function.name.endswith("_value")):
        function = _in_order(function, fraction_keys(function.order, source), order)
    return dataclasses.replace(call, function=function, order=order if call.by_position else call.order)
