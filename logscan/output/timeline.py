"""Whole events for people. Each starts with its time, level and source, and a value of several lines keeps them."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
from rich.cells import cell_len

from logscan.common.terminal import defang
from logscan.output.clock import shown_time
from logscan.output.layout import Layout
from logscan.output.plain import fields_of_events, quoted_if_needed
from logscan.output.style import BOLD, DIM, LEVELS, SOURCE, Painter, View, level_colour, matcher, terminal_width

MAX_SOURCE_WIDTH = 32

_HEADING = ("__time__", "__time_ns_part__", "__level__", "__source__", "__offset__", "__context__", "__group__")
_MESSAGES = ("message", "msg", "log", "@m", "@message")
_LEVEL_NAME = re.compile(r"(?i)@?(log[._]?)?(level(_?name)?|lvl|severity(_?text)?)")
_TIME_NAME = re.compile(r"(?i).*(time|date|stamp).*|@?ts?|(.*_)?at")
_LEADING_TIME = re.compile(r"\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d([.,]\d+)?(Z| UTC| ?[+-]\d\d:?\d\d)?\]?\s+")
_LEADING_LEVEL = re.compile(r"\[?([A-Za-z]+)\]?:?\s+(?:- )?(?=\S)")
_PAIR = re.compile(r'(?<!\S)([\w.-]+)=("[^"]*"|[^\s"]*)')
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_ZONE_STEP_SECONDS = 900
_INDENT = "    "


class Timeline:
    """Writes the events of one result, batch by batch."""

    def __init__(self, view: View, paint: Painter, fits_terminal: bool = False) -> None:
        self._fits_terminal = fits_terminal
        self._view = view
        self._paint = paint
        self._terms = view.terms()
        self._matches = matcher(self._terms)
        # A column appears with the first event that has it, and stays.
        self._widths = dict.fromkeys(("time", "level", "source"), 0)
        self._sources: set[str] = set()
        self._shows_sources = False
        self._group: str | None = None

    def lines(self, layout: Layout, batches: Iterable[pa.RecordBatch]) -> Iterator[str]:
        for batch in batches:
            events = list(fields_of_events(layout, batch))
            headings = [{name: fields.pop(name) for name in _HEADING if name in fields} for fields in events]
            if not self._shows_sources:
                self._sources.update(heading.get("__source__", "") for heading in headings)
                self._shows_sources = len(self._sources) > 1 or self._view.has_several_sources()
            columns = [self._columns(heading) for heading in headings]
            for name in self._widths:
                self._widths[name] = max([self._widths[name], *(len(each[name]) for each in columns)])
            yield "".join(map(self._event, headings, columns, events))

    def _columns(self, heading: dict[str, str]) -> dict[str, str]:
        seconds = _seconds(heading)
        nanos = int(heading.get("__time_ns_part__", 0))
        return {
            "time": defang(heading.get("__time__", ""))
            if seconds is None
            else shown_time(seconds, self._view.zone, nanos),
            "level": defang(heading["__level__"]).upper().ljust(5) if "__level__" in heading else "",
            "source": _short_name(heading.get("__source__", "")) if self._shows_sources else "",
        }

    def _event(self, heading: dict[str, str], columns: dict[str, str], fields: dict[str, str]) -> str:
        is_context = heading.get("__context__") == "true"
        colours = {
            "time": BOLD if "__group__" in heading else DIM,
            "level": LEVELS.get(heading.get("__level__", "")),
            "source": SOURCE,
        }
        parts = [
            self._paint(columns[name].ljust(width), DIM if is_context else colours[name])
            for name, width in self._widths.items()
            if width
        ]
        before = ""
        if group := heading.get("__group__"):
            before = f"{self._paint('--', DIM)}\n" if self._group not in (None, group) else ""
            self._group = group
            parts.insert(0, " " if is_context else ">")
        first, *rest = self._body(heading, fields, is_context)
        line = " ".join([*parts, first or ("" if rest else "{}")]).rstrip(" ")
        indent = f"  {_INDENT}" if group else _INDENT
        lines = [line, *(indent + text for text in rest)]
        if self._fits_terminal:
            lines = [piece for text in lines for piece in _folded(text, indent, terminal_width())]
        return before + "".join(f"{text}\n" for text in lines)

    def _body(self, heading: dict[str, str], fields: dict[str, str], is_context: bool) -> list[str]:
        """The rest of the first line, and the further lines."""
        matches = None if is_context else self._matches
        if "__terms__" in fields and not is_context:
            matches = matcher([*self._terms, *_listed(fields["__terms__"])])

        def value(text: str) -> str:
            return self._paint.with_matches(defang(text), matches)

        message = _without_repeats(heading, fields)
        opening, *further = _lines_of(message)
        words, further = [value(opening)], [value(line) for line in further]
        for name, text in fields.items():
            label = self._paint(f"{defang(name)}=", DIM)
            if len(lines := _lines_of(text)) > 1 and not text.startswith(("{", "[")):
                further += [label + value(lines[0]), *map(value, lines[1:])]
            else:
                words.append(label + value(quoted_if_needed(text)))
        return [" ".join(filter(None, words)), *further]


def _folded(line: str, indent: str, width: int) -> Iterator[str]:
    """The line broken between words, so that only an event's start is at the margin. No word is cut."""
    piece, size = "", 0
    for word in re.findall(r" *[^ ]+", line):
        length = cell_len(_COLOUR.sub("", word))
        if piece and size + length > width and len(indent) + length <= width:
            yield piece
            piece, size = indent + word[1:], len(indent) + length - 1
        else:
            piece, size = piece + word, size + length
    yield piece


