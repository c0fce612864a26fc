"""A table that fits a terminal. A wide cell wraps inside its column, and no value is shortened."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
from rich.cells import cell_len, chop_cells

from logscan.common.terminal import defang
from logscan.output.clock import shown_time
from logscan.output.layout import Layout, Slot
from logscan.output.plain import coalesced
from logscan.output.style import BOLD, DIM, MATCH, Painter, View, level_colour, matcher, terminal_width
from logscan.output.text import as_text
from logscan.plan import types

_GAP = "  "
_LEAST_WRAPPED_WIDTH = 12
_LEVEL_NAMES = ("level", "__level__", "severity")
_UNBROKEN = ("bigint", "double", "decimal", "number", "timestamp", "date", "boolean", "interval")
_CONTEXT_MARKS = ("__context__", "__group__")
_NULL = "NULL"

Cell = list[str] | None
"""A value's lines."""


def readable_texts(slot: Slot, column: pa.Array, view: View) -> list[str | None]:
    texts: list[str | None] = as_text(column, slot.type).to_pylist()
    if slot.is_time:
        return [text and shown_time(float(text), view.zone) for text in texts]
    if slot.is_share:
        return [text and f"{100 * float(text):.3g}%" for text in texts]
    return texts


class FittedTable:
    """Writes the rows of one result. Rows are shown as they come, so the heading is repeated if a column must widen."""

    def __init__(self, layout: Layout, view: View, paint: Painter) -> None:
        self._marks = [layout.names.index(name) for name in _CONTEXT_MARKS if name in layout.names]
        if len(self._marks) < len(_CONTEXT_MARKS):
            self._marks = []
        self._shown = [place for place in range(len(layout.slots)) if place not in self._marks]
        self._group: object = None
        self._layout = layout = Layout(tuple(layout.slots[place] for place in self._shown))
        self._view = view
        self._paint = paint
        self._matches = matcher(view.terms())
        self._headings = [defang(name) for name in layout.names]
        self._is_number = [types.is_numeric(slot.type) and not slot.is_time for slot in layout.slots]
        self._needed = [cell_len(heading) for heading in self._headings]
        self._widths: list[int] | None = []

    def lines(self, batches: Iterable[pa.RecordBatch]) -> Iterator[str]:
        for number, batch in enumerate(coalesced(batches)):
            shown = self._layout.columns(batch.select(self._shown))
            columns = [list(map(_cell, readable_texts(*each, self._view))) for each in shown]
            for place, cells in enumerate(columns):
                widths = (cell_len(line) for cell in cells for line in cell or [_NULL])
                self._needed[place] = max([self._needed[place], *widths])
            lines: list[str] = []
            if (fitted := self._fitted()) != self._widths and (batch.num_rows or number == 0):
                self._widths = fitted
                lines += [self._gutter + line for line in self._heading(fitted)] if fitted else []
            marks = [batch.column(place).to_pylist() for place in self._marks]
            for place, row in enumerate(zip(*columns, strict=True)):
                drawn = self._row(row, self._widths) if self._widths else self._record(row)
                lines += self._marked(drawn, marks[0][place], marks[1][place]) if marks else drawn
            yield "".join(f"{line}\n" for line in lines)

    @property
    def _gutter(self) -> str:
        return _GAP if self._marks else ""

    def _marked(self, lines: list[str], is_context: bool | None, group: object) -> list[str]:
        """A row's lines, after a break if it starts a group, and with a mark if it is a hit."""
        before = [self._paint("--", DIM)] if self._group not in (None, group) else []
        self._group = group
        return [*before, (_GAP if is_context else "> ") + lines[0], *(_GAP + line for line in lines[1:])]

    def _fitted(self) -> list[int] | None:
        """The columns' widths, with the widest texts narrowed until all fit. None if there are too many for that."""
        room = terminal_width() - len(self._gutter) - len(_GAP) * (len(self._needed) - 1)
        can_wrap = [slot.type.name not in _UNBROKEN for slot in self._layout.slots]
        for most in range(min(room, max([_LEAST_WRAPPED_WIDTH, *self._needed])), _LEAST_WRAPPED_WIDTH - 1, -1):
            widths = [min(need, most) if wraps else need for need, wraps in zip(self._needed, can_wrap, strict=True)]
            if sum(widths) <= room:
                return widths
        return None

    def _heading(self, widths: list[int]) -> list[str]:
        names = self._row([[heading] for heading in self._headings], widths, BOLD)
        return [*names, self._paint(_GAP.join("─" * width for width in widths), DIM)]

    def _row(self, cells: Sequence[Cell], widths: list[int], code: str | None = None) -> list[str]:
        columns = []
        for place, (cell, width) in enumerate(zip(cells, widths, strict=True)):
            padded = []
            for text, size in self._pieces(place, cell, width, code):
                padding = " " * (width - size)
                padded.append(padding + text if self._is_number[place] else text + padding)
            columns.append(padded)
        height = max(map(len, columns), default=0)
        filled = (
            [*lines, *[" " * width] * (height - len(lines))] for lines, width in zip(columns, widths, strict=True)
        )
        return [_GAP.join(parts).rstrip(" ") for parts in zip(*filled, strict=True)]

    def _record(self, cells: Sequence[Cell]) -> list[str]:
        """A row with a line for each column."""
        names = max(map(cell_len, self._headings))
        width = max(_LEAST_WRAPPED_WIDTH, terminal_width() - names - len(_GAP))
        lines = [self._paint("─" * min(terminal_width(), names + len(_GAP) + _LEAST_WRAPPED_WIDTH), DIM)]
        for place, (heading, cell) in enumerate(zip(self._headings, cells, strict=True)):
            labels = itertools.chain([heading], itertools.repeat(""))
            for label, (text, _) in zip(labels, self._pieces(place, cell, width), strict=False):
                lines.append(f"{self._paint(label, BOLD)}{' ' * (names - cell_len(label))}{_GAP}{text}")
        return lines

    def _pieces(self, place: int, cell: Cell, width: int, code: str | None = None) -> Iterator[tuple[str, int]]:
        """Each line of a wrapped cell, painted, and its width."""
        if cell is None:
            yield self._paint(_NULL, DIM), len(_NULL)
            return
        matches = None if code or not types.is_text(self._layout.slots[place].type) else self._matches
        if not code and self._headings[place].lower() in _LEVEL_NAMES:
            code = level_colour(cell[0])
        for line in cell:
            # Matches are found before the line is wrapped, since a break may fall inside one.
            is_match = bytearray(len(line))
            for match in matches.finditer(line) if matches else ():
                is_match[match.start() : match.end()] = b"\1" * len(match[0])
            start = 0
            for piece in _wrapped(line, width):
                marked = zip(piece.rstrip(" "), is_match[start : start + len(piece)], strict=False)
                runs = itertools.groupby(marked, key=lambda pair: pair[1])
                painted = (self._paint("".join(c for c, _ in run), MATCH if hit else code) for hit, run in runs)
                yield "".join(painted), cell_len(piece.rstrip(" "))
                start += len(piece)


def _cell(text: str | None) -> Cell:
    return None if text is None else [defang(line.expandtabs(4)) for line in re.split(r"\r?\n", text)]


def _wrapped(line: str, width: int) -> Iterator[str]:
    """Pieces that make up the line, broken between words where that is near. Each fits, but for a final space."""
    start = 0
    while cell_len(ahead := line[start : start + 4 * width + 1]) > width:
        piece = chop_cells(ahead, width)[0] or ahead[0]
        if ahead[len(piece)] == " ":
            piece += " "
        elif (gap := max(map(piece.rfind, " /.,"))) >= len(piece) // 2:
            space = piece.rfind(" ")
            piece = piece[: (space if space >= len(piece) // 2 else gap) + 1]
        yield piece
        start += len(piece)
    if start < len(line) or not line:
        yield line[start:]
