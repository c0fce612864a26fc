"""Plan nodes. Each passes its input's columns through and may add some, except Aggregate and SetOperation.

There is no projection node: what a query reads and ships is worked out from the references to it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from logscan.common.times import ALL_TIME, Period
from logscan.plan import types
from logscan.plan.expressions import AggregateCall, Column, Expr, Field, Reference, SortKey, WindowCall, new_id
from logscan.plan.terms import TermList
from logscan.plan.tree import Tree


class Requirement(NamedTuple):
    """A scan fails with the message if no event has this field, and no object was of one of these formats."""

    field: str
    formats: frozenset[str]
    message: str


class TimeTests(NamedTuple):
    """Two tests of a Unix second. Only events that have a time matter, and only where neither test rules it out."""

    second: Column
    has_begun: Expr
    """Where it is false, no event of that second or an earlier one matters."""
    goes_on: Expr
    """Where it is false, no event of that second or a later one matters."""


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
    reads_text_fields: bool = False
    """Whether a name that an event lacks is looked for among the key=value pairs of its text."""
    requirements: tuple[Requirement, ...] = ()
    joined_period: Period = ALL_TIME
    """A joined store's range, in place of `period`. A filter applies it, so a scan heeds it only to read less."""
    time_tests: TimeTests | None = None
    """What the conditions above it say of its times, until the engine has made that part of `period`."""
    gap: Period | None = None
    """A part of `period` whose events a filter drops, so that a scan may leave it unread."""
    terms: TermList | None = None
    """What its TERMS form looks for. A filter above it keeps the events that have any."""
    oldest_first: bool = False

    @property
    def is_by_time(self) -> bool:
        return self.newest_first or self.oldest_first

    @property
    def is_searched(self) -> bool:
        """Whether its events are those that the statement searches, as a lookup's or a joined store's are not."""
        return not self.table or self.reads_text_fields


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
    is_numbered: bool = True
    """Whether `position` is computed."""


@dataclass(frozen=True)
class Aggregate(Stage):
    keys: tuple[tuple[Column, Expr], ...]
    aggregates: tuple[tuple[Column, AggregateCall], ...] = ()
    grouping_sets: tuple[tuple[int, ...], ...] = ()
    """Each set of keys, as positions in `keys`. With none, all the keys make the one set."""


@dataclass(frozen=True)
class Tally(Stage):
    """Has the readers send, of a batch's rows that are alike, only the earliest and the latest. Its input is row-wise.

    Rows are alike in their level, their outline or else their message's pattern, and the edges that their time is
    between. Of several that are earliest, the one with the least message stays.
    """

    message: Reference
    outline: Reference | None
    level: Reference
    seconds: Reference
    nanos: Reference | None
    edges: tuple[int, ...]
    count: Column
    """How many rows each stands for."""


@dataclass(frozen=True)
class Summary(Stage):
    """A stage that changes no row, and counts them all by time, level and field, however few are wanted above it."""

    seconds: Reference | None
    level: Reference | None
    """A LEVEL, or the LEVEL_HINT of the first of `events`."""
    named: Reference | None
    """An object of fields that hide those of `events`."""
    events: tuple[Reference, ...]
    marks_arrays: bool
    """Whether the fields of `events` are to have Splunk's names."""
    page_rows: int | None = None
    """If set, rows that are not among the first so many may be left out."""
    page_keys: tuple[SortKey, ...] = ()
    """What orders those rows, unless it is their events' order."""


@dataclass(frozen=True)
class Leaders(Stage):
    """May drop any rows whose rank is over `count`, unless they are `exempt`. Its input is row-wise."""

    rank: WindowCall
    count: int
    exempt: Expr


class TransactionRules(NamedTuple):
    max_span: float
    max_pause: float
    max_events: float
    has_starts: bool
    has_ends: bool


@dataclass(frozen=True)
class Transactions(Stage):
    """Puts each row in one of Splunk's transactions. An Aggregate by `number` and `is_closed` must follow at once."""

    event: Expr
    """What the kernel's transactions.h reads of a row."""
    key: Expr
    """Rows that differ in this are never in one transaction."""
    order: tuple[SortKey, ...]
    rules: TransactionRules
    place: Column = field(default_factory=lambda: Column(type=types.BIGINT))
    """The row's place in `order`. The rows come out in reverse."""
    number: Column = field(default_factory=lambda: Column(type=types.BIGINT, label="transaction"))
    """The last place in the row's transaction."""
    is_closed: Column = field(default_factory=lambda: Column(type=types.BIGINT, label="closed_txn"))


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

    @property
    def is_long(self) -> bool:
        """Whether the rows up to its end may be too many to hold."""
        return self.count is None or self.offset + self.count > 20_000


@dataclass(frozen=True)
class Local(Stage):
    """A stage that changes no row, and keeps all that follows it on the coordinator."""


@dataclass(frozen=True)
class Reach(Tree):
    """How many events before and after a hit are its context, and the columns that tell which those are."""

    before: int
    after: int
    block: Field
    serial: Field
    candidate: Field
    is_hit: Column = field(default_factory=lambda: Column(type=types.BOOLEAN))
    may_stop_early: bool = False


@dataclass(frozen=True)
class Around(Stage):
    """Its input's rows, which are hits, and the events within reach of them, in groups of adjacent events.

    The planner gives it the sorts and limits below it. With no `keys`, the hits are in event order.
    """

    reach: Reach
    is_context: Column = field(default_factory=lambda: Column(type=types.BOOLEAN))
    group: Column = field(default_factory=lambda: Column(type=types.BIGINT))
    keys: tuple[SortKey, ...] = ()
    offset: int = 0
    count: int | None = None


