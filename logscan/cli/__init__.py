"""The `logscan` command. The engine is imported only when a command runs, so that `--help` is quick."""

from __future__ import annotations

import functools
import sys
from pathlib import Path
from typing import Any

import click

import logscan
from logscan.cli import cache, cost, estimate, format, index, ingest, patterns, serve, shell, store, streams, transform
from logscan.cli.arguments import one_or_several, sources_and_statement, with_sources
from logscan.cli.options import FOLLOW, PAGE, SCAN, TERMINAL_ROWS, field_option, with_options
from logscan.cli.prompts import confirmation_prompt
from logscan.cli.results import exit_on_failure, is_for_reading, run
from logscan.common import interrupts


class _Command(click.Group):
    """The root group, which turns every failure into a message and an exit status."""

    def main(self, *args: Any, **options: Any) -> Any:
        streams.install()
        try:
            with exit_on_failure():
                return super().main(*args, **options)
        finally:
            interrupts.exit_at_once()

    def invoke(self, context: click.Context) -> Any:
        with exit_on_failure():  # Before click, which would end a Ctrl-C with status 1.
            return super().invoke(context)


@click.group(cls=_Command, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=shell.print_version,
    help="Show the version, and the SIMD path in use.",
)
def main() -> None:
    """SQL and SPL over raw compressed logs where they lie: S3, MinIO or a folder.

    Exit status: 0 complete, 1 failed, 2 bad usage or statement, 3 incomplete.
    """


@main.command()
@with_sources()
@with_options(PAGE, FOLLOW, SCAN)
def query(arguments: tuple[str, ...], output: str | None, report: Path | None, **options: Any) -> None:
    """Run a statement over the logs in SOURCE.

    SOURCE is a URL, folder, file, glob or store, or - for standard input. Several make one table, in the order
    given. STATEMENT is SQL over the table log, or a search, which SPL stages or SQL can follow.

    \b
    logscan query s3://bucket/prefix "select Host, count(*) where Status >= 500 group by 1"
    logscan query logs/ "Status:500 timeout | parse-json Params | project Host, Schema"
    """
    source, statement = sources_and_statement(arguments)
    if options["follow"]:
        from logscan.cli.follow import follow

        options |= {"allow_partial": True, "confirm": confirmation_prompt(), "headings": is_for_reading(output)}
        follow(lambda **told: logscan.query(source, statement, **told), options, output, report)
        return
    cap = TERMINAL_ROWS if options["lines"] is None and sys.stdout.isatty() else 0
    options["lines"] = cap or options["lines"]
    options["headings"] = is_for_reading(output)
    run(
        lambda: logscan.query(source, statement, allow_partial=True, confirm=confirmation_prompt(), **options),
        output,
        report,
        cap,
    )


@main.command()
@with_sources()
@click.option("--analyze", is_flag=True, help="Run the query, and show the rows and time of each stage.")
@with_options(PAGE, FOLLOW, SCAN)
def explain(arguments: tuple[str, ...], output: str | None, report: Path | None, **options: Any) -> None:
    """Show a statement's schema, its byte filter, and where each stage runs."""
    source, statement = sources_and_statement(arguments)
    start = functools.partial(
        logscan.explain, source, statement, allow_partial=True, confirm=confirmation_prompt(), **options
    )
    run(start, output, report, summarise=options["analyze"])


@main.command()
@with_sources("[STATEMENT]")
@click.option("--interval", metavar="WIDTH", help="As in 5m or 1d.  [default: a round one that gives up to 60 buckets]")
@field_option("--by", metavar="FIELD", help="Stack the bars by this field's values, as in --by __level__.")
@with_options(SCAN)
def histogram(arguments: tuple[str, ...], output: str | None, report: Path | None, **options: Any) -> None:
    """Count over time the events that a statement keeps."""
    from logscan.cli.bars import draw_bars

    source, statement = sources_and_statement(arguments, "*")
    start = functools.partial(
        logscan.histogram, source, statement, allow_partial=True, confirm=confirmation_prompt(), **options
    )
    run(start, output, report, draw_table=functools.partial(draw_bars, tz=options["tz"]))


@main.command()
@with_sources("")
@click.option(
    "--events", type=click.IntRange(min=1), metavar="N", help="Look at the first N events only.  [default: all]"
)
@with_options(SCAN)
def fields(
    arguments: tuple[str, ...], events: int | None, output: str | None, report: Path | None, **options: Any
) -> None:
    """List the fields in SOURCE, how often each occurs, and sample values."""
    source = one_or_several(arguments)
    run(
        lambda: logscan.fields(source, events=events, allow_partial=True, confirm=confirmation_prompt(), **options),
        output,
        report,
    )


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="logscan-demo")
def demo(folder: Path) -> None:
    """Write sample logs to FOLDER (default: logscan-demo), and trace the incident in them."""
    from logscan.cli.demo import show

    show(folder, main)


for command in (
    patterns.patterns,
    estimate.estimate,
    cost.cost,
    store.store,
    format.format,
    ingest.ingest,
    index.index,
    cache.cache,
    transform.transform,
    serve.serve,
    shell.completion,
):
    main.add_command(command)
