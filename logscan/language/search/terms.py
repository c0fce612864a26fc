"""Search terms as regular expressions, from which the planner takes literals for the byte filter as from any other.

`key:term` matches tokens, which only delimiters end. A bare term matches wherever it cuts no word in two.
"""

from __future__ import annotations

import re

from logscan.plan import re2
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


def bare(written: str) -> str:
    """The pattern for an unquoted term, in one piece. The punctuation of a sentence around it is no part of it."""
    term = written.lstrip("',;").rstrip("',;.")
    if not term.strip("?") or not _tokens(term, wildcards=True):
        return re2.escape(written)
    wildcards = _wildcards_of(term, _IN_TOKEN)
    start, end = _start_of(term), _end_of(term)
    # The boundary beside a ? depends on whether it stands for a digit.
    if term.startswith("?") and "?" in wildcards:
        term, start = term[1:], rf"(?:{_NUMBER_START}[0-9]|{_WORD_START}[^{_CLASS}\x00.0-9])"
    if term.endswith("?") and "?" in wildcards:
        term, end = term[:-1], rf"(?:[0-9]{_NUMBER_END}|[^{_CLASS}\x00.0-9]{_WORD_END})"
    return f"(?i){start}{_with_wildcards(term, wildcards)}{end}"


def bare_tokens(written: str) -> list[str]:
    """A pattern for each token of a quoted term."""
    tokens = dict.fromkeys(_tokens(written, wildcards=False))
    return [_among_words([token]) for token in tokens] or [re2.escape(written)]


def bare_phrase(written: str) -> str:
    tokens = _tokens(written, wildcards=False)
    return _among_words(tokens) if tokens else re2.escape(written)


def all_tokens(written: str, wildcards: bool) -> list[str]:
    """A pattern for each token. Text with no token in it, such as `=>`, is looked for as it is."""
    tokens = _tokens(written, wildcards)
    return [_START + _token(token, wildcards) + _END for token in dict.fromkeys(tokens)] or [re2.escape(written)]


def whole_tokens(written: str, wildcards: bool) -> str:
    """The tokens that a match must have in full."""
    return " ".join(token for token in _tokens(written, wildcards) if not (wildcards and re.search(r"[*?]", token)))


def phrase(written: str) -> str:
    tokens = [_token(token, wildcards=False) for token in _tokens(written, wildcards=False)]
    return _START + _BETWEEN_TOKENS.join(tokens) + _END if tokens else re2.escape(written)


def whole_value(written: str, wildcards: bool) -> str:
    return f"(?is)^{_with_wildcards(written, _wildcards_of(written, '.')) if wildcards else re2.escape(written)}$"


def _among_words(tokens: list[str]) -> str:
    return f"(?i){_start_of(tokens[0])}{_BETWEEN_TOKENS.join(map(re2.escape, tokens))}{_end_of(tokens[-1])}"


def _start_of(term: str) -> str:
    """The pattern for the boundary before a term.

    Punctuation is a boundary itself, so `.gif` is in `a.gif`. But `.5` is not in `0.5`, nor `-1` in `web-1`.
    """
    if re.match("[0-9]", term):
        return _NUMBER_START
    if re.match(r"\.[0-9]", term):
        return "(?:^|[^0-9])"
    return _WORD_START if _LETTER.match(term) or term.startswith("-") else ""


def _end_of(term: str) -> str:
    if re.match("[0-9]", term[-1]):
        return _NUMBER_END
    return _WORD_END if _LETTER.match(term[-1]) else ""


def _wildcards_of(written: str, character: str) -> dict[str, str]:
    """The pattern for each wildcard. In a URL, a ? is the one before its query."""
    if re.search(r"/.*\?", written):
        return {"*": f"{character}*"}
    return {"*": f"{character}*", "?": character}


def _tokens(written: str, wildcards: bool) -> list[str]:
    is_wildcard = wildcards and "?" in _wildcards_of(written, _IN_TOKEN)
    delimiters = DELIMITERS.replace("?", "") if is_wildcard else DELIMITERS
    return [token.rstrip(".") or token for token in re.split(f"[{re.escape(delimiters)}]", written) if token]


def _token(token: str, wildcards: bool) -> str:
    if token.isascii() and token.isdigit():
        return rf"{token}(?:\.0+)?"  # The number 5 is often logged as 5.0.
    if not wildcards:
        return re2.escape(token)
    # A final full stop is not part of a token, so it cannot be what a final ? stands for.
    last = rf"[^{_CLASS}\x00.]" if token.endswith("?") else ""
    return _with_wildcards(token.removesuffix("?"), _wildcards_of(token, _IN_TOKEN)) + last


def _with_wildcards(written: str, wildcards: dict[str, str]) -> str:
    return "".join(wildcards.get(piece) or re2.escape(piece) for piece in re.split(r"([*?])", written))
