"""Where objects lie. Each kind of store lists them and streams their stored bytes."""

from __future__ import annotations

import abc
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from typing import BinaryIO, Protocol

import msgspec

from logscan.common.tuning import Tuning
from logscan.common.usage import GET, LOCAL, REMOTE, STORED, Usage, Use

STALL_SECONDS = 0.05

INDEX_FOLDER, JOBS_FOLDER = "_logscan-index", "_logscan-jobs"
UNFINISHED_PREFIX = ".logscan-unfinished-"
"""Files of this name, and folders of those above, are logscan's own and never logs."""

GONE, REPLACED, OVER_BUDGET = "it is gone", "it was replaced after it was listed", "the budget was spent"

_FOLDERS_AHEAD = 64
_GLOB_CHARACTER = re.compile(r"[*?\[]")
_CREDENTIALS = re.compile(r"(?<!\w)(\w*)://([^/]*)@")
_WEB_QUERY = re.compile(r"\?(?:(?![/?*]).*=|[^?]*&[^/?=&]*=)")
_QUERY = re.compile(
    r"""\?(?:
        [^?]*&[^/?=&]*=                                               # A second parameter,
      | (?=[\w.-]*(?:auth|cred|key|pass|pwd|sas|secret|sig|token))[\w.-]+=  # a secret's name,
      | [a-z][\w.-]*=[^/*?\[{]*$                                      # or a parameter that ends the URL.
    )""",
    re.IGNORECASE | re.VERBOSE,
)


class Unreadable(Exception):
    """The rest of one object cannot be read. The message ends the sentence "It was not read whole because …"."""


class Damaged(Unreadable):
    """Unlike a cut, damage is noticed late, so the bytes given before it may be wrong."""


class OverBudget(Unreadable):
    """Nothing is wrong with the object, but the query may read no more."""

    def __init__(self) -> None:
        super().__init__(OVER_BUDGET)


class LogObject(msgspec.Struct, frozen=True, gc=False):
    url: str
    """Its name as users see it."""
    key: str
    """Its name as the store knows it."""
    size: int
    version: str = ""
    """What a read is pinned to, such as an ETag."""
    modified: float | None = None
    """When it was last written, in Unix seconds."""
    is_stream: bool = False
    """A pipe: its size is unknown, and it can be read once."""
    fields: tuple[tuple[str, str], ...] = ()
    """What its key says of all its events."""
    unreadable: str = ""
    """The reason, if listing already showed that it cannot be read."""
    stamp: str = ""
    """Changes whenever its bytes do. With none, nothing that is learnt of it can be kept."""
    storage_class: str = ""
    changed: float | None = None
    """When a file was last changed in any way. Unlike `modified`, it cannot be set back."""
    folder_dates: tuple[float, float] | None = None
    """The Unix times that the date in its key covers, if the source is a template that has one."""

    @property
    def is_empty(self) -> bool:
        return not (self.size or self.is_stream or self.unreadable)


class Download(Protocol):
    """An object's bytes, with STALL whenever none has arrived for a while. It may raise Unreadable.

    One thread reads it and closes it. Setting its store's stop ends it too, with Cancelled.
    """

    def __iter__(self) -> Iterator[bytes]: ...
    def __next__(self) -> bytes: ...
    def close(self) -> None: ...


