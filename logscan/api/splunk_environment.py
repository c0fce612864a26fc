"""What a Splunk search can name besides its source: lookup tables, and what `rest` lists."""

from __future__ import annotations

import collections
import os
import re
from collections.abc import Collection
from pathlib import Path, PurePath
from typing import Any

from logscan.catalog import ledger, stores
from logscan.catalog.indexes import all_indexes
from logscan.common.errors import StatementError, did_you_mean
from logscan.language.splunk import Environment
from logscan.plan.index_names import IndexNames

MAX_JOBS = 1000


def environment_of(indexes: IndexNames, names: Collection[str], lookups: str | os.PathLike[str] | None) -> Environment:
    """`names` are the stores that it may know of. With no `lookups` folder it can read no file."""

    def lookup_table(name: str) -> str:
        if name.lower() in names:
            return name.lower()
        if PurePath(name).is_absolute() or ".." in PurePath(name).parts or not re.fullmatch(r"[^*?\[{:\0]+", name):
            raise StatementError("A lookup is a store, or a CSV file inside the folder that --lookups names.")
        if lookups is not None and (
            name.lower().endswith((".csv", ".csv.gz")) or Path(lookups, f"{name}.csv").is_file()
        ):
            return os.path.abspath(Path(lookups, name if ".csv" in name.lower() else f"{name}.csv"))
        files = "" if lookups is None else ", a CSV file's name"
        raise StatementError(f"There is no lookup {name}.{did_you_mean(name, names)} Give a store's name{files}.")

    def store_rows() -> list[dict[str, Any]]:
        return [{"title": found.name, "url": found.url} for found in stores.listed().usable if found.name in names]

    def is_known(source: str) -> bool:
        return lookups is not None or any(row["url"].rstrip("/") == source.rstrip("/") for row in store_rows())

    def index_rows() -> list[dict[str, Any]]:
        return [
            {"title": index.source, "fields": ",".join(index.coverage.fields), "full_text": index.coverage.full_text}
            for index in all_indexes()
            if is_known(index.source)
        ]

    def job_rows() -> list[dict[str, Any]]:
        return [
            {"title": entry.statement, "_time": entry.time, "runDuration": entry.seconds}
            | {
                name: getattr(entry, name)
                for name in ("command", "store", "status", "mode", "bytes_scanned", "cost", "currency")
            }
            for entry in reversed(collections.deque(ledger.entries(), MAX_JOBS))
            if lookups is not None or entry.store in names
        ]

    return Environment(
        indexes, lookup_table, {"data/stores": store_rows, "data/indexes": index_rows, "search/jobs": job_rows}
    )
