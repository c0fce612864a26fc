"""Writes a sidecar, block by block."""

from __future__ import annotations

import io
import time
import uuid
from collections.abc import Iterable, Sequence
from typing import BinaryIO

import pyarrow as pa
import xxhash

from logscan.catalog.sidecar import (
    BLOCKS,
    FIRST_FIELD,
    MANIFEST,
    POSITION,
    TEXTS,
    TIME,
    TOKENS,
    VARIANT,
    VERSION,
    Coverage,
    Entry,
    Extent,
    IndexBlock,
    NumberRange,
    Stamps,
    Traits,
    column_file,
    range_of,
    schema_of,
    span_of,
)
from logscan.common.files import TemporaryFile
from logscan.plan.expressions import DEFAULT_FIELDS
from logscan.scanner import strings
from logscan.scanner.pieces import Piece
from logscan.scanner.sealed import sealed
from logscan.scanner.stretches import joined_span
from logscan.storage import Store

_LZ4 = pa.Codec("lz4", 2)  # A quarter smaller than level 1, and so quicker to read.
_SAMPLE_VALUES = 2048


class _ColumnFile(io.RawIOBase):
    """A temporary Arrow file that tells where each batch went."""

    def __init__(self, column: int) -> None:
        self.file = TemporaryFile()
        self.size = 0
        self._hash = xxhash.xxh3_64()
        self._schema = schema_of(column)
        options = pa.ipc.IpcWriteOptions(compression=None if column == TOKENS else _LZ4, use_threads=False)
        self.writer = pa.ipc.new_file(self, self._schema, options=options)
        self.add(pa.nulls(0, self._schema[0].type))  # The file's own header goes out with its first batch.

    def add(self, values: pa.Array) -> Extent:
        start = self.size
        self._hash.reset()
        columns = _with_codes(values) if self._schema is TEXTS else [values]
        self.writer.write_batch(pa.record_batch(columns, schema=self._schema))
        return Extent(start, self.size, self._hash.intdigest())

    def writable(self) -> bool:
        return True

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._hash.update(data)
        self.size += self.file.write(data)
        return len(data)


class SidecarWriter:
    """Builds one sidecar in temporary files. One thread uses it, and ends it with `commit` or `close`."""

    def __init__(self, coverage: Coverage) -> None:
        self._coverage = coverage
        self._files = [_ColumnFile(column) for column in range(FIRST_FIELD + len(coverage.fields))]
        self._blocks: list[IndexBlock] = []
        self._first_block = 0
        self._traits: Traits | None = None
        self.entries: list[Entry] = []

    @property
    def size(self) -> int:
        return sum(file.size for file in self._files)

    def add_block(self, piece: Piece) -> IndexBlock:
        columns = piece.rows.columns[: len(self._files)]
        fields, times, variants = columns[FIRST_FIELD:], columns[TIME], columns[VARIANT]
        observations = piece.observations[FIRST_FIELD : len(columns)]
        full_text = [columns[TOKENS]] if self._coverage.full_text else []
        joined = piece.rows.columns[len(columns) + len(DEFAULT_FIELDS) : -1]
        elements = [strings.each_element(each) for each in joined]
        tokens = strings.token_filter(fields + elements + full_text, full_text)
        columns[TOKENS] = pa.array([tokens], pa.large_binary())
        block = IndexBlock(
            events=len(times),
            untimed=times.null_count,
            span=span_of(times),
            first_position=columns[POSITION][0].as_py(),
            has_variants=variants.null_count < len(variants),
            spellings=[seen.usual_spelling for seen in observations],
            ranges=[_range_of_texts(*texts) for texts in zip(fields, elements, strict=True)],
            extents=[file.add(values) for file, values in zip(self._files, columns, strict=True)],
        )
        self._blocks.append(block)
        defaults = zip(DEFAULT_FIELDS, piece.observations[len(columns) :], strict=False)
        has_text_fields = piece.rows.columns[-1].null_count < len(times)
        whole = (
            seen.usual_spelling
            for seen, values in zip(observations, fields, strict=True)
            if seen.is_own and not (seen.is_in_text or values.null_count)
        )
        traits = Traits(
            format=piece.segment.format,
            absent=tuple(name for name, seen in defaults if not seen.is_own),
            has_text_fields=has_text_fields,
            everywhere=() if block.has_variants else tuple(whole),
            knows_arrays=True,
        )
        self._traits = self._traits.with_all_of(traits) if self._traits else traits
        return block

    def end_object(self, url: str, stamps: Stamps | None, raw_size: int) -> None:
        """Makes an entry of the blocks added since the last one. With no stamps, they are left out."""
        blocks = self._blocks[self._first_block :]
        if stamps:
            entry = Entry(
                url=url,
                version=stamps.version,
                reading=stamps.reading,
                timing=stamps.timing,
                events=sum(block.events for block in blocks),
                untimed=sum(block.untimed for block in blocks),
                span=joined_span([block.span for block in blocks]),
                first_block=self._first_block,
                blocks=len(blocks),
                raw_size=raw_size,
                traits=self._traits or Traits(knows_arrays=True),
            )
            self.entries.append(entry)
        self._first_block, self._traits = len(self._blocks), None

    def close(self) -> None:
        """Discards the sidecar, in place of a commit."""
        for file in self._files:
            file.writer.close()
            file.file.close()

    def commit(self, store: Store) -> None:
        for file in self._files:
            file.writer.close()
        columns = (file.file for file in self._files)
        write(store, self._coverage, self.entries, self._blocks, columns)


def write(
    store: Store,
    coverage: Coverage,
    entries: Sequence[Entry],
    blocks: Sequence[IndexBlock],
    columns: Iterable[BinaryIO],
) -> None:
    """Stores a sidecar, and closes `columns`. The manifest goes last: until then the other files mean nothing."""
    stem, sizes = f"{store.root}{time.time_ns():016x}{uuid.uuid4().hex[:8]}.", []
    for column, content in enumerate(columns):
        with content:
            sizes.append(content.seek(0, io.SEEK_END))
            content.seek(0)
            store.write(stem + column_file(column), content)
    store.write(stem + BLOCKS, io.BytesIO(sealed(blocks, VERSION)))
    manifest = {**coverage._asdict(), "objects": entries, "sizes": sizes}
    store.write(stem + MANIFEST, io.BytesIO(sealed(manifest, VERSION)))


def _range_of_texts(*texts: pa.Array) -> NumberRange | None:
    return range_of(pa.chunked_array([strings.numbers(each).field("d") for each in texts]))


def _with_codes(texts: pa.Array) -> list[pa.Array]:
    """The two columns of TEXTS, with a dictionary if a sample of the values repeats enough."""
    texts, sample = texts.cast(pa.string()), texts[:_SAMPLE_VALUES]
    if 2 * len(sample.unique()) <= len(sample):
        coded = texts.dictionary_encode()
        if len(coded.dictionary) < 2**16:
            padding = pa.nulls(len(texts) - len(coded.dictionary), pa.string())
            return [pa.concat_arrays([coded.dictionary, padding]), coded.indices.cast(pa.uint16())]
    return [texts, pa.nulls(len(texts), pa.uint16())]
