"""Suggests parse_duration where values such as `899ms` were ordered as text, or were not numbers.

A sample of the events, the first values from a cache or an index, and the result's first rows are the evidence.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from logscan.engine.context import RunContext
from logscan.engine.fields_met import sampled_events
from logscan.functions.intervals import DURATION_TEXT
from logscan.plan import types
from logscan.plan.expressions import Field, FieldName, dotted
from logscan.plan.tree import find_all
from logscan.scanner import strings
from logscan.schema_infer.ordered_text import ordered_texts


def ordered_duration_notes(context: RunContext) -> Iterator[str]:
    notes, rows = {}, context.first_rows
    for text in ordered_texts(context.resumed.query) if context.resumed else context.spec.ordered_texts:
        columns = [rows.column(place) for place in text.outputs] if rows else []
        if example := _duration_in([*columns, *(_values_of(text.field, context) if text.field else ())]):
            notes[text.name] = (
                f"{text.name} has values such as {example}, which are ordered as text, so that 9ms is after 10s. "
                f"To order them by length, use {_ordering_cure(text.name, context)}."
            )
    return iter(notes.values())


def duration_cure(name: str, context: RunContext) -> str:
    """A sentence for the note on a field's values that were not numbers, if they seem to be durations."""
    field = next((each.name for each in find_all(context.query, Field) if dotted(each.name) == name), None)
    if not (field and (example := _duration_in(_values_of(field, context)))):
        return ""
    return f" For values such as {example}, use {as_number_cure(_written(name, context), context)}."


def as_number_cure(value: str, context: RunContext) -> str:
    """How the statement's dialect makes a number of a duration."""
    call = f"parse_duration({value})"
    return f"eval seconds={call} first" if context.spec.commands else f"to_milliseconds({call})"


def _ordering_cure(name: str, context: RunContext) -> str:
    value = _written(name, context)
    return as_number_cure(value, context) if context.spec.commands else f"parse_duration({value})"


def _values_of(name: FieldName, context: RunContext) -> list[pa.Array]:
    events = [sampled_events(context.diagnostics)]
    if rows := context.first_rows:
        outputs = enumerate(context.query.outputs)
        events += [rows.column(place).cast(strings.TEXT) for place, out in outputs if out.value.type == types.EVENT]
    found = [strings.field_values(each, [name])[0] for each in events]
    kept = context.diagnostics.first_values.get(dotted(name))
    return found if kept is None else [*found, pa.concat_arrays(pa.chunked_array(kept.cast(strings.TEXT)).chunks)]


def _duration_in(columns: list[pa.Array]) -> str | None:
    """One of the values, if most of those in some column that are not numbers are durations."""
    for column in columns:
        texts = column.cast(strings.TEXT).drop_null()
        texts = texts.filter(strings.numbers(texts).is_null())
        durations = texts.filter(pc.match_substring_regex(texts, f"^{DURATION_TEXT}$"))
        if len(durations) * 2 > len(texts):
            return str(durations[0].as_py()).strip()[:40]
    return None


def _written(name: str, context: RunContext) -> str:
    if context.spec.commands:
        return name if re.fullmatch(r"[^\W\d]\w*", name) else f"'{name}'"
    return name if re.fullmatch(r"[^\W\d][\w.]*", name) else f'"{name}"'
