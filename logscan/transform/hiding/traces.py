"""A trace is some secrets with the texts that carry them. These are the calls that mask a text by one."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from logscan.common.line_layout import LineLayout
from logscan.language.spl.document import Parse
from logscan.plan import types
from logscan.plan.expressions import Call, Expr, Field, Form, NamePart, Template, text
from logscan.transform.hiding.lineage import LINE, Origin, is_within

ALL, DISTINCTIVE, HELD, WHOLE = "all", "distinctive", "held", "whole"
"""How much of a text is masked: see `strings.scrubbed`."""

MESSAGE = Origin(None, "message")
ANY_FIELD = Origin(None, "*")
WHERE = Template("CASE WHEN $0 THEN $1 END", strict=False)
_IS_OF = Template("list_contains(string_split($0, '+'), $1)")


@dataclass(frozen=True, eq=False)
class Trace:
    """Some secrets, and the texts that carry them."""

    keys: tuple[str, ...]
    holder: Expr
    """JSON that has the secrets: under the keys or, if there are none, as an array."""
    carriers: dict[Origin, str]
    """With how much of each is masked."""
    parse: Parse | None = None
    """The one that found the secrets. Its other values do not overlap them."""

    def is_in_field(self, name: str) -> bool:
        is_of_text = self.parse or name == MESSAGE.name
        if ANY_FIELD in self.carriers or (LINE in self.carriers and is_of_text):
            return True
        return any(is_within(name, other) or is_within(other, name) for _, other in self.carriers if other)


def scrub(value: Expr, trace: Trace, extent: str, fields: Sequence[str] | None = None) -> Expr:
    args = (value, trace.holder, text(json.dumps([trace.keys, extent, fields])))
    return Call("$scrub", args, Template("logscan_scrub($*)", strict=False), type=value.type)


def array_of(values: Iterable[Expr]) -> Expr:
    return Call("$array", tuple(values), Template("('[' || concat_ws(',', $*) || ']')", strict=False), type=types.JSON)


def is_of_layout(scan: int, layout: LineLayout) -> Expr:
    return Call("$is_of", (Field(scan, Form.FORMAT), text(layout.name)), _IS_OF, type=types.BOOLEAN)


def field_at(scan: int, *parts: str) -> Field:
    return Field(scan, Form.TEXT, tuple(NamePart(part, False) for part in parts))
