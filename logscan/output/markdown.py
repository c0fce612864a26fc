"""Rows as GitHub's Markdown, for a ticket. A log's text is code there, so it makes no link, mention or markup."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import pyarrow as pa

from logscan.common.terminal import defang
from logscan.output.fitted import readable_texts
from logscan.output.layout import Layout
from logscan.output.style import Painter, View
from logscan.output.timeline import Timeline
from logscan.plan import types

# No dot may join letters, since some trackers link bare host names. Others make emoji of :word:.
_PLAIN = re.compile(r"-?\d[\d.:+\- ]*%?|[^\W_]+([ ,\-_][^\W_]+)*")


def markdown(layout: Layout, batches: Iterable[pa.RecordBatch], view: View) -> Iterator[str]:
    yield from _rows(layout, batches, view)
    if any(slot.is_time for slot in layout.slots):
        yield f"\nTimes are in {view.zone}.\n"


def _rows(layout: Layout, batches: Iterable[pa.RecordBatch], view: View) -> Iterator[str]:
    if layout.has_events:
        yield "```text\n"
        for lines in Timeline(view, Painter(is_terminal=False)).lines(layout, batches):
            yield re.sub(r"(?m)^(?= {0,3}```)", "    ", lines)  # Such a line would end the block.
        yield "```\n"
        return
    for number, batch in enumerate(batches):
        if number == 0:
            is_number = (types.is_numeric(slot.type) and not slot.is_time for slot in layout.slots)
            yield _row(map(_cell, layout.names)) + _row("---:" if right else "---" for right in is_number)
        columns = [map(_cell, readable_texts(slot, column, view)) for slot, column in layout.columns(batch)]
        yield "".join(map(_row, zip(*columns, strict=True)))


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def _cell(text: str | None) -> str:
    if text is None:
        return "*NULL*"
    return "<br>".join(_literal(defang(line.expandtabs(4))) for line in re.split(r"\r?\n", text))


def _literal(text: str) -> str:
    if not text or _PLAIN.fullmatch(text):
        return text
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    space = " " if text[0] in "` " or text[-1] in "` \\" else ""
    escaped = text.replace("|", r"\|")
    return f"{fence}{space}{escaped}{space}{fence}"
