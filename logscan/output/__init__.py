"""Result batches as bytes, dicts and Arrow tables. Whole events are put together here, for the rows returned."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from datetime import UTC
from typing import IO, cast

import pyarrow as pa

from logscan.common.errors import UsageError
from logscan.common.files import WholeWriter
from logscan.common.terminal import defang
from logscan.output import lines, plain
from logscan.output.csv import csv
from logscan.output.layout import Layout
from logscan.output.parquet import write_parquet
from logscan.output.style import Painter, View

FORMATS = ("table", "jsonl", "csv", "raw", "markdown", "parquet")


def write(
    format: str,
    layout: Layout,
    batches: Iterable[pa.RecordBatch],
    file: IO[bytes],
    view: View | None = None,
    threads: int = 1,
) -> None:
    """Writes a result to a file, which stays open.

    Text goes out batch by batch. On a terminal it has no control characters but the ends of its lines.
    """
    if isinstance(file, io.RawIOBase):
        file = cast(IO[bytes], WholeWriter(file))
    on_terminal = file.isatty()
    if format not in FORMATS:
        raise UsageError(f"The format must be one of {', '.join(FORMATS)}, not {format!r}.")
    if format == "parquet":
        if on_terminal:
            raise UsageError("Parquet is binary. Send it to a file, as in `> rows.parquet`.")
        return write_parquet(layout, batches, file, threads)
    pieces: Iterator[bytes]
    if format == "markdown" or (format == "table" and on_terminal):
        pieces = (text.encode() for text in _for_reading(format, layout, batches, view or View()))
    elif format == "table":
        pieces = (text.encode() for text in plain.render(layout, batches))
    else:
        pieces = csv(layout, batches, threads) if format == "csv" else getattr(lines, format)(layout, batches)
        if on_terminal:
            pieces = (defang(piece.decode(), keep="\n\t").encode() for piece in pieces)
    for piece in pieces:
        file.write(piece)
        file.flush()
    return None


def _for_reading(format: str, layout: Layout, batches: Iterable[pa.RecordBatch], view: View) -> Iterator[str]:
    from logscan.output.fitted import FittedTable
    from logscan.output.markdown import markdown
    from logscan.output.timeline import Timeline

    layout, batches = plain.with_chart_columns(layout, batches)
    if view.zone != UTC:
        layout = layout.naming_utc()
    if format == "markdown":
        return markdown(layout, batches, view)
    paint = Painter(is_terminal=True)
    if layout.has_events:
        return Timeline(view, paint, fits_terminal=True).lines(layout, batches)
    return FittedTable(layout, view, paint).lines(batches)