def _seconds(heading: dict[str, str]) -> int | None:
    written = heading.get("__time__", "")
    return int(written) if re.fullmatch(r"-?\d{1,12}", written) else None


def _listed(terms: str) -> list[str]:
    found: Any = json.loads(terms) if re.fullmatch(r'\["(?s:.*)"\]', terms) else []
    return [term for term in found if isinstance(term, str)]


def _lines_of(text: str) -> list[str]:
    return [line.expandtabs(4) for line in re.split(r"\r?\n", text.rstrip("\r\n"))]


def _short_name(url: str) -> str:
    """An object's name and its folder's, which mostly tell one service or host from another."""
    name = defang("/".join(url.split("/")[-2:]))
    half = MAX_SOURCE_WIDTH // 2
    return name if len(name) <= MAX_SOURCE_WIDTH else f"{name[: half - 1]}…{name[-half:]}"


def _without_repeats(heading: dict[str, str], fields: dict[str, str]) -> str:
    """Takes the message out of the fields, and out of both whatever the line already starts with."""
    if _is_only_its_fields(fields.get("message", ""), fields):
        del fields["message"]
    message = fields.pop(next((name for name in fields if name.lower() in _MESSAGES), ""), "")
    colour, seconds = LEVELS.get(heading.get("__level__", "")), _seconds(heading)
    stamp = ""
    if seconds is not None:
        if "_time" in fields and fields["_time"].partition(".")[0] == str(seconds):
            del fields["_time"]
        stamp = fields.pop(next((name for name in fields if _is_the_time(name, fields[name], seconds)), ""), "")
    for name in [name for name in fields if _LEVEL_NAME.fullmatch(name)]:
        if colour and level_colour(fields[name]) == colour:
            del fields[name]
    if seconds is None:
        return message
    leading = _LEADING_TIME.match(message)
    if stamp and message.startswith(f"{stamp} "):
        rest = message[len(stamp) :].lstrip(" ")
    elif leading and _is_the_time("time", leading[0].strip("[] \t"), seconds):
        rest = message[leading.end() :]
    else:
        return message
    # The message is the whole line, so the fields that were cut out of it would show twice.
    for name in [name for name, text in fields.items() if text in rest and not name.startswith("__")]:
        del fields[name]
    rest = rest.removeprefix("- ")
    level = _LEADING_LEVEL.match(rest)
    return rest[level.end() :] if level and colour and level_colour(level[1]) == colour else rest


def _is_only_its_fields(message: str, fields: dict[str, str]) -> bool:
    """Whether the message is the JSON or the pairs in an envelope, all of which the event has as fields too."""
    pairs: list[tuple[str, str | None]] = []
    if message.startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            pairs = [
                (name, v if isinstance(v, str) else None) for name, v in json.loads(message).items() if v is not None
            ]
    elif not _PAIR.sub("", message).strip():
        pairs = [(name, text.removeprefix('"').removesuffix('"')) for name, text in _PAIR.findall(message)]
    return bool(pairs) and all(
        name != "message" and name in fields and text in (None, fields[name]) for name, text in pairs
    )


def _is_the_time(name: str, text: str, seconds: int) -> bool:
    """The text may state no zone or year, so it need only agree to within a whole step of zones."""
    if not _TIME_NAME.fullmatch(name):
        return False
    if clock := re.search(r"(?<!\d)\d\d?:(\d\d):(\d\d)", text):
        own = 60 * int(clock[1]) + int(clock[2])
    elif number := re.fullmatch(r"(\d{10})(\.?\d*)", text):
        own = int(number[1])
    else:
        return False
    return (own - seconds) % _ZONE_STEP_SECONDS == 0
