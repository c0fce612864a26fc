"""Gives a comparison of two uncast values the type that the tests beside it use them as.

In `b.ts between a.ts and a.ts + interval '5' minute`, the first bound is a time because the second is.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from logscan.functions.comparison import compare, is_by_value_or_text
from logscan.plan import types
from logscan.plan.expressions import Call, Expr, Lambda
from logscan.plan.nodes import Join
from logscan.plan.properties import Property
from logscan.plan.tree import T, Tree, children, substitute
from logscan.schema_infer.conversion import convert, reads_time


def compared_alike(tests: T) -> T:
    """Takes an `and` of tests, or a filter with the joins that it is on."""
    calls = [node for node in _parts(tests) if isinstance(node, Call)]
    if not (untyped := [each for each in calls if is_by_value_or_text(each)]):
        return tests
    pairs = [each.args[:2] for each in untyped]
    for each in calls:
        if each.has(Property.APPLIES) and isinstance(function := each.args[1], Lambda):
            pairs.append((each.args[0], *function.parameters))
    times = _linked([_uncast(each.args[0]) for each in calls if reads_time(each)], pairs)
    numbers = _linked([each.args[0] for each in calls if each.has(Property.COUNTS_NON_NUMBERS)], pairs)
    typed: dict[int, Expr] = {}
    for each in untyped:
        if kind := types.TIMESTAMP if each.args[0] in times else types.NUMBER if each.args[0] in numbers else None:
            typed[id(each)] = compare(each.name, *(convert(side, kind) for side in each.args[:2]))
    return substitute(tests, lambda node: typed.get(id(node))) if typed else tests


def _parts(tree: Tree) -> Iterator[Tree]:
    """A test for NULL is left out, since it may ask for the values that are no times."""
    yield tree
    for child in children(tree):
        if isinstance(child, Call | Lambda | Join) and not (isinstance(child, Call) and child.name == "is null"):
            yield from _parts(child)


def _uncast(text: Expr) -> Expr:
    """The value from before it was converted to a function's plain text."""
    return text.args[0] if isinstance(text, Call) and text.has(Property.SAME) and text.type == types.VARCHAR else text


def _linked(values: list[Expr], pairs: list[tuple[Expr, ...]]) -> set[Expr]:
    """The values, and all that a chain of pairs leads to from them."""
    partners = defaultdict[Expr, list[Expr]](list)
    for left, right in pairs:
        partners[left].append(right)
        partners[right].append(left)
    for value in values:
        values.extend(partners.pop(value, ()))
    return set(values)
