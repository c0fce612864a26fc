"""Keeps text from a log out of a search's syntax.

A mask is a plain word that takes the text's place. The text comes back only once a name or a string has been read.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from logscan.common.errors import StatementError

_MASK = re.compile("ǂ[0-9]+ǂ")  # That is a letter, so a mask can be any part of a bare name.


class Masks:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self._read: set[str] = set()

    def mask(self, text: str) -> str:
        self._texts[word := f"ǂ{len(self._texts)}ǂ"] = text
        return word

    def unmasked(self, written: str, escape: Callable[[str], str] = str) -> str:
        def text_of(word: re.Match[str]) -> str:
            self._read.add(word[0])
            return escape(self._texts[word[0]]) if word[0] in self._texts else word[0]

        return _MASK.sub(text_of, written) if self._texts else written

    def unmasked_glob(self, written: str) -> str:
        """For where a star is a wildcard."""
        return self.unmasked(written, _without_stars)

    @property
    def are_all_read(self) -> bool:
        return self._texts.keys() <= self._read


def _without_stars(text: str) -> str:
    if "*" in text:
        raise StatementError(f"The * in the name {text[:40]!r} would be a wildcard here. Use eval or where.")
    return text
