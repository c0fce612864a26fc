"""Time"""

from __future__ import annotations

import contextlib
import contextvars
import re
import time
import zoneinfo
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

from logscan.common.errors import StatementError, did_you_mean
from logscan.functions import time_formats
from logscan.functions.table import Function, call, constant, declarer, once
from logscan.plan import types
from logscan.plan.expressions import Call, Expr, Field, Form, Literal, Template, text
from logscan.plan.properties import Property
from logscan.plan.types import BIGINT, DATE, INTERVAL, MONTHS, TIMESTAMP, VARCHAR, Type
from logscan.schema_infer.conversion import convert

define = declarer(__name__)

_INTERVALS = {
    "millisecond": (1, INTERVAL),
    "second": (1000, INTERVAL),
    "minute": (60_000, INTERVAL),
    "hour": (3_600_000, INTERVAL),
    "day": (86_400_000, INTERVAL),
    "week": (7 * 86_400_000, INTERVAL),
    "month": (1, MONTHS),
    "quarter": (3, MONTHS),
    "year": (12, MONTHS),
}
_DUCKDB_INTERVALS = {INTERVAL: "to_microseconds($1 * 1000)", MONTHS: "to_months(CAST($1 AS INTEGER))"}
# Trino reads times to the millisecond.
_DIFFERENCE = Template("(epoch_ms(date_trunc('millisecond', $0)) - epoch_ms(date_trunc('millisecond', $1)))")
PARTS = ("year", "quarter", "month", "week", "day", "day_of_week", "day_of_year", "hour", "minute", "second")
_CLOCK_UNITS = ("millisecond", "second", "minute", "hour")
_EVEN_UNITS = (*_CLOCK_UNITS, "day", "week")
"""Months are left out: a month after 31 January at 01:00 is before a month after 30 January at 23:00."""
SORTABLE_FORMAT = re.compile(r"%Y([-/]?%m([-/]?%d([ T]?%H(:?%M(:?%S)?)?)?)?)?[^%]*")
"""The formats whose texts sort as their times do."""
_OFFSET = re.compile(r"([+-])(0\d|1[0-4]):([0-5]\d)")
_OFFSET_TEXT = (
    "printf('%s%02d{}%02d', CASE WHEN $0 < $1 THEN '-' ELSE '+' END, "
    "abs(date_sub('hour', $1, $0)), abs(date_sub('minute', $1, $0)) % 60)"
)
_frozen = contextvars.ContextVar[float]("now")
_YEARS_1_TO_9999 = "-62135596800 AND 253402300799"


def time_literal(written: str, type_: Type) -> Expr:
    """A constant such as `2026-01-02 03:04:05`, perhaps with an offset or a zone's name."""
    spelt, zone = re.fullmatch(r"(?s)(.*?)(?: ([A-Za-z].*))?", written.strip()).groups()  # type: ignore[union-attr]
    try:
        moment = datetime.fromisoformat(re.sub(r" (?=[+-])", "", spelt))
    except ValueError:
        raise StatementError(f"Cannot read '{written[:60]}' as a {type_}. Write it as 2026-01-02 03:04:05.") from None
    if type_ == DATE:
        return Literal(moment.date().isoformat(), type=DATE)
    shown_in = _checked_zone(zone) if zone else _checked_zone(moment.isoformat()[-6:]) if moment.tzinfo else ""
    moment = moment if moment.tzinfo else moment.replace(tzinfo=zoneinfo.ZoneInfo(zone) if zone else UTC)
    return Literal(moment.astimezone(UTC).replace(tzinfo=None).isoformat(), type=Type("timestamp", zone=shown_in))


def interval(amount: Expr, unit: str) -> Expr:
    size, type_ = _INTERVALS[unit]
    template = Template(f"($0 * {size})", raises=not isinstance(amount, Literal))
    return Call("interval", (amount, text(unit)), template, type=type_)


def checked_unit(written: str) -> str:
    unit = written.lower().removesuffix("s")
    if unit not in _INTERVALS:
        raise StatementError(
            f"Unknown unit {written}.{did_you_mean(unit, _INTERVALS)} The units are {', '.join(_INTERVALS)}."
        )
    return unit


