"""Implicit conversions: how a value takes the type that its use asks for."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from functools import reduce

from logscan.common.errors import StatementError
from logscan.plan import types
from logscan.plan.expressions import Call, Expr, Lambda, Literal, NamePart, Parameter, Template, new_id
from logscan.plan.properties import Property
from logscan.plan.types import BIGINT, BOOLEAN, DOUBLE, NUMBER, UNCAST, UNKNOWN, VARCHAR, Type
from logscan.schema_infer import nesting
from logscan.schema_infer.doubles import join_as_double

EXACT_DOUBLE_LIMIT = 2**53
EXACT_DIGITS = 28
"""Text with more digits is read as a double. The kernel's number.h has the same limit."""

_CAST = Template("CAST($0 AS $T)")
_WIDEN = Template("CAST($0 AS $T)", properties=Property.RISES)
_AS_IS = Template("$0", properties=Property.SAME)
_NUMBER_TEXT = Template("coalesce(CAST($0.i AS VARCHAR), CAST($0.d AS VARCHAR))")
_DOUBLE_TEXT = Template(
    "replace(replace(replace(CAST($0 AS VARCHAR), 'inf', 'Infinity'), '-nan', 'nan'), 'nan', 'NaN')"
)
_AS_TEXT = {NUMBER: _NUMBER_TEXT, DOUBLE: _DOUBLE_TEXT, VARCHAR: _AS_IS, types.JSON: _AS_IS}
_AS_TEXT[types.INTERVAL] = Template(
    "printf('%s%d %02d:%02d:%02d.%03d', if($0 < 0, '-', ''), abs($0) // 86400000, abs($0) // 3600000 % 24, "
    "abs($0) // 60000 % 60, abs($0) // 1000 % 60, abs($0) % 1000)"
)
_AS_TEXT[types.MONTHS] = Template("printf('%s%d-%d', if($0 < 0, '-', ''), abs($0) // 12, abs($0) % 12)")
_AS_TEXT[types.IPADDRESS] = Template(
    r"""regexp_replace(logscan_text($0, '["address_text"]'), '^::ffff:(\d+\.)', '\1')"""
)
READ_ADDRESS = (
    """regexp_replace(logscan_text(if(contains($0, '/'), NULL, $0), '["address_bits"]'), """
    f"'^4', '6{0xFFFF:096b}')"
)
_FROM_INTEGER = Template("CASE WHEN $0 IS NOT NULL THEN CAST(struct_pack(d := $0, i := $0) AS $T) END")
_FROM_FRACTION = Template("CASE WHEN $0 IS NOT NULL THEN CAST(struct_pack(d := $0, i := NULL) AS $T) END")

# From one type's name to another's: the cost, by which overloads are chosen, and the SQL.
_CONVERSIONS: dict[tuple[str, str], tuple[int, Template]] = {
    ("uncast", "varchar"): (1, _AS_IS),
    ("bigint", "decimal"): (2, _WIDEN),
    ("bigint", "double"): (3, _CAST),
    ("decimal", "decimal"): (1, _WIDEN),
    ("decimal", "double"): (2, _WIDEN),
    ("bigint", "number"): (4, _FROM_INTEGER),
    ("double", "number"): (6, _FROM_FRACTION),
    ("decimal", "number"): (6, _FROM_FRACTION),
    ("number", "double"): (4, Template("$0.d")),
    ("number", "bigint"): (9, Template("TRY_CAST($0.i AS BIGINT)")),
    ("json", "varchar"): (3, _AS_IS),
    ("timestamp", "timestamp"): (0, _AS_IS),
    ("date", "timestamp"): (2, _WIDEN),
    ("uncast", "timestamp"): (12, Template("logscan_time($0, false)")),
    ("uncast", "date"): (14, Template("CAST(logscan_time($0, false) AS DATE)")),
    ("uncast", "ipaddress"): (60, Template(READ_ADDRESS)),
    ("uncast", "boolean"): (20, Template("CASE lower($0) WHEN 'true' THEN true WHEN 'false' THEN false END")),
}
_READING_COST = 2
_PARSING_COST = 30
"""Above every other, so that a function of both text and arrays takes uncast text as text."""
_READ = Template("logscan_number($0, 0)", properties=Property.READS_NUMBER)
_READ_AND_COUNT = Template("logscan_number($0, 1)", properties=Property.READS_NUMBER | Property.COUNTS_NON_NUMBERS)
_OF_NUMBERS = {UNCAST: Property.SPELLS_NUMBER, DOUBLE: Property.SAME_NUMBER, NUMBER: Property.SAME_NUMBER}


def integer_part(number: Expr) -> Expr:
    """A NUMBER's exact value, or NULL if it was not spelt as an integer."""
    return Call("$integer_part", (number,), Template("$0.i"), type=types.decimal(38, 0))


