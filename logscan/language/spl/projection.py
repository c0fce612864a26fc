"""The instructions that keep, drop, rename and pack fields."""

from __future__ import annotations

import dataclasses

from logscan.functions import call
from logscan.functions.table import kernel_call
from logscan.language.remainder import edited
from logscan.language.spl.document import Document, NamedField, Pack, first_present
from logscan.language.spl.instructions import Arguments, Instruction, check_distinct
from logscan.plan import re2, types
from logscan.plan.edits import Edit, Pattern
from logscan.plan.expressions import Call, Column, FieldName, Template, dotted


def _wildcard(arguments: Arguments, name: FieldName) -> Pattern | None:
    return Pattern(dotted(name), "wildcard") if "wildcard" in arguments.options and "*" in dotted(name) else None


def _carried(document: Document, new: FieldName, old: FieldName) -> NamedField:
    named = document.find(old)
    return NamedField(dotted(new), document.resolve(old), is_untouched=named is None or named.is_untouched)


def _project(document: Document, arguments: Arguments) -> Document:
    patterns = [pattern for name, _ in arguments.fields if (pattern := _wildcard(arguments, name))]
    listed = [(new, old or new) for new, old in dict.fromkeys(arguments.fields) if not _wildcard(arguments, new)]
    check_distinct([new for new, _ in listed])
    remainder = edited(document.remainder, keep=patterns)
    matched = tuple(named for named in document.named if any(pattern.matches(named.name) for pattern in patterns))
    for left_out in document.named:
        document = document.noting_removal("project", Pattern(left_out.name, "exact"))
    rest = dataclasses.replace(document, remainder=remainder, named=matched).without(
        [name for pair in listed for name in pair]
    )
    return dataclasses.replace(rest, named=(*(_carried(document, new, old) for new, old in listed), *rest.named))


def _project_away(document: Document, arguments: Arguments) -> Document:
    names = [name for name, _ in arguments.fields]
    patterns = [pattern for name in names if (pattern := _wildcard(arguments, name))]
    for name in names:
        document = document.noting_removal("project-away", _wildcard(arguments, name) or name)
    return document.without([name for name in names if not _wildcard(arguments, name)], patterns)


def _project_rename(document: Document, arguments: Arguments) -> Document:
    pairs = [(new, old) for new, old in arguments.fields if old]
    check_distinct([new for new, _ in pairs])
    result = rest = document.without([old for _, old in pairs])
    for new, old in pairs:
        moved, existing = _carried(document, new, old), rest.resolve(new)
        # Renaming a field that an event lacks does nothing, so whatever had the new name then stays.
        both_text = types.is_text(moved.value.type) and types.is_text(existing.type)
        value = call("coalesce", moved.value, first_present(existing)) if both_text else moved.value
        result = result.setting([(new, value)], moved.is_untouched)
    return result


def _pack_fields(document: Document, arguments: Arguments) -> Document:
    chosen = Pattern(arguments.options.get("include", ".*"), "regex", arguments.options.get("exclude", ""))
    for pattern in (chosen.text, chosen.unless):
        re2.check(pattern)
    trimmed = arguments.options.get("ltrim", "")
    packed = [named for named in document.named if types.is_text(named.value.type) and chosen.matches(named.name)]
    from_remainder = kernel_call(
        "$edit", document.remainder.event(), "edit", Edit([chosen]), trimmed, True, type=types.EVENT
    )
    whole = document.as_object(
        (NamedField(named.name.removeprefix(trimmed), named.value) for named in packed), from_remainder
    )
    (name,) = arguments.outputs
    document, (column,) = document.computing(
        [(dotted(name), Call("pack", (whole,), Template("$0"), type=types.UNCAST))]
    )
    assert isinstance(column, Column)
    document = dataclasses.replace(document, packs=(*document.packs, (column, Pack(trimmed, tuple(packed)))))
    if "keep" not in arguments.options:
        unpacked = tuple(named for named in document.named if named not in packed)
        document = dataclasses.replace(document.without([], [chosen]), named=unpacked, keeps_terms=document.keeps_terms)
    return document.setting([(name, column)])


INSTRUCTIONS = {
    "project": Instruction('project [-wildcard] field, new=old, "pattern*", …', "[fr]+", _project),
    "project-away": Instruction('project-away [-wildcard] field, "pattern*", …', "f+", _project_away),
    "project-rename": Instruction("project-rename new=old, …", "r+", _project_rename),
    "pack-fields": Instruction(
        "pack-fields [-keep] [-ltrim='prefix'] [-include='regex'] [-exclude='regex'] as field", "o", _pack_fields
    ),
}