def as_time(value: Expr) -> Expr:
    """A timestamp from a date, from text, or from Unix seconds."""
    return call("a time function", value)


def in_zone(value: Expr, zone: str) -> Expr:
    if value.type.name != "timestamp":
        value = as_time(value)
    template = Template("$0", properties=Property.SAME)
    return Call("at time zone", (value, text(zone)), template, type=Type("timestamp", zone=_checked_zone(zone)))


def wall_clock(value: Expr) -> Expr:
    """What the clock shows in the timestamp's zone, as a time in UTC."""
    return _shifted(value, value.type.zone, to_local=True)


def from_wall_clock(value: Expr, zone: str) -> Expr:
    return _shifted(value, _checked_zone(zone), to_local=False)


def time_arithmetic(operator: str, left: Expr, right: Expr) -> Expr:
    if left.type == right.type in _DUCKDB_INTERVALS:
        return Call(operator, (left, right), Template(f"($0 {operator} $1)", raises=True), type=left.type)
    if operator == "+" and left.type in _DUCKDB_INTERVALS:
        left, right = right, left
    if operator == "-" and _is_time(left) and _is_time(right):
        return Call("-", (as_time(left), as_time(right)), _DIFFERENCE, type=INTERVAL)
    if right.type not in _DUCKDB_INTERVALS:
        raise StatementError("Only an interval can be added to a time, and only an interval or a time taken from it.")
    if left.type in _DUCKDB_INTERVALS:
        raise StatementError("An interval of months or years has no fixed length. Add each interval to the time.")
    sql = f"($0 {operator} {_DUCKDB_INTERVALS[right.type]})"
    unit = right.args[1] if isinstance(right, Call) and right.name == "interval" else None
    is_calendar = right.type == MONTHS or (isinstance(unit, Literal) and unit.value not in _CLOCK_UNITS)
    is_even = isinstance(unit, Literal) and unit.value in _EVEN_UNITS
    moves = Property.RISES if is_even else Property.NONE
    if left.type == DATE and is_calendar:
        template = Template(f"CAST({sql} AS $T)", raises=True, properties=moves)
        return Call(operator, (left, right), template, type=left.type)
    left = as_time(left)
    start = wall_clock(left) if is_calendar else left
    moved = Call(operator, (start, right), Template(sql, raises=True, properties=moves), type=start.type)
    return _shifted(moved, left.type.zone, to_local=False) if is_calendar else moved


def seconds_added(moved: Call) -> float | None:
    """How far the call moves its first argument, a timestamp, if it adds or subtracts a constant and even interval."""
    match moved.args:
        case (start, step) if start.type.name == "timestamp" and (length := milliseconds_in(step)) is not None:
            signs = [sign for name, sign in (("+", 1), ("-", -1)) if moved == time_arithmetic(name, start, step)]
            return signs[0] * length / 1000 if signs else None
    return None


def units_a_second(difference: Call) -> float | None:
    """If the call counts the whole units between two timestamps, how much it gains as the second moves on a second."""
    match difference.args:
        case (Literal(str(unit)) as written, start, end) if unit in _EVEN_UNITS:
            if start.type.name == end.type.name == "timestamp" and difference == _diff(written, start, end):
                return 1000 / _INTERVALS[unit][0]
        case _ if difference.template == _DIFFERENCE:
            return -1000
    return None


def milliseconds_in(value: Expr) -> int | None:
    """The length of a constant and even interval."""
    match value:
        case Call(args=(Literal(int(amount)) as written, Literal(str(unit)))) if unit in _EVEN_UNITS:
            return amount * _INTERVALS[unit][0] if value == interval(written, unit) else None
    return None


def _is_time(value: Expr) -> bool:
    is_event_time = isinstance(value, Field) and value.form == Form.TIME
    return is_event_time or value.type.name in ("timestamp", "date", "uncast")


