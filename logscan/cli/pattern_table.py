"""Patterns for a terminal: short figures, and then each pattern, with its example under it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from logscan.common.terminal import defang
from logscan.output.style import BOLD, DIM, LEVELS, Painter

Row = Mapping[str, Any]

_GAP = "  "
_LEAST_TEXT_WIDTH = 50
_ROWS_MEASURED = 1000
_ON_THE_RIGHT = ("count", "earlier", "change", "share")
_COLOURS = {**LEVELS, "new": BOLD}


def lines_of(rows: Iterable[Row], zone: tzinfo, width: int, style: Painter) -> Iterator[str]:
    """Where the figures leave too little room, the pattern goes under them."""
    rows = iter(rows)
    if not (measured := list(itertools.islice(rows, _ROWS_MEASURED))):
        return
    days = {_local(row[end], zone).date() for row in measured for end in ("first", "last") if row[end]}
    is_one_day = len(days) == 1 and len(measured) < _ROWS_MEASURED
    time_format = "%H:%M:%S" if is_one_day else "%Y-%m-%d %H:%M:%S"
    figures = [_figures(row, zone, time_format) for row in measured]
    widths = {
        name: max(len(name), *(len(each[name]) for each in figures))
        for name in figures[0]
        if any(each[name] for each in figures) or len(measured) == _ROWS_MEASURED
    }
    taken = sum(widths.values()) + len(_GAP) * len(widths)
    is_beside = width - taken >= _LEAST_TEXT_WIDTH
    indent = taken if is_beside else 4
    room, console = max(20, width - indent), Console()

    def cells(texts: Mapping[str, str]) -> str:
        padded = (texts[name].rjust(n) if name in _ON_THE_RIGHT else texts[name].ljust(n) for name, n in widths.items())
        return _GAP.join(style(cell, _COLOURS.get(cell.strip())) for cell in padded)

    def placed(start: str, texts: Sequence[str]) -> Iterator[str]:
        yield (f"{start}{_GAP}{texts[0]}" if is_beside else start).rstrip()
        yield from (" " * indent + text for text in texts[is_beside:])

    if days:
        yield style(f"Times are in {zone}{f', on {min(days)}' if is_one_day else ''}.", DIM)
    yield style(f"{cells({name: name for name in widths})}{_GAP}{'pattern' if is_beside else ''}".rstrip(), BOLD)
    yield style("─" * width, DIM)
    for row in itertools.chain(measured, rows):
        pattern = "NULL" if row["pattern"] is None else defang(row["pattern"])
        texts = [line.plain.rstrip() for line in Text(pattern).wrap(console, room)]
        example = defang((row["example"] or "").strip().partition("\n")[0])
        if example and example != pattern:
            texts.append(style(example if cell_len(example) <= room else f"{set_cell_size(example, room - 1)}…", DIM))
        yield from placed(cells(_figures(row, zone, time_format)), texts)


def _local(time: datetime, zone: tzinfo) -> datetime:
    time = time.replace(tzinfo=time.tzinfo or UTC)
    return time.astimezone(zone) if 1 < time.year < 9999 else time


def _figures(row: Row, zone: tzinfo, time_format: str) -> dict[str, str]:
    figures = {"count": f"{row['count']:,}"}
    if "earlier" in row:
        figures |= {"earlier": f"{row['earlier']:,}", "change": _change(row["count"], row["earlier"])}
    figures |= {"share": "<0.1%" if 0 < row["share"] < 0.001 else f"{row['share']:.1%}", "level": row["level"] or ""}
    return figures | {end: f"{_local(row[end], zone):{time_format}}" if row[end] else "" for end in ("first", "last")}


def _change(count: int, earlier: int) -> str:
    if not (count and earlier):
        return "new" if count else "gone"
    ratio = count / earlier
    return f"{ratio - 1:+.0%}" if ratio < 2 else f"{ratio:,.{int(ratio < 10)}f}x"
