"""What to write in place of a search that found nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lark import Token

from logscan.language.given import PLACEHOLDER
from logscan.language.search import subnets
from logscan.language.search.quoting import key_of, matches_whole_value, split_comparison, term_of, unquoted, value_of
from logscan.language.syntax import Node

MAX_NOTES = 3
_MAX_TERM_CHARACTERS = 200

_RANGE = re.compile(r"([\[{])(\S+) (?:TO )?(\S+)([\]}])", re.IGNORECASE)
_REGEX_SIGNS = re.compile(r"\.[*+]|\\[dswb.]|^\^|.\$\Z|\[\w-\w")
_OPERATORS = {"&&": "and", "&": "and", "||": "or", "!": "not", "-": "not"}


def advice_on(search: Node) -> list[str]:
    """Notes on why a search may have found nothing.

    Another tool's syntax is the likelier cause, so a term that is merely strict is named only if there is none.
    """
    terms = [term for node in search.children for term in _required_terms(node, None)]
    terms = [(key, operator, token) for key, operator, token in terms if len(token) <= _MAX_TERM_CHARACTERS]
    if any(PLACEHOLDER.fullmatch(token) for _, _, token in terms):
        return []  # The missing parameter has a note of its own.
    foreign = [*_sql_clauses(terms), *_ranges(terms), *filter(None, (_other_syntax(*term) for term in terms))]
    notes = foreign or filter(None, (_looser(*term) for term in terms))
    return list(dict.fromkeys(notes))[:MAX_NOTES]


def _required_terms(node: Node, key: str | None) -> Iterator[tuple[str | None, str, Token]]:
    """The key, operator and value of each required term. One under `not` is no cause of finding nothing."""
    match node:
        case Node("disjunction" | "conjunction", operands):
            for operand in operands:
                yield from _required_terms(operand, key)
        case Node("keyed", [name, operand]):
            yield from _required_terms(operand, key_of(name))
        case Node("comparison", [compared, value]):
            yield *split_comparison(compared), value
        case Node("term", [token]):
            yield key, ":" if key else "", token


def _sql_clauses(terms: list[tuple[str | None, str, Token]]) -> Iterator[str]:
    """Advice on `where a=1` and `a in (x, y)`, which are read as so many words."""
    words = ["" if key else token.lower() for key, _, token in terms]
    if words[:1] == ["where"] and len(words) > 1:
        yield "where was looked for as a word. As a filter, write * | where …."
    elif words[:2] == ["from", "log"]:
        yield "from was looked for as a word. A query starts with select."
    for at, word in enumerate(words[1:], 1):
        if word == "in" and any(later.endswith(",") or later.startswith("'") for later in words[at + 1 :]):
            yield "in was looked for as a word. For one of several values, write key=a or key=b."
        elif word in ("like", "contains") and at + 1 < len(words):
            yield f"{word} was looked for as a word. For a part of a value, write key=*part*."
        elif word == "is" and words[at + 1 : at + 2] == ["null"]:
            yield "is was looked for as a word. For a field that is present write key:*, and else not key:*."


def _ranges(terms: list[tuple[str | None, str, Token]]) -> Iterator[str]:
    """Advice on `key:[1 TO 5]`, which is read as three terms."""
    for at, (key, _, _) in enumerate(terms):
        for count in (2, 3) if key else ():
            if found := _RANGE.fullmatch(" ".join(token for _, _, token in terms[at : at + count])):
                opener, low, high, closer = found.groups()
                yield f"For a range, write {_range(key, opener == '[', low, high, closer == ']')}."


def _range(key: str | None, has_low: bool, low: str, high: str, has_high: bool) -> str:
    above, below = ">=" if has_low else ">", "<=" if has_high else "<"
    if not re.fullmatch(r"[-+\d.*]+", low + high):
        return f"| where {key} {above} '{low}' and {key} {below} '{high}'"
    if high == "*":
        return f"{key} {above} {low}"
    if low == "*":
        return f"{key} {below} {high}"
    return f"{key} in {'[' if has_low else '('}{low} {high}{']' if has_high else ')'}"


def _other_syntax(key: str | None, operator: str, token: Token) -> str | None:
    written, is_quoted = term_of(token)
    keyed = f"{key or ''}{operator}"
    whole = keyed + token
    if written in _OPERATORS and not (key or is_quoted):
        return f"{written} was looked for as text. As an operator, write {_OPERATORS[written]}."
    if re.match(r'[-!][^\W\d]|![\d"]', whole):
        return f"{whole[0]} excludes nothing. To leave something out, write not {whole[1:]}."
    if re.match(r"\+[^\W\d]", whole):
        return f"Every term is required, with no +. Write {whole[1:]}."
    if is_quoted:
        return None
    if not key and (written == "#" or re.fullmatch(r"--|/\*[^/]*(\*/)?", written)):
        return f"{written} was looked for as text. A comment is -- note, or /* note */, with those spaces."
    if not key and (unlike := re.fullmatch(r"([\w.]+)!~(.*)", written)):
        literal = unlike[2].replace("'", "''") or "…"
        return f"A search has no regular expressions. Write * | where not regexp_like({unlike[1]}, '{literal}')."
    if key == "_exists_":
        return f"To require a field, write {written}:*."
    if pattern := _regex_in(written, operator):
        literal = pattern.replace("'", "''")
        return f"A search has no regular expressions. Write * | where regexp_like({key or '__line__'}, '{literal}')."
    if hundreds := re.fullmatch(r"([1-5])xx", written, re.IGNORECASE):
        bounds = f"in [{hundreds[1]}00 {hundreds[1]}99]"
        if key:
            return f"x is no wildcard. Write {key} {bounds}."
        return f"x is no wildcard. Write {hundreds[1]}??, or name the field, as in status {bounds}."
    if key and (ends := re.fullmatch(r"(-?\d+(?:\.\d+)?)\.\.(-?\d+(?:\.\d+)?)", written)):
        return f"For a range, write {_range(key, True, ends[1], ends[2], True)}."
    if re.fullmatch(r"%[^%]+%|[^%]*[^%\d]%", written):
        return f"% is no wildcard. Write {keyed}{written.replace('%', '*')}."
    if fuzzy := re.fullmatch(r"(\w+)~\d?", written):
        return f"A search has no fuzzy matching. Use wildcards, as in {keyed}{fuzzy[1]}*."
    return None


def _regex_in(written: str, operator: str) -> str | None:
    if slashed := re.fullmatch(r"/(.+)/(i?)", written):
        return f"(?i){slashed[1]}" if slashed[2] else slashed[1]
    if operator == "=" and written.startswith("~"):
        return written[1:] or "…"
    is_address = re.fullmatch(r"[\d.*]+", written)
    return written if _REGEX_SIGNS.search(written) and not is_address else None


def _looser(key: str | None, operator: str, token: Token) -> str | None:
    written, is_quoted = value_of(token)
    if subnets.is_subnet(written, is_quoted=True):
        return None if key else f"A subnet needs its field, as in ip:{written}."
    if key is None:
        is_prefix = re.fullmatch(r"\d+\.\d+(\.\d+)?\.|\d+\.\d+\.\d+", written)
        return (
            f"A dot between digits splits nothing. For a prefix, write {written.rstrip('.')}.*" if is_prefix else None
        )
    if operator not in (":", "=") or not written.strip("*") or unquoted(key).lower().startswith("__time"):
        return None
    if is_quoted and "*" in written:
        return f"In quotes, * is no wildcard. Write {key}{operator}{_unquotable(written)}."
    if written.startswith("*") and written.endswith("*"):
        return None
    if operator == "=" or matches_whole_value(key):
        if re.fullmatch(r"[-+\d.]+", written) and written.count(".") < 2:
            return None
        inside = _unquotable(written.strip("*"))
        return f"{key}{operator}{token} compares the whole value. For a part of it, write {key}{operator}*{inside}*."
    parts = [f"*{_unquotable(part.strip('*'))}*" for part in written.split()]
    if not parts:
        return None
    inside = parts[0] if len(parts) == 1 else f"({' '.join(parts)})"
    return f"{key}:{token} matches whole tokens. For a part of one, write {key}:{inside}."


def _unquotable(written: str) -> str:
    """The text with a wildcard for each character that would need quotes."""
    return re.sub(r'[\s()"|;]+', "*", written)
