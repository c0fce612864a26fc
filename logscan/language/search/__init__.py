"""A search to a condition on one scan's events."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

from lark import Token

from logscan.common.errors import StatementError
from logscan.functions import call
from logscan.functions.comparison import compare
from logscan.functions.conditions import all_of, any_of, negate
from logscan.functions.regex import matches_valid
from logscan.language.expressions import number_literal
from logscan.language.scope import field_of, names_terms
from logscan.language.search import subnets, terms
from logscan.language.search.arrays import of_any_value
from logscan.language.search.quoting import key_of, matches_whole_value, split_comparison, term_of, unquoted, value_of
from logscan.language.syntax import Node, blamed_on, refuse
from logscan.plan import types
from logscan.plan.expressions import (
    FALSE,
    MAX_NAME_PARTS,
    TRUE,
    Call,
    Expr,
    Field,
    Form,
    NamePart,
    Parameter,
    Sought,
    Template,
    text,
    without_brackets,
)
from logscan.plan.properties import Property
from logscan.plan.search import Search, can_seek
from logscan.schema_infer.conversion import EXACT_DIGITS, read_number

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_ID = re.compile(rf"\d{{{EXACT_DIGITS + 1},}}|\d+[eE]\d{{3,}}", re.ASCII)
"""A long id or a hash in hex, which as a number would equal others, or be too large."""
_TERM = Template("$0", properties=Property.SAME | Property.HAS_TOKENS)
_SOUGHT_TERM = Template("$0", properties=_TERM.properties | Property.AS_SOUGHT)


def bind_search(search: Node, scan: int) -> Expr:
    return _bind(search.children[0], scan, None) if search.children else TRUE


def _bind(node: Node, scan: int, key: str | None) -> Expr:
    """The condition for a node of a search.

    `key` is the field that bare terms apply to, as in `level:(warn or error)`.
    """
    with blamed_on(node):
        match node:
            case Node("disjunction" | "conjunction" as kind, operands):
                return (any_of if kind == "disjunction" else all_of)([_bind(inner, scan, key) for inner in operands])
            case Node("negation", [_, operand]):
                return _unless(_bind(operand, scan, key))
            case Node("keyed", [name, operand]):
                return _bind(operand, scan, key_of(name))
            case Node("comparison", [compared, value]):
                name, operator = split_comparison(compared)
                return _comparison(scan, name, operator, value)
            case Node("anything"):
                return TRUE
            case Node("range", [written]):
                return _range(scan, written)
        (token,) = node.children
        if key is None:
            return _bare_term(scan, token)
        if _is_any_value(*term_of(token)):
            return _on_key(scan, key, _is_present)
        term = partial(_keyed_term, key=key, token=token)
        return _on_key(scan, key, lambda field: of_any_value(field, term, token.type != "PHRASE"))


def _unless(condition: Expr) -> Expr:
    """The condition's negation. In a search, `not k:v` also holds where there is no `k`."""
    return negate(call("coalesce", condition, FALSE))


def _on_key(scan: int, name: str, test: Callable[[Expr], Expr]) -> Expr:
    """The test of a key's field. `a[*].b` and `a[].b` are `a.b`, in the events that lack that very name."""
    field, plain = _field(scan, name), without_brackets(name)
    if plain == name:
        return test(field)
    return any_of([test(field), all_of([call("is null", field), test(_field(scan, plain))])])


def _field(scan: int, name: str) -> Expr:
    """The field that a key names.

    Quotes in a search only protect spaces and keywords, so the name still ignores case and may be a path.
    """
    if names_terms((NamePart(name := unquoted(name), exact=False),)):
        raise StatementError(f"A search cannot test {name}. Write `| where contains({name}, 'text')`.")
    parts = [name] if name.startswith("__") else name.split(".")
    if len(parts) > MAX_NAME_PARTS:
        raise StatementError(f"A name can have at most {MAX_NAME_PARTS} parts.")
    return field_of(Field(scan, Form.EVENT), tuple(NamePart(part, exact=False) for part in parts))


def _number(written: str) -> Expr:
    if not _NUMBER.fullmatch(written):
        raise StatementError(f"A search compares with numbers only, not {written[:40]}. For text, use `| where`.")
    return number_literal(written.removeprefix("+"))


def _is_any_value(written: str, is_quoted: bool) -> bool:
    return not is_quoted and not written.strip("*")


def _is_present(field: Expr) -> Expr:
    def is_set(value: Expr) -> Expr:
        return negate(call("is null", value))

    # A name of one part has elements only where it has a value itself.
    return of_any_value(field, is_set) if isinstance(field, Field) and len(field.name) > 1 else is_set(field)


