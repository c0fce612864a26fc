"""Text to a syntax tree: the limits on a statement, the LALR parser, and syntax errors that point at the fault."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Collection, Iterator
from typing import Any

import lark
from lark import Token

from logscan.common.errors import Span, StatementError, did_you_mean, nearest
from logscan.common.home import cache_path, made_private
from logscan.language.given import given
from logscan.language.grammar import Node as Node
from logscan.language.grammar import grammar, new_parser, saved_parser
from logscan.language.unsupported import unsupported_feature
from logscan.plan.tree import allow_deep_trees

MAX_BYTES = 1_000_000
MAX_NESTING = 40
MAX_CHAIN = 200
"""The most arithmetic operators, joins or unions in a row. Lists, `and`, `or` and `||` have no such limit."""

_NESTING_KINDS = frozenset({"call", "case", "negation", "signed"})
_CHAIN_KINDS = frozenset({"arithmetic", "subscript", "member", "at_time_zone", "set_operation", "join", "cross_join"})
_BRACKETS_AND_STAGES = re.compile(
    r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?(?:\*/|\Z)|([(\[])|([)\]])|\|\||\|\s*([A-Za-z][\w-]*)""", re.DOTALL
)
KEYWORD_STAGES = ("where", "extend", "stats", "sort", "limit")
_STAGE_HINTS = {
    **dict.fromkeys(["select", "set"], " SQL can follow a search, but not an SPL stage."),
    **{
        other: f" Did you mean {ours}?"
        for other, ours in [("eval", "extend"), ("head", "limit"), ("fields", "project")]
    },
}
_MAX_TREE_DEPTH = 800
_WORD = re.compile(r"[\w@$.]+|==|\S")
_TOO_DEEP = f"The statement is nested past {MAX_NESTING} levels."
_HINTS = {
    "'": "This string has no closing quote.",
    '"': "This name has no closing quote.",
    "`": 'Quote a name with double quotes, as in "user-agent".',
    "==": "Compare with a single =.",
    "&": "Join conditions with `and`.",
    ":": "Convert with cast(x as type), and put a name that holds a colon in double quotes.",
}


class AthenaToken(Token):
    """A token of a statement in Athena's dialect, whose names and operators have rules of their own."""

    __slots__ = ()


def span_of(syntax: Node | Token) -> Span | None:
    tokens = [syntax] if isinstance(syntax, Token) else list(syntax.tokens())
    return (tokens[0].start_pos or 0, tokens[-1].end_pos or 0) if tokens else None


def refuse(reason: str, syntax: Node | Token) -> StatementError:
    return StatementError(reason, span_of(syntax))


@contextlib.contextmanager
def blamed_on(syntax: Node | Token) -> Iterator[None]:
    """Points errors that have no place of their own at `syntax`."""
    try:
        yield
    except StatementError as error:
        error.span = error.span or span_of(syntax)
        raise


def unquote(token: Token) -> str:
    """The text of a string, or of a name with or without quotes."""
    quote = token[0]
    return token[1:-1].replace(quote * 2, quote) if quote in "'\"" else str(token)


def interval_amount(token: Token, may_be_signed: bool = True) -> int:
    """The number in a string, or in a parameter."""
    written = str(given().value_of(token, span_of(token))) if token.type == "PARAMETER" else unquote(token)
    if not re.fullmatch(r"[+-]?\d{1,8}" if may_be_signed else r"\d{1,8}", written, re.ASCII):
        raise refuse("An interval's amount is a whole number, as in interval '5' minute.", token)
    return int(written)


def check_size(statement: str) -> None:
    try:
        size = len(statement.encode())
    except UnicodeEncodeError:
        raise StatementError("The statement is not valid UTF-8.") from None
    if size > MAX_BYTES:
        raise StatementError(f"The statement is {size:,} bytes long, and the limit is 1 MB.")


def parse(statement: str, start: str, span: Span, stages: Collection[str] = ()) -> Node:
    """Parses a part of the statement as `sql`, `search`, or a `pipeline` that may have these instructions."""
    _check_parts(statement, span, stages)
    try:
        tree: Any = (_search_parser() if start == "search" else _parser()).parse(
            lark.TextSlice(statement, *span), start
        )
    except lark.UnexpectedInput as error:
        raise _explain(error, statement, span, start != "search") from None
    _check_depth(tree)
    allow_deep_trees()
    return tree  # type: ignore[no-any-return]


