"""Which fields the events seem to have. The byte filter hides most events, so a sample is looked at too."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from logscan.access.tables import OpenTable
from logscan.common.diagnostics import Diagnostics
from logscan.common.errors import QueryError
from logscan.common.times import ALL_TIME
from logscan.engine.context import RunContext
from logscan.plan.athena_names import Alias, aliases_of
from logscan.plan.expressions import FieldName, NamePart, dotted
from logscan.plan.nodes import Scan
from logscan.scanner import strings


def fields_met(diagnostics: Diagnostics, names: Sequence[FieldName]) -> set[FieldName]:
    """The names that some event seems to have."""
    spellings = diagnostics.findings().spellings
    unmet = [name for name in names if not spellings.get(dotted(name))]
    keys = [(name, name) for name in unmet]
    keys += [(name, (NamePart(alias.key, True),)) for name in unmet for alias in _aliases_met(diagnostics, name)]
    columns = strings.field_values(sampled_events(diagnostics), [key for _, key in keys]) if unmet else []
    sampled = {name for (name, _), found in zip(keys, columns, strict=True) if found.null_count < len(found)}
    return set(names).difference(unmet) | sampled


def _aliases_met(diagnostics: Diagnostics, name: FieldName) -> list[Alias]:
    formats = diagnostics.findings().first_formats
    return [alias for alias in aliases_of(name) if any(alias.holds_in(format) for format in formats)]


def sampled_events(diagnostics: Diagnostics) -> pa.Array:
    return pa.concat_arrays([pa.nulls(0, strings.TEXT), *(sample() for sample in diagnostics.samples)])


def check_requirements(scan: Scan, table: OpenTable, context: RunContext) -> None:
    """Raises if a scan met neither the formats nor the field that a term needs.

    If it did not read everything, that is only a note, since the rest may have them.
    """
    if not scan.requirements:
        return
    statistics = context.statistics.total()
    if not statistics.events_scanned:
        return
    has_skipped = bool(statistics.bytes_skipped or statistics.skipped) or table.listing.has_pruned
    findings = table.diagnostics.findings()
    met = findings.first_formats
    for name, formats, message in scan.requirements:
        if not (formats or table.diagnostics.samples or name in findings.spellings):
            continue  # Other terms ruled everything out, and no event was looked at for this one.
        # Where the format is not known, an index ruled everything out by the other terms.
        may_match = formats and (formats & {layer for format in met for layer in format.split("+")} or not met)
        if not (may_match or fields_met(table.diagnostics, [(NamePart(name, True),)])):
            text = message.replace("{formats}", ", ".join(sorted(met)) or "others")
            if not (has_skipped and scan.period != ALL_TIME):
                raise QueryError(text)
            table.diagnostics.note(f"In this range: {text}")
