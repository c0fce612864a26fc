"""An expression's syntax tree to a typed expression."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from lark import Token

from logscan.common.errors import StatementError
from logscan.functions import FUNCTIONS, Function, Kind, call, lookup, rows, times
from logscan.functions.aggregates import aggregate
from logscan.functions.arithmetic import arithmetic, negative
from logscan.functions.array_sets import concatenation
from logscan.functions.arrays import array
from logscan.functions.casts import WITH_ZONE, TypeName, cast
from logscan.functions.comparison import compare, is_distinct, is_in, is_in_subquery
from logscan.functions.conditions import all_of, any_of, attempt, case, condition, negate
from logscan.functions.nested import member_of
from logscan.functions.strings import like_in_any_case
from logscan.functions.table import UnboundLambda, once
from logscan.functions.whole_numbers import whole_arithmetic, whole_call
from logscan.language.alike import compared_alike
from logscan.language.given import Scalar, Uncast, given
from logscan.language.scope import Scope, named_columns
from logscan.language.syntax import AthenaToken, Node, blamed_on, interval_amount, refuse, span_of, unquote
from logscan.language.unsupported import QUANTIFIERS
from logscan.language.windows import over
from logscan.plan import types
from logscan.plan.expressions import (
    FALSE,
    MAX_NAME_PARTS,
    NULL,
    TRUE,
    Call,
    Expr,
    FieldName,
    Lambda,
    Literal,
    LongInteger,
    NamePart,
    Parameter,
    SortKey,
    Subquery,
    can_fail,
    integer,
    new_id,
    text,
)
from logscan.plan.nodes import Output, Query
from logscan.schema_infer.ordering import ordering

# Were these names, a slip such as `select a, from log` would quietly mean something else.
_RESERVED = frozenset({"and", "as", "distinct", "else", "from", "having", "or", "select", "then", "when", "where"})
_MAX_EXACT_DIGITS = 38
_SUBNET = re.compile(r"(?i)(?:\d++(?:\.\d++){3}|[\da-f]*+:[\da-f:]++)/\d++")


def field_name(path: Node) -> FieldName:
    if len(path.children) == 1:
        return (name_part(path.children[0]),)
    return (*field_name(path.children[0]), name_part(path.children[1]))


def name_part(token: Token) -> NamePart:
    if isinstance(token, AthenaToken):
        return NamePart(unquote(token), exact=False, is_athena=True)
    return NamePart(unquote(token), exact=token.startswith('"'))


def whole_number(token: Token) -> int:
    if token.type == "PARAMETER":
        token = token.update("NUMBER", str(given().value_of(token, span_of(token))))
    if not (token.isascii() and token.isdigit()) or len(token) > 18:
        raise refuse("Expected a whole number of up to 18 digits.", token)
    return int(token)


def number_literal(written: str) -> Expr:
    digits = written.lstrip("-")
    if digits.isdigit() and len(digits) <= _MAX_EXACT_DIGITS:
        value = int(written)
        return Literal(value, type=types.BIGINT if -(2**63) <= value < 2**63 else types.decimal(38, 0))
    if math.isinf(real := float(written)):
        raise StatementError("This number is too large.")
    return (
        LongInteger(real, digits=written, type=types.DOUBLE) if digits.isdigit() else Literal(real, type=types.DOUBLE)
    )


def literal_of(value: Scalar) -> Expr:
    """A parameter's value. A datetime with no zone is in UTC, as a timestamp in a statement is."""
    match value:
        case None:
            return NULL
        case bool():
            return TRUE if value else FALSE
        case str():
            # `contains` would read an uncast subnet as an array.
            is_uncast = isinstance(value, Uncast) and not _SUBNET.fullmatch(value)
            return Literal(str(value), type=types.UNCAST if is_uncast else types.VARCHAR)
        case datetime():
            return times.time_literal((value.astimezone(UTC) if value.tzinfo else value).isoformat(), types.TIMESTAMP)
        case date():
            return times.time_literal(value.isoformat(), types.DATE)
        case Decimal():
            digits = f"{value:f}"
            return cast(text(digits), TypeName("decimal", (38, len(digits.partition(".")[2]))))
    return number_literal(repr(value))


