"""Has a statement start from its events in order of time."""

from __future__ import annotations

import dataclasses

from logscan.plan.expressions import Field, Form
from logscan.plan.nodes import Join, Limit, Provided, Query, Scan, SetOperation, Sort, Stage, Statement
from logscan.plan.tree import Tree, find_all, substitute


def in_time_order(statement: Statement, newest_first: bool) -> Query:
    """Events with no time come last, either way. Splunk's lookups keep their order, by which they match."""

    def ordered(node: Tree) -> Scan | None:
        if not isinstance(node, Scan) or (statement.commands and not node.is_searched):
            return None
        return dataclasses.replace(node, newest_first=newest_first, oldest_first=not newest_first)

    query = substitute(statement.query, ordered)
    base, provided = query.plan, Provided(query.plan)
    while isinstance(base, Stage) and not isinstance(base, Sort | Limit):
        base = base.input
    # A join has an order only if it is asked for. It is then that of its first table.
    if isinstance(base, Join) and any(Field(scan.id, Form.TIME) in provided for scan in find_all(base, Scan)):
        return Query(Sort(query.plan, ()), query.outputs)
    return query


def notes_on_order(statement: Statement) -> tuple[str, ...]:
    base = statement.query.plan
    while isinstance(base, Limit) or (isinstance(base, Sort) and not statement.is_table):
        base = base.input
    if isinstance(base, SetOperation):
        return ("--by-time does not merge the parts of a union, or several outputs. In SQL, use order by for that.",)
    return ()
