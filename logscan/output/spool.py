"""What has to wait until the last row has been seen, in a nameless file that goes with the spool."""

from __future__ import annotations

import itertools
import os
import weakref
from collections.abc import Iterable, Iterator

import pyarrow as pa

from logscan.common.files import TemporaryFile
from logscan.common.parallel import in_threads

_LZ4 = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_MOST_READ_BYTES = 2**30


class Spool:
    """Runs of bytes, which can be iterated any number of times."""

    def __init__(self) -> None:
        self._file = TemporaryFile()
        weakref.finalize(self, self._file.close)
        self._ends = [0]

    def add(self, data: pa.Buffer) -> None:
        self._ends.append(self._ends[-1] + self._file.write(data))

    def __iter__(self) -> Iterator[bytes]:
        for start, end in itertools.pairwise(self._ends):
            starts = range(start, end, _MOST_READ_BYTES)
            yield b"".join(os.pread(self._file.fileno(), min(_MOST_READ_BYTES, end - at), at) for at in starts)


class BatchSpool:
    """Batches, which can be iterated any number of times."""

    def __init__(self, batches: Iterable[pa.RecordBatch], threads: int = 1) -> None:
        self._threads = threads
        self._spool = Spool()
        for data in in_threads(packed, batches, threads):
            self._spool.add(data)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return in_threads(unpacked, self._spool, self._threads)

    def columns(self, places: list[int]) -> Iterator[pa.RecordBatch]:
        """The batches with just these columns, in their own order. The others are not decompressed."""
        return (unpacked(data, places) for data in self._spool)


def packed(batch: pa.RecordBatch) -> pa.Buffer:
    """The batch as compressed bytes that stand alone."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema, options=_LZ4) as writer:
        writer.write_batch(batch)
    return sink.getvalue()


def unpacked(data: bytes, places: list[int] | None = None) -> pa.RecordBatch:
    options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=places)
    return pa.ipc.open_stream(data, options=options).read_next_batch()
