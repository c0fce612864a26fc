"""The options that commands share."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from logscan.cli import shell

F = TypeVar("F", bound=Callable[..., Any])

TERMINAL_ROWS = 100


def field_option(flag: str, metavar: str, help: str) -> Callable[[F], F]:
    """An option for one field. A second is refused, since whoever repeats it expects both to count."""

    def only(_: click.Context, __: click.Parameter, names: Sequence[str]) -> str | None:
        if len(names) > 1:
            cure = "For several, join them in the statement, as in `* | extend both = concat(a, ' ', b)`."
            raise click.UsageError(f"{flag} takes one field. {cure}")
        return names[0] if names else None

    return click.option(flag, metavar=metavar, help=help, multiple=True, callback=only)


REPEATS = (
    click.option(
        "--repeats",
        type=click.Choice(["take", "skip"]),
        help="For objects that may repeat events taken before: take them whole, or only what is added to them later.",
    ),
)
PAGE = (
    click.option("--offset", type=click.IntRange(min=0), default=0, metavar="N", help="Skip this many rows."),
    click.option(
        "--lines",
        type=click.IntRange(min=0),
        metavar="N",
        help=f"Stop after this many rows.  [default: {TERMINAL_ROWS} on a terminal, else all]",
    ),
    click.option("--by-time", is_flag=True, help="Take events oldest first, across all objects and sources."),
    click.option("--reverse", is_flag=True, help="Take events newest first."),
    click.option("-C", "--context", type=int, metavar="N", help="Show N events around each hit. --lines counts hits."),
    click.option("-B", "--before", type=int, metavar="N", help="Show N events before each hit."),
    click.option("-A", "--after", type=int, metavar="N", help="Show N events after each hit."),
)
FOLLOW = (
    click.option("-f", "--follow", is_flag=True, help="After what is there, go on with new events as they arrive."),
    click.option(
        "--tail",
        type=click.IntRange(min=0),
        metavar="N",
        help=f"Follow from the last N rows that are there.  [default: {TERMINAL_ROWS} on a terminal, else all]",
    ),
    click.option("--poll", metavar="TIME", help="How often to look for more, as in 30s.  [default: 0.25, or 2s on S3]"),
)
RANGE = (
    click.option(
        "--from",
        "--since",
        "start",
        metavar="TIME",
        help="The first time: 2026-01-02T03:04Z, today, 14:10, -2h or Unix seconds.",
    ),
    click.option(
        "--to", "--until", "end", metavar="TIME", help="The time before which to stop, or +5m after the first."
    ),
)
READING = (
    click.option("--tz", metavar="ZONE", help="The zone of times that state none.  [default: UTC]"),
    click.option("--time-field", metavar="NAME", help="The field with an event's time.  [default: the usual names]"),
    click.option("--time-format", metavar="FORMAT", help="How that time is spelt, as for strptime."),
    click.option(
        "--slack",
        metavar="WIDTH",
        help="How far an event may be from its {yyyy}/{mm}/{dd} folder.  [default: filed 24h late, or 2h early]",
    ),
    click.option(
        "--format",
        metavar="NAME",
        shell_complete=shell.format_names,
        help="Read every object as this: csv, text and so on, or a layout's .toml file.  [default: detect]",
    ),
    click.option("--encoding", metavar="NAME", help="The encoding of text, such as gbk or cp1252.  [default: UTF-8]"),
    click.option(
        "--exclude", metavar="GLOB", multiple=True, help="Skip the files or folders of this name. Repeatable."
    ),
)


def _parameters(context: click.Context, option: click.Parameter, pairs: Sequence[str]) -> dict[str, Any] | None:
    if not pairs:
        return None
    from logscan.language.given import Uncast

    values: dict[str, list[Uncast]] = {}
    for name, equals, value in (pair.partition("=") for pair in pairs):
        if not equals:
            raise click.BadParameter("Write NAME=VALUE.")
        values.setdefault(name, []).append(Uncast(value))
    return {name: each[0] if len(each) == 1 else each for name, each in values.items()}


def output_option(*formats: str) -> Callable[[F], F]:
    description = "The format of the rows.  [default: table on a terminal, else jsonl]"
    return click.option("-o", "--output", type=click.Choice(formats, case_sensitive=False), help=description)


def _tables(_: click.Context, __: click.Parameter, pairs: Sequence[str]) -> dict[str, list[str]] | None:
    """A name that is given again has several sources."""
    tables: dict[str, list[str]] = {}
    for pair in pairs:
        name, _sign, source = pair.partition("=")
        if not (name and source):
            raise click.BadParameter(f"Write NAME=SOURCE, as in users=users.csv, not {pair!r}.")
        tables.setdefault(name.lower(), []).append(source)
    return tables or None


OUTPUT = (output_option("table", "jsonl", "csv", "raw", "markdown", "parquet"),)
IN_REGION = (
    click.option("--in-region", is_flag=True, help="This machine is in the bucket's region, so transfer is free."),
)
PRICES = (
    click.option("--prices", metavar="LIST", help="A price list's name or file.  [default: s3 on AWS, else free]"),
    *IN_REGION,
)
MAX_COST = (
    click.option("--max-cost", metavar="AMOUNT", help="Ask or stop before spending more, or none.  [default: $5]"),
)
LIMITS = (
    *MAX_COST,
    click.option("--max-scan", metavar="SIZE", help="Scan no more raw bytes than this, as in 10GB, or none."),
)
THREADS = (
    click.option(
        "--threads", type=click.IntRange(min=1), metavar="N", help="Reader threads.  [default: one for each core]"
    ),
)
_RUNNING = (
    click.option(
        "--report",
        type=click.Path(dir_okay=False, writable=True, path_type=Path),
        help="Write the full report to this file, as JSON.",
    ),
    *THREADS,
)
S3 = (
    click.option("--endpoint-url", metavar="URL", help="An S3 endpoint, such as MinIO's."),
    click.option(
        "--addressing-style",
        type=click.Choice(["virtual", "path"], case_sensitive=False),
        help="Name the bucket in the endpoint's host, as OSS needs, or in its path.",
    ),
    click.option("--profile", metavar="NAME", help="An AWS profile."),
    click.option("--no-sign-request", is_flag=True, help="Use no credentials, for a public bucket."),
    click.option("--requester-pays", is_flag=True, help="Accept the charges of a requester-pays bucket."),
)
SHORTCUTS = (
    click.option("--no-cache", "cache", flag_value=False, default=True, help="Neither read nor write the caches."),
    click.option("--no-index", "index", flag_value=False, default=True, help="Scan, even where there is an index."),
    click.option("--index-location", metavar="URL", help="Use the index that was built with this --location."),
)
COMMAND = (*READING, *OUTPUT, *PRICES, *MAX_COST, *_RUNNING, *S3)
_LANGUAGE = (
    click.option(
        "--dialect",
        type=click.Choice(["sls", "athena", "splunk"], case_sensitive=False),
        help="sls, which takes SQL too; athena, for SQL with Athena's names and numbers; or splunk.  [default: sls]",
    ),
    click.option("--lookups", metavar="FOLDER", help="Where Splunk's lookup finds CSV files.  [default: .]"),
    click.option(
        "--terms",
        metavar="FILE",
        multiple=True,
        callback=lambda _, __, paths: list(map(Path, paths)) if len(paths) > 1 else next(iter(paths), None),
        help="Keep the events that have any of these terms, one on each line. - is standard input. Repeatable.",
    ),
    click.option(
        "--param",
        "params",
        metavar="NAME=VALUE",
        multiple=True,
        callback=_parameters,
        help="The value of $NAME in the statement. Repeat a name for a list.",
    ),
    click.option(
        "--table",
        "tables",
        metavar="NAME=SOURCE",
        multiple=True,
        callback=_tables,
        help="Name a source as a table, for joins, lookups and Splunk's index=. Repeatable.",
    ),
)
QUERY = (*_LANGUAGE, *RANGE, *READING, *OUTPUT, *SHORTCUTS, *PRICES, *S3)
CLUSTER = (click.option("--scheduler", metavar="ADDRESS", help="Read on this Dask cluster, as in tcp://host:8786."),)
SCAN = (*QUERY, *LIMITS, *_RUNNING, *CLUSTER)


def with_options(*groups: Sequence[Callable[[Any], Any]]) -> Callable[[F], F]:
    """A decorator that gives a command these groups of options, in this order."""
    options = list(itertools.chain(*groups))
    return lambda command: functools.reduce(lambda decorated, option: option(decorated), reversed(options), command)
