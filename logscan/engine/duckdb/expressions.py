"""Expressions to DuckDB's SQL.

No text from a statement appears in the SQL except as a quoted string. Columns get internal names, since DuckDB
ignores letter case even in quoted ones.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from logscan.functions.conditions import conjuncts
from logscan.plan import types
from logscan.plan.expressions import (
    TRUE,
    AggregateCall,
    Call,
    Column,
    Expr,
    Field,
    Lambda,
    Literal,
    Parameter,
    Reference,
    SortKey,
    Subquery,
    Template,
    WindowCall,
    adds_to_report,
    can_fail,
    is_volatile,
    references,
)
from logscan.plan.nodes import Plan
from logscan.plan.properties import Property
from logscan.plan.types import Type

FAILURE = re.compile(r"logscan:([0-9A-F]*):")
"""Finds the message of a failed call, as hexadecimal, in DuckDB's error."""

_PLACEHOLDER = re.compile(r"\$(\d+|[*T])")
_MAX_REPEATED_SQL = 400
_MAX_OPERANDS = 64
_SQL_TYPES = {
    "boolean": "BOOLEAN",
    "bigint": "BIGINT",
    "double": "DOUBLE",
    "number": "STRUCT(d DOUBLE, i DECIMAL(38, 0))",
    "decimal": "DECIMAL({}, {})",
    "array": "{}[]",
    "map": "MAP({}, {})",
    "varbinary": "BLOB",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "interval": "BIGINT",
    "interval year to month": "BIGINT",
}


def sql_type(type_: Type) -> str:
    if type_.name == "row":
        return f"STRUCT({', '.join(f'f{n} {sql_type(field)}' for n, field in enumerate(type_.elements, 1))})"
    return _SQL_TYPES.get(type_.name, "VARCHAR").format(*map(sql_type, type_.elements), *type_.digits)


