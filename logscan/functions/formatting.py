"""Formatting"""

from __future__ import annotations

import itertools
import re
from typing import NamedTuple

from logscan.common.errors import StatementError
from logscan.functions import json, times
from logscan.functions.casts import TypeName, cast
from logscan.functions.strings import MAX_PADDED_LENGTH
from logscan.functions.table import call, constant, declarer, once
from logscan.plan import types
from logscan.plan.expressions import Call, Expr, Template, text
from logscan.plan.types import BIGINT, BOOLEAN, DOUBLE, NUMBER, UNCAST, VARCHAR
from logscan.schema_infer.conversion import canonical, convert, expect

define = declarer(__name__)

MAX_DECIMALS = 30

_PIECE = re.compile(r"(?s)[^%]+|%(?:(\d{1,9})\$)?([-#+ 0,(<]*)(\d{1,9})?(?:\.(\d{1,9}))?([tT]?.?)")
_FLAGS = {"s": "-", "b": "-", "c": "-", "t": "-", "%": "-", "n": "", "d": "-+ 0,(", "f": "-+ 0,(#", "e": "-+ 0(#"}
_FLAGS |= dict.fromkeys("xo", "-0#")
_TIME_PARTS = {
    **{letter: f"%{letter}" for letter in "HIMSYyjmdBbAaz"},
    "k": "%-H",
    "l": "%-I",
    "L": "%g",
    "N": "%f000",
    "h": "%b",
    "e": "%-d",
    "p": "%p",
    "R": "%H:%M",
    "T": "%H:%M:%S",
    "r": "%I:%M:%S %p",
    "D": "%m/%d/%y",
    "F": "%Y-%m-%d",
}
_GROUPED = r"ltrim(reverse(regexp_replace(reverse(regexp_extract($0, '^\d*')), '\d{3}', '\0,', 'g')), ',')"
_WHOLE = Template(
    "$0.i", message="'format needs a whole number for %' || $1 || ', not ' || $0.d || '. Use %.0f to round it.'"
)
# Java rounds a double's shortest spelling half up, and so 1.005 to 1.01. printf would round its exact value.
_FIXED = "coalesce(CAST(TRY_CAST($0 AS DECIMAL(38, {0})) AS VARCHAR), printf('%.{0}f', CAST($0 AS DOUBLE)))".format
_DIGITS = "replace(split_part($0, 'e', 1), '.', '')"
_MANTISSA = rf"coalesce(nullif(regexp_replace(trim({_DIGITS}, '0'), '^\d', '\0.'), ''), '0.')"
_EXPONENT = (
    f"CASE WHEN trim({_DIGITS}, '0') = '' THEN 0 ELSE coalesce(TRY_CAST(split_part($0, 'e', 2) AS BIGINT), 0) "
    rf"+ length(regexp_extract($0, '^\d*')) - 1 - length(regexp_extract({_DIGITS}, '^0*')) END"
)


class _Specifier(NamedTuple):
    """One of Java's, such as `%,10.2f`."""

    written: str
    flags: str
    width: int
    precision: int | None
    conversion: str

    @property
    def kind(self) -> str:
        return self.conversion[:1].lower()


def _text(sql: str, *args: Expr) -> Expr:
    return Call("format", args, Template(sql, strict=False), type=VARCHAR)


def _specifier(match: re.Match[str]) -> _Specifier:
    _, flags, width, precision, conversion = match.groups()
    places = int(precision) if precision else None
    found = _Specifier(match[0], flags.replace("<", ""), int(width or 0), places, conversion)
    flags, kind = found.flags, found.kind
    if kind not in _FLAGS or conversion in "DFON" or (kind == "t" and conversion[1:] not in _TIME_PARTS):
        cure = "Use date_format." if kind == "t" else "It has %s, %d, %f, %e, %x, %o, %b, %c, %t, %n and %%."
        raise StatementError(f"format cannot use {match[0]}. {cure}")
    if (
        not set(flags) <= set(_FLAGS[kind])
        or len(set(flags)) < len(flags)
        or any(set(pair) <= set(flags) for pair in ("-0", "+ "))
        or (set(flags) & set("-0") and not width)
        or (precision and kind not in "sbfe")
    ):
        raise StatementError(f"The flags, width and precision of {match[0]} do not go together.")
    if max(found.width, found.precision or 0) > MAX_PADDED_LENGTH:
        raise StatementError(f"A width or precision can be at most {MAX_PADDED_LENGTH:,}.")
    if kind in "fe" and (found.precision or 0) > MAX_DECIMALS:
        raise StatementError(f"format gives at most {MAX_DECIMALS} decimal places.")
    return found


def _magnitude(value: Expr) -> Expr:
    return _text("ltrim(CAST($0 AS VARCHAR), '-')", value)


def _java_double(value: Expr) -> Expr:
    sql = (
        "CASE WHEN NOT isfinite($1) OR $1 = 0 OR (abs($1) >= 1e-3 AND abs($1) < 1e7) THEN $2 "
        rf"ELSE if($1 < 0, '-', '') || regexp_replace({_MANTISSA}, '\.$', '.0') || 'E' || {_EXPONENT} END"
    )
    return _text(sql, _magnitude(value), value, convert(value, UNCAST))


def _string(value: Expr) -> Expr:
    if value.type == DOUBLE:
        return _java_double(value)
    if value.type == types.JSON or value.type.elements:
        return convert(json.to_json(value), VARCHAR)
    return cast(value, TypeName("varchar"))