def _checked_zone(zone: str) -> str:
    if zone.upper() in ("UTC", "Z", "GMT", "+00:00"):
        return ""
    if not _OFFSET.fullmatch(zone):
        try:
            zoneinfo.ZoneInfo(zone)
        except (ValueError, KeyError, OSError):
            hint = did_you_mean(zone, zoneinfo.available_timezones()) or " Write it as Europe/Paris or +02:00."
            raise StatementError(f"Unknown time zone {zone[:60]}.{hint}") from None
    return zone


def _offset_minutes(zone: str) -> int | None:
    offset = _OFFSET.fullmatch(zone or "+00:00")
    return int(f"{offset[1]}{int(offset[2]) * 60 + int(offset[3])}") if offset else None


def _shifted(value: Expr, zone: str, to_local: bool) -> Expr:
    if not zone:
        return value
    if (minutes := _offset_minutes(zone)) is not None:
        sql = f"($0 + to_minutes({minutes if to_local else -minutes}))"
    else:
        sql = "timezone($1, timezone('UTC', $0))" if to_local else "timezone('UTC', timezone($1, $0))"
    template = Template(sql, properties=Property.SHIFTS if minutes is None else Property.RISES)
    return Call("$shift", (value, text(zone)), template, type=Type("timestamp", zone="" if to_local else zone))


def _on_times(function: Function, signature: str, build: Callable[..., Expr]) -> Function:
    """Declares `signature`, and the same with Unix seconds in place of each timestamp."""
    wanted = [parameter.strip() == "timestamp" for parameter in signature.split("->")[0].split(",")]

    def from_any(*args: Expr) -> Expr:
        return build(*(as_time(arg) if is_time else arg for arg, is_time in zip(args, wanted, strict=True)))

    function.rule(signature, build)
    return function.rule(signature.replace("timestamp", "any"), from_any) if any(wanted) else function


def _trunc(unit: Expr, value: Expr) -> Expr:
    name = checked_unit(constant(unit, "The unit"))
    local = wall_clock(value)
    template = Template("CAST(date_trunc($0, $1) AS $T)", properties=Property.RISES_WITH_SECOND)
    cut = Call("date_trunc", (text(name), local), template, type=local.type)
    if value.type.zone and name in _CLOCK_UNITS:
        # The hour that repeats when clocks go back must stay two hours.
        template = Template("($0 - ($1 - $2))", properties=Property.WITHIN_HOUR)
        return Call("$less", (value, local, cut), template, type=value.type)
    return _shifted(cut, value.type.zone, to_local=False)


def _add(unit: Expr, amount: Expr, value: Expr) -> Expr:
    return time_arithmetic("+", value, interval(amount, checked_unit(constant(unit, "The unit"))))


def _diff(unit: Expr, start: Expr, end: Expr) -> Expr:
    name = checked_unit(constant(unit, "The unit"))
    zone = "" if name in _CLOCK_UNITS else start.type.zone
    args = (text(name), _shifted(start, zone, to_local=True), _shifted(end, zone, to_local=True))
    moves = Property.FALLS_WITH_SECOND | Property.RISES_WITH_THIRD if name in _EVEN_UNITS else Property.NONE
    return Call("date_diff", args, Template("date_sub($0, $1, $2)", properties=moves), type=BIGINT)


def formatted(value: Expr, strftime: str) -> Expr:
    """The time as text. `%z` is the zone's offset at that time, and `%:z` the same with a colon."""

    def with_offsets(value: Expr) -> Expr:
        local = wall_clock(value)
        parts: list[Expr] = []
        for piece in re.findall(r"(?s)%:?z|(?:%[^:z]|[^%])+", strftime):
            sql = _OFFSET_TEXT.format(":" if piece == "%:z" else "") if piece in ("%z", "%:z") else "strftime($0, $1)"
            template = Template(sql, properties=Property.RISES if SORTABLE_FORMAT.fullmatch(piece) else Property.NONE)
            parts.append(
                Call("date_format", (local, value if "printf" in sql else text(piece)), template, type=VARCHAR)
            )
        if not parts:
            return Call("date_format", (value,), Template("CASE WHEN $0 IS NOT NULL THEN '' END"), type=VARCHAR)
        return parts[0] if len(parts) == 1 else call("concat", *parts)

    return once(value, with_offsets) if "z" in strftime else with_offsets(value)


