"""What Splunk's `index` is for each of a statement's sources."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from logscan.plan.edits import Pattern

MAIN = "main"


@dataclass(frozen=True)
class IndexNames:
    OWN: ClassVar[str] = "log"
    OR: ClassVar[str] = " or "

    stores: tuple[str | None, ...] = (None,)
    """For each of the query's own sources, its name if it is a store."""
    tables: tuple[str, ...] = ()
    """For each source after those, the name that the call gave it."""

    @property
    def names(self) -> list[str]:
        """The index of each source, by its number."""
        return [*(store or MAIN for store in self.stores), *self.tables]

    def matching(self, patterns: Sequence[str]) -> list[int]:
        """The numbers of the sources that `index=` selects. The query's own are `main` too, unless a table is."""
        wanted = [Pattern(pattern, "wildcard") for pattern in patterns]
        is_main = MAIN not in self.tables and any(pattern.matches(MAIN) for pattern in wanted)
        return [
            number
            for number, name in enumerate(self.names)
            if any(pattern.matches(name) for pattern in wanted) or (is_main and number < len(self.stores))
        ]

    def table_for(self, needs: Sequence[Sequence[str]]) -> str:
        """The table to scan for events whose index is one of each of these. `*` alone asks for no table."""
        chosen = [set(self.matching(patterns)) for patterns in needs if any(each.strip("*") for each in patterns)]
        numbers = sorted(set.intersection(*chosen)) if chosen else []
        tables = dict.fromkeys(self.OWN if number < len(self.stores) else self.names[number] for number in numbers)
        return "" if tables.keys() <= {self.OWN} else self.OR.join(tables)
