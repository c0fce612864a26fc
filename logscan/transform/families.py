"""Groups the names that one log may have in turn, so that one shard sees them all."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from logscan.catalog.lineage import without_number
from logscan.scanner.storage import LogObject, Store
from logscan.transform.state import ShardLog


class Families:
    """`app-2026-01-02.log.gz` and `old/app.log.1` join `app.log`, if there has been one. A name keeps its family."""

    def __init__(self, logs: Iterable[ShardLog]) -> None:
        self._by_name: dict[str, str] = {}
        self._by_stem: dict[str, str] = {}
        for family, marks in (pair for log in logs for pair in log.marks.items()):
            for mark in marks:
                self._add(f"{family.partition(' ')[0]} {mark.url}", family)

    def of(self, objects: Iterable[LogObject], store: Store) -> list[tuple[str, LogObject]]:
        named = [(f"{store.endpoint} {found.url}", found) for found in objects]
        for name in sorted((name for name, _ in named if name not in self._by_name), key=len):
            stems = (self._by_stem[stem] for stem in _shorter_stems(name) if stem in self._by_stem)
            self._add(name, next(stems, without_number(name)))
        return [(self._by_name[name], found) for name, found in named]

    def _add(self, name: str, family: str) -> None:
        self._by_name[name] = family
        self._by_stem.setdefault(re.sub(r"\.[A-Za-z]{1,5}\Z", "", without_number(name)), family)


def _shorter_stems(name: str) -> Iterator[str]:
    """Longest first. A name with a rotation's number may have come from the folder above."""
    folder, _, base = name.rpartition("/")
    ends = [found.start() for found in re.finditer(r"[._-]|\Z", base) if found.start()][::-1]
    yield from (f"{folder}/{base[:end]}" for end in ends)
    yield from (f"{folder.rpartition('/')[0]}/{base[:end]}" for end in ends if re.search(r"\d", base))
