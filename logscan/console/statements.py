"""Help with writing a statement: the words of each dialect, and adding a filter."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from logscan.common.errors import UsageError
from logscan.functions import FUNCTIONS
from logscan.functions.splunk.scalars import FUNCTIONS as SPLUNK_FUNCTIONS
from logscan.language.bare_stages import with_implied_pipe
from logscan.language.script import split_script
from logscan.language.spl import INSTRUCTIONS
from logscan.language.splunk.aggregates import NAMES as SPLUNK_AGGREGATES
from logscan.language.splunk.commands import COMMANDS
from logscan.language.splunk.cursor import QUOTED
from logscan.plan.expressions import LEVEL_FIELD, PATTERN_FIELD

_STAGES = ("where", "extend", "project", "project-away", "project-rename", "stats", "sort", "limit", "select")
_EXACT_NUMBER = re.compile(r"-?\d{1,15}|-?(?=.{,16}\Z)\d+\.\d+")
_STATS = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|\|\||(\|)\s*stats\b""", re.DOTALL | re.IGNORECASE)
_SPLUNK_PIECES = re.compile(rf"{QUOTED}|```.*?```|[\[\]]|\|\s*(?P<command>\w+)", re.DOTALL)
_SPLUNK_KEEPS_PATTERN = (
    "search where regex eval rex spath rename fillnull bin lookup sort reverse head tail dedup eventstats streamstats"
).split()


class Cell(NamedTuple):
    """A value that the user clicked on, with the path of its field."""

    path: list[str]
    value: str
    kind: str
    """Its kind: text, number, boolean, element if it may be in an array, or pattern if it is a template."""


@functools.cache
def vocabulary() -> dict[str, dict[str, dict[str, str]]]:
    """For each dialect, its commands and its functions, each with how it is written."""
    functions = {name: next(iter(each.usages()), "") for name, each in FUNCTIONS.items() if each.summary}
    commands = dict.fromkeys(_STAGES, "") | {name: each.usage for name, each in INSTRUCTIONS.items()}
    return {
        "sls": {"commands": commands, "functions": functions},
        "athena": {"commands": commands, "functions": functions},
        "splunk": {
            "commands": dict.fromkeys(COMMANDS, ""),
            "functions": dict.fromkeys(sorted({*SPLUNK_FUNCTIONS, *SPLUNK_AGGREGATES}), ""),
        },
    }


def narrowed(statement: str, dialect: str, cell: Cell, excludes: bool) -> str:
    """The statement, for just its events that have this value, or just the others."""
    statement = statement.strip().rstrip(";").rstrip() or "*"
    if is_own_pattern := cell.kind == "pattern" and not cell.path:
        cell = Cell([PATTERN_FIELD], cell.value, "text")
    if not cell.path:
        raise UsageError("path must name a field.")
    if dialect.lower() == "splunk":
        place = _end_of_splunk_events(statement) if is_own_pattern else len(statement)
        return f"{statement[:place].rstrip()} | where {_splunk_test(cell, excludes)} {statement[place:]}".rstrip()
    test, statement = _sql_test(cell, excludes), with_implied_pipe(statement)
    for part in reversed(list(split_script(statement))):
        if part.sql:
            search, sql = statement[: part.sql[0]], statement[part.sql[0] :].strip()
            return f"{search and f'{search} '}select * from ({sql}{_end_of_line(sql)}) where {test}"
        if part.pipeline and not part.defines:
            place = _end_of_events(statement, *part.pipeline) if is_own_pattern else part.pipeline[1]
            before, gap, after = statement[:place].rstrip(), " " * (place < part.pipeline[1]), statement[place:]
            statement = f"{before}{_end_of_line(before) or ' '}| where {test}{gap}{after}"
    return statement


def is_sql(statement: str, dialect: str) -> bool:
    return dialect.lower() != "splunk" and any(part.sql for part in split_script(with_implied_pipe(statement)))


def _end_of_events(statement: str, start: int, end: int) -> int:
    """The last place in a pipeline where rows still have a pattern."""
    return next((piece.start() for piece in _STATS.finditer(statement, start, end) if piece[1]), end)


def _end_of_splunk_events(statement: str) -> int:
    depth = 0
    for piece in _SPLUNK_PIECES.finditer(statement):
        depth += (piece[0] == "[") - (piece[0] == "]")
        if piece["command"] and piece.start() and not depth and piece["command"].lower() not in _SPLUNK_KEEPS_PATTERN:
            return piece.start()
    return len(statement)


def _sql_test(cell: Cell, excludes: bool) -> str:
    name, value = _name(cell.path), _text(cell.value)
    if cell.kind == "element":
        inside = f", {_text('.'.join(cell.path[1:]))}" if cell.path[1:] else ""
        return f"{'not ' if excludes else ''}contains(json_leaves({_name(cell.path[:1])}{inside}), {value})"
    if cell.kind == "pattern":
        name = f"pattern({name})"
    elif cell.kind != "text" and _EXACT_NUMBER.fullmatch(cell.value):
        return f"{name} {'is distinct from' if excludes else '='} {cell.value}"
    elif cell.kind != "text":
        name = f"cast({name} as varchar)"
    return f"({name} is null or {name} <> {value})" if excludes else f"{name} = {value}"


def _splunk_test(cell: Cell, excludes: bool) -> str:
    field = ".".join(cell.path)
    name = field if re.fullmatch(r"[A-Za-z_]\w*", field, re.ASCII) else _quoted(field, "'")
    name, value = f"pattern({name})" if cell.kind == "pattern" else name, _quoted(cell.value, '"')
    return f"isnull({name}) OR NOT {name}={value}" if excludes else f"{name}={value}"


def _end_of_line(text: str) -> str:
    """What must follow text whose last line may have a comment."""
    return "\n" if "--" in text.rpartition("\n")[2] else ""


def _name(path: list[str]) -> str:
    if path[0] in (LEVEL_FIELD, PATTERN_FIELD) and len(path) == 1:
        return path[0]
    return ".".join('"' + part.replace('"', '""') + '"' for part in path)


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def _quoted(text: str, quote: str) -> str:
    return quote + re.sub(rf"([{quote}\\])", r"\\\1", text) + quote
