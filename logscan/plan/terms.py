"""A list of terms, of which an event must have one, and what counts as a letter beside a term."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

import xxhash

TERMS_FIELD = "__terms__"

LETTERS = (
    "0-9A-Za-z\u00b5\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u02af\u0300-\u036f\u1e00-\u1fff\u2126\u212a\u212b"  # Latin
    "\u0386\u0388-\u0556\u0561-\u0587\u10a0-\u10fa"  # Greek, Cyrillic, Armenian, Georgian
    "\u05d0-\u05ea\u0620-\u0669\u066e-\u06d3\u0900-\u0963\u0966-\u0df3"  # Hebrew, Arabic, the scripts of India
)
"""The letters and digits of the scripts that put spaces between words. RE2 takes 4 ms a batch to compile its own."""


@dataclass(frozen=True)
class TermList:
    """It is compared, hashed and printed by its digest, so a long one costs a plan nothing and shows nowhere."""

    digest: str
    count: int
    lines: bytes = field(compare=False, repr=False)

    @staticmethod
    def of(terms: Collection[str]) -> TermList:
        lines = "\n".join(terms).encode()
        return TermList(xxhash.xxh3_128_hexdigest(lines), len(terms), lines)
