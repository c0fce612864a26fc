"""How far each log has been read. A log is known again by its raw bytes, whatever its name and codec have become."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import NamedTuple

import xxhash

from logscan.scanner import row_blocks
from logscan.scanner.codecs import decompressed, peek
from logscan.scanner.deflate import crc32
from logscan.scanner.encoding import as_utf8
from logscan.scanner.storage import LogObject, Store

END_BYTES = 4096
MAX_LAST_LINE_BYTES = 1024 * 1024


class Mark(NamedTuple):
    url: str
    stamp: str
    """Empty if the object has more to give."""
    version: str = ""
    end: int = -1
    """The raw bytes that were read. With -1, the mark says only that this version of the object has nothing new."""
    head: str = ""
    tail: str = ""
    crc: int = 0
    events: int = 0
    taken: int = 0
    """The position before which events have been written."""
    last: int = 0
    """That of a last event which may not have ended, or else `end`."""
    is_open: bool = False
    """Whether a line break would not end that event."""


class Match(NamedTuple):
    mark: Mark
    following: bytes
    """The object's next raw byte, if it has one."""

    @property
    def start(self) -> int:
        """An event that was written unfinished, and has since gone on, is written again whole."""
        has_gone_on = self.following and (self.mark.is_open or self.following not in b"\r\n")
        return self.mark.last if has_gone_on else self.mark.taken


class Digest:
    """Takes in raw bytes as they pass."""

    def __init__(self, earlier: Mark | None = None, position: int = 0) -> None:
        """With a position, the bytes before it are those of the earlier mark."""
        self.end = position
        self.last_line = b""
        self.last_line_start = position
        self.head = self.tail = b""
        self._crc, self._summed = (earlier.crc, earlier.end) if earlier and position else (0, 0)

    def through(self, chunks: Iterable[bytes], end: int | None = None) -> Iterator[bytes]:
        for chunk in chunks:
            self.add(part := chunk if end is None else chunk[: end - self.end])
            yield part
            if len(part) < len(chunk):
                return

    def add(self, part: bytes) -> None:
        self._crc = crc32(memoryview(part)[max(0, self._summed - self.end) :], self._crc)
        self.head += part[: END_BYTES - len(self.head)]
        self.tail = (self.tail + part[-END_BYTES:])[-END_BYTES:]
        if after_break := part.rfind(b"\n") + 1:
            self.last_line, self.last_line_start = b"", self.end + after_break
        self.last_line += part[after_break : after_break + MAX_LAST_LINE_BYTES - len(self.last_line)]
        self.end += len(part)

    def values(self) -> tuple[int, str, str, int]:
        """A mark's end, head, tail and crc."""
        return self.end, hashed(self.head), hashed(self.tail), self._crc


def hashed(data: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(data)


def stamp_of(found: LogObject, store: Store) -> str:
    """An object that is uploaded again unchanged keeps its ETag."""
    changed = "" if store.is_remote and found.version else f":{found.stamp or found.modified}"
    return f"{found.version}:{found.size}{changed}"


def raw_bytes(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Row blocks stay as they are, since their table says how to read them."""
    magic, chunks = yield from peek(chunks, row_blocks.HEADER.size)
    yield from chunks if row_blocks.table_size(magic) else as_utf8(decompressed(chunks))


def raw_head(store: Store, found: LogObject) -> bytes:
    with contextlib.closing(store.open(found)) as chunks:
        return b"".join(Digest().through(raw_bytes(chunks), END_BYTES))


def matches(store: Store, found: LogObject, marks: Sequence[Mark]) -> Generator[Match]:
    """The marks that the object starts with. Raises Unreadable."""
    head = functools.cache(lambda: raw_head(store, found))
    for mark in marks:
        if mark.end < 0 or hashed(head()[: mark.end]) != mark.head:
            continue
        # A file that is being followed cannot be read whole at each poll.
        if not store.is_remote and found.version == mark.version and found.size > mark.end:
            tail = store.read(found, max(0, mark.end - END_BYTES), mark.end + 1)
            if hashed(tail[:-1]) == mark.tail:
                yield Match(mark, tail[-1:])
                continue
        digest, following = Digest(), b""
        with contextlib.closing(store.open(found)) as chunks:
            for chunk in raw_bytes(chunks):
                digest.add(chunk[: (wanted := mark.end - digest.end)])
                if following := chunk[wanted : wanted + 1]:
                    break
        if digest.values() == (mark.end, mark.head, mark.tail, mark.crc):
            yield Match(mark, following)
