"""The `over (…)` of a window function."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from lark import Token

from logscan.common.errors import did_you_mean
from logscan.functions.times import as_time, checked_unit
from logscan.language.syntax import Node, blamed_on, interval_amount, refuse, unquote
from logscan.plan import types
from logscan.plan.expressions import AggregateCall, Expr, Frame, WindowCall
from logscan.schema_infer.conversion import canonical, expect

if TYPE_CHECKING:
    from logscan.language.expressions import Binder

_BY_POSITION = frozenset({"row_number", "ntile", "lag", "lead"})
_BY_PEERS = frozenset({"rank", "dense_rank", "percent_rank", "cume_dist"})


def over(binder: Binder, node: Node, named: Mapping[str, Node], ignore_nulls: bool) -> Callable[[AggregateCall], Expr]:
    """A function that applies an aggregate over this window."""
    partition_by, order_by, frame_node = _clauses(node.children[0], named)
    frame = _frame(frame_node) if frame_node else None
    partition = tuple(canonical(value) for value in binder.bind_all(partition_by))
    if (
        frame_node
        and frame
        and frame.unit == "RANGE"
        and not all(bound.startswith(("UNB", "CUR")) for bound in frame[1:])
    ):
        if not order_by or len(order_by.children) != 1:
            raise refuse("A range with a distance needs exactly one order by key.", frame_node)
        order = binder.sort_keys(order_by, lambda key: _as_distance(binder, key, "INTERVAL" in frame.start + frame.end))
    else:
        order = binder.sort_keys(order_by)

    def apply(function: AggregateCall) -> Expr:
        counts_rows = frame is not None and frame.unit == "ROWS" and function.name not in _BY_PEERS
        by_position = counts_rows or function.name in _BY_POSITION
        own_frame = None if function.name in _BY_POSITION | _BY_PEERS else frame
        return WindowCall(function, partition, order, own_frame, ignore_nulls, by_position, type=function.type)

    return apply


def _clauses(window: Node | Token, named: Mapping[str, Node]) -> list[Node | None]:
    """Partition, order and frame, with those of the named window that it builds on."""
    parts: list[Any] = [window, None, None, None] if isinstance(window, Token) else window.children
    base, *own = parts
    if base is None:
        return own
    name = unquote(base).lower()
    if name not in named:
        raise refuse(f"There is no window {base}.{did_you_mean(name, named)}", base)
    inherited = _clauses(named[name], {other: node for other, node in named.items() if other != name})
    if any(mine and theirs for mine, theirs in zip(own, inherited, strict=True)):
        raise refuse(f"A window cannot replace a clause of {base}.", base)
    return [mine or theirs for mine, theirs in zip(own, inherited, strict=True)]


def _frame(node: Node) -> Frame:
    unit, *bounds = node.children
    start, end = [*(_bound(bound) for bound in bounds), "CURRENT ROW"][:2]
    sides = [("PRECEDING", "ROW", "FOLLOWING").index(bound.split()[-1]) for bound in (start, end)]
    if sides[0] > sides[1] or start == "UNBOUNDED FOLLOWING" or end == "UNBOUNDED PRECEDING":
        raise refuse("This frame ends before it starts.", node)
    if unit.upper() != "RANGE" and any(
        token.type in ("NUMBER", "STRING", "PARAMETER") and not token.isdigit() for token in node.tokens()
    ):
        raise refuse(f"A frame of {unit} needs whole numbers.", node)
    return Frame(unit.upper(), start, end)


def _bound(node: Node) -> str:
    if node.children[0].type != "INTERVAL_OPEN":
        return " ".join(node.children).upper()
    _, amount, unit, side = node.children
    return f"INTERVAL {interval_amount(amount, may_be_signed=False)} {checked_unit(unit)} {side}".upper()


def _as_distance(binder: Binder, key: Node, is_time: bool) -> Expr:
    value = binder.bind(key)
    with blamed_on(key):
        if is_time:
            return as_time(value)
        return value if value.type == types.BIGINT else expect(value, types.DOUBLE, "The key of a range")
