"""Settles the options of `Session.patterns`."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from typing import Any

from logscan.api.options import OneOrMore, checked
from logscan.api.request import Preparer
from logscan.api.result import Result
from logscan.commands import patterns as command
from logscan.common.errors import UsageError
from logscan.common.times import duration_seconds
from logscan.output.layout import Layout

MAX_STEP_SECONDS = 100 * 366 * 86400


def patterns(
    prepare: Preparer,
    source: OneOrMore,
    statement: str,
    field: str | None,
    compare: str | int | timedelta | None,
    options: Mapping[str, Any],
) -> Result:
    """`offset` and `lines` page the patterns, and not the events."""
    if field is not None and not isinstance(field, str):
        raise UsageError(f"{field!r} is no field's name.")
    rest = dict(options)
    offset, lines = checked("offset", rest.pop("offset", None) or 0), rest.pop("lines", None)
    lines = None if lines is None else checked("lines", lines)
    request, compiled = prepare.compiled("patterns", source, statement, rest)
    comparison = None
    if compare is not None:
        written = int(compare.total_seconds()) if isinstance(compare, timedelta) else compare
        seconds = checked("compare", duration_seconds(written, "the time to compare with"), 1, MAX_STEP_SECONDS)
        comparison = command.Comparison.of(compiled, seconds)
        compiled = dataclasses.replace(
            compiled, notes=(*compiled.notes, comparison.note(request.settings.reading.zone))
        )
    listing = compiled.changed(
        partial(command.patterns, field=field, comparison=comparison, offset=offset, lines=lines)
    )
    slots = (slot._replace(is_share=slot.name == "share") for slot in Layout.of(listing.query.outputs[:-1]).slots)
    return prepare.result(command.run, request, listing, Layout(tuple(slots)))
