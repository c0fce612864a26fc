"""The limit on giving each of many rows a long list of its own, which costs the square of the rows."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from logscan.functions.aggregates import plain
from logscan.plan import types
from logscan.plan.expressions import AggregateCall, Call, Column, Expr, Template, WindowCall
from logscan.plan.nodes import Filter, Plan, Query, Window
from logscan.plan.tree import Tree, rewrite

LONG_BYTES = 4000
MOST_BYTES = 500_000_000

_FEW_ROWS = 100
_LONG = Template(f"CASE WHEN $0 > {LONG_BYTES} THEN $0 ELSE 0 END", strict=False)
_WITHIN = Template(
    "true",
    fails_if=f"$0 > {MOST_BYTES}",
    message=f"'Each row would get a long list of its own, over {MOST_BYTES // 10**6} MB in all. Count the values, or "
    "list them once for each group with stats or group by, or take fewer rows.'",
    strict=False,
)


def limit_window_lists(query: Query) -> Query:
    """Has each window that collects values find out first what its lists will come to."""

    def limited(node: Tree) -> Tree:
        if not (isinstance(node, Window) and (lists := [call for _, call in node.assignments if _may_be_long(call)])):
            return node
        pairs = [[(Column(type=part.type), part) for part in _count_and_size(call)] for call in lists]
        products = " + ".join(f"coalesce(${place} * ${place + 1}, 0)" for place in range(0, 2 * len(pairs), 2))
        assignments = tuple(each for pair in pairs for each in pair)
        columns = tuple(column for column, _ in assignments)
        size = Call("size", columns, Template(f"({products})", strict=False), type=types.DOUBLE)
        return Window(within_copy_limit(Window(node.input, assignments), size), node.assignments)

    return rewrite(query, limited)


def bytes_of(values: Sequence[Expr]) -> Expr:
    sizes = " + ".join(f"coalesce(strlen(CAST(${place} AS VARCHAR)), 0)" for place in range(len(values)))
    return Call("size", tuple(values), Template(f"({sizes})", strict=False), type=types.BIGINT)


def within_copy_limit(rows: Plan, size: Expr) -> Plan:
    """The same rows, or an error before the first of them if the long ones among their sizes add up to too much."""
    total, long = Column(type=types.DOUBLE, label="bytes copied"), Call("long", (size,), _LONG, type=size.type)
    summed = Window(rows, ((total, WindowCall(plain("sum", total.type, long), (), (), type=total.type)),))
    return Filter(summed, Call("within limit", (total,), _WITHIN, type=types.BOOLEAN))


def _may_be_long(call: WindowCall) -> bool:
    reaches = [bound.split()[0] for bound in call.frame[1:]] if call.frame else ["UNBOUNDED"]
    is_short = all(reach == "CURRENT" or (reach.isdigit() and int(reach) <= _FEW_ROWS) for reach in reaches)
    return call.function.name == "array_agg" and not is_short


def _count_and_size(call: WindowCall) -> list[WindowCall]:
    """How many values a row's list has, and their mean size with a separator."""
    collect = call.function
    count = dataclasses.replace(plain("count", types.BIGINT, *collect.args), distinct=collect.distinct)
    size = AggregateCall("avg", (bytes_of(collect.args),), Template("avg(2 + $*)"), type=types.DOUBLE)
    parts = (dataclasses.replace(part, filter=collect.filter) for part in (count, size))
    return [dataclasses.replace(call, function=part, type=part.type) for part in parts]
