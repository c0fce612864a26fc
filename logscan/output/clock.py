"""Unix seconds as people read them."""

from __future__ import annotations

from datetime import timedelta, tzinfo

from logscan.common.times import EPOCH


def shown_time(seconds: float, zone: tzinfo, nanos: int | None = None) -> str:
    """A time that `--from` takes back, in the same zone. It has milliseconds if it is given nanoseconds."""
    try:
        moment = (EPOCH + timedelta(seconds=seconds)).astimezone(zone)
    except (OverflowError, ValueError):
        return str(seconds)
    if nanos is None and moment.microsecond:
        nanos = moment.microsecond * 1000
    whole = moment.replace(tzinfo=None).isoformat(" ", "seconds")
    return whole if nanos is None else f"{whole}.{nanos // 10**6:03}"
