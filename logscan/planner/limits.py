"""Moves limits past the stages that only add columns, whichever way saves work."""

from __future__ import annotations

import dataclasses

from logscan.plan.expressions import SortKey, WindowCall, can_fail
from logscan.plan.nodes import Extend, Limit, Plan, Query, Window
from logscan.plan.properties import Property
from logscan.plan.tree import rewrite
from logscan.planner.gather import is_row_wise, is_streamed


def lift_limits(query: Query) -> Query:
    """Moves limits above the stages that only add columns.

    `limit 5 | extend x=…` becomes `extend x=… | limit 5`, all of which the readers can do.
    """

    def lift(node: Plan) -> Plan:
        if not (isinstance(node, Extend) and isinstance(node.input, Limit)):
            return node
        lifted = dataclasses.replace(node.input, input=lift(Extend(node.input.input, node.assignments)))
        return lifted if is_streamed(lifted) and not any(can_fail(value) for _, value in node.assignments) else node

    return rewrite(query, lift)


def lower_limits(query: Query) -> Query:
    """Moves the limit of a sort below the stages that only add columns.

    Where a sort must come first, a page is taken before its columns are computed, and its events put together.
    A window that looks only at earlier rows, as that of `streamstats` does, is given just those up to the page's end.
    """

    def lower(node: Plan) -> Plan:
        match node:
            case Limit(Window(rows, calls), offset, int(count)) if not node.is_long:
                if all(_looks_back(call, rows) for _, call in calls):
                    return Limit(Window(lower(Limit(rows, 0, offset + count)), calls), offset, count)
        if not (isinstance(node, Limit) and isinstance(node.input, Extend)) or is_streamed(node):
            return node
        if node.is_long and is_row_wise(node.input):
            return node  # It is in order of time, and is merged best as the readers give it.
        page = lower(dataclasses.replace(node, input=node.input.input))
        return dataclasses.replace(node.input, input=page)

    return rewrite(query, lower)


def _looks_back(call: WindowCall, rows: Plan) -> bool:
    """Whether a row's result depends on none that comes after it in `rows`."""
    function = call.function
    if call.frame:
        ends_here = call.frame.end.endswith(("CURRENT ROW", "PRECEDING"))
    else:
        ends_here = function.has(Property.ROW_NUMBER) or (function.name == "lag" and len(function.args) == 1)
    if not call.order:
        return ends_here and call.by_position
    while isinstance(rows, Extend | Window):
        for place, numbering in rows.assignments:
            if call.order == (SortKey(place),) and isinstance(numbering, WindowCall):
                is_place = numbering.function.has(Property.ROW_NUMBER) and not numbering.order
                return ends_here and is_place and set(numbering.partition) <= set(call.partition)
        rows = rows.input
    return False
