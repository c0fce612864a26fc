"""Sorts rows by integer keys in bounded memory: sorted runs go to temporary files, and are merged.

DuckDB's sort needs room for a fixed number of rows, however wide, and for a block of each of its runs.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from logscan.access.survivors import as_numbers, int64_array
from logscan.common.channel import Stop
from logscan.common.files import TemporaryFile

MERGED_AT_ONCE = 64

_LZ4 = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_SIGN, _LAST = np.uint64(1 << 63), np.uint64(2**64 - 1)


class Key(NamedTuple):
    """A bigint column. NULL comes last either way."""

    name: str
    descending: bool


class _Head(NamedTuple):
    """The next rows of a run."""

    rows: pa.RecordBatch
    keys: np.ndarray
    rest: Iterator[pa.RecordBatch]


class MergeSort:
    def __init__(self, keys: Sequence[Key], run_bytes: int, stop: Stop) -> None:
        """No two rows may tie. It holds about three times `run_bytes`."""
        self._keys = keys
        self._run_bytes = run_bytes
        self._batch_bytes = run_bytes // MERGED_AT_ONCE
        self._stop = stop
        self._files = contextlib.ExitStack()
        self._levels: list[list[TemporaryFile]] = []
        """The runs on disk, by how many merges made them."""

    def sorted(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        held: list[pa.RecordBatch] = []
        size = 0
        with self._files:
            for batch in batches:
                held.append(batch)
                if (size := size + batch.get_total_buffer_size()) >= self._run_bytes:
                    self._keep(self._in_order(held), 0)
                    size = 0
            runs = [_read(file) for level in self._levels for file in level]
            yield from self._merged([*runs, self._in_order(held)]) if runs else self._in_order(held)

    def _in_order(self, batches: list[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """It empties the list, so that the rows are held only once."""
        if batches:
            rows = pa.concat_batches(batches)
            batches.clear()
            order = np.argsort(self._keys_of(rows), kind="stable")
            step = max(1, len(rows) * self._batch_bytes // max(1, rows.nbytes))
            for start in range(0, len(order), step):
                self._stop.check()
                yield _taken(rows, order[start : start + step])

    def _keep(self, run: Iterator[pa.RecordBatch], level: int) -> None:
        if (first := next(run, None)) is None:
            return
        file = self._files.enter_context(TemporaryFile())
        with pa.ipc.new_stream(file, first.schema, options=_LZ4) as writer:
            for batch in itertools.chain([first], run):
                self._write(batch, writer)
        if level == len(self._levels):
            self._levels.append([])
        self._levels[level].append(file)
        if len(self._levels[level]) == MERGED_AT_ONCE:
            full, self._levels[level] = self._levels[level], []
            self._keep(self._merged(list(map(_read, full))), level + 1)

    def _write(self, rows: pa.RecordBatch, writer: pa.ipc.RecordBatchStreamWriter) -> None:
        """A merge holds a batch of each run, so each must be small, however wide its rows are."""
        if len(rows) > 1 and rows.nbytes > 2 * self._batch_bytes:
            self._write(rows.slice(0, len(rows) // 2), writer)
            self._write(rows.slice(len(rows) // 2), writer)
        else:
            writer.write_batch(rows)

    def _merged(self, runs: list[Iterator[pa.RecordBatch]]) -> Iterator[pa.RecordBatch]:
        """Each step gives the rows up to the first end of a batch, since no unread row can come before that."""
        heads = [head for run in runs if (head := self._next_of(run))]
        while heads:
            self._stop.check()
            bound = min(head.keys[-1] for head in heads)
            counts = [int(head.keys.searchsorted(bound, "right")) for head in heads]
            due = [(head, count) for head, count in zip(heads, counts, strict=True) if count]
            rows = pa.concat_batches([head.rows.slice(0, count) for head, count in due])
            keys = np.concatenate([head.keys[:count] for head, count in due])
            yield rows if len(due) == 1 else _taken(rows, np.argsort(keys, kind="stable"))
            heads = [after for pair in zip(heads, counts, strict=True) if (after := self._advanced(*pair))]

    def _advanced(self, head: _Head, count: int) -> _Head | None:
        if count == len(head.keys):
            return self._next_of(head.rest)
        return _Head(head.rows.slice(count), head.keys[count:], head.rest) if count else head

    def _next_of(self, run: Iterator[pa.RecordBatch]) -> _Head | None:
        rows = next(run, None)
        return None if rows is None else _Head(rows, self._keys_of(rows), run)

    def _keys_of(self, rows: pa.RecordBatch) -> np.ndarray:
        """For each row, bytes that sort as its keys do."""
        parts = np.empty((len(rows), len(self._keys)), ">u8")
        for place, (name, descending) in enumerate(self._keys):
            column = rows.column(name)
            ranks = as_numbers(pa.chunked_array([column.drop_null()])).view(np.uint64) ^ _SIGN
            is_set = np.frombuffer(column.is_valid().cast(pa.uint8()).buffers()[1], np.bool_, len(rows))
            parts[:, place] = _LAST
            parts[is_set, place] = ~ranks if descending else ranks
        return parts.view(f"S{8 * len(self._keys)}").ravel()


def _taken(rows: pa.RecordBatch, places: np.ndarray) -> pa.RecordBatch:
    return rows.take(int64_array(places))


def _read(file: TemporaryFile) -> Iterator[pa.RecordBatch]:
    with file:
        file.seek(0)
        yield from pa.ipc.open_stream(file, options=pa.ipc.IpcReadOptions(use_threads=False))
