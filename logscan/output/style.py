"""Colours for a terminal. They are among the basic sixteen, which every theme keeps legible on its own background."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo

BOLD, DIM, SOURCE, MATCH = "1", "2", "36", "30;103"
LEVELS = {"fatal": "1;35", "error": "1;31", "warn": "1;33", "info": "32", "debug": DIM, "trace": DIM}

_LEVEL_STARTS = {"crit": "fatal", "emerg": "fatal", "panic": "fatal", "err": "error", "severe": "error"}


@dataclass(frozen=True)
class View:
    """What a person who reads a result needs besides its rows."""

    zone: tzinfo = UTC
    terms: Callable[[], Sequence[str]] = tuple
    """The texts to highlight."""
    has_several_sources: Callable[[], bool] = bool


class Painter:
    def __init__(self, is_terminal: bool) -> None:
        self.has_colour = is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def __call__(self, text: str, code: str | None) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self.has_colour and code and text else text

    def with_matches(self, text: str, matches: re.Pattern[str] | None, code: str | None = None) -> str:
        if not (matches and self.has_colour):
            return self(text, code)
        pieces = matches.split(text)
        return "".join(self(piece, MATCH if place % 2 else code) for place, piece in enumerate(pieces))


def matcher(terms: Iterable[str]) -> re.Pattern[str] | None:
    """A pattern with one group, which finds the terms in any letter case, the longest first."""
    ordered = sorted(set(filter(None, terms)), key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, ordered))})", re.IGNORECASE) if ordered else None


def level_colour(word: str) -> str | None:
    """The colour of a level, as `__level__` or a log spells it."""
    starts = {**_LEVEL_STARTS, **{level: level for level in LEVELS}}
    return next((LEVELS[level] for start, level in starts.items() if word.lower().startswith(start)), None)


def terminal_width() -> int:
    return shutil.get_terminal_size().columns
