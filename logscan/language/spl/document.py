"""An event on its way through a pipeline: named fields, plus a remainder whose names are not known in advance."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from logscan.functions.conditions import COALESCE
from logscan.functions.json import field_in, to_json
from logscan.functions.table import kernel_call
from logscan.language.listed_terms import terms_found
from logscan.language.remainder import (
    ABSENT,
    NO_FIELDS,
    NOTHING,
    Remainder,
    edited,
    json_member,
    merged_events,
    object_of,
)
from logscan.language.scope import names_pattern, names_terms, pattern_of_event
from logscan.plan import types
from logscan.plan.edits import Edit, Pattern
from logscan.plan.expressions import (
    SYSTEM_FIELDS,
    Call,
    Column,
    Expr,
    Field,
    FieldName,
    Form,
    Literal,
    NamePart,
    Reference,
    Template,
    dotted,
    new_id,
    text,
)
from logscan.plan.nodes import Extend, Output, Plan, Query
from logscan.plan.properties import Property
from logscan.plan.terms import TERMS_FIELD


def first_present(*values: Expr) -> Expr:
    """One field that may come from several places, none of which need have it."""
    present = tuple(dict.fromkeys(value for value in values if value != ABSENT))
    return Call("$first_present", present, COALESCE, type=types.UNCAST) if present else ABSENT


def pattern_of(name: FieldName) -> Pattern:
    return Pattern(dotted(name), "exact" if all(part.exact for part in name) else "folded")


@dataclass(frozen=True)
class Parsed(Remainder):
    """The fields that a stage has made out of a text. Their names all start with `prefix`."""

    fields: Expr
    prefix: str

    def event(self) -> Expr:
        return self.fields

    def field(self, name: FieldName) -> Expr:
        return field_in(self.fields, name) if dotted(name).lower().startswith(self.prefix.lower()) else ABSENT


class NamedField(NamedTuple):
    name: str
    value: Expr
    is_untouched: bool = False
    """Whether it is only a field of the log under some name, and so keeps its JSON type on output."""


@dataclass(frozen=True, eq=False)
class Parse:
    """A stage that made values out of a text."""

    kind: str
    """Its kind: json, pairs (with `=` or `:`), other pairs, values (by their places) or elements."""
    source: Expr
    columns: tuple[Column, ...]
    """One event of new fields, or each value."""
    prefix: str = ""
    enclosing: tuple[tuple[Column, Column], ...] = ()
    """The values that have another of them inside."""


class Pack(NamedTuple):
    """What `pack-fields` trimmed off the names, and the named fields that it took."""

    trimmed: str
    named: tuple[NamedField, ...]


@dataclass(frozen=True, eq=False)
class Removal:
    """A stage's dropping of a field, or its setting of one to something `new`."""

    verb: str
    pattern: Pattern
    before: Document
    old: tuple[Expr, ...]
    new: Expr | None
    order: int
    """An id above those of the columns that were made before it."""