def _format(translate: Callable[[str], str], value: Expr, written: Expr) -> Expr:
    return formatted(value, translate(constant(written, "The time format")))


def _parse(translate: Callable[[str], str], value: Expr, written: Expr) -> Expr:
    return parsed_time(value, translate(constant(written, "The time format")), written)


def parsed_time(value: Expr, strptime: str, written: Expr) -> Expr:
    # DuckDB's missing year is 1900, and Trino's 1970. The prefix also keeps out DuckDB's words, such as `epoch`.
    prefix, lead = ("", "") if re.search("%[YyG]", strptime) else ("1970", "%Y")
    strptime = strptime.replace("%:z", "%z")
    # DuckDB reads neither Z as an offset nor more than six digits of a fraction.
    tidied = r"regexp_replace($0, '([.,]\d{6})\d{1,3}', '\1')" if "%f" in strptime else "$0"
    tidied = f"regexp_replace({tidied}, 'Z$', '+0000')" if strptime.endswith("%z") else tidied
    parsed = f"try_strptime('{prefix}|' || {tidied}, $2)"
    sql = f"timezone('UTC', {parsed})" if "%z" in strptime.replace("%%", "").lower() else parsed
    message = "'Cannot read ''' || left($0, 200) || ''' as ' || $1 || '. Use try(…) to get NULL instead.'"
    return Call(
        "date_parse", (value, written, text(f"{lead}|{strptime}")), Template(sql, message=message), type=TIMESTAMP
    )


def _part(part: str, value: Expr) -> Expr:
    template = Template(f"{part}($0)", properties=Property.RISES if part == "year" else Property.NONE)
    return Call(part, (wall_clock(value),), template, type=BIGINT)


def _date(value: Expr) -> Expr:
    return Call("date", (wall_clock(value),), Template("CAST($0 AS DATE)", properties=Property.RISES), type=DATE)


@contextlib.contextmanager
def frozen_at(seconds: float) -> Iterator[None]:
    """Fixes what `now()` is in the statements compiled meanwhile."""
    token = _frozen.set(seconds)
    try:
        yield
    finally:
        _frozen.reset(token)


def _now() -> Expr:
    moment = datetime(1970, 1, 1) + timedelta(milliseconds=int(1000 * _frozen.get(time.time())))
    return Literal(moment.isoformat(), type=TIMESTAMP)


def _iso(value: Expr) -> Expr:
    if value.type == DATE:
        return convert(convert(value, types.UNCAST), VARCHAR)
    return formatted(value, "%Y-%m-%dT%H:%M:%S.%g" + ("%:z" if value.type.zone else "Z"))


