"""What a detector is given, and what it gives."""

from __future__ import annotations

import io
import itertools
import re
import string
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from logscan.common.line_layout import LineLayout
from logscan.scanner import _kernel
from logscan.scanner.layouts.fit import kernel_layout

HEAD_BYTES = 64 * 1024
_SAMPLE_LINES = 40
_SPACES = frozenset(string.whitespace.encode())


class Format(NamedTuple):
    """How an object is read: a name for users, and the particulars that the kernel needs."""

    name: str
    reader: str
    columns: tuple[str, ...] = ()
    time_column: str = ""
    delimiter: str = ""
    skipped_lines: int = 0
    is_array: bool = False
    envelopes: tuple[str, ...] = ()
    """Outermost first. With any, the reader and its particulars are their payload's."""
    strays: tuple[Format, ...] = ()
    """How to read the lines of other formats among text."""
    layout: LineLayout | None = None

    @property
    def has_one_line_events(self) -> bool:
        """Whether each line stands alone, so that reading can start at any."""
        if self.layout and not self.envelopes:
            return self.layout.extends in ("text", "combined")
        return not self.envelopes and self.reader in ("lines", "access", "logfmt", "cef")

    @property
    def can_restart(self) -> bool:
        """Whether reading can start at any line that starts an event."""
        if self.envelopes:
            return self.envelopes[0] != "cloudwatch"
        return self.has_one_line_events or self.reader in ("timed", "layout")

    @property
    def can_hold_text(self) -> bool:
        """Whether lines of text may run on, so that those of other formats must be told from them."""
        return bool(self.envelopes) or (self.can_restart and not self.has_one_line_events)

    def kernel_spec(self) -> _kernel.FormatSpec:
        spec = _kernel.FormatSpec(
            self.reader, self.columns, self.time_column, self.delimiter, self.skipped_lines, self.is_array
        )
        spec.envelopes = self.envelopes
        spec.strays = [stray.kernel_spec() for stray in self.strays]
        if self.layout:
            spec.set_layout(kernel_layout(self.layout))
        return spec


kernel_spec_of = lru_cache(maxsize=256)(Format.kernel_spec)


@dataclass
class Head:
    """The start of an object, from which its format is detected. It is never changed."""

    data: bytes
    """The first raw bytes, up to HEAD_BYTES, with no byte order mark."""
    key: str
    time_format: str = ""
    layouts: tuple[LineLayout, ...] = ()
    """The user's own, which are tried first."""

    def __post_init__(self) -> None:
        self.start = self.data.lstrip()
        self.verdicts: dict[object, bool] = {}
        """The answers to tests that several detectors share."""

    def without_codes(self) -> Head:
        """The head as readers see it, with no colour codes or runs of NULs."""
        plain = _kernel.without_codes(self.data)
        if len(plain) < HEAD_BYTES <= len(self.data) and b"\n" in plain:
            plain = plain[: plain.rfind(b"\n") + 1]  # Its size no longer shows that its last line is cut.
        return self if plain == self.data else replace(self, data=plain)

    @cached_property
    def lines(self) -> list[bytes]:
        """The first few lines that are not blank. The last may be cut only if it is the only one."""
        whole = self.data if len(self.data) < HEAD_BYTES else self.data[: self.data.rfind(b"\n")]
        # This splits off only as many as are taken, and finds their ends faster than `split` does.
        found = itertools.islice(itertools.filterfalse(bytes.isspace, io.BytesIO(whole)), _SAMPLE_LINES)
        return [line.rstrip(b"\r\n") for line in found] or [self.start]

    @cached_property
    def initials(self) -> set[int]:
        """The bytes that the lines start with, which rule out some formats at a glance."""
        return {line[0] for line in self.lines if line}

    @cached_property
    def has_brackets(self) -> bool:
        return ord("[") in self.data

    @cached_property
    def _halves(self) -> tuple[list[bytes], list[bytes]]:
        lines = self.lines
        if self.initials & _SPACES:
            lines = [line for line in lines if not line[:1].isspace()] or lines
        return lines[: len(lines) // 2 + 1], lines[len(lines) // 2 + 1 :]

    @cached_property
    def comments(self) -> list[bytes]:
        return [line for line in self.lines if line[:1] == b"#"] if ord("#") in self.initials else []

    @cached_property
    def lines_for_layouts(self) -> list[bytes]:
        """The lines, and later whole ones that start in the first column, however long a stack trace is before them."""
        unindented = (match[1].rstrip(b"\r") for match in re.finditer(rb"^(\S.*)\n", self.data, re.MULTILINE))
        known = sum(not line[:1].isspace() for line in self.lines)
        return self.lines + list(itertools.islice(unindented, known, _SAMPLE_LINES))

    @cached_property
    def first_object(self) -> bytes:
        return _kernel.first_object(self.data)

    def mostly(self, pattern: re.Pattern[bytes]) -> bool:
        """Whether half the lines match. A title, a stack trace or a stray line does not change the format."""
        if (verdict := self.verdicts.get(pattern.pattern)) is None:
            verdict = self.verdicts[pattern.pattern] = self.half_pass(
                lambda lines: len([*filter(pattern.match, lines)])
            )
        return verdict

    def half_pass(self, count_passing: Callable[[list[bytes]], int]) -> bool:
        """The same for any test. A little over half the lines settle it, if they agree."""
        first, rest = self._halves
        if 0 < (count := count_passing(first)) < len(first):
            count += count_passing(rest)
        return 2 * count >= len(first) + len(rest)


Detector = Callable[[Head, bool], Format | None]
"""Gives a head's format if it is of this kind. With the flag, the user chose the kind, and there must be a result."""
