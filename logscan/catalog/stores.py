"""Named sources, with the options for reading them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from logscan.catalog import records
from logscan.catalog.urls import canonical, check_has_no_secret, may_overlap, root_of
from logscan.common.errors import SourceError, UsageError, did_you_mean
from logscan.common.home import data_path
from logscan.storage.cache import caches

_NAME = re.compile(r"[a-z_][a-z0-9_-]{0,62}", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class NamedStore:
    name: str
    url: str
    options: Mapping[str, Any]


class StoreList(NamedTuple):
    """The stores that can be used, and what is wrong with each of the others."""

    usable: list[NamedStore]
    problems: list[str]


class _Record(TypedDict):
    url: str
    options: records.Options


def check_name(name: str, what: str) -> None:
    if not _NAME.fullmatch(name) or name.lower() == "log":
        raise UsageError(
            f"{name!r} cannot name a {what}. Use up to 63 letters, digits, _ and -, with a letter first, but not `log`."
        )


def add(name: str, url: str, options: Mapping[str, Any], replace: bool) -> NamedStore:
    check_name(name, "store")
    if url == "-":
        raise UsageError("Standard input cannot be a store. `logscan ingest - FOLDER` can keep it.")
    options = dict(options)
    if location := options.get("index_location"):
        options["index_location"] = canonical(location)
    for text in (url, options.get("endpoint_url", ""), location or ""):
        check_has_no_secret(text)
    store = NamedStore(name.lower(), canonical(url), options)
    earlier = [other for other in listed().usable if other.name == store.name and other.url != store.url]
    if not records.save(_path(name), {"url": store.url, "options": options}, replace):
        raise UsageError(f"There is a store {store.name} already. To change it, use --replace.")
    for replaced in earlier:
        caches().purge(_cached_as(replaced.url))
    if not options.get("cache", True):
        caches().purge(_cached_as(store.url))
    return store


def remove(name: str) -> None:
    if name.lower() not in names():
        raise UsageError(f"There is no store {name}.{did_you_mean(name, names())}")
    try:
        store = named(name)
    except SourceError:
        store = None
    caches().purge(_cached_as(store.url) if store else "")
    _path(name).unlink(missing_ok=True)


def names() -> list[str]:
    return sorted(path.stem for path in data_path("stores").glob("*.json"))


def named(name: str) -> NamedStore | None:
    if not _NAME.fullmatch(name) or name.lower() not in names():
        return None
    try:
        found = records.load(_path(name), _Record)
    except records.DamagedRecord as error:
        cure = f"`logscan store add {name} URL --replace` mends it, and `logscan store remove {name}` deletes it."
        raise SourceError(f"{error} {cure}") from None
    return NamedStore(name.lower(), found["url"], found["options"]) if found else None


def listed() -> StoreList:
    usable, problems = [], []
    for name in names():
        try:
            if store := named(name):
                usable.append(store)
        except SourceError as error:
            problems.append(f"The store {name} cannot be used. {error}")
    return StoreList(usable, problems)


def forbid_disk_cache(source: str) -> bool:
    """Whether a store keeps this source out of the disk cache. Its choice holds however a query names its objects."""
    return any(not store.options.get("cache", True) and may_overlap(store.url, source) for store in listed().usable)


def _cached_as(url: str) -> str:
    """The prefix of a store's URLs in the cache. Other filesystems respell URLs, as az:// to abfs://, so get none."""
    is_respelt = "://" in url and not url.startswith(("s3://", "gs://", "http://", "https://"))
    return "" if is_respelt else root_of(url)


def _path(name: str) -> Path:
    return data_path("stores") / f"{name.lower()}.json"