def read_number(value: Expr, counted: bool = True) -> Expr:
    """Text as a NUMBER, or NULL. If `counted`, the report says how often it was not a number."""
    if counted:
        return Call("$number", (value,), _READ_AND_COUNT, type=NUMBER)
    return Call("$number_if_any", (value,), _READ, type=NUMBER)


def reads_time(call: Call) -> bool:
    """Whether the call reads its first argument as a time, with no format given."""
    return "logscan_time(" in call.template.sql


def canonical(value: Expr) -> Expr:
    """A form in which equal values are identical, for grouping: the numbers 5 and 5.0 are one key."""
    if value.type != NUMBER:
        return value
    whole = f"CASE WHEN $0.d = trunc($0.d) AND abs($0.d) < {EXACT_DOUBLE_LIMIT} THEN CAST($0.d AS BIGINT) END"
    sql = f"CASE WHEN $0 IS NOT NULL THEN struct_pack(d := $0.d + 0, i := coalesce($0.i, {whole})) END"
    return Call("$canonical", (value,), Template(sql), type=NUMBER)


def conversion_cost(source: Type, target: Type) -> int | None:
    """How far a value is from the type wanted, or None if it needs an explicit cast."""
    if source in (target, UNKNOWN):
        return 0
    if source in (UNCAST, types.JSON) and target.name in ("array", "map"):
        rest = conversion_cost(_read_as(target), target)
        return None if rest is None else _PARSING_COST + rest
    if source == UNCAST and target.names:
        return _PARSING_COST if all(conversion_cost(UNCAST, field) is not None for field in target.elements) else None
    if source.name == target.name and source.elements:
        if _has_same_storage(source, target):
            return 1
        return _PARSING_COST if _converts_by_element(source, target) else None
    if source == UNCAST and types.is_numeric(target):
        rest = conversion_cost(NUMBER, target)
        return None if rest is None else _READING_COST + rest
    cost, _ = _CONVERSIONS.get((source.name, target.name), (None, None))
    return cost


def convert(value: Expr, target: Type) -> Expr:
    """Converts as `conversion_cost` or `common_type` allows."""
    source = value.type
    if source == target:
        return value
    if source == UNKNOWN and isinstance(value, Literal):
        return Literal(None, type=target)
    if isinstance(value, Literal) and types.is_text(source) and types.is_text(target):
        return Literal(value.value, type=target)
    if source == UNCAST and types.is_numeric(target):
        return convert(read_number(value), target)
    if source in (UNCAST, types.JSON) and target.name in ("array", "map"):
        return convert(_parsed(convert(value, UNCAST), target), target)
    if (source == UNCAST and target.names) or (source.name == target.name and not _has_same_parts(source, target)):
        return _converted_by_element(value, target)
    if target == UNCAST:
        template = _AS_TEXT.get(source, _CAST)
    elif target == NUMBER and source.digits[1:] == (0,):
        template = _FROM_INTEGER
    elif source.elements and all(map(types.is_text, (*source.elements, *target.elements))):
        template = _AS_IS
    elif source == UNKNOWN or source.elements:
        template = _CAST
    else:
        _, template = _CONVERSIONS[source.name, target.name]
    if source in (types.BIGINT, NUMBER) and target in _OF_NUMBERS:
        template = dataclasses.replace(template, properties=_OF_NUMBERS[target])
    return Call("$convert", (value,), template, type=target)


def expect(value: Expr, target: Type, role: str) -> Expr:
    """The value as the type that its role needs. It is an error if that takes an explicit cast."""
    if conversion_cost(value.type, target) is None:
        raise StatementError(f"{role} must be {target}, not {value.type}.")
    return convert(value, target)


def common_type(left: Type, right: Type) -> Type | None:
    """The type that holds values of both, as the branches of a `case` or a union need. Uncast text stays uncast."""
    if left == right or UNKNOWN in (left, right):
        return right if left == UNKNOWN else left
    if join_as_double(left, right):
        return DOUBLE
    if UNCAST in (left, right):
        other = right if left == UNCAST else left
        if other.elements:
            return _as_logged(other)
        return UNCAST if other in (VARCHAR, BOOLEAN) or types.is_numeric(other) else None
    if {left.name, right.name} <= {"timestamp", "date"}:
        return left if left.name == "timestamp" else right
    if left.name == right.name and left.elements and len(left.elements) == len(right.elements):
        elements = list(map(compared_type, left.elements, right.elements))
        common = Type(left.name, tuple(element or UNKNOWN for element in elements), names=left.names or right.names)
        return None if None in (conversion_cost(left, common), conversion_cost(right, common)) else common
    if not (types.is_numeric(left) and types.is_numeric(right)):
        return None
    if DOUBLE in (left, right) and NUMBER not in (left, right):
        return DOUBLE
    if NUMBER in (left, right):
        return NUMBER
    return types.decimal(types.MAX_DECIMAL_DIGITS, max(type_.digits[1] for type_ in (left, right) if type_ != BIGINT))


