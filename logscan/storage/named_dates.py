"""A date in a key that is also a field, as in `{day:yyyy/MM/dd}`. The spellings are those of Athena's projection."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from logscan.common.errors import UsageError

MINUTE = ":minute"
"""The placeholder for a minute. It is no field's name."""
MAX_ENDINGS = 100_000
"""A folder that may hold more dates than this, as a year of minutes does, is listed without trying them."""

_NAMED_DATE = re.compile(r"\{([A-Za-z_]\w*):([^{}]*)\}")
_PIECE = re.compile(r"'(?P<quoted>[A-Za-z=_-]+)'|(?P<letters>([A-Za-z])\3*)|(?P<mark>[-/_.: =])|.", re.DOTALL)
_YEAR, _MONTH, _DAY = r"(?P<yyyy>(?:19|20)\d\d)", "(?P<mm>0[1-9]|1[0-2])", r"(?P<dd>0[1-9]|[12]\d|3[01])"
_CLOCK = r"(?:[-/_T ]?(?P<hh>[01]\d|2[0-3])(?:[-/_:]?(?P<minute>[0-5]\d)[-+:.\dZ]*)?)?"
_PLAIN_DATES = (
    rf"{_YEAR}[-/._]?{_MONTH}[-/._]?{_DAY}{_CLOCK}[-/T ]?",
    rf"{_YEAR}[-/._]{_MONTH}[-/._]?",
    rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}",
    rf"{_MONTH}[-/.]{_DAY}[-/.]{_YEAR}",
)


def _numbers(first: int, last: int) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text for number in range(first, last + 1) for text in (f"{number:02}", str(number))))


_TEXTS = {
    "mm": _numbers(1, 12),
    "dd": _numbers(1, 31),
    "hh": _numbers(0, 23),
    MINUTE: tuple(f"{number:02}" for number in range(60)),
}
"""All that each part but the year can be."""


class NamedDate(NamedTuple):
    name: str
    pieces: tuple[str, ...]
    """Literal texts, with a part's placeholder between each two."""

    @property
    def reads_as_time(self) -> bool:
        """Whether its text may pass for a time of day, as 2026010510 and 2026-01-05T10:00 do."""
        pairs = zip(self.pieces[::2], self.pieces[1::2], strict=False)
        return any(part == "hh" and before not in ("/", "-") for before, part in pairs)

    def admits(self, values: Mapping[str, str]) -> bool:
        return all(values[part] in _TEXTS[part] for part in self.pieces[1::2] if part in values and part in _TEXTS)

    def text(self, values: Mapping[str, str]) -> tuple[str, tuple[str, ...]]:
        """Its text as far as a key's folders give it, and the pieces that are still to come."""
        text = self.pieces[0]
        for place in range(1, len(self.pieces), 2):
            if self.pieces[place] not in values:
                return text, self.pieces[place:]
            text += values[self.pieces[place]] + self.pieces[place + 1]
        return text, ()

    def respelt(self, written: str) -> str | None:
        """This date's spelling of a text that is plainly a date in another. Either may stop short of the other."""
        padded, spellings = re.sub(r"(?<!\d)(?=\d(?!\d))", "0", written), []
        for found in filter(None, (re.fullmatch(pattern, padded) for pattern in _PLAIN_DATES)):
            parts = {MINUTE if part == "minute" else part: text for part, text in found.groupdict().items() if text}
            spellings.append(re.sub(r"\D+$", "", self.text(parts)[0]))
        is_own = any(padded.startswith(own) or own.startswith(padded) for own in spellings)
        return spellings[0] if spellings and not is_own else None


@functools.lru_cache(8)
def endings_of(rest: tuple[str, ...]) -> tuple[str, ...]:
    """Every text that a date's remaining pieces can have. There are none if they are too many to try."""
    choices = [(piece,) if place % 2 else _TEXTS.get(piece, ()) for place, piece in enumerate(rest)]
    return tuple(map("".join, itertools.product(*choices))) if math.prod(map(len, choices)) <= MAX_ENDINGS else ()


def without_named_dates(source: str) -> tuple[str, tuple[NamedDate, ...]]:
    """The source with plain placeholders, such as `{yyyy}/{mm}/{dd}`, for its named dates; and those dates."""
    plain, dates, position = "", [], 0
    for found in _NAMED_DATE.finditer(source):
        plain += source[position : found.start()]
        pieces = _pieces(found, follows_hour="{hh}" in plain)
        dates.append(NamedDate(found[1], pieces))
        plain += "".join(f"{{{piece}}}" if place % 2 else piece for place, piece in enumerate(pieces))
        position = found.end()
    plain += source[position:]
    for date in dates:
        if f"{{{date.name}}}" in plain or [other.name for other in dates].count(date.name) > 1:
            raise UsageError(f"The source's date cannot be called {date.name}, which is another placeholder's name.")
        if any(plain.count(f"{{{part}}}") > 1 for part in date.pieces[1::2]):
            raise UsageError(
                f"The source gives a part of the date {date.name} twice. "
                "MM is the month, and mm is the minute only after the hour, as in yyyy/MM/dd/HH/mm."
            )
    return plain, tuple(dates)


def _pieces(date: re.Match[str], follows_hour: bool) -> tuple[str, ...]:
    pieces = [""]
    for piece in _PIECE.finditer(date[2]):
        if literal := piece["quoted"] or piece["mark"]:
            pieces[-1] += literal
        elif (part := piece[0].lower()) in ("yyyy", "mm", "dd", "hh"):
            is_minute = piece[0] == "mm" and (follows_hour or "hh" in pieces[1::2])
            pieces += [MINUTE if is_minute else part, ""]
        else:
            raise UsageError(
                f"The date {date[0]} cannot have {piece[0]!r}. Its parts are yyyy, MM, dd, HH and mm, "
                "and other letters go in single quotes."
            )
    if len(pieces) == 1:
        raise UsageError(f"The date {date[0]} needs a format, as in {{{date[1]}:yyyy/MM/dd}}.")
    return tuple(pieces)