def _whole(value: Expr, specifier: _Specifier) -> Expr:
    """The value as an integer. A product of uncast integers is a double here, so a whole double is taken too."""
    if value.type == BIGINT or value.type.digits[1:] == (0,):
        return value
    number = canonical(expect(value, NUMBER, f"The argument of {specifier.written}"))
    return Call("$whole", (number, text(specifier.conversion)), _WHOLE, type=types.decimal(38, 0))


def _signed(value: Expr, digits: Expr, specifier: _Specifier) -> Expr:
    flags = specifier.flags
    if "," in flags:
        digits = _text(rf"({_GROUPED} || regexp_replace($0, '^\d*', ''))", digits)
    is_negative = "(signbit($0) AND NOT isnan($0))" if value.type == DOUBLE else "($0 < 0)"
    minus, closing = "()" if "(" in flags else ("-", "")
    plus = "+" if "+" in flags else " " if " " in flags else ""
    before, after = f"if({is_negative}, '{minus}', '{plus}')", f"if({is_negative}, '{closing}', '')"
    zeros = f"repeat('0', {specifier.width} - length({before} || $1 || {after}))" if "0" in flags else "''"
    sql = f"({before} || {zeros} || $1 || {after})"
    if value.type == DOUBLE:
        sql = f"CASE WHEN isnan($0) THEN 'NaN' WHEN isinf($0) THEN {before} || 'Infinity' || {after} ELSE {sql} END"
    return _text(sql, value, digits)


def _fraction(value: Expr, specifier: _Specifier) -> Expr:
    places = 6 if specifier.precision is None else specifier.precision
    point = "." if "#" in specifier.flags and not places else ""
    if specifier.kind == "f":
        return _signed(value, _text(f"({_FIXED(places)} || '{point}')", _magnitude(value)), specifier)
    mantissa = _text(f"CAST(TRY_CAST({_MANTISSA} AS DECIMAL(38, {places})) AS VARCHAR)", _magnitude(value))
    exponent = f"{_EXPONENT} + CAST($1 LIKE '10%' AS BIGINT)"  # 9.99 may have been rounded up.
    sql = f"(regexp_replace($1, '^10', '1') || '{point}' || printf('e%+03d', {exponent}))"
    return _signed(value, _text(sql, _magnitude(value), mantissa), specifier)


def _unsigned(value: Expr, specifier: _Specifier) -> Expr:
    prefix = {"x": "0x", "o": "0"}[specifier.kind] if "#" in specifier.flags else ""
    digits = f"printf('%{specifier.kind}', CAST((CAST($0 AS HUGEINT) + {2**64}) % {2**64} AS UBIGINT))"
    zeros = f"repeat('0', {specifier.width - len(prefix)} - length({digits}))" if "0" in specifier.flags else "''"
    return _text(f"('{prefix}' || {zeros} || {digits})", value)


def _converted(value: Expr, specifier: _Specifier) -> Expr:
    match specifier.kind:
        case "s":
            return _string(value)
        case "b" if value.type in (BOOLEAN, UNCAST):
            return _text("CAST(coalesce($0, $1 IS NOT NULL) AS VARCHAR)", convert(value, BOOLEAN), value)
        case "b":
            return _text("CAST($0 IS NOT NULL AS VARCHAR)", value)
        case "c":
            return call("chr", value)
        case "t":
            shown = times.formatted(times.as_time(value), _TIME_PARTS[specifier.conversion[1]])
            return call("lower", shown) if specifier.conversion[1] == "p" else shown
        case "d":
            return once(_whole(value, specifier), lambda whole: _signed(whole, _magnitude(whole), specifier))
        case "x" | "o":
            return _unsigned(_whole(value, specifier), specifier)
    if value.type.name not in ("decimal", "bigint"):
        value = expect(value, DOUBLE, f"The argument of {specifier.written}")
    return _fraction(value, specifier)


def _piece(value: Expr, specifier: _Specifier) -> Expr:
    shown, null = once(value, lambda value: _converted(value, specifier)), "null"[: specifier.precision]
    sql = f"left($0, {specifier.precision})" if specifier.kind in "sb" and specifier.precision is not None else "$0"
    shown = _text(f"coalesce({sql}, '{null}')", shown)
    shown = call("upper", shown) if specifier.conversion[0].isupper() else shown
    pad = "rpad" if "-" in specifier.flags else "lpad"
    width = f"CAST(greatest({specifier.width}, length($0)) AS INTEGER)"
    return _text(f"{pad}($0, {width}, ' ')", shown) if specifier.width else shown


def _format(written: Expr, *values: Expr) -> Expr:
    pieces: list[Expr] = [text("")]
    ordinary, position = itertools.count(1), 0
    for match in _PIECE.finditer(constant(written, "The format")):
        if not match[0].startswith("%"):
            pieces.append(text(match[0]))
        elif (specifier := _specifier(match)).kind in "%n":
            pieces.append(_piece(text("%" if specifier.kind == "%" else "\n"), specifier._replace(conversion="s")))
        else:
            position = position if "<" in match[2] else int(match[1] or next(ordinary))
            if not 1 <= position <= len(values):
                raise StatementError(f"format has no argument for {match[0]}.")
            pieces.append(_piece(values[position - 1], specifier))
    return call("concat", *pieces)


define(
    "format",
    "The values by a format in Java's style, such as `%-8s %,d %05.1f %2$x %tF`. A NULL is written as `null`. "
    "There is no `%g`, `%a` or `%h`.",
).rule("varchar, any... -> varchar", _format)
