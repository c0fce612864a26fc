"""The format `table` in a pipe: aligned columns, or a line of `name=value` for each event. A row is one line."""

from __future__ import annotations

import dataclasses
import json
import re
import time
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
from rich.cells import cell_len

from logscan.common.terminal import defang
from logscan.output.layout import Layout, Slot
from logscan.output.lines import json_objects
from logscan.output.tabular import with_named_columns
from logscan.output.text import as_text
from logscan.plan import types
from logscan.scanner import strings

_MAX_PADDED_WIDTH = 72
_HOLD_SECONDS = 0.3
_HOLD_ROWS = 10_000
_GAP = "  "
_SPLUNK_TIME = "_time", types.NUMBER


def render(layout: Layout, batches: Iterable[pa.RecordBatch]) -> Iterator[str]:
    layout, batches = with_chart_columns(*with_splunk_time(layout, batches))
    return (_events if layout.has_events else _table)(layout, batches)


def with_splunk_time(layout: Layout, batches: Iterable[pa.RecordBatch]) -> tuple[Layout, Iterable[pa.RecordBatch]]:
    """The rows with `_time` as a timestamp."""
    places = [place for place, slot in enumerate(layout.slots) if (slot.name, slot.type) == _SPLUNK_TIME]
    if not (layout.is_sparse and places):
        return layout, batches
    place = places[0]
    slots = (*layout.slots[:place], Slot(_SPLUNK_TIME[0], types.TIMESTAMP), *layout.slots[place + 1 :])
    timed = (batch.set_column(place, "", _as_time(batch[place])) for batch in batches)
    return dataclasses.replace(layout, slots=slots), timed


def with_chart_columns(layout: Layout, batches: Iterable[pa.RecordBatch]) -> tuple[Layout, Iterable[pa.RecordBatch]]:
    """The rows with a column for each of a chart's series."""
    if layout.has_events and layout.is_chart:
        return with_named_columns(layout, batches)
    return layout, batches


def _as_time(seconds: pa.Array) -> pa.Array:
    real = seconds.flatten()[0]
    micros = pc.if_else(pc.less(pc.abs(real), 253402300800), pc.round(pc.multiply(real, 1e6)), None)
    return micros.cast(pa.int64()).cast(pa.timestamp("us"))


def _table(layout: Layout, batches: Iterable[pa.RecordBatch]) -> Iterator[str]:
    """The text of an aligned table. Rows are shown as they come, so a column can only widen as it goes on."""
    headings = [defang(name) for name in layout.names]
    widths = [min(cell_len(heading), _MAX_PADDED_WIDTH) for heading in headings]
    on_the_right = [types.is_numeric(slot.type) for slot in layout.slots]

    def line(cells: Iterable[str | None]) -> str:
        parts = []
        for cell, width, right in zip(cells, widths, on_the_right, strict=True):
            padding = " " * (width - cell_len("NULL" if cell is None else cell))
            shown = "NULL" if cell is None else cell
            parts.append(padding + shown if right else shown + padding)
        return _GAP.join(parts).rstrip(" ")

    for number, batch in enumerate(coalesced(batches)):
        texts = (as_text(column, slot.type).to_pylist() for slot, column in layout.columns(batch))
        columns = [[cell and defang(cell) for cell in cells] for cells in texts]
        for index, cells in enumerate(columns):
            widest = max((4 if cell is None else cell_len(cell) for cell in cells), default=0)
            widths[index] = max(widths[index], min(widest, _MAX_PADDED_WIDTH))
        heading = []
        if number == 0:
            heading = [line(headings), line("─" * width for width in widths)]
        yield "".join(f"{text}\n" for text in [*heading, *map(line, zip(*columns, strict=True))])


def coalesced(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Joins batches that come close together, so that their columns line up."""
    held: list[pa.RecordBatch] = []
    since = 0.0
    for batch in batches:
        if not held:
            since = time.monotonic()
        held.append(batch)
        if not batch.num_rows or time.monotonic() - since > _HOLD_SECONDS or sum(map(len, held)) > _HOLD_ROWS:
            yield pa.concat_batches(held)
            held = []
    if held:
        yield pa.concat_batches(held)


def _events(layout: Layout, batches: Iterable[pa.RecordBatch]) -> Iterator[str]:
    for batch in batches:
        for fields in fields_of_events(layout, batch):
            pairs = " ".join(f"{name}={quoted_if_needed(text)}" for name, text in fields.items())
            shown = fields["message"] if list(fields) == ["message"] else pairs
            yield f"{defang(shown) or '{}'}\n"


def quoted_if_needed(text: str) -> str:
    return text if re.fullmatch(r'[^\s"=]+|[\[{].*', text) else json.dumps(text, ensure_ascii=False)


def fields_of_events(layout: Layout, batch: pa.RecordBatch) -> Iterator[dict[str, str]]:
    """Each event's fields as text, without the `_raw` that Splunk's dialect adds after them."""
    has_own_raw = [slot.name for slot in layout.slots if not slot.name.startswith("__")][-1:] != ["_raw"]
    documents = json_objects(layout, batch)
    for document in map(documents.slice, range(len(documents)), [1] * len(documents)):
        names = [count.name for count in strings.census(document, depth=1) if count.name != "_raw" or has_own_raw]
        columns = strings.field_values(document, [[(name, True)] for name in names])
        yield {name: column[0].as_py() for name, column in zip(names, columns, strict=True)}
