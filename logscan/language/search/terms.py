"""Search terms as regular expressions, from which the planner takes literals for the byte filter as from any other."""

from __future__ import annotations

import re

from logscan.plan import re2

_DELIMITERS = " \n\t\r,'\";=()[]{}?@&<>/:"
_CLASS = r""" \n\t\r,'";=()\[\]{}?@&<>/:"""
# The text of a whole event has a NUL between fields, which ends a token and which no phrase crosses.
_START = rf"(?i)(?:^|[{_CLASS}\x00])"
_END = rf"\.*(?:[{_CLASS}\x00]|$)"
_IN_TOKEN = rf"[^{_CLASS}\x00]"


def all_tokens(written: str, wildcards: bool) -> list[str]:
    """A pattern for each token. Text with no token in it, such as `=>`, is looked for as it is."""
    tokens = _tokens(written, wildcards)
    return [_START + _token(token, wildcards) + _END for token in dict.fromkeys(tokens)] or [re2.escape(written)]


def whole_tokens(written: str, wildcards: bool) -> str:
    """The tokens that a match must have in full."""
    return " ".join(token for token in _tokens(written, wildcards) if not (wildcards and re.search(r"[*?]", token)))


def phrase(written: str) -> list[str]:
    tokens = [_token(token, wildcards=False) for token in _tokens(written, wildcards=False)]
    return [_START + rf"\.*[{_CLASS}]+".join(tokens) + _END if tokens else re2.escape(written)]


def whole_value(written: str, wildcards: bool) -> str:
    return f"(?is)^{_with_wildcards(written, '.') if wildcards else re2.escape(written)}$"


def _tokens(written: str, wildcards: bool) -> list[str]:
    # A ? in a URL is a delimiter there too, so as a wildcard it could never match.
    is_wildcard = wildcards and not re.search(r"/.*\?", written)
    delimiters = _DELIMITERS.replace("?", "") if is_wildcard else _DELIMITERS
    return [token.rstrip(".") or token for token in re.split(f"[{re.escape(delimiters)}]", written) if token]


def _token(token: str, wildcards: bool) -> str:
    if token.isascii() and token.isdigit():
        return rf"{token}(?:\.0+)?"  # The number 5 is often logged as 5.0.
    if not wildcards:
        return re2.escape(token)
    # A final full stop is not part of a token, so it cannot be what a final ? stands for.
    return _with_wildcards(token.removesuffix("?"), _IN_TOKEN) + rf"[^{_CLASS}\x00.]" * token.endswith("?")


def _with_wildcards(written: str, character: str) -> str:
    return "".join(
        {"*": f"{character}*", "?": character}.get(piece) or re2.escape(piece) for piece in re.split(r"([*?])", written)
    )
