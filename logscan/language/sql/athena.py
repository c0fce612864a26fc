"""Athena's dialect. It has SQL's own grammar and binder, which follow its rules for the tokens that are marked here."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from lark import Token

from logscan.language.scope import DEFAULT_TABLE
from logscan.language.syntax import AthenaToken, Node, unquote

_Path = tuple[str, ...]


def mark_as_athena(tree: Node) -> None:
    """Marks every token, and shortens `db.table.column` to `table.column`."""
    tables = {_lowered(table) for table in _tables(tree)}
    qualified = {table[start:] for table in tables for start in range(len(table) - 1)}
    for node in _nodes(tree):
        if qualified and node.kind in ("reference", "all_columns") and isinstance(node.children[0], Node):
            node.children[0] = _without_database(node.children[0], qualified, node.kind == "all_columns")
        node.children = [
            AthenaToken.new_borrow_pos(child.type, child.value, child) if isinstance(child, Token) else child
            for child in node.children
        ]


def notes_on_tables(tree: Node, stores: Collection[str]) -> tuple[str, ...]:
    """Two tables in Athena are seldom the same data, so the report says when two names were taken as the source."""
    ctes = {(unquote(node.children[0]).lower(),) for node in _nodes(tree) if node.kind == "cte"}
    names = sorted({path[-1] for path in map(_lowered, _tables(tree)) if path not in ctes} - {DEFAULT_TABLE, *stores})
    if len(names) < 2:
        return ()
    return (f"The tables {', '.join(names)} were all read from the source. `logscan store add` names another table.",)


def _nodes(tree: Node) -> Iterator[Node]:
    stack = [tree]
    while stack:
        yield (node := stack.pop())
        stack += (child for child in node.children if isinstance(child, Node))


def _tables(tree: Node) -> list[Node]:
    return [node.children[0] for node in _nodes(tree) if node.kind == "named_table"]


def _lowered(path: Node) -> _Path:
    return tuple(unquote(token).lower() for token in path.tokens())


def _without_database(path: Node, tables: Collection[_Path], may_end_at_table: bool) -> Node:
    parts = _lowered(path)
    for length in (3, 2):
        if parts[:length] in tables and len(parts) >= length + (not may_end_at_table):
            first, *rest = list(path.tokens())[length - 1 :]
            path = Node("path", [first])
            for token in rest:
                path = Node("path", [path, token])
            break
    return path
