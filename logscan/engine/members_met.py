"""Notes on members of nested values that seem misspelt. Only a sample can tell, so a note needs a likely cure."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow.compute as pc

from logscan.common.errors import nearest
from logscan.engine.context import RunContext
from logscan.engine.fields_met import sampled_events
from logscan.plan.expressions import MAX_NAME_PARTS, dotted
from logscan.scanner import strings

MAX_NOTES = 10


def misspelt_member_notes(context: RunContext) -> Iterator[str]:
    named = context.spec.members[:MAX_NOTES]
    if not named or not len(events := sampled_events(context.diagnostics)):
        return
    known = [count.name for count in strings.census(events, MAX_NAME_PARTS)]
    for outer, name in named:
        found = strings.field_elements(events, (*outer, *name)), *strings.field_values(events, [(*outer, *name)])
        if any(values.null_count < len(values) for values in found):
            continue
        prefix = f"{dotted(outer)}.".lower()
        members = [path[len(prefix) :] for path in known if path.lower().startswith(prefix)]
        # A member that is only ever null has no values, yet is spelt rightly.
        is_a_key = pc.any(pc.match_substring(events, f'"{name[-1].text}"', ignore_case=not name[-1].exact)).as_py()
        if not is_a_key and (near := nearest(dotted(name), members, count=3, cutoff=0.6)):
            cure = f"Did you mean {' or '.join(near)}?"
            yield f"Nothing in {dotted(outer)} seems to have the member {dotted(name)}. {cure}"
