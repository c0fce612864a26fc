"""What a name means: a column that an earlier step made, or else a field of the event."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from logscan.common.errors import StatementError, did_you_mean
from logscan.functions import call
from logscan.functions.conditions import COALESCE
from logscan.functions.json import field_in
from logscan.functions.nested import member_of
from logscan.language.given import given
from logscan.language.listed_terms import terms_found
from logscan.plan import types
from logscan.plan.athena_names import aliases_of, is_spelling_of
from logscan.plan.expressions import (
    MAX_NAME_PARTS,
    PATTERN_FIELD,
    SYSTEM_FIELDS,
    Call,
    Column,
    Expr,
    Field,
    FieldName,
    Form,
    NamePart,
    dotted,
)
from logscan.plan.nodes import Output
from logscan.plan.terms import TERMS_FIELD
from logscan.schema_infer.nesting import field_or_member, member

DEFAULT_TABLE = "log"
_HIDDEN_COLUMNS = frozenset({"$bucket", "$file_modified_time", "$file_size", "$partition"})
"""Athena's, but for `$path`."""


@dataclass(frozen=True)
class Scope:
    columns: tuple[Output, ...] = ()
    tables: tuple[tuple[str, tuple[Output, ...]], ...] = ()
    """The columns of each table that has a name, which is in lower case."""
    outer: Scope | None = None
    elements: tuple[Expr, ...] = ()
    """The uncast elements of each unnest with no alias. Their members are columns, as a row's fields would be."""

    def table(self, name: str) -> tuple[Output, ...] | None:
        found = dict(self.tables).get(name.lower())
        return found if found is not None or self.outer is None else self.outer.table(name)

    def resolve(self, name: FieldName) -> Expr:
        if len(name) > MAX_NAME_PARTS:
            raise StatementError(f"A name can have at most {MAX_NAME_PARTS} parts.")
        if len(name) > 1 and not named_columns(self.columns, name) and (table := self.table(name[0].text)) is not None:
            if _is_named_after_column(table, name):
                return Scope(table).resolve(name)
            value = Scope(table).resolve(name[1:])
            if name[0].text.lower() == DEFAULT_TABLE and isinstance(value, Field) and value.name:
                return _either(Field(value.scan, Form.TEXT, name), value)
            return value
        if found := self._nearest(name):
            return found
        known = [column.name for column in self.columns]
        hint = did_you_mean(dotted(name), known)
        if known and not hint:
            hint = f" The columns here are: {', '.join(known[:20])}."
        raise StatementError(f"There is no column {dotted(name)}.{hint}")

    def _nearest(self, name: FieldName) -> Expr | None:
        found = _find(self.columns, name) or (self.outer._nearest(name) if self.outer else None)
        if found is None or (isinstance(found, Field) and found.form == Form.TEXT):
            for element in self.elements:
                found = field_or_member(found, element, name) if found else member(element, name)
        return found


def named_columns(columns: Sequence[Output], name: FieldName) -> list[Expr]:
    """The distinct columns of that name. As with fields, the exact spelling wins."""
    spelling = dotted(name)
    named = [column for column in columns if column.value.type != types.EVENT]
    matches = [column for column in named if column.name == spelling]
    is_open = len(named) < len(columns)
    if not matches and not (is_open and any(part.exact for part in name)):
        matches = [column for column in named if is_spelling_of(name, column.name)]
    return list(dict.fromkeys(column.value for column in matches))


def names_terms(name: FieldName) -> bool:
    """With no list of terms, `__terms__` is a field like any other."""
    return dotted(name).lower() == TERMS_FIELD and given().has_terms


def names_pattern(name: FieldName) -> bool:
    return dotted(name).lower() == PATTERN_FIELD


def pattern_of_event(scan: int) -> Expr:
    """The pattern under which `patterns` counts it."""
    return call("coalesce", Field(scan, Form.OUTLINE), call("pattern", Field(scan, Form.MESSAGE)))


def field_of(event: Expr, name: FieldName) -> Expr:
    if names_terms(name) and isinstance(event, Field):
        return terms_found(event.scan)
    if names_pattern(name) and isinstance(event, Field):
        return pattern_of_event(event.scan)
    system = SYSTEM_FIELDS.get(dotted(name).lower()) or _hidden_column(name)
    if isinstance(event, Field):
        return Field(event.scan, system) if system else Field(event.scan, Form.TEXT, name)
    if system or names_terms(name) or names_pattern(name):
        raise StatementError(f"{dotted(name)} does not pass through `*` here. Name it beside the `*`.")
    # Such an event's format is no longer known, so all of the name's aliases are tried.
    names = [name, *((NamePart(alias.key, exact=True),) for alias in aliases_of(name))]
    values = [field_in(event, each) for each in names]
    if more := text_fields_of(event):
        values.append(field_in(more, name))
    return Call("coalesce", tuple(values), COALESCE, type=types.UNCAST) if len(values) > 1 else values[0]


def _hidden_column(name: FieldName) -> Form | None:
    written = dotted(name).lower() if name[0].is_athena else ""
    if written in _HIDDEN_COLUMNS:
        raise StatementError(f'Of Athena\'s hidden columns there is only "$path", and no "{written}".')
    return Form.SOURCE if written == "$path" else None


def text_fields_of(event: Expr) -> Expr | None:
    """The level and pairs that go with a whole event."""
    match event:
        case Field(scan, Form.EVENT):
            return Field(scan, Form.TEXT_FIELDS)
        case Column(text_fields_id=int(number)):
            return Column(number, type=types.EVENT)
    return None


def _find(columns: Sequence[Output], name: FieldName) -> Expr | None:
    for length in range(len(name), 0, -1):
        values = named_columns(columns, name[:length])
        if len(values) > 1:
            raise _ambiguous(name)
        if values and length == len(name):
            return values[0]
        if values:
            return member_of(values[0], name[length:], dotted(name[:length]))
    events = [column for column in columns if column.value.type == types.EVENT]
    if len(events) > 1:
        for event in events:
            if len(name) > 1 and event.name.lower() == f"{name[0].text.lower()}.":
                return field_of(event.value, name[1:])
        raise _ambiguous(name)
    return field_of(events[0].value, name) if events else None


def _is_named_after_column(table: Sequence[Output], name: FieldName) -> bool:
    """Whether `r.arn` is a member of the column `r` in the table `r`, as after `unnest(resources) r`."""
    has_events = any(column.value.type == types.EVENT for column in table)
    return bool(named_columns(table, name[:1])) and not (has_events or named_columns(table, name[1:2]))


def _ambiguous(name: FieldName) -> StatementError:
    return StatementError(f"{dotted(name)} could come from more than one table. Write table.{dotted(name)}.")


def _either(own: Expr, qualified: Expr) -> Expr:
    """A name that has two readings. `log.level` is a common field's own name, and also the table's field `level`."""
    return Call("$either", (own, qualified), COALESCE, type=types.UNCAST)
