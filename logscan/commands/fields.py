"""Counts the fields of the events that a query returns."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

import pyarrow as pa

from logscan.engine.context import RunContext
from logscan.engine.coordinator import run_query
from logscan.plan import types
from logscan.plan.expressions import MAX_NAME_PARTS, Column
from logscan.plan.nodes import Output
from logscan.scanner import strings

SAMPLES = 3
MAX_ARRAYS_NAMED = 10
OUTPUTS = (
    Output("field", Column(type=types.VARCHAR)),
    Output("events", Column(type=types.BIGINT)),
    Output("percent", Column(type=types.DOUBLE)),
    Output("samples", Column(type=types.array_of(types.VARCHAR))),
)


def count_fields(context: RunContext) -> Iterator[pa.RecordBatch]:
    total = 0
    counts: Counter[str] = Counter()
    samples: dict[str, list[str]] = defaultdict(list)
    arrays: dict[str, None] = {}
    for batch in run_query(context):
        total += batch.num_rows
        for column in batch.columns:  # An event's own fields, and those in its text, which have other names.
            for name, events, values, inside in strings.census(column.drop_null(), MAX_NAME_PARTS, SAMPLES):
                arrays |= dict.fromkeys(inside)
                counts[name] += events
                samples[name] = list(dict.fromkeys(samples[name] + values))[:SAMPLES]
    if formats := context.statistics.total().formats:
        listed = ", ".join(f"{name} ({count:,})" for name, count in formats.most_common())
        context.diagnostics.note(f"Formats, with their numbers of objects: {listed}.")
    if arrays:
        listed = ", ".join(list(arrays)[:MAX_ARRAYS_NAMED]) + (", …" if len(arrays) > MAX_ARRAYS_NAMED else "")
        context.diagnostics.note(
            f"These are arrays of objects: {listed}. A search on a name inside one tests every element. "
            "SQL reaches them with unnest or any_match."
        )
    names = [name for name, _ in counts.most_common()]
    columns = [
        pa.array(names, strings.TEXT),
        pa.array([counts[name] for name in names], pa.int64()),
        pa.array([float(f"{100 * counts[name] / total:.4g}") for name in names], pa.float64()),
        pa.array([samples[name] for name in names], pa.large_list(strings.TEXT)),
    ]
    yield pa.record_batch(columns, names=[output.name for output in OUTPUTS])