@dataclass(frozen=True)
class Document:
    plan: Plan
    scan: int | None
    """The id of the events' scan. None after `stats`, when the rows are a table's and no longer events."""
    remainder: Remainder
    named: tuple[NamedField, ...] = ()
    stages: int = 0
    drops_any_case: bool = False
    """Whether even a quoted name takes its other spellings with it, as in a job."""
    keeps_terms: bool = True
    """Whether no stage has dropped `__terms__`."""
    # The rest is history, by which a job follows the values that it hides.
    removals: tuple[Removal, ...] = ()
    parses: tuple[Parse, ...] = ()
    packs: tuple[tuple[Column, Pack], ...] = ()
    thinned: tuple[tuple[Expr, Expr], ...] = ()
    """Each event that holds a named field less something inside it, with the field as it was."""

    def find(self, name: FieldName) -> NamedField | None:
        spelling = dotted(name)
        exact = (named for named in self.named if named.name == spelling)
        folded = (named for named in self.named if pattern_of(name).matches(named.name))
        return next(exact, None) or next(folded, None)

    def resolve(self, name: FieldName) -> Expr:
        for length in range(len(name), 0, -1):
            if (named := self.find(name[:length])) and length == len(name):
                return named.value
            if named and (types.is_text(named.value.type) or named.value.type == types.JSON):
                return first_present(field_in(named.value, name[length:]), self.remainder.field(name))
        if self.scan is not None and names_terms(name):
            return terms_found(self.scan) if self.keeps_terms else ABSENT
        if self.scan is not None and names_pattern(name):
            return pattern_of_event(self.scan)
        if self.scan is not None and (form := SYSTEM_FIELDS.get(dotted(name).lower())):
            return Field(self.scan, form)
        value = self.remainder.field(name)
        if not (isinstance(value, Call) and value.name == "$first_present"):
            return value
        # Whichever stage brought it, the exact spelling wins.
        return first_present(self.remainder.field(tuple(NamePart(part.text, True) for part in name)), value)

    def computing(self, values: Iterable[tuple[str, Expr]]) -> tuple[Document, list[Expr]]:
        """Makes a column of each labelled value, so that later stages do not repeat its work."""
        columns = [
            (value if isinstance(value, Reference) else Column(label=label, type=value.type), value)
            for label, value in values
        ]
        new = tuple((column, value) for column, value in columns if isinstance(column, Column) and column is not value)
        return dataclasses.replace(self, plan=Extend(self.plan, new) if new else self.plan), [
            column for column, _ in columns
        ]

    def noting_removal(self, verb: str, field: FieldName | Pattern, new: Expr | None = None) -> Document:
        if isinstance(field, Pattern):
            pattern, old = field, [named.value for named in self.named if field.matches(named.name)]
        else:
            spellings = dict.fromkeys([field, tuple(NamePart(part.text, False) for part in field)])
            pattern, old = pattern_of(field), list(map(self.resolve, spellings))
        removal = Removal(verb, pattern, self, tuple(old), new, new_id())
        return dataclasses.replace(self, removals=(*self.removals, removal))

    def noting_parse(self, parse: Parse) -> Document:
        return dataclasses.replace(self, parses=(*self.parses, parse))

    def without(self, names: Sequence[FieldName], patterns: Sequence[Pattern] = ()) -> Document:
        drop = [*map(pattern_of, names), *patterns]
        named = tuple(named for named in self.named if not any(pattern.matches(named.name) for pattern in drop))
        nested = [dotted(name) for name in names if len(name) > 1 or (self.drops_any_case and "." in dotted(name))]
        if self.drops_any_case:
            drop = [pattern.in_any_case() for pattern in drop]
        remainder = edited(self.remainder, drop=drop, nested=nested)
        keeps_terms = self.keeps_terms and not any(pattern.matches(TERMS_FIELD) for pattern in drop)
        return dataclasses.replace(self, remainder=remainder, named=named, keeps_terms=keeps_terms)._thinned(nested)

    def _thinned(self, nested: Sequence[str]) -> Document:
        """The document with those dotted names taken out of the named fields that may hold them."""
        document, named = self, []
        for each in self.named:
            inside = [name for name in nested if name.lower().startswith(f"{each.name.lower()}.")]
            kind = each.value.type
            if inside and (types.is_text(kind) or kind == types.JSON or kind.elements):
                whole = self.as_object([each], NO_FIELDS)
                thinned = kernel_call("$edit", whole, "edit", Edit(None, (), inside), "", False, type=types.EVENT)
                document, (event,) = document.computing([(each.name, thinned)])
                document = dataclasses.replace(document, thinned=(*document.thinned, (event, each.value)))
                each = NamedField(each.name, field_in(event, (NamePart(each.name, True),)), is_untouched=True)
            named.append(each)
        return dataclasses.replace(document, named=tuple(named))

    def setting(self, fields: Sequence[tuple[FieldName, Expr]], is_untouched: bool = False) -> Document:
        """The document with these fields set.

        Each value replaces whatever had its name, and keeps its place among the named fields.
        """
        places = {named.name.lower(): place for place, named in enumerate(self.named)}
        cleared = self.without([name for name, _ in fields])
        named = [*cleared.named, *(NamedField(dotted(name), value, is_untouched) for name, value in fields)]
        return dataclasses.replace(
            cleared, named=tuple(sorted(named, key=lambda n: places.get(n.name.lower(), len(places))))
        )

    def as_object(self, named: Iterable[NamedField], remainder: Expr) -> Expr:
        """One event made of a remainder and some named fields."""
        members = list(map(_member_of, named))
        return merged_events(remainder, object_of(*members)) if members else remainder

    def as_members(self, named: Iterable[NamedField]) -> Expr:
        """`,"name":value` for each of these fields."""
        members = list(map(_member_of, named))
        template = "concat(''" + "".join(f", ',' || ${n}" for n in range(len(members))) + ")"
        return Call("$members", tuple(members), Template(template, strict=False), type=types.VARCHAR)

    def query(self) -> Query:
        values = [(named.name, _with_json_type(named) or named.value) for named in self.named]
        if self.remainder is not NOTHING or not self.named:
            values.insert(0, ("", self.remainder.event()))
        document, columns = self.computing(values)
        return Query(
            document.plan, tuple(Output(name, column) for (name, _), column in zip(values, columns, strict=True))
        )


def _member_of(named: NamedField) -> Expr:
    return json_member(text(named.name), _json_of(named))


def _with_json_type(named: NamedField) -> Expr | None:
    def member(value: Expr) -> Expr:
        match value:
            case Field(scan, Form.TEXT, name):
                return Field(scan, Form.MEMBER, name)
            case Call(args=args) if value.has(Property.CHOICE):
                return dataclasses.replace(value, args=tuple(map(member, args)), type=types.MEMBER)
            case Call("$for_text", (is_text, inner)):
                return dataclasses.replace(value, args=(is_text, member(inner)), type=types.MEMBER)
            case Call("$field", (event, _)) if event.type == types.EVENT:
                args = (event, _as_member(value.args[1]))
                return Call("$member", args, Template(value.template.sql), type=types.MEMBER)
        return Call("$as_member", (to_json(value),), Template("""('{"":' || $0 || '}')"""), type=types.MEMBER)

    return member(named.value) if named.is_untouched and named.value.type == types.UNCAST else None


def _as_member(operation: Expr) -> Expr:
    assert isinstance(operation, Literal)
    return text(str(operation.value).replace('"field"', '"member"', 1))


def _json_of(named: NamedField) -> Expr:
    if member := _with_json_type(named):
        return Call("$member_value", (member,), Template("$0[5:-2]"), type=types.JSON)
    return to_json(named.value)
