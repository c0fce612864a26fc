"""The options about time: a range, a zone, and where and how events state theirs."""

from __future__ import annotations

import bisect
import contextlib
import functools
import re
import time
import zoneinfo
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import NamedTuple

from logscan.common.errors import UsageError, did_you_mean

Moment = str | int | float | date | timedelta
"""A datetime is a date too."""

NANOS = 10**9

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_NANOS_IN = {
    unit: nanos
    for units, nanos in {
        "us usec microsecond": 1000,
        "ms msec millisecond": 10**6,
        "s sec second": NANOS,
        "m min minute": 60 * NANOS,
        "h hr hour": 3600 * NANOS,
        "d day": 86400 * NANOS,
        "w week": 604800 * NANOS,
        "M month": 2_629_800 * NANOS,
        "y yr year": 31_557_600 * NANOS,
    }.items()
    for unit in units.split()
}
"""journalctl's units. Its year is 365.25 days, and its month a twelfth of that."""
_AMOUNT = r"(\d{1,10}(?:\.\d{1,9})?|an?(?= )) *([A-Za-z]++) *"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TIME_OF_DAY = re.compile(
    r"(?:(today|yesterday)[ t]*)?(?:([01]?\d|2[0-3]|24(?=[:0]+$)):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)?"
)
_TWELVE_HOUR = re.compile(r"(?i)(?<![\d:./-])(0?[1-9]|1[0-2])((?::[0-5]\d){1,2})? ?([ap])m(?![a-z])")
_ZONE_AT_END = re.compile(r"(?i)(.*:\d\d(?:\.\d+)?) ?(UTC|GMT|Z|[+-]\d\d(?::?\d\d)?|[a-z]+/[\w/+-]+)")
_NO_UNIX_TIME = re.compile(r"(19|20)\d{6}(\d{4}|\d{6})?|\d{4}|(?!0$)\d\d?(\.\d\d)?")
"""Text such as 20260102, 2026 or 14.10 is a date or a time of day far more often than a Unix time."""
_WEEK = 7 * 86400
_LAST_ZONE_CHANGE = 4_102_444_800  # 2100
_LOCAL_ABBREVIATIONS = {
    "Asia/Baghdad": "AST",
    "Asia/Bahrain": "AST",
    "Asia/Dhaka": "BST",
    "Asia/Dubai": "GST",
    "Asia/Kuala_Lumpur": "MST",
    "Asia/Kuwait": "AST",
    "Asia/Muscat": "GST",
    "Asia/Qatar": "AST",
    "Asia/Riyadh": "AST",
    "Asia/Singapore": "SST",
    "Atlantic/South_Georgia": "GST",
}
"""Ambiguous abbreviations that are in use where the zone database has only a number."""


class Period(NamedTuple):
    """Nanoseconds since 1970. The start is included and the end is not."""

    start: int | None = None
    end: int | None = None

    def within(self, other: Period) -> Period:
        """The time that is in both. If there is none, it ends where it starts."""
        start = max((at for at in (self.start, other.start) if at is not None), default=None)
        end = min((at for at in (self.end, other.end) if at is not None), default=None)
        return Period(start, end if start is None or end is None else max(start, end))


ALL_TIME = Period()


def zone_named(name: str | None) -> tzinfo:
    if name is None or name.upper() in ("UTC", "Z"):
        return UTC
    if offset := re.fullmatch(r"([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", name):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    try:
        return zoneinfo.ZoneInfo(name)
    except (ValueError, KeyError, OSError):
        hint = did_you_mean(name, zoneinfo.available_timezones()) or " Write it as Europe/Paris or +02:00."
        raise UsageError(f"Unknown time zone {name[:60]}.{hint}") from None


def period_between(start: Moment | None, end: Moment | None, zone: tzinfo) -> Period:
    now = time.time_ns()
    (since, start_zone), (until, end_zone) = _respelt(start, zone), _respelt(end, zone)
    first = None if since is None else _start_at(since, start_zone, until, end_zone, now)
    period = Period(first, None if until is None else _end_at(until, first, end_zone, now))
    if period.start is not None and period.end is not None and period.start >= period.end:
        raise UsageError(f"The time range is empty: its start, {start}, is not before its end, {end}.")
    return period


