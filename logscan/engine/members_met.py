"""Notes on members of nested values that seem misspelt. Only a sample can tell, and a map's keys vary freely."""

from __future__ import annotations

from collections.abc import Iterator

import pyarrow.compute as pc

from logscan.common.errors import nearest
from logscan.engine.context import RunContext
from logscan.engine.fields_met import sampled_events
from logscan.plan.expressions import MAX_NAME_PARTS, dotted
from logscan.scanner import strings

MAX_NOTES = 10
MAX_LISTED = 20


def misspelt_member_notes(context: RunContext) -> Iterator[str]:
    named = context.spec.members[:MAX_NOTES]
    if not named or not len(events := sampled_events(context.diagnostics)):
        return
    known = sorted(strings.census(events, MAX_NAME_PARTS), key=lambda count: -count.events)
    for outer, name, unless_map, unless_field in named:
        paths = [(*outer, *name), *([name] if unless_field else [])]
        found = strings.field_elements(events, paths[0]), *strings.field_values(events, paths)
        if any(values.null_count < len(values) for values in found):
            continue
        prefix = f"{dotted(outer)}.".lower()
        inside = [count for count in known if count.name.lower().startswith(prefix)]
        members = [count.name[len(prefix) :] for count in inside]
        is_array = any(prefix.startswith(f"{array.lower()}.") for count in inside for array in count.arrays[-1:])
        # A member that is only ever null has no values, yet is spelt rightly.
        key = f'"{name[-1].text}"'
        holders = strings.field_elements(events, outer), *strings.field_values(events, [outer])
        if any(pc.any(pc.match_substring(each, key, ignore_case=not name[-1].exact)).as_py() for each in holders):
            continue
        if (near := nearest(dotted(name), members, count=3, cutoff=0.6)) and (is_array or not unless_map):
            cure = f"Did you mean {' or '.join(near)}?"
        elif is_array:
            own = list(dict.fromkeys(member.partition(".")[0] for member in members))
            cure = f"Its elements have {', '.join(own[:MAX_LISTED])}{' and more' if own[MAX_LISTED:] else ''}."
        else:
            continue
        yield f"Nothing in {dotted(outer)} seems to have the member {dotted(name)}. {cure}"
