"""Finds the parts of a statement: its search, and the SQL or SPL after it. Each part has a grammar of its own."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from logscan.common.errors import Span, StatementError
from logscan.language.comments import IN_SEARCH
from logscan.language.other_sql import refuse_other_sql

_SPACE = r"(?:\s|--[^\n]*|/\*.*?\*/)*+"
_SQL_START = re.compile(
    rf"""{_SPACE}(?:\({_SPACE})*+
    (?:select(?=[\s(*"'-]|\Z)(?!\s*[:=|]) | with\s+(?:\w+|"[^"]*")\s*(?:\(|as\s*\()
     | with\s+recursive\s | values\s*[(\d'])""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_SET_SESSION = re.compile(rf"{_SPACE}set\s+session\s+(\w+)\s*=\s*'?(\w+)'?\s*;", re.IGNORECASE | re.DOTALL)
# These choose how SLS runs a query, and never its rows.
_HINT = re.compile(
    r"parallel_sql|enable_remote_functions|hash_partition_count|join_distribution_type|(?:presto_)?velox_\w+", re.I
)
_LET = re.compile(r"\.let\s+([A-Za-z]\w*)\s*=", re.IGNORECASE)
_DATASET = re.compile(rf"\s*\$([A-Za-z]\w*){_SPACE}(?=[|;]|\Z)", re.DOTALL)
_LEADING_SPACE = re.compile(_SPACE, re.DOTALL)
# A single quote in a search is an ordinary character, unless a pair of them plainly encloses something.
_SEARCH = re.compile(
    rf"""(?:{IN_SEARCH}
    | "(?:\\.|[^"\\])*" | (?<![^\s:=(])'[^'\n]*'(?![^\s|;)]) | \|\| | ;(?![\s.$*]|\Z) | [^|;])*+""",
    re.DOTALL | re.VERBOSE,
)
_LINE_OF_SQL = re.compile(
    rf"""{IN_SEARCH} | "(?:\\.|[^"\\])*+" | \n[ \t]*+(?P<word>select(?=\s++[^\s:=|]) | with(?=\s++\w++\s++as\s*+\())""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_PIPELINE = re.compile(r"""(?:'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|[^;])*+""", re.DOTALL)
_MISSPELT_SELECT = re.compile(
    r"\s*(elect|slect|seect|selct|selet|selec|eslect|sleect|seelct|selcet|seletc|sellect|seleect)\s+\S", re.I
)


@dataclass(frozen=True)
class Part:
    """One statement of a script. Spans are in the whole text."""

    defines: str | None = None
    dataset: Span | None = None
    """The `$name` that it starts from, if it does not start from a search."""
    search: Span | None = None
    pipeline: Span | None = None
    sql: Span | None = None
    forces_scan: bool = False


def split_script(text: str, stores: Collection[str] = (), parameters: Collection[str] = ()) -> Iterator[Part]:
    """The statements of a script. `stores` are the names of the tables besides `log`."""
    if typo := _MISSPELT_SELECT.match(text):
        raise StatementError(
            f'Unexpected {typo[1]}. Did you mean select? To search for it, write "{typo[1]}".', typo.span(1)
        )
    if part := _sql_at(text, 0):
        yield part
        return
    position = 0
    while True:
        after_comments = _end(_LEADING_SPACE, text, position)
        # In a search `--force` is a term, so SQL's looser comments are skipped only where a script goes on.
        if position or text.startswith((".let", "*", "$"), after_comments):
            position = after_comments
        if position and position >= len(text):
            return
        refuse_other_sql(text, position, stores)
        let = _LET.match(text, position)
        if not let and text.startswith(".let ", position):
            raise StatementError("Write: .let name = search | stage | …;", (position, position + 4))
        if let and let[1] in parameters:
            raise StatementError(f"{let[1]} cannot name both a dataset and a parameter.", let.span(1))
        start = let.end() if let else position
        if (dataset := _DATASET.match(text, start)) and dataset[1] in parameters:
            dataset = None
        pipe = dataset.end() if dataset else _end(_SEARCH, text, start)
        search = None if dataset else (start, pipe)
        if search:
            _refuse_sql_below(text, search)
        if text.startswith("|", pipe) and (part := _sql_at(text, pipe + 1, search)):
            assert part.sql
            if let or dataset or (position != _end(_LEADING_SPACE, text, 0) and position):
                raise StatementError("SQL cannot be part of an SPL script.", (part.sql[0], part.sql[0] + 1))
            yield part
            return
        if text.startswith("|", pipe):
            refuse_other_sql(text, pipe + 1, stores)
        end = _end(_PIPELINE, text, pipe)
        yield Part(let[1] if let else None, dataset.span(1) if dataset else None, search, (pipe, end))
        position = end + 1


def _refuse_sql_below(text: str, search: Span) -> None:
    """Under a title or another language's comment, SQL would be so many words to search for."""
    for found in _LINE_OF_SQL.finditer(text, *search):
        if word := found["word"]:
            raise StatementError(
                f"The text above this {word} makes it a search for words. Remove that text, or start its lines "
                f'with `-- `. If it is a search, put | before {word}; or to look for the word, write "{word}".',
                found.span("word"),
            )


def forces_scan(name: str, value: str, place: Span | None = None) -> bool:
    """Whether a session setting is mode=scan. It refuses any other but a hint, as that could change the rows."""
    if (name.lower(), value.lower()) == ("mode", "scan"):
        return True
    if not _HINT.fullmatch(name):
        raise StatementError("The only session setting is mode=scan, besides hints such as parallel_sql=true.", place)
    return False


def _end(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, min(position, len(text)))
    assert match, "these patterns match the empty text"
    return match.end()


def _sql_at(text: str, position: int, search: Span | None = None) -> Part | None:
    start, is_scan = position, False
    while setting := _SET_SESSION.match(text, position):
        is_scan |= forces_scan(setting[1], setting[2], (setting.start(1), setting.end(2)))
        position = setting.end()
    if position > start:
        refuse_other_sql(text, position)
    elif not _SQL_START.match(text, position):
        return None
    return Part(search=search, sql=(position, len(text)), forces_scan=is_scan)