def duration_seconds(written: str | int, role: str) -> int:
    """Reads a duration from `90s`, `5m`, `1h30m`, `2d`, `1w` or a number of seconds."""
    spelt = f"{written}s" if str(written).isdecimal() else str(written)
    if not re.fullmatch(r"(\d{1,10}[smhdw])+", spelt):
        raise UsageError(f"Cannot read {role}, {written!r}. Write it as 90s, 5m, 2h, 1d or 1w.")
    return sum(int(count) * _UNITS[unit] for count, unit in re.findall(r"(\d+)(.)", spelt))


@functools.lru_cache(maxsize=1024)
def zone_changes(zone: tzinfo) -> tuple[tuple[int, int], ...]:
    """The zone's offset from each local time onwards. A time that repeats or is skipped has the earlier offset."""

    def offset(local: int) -> int:
        return int((zone.utcoffset(datetime(1970, 1, 1) + timedelta(seconds=local)) or timedelta()).total_seconds())

    changes = [(0, offset(0))]
    for week in range(0, _LAST_ZONE_CHANGE if isinstance(zone, zoneinfo.ZoneInfo) else 0, _WEEK):
        if offset(week + _WEEK) != changes[-1][1]:
            change = week + bisect.bisect(range(week, week + _WEEK), False, key=lambda t: offset(t) != changes[-1][1])
            changes.append((change, offset(change)))
    return tuple(changes)


def region_changes(name: str) -> tuple[tuple[int, int], ...]:
    """The changes of a zone that a log names, or none if it is not known. The kernel calls this."""
    try:
        return zone_changes(zoneinfo.ZoneInfo(name))
    except (ValueError, KeyError, OSError):
        return ()


@functools.lru_cache(maxsize=16)
def zone_abbreviations(zone: tzinfo) -> dict[str, int]:
    """The abbreviations that the zone has used in this century, each with its latest offset."""
    moments = [datetime(year, month, 15, tzinfo=zone) for year in range(2000, 2038) for month in (1, 7)]
    offsets = {at.tzname() or "": int((at.utcoffset() or timedelta()).total_seconds()) for at in moments}
    if local := _LOCAL_ABBREVIATIONS.get(str(zone)):
        offsets[local] = zone_changes(zone)[-1][1]
    return offsets


def _respelt(moment: Moment | None, zone: tzinfo) -> tuple[Moment | None, tzinfo]:
    """The moment with an ISO date and a 24-hour clock, and the zone to read it in: its own, if ISO has no such."""
    if not isinstance(moment, str):
        return moment, zone
    written = re.sub(
        r"^(\d{4})/(\d\d?)/(\d\d?)\b", lambda day: "{}-{:0>2}-{:0>2}".format(*day.groups()), moment.strip()
    )
    written = _TWELVE_HOUR.sub(lambda at: f"{int(at[1]) % 12 + 12 * (at[3] in 'pP'):02}{at[2] or ':00'}", written)
    if (zoned := _ZONE_AT_END.fullmatch(written)) and ("/" in zoned[2] or _TIME_OF_DAY.fullmatch(zoned[1].lower())):
        return zoned[1], UTC if zoned[2].upper() == "GMT" else zone_named(zoned[2])
    return written, zone


def _start_at(start: Moment, zone: tzinfo, end: Moment | None, end_zone: tzinfo, now: int) -> int:
    """A time of day alone is the last such time that has come, or the last before an end that has a date."""
    if isinstance(start, timedelta):
        return now - _nanos_in(abs(start))
    if (ago := _span_in(written := str(start).strip())) is not None:
        return now - ago
    if _length_of(start) is not None:
        raise UsageError(
            f"The start cannot be {written}, which means so long after the start. For ago, write -{written[1:]}."
        )
    if (clock := _clock_in(start)) is None:
        return _nanos(start, zone, now)
    has_date = not (end is None or isinstance(end, timedelta) or re.match(r"\s*(now|[+-]|\d\d?:)", str(end)))
    latest = _nanos(end, end_zone, now) - 1 if end is not None and has_date else now
    same_day = _on_day(latest, 0, clock, zone)
    return same_day if same_day <= latest else _on_day(latest, -1, clock, zone)


def _end_at(end: Moment, start: int | None, zone: tzinfo, now: int) -> int:
    """A time of day alone is on the start's day, or on the next if it is earlier in the day than the start."""
    if (length := _length_of(end)) is not None:
        if start is None:
            raise UsageError(f"The end, {end}, is counted from the start, and there is none. Give --from too.")
        return start + length
    if (clock := _clock_in(end)) is None or start is None:
        return _nanos(end, zone, now)
    same_day = _on_day(start, 0, clock, zone)
    return same_day if same_day >= start else _on_day(start, 1, clock, zone)


