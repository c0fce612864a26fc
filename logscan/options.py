"""The keywords that the API takes, and their checked form. docs/python.md describes each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from logscan.errors import UsageError, did_you_mean
from logscan.plan.nodes import Period
from logscan.scanner.event_time import check_time_format
from logscan.scanner.formats import check_format_name
from logscan.scanner.request import ReadOptions
from logscan.times import Moment, duration_seconds, period_between, zone_named


class ConnectOptions(TypedDict, total=False):
    threads: int | None
    storage_options: Mapping[str, Any] | None
    endpoint_url: str | None
    profile: str | None
    no_sign_request: bool
    requester_pays: bool


class ScanOptions(TypedDict, total=False):
    start: Moment | None
    end: Moment | None
    offset: int
    lines: int | None
    reverse: bool
    tz: str | None
    time_field: str | None
    time_format: str | None
    format: str | None
    exclude: str | Sequence[str]
    slack: str | int | None
    allow_partial: bool


class AllOptions(ConnectOptions, ScanOptions):
    pass


@dataclass(frozen=True)
class Settings:
    period: Period
    offset: int
    lines: int | None
    reverse: bool
    reading: ReadOptions
    allow_partial: bool

    @staticmethod
    def of(options: ScanOptions) -> Settings:
        for name in options.keys() - ScanOptions.__optional_keys__:
            raise UsageError(f"There is no option {name}.{did_you_mean(name, ScanOptions.__optional_keys__)}")
        zone, lines, time_format = zone_named(options.get("tz")), options.get("lines"), options.get("time_format")
        if time_format is not None:
            check_time_format(time_format)
        format, exclude, slack = options.get("format"), options.get("exclude", ()), options.get("slack")
        if format is not None:
            check_format_name(format := format.lower())
        reading = ReadOptions(
            options.get("time_field"),
            time_format,
            zone,
            format,
            (exclude,) if isinstance(exclude, str) else tuple(exclude),
        )
        return Settings(
            period=period_between(options.get("start"), options.get("end"), zone),
            offset=checked("offset", options.get("offset", 0)),
            lines=None if lines is None else checked("lines", lines),
            reverse=options.get("reverse", False),
            reading=reading if slack is None else reading._replace(slack=duration_seconds(slack, "the slack")),
            allow_partial=options.get("allow_partial", False),
        )


def checked(name: str, value: int, least: int = 0, most: int = 10**18) -> int:
    if type(value) is not int or not least <= value <= most:
        raise UsageError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return value