@dataclass(frozen=True)
class Binder:
    """Binds the expressions of one clause."""

    resolve: Callable[[FieldName], Expr]
    clause: str
    subquery: Callable[[Node], Query] | None = None
    inside_aggregate: Binder | None = None
    """The binder for the arguments of aggregates. None where the clause cannot have any."""
    windows: Mapping[str, Node] | None = None
    """The named windows. None where the clause cannot have window functions."""
    lenient: bool = False
    """Whether a call that fails on a row gives NULL there, as in SPL."""
    places: dict[Expr, Node] = field(default_factory=dict)
    """Where each name was first written, for errors that are found later."""

    def bind(self, node: Node) -> Expr:
        with blamed_on(node):
            bound: Expr = getattr(self, f"_{node.kind}")(*node.children)
        if node.kind == "reference":
            self.places.setdefault(bound, node)
        return attempt(bound) if self.lenient and can_fail(bound) else bound

    def bind_all(self, node: Node | None) -> list[Expr]:
        return [self.bind(child) for child in node.children] if node else []

    def condition(self, node: Node) -> Expr:
        with blamed_on(node):
            return condition(self.bind(node))

    def sort_keys(self, order_by: Node | None, bind: Callable[[Node], Expr] | None = None) -> tuple[SortKey, ...]:
        keys: list[SortKey] = []
        for value, direction, nulls in (key.children for key in (order_by.children if order_by else [])):
            descending, nulls_first = str(direction).lower() == "desc", str(nulls).lower() == "first"
            with blamed_on(value):
                keys += ordering((bind or self.bind)(value), descending, nulls_first)
        return tuple(keys)

    def _number(self, token: str) -> Expr:
        return number_literal(token)

    def _string(self, token: Token) -> Expr:
        return text(unquote(token))

    def _parameter(self, token: Token) -> Expr:
        value = given().value_of(token)
        return array(list(map(literal_of, value))) if isinstance(value, tuple) else literal_of(value)

    def _in_parameter(self, operand: Node, negated: Token | None, word: Token, token: Token) -> Expr:
        return self._in_list(operand, negated, word, Node("expressions", [Node("parameter", [token])]))

    def _candidates(self, node: Node) -> list[Expr]:
        """A parameter that is a list stands for its values."""
        if node.kind == "parameter" and isinstance(value := given().value_of(node.children[0], span_of(node)), tuple):
            return list(map(literal_of, value))
        return [self.bind(node)]

    def _constant(self, token: Token) -> Expr:
        return {"null": NULL, "true": TRUE, "false": FALSE}[token.lower()]

    def _reference(self, path: Node) -> Expr:
        name = field_name(path)
        if len(name) == 1 and path.children[0].lower() in _RESERVED:
            raise StatementError(
                f'Expected a value before {name[0].text}. For a field of that name, write "{name[0].text}".'
            )
        return self.resolve(name)

    def _disjunction(self, *operands: Node) -> Expr:
        return any_of([self.condition(operand) for operand in operands])

    def _conjunction(self, *operands: Node) -> Expr:
        return compared_alike(all_of([self.condition(operand) for operand in operands]))

    def _negation(self, _: Token, operand: Node) -> Expr:
        return negate(self.condition(operand))

    def _comparison(self, left: Node, operator: Token, right: Node) -> Expr:
        return compare(str(operator), self.bind(left), self.bind(right))

    def _between(self, operand: Node, negated: Token | None, _: Token, low: Node, high: Node) -> Expr:
        least, most = self.bind(low), self.bind(high)
        test = once(self.bind(operand), lambda value: all_of([compare(">=", value, least), compare("<=", value, most)]))
        return _negate_if(negated, compared_alike(test))

    def _in_list(self, operand: Node, negated: Token | None, _: Token, candidates: Node) -> Expr:
        value, listed = self.bind(operand), [each for node in candidates.children for each in self._candidates(node)]
        return _negate_if(negated, is_in(value, listed) if listed else FALSE)

    def _in_subquery(self, operand: Node, negated: Token | None, _: Token, subquery: Node) -> Expr:
        query = self._query(subquery)
        value = self.bind(operand)
        is_wide = value.type.name == "row" and len(query.outputs) > 1
        candidate = rows.row(*(output.value for output in query.outputs)) if is_wide else _only_column(query)
        return _negate_if(negated, is_in_subquery(value, query.plan, candidate))

    def _like(self, operand: Node, negated: Token | None, word: Token, pattern: Node, escape: Token | None) -> Expr:
        escapes = [self._string(escape)] if escape else []
        args = (self.bind(operand), self.bind(pattern), *escapes)
        return _negate_if(negated, like_in_any_case(*args) if word.type == "ILIKE" else call("like", *args))

    def _is_null(self, operand: Node, negated: Token | None, _: Token) -> Expr:
        return _negate_if(negated, call("is null", self.bind(operand)))

    def _is_distinct(self, left: Node, negated: Token | None, _: Token, right: Node) -> Expr:
        return _negate_if(negated, is_distinct(self.bind(left), self.bind(right)))

    def _concatenation(self, *operands: Node) -> Expr:
        return concatenation([self.bind(operand) for operand in operands])

    def _arithmetic(self, left: Node, operator: Token, right: Node) -> Expr:
        if isinstance(operator, AthenaToken):
            return whole_arithmetic(str(operator), self.bind(left), self.bind(right))
        result = arithmetic(str(operator), self.bind(left), self.bind(right))
        if operator == "/" and isinstance(result, Call):
            return dataclasses.replace(result, place=operator.start_pos)
        return result

    def _signed(self, sign: Token, operand: Node) -> Expr:
        if operand.kind == "number":
            return self._number(sign.strip("+") + operand.children[0])
        value = self.bind(operand)
        return negative(value) if sign == "-" else arithmetic("+", self._number("0"), value)

    def _subscript(self, operand: Node, index: Node) -> Expr:
        value, position = self.bind(operand), self.bind(index)
        return rows.field_at(value, position) if value.type.name == "row" else call("[]", value, position)

    def _row(self, *fields: Node) -> Expr:
        return rows.row(*map(self.bind, fields))

    def _member(self, operand: Node, last: Token) -> Expr:
        """The parts of `x[1].a.b` are looked up together, since the key may be `a.b`."""
        name = [name_part(last)]
        while operand.kind == "member":
            operand, part = operand.children
            name.insert(0, name_part(part))
        if len(name) > MAX_NAME_PARTS:
            raise StatementError(f"A name can have at most {MAX_NAME_PARTS} parts.")
        return member_of(self.bind(operand), tuple(name), "This value")

    def _array(self, _: Token, elements: Node | None) -> Expr:
        return array(self.bind_all(elements))

    def _position(self, _: Token, needle: Node, __: Token, haystack: Node) -> Expr:
        return call("strpos", self.bind(haystack), self.bind(needle))

    def _case(self, _: Token, subject: Node | None, whens: Node, otherwise: Node | None) -> Expr:
        tests, results = zip(*(when.children for when in whens.children), strict=True)
        values, default = [self.bind(result) for result in results], self.bind(otherwise) if otherwise else NULL
        if not subject:
            return case([self.condition(test) for test in tests], values, default)
        candidates = [self.bind(test) for test in tests]
        return once(
            self.bind(subject), lambda value: case([compare("=", value, c) for c in candidates], values, default)
        )

    def _cast(self, opener: Token, operand: Node, target: Node) -> Expr:
        value = self.bind(operand)
        with blamed_on(target):
            return cast(value, _type_name(target), lenient=self.lenient or opener.lower().startswith("try"))

    def _typed_literal(self, name: Token, token: Token) -> Expr:
        if name.lower() in ("timestamp", "date"):
            return times.time_literal(unquote(token), types.Type(name.lower()))
        if name.lower() == "json":
            return call("json_parse", self._string(token))
        if name.lower() not in ("decimal", "double", "real", "bigint", "integer", "varchar", "boolean", "ipaddress"):
            raise refuse(f"Expected an operator or a comma after {name}.", token)
        scale = (38, len(unquote(token).partition(".")[2])) if name.lower() == "decimal" else ()
        return cast(self._string(token), TypeName(name.lower(), scale))

    def _interval(self, _: Token, sign: Token | None, amount: Token, unit: Token) -> Expr:
        return times.interval(integer(interval_amount(amount) * (-1 if sign == "-" else 1)), times.checked_unit(unit))

    def _at_time_zone(self, operand: Node, zone: Token) -> Expr:
        return times.in_zone(self.bind(operand), unquote(zone))

    def _extract(self, _: Token, part: Token, operand: Node) -> Expr:
        if FUNCTIONS.get(part.lower()) not in [FUNCTIONS[name] for name in times.PARTS]:
            raise refuse(f"Cannot extract {part}. The parts are {', '.join(times.PARTS)}.", part)
        return call(part.lower(), self.bind(operand))

    def _substring(self, _: Token, *operands: Node | None) -> Expr:
        return call("substr", *(self.bind(operand) for operand in operands if operand))

    def _trim(self, opener: Token, characters: Token | None, operand: Node) -> Expr:
        name = {"leading": "ltrim", "trailing": "rtrim"}.get(opener.partition("(")[2].strip().lower(), "trim")
        return call(name, self.bind(operand), *([self._string(characters)] if characters else []))

    def _clock(self, name: Token) -> Expr:
        return call(lookup(name).name)

    def _lambda(self, head: Token, body: Node) -> Expr:
        names = re.findall(r"\w+", head)

        def bind(*kinds: types.Type) -> Lambda:
            if len(kinds) != len(names):
                raise refuse(f"This function takes {len(kinds)} parameter{'s' * (len(kinds) > 1)}.", head)
            parameters = tuple(Parameter(new_id(), type=kind) for kind in kinds)
            scope = tuple(map(Output, names, parameters))

            def resolve(name: FieldName) -> Expr:
                return Scope(scope).resolve(name) if named_columns(scope, name[:1]) else self.resolve(name)

            result = dataclasses.replace(
                self, resolve=resolve, clause="a lambda", subquery=None, inside_aggregate=None, windows=None
            ).bind(body)
            return Lambda(parameters, result, type=result.type)

        return UnboundLambda(bind, type=types.FUNCTION)

    def _scalar_subquery(self, subquery: Node) -> Expr:
        query = self._query(subquery)
        value = _only_column(query)
        return Subquery(query.plan, value, type=value.type)

    def _exists(self, _: Token, subquery: Node) -> Expr:
        return Subquery(self._query(subquery).plan, type=types.BOOLEAN)

    def _query(self, node: Node) -> Query:
        if self.subquery is None:
            raise refuse(f"A subquery is not allowed in {self.clause}.", node)
        return self.subquery(node)

    def _call(self, name: Token, distinct: Token | None, arguments: Node | None, *modifiers: Any) -> Expr:
        order_by, only_where, ignore_nulls, window = modifiers
        is_athena = isinstance(name, AthenaToken)
        if name.type == "QUOTED_NAME" and not is_athena:
            raise refuse("A function's name takes no quotes.", name)
        if name.lower() in ("any", "some", "all"):
            raise refuse(QUANTIFIERS, name)
        with blamed_on(name):
            function = lookup(unquote(name))
        if arguments and isinstance(arguments.children[0], Token):
            if function.name != "count" or distinct:
                raise StatementError("Only count(*) takes a *.")
            arguments = None
        if function.kind == Kind.SCALAR:
            if distinct or any(modifiers):
                raise StatementError(f"{name} is not an aggregate, so it takes no distinct, order by, filter or over.")
            return (whole_call if is_athena else call)(function.name, *self.bind_all(arguments))
        if function.kind == Kind.WINDOW and (not window or distinct or order_by or only_where):
            raise refuse(f"{name} needs over (…), and takes no distinct, order by or filter.", name)
        if ignore_nulls and not (function.kind == Kind.WINDOW and function.name.endswith(("value", "lag", "lead"))):
            raise refuse(f"{name} takes no ignore nulls.", ignore_nulls)
        return self._aggregate(function, name, distinct, arguments, *modifiers)

    def _listagg(self, opener: Token, distinct: Token | None, arguments: Node, *modifiers: Any) -> Expr:
        overflow, order_by, only_where, window = modifiers
        function, name = FUNCTIONS["listagg"], opener.update(value="listagg")
        if overflow and overflow.children[0].type == "TRUNCATE":
            _, filler, count = overflow.children
            separator = [] if arguments.children[1:] else [Node("string", [opener.update(value="''")])]
            ending = Node("string", [filler or opener.update(value="'...'")])
            counted = Node("constant", [count.update(value=str(count.type == "WITH_COUNT"))])
            arguments = Node("arguments", [*arguments.children, *separator, ending, counted])
            function = FUNCTIONS["listagg on overflow truncate"]
        return self._aggregate(function, name, distinct, arguments, order_by, only_where, None, window)

    def _aggregate(
        self, function: Function, name: Token, distinct: Token | None, arguments: Node | None, *modifiers: Any
    ) -> Expr:
        order_by, only_where, ignore_nulls, window = modifiers
        if window and self.windows is not None:
            inner = dataclasses.replace(self, clause="a window function", windows=None)
            wrap = over(inner, window, self.windows, bool(ignore_nulls))
        elif not window and self.inside_aggregate is not None:
            inner, wrap = self.inside_aggregate, lambda part: part
        else:
            raise refuse(f"{'A window function' if window else 'An aggregate'} is not allowed in {self.clause}.", name)
        test = inner.condition(only_where.children[0]) if only_where else None
        return aggregate(function, inner.bind_all(arguments), bool(distinct), test, inner.sort_keys(order_by), wrap)


def _type_name(node: Node) -> TypeName:
    name, parameters, suffix = node.children
    name = WITH_ZONE if name.lower() == "timestamp" and suffix else name
    inner = parameters.children if parameters else []
    sizes = tuple(whole_number(size) for size in inner if isinstance(size, Token))
    parts = [part for part in inner if isinstance(part, Node)]
    names = tuple(unquote(part.children[0]) for part in parts if part.kind == "row_field")
    elements = tuple(_type_name(part.children[1] if part.kind == "row_field" else part) for part in parts)
    return TypeName(name.lower(), sizes, elements, names)


def _negate_if(negated: Token | None, value: Expr) -> Expr:
    return negate(value) if negated else value


def _only_column(query: Query) -> Expr:
    if len(query.outputs) != 1 or query.outputs[0].value.type == types.EVENT:
        raise StatementError("This subquery must select one column.")
    return query.outputs[0].value
