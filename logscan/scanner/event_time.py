"""Tells the kernel where an event's time is, and which year a time without one is in."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache

from logscan.common.errors import UsageError
from logscan.common.times import NANOS, zone_abbreviations, zone_changes
from logscan.scanner import _kernel
from logscan.scanner.request import ScanRequest
from logscan.storage import LogObject
from logscan.storage.key_template import KeyTemplate

FIRST_RULES, RULES = 1, 2
"""The editions of the rules for times. Row blocks say which they were written by, and are read by the same.

Once a release has written an edition, any change to the times that the same events get needs a new one.
"""

_FIRST_NAMES = (
    "__time__ @timestamp timestamp time ts eventTime event_time requestReceivedTimestamp @t t.$date datetime "
    "time_iso8601 time_local asctime timeMillis __REALTIME_TIMESTAMP EdgeStartTimestamp TimeGenerated date"
).split()
_LATER_NAMES = (
    "_time @time time_stamp date_time log_time logtime logged_at occurred_at UtcTime TimeCreated CreationTime "
    "createdDateTime activityDateTime published published_at created_at createdAt created start_time "
    "event_date eventDate log_date"
).split()
USUAL_NAMES = _FIRST_NAMES + _LATER_NAMES
USUAL_SUFFIX = "timestamp"

_OTHER_MEANINGS = {
    "AST": "Asia/Riyadh",
    "BST": "Asia/Dhaka",
    "CST": "Asia/Shanghai",
    "GST": "Atlantic/South_Georgia",
    "IST": "Europe/Dublin",
    "SST": "Asia/Singapore",
}
"""An example for each abbreviation that kernel/formats/zones.h calls ambiguous."""

_DAY = 86400
_RESET_DATES_END = datetime(1981, 1, 1, tzinfo=UTC).timestamp()
"""A file dated before this has no real date: container images and archives date theirs 1970 or 1980."""
_REAL_DATES_END = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_DATE_IN_KEY = re.compile(
    r"((?:19|20)(?<!\d\d\d)\d\d)"  # A look behind that came first would be tried at every character.
    r"(?:[-/_.]|/month=)?(0[1-9]|1[0-2])(?:[-/_.]|/day=)?(0[1-9]|[12]\d|3[01])(?:\d\d){0,3}(?!\d)"
)


def check_time_format(pattern: str) -> None:
    for directive in re.findall(r"%.?", pattern):
        if directive[1:] not in list("YymbBdejaAHIMSfpzZFT%"):
            raise UsageError(f"The time format cannot use {directive}. It is strptime's, as in '%d.%m.%Y %H:%M:%S'.")
    if "%" not in pattern:
        raise UsageError("The time format is strptime's, as in '%d.%m.%Y %H:%M:%S'. Unix times need none.")


def check_named_dates(template: KeyTemplate) -> None:
    """A folder's field wins over an event's own, so one that passes for the time would replace every event's."""
    for date in template.named_dates:
        name = date.name.lower()
        if date.reads_as_time and (name in map(str.lower, USUAL_NAMES) or name.endswith(USUAL_SUFFIX)):
            raise UsageError(
                f"The source's date would be taken as each event's time, since it is called {date.name}. "
                "Give it another name, such as datehour."
            )


def time_spec(request: ScanRequest, rules: int) -> _kernel.TimeSpec:
    """The kernel's rules for a scan's times. A query with no use for times gets no names, and none is parsed."""
    field, pattern, zone = request.options.time_field, request.options.time_format, request.options.zone
    usual = _FIRST_NAMES if rules == FIRST_RULES else USUAL_NAMES
    names = [[(part, False) for part in name.split(".")] for name in ([field] if field else usual)]
    start, end = (None if bound is None else _kernel.Instant(*divmod(bound, NANOS)) for bound in request.period)
    if not request.needs_times:
        names = []
    spec = _kernel.TimeSpec(names, bool(field), pattern or "", zone_changes(zone), start, end)
    spec.abbreviations = zone_abbreviations(zone)
    spec.sure_names = len(_FIRST_NAMES)
    spec.has_first_rules = rules == FIRST_RULES
    if names and not field and not spec.has_first_rules:
        spec.suffix = USUAL_SUFFIX
    return spec


def notes_on_zones(doubtful: Mapping[str, int | None]) -> list[str]:
    """What to tell the user of the zones' names that the kernel was not sure of."""
    return [_note_on_zone(name, offset) for name, offset in doubtful.items()]


def _note_on_zone(name: str, offset: int | None) -> str:
    if name.endswith(" "):  # The kernel so marks one that may be a word.
        outcome = "so those times were not read" if offset is None else "and was read as a zone"
        return (
            f"{name.strip()} after a time may be a zone or the start of the message, {outcome}. "
            "If it is a zone, give its region as --tz. If not, give --time-format for the part before it."
        )
    if offset is None:
        return (
            f"The time zone {name} is not known, so times in it were not read. "
            "To read them, give --time-format for the part before it, and --tz for the zone."
        )
    return (
        f"The time zone {name} is ambiguous, and was read as {timezone(timedelta(seconds=offset))}. "
        f"For another meaning, give --tz a region that uses {name}, as in --tz {_OTHER_MEANINGS[name.upper()]}."
    )


def is_real_date(seconds: float) -> bool:
    return _RESET_DATES_END <= seconds < _REAL_DATES_END


@lru_cache(maxsize=256)
def _half_a_year_after(year: str, month: str, day: str) -> int:
    return int(datetime(int(year), int(month), 1, tzinfo=UTC).timestamp()) + (int(day) + 182) * _DAY


def latest_time(log_object: LogObject) -> int:
    """The bound on an object's times: one with no year gets the latest year that does not put it after this.

    That is the year nearest to a date in the key, or else the last before the object was written. Only an object with
    no stamp has no date, so the clock is never part of the key of a cache or an index.
    """
    if dates := _DATE_IN_KEY.findall(log_object.key):
        return _half_a_year_after(*dates[-1])
    written = time.time() if log_object.modified is None else log_object.modified
    if not is_real_date(written) and log_object.changed:
        written = log_object.changed
    return int(written) + 2 * _DAY
