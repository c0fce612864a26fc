"""Statements that start with a stage and no pipe. Any words are a search, so these would run as one."""

from __future__ import annotations

import re

from logscan.language.comments import IN_SEARCH

_START = rf"(?:\s|{IN_SEARCH})*+"
_FIRST_WORD = re.compile(rf"{_START}([A-Za-z][\w-]*+)(?=\s|\Z)")
_COUNT = r"(?:\w++\s*+=\s*+)?count(?:\s++as\s++\w++)?"
_PLAINLY_STATS = re.compile(
    rf"(?i){_START}(?=stats\s++(?:{_COUNT}\s++by\s++\S|(?:{_COUNT}[\s,]++)?(?:\w++\s*+=\s*+)?\w++\())"
)


def with_implied_pipe(text: str) -> str:
    """`stats count by host` as `* | stats count by host`. But `stats sent by agent` stays a search."""
    found = _PLAINLY_STATS.match(text)
    return f"{found[0]}* | {text[found.end() :]}" if found else text


def first_word(text: str) -> tuple[str, str]:
    """The first word after any comments, in lower case, and the text from there on."""
    found = _FIRST_WORD.match(text)
    return (found[1].lower(), text[found.start(1) :]) if found else ("", text)
