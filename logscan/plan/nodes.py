"""Plan nodes. Each passes its input's columns through and may add some, except Aggregate and SetOperation.

There is no projection node: what a query reads and ships is worked out from the references to it.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from logscan.plan import types
from logscan.plan.expressions import AggregateCall, Column, Expr, Field, Reference, SortKey, WindowCall, new_id
from logscan.plan.tree import Tree


class Period(NamedTuple):
    """Nanoseconds since 1970. The start is included and the end is not."""

    start: int | None = None
    end: int | None = None


ALL_TIME = Period()


@dataclass(frozen=True)
class Plan(Tree):
    pass


@dataclass(frozen=True)
class Scan(Plan):
    """One pass over the source. Its columns are the Fields, anywhere in the query, that carry its id."""

    id: int = field(default_factory=new_id)
    period: Period = ALL_TIME
    newest_first: bool = False
    table: str = ""
    """A store's name, if it is not of the query's own source."""


@dataclass(frozen=True)
class Values(Plan):
    columns: tuple[Column, ...]
    rows: tuple[tuple[Expr, ...], ...]
    position: Column = field(default_factory=lambda: Column(type=types.BIGINT))


@dataclass(frozen=True)
class Stage(Plan):
    """A node with one input."""

    input: Plan


@dataclass(frozen=True)
class Filter(Stage):
    predicate: Expr


@dataclass(frozen=True)
class Extend(Stage):
    assignments: tuple[tuple[Column, Expr], ...]


@dataclass(frozen=True)
class Unnest(Stage):
    """A row for each position in the longest of the arrays. If `outer`, a row with no elements is kept."""

    arrays: tuple[tuple[Column, Expr], ...]
    position: Column
    outer: bool = False


@dataclass(frozen=True)
class Aggregate(Stage):
    keys: tuple[tuple[Column, Expr], ...]
    aggregates: tuple[tuple[Column, AggregateCall], ...] = ()
    grouping_sets: tuple[tuple[int, ...], ...] = ()
    """Positions in `keys`. With none, all the keys make the one set."""


@dataclass(frozen=True)
class Window(Stage):
    assignments: tuple[tuple[Column, WindowCall], ...]


@dataclass(frozen=True)
class Sort(Stage):
    keys: tuple[SortKey, ...]


@dataclass(frozen=True)
class Limit(Stage):
    offset: int
    count: int | None


@dataclass(frozen=True)
class Join(Plan):
    left: Plan
    right: Plan
    kind: str
    """inner, left, right or full."""
    condition: Expr


@dataclass(frozen=True)
class SetOperation(Plan):
    operator: str
    """UNION, INTERSECT or EXCEPT, with or without ALL."""
    inputs: tuple[tuple[Plan, tuple[Expr, ...]], ...]
    columns: tuple[Column, ...]


@dataclass(frozen=True)
class Gather(Plan):
    """Made by the planner: `stages` run on the shard readers, which send `columns` to the coordinator."""

    stages: Plan
    columns: tuple[Reference, ...] = ()
    ordered: bool = False
    """Whether rows must arrive in event order. `offset` and `count` are applied as they arrive."""
    offset: int = 0
    count: int | None = None


@dataclass(frozen=True)
class Output(Tree):
    """A result column. If its type is EVENT it stands for all of an event's fields, and `name` prefixes theirs."""

    name: str
    value: Expr


@dataclass(frozen=True)
class Query(Tree):
    plan: Plan
    outputs: tuple[Output, ...]


@dataclass(frozen=True)
class Statement:
    """What a front end makes of a statement's text."""

    query: Query
    is_table: bool = True
    """A table's rows have every column. Events leave out what is NULL."""
    notes: tuple[str, ...] = ()
    time: Expr | None = None
    """The events' time, if a stage has set it."""
    uses_indexes: bool = True


def inputs(plan: Plan) -> tuple[Plan, ...]:
    """The plans whose columns are visible above `plan`."""
    match plan:
        case Aggregate():
            return ()
        case Stage(source) | Gather(source):
            return (source,)
        case Join(left, right):
            return (left, right)
    return ()


def own_columns(plan: Plan) -> list[Column]:
    match plan:
        case Extend(_, assignments) | Window(_, assignments):
            return [column for column, _ in assignments]
        case Aggregate(_, keys, aggregates):
            return [column for column, _ in (*keys, *aggregates)]
        case Unnest(_, arrays, position):
            return [*(column for column, _ in arrays), position]
        case Values(columns, _, position):
            return [*columns, position]
        case SetOperation(_, _, columns):
            return list(columns)
    return []


class Provided:
    """The references that are visible above a plan: `reference in Provided(plan)`."""

    def __init__(self, plan: Plan) -> None:
        self._ids: set[int] = set()
        stack = [plan]
        while stack:
            node = stack.pop()
            self._ids.update([node.id] if isinstance(node, Scan) else (column.id for column in own_columns(node)))
            stack.extend(inputs(node))

    def __contains__(self, reference: Reference) -> bool:
        return (reference.scan if isinstance(reference, Field) else reference.id) in self._ids
