"""Search terms and `like` patterns as plain data, which the kernel tests all at once."""

from __future__ import annotations

import enum
import json
import re
import threading
import weakref
from collections.abc import Iterable
from typing import NamedTuple

import xxhash

CASED = (
    "\u00b5\u00c0-\u017f\u01a0\u01a1\u01af\u01b0\u0218-\u021b\u1ea0-\u1eff"  # Latin
    "\u0386-\u038f\u0391-\u03af\u03b1-\u03ce\u0400-\u052f\u0531-\u0586"  # Greek, Cyrillic, Armenian
)
"""The letters outside ASCII that the kernel can seek in any case. Every version of Unicode folds them alike."""


class Edge(enum.IntEnum):
    """What may lie before or after a term, besides the text's own edge. The kernel's term.h has the same order."""

    ANYWHERE = 0
    TEXT = 1
    """Nothing."""
    WORD = 2
    """No letter or digit, unless it ends a colour code before the term."""
    NUMBER = 3
    """As WORD, and no dot that has a digit beyond it."""
    NO_DIGIT = 4
    """Only before a term."""
    TOKEN = 5
    """A delimiter or a NUL. After a term, dots may come first."""
    WHOLE_NUMBER = 6
    """As TOKEN after a term, and `.0` or `.00` may come first."""
    BREAKER = 7
    """Any of Splunk's."""
    MAJOR_BREAKER = 8
    WILDCARD = 9
    """Beside a ONE_IN_TOKEN, which is then no dot: NUMBER if it is a digit, and otherwise WORD."""


SEPARATORS, ZEROS_AND_SEPARATORS, ANY_RUN, ANY_ONE = " 0%_"
"""The gaps between a term's pieces. The first two are what follows a TOKEN and a WHOLE_NUMBER in a phrase."""
RUN_IN_TOKEN, RUN_IN_LINE, RUN_IN_WORD = "tlw"
"""Gaps of any length, with no delimiter or NUL, no line feed, or no white space. A term's runs are all alike."""
ONE_IN_TOKEN = "?"
"""A character that is no delimiter or NUL, nor a dot if it ends the term. It goes only with RUN_IN_TOKEN."""


class Term(NamedTuple):
    """Literal pieces with a gap between each two. One with the gaps of a `like` pattern spans the whole text."""

    pieces: tuple[str, ...]
    gaps: str = ""
    start: Edge = Edge.ANYWHERE
    end: Edge = Edge.ANYWHERE

    @staticmethod
    def of_pattern(pieces: list[str], gaps: str) -> Term:
        """The term for a whole text, with ANY_RUN or ANY_ONE between the pieces."""
        texts = [place for place, piece in enumerate(pieces) if piece]
        if len(texts) != 1 or ANY_ONE in gaps:
            return Term(tuple(pieces), gaps, Edge.TEXT, Edge.TEXT)
        (place,) = texts
        start, end = (Edge.ANYWHERE if has_gap else Edge.TEXT for has_gap in (place > 0, place < len(gaps)))
        return Term((pieces[place],), "", start, end)


Alternative = tuple[Term, ...]

_UNFIT = re.compile("[\x00\ud800-\udfff\ufffd]")
_NOT_CASED = re.compile(f"[^\x00-\x7f{CASED}]")
_lock = threading.Lock()
_in_use: weakref.WeakValueDictionary[str, Search] = weakref.WeakValueDictionary()


class Search:
    """A text passes if it has every term of some alternative.

    Equal searches are one object, so that SQL and keys can name it by its digest, in any process that holds it.
    """

    def __init__(self, digest: str, alternatives: tuple[Alternative, ...], ignores_case: bool, undoes_escapes: bool):
        self.digest = digest
        self.alternatives = alternatives
        self.ignores_case = ignores_case
        """As RE2 does."""
        self.undoes_escapes = undoes_escapes
        """Whether a text that is a JSON object is also tested with its escapes undone."""

    @staticmethod
    def of(alternatives: Iterable[Alternative], ignores_case: bool, undoes_escapes: bool = False) -> Search:
        parts = tuple(dict.fromkeys(alternatives)), ignores_case, undoes_escapes
        digest = xxhash.xxh3_128_hexdigest(json.dumps(parts).encode())
        with _lock:
            return _in_use.setdefault(digest, Search(digest, *parts))

    @staticmethod
    def named(digest: str) -> Search:
        return _in_use[digest]

    def __reduce__(self) -> tuple[object, ...]:
        return Search.of, (self.alternatives, self.ignores_case, self.undoes_escapes)

    def __repr__(self) -> str:
        return f"Search({self.digest})"


def can_seek(term: Term | None, ignores_case: bool) -> bool:
    """Whether the kernel gives the term just the meaning that DuckDB would."""
    if term is None or not (written := "".join(term.pieces)) or _UNFIT.search(written):
        return False
    return not ignores_case or all(each.isprintable() and not has_case(each) for each in _NOT_CASED.findall(written))


def has_case(character: str) -> bool:
    return character.islower() or character.lower() != character or character.upper() != character
