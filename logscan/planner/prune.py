"""Drops computed columns that nothing uses, and with them the need to extract their fields."""

from __future__ import annotations

import dataclasses
from collections import Counter

from logscan.plan.expressions import Column
from logscan.plan.nodes import Aggregate, Extend, Query, SetOperation, Unnest, Window
from logscan.plan.tree import Tree, find_all, rewrite


def drop_unused_columns(query: Query) -> Query:
    """Drops each column that is mentioned only where it is assigned."""

    def drop(node: Tree) -> Tree:
        if isinstance(node, Aggregate):
            kept = tuple(each for each in node.aggregates if mentions[each[0].id] > 1)
            return node if len(kept) == len(node.aggregates) else dataclasses.replace(node, aggregates=kept)
        if isinstance(node, SetOperation) and node.operator == "UNION ALL":
            return _with_only(node, [mentions[column.id] > 1 for column in node.columns])
        if isinstance(node, Unnest) and node.is_numbered and not node.outer and mentions[node.position.id] == 1:
            return dataclasses.replace(node, is_numbered=False)
        if not isinstance(node, Extend | Window):
            return node
        used = tuple(assignment for assignment in node.assignments if mentions[assignment[0].id] > 1)
        if len(used) == len(node.assignments):
            return node
        return dataclasses.replace(node, assignments=used) if used else node.input  # type: ignore[arg-type]

    while True:
        mentions = Counter(column.id for column in find_all(query, Column))
        if (pruned := rewrite(query, drop)) is query:
            return query
        query = pruned


def _with_only(union: SetOperation, is_used: list[bool]) -> SetOperation:
    """The union with just the columns that are used, or else with its first."""
    places = [place for place, used in enumerate(is_used) if used] or [0]
    if len(places) == len(is_used):
        return union
    inputs = tuple((plan, tuple(values[place] for place in places)) for plan, values in union.inputs)
    return dataclasses.replace(union, inputs=inputs, columns=tuple(union.columns[place] for place in places))