class ExpressionWriter:
    def __init__(self, write_plan: Callable[[Plan], str]) -> None:
        self._write_plan = write_plan
        self._fields: dict[Field, str] = {}
        self._variables = itertools.count()

    def name(self, reference: Reference) -> str:
        if isinstance(reference, Column):
            return f"c{reference.id}"
        return self._fields.setdefault(reference, f"f{len(self._fields)}")

    def write(self, expr: Expr, lenient: bool = False) -> str:
        """The expression's SQL. If `lenient`, a failing call may give NULL in place of its error."""
        match expr:
            case Literal():
                return _literal(expr)
            case Field() | Column():
                return self.name(expr)
            case Call("and" | "or", args) if any(map(can_fail, args[1:])):
                return f"CASE WHEN {self.holds(expr, True)} THEN true WHEN {self.holds(expr, False)} THEN false END"
            case Call("and" | "or" as name, args):
                return _joined(name.upper(), [self.write(arg) for arg in args])
            case Call("case", (*pairs, otherwise)):
                branches = zip(pairs[::2], pairs[1::2], strict=True)
                whens = " ".join(f"WHEN {self.holds(test)} THEN {self.write(result)}" for test, result in branches)
                return f"CASE {whens} ELSE {self.write(otherwise)} END"
            case Call("in", (value, *candidates)):
                return f"({self.write(value)} IN ({', '.join(map(self._candidate, candidates))}))"
            case Call("try", (value,)):
                # TRY starts again row by row after an error, so the errors that logscan raises itself are not raised.
                sql = self.write(value, lenient=True)
                return f"TRY({sql})" if can_fail(value) and not is_volatile(value) else sql
            case Parameter(number):
                return f"p{number}"
            case Lambda(parameters, body):
                return f"lambda {', '.join(map(self.write, parameters))}: {self.write(body)}"
            case Call():
                return self._call(expr, lenient)
            case AggregateCall():
                return self._aggregate(expr)
            case WindowCall():
                return self._window(expr)
        assert isinstance(expr, Subquery)
        if expr.member and expr.value:
            rows = f"SELECT {self._columns(expr.value)} FROM ({self._write_plan(expr.plan)})"
            return f"(({self._columns(expr.member)}) IN ({rows}))"
        rows = f"(SELECT {self.write(expr.value) if expr.value else 1} FROM ({self._write_plan(expr.plan)}))"
        return rows if expr.value else f"(EXISTS {rows})"

    def _columns(self, value: Expr) -> str:
        """A row as its fields, since DuckDB takes NULLs inside a struct as equal."""
        sql = self.write(value)
        fields = range(len(value.type.elements)) if value.type.name == "row" else ()
        return ", ".join(f"({sql}).f{index + 1}" for index in fields) or sql

    def holds(self, test: Expr, wanted: bool = True) -> str:
        """SQL that is true just when the test is `wanted`.

        DuckDB may evaluate the operands of AND and OR in any order. One that can fail must wait for those before it.
        """
        match test:
            case Call("not", (inner,)):
                return self.holds(inner, not wanted)
            case Call("and" | "or" as name, args):
                parts = [self.holds(arg, wanted) for arg in args]
                needs_all = (name == "and") == wanted
                if not any(map(can_fail, args[1:])):
                    return _joined("AND" if needs_all else "OR", parts)
                if needs_all:
                    in_turn = " ".join(f"WHEN ({part}) IS NOT TRUE THEN false" for part in parts)
                    keys = map(self.write, _join_keys(test) if wanted else ())
                    return _joined("AND", [*keys, f"CASE {in_turn} ELSE true END"])
                return f"CASE {' '.join(f'WHEN {part} THEN true' for part in parts)} END"
        return self.write(test) if wanted else f"(NOT {self.write(test)})"

    def sort_keys(self, keys: Iterable[SortKey]) -> str:
        return ", ".join(f"{self._not_constant(key.value)} {key.direction}" for key in keys)

    def _not_constant(self, value: Expr) -> str:
        """DuckDB reads a bare constant in ORDER BY as a position, or refuses it."""
        return (
            f"CAST({self.write(value)} AS {sql_type(value.type)})" if isinstance(value, Literal) else self.write(value)
        )

    def _candidate(self, value: Expr) -> str:
        """A long list is much quicker to parse without a cast around each number."""
        match value:
            case Call("$convert", (Literal(int(number)),)) | Literal(int(number)) if types.is_numeric(value.type):
                return str(number)
        return self.write(value)

    def _call(self, call: Call, lenient: bool) -> str:
        template = _with_failure(call.template, lenient)
        args = [self.write(arg, lenient and call.template.strict) for arg in call.args]
        uses = Counter(_PLACEHOLDER.findall(template))
        # An argument that the template repeats is computed once, as a lambda's parameter, if it is long or has effects.
        bound = [
            index
            for index, (arg, sql) in enumerate(zip(call.args, args, strict=True))
            if uses[str(index)] > 1 and not isinstance(arg, Literal) and self._is_costly(arg, sql)
        ]
        if not bound:
            return self._fill(template, args, call.type)
        bound += [index for index, sql in enumerate(args) if index not in bound and "(SELECT " in sql]
        variable = f"l{next(self._variables)}"
        values = ", ".join(f"a{index} := {args[index]}" for index in bound)
        body = self._fill(
            template, [f"{variable}.a{i}" if i in bound else sql for i, sql in enumerate(args)], call.type
        )
        return f"list_transform([struct_pack({values})], lambda {variable}: {body})[1]"

    def _is_costly(self, arg: Expr, sql: str) -> bool:
        return len(sql) > _MAX_REPEATED_SQL or "(SELECT " in sql or "logscan_" in sql or is_volatile(arg)

    def _fill(self, template: str, args: Sequence[str], type_: Type) -> str:
        def value(placeholder: re.Match[str]) -> str:
            key = placeholder[1]
            if not key.isdigit():
                return {"*": ", ".join(args), "T": sql_type(type_)}[key]
            is_indexed = template[placeholder.end() :][:1] in (".", "[")
            return f"({args[int(key)]})" if is_indexed else args[int(key)]

        return _PLACEHOLDER.sub(value, template)

    def _aggregate(self, call: AggregateCall, suffix: str = "") -> str:
        args = [self.write(arg) for arg in call.args]
        if call.name in ("first", "first_n"):
            keys = ", ".join(f"{self.write(key.value)}, '{key.direction}'" for key in call.order)
            # A row with no key is skipped, so no key is made for the rows that the filter drops.
            key = f"CASE WHEN {self.holds(call.filter or TRUE)} THEN {f'create_sort_key({keys})' if keys else 0} END"
            return f"arg_min({args[0]}, {key}, {args[1]})" if args[1:] else f"arg_min_null({args[0]}, {key})"
        order = f" ORDER BY {self.sort_keys(call.order)}" if call.order else ""
        distinct = "DISTINCT " if call.distinct else ""
        inside = f"{distinct}{', '.join(args)}{order}{suffix}"
        sql = self._fill(call.template.sql, [inside], call.type)
        return f"{sql} FILTER (WHERE {self.holds(call.filter)})" if call.filter else sql

    def _window(self, call: WindowCall) -> str:
        clauses = [
            call.partition and f"PARTITION BY {', '.join(map(self.write, call.partition))}",
            call.order and f"ORDER BY {self.sort_keys(call.order)}",
            call.frame and f"{call.frame.unit} BETWEEN {call.frame.start} AND {call.frame.end}",
        ]
        function = self._aggregate(call.function, " IGNORE NULLS" if call.ignore_nulls else "")
        return f"{function} OVER ({' '.join(clause for clause in clauses if clause)})"


