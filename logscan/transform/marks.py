"""How far each log has been read, and so which part of a listed object is new.

A log is known by the bytes at the two ends of what was read, so it is known again after it has grown, been uploaded
anew with more, or been rotated or compressed.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import xxhash

from logscan.catalog.lineage import family_of
from logscan.scanner import _kernel
from logscan.scanner.codecs import decompressed
from logscan.scanner.formats import HEAD_BYTES, Format
from logscan.scanner.ranges import plain_format
from logscan.scanner.request import ReadOptions
from logscan.scanner.storage import LogObject, Store, Unreadable

END_BYTES = 4096
QUIET_SECONDS = 2
"""After this with no write, an event of several lines is taken to be whole."""
UNFINISHED_SECONDS = 300
"""And so is a last line with no line break."""

_TAIL_BYTES = 1024 * 1024


class Mark(NamedTuple):
    url: str
    stamp: str
    """Empty if the object has more to give."""
    version: str
    digest: str
    length: int
    """The stored bytes that were read, and then the raw ones."""
    end: int
    events: int


class Input(NamedTuple):
    source: int
    family: str
    found: LogObject
    """Its size is as much as is to be read."""
    stamp: str
    earlier: Mark | None
    format: Format | None = None
    """If it is a local file that is not compressed."""
    end: int | None = None
    """Raw. With none, it is read to its end."""


class Ends:
    """Takes in a stream, and keeps what its digest needs."""

    def __init__(self, length: int) -> None:
        self._left, self._head, self._tail = length, b"", b""

    def through(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            if part := chunk[: self._left]:
                self._left -= len(part)
                self._head += part[: END_BYTES - len(self._head)]
                self._tail = (self._tail + part[-END_BYTES:])[-END_BYTES:]
            yield chunk

    def digest(self, chunks: Iterable[bytes] = ()) -> str:
        for _ in self.through(chunks):
            if not self._left:
                break
        return "" if self._left else xxhash.xxh3_64_hexdigest(self._head + self._tail)


def digest_of(store: Store, found: LogObject, length: int) -> str:
    size = min(END_BYTES, length)
    return xxhash.xxh3_64_hexdigest(store.read(found, 0, size) + store.read(found, length - size, length))


def stamp_of(found: LogObject, store: Store) -> str:
    """An object that is uploaded again unchanged keeps its ETag."""
    return f"{found.version}:{found.size}" + (
        "" if store.is_remote and found.version else f":{found.stamp or found.modified}"
    )


def family(found: LogObject, store: Store) -> str:
    return f"{store.endpoint} {found.url}" if store.is_remote else family_of(found.url)


def holds(store: Store, found: LogObject, mark: Mark) -> bool:
    """Whether the object starts with what the mark says was read."""
    if found.size >= mark.length and digest_of(store, found, mark.length) == mark.digest:
        return True
    if store.is_remote or mark.length != mark.end or found.url == mark.url:
        return False
    with contextlib.closing(store.open(found)) as chunks:
        return Ends(mark.length).digest(decompressed(chunks)) == mark.digest


def input_of(source: int, store: Store, found: LogObject, marks: Sequence[Mark], options: ReadOptions) -> Input | float:
    """The new part, or else the time at which to look again. Raises Unreadable."""
    if found.unreadable:
        raise Unreadable(found.unreadable)
    whole = Input(source, family(found, store), found, stamp_of(found, store), None)
    newest_first = marks[::-1]
    if store.is_remote:
        return whole._replace(
            earlier=next((m for m in newest_first if found.size > m.length and holds(store, found, m)), None)
        )
    for mark in sorted(newest_first, key=lambda mark: (mark.version != found.version, mark.url != found.url)):
        if holds(store, found, mark):
            if mark.version == found.version or not _is_elsewhere(store, mark, found):
                whole = whole._replace(earlier=mark)
                break
            if (due := os.stat(found.key).st_ctime + QUIET_SECONDS) > time.time():
                return due  # A copy that is made in rotating is followed by the end of its original.
    if not (format := plain_format(store.read(found, 0, min(HEAD_BYTES, found.size)), found, options)):
        return whole
    end, due = _whole_events(store, found, format, options)
    start = whole.earlier.end if whole.earlier else 0
    if end <= start and end < found.size:
        return due
    part = dataclasses.replace(found, size=end)
    return whole._replace(found=part, stamp=whole.stamp * (end == found.size), format=format, end=end)


def _is_elsewhere(store: Store, mark: Mark, found: LogObject) -> bool:
    """Whether the marked file is still there, so that this is another with the same start."""
    with contextlib.suppress(OSError, Unreadable):
        own = LogObject(mark.url, mark.url, os.stat(mark.url).st_size)
        return mark.url != found.url and own.size >= mark.length and digest_of(store, own, mark.length) == mark.digest
    return False


def _whole_events(store: Store, found: LogObject, format: Format, options: ReadOptions) -> tuple[int, float]:
    """Where a file's last whole event ends, and when the rest will count as one."""
    written, start = min(found.modified or 0, time.time()), max(0, found.size - _TAIL_BYTES)
    if format.reader == "json" or time.time() > written + UNFINISHED_SECONDS:
        return found.size, 0
    *lines, last = store.read(found, start, found.size).split(b"\n")
    if last and not _is_json(last):
        end, due = (found.size - len(last) if lines or not start else 0), written + UNFINISHED_SECONDS
    elif time.time() < written + QUIET_SECONDS:
        end, due = found.size, written + QUIET_SECONDS
    else:
        return found.size, 0
    if format.reader in ("timed", "syslog") and not _is_json(last):
        while lines and not (last and _starts_event(last, options)):
            end -= len(last := lines.pop()) + 1
    return end, due


def _starts_event(line: bytes, options: ReadOptions) -> bool:
    return line.startswith(b"<") or _kernel.starts_with_time(line, options.time_format or "")


def _is_json(line: bytes) -> bool:
    with contextlib.suppress(ValueError, RecursionError):
        return isinstance(json.loads(line), dict)
    return False
