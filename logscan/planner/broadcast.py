"""Keeps a group's list in one place for as long as it can, where each row is to get it.

After `eventstats values(user) by host`, or `array_agg(user) over (partition by host)`, the copies come to the square
of the rows. So what depends on the list alone is computed once for each group, and is joined to the rows only at the
stage that uses it, when filters and limits have had their turn.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import TypeVar

from logscan.functions.conditions import COALESCE, all_of, case
from logscan.plan import types
from logscan.plan.expressions import (
    Call,
    Column,
    Expr,
    Lambda,
    Literal,
    Parameter,
    Reference,
    Subquery,
    Template,
    WindowCall,
    adds_to_report,
    can_fail,
    is_volatile,
    new_id,
    references,
)
from logscan.plan.nodes import (
    Aggregate,
    Broadcast,
    Extend,
    Join,
    Limit,
    Output,
    Plan,
    Provided,
    Query,
    Same,
    SetOperation,
    Sort,
    Stage,
    Summary,
    Transactions,
    Window,
    With,
    own_columns,
)
from logscan.plan.tree import Tree, find_all, map_children, rewrite, substitute, walk
from logscan.planner.copies import bytes_of, within_copy_limit
from logscan.planner.prune import drop_unused_columns

T = TypeVar("T", bound=Tree)

_MOST_NODES = 1000
"""A larger value or table is not repeated, since that could double the plan at each stage."""
_SAME_KEY = Template("($0 IS NOT DISTINCT FROM $1)", strict=False)
_IS_SET = Template("($0 IS NOT NULL)", strict=False)


def broadcast_late(query: Query) -> Query:
    if any(find_all(query, Subquery)):
        return query  # Its stages may use the outer rows' columns.
    shared = rewrite(query, _as_broadcast)
    numbers = [each.rows for each in find_all(shared, Broadcast) if _lists_of(each) and _is_small(each.right)]
    if not numbers:
        return query
    # Order is explicit by now, so these keys would only keep columns in use.
    shared = rewrite(shared, lambda node: Same(node.id) if isinstance(node, Same) else node)
    # Outer ones go first, so that each With ends up above those that read its rows.
    for number in [node.id for node in find_all(shared, With) if node.id in numbers]:
        walled = [part for node in find_all(shared, Plan) for part in _walled_in(node) if _broadcast_in(part, number)]
        shared = _late_within(shared, walled[-1], number) if walled else _late(shared, number)
    return drop_unused_columns(shared)


def _walled_in(plan: Plan) -> list[Plan]:
    """The inputs that no list can wait beyond: they run as queries of their own, or a join may fill them with NULLs."""
    if isinstance(plan, Join):
        return [plan.right] if plan.kind in ("inner", "left") else [plan.left, plan.right]
    return [plan.input] if isinstance(plan, Summary | Transactions) else []


def _broadcast_in(plan: Plan, number: int) -> Broadcast | None:
    return next((each for each in find_all(plan, Broadcast) if each.rows == number), None)


def _late(query: Query, number: int) -> Query:
    broadcast = _broadcast_in(query.plan, number)
    assert broadcast
    for column in _lists_of(broadcast):
        query = _LateList(broadcast, column).moved_in(query)
    return _with_rows_on_top(_without_if_unused(query, broadcast), number)


def _late_within(query: Query, part: Plan, number: int) -> Query:
    """As `_late`, for a part of the plan whose outputs are the columns that the rest uses."""
    gap, provided = Plan(), Provided(part)
    rest = substitute(query, lambda node: gap if node is part else None)
    used = [column for column in references(rest) if column in provided]
    inner = _late(Query(part, tuple(Output("", column) for column in used)), number)
    values = {old: out.value for old, out in zip(used, inner.outputs, strict=True) if out.value != old}
    fresh = {old: Column(type=old.type) for old in values}
    plan = Extend(inner.plan, tuple((fresh[old], value) for old, value in values.items())) if values else inner.plan
    return substitute(rest, lambda node: plan if node is gap else fresh.get(node) if isinstance(node, Column) else None)


def _as_broadcast(node: Tree) -> Tree:
    """A window's lists over whole partitions, as an aggregate that is joined to its own rows."""
    if not isinstance(node, Window) or not (lists := [each for each in node.assignments if _is_whole_list(each[1])]):
        return node
    others = tuple(each for each in node.assignments if each not in lists)
    plan = Window(node.input, others) if others else node.input
    for partition in dict.fromkeys(call.partition for _, call in lists):
        keys = [(Column(type=value.type), Column(type=value.type), value) for value in partition]
        rows, number = Extend(plan, tuple((own, value) for own, _, value in keys)) if keys else plan, new_id()
        results = tuple((column, call.function) for column, call in lists if call.partition == partition)
        groups = Aggregate(Same(number), tuple((group, own) for own, group, _ in keys), results)
        on = all_of([Call("=", (own, group), _SAME_KEY, type=types.BOOLEAN) for own, group, _ in keys])
        plan = With(rows, Broadcast(Same(number), groups, "left", on, number), number)
    return plan


