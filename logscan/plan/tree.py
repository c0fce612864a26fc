"""Traversal and rewriting, written once for every kind of plan node and expression."""

from __future__ import annotations

import dataclasses
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, TypeVar


@dataclasses.dataclass(frozen=True)
class Tree:
    """A frozen dataclass whose attributes may hold other trees, alone or in nested tuples."""

    _known_children: ClassVar[list[Tree] | None] = None


T = TypeVar("T", bound=Tree)


def allow_deep_trees() -> None:
    """Raises Python's recursion limit.

    Every pass recurses over a tree, at several frames for each level that the limits on a statement allow.
    """
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 10_000))


def children(tree: Tree) -> Iterator[Tree]:
    return iter(_children(tree))


def walk(tree: Tree) -> Iterator[Tree]:
    """Every node, each before its children."""
    stack = [tree]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(reversed(_children(node)))


def find_all(tree: Tree, kind: type[T]) -> Iterator[T]:
    return (node for node in walk(tree) if isinstance(node, kind))


def map_children(tree: T, change: Callable[[Any], Tree]) -> T:
    """A copy with each child changed, or `tree` itself if none changes."""
    if not (before := _children(tree)):
        return tree
    after = [change(child) for child in before]
    if all(map(operator.is_, before, after)):
        return tree
    changes: dict[str, Any] = {}
    trees = iter(after)
    for name in _attributes(tree):
        if (new := _with_trees(old := getattr(tree, name), trees)) is not old:
            changes[name] = new
    return dataclasses.replace(tree, **changes)


def rewrite(tree: T, rule: Callable[[Any], Any]) -> T:
    """Applies `rule` to every node, children first."""
    rewritten: T = rule(map_children(tree, lambda child: rewrite(child, rule)))
    return rewritten


def substitute(tree: T, replacement: Callable[[Any], Any]) -> T:
    """Replaces the outermost nodes for which `replacement` gives something other than None."""
    replaced: T | None = replacement(tree)
    return replaced or map_children(tree, lambda child: substitute(child, replacement))


def _attributes(tree: Tree) -> tuple[str, ...]:
    return tree.__match_args__


def _children(tree: Tree) -> Sequence[Tree]:
    """Every pass goes through here for every node, and most nodes outlast many passes."""
    if (found := tree._known_children) is None:
        found = []
        _add_trees([getattr(tree, name) for name in _attributes(tree)], found)
        object.__setattr__(tree, "_known_children", found)
    return found


def _add_trees(values: Iterable[object], found: list[Tree]) -> None:
    for value in values:
        if isinstance(value, Tree):
            found.append(value)
        elif isinstance(value, tuple):
            _add_trees(value, found)


def _with_trees(value: object, trees: Iterator[Tree]) -> object:
    """The value with the next of `trees` in place of each of its own, or itself if those are the same."""
    if isinstance(value, Tree):
        return next(trees)
    if isinstance(value, tuple):
        items = [_with_trees(item, trees) for item in value]
        if any(map(operator.is_not, items, value)):
            return tuple(items)
    return value
