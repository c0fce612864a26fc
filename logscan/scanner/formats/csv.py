"""Finds a table's delimiter and header.

Prose has commas too, so without a .csv or .tsv name the signs must be clear.
"""

from __future__ import annotations

import csv
import re
from collections import Counter
from typing import NamedTuple

from logscan.scanner.formats.spec import HEAD_BYTES, Format, Head

_SAMPLE_ROWS = 50
_MAX_TITLE_ROWS = 8
_NAME = re.compile(r" ?[^\W\d][^\s,;]*(?: [^\s,;]+){0,3} ?|[@#_$][^\s,;]*|")
_DATUM = re.compile(r"\s*[-+]?\d[\d.,:/TZ +-]*")
_VALUE = re.compile(r".*(?:://|\w=\S|\w@\w+\.\w|\d:\d\d:\d\d).*")
"""A cell with a URL, a pair, a mail address or a clock, which no name has."""
_DIGITS = re.compile(r"\d+")
_YEAR = re.compile(r"(19|20)\d\d")
_HINT = re.compile(r"\s*sep=([,;\t|])\r?\n", re.IGNORECASE)
_TITLED_COLUMN = re.compile(
    r"""(?i)(?P<above>\s*+(?:(?:sep=|# )[^\n]*+\n\s*+)++|\s*+\S++ [^\n]*+\n(?:(?:"")?[ \r]*+\n)++)"""
    r"(?P<name>[^\n]++)\n\S"
)
"""Above a lone column's name: Excel's hint, comments, or several words and then an empty row."""
_SUFFIX = re.compile(r"\.([ct]sv)(?:\.\w{2,4})?$", re.IGNORECASE)


class _Fit(NamedTuple):
    """How well a delimiter fits. Of two, the greater is the better."""

    has_names: bool
    regularity: float
    width: int
    is_no_comma: bool
    """Where commas fit no better, they are decimal ones, or prose."""


class _Candidate(NamedTuple):
    fit: _Fit
    format: Format


class _Row(NamedTuple):
    cells: list[str]
    lines_before: int
    """How many lines come before the row, not counting blank ones."""

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def comma_separated(head: Head, forced: bool) -> Format | None:
    return _table(head, ",;\t|" if forced or _SUFFIX.search(head.key) else ",;\t", forced)


def tab_separated(head: Head, forced: bool) -> Format | None:
    """The detector that forces a tab. `comma_separated` finds one unaided."""
    return _table(head, "\t", forced) if forced else None


def may_be_header(head: Head) -> bool:
    """Whether one of these first lines could head a table whose rows have yet to come."""
    lines = [line.decode(errors="replace") for line in head.lines]
    for number, line in enumerate(lines[:_MAX_TITLE_ROWS]):
        if len(lines) - number - 1 >= max(1, number):
            continue  # It has the rows that it needs, so detection has already judged it.
        if _HINT.match(line + "\n"):
            return True
        for delimiter in ",;\t|":
            names = _rows(line, delimiter)[0].cells if line.strip() else []
            if len(names) > 1 and all(_NAME.fullmatch(name) for name in names):
                return True
    return False


def _table(head: Head, delimiters: str, forced: bool) -> Format | None:
    is_expected = forced or bool(_SUFFIX.search(head.key))
    whole_lines = head.data if len(head.data) < HEAD_BYTES else head.data[: head.data.rfind(b"\n") + 1]
    text = whole_lines.decode(errors="replace")
    if hint := _HINT.match(text):
        delimiters, is_expected = hint[1], True
    candidates = [
        found
        for delimiter in delimiters
        if delimiter in text and (found := _with_delimiter(text, delimiter, is_expected, bool(hint)))
    ]
    if candidates:
        return max(candidates, key=lambda candidate: candidate.fit).format
    if is_expected and (titled := _TITLED_COLUMN.match(text)) and _NAME.fullmatch(titled["name"].strip('"\r')):
        titles = sum(bool(line.strip()) for line in titled["above"].split("\n"))
        return Format("csv", "csv", delimiter=delimiters[0], skipped_lines=titles)
    if forced or (is_expected and _NAME.fullmatch(head.lines[0].decode(errors="replace").strip('"'))):
        return Format("csv", "csv", delimiter=delimiters[0])
    return None


def _with_delimiter(text: str, delimiter: str, is_expected: bool, has_hint: bool) -> _Candidate | None:
    """How well the delimiter fits, and the format that it gives."""
    rows, has_escapes = _regular_rows(text, delimiter)
    if has_hint:
        rows = rows[1:]
    rows = [row for row in rows if row.filled]
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    if not widths:
        return None
    width = max(widths, key=lambda size: (widths[size], size))
    first = _header_among(rows, width)
    header, body = rows[first], rows[first + 1 :]
    if _is_one_column(rows[:first], header, body):
        return None
    regularity = sum(len(row.cells) == len(header.cells) for row in body) / len(body) if body else 0
    has_names = all(_NAME.fullmatch(cell) for cell in header.cells)
    is_like_rows = _is_like_rows(header, body)
    if not is_expected:
        is_prose = any(cell.startswith(" ") for cell in header.cells) and not any(
            _DATUM.fullmatch(cell) for row in body for cell in row.cells
        )
        repeats_header = any(a == b != "" for row in body[:1] for a, b in zip(header.cells, row.cells, strict=False))
        if (
            not has_names
            or is_prose
            or repeats_header
            or is_like_rows
            or any(_VALUE.fullmatch(cell) for cell in header.cells)
            or regularity < 0.8
            or len(header.cells) < 2
            or first > len(body)
        ):
            return None
    has_data = not has_names and any(_DATUM.fullmatch(cell) and not _YEAR.fullmatch(cell) for cell in header.cells)
    is_data = has_data or is_like_rows
    # With no header, there is no telling a title from a row that is too narrow.
    skipped_lines = rows[0].lines_before if is_data else header.lines_before
    name = "tsv" if delimiter == "\t" else "csv"
    columns = tuple(f"field_{number + 1}" for number in range(width)) if is_data else ()
    if all(cell.startswith(" ") for row in rows[first:] for cell in row.cells[1:]):
        delimiter += " "
    if has_escapes:
        delimiter += "\\"
    elif "\\" in text and '"' in text and regularity == 1 and _is_standard(text, delimiter[0]):
        delimiter += '"'
    format = Format(name, "csv", columns, delimiter=delimiter, skipped_lines=skipped_lines)
    return _Candidate(_Fit(has_names, regularity, width, delimiter[0] != ","), format)


