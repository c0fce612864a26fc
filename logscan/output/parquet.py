"""The format parquet.

pyarrow's writer takes one thread, and needs every column before the first row. So it writes each row group as a file
of its own, while the scan goes on, and those are joined at the end. A group gets NULLs for the columns that it lacked.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import IO, NamedTuple

import pyarrow as pa

from logscan.common.parallel import in_threads
from logscan.output import thrift
from logscan.output.columns import Columns, Key, Piece
from logscan.output.layout import Layout
from logscan.output.spool import BatchSpool, Spool
from logscan.output.tabular import has_numbers, plain_pieces
from logscan.output.thrift import I64, LIST, STRUCT

_FIRST_GROUP_BYTES, _MOST_GROUP_BYTES = 4 * 1024**2, 32 * 1024**2
_LEAST_CHUNK_BYTES = 32 * 1024
"""Each chunk has a cost of its own, and an entry in the footer."""
_DICTIONARY_BYTES = 64 * 1024
"""Values that overflow this mostly differ, and zstd packs those as well in less time."""
_PAGE_BYTES = 128 * 1024
"""A page is compressed while it is still in the CPU's cache."""
_MAGIC = b"PAR1"

# The numbers of fields in parquet.thrift: of FileMetaData, RowGroup, ColumnChunk and ColumnMetaData.
_FILE_ROWS, _ROW_GROUPS = 3, 4
_CHUNKS, _GROUP_RAW_BYTES, _GROUP_ROWS, _GROUP_OFFSET, _GROUP_BYTES = 1, 2, 3, 5, 6
_CHUNK_METADATA = 3
_RAW_BYTES, _BYTES, _DATA_OFFSET, _DICTIONARY_OFFSET = 6, 7, 9, 11


class _Group(NamedTuple):
    rows: int
    keys: list[Key]


class _Chunk(NamedTuple):
    """A column chunk: its entry in the footer, with offsets from its own start, and its pages."""

    entry: thrift.Struct
    pages: memoryview


def write_parquet(layout: Layout, batches: Iterable[pa.RecordBatch], file: IO[bytes], threads: int = 1) -> None:
    if any(has_numbers(slot.type) for slot in layout.slots):
        batches = BatchSpool(batches, threads)
    columns, groups = Columns(layout), list[_Group]()
    kinds: dict[Key, pa.DataType] = {}

    def schema_of(keys: Sequence[Key]) -> pa.Schema:
        return pa.schema([(columns.slot(key).name, kinds[key]) for key in keys])

    def tables() -> Iterator[pa.Table]:
        for pieces in _in_groups(plain_pieces(layout, columns, batches, threads)):
            own = {key: column.type for piece in pieces for key, column in piece.columns.items()}
            kinds.update(own)
            groups.append(_Group(sum(piece.rows for piece in pieces), keys := list(own)))
            schema = schema_of(keys)
            yield pa.Table.from_batches([pa.record_batch(piece.arrays(keys), schema) for piece in pieces], schema)

    files: Iterable[pa.Buffer | bytes] = in_threads(_as_file, tables(), threads)
    if layout.has_events:
        spool = Spool()
        for data in files:
            spool.add(data)
        files = spool
    joined = _JoinedFile(file)
    for number, data in enumerate(files):
        if rows := groups[number].rows:
            chunks = _chunks_in(data)
            found = {key: [next(chunks) for _ in range(_leaves(kinds[key]))] for key in groups[number].keys}
            nulls = _Nulls(rows)
            wanted = (found.get(key) or [nulls.named(columns.slot(key).name)] for key in columns.keys())  # noqa: SIM118
            joined.add(rows, [chunk for own in wanted for chunk in own])
    joined.finish(schema_of(columns.keys()))