def _length_of(moment: Moment) -> int | None:
    """The nanoseconds in `+5m`, or in a timedelta that is not negative."""
    if isinstance(moment, timedelta):
        return _nanos_in(moment) if moment >= timedelta() else None
    written = str(moment).strip()
    return _span_in(written[1:]) if written.startswith("+") else None


def _span_in(written: str) -> int | None:
    """The nanoseconds in `1h30m`, `2 days` or `1 hour 5min`."""
    if not re.fullmatch(f"(?:{_AMOUNT})+", written):
        return None
    total = 0
    for amount, unit in re.findall(_AMOUNT, written):
        # A capital M is a month, so one letter keeps its case.
        name = unit.lower().removesuffix("s") if len(unit) > 2 else unit
        if name not in _NANOS_IN:
            return None
        total += int(Decimal(1 if amount.isalpha() else amount) * _NANOS_IN[name])
    return total


def _clock_in(moment: Moment) -> int | None:
    """The nanoseconds after midnight, for a time of day with no day."""
    found = _TIME_OF_DAY.fullmatch(str(moment).strip()) if isinstance(moment, str) else None
    return _clock_of(found) if found and found[2] and not found[1] else None


def _clock_of(found: re.Match[str]) -> int:
    hours, minutes, seconds = (Decimal(part or 0) for part in found.groups()[1:])
    return int((hours * 3600 + minutes * 60 + seconds) * NANOS)


def _on_day(moment: int, days_later: int, clock: int, zone: tzinfo) -> int:
    """When the zone's clocks show this time, on the moment's day or another."""
    try:
        day = (EPOCH + timedelta(seconds=moment // NANOS)).astimezone(zone).date()
        shown = datetime(day.year, day.month, day.day) + timedelta(days_later, clock // NANOS)
    except OverflowError:
        raise UsageError("The time range is beyond the years 1 to 9999.") from None
    return _nanos_in(shown.replace(tzinfo=zone) - EPOCH) + clock % NANOS


def _nanos_in(length: timedelta) -> int:
    return length // timedelta(microseconds=1) * 1000


def _nanos(moment: Moment, zone: tzinfo, now: int) -> int:
    if isinstance(moment, timedelta):
        return now + _nanos_in(moment)
    if isinstance(moment, date):
        exact = moment if isinstance(moment, datetime) else datetime(moment.year, moment.month, moment.day)
        return _nanos_in(exact.replace(tzinfo=exact.tzinfo or zone) - EPOCH)
    written = str(moment).strip()
    if written and (clock := _TIME_OF_DAY.fullmatch(written.lower())):
        return _on_day(now, -1 if clock[1] == "yesterday" else 0, _clock_of(clock), zone)
    if written == "now":
        return now
    relative = re.fullmatch(r"(?i)(?:now)?-(.+)|(.+) ago", written)
    if relative and (ago := _span_in(relative[1] or relative[2])) is not None:
        return now - ago
    if re.fullmatch(r"\d{1,19}(\.\d+)?", written) and not (
        isinstance(moment, str) and _NO_UNIX_TIME.fullmatch(written)
    ):
        number = Decimal(written)
        return int(number * next(unit for unit in (NANOS, 10**6, 1000, 1) if number * unit < 10**20))
    in_iso = re.sub(r"(?i) ?(UTC|GMT)$", "Z", re.sub(r"(?<=\d[ T])(?=\d:)", "0", written))
    # Python would take any character after a date, even a digit, for the T.
    if not re.match(r"\d{9}", in_iso):
        with contextlib.suppress(ValueError):
            return _nanos(datetime.fromisoformat(in_iso), zone, now)
    raise UsageError(
        f"Cannot read the time {moment!r}. "
        "Write 2026-01-02, 2026-01-02T03:04:05Z, today, 14:10, Unix seconds, -2h or '2 days ago'."
    )


def iso_time(nanos: int) -> str:
    """Unix nanoseconds in ISO 8601, in UTC, with as many decimals as they need."""
    seconds, part = divmod(nanos, NANOS)
    whole = (EPOCH + timedelta(seconds=seconds)).replace(tzinfo=None).isoformat()
    return f"{whole}{f'.{part:09}'.rstrip('0').rstrip('.')}Z"
