"""`group by`: its sets of keys, and the rewriting of later expressions in terms of keys and aggregates."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence

from logscan.common.errors import StatementError
from logscan.functions import FUNCTIONS
from logscan.functions.aggregates import aggregate
from logscan.language.syntax import Node, refuse, span_of
from logscan.plan import types
from logscan.plan.expressions import (
    AggregateCall,
    Call,
    Column,
    Expr,
    Field,
    Literal,
    NamePart,
    Parameter,
    Reference,
    Subquery,
    WindowCall,
    dotted,
)
from logscan.plan.nodes import Aggregate, Plan, Provided
from logscan.plan.tree import T, Tree, find_all, map_children, rewrite
from logscan.schema_infer.conversion import canonical

MAX_GROUPING_SETS = 1024


def grouping_sets(group_by: Node, bind: Callable[[Node], Expr]) -> list[list[Expr]]:
    sets: list[list[Expr]] = [[]]
    for element in group_by.children:
        choices = list(itertools.islice(_choices(element, bind), MAX_GROUPING_SETS + 1))
        if len(sets) * len(choices) > MAX_GROUPING_SETS:
            raise refuse(f"This makes more than {MAX_GROUPING_SETS} grouping sets.", group_by)
        sets = [[*keys, *choice] for keys in sets for choice in choices]
    return sets


def _choices(element: Node, bind: Callable[[Node], Expr]) -> Iterable[Sequence[Expr]]:
    if element.kind in ("rollup", "cube"):
        keys = [bind(key) for key in element.children[0].children]
        sizes = range(len(keys), -1, -1)
        if element.kind == "rollup":
            return (keys[:size] for size in sizes)
        return (subset for size in sizes for subset in itertools.combinations(keys, size))
    if element.kind == "grouping_sets":
        return ([bind(key) for key in _keys_in(keys)] for keys in element.children)
    return [[bind(key) for key in _keys_in(element)]]


def _keys_in(element: Node) -> list[Node]:
    return element.children if element.kind in ("row", "no_keys") else [element]


class Grouping:
    """Collects the aggregates that `apply` meets. `plan` then gives the node that computes them."""

    def __init__(self, source: Plan, sets: list[list[Expr]], places: Mapping[Expr, Node], complaint: str) -> None:
        self._source = source
        self._provided = Provided(source)
        self._places = places
        self._complaint = complaint
        self._keys = {key: Column(label=_label(key), type=key.type) for keys in sets for key in keys}
        self._loose_keys = {_ignoring_case(key): key for key in self._keys}
        self._aggregates: dict[AggregateCall, Column] = {}
        positions = {key: position for position, key in enumerate(self._keys)}
        self._sets = tuple(tuple(positions[key] for key in keys) for keys in sets) if len(sets) > 1 else ()
        if self._sets and self._keys:
            # It tells a NULL key from one that was left out, which the order of rows needs.
            self.apply(aggregate(FUNCTIONS["grouping"], list(self._keys)[:60]))

    def plan(self) -> Aggregate:
        keys = tuple((column, canonical(key)) for key, column in self._keys.items())
        aggregates = tuple((column, call) for call, column in self._aggregates.items())
        return Aggregate(self._source, keys, aggregates, self._sets)

    def apply(self, tree: T) -> T:
        return self._apply(tree, in_subquery=False)  # type: ignore[return-value]

    def _apply(self, tree: Tree, in_subquery: bool) -> Tree:
        if isinstance(tree, Literal):
            return tree
        if isinstance(tree, Expr) and (key := self._key(tree)):
            return key
        if isinstance(tree, Reference) and tree in self._provided:
            raise self._not_grouped(tree)
        if isinstance(tree, Subquery) and not in_subquery:
            inner = map_children(dataclasses.replace(tree, member=None), lambda child: self._apply(child, True))
            return dataclasses.replace(inner, member=tree.member and self.apply(tree.member))
        if isinstance(tree, WindowCall) and not in_subquery:
            return map_children(tree, lambda c: map_children(c, self.apply) if c is tree.function else self.apply(c))
        if isinstance(tree, AggregateCall) and not in_subquery:
            call = map_children(tree, self.apply) if tree.name == "grouping" else tree
            if tree.name == "grouping" and not set(call.args) <= set(self._keys.values()):
                raise StatementError("The arguments of grouping must be keys of group by.")
            return self._aggregates.setdefault(call, Column(type=call.type))
        return map_children(tree, lambda child: self._apply(child, in_subquery))

    def _key(self, value: Expr) -> Column | None:
        """The column of the key that the value is, if it is one. `select Host … group by host` means one field."""
        if not self._keys or value in self._keys:
            return self._keys.get(value)
        key = self._loose_keys.get(_ignoring_case(value))
        if key is None:
            return None
        parts = ([part for field in find_all(side, Field) for part in field.name] for side in (value, key))
        differ = any(a.exact and b.exact and a != b for a, b in zip(*parts, strict=False))
        return None if differ else self._keys[key]

    def _not_grouped(self, reference: Reference) -> StatementError:
        place = self._places.get(reference)
        name = dotted(reference.name) if isinstance(reference, Field) else ""
        subject = "*" if reference.type == types.EVENT else name or "This column"
        return StatementError(f"{subject} {self._complaint}.", span_of(place) if place else None)


def _label(key: Expr) -> str:
    return dotted(key.name) if isinstance(key, Field) else key.label if isinstance(key, Column) else ""


def _ignoring_case(value: Expr) -> Expr:
    """The value, less what differs between two writings of it: its names' case, and its parameters' ids."""
    numbers: dict[int, int] = {}

    def fold(part: Tree) -> Tree:
        match part:
            case Parameter(number):
                return Parameter(numbers.setdefault(number, -1 - len(numbers)), type=part.type)
            case Field(scan, form, name):
                return Field(scan, form, tuple(NamePart(piece.text.lower(), False) for piece in name))
            case Call("$either", (_, qualified)):
                return qualified
        return part

    return rewrite(value, fold)
