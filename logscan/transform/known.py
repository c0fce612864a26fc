"""The jobs that have run on this machine, so that their status can be had without their files."""

from __future__ import annotations

from collections.abc import Sequence

from logscan.catalog import records
from logscan.errors import LogscanError, SourceError
from logscan.home import data_path
from logscan.scanner.cache import key_of
from logscan.scanner.storage import Store
from logscan.session import Session
from logscan.transform import definition, lease, state
from logscan.transform.batch import open_place
from logscan.transform.job import Place
from logscan.transform.status import JobStatus, status_of


def remember(name: str, home: Place) -> None:
    records.save(data_path("jobs") / f"{name}-{key_of(home.url).hex()[:8]}.json", {"name": name, **home._asdict()})


def transform_status(name: str | None = None) -> list[JobStatus]:
    """Of every job that has run here, or of those of one name."""
    session, statuses = Session(), []
    for path in sorted(data_path("jobs").glob("*.json")):
        if (found := records.load(path, "name", "url", "options")) and name in (None, found[0]):
            try:
                statuses.append(stored_status(found[0], [open_place(session, Place(*found[1:]))]))
            except LogscanError as error:
                statuses.append(JobStatus(found[0], "unknown", [], {}, [str(error)], []))
    return statuses


def stored_status(name: str, stores: Sequence[Store]) -> JobStatus:
    for folder in (state.job_folder(store, name) for store in stores):
        if found := definition.latest_definition(folder):
            _, held = lease.latest_lease(folder / "lease")
            try:
                logs = state.shard_logs(folder / found["run"], found["shards"])
            except SourceError:  # The runner may have tidied a file away since the listing.
                logs = state.shard_logs(folder / found["run"], found["shards"])
            return status_of(name, "running" if lease.is_held(held) else "stopped", logs, held.get("status", {}))
    return status_of(name, "new", [], {})
