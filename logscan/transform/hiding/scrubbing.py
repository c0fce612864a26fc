"""Takes the values that a script hides out of the texts that they were parsed from, and out of those texts' copies."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from logscan.functions import masking
from logscan.functions.conditions import COALESCE
from logscan.functions.json import field_in
from logscan.language.remainder import ABSENT, Edited, Scanned, merged_events
from logscan.language.spl.document import NamedField, Parse, first_present
from logscan.plan import re2, types
from logscan.plan.edits import Edit, Pattern
from logscan.plan.expressions import Call, Column, Expr, Field, Form, Template, dotted, text
from logscan.plan.properties import Property
from logscan.plan.tree import map_children
from logscan.transform.hiding.drops import Drops
from logscan.transform.hiding.leaks import Leaks
from logscan.transform.hiding.lineage import LINE, Origin, field_read, is_listed, outer_names
from logscan.transform.hiding.payloads import for_payloads
from logscan.transform.hiding.traces import (
    ALL,
    ANY_FIELD,
    DISTINCTIVE,
    HELD,
    MESSAGE,
    WHERE,
    WHOLE,
    Trace,
    array_of,
    scrub,
)
from logscan.transform.hiding.tracing import Tracer
from logscan.transform.hiding.twins import PIECES, Twins, shows_no_text

_FOLDERS = Template(r"regexp_replace($0, $1, '\1' || $2, 'g')")
_IS_SET = Template("($0 IS NOT NULL)", strict=False)


@dataclass(frozen=True)
class _Use:
    """How a text is on its way to the output."""

    traces: tuple[Trace, ...]
    is_cut: bool = False
    """If only a piece of it is wanted, a short secret is not looked for, since the piece may equal it by chance."""

    def for_field(self, name: str) -> _Use:
        return _Use(tuple(trace for trace in self.traces if trace.is_in_field(name)), self.is_cut)


def for_text_events(scan: int, value: Expr) -> Expr:
    """The value where an event has a level or pairs in its text. Elsewhere it is NULL, and costs nothing."""
    has_any = Call("$is_set", (Field(scan, Form.TEXT_FIELDS),), _IS_SET, type=types.BOOLEAN)
    return Call("$for_text", (has_any, value), WHERE, type=value.type)


def pairs_among(names: Iterable[str]) -> tuple[str, ...]:
    """The names that may be those of pairs. A level's word is no secret, and stays in its text."""
    return tuple(name for name in dict.fromkeys(names) if name.lower() not in ("", "level", "message", LINE.name))