@functools.cache
def _parser() -> lark.Lark:
    if saved := saved_parser():
        return saved
    try:
        return new_parser(str(made_private(cache_path()) / "grammar.lalr"))
    except OSError:
        return new_parser()


@functools.cache
def _search_parser() -> lark.Lark:
    return lark.Lark.open("search/search.lark", rel_to=__file__, parser="lalr", start="search", tree_class=Node)


def _check_parts(statement: str, span: Span, stages: Collection[str]) -> None:
    """Checks what is quicker or clearer to check before parsing: brackets' depth, and the names of stages."""
    depth = 0
    for match in _BRACKETS_AND_STAGES.finditer(statement, *span):
        if match[1]:
            depth += 1
        if match[2]:
            depth -= 1
        if depth > MAX_NESTING:
            raise StatementError(_TOO_DEEP, match.span())
        if stages and match[3] and match[3].lower() not in (known := [*stages, *KEYWORD_STAGES]):
            hint = (
                _STAGE_HINTS.get(match[3].lower())
                or did_you_mean(match[3], known)
                or f" There are: {', '.join(known)}."
            )
            raise StatementError(f"Unknown instruction {match[3]}.{hint}", match.span(3))


def _check_depth(tree: Node) -> None:
    stack = [(tree, 0, 0, 0)]
    while stack:
        node, depth, nesting, chain = stack.pop()
        if node.kind in _NESTING_KINDS:
            nesting += 1
        if node.kind in _CHAIN_KINDS:
            chain += 1
        if nesting > MAX_NESTING:
            raise refuse(_TOO_DEEP, next(child for child in node.children if isinstance(child, Token)))
        if depth > _MAX_TREE_DEPTH:
            raise StatementError(_TOO_DEEP)
        if chain > MAX_CHAIN:
            raise StatementError(f"The statement has more than {MAX_CHAIN} operators, joins or unions in a row.")
        stack.extend((child, depth + 1, nesting, chain) for child in node.children if isinstance(child, Node))


def _explain(error: lark.UnexpectedInput, statement: str, span: Span, has_sql: bool) -> StatementError:
    statement = statement[: span[1]]
    token = getattr(error, "token", None)
    at_end = token is not None and token.type == "$END"
    position = len(statement.rstrip()) if at_end else error.pos_in_stream or 0
    if has_sql and (unsupported := unsupported_feature(statement, span[0], position)):
        return unsupported
    accepted = error.interactive_parser.accepts()  # type: ignore[no-untyped-call]
    word = _WORD.match(statement, position)
    if word is None:
        missing = " A closing bracket is missing." if "RPAR" in accepted else ""
        return StatementError(f"The statement ends too soon.{missing}", (position, position + 1))
    if word[0] == "=" and statement[position - 1 : position] == "=":
        return StatementError(_HINTS["=="], (position - 1, position + 1))
    keywords = grammar()[1]
    for match in nearest(word[0], _spellings(accepted & keywords)):
        if word[0].lower() not in _HINTS:
            return StatementError(f"Unexpected {word[0]}. Did you mean {match}?", word.span())
    # A misspelt keyword often passes for an alias, and the parser trips on the word after it.
    previous = re.search(r"(\w+)\s+\Z", statement[max(0, position - 40) : position])
    if previous and previous[1].lower() not in _spellings(keywords):
        for match in nearest(previous[1], _spellings(keywords) - {"for"}, cutoff=0.74):
            start = position - len(previous[0])
            return StatementError(f"Unexpected {previous[1]}. Did you mean {match}?", (start, start + len(previous[1])))
    is_closed_quote = word[0] in "'\"" and token is not None
    hint = "" if is_closed_quote else _HINTS.get(word[0].lower(), "")
    return StatementError(f"Unexpected {word[0][:40]}. {hint}".rstrip(), word.span())


def _spellings(terminals: frozenset[str] | set[str]) -> set[str]:
    return {name.lstrip("_").lower() for name in terminals}
