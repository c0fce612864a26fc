"""A split's stored bytes: from the disk cache as far as it has them, and else from the store."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import cachetools

from logscan.common.statistics import BY_CACHE, Traffic
from logscan.common.usage import STORED, Usage
from logscan.storage import Download, LogObject, Store
from logscan.storage.cache import key_of
from logscan.storage.cache.share import Share
from logscan.storage.cutter import Cutter

_KEPT_TAIL_BYTES = 64 * 1024 * 1024


class _Piece(NamedTuple):
    """A part of an object that is one entry in the cache."""

    key: bytes
    start: int
    end: int


class Fetcher:
    """A run's threads share it. Whoever opens a download closes it."""

    def __init__(self, store: Store, share: Share | None, traffic: Traffic) -> None:
        self.store = store
        self._traffic = traffic
        self._share = share if store.is_remote else None
        self._tails = cachetools.LRUCache[LogObject, bytes](_KEPT_TAIL_BYTES, len)
        self._lock = threading.Lock()

    def keep_tail(self, log_object: LogObject, tail: bytes) -> None:
        """Keeps the table of contents at an object's end for a while, for the readers of its parts."""
        if len(tail) <= _KEPT_TAIL_BYTES:
            with self._lock:
                self._tails[log_object] = tail

    def kept_tail(self, log_object: LogObject) -> bytes | None:
        with self._lock:
            return self._tails.get(log_object)

    def open(self, log_object: LogObject, start: int = 0, end: int | None = None) -> Download:
        """Starts a download, and returns at once."""
        if start == end and log_object.size:
            return _nothing()
        if not (self._share and log_object.stamp):
            return self.store.open(log_object, start, end)
        pieces = self._pieces(log_object, start, end)
        download = None if self._share.has(pieces[0].key) else self.store.open(log_object, start, end)
        return _Closing(self._through_cache(self._share, log_object, pieces, download), download)

    def open_all(self, objects: Sequence[LogObject]) -> Sequence[Download]:
        """Starts the downloads of some objects that have stamps, each whole, with one look in the cache."""
        if not (share := self._share):
            return self.store.open_all(objects)
        pieces = [self._pieces(found, 0, None) for found in objects]
        held = share.bytes_among([each[0].key for each in pieces])
        missing = [found for found, each in zip(objects, pieces, strict=True) if each[0].key not in held]
        started = iter(self.store.open_all(missing))
        downloads = [None if each[0].key in held else next(started) for each in pieces]
        return [
            _Closing(self._through_cache(share, found, each, download), download)
            for found, each, download in zip(objects, pieces, downloads, strict=True)
        ]

    def would_use(self, log_object: LogObject, start: int = 0, end: int | None = None, stops: bool = False) -> Usage:
        """If it `stops`, all the rest of the object is asked for, and the download is closed at `end`."""
        end = log_object.size if end is None else end
        if (share := self._share) and log_object.stamp:
            pieces = self._pieces(log_object, start, None if stops else end)
            held = itertools.takewhile(lambda piece: share.has(piece.key), pieces)
            start = min(end, max((piece.end for piece in held), default=start))
        return self.store.use_of_reading(log_object, end - start)

    def forget(self, log_object: LogObject, start: int = 0, end: int | None = None) -> None:
        """Bytes that turned out damaged may have been damaged on their way here."""
        if self._share and log_object.stamp:
            pieces = self._pieces(log_object, start, end)
            self._share.forget_bytes([piece.key for piece in pieces])

    def _through_cache(
        self, share: Share, log_object: LogObject, pieces: list[_Piece], download: Download | None
    ) -> Generator[bytes]:
        while download is None and pieces:
            if (data := share.get_bytes(pieces[0].key)) is None:
                download = self.store.open(log_object, pieces[0].start, pieces[-1].end)
            else:
                del pieces[0]
                spared = self.store.use_of_reading(log_object, len(data))
                self._traffic.spare(
                    BY_CACHE, Usage({use: n for use, n in spared.items() if use.what == STORED or not pieces})
                )
                # Decompressors copy what they have not used, so they get small chunks.
                step = self.store.tuning.chunk_bytes
                yield from (data[at : at + step] for at in range(0, len(data), step))
        if download is None:
            return
        with contextlib.closing(download):
            stream = Cutter(download)
            for key, start, end in pieces:
                chunks = []
                for chunk in stream.take(end - start):
                    chunks.append(chunk)
                    yield chunk
                share.put_bytes(key, log_object.url, *chunks)
            stream.is_at_end()  # A response that is read to its end leaves its connection fit for use.

    def _pieces(self, log_object: LogObject, start: int, end: int | None) -> list[_Piece]:
        step, end = self.store.tuning.cached_piece_bytes, log_object.size if end is None else end
        bounds = ((at, min(at + step, end)) for at in range(start, end, step))
        return [_Piece(key_of("stored", log_object.url, log_object.stamp, *each), *each) for each in bounds]


def _nothing() -> Generator[bytes]:
    yield from ()


class _Closing:
    """A generator that is closed before it starts runs none of its code, but its download must still end."""

    def __init__(self, chunks: Generator[bytes], download: Download | None) -> None:
        self._chunks = chunks
        self._download = download

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> bytes:
        return next(self._chunks)

    def close(self) -> None:
        self._chunks.close()
        if self._download:
            self._download.close()