(
    define("from_unixtime", "Unix seconds as a timestamp, in UTC or in a zone.")
    .sql(
        "double -> timestamp",
        "make_timestamp(CAST(floor($0 * 1000 + 0.5) AS BIGINT) * 1000)",
        fails_if=f"$0 NOT BETWEEN {_YEARS_1_TO_9999}",
        message="'The time ' || $0 || ' is outside the years 1 to 9999. If it is in milliseconds, divide it by 1000.'",
        properties=Property.RISES | Property.SAME_MOMENT,
    )
    .rule(
        "double, varchar -> timestamp",
        lambda seconds, zone: in_zone(call("from_unixtime", seconds), constant(zone, "The zone")),
    )
)
(
    define("a time function")
    .rule("timestamp -> timestamp", lambda value: value)
    .rule("uncast -> timestamp", lambda value: convert(value, TIMESTAMP))
    .rule("varchar -> timestamp", lambda value: convert(convert(value, types.UNCAST), TIMESTAMP))
    .rule("double -> timestamp", lambda seconds: call("from_unixtime", seconds))
)
define("to_unixtime", "A timestamp as Unix seconds.").sql("timestamp -> double", "epoch($0)", properties=Property.RISES)
define("from_iso8601_timestamp", "An ISO 8601 time as a timestamp in UTC.").sql(
    "varchar -> timestamp",
    "logscan_time($0, true)",
    message="'Cannot read ''' || left($0, 200) || ''' as an ISO 8601 time. Use try(…) to get NULL instead.'",
)
define("from_iso8601_timestamp_nanos", "The same. A timestamp holds no more than microseconds.").rule(
    "varchar -> timestamp", lambda value: call("from_iso8601_timestamp", value)
)
_on_times(
    define("with_timezone", "The time at which a zone's clocks show this one."),
    "timestamp, varchar -> timestamp",
    lambda value, zone: from_wall_clock(wall_clock(value), constant(zone, "The zone")),
)
define("from_iso8601_date", "An ISO 8601 date, such as `2026-03-04`.").rule(
    "varchar -> date", lambda value: _date(call("from_iso8601_timestamp", value))
)
_on_times(
    define("at_timezone", "The time as it is shown in a zone, as with `at time zone`."),
    "timestamp, varchar -> timestamp",
    lambda value, zone: in_zone(value, constant(zone, "The zone")),
)
_on_times(
    define("last_day_of_month", "The date on which the time's month ends."),
    "timestamp -> date",
    lambda value: Call("last_day_of_month", (wall_clock(value),), Template("last_day($0)"), type=DATE),
)
_on_times(
    define("millisecond", "The millisecond of the second."),
    "timestamp -> bigint",
    lambda value: Call("millisecond", (value,), Template("(millisecond($0) % 1000)"), type=BIGINT),
)
_on_times(define("to_iso8601", "A timestamp in ISO 8601."), "timestamp -> varchar", _iso).rule("date -> varchar", _iso)
define("now", "When the statement was compiled.").alias("current_timestamp", "localtimestamp").rule(
    " -> timestamp", _now
)
define("current_date", "Today's date in UTC.").rule(" -> date", lambda: _date(_now()))
_on_times(define("date", "The date of a time."), "timestamp -> date", _date)
_on_times(
    define("date_trunc", "The start of the second, minute, hour, day, week (Monday), month, quarter or year."),
    "varchar, timestamp -> timestamp",
    _trunc,
).rule("varchar, date -> date", _trunc)
_on_times(define("date_add", "Adds so many of a unit."), "varchar, bigint, timestamp -> timestamp", _add).rule(
    "varchar, bigint, date -> date", _add
)
_on_times(
    define("date_diff", "The whole units from the first time to the second."),
    "varchar, timestamp, timestamp -> bigint",
    _diff,
)
for _formatter, _parser, _translate, _style in (
    ("date_format", "date_parse", time_formats.from_mysql, "MySQL's style: `%Y-%m-%d %H:%i:%s`"),
    ("format_datetime", "parse_datetime", time_formats.from_joda, "Joda's style: `yyyy-MM-dd HH:mm:ss`"),
):
    _on_times(
        define(_formatter, f"A time as text, by a format in {_style}."),
        "timestamp, varchar -> varchar",
        partial(_format, _translate),
    )
    define(_parser, f"Text as a timestamp, by a format in {_style}.").rule(
        "varchar, varchar -> timestamp", partial(_parse, _translate)
    )
for _name, _duckdb_name, _summary, _aliases in (
    ("year", "year", "The year.", ()),
    ("quarter", "quarter", "The quarter, from 1.", ()),
    ("month", "month", "The month, from 1.", ()),
    ("week", "week", "The ISO week.", ("week_of_year",)),
    ("day", "day", "The day of the month.", ("day_of_month",)),
    ("day_of_week", "isodow", "From 1 for Monday to 7.", ("dow",)),
    ("day_of_year", "dayofyear", "From 1.", ("doy",)),
    ("hour", "hour", "The hour.", ()),
    ("minute", "minute", "The minute.", ()),
    ("second", "second", "The second.", ()),
):
    _on_times(define(_name, _summary).alias(*_aliases), "timestamp -> bigint", partial(_part, _duckdb_name))
