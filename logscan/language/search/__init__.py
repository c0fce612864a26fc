"""A search to a condition on one scan's events."""

from __future__ import annotations

import re

from lark import Token

from logscan.errors import StatementError
from logscan.functions import call
from logscan.functions.comparison import compare
from logscan.functions.conditions import all_of, any_of, negate
from logscan.language.expressions import number_literal
from logscan.language.scope import field_of
from logscan.language.search import terms
from logscan.language.syntax import Node, blamed_on, refuse
from logscan.plan import types
from logscan.plan.expressions import FALSE, MAX_NAME_PARTS, TRUE, Call, Expr, Field, Form, NamePart, Template, text

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_WHOLE_VALUE_FIELDS = ("__source__", "__topic__", "__tag__:")


def bind_search(search: Node, scan: int) -> Expr:
    return _bind(search.children[0], scan, None) if search.children else TRUE


def _bind(node: Node, scan: int, key: str | None) -> Expr:
    """`key` is the field that bare terms apply to, as in `level:(warn or error)`."""
    with blamed_on(node):
        match node:
            case Node("disjunction" | "conjunction" as kind, operands):
                return (any_of if kind == "disjunction" else all_of)([_bind(inner, scan, key) for inner in operands])
            case Node("negation", [_, operand]):
                return _unless(_bind(operand, scan, key))
            case Node("keyed", [name, operand]):
                return _bind(operand, scan, name[:-1].rstrip())
            case Node("comparison", [compared, value]):
                name, operator = re.fullmatch(r"(?s)(.*?)\s*([<>!]?=|[<>])", compared).groups()  # type: ignore[union-attr]
                return _comparison(scan, name, operator, value)
            case Node("range", [written]):
                pattern = r"(?s)(.*?)\s+in\s*([\[(])\s*([^\s,]+)[\s,]+(\S+?)\s*([\])])"
                name, opener, low, high, closer = re.fullmatch(pattern, written).groups()  # type: ignore[union-attr]
                above = compare(">=" if opener == "[" else ">", _field(scan, name), _number(low))
                return all_of([above, compare("<=" if closer == "]" else "<", _field(scan, name), _number(high))])
        return _term(scan, key, node.children[0])


def _unless(condition: Expr) -> Expr:
    """In a search, `not k:v` also holds where there is no `k`."""
    return negate(call("coalesce", condition, FALSE))


def _field(scan: int, name: str) -> Expr:
    """Quotes in a search only protect spaces and keywords, so the name still ignores case and may be a path."""
    name = _unquoted(name)
    parts = [name] if name.startswith("__") else name.split(".")
    if len(parts) > MAX_NAME_PARTS:
        raise StatementError(f"A name can have at most {MAX_NAME_PARTS} parts.")
    return field_of(Field(scan, Form.EVENT), tuple(NamePart(part, exact=False) for part in parts))


def _unquoted(written: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", written[1:-1]) if written.startswith('"') else written


def _number(written: str) -> Expr:
    if not _NUMBER.fullmatch(written):
        raise StatementError(f"A search compares with numbers only, not {written[:40]}. For text, use `| where`.")
    return number_literal(written.removeprefix("+"))


def _comparison(scan: int, name: str, operator: str, value: Token) -> Expr:
    if operator not in ("=", "!="):
        return compare(operator, _field(scan, name), _number(_unquoted(value)))
    if value.startswith("="):
        raise refuse("Compare with a single =.", value)
    equal = compare("=", _field(scan, name), _number(value)) if _NUMBER.fullmatch(value) else _term(scan, name, value)
    return equal if operator == "=" else _unless(equal)


def _term(scan: int, key: str | None, token: Token) -> Expr:
    is_phrase = token.type == "PHRASE"
    is_quoted = is_phrase or token.type == "QUOTED"
    written = _unquoted(token[is_phrase:]) if is_quoted else str(token)
    value = Field(scan, Form.WORDS) if key is None else _field(scan, key)
    if not is_quoted and not written.strip("*"):
        return TRUE if key is None else negate(call("is null", value))
    if not types.is_text(value.type):
        return compare("=", value, _number(written))
    if not written:
        return TRUE if key is None else compare("=", value, text(""))
    tokens = ""
    if key is not None and _unquoted(key).lower().startswith(_WHOLE_VALUE_FIELDS):
        patterns = [terms.whole_value(written, wildcards=not is_quoted)]
    else:
        patterns = terms.phrase(written) if is_phrase else terms.all_tokens(written, wildcards=not is_quoted)
        tokens = terms.whole_tokens(written, wildcards=not is_quoted)
    matches = all_of([call("regexp_like", value, text(pattern)) for pattern in patterns])
    # The rest are for `explain` to show, and for an index to look up.
    args = matches, text(f"{key}:{token}" if key else str(token)), value, text(tokens)
    return Call("$term", args, Template("$0"), type=types.BOOLEAN)
