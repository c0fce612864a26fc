"""Reads the option `terms`: a file with a term on each line, or the terms themselves."""

from __future__ import annotations

import os
from collections.abc import Iterable

from logscan.common.errors import UsageError
from logscan.common.text_files import decoded_text
from logscan.plan.terms import TermList

MAX_TERMS = 1_000_000
MAX_TERM_CHARACTERS = 8192
MAX_BYTES = 256_000_000

_LINES_AT_ONCE = 1 << 22
"""Characters, so that a file of very many short lines is refused before it has all been split."""


def term_list(terms: object, may_read_files: bool) -> TermList:
    if isinstance(terms, str | os.PathLike):
        if not may_read_files:
            raise UsageError("This session reads no files. Give the terms as a list.")
        path = os.fspath(terms)
        return _checked(_terms_in(_text_of(path)), f"The terms file {path}")
    if isinstance(terms, bytes) or not isinstance(terms, Iterable):
        raise UsageError(f"terms must be a file's path or a list of strings, not {type(terms).__name__}.")
    return _checked(map(_stripped, terms), "The list of terms")


def _stripped(term: object) -> str:
    if not isinstance(term, str):
        raise UsageError(f"A term must be a string, not {type(term).__name__}.")
    if "\n" in (term := term.strip()):
        raise UsageError("A term cannot have a line break in it.")
    return term


def _text_of(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read the terms file {path}: {getattr(error, 'strerror', error)}.") from None
    if len(data) > MAX_BYTES:
        raise UsageError(f"The terms file {path} is over the limit of {MAX_BYTES // 10**6} MB.")
    text = decoded_text(data, f"the terms file {path}")
    # Files that were joined have a mark at the start of each.
    return text.replace("\ufeff", "").replace("\r", "\n")


def _terms_in(text: str) -> Iterable[str]:
    """`# note` and `####` are comments, but `#channel` is a term."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _LINES_AT_ONCE) + 1 or len(text)
        lines = filter(None, map(str.strip, text[start:end].split("\n")))
        yield from [line for line in lines if line[0] != "#" or line.lstrip("#")[:1].strip()]
        start = end


def _checked(terms: Iterable[str], subject: str) -> TermList:
    distinct: dict[str, None] = {}
    for term in filter(None, terms):
        distinct[term] = None
        if len(distinct) > MAX_TERMS:
            raise UsageError(f"{subject} has over {MAX_TERMS:,} terms, which is the limit.")
    if not distinct:
        raise UsageError(f"{subject} has no terms.")
    if max(map(len, distinct)) > MAX_TERM_CHARACTERS:
        raise UsageError(f"{subject} has a term of over {MAX_TERM_CHARACTERS:,} characters. Put one on each line.")
    try:
        found = TermList.of(distinct)
    except UnicodeEncodeError:
        raise UsageError(f"{subject} has a term that is not valid Unicode.") from None
    if b"\0" in found.lines:
        raise UsageError(f"{subject} has a NUL, which no term can hold.")
    if len(found.lines) > MAX_BYTES:
        raise UsageError(f"{subject} is over the limit of {MAX_BYTES // 10**6} MB.")
    return found
