"""The parts of Trino's SQL that the grammar lacks, so that a syntax error can name them."""

from __future__ import annotations

import re

from logscan.common.errors import StatementError

_TEXTS_AND_COMMENTS = r"""(?s)'[^']*'|"[^"]*"|--[^\n]*|/\*.*?(?:\*/|\Z)"""
_JSON_CLAUSE = (
    r"returning|passing|format\s+json|(?:with|without)\s+(?:\w+\s+){0,2}wrapper|(?:keep|omit)\s+quotes"
    r"|on\s+(?:empty|error)"
)
QUANTIFIERS = "A comparison with any, some or all is not supported. Use in (…), not in (…), any_match, min or max."
_FEATURES = {
    r"\bwith\s+recursive\b(?!\s*(?:as\b|\())": "with recursive is not supported. For a series, unnest a sequence(…).",
    r";(?=\s*+\S)": "SQL takes one query at a time. Run each by itself, or join them with union all.",
    r"\blateral\s*\(": "lateral is not supported. Use cross join unnest(…), or a subquery in the select list.",
    r"\bnatural\s+(?:(?:inner|left|right|full|outer)\s+)*join\b": "natural join is not supported. Use join … using.",
    r"[=<>]\s*(?:any|some|all)\s*\(": QUANTIFIERS,
    r"\btablesample\s+(?:bernoulli|system)\b": "tablesample is not supported. Use where random() < 0.1 for a tenth.",
    r"\bstruct\s*<(?=\s*\w+\s*:)": "Write a struct as a row, as in row(name varchar, size bigint).",
    r"(?s)\bqualify\b(?=[\s(]*+(?!from\b)\w+\s*(?:[<=]|\(.{0,200}?\bover\b))": (
        "qualify is not supported. Name the window function in a subquery, and test it outside: "
        "select * from (select *, row_number() over (…) as n from log) where n = 1."
    ),
    r"\bmatch_recognize\s*\(": "match_recognize is not supported. Window functions such as lag compare nearby rows.",
}
_JSON_ADVICE = (
    "json_value, json_query and json_exists take no clause after the path. "
    "Use json_extract_scalar or json_extract, with cast and coalesce."
)


def unsupported_feature(statement: str, start: int, position: int) -> StatementError | None:
    """The error for a feature that starts by the position at which the parser stopped."""
    code = " " * start + re.sub(_TEXTS_AND_COMMENTS, lambda found: " " * len(found[0]), statement[start:])
    for pattern, message in _FEATURES.items():
        if (found := re.search(pattern, code, re.IGNORECASE)) and found.start() <= position:
            return StatementError(message, found.span())
    clause = re.match(rf"(?i)(?:default\b[^()]*?|(?:\w+\s+){{0,2}})(?:{_JSON_CLAUSE})\b", code[position:][:200])
    if clause and re.search(r"(?i)\bjson_(?:value|query|exists)\s*\(", code[:position]):
        return StatementError(_JSON_ADVICE, (position, position + clause.end()))
    return None
