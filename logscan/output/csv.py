"""The format csv. The kernel writes the cells, straight from whole events too."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from logscan.common.parallel import in_threads
from logscan.output.columns import PIECE_CELLS, Columns
from logscan.output.layout import Layout, Slot
from logscan.output.spool import BatchSpool
from logscan.output.text import as_text, literals, to_bytes
from logscan.plan import types
from logscan.scanner import strings
from logscan.scanner.strings import CsvKind


def csv(layout: Layout, batches: Iterable[pa.RecordBatch], threads: int) -> Iterator[bytes]:
    """Named columns go out batch by batch. Whole events wait on disk, since the header needs all their names."""
    columns = Columns(layout)
    if layout.has_events:
        batches = BatchSpool(columns.count(batches, threads), threads)
    keys = columns.keys()
    kinds = list(map(_kind_of, layout.slots))
    fields: list[list[str]] = [[] for _ in layout.slots]
    for place, name in keys:
        fields[place].append(name)
    names = list(map(literals, fields))

    def lines(batch: pa.RecordBatch) -> bytes:
        texts = [column if slot.is_event else as_text(column, slot.type) for slot, column in layout.columns(batch)]
        return to_bytes(strings.csv_lines(texts, kinds, names))

    rows = PIECE_CELLS // max(1, len(keys)) + 1
    pieces = (batch.slice(start, rows) for batch in batches for start in range(0, max(1, batch.num_rows), rows))
    for number, text in enumerate(in_threads(lines, pieces, threads if layout.has_events else 1)):
        if keys and number == 0:
            yield _header([columns.slot(key).name for key in keys])
        if keys and text:
            yield text


def _kind_of(slot: Slot) -> CsvKind:
    if slot.is_event:
        return CsvKind.EVENTS
    return CsvKind.NUMBERS if types.is_numeric(slot.type) else CsvKind.TEXTS


def _header(names: Sequence[str]) -> bytes:
    lines = strings.csv_lines([literals(names)], [CsvKind.TEXTS], [literals([])]).to_pylist()
    return (",".join(line.removesuffix("\n") for line in lines) + "\n").encode()
