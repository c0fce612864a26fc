"""Cuts a plan in two halves: row-wise stages for the readers, and whole-set ones for the coordinator."""

from __future__ import annotations

import dataclasses

from logscan.plan.expressions import Expr, Subquery, references
from logscan.plan.nodes import Extend, Filter, Gather, Limit, Plan, Provided, Query, Scan, Summary, Tally, Unnest
from logscan.plan.tree import Tree, find_all, substitute


def runs_on_readers(value: Expr, provided: Provided) -> bool:
    return not any(find_all(value, Subquery)) and all(used in provided for used in references(value))


def is_row_wise(plan: Plan) -> bool:
    """Whether each row of `plan` comes from one event alone."""
    match plan:
        case Scan():
            return True
        case Filter(source, predicate):
            values = [predicate]
        case Extend(source, assignments) | Unnest(source, assignments):
            values = [value for _, value in assignments]
        case _:
            return False
    if not is_row_wise(source):
        return False
    provided = Provided(source)
    return all(runs_on_readers(value, provided) for value in values)


def gives_every_row(stages: Plan) -> bool:
    """Whether a gather's stages leave it to the coordinator to group their rows. A Summary only counts them."""
    return is_row_wise(stages.input if isinstance(stages, Summary) else stages)


def is_streamed(plan: Plan) -> bool:
    """Whether the rows of `plan` can be taken in order as the readers find them."""
    if isinstance(plan, Limit):
        return is_streamed(plan.input)
    return is_row_wise(plan) and not next(find_all(plan, Scan)).is_by_time


def split_at_readers(query: Query) -> Query:
    def cut(node: Tree) -> Gather | None:
        if isinstance(node, Tally) or (isinstance(node, Summary) and is_row_wise(node.input)):
            return Gather(node)
        return _gather(node) if isinstance(node, Plan) and (is_row_wise(node) or is_streamed(node)) else None

    gathered = substitute(query, cut)
    if isinstance(gathered.plan, Gather):
        gathered = Query(dataclasses.replace(gathered.plan, ordered=True), gathered.outputs)
    return with_gathered_columns(gathered)


def with_gathered_columns(gathered: Query) -> Query:
    """The query with each Gather sending what the coordinator mentions."""
    needed = references(substitute(gathered, lambda node: Plan() if isinstance(node, Gather) else None))

    def with_columns(node: Tree) -> Gather | None:
        if not isinstance(node, Gather):
            return None
        provided = Provided(node.stages)
        return dataclasses.replace(node, columns=tuple(used for used in needed if used in provided))

    return substitute(gathered, with_columns)


def _gather(plan: Plan) -> Gather:
    if not isinstance(plan, Limit):
        return Gather(plan)
    inner = _gather(plan.input)
    counts = [plan.count, None if inner.count is None else max(0, inner.count - plan.offset)]
    count = min((count for count in counts if count is not None), default=None)
    return Gather(inner.stages, ordered=True, offset=inner.offset + plan.offset, count=count)
