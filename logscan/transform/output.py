"""What one batch writes to one destination: a file for each partition that has events."""

from __future__ import annotations

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logscan.catalog.block_writer import BlockWriter
from logscan.common.files import TemporaryFile
from logscan.common.tuning import Tuning
from logscan.output.layout import Layout, Slot
from logscan.output.parquet import write_parquet
from logscan.plan import types
from logscan.scanner import strings
from logscan.scanner.codecs import compressed
from logscan.scanner.deflate import gzipped
from logscan.scanner.event_time import RULES
from logscan.scanner.row_blocks import Segment, Times
from logscan.storage import Store
from logscan.transform.destination import partition_of, partition_seconds
from logscan.transform.job import Target

_DEFAULT_TIMES = Times(None, None, None, RULES)
_SPOOLED = pa.schema([("record", strings.TEXT), ("second", pa.int64())])
_LZ4 = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_PARQUET = Layout((Slot("__time__", types.BIGINT), Slot("", types.EVENT)), is_sparse=True)
_PIECE_BYTES = 1024 * 1024
_UNTIMED = np.iinfo(np.int64).min


def output_for(target: Target, sets_time: bool, tuning: Tuning) -> BlocksOutput | SpooledOutput:
    """A new output for one batch. One thread adds its events, writes its partitions, and must close it.

    `sets_time` says that the script gives events a time of its own, which none of their fields has.
    """
    if target.format == "rows" and not target.dated:
        return BlocksOutput(tuning.row_block_bytes)
    return SpooledOutput(target, sets_time)


class BlocksOutput:
    """One object of row blocks, made as the events come."""

    def __init__(self, block_bytes: int) -> None:
        self._writer = BlockWriter(_DEFAULT_TIMES, block_bytes)

    @property
    def events(self) -> int:
        return self._writer.events

    @property
    def partitions(self) -> list[str]:
        return [""] if self.events else []

    def add(self, records: pa.Array, seconds: pa.Array) -> None:
        self._writer.add(records, seconds, Segment(0, int(time.time()), (), "json"))

    def write(self, partition: str, store: Store, key: str) -> int:
        """Stores the object, and gives its size. A key is named after its batch, so one that is taken has the same."""
        self._writer.put(store, key)
        return self._writer.stored_size

    def close(self) -> None:
        self._writer.close()


class SpooledOutput:
    """An output whose events wait in one temporary file, so that only one partition is open at a time."""

    def __init__(self, target: Target, sets_time: bool) -> None:
        self.events = 0
        self._target = target
        self._sets_time = sets_time
        self._file = TemporaryFile()
        self._spool = pa.ipc.new_file(self._file, _SPOOLED, options=_LZ4)
        self._reader: pa.RecordBatchFileReader | None = None
        self._numbers: dict[str, list[int]] = defaultdict(list)
        """Each partition's batches in the spool."""
        self._batches = 0

    @property
    def partitions(self) -> list[str]:
        return sorted(self._numbers)

    def add(self, records: pa.Array, seconds: pa.Array) -> None:
        self.events += len(records)
        if not len(records):
            return
        for partition, part in self._by_partition(pa.record_batch([records, seconds], schema=_SPOOLED)):
            self._spool.write_batch(part)
            self._numbers[partition].append(self._batches)
            self._batches += 1

    def write(self, partition: str, store: Store, key: str) -> int:
        if not self._reader:
            self._spool.close()
            self._reader = pa.ipc.open_file(self._file)
        pieces = _joined(map(self._reader.get_batch, self._numbers[partition]))
        if self._target.format == "rows":
            with contextlib.closing(BlocksOutput(store.tuning.row_block_bytes)) as blocks:
                for piece in pieces:
                    blocks.add(piece["record"], piece["second"])
                return blocks.write(partition, store, key)
        with TemporaryFile() as file:
            if self._target.format == "parquet":
                columns = ([piece["second"], _events(piece["record"], keeps_nulls=False)] for piece in pieces)
                batches = (pa.record_batch(each, ["", ""]) for each in columns)
                write_parquet(_PARQUET, batches, file)
            else:
                self._write_lines(pieces, file)
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            store.put(key, file)
            return size

    def close(self) -> None:
        self._file.close()

    def _by_partition(self, rows: pa.RecordBatch) -> Iterator[tuple[str, pa.RecordBatch]]:
        if not (dated := self._target.dated):
            yield "", rows
            return
        width = partition_seconds(dated)
        spans = rows["second"].fill_null(_UNTIMED).to_numpy() // width
        order = np.argsort(spans, kind="stable")
        distinct, starts, counts = np.unique(spans[order], return_index=True, return_counts=True)
        in_order = rows.take(order) if len(distinct) > 1 else rows
        for span, start, count in zip(distinct.tolist(), starts.tolist(), counts.tolist(), strict=True):
            yield partition_of(dated, span * width), in_order.slice(start, count)

    def _write_lines(self, pieces: Iterable[pa.RecordBatch], file: BinaryIO) -> None:
        def lines() -> Iterator[memoryview]:
            for records, seconds in (piece.columns for piece in pieces):
                yield strings.joined_bytes(_events(records, seconds if self._sets_time else None))

        for data in gzipped(lines()) if self._target.compression == "gzip" else map(compressed, lines()):
            file.write(data)


def _events(records: pa.Array, seconds: pa.Array | None = None, keeps_nulls: bool = True) -> pa.Array:
    """Each record as a line of plain JSON. With `seconds`, they become `__time__`."""
    omitted = ["__logscan__"] if seconds is None else ["__logscan__", "__time__"]
    members = strings.record_members(records, omitted, keeps_nulls)
    nothing = pa.scalar("", strings.TEXT)
    if seconds is not None:
        stamps = pc.binary_join_element_wise(
            pa.scalar(',"__time__":', strings.TEXT), seconds.cast(strings.TEXT), nothing
        )
        members = pc.binary_join_element_wise(stamps.fill_null(nothing), members, nothing)
    opening, closing = (pa.scalar(text, strings.TEXT) for text in ("{", "}\n"))
    return pc.binary_join_element_wise(opening, pc.utf8_ltrim(members, ","), closing, nothing)


def _joined(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The batches joined into larger pieces, since events of many dates leave the spool in small ones."""
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size >= _PIECE_BYTES:
            yield pa.concat_batches(held)
            held, size = [], 0
    if held:
        yield pa.concat_batches(held)
