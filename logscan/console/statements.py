"""Help with writing a statement: the words of each dialect, and adding a filter."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from logscan.functions import FUNCTIONS
from logscan.functions.splunk.scalars import FUNCTIONS as SPLUNK_FUNCTIONS
from logscan.language.script import split_script
from logscan.language.spl import INSTRUCTIONS
from logscan.language.splunk.aggregates import NAMES as SPLUNK_AGGREGATES
from logscan.language.splunk.commands import COMMANDS

_STAGES = ("where", "extend", "project", "project-away", "project-rename", "stats", "sort", "limit", "select")
_EXACT_NUMBER = re.compile(r"-?\d{1,15}|-?(?=.{,16}\Z)\d+\.\d+")


class Cell(NamedTuple):
    """A value that the user clicked on, with the path of its field."""

    path: list[str]
    value: str
    is_text: bool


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
    field, value = ".".join(cell.path), cell.value
    if dialect == "splunk":
        name = field if re.fullmatch(r"[A-Za-z_]\w*", field, re.ASCII) else f"'{field}'"
        test = f"{name}={_quoted(value)}"
        return f"{statement} | where " + (f"isnull({name}) OR NOT {test}" if excludes else test)
    name = ".".join('"' + part.replace('"', '""') + '"' for part in cell.path)
    if not cell.is_text and _EXACT_NUMBER.fullmatch(value):
        test = f"{name} {'is distinct from' if excludes else '='} {value}"
    else:
        if not cell.is_text:
            name = f"cast({name} as varchar)"
        value = "'" + value.replace("'", "''") + "'"
        test = f"({name} is null or {name} <> {value})" if excludes else f"{name} = {value}"
    *_, last = split_script(statement)
    end_of_line = "\n" if "--" in statement.rpartition("\n")[2] else " "
    if last.sql:
        search, sql = statement[: last.sql[0]], statement[last.sql[0] :].strip()
        if search:
            search += " "
        return f"{search}select * from ({sql}{end_of_line.strip(' ')}) where {test}"
    return f"{statement}{end_of_line}| where {test}"


def _quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'
