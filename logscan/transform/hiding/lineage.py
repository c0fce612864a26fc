"""Where the values in a script's output came from."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from logscan.language.spl.document import Document, Parse
from logscan.plan import types
from logscan.plan.edits import Pattern
from logscan.plan.expressions import Call, Column, Expr, Field, Form, Lambda, Literal, dotted
from logscan.plan.nodes import Extend
from logscan.plan.properties import Property
from logscan.plan.tree import find_all, walk

COPYING = ("$first_present", "coalesce", "$convert", "try")
CHOICES = (*COPYING, "case")
"""The calls that give one of their arguments as it is."""
TIDYING = (
    *CHOICES,
    *"cast try_cast $required $number $number_if_any $canonical + - * / || concat concat_ws".split(),
    *"upper lower trim ltrim rtrim json_parse json_format $json_checked to_utf8 url_decode url_encode".split(),
    *"date_parse parse_datetime from_iso8601_timestamp from_unixtime to_unixtime to_iso8601".split(),
)
"""The calls that respell a value and hide none of it. Any other is taken to hide some."""
_STAND_IN = re.compile(r"(?i)\W*(redacted|masked|hidden|removed|deleted|filtered|secret|x+)?\W*")
_AROUND_EXTRACTING = ("try", "$convert", "$percent_decoded", "$parameter", "replace")
"""With these, `url_extract_parameter` is made of `url_extract_query`."""
NESTED = ("$elements", "$entries", "$as_map", "$inner_field", "[]", "element_at", "filter")
"""The calls that reach into an array or an object."""
_EXTRACTING = ("regexp_extract", "split_part", "json_extract", "json_extract_scalar", "url_extract_query", *NESTED)


class Origin(NamedTuple):
    """A field of the log, or a value that a parse gave."""

    column: Column | None
    """The parse's."""
    name: str
    """In lower case. It is empty for the column itself, and `__line__` for the line."""


LINE = Origin(None, "__line__")


def field_read(value: Expr) -> str | None:
    """The name, in lower case, that the expression looks up in an event."""
    match value:
        case Field(form=Form.TEXT):
            return dotted(value.name).lower()
        case Call("$field", (_, Literal(str(operation)))):
            return ".".join(part for part, *_ in json.loads(operation)[1]).lower()
    return None


def is_within(name: str, outer: str) -> bool:
    return f"{name}.".startswith(f"{outer}.")


def outer_names(name: str) -> list[str]:
    """`a` and `a.b`, for `a.b`."""
    parts = name.split(".")
    return [".".join(parts[:length]) for length in range(1, len(parts) + 1)]


def is_listed(name: str, redact: Sequence[Pattern]) -> bool:
    """Whether `redact` covers a field's name, as `card` does `user.card`, `x-card`, `card[0]` and `card_2`."""
    starts = [0, *(gap.end() for gap in re.finditer(r"(?a)[^\w\x80-\U0010ffff]", name))]
    ends = [*(gap.start() for gap in re.finditer(r"[.\[\]]", name)), len(name)]
    parts = {name[start:end] for start in starts for end in ends if start < end}
    parts |= {re.sub(r"_\d+$", "", part) for part in parts}
    return any(pattern.matches(part) for pattern in redact for part in parts)


def is_stand_in(value: Expr) -> bool:
    """Whether the value is a constant that marks a hidden one, such as `***`."""
    return isinstance(value, Literal) and (value.value is None or _STAND_IN.fullmatch(str(value.value)) is not None)


def results_of(case: Call) -> tuple[Expr, ...]:
    return (*case.args[1::2], case.args[-1])


