"""Comments in a search and in a statement's file. Their rules are strict, since `--force` and `/a/*/b` are terms."""

from __future__ import annotations

import re

IN_SEARCH = r"(?<!\S)--(?!\S)[^\n]*|(?<![^\s(])\/\*\s(?:(?!\*\/|\/\*\s)[\s\S])*(?:(?<=\s)\*\/|\*\/(?![^\s|;)]))"
"""It is also the terminal COMMENT in search/search.lark."""

_IN_FILE = re.compile(
    rf"""(?m)(?P<note>^[ \t]*+\#++(?!\S).*)|{IN_SEARCH}|"(?:\\.|[^"])*+"?|(?<!\w)'[^']*+'(?!\w)|```[\s\S]*?(?:```|\Z)"""
)


def without_hash_lines(text: str) -> str:
    """A file's text with each `# note` line left empty, unless it is inside quotes."""
    return _IN_FILE.sub(lambda found: "" if found["note"] else found[0], text)
