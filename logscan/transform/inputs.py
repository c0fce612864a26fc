"""Which part of a listed object is new, and ready to be read."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from logscan.catalog.lineage import without_codec
from logscan.scanner import _kernel
from logscan.scanner.formats import HEAD_BYTES, Format
from logscan.scanner.ranges import plain_format
from logscan.scanner.request import ReadOptions
from logscan.scanner.storage import LogObject, Store, Unreadable
from logscan.transform import marks
from logscan.transform.marks import Mark

QUIET_SECONDS = 2
"""After this with no write, an event of several lines is taken to be whole."""
UNFINISHED_SECONDS = 300
"""And so is one that has plainly not ended."""

_TAIL_BYTES = 1024 * 1024


class Input(NamedTuple):
    source: int
    family: str
    found: LogObject
    stamp: str
    earlier: Mark | None = None
    start: int = 0
    """The position of the first event to take."""
    end: int | None = None
    """The raw bytes to read, if not all. With 0 it is a copy of what has been read."""
    format: Format | None = None
    """If it is a local file that is not compressed."""
    taken: int | None = None
    """In a replay, the position before which events were taken."""


def input_of(whole: Input, store: Store, known: Sequence[Mark], options: ReadOptions) -> Input | float:
    """The new part, or else the time at which to look again. Raises Unreadable."""
    found = whole.found
    if found.unreadable:
        raise Unreadable(found.unreadable)
    newest_first = known[::-1]
    likely = sorted(newest_first, key=lambda mark: (mark.version != found.version, mark.url != found.url))
    with contextlib.closing(marks.matches(store, found, likely)) as matches:
        for match in matches:
            if not _is_elsewhere(store, match.mark, found):
                whole = whole._replace(earlier=match.mark, start=match.start)
                break
            changed = (found.modified or 0) if store.is_remote else os.stat(found.key).st_ctime
            if time.time() < changed + QUIET_SECONDS <= time.time() + 2 * QUIET_SECONDS:
                return (
                    changed + QUIET_SECONDS
                )  # A copy that is made in rotating is followed by the end of its original.
    if not whole.earlier and any(_is_older_copy(store, found, mark) for mark in known):
        return whole._replace(end=0)
    head = b"" if store.is_remote else store.read(found, 0, min(HEAD_BYTES, found.size))
    if not (format := plain_format(head, found, options)):
        return whole
    end, due = _whole_events(store, found, format, options)
    if end <= (whole.earlier.end if whole.earlier else 0) and end < found.size:
        return due
    return whole._replace(stamp=whole.stamp * (end == found.size), format=format, end=end)


def may_be_growing(found: LogObject) -> bool:
    return time.time() < (found.modified or 0) + UNFINISHED_SECONDS


def is_json(line: bytes) -> bool:
    with contextlib.suppress(ValueError, RecursionError):
        return isinstance(json.loads(line), dict)
    return False


def _is_elsewhere(store: Store, mark: Mark, found: LogObject) -> bool:
    """Whether the marked log is still there, so that this is another with the same start."""
    if without_codec(mark.url) == without_codec(found.url) or (mark.version == found.version and not store.is_remote):
        return False
    key = mark.url.removeprefix(found.url.removesuffix(found.key))
    with contextlib.suppress(OSError, Unreadable):
        for own in store.children(key[: key.rfind("/") + 1]):
            if isinstance(own, LogObject) and own.key == key:
                return any(marks.matches(store, own, [mark]))
    return False


def _is_older_copy(store: Store, found: LogObject, mark: Mark) -> bool:
    """Whether this was compressed from a log that has since grown, and been read."""
    is_twin = without_codec(found.url) == mark.url != found.url and mark.end > 0
    if not is_twin:
        return False
    with contextlib.closing(store.open(found)) as chunks:
        digest = marks.Digest()
        for _ in digest.through(marks.raw_bytes(chunks), mark.end):
            pass
    return digest.end < mark.end and marks.hashed(digest.head) == mark.head


def _whole_events(store: Store, found: LogObject, format: Format, options: ReadOptions) -> tuple[int, float]:
    """Where a file's last whole event ends, and when the rest will count as one."""
    written, start = min(found.modified or 0, time.time()), max(0, found.size - _TAIL_BYTES)
    if format.reader == "json" or time.time() > written + UNFINISHED_SECONDS:
        return found.size, 0
    *lines, last = store.read(found, start, found.size).split(b"\n")
    if last and not is_json(last):
        end, due = (found.size - len(last) if lines or not start else 0), written + UNFINISHED_SECONDS
    elif time.time() < written + QUIET_SECONDS:
        end, due = found.size, written + QUIET_SECONDS
    else:
        return found.size, 0
    if format.reader in ("timed", "syslog") and not is_json(last):
        while lines and not (last and _starts_event(last, options)):
            end -= len(last := lines.pop()) + 1
    return end, due


def _starts_event(line: bytes, options: ReadOptions) -> bool:
    return line.startswith(b"<") or _kernel.starts_with_time(line, options.time_format or "")
