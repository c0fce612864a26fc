"""A source such as `s3://b/{account}/{yyyy}/{mm}/{dd}/`, whose segments are fields and dates."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from logscan.common.errors import UsageError
from logscan.storage import LogObject
from logscan.storage.named_dates import MINUTE, NamedDate, endings_of, without_named_dates

_PLACEHOLDER = re.compile(rf"\{{([A-Za-z_]\w*|{MINUTE})\}}")
_DATE_PARTS = {"yyyy": r"\d{4}", "mm": r"\d\d?", "dd": r"\d\d?", "hh": r"\d\d?", MINUTE: r"\d\d"}
_DATED = re.compile(r"(?<![^/])(\w+=)?(?:19|20)\d\d(/\w+=|[/-]?)(?:0[1-9]|1[0-2])(/\w+=|[/-]?)[0-3]\d/")
_VARYING = {"{account}": r"\d{12}", "{region}": r"[a-z]{2}(?:-[a-z]+)+-\d"}


class Folder(LogObject, frozen=True):
    """A folder, as a filter is asked about it."""

    unfinished: tuple[str, str, tuple[str, ...]] | None = None
    """If it is partway through a named date: the field's name, its text so far, and every way that it can end."""


@dataclass(frozen=True)
class KeyTemplate:
    root: str
    """The source up to the folder that holds the first placeholder or `*`."""
    segments: tuple[str, ...]
    """The rest. Each ends with its slash, but for a last one that is the start of names."""
    named_dates: tuple[NamedDate, ...] = ()

    @staticmethod
    def of(source: str) -> KeyTemplate | None:
        source, named_dates = without_named_dates(source)
        names = _PLACEHOLDER.findall(source)
        if not names:
            return None
        dates = [name for name in _DATE_PARTS if name in names]
        if dates != list(_DATE_PARTS)[: len(dates)]:
            raise UsageError("A source's date needs its larger parts too: {yyyy}, then {mm}, {dd} and {hh}.")
        if re.search(r"\*\*[^/]*/.", source):
            raise UsageError("A source with placeholders cannot have **. Write */ for each level of folders.")
        cut = source[: source.index(f"{{{names[0]}}}")].partition("*")[0].rfind("/") + 1
        if source[:cut].endswith("://"):
            raise UsageError("A bucket's name cannot be a placeholder or a wildcard.")
        return KeyTemplate(source[:cut], tuple(re.findall(r"[^/]*/|[^/]+", source[cut:])), named_dates)

    @property
    def dated_depth(self) -> int:
        """How many segments it takes to give the date, down to the day."""
        dated = (depth for depth, segment in enumerate(self.segments, 1) if re.search(r"\{(?:yyyy|mm|dd)\}", segment))
        return max(dated, default=0)

    def admits(self, values: Mapping[str, str]) -> bool:
        """Whether each named date's parts are possible ones, so far."""
        return all(date.admits(values) for date in self.named_dates)

    def fields(self, values: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
        """The fields that these placeholders' values settle."""
        texts = ((date.name, *date.text(values)) for date in self.named_dates)
        others = ((name, value) for name, value in values.items() if name not in _DATE_PARTS)
        return (*others, *((name, text) for name, text, rest in texts if not rest))

    def folder(self, values: Mapping[str, str]) -> Folder:
        for date in self.named_dates:
            text, rest = date.text(values)
            if rest and date.pieces[1] in values and (endings := endings_of(rest)):
                return Folder("", "", 0, fields=self.fields(values), unfinished=(date.name, text, endings))
        return Folder("", "", 0, fields=self.fields(values))


def match(segment: str, name: str) -> dict[str, str] | None:
    """The placeholders' values, if a file's name, or a folder's with its slash, fits the segment."""
    pieces = _PLACEHOLDER.split(segment)
    literal = (re.escape(piece).replace(r"\*", "[^/]*") for piece in pieces[::2])
    groups = [f"({_DATE_PARTS.get(piece, '[^/]+')})" for piece in pieces[1::2]]
    found = re.match("".join(text + group for text, group in zip(literal, [*groups, ""], strict=True)), name)
    return dict(zip(pieces[1::2], found.groups(), strict=True)) if found else None


def is_dated(source: str) -> bool:
    return "yyyy" in _PLACEHOLDER.findall(without_named_dates(source)[0])


def as_glob(source: str) -> str:
    return re.sub(f"(?:{_PLACEHOLDER.pattern})+", "*", without_named_dates(source)[0])


def is_literal(segment: str) -> bool:
    return segment.endswith("/") and not re.search(r"[{*]", segment)


def span_of(values: Mapping[str, str]) -> tuple[float, float] | None:
    """The Unix times that the date so far covers, read as UTC. None if there is no date yet, or it is not one."""
    parts = [int(values[name]) for name in itertools.takewhile(values.__contains__, _DATE_PARTS)]
    try:
        year, month, day, hour, minute = [*parts, *(1, 1, 1, 0, 0)[len(parts) :]]
        start = datetime(year, month, day, hour, minute, tzinfo=UTC)
        ends = (
            start.replace(year=year + 1, day=1),
            (start.replace(day=1) + timedelta(days=31)).replace(day=1),
            start + timedelta(days=1),
            start + timedelta(hours=1),
            start + timedelta(minutes=1),
        )
    except (ValueError, OverflowError):
        return None
    return (start.timestamp(), ends[len(parts) - 1].timestamp()) if parts else None


def suggested(source: str, urls: Iterable[str]) -> str | None:
    """A template for these objects, if they all lie in dated folders of one shape below the source."""
    templates = set()
    for url in urls:
        dated = _DATED.search(url, len(source.rstrip("/"))) if url.startswith(source) else None
        if dated is None:
            return None
        between = url[len(source) : dated.start()]
        for placeholder, pattern in _VARYING.items():
            between = re.sub(f"(?<![^/]){pattern}(?=/)", placeholder, between, count=1)
        templates.add(f"{source}{between}{dated[1] or ''}{{yyyy}}{dated[2]}{{mm}}{dated[3]}{{dd}}/")
    return templates.pop() if len(templates) == 1 else None
