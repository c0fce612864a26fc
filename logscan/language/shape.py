"""A statement without its literals, which may be secrets. Statements that differ only in those have one shape."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator

from logscan.language import syntax
from logscan.language.bare_stages import with_implied_pipe
from logscan.language.comments import IN_SEARCH
from logscan.language.script import split_script

MAX_CHARACTERS = 1000

_PIECES = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/)
    | (?P<kept>\bas\s+(?:"[^"]*")+ | \bby\s+\d\d?\b(?:\s*,\s*\d\d?\b)* | (?:[^\W\d]|@)[\w@$]*)
    | (?P<name>(?:"[^"]*")+) | (?:'[^']*')+ | \.?\d[\w.]*""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_RANGE = re.compile(r"\s+in\s*[\[(][^\[(]*\Z")


def shape_of(text: str, names: Collection[str], parameters: Collection[str] = ()) -> str:
    """The shape of a statement that compiles.

    Double quotes are often meant as text, so only these quoted names are kept.
    """

    def replacement(piece: re.Match[str]) -> str:
        is_name = piece["name"] and piece["name"][1:-1] in names
        return " " if piece["comment"] else piece[0] if piece["kept"] or is_name else "?"

    return tidied("".join(_pieces(with_implied_pipe(text), replacement, parameters)))


def tidied(shape: str) -> str:
    shape = re.sub(r"\?(?:(?: ?,| or) ?\?)+", "?", " ".join(shape.split()))
    return shape[:MAX_CHARACTERS] + "…" if len(shape) > MAX_CHARACTERS else shape


def _pieces(text: str, replacement: Callable[[re.Match[str]], str], parameters: Collection[str]) -> Iterator[str]:
    position = 0
    for search in filter(None, (part.search for part in split_script(text, (), parameters))):
        yield _PIECES.sub(replacement, text[position : search[0]])
        position = search[0]
        for token in syntax.parse(text, "search", search).tokens():
            if token.type in ("WORD", "QUOTED", "PHRASE", "VALUE", "RANGE") and token != "*":
                yield re.sub(IN_SEARCH, " ", text[position : token.start_pos])
                yield _RANGE.sub(" in [? ?]", token) if token.type == "RANGE" else "?"
                position = token.end_pos or position
        yield re.sub(IN_SEARCH, " ", text[position : search[1]])
        position = search[1]
    yield _PIECES.sub(replacement, text[position:])
