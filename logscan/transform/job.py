"""A job's definition, from a TOML file or a mapping. docs/transform.md describes its keys."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from logscan.api.options import READING_OPTIONS, S3Options, SpendingOptions, checked, checked_repeats
from logscan.catalog import stores
from logscan.catalog.urls import canonical, check_has_no_secret, root_of
from logscan.common.errors import UsageError, did_you_mean
from logscan.common.line_layout import LineLayout
from logscan.common.times import Moment, Period, duration_seconds, period_between, zone_named
from logscan.scanner.formats import resolved_format
from logscan.scanner.layouts import files as layout_files
from logscan.storage.key_template import KeyTemplate
from logscan.transform.hiding.rules import names_to_redact

MAX_SHARDS = 1024

_S3 = tuple(sorted(S3Options.__optional_keys__))
_SPENDING = SpendingOptions.__optional_keys__
_KEYS = (
    "name",
    "source",
    "script",
    "redact",
    "from",
    "to",
    "destinations",
    "shards",
    "poll",
    "sweep",
    "state",
    "repeats",
    *READING_OPTIONS,
)
_COMPRESSIONS = {"rows": ("zstd",), "jsonl": ("gzip", "zstd"), "parquet": ("zstd",)}
"""The compressions that each format of a destination can have, the default first."""
_TYPES: dict[str, Any] = {"exclude": str | list, "slack": str | int, "no_sign_request": bool, "requester_pays": bool}


class Place(NamedTuple):
    """A source or a destination."""

    url: str
    options: Mapping[str, Any]
    account: str = ""
    """The key of a source's prices in the run's tariff, if they are not the first source's."""


class Target(NamedTuple):
    """A destination, as the job describes it."""

    place: Place
    """The destination up to the folder that holds the first placeholder."""
    dated: str
    """The rest of its URL, such as `dt={yyyy}-{mm}-{dd}/`."""
    format: str
    compression: str


@dataclass(frozen=True)
class JobFile:
    """What a job's file says, checked, and with its defaults filled in."""

    name: str
    sources: tuple[Place, ...]
    spending: tuple[Mapping[str, Any], ...]
    """For each source, its store's prices and limit. They are apart from its options, since they change no output."""
    script: str
    redact: tuple[str, ...]
    destinations: Mapping[str, Target]
    start: Moment | None
    end: Moment | None
    zone: str | None
    shards: int
    poll_seconds: int
    sweep_seconds: int
    state: Place | None
    repeats: str | None

    def period(self) -> Period:
        """The job's time range, with any relative time taken from now."""
        return period_between(self.start, self.end, zone_named(self.zone))


def layouts_of(sources: Iterable[Place]) -> list[LineLayout]:
    return list(dict.fromkeys(layout for source in sources for layout in source.options["layouts"]))


def read_job(job: str | os.PathLike[str] | Mapping[str, Any]) -> JobFile:
    """Reads and checks a job. Relative paths in a file start from the file's own folder."""
    if isinstance(job, Mapping):
        return _job_of(job, Path())
    try:
        return _job_of(tomllib.loads(Path(job).read_text(encoding="utf-8-sig")), Path(job).parent)
    except OSError as error:
        raise UsageError(f"Cannot read the job {job}: {error.strerror}.") from None
    except ValueError as error:
        raise UsageError(f"{job} is not TOML in UTF-8: {error}.") from None


def _job_of(content: Mapping[str, Any], folder: Path) -> JobFile:
    content = _known(content, _KEYS, "A job")
    for key in ("name", "source", "destinations"):
        if not content.get(key):
            hint = "" if key == "destinations" else " Other keys go above the first [table]."
            raise UsageError(f"A job needs {key}.{hint}")
    if not (isinstance(name := content["name"], str) and re.fullmatch(r"[A-Za-z0-9][\w.-]{0,62}", name, re.ASCII)):
        raise UsageError("A job's name has up to 63 letters, digits, _, . and -.")
    if not isinstance(content["destinations"], Mapping) or not isinstance(content.get("script", ""), str):
        raise UsageError(
            'A job\'s script is text, and [destinations] is a table of lines such as default = "s3://b/clean".'
        )
    reading = {key: content[key] for key in READING_OPTIONS if key in content}
    sources = content["source"] if isinstance(content["source"], list) else [content["source"]]
    return JobFile(
        name=name,
        sources=tuple(
            _with_layouts(_place(each, folder, (*_S3, *READING_OPTIONS), reading), folder) for each in sources
        ),
        spending=tuple(map(_spending_of, sources)),
        script=content.get("script", "").strip() or "*",
        redact=names_to_redact(content.get("redact", [])),
        destinations={dataset: _target(each, folder) for dataset, each in content["destinations"].items()},
        start=content.get("from"),
        end=content.get("to"),
        zone=content.get("tz"),
        shards=checked("shards", content.get("shards", 16), 1, MAX_SHARDS),
        poll_seconds=checked("poll", duration_seconds(content.get("poll", 2), "poll"), 1),
        sweep_seconds=checked("sweep", duration_seconds(content.get("sweep", "10m"), "sweep"), 1),
        state=_folder(_place(content["state"], folder, _S3, {}), "state") if "state" in content else None,
        repeats=checked_repeats(content.get("repeats")),
    )


