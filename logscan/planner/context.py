"""Plans a query whose hits come with the events around them."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence

from logscan.common.errors import UsageError
from logscan.functions.conditions import all_of, any_of, attempt, case, conjuncts
from logscan.plan.expressions import (
    CONTEXT_FIELD,
    GROUP_FIELD,
    Column,
    Expr,
    Field,
    Form,
    SortKey,
    Subquery,
    can_fail,
    is_volatile,
    references,
)
from logscan.plan.nodes import (
    Aggregate,
    Around,
    Extend,
    Filter,
    Gather,
    Join,
    Limit,
    Local,
    Output,
    Plan,
    Provided,
    Query,
    Reach,
    Scan,
    Sort,
    Stage,
    Statement,
    Unnest,
    Values,
    Window,
    With,
)
from logscan.plan.tree import Tree, children, find_all
from logscan.planner.gather import is_streamed
from logscan.planner.order import order_of

Rule = Callable[[Query], Query]

_UNFIT: dict[type[Plan], str] = {
    Aggregate: "aggregates them",
    Window: "has a stage that compares rows, such as a window function or dedup",
    Unnest: "makes several rows of one event",
    Join: "joins them to other rows, as `lookup` and `join` do",
    With: "uses its rows twice, as a chart or a `lookup` of several values does",
}


def with_context(statement: Statement, before: int, after: int) -> Query:
    """The query with the events around each of its rows. It refuses one whose rows are not single events."""
    query = statement.query
    scan, _ = _parts_of(query.plan)
    if not statement.subsearch and _subqueries(query):  # A subsearch will have become plain terms.
        raise _refusal("has a subquery")
    for name in {CONTEXT_FIELD, GROUP_FIELD} & {output.name.lower() for output in query.outputs}:
        raise UsageError(f"Context adds the column {name}, so the statement cannot have one of that name.")
    block, serial, candidate = (Field(scan.id, form) for form in (Form.BLOCK, Form.SERIAL, Form.CANDIDATE))
    around = Around(query.plan, Reach(before, after, block, serial, candidate))
    return Query(around, (*query.outputs, Output(CONTEXT_FIELD, around.is_context), Output(GROUP_FIELD, around.group)))


def are_marks(outputs: Sequence[Output]) -> bool:
    """Whether there are no outputs but those that context adds."""
    return [output.name for output in outputs] in ([], [CONTEXT_FIELD, GROUP_FIELD])


def plan_around(query: Query, around: Around, rules: Sequence[Rule], plan_whole: Rule) -> Query:
    """The readers get every filter and computed column, improved by the rules. The sorts and limits go to `around`."""
    scan, stages = _parts_of(query.plan)
    row_wise, keys = _row_wise(scan, stages), _order_of_hits(scan, stages)
    computed = tuple((Column(type=key.value.type), key.value) for key in keys)
    wanted = Query(
        Extend(row_wise, computed) if keys else row_wise, (*query.outputs, *(Output("", key) for key, _ in computed))
    )
    for rule in rules:
        wanted = rule(wanted)

    offset, count = _page_of(stages)
    keys = tuple(dataclasses.replace(key, value=column) for key, (column, _) in zip(keys, computed, strict=True))
    reach, provided = around.reach, Provided(wanted.plan)
    sent = [used for output in wanted.outputs for used in references(output) if used in provided]
    columns = tuple(dict.fromkeys([*sent, reach.block, reach.serial, reach.is_hit]))
    reach = dataclasses.replace(reach, may_stop_early=count is not None and not keys)
    gather = Gather(wanted.plan, columns, ordered=not keys, count=0 if count == 0 else None, reach=reach)
    around = dataclasses.replace(around, input=gather, keys=keys, offset=offset, count=count)
    outputs = wanted.outputs[: len(query.outputs)]
    if subsearches := _subqueries(query):
        # This query only stands in for the real one, but an estimate must count their scans.
        planned = plan_whole(Query(Filter(Values((), ()), any_of(subsearches)), ()))
        return Query(Filter(around, next(find_all(planned, Filter)).predicate), outputs)
    return Query(around, outputs)


def unfiltered(stages: Plan, is_hit: Column) -> Plan:
    """The row-wise stages as context goes through them: no filter applies, and what cannot be computed is NULL."""

    def lenient(value: Expr) -> Expr:
        return case([is_hit], [value], attempt(value)) if can_fail(value) else value

    match stages:
        case Filter(source):
            return unfiltered(source, is_hit)
        case Extend(source, assignments):
            return Extend(unfiltered(source, is_hit), tuple((column, lenient(value)) for column, value in assignments))
    return stages


def _parts_of(plan: Plan) -> tuple[Scan, list[Stage]]:
    """The scan, and the stages in the order in which they run."""
    stages: list[Stage] = []
    while isinstance(plan, Filter | Extend | Sort | Limit | Local | Around):
        stages.insert(0, plan)
        plan = plan.input
    if not isinstance(plan, Scan):
        raise _refusal(_UNFIT.get(type(plan), "does not read one stream of events"))
    for place, stage in enumerate(stages):
        later = stages[place + 1 :]
        if isinstance(stage, Limit) and any(isinstance(each, Filter | Sort) for each in later):
            raise _refusal("filters or sorts after a limit")
        # Hits are found first, and their columns are then computed again.
        is_random = isinstance(stage, Extend) and any(is_volatile(value) for _, value in stage.assignments)
        if is_random and any(isinstance(each, Filter) for each in later):
            raise _refusal("computes a random value before a filter")
    return plan, stages


def _refusal(fault: str) -> UsageError:
    return UsageError(f"Context needs a statement that finds single events, and this one {fault}.")


def _row_wise(scan: Scan, stages: Sequence[Stage]) -> Plan:
    """The filters and computed columns, without the tests that wait for a subsearch."""
    plan: Plan = scan
    for stage in stages:
        if isinstance(stage, Extend):
            plan = Extend(plan, stage.assignments)
        elif isinstance(stage, Filter):
            plan = Filter(plan, all_of([test for test in conjuncts(stage.predicate) if not _subqueries(test)]))
    return plan


def _subqueries(tree: Tree) -> list[Expr]:
    """Those that are inside no other."""
    return [tree] if isinstance(tree, Subquery) else [each for child in children(tree) for each in _subqueries(child)]


def _order_of_hits(scan: Scan, stages: Sequence[Stage]) -> tuple[SortKey, ...]:
    """There are no keys if they stay in event order."""
    hits: Plan = scan
    for stage in stages:
        if isinstance(stage, Extend | Sort):
            hits = dataclasses.replace(stage, input=hits)
    return () if is_streamed(hits) else order_of(hits)


def _page_of(stages: Sequence[Stage]) -> tuple[int, int | None]:
    """The offset and count of all the limits as one."""
    offset, end = 0, None
    for stage in stages:
        if isinstance(stage, Limit):
            offset += stage.offset
            if stage.count is not None:
                end = offset + stage.count if end is None else min(end, offset + stage.count)
    return offset, None if end is None else max(0, end - offset)
