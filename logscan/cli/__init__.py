"""The `logscan` command. The engine is imported only when a command runs, so that `--help` is quick."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

import logscan
from logscan.cli.running import run

F = TypeVar("F", bound=Callable[..., Any])

TERMINAL_ROWS = 100

_PAGE_OPTIONS = (
    click.option("--offset", type=click.IntRange(min=0), default=0, metavar="N", help="Skip this many rows."),
    click.option(
        "--lines",
        type=click.IntRange(min=0),
        metavar="N",
        help=f"Stop after this many rows.  [default: {TERMINAL_ROWS} on a terminal, else all]",
    ),
    click.option("--reverse", is_flag=True, help="Take events newest first."),
)
_COMMON_OPTIONS = (
    click.option(
        "--from", "start", metavar="TIME", help="The first time: 2026-01-02, 2026-01-02T03:04Z, Unix seconds or -2h."
    ),
    click.option("--to", "end", metavar="TIME", help="The time before which to stop."),
    click.option("--tz", metavar="ZONE", help="The zone of times that state none.  [default: UTC]"),
    click.option("--time-field", metavar="NAME", help="The field with an event's time.  [default: the usual names]"),
    click.option("--time-format", metavar="FORMAT", help="How that time is spelt, as for strptime."),
    click.option(
        "--slack", metavar="WIDTH", help="How far an event may be from its {yyyy}/{mm}/{dd} folder.  [default: 2h]"
    ),
    click.option("--format", metavar="NAME", help="Read every object as this, such as csv or text.  [default: detect]"),
    click.option(
        "--exclude", metavar="GLOB", multiple=True, help="Skip the files or folders of this name. Repeatable."
    ),
    click.option(
        "-o",
        "--output",
        type=click.Choice(["table", "jsonl", "csv", "raw", "parquet"], case_sensitive=False),
        help="The format of the rows.  [default: table on a terminal, else jsonl]",
    ),
    click.option(
        "--report",
        type=click.Path(dir_okay=False, writable=True, path_type=Path),
        help="Write the full report to this file, as JSON.",
    ),
    click.option(
        "--threads", type=click.IntRange(min=1), metavar="N", help="Reader threads.  [default: one for each core]"
    ),
    click.option("--endpoint-url", metavar="URL", help="An S3 endpoint, such as MinIO's."),
    click.option("--profile", metavar="NAME", help="An AWS profile."),
    click.option("--no-sign-request", is_flag=True, help="Use no credentials, for a public bucket."),
    click.option("--requester-pays", is_flag=True, help="Accept the charges of a requester-pays bucket."),
)


def _with(options: Sequence[Callable[[Any], Any]]) -> Callable[[F], F]:
    return lambda command: functools.reduce(lambda decorated, option: option(decorated), reversed(options), command)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="logscan-engine", message="logscan %(version)s")
def main() -> None:
    """SQL and SPL over raw compressed logs where they lie: S3, MinIO or a folder.

    Exit status: 0 complete, 1 failed, 2 bad usage or statement, 3 incomplete.
    """


@main.command()
@click.argument("source")
@click.argument("statement")
@_with(_PAGE_OPTIONS + _COMMON_OPTIONS)
def query(source: str, statement: str, output: str | None, report: Path | None, **options: Any) -> None:
    """Run a statement over the logs in SOURCE.

    SOURCE is a URL, folder, file or glob, or - for standard input. STATEMENT is SQL over the table log, or a search,
    which SPL stages or SQL can follow.

    \b
    logscan query s3://bucket/prefix "select Host, count(*) where Status >= 500 group by 1"
    logscan query logs/ "Status:500 timeout | parse-json Params | project Host, Schema"
    """
    cap = TERMINAL_ROWS if options["lines"] is None and sys.stdout.isatty() else 0
    options["lines"] = cap or options["lines"]
    run(lambda: logscan.query(source, statement, allow_partial=True, **options), output, report, cap)


@main.command()
@click.argument("source")
@click.argument("statement")
@click.option("--analyze", is_flag=True, help="Run the query, and show the rows and time of each stage.")
@_with(_PAGE_OPTIONS + _COMMON_OPTIONS)
def explain(source: str, statement: str, output: str | None, report: Path | None, **options: Any) -> None:
    """Show a statement's schema, its byte filter, and where each stage runs."""
    start = functools.partial(logscan.explain, source, statement, allow_partial=True, **options)
    run(start, output, report, summarise=options["analyze"])


@main.command()
@click.argument("source")
@click.argument("statement", default="*")
@click.option("--interval", metavar="WIDTH", help="As in 5m or 1d.  [default: a round one that gives up to 60 buckets]")
@_with(_COMMON_OPTIONS)
def histogram(source: str, statement: str, output: str | None, report: Path | None, **options: Any) -> None:
    """Count over time the events that a statement keeps."""
    from logscan.cli.bars import draw_bars

    start = functools.partial(logscan.histogram, source, statement, allow_partial=True, **options)
    run(start, output, report, draw_table=functools.partial(draw_bars, tz=options["tz"]))


@main.command()
@click.argument("source")
@click.option(
    "--events", type=click.IntRange(min=1), metavar="N", help="Look at the first N events only.  [default: all]"
)
@_with(_COMMON_OPTIONS)
def fields(source: str, events: int | None, output: str | None, report: Path | None, **options: Any) -> None:
    """List the fields in SOURCE, how often each occurs, and sample values."""
    run(lambda: logscan.fields(source, events=events, allow_partial=True, **options), output, report)


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="logscan-demo")
def demo(folder: Path) -> None:
    """Write sample logs to FOLDER (default: logscan-demo), and run a few queries on them."""
    from logscan.cli.demo import show

    show(folder)
