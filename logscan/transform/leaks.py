"""Keeps a value that a script masks or drops from reaching a destination by another way."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from logscan.errors import StatementError
from logscan.functions import masking
from logscan.functions.table import kernel_call
from logscan.language.spl.document import Document, Edited, Merged, Remainder, Scanned
from logscan.plan import types
from logscan.plan.edits import Edit, Pattern
from logscan.plan.expressions import Call, Column, Expr, Field, Form, Template, dotted
from logscan.plan.nodes import Extend
from logscan.plan.tree import find_all, substitute, walk
from logscan.scanner.formats.access import overlapping_fields

Definitions = Mapping[Expr, Expr]


def check_masks(document: Document) -> None:
    """Refuses an output that also has, as it was, a field or line that a hidden value came from."""
    definitions = _definitions(document)
    masks = [
        call for named in document.named for call in _calls(named.value, definitions) if call.name in masking.NAMES
    ]
    written = [(named.name, field) for named in document.named for field in _unchanged(named.value, definitions)]
    for mask in masks:
        for source in {field for field in _sources(mask.args[0], definitions) if field.form in (Form.TEXT, Form.LINE)}:
            name = dotted(source.name).lower()
            holders = [
                label
                for label, field in written
                if field.form == Form.LINE or _overlap(dotted(field.name).lower(), name)
            ]
            if source.name and source in _unchanged(document.remainder.field(source.name), {}):
                holders.append(dotted(source.name))
            if holders:
                raise StatementError(
                    f"{mask.name} hides a value from {dotted(source.name) or '__line__'}, but {holders[0]} would still "
                    f"be written with that value in it. Mask {holders[0]} itself, or drop it with project-away."
                )
    lines = [label for label, field in written if field.form == Form.LINE]
    for pattern in _drops(document.remainder) if lines else ():
        if not _is_carried(document, pattern.text):
            raise StatementError(
                f"The script drops {pattern.text}, but {lines[0]} would still be written with the whole line in it. "
                f"Use mask_keys(__line__, '{pattern.text}'), or drop {lines[0]}."
            )


def _definitions(document: Document) -> Definitions:
    return {column: value for node in find_all(document.plan, Extend) for column, value in node.assignments}


class Omissions(NamedTuple):
    dropped: list[str]
    hidden: list[str]
    """Those whose values must not stay in a line of plain text either."""


def omissions_of(document: Document) -> Omissions | None:
    """If the unnamed fields are just the log's own less some names, the kernel can write them in one pass."""
    remainder = document.remainder
    if isinstance(remainder, Edited) and remainder.edit.keep is None and not remainder.edit.nested:
        remainder = remainder.inner
    drops, hidden = list(_drops(document.remainder)), _hidden(document)
    if not isinstance(remainder, Scanned) or any(pattern.kind not in ("exact", "folded") for pattern in drops):
        return None
    return None if any(_copies(hidden)) else Omissions([pattern.text for pattern in drops], hidden)


def _hidden(document: Document) -> list[str]:
    names = (pattern.text for pattern in _drops(document.remainder) if pattern.kind in ("exact", "folded"))
    return [name for name in names if not _is_carried(document, name)]


def remainder_of(document: Document) -> Expr:
    """The unnamed fields, with none of the other spellings or copies that a query's result would keep."""
    assert document.scan is not None
    hidden = _hidden(document)
    event, scanned = _ignoring_case(document.remainder).event(), Field(document.scan, Form.EVENT)
    if not hidden:
        return event
    # A line that fits no format is all in `message`.
    is_text = Template("""CASE WHEN regexp_matches($0, '^\\s*\\{\\s*"') THEN $0 ELSE $1 END""")
    safe: Expr = Call("$text_masked", (scanned, masking.masked_keys(scanned, hidden)), is_text, type=types.EVENT)
    for formats, copies in _copies(hidden):
        without = kernel_call(
            "$edit", safe, "edit", Edit(None, [Pattern(c, "folded") for c in copies]), "", False, type=types.EVENT
        )
        template = Template(f"CASE WHEN $0 IN ({', '.join(map(repr, formats))}) THEN $1 ELSE $2 END")
        safe = Call("$without_copies", (Field(document.scan, Form.FORMAT), without, safe), template, type=types.EVENT)
    return substitute(event, lambda node: safe if node == scanned else None)


def _copies(names: Sequence[str]) -> Iterator[tuple[list[str], tuple[str, ...]]]:
    """Some formats give a value both whole and in parts."""
    hidden, found = {name.lower() for name in names}, dict[tuple[str, ...], list[str]]()
    for format, pairs in overlapping_fields().items():
        copies = tuple(
            sorted({b for whole, part in pairs for a, b in ((whole, part), (part, whole)) if a in hidden} - hidden)
        )
        found.setdefault(copies, []).append(format)
    return ((formats, copies) for copies, formats in found.items() if copies)


def _drops(remainder: Remainder) -> Iterator[Pattern]:
    while isinstance(remainder, Edited | Merged):
        yield from remainder.edit.drop if isinstance(remainder, Edited) else ()
        remainder = remainder.inner


def _is_carried(document: Document, name: str) -> bool:
    """Whether the field is only renamed, or set from something else, and so is no secret."""
    own = [named for named in document.named if named.name.lower() == name.lower()]
    definitions = _definitions(document)
    if own:
        return not any(call.name in (*masking.NAMES, "regexp_replace") for call in _calls(own[0].value, definitions))
    kept = (field for named in document.named for field in _unchanged(named.value, definitions))
    return name.startswith("__") or any(dotted(field.name).lower() == name.lower() for field in kept)


def _ignoring_case(remainder: Remainder) -> Remainder:
    if not isinstance(remainder, Edited | Merged):
        return remainder
    remainder = dataclasses.replace(remainder, inner=_ignoring_case(remainder.inner))
    if isinstance(remainder, Merged):
        return remainder
    drop = [pattern._replace(kind="folded") if pattern.kind == "exact" else pattern for pattern in remainder.edit.drop]
    return Edited(remainder.inner, remainder.edit._replace(drop=drop))


def _unchanged(value: Expr, definitions: Definitions) -> list[Field]:
    """The fields that the value may simply be."""
    match value:
        case Field(form=Form.TEXT | Form.LINE):
            return [value]
        case Column() if value in definitions:
            return _unchanged(definitions[value], definitions)
        case Call("$first_present" | "coalesce" | "$convert" | "try", args):
            return [field for arg in args for field in _unchanged(arg, definitions)]
    return []


def _reached(value: Expr, definitions: Definitions) -> Iterator[object]:
    waiting, seen = [value], set()
    while waiting:
        for node in walk(waiting.pop()):
            yield node
            if isinstance(node, Column) and node in definitions and node not in seen:
                seen.add(node)
                waiting.append(definitions[node])


def _calls(value: Expr, definitions: Definitions) -> Iterator[Call]:
    return (node for node in _reached(value, definitions) if isinstance(node, Call))


def _sources(value: Expr, definitions: Definitions) -> Iterator[Field]:
    return (node for node in _reached(value, definitions) if isinstance(node, Field))


def _overlap(first: str, second: str) -> bool:
    return f"{first}.".startswith(f"{second}.") or f"{second}.".startswith(f"{first}.")