class Store(abc.ABC):
    """One run's access to one source. Threads may share it, and the run's stop ends its requests."""

    name: str
    """The source as the user wrote it."""
    url: str
    """The source as its objects' URLs start."""
    root: str
    """The source as their keys start."""
    endpoint = ""
    """What tells it, in stored data, from a store of the same URL on another server."""
    endpoint_url = ""
    """What another machine must be told in order to reach it."""
    tuning: Tuning
    place = REMOTE
    can_list_after = False
    has_read_a_pipe = False
    has_true_dates = True
    """Whether no writer can backdate an object, so that its events are no later than its `modified`."""

    @property
    def is_remote(self) -> bool:
        return self.place != LOCAL

    @abc.abstractmethod
    def list(self) -> Iterator[LogObject]:
        """The source's objects, in key order. Raises SourceError if the source cannot be listed."""

    @abc.abstractmethod
    def under(self, folder: str) -> Iterator[LogObject]:
        """Everything below a key that ends with a slash, in key order. Nothing if there is no such folder."""

    @abc.abstractmethod
    def children(self, folder: str) -> Sequence[str | LogObject]:
        """The objects right below such a key, and the keys of its folders, in key order."""

    @abc.abstractmethod
    def open(self, log_object: LogObject, start: int = 0, end: int | None = None) -> Download:
        """Starts a download, and returns at once. A remote store starts fetching in the background."""

    def open_all(self, objects: Sequence[LogObject]) -> Sequence[Download]:
        """Starts the downloads of several objects, each whole."""
        return [self.open(found) for found in objects]

    def read_at_once(self, objects: Sequence[LogObject]) -> Sequence[bytes | None]:
        """The bytes of those small objects that are files here, and are just as they were listed."""
        return [None] * len(objects)

    @abc.abstractmethod
    def put(self, key: str, content: BinaryIO) -> bool:
        """Makes an object, whole or not at all, unless there is one already. Returns whether it did."""

    @abc.abstractmethod
    def delete(self, key: str) -> None:
        """Deletes an object. It is no error if that is gone."""

    def write(self, key: str, content: BinaryIO) -> None:
        """Makes an object as `put` does, for a key that no other writer can choose.

        It asks no conditional write of the store.
        """
        self.put(key, content)

    def after(self, key: str) -> Iterator[LogObject]:
        """The last listing's objects, or the root's, that come after a key. Only if `can_list_after`."""
        raise NotImplementedError

    def distinct(self, places: Sequence[str | LogObject]) -> Sequence[bool]:
        """Whether each folder or object is more than another name for one of the others."""
        return [True] * len(places)

    def below(self, places: Sequence[str | LogObject], pool: Executor) -> Iterator[Iterable[LogObject]]:
        """The objects of each place, which is a folder or an object itself. A few folders are listed ahead."""

        def started(place: str | LogObject) -> Iterable[LogObject]:
            if isinstance(place, LogObject):
                return [place]
            objects = self.under(place)
            return itertools.chain(list(itertools.islice(objects, 1)), objects)

        for start in range(0, len(places), _FOLDERS_AHEAD):
            yield from pool.map(started, places[start : start + _FOLDERS_AHEAD])

    def exists(self) -> bool:
        """Whether the root is there. A prefix always is, since it cannot be told from one whose objects have gone."""
        return True

    def find(self, key: str) -> LogObject | None:
        """The object with just this key, as it is now."""
        return next((found for found in self.under(key) if found.key == key), None)

    def has(self, key: str) -> bool:
        return any(file.key == key for file in self.under(key[: key.rfind("/") + 1]))

    def read(self, log_object: LogObject, start: int = 0, end: int | None = None) -> bytes:
        return b"".join(self.open(log_object, start, end))

    def for_peeking(self) -> Store:
        """The same store, for telling what an object is before it is read. Only where that is free is it uncounted."""
        return self

    def use_of_reading(self, log_object: LogObject, size: int) -> Usage:
        kinds = {STORED: size, GET: int(self.is_remote and size > 0)}
        return Usage({Use(what, self.place, log_object.storage_class): n for what, n in kinds.items() if n})

    def serves_ranges(self, log_object: LogObject) -> bool:
        """Whether a part of it can be had without fetching all that comes before."""
        return True

    def is_unchanged(self, log_object: LogObject) -> bool:
        """Whether what was just read of it was the version listed. A store that pins its reads need not look."""
        return True

    def unchanged(self, objects: Sequence[LogObject]) -> Iterable[LogObject]:
        """Those of which `is_unchanged` holds."""
        return filter(self.is_unchanged, objects)

    def keep(self, log_object: LogObject) -> LogObject:
        """An equal object that can be opened more than once."""
        return log_object


def without_secrets(text: str) -> str:
    """Drops the passwords and signed query strings of any URLs."""
    return re.sub(r"\S+", lambda word: _without_query(_CREDENTIALS.sub(_without_password, word[0])), text)


def _without_password(found: re.Match[str]) -> str:
    """A name alone may be a token, but for Azure it is the container, and for SFTP it decides the files."""
    scheme, credentials = found.groups()
    is_plain_name = ":" not in credentials and scheme.lower() in ("abfs", "abfss", "az", "sftp", "ssh")
    return found[0] if is_plain_name else f"{scheme}://"


def _without_query(url: str) -> str:
    """A `?` may be a glob, with a `name=value` folder further on."""
    is_web = re.search(r"(?i)https?://", url)
    found = (_WEB_QUERY if is_web else _QUERY).search(url)
    return url[: found.start()] if found else url


def split_glob(pattern: str) -> tuple[str, re.Pattern[str]] | None:
    """The literal start of a glob, and a pattern for the keys that it matches or that lie under a match."""
    first = _GLOB_CHARACTER.search(pattern)
    if first is None:
        return None
    from fsspec.utils import glob_translate

    try:
        translated = re.sub(r"\\[Zz]$", "", glob_translate(pattern.rstrip("/")))
        return pattern[: first.start()], re.compile(rf"(?:{translated})(?:/|\Z)")
    except (ValueError, re.error):
        return None
