"""Search terms as regular expressions, which are their meaning, and as the terms with which the kernel does the same.

`key:term` matches tokens, which only delimiters end. A bare term matches wherever it cuts no word in two.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from logscan.plan import re2
from logscan.plan.search import (
    ANY_ONE,
    ANY_RUN,
    ONE_IN_TOKEN,
    RUN_IN_TOKEN,
    SEPARATORS,
    ZEROS_AND_SEPARATORS,
    Edge,
    Term,
)
from logscan.plan.terms import LETTERS

DELIMITERS = " \n\t\r,'\";=()[]{}?@&<>/:"
_CLASS = r""" \n\t\r,'";=()\[\]{}?@&<>/:"""
# The text of a whole event has a NUL between fields, which ends a token and which no wildcard or phrase crosses.
_START = rf"(?i)(?:^|[{_CLASS}\x00])"
_END = rf"\.*(?:[{_CLASS}\x00]|$)"
_IN_TOKEN = rf"[^{_CLASS}\x00]"
_BETWEEN_TOKENS = rf"\.*[{_CLASS}]+"

_LETTER = re.compile(f"[{LETTERS}]")
_COLOUR = r"\x1b\[[0-9;]*m"
_WORD_START = rf"(?:^|[^{LETTERS}]|{_COLOUR})"
_WORD_END = rf"(?:[^{LETTERS}]|$)"
_NUMBER_START = rf"(?:^|[^{LETTERS}.]|(?:^|[^0-9])\.|{_COLOUR})"
_NUMBER_END = rf"(?:[^{LETTERS}.]|\.(?:[^0-9]|$)|$)"
_STARTS = {Edge.ANYWHERE: "", Edge.WORD: _WORD_START, Edge.NUMBER: _NUMBER_START, Edge.NO_DIGIT: "(?:^|[^0-9])"}
_ENDS = {Edge.ANYWHERE: "", Edge.WORD: _WORD_END, Edge.NUMBER: _NUMBER_END}


class Pattern(NamedTuple):
    regex: str
    term: Term
    """The same in any letter case, for the kernel."""


def bare(written: str) -> Pattern:
    """The pattern for an unquoted term, in one piece. The punctuation of a sentence around it is no part of it."""
    term = written.lstrip("',;").rstrip("',;.")
    if not term.strip("?") or not _tokens(term, wildcards=True):
        return _as_it_is(written)
    wildcards = _wildcards_of(term, _IN_TOKEN)
    edges = _start_of(term), _end_of(term)
    start, end, simple = _STARTS[edges[0]], _ENDS[edges[1]], _term(term, wildcards, *edges)
    # The boundary beside a ? depends on whether it stands for a digit.
    if term.startswith("?") and "?" in wildcards:
        term, start = term[1:], rf"(?:{_NUMBER_START}[0-9]|{_WORD_START}[^{_CLASS}\x00.0-9])"
        simple = simple._replace(start=Edge.WILDCARD)
    if term.endswith("?") and "?" in wildcards:
        term, end = term[:-1], rf"(?:[0-9]{_NUMBER_END}|[^{_CLASS}\x00.0-9]{_WORD_END})"
        simple = simple._replace(end=Edge.WILDCARD)
    return Pattern(f"(?i){start}{_with_wildcards(term, wildcards)}{end}", simple)


def bare_tokens(written: str) -> list[Pattern]:
    """A pattern for each token of a quoted term."""
    tokens = dict.fromkeys(_tokens(written, wildcards=False))
    return [_among_words([token]) for token in tokens] or [_as_it_is(written)]


def bare_phrase(written: str) -> Pattern:
    tokens = _tokens(written, wildcards=False)
    return _among_words(tokens) if tokens else _as_it_is(written)


def all_tokens(written: str, wildcards: bool) -> list[Pattern]:
    """A pattern for each token. Text with no token in it, such as `=>`, is looked for as it is."""
    tokens = _tokens(written, wildcards)
    return [_whole_token(token, wildcards) for token in dict.fromkeys(tokens)] or [_as_it_is(written)]


def whole_tokens(written: str, wildcards: bool) -> str:
    """The tokens that a match must have in full."""
    return " ".join(token for token in _tokens(written, wildcards) if not (wildcards and re.search(r"[*?]", token)))


def phrase(written: str) -> Pattern:
    if not (tokens := _tokens(written, wildcards=False)):
        return _as_it_is(written)
    regex = _START + _BETWEEN_TOKENS.join(_token(token, wildcards=False) for token in tokens) + _END
    gaps = "".join(ZEROS_AND_SEPARATORS if _is_whole_number(token) else SEPARATORS for token in tokens[:-1])
    return Pattern(regex, Term(tuple(tokens), gaps, Edge.TOKEN, _end_of_token(tokens[-1])))


