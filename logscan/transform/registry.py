"""The jobs that have run on this machine, so that their status can be had without their files."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

from logscan.api.session import Session
from logscan.catalog import records
from logscan.catalog.urls import may_overlap
from logscan.common.errors import LogscanError, SourceError
from logscan.common.home import data_path
from logscan.storage.cache import key_of
from logscan.transform import lease, state
from logscan.transform.aliases import Aliases
from logscan.transform.batch import open_place
from logscan.transform.job import Place
from logscan.transform.state import JobState
from logscan.transform.status import JobStatus, status_of


class _Record(TypedDict):
    name: str
    url: str
    options: records.Options
    places: list[str]
    aliases: NotRequired[dict[str, str]]


class Registration:
    """This machine's record of a job: where its state is, and what the aliases in its status stand for."""

    def __init__(self, name: str, home: Place, places: Sequence[Place] = ()) -> None:
        self._path = data_path("jobs") / f"{name}-{key_of(home.url).hex()[:8]}.json"
        self._content = {"name": name, "url": home.url, "options": home.options, "places": [p.url for p in places]}
        found = _load(self._path)
        self.was_there = found is not None and found["options"].get("endpoint_url") == home.options.get("endpoint_url")
        self.aliases = Aliases(found.get("aliases") if found else None)
        self._saved: dict[str, str] | None = None

    def save(self, texts: Iterable[str]) -> None:
        """Writes the record, with the aliases that these texts use, unless those are as last saved."""
        if (used := self.aliases.used_in(texts)) != self._saved:
            with contextlib.suppress(SourceError):
                records.save(self._path, {**self._content, "aliases": used})
            self._saved = used


def _load(path: Path) -> _Record | None:
    try:
        return records.load(path, _Record)
    except SourceError:
        return None  # The job's next run writes it again.


def transform_status(name: str | None = None, *, touching: Sequence[str] | None = None) -> list[JobStatus]:
    """The status of every job that has run here, or of those of one name, or that read or write one of these URLs."""
    session, statuses = Session(), []
    for path in sorted(data_path("jobs").glob("*.json")):
        if not (found := _load(path)):
            continue
        own_name, url, options, places = found["name"], found["url"], found["options"], found["places"]
        if name in (None, own_name) and (touching is None or any(may_overlap(a, b) for a in places for b in touching)):
            try:
                statuses.append(stored_status(own_name, [Place(url, options)], session))
            except LogscanError as error:
                statuses.append(JobStatus(own_name, "unknown", [], {}, [str(error)], []))
    return statuses


def stored_status(name: str, places: Sequence[Place], session: Session) -> JobStatus:
    """A job's status, from the first of these places that has its state."""
    for place in places:
        folder, aliases = state.job_folder(open_place(session, place), name), Registration(name, place).aliases
        try:
            found = JobState.load(folder, name, aliases)
        except SourceError:  # The runner may have tidied a file away since the listing.
            found = JobState.load(folder, name, aliases)
        if found:
            _, held = lease.latest_lease(folder / "lease")
            is_running = lease.is_held(held)
            return status_of(name, "running" if is_running else "stopped", found.logs, held.get("status", {}), aliases)
    return status_of(name, "new", [], {}, Aliases())
