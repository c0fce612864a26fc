"""`cast` and `try_cast`, as strict as Trino's: '1.7', '0x10' and ' 1' are not integers."""

from __future__ import annotations

from collections.abc import Sequence

from logscan.errors import StatementError, did_you_mean
from logscan.plan import types
from logscan.plan.expressions import Call, Expr, Template, text
from logscan.plan.types import BIGINT, BOOLEAN, DOUBLE, NUMBER, UNCAST, VARCHAR, Type
from logscan.schema_infer.conversion import convert, read_number

_INTEGERS = {"tinyint": "TINYINT", "smallint": "SMALLINT", "int": "INTEGER", "integer": "INTEGER", "bigint": "BIGINT"}
_PLAIN = {"boolean": BOOLEAN, "double": DOUBLE, "real": DOUBLE, "varchar": VARCHAR}
_OTHER_DIALECTS = {"string": "varchar", "text": "varchar", "long": "bigint", "float": "double", "bool": "boolean"}

# Java's spellings beyond plain numbers: spaces around, a type letter after, NaN and Infinity.
_JAVA_DOUBLE = (
    r"'^[\x00-\x20]*(?:([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)[dDfF]?|([+-]?(?:NaN|Infinity)))[\x00-\x20]*$'"
)
_TEXT_TO_DOUBLE = (
    f"coalesce($2.d, CASE WHEN regexp_matches($0, {_JAVA_DOUBLE}) "
    rf"THEN TRY_CAST(regexp_replace($0, {_JAVA_DOUBLE}, '\1\2') AS DOUBLE) END)"
)
_TEXT_TO_BOOLEAN = (
    "CASE WHEN lower($0) IN ('true', 't', '1') THEN true WHEN lower($0) IN ('false', 'f', '0') THEN false END"
)
_TEXT_TO_DECIMAL = r"CASE WHEN regexp_full_match($0, '[+-]?(\d+\.?\d*|\.\d+)') THEN TRY_CAST($0 AS $T) END"


def cast(value: Expr, name: str, parameters: Sequence[int] = (), *, lenient: bool = False) -> Expr:
    """Casts to the type spelt `name(parameters)`. If `lenient`, a value that does not convert gives NULL."""
    target = _target(name, parameters)
    source = value.type
    if source == types.UNKNOWN:
        return convert(value, target)
    if target == VARCHAR and (types.is_text(source) or types.is_numeric(source) or source == BOOLEAN):
        plain = convert(convert(value, UNCAST), VARCHAR)
        return Call("cast", (plain,), Template(f"left($0, {parameters[0]})"), type=VARCHAR) if parameters else plain
    sql = _conversion(source, target, _INTEGERS.get(name))
    if sql is None:
        raise StatementError(f"Cannot cast {source} to {name}.")
    args: tuple[Expr, ...] = (value, text(f"{name}{tuple(parameters) if len(parameters) > 1 else ''}"))
    if "$2" in sql:
        args += (read_number(value, counted=False),)
    if lenient:
        return Call("try_cast", args, Template(sql, strict=False), type=target)
    shown = "$0.d" if source == NUMBER else "$0"
    cure = "'. Use try_cast to get NULL instead.'"
    message = f"'Cannot cast ''' || left(CAST({shown} AS VARCHAR), 200) || ''' to ' || $1 || {cure}"
    return Call("cast", args, Template(sql, message=message, strict=len(args) == 2), type=target)


def _target(name: str, parameters: Sequence[int]) -> Type:
    if name == "decimal" and len(parameters) <= 2:
        precision, scale = (*parameters, 0)[:2] if parameters else (types.MAX_DECIMAL_DIGITS, 0)
        if not (0 < precision <= types.MAX_DECIMAL_DIGITS and scale <= precision):
            raise StatementError("A decimal has 1 to 38 digits, and no more than that after the point.")
        return types.decimal(precision, scale)
    target = BIGINT if name in _INTEGERS else _PLAIN.get(name)
    if target is None:
        hint = did_you_mean(_OTHER_DIALECTS.get(name, name), [*_INTEGERS, *_PLAIN, "decimal"])
        raise StatementError(f"Unknown type {name}.{hint}")
    if len(parameters) > (target == VARCHAR):
        raise StatementError(f"Too many parameters for the type {name}.")
    return target


def _conversion(source: Type, target: Type, integer: str | None) -> str | None:
    """SQL that gives NULL where the value does not convert. `$2` is the text read as a number."""
    if types.is_text(source):
        if integer:
            return f"CAST(TRY_CAST($2.i AS {integer}) AS BIGINT)"
        return {"double": _TEXT_TO_DOUBLE, "boolean": _TEXT_TO_BOOLEAN, "decimal": _TEXT_TO_DECIMAL}.get(target.name)
    if not (types.is_numeric(source) or source == BOOLEAN):
        return None
    # DuckDB's cast rounds a double half to even, and Trino's away from zero.
    real = "$0.d" if source == NUMBER else "$0"
    rounded = f"round({real})" if source in (DOUBLE, NUMBER) and integer else real
    storage = integer or "$T"
    exact = f"CASE WHEN $0.i IS NULL THEN TRY_CAST({rounded} AS {storage}) ELSE TRY_CAST($0.i AS {storage}) END"
    return f"CAST({exact if source == NUMBER else f'TRY_CAST({rounded} AS {storage})'} AS $T)"
