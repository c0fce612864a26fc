"""Notes on why some rows of a CSV, or of a joined table, may have matched nothing."""

from __future__ import annotations

import os
from collections.abc import Iterator

import pyarrow.compute as pc

from logscan.common.diagnostics import Diagnostics
from logscan.common.times import ALL_TIME
from logscan.engine.context import RunContext
from logscan.engine.fields_met import sampled_events
from logscan.plan.expressions import NamePart
from logscan.plan.nodes import Scan
from logscan.plan.tree import find_all
from logscan.planner.lookups import TABLE_FORMATS
from logscan.scanner import strings
from logscan.scanner.event_time import USUAL_NAMES


def lookup_notes(context: RunContext) -> Iterator[str]:
    cut = {scan.table for scan in find_all(context.query, Scan) if scan.joined_period != ALL_TIME}
    for name, diagnostics in context.table_diagnostics.items():
        shown, formats = os.path.basename(name) or "the source", diagnostics.findings().first_formats
        if formats and formats.issubset(TABLE_FORMATS):
            if _has_lost_characters(diagnostics):
                yield (
                    f"Some values of {shown} are not UTF-8, and so match nothing. "
                    "Save it as UTF-8, or give it or its store an encoding, such as cp1252 for Excel's CSV."
                )
            continue
        # A table of several objects, or with a time field, is more likely a log.
        may_be_lookup = len(diagnostics.samples) == 1 and not context.spec.tables[name].has_time_field
        if name in cut and may_be_lookup and (field := _time_field(diagnostics)):
            yield (
                f"Only the rows of {shown} whose {field} is in the time range were joined. "
                "If it is a lookup, save it as CSV, which a range never cuts."
            )


def _has_lost_characters(diagnostics: Diagnostics) -> bool:
    texts = [sampled_events(diagnostics), *diagnostics.first_values.values()]
    return any(pc.any(pc.match_substring(each.cast(strings.TEXT), "\ufffd")).as_py() for each in texts)


def _time_field(diagnostics: Diagnostics) -> str | None:
    names = [tuple(NamePart(part, exact=False) for part in name.split(".")) for name in USUAL_NAMES]
    columns = strings.field_values(sampled_events(diagnostics), names)
    return next((name for name, found in zip(USUAL_NAMES, columns, strict=True) if found.null_count < len(found)), None)