def _range(scan: int, written: str) -> Expr:
    pattern = r"(?s)(.*?)\s+in\s*([\[(])\s*([^\s,]+)[\s,]+(\S+?)\s*([\])])"
    name, opener, low, high, closer = re.fullmatch(pattern, written).groups()  # type: ignore[union-attr]
    bounds = (">=" if opener == "[" else ">", _number(low)), ("<=" if closer == "]" else "<", _number(high))
    return _on_key(scan, name, partial(of_any_value, test=lambda value: all_of([_compared(value, *b) for b in bounds])))


def _compared(value: Expr, operator: str, number: Expr) -> Expr:
    """An element that is no number is not counted in the report, which could not name it."""
    return compare(operator, read_number(value, counted=False) if isinstance(value, Parameter) else value, number)


def _comparison(scan: int, name: str, operator: str, value: Token) -> Expr:
    if operator not in ("=", "!="):
        number = _number(value_of(value)[0])
        return _on_key(scan, name, partial(of_any_value, test=partial(_compared, operator=operator, number=number)))
    if value.startswith("="):
        raise refuse("Compare with a single =.", value)
    is_any = _is_any_value(*value_of(value))
    is_equal = partial(of_any_value, test=partial(_equal, key=name, token=value))
    equal = _on_key(scan, name, _is_present if is_any else is_equal)
    return equal if operator == "=" else _unless(equal)


def _equal(value: Expr, key: str, token: Token) -> Expr:
    written, is_quoted = value_of(token)
    if not types.is_text(value.type) or (not is_quoted and _NUMBER.fullmatch(written) and not _ID.fullmatch(written)):
        return _compared(value, "=", _number(written))
    if subnets.is_subnet(written, is_quoted):
        return _labelled(subnets.is_in(written, value), f"{key}={token}", value, "")
    patterns = [terms.whole_value(written, wildcards=not is_quoted)]
    return _matches(patterns, f"{key}={token}", value, terms.whole_tokens(written, wildcards=not is_quoted))


def _bare_term(scan: int, token: Token) -> Expr:
    written, is_quoted = term_of(token)
    if not (written if is_quoted else written.strip("*")):
        return TRUE
    if token.type == "PHRASE":
        patterns = [terms.bare_phrase(written)]
    else:
        patterns = terms.bare_tokens(written) if is_quoted else [terms.bare(written)]
    words = Field(scan, Form.WORDS)
    return _matches(patterns, str(token), words, terms.whole_tokens(written, wildcards=not is_quoted))


def _keyed_term(value: Expr, key: str, token: Token) -> Expr:
    written, is_quoted = term_of(token)
    is_phrase, label = token.type == "PHRASE", f"{key}:{token}"
    if not is_quoted and re.match(r"[<>]=?[-+]?\.?[0-9]", written):
        raise StatementError(f"A comparison has no colon. Write {key}{written[:40]}.")
    if not types.is_text(value.type):
        return compare("=", value, _number(written))
    if not written:
        return compare("=", value, text(""))
    subnet, is_subnet_quoted = value_of(token)
    if not is_phrase and subnets.is_subnet(subnet, is_subnet_quoted):
        return _labelled(subnets.has_address_in(subnet, value), label, value, "")
    if matches_whole_value(key):
        return _matches([terms.whole_value(written, wildcards=not is_quoted)], label, value, "")
    patterns = [terms.phrase(written)] if is_phrase else terms.all_tokens(written, wildcards=not is_quoted)
    return _matches(patterns, label, value, terms.whole_tokens(written, wildcards=not is_quoted))


def _matches(patterns: list[terms.Pattern], label: str, value: Expr, tokens: str) -> Expr:
    test = all_of([matches_valid(value, pattern.regex) for pattern in patterns])
    sought = tuple(pattern.term for pattern in patterns if can_seek(pattern.term, ignores_case=True))
    search = Search.of([sought], ignores_case=True) if len(sought) == len(patterns) else None
    return _labelled(test, label, value, tokens, search)


def _labelled(test: Expr, label: str, value: Expr, tokens: str, search: Search | None = None) -> Expr:
    """The test, marked as a search term.

    The label is for `explain` to show. The tokens, which the value must have, are for an index to look up.
    """
    shown = Sought(label, search=search, type=types.VARCHAR) if search else text(label)
    return Call("$term", (test, shown, value, text(tokens)), _SOUGHT_TERM if search else _TERM, type=types.BOOLEAN)