def masked_source(source: Field, patterns: Sequence[Pattern]) -> Expr:
    """`__source__`, less the values of those folder fields and any copy of those fields of the event."""
    names = "|".join("[^/=]*".join(map(re2.escape, pattern.text.split("*"))) for pattern in patterns)
    folders = text(rf"(?i)((?:^|[^\w])(?:{names})(?:_\d+)?=)[^/]*")
    masked = Call("$source", (source, folders, text(masking.STARS)), _FOLDERS, type=source.type)
    values = array_of([Edited(Scanned(source.scan), Edit(patterns)).event()])
    return scrub(masked, Trace((), values, {}), DISTINCTIVE)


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
        tracer = Tracer(leaks, self._twins, redact, has_pairs)
        self._traces = tracer.traces()
        self._hides_message = leaks.is_hidden("message") or is_listed("message", redact)
        self._drops = Drops(leaks, self._twins, self._hides_message)
        self._in_message = Trace(self.hidden_keys, ABSENT, {MESSAGE: ALL, LINE: ALL})
        self._in_line = Trace((), tracer.hidden_fields(), {LINE: ALL})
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

    def _named(self, named: NamedField, use: _Use) -> NamedField:
        """A piece of the line or the message may have a hidden `key=value` in it."""
        value = self._twin(named.value, use)
        is_of_text = {origin.name for origin in self._lineage.first_sources(named.value)} & {LINE.name, MESSAGE.name}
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
                event = self._twins.named(self._scrubbed_event(self._drops.without_copies(value), use))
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
                twin = self._drops.without_later_drops(value, self._twin(definition, use))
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
        event = self._scrubbed_event(event, use if name == ANY_FIELD.name else use.for_field(name))
        for trace in use.traces:
            is_of_text = MESSAGE in trace.carriers or LINE in trace.carriers
            if is_of_text and trace not in (self._in_line, self._in_message):
                event = scrub(event, trace, DISTINCTIVE, [name])
        return self._without_pairs(event, use, wanted=name)

    def _without_pairs(self, event: Expr, use: _Use, wanted: str = "") -> Expr:
        """Masks, wherever a text event has them, the pairs that are hidden or that a secret was parsed from.

        `wanted` names those that are to be read from the result, which have been scrubbed already.
        """
        keys = [key for key in self.hidden_keys if not Pattern(key, "wildcard").matches(wanted) or wanted == "*"]
        for trace in use.traces:
            names = (
                name for at in trace.carriers if not at.column and at != ANY_FIELD for name in outer_names(at.name)
            )
            if carriers := pairs_among(names):
                keys += [name for name in carriers if not Pattern(wanted, "wildcard").matches(name)]
                event = scrub(event, trace, HELD, ["*"])
        pairs = Trace(pairs_among(keys), self._text_fields, {})
        return scrub(event, pairs, HELD, ["*"]) if pairs.keys else event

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
            event = self._drops.without_earlier_drops(column, parse)
            for trace in others:
                keys = (*trace.keys, *(parse.prefix + key for key in trace.keys))
                event = scrub(event, dataclasses.replace(trace, keys=keys), DISTINCTIVE, ["*"])
            return self._twins.named(self._scrubbed_event(event, use))
        twin: Expr = column
        if parse.kind == "elements":
            for trace in others:
                twin = scrub(twin, trace, DISTINCTIVE)
        elif is_listed(column.label, self._redact) and types.is_text(column.type):
            return column  # `redact` masks it whole, and knows it by its name.
        elif others and not (Origin(column, "") in self._leaks.secrets and others == [self._in_line]):
            definition = self._lineage.definitions[column]
            if (recut := self._twin(definition, _Use(tuple(others)))) != definition:
                twin = self._twins.named(recut)
        return self._scrubbed_text(twin, Origin(column, ""), use)

    def _may_give(self, parse: Parse, trace: Trace) -> bool:
        """Whether the parse reads a carrier of the secrets, and is not just a step on the way to them."""
        if trace.parse is parse or trace is self._in_message:
            return False
        read = self._lineage.sources(parse.source)
        if trace.parse and any(origin.column in parse.columns for origin in trace.carriers):
            return not read.isdisjoint(self._lineage.sources(trace.parse.source))
        if LINE in read:
            return True
        return any(origin in trace.carriers or (origin.name and trace.is_in_field(origin.name)) for origin in read)

    def _scrubbed_text(self, value: Expr, origin: Origin, use: _Use) -> Expr:
        for trace in use.traces:
            extents = [extent for carrier, extent in trace.carriers.items() if carrier.column == origin.column]
            if origin == LINE:
                extents = list(trace.carriers.values())
            if extents:
                value = scrub(value, trace, _limited(WHOLE if WHOLE in extents else min(extents), use))
        return self._twins.named(value)

    def _scrubbed_source(self, source: Field, use: _Use) -> Expr:
        value = masked_source(source, self._leaks.hidden) if self._leaks.hidden else source
        for trace in use.traces:
            if trace.parse and source in self._lineage.reached(trace.parse.source):
                value = scrub(value, trace, _limited(ALL, use))
        return value

    def _scrubbed_event(self, event: Expr, use: _Use) -> Expr:
        for trace in use.traces:
            if trace is not self._in_message and (trace is self._in_line or MESSAGE in trace.carriers):
                # A payload's fields and its `message` hold the same values.
                in_payload = dataclasses.replace(trace, holder=for_payloads(self._scan, trace.holder))
                if trace is self._in_line:
                    event = scrub(event, in_payload, ALL, [MESSAGE.name])
                else:
                    event = scrub(event, in_payload, DISTINCTIVE, ["*"])
            for extent in sorted(set(trace.carriers.values())):
                names = [origin.name for origin, own in trace.carriers.items() if own == extent and origin.name]
                fields = sorted({part for name in names for part in outer_names(name)} - {LINE.name})
                if LINE.name in names and trace.parse:
                    fields.append(MESSAGE.name)
                    if trace.parse.columns != (event,):
                        event = scrub(event, trace, DISTINCTIVE, ["*"])
                if fields:
                    event = scrub(event, trace, _limited(extent, use), fields)
        return event


def _limited(extent: str, use: _Use) -> str:
    return DISTINCTIVE if use.is_cut and extent == ALL else extent
