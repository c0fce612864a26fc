"""Puts parameters' values into a search's tree, each as one quoted token."""

from __future__ import annotations

import re
from datetime import datetime
from decimal import Decimal
from functools import partial

from lark import Token

from logscan.language.given import Given, Scalar, as_sought, in_seconds
from logscan.language.search.quoting import split_comparison
from logscan.language.search.subnets import is_subnet
from logscan.language.syntax import Node, blamed_on, refuse, span_of


def with_values(node: Node, given: Given, has_key: bool = False) -> Node:
    """A list stands for any of its values."""
    *before, last = node.children or [None]
    if node.kind not in ("term", "comparison") or not isinstance(last, Token) or not given.is_placeholder(last):
        inner = partial(with_values, given=given, has_key=has_key or node.kind == "keyed")
        return Node(node.kind, [inner(each) if isinstance(each, Node) else each for each in node.children])
    value = given.value_of(last, span_of(last))
    operator = split_comparison(before[0])[1] if before else ""
    if isinstance(value, tuple) and operator.startswith(("<", ">")):
        raise refuse(f"{operator} takes one value, not a list.", last)
    with blamed_on(last):
        values = value if isinstance(value, tuple) else (value,)
        tests = [Node(node.kind, [*before, _token(each, last, has_key, is_compared=bool(operator))]) for each in values]
    if len(tests) == 1:
        return tests[0]
    anything = Node("anything", [])
    if operator == "!=":
        return Node("conjunction", tests) if tests else anything
    return Node("disjunction", tests) if tests else Node("negation", [last.update("NOT", "not"), anything])


def _token(value: Scalar, place: Token, has_key: bool, is_compared: bool) -> Token:
    if is_compared and isinstance(value, int | float | Decimal | datetime) and not isinstance(value, bool):
        return place.update("VALUE", as_sought(in_seconds(value)))
    quoted = '"' + re.sub(r'["\\]', r"\\\g<0>", as_sought(value)) + '"'
    if is_compared or value == "" or (has_key and is_subnet(as_sought(value), is_quoted=True)):
        return place.update("QUOTED", quoted)
    return place.update("PHRASE", f"#{quoted}")
