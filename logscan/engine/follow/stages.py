"""Which statements can be followed: those whose rows each come from one event."""

from __future__ import annotations

import dataclasses

from logscan.common.errors import UsageError
from logscan.common.tuning import USUAL
from logscan.plan import nodes
from logscan.plan.nodes import Gather, Plan, Query, Scan, Statement
from logscan.plan.tree import children, find_all, substitute
from logscan.planner import plan_query

_NAMES: dict[type[Plan], str] = {
    nodes.Aggregate: "an aggregate (stats, GROUP BY or DISTINCT)",
    nodes.Sort: "a sort (sort or ORDER BY)",
    nodes.Window: "a window function",
    nodes.Join: "a join",
    nodes.SetOperation: "a UNION, INTERSECT or EXCEPT",
    nodes.Values: "rows that come from no log",
}


def in_order_of_arrival(statement: Statement) -> Statement:
    """The statement as it is followed. Raises UsageError, with the stage's name, if it cannot be."""
    if statement.subsearch:
        raise _refusal(statement.subsearch.purpose)
    query = _oldest_first(statement.query)
    if _gather_of(query) is None:
        raise _refusal(_first_command_refused(statement) or _first_stage_refused(query.plan))
    if any(scan.period.end is not None for scan in find_all(query, Scan)):
        raise UsageError("--follow has no end, so it takes no --to or latest=. To end it after some rows, use --lines.")
    return dataclasses.replace(statement, query=query)


def has_limit(query: Query) -> bool:
    gather = _gather_of(query)
    return gather is not None and gather.count is not None


def _oldest_first(query: Query) -> Query:
    """Splunk's `head` takes the newest events, which a source that goes on does not have."""
    return substitute(
        query, lambda node: dataclasses.replace(node, newest_first=False) if isinstance(node, Scan) else None
    )


def _gather_of(query: Query) -> Gather | None:
    plan = plan_query(query, tuning=USUAL).plan
    return plan if isinstance(plan, Gather) else None


def _is_followed(plan: Plan) -> bool:
    columns = [column for node in find_all(plan, Plan) for column in nodes.own_columns(node)]
    provided = nodes.Provided(plan)
    outputs = tuple(nodes.Output("", column) for column in columns if column in provided)
    return _gather_of(_oldest_first(Query(plan, outputs))) is not None


def _first_command_refused(statement: Statement) -> str | None:
    refused = (command.text for command in statement.commands if not _is_followed(command.plan))
    return next((f"`{text.split()[0]}`" for text in refused if text.strip()), None)


def _first_stage_refused(plan: Plan) -> str:
    for below in children(plan):
        if isinstance(below, Plan) and not isinstance(plan, nodes.Join) and not _is_followed(below):
            return _first_stage_refused(below)
    if name := _NAMES.get(type(plan)):
        return name
    is_after_limit = isinstance(plan, nodes.Stage) and any(find_all(plan.input, nodes.Limit))
    return "a stage after the limit" if is_after_limit else "a subquery"


def _refusal(stage: str) -> UsageError:
    return UsageError(
        f"--follow cannot run {stage}. It takes only stages that work on one event at a time, and a last limit."
    )
