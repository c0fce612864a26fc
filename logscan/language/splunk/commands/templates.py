"""foreach, which repeats commands for each of some fields."""

from __future__ import annotations

import dataclasses
import re

from logscan.common.errors import StatementError
from logscan.functions.json import children
from logscan.functions.splunk.values import ABSENT, MANY, is_set, sql
from logscan.language.remainder import NOTHING, edited
from logscan.language.splunk.aggregates import grouped, spread
from logscan.language.splunk.commands.registry import COMMANDS, command
from logscan.language.splunk.context import Context, FirstPass
from logscan.language.splunk.cursor import QUOTED, Cursor
from logscan.language.splunk.masks import Masks
from logscan.language.splunk.remainder import glob
from logscan.language.splunk.rows import Rows
from logscan.plan.command_types import DISTRIBUTABLE
from logscan.plan.edits import renamed
from logscan.plan.nodes import Limit

MAX_REPEATS = 256

_NAMES_PASS = "foreach with a * over fields that are not known in advance"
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
    globs, found = [pattern for pattern in patterns if "*" in pattern], list[str]()
    if globs and rows.remainder is not NOTHING:
        records = context.answer_to(FirstPass(_names_in(rows, globs), _NAMES_PASS))
        if records is None:
            # Until the names are known, one made-up field has the template checked, and shows what it reads.
            rows, found = rows.where(context.standing_in()), [globs[0].replace("*", "…")]
        else:
            found = sorted(filter(None, (record["name"] for record in records)))
    fields = _fields(dataclasses.replace(rows, named={**rows.named, **dict.fromkeys(found, ABSENT)}), patterns)
    if max(len(found), len(fields) * (template[1].count("|") + 1)) > MAX_REPEATS:
        raise StatementError(
            f"foreach can make at most {MAX_REPEATS} commands, and too many fields match. Narrow its wildcard.",
            template.span(),
        )
    tokens = [cursor.options.get(option) or f"<<{token}>>" for option, token in _TOKENS.items()]
    may_be_data = globs and any(each.purpose == _NAMES_PASS for each in context.subsearches)
    for name, starred in fields.items():
        masks, parts = Masks(), ["".join(starred), *starred, "", ""]
        meanings = dict(zip(tokens, [name, *parts], strict=False))
        is_written_out = name in patterns and name not in globs
        written = _filled(template[1], meanings, masks if may_be_data and not is_written_out else None)
        try:
            rows = _applied(dataclasses.replace(context, cursor=Cursor(written, masks)), rows)
            if not masks.are_all_read:
                raise StatementError("A name from the data can be a field or a string, but not a pattern or a path.")
        except StatementError as error:
            shown, reason = masks.unmasked(written).strip()[:60], masks.unmasked(error.reason, lambda t: repr(t)[1:-1])
            raise StatementError(f"In {shown!r}: {reason}", template.span()) from None
    return rows


def _names_in(rows: Rows, globs: list[str]) -> Rows:
    """A row for each of the remainder's names that match, up to one past the limit."""
    internal = [] if any(each[0] == "_" for each in globs) else [glob("_*")]
    event = edited(edited(rows.others, list(map(glob, globs))), drop=internal).event()
    each, name = spread(rows, "name", sql("$list", "$0", children(event, keys=True), type=MANY))
    names = grouped(each.where(is_set(name)).plan, {"name": name}, {})
    return names.on(Limit(names.plan, 0, MAX_REPEATS + 1))


def _fields(rows: Rows, patterns: list[str]) -> dict[str, list[str]]:
    """Each field's name, with what the stars of its pattern matched."""
    fields: dict[str, list[str]] = {}
    for pattern in patterns:
        for name in rows.matching(pattern) if "*" in pattern else [pattern]:
            fields.setdefault(name, (renamed(name, pattern, "\0".join("*" * pattern.count("*"))) or "").split("\0"))
    return fields


def _filled(template: str, meanings: dict[str, str], masks: Masks | None) -> str:
    """The template for one field, whose token is the first. A name that may be from a log goes in behind masks."""
    field_token = next(iter(meanings))

    def filling(token: re.Match[str]) -> str:
        meaning = meanings[token[0]]
        is_number = token[0] != field_token and re.fullmatch("[0-9]*", meaning)
        return masks.mask(meaning) if masks and not is_number else meaning

    return re.sub("|".join(map(re.escape, sorted(meanings, key=len, reverse=True))), filling, template)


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
