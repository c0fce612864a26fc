"""The API's plain functions. Each one that reads logs is the Session's method of that name, in a session of its own."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, Unpack

from logscan.api.format_check import FormatCheck
from logscan.api.options import (
    AllCommandOptions,
    AllIngestOptions,
    AllOptions,
    AllRangeOptions,
    ConnectOptions,
    OneOrMore,
    Settings,
    StoreOptions,
    given,
)
from logscan.api.request import Source, path_of
from logscan.api.result import Result
from logscan.api.session import Session
from logscan.catalog import stores
from logscan.catalog.stores import NamedStore
from logscan.common.report import Estimate
from logscan.prices.price_list import anywhere
from logscan.scanner.layouts import files as layout_files
from logscan.storage.cache import caches
from logscan.storage.key_template import KeyTemplate


def connect(**options: Unpack[ConnectOptions]) -> Session:
    """`threads` defaults to the usable cores. `storage_options` go to the source's fsspec filesystem."""
    return Session(**options)


def query(source: OneOrMore, statement: str = "*", **options: Unpack[AllOptions]) -> Result:
    """`source` is a URL, folder, file, glob, store's name, `-` for standard input, or a list of those."""
    session, rest = own_session(options)
    return session.query(source, statement, **rest)


def estimate(source: OneOrMore, statement: str = "*", **options: Unpack[AllOptions]) -> Estimate:
    session, rest = own_session(options)
    return session.estimate(source, statement, **rest)


def explain(source: OneOrMore, statement: str = "*", *, analyze: bool = False, **options: Unpack[AllOptions]) -> Result:
    session, rest = own_session(options)
    return session.explain(source, statement, analyze=analyze, **rest)


def histogram(
    source: OneOrMore,
    statement: str = "*",
    *,
    interval: str | int | None = None,
    by: str | None = None,
    **options: Unpack[AllOptions],
) -> Result:
    session, rest = own_session(options)
    return session.histogram(source, statement, interval=interval, by=by, **rest)


def patterns(
    source: OneOrMore,
    statement: str = "*",
    *,
    field: str | None = None,
    compare: str | int | timedelta | None = None,
    **options: Unpack[AllOptions],
) -> Result:
    session, rest = own_session(options)
    return session.patterns(source, statement, field=field, compare=compare, **rest)


def fields(source: OneOrMore, *, events: int | None = None, **options: Unpack[AllOptions]) -> Result:
    session, rest = own_session(options)
    return session.fields(source, events=events, **rest)


def check_format(
    format: str | os.PathLike[str], source: Source, *, events: int = 10_000, **options: Unpack[ConnectOptions]
) -> FormatCheck:
    return Session(**options).check_format(format, source, events=events)


def ingest(source: Source, destination: Source, **options: Unpack[AllIngestOptions]) -> Result:
    session, rest = own_session(options)
    return session.ingest(source, destination, **rest)


def build_index(
    source: Source, fields: str | Sequence[str] = (), *, full_text: bool = False, **options: Unpack[AllRangeOptions]
) -> Result:
    session, rest = own_session(options)
    return session.build_index(source, fields, full_text=full_text, **rest)


def index_status(source: Source, **options: Unpack[AllCommandOptions]) -> Result:
    session, rest = own_session(options)
    return session.index_status(source, **rest)


def drop_index(source: Source, fields: str | Sequence[str] = (), **options: Unpack[AllCommandOptions]) -> Result:
    session, rest = own_session(options)
    return session.drop_index(source, fields, **rest)


def add_store(name: str, url: Source, *, replace: bool = False, **options: Unpack[StoreOptions]) -> NamedStore:
    """Names a source, with the options for reading it. With `cache=False` its logs stay out of the disk cache."""
    kept = given(options, StoreOptions.__optional_keys__)
    Settings.of(kept)  # A bad option is refused now, and not by every query.
    KeyTemplate.of(path_of(url))
    kept |= {"index_location": os.fspath(kept["index_location"])} if "index_location" in kept else {}
    kept |= {"max_cost": str(kept["max_cost"])} if "max_cost" in kept else {}
    kept |= {"prices": anywhere(kept["prices"])} if "prices" in kept else {}
    kept |= {"format": layout_files.anywhere(kept["format"])} if "format" in kept else {}
    return stores.add(name, path_of(url), kept, replace)


def list_stores() -> list[NamedStore]:
    """Warns of each store whose record cannot be read, and leaves it out."""
    usable, problems = stores.listed()
    for problem in problems:
        warnings.warn(problem, stacklevel=2)
    return usable


def remove_store(name: str) -> None:
    """Forgets the name, and purges the caches of its logs. The logs and their index stay."""
    stores.remove(name)


def cache_status() -> dict[str, Any]:
    """The size and budget of the disk cache, once what waits to be written is in it."""
    kept = caches()
    entries, size = kept.disk.usage()
    remembered, times_size = kept.times.database.usage()
    return {
        "entries": entries,
        "bytes": size,
        "limit_bytes": kept.disk.budget,
        "path": str(kept.disk.path),
        "objects_with_times": remembered,
        "times_bytes": times_size,
    }


def clear_cache() -> None:
    """Empties the disk cache, the remembered times and this process's memory cache."""
    caches().purge()


def own_session(options: Mapping[str, Any]) -> tuple[Session, dict[str, Any]]:
    """A session with the options that are a session's, and the rest."""
    rest = dict(options)
    return Session(**{name: rest.pop(name) for name in ConnectOptions.__optional_keys__ & rest.keys()}), rest