def compared_type(left: Type, right: Type) -> Type | None:
    """The type in which elements of these types are compared. Uncast text beside a number is one."""
    if UNCAST in (left, right):
        return _as_logged(right if left == UNCAST else left)
    return common_type(left, right)


def _as_logged(type_: Type) -> Type | None:
    """The type that holds both such a value and uncast text that is read as one."""
    if type_.name == "row" and not type_.names:
        return None
    if type_.elements:
        elements = [_as_logged(element) for element in type_.elements]
        if type_.name == "map":
            elements[0] = VARCHAR if elements[0] == UNCAST else None
        known = tuple(element for element in elements if element)
        return dataclasses.replace(type_, elements=known) if len(known) == len(elements) else None
    if types.is_numeric(type_):
        return NUMBER
    if types.is_text(type_) or type_ == UNKNOWN:
        return UNCAST
    return type_ if conversion_cost(UNCAST, type_) is not None else None


def unify(values: Iterable[Expr], role: str) -> list[Expr]:
    """Converts the values to their common type."""
    values = list(values)

    def merge(left: Type, right: Type) -> Type:
        if (common := common_type(left, right)) is None:
            raise StatementError(f"{role} must have one type, not {left} and {right}. Convert one with cast.")
        return common

    # Uncast text goes first because it also joins types that do not join each other.
    kinds = sorted(dict.fromkeys(value.type for value in values), key=lambda type_: type_ != UNCAST)
    target = reduce(merge, kinds, UNKNOWN)
    return [convert(value, target) for value in values]


def each(array: Expr, body: Callable[[Expr], Expr]) -> Expr:
    """The array of `body` applied to each element."""
    element = Parameter(new_id(), type=array.type.elements[0])
    result = body(element)
    return transformed(array, Lambda((element,), result, type=result.type))


def transformed(array: Expr, function: Lambda) -> Expr:
    template = Template("list_transform($0, $1)", strict=False, properties=Property.TRANSFORMS)
    return Call("transform", (array, function), template, type=types.array_of(function.type))


def _read_as(collection: Type) -> Type:
    """The type of uncast text that is read as such an array or map."""
    return nesting.TEXTS if collection.name == "array" else types.map_of(VARCHAR, UNCAST)


def _parsed(value: Expr, collection: Type) -> Expr:
    if collection.name == "array":
        return nesting.elements(value)
    return nesting.as_map(value)


def _converts_by_element(source: Type, target: Type) -> bool:
    def converts(element: Type, wanted: Type) -> bool:
        is_read = element == UNCAST or wanted == NUMBER or bool(element.elements)
        return _has_same_storage(element, wanted) or (is_read and conversion_cost(element, wanted) is not None)

    return len(source.elements) == len(target.elements) and all(map(converts, source.elements, target.elements))


def _converted_by_element(value: Expr, target: Type) -> Expr:
    def part(sql: str, type_: Type) -> Expr:
        return Call("$part", (value,), Template(sql), type=type_)

    if target.name == "array":
        return each(value, lambda element: canonical(convert(element, target.elements[0])))
    if target.name == "map":
        keys, values = map(types.array_of, value.type.elements)
        arrays = part("map_keys($0)", keys), part("map_values($0)", values)
        args = tuple(map(convert, arrays, map(types.array_of, target.elements)))
        return Call("map", args, Template("map($0, $1)", raises=True), type=target)
    if value.type == UNCAST:
        fields = [nesting.member(value, (NamePart(name, exact=False),)) for name in target.names]
    else:
        fields = [part(f"$0.f{number}", type_) for number, type_ in enumerate(value.type.elements, 1)]
    packed = ", ".join(f"f{number} := ${number}" for number in range(1, len(fields) + 1))
    template = Template(f"CASE WHEN $0 IS NOT NULL THEN CAST(struct_pack({packed}) AS $T) END", strict=False)
    return Call("$as_row", (value, *map(canonical, map(convert, fields, target.elements))), template, type=target)


def _has_same_parts(source: Type, target: Type) -> bool:
    return not source.elements or _has_same_storage(source, target)


def _has_same_storage(source: Type, target: Type) -> bool:
    """Whether DuckDB's own cast converts the value, or an array's elements, rightly."""
    if source.name == target.name and source.elements:
        return len(source.elements) == len(target.elements) and all(
            map(_has_same_storage, source.elements, target.elements)
        )
    is_text = types.is_text(source) and types.is_text(target)
    return is_text or source in (target, UNKNOWN) or (source, target) == (BIGINT, DOUBLE)