@dataclass(frozen=True)
class With(Plan):
    """Computes `rows` once, for each Same in `body` that has this id."""

    rows: Plan
    body: Plan
    id: int


@dataclass(frozen=True)
class Same(Plan):
    id: int
    order: tuple[SortKey, ...] = ()
    """The order of the rows, which the planner sets."""


@dataclass(frozen=True)
class Join(Plan):
    left: Plan
    right: Plan
    kind: str
    """The kind of join: inner, left, right or full."""
    condition: Expr


@dataclass(frozen=True)
class Broadcast(Join):
    """A left join that gives each row of a With the results of its group. The right side has a row for each group."""

    rows: int
    """The id of the With."""


@dataclass(frozen=True)
class SetOperation(Plan):
    operator: str
    """UNION, INTERSECT or EXCEPT, with or without ALL."""
    inputs: tuple[tuple[Plan, tuple[Expr, ...]], ...]
    columns: tuple[Column, ...]


@dataclass(frozen=True)
class TimeOrder:
    """Says that only so many of the newest rows are wanted, or of the oldest. A better row has a higher rank."""

    count: int
    newest_first: bool
    untimed_first: bool
    keeps_every_event: bool

    def best_of(self, least: float, greatest: float) -> float:
        return greatest if self.newest_first else -least

    def worst_of(self, least: float, greatest: float) -> float:
        return least if self.newest_first else -greatest

    def floor_below(self, rank: float) -> float:
        """The lowest rank that can tie with this one. As a double, a time can round up to the next second."""
        return rank - 1


@dataclass(frozen=True)
class Gather(Plan):
    """The seam that the planner makes: `stages` run on the readers, which send `columns` to the coordinator."""

    stages: Plan
    columns: tuple[Reference, ...] = ()
    ordered: bool = False
    """Whether rows must arrive in event order. `offset` and `count` are applied as they arrive."""
    offset: int = 0
    count: int | None = None
    by_time: TimeOrder | None = None
    """If set, rows that cannot be on that page may be left out."""
    reach: Reach | None = None
    """If set, the filters only decide which rows are hits, and the events around those are sent too."""

    @property
    def may_stop_early(self) -> bool:
        return self.count is not None or self.by_time is not None or bool(self.reach and self.reach.may_stop_early)


@dataclass(frozen=True)
class Output(Tree):
    """A result column. If its type is EVENT it stands for all of an event's fields, and `name` prefixes theirs."""

    name: str
    value: Expr


@dataclass(frozen=True)
class Query(Tree):
    plan: Plan
    outputs: tuple[Output, ...]


class Command(NamedTuple):
    """A command of a Splunk search, for the job inspector."""

    text: str
    type: str
    plan: Plan
    """The search's plan, up to the end of this command."""


class Subsearch(NamedTuple):
    """A query that runs first, since its rows become search terms, or name the fields of a `foreach`."""

    query: Query
    resume: Callable[[Sequence[Mapping[str, Any]]], Statement]
    purpose: str
    """What needs it, for messages."""


@dataclass(frozen=True)
class Statement:
    """What a front end makes of a statement's text."""

    query: Query
    is_table: bool = True
    """Whether the rows are a table's, which have every column. Events leave out what is NULL."""
    notes: tuple[str, ...] = ()
    time: Expr | None = None
    """The events' time, if a stage has set it."""
    uses_indexes: bool = True
    commands: tuple[Command, ...] = ()
    subsearch: Subsearch | None = None
    """A subsearch that must run first. `query` then stands in for the real one, whose outputs may differ."""
    shape: str | None = None
    notes_if_empty: tuple[str, ...] = ()
    """Notes for the report, if no event passes the filters."""
    adds_terms: bool = True
    """Whether whole events are still to be given `__terms__`, if there is a list of terms."""

    def changed(self, change: Callable[[Statement], Query]) -> Statement:
        """The statement with another query, both now and after any subsearch."""
        later = self.subsearch
        resumed = later and later._replace(resume=lambda rows: later.resume(rows).changed(change))
        return replace(self, query=change(self), subsearch=resumed)


def inputs(plan: Plan) -> tuple[Plan, ...]:
    """The plans whose columns are visible above `plan`."""
    match plan:
        case Aggregate():
            return ()
        case Stage(source) | Gather(source):
            return (source,)
        case Join(left, right) | With(left, right):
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
        case Tally():
            return [plan.count]
        case Transactions():
            return [plan.place, plan.number, plan.is_closed]
        case Values(columns, _, position):
            return [*columns, position]
        case SetOperation(_, _, columns):
            return list(columns)
        case Around(_, _, is_context, group):
            return [is_context, group]
    return []


class Provided:
    """The references that are visible above a plan: `reference in Provided(plan)`."""

    def __init__(self, plan: Plan) -> None:
        self._ids: set[int] = set()
        stack, shared = [plan], dict[int, Plan]()
        while stack:
            node = stack.pop()
            self._ids.update([node.id] if isinstance(node, Scan) else (column.id for column in own_columns(node)))
            if isinstance(node, With):  # Its rows are visible only where its body passes them on.
                shared[node.id] = node.rows
                stack.append(node.body)
            else:
                stack.extend([shared.pop(node.id)] if isinstance(node, Same) and node.id in shared else inputs(node))

    def __contains__(self, reference: Reference) -> bool:
        return (reference.scan if isinstance(reference, Field) else reference.id) in self._ids
