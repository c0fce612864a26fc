"""Gives the readers the first half of aggregates and of top-N, so that they send results and not rows.

A reader runs its half on each batch alone. So it must be one that the coordinator can finish from any division of the
rows into batches.
"""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from logscan.functions import call
from logscan.functions.aggregates import plain
from logscan.functions.conditions import case, negate
from logscan.plan import types
from logscan.plan.expressions import (
    TRUE,
    AggregateCall,
    Call,
    Column,
    Expr,
    Literal,
    SortKey,
    Template,
    adds_to_report,
    integer,
    is_volatile,
)
from logscan.plan.nodes import Aggregate, Extend, Gather, Limit, Plan, Provided, Query, Sort
from logscan.plan.printing import Printer
from logscan.plan.properties import Property
from logscan.plan.tree import Tree, children, rewrite
from logscan.planner.gather import gives_every_row, is_row_wise, runs_on_readers, with_gathered_columns
from logscan.schema_infer.ordering import sort_bytes

MAX_TOP_ROWS = 10_000
"""The largest top-N that the readers start on. A batch has only a few times more rows."""

_TOTAL = Template("CAST(coalesce(sum($*), 0) AS BIGINT)")
_MEAN = Template("(CAST($0 AS DOUBLE) / nullif($1, 0))")


def push_partials(query: Query) -> Query:
    pushed = rewrite(query, _pushed)
    return query if pushed is query else with_gathered_columns(pushed)


def has_partial(node: Plan) -> bool:
    return _pushed(node) is not node


def of_one_row(part: AggregateCall) -> Expr:
    """What a reader's aggregate gives for a group of one, for where grouping a batch does not shrink it."""
    value = part.args[0] if part.args else TRUE
    if part.has(Property.COUNT):
        is_counted = isinstance(value, Literal) and value.value is not None
        value = integer(1) if is_counted else case([negate(call("is null", value))], [integer(1)])
    return case([part.filter], [value]) if part.filter else value


def _pushed(node: Tree) -> Tree:
    match node:
        case Aggregate(Gather(stages, ordered=False), keys, aggregates) if gives_every_row(stages):
            inputs = [
                *(value for _, value in keys),
                *(part for _, part in aggregates if not part.has(Property.OF_KEYS)),
            ]
            if _on_readers(inputs, stages) and (halves := split(node, stages, PartialAggregate())):
                return halves.whole
        case Limit(Sort(Gather(stages, ordered=False) as whole, keys), offset, int(count)) if is_row_wise(stages):
            # The keys are computed twice, so they must give the same, and add nothing to the report.
            values = [key.value for key in keys]
            if (
                offset + count <= MAX_TOP_ROWS
                and _on_readers(values, stages)
                and not any(adds_to_report(value) or is_volatile(value) for value in values)
            ):
                tops = Gather(Limit(Sort(stages, keys), 0, offset + count), by_time=whole.by_time)
                return Limit(Sort(tops, keys), offset, count)
    return node


def _on_readers(values: list[Expr], stages: Plan) -> bool:
    provided = Provided(stages)
    return all(runs_on_readers(value, provided) for value in values)


class PartialAggregate:
    """Collects the readers' keys and aggregates, each once."""

    def __init__(self) -> None:
        self.keys: dict[Expr, Column] = {}
        self.parts: dict[AggregateCall, Column] = {}

    def key(self, value: Expr) -> Column:
        return self.keys.setdefault(value, Column(type=value.type, label=Printer().expression(value)[:60]))

    def part(self, value: AggregateCall) -> Column:
        return self.parts.setdefault(value, Column(type=value.type, label=f"partial{len(self.parts) + 1}"))

    def merge(self, whole: AggregateCall) -> Expr | None:
        """The coordinator's half, if the aggregate has an exact one."""
        if whole.has(Property.OF_KEYS):
            return whole
        if whole.distinct and len(whole.args) == 1 and not whole.order:
            value = case([whole.filter], whole.args) if whole.filter else whole.args[0]
            return dataclasses.replace(whole, args=(self.key(value),), filter=whole.filter and self.key(whole.filter))
        if whole.distinct:
            return None
        if whole.has(Property.COUNT):
            return AggregateCall("sum", (self.part(whole),), _TOTAL, type=types.BIGINT)
        if whole.has(Property.MERGES_ITSELF):
            return AggregateCall(whole.name, (self.part(whole),), whole.template, type=whole.type)
        if whole.has(Property.MEAN):
            total = types.DOUBLE if whole.args[0].type == types.DOUBLE else types.decimal(38, 0)
            parts = plain("sum", total, *whole.args), plain("count", types.BIGINT, *whole.args)
            merged = [self.merge(dataclasses.replace(part, filter=whole.filter)) for part in parts]
            return Call("/", tuple(filter(None, merged)), _MEAN, type=types.DOUBLE)
        if whole.has(Property.FIRST) and whole.order:
            rank = self.part(
                dataclasses.replace(plain("min", types.VARBINARY, sort_bytes(whole.order)), filter=whole.filter)
            )
            has_any = negate(call("is null", rank))
            return dataclasses.replace(whole, args=(self.part(whole),), filter=has_any, order=(SortKey(rank),))
        return None


class Halves(NamedTuple):
    whole: Plan
    readers: Aggregate


def split(whole: Aggregate, stages: Plan, readers: PartialAggregate) -> Halves | None:
    keys = tuple((column, readers.key(value)) for column, value in whole.keys)
    aggregates: list[tuple[Column, AggregateCall]] = []
    finals: list[tuple[Column, Expr]] = []
    for column, part in whole.aggregates:
        match readers.merge(part):
            case AggregateCall() as merged:
                aggregates.append((column, merged))
            case Call() as mean:
                named = [(Column(type=arg.type), arg) for arg in children(mean) if isinstance(arg, AggregateCall)]
                aggregates += named
                finals.append((column, dataclasses.replace(mean, args=tuple(name for name, _ in named))))
            case _:
                return None
    if not (readers.keys or readers.parts):
        return None
    partial = Aggregate(
        stages,
        tuple((column, value) for value, column in readers.keys.items()),
        tuple((column, part) for part, column in readers.parts.items()),
    )
    merging = Aggregate(Gather(partial), keys, tuple(aggregates), whole.grouping_sets)
    return Halves(Extend(merging, tuple(finals)) if finals else merging, partial)
