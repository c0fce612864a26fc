"""The job inspector's part of `explain`: the remote and report halves of a statement, and what keeps work back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from logscan.functions.conditions import conjuncts
from logscan.plan.command_types import DISTRIBUTABLE, GENERATING, TRANSFORMING
from logscan.plan.nodes import (
    Aggregate,
    Broadcast,
    Command,
    Extend,
    Filter,
    Gather,
    Join,
    Limit,
    Local,
    Plan,
    Query,
    Scan,
    Sort,
    Stage,
    Unnest,
    Window,
    With,
)
from logscan.plan.printing import Printer
from logscan.plan.tree import Tree, children, find_all, rewrite
from logscan.planner.gather import split_at_readers
from logscan.planner.partials import has_partial
from logscan.planner.pushdown import push_filters_down

_ADVICE = "If it gives the answer you want before that, move it there, and the readers will do it."
_BARRIERS = {
    Limit: "a limit",
    Window: "a stage that needs other rows",
    Join: "a join",
    Broadcast: "a stage that needs all rows",
    Local: "localop",
    With: "a stage that needs all rows",
}


def remote_commands(commands: Sequence[Command]) -> list[bool]:
    """Whether the readers do each command's work. One that has none goes with the one before it."""
    places: list[bool] = []
    before = 0, 0
    for command in commands:
        work = _work(command.plan)
        is_remote = work[1] == before[1] and (work[0] > before[0] or not places or places[-1])
        is_remote = is_remote or (not places and any(find_all(command.plan, Scan)))
        places.append(is_remote and command.type in (DISTRIBUTABLE, GENERATING))
        before = work
    return places


def halves(commands: Sequence[Command], query: Query, is_for_cluster: bool) -> tuple[str, str]:
    """remoteSearch and reportSearch."""
    places = remote_commands(commands)
    remote = [command.text for command, is_remote in zip(commands, places, strict=True) if is_remote]
    rest = [command for command, is_remote in zip(commands, places, strict=True) if not is_remote]
    is_split = any(isinstance(gather.stages, Aggregate) for gather in find_all(query, Gather))
    if is_for_cluster and is_split and rest and rest[0].type == TRANSFORMING:
        remote.append(
            "pre" + rest[0].text if rest[0].text.lower().startswith("stats") else f"prestats ({rest[0].text})"
        )
    return " | ".join(remote), " | ".join(command.text for command in rest)


def hints(query: Query, commands: Sequence[Command]) -> Iterator[str]:
    printer = Printer()
    if commands:
        places = remote_commands(commands)
        first = next((n for n, is_remote in enumerate(places) if not is_remote), len(places))
        for command, is_remote in zip(commands[first:], places[first:], strict=True):
            if command.type == TRANSFORMING and not command.text.lower().startswith("table"):
                break  # Few rows are left after it.
            is_work = command.text.lower().startswith(("where", "search", "regex", "rex", "eval"))
            # The planner has moved whatever can pass a sort and would gain by it.
            if (
                is_work
                and not is_remote
                and any(
                    not each.text.lower().startswith("sort") or _is_cut(each)
                    for each in commands[first : commands.index(command)]
                )
            ):
                yield _hint(command.text, f"`{commands[first].text[:60]}`")
    else:
        for node in find_all(query, Filter):
            if barrier := _barrier_under(node.input):
                yield _hint(" ".join(printer.stage(node)), barrier)
    for whole in find_all(query, Aggregate):
        if commands and any(scan.table for scan in find_all(whole, Scan)):
            continue  # A lookup table.
        if isinstance(whole.input, Gather) and not isinstance(whole.input.stages, Aggregate) and not has_partial(whole):
            yield f"`{printer.stage(whole)[1][:80]}` has no partial form, so on a cluster its columns travel whole."


def _is_cut(command: Command) -> bool:
    return isinstance(command.plan, Limit)


def _hint(stage: str, barrier: str) -> str:
    return f"`{stage[:80]}` runs on the coordinator, after {barrier}. " + _ADVICE


def _barrier_under(plan: Plan) -> str | None:
    while isinstance(plan, Extend | Unnest | Sort | Filter):
        plan = plan.input
    return _BARRIERS[Limit] if isinstance(plan, Gather) and plan.ordered else _BARRIERS.get(type(plan))


def _work(plan: Plan) -> tuple[int, int]:
    """How many tests, columns and other stages the readers have, and how many the coordinator."""
    unsorted = rewrite(plan, lambda node: node.input if isinstance(node, Sort) else node)
    totals = [0, 0]

    def count(node: Tree, side: int) -> None:
        if isinstance(node, Filter | Extend):
            totals[side] += len(conjuncts(node.predicate) if isinstance(node, Filter) else node.assignments)
        elif isinstance(node, Stage | Join) or (isinstance(node, Gather) and node.count is not None):
            totals[side] += 1
        for child in children(node):
            if isinstance(child, Plan):
                count(child, 0 if isinstance(node, Gather) else side)

    count(split_at_readers(push_filters_down(Query(unsorted, ()))).plan, 1)
    return totals[0], totals[1]
