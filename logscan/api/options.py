"""The keywords that the API takes, and their checked form. docs/python.md describes each."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypedDict

from logscan.common.errors import UsageError, did_you_mean
from logscan.common.sizes import bytes_in
from logscan.common.times import Moment, Period, duration_seconds, period_between, zone_named
from logscan.common.tuning import Tuning
from logscan.engine.budget import Limits
from logscan.prices.money import limit_in
from logscan.prices.price_list import price_list
from logscan.prices.tariff import Tariff
from logscan.scanner.encoding import checked_encoding
from logscan.scanner.event_time import check_time_format
from logscan.scanner.formats import resolved_format
from logscan.storage.options import ReadOptions

OneOrMore = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
"""A source, or a list of them."""


class S3Options(TypedDict, total=False):
    endpoint_url: str | None
    addressing_style: str | None
    profile: str | None
    no_sign_request: bool
    requester_pays: bool


class ConnectOptions(S3Options, total=False):
    threads: int | None
    scheduler: Any
    affinity: bool
    storage_options: Mapping[str, Any] | None
    tuning: Tuning


class _PriceOptions(TypedDict, total=False):
    prices: str | os.PathLike[str] | None
    in_region: bool
    max_cost: str | int | float | Decimal | None


CONTEXT_OPTIONS = ("context", "before", "after")
MAX_CONTEXT = 1000

READING_OPTIONS = ("format", "encoding", "tz", "time_field", "time_format", "exclude", "slack")
"""The options that say which of its objects are logs, and how to read them."""


class SourceOptions(_PriceOptions, total=False):
    tz: str | None
    time_field: str | None
    time_format: str | None
    format: str | os.PathLike[str] | None
    encoding: str | None
    exclude: str | Sequence[str]
    slack: str | int | None
    cache: bool
    index_location: str | None


class SpendingOptions(_PriceOptions, total=False):
    confirm: Callable[[str], bool] | None


class StoreOptions(S3Options, SourceOptions, total=False):
    max_scan: str | int | None


class CommandOptions(SourceOptions, SpendingOptions, total=False):
    allow_partial: bool


class IngestOptions(CommandOptions, total=False):
    state: str | os.PathLike[str] | None
    repeats: str | None


class RangeOptions(CommandOptions, total=False):
    start: Moment | None
    end: Moment | None


class ScanOptions(RangeOptions, total=False):
    offset: int
    lines: int | None
    reverse: bool
    by_time: bool
    tables: Mapping[str, OneOrMore] | None
    index: bool
    dialect: str | None
    lookups: str | os.PathLike[str] | None
    max_scan: str | int | None
    context: int | None
    before: int | None
    after: int | None
    follow: bool
    tail: int | None
    poll: str | float | None
    notify: Callable[[str], object] | None
    system_fields: bool
    text_fields: bool
    terms: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None
    params: Mapping[str, Any] | None
    headings: bool


class AllOptions(ConnectOptions, ScanOptions):
    pass


class AllCommandOptions(ConnectOptions, CommandOptions):
    pass


class AllRangeOptions(ConnectOptions, RangeOptions):
    pass


class AllIngestOptions(ConnectOptions, IngestOptions):
    pass


@dataclass(frozen=True)
class Settings:
    period: Period
    offset: int
    lines: int | None
    reverse: bool
    reading: ReadOptions
    allow_partial: bool
    index_location: str | None
    tariff: Tariff
    limits: Limits

    @staticmethod
    def of(options: Mapping[str, Any]) -> Settings:
        zone, lines, time_format = zone_named(options.get("tz")), options.get("lines"), options.get("time_format")
        if time_format is not None:
            check_time_format(time_format)
        format, exclude, slack = options.get("format"), options.get("exclude", ()), options.get("slack")
        # A job brings its layouts with it, since a worker has no such files.
        if (layouts := options.get("layouts")) is None:
            format, layouts = resolved_format(format)
        reading = ReadOptions(
            options.get("time_field"),
            time_format,
            options.get("tz"),
            format and format.lower(),
            (exclude,) if isinstance(exclude, str) else tuple(exclude),
            encoding=None if options.get("encoding") is None else checked_encoding(options["encoding"]),
            layouts=layouts,
        )
        return Settings(
            period=period_between(options.get("start"), options.get("end"), zone),
            offset=checked("offset", options.get("offset", 0)),
            lines=None if lines is None else checked("lines", lines),
            reverse=options.get("reverse", False),
            reading=reading if slack is None else reading._replace(slack=duration_seconds(slack, "the slack")),
            allow_partial=options.get("allow_partial", False),
            index_location=os.fspath(options.get("index_location") or "") or None,
            tariff=tariff_of(options),
            limits=_limits_of(options),
        )


def tariff_of(options: Mapping[str, Any]) -> Tariff:
    prices = options.get("prices") or os.environ.get("LOGSCAN_PRICES")
    in_region = os.environ.get("LOGSCAN_IN_REGION", "").lower() in ("1", "true", "yes", "on")
    return Tariff(price_list(prices) if prices else None, options.get("in_region") or in_region)


def _limits_of(options: Mapping[str, Any]) -> Limits:
    scan, cost = options.get("max_scan", "none"), options.get("max_cost", os.environ.get("LOGSCAN_MAX_COST") or None)
    return Limits(
        None if str(scan).lower() == "none" else bytes_in(scan, "the scan limit"),
        None if cost is None else limit_in(cost),
        options.get("confirm"),
    )


def given(options: Mapping[str, Any], allowed: Collection[str]) -> dict[str, Any]:
    """The options, without those that only say "the default", which must not override a store's."""
    for name in options.keys() - set(allowed):
        raise UsageError(f"There is no option {name}.{did_you_mean(name, allowed)}")
    defaults = {
        "cache": True,
        "index": True,
        "no_sign_request": False,
        "requester_pays": False,
        "in_region": False,
        "exclude": (),
    }
    return {
        name: value
        for name, value in options.items()
        if value is not None and (name not in defaults or value != defaults[name])
    }


def reach_of(options: Mapping[str, Any]) -> tuple[int, int] | None:
    """How many events of context are wanted before each hit, and after. Either overrides `context`."""
    told = {name: checked(name, options[name], most=MAX_CONTEXT) for name in CONTEXT_OPTIONS if name in options}
    both = told.get("context", 0)
    return (told.get("before", both), told.get("after", both)) if told else None


def checked_repeats(repeats: object) -> str | None:
    from logscan.scanner.follow import REPEATS  # A query has no use for that package.

    if repeats is not None and repeats not in REPEATS:
        raise UsageError(f"repeats is {' or '.join(map(repr, REPEATS))}, not {repeats!r}.")
    return str(repeats) if repeats else None


def checked(name: str, value: int, least: int = 0, most: int = 10**18) -> int:
    if type(value) is not int or not least <= value <= most:
        raise UsageError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return value
