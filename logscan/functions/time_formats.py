"""MySQL's and Joda's time formats, as the strftime that DuckDB takes."""

from __future__ import annotations

import re

from logscan.common.errors import StatementError

_MYSQL = {
    **{letter: f"%{letter}" for letter in "abdfHIjmpSYy%"},
    "c": "%-m",
    "e": "%-d",
    "h": "%I",
    "i": "%M",
    "k": "%-H",
    "l": "%-I",
    "M": "%B",
    "r": "%I:%M:%S %p",
    "s": "%S",
    "T": "%H:%M:%S",
    "v": "%V",
    "W": "%A",
    "x": "%G",
}
_JODA = {
    "yyyy": "%Y",
    "YYYY": "%Y",
    "y": "%Y",
    "yy": "%y",
    "YY": "%y",
    "xxxx": "%G",
    "ww": "%V",
    "DDD": "%j",
    "D": "%-j",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%-m",
    "dd": "%d",
    "d": "%-d",
    "e": "%u",
    "EEEE": "%A",
    "EEE": "%a",
    "EE": "%a",
    "E": "%a",
    "a": "%p",
    "HH": "%H",
    "H": "%-H",
    "hh": "%I",
    "h": "%-I",
    "mm": "%M",
    "m": "%-M",
    "ss": "%S",
    "s": "%-S",
    "SSS": "%g",
    "SSSSSS": "%f",
    "Z": "%z",
    "ZZ": "%:z",
}


def from_mysql(written: str) -> str:
    def convert(match: re.Match[str]) -> str:
        if match[1] in ("", *"DUuVwX"):
            raise StatementError(f"The time format cannot use {match[0]}.")
        return _MYSQL.get(match[1], match[1])

    return re.sub(r"(?s)%(.?)", convert, written)


def from_joda(written: str) -> str:
    def convert(match: re.Match[str]) -> str:
        if not match[1]:
            quoted = match[0] if match[2] is None else match[2]
            return quoted.replace("''", "'").replace("%", "%%")
        if match[0] not in _JODA:
            raise StatementError(f"The time format cannot use {match[0]}. Put text in it between single quotes.")
        return _JODA[match[0]]

    # Joda lets the last quote stay open.
    return re.sub(r"([A-Za-z])\1*|''|'((?:[^']|'')*)'?|%", convert, written)
