"""Reads the terms in a file as people save one: with comments and quotes, or as a CSV of one column."""

from __future__ import annotations

import itertools
import re
import sys
from collections.abc import Iterator

from logscan.api.term_spellings import IPV4, refanged, visible
from logscan.common.errors import UsageError
from logscan.common.text_files import decoded_text

MAX_BYTES = 256_000_000

_LINES_AT_ONCE = 1 << 22
"""Characters, so that a file of very many short lines is refused before it has all been split."""
_SAMPLE_LINES = 20

_PLAIN = re.compile(r"""[^\s"'“‘,;|#`<]++(?<!\.)""")
_QUOTED = re.compile(r"""(?:"((?:[^"]|"")*+)"|'([^']*+)'|“([^”]*+)”|‘([^’]*+)’)[\s,;]*+(?:#.*)?""")
_COMMENT = re.compile(r"\s#++(?!\S)")
_ADDRESS = rf"(?:{IPV4}|[\da-f]*+:[\da-f]*+:[\da-f:]*+)(?:/\d++)?+"
_INDICATOR = rf"(?:{_ADDRESS}|[\da-f]{{32,}}+|(?:[\w@+-]++\.)++[a-z]{{2,}}+)"
_BULLET = r"(?:[-*•]|\d++[.)])\s++"
_REMARK = r"\s++(?:#|//|[-–—]\s|\().*"
_DECORATED = re.compile(
    rf"(?i)(?:{_BULLET})?[`<]?(?:({_INDICATOR})\.?[`>]?[,;]?(?:#.*)?|(\w++://\S+?)[`>]?[,;]?)(?:{_REMARK})?"
)
_AMONG_WORDS = re.compile(rf"(?i)(?:\d++\s++)?+(?:{_ADDRESS}|[\da-f]{{32,}}+)(?:\s.*)?|[\w.@-]++(?:,[\w.@-]++)++")
_ITEM = re.compile(rf"{_BULLET}(?P<bulleted>.+)|(?P<followed>[^,]++),")
_SEVERAL = re.compile(
    rf"""(?i)"[^"]*+"\s*+[,;|\t]|{_INDICATOR}(?: *+[,;|\t]|\s++{_INDICATOR}(?!\S))|[^\s,;|]++[,;|\t]{_INDICATOR}\Z"""
)
_DELIMITER = re.compile(r"[,;|](?! )|\t")
_SEPARATOR_HINT = re.compile(r"(?i)sep=.?")
_JSON = re.compile(r'\s*+(?:\[\s*+["{]|\{\s*+")')
_HEADING = re.compile(
    r"(?i)(?:(?:src|source|dst|dest|destination|client|remote|bad|file|ip|ipv4|ipv6|addr|address|cidr|subnet|domain"
    r"|host|fqdn|url|uri|hash|md5|sha1|sha256|user|account|email|name|id|ioc|indicator|value|term|keyword)"
    r"(?:e?s)?[ _.-]?){1,3}"
)


def name_of(path: str) -> str:
    return "the terms on standard input" if path == "-" else f"the terms file {path}"


def terms_in(path: str, notes: list[str]) -> Iterator[tuple[int, str]]:
    """Each term, after its line's number."""
    text, name = _text_of(path), name_of(path)
    if _JSON.match(text) and text.rstrip().endswith(("]", "}")):
        raise UsageError(f"Line 1 of {name} starts JSON. Put one term on each line, as `jq -r` does.")
    lines = _lines_of(text)
    first = list(itertools.islice(lines, _SAMPLE_LINES))
    is_table = path.lower().endswith((".csv", ".tsv"))
    if is_table and first and _SEPARATOR_HINT.fullmatch(first[0][1]):
        del first[0]
    if _are_rows([line for _, line in first]):
        raise _several_columns(*first[0], name)
    if len(first) > 1 and _HEADING.fullmatch(heading := first[0][1].strip('",')):
        if is_table or first[0][1].startswith('"'):
            notes.append(f"Line {first.pop(0)[0]:,} of {name}, {heading}, was taken as a heading, and is no term.")
        else:
            notes.append(
                f"Line {first[0][0]:,} of {name}, {heading}, was taken as a term. Remove it if it is a heading."
            )
    # One such line may be a phrase, but a list marks all of its items alike, or all but the last.
    has_items = len(first) > 1 and all(_ITEM.fullmatch(line) for _, line in first[:-1])
    has_doubt = False
    for number, line in itertools.chain(first, lines):
        if _PLAIN.fullmatch(line):
            yield number, line
            continue
        if has_items and (item := _ITEM.fullmatch(line)):
            line = item["bulleted"] or item["followed"]
        if (term := _term_on(line, is_table)) is None:
            raise _several_columns(number, line, name)
        if not has_doubt and term == line and _AMONG_WORDS.fullmatch(line) and re.search(r"[\s,]", line):
            has_doubt = True
            notes.append(
                f"Line {number:,} of {name} was sought as one phrase, like any others of its kind. "
                "Put one term on each line, with # before any remark."
            )
        yield number, term


def _several_columns(number: int, line: str, name: str) -> UsageError:
    delimiter = found[0] if (found := re.search(r"[,;|\t]", line)) else " "
    cut = {",": "cut -d, -f1", "\t": "cut -f1"}.get(delimiter, f"cut -d'{delimiter}' -f1")
    return UsageError(
        f"Line {number:,} of {name} has several columns. Put one term on each line, as `{cut}` does. "
        "If the line is one term, put it in double quotes."
    )


def _are_rows(lines: list[str]) -> bool:
    """Whether all the lines have the same delimiters, with no space after them as there is in a phrase."""
    cells = (_COMMENT.split(line)[0].rstrip(",; \t") for line in lines)
    shapes = {tuple(_DELIMITER.findall(re.sub(r'"[^"]*"', "x", line))) for line in cells}
    return len(lines) > 1 and len(shapes) == 1 and shapes != {()}


def _term_on(line: str, is_table: bool) -> str | None:
    """None if the line has several columns."""
    if quoted := _QUOTED.fullmatch(line):
        return quoted[quoted.lastindex or 0].replace('""', '"').strip()
    line = _COMMENT.split(line, maxsplit=1)[0].rstrip(" \t,;" if is_table else None)
    if decorated := _DECORATED.fullmatch(live := refanged(line)):
        return decorated[1] or decorated[2]
    return None if _SEVERAL.match(live) or (is_table and re.search(r"[,;\t]", line)) else line


def _text_of(path: str) -> str:
    try:
        if path == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1) if sys.stdin else b""
        else:
            with open(path, "rb") as file:
                data = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {name_of(path)}: {getattr(error, 'strerror', error)}.") from None
    if len(data) > MAX_BYTES:
        raise UsageError(f"Cannot read {name_of(path)}: it is over the limit of {MAX_BYTES // 10**6} MB.")
    return visible(decoded_text(data, name_of(path))).replace("\r\n", "\n").replace("\r", "\n")


def _lines_of(text: str) -> Iterator[tuple[int, str]]:
    """`# note` and `####` are comments, but `#channel` is a term."""
    start, number = 0, 1
    while start < len(text):
        end = text.find("\n", start + _LINES_AT_ONCE) + 1 or len(text)
        lines = list(map(str.strip, text[start:end].split("\n")))
        filled = itertools.compress(enumerate(lines, number), lines)
        yield from ((at, line) for at, line in filled if line[0] != "#" or line.lstrip("#")[:1].strip())
        start, number = end, number + len(lines) - 1
