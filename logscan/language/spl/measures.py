"""The aggregates of `stats`, with their names: `n=count(*)`, `count as n`, or just `count` or `avg(ms)`."""

from __future__ import annotations

import re

from lark import Token

from logscan.language.expressions import field_name
from logscan.language.syntax import Node, refuse
from logscan.plan.expressions import FieldName, NamePart, dotted

_DISTINCT_COUNTS = ("dc", "distinct_count")
_PERCENTILE = re.compile(r"(?:p|perc)(\d\d?)")


def measure_of(node: Node) -> tuple[FieldName, Node]:
    """The column's name, and its expression."""
    if node.kind == "assignment":
        path, value = node.children
        return field_name(path), value
    value, alias = node.children
    if value.kind == "reference" and [token.lower() for token in value.tokens()] == ["count"]:
        value = _call(next(value.tokens()), None, [], [None] * 4)
    name = field_name(alias) if alias else (NamePart(_name_of(value), exact=False),)
    return name, _as_sql(value) if value.kind == "call" else value


def _name_of(value: Node) -> str:
    """A call on plain fields is named as it is written."""
    if value.kind == "call":
        function, distinct, arguments, *modifiers = value.children
        words = [_word(each) for each in arguments.children] if arguments else []
        if all(words) and not any(modifiers):
            inside = f"{'distinct ' if distinct else ''}{', '.join(words)}"
            return "count" if function.lower() == "count" and inside in ("", "*") else f"{function.lower()}({inside})"
    if value.kind == "reference":
        raise refuse("This must be after `by`, or inside an aggregate, as in `stats count by host`.", value)
    raise refuse("Give this a name, as in `n=count(*)` or `count(*) as n`.", value)


def _word(argument: Node | Token) -> str:
    if isinstance(argument, Token):
        return str(argument)
    if argument.kind == "reference":
        return dotted(field_name(argument.children[0]))
    return str(argument.children[0]) if argument.kind == "number" else ""


def _as_sql(call: Node) -> Node:
    """The call, if it has one of Splunk's short names, as SQL has it."""
    function, distinct, arguments, *modifiers = call.children
    name, given = function.lower(), arguments.children if arguments else []
    if name == "count" and not given:
        return _call(function, distinct, [function.update("STAR", "*")], modifiers)
    if name in _DISTINCT_COUNTS:
        return _call(function.update(value="count"), function.update("DISTINCT", "distinct"), given, modifiers)
    if percentile := _PERCENTILE.fullmatch(name):
        share = Node("number", [function.update("NUMBER", f"{int(percentile[1])}e-2")])
        return _call(function.update(value="approx_percentile"), distinct, [*given, share], modifiers)
    return call


def _call(function: Token, distinct: Token | None, arguments: list[Node | Token], modifiers: list[Node | None]) -> Node:
    return Node("call", [function, distinct, Node("arguments", arguments), *modifiers])
