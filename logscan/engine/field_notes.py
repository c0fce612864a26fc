"""Notes on the names that gave a query no values."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator

import pyarrow as pa

from logscan.common.diagnostics import Diagnostics, inside_array
from logscan.common.errors import nearest
from logscan.common.statistics import Statistics
from logscan.engine.context import RunContext
from logscan.engine.fields_met import fields_met, sampled_events
from logscan.plan.expressions import (
    MAX_NAME_PARTS,
    Call,
    Field,
    FieldName,
    Literal,
    dotted,
    in_arrays,
    without_brackets,
)
from logscan.plan.nodes import Scan
from logscan.plan.properties import Property
from logscan.plan.tree import Tree, children, find_all
from logscan.scanner import strings

MAX_MISSING_FIELD_NOTES = 10
MAX_NAMES_LISTED = 8


def missing_field_notes(context: RunContext, statistics: Statistics) -> Iterator[str]:
    """The byte filter hides most events from the kernel, so a field is also looked for in an unfiltered sample."""
    if not statistics.events_scanned:
        return
    for table, diagnostics in context.table_diagnostics.items():
        for query in [*context.subsearches, context.query] if table else [context.query]:
            scans = {scan.id for scan in find_all(query, Scan) if scan.table == table}
            names = [field.name for field in find_all(query, Field) if field.name and field.scan in scans]
            yield from _notes_on(context, statistics, table, diagnostics, list(dict.fromkeys(names)))


def _notes_on(
    context: RunContext, statistics: Statistics, table: str, diagnostics: Diagnostics, names: list[FieldName]
) -> Iterator[str]:
    spellings = diagnostics.findings().spellings
    missing = _missing(context, statistics, diagnostics, names)
    paths = [name for name in names if len(name) > 1 and _is_read_as_one_value(context.query, name)]
    if not (missing or paths):
        return
    events = sampled_events(diagnostics)
    known = functools.cache(lambda: strings.census(events, MAX_NAME_PARTS))
    for name in missing[:MAX_MISSING_FIELD_NOTES]:
        is_in_array = spellings.get(in_arrays(name)) or inside_array(dotted(name)) in spellings
        if not (is_in_array or _is_inside_array(events, name)):
            yield _absent_column_note(table, name, known()) if table else _absent_note(context, name, known())
        elif name in paths:
            yield _array_note(context, dotted(name), known())
    for name in [name for name in paths if name not in missing]:
        if inside_array(dotted(name)) in spellings or _is_inside_array(events, name):
            yield f"In some events, {_array_note(context, dotted(name), known())}"


def _is_inside_array(events: pa.Array, name: FieldName) -> bool:
    """Whether some event has the name only inside an array."""
    lacking = events.filter(strings.field_values(events, [name])[0].is_null())
    return bool(strings.field_elements(lacking, name).null_count < len(lacking))


def _missing(
    context: RunContext, statistics: Statistics, diagnostics: Diagnostics, names: list[FieldName]
) -> list[FieldName]:
    """The names that no event seems to have as one value, and that have no stand-in."""
    spellings = diagnostics.findings().spellings
    unmet = [name for name in names if not spellings.get(dotted(name))]
    # With no raw bytes of this table read, only the columns that were loaded can tell.
    if not (statistics.read and diagnostics.samples):
        unmet = [name for name in unmet if dotted(name) in spellings]
    if not unmet:
        return []
    found = fields_met(diagnostics, unmet)
    missing = {name: None for name in unmet if name not in found}
    for call in find_all(context.query, Call):
        match call:
            case Call("$either", (Field(name=own), Field(name=qualified))):
                missing.pop(qualified if own not in missing else own, None)
            case Call("$first_present", args):
                missing = {name: None for name in missing if all(getattr(arg, "name", None) != name for arg in args)}
    by_text = {dotted(name): name for name in names}
    for written, name in by_text.items():
        if (plain := by_text.get(without_brackets(written), name)) != name:
            missing.pop(name if name in missing else plain, None)
    return list(missing)


def _absent_note(context: RunContext, name: FieldName, known: list[strings.FieldCount]) -> str:
    written = dotted(name)
    commonest_first = sorted(known, key=lambda count: -count.events)
    names = [_in_splunk(count) if _is_splunk(context) else count.name for count in commonest_first]
    # What an index answers has no sample of events.
    names = names or [other for other in context.indexed_fields if other != written]
    near = nearest(written, names, count=3, cutoff=0.6)
    near += [other for other in names if other.lower().endswith(f".{written.lower()}") and other not in near][:3]
    hint = f"Did you mean {' or '.join(near)}?" if near else "`logscan fields` lists those that there are."
    # Every name of Splunk's is exact, in quotes or not.
    is_quoted = name[-1].exact and not _is_splunk(context)
    quotes = " Double quotes make a name; text takes single quotes." if is_quoted and not near else ""
    return f"No event seems to have the field {written}. {hint}{quotes}{_colon_hint(context, written)}"


def _absent_column_note(table: str, name: FieldName, known: list[strings.FieldCount]) -> str:
    """A lookup's name may be its file's path."""
    names = [count.name for count in known]
    near = nearest(dotted(name), names, count=3, cutoff=0.6)
    hint = f" Did you mean {' or '.join(near)}?" if near else ""
    if names == ["message"]:
        hint = " It was read as lines of text. A table needs a header on its first line, and a name that ends in .csv."
    elif names and not near:
        hint = f" It has {', '.join(names[:MAX_NAMES_LISTED])}{', …' if len(names) > MAX_NAMES_LISTED else ''}."
    return f"No row of {os.path.basename(table)} seems to have the field {dotted(name)}.{hint}"


def _array_note(context: RunContext, name: str, known: list[strings.FieldCount]) -> str:
    inside = next((count for count in known if count.arrays and count.name.lower() == name.lower()), None)
    if inside and _is_splunk(context):
        return f"{name} is inside an array, so its name is {_in_splunk(inside)}."
    if _is_splunk(context):
        return f"{name} is inside an array, so its name has {{}} after the array's."
    array = inside.arrays[0] if inside else name.rpartition(".")[0]
    member = name[len(array) + 1 :]
    ways = f"cross join unnest({array}) as t(e) and e.{member}, or any_match({array}, e -> e.{member} = …)"
    if not inside or len(inside.arrays) > 1:
        ways = "unnest or any_match for each array"
    return (
        f"{name} is inside {f'the array {array}' if inside else 'an array'}, so it is NULL as one value. "
        f"Use {ways}, or a search such as {name}:word, which tests every element."
    )


def _is_splunk(context: RunContext) -> bool:
    return any(plan.request.reads_text_fields for plan in context.reader_plans)


def _in_splunk(count: strings.FieldCount) -> str:
    return "{}.".join(count.steps)


def _is_read_as_one_value(query: Tree, name: FieldName) -> bool:
    """Whether the name is used other than in a search term."""
    trees = [query]
    while trees:
        tree = trees.pop()
        if isinstance(tree, Field) and tree.name == name:
            return True
        if not (isinstance(tree, Call) and tree.has(Property.OR_OF_ELEMENT)):
            trees += children(tree)
    return False


def _colon_hint(context: RunContext, key: str) -> str:
    """Text such as `jndi:ldap` or `db-1:5432` is read as a term on a field."""
    for call in find_all(context.query, Call):
        match call:
            case Call("$term", (_, Literal(str(term)), Field(), _)) if term.startswith(f"{key}:") and '"' not in term:
                return f' If the colon is part of the text to find, write "{term}".'
    return ""
