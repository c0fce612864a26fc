"""Looks into a row's JSON once, before an Unnest repeats the row for each element of what may be that same JSON."""

from __future__ import annotations

import dataclasses

from logscan.plan.expressions import Call, Column, Expr, Literal, Reference, Subquery, can_fail
from logscan.plan.nodes import Aggregate, Extend, Filter, Plan, Provided, Query, Sort, Unnest, Window
from logscan.plan.properties import COUNTS, Property
from logscan.plan.tree import Tree, find_all, map_children, rewrite, substitute

_Passing = Extend | Filter | Sort | Unnest | Window


def extract_before_unnesting(query: Query) -> Query:
    return rewrite(query, _with_early_extractions) if any(find_all(query, Unnest)) else query


def _with_early_extractions(node: Tree) -> Tree:
    if not isinstance(node, _Passing | Aggregate):
        return node
    source, columns = node.input, dict[Call, Column]()

    def early(value: Tree) -> Expr | None:
        nonlocal source
        if not (isinstance(value, Call) and _is_extraction(value)):
            return value if isinstance(value, Subquery) else None
        if value not in columns and (moved := _computed_early(source, column := Column(type=value.type), value)):
            source, columns[value] = moved, column
        return columns.get(value)

    stage = map_children(node, lambda child: child if isinstance(child, Plan) else substitute(child, early))
    return dataclasses.replace(stage, input=source) if columns else node


def _is_extraction(call: Call) -> bool:
    if not call.has(Property.REPUNCTUATED_PIECE) or call.template.properties & COUNTS or can_fail(call):
        return False
    return isinstance(call.args[0], Reference) and all(isinstance(arg, Literal) for arg in call.args[1:])


def _computed_early(plan: Plan, column: Column, call: Call) -> Plan | None:
    """The plan with the column under its first Unnest that comes after the call's subject, if there is one."""
    if not isinstance(plan, _Passing):
        return None
    if below := _computed_early(plan.input, column, call):
        return dataclasses.replace(plan, input=below)
    if isinstance(plan, Unnest) and isinstance(subject := call.args[0], Reference) and subject in Provided(plan.input):
        return dataclasses.replace(plan, input=Extend(plan.input, ((column, call),)))
    return None