def _in_groups(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """Groups start small, so that a short result keeps every thread busy too."""
    held: list[Piece] = []
    keys: set[Key] = set()
    rows = text = total = 0
    for piece in pieces:
        held.append(piece)
        keys.update(piece.columns)
        rows += piece.rows
        text += sum(column.nbytes - 4 * piece.rows for column in piece.columns.values())
        size = text + 4 * rows * len(keys)
        if size >= min(_MOST_GROUP_BYTES, max(_FIRST_GROUP_BYTES, total // 4, _LEAST_CHUNK_BYTES * len(keys))):
            yield held
            held, keys, rows, text, total = [], set(), 0, 0, total + size
    if held:
        yield held


def _as_file(table: pa.Table) -> pa.Buffer:
    """A file with one row group, in which nothing but the chunks' metadata has an offset."""
    import pyarrow.parquet

    sink = pa.BufferOutputStream()
    sizes = {"dictionary_pagesize_limit": _DICTIONARY_BYTES, "data_page_size": _PAGE_BYTES}
    pyarrow.parquet.write_table(table, sink, max(1, len(table)), compression="zstd", write_page_index=False, **sizes)
    return sink.getvalue()


def _footer_of(file: pa.Buffer | bytes) -> thrift.Struct:
    size = int.from_bytes(file[len(file) - 8 : len(file) - 4], "little")
    return thrift.decoded(bytes(file[len(file) - 8 - size : len(file) - 8]))


def _chunks_in(file: pa.Buffer | bytes) -> Iterator[_Chunk]:
    _, (_, (group,)) = _footer_of(file)[_ROW_GROUPS]
    _, (_, entries) = group[_CHUNKS]
    for entry in entries:
        _, metadata = entry[_CHUNK_METADATA]
        _, start = metadata.get(_DICTIONARY_OFFSET, metadata[_DATA_OFFSET])
        yield _Chunk(_moved(entry, -start), memoryview(file)[start : start + metadata[_BYTES][1]])


def _moved(entry: thrift.Struct, distance: int) -> thrift.Struct:
    _, metadata = entry[_CHUNK_METADATA]
    offsets = {n: (I64, metadata[n][1] + distance) for n in (_DATA_OFFSET, _DICTIONARY_OFFSET) if n in metadata}
    return entry | {_CHUNK_METADATA: (STRUCT, metadata | offsets)}


def _leaves(kind: pa.DataType) -> int:
    """How many chunks a column of this type has."""
    return sum(_leaves(kind.field(index).type) for index in range(kind.num_fields)) or 1


class _Nulls:
    """Chunks of text with no value, which differ only in their names."""

    _PATH = 3

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._chunk: _Chunk | None = None

    def named(self, name: str) -> _Chunk:
        self._chunk = self._chunk or next(_chunks_in(_as_file(pa.table([pa.nulls(self._rows, pa.string())], [""]))))
        entry, pages = self._chunk
        metadata = entry[_CHUNK_METADATA][1] | {self._PATH: (LIST, (thrift.BINARY, [name.encode()]))}
        return _Chunk(entry | {_CHUNK_METADATA: (STRUCT, metadata)}, pages)


class _JoinedFile:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = self._rows = 0
        self._groups: list[bytes] = []

    def add(self, rows: int, chunks: Sequence[_Chunk]) -> None:
        if not chunks:
            return
        self._begin()
        start, entries = self._size, []
        for entry, pages in chunks:
            entries.append(_moved(entry, self._size))
            self._size += len(pages)
        self._file.write(b"".join(pages for _, pages in chunks))
        figures = {
            _GROUP_RAW_BYTES: sum(entry[_CHUNK_METADATA][1][_RAW_BYTES][1] for entry in entries),
            _GROUP_ROWS: rows,
            _GROUP_OFFSET: start,
            _GROUP_BYTES: self._size - start,
        }
        group: thrift.Struct = {number: (I64, figure) for number, figure in figures.items()}
        self._groups.append(thrift.encoded(group | {_CHUNKS: (LIST, (STRUCT, entries))}))
        self._rows += rows

    def finish(self, schema: pa.Schema) -> None:
        self._begin()
        empty = _footer_of(_as_file(pa.Table.from_batches([], schema)))
        footer = thrift.encoded(empty | {_FILE_ROWS: (I64, self._rows), _ROW_GROUPS: (LIST, (STRUCT, self._groups))})
        self._file.write(footer + len(footer).to_bytes(4, "little") + _MAGIC)

    def _begin(self) -> None:
        if not self._size:
            self._file.write(_MAGIC)
            self._size = len(_MAGIC)
