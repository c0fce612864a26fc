"""Finds the traces of a script's secrets: the texts that each was parsed from, and those texts' copies."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence

from logscan.functions.conditions import any_of
from logscan.functions.json import to_json
from logscan.functions.table import kernel_call
from logscan.language.remainder import ABSENT, Edited, Scanned
from logscan.language.spl.document import Parse
from logscan.plan import types
from logscan.plan.edits import Edit, Pattern
from logscan.plan.expressions import Call, Column, Expr, Field, Form, Literal, Template
from logscan.plan.properties import Property
from logscan.transform.hiding.leaks import Leaks
from logscan.transform.hiding.lineage import CHOICES, LINE, NESTED, Origin, field_read, is_listed
from logscan.transform.hiding.traces import (
    ALL,
    ANY_FIELD,
    DISTINCTIVE,
    MESSAGE,
    WHERE,
    WHOLE,
    Trace,
    array_of,
    field_at,
    is_of_layout,
)
from logscan.transform.hiding.twins import PIECES, Twins, shows_no_text

_VERBATIM = (
    *CHOICES,
    *PIECES,
    *NESTED,
    *"$field $as_event $edit $merge $once $required $object $member_text".split(),
    *"$to_json $member $member_value $as_member cast || concat".split(),
    *"concat_ws trim ltrim rtrim json_extract json_extract_scalar json_parse $json_checked json_format pack".split(),
    *"url_decode url_extract_path url_extract_query url_extract_fragment $parameter $percent_decoded mask_keys".split(),
)
"""The calls whose result is in their argument, as it is or escaped."""
_IF_NESTED = Template(r"CASE WHEN regexp_matches(CAST($0 AS VARCHAR), '^\s*[\[{]') THEN CAST($0 AS VARCHAR) END")


class Tracer:
    def __init__(self, leaks: Leaks, twins: Twins, redact: Sequence[Pattern], has_pairs: bool) -> None:
        assert leaks.document.scan is not None
        self._leaks, self._twins, self._redact, self._has_pairs = leaks, twins, redact, has_pairs
        self._document, self._lineage, self._scan = leaks.document, leaks.lineage, leaks.document.scan

    def traces(self) -> tuple[Trace, ...]:
        return *self._parsed_traces(), *self._masked_traces(), *self._renamed_traces(), *self._layout_traces()

    def hidden_fields(self) -> Expr:
        """The values of the log's own hidden fields, which its line may have with no name beside them."""
        patterns = [pattern for pattern in self._leaks.hidden if not pattern.matches("message")]
        nested = [field_at(self._scan, *pattern.text.split(".")) for pattern in patterns if "." in pattern.text]
        kept = Edited(Scanned(self._scan), Edit(patterns)).event()
        values = [kept, *map(to_json, nested)]
        if self._has_pairs:
            values.append(
                kernel_call(
                    "$edit", Field(self._scan, Form.TEXT_FIELDS), "edit", Edit(patterns), "", False, type=types.EVENT
                )
            )
        return array_of(values) if patterns else ABSENT

    def _parsed_traces(self) -> Iterator[Trace]:
        secrets = self._leaks.secrets | self._redacted_origins()
        for parse in reversed(self._lineage.steps):
            own = [origin for origin in secrets if origin.column in parse.columns]
            values = [column for column in parse.columns if Origin(column, "") in own]
            if values:
                carriers = self._carriers(parse, ALL, secrets)
                carriers |= {Origin(outer, ""): ALL for outer, inner in parse.enclosing if inner in values}
                yield Trace((), self._twins.named(array_of(map(to_json, values))), carriers, parse)
            names = sorted(origin.name for origin in own if origin.name)
            if parse.kind in ("json", "pairs", "other pairs"):
                (parsed,) = parse.columns
                names += (pattern.text for pattern in self._leaks.hidden)
                extent = ALL if parse.kind == "other pairs" else DISTINCTIVE
                # `redact` itself reads JSON, unless that is encoded.
                if parse.kind != "json" or WHOLE in self._carriers(parse, extent, set()).values():
                    names += [pattern.text for pattern in self._redact]
                if keys := self._keys_in(parse, names):
                    yield Trace(keys, parsed, self._carriers(parse, extent, secrets), parse)
            else:
                for column in parse.columns:
                    if keys := tuple(sorted(origin.name for origin in own if origin.column == column and origin.name)):
                        yield Trace(keys, column, self._carriers(parse, DISTINCTIVE, secrets), parse)

    def _layout_traces(self) -> Iterator[Trace]:
        """A layout's hidden fields, where `message` is the whole text that they came from."""
        layouts = self._leaks.overlaps.in_message
        tests = [
            is_of_layout(self._scan, each)
            for each in layouts
            if any(self._leaks.is_hidden(name) for _, name in each.fields)
        ]
        if tests:
            holder = Call("$if_layout", (any_of(tests), self.hidden_fields()), WHERE, type=types.JSON)
            yield Trace((), holder, {MESSAGE: ALL})

    def _keys_in(self, parse: Parse, names: Iterable[str]) -> tuple[str, ...]:
        """The names as the parse's source has them, and as its result does. The source itself is not in the source."""
        prefix, own = parse.prefix.lower(), {origin.name for origin in self._lineage.origins(parse.source)}
        keys = []
        for name in (name.lower() for name in names if name.lower() not in own):
            head, star, tail = name.partition("*")
            if name.startswith(prefix):
                keys += [name, name.removeprefix(prefix)]
            elif star and prefix.startswith(head):
                keys += [name, star + tail]
            elif any(pattern.matches(name) for pattern in self._redact):
                keys += [name, prefix + name]
        return tuple(dict.fromkeys(filter(None, keys)))

    def _redacted_origins(self) -> set[Origin]:
        return {origin for value in self._redacted_values() for origin in self._lineage.origins(value)}

    def _redacted_values(self) -> list[Expr]:
        """The values to which the script itself gives one of the names in `redact`."""
        labelled: list[tuple[str, Expr]] = [
            (column.label, column) for column in self._lineage.definitions if isinstance(column, Column)
        ]
        labelled += [(named.name, named.value) for named in self._document.named]
        return list(dict.fromkeys(value for name, value in labelled if is_listed(name, self._redact)))

    def _renamed_traces(self) -> Iterator[Trace]:
        """A field of the log that the script gives a name in `redact` is masked under its own name too.

        So are the copies of its value, or of one that the script cuts out of a text and gives such a name.
        """
        for value in self._redacted_values():
            fields = [origin for origin in self._lineage.origins(value) if not origin.column and origin != LINE]
            carriers = {origin: ALL for origin in fields if not is_listed(origin.name, self._redact)}
            if carriers or any(origin.column and not origin.name for origin in self._lineage.origins(value)):
                yield Trace((), self._twins.named(array_of([to_json(value)])), carriers | {ANY_FIELD: DISTINCTIVE})
                if types.is_text(value.type):  # An object is read as its text, and each of its leaves is a secret too.
                    nested = Call("$if_nested", (value,), _IF_NESTED, type=types.VARCHAR)
                    yield Trace((), self._twins.named(array_of([nested])), {ANY_FIELD: DISTINCTIVE})

    def _masked_traces(self) -> Iterator[Trace]:
        """What `mask_keys` hides in a text must not be written by a parse of that text."""
        masks = (call for named in self._document.named for call in self._lineage.calls(named.value, Property.MASKS))
        for call in (call for call in masks if not call.has(Property.ONE_WAY)):
            sources = self._lineage.origins(source := call.args[0])
            if any(sources & self._lineage.sources(parse.source) for parse in self._document.parses):
                operation = call.args[1]
                assert isinstance(operation, Literal)
                yield Trace(tuple(json.loads(str(operation.value))[1]), source, dict.fromkeys(sources, DISTINCTIVE))

    def _carriers(self, parse: Parse, extent: str, secrets: set[Origin]) -> dict[Origin, str]:
        """The texts that the parse read, and those that they came from. This may add to `secrets`."""
        found: dict[Origin, str] = {}
        waiting = [(parse, extent)]
        for step, extent in waiting:
            # Each event knows only its own element's secret, and the array has them all.
            is_array = step.kind == "elements" and extent == ALL
            if is_array:
                secrets |= self._lineage.sources(step.source)
            for origin, is_encoded in self._read_by(step.source, False, set()):
                if found.get(origin) != WHOLE:
                    found[origin] = WHOLE if is_encoded or is_array else extent
                if origin.column and not is_array:
                    earlier = (self._lineage.parses[origin.column], found[origin])
                    if earlier not in waiting:
                        waiting.append(earlier)
        for origin, extent in list(found.items()):
            for outer, inner in self._lineage.parses[origin.column].enclosing if origin.column else ():
                if inner == origin.column:
                    found.setdefault(Origin(outer, ""), extent)
            for _, copy in self._leaks.overlaps.copies_of([Pattern(origin.name, "folded")]):
                found.setdefault(Origin(None, copy), extent)
            if origin == MESSAGE:
                for piece in self._leaks.overlaps.pieces_of_message:
                    found.setdefault(Origin(None, piece), DISTINCTIVE if extent == WHOLE else extent)
        return found

    def _read_by(self, value: Expr, is_encoded: bool, seen: set[tuple[Expr, bool]]) -> Iterator[tuple[Origin, bool]]:
        """Each text that the value is made from, and whether it is spelt otherwise there, as in Base64."""
        if shows_no_text(value) or (value, is_encoded) in seen:
            return
        seen.add((value, is_encoded))
        if isinstance(value, Field) or value in self._lineage.parses or field_read(value):
            yield from ((origin, is_encoded) for origin in self._lineage.origins(value))
        elif value in self._lineage.definitions:
            yield from self._read_by(self._lineage.definitions[value], is_encoded, seen)
        if isinstance(value, Call):
            for arg in value.args[:1] if value.name == "url_decode" else value.args:
                if value.name != "$field" or not isinstance(arg, Column):
                    yield from self._read_by(arg, is_encoded or value.name not in _VERBATIM, seen)