class Lineage:
    def __init__(self, document: Document, redact: Sequence[Pattern]) -> None:
        self.definitions: dict[Expr, Expr] = {
            column: value for node in find_all(document.plan, Extend) for column, value in node.assignments
        }
        self.parses: dict[Expr, Parse] = {column: parse for parse in document.parses for column in parse.columns}
        self._thinned: dict[Expr, Expr] = dict(document.thinned)
        self._origins: dict[tuple[Expr, Collection[str]], frozenset[Origin]] = {}
        self.parses |= dict(self._extractions(document, redact))
        self.steps = sorted(set(self.parses.values()), key=lambda parse: parse.columns[0].id)
        """The parses, in the script's order."""

    def _extractions(self, document: Document, redact: Sequence[Pattern]) -> list[tuple[Expr, Parse]]:
        """What `extend` cuts out of a text counts as parsed, if it is then obscured or has a name in `redact`."""
        obscured = {
            old
            for removal in document.removals
            if removal.new
            and (
                self.calls(removal.new, Property.ONE_WAY) or is_stand_in(self.definitions.get(removal.new, removal.new))
            )
            for old in removal.old
        }
        found: list[tuple[Expr, Parse]] = []
        for column, value in self.definitions.items():
            assert isinstance(column, Column)
            if column not in self.parses and (column in obscured or is_listed(column.label, redact)):
                while isinstance(value, Call) and value.name in _AROUND_EXTRACTING:
                    value = value.args[0]
                if isinstance(value, Call) and value.name in _EXTRACTING:
                    found.append((column, Parse("values", value.args[0], (column,))))
        return found

    def origins(self, value: Expr, through: Collection[str] = CHOICES) -> frozenset[Origin]:
        """What the value may be, but for the calls in `through`."""
        if (value, through) not in self._origins:
            self._origins[value, through] = frozenset(self._find_origins(value, through))
        return self._origins[value, through]

    def _find_origins(self, value: Expr, through: Collection[str]) -> Iterator[Origin]:
        match value:
            case Field(form=Form.LINE):
                yield LINE
            case Field(form=Form.TEXT):
                yield Origin(None, dotted(value.name).lower())
            case Column() if value in self.parses:
                yield Origin(value, "")
            case Column() if value in self.definitions:
                yield from self.origins(self.definitions[value], through)
            case Call("$field", (Call("$as_event", (outer,)), _)):
                for column, name in self.origins(outer, through):
                    yield Origin(column, f"{name}.{field_read(value)}".removeprefix("."))
            case Call("$field", (event, _)) if event in self._thinned:
                yield from self.origins(self._thinned[event], through)
            case Call("$field", (event, _)):
                column = event if isinstance(event, Column) and event in self.parses else None
                yield Origin(column, field_read(value) or "")
            case Call("$once", (argument, Lambda(_, Call(name)))) if name in through and name != "case":
                yield from self.origins(argument, through)
            case Call("case") if "case" in through:
                for result in results_of(value):
                    yield from self.origins(result, through)
            case Call(name, args) if name in through:
                for arg in args:
                    yield from self.origins(arg, through)

    def always_keeps(self, value: Expr, old: Collection[Origin | Expr]) -> bool:
        """Whether the value is in every event the old one, at most respelt."""
        if value in old:
            return True
        value = self.definitions.get(value, value)
        match value:
            case Call("case"):
                return all(self.always_keeps(result, old) for result in results_of(value))
            case Call(name, args) if name in TIDYING:
                return any(self.always_keeps(arg, old) for arg in args)
        return not self.origins(value, TIDYING).isdisjoint(old)

    def reached(self, value: Expr) -> Iterator[Expr]:
        """The parts of the value and of its columns' definitions, as far back as a parse."""
        waiting, seen = [value], set(self.parses)
        while waiting:
            for node in walk(waiting.pop()):
                assert isinstance(node, Expr)
                yield node
                if isinstance(node, Column) and node in self.definitions and node not in seen:
                    seen.add(node)
                    waiting.append(self.definitions[node])

    def sources(self, value: Expr) -> set[Origin]:
        """All that the value is computed from."""
        reads = (node for node in self.reached(value) if not isinstance(node, Call) or node.name == "$field")
        return {origin for node in reads if node.type != types.EVENT for origin in self.origins(node)}

    def calls(self, value: Expr, wanted: Property) -> list[Call]:
        """The calls behind the value that have any of these properties."""
        return [node for node in self.reached(value) if isinstance(node, Call) and node.template.properties & wanted]

    def first_sources(self, value: Expr) -> set[Origin]:
        """All that the value is computed from, through every parse."""
        found = self.sources(value)
        waiting, seen = list(found), set()
        while waiting:
            column = waiting.pop().column
            if column and column not in seen:
                seen.add(column)
                earlier = self.sources(self.parses[column].source)
                waiting += earlier
                found |= earlier
        return found
