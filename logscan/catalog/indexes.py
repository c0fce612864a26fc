"""Which indexes there are, and which of their entries still hold."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypedDict

from logscan.catalog import records
from logscan.catalog.index_folder import IndexFolder
from logscan.catalog.sidecar import Coverage, Entry, Sidecar, Stamps
from logscan.catalog.urls import canonical, may_overlap, public, would_list
from logscan.common.errors import SourceError
from logscan.common.home import data_path
from logscan.storage import INDEX_FOLDER
from logscan.storage.cache import key_of

NOT_INDEXED = "not indexed"
STALE = "changed since they were indexed"
OTHER_OPTIONS = "indexed under other options or rules"
BEFORE_ARRAYS = "indexed before a search could look into arrays"


@dataclass(frozen=True)
class Index:
    """What this machine knows of a source's index."""

    source: str
    endpoint: str
    location: str | None = None
    coverage: Coverage = Coverage()  # noqa: RUF009 - it is a tuple

    @staticmethod
    def of(source: str, endpoint: str, location: str | None) -> Index:
        """The index on record for this source, or else a new one."""
        new = Index(_name_of(source), endpoint, location and canonical(location))
        return _load(new._record) or new

    def or_earlier(self, open_folder: Callable[[Index], IndexFolder]) -> Index:
        """The source's index under its earlier name, if it has no other. That name may be another source's too."""
        earlier = _load(Index(_earlier_name_of(self.source), self.endpoint)._record)
        if earlier is None or self._record.exists():
            return self
        urls = [entry.url for sidecar in open_folder(earlier).sidecars for entry in sidecar.entries]
        is_own = urls and all(would_list(self.source, *url.rsplit("/", 1)) for url in urls)
        return earlier if is_own else self

    @property
    def folder(self) -> str:
        """Where the sidecars lie. A shared folder has one name on every machine, however each reaches the store."""
        if self.location:
            return f"{self.location.rstrip('/')}/{INDEX_FOLDER}/{key_of(self.source).hex()}/"
        return f"{self._record.with_suffix('')}/"

    def save(self) -> None:
        record = {"source": self.source, "endpoint": self.endpoint, "location": self.location}
        records.save(self._record, record | self.coverage._asdict())

    def forget(self) -> None:
        self._record.unlink(missing_ok=True)

    @property
    def _record(self) -> Path:
        return data_path("indexes") / f"{key_of(self.source, self.endpoint).hex()}.json"


def all_indexes() -> list[Index]:
    return [index for path in sorted(data_path("indexes").glob("*.json")) if (index := _load(path))]


def indexes_for(source: str, location: str | None, members: Sequence[str] = ()) -> list[Index]:
    """The indexes that may have some of a source's objects, or of these parts of it, at any endpoint.

    An entry names its object, so an index too many does no harm.
    """
    names = dict.fromkeys([_name_of(source), _earlier_name_of(source)])
    found = [index for index in all_indexes() if index.source in names or may_overlap(index.source, source)]
    if len(members) > 1:
        found = [index for index in found if any(may_overlap(index.source, member) for member in members)]
    shared = [Index(name, "", location) for name in names if location]
    return found + [index for index in shared if all(other.folder != index.folder for other in found)]


def _name_of(source: str) -> str:
    return public(source).rstrip("/") or "/"


def _earlier_name_of(source: str) -> str:
    """The name that an older record may have for a source.

    It lacks any name before an `@`, and all from a `?` that has a `=` after it.
    """
    return re.sub(r"(?<=://)[^/@\s]*@|\?\S*=\S*", "", _name_of(source)).rstrip("/") or "/"


class _Record(TypedDict):
    source: str
    endpoint: str
    location: str | None
    fields: list[str]
    full_text: bool


def _load(path: Path) -> Index | None:
    try:
        found = records.load(path, _Record)
    except records.NewerRecord:
        raise
    except SourceError:
        return None  # Its sidecars say what they hold, so building the index again finds them.
    if found is None:
        return None
    coverage = Coverage(tuple(found["fields"]), found["full_text"])
    return Index(found["source"], found["endpoint"], found["location"], coverage)


class Match(NamedTuple):
    """An object's entry, with the sidecar and the folder that it is in."""

    folder: IndexFolder
    sidecar: Sidecar
    entry: Entry


class Entries:
    """The entries of some indexes, looked up by their objects' URLs."""

    def __init__(self, folders: Iterable[IndexFolder]) -> None:
        self._by_url: dict[str, list[Match]] = defaultdict(list)
        for folder in folders:
            for sidecar in sorted(folder.sidecars, key=lambda sidecar: sidecar.name, reverse=True):
                for entry in sidecar.entries:
                    self._by_url[entry.url].append(Match(folder, sidecar, entry))

    def holding(self, url: str, stamps: Stamps) -> list[Match]:
        """The entries that still hold for an object, newest first. Their times hold only if `timing` matches too."""
        return [match for match in self._by_url.get(url, ()) if stamps.fit(match.entry)]

    def why_not(self, url: str, stamps: Stamps) -> str:
        """The reason, for the report, why no entry holds for an object."""
        versions = [match.entry.version for match in self._by_url.get(url, ())]
        if stamps.version in versions:
            return OTHER_OPTIONS
        return STALE if versions else NOT_INDEXED
