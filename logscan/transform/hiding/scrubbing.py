"""Takes the values that a script hides out of the texts that they were parsed from, and out of those texts' copies."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from logscan.common.line_layout import LineLayout
from logscan.functions import masking
from logscan.functions.conditions import COALESCE, any_of
from logscan.functions.json import field_in, to_json
from logscan.functions.table import kernel_call
from logscan.language.remainder import ABSENT, Edited, Scanned, merged_events
from logscan.language.spl.document import NamedField, Parse, first_present
from logscan.plan import re2, types
from logscan.plan.edits import Edit, Pattern
from logscan.plan.expressions import Call, Column, Expr, Field, Form, Literal, NamePart, Template, dotted, text
from logscan.plan.properties import Property
from logscan.plan.tree import find_all, map_children
from logscan.transform.hiding.leaks import Leaks
from logscan.transform.hiding.lineage import (
    CHOICES,
    LINE,
    NESTED,
    TIDYING,
    Origin,
    field_read,
    is_listed,
    is_within,
    outer_names,
)
from logscan.transform.hiding.payloads import for_payloads
from logscan.transform.hiding.twins import PIECES, Twins, shows_no_text

ALL, DISTINCTIVE, HELD, WHOLE = "all", "distinctive", "held", "whole"
"""How much of a text is masked: see `strings.scrubbed`."""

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
_OVERLAP = Template("(contains($0, $1) OR contains($1, $0))")
_IS_OF = Template("list_contains(string_split($0, '+'), $1)")
_FOLDERS = Template(r"regexp_replace($0, $1, '\1' || $2, 'g')")
_IF_NESTED = Template(r"CASE WHEN regexp_matches(CAST($0 AS VARCHAR), '^\s*[\[{]') THEN CAST($0 AS VARCHAR) END")
_IS_SET = Template("($0 IS NOT NULL)", strict=False)
_WHERE = Template("CASE WHEN $0 THEN $1 END", strict=False)
_MESSAGE = Origin(None, "message")
_ANY_FIELD = Origin(None, "*")


@dataclass(frozen=True, eq=False)
class _Trace:
    """Some secrets, and the texts that carry them."""

    keys: tuple[str, ...]
    holder: Expr
    """JSON that has the secrets: under the keys or, if there are none, as an array."""
    carriers: dict[Origin, str]
    """With how much of each is masked."""
    parse: Parse | None = None
    """The one that found the secrets. Its other values do not overlap them."""

    def is_in_field(self, name: str) -> bool:
        is_of_text = self.parse or name == _MESSAGE.name
        if _ANY_FIELD in self.carriers or (LINE in self.carriers and is_of_text):
            return True
        return any(is_within(name, other) or is_within(other, name) for _, other in self.carriers if other)


@dataclass(frozen=True)
class _Use:
    """How a text is on its way to the output."""

    traces: tuple[_Trace, ...]
    is_cut: bool = False
    """If only a piece of it is wanted, a short secret is not looked for, since the piece may equal it by chance."""

    def for_field(self, name: str) -> _Use:
        return _Use(tuple(trace for trace in self.traces if trace.is_in_field(name)), self.is_cut)


def for_text_events(scan: int, value: Expr) -> Expr:
    """The value where an event has a level or pairs in its text. Elsewhere it is NULL, and costs nothing."""
    has_any = Call("$is_set", (Field(scan, Form.TEXT_FIELDS),), _IS_SET, type=types.BOOLEAN)
    return Call("$for_text", (has_any, value), _WHERE, type=value.type)


def pairs_among(names: Iterable[str]) -> tuple[str, ...]:
    """The names that may be those of pairs. A level's word is no secret, and stays in its text."""
    return tuple(name for name in dict.fromkeys(names) if name.lower() not in ("", "level", "message", LINE.name))


