"""What a run notices and cannot count: notes for the user, and what the events looked like."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pyarrow as pa

MAX_SAMPLES = 16
MAX_FIRST_VALUES = 100
INSIDE_ARRAY = "[]"
"""Among the kernel's spellings of a name, it says that an event had the name only inside an array."""

Sample = Callable[[], "pa.Array"]
"""Gives some whole events, whatever the query's filters. It is called only for a note on a name."""


def inside_array(name: str) -> str:
    """The key in `Findings.spellings` that is there if an event had the name only inside an array."""
    return f"{INSIDE_ARRAY}.{name}"


class Findings(NamedTuple):
    """Diagnostics at one moment, as plain data. Samples are left out."""

    notes: Sequence[str]
    spellings: Mapping[str, frozenset[str]]
    """The spellings that the events had of each name, as the statement wrote it."""
    first_formats: frozenset[str]
    """The formats that events were first read in, as far as is known."""


class Diagnostics:
    """Gathers one run's notes, spellings and samples. All its threads share it."""

    def __init__(self, parent: Diagnostics | None = None) -> None:
        """One table of several has its own, which also tells the run's."""
        self._parent = parent
        self._notes: dict[str, None] = {}
        self._spellings: dict[str, frozenset[str]] = {}
        self._first_formats: set[str] = set()
        self._samples: list[Sample] = []
        self._sampled_formats: set[str] = set()
        self.first_values: dict[str, pa.ChunkedArray | pa.Array] = {}
        """Some text of each field that a cache or an index gave, since those have no sample of events."""
        self._lock = threading.Lock()

    @property
    def samples(self) -> list[Sample]:
        return self._samples.copy()

    def note(self, text: str) -> None:
        with self._lock:
            self._notes[text] = None
        if self._parent:
            self._parent.note(text)

    def note_hidden(self, folder_fields: Iterable[str]) -> None:
        for name in sorted(folder_fields):
            self.note(
                f"{name} is taken from the folders' names, and some events have another value of their own. "
                "It is still in their __line__."
            )

    def met_spellings(self, name: str, spellings: Iterable[str]) -> None:
        """Adds spellings of a name. With none, it says only that the name was looked for."""
        found = frozenset(spellings)
        if self._parent:
            self._parent.met_spellings(name, found)
        with self._lock:
            if INSIDE_ARRAY in found and "." in name:
                self._spellings[inside_array(name)], found = frozenset([name]), found - {INSIDE_ARRAY}
            self._spellings[name] = self._spellings.get(name, frozenset()) | found

    def met_formats(self, formats: Collection[str]) -> None:
        with self._lock:
            self._first_formats.update(formats)
        if self._parent:
            self._parent.met_formats(formats)

    def offer_sample(self, sample: Sample, format: str = "") -> None:
        """The first few are kept, and the first of each format."""
        with self._lock:
            if len(self._samples) < MAX_SAMPLES or format not in self._sampled_formats:
                self._samples.append(sample)
                self._sampled_formats.add(format)
        if self._parent:
            self._parent.offer_sample(sample, format)

    def offer_values(self, name: str, texts: pa.ChunkedArray | pa.Array) -> None:
        if name not in self.first_values and texts.null_count < len(texts):
            self.first_values[name] = texts.drop_null().slice(0, MAX_FIRST_VALUES)
        if self._parent:
            self._parent.offer_values(name, texts)

    def findings(self) -> Findings:
        with self._lock:
            return Findings(list(self._notes), dict(self._spellings), frozenset(self._first_formats))

    def absorb(self, findings: Findings) -> None:
        for text in findings.notes:
            self.note(text)
        for name, spellings in findings.spellings.items():
            self.met_spellings(name, spellings)
        self.met_formats(findings.first_formats)
