"""Makes the kernel's matcher for a search, once for all the threads that use it."""

from __future__ import annotations

import functools
import re
import threading
import weakref

import pyarrow as pa

from logscan.plan.search import CASED, Search, has_case
from logscan.plan.terms import LETTERS
from logscan.scanner import _kernel, strings
from logscan.scanner.term_sets import FOLDS_INTO_ASCII, folds_among, ranges_of

_OTHER_CASES = (
    "\u037b-\u037d\u037f\u1c80-\u1c87\u1c90-\u1cba\u2c62\u2c64-\u2c66\u2c6d-\u2c70\u2c7e\u2c7f"
    "\u2d00-\u2d25\u2d27\u2d2d\ua78d\ua7aa-\ua7ae\ua7b0-\ua7b2\ua7c5"
)
"""What RE2 adds to the letters when it ignores case."""
_FOLDING_INTO_CASED = range(0x80, 0x2130)

_lock = threading.Lock()
_made: weakref.WeakKeyDictionary[Search, _kernel.Search] = weakref.WeakKeyDictionary()


def matcher(search: Search) -> _kernel.Search:
    with _lock:
        if (found := _made.get(search)) is None:
            found = _made[search] = _new_matcher(search)
        return found


def searched(texts: pa.Array | pa.ChunkedArray, search: Search) -> pa.Array:
    """1 for each text that passes the search, and 0 for each that does not."""
    return strings.searched(texts, matcher(search))


def _new_matcher(search: Search) -> _kernel.Search:
    terms = list(dict.fromkeys(term for each in search.alternatives for term in each))
    numbers = {term: number for number, term in enumerate(terms)}
    written = "".join(piece for term in terms for piece in term.pieces)
    folds_all = search.ignores_case and any(map(has_case, set(re.findall(f"[{CASED}]", written))))
    return _kernel.Search(
        [(term.pieces, term.gaps, int(term.start), int(term.end)) for term in terms],
        [[numbers[term] for term in each] for each in search.alternatives],
        search.ignores_case,
        search.undoes_escapes,
        folds_all,
        ranges_of(LETTERS + _OTHER_CASES),
        _folds() if folds_all else FOLDS_INTO_ASCII,
    )


@functools.cache
def _folds() -> list[tuple[int, int]]:
    """Only those into the letters that can be sought, since later versions of Unicode add others."""
    return [pair for pair in folds_among(_FOLDING_INTO_CASED) if re.match(f"[a-z{CASED}]", chr(pair[1]))]
