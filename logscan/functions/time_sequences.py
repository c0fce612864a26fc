"""Sequences of dates and timestamps."""

from __future__ import annotations

from logscan.common.errors import StatementError
from logscan.functions import arrays
from logscan.functions.table import call, once
from logscan.plan.expressions import Call, Expr, Template, integer, text
from logscan.plan.types import BIGINT, DATE, INTERVAL, MONTHS
from logscan.schema_infer.conversion import each

_MICROSECONDS = Template("epoch_us($0)")
_DAY_TOWARDS = Template("CASE WHEN $1 < $0 THEN -86400000 ELSE 86400000 END")
_STEP_OF_TIMES = Template("(CAST($0 AS BIGINT) * 1000)", raises=True)
_STEP_OF_DATES = Template(
    "(CAST($0 AS BIGINT) * 1000)", "$0 % 86400000 <> 0", "'A sequence of dates needs a step of whole days.'"
)


def _sequence(start: Expr, stop: Expr, step: Expr | None = None) -> Expr:
    step = step or Call("$direction", (start, stop), _DAY_TOWARDS, type=INTERVAL)
    if step.type == MONTHS:
        return once(start, lambda start: _by_months(start, stop, step))
    if step.type != INTERVAL:
        raise StatementError("A sequence of times needs an interval as its step, such as interval '1' day.")
    ends = (Call("$microseconds", (end,), _MICROSECONDS, type=BIGINT) for end in (start, stop))
    stride = Call("$step", (step,), _STEP_OF_DATES if start.type == DATE else _STEP_OF_TIMES, type=BIGINT)
    as_time = Template("CAST(make_timestamp($0) AS $T)")
    return each(call("sequence", *ends, stride), lambda moment: Call("$time", (moment,), as_time, type=start.type))


def _by_months(start: Expr, stop: Expr, step: Expr) -> Expr:
    """Each is counted from the start, so that a short month does not move the later ones."""
    stride = Call("$months", (step,), Template("$0"), type=BIGINT)
    counts = call("sequence", integer(0), call("date_diff", text("month"), start, stop), stride)
    return each(counts, lambda count: call("date_add", text("month"), count, start))


(
    arrays.define("sequence")
    .rule("date, date -> array(date)", _sequence)
    .rule("date, date, any -> array(date)", _sequence)
    .rule("timestamp, timestamp, any -> array(timestamp)", _sequence)
)