def masked_source(source: Field, patterns: Sequence[Pattern]) -> Expr:
    """`__source__`, less the values of those folder fields and any copy of those fields of the event."""
    names = "|".join("[^/=]*".join(map(re2.escape, pattern.text.split("*"))) for pattern in patterns)
    folders = text(rf"(?i)((?:^|[^\w])(?:{names})(?:_\d+)?=)[^/]*")
    masked = Call("$source", (source, folders, text(masking.STARS)), _FOLDERS, type=source.type)
    values = _array_of([Edited(Scanned(source.scan), Edit(patterns)).event()])
    return _scrub(masked, _Trace((), values, {}), DISTINCTIVE)


class Scrubbed:
    """One of a script's outputs, less what it must not let through."""

    def __init__(self, leaks: Leaks, redact: Sequence[Pattern], has_pairs: bool) -> None:
        """Without `has_pairs`, it is only for events that have no level or pairs in their text, and does less."""
        self.has_pairs = has_pairs
        self.document = document = leaks.document
        assert document.scan is not None
        self._leaks, self._lineage, self._redact, self._scan = leaks, leaks.lineage, redact, document.scan
        self._twins = Twins(self._lineage.definitions)
        self._known: dict[tuple[Expr, _Use], Expr] = {}
        self.hidden_keys = tuple(pattern.text for pattern in leaks.hidden)
        self._text_fields = Field(self._scan, Form.TEXT_FIELDS)
        self._traces = (*self._parsed_traces(), *self._masked_traces(), *self._renamed_traces(), *self._layout_traces())
        self._hides_message = leaks.is_hidden("message") or is_listed("message", redact)
        self._in_message = _Trace(self.hidden_keys, ABSENT, {_MESSAGE: ALL, LINE: ALL})
        self._in_line = _Trace((), self._hidden_fields(), {LINE: ALL})
        use = _Use((*self._traces, self._in_line, self._in_message) if leaks.hidden else self._traces)
        self.named = [self._named(each, use) for each in document.named]
        self.remainder = self._twin(document.remainder.event(), use)
        self.plan = self._twins.added_to(document.plan)

    def plain_drops(self) -> list[str] | None:
        """If the unnamed fields are just the log's own less these, the kernel can write them in one pass."""
        match self.document.remainder:
            case Scanned():
                drops: list[Pattern] = []
            case Edited(Scanned(), Edit(None, patterns, [])):
                drops = list(patterns)
            case _:
                return None
        is_plain = all(pattern.kind == "folded" and "." not in pattern.text for pattern in drops)
        has_copies = self._traces or self._hides_message or self._leaks.overlaps.copies_of(self._leaks.hidden)
        return [pattern.text for pattern in drops] if is_plain and not has_copies else None

    def _parsed_traces(self) -> Iterator[_Trace]:
        secrets = self._leaks.secrets | self._redacted_origins()
        for parse in reversed(self._lineage.steps):
            own = [origin for origin in secrets if origin.column in parse.columns]
            values = [column for column in parse.columns if Origin(column, "") in own]
            if values:
                carriers = self._carriers(parse, ALL, secrets)
                carriers |= {Origin(outer, ""): ALL for outer, inner in parse.enclosing if inner in values}
                yield _Trace((), self._twins.named(_array_of(map(to_json, values))), carriers, parse)
            names = sorted(origin.name for origin in own if origin.name)
            if parse.kind in ("json", "pairs", "other pairs"):
                (parsed,) = parse.columns
                names += self.hidden_keys
                extent = ALL if parse.kind == "other pairs" else DISTINCTIVE
                # `redact` itself reads JSON, unless that is encoded.
                if parse.kind != "json" or WHOLE in self._carriers(parse, extent, set()).values():
                    names += [pattern.text for pattern in self._redact]
                if keys := self._keys_in(parse, names):
                    yield _Trace(keys, parsed, self._carriers(parse, extent, secrets), parse)
            else:
                for column in parse.columns:
                    if keys := tuple(sorted(origin.name for origin in own if origin.column == column and origin.name)):
                        yield _Trace(keys, column, self._carriers(parse, DISTINCTIVE, secrets), parse)

    def _layout_traces(self) -> Iterator[_Trace]:
        """A layout's hidden fields, where `message` is the whole text that they came from."""
        layouts = self._leaks.overlaps.in_message
        tests = [self._is_of(each) for each in layouts if any(self._leaks.is_hidden(name) for _, name in each.fields)]
        if tests:
            holder = Call("$if_layout", (any_of(tests), self._hidden_fields()), _WHERE, type=types.JSON)
            yield _Trace((), holder, {_MESSAGE: ALL})

    def _is_of(self, layout: LineLayout) -> Expr:
        return Call("$is_of", (Field(self._scan, Form.FORMAT), text(layout.name)), _IS_OF, type=types.BOOLEAN)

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
        labelled += [(named.name, named.value) for named in self.document.named]
        return list(dict.fromkeys(value for name, value in labelled if is_listed(name, self._redact)))

    def _renamed_traces(self) -> Iterator[_Trace]:
        """A field of the log that the script gives a name in `redact` is masked under its own name too.

        So are the copies of its value, or of one that the script cuts out of a text and gives such a name.
        """
        for value in self._redacted_values():
            fields = [origin for origin in self._lineage.origins(value) if not origin.column and origin != LINE]
            carriers = {origin: ALL for origin in fields if not is_listed(origin.name, self._redact)}
            if carriers or any(origin.column and not origin.name for origin in self._lineage.origins(value)):
                yield _Trace((), self._twins.named(_array_of([to_json(value)])), carriers | {_ANY_FIELD: DISTINCTIVE})
                if types.is_text(value.type):  # An object is read as its text, and each of its leaves is a secret too.
                    nested = Call("$if_nested", (value,), _IF_NESTED, type=types.VARCHAR)
                    yield _Trace((), self._twins.named(_array_of([nested])), {_ANY_FIELD: DISTINCTIVE})

    def _masked_traces(self) -> Iterator[_Trace]:
        """What `mask_keys` hides in a text must not be written by a parse of that text."""
        masks = (call for named in self.document.named for call in self._lineage.calls(named.value, Property.MASKS))
        for call in (call for call in masks if not call.has(Property.ONE_WAY)):
            sources = self._lineage.origins(source := call.args[0])
            if any(sources & self._lineage.sources(parse.source) for parse in self.document.parses):
                operation = call.args[1]
                assert isinstance(operation, Literal)
                yield _Trace(tuple(json.loads(str(operation.value))[1]), source, dict.fromkeys(sources, DISTINCTIVE))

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
            if origin == _MESSAGE:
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

    def _hidden_fields(self) -> Expr:
        """The values of the log's own hidden fields, which its line may have with no name beside them."""
        patterns = [pattern for pattern in self._leaks.hidden if not pattern.matches("message")]
        nested = [self._field(*pattern.text.split(".")) for pattern in patterns if "." in pattern.text]
        kept = Edited(Scanned(self._scan), Edit(patterns)).event()
        values = [kept, *map(to_json, nested)]
        if self.has_pairs:
            values.append(kernel_call("$edit", self._text_fields, "edit", Edit(patterns), "", False, type=types.EVENT))
        return _array_of(values) if patterns else ABSENT

    def _named(self, named: NamedField, use: _Use) -> NamedField:
        """A piece of the line or the message may have a hidden `key=value` in it."""
        value = self._twin(named.value, use)
        is_of_text = {origin.name for origin in self._lineage.first_sources(named.value)} & {LINE.name, _MESSAGE.name}
        is_cut = any(isinstance(node, Call) and node.name in PIECES for node in self._lineage.reached(named.value))
        is_cut = is_cut or any(not origin.name for origin in self._lineage.sources(named.value))
        is_obscured = self._lineage.calls(named.value, Property.ONE_WAY)
        if self.hidden_keys and is_of_text and is_cut and types.is_text(value.type) and not is_obscured:
            value = masking.masked_keys(value, list(self.hidden_keys))
        return named._replace(value=value)

    def _twin(self, value: Expr, use: _Use) -> Expr:
        if shows_no_text(value):
            return value
        if (value, use) not in self._known:
            self._known[value, use] = self._new_twin(value, use)
        return self._known[value, use]

    def _new_twin(self, value: Expr, use: _Use) -> Expr:
        match value:
            case Field(form=Form.EVENT):
                event = self._twins.named(self._scrubbed_event(self._without_copies(value), use))
                if not self.has_pairs or (in_text := self._without_pairs(event, use)) == event:
                    return event
                choices = for_text_events(self._scan, in_text), event
                return self._twins.named(Call("coalesce", choices, COALESCE, type=types.EVENT))
            case Field(form=Form.TEXT_FIELDS):
                return self._twins.named(self._scrubbed_pairs(value, use, "*"))
            case Field(form=Form.LINE):
                return self._scrubbed_text(value, LINE, use)
            case Field(form=Form.SOURCE):
                return self._scrubbed_source(value, use)
            case Field(form=Form.TEXT):
                return self._scrubbed_field(value, use)
            case Column() if value in self._lineage.parses:
                return self._parsed(value, self._lineage.parses[value], use)
            case Column() if value in self._lineage.definitions:
                definition = self._lineage.definitions[value]
                twin = self._without_later_drops(value, self._twin(definition, use))
                return value if twin == definition else self._twins.named(twin)
            case Call("$field"):
                name = field_read(value) or ""
                if self._leaks.is_hidden(name):  # What the script makes of it is meant to be written.
                    use = use.for_field(name)
            case Call(name) if name in PIECES:
                return self._piece(value, use)
            case Call("json_extract_scalar" | "json_extract" | "$parameter" | "split" | "$elements" | "$inner_field"):
                use = self._cutting(use)
        return map_children(value, lambda child: self._twin(child, use))

    def _scrubbed_field(self, field: Field, use: _Use) -> Expr:
        name = dotted(field.name).lower()
        own_use = use.for_field(name)
        twin: Expr = field
        if own_use.traces:
            event = self._scrubbed_event(Field(self._scan, Form.EVENT), own_use)
            twin = field_in(self._twins.named(event), field.name)
        if self._leaks.is_hidden(name):  # What the script makes of it is meant to be written.
            use = own_use
        if not (use.traces and self.has_pairs):
            return twin
        # In a text event, the field may be a pair, or have one in it.
        whole = merged_events(Field(self._scan, Form.EVENT), self._text_fields, overwrite=False)
        in_text = field_in(self._scrubbed_pairs(whole, use, name), field.name)
        return first_present(for_text_events(self._scan, in_text), twin)

    def _scrubbed_pairs(self, event: Expr, use: _Use, name: str) -> Expr:
        """An event in which the fields of this name are fit to be written, though they are pieces of the message."""
        event = self._scrubbed_event(event, use if name == _ANY_FIELD.name else use.for_field(name))
        for trace in use.traces:
            is_of_text = _MESSAGE in trace.carriers or LINE in trace.carriers
            if is_of_text and trace not in (self._in_line, self._in_message):
                event = _scrub(event, trace, DISTINCTIVE, [name])
        return self._without_pairs(event, use, wanted=name)

    def _without_pairs(self, event: Expr, use: _Use, wanted: str = "") -> Expr:
        """Masks, wherever a text event has them, the pairs that are hidden or that a secret was parsed from.

        `wanted` names those that are to be read from the result, which have been scrubbed already.
        """
        keys = [key for key in self.hidden_keys if not Pattern(key, "wildcard").matches(wanted) or wanted == "*"]
        for trace in use.traces:
            names = (
                name for at in trace.carriers if not at.column and at != _ANY_FIELD for name in outer_names(at.name)
            )
            if carriers := pairs_among(names):
                keys += [name for name in carriers if not Pattern(wanted, "wildcard").matches(name)]
                event = _scrub(event, trace, HELD, ["*"])
        pairs = _Trace(pairs_among(keys), self._text_fields, {})
        return _scrub(event, pairs, HELD, ["*"]) if pairs.keys else event

    def _piece(self, cut: Call, use: _Use) -> Expr:
        use = self._cutting(use)
        recut = map_children(cut, lambda child: self._twin(child, use))
        return self._twins.piece(cut, recut, lambda whole: self._twin(whole, use))

    def _cutting(self, use: _Use) -> _Use:
        """After `name:` the rest of a line is masked, which must wait until the piece has been cut."""
        return _Use(tuple(trace for trace in use.traces if trace is not self._in_message), is_cut=True)

    def _parsed(self, column: Column, parse: Parse, use: _Use) -> Expr:
        """A parse of the same text as another may give the other's secrets, under any name."""
        others = [trace for trace in use.traces if self._may_give(parse, trace)]
        if column.type == types.EVENT:
            event = self._without_earlier_drops(column, parse)
            for trace in others:
                keys = (*trace.keys, *(parse.prefix + key for key in trace.keys))
                event = _scrub(event, dataclasses.replace(trace, keys=keys), DISTINCTIVE, ["*"])
            return self._twins.named(self._scrubbed_event(event, use))
        twin: Expr = column
        if parse.kind == "elements":
            for trace in others:
                twin = _scrub(twin, trace, DISTINCTIVE)
        elif is_listed(column.label, self._redact) and types.is_text(column.type):
            return column  # `redact` masks it whole, and knows it by its name.
        elif others and not (Origin(column, "") in self._leaks.secrets and others == [self._in_line]):
            definition = self._lineage.definitions[column]
            if (recut := self._twin(definition, _Use(tuple(others)))) != definition:
                twin = self._twins.named(recut)
        return self._scrubbed_text(twin, Origin(column, ""), use)

    def _may_give(self, parse: Parse, trace: _Trace) -> bool:
        """Whether the parse reads a carrier of the secrets, and is not just a step on the way to them."""
        if trace.parse is parse or trace is self._in_message:
            return False
        read = self._lineage.sources(parse.source)
        if trace.parse and any(origin.column in parse.columns for origin in trace.carriers):
            return not read.isdisjoint(self._lineage.sources(trace.parse.source))
        if LINE in read:
            return True
        return any(origin in trace.carriers or (origin.name and trace.is_in_field(origin.name)) for origin in read)

    def _without_earlier_drops(self, parsed: Column, parse: Parse) -> Expr:
        """A parse brings back no field that has been hidden, unless that field is what it reads.

        Nor does it give a field that is hidden inside its source, as by `project-away body.password`.
        """
        read = [origin.name for origin in self._lineage.first_sources(parse.source)]
        patterns = [
            removal.pattern.in_any_case()
            for removal, _, is_final in self._leaks.hidings
            if removal.order < parsed.id
            and (is_final or LINE.name in read)
            and not any(map(removal.pattern.in_any_case().matches, read))
        ]
        for outer in sorted({f"{origin.name}." for origin in self._lineage.origins(parse.source)}):
            for removal, _, is_final in self._leaks.hidings:
                if is_final and (name := removal.pattern.text.lower()).startswith(outer):
                    patterns.append(Pattern(parse.prefix + name.removeprefix(outer), "wildcard"))
        edit = Edit(None, patterns, [pattern.text for pattern in patterns if "." in pattern.text])
        return kernel_call("$edit", parsed, "edit", edit, "", False, type=types.EVENT) if patterns else parsed

    def _without_later_drops(self, column: Column, twin: Expr) -> Expr:
        """`pack-fields` may have packed a field before it was hidden."""
        if column not in (packs := dict(self.document.packs)):
            return twin
        later = [hiding for hiding in self._leaks.hidings if hiding.removal.order > column.id]
        names = [hiding.removal.pattern.text for hiding in later]
        secrets = {origin for hiding in later for origin in hiding.origins & self._leaks.secrets}
        names += sorted(origin.name for origin in secrets)
        trimmed, packed = packs[column]
        old = {node for hiding in later for value in hiding.removal.old for node in find_all(value, Column)}
        for each in packed:
            if each.value in old or secrets & self._lineage.origins(each.value, TIDYING):
                names.append(each.name)
        keys = tuple(filter(None, (key for name in names for key in (name, name.removeprefix(trimmed)))))
        return _scrub(twin, _Trace(keys, ABSENT, {}), ALL) if keys else twin

    def _scrubbed_text(self, value: Expr, origin: Origin, use: _Use) -> Expr:
        for trace in use.traces:
            extents = [extent for carrier, extent in trace.carriers.items() if carrier.column == origin.column]
            if origin == LINE:
                extents = list(trace.carriers.values())
            if extents:
                value = _scrub(value, trace, _limited(WHOLE if WHOLE in extents else min(extents), use))
        return self._twins.named(value)

    def _scrubbed_source(self, source: Field, use: _Use) -> Expr:
        value = masked_source(source, self._leaks.hidden) if self._leaks.hidden else source
        for trace in use.traces:
            if trace.parse and source in self._lineage.reached(trace.parse.source):
                value = _scrub(value, trace, _limited(ALL, use))
        return value

    def _scrubbed_event(self, event: Expr, use: _Use) -> Expr:
        for trace in use.traces:
            if trace is not self._in_message and (trace is self._in_line or _MESSAGE in trace.carriers):
                # A payload's fields and its `message` hold the same values.
                in_payload = dataclasses.replace(trace, holder=for_payloads(self._scan, trace.holder))
                if trace is self._in_line:
                    event = _scrub(event, in_payload, ALL, [_MESSAGE.name])
                else:
                    event = _scrub(event, in_payload, DISTINCTIVE, ["*"])
            for extent in sorted(set(trace.carriers.values())):
                names = [origin.name for origin, own in trace.carriers.items() if own == extent and origin.name]
                fields = sorted({part for name in names for part in outer_names(name)} - {LINE.name})
                if LINE.name in names and trace.parse:
                    fields.append(_MESSAGE.name)
                    if trace.parse.columns != (event,):
                        event = _scrub(event, trace, DISTINCTIVE, ["*"])
                if fields:
                    event = _scrub(event, trace, _limited(extent, use), fields)
        return event

    def _without_copies(self, event: Expr) -> Expr:
        for hidden, copy in self._leaks.overlaps.copies_of(self._leaks.hidden):
            test = Call("$overlap", (self._field(hidden), self._field(copy)), _OVERLAP, type=types.BOOLEAN)
            edit = Edit(None, [Pattern(copy, "folded")])
            without = kernel_call("$edit", event, "edit", edit, "", False, type=types.EVENT)
            choice = Template("CASE WHEN $0 THEN $1 ELSE $2 END", strict=False)
            event = self._twins.named(Call("$without_copy", (test, without, event), choice, type=types.EVENT))
        return self._without_pieces(event) if self._hides_message else event

    def _without_pieces(self, event: Expr) -> Expr:
        """The fields that a layout took from a hidden `message` go with it, but for the level and the time."""
        args: list[Expr] = []
        for layout in self._leaks.overlaps.in_message:
            names = [name for _, name in layout.fields if name not in ("level", layout.time_field)]
            edit = Edit(None, [Pattern(name, "folded") for name in names])
            args += [self._is_of(layout), kernel_call("$edit", event, "edit", edit, "", False, type=types.EVENT)]
        cases = " ".join(f"WHEN ${number} THEN ${number + 1}" for number in range(0, len(args), 2))
        choice = Template(f"CASE {cases} ELSE ${len(args)} END", strict=False)
        return self._twins.named(Call("$without_pieces", (*args, event), choice, type=types.EVENT))

    def _field(self, *parts: str) -> Field:
        return Field(self._scan, Form.TEXT, tuple(NamePart(part, False) for part in parts))


def _limited(extent: str, use: _Use) -> str:
    return DISTINCTIVE if use.is_cut and extent == ALL else extent


def _array_of(values: Iterable[Expr]) -> Expr:
    return Call("$array", tuple(values), Template("('[' || concat_ws(',', $*) || ']')", strict=False), type=types.JSON)


def _scrub(value: Expr, trace: _Trace, extent: str, fields: Sequence[str] | None = None) -> Expr:
    args = (value, trace.holder, text(json.dumps([trace.keys, extent, fields])))
    return Call("$scrub", args, Template("logscan_scrub($*)", strict=False), type=value.type)