def _header_among(rows: list[_Row], width: int) -> int:
    """The number of the first row that is no title."""
    for number, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        below = rows[number + 1 :]
        if not _is_title(row, below, width):
            return 0 if _has_only_a_remark(rows[:number], row, below) else number
    return 0


def _is_title(row: _Row, below: list[_Row], width: int) -> bool:
    # A title is one or two cells, though a spreadsheet may pad it to the table's width.
    if row.filled <= 1 or 2 * row.filled <= width:
        return True
    if row.filled == 2 < width and row.cells[0].rstrip().endswith(":"):
        return True
    # The comma of a sentence has a space after it, and the rows below have none.
    is_sentence = " " in row.cells[0].strip() and all(cell.startswith(" ") for cell in row.cells[1:])
    return is_sentence and len(below) > 1 and not any(cell.startswith(" ") for other in below for cell in other.cells)


def _has_only_a_remark(above: list[_Row], row: _Row, below: list[_Row]) -> bool:
    """Whether the row is fuller than those above it only by a note beside the table, which made the sheet wider."""
    if not above or any(len(other.cells) != len(row.cells) for other in above):
        return False
    usual = max(other.filled for other in above)
    if not usual < row.filled <= usual + 2:
        return False
    if not below:
        return len(above) > 1 or usual > 1
    return 2 * sum(other.filled <= usual for other in below) > len(below)


def _is_one_column(titles: list[_Row], header: _Row, body: list[_Row]) -> bool:
    """Whether the delimiter is only a character in some values, so that the seeming titles are a header and rows."""
    if not titles or any(len(row.cells) > 1 for row in titles):
        return False
    whole = sum(len(row.cells) == 1 for row in body)
    cuts_brackets = any(cell.count("(") != cell.count(")") for cell in header.cells)
    are_values = len(titles) > max(1, len(body) - whole) and not any(" " in row.cells[0] for row in titles)
    return 2 * whole > len(body) or cuts_brackets or are_values


def _is_like_rows(first: _Row, body: list[_Row]) -> bool:
    """Whether the first row is one more row: some value differs from those below only in its digits, or most recur."""
    rows = [row.cells for row in body if len(row.cells) == len(first.cells) and row.cells != first.cells]
    recurring = 0
    for cell, below in zip(first.cells, zip(*rows, strict=True), strict=False):
        if _DIGITS.search(cell) and not _YEAR.fullmatch(cell):
            shape = _DIGITS.sub("0", cell)
            if all(_DIGITS.sub("0", other) == shape for other in below):
                return True
        if _VALUE.fullmatch(cell) and all(_VALUE.fullmatch(other) for other in below):
            return True
        if cell.strip() and cell in below:
            recurring += 1
    return 2 * recurring > len(first.cells)


def _regular_rows(text: str, delimiter: str) -> tuple[list[_Row], bool]:
    """The rows by the way of quoting that leaves the fewest out of shape, and whether that escapes with a backslash."""

    def faults(rows: list[_Row]) -> int:
        widths = Counter(len(row.cells) for row in rows)
        # A quote that was misread is left at the end of its cell, or takes in the lines after it.
        strays = sum((cell.endswith('"') and "\\" in cell) or cell.endswith("\n") for row in rows for cell in row.cells)
        return len(rows) - max(widths.values(), default=0) + strays

    usual = _rows(text, delimiter)
    if not faults(usual) or (len({len(row.cells) for row in usual}) == 1 and _is_standard(text, delimiter)):
        return usual, False
    readings = [(usual, False), (_rows(text, delimiter, has_quotes=False), False)]
    if '\\"' in text or "\\" + delimiter in text:
        readings.insert(1, (_rows(text, delimiter, escape="\\"), True))
    return min(readings, key=lambda reading: faults(reading[0]))


def _is_standard(text: str, delimiter: str) -> bool:
    """Whether every quote stands where RFC 4180 has one. A full head may end inside a cell."""
    ends = re.escape(delimiter) + r"\r\n"
    quoted = r'"(?:[^"]++|"")*+'
    rest = rf'(?:{quoted}"?|[^"]*)' if len(text) > HEAD_BYTES // 2 else rf'(?:{quoted}"|[^"]*)'
    return bool(re.fullmatch(rf'(?:(?:{quoted}"|[^"{ends}]*+)[{ends}])*+{rest}', text))


def _rows(text: str, delimiter: str, escape: str | None = None, has_quotes: bool = True) -> list[_Row]:
    lines = [
        line.rstrip("\r").replace("\r", " ") + "\n"
        for line in text.split("\n", 20 * _SAMPLE_ROWS)[: 20 * _SAMPLE_ROWS]
        if line.strip(" \t\r")
    ]
    reader = csv.reader(
        lines, delimiter=delimiter, escapechar=escape, quoting=csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE
    )
    rows: list[_Row] = []
    while len(rows) < _SAMPLE_ROWS:
        before = reader.line_num
        if (cells := next(reader, None)) is None:
            break
        rows.append(_Row(cells, before))
    return rows
