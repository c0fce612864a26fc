"""Notes on the names that gave a query no values."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from logscan.common.errors import nearest
from logscan.common.statistics import Statistics
from logscan.engine.context import RunContext
from logscan.engine.fields_met import fields_met, sampled_events
from logscan.plan.expressions import MAX_NAME_PARTS, Call, Field, FieldName, Literal, dotted, in_arrays
from logscan.plan.properties import Property
from logscan.plan.tree import Tree, children, find_all
from logscan.scanner import strings

MAX_MISSING_FIELD_NOTES = 10


def missing_field_notes(
    context: RunContext, statistics: Statistics, spellings: Mapping[str, frozenset[str]]
) -> Iterator[str]:
    """The byte filter hides most events from the kernel, so a field is also looked for in an unfiltered sample."""
    names = dict.fromkeys(field.name for field in find_all(context.query, Field) if field.name)
    unmet = [name for name in names if not spellings.get(dotted(name))]
    if not statistics.read:  # With no raw bytes read, only the columns that were loaded can tell.
        unmet = [name for name in unmet if dotted(name) in spellings]
    if not unmet or not statistics.events_scanned:
        return
    found = fields_met(context.diagnostics, unmet)
    missing = {name: None for name in unmet if name not in found}
    for call in find_all(context.query, Call):
        match call:
            case Call("$either", (Field(name=own), Field(name=qualified))):
                missing.pop(qualified if own not in missing else own, None)
            case Call("$first_present", args):
                missing = {name: None for name in missing if all(getattr(arg, "name", None) != name for arg in args)}
    events = sampled_events(context.diagnostics)
    known = strings.census(events, MAX_NAME_PARTS)
    for name in list(missing)[:MAX_MISSING_FIELD_NOTES]:
        if not (spellings.get(in_arrays(name)) or strings.field_elements(events, name).null_count < len(events)):
            yield _absent_note(context, name, known)
        elif _is_read_as_one_value(context.query, name):
            yield _array_note(context, dotted(name), known)


def _absent_note(context: RunContext, name: FieldName, known: list[strings.FieldCount]) -> str:
    written = dotted(name)
    names = [_in_splunk(count) if _is_splunk(context) else count.name for count in known]
    near = nearest(written, names, count=3, cutoff=0.6)
    near += [other for other in names if other.lower().endswith(f".{written.lower()}") and other not in near][:3]
    hint = f"Did you mean {' or '.join(near)}?" if near else "`logscan fields` lists those that there are."
    quotes = " Double quotes make a name; text takes single quotes." if name[-1].exact and not near else ""
    return f"No event seems to have the field {written}. {hint}{quotes}{_colon_hint(context, written)}"


def _array_note(context: RunContext, name: str, known: list[strings.FieldCount]) -> str:
    inside = next((count for count in known if count.arrays and count.name.lower() == name.lower()), None)
    if inside and _is_splunk(context):
        return f"{name} is inside an array, so its name is {_in_splunk(inside)}."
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
