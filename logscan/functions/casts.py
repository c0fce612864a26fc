"""`cast` and `try_cast`, as strict as Trino's: '1.7', '0x10' and ' 1' are not integers."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from logscan.common.errors import StatementError, did_you_mean
from logscan.functions import json, times
from logscan.functions.conditions import attempt
from logscan.functions.rows import fields_of, row, unless_null
from logscan.functions.table import call, once
from logscan.plan import types
from logscan.plan.expressions import Call, Expr, Literal, Template, text
from logscan.plan.properties import Property
from logscan.plan.types import BIGINT, BOOLEAN, DATE, DOUBLE, JSON, NUMBER, TIMESTAMP, UNCAST, VARCHAR, Type
from logscan.schema_infer.conversion import READ_ADDRESS, convert, each, read_number

WITH_ZONE = "timestamp with time zone"

_INTEGERS = {"tinyint": "TINYINT", "smallint": "SMALLINT", "int": "INTEGER", "integer": "INTEGER", "bigint": "BIGINT"}
_PLAIN = {type_.name: type_ for type_ in (BOOLEAN, DOUBLE, VARCHAR, JSON, DATE, TIMESTAMP, types.VARBINARY)} | {
    "real": DOUBLE,
    "ipaddress": types.IPADDRESS,
    WITH_ZONE: TIMESTAMP,
}
_PRINTABLE = (BOOLEAN, DATE, types.INTERVAL, types.MONTHS, types.IPADDRESS)
_OTHER_DIALECTS = {"string": "varchar", "text": "varchar", "long": "bigint", "float": "double", "bool": "boolean"}

# Java's spellings beyond plain numbers: spaces around, a type letter after, NaN and Infinity.
_JAVA_DOUBLE = (
    r"'^[\x00-\x20]*(?:([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)[dDfF]?|([+-]?(?:NaN|Infinity)))[\x00-\x20]*$'"
)
_FROM_TEXT = {
    "double": f"coalesce($2.d, CASE WHEN regexp_matches($0, {_JAVA_DOUBLE}) "
    rf"THEN TRY_CAST(regexp_replace($0, {_JAVA_DOUBLE}, '\1\2') AS DOUBLE) END)",
    "boolean": "CASE WHEN lower($0) IN ('true', 't', '1') THEN true "
    "WHEN lower($0) IN ('false', 'f', '0') THEN false END",
    "decimal": r"CASE WHEN regexp_full_match($0, '[+-]?(\d+\.?\d*|\.\d+)') THEN TRY_CAST($0 AS $T) END",
    "timestamp": "logscan_time(trim($0), true)",
    "date": "CAST(logscan_time(trim($0), true) AS DATE)",
    "varbinary": "encode($0)",
    "ipaddress": READ_ADDRESS,
}


class TypeName(NamedTuple):
    """A type as a statement spells it."""

    name: str
    sizes: tuple[int, ...] = ()
    elements: tuple[TypeName, ...] = ()
    names: tuple[str, ...] = ()

    def __str__(self) -> str:
        parameters = self.sizes or self.elements
        return f"{self.name}({', '.join(map(str, parameters))})" if parameters else self.name


def cast(value: Expr, written: TypeName, *, lenient: bool = False) -> Expr:
    """The value cast to a type. If `lenient`, a value that does not convert gives NULL."""
    target, source = _target(written), value.type
    if source == types.UNKNOWN:
        return convert(value, target)
    if target == JSON:
        return once(value, json.cast_to_json)
    if target.elements:
        return attempt(_to_collection(value, written)) if lenient else _to_collection(value, written)
    if source == JSON:
        scalar = once(value, partial(_scalar_of, lenient=lenient))
        if target == BIGINT:  # A JSON number is rounded, where text with a fraction is refused.
            scalar = once(scalar, lambda text: call("coalesce", _rounded(text), text))
        return cast(scalar, written, lenient=lenient)
    if target == VARCHAR and (plain := _to_text(value)):
        return (
            Call("cast", (plain,), Template(f"left($0, {written.sizes[0]})"), type=VARCHAR) if written.sizes else plain
        )
    if {source.name, target.name} <= {"timestamp", "date"}:
        if target == DATE:
            return call("date", value)
        return times.as_time(value) if written.name == WITH_ZONE else convert(times.wall_clock(value), TIMESTAMP)
    if source == target == DOUBLE and not isinstance(value, Literal):
        # It converts nothing, but says that the value is real, and so that its quotient's fraction is meant.
        return Call("cast", (value, text(str(written))), Template("$0", properties=Property.RISES), type=DOUBLE)
    if source == target and _INTEGERS.get(written.name, "BIGINT") == "BIGINT":
        return value
    sql = _conversion(source, target, _INTEGERS.get(written.name))
    if sql is None:
        raise StatementError(f"Cannot cast {source} to {written}.")
    moves = Property.RISES if types.is_numeric(source) and types.is_numeric(target) else Property.NONE
    template = (
        Template(sql, strict=False, properties=moves)
        if lenient
        else Template(sql, message=_failure("$0.d" if source == NUMBER else "$0"), properties=moves)
    )

    def converted(value: Expr) -> Expr:
        args = (value, text(str(written)), *([read_number(value, counted=False)] if "$2" in template.sql else []))
        return Call("try_cast" if lenient else "cast", args, template, type=target)

    return once(value, converted) if "$2" in sql else converted(value)


def _rounded(value: Expr) -> Expr:
    return convert(cast(read_number(value, counted=False), TypeName("bigint"), lenient=True), UNCAST)


def _failure(shown: str) -> str:
    cure = "'. Use try_cast to get NULL instead.'"
    return f"'Cannot cast ''' || left(CAST({shown} AS VARCHAR), 200) || ''' to ' || $1 || {cure}"


def _target(written: TypeName) -> Type:
    name, sizes, elements, names = written
    if name == "row" and elements and not sizes:
        if names and len({each.lower() for each in names}) != len(elements):
            raise StatementError("Give each field of a row a name of its own, or give none a name.")
        return types.row_of([_target(element) for element in elements], names)
    if names:
        raise StatementError("Only a row's fields have names.")
    if (name, len(elements)) in (("array", 1), ("map", 2)) and not sizes:
        return Type(name, tuple(map(_target, elements)))
    if name == "decimal" and len(sizes) <= 2 and not elements:
        precision, scale = (*sizes, 0)[:2] if sizes else (types.MAX_DECIMAL_DIGITS, 0)
        if not (0 < precision <= types.MAX_DECIMAL_DIGITS and scale <= precision):
            raise StatementError("A decimal has 1 to 38 digits, and no more than that after the point.")
        return types.decimal(precision, scale)
    target = BIGINT if name in _INTEGERS else _PLAIN.get(name)
    if target is None and name not in ("array", "map", "row", "decimal"):
        hint = did_you_mean(_OTHER_DIALECTS.get(name, name), [*_INTEGERS, *_PLAIN, "decimal", "array", "map"])
        raise StatementError(f"Unknown type {name}.{hint}")
    if target is None or elements or len(sizes) > (target in (VARCHAR, TIMESTAMP)):
        raise StatementError(f"The type {written} has the wrong parameters.")
    return target


def _to_text(value: Expr) -> Expr | None:
    if value.type.name == "timestamp":
        shown = times.formatted(value, "%Y-%m-%d %H:%M:%S.%g")
        return call("concat", shown, text(f" {value.type.zone}")) if value.type.zone else shown
    is_printable = types.is_text(value.type) or types.is_numeric(value.type) or value.type in _PRINTABLE
    return convert(convert(value, UNCAST), VARCHAR) if is_printable else None


def _scalar_of(value: Expr, lenient: bool) -> Expr:
    return json.extract_scalar(value) if lenient else _required(json.extract_scalar(value), value, "a scalar")


def _required(result: Expr, value: Expr, wanted: str) -> Expr:
    """`result`, which must not be NULL unless the JSON `value` is."""
    template = Template("$2", "$2 IS NULL AND $0 <> 'null'", _failure("$0"), strict=False)
    return Call("$required", (value, text(wanted), result), template, type=result.type)


def _to_collection(value: Expr, written: TypeName) -> Expr:
    """An array, map or row, cast from JSON, from text that holds JSON, or element by element."""
    is_json = value.type == JSON or types.is_text(value.type)
    if not is_json and value.type.name != written.name:
        raise StatementError(f"Cannot cast {value.type} to {written}.")
    if written.name == "row":
        return once(value, partial(_to_row, written=written))
    if written.name == "array":
        parts = [_required(json.elements(value), value, str(written)) if is_json else value]
    elif is_json:
        parts = [_required(json.children(value, keys=True), value, str(written)), json.children(value)]
    else:
        parts = [call("map_keys", value), call("map_values", value)]
    convert_one = _cast_logged if value.type == UNCAST else cast
    pairs = zip(parts, written.elements, strict=True)
    arrays = [each(part, partial(convert_one, written=element)) for part, element in pairs]
    return arrays[0] if written.name == "array" else call("map", *arrays)


def _cast_logged(element: Expr, written: TypeName) -> Expr:
    """An element of a field. As text, an object or an array is its JSON, just as the field itself would be."""
    if element.type == JSON and written.name == "varchar":
        nested = Call("$nested", (element,), Template("CASE WHEN $0[1] IN ('[', '{') THEN $0 END"), type=UNCAST)
        element = call("coalesce", nested, json.extract_scalar(element))
    return cast(convert(element, UNCAST) if written.elements and element.type == JSON else element, written)


def _to_row(value: Expr, written: TypeName) -> Expr:
    """A row from another, field by field, or from a JSON object by its members' names."""
    if value.type.name == "row" and len(value.type.elements) == len(written.elements):
        fields, present = fields_of(value), value
    elif value.type.name != "row" and written.names:
        present = _required(json.children(value, keys=True), value, str(written))
        names = each(present, partial(call, "lower"))
        members = json.children(value)
        template = Template("$1[list_position($0, $2)]")
        fields = [Call("$member", (names, members, text(n.lower())), template, type=JSON) for n in written.names]
    else:
        raise StatementError(f"Cannot cast {value.type} to {written}.")
    of_field = _cast_logged if value.type == UNCAST else cast
    return unless_null(present, row(*map(of_field, fields, written.elements), names=written.names))


def _conversion(source: Type, target: Type, integer: str | None) -> str | None:
    """SQL that gives NULL where the value does not convert. `$2` is the text read as a number."""
    if types.is_text(source):
        return f"CAST(TRY_CAST($2.i AS {integer}) AS BIGINT)" if integer else _FROM_TEXT.get(target.name)
    if not all(types.is_numeric(type_) or type_ == BOOLEAN for type_ in (source, target)):
        return None
    # DuckDB's cast rounds a double half to even, and Trino's away from zero.
    real = "$0.d" if source == NUMBER else "$0"
    rounded = f"round({real})" if source in (DOUBLE, NUMBER) and integer else real
    storage = integer or "$T"
    exact = f"CASE WHEN $0.i IS NULL THEN TRY_CAST({rounded} AS {storage}) ELSE TRY_CAST($0.i AS {storage}) END"
    return f"CAST({exact if source == NUMBER else f'TRY_CAST({rounded} AS {storage})'} AS $T)"
