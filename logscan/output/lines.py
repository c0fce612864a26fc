"""The formats jsonl and raw, which have a line for each row."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from logscan.output.layout import Layout
from logscan.output.text import as_json, as_text, concat, or_else, to_bytes
from logscan.plan import types
from logscan.plan.expressions import CONTEXT_FIELD, GROUP_FIELD
from logscan.plan.terms import TERMS_FIELD
from logscan.scanner import strings


def jsonl(layout: Layout, batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    for batch in batches:
        if batch.num_rows:
            yield to_bytes(concat(json_objects(layout, batch), "\n"))


def json_objects(layout: Layout, batch: pa.RecordBatch) -> pa.Array:
    """Each row as a JSON object. An event leaves out what is NULL, and a table's rows all have every column."""
    members = []
    for slot, column in layout.columns(batch):
        if slot.is_event or slot.type == types.MEMBER:
            omitted = layout.names if slot.is_event else []
            members.append(or_else(strings.json_members(column, slot.name, omitted), ""))
        else:
            key = f",{json.dumps(slot.name, ensure_ascii=False)}:"
            members.append(or_else(concat(key, as_json(column, slot.type)), "" if layout.is_sparse else f"{key}null"))
    return concat("{", pc.utf8_ltrim(concat(*members), ","), "}")


def raw(layout: Layout, batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    """An event as it was in the log, or as JSON if fields were added to it. Other rows have tabs between values.

    Context is not marked, but a line `--` stands between its groups.
    """
    names = [slot.name for slot in layout.slots]
    has_context = CONTEXT_FIELD in names and GROUP_FIELD in names
    shown = [place for place, name in enumerate(names) if not (has_context and name in (CONTEXT_FIELD, GROUP_FIELD))]
    if layout.has_events:
        shown = [place for place in shown if names[place] != TERMS_FIELD]
    if layout.is_sparse and "_raw" in layout.names:
        shown = [names.index("_raw")]
    own, last_group = dataclasses.replace(layout, slots=tuple(layout.slots[place] for place in shown)), None
    for batch in batches:
        if batch.num_rows:
            lines = _raw_lines(own, batch.select(shown))
            if has_context:
                groups = batch.column(names.index(GROUP_FIELD))
                previous = pa.concat_arrays([last_group or groups[:1], groups[:-1]])
                lines, last_group = pc.if_else(pc.equal(groups, previous), lines, concat("--\n", lines)), groups[-1:]
            yield to_bytes(concat(lines, "\n"))


def _raw_lines(layout: Layout, batch: pa.RecordBatch) -> pa.Array:
    if layout.has_events and len(layout.slots) > 1:
        return json_objects(layout, batch)
    return concat(*(or_else(as_text(column, slot.type), "") for slot, column in layout.columns(batch)), separator="\t")
