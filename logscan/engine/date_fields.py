"""Holds a query to the spelling of its sources' named dates, such as `{day:yyyy/MM/dd}`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping

from logscan.access.tables import Table
from logscan.common.errors import StatementError
from logscan.functions import call
from logscan.functions.conditions import attempt
from logscan.functions.times import parsed_time
from logscan.plan import types
from logscan.plan.athena_names import is_spelling_of
from logscan.plan.expressions import Call, Expr, Field, Form, Literal, text
from logscan.plan.nodes import Query, Scan
from logscan.plan.tree import Tree, find_all, substitute
from logscan.storage.key_template import KeyTemplate
from logscan.storage.named_dates import MINUTE, NamedDate

_COMPARISONS = frozenset({"=", "<", "<=", ">", ">=", "in", "is distinct from", "like", "starts_with"})
_STRPTIME = {"yyyy": "%Y", "mm": "%m", "dd": "%d", "hh": "%H", MINUTE: "%M"}


def with_named_dates(query: Query, tables: Mapping[str, Table]) -> Query:
    """Reads a named date that is used as a time by its own format. Raises if it is compared with another spelling."""
    dates = dict(_date_fields(query, tables))
    if not dates:
        return query
    for test in find_all(query, Call):
        for field, written in _compared_texts(test):
            for date in filter(None, dates.get(field, ())):
                if spelling := date.respelt(written):
                    raise StatementError(
                        f"{date.name} is text, spelt as in the source's keys, so it cannot be compared with "
                        f"'{written}'. Write '{spelling}'."
                    )

    def as_time(node: Tree) -> Expr | None:
        match node:
            case Call("$convert" | "cast" | "try_cast", (Field() as field, *_)) if (
                node.type in (types.DATE, types.TIMESTAMP) and field in dates
            ):
                readings = dict.fromkeys(_reading(node, field, date) for date in dates[field])
                first, *others = sorted(readings, key=lambda reading: reading is node)
                return call("coalesce", first, *others) if others else first
        return None

    return substitute(query, as_time)


def _reading(cast: Call, field: Field, date: NamedDate | None) -> Expr:
    """What the cast is for one source."""
    if date is None or "yyyy" not in date.pieces[1::2]:
        return cast
    format = "".join(_STRPTIME[piece] if place % 2 else piece for place, piece in enumerate(date.pieces))
    time = attempt(parsed_time(field, format, text(format)))
    return call("date", time) if cast.type == types.DATE else time


def _date_fields(query: Query, tables: Mapping[str, Table]) -> Iterator[tuple[Field, list[NamedDate | None]]]:
    """Each field that is a named date in some source, with what it is in each of its table's sources."""
    for scan in find_all(query, Scan):
        sources = (part.source for part in tables[scan.table].parts)
        templates = (None if os.path.lexists(source) else KeyTemplate.of(source) for source in sources)
        named = [template.named_dates if template else () for template in templates]
        for field in find_all(query, Field) if any(named) else ():
            if (field.scan, field.form) == (scan.id, Form.TEXT):
                dates = [next((date for date in own if _is_named(field, date)), None) for own in named]
                if any(dates):
                    yield field, dates


def _is_named(field: Field, date: NamedDate) -> bool:
    return is_spelling_of(field.name, date.name) and (not field.name[0].exact or field.name[0].text == date.name)


def _compared_texts(test: Call) -> Iterator[tuple[Field, str]]:
    """Each field that the call compares with a text constant, and that text without a last wildcard."""
    operands = [_unconverted(arg) for arg in test.args]
    texts = [arg.value for arg in operands if isinstance(arg, Literal) and types.is_text(arg.type) and arg.value]
    if test.name == "$term":  # Its first text is the term as it was written.
        texts = [re.sub(r"^[^:=]*[:=]#?", "", str(label)).strip("\"'") for label in texts[:1]]
    elif test.name not in _COMPARISONS:
        return
    for field in (operand for operand in operands if isinstance(operand, Field)):
        yield from ((field, str(written).rstrip("%*")) for written in texts)


def _unconverted(value: Expr) -> Expr:
    while isinstance(value, Call) and value.name in ("$convert", "cast") and types.is_text(value.type):
        value = value.args[0]
    return value
