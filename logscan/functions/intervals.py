"""Intervals"""

from __future__ import annotations

from logscan.functions import times
from logscan.functions.aggregates import plain, total_of
from logscan.functions.table import declarer
from logscan.plan.expressions import Call, Expr, Template
from logscan.plan.types import BIGINT, DOUBLE, INTERVAL

define = declarer(__name__)

DURATION_TEXT = r"\s*[0-9]+(?:\.[0-9]+)?\s*(?:ns|us|ms|s|m|h|d)\s*"
"""A pattern for what parse_duration reads."""
_DURATION = r"'^\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*$'"
_MILLISECONDS = {"ns": 1e-6, "us": 1e-3, "ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_UNIT = " ".join(f"WHEN '{unit}' THEN {size:e}" for unit, size in _MILLISECONDS.items())
MILLISECONDS_OF_TEXT = (
    f"TRY_CAST(regexp_extract($0, {_DURATION}, 1) AS DOUBLE) * CASE regexp_extract($0, {_DURATION}, 2) {_UNIT} END"
)
_ROUNDED = "TRY_CAST(floor({} + 0.5) AS BIGINT)".format


def _milliseconds(value: Expr) -> Expr:
    return Call("to_milliseconds", (value,), Template("$0"), type=BIGINT)


def _sum(value: Expr) -> Expr:
    return Call("$interval", (total_of(_milliseconds(value)),), Template("$0"), type=INTERVAL)


def _mean(value: Expr) -> Expr:
    return Call("$interval", (plain("avg", DOUBLE, _milliseconds(value)),), Template(_ROUNDED("$0")), type=INTERVAL)


define("to_milliseconds", "An interval's milliseconds.").rule("interval -> bigint", _milliseconds)
define(
    "parse_duration", "Text such as `899ms` or `1.5 h` as an interval. The units are ns, us, ms, s, m, h and d."
).sql(
    "varchar -> interval",
    _ROUNDED(MILLISECONDS_OF_TEXT),
    message="'Cannot read ''' || left($0, 200) || ''' as a duration. Use try(…) to get NULL instead.'",
)
define("sum").rule("interval -> interval", _sum)
define("avg").rule("interval -> interval", _mean)
for _operator, _parameters in (("*", "interval, double"), ("*", "double, interval"), ("/", "interval, double")):
    define(_operator).sql(
        f"{_parameters} -> interval",
        f"CAST(trunc($0 {_operator} $1) AS BIGINT)",
        fails_if=f"NOT abs($0 {_operator} $1) < 2e0 ** 63",
        message="'The interval overflows, or is divided by zero.'",
    )
for _name, _part in (
    ("day", "// 86400000"),
    ("hour", "// 3600000 % 24"),
    ("minute", "// 60000 % 60"),
    ("second", "// 1000 % 60"),
    ("millisecond", "% 1000"),
):
    times.define(_name).sql("interval -> bigint", f"($0 {_part})")
