"""foreach, which repeats commands for each of some fields."""

from __future__ import annotations

import dataclasses
import re

from logscan.common.errors import StatementError
from logscan.language.remainder import NOTHING
from logscan.language.splunk.commands.registry import COMMANDS, command
from logscan.language.splunk.context import Context
from logscan.language.splunk.cursor import QUOTED, Cursor
from logscan.language.splunk.rows import Rows
from logscan.plan.command_types import DISTRIBUTABLE
from logscan.plan.edits import renamed

MAX_REPEATS = 256

_TEMPLATE = rf"""\[((?:{QUOTED}|[^\[\]"])*+)\]"""
_TOKENS = {"fieldstr": "FIELD", "matchstr": "MATCHSTR", **{f"matchseg{n}": f"MATCHSEG{n}" for n in (1, 2, 3)}}


@command("foreach", DISTRIBUTABLE, f"mode {' '.join(_TOKENS)}")
def _foreach(context: Context, rows: Rows) -> Rows:
    cursor = context.cursor
    if not (patterns := cursor.names()):
        raise cursor.unexpected("a field's name")
    if cursor.options.get("mode", "multifield").lower() != "multifield":
        raise StatementError("foreach has only mode=multifield. For a field's values, use mvmap.")
    if not (template := cursor.literal(_TEMPLATE)):
        raise cursor.unexpected("commands in square brackets, with no brackets inside")
    fields: dict[str, list[str]] = {}
    for pattern in patterns:
        if "*" in pattern and rows.remainder is not NOTHING:
            raise StatementError("foreach takes a * only where the fields are known. List them in a table before it.")
        for name in rows.matching(pattern) if "*" in pattern else [pattern]:
            fields.setdefault(name, (renamed(name, pattern, "\0".join("*" * pattern.count("*"))) or "").split("\0"))
    if len(fields) * (template[1].count("|") + 1) > MAX_REPEATS:
        raise StatementError(f"foreach can make at most {MAX_REPEATS} commands.")
    tokens = [cursor.options.get(option) or f"<<{token}>>" for option, token in _TOKENS.items()]
    for name, starred in fields.items():
        written = _filled(template[1], dict(zip(tokens, [name, "".join(starred), *starred, "", ""], strict=False)))
        try:
            rows = _applied(dataclasses.replace(context, cursor=Cursor(written)), rows)
        except StatementError as error:
            raise StatementError(f"In {written.strip()[:60]!r}: {error.reason}", template.span()) from None
    return rows


def _filled(template: str, meanings: dict[str, str]) -> str:
    """Only names that the statement itself wrote go into the text, never those from a log."""
    longest_first = sorted(meanings, key=len, reverse=True)
    return re.sub("|".join(map(re.escape, longest_first)), lambda token: meanings[token[0]], template)


def _applied(context: Context, rows: Rows) -> Rows:
    cursor = context.cursor
    cursor.take(r"\|")
    while True:
        name = cursor.expect(r"[A-Za-z]\w*", "a command")[0].lower()
        if not (found := COMMANDS.get(name)) or found.type != DISTRIBUTABLE:
            raise StatementError(f"foreach repeats streaming commands such as eval, not {name}.")
        with cursor.command(found.options):
            rows = found.apply(context, rows)
        if not cursor.take(r"\|"):
            cursor.expect(r"\Z", "| or the end of the commands")
            return rows
