"""Search terms as they are for events that have no arrays, which is most often all of them."""

from __future__ import annotations

from typing import TypeVar

from logscan.plan.expressions import Call
from logscan.plan.properties import Property
from logscan.plan.tree import Tree, rewrite

T = TypeVar("T", bound=Tree)


def without_elements(tree: T) -> T:
    """The tree for events whose ELEMENTS are all NULL."""
    return rewrite(tree, _own_test)


def _own_test(node: Tree) -> Tree:
    return node.args[0] if isinstance(node, Call) and node.has(Property.OR_OF_ELEMENT) else node
