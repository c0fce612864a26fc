"""The sidecars of one index, wherever they lie."""

from __future__ import annotations

import io
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import cachetools
import pyarrow as pa

from logscan.catalog import sidecar, sidecar_writer
from logscan.catalog.records import NewerRecord
from logscan.catalog.sidecar import BLOCKS, MANIFEST, Coverage, IndexBlock, Sidecar, Sieve, Sifted
from logscan.scanner.sealed import DAMAGED, NewerFormat
from logscan.storage import LogObject, Store, Unreadable
from logscan.storage.cache.share import Share

_WINDOW_BYTES = 1024 * 1024
_WINDOWS_KEPT = 32
_PARSED_BYTES_A_BYTE = 30

T = TypeVar("T")


class IndexFolder:
    """The sidecars in one index's folder, and the reading of their columns.

    It lists the folder and reads the manifests when it is made. Threads may share it. The store and the cache share
    stay the caller's, and a read is cancelled with the store's query.
    """

    def __init__(self, store: Store, share: Share | None, is_listed: bool = True) -> None:
        """Without `is_listed` the folder is not listed, and the caller fills in `files`."""
        self.store = store
        self._share = share
        self._lock = threading.Lock()
        self._windows = cachetools.LRUCache[tuple[str, int], bytes](_WINDOWS_KEPT)
        self._blocks = cachetools.LRUCache[str, list[IndexBlock]](_WINDOWS_KEPT)
        self.files: dict[str, dict[str, LogObject]] = defaultdict(dict)
        """The folder's files, by their sidecar's name and then by the rest of their own."""
        if is_listed:
            for file in store.under(store.root):
                name, _, rest = file.key.removeprefix(store.root).partition(".")
                self.files[name][rest] = file
        names = [name for name, files in self.files.items() if MANIFEST in files]
        with ThreadPoolExecutor(16, "logscan-index") as pool:
            self.sidecars = list(filter(None, (pool.map if store.is_remote else map)(self._sidecar, names)))
        self.damaged = set(names) - {found.name for found in self.sidecars}

    def size(self, names: Iterable[str]) -> int:
        return sum(file.size for name in names for file in self.files[name].values())

    def blocks(self, of: Sidecar) -> list[IndexBlock]:
        with self._lock:
            blocks = self._blocks.get(of.name)
        if blocks is None:
            blocks = self._parsed(self.files[of.name][BLOCKS], sidecar.read_blocks)
            if not _agree(of, blocks):
                raise Unreadable(DAMAGED)
            with self._lock:
                self._blocks[of.name] = blocks
        return blocks

    def column(self, of: Sidecar, block: IndexBlock, column: int) -> pa.Array:
        file, extent = self.files[of.name][sidecar.column_file(column)], block.extents[column]
        return self._remembered(
            file,
            extent.start,
            lambda: sidecar.read_column(column, block, self._read(file, extent.start, extent.end)),
            pa.Array.get_total_buffer_size,
        )

    def sifted(self, of: Sidecar, block: IndexBlock, column: int, sieve: Sieve) -> Sifted | None:
        """A column's texts that may pass. None if it is to be read whole, as it is when the cache has or wants it."""
        file, extent, share = self.files[of.name][sidecar.column_file(column)], block.extents[column], self._share
        if share and file.stamp and (share.has_room or share.holds((file.url, file.stamp, extent.start))):
            return None
        return sidecar.sift_column(column, block, self._read(file, extent.start, extent.end), sieve)

    def would_fetch(self, of: Sidecar, block: IndexBlock, column: int) -> tuple[LogObject, int, int] | None:
        """The file and range that `column` would ask the store for, or None if the cache has them."""
        file, extent = self.files[of.name][sidecar.column_file(column)], block.extents[column]
        if self._share and self._share.holds((file.url, file.stamp, extent.start)):
            return None
        return file, *self._request_for(file, extent.start, extent.end)

    def is_sound(self, of: Sidecar) -> bool:
        """Whether every column of a sidecar passes its checksum. It reads them all."""
        try:
            for block in self.blocks(of):
                for column in range(len(of.sizes)):
                    self.column(of, block, column)
        except Unreadable:
            return False
        return True

    def narrow(self, of: Sidecar, coverage: Coverage) -> None:
        """Replaces a sidecar with a copy that has only these of its fields. Raises Unreadable."""
        kept = [number for number, name in enumerate(of.coverage.fields) if name in coverage.fields]
        columns = [*range(sidecar.FIRST_FIELD), *(sidecar.FIRST_FIELD + number for number in kept)]
        blocks = [
            block._replace(
                spellings=[block.spellings[number] for number in kept],
                ranges=[block.ranges[number] for number in kept],
                extents=[block.extents[column] for column in columns],
            )
            for block in self.blocks(of)
        ]
        files = (io.BytesIO(self.store.read(self.files[of.name][sidecar.column_file(column)])) for column in columns)
        sidecar_writer.write(self.store, coverage, of.entries, blocks, files)
        self.delete(of.name)

    def delete(self, name: str) -> None:
        """Deletes a sidecar, manifest first, so that no reader counts on files that are going."""
        files = self.files[name]
        for part in sorted(files, key=lambda part: part != MANIFEST):
            self.store.delete(files[part].key)

    def _sidecar(self, name: str) -> Sidecar | None:
        files = self.files[name]
        try:
            found = self._parsed(files[MANIFEST], partial(Sidecar.read, name))
        except NewerFormat as error:
            raise NewerRecord(f"Cannot use the index at {self.store.name}: {error}. --no-index ignores it.") from None
        except Unreadable:
            return None
        sizes = [getattr(files.get(sidecar.column_file(column)), "size", None) for column in range(len(found.sizes))]
        has_every_column = len(sizes) == sidecar.FIRST_FIELD + len(found.coverage.fields)
        return found if has_every_column and sizes == found.sizes and BLOCKS in files else None

    def _parsed(self, file: LogObject, parse: Callable[[bytes], T]) -> T:
        return self._remembered(
            file, 0, lambda: parse(self.store.read(file)), lambda _: _PARSED_BYTES_A_BYTE * file.size
        )

    def _remembered(self, file: LogObject, start: int, load: Callable[[], T], size_of: Callable[[T], int]) -> T:
        if not (self._share and file.stamp):
            return load()
        return self._share.remembered((file.url, file.stamp, start), file.url, load, size_of)

    def _read(self, file: LogObject, start: int, end: int) -> bytes:
        first, last = self._request_for(file, start, end)
        if (first, last) == (start, end):
            return self.store.read(file, start, end)
        with self._lock:
            window = self._windows.get((file.key, first))
        if window is None:
            window = self.store.read(file, first, last)
            with self._lock:
                self._windows[file.key, first] = window
        return window[start - first : end - first]

    def _request_for(self, file: LogObject, start: int, end: int) -> tuple[int, int]:
        """The range to fetch for a batch. Those of small objects lie side by side, and come in one request."""
        first = start - start % _WINDOW_BYTES
        if end - start > _WINDOW_BYTES // 8 or end > first + _WINDOW_BYTES:
            return start, end
        return first, min(first + _WINDOW_BYTES, file.size)


def _agree(manifest: Sidecar, blocks: list[IndexBlock]) -> bool:
    """Whether a sidecar's two tables of contents describe the same columns and events."""
    fields = len(manifest.coverage.fields)
    for block in blocks:
        if (len(block.spellings), len(block.ranges), len(block.extents)) != (fields, fields, len(manifest.sizes)):
            return False
    for entry in manifest.entries:
        own = blocks[entry.first_block : entry.first_block + entry.blocks]
        if len(own) != entry.blocks or sum(block.events for block in own) != entry.events:
            return False
    return True
