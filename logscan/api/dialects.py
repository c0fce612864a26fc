"""Compiles a statement in the dialect that was asked for, and says so if it fits only another."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from logscan.api.options import Settings
from logscan.common.errors import StatementError, UsageError
from logscan.language import compile_statement, syntax
from logscan.language.bare_stages import first_word, with_implied_pipe
from logscan.language.division import AmbiguousDivision
from logscan.language.given import Given, compiling_with
from logscan.language.other_sql import refuse_other_sql
from logscan.language.spl import INSTRUCTIONS
from logscan.plan.index_names import IndexNames
from logscan.plan.nodes import Statement

SLS, ATHENA, SPLUNK = "sls", "athena", "splunk"

_MAX_SHOWN = 100
_SPLUNK_CHARTS = ("top", "rare", "chart", "timechart")
_HINTS = {
    ATHENA: "It does run with Athena's rules for names and numbers: use --dialect athena.",
    SPLUNK: "It does parse as Splunk's SPL: add --dialect splunk.",
    SLS: "It does parse as SQL or SLS's SPL: leave out --dialect splunk.",
}


def _with_splunk_hint(statement: Statement, text: str) -> Statement:
    """`index=main | stats count` parses in both languages, and here tests a field that events seldom have."""
    if (word := first_word(text)[0]) in _SPLUNK_CHARTS and "|" not in text:
        hint = f"Nothing matched. For Splunk's {word}, put * | before it, and add --dialect splunk."
        return dataclasses.replace(statement, notes_if_empty=(*statement.notes_if_empty, hint))
    if not (term := re.search(r"(?<![\w.])(index|sourcetype|earliest|latest)=", text.partition("|")[0])):
        return statement
    hint = f"If {term[0]} is meant as in Splunk, add --dialect splunk."
    return dataclasses.replace(statement, notes_if_empty=(*statement.notes_if_empty, hint))


def _missing_pipe_hint(text: str, dialect: str, fits: Callable[[str, str], bool]) -> str | None:
    """What to write, if the statement's search would compile as a stage."""
    word, rest = first_word(text)
    if dialect == SPLUNK:
        from logscan.language.splunk.commands import COMMANDS

        is_stage = word in COMMANDS and word != "search"
    else:
        is_stage = word in (*INSTRUCTIONS, *syntax.KEYWORD_STAGES) and with_implied_pipe(text) == text
    if not is_stage or not (lead := next((lead for lead in ("* |", "|") if fits(dialect, f"{lead} {rest}")), None)):
        return None
    shown = rest.strip() if len(rest) <= _MAX_SHOWN and "\n" not in rest.strip() else f"{word} …"
    return f"{word} was looked for as a word. As a stage, write {lead} {shown}"


def compile_in(
    options: Mapping[str, Any],
    text: str,
    settings: Settings,
    store: str | None,
    stores: Collection[str],
    indexes: IndexNames,
    given: Given,
) -> Statement:
    """`store` is the source's name, and `stores` are all that the statement may use, besides the call's own tables."""
    store, stores = None if store in indexes.tables else store, sorted({*stores, *indexes.tables})

    def compiled(dialect: str, text: str = text) -> Statement:
        if dialect != SPLUNK:
            tables = {name: "" if name == store else name for name in stores}
            with compiling_with(given):
                return compile_statement(text, settings.period, settings.reverse, tables, dialect == ATHENA)
        from logscan.api.splunk_environment import environment_of
        from logscan.language.splunk import compile_splunk

        syntax.check_size(text)
        refuse_other_sql(text, 0, stores)
        environment = environment_of(indexes, stores, options.get("lookups", ".") or None)
        environment = environment._replace(is_followed=bool(options.get("follow")), given=given)
        return compile_splunk(text, settings.period, settings.reverse, settings.reading.zone, environment)

    def fits(dialect: str, text: str = text) -> bool:
        try:
            return bool(compiled(dialect, text))
        except StatementError as error:
            return isinstance(error, AmbiguousDivision) and dialect != ATHENA

    if (dialect := str(options.get("dialect", SLS)).lower()) not in _HINTS:
        raise UsageError(f"The dialect must be {SLS}, {ATHENA} or {SPLUNK}, not {options['dialect']!r}.")
    # Any words are a search, so SQL would find nothing as one, and is no sign of the other dialect.
    is_sql = bool(re.search(r"(?im)^[ \t]*+(select|with)\s", text))
    try:
        if dialect == SPLUNK and is_sql and (fits(SLS) or fits(ATHENA)):
            raise StatementError("This is SQL. To search for its first word, put that in quotes.")
        statement = compiled(dialect)
    except StatementError as error:
        if dialect == SPLUNK:
            others = [SLS, ATHENA] if is_sql or "|" in text else []
        else:
            others = [ATHENA] if dialect == SLS else []
            others += [] if is_sql or isinstance(error, AmbiguousDivision) else [SPLUNK]
        if hint := next(iter(given.notes_on_unbound()), None) or _missing_pipe_hint(text, dialect, fits):
            error.reason = f"{error.reason} {hint}"
        elif other := next(filter(fits, others), None):
            error.reason = f"{error.reason} {_HINTS[other]}"
        error.statement = text if dialect == SPLUNK else with_implied_pipe(text)
        raise
    given.check_all_used()
    statement = dataclasses.replace(statement, notes=statement.notes + given.notes_on_unbound())
    if hint := _missing_pipe_hint(text, dialect, fits):
        return dataclasses.replace(statement, notes_if_empty=(f"Nothing matched. {hint}",))
    return statement if dialect == SPLUNK or is_sql else _with_splunk_hint(statement, text)
