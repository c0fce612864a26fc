"""Knows a log again after it has grown, been compressed or been rotated, so that ingest adds only what is new.

Each origin belongs to a chain: one log, under whatever names it has had. An object continues a chain if it starts with
all the chain's events. Logs can start alike, so names must agree too, and one run continues a chain only once.
"""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable

import pyarrow as pa
import xxhash

from logscan.scanner import strings
from logscan.scanner.codecs import SUFFIXES
from logscan.scanner.row_blocks import Origin
from logscan.scanner.storage import LogObject

_CODEC = re.compile(rf"(?:{'|'.join(map(re.escape, SUFFIXES))})\Z")
_NUMBER = re.compile(r"\.(\d{1,3})\Z")
_ROTATION = re.compile(r"(?:\.\d{1,3}|[.-]\d{4}-?\d\d-?\d\d[\d-]*)\Z")
_LINE_OF_RECORD = b'{"__logscan__":{"line":'


class Progress:
    """How many events of an object have been seen, and digests by which to know them again."""

    def __init__(self) -> None:
        self.events = 0
        self._hash = xxhash.xxh3_128()
        self._last = b""

    def add(self, records: pa.Array) -> None:
        self._hash.update(self._last)
        self._hash.update(strings.joined_bytes(records[:-1]))
        self._last = bytes(strings.joined_bytes(records[-1:]))
        self.events += len(records)

    def origin(self, url: str, stamp: str, chain: str) -> Origin:
        line = self._last_line()
        return Origin(url, stamp, chain, self.events, self._hash.hexdigest(), len(line), xxhash.xxh3_64_hexdigest(line))

    def is_at(self, origin: Origin) -> bool:
        """Whether these are the origin's events, though its last may have been unfinished."""
        last_digest = xxhash.xxh3_64_hexdigest(self._last_line()[: origin.last_size])
        return (self.events, self._hash.hexdigest(), last_digest) == (origin.events, origin.digest, origin.last_digest)

    def _last_line(self) -> bytes:
        if not self._last.startswith(_LINE_OF_RECORD):
            return self._last[:-1]
        line: str = json.JSONDecoder().raw_decode(self._last[len(_LINE_OF_RECORD) :].decode("latin-1"))[0]
        return line.encode("latin-1")


class Chains:
    def __init__(self, origins: Iterable[Origin], is_local: bool) -> None:
        """`origins` are oldest first. Only local files are rotated."""
        self._is_local = is_local
        latest: dict[str, Origin] = {}
        for origin in origins:
            latest.pop(origin.chain, None)
            latest[origin.chain] = origin
        self._last_named = {origin.url: origin for origin in latest.values()}
        self._free: dict[str, list[Origin]] = defaultdict(list)
        self._finished: dict[tuple[str, str], Origin] = {}
        for origin in reversed(latest.values()):
            self._free[self._family(origin.url)].append(origin)
            self._finished |= {(origin.url, origin.stamp): origin} if origin.stamp else {}

    def name_of(self, found: LogObject) -> str:
        return os.path.realpath(found.key) if self._is_local and not found.is_stream else found.url

    def take_if_unchanged(self, found: LogObject) -> bool:
        if origin := self._finished.get((self.name_of(found), found.stamp)):
            self.take(origin)
        return origin is not None

    def take(self, origin: Origin) -> None:
        if origin in (free := self._free[self._family(origin.url)]):
            free.remove(origin)

    def in_order_of_claim(self, objects: Iterable[LogObject]) -> list[LogObject]:
        """A rotated file has the first claim on the events of the name that it had."""
        return sorted(objects, key=lambda found: not is_rotated(self.name_of(found)))

    def candidates(self, found: LogObject) -> list[Origin]:
        """The chains that it could continue. Of logs with the same events, the first is the likeliest."""
        name = self.name_of(found)
        free = [] if found.is_stream else [origin for origin in self._free.get(self._family(name), []) if origin.events]
        renamed = [origin for origin in free if origin.url != name and self._could_become(origin.url, name)]
        own = [origin for origin in free if origin is self._last_named.get(name)]
        return sorted(renamed, key=lambda origin: -_number(origin.url)) + own

    def _could_become(self, old: str, new: str) -> bool:
        return without_codec(old) in (without_codec(new), self._family(new)) or 0 <= _number(old) < _number(new)

    def _family(self, name: str) -> str:
        return family_of(name) if self._is_local else name


def without_codec(path: str) -> str:
    return _CODEC.sub("", path)


def without_number(path: str) -> str:
    return _NUMBER.sub("", without_codec(path))


def family_of(path: str) -> str:
    """The name that a local file had before it was rotated or compressed."""
    return _ROTATION.sub("", without_codec(path))


def is_rotated(path: str) -> bool:
    return _ROTATION.search(without_codec(path)) is not None


def _number(name: str) -> int:
    rotated = _NUMBER.search(without_codec(name))
    return int(rotated[1]) if rotated else -1
