"""Keeps a value that a script masks or drops from reaching a destination by another way."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from functools import cached_property

from logscan.errors import StatementError
from logscan.functions import masking
from logscan.functions.conditions import any_of
from logscan.functions.table import kernel_call
from logscan.language.spl.document import NOTHING, Document, Edited, Merged, Named, Remainder, Scanned
from logscan.plan import types
from logscan.plan.edits import Edit, Pattern
from logscan.plan.expressions import Call, Column, Expr, Field, Form, Literal, NamePart, Template, dotted
from logscan.plan.nodes import Extend
from logscan.plan.tree import find_all, substitute, walk
from logscan.scanner.formats.access import overlapping_fields

_CHOICES = ("$first_present", "coalesce", "$convert", "try")
_HIDING = (
    *masking.NAMES,
    *"regexp_replace regexp_extract replace split_part substr md5 sha1 sha256 sha512 xxhash64".split(),
)
_STAND_IN = re.compile(r"(?i)\W*(redacted|masked|hidden|x+)?\W*")
_OVERLAP = Template("(contains($0, $1) OR contains($1, $0))")


class Output:
    """One of a script's outputs, less what it must not let through."""

    def __init__(self, document: Document) -> None:
        assert document.scan is not None
        self.document = document
        self._scan = document.scan
        self._definitions: dict[Expr, Expr] = {
            column: value for node in find_all(document.plan, Extend) for column, value in node.assignments
        }
        self._written = [(named.name, field) for named in document.named for field in self._unchanged(named.value)]

    @cached_property
    def hidden(self) -> list[Pattern]:
        """The names that the script drops or obscures, and does not merely rename or tidy."""
        return [_in_any_case(pattern) for pattern in dict.fromkeys(self.document.removed) if self._is_secret(pattern)]

    @property
    def hidden_keys(self) -> list[str]:
        return [pattern.text for pattern in self.hidden]

    @cached_property
    def plain_drops(self) -> list[str] | None:
        """If the unnamed fields are just the log's own less these, the kernel can write them in one pass."""
        match self.document.remainder:
            case Scanned():
                drops: list[Pattern] = []
            case Edited(Scanned(), Edit(None, patterns, [])):
                drops = list(patterns)
            case _:
                return None
        is_plain = all(pattern.kind in ("exact", "folded") and "." not in pattern.text for pattern in drops)
        return [pattern.text for pattern in drops] if is_plain and not self._copies() else None

    def check(self) -> None:
        """Refuses an output that would also have, as it was, a field or line that a hidden value came from."""
        calls = (node for named in self.document.named for node in self._reached(named.value) if isinstance(node, Call))
        for mask in (call for call in calls if call.name in masking.NAMES):
            for source in self._sources(mask.args[0]):
                for holder in self._holders(source):
                    raise StatementError(
                        f"{mask.name} hides a value from {dotted(source.name) or '__line__'}, but {holder} would still "
                        f"be written with that value in it. Mask {holder} too, or leave that out."
                    )
        for label in (label for label, field in self._written if field.form == Form.LINE and self.hidden):
            raise StatementError(
                f"The script hides {self.hidden[0].text}, but {label} would still be written with the whole line in it."
            )

    def named(self) -> list[Named]:
        """A piece of the line or the message may have a hidden `key=value` in it."""
        return [
            Named(each.name, masking.masked_keys(each.value, self.hidden_keys)) if self._is_free_text(each) else each
            for each in self.document.named
        ]

    def remainder(self) -> Expr:
        """The unnamed fields, with none of the other spellings or copies that a query's result would keep."""
        event, scanned = self._strict(self.document.remainder).event(), Field(self._scan, Form.EVENT)
        if not self.hidden:
            return event
        safe: Expr = kernel_call("$masked", scanned, "message_masked", self.hidden_keys, type=types.EVENT)
        if pairs := self._copies():
            tests = [Call("$overlap", tuple(map(self._field, pair)), _OVERLAP, type=types.BOOLEAN) for pair in pairs]
            edit = Edit(None, [Pattern(copy, "folded") for _, copy in pairs])
            without = kernel_call("$edit", safe, "edit", edit, "", False, type=types.EVENT)
            choice = Template("CASE WHEN $0 THEN $1 ELSE $2 END", strict=False)
            safe = Call("$without_copies", (any_of(tests), without, safe), choice, type=types.EVENT)
        return substitute(event, lambda node: safe if node == scanned else None)

    def _is_secret(self, pattern: Pattern) -> bool:
        if own := [named.value for named in self.document.named if named.name.lower() == pattern.text.lower()]:
            value = self._definitions.get(own[0], own[0])
            if isinstance(value, Literal):
                return value.value is None or _STAND_IN.fullmatch(str(value.value)) is not None
            calls = [node for node in self._reached(value) if isinstance(node, Call) and node.name in _HIDING]
            is_own = any(dotted(field.name).lower() == pattern.text.lower() for field in self._sources(value))
            return any(is_own or call.name in masking.NAMES for call in calls)
        is_moved = any(dotted(field.name).lower() == pattern.text.lower() for _, field in self._written)
        return not (is_moved or pattern.text.startswith("__") or pattern.kind == "regex")

    def _holders(self, source: Field) -> Iterator[str]:
        name, remainder = dotted(source.name).lower(), self._strict(self.document.remainder)
        for label, field in self._written:
            other = dotted(field.name).lower()
            is_nested = f"{other}.".startswith(f"{name}.") or f"{name}.".startswith(f"{other}.")
            if (
                Form.LINE in (field.form, source.form)
                or is_nested
                or {(name, other), (other, name)} & overlapping_fields()
            ):
                yield label
        if source.form == Form.LINE:
            yield from ["the event's own fields"] * (remainder is not NOTHING)
        elif source in self._unchanged(self.document.remainder.field(source.name)) and not any(
            pattern.matches(name) for pattern in self.hidden
        ):
            yield dotted(source.name)

    def _is_free_text(self, named: Named) -> bool:
        if not (self.hidden and types.is_text(named.value.type)):
            return False
        is_masked = any(
            isinstance(node, Call) and node.name in ("mask", "mask_hash") for node in self._reached(named.value)
        )
        sources = self._sources(named.value)
        return not is_masked and any(f.form == Form.LINE or dotted(f.name).lower() == "message" for f in sources)

    def _copies(self) -> list[tuple[str, str]]:
        """Access logs give a value both whole and in parts. Each hidden name, with another that may overlap it."""

        def is_hidden(name: str) -> bool:
            return any(pattern.matches(name) for pattern in self.hidden)

        both_ways = {pair[::way] for pair in overlapping_fields() for way in (1, -1)}
        return sorted((a, b) for a, b in both_ways if is_hidden(a) and not is_hidden(b))

    def _strict(self, remainder: Remainder) -> Remainder:
        """Its drops ignore case and follow dots, and parsing the line brings nothing hidden back."""
        if not isinstance(remainder, Edited | Merged):
            return remainder
        inner = self._strict(remainder.inner)
        if isinstance(remainder, Edited):
            drop = list(map(_in_any_case, remainder.edit.drop))
            nested = [*remainder.edit.nested, *(p.text for p in drop if p.kind == "folded" and "." in p.text)]
            return Edited(inner, Edit(remainder.edit.keep, drop, nested))
        merged = dataclasses.replace(remainder, inner=inner)
        is_of_line = any(field.form == Form.LINE for field in self._sources(remainder.added))
        return Edited(merged, Edit(None, self.hidden)) if is_of_line and self.hidden else merged

    def _field(self, name: str) -> Field:
        return Field(self._scan, Form.TEXT, (NamePart(name, False),))

    def _unchanged(self, value: Expr) -> list[Field]:
        """The fields that the value may simply be."""
        match value:
            case Field(form=Form.TEXT | Form.LINE):
                return [value]
            case Column() if value in self._definitions:
                return self._unchanged(self._definitions[value])
            case Call(name, args) if name in _CHOICES:
                return [field for arg in args for field in self._unchanged(arg)]
        return []

    def _sources(self, value: Expr) -> set[Field]:
        return {
            node for node in self._reached(value) if isinstance(node, Field) and node.form in (Form.TEXT, Form.LINE)
        }

    def _reached(self, value: Expr) -> Iterator[object]:
        waiting, seen = [value], set()
        while waiting:
            for node in walk(waiting.pop()):
                yield node
                if isinstance(node, Column) and node in self._definitions and node not in seen:
                    seen.add(node)
                    waiting.append(self._definitions[node])


def _in_any_case(pattern: Pattern) -> Pattern:
    return pattern._replace(kind="folded") if pattern.kind == "exact" else pattern
