"""Makes the kernel's matcher for a list of terms, once for all the threads that read with it."""

from __future__ import annotations

import functools
import re
import threading
import weakref

from logscan.plan.terms import LETTERS, TermList
from logscan.scanner import _kernel

FOLDS_INTO_ASCII = [(0x17F, ord("s")), (0x212A, ord("k"))]
_WITH_CASE = range(0x80, 0x1E944)

_lock = threading.Lock()
_made: weakref.WeakKeyDictionary[TermList, _kernel.TermSet] = weakref.WeakKeyDictionary()


def term_set(terms: TermList) -> _kernel.TermSet:
    with _lock:
        if (found := _made.get(terms)) is None:
            folds = FOLDS_INTO_ASCII if terms.lines.isascii() else folds_among(_WITH_CASE)
            found = _made[terms] = _kernel.TermSet(terms.lines, ranges_of(LETTERS), folds)
        return found


def ranges_of(characters: str) -> list[tuple[int, int]]:
    """The code points of a class such as `0-9_`."""
    return [(ord(first), ord(last or first)) for first, last in re.findall("(.)(?:-(.))?", characters)]


@functools.cache
def folds_among(code_points: range) -> list[tuple[int, int]]:
    """Unicode's simple case folding, which is RE2's: `ß` is not `ss`."""
    changed = (each for each in map(chr, code_points) if each.casefold() != each)
    pairs = ((each, each.casefold() if len(each.casefold()) == 1 else each.lower()) for each in changed)
    return [(ord(each), ord(folded)) for each, folded in pairs if len(folded) == 1]