def _with_failure(template: Template, lenient: bool) -> str:
    if not template.message:
        return template.sql
    # DuckDB refuses TRY around error(). A cast that cannot succeed does the same job, and carries the message.
    marker = f"'logscan:' || hex({template.message}) || ':'"
    failure = "NULL" if lenient else f"CAST(CAST(CAST({marker} AS INTEGER) AS VARCHAR) AS $T)"
    if template.fails_if:
        return f"CASE WHEN {template.fails_if} THEN {failure} ELSE {template.sql} END"
    return template.sql if lenient else f"coalesce({template.sql}, CASE WHEN $0 IS NOT NULL THEN {failure} END)"


def _joined(operator: str, parts: list[str]) -> str:
    """A long run is nested in groups, since DuckDB builds a level of its tree for each operator."""
    if len(parts) > _MAX_OPERANDS:
        starts = range(0, len(parts), _MAX_OPERANDS)
        return _joined(operator, [_joined(operator, parts[start : start + _MAX_OPERANDS]) for start in starts])
    return f"({f' {operator} '.join(parts)})"


def _join_keys(test: Expr) -> Iterator[Expr]:
    """The equalities that need not wait for their turn. With none outside a CASE, a join tries every pair of rows."""
    for place, each in enumerate(conjuncts(test)):
        is_key = isinstance(each, Call) and each.has(Property.EQUAL) and all(map(references, each.args))
        if is_key and not (adds_to_report(each) or is_volatile(each) or (place and can_fail(each))):
            yield each


def _literal(literal: Literal) -> str:
    match literal.value:
        case bool(truth):
            return str(truth).lower()
        case str(moment) if literal.type.name in ("timestamp", "date"):
            return f"{sql_type(literal.type)} '{moment}'"
        case str(text) if text.isascii() and text.isprintable():
            return "'" + text.replace("'", "''") + "'"
        case str(text):
            # DuckDB's parser stops at a NUL and tidies Unicode spaces.
            return f"decode(unhex('{text.encode().hex()}'))"
        case None:
            return f"CAST(NULL AS {sql_type(literal.type)})"
    return f"CAST('{literal.value!r}' AS {sql_type(literal.type)})"
