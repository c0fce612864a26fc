"""Reads the option `terms`: files with a term on each line, or the terms themselves."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from logscan.api.term_files import MAX_BYTES, name_of, terms_in
from logscan.api.term_spellings import Address, address_bounds, refanged, visible
from logscan.common.errors import UsageError
from logscan.plan.terms import TermList

MAX_TERMS = 1_000_000
MAX_TERM_CHARACTERS = 8192

_MAY_STAND_FOR_OTHERS = re.compile(r"[\[({/*\xa0]|\.\d{1,3} ?- ?\d")
_WILDCARD = re.compile(r"\*\.\w|[\d.]++\*")


def term_list(terms: object, may_read_files: bool, is_stdin_taken: bool) -> tuple[TermList, tuple[str, ...]]:
    """The list, and notes on how it was read. Among a list's items, a string is a term and a path is a file."""
    if isinstance(terms, bytes) or not isinstance(terms, Iterable | os.PathLike):
        raise UsageError(f"terms must be a file's path or a list of strings, not {type(terms).__name__}.")
    found, is_one_file = _Terms(), isinstance(terms, str | os.PathLike)
    paths: list[str] = []
    for number, item in enumerate([terms] if isinstance(terms, str | os.PathLike) else terms, 1):
        if not (is_one_file or isinstance(item, os.PathLike)):
            found.add(_stripped(item), "Item {:,} of {}", number, "the list of terms")
        elif not may_read_files:
            raise UsageError("This session reads no files. Give the terms as a list.")
        elif (path := os.fspath(item)) == "-" and is_stdin_taken:
            raise UsageError("Standard input cannot be both a source and the terms.")
        elif path not in paths:
            paths.append(path)
            found.add_file(path)
    return found.checked(name_of(paths[0]) if len(paths) == 1 else "the list of terms"), tuple(found.notes)


def _stripped(term: object) -> str:
    if not isinstance(term, str):
        raise UsageError(f"A term must be a string, not {type(term).__name__}.")
    if "\n" in (term := term.strip()):
        raise UsageError("A term cannot have a line break in it.")
    return term


class _Terms:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self._distinct: dict[str, None] = {}
        self._as_written: dict[str, None] = {}
        """Defanged terms, which a log of mail or alerts may have in that form too."""
        self._addresses = 0
        self._has_wildcard = False

    def add_file(self, path: str) -> None:
        name, number = name_of(path), 0
        for number, term in terms_in(path, self.notes):
            self.add(term, "Line {:,} of {}", number, name)
        if not number:
            self.notes.append(f"There are no terms in {name}.")

    def add(self, term: str, place: str, number: int, name: str) -> None:
        """`place` is a format for the number and name, which is filled only for a message."""
        if not (term := visible(term).strip()):
            return
        if len(term) > MAX_TERM_CHARACTERS:
            raise UsageError(
                f"{place.format(number, name)} has over {MAX_TERM_CHARACTERS:,} characters. Put one term on each line."
            )
        if _MAY_STAND_FOR_OTHERS.search(term):
            self._add_meaning(term, place.format(number, name))
        else:
            self._distinct[term] = None
        if len(self._distinct) > MAX_TERMS:
            raise UsageError(f"There are over {MAX_TERMS:,} terms, which is the limit.")

    def _add_meaning(self, term: str, place: str) -> None:
        if term in self._as_written:
            return
        live = refanged(term)
        if bounds := address_bounds(live):
            self._add_addresses(*bounds, f"{place}, {live},")
            self._as_written[term] = None
            return
        self._distinct[live] = None
        if live != term:
            self._as_written[term] = None
        if not self._has_wildcard and _WILDCARD.match(live):
            self._has_wildcard = True
            self.notes.append(
                f"{place} has a *, which is no wildcard in a list. Write a domain without it, and a prefix as a subnet."
            )

    def _add_addresses(self, first: Address, last: Address, subject: str) -> None:
        count = int(last) - int(first) + 1
        self._addresses += count
        cure = "Search for it by its field, as in ip:10.0.0.0/8."
        if first.version == 6 and count > 1:
            raise UsageError(f"{subject} is an IPv6 subnet, which a list cannot hold. {cure}")
        if self._addresses > MAX_TERMS:
            raise UsageError(f"{subject} is a subnet that takes the list over {MAX_TERMS:,} addresses. {cure}")
        self._distinct.update((str(first + step), None) for step in range(count))

    def checked(self, name: str) -> TermList:
        if not self._distinct:
            raise UsageError(f"There are no terms in {name}.")
        try:
            found = TermList.of(self._distinct | self._as_written)
        except UnicodeEncodeError:
            raise UsageError(f"A term in {name} is not valid Unicode.") from None
        if b"\0" in found.lines:
            raise UsageError(f"There is a NUL in {name}, which no term can hold.")
        if len(found.lines) > MAX_BYTES:
            raise UsageError(f"The terms are over the limit of {MAX_BYTES // 10**6} MB.")
        return found
