"""A histogram as bars, which are stacked if it is by a field."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import IO, TYPE_CHECKING

from rich.cells import cell_len

from logscan.commands.histogram import OTHER
from logscan.common.terminal import defang
from logscan.common.times import zone_named
from logscan.output.clock import shown_time
from logscan.output.style import DIM, Painter, level_colour, terminal_width

if TYPE_CHECKING:
    from logscan import Result

_EIGHTHS = " ▏▎▍▌▋▊▉"
_COLOURS = ("34", "33", "32", "35", "36", "31", "39")
_SHADES = "█▒▓░#=+"


def draw_bars(result: Result, file: IO[bytes], tz: str | None) -> None:
    rows = list(result)
    if not rows:
        return
    buckets = {start: list(each) for start, each in itertools.groupby(rows, lambda row: row["from"])}
    totals = {start: sum(row["count"] for row in each) for start, each in buckets.items()}
    zone, most = zone_named(tz), max(totals.values())
    count_width = max(len(f"{most:,}"), len("count"))
    room = max(10, terminal_width() - 24 - count_width)
    paint = Painter(file.isatty())
    values = [row["value"] for row in buckets[rows[0]["from"]] if "value" in row]
    brushes = _brushes(values, paint)
    lines = [*_legend(values, brushes, paint), f"{f'from ({tz or zone})':<19}  {'count':>{count_width}}"]
    for start, each in buckets.items():
        if values:
            sizes = _sizes([row["count"] for row in each], room, most)
            bar = "".join(paint(shade * size, colour) for size, (shade, colour) in zip(sizes, brushes, strict=True))
        else:
            # Rounded up, so that one event among millions still shows.
            whole, part = divmod(math.ceil(8 * room * totals[start] / (most or 1)), 8)
            bar = "█" * whole + _EIGHTHS[part]
        lines.append(f"{shown_time(start, zone)}  {totals[start]:>{count_width},}  {bar}".rstrip())
    file.write("".join(f"{line}\n" for line in lines).encode())


def _brushes(values: Sequence[str | None], paint: Painter) -> list[tuple[str, str]]:
    """The character and colour of each series. Levels have their own colours, as long as those tell them apart."""
    if not paint.has_colour:
        return [(shade, "") for shade in _SHADES[: len(values)]]
    of_levels = [DIM if value is None else level_colour(value) or "" for value in values]
    if not all(of_levels):
        return [("█", colour) for colour in _COLOURS[: len(values)]]
    return [(_SHADES[of_levels[:place].count(colour)], colour) for place, colour in enumerate(of_levels)]


def _legend(values: Sequence[str | None], brushes: Sequence[tuple[str, str]], paint: Painter) -> list[str]:
    lines: list[str] = []
    left = 0
    shared = _shared_folder([value for value in values if value and value != OTHER])
    for value, (shade, colour) in zip(values, brushes, strict=True):
        label = "NULL" if value is None else defang(value.replace(shared, "…/", 1) if shared else value) or '""'
        if (size := cell_len(label) + 4) > left:
            lines.append("")
            left = terminal_width()
        lines[-1] += f"{paint(shade, colour)} {label}  "
        left -= size
    return [line.rstrip() for line in lines]


def _shared_folder(values: Sequence[str]) -> str:
    """The folder that several objects' paths start with, if it is long enough to be worth leaving out."""
    parts = zip(*(value.split("/")[:-1] for value in values), strict=False)
    shared = [each[0] for each in itertools.takewhile(lambda each: len(set(each)) == 1, parts)]
    return "/".join([*shared, ""]) if len(values) > 1 and len(shared) > 2 else ""


def _sizes(counts: Sequence[int], room: int, most: int) -> list[int]:
    """The cells of each part of a bar. A part with any event has one, at the cost of the largest."""
    sizes = [max(1, round(room * count / most)) if count else 0 for count in counts]
    sizes[sizes.index(max(sizes))] -= max(0, sum(sizes) - room)
    return sizes