def _spending_of(source: Any) -> dict[str, Any]:
    name = _known(source, ("url", *_S3, *READING_OPTIONS), "A source")["url"] if isinstance(source, Mapping) else source
    store = stores.named(os.fspath(name))
    return {key: value for key, value in store.options.items() if key in _SPENDING} if store else {}


def _with_layouts(source: Place, folder: Path) -> Place:
    """The source with its layouts' definitions, which then stay the same for a run and travel to its workers."""
    written = source.options.get("format")
    format, layouts = resolved_format(written and layout_files.anywhere(written, folder))
    options = {**source.options, "layouts": layouts}
    return source._replace(options=options | {"format": format} if format and layouts else options)


def _target(written: object, folder: Path) -> Target:
    url, options, _ = _place(written, folder, (*_S3, "format", "compression"), {}, _S3)
    format, compression = options.get("format", "rows").lower(), options.get("compression", "").lower()
    if format not in _COMPRESSIONS:
        raise UsageError(f"A destination's format is one of {', '.join(_COMPRESSIONS)}, not {format!r}.")
    if compression and compression not in _COMPRESSIONS[format]:
        raise UsageError(f"The compression of {format} is {' or '.join(_COMPRESSIONS[format])}, not {compression!r}.")
    template = KeyTemplate.of(url.rstrip("/") + "/")
    dated = "".join(template.segments) if template else ""
    if re.search(r"[*?\[{}]", re.sub(r"\{(yyyy|mm|dd|hh)\}", "", dated)):
        raise UsageError(
            f"The destination {url} can have no wildcard, and no placeholder but {{yyyy}}, {{mm}}, {{dd}} and {{hh}}."
        )
    place = Place(template.root if template else url, {key: options[key] for key in _S3 if key in options})
    return Target(_folder(place, "destination"), dated, format, compression or _COMPRESSIONS[format][0])


def _folder(place: Place, role: str) -> Place:
    if root_of(place.url) != place.url.rstrip("/"):
        raise UsageError(f"The {role} {place.url} must be a folder or a prefix, with no wildcard or placeholder.")
    return place._replace(url=place.url.rstrip("/"))


def _place(
    written: object, folder: Path, keys: Collection[str], shared: Mapping[str, Any], of_store: Collection[str] = ()
) -> Place:
    """The place that a URL, a store's name or a table stands for.

    A named store lends it those of its options that are among `of_store`, or else among the keys.
    """
    table = written if isinstance(written, Mapping) else {"url": written}
    options = {**shared, **_known(table, ("url", *keys), "A source or destination")}
    url = options.pop("url", None)
    if isinstance(url, os.PathLike):
        url = os.fspath(url)
    if not isinstance(url, str) or url in ("", "-") or "\0" in url:
        raise UsageError(f"A source or destination is a URL, a path or a store's name, not {url!r}.")
    if isinstance(options.get("format"), os.PathLike):
        options["format"] = os.path.join(".", options["format"])
    for key, value in options.items():
        if not isinstance(value, _TYPES.get(key, str)):
            raise UsageError(f"{key} cannot be {value!r}.")
    for text in (url, options.get("endpoint_url", "")):
        check_has_no_secret(text)
    if store := stores.named(url):
        return Place(
            store.url, {key: value for key, value in store.options.items() if key in (of_store or keys)} | options
        )
    return Place(canonical(url if "://" in url else str(folder / os.path.expanduser(url))), options)


def _known(table: Mapping[str, Any], keys: Collection[str], what: str) -> dict[str, Any]:
    """The table with its keys in their usual spelling. Any key but these is an error."""
    found = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if unknown := found.keys() - set(keys):
        key = unknown.pop()
        raise UsageError(f"{what} has no key {key}.{did_you_mean(key, keys) or ' It has: ' + ', '.join(keys) + '.'}")
    return found
