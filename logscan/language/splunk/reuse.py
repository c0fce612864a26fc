"""Plans that look at their rows more than once, and columns that depend on a row's place among them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from logscan.functions.aggregates import plain
from logscan.functions.conditions import all_of, any_of, case
from logscan.functions.splunk.values import sql
from logscan.language.splunk.rows import Rows
from logscan.plan.expressions import (
    FALSE,
    TRUE,
    AggregateCall,
    Column,
    Expr,
    Frame,
    SortKey,
    WindowCall,
    integer,
    new_id,
)
from logscan.plan.nodes import Broadcast, Join, Plan, Same, Sort, Window, With
from logscan.plan.properties import Property
from logscan.plan.types import BIGINT, BOOLEAN

SO_FAR = Frame("ROWS", "UNBOUNDED PRECEDING", "CURRENT ROW")


def reusing(rows: Rows, body: Callable[[Rows], Rows]) -> Rows:
    """The rows that `body` makes. It may use those that it is given any number of times, for one scan."""
    number = new_id()
    result = body(rows.on(Same(number)))
    return result.on(Sort(With(rows.plan, result.plan, number), ()))


def beside(left: Plan, right: Plan, pairs: Sequence[tuple[Expr, Expr]] = (), kind: str = "left") -> Plan:
    """The two plans joined where each pair is equal, in the left's order."""
    return Sort(Join(left, right, kind, _equal(pairs)), ())


def beside_groups(rows: Plan, groups: Plan, pairs: Sequence[tuple[Expr, Expr]]) -> Plan:
    """As `beside`, for the rows that `reusing` gives and a table with one row for each of their groups."""
    assert isinstance(rows, Same)
    return Sort(Broadcast(rows, groups, "left", _equal(pairs), rows.id), ())


def _equal(pairs: Sequence[tuple[Expr, Expr]]) -> Expr:
    return all_of([sql("=", "($0 = $1)", *pair, type=BOOLEAN) for pair in pairs])


def windowed(rows: Rows, window: WindowCall) -> tuple[Rows, Column]:
    column = Column(type=window.type)
    return rows.on(Window(rows.plan, ((column, window),))), column


def over(function: AggregateCall, partition: Sequence[Expr] = ()) -> WindowCall:
    return WindowCall(function, tuple(partition), (), type=function.type)


def running(
    function: AggregateCall, partition: Sequence[Expr] = (), frame: Frame | None = SO_FAR, order: Sequence[SortKey] = ()
) -> WindowCall:
    """An aggregate over a window that runs in the rows' own order, after any that is given."""
    return WindowCall(function, tuple(partition), tuple(order), frame, by_position=True, type=function.type)


def numbered(rows: Rows, partition: Sequence[Expr] = (), order: Sequence[SortKey] = ()) -> tuple[Rows, Column]:
    return windowed(rows, running(plain("row_number", BIGINT), partition, None, order))


def runs_of(rows: Rows, keys: Sequence[Expr]) -> tuple[Rows, Column]:
    """A number that goes up wherever a key changes."""
    changes = []
    for key in keys:
        rows, before = windowed(rows, running(plain("lag", key.type, key), frame=None))
        changes.append(sql("is distinct from", "($0 IS DISTINCT FROM $1)", key, before, type=BOOLEAN))
    return count_so_far(rows, any_of(changes) if changes else FALSE)


def count_so_far(rows: Rows, test: Expr, frame: Frame = SO_FAR, partition: Sequence[Expr] = ()) -> tuple[Rows, Column]:
    return windowed(rows, running(plain("count", BIGINT, case([test], [TRUE])), partition, frame))


def at_most(value: Expr, limit: int) -> Expr:
    return sql("<=", "($0 <= $1)", value, integer(limit), type=BOOLEAN, properties=Property.AT_MOST)