def _is_whole_list(call: WindowCall) -> bool:
    is_whole = call.frame[1:] == ("UNBOUNDED PRECEDING", "UNBOUNDED FOLLOWING") if call.frame else not call.order
    is_aggregate = call.function.name not in ("lag", "lead") and not call.function.name.endswith("_value")
    return is_whole and is_aggregate and bool(call.type.elements)


def _lists_of(broadcast: Broadcast) -> list[Column]:
    provided = Provided(broadcast.right)
    columns = (column for column in _columns_in(broadcast.right) if column in provided)
    return [column for column in columns if column.type.elements or column.type == types.EVENT]


def _columns_in(plan: Plan) -> list[Column]:
    return [column for node in find_all(plan, Plan) for column in own_columns(node)]


def _is_small(tree: Tree) -> bool:
    return sum(1 for _ in walk(tree)) <= _MOST_NODES


def _is_wide(value: Expr) -> bool:
    return not (types.is_numeric(value.type) or value.type == types.BOOLEAN)


class _LateList:
    """Moves one column of a Broadcast to the stages that use it."""

    def __init__(self, broadcast: Broadcast, column: Column) -> None:
        self._broadcast = broadcast
        self._list = column
        self._put_off: dict[Expr, Expr] = {}
        """The columns that are no longer computed where they were, since they too would be long copies."""
        self._wanted: dict[Expr, Column] = {}
        """What the stage at hand needs of each group."""

    def moved_in(self, query: Query) -> Query:
        plan = self._moved(query.plan)
        outputs = tuple(map(self._reading, query.outputs))
        if self._wanted:
            sort = plan.input if isinstance(plan, Limit) else plan
            plan = self._joined(plan.input if isinstance(plan, Sort) else plan)
            plan = Sort(plan, sort.keys) if isinstance(sort, Sort) else plan
        return Query(plan, outputs)

    def _moved(self, plan: Plan) -> Plan:
        if isinstance(plan, Broadcast) and plan.rows == self._broadcast.rows:
            return plan
        plan = map_children(plan, lambda child: self._moved(child) if isinstance(child, Plan) else child)
        if isinstance(plan, SetOperation):
            sides = ((side, tuple(map(self._reading, values))) for side, values in plan.inputs)
            return dataclasses.replace(plan, inputs=tuple((self._joined(side), values) for side, values in sides))
        if isinstance(plan, Extend):
            whole = ((column, self._in_full(value)) for column, value in plan.assignments if _is_wide(value))
            self._put_off |= {column: value for column, value in whole if self._of_group(value) and _is_small(value)}
            if not (kept := tuple(each for each in plan.assignments if each[0] not in self._put_off)):
                return plan.input
            plan = Extend(plan.input, kept)
        plan = map_children(plan, lambda child: child if isinstance(child, Plan) else self._reading(child))
        if isinstance(plan, Join):
            return dataclasses.replace(plan, left=self._joined(plan.left))
        return dataclasses.replace(plan, input=self._joined(plan.input)) if isinstance(plan, Stage) else plan

    def _in_full(self, tree: T) -> T:
        return substitute(tree, lambda node: self._put_off.get(node) if isinstance(node, Column) else None)

    def _of_group(self, value: Expr) -> Expr | None:
        """The value where the group has a list, if that alone decides it and it is harmless to compute for any."""

        def with_list(node: Tree) -> Tree:
            is_first = isinstance(node, Call) and node.template == COALESCE and node.args[0] == self._list
            return self._list if is_first else node

        if not isinstance(value, Call | Column) or references(value := rewrite(value, with_list)) != [self._list]:
            return None
        bound = {parameter for each in find_all(value, Lambda) for parameter in each.parameters}
        is_closed = bound.issuperset(find_all(value, Parameter))
        return value if is_closed and not (adds_to_report(value) or can_fail(value) or is_volatile(value)) else None

    def _reading(self, tree: T) -> T:
        """The tree with the groups' columns in place of all that they decide."""

        def read(node: Tree) -> Tree | None:
            if not isinstance(node, Expr) or self._list not in references(node):
                return node if isinstance(node, Expr) else None
            if (of_group := self._of_group(node)) is None:
                return None
            has_list = Call("is set", (self._list,), _IS_SET, type=types.BOOLEAN)
            is_set, result = (self._wanted.setdefault(v, Column(type=v.type)) for v in (has_list, of_group))
            nothing = Literal(None, type=self._list.type)
            return case([is_set], [result], substitute(node, lambda part: nothing if part == self._list else None))

        return substitute(self._in_full(tree), read)

    def _joined(self, rows: Plan) -> Plan:
        """The rows with what is wanted. Their sizes are joined first, so that too much is refused before any copy."""
        wanted, self._wanted = self._wanted, {}
        if wide := list(filter(_is_wide, wanted)):
            size = Column(type=types.BIGINT, label="bytes")
            rows = within_copy_limit(self._beside_groups(rows, {bytes_of(wide): size}), size)
        return self._beside_groups(rows, wanted) if wanted else rows

    def _beside_groups(self, rows: Plan, columns: Mapping[Expr, Column]) -> Plan:
        """The groups are made again under new names, so that no two joins share a column."""
        fresh = {old: dataclasses.replace(old, id=new_id()) for old in _columns_in(self._broadcast.right)}

        def renamed(tree: T) -> T:
            return substitute(tree, lambda node: fresh.get(node) if isinstance(node, Column) else None)

        groups = Extend(renamed(self._broadcast.right), tuple((c, renamed(value)) for value, c in columns.items()))
        return Join(rows, groups, "left", renamed(self._broadcast.condition))


def _without_if_unused(query: Query, broadcast: Broadcast) -> Query:
    def left_alone(node: Tree) -> Plan | None:
        return node.left if isinstance(node, Broadcast) and node.rows == broadcast.rows else None

    without = substitute(query, left_alone)
    used: set[Reference] = set(references(without))
    return without if used.isdisjoint(_columns_in(broadcast.right)) else query


def _with_rows_on_top(query: Query, number: int) -> Query:
    """Moves a With up to where every stage sees its rows, but for the sort and limit that must be outermost."""
    kept = next(node for node in find_all(query, With) if node.id == number)

    def under_page(plan: Plan) -> Plan:
        if isinstance(plan, Limit) and isinstance(plan.input, Sort):
            return dataclasses.replace(plan, input=under_page(plan.input))
        if isinstance(plan, Sort | Limit):
            return dataclasses.replace(plan, input=With(kept.rows, plan.input, number))
        return With(kept.rows, plan, number)

    return Query(under_page(substitute(query.plan, lambda node: kept.body if node is kept else None)), query.outputs)
