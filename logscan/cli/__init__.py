"""The `logscan` command. The engine is imported only when a command runs, so that `--help` is quick."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

import logscan
from logscan.cli.running import run

F = TypeVar("F", bound=Callable[..., Any])

TERMINAL_ROWS = 100

_COMMON_OPTIONS = (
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


def _common_options(command: F) -> F:
    for option in reversed(_COMMON_OPTIONS):
        command = option(command)
    return command


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="logscan-engine", message="logscan %(version)s")
def main() -> None:
    """SQL over raw compressed logs where they lie: S3, MinIO or a folder.

    Exit status: 0 complete, 1 failed, 2 bad usage or statement, 3 incomplete.
    """


@main.command()
@click.argument("source")
@click.argument("statement")
@click.option("--offset", type=click.IntRange(min=0), default=0, metavar="N", help="Skip this many rows.")
@click.option(
    "--lines",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"Stop after this many rows.  [default: {TERMINAL_ROWS} on a terminal, else all]",
)
@_common_options
def query(
    source: str, statement: str, offset: int, lines: int | None, output: str | None, report: Path | None, **options: Any
) -> None:
    """Run a statement over the logs in SOURCE.

    SOURCE is a URL, folder, file or glob, or - for standard input. Its table is called log.

    \b
    logscan query s3://bucket/prefix "select Host, count(*) where Status >= 500 group by 1"
    """
    cap = TERMINAL_ROWS if lines is None and sys.stdout.isatty() else 0
    options |= {"offset": offset, "lines": cap or lines}
    run(lambda: logscan.query(source, statement, allow_partial=True, **options), output, report, cap)


@main.command()
@click.argument("source")
@click.option(
    "--events", type=click.IntRange(min=1), metavar="N", help="Look at the first N events only.  [default: all]"
)
@_common_options
def fields(source: str, events: int | None, output: str | None, report: Path | None, **options: Any) -> None:
    """List the fields in SOURCE, how often each occurs, and sample values."""
    run(lambda: logscan.fields(source, events=events, allow_partial=True, **options), output, report)


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="logscan-demo")
def demo(folder: Path) -> None:
    """Write sample logs to FOLDER (default: logscan-demo), and run a few queries on them."""
    from logscan.cli.demo import show

    show(folder)