def whole_value(written: str, wildcards: bool) -> Pattern:
    used = _wildcards_of(written, ".") if wildcards else {}
    parts = re.split(f"([{''.join(used)}])", written) if used else [written]
    gaps = "".join(ANY_RUN if wildcard == "*" else ANY_ONE for wildcard in parts[1::2])
    return Pattern(f"(?is)^{_with_wildcards(written, used)}$", Term.of_pattern(parts[::2], gaps))


def _as_it_is(punctuation: str) -> Pattern:
    return Pattern(re2.escape(punctuation), Term((punctuation,)))


def _whole_token(token: str, wildcards: bool) -> Pattern:
    used = _wildcards_of(token, _IN_TOKEN) if wildcards else {}
    return Pattern(_START + _token(token, wildcards) + _END, _term(token, used, Edge.TOKEN, _end_of_token(token)))


def _term(written: str, wildcards: dict[str, str], start: Edge, end: Edge) -> Term:
    if "?" in wildcards and "?" in written:
        parts = re.split("([*?])", written)
        gaps = "".join(RUN_IN_TOKEN if wildcard == "*" else ONE_IN_TOKEN for wildcard in parts[1::2])
        return Term(tuple(parts[::2]), gaps, start, end)
    # A star at either end reaches any edge, and so lifts it.
    pieces = tuple(filter(None, written.split("*"))) if wildcards else (written,)
    has_before, has_after = (bool(wildcards) and written[place] == "*" for place in (0, -1))
    return Term(
        pieces,
        RUN_IN_TOKEN * (len(pieces) - 1),
        Edge.ANYWHERE if has_before else start,
        Edge.ANYWHERE if has_after else end,
    )


def _among_words(tokens: list[str]) -> Pattern:
    start, end = _start_of(tokens[0]), _end_of(tokens[-1])
    regex = f"(?i){_STARTS[start]}{_BETWEEN_TOKENS.join(map(re2.escape, tokens))}{_ENDS[end]}"
    return Pattern(regex, Term(tuple(tokens), SEPARATORS * (len(tokens) - 1), start, end))


def _start_of(term: str) -> Edge:
    """The boundary before a term.

    Punctuation is a boundary itself, so `.gif` is in `a.gif`. But `.5` is not in `0.5`, nor `-1` in `web-1`.
    """
    if re.match("[0-9]", term):
        return Edge.NUMBER
    if re.match(r"\.[0-9]", term):
        return Edge.NO_DIGIT
    return Edge.WORD if _LETTER.match(term) or term.startswith("-") else Edge.ANYWHERE


def _end_of(term: str) -> Edge:
    if re.match("[0-9]", term[-1]):
        return Edge.NUMBER
    return Edge.WORD if _LETTER.match(term[-1]) else Edge.ANYWHERE


def _end_of_token(token: str) -> Edge:
    return Edge.WHOLE_NUMBER if _is_whole_number(token) else Edge.TOKEN


def _is_whole_number(token: str) -> bool:
    return token.isascii() and token.isdigit()


def _wildcards_of(written: str, character: str) -> dict[str, str]:
    """The pattern for each wildcard. In a URL, a ? is the one before its query."""
    if re.search(r"/.*\?|\?[^?=]+=", written):
        return {"*": f"{character}*"}
    return {"*": f"{character}*", "?": character}


def _tokens(written: str, wildcards: bool) -> list[str]:
    is_wildcard = wildcards and "?" in _wildcards_of(written, _IN_TOKEN)
    delimiters = DELIMITERS.replace("?", "") if is_wildcard else DELIMITERS
    return [token.rstrip(".") or token for token in re.split(f"[{re.escape(delimiters)}]", written) if token]


def _token(token: str, wildcards: bool) -> str:
    if _is_whole_number(token):
        return rf"{token}(?:\.0+)?"  # The number 5 is often logged as 5.0.
    if not wildcards:
        return re2.escape(token)
    # A final full stop is not part of a token, so it cannot be what a final ? stands for.
    last = rf"[^{_CLASS}\x00.]" if token.endswith("?") else ""
    return _with_wildcards(token.removesuffix("?"), _wildcards_of(token, _IN_TOKEN)) + last


def _with_wildcards(written: str, wildcards: dict[str, str]) -> str:
    return "".join(wildcards.get(piece) or re2.escape(piece) for piece in re.split(r"([*?])", written))
