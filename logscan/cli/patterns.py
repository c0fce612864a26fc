"""`logscan patterns`, and its table for a terminal."""

from __future__ import annotations

import functools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

import logscan
from logscan.cli.arguments import sources_and_statement, with_sources
from logscan.cli.options import PAGE, SCAN, TERMINAL_ROWS, field_option, with_options
from logscan.cli.prompts import confirmation_prompt
from logscan.cli.results import run

if TYPE_CHECKING:
    from logscan import Result


@click.command()
@with_sources("[STATEMENT]")
@field_option("--field", metavar="NAME", help="The field to make patterns of.  [default: the event's message]")
@click.option(
    "--compare", metavar="WIDTH", help="Put first what is new or has grown since the range this much earlier, as in 1d."
)
@with_options(PAGE[:2], SCAN)
def patterns(arguments: Sequence[str], output: str | None, report: Path | None, **options: Any) -> None:
    """List the templates of the events that a statement keeps, commonest first.

    \b
    logscan patterns logs/ "__level__:error"
    logscan patterns logs/ --from -1h --compare 1d
    """
    source, statement = sources_and_statement(arguments, "*")
    cap = TERMINAL_ROWS if options["lines"] is None and sys.stdout.isatty() else 0
    options["lines"] = cap or options["lines"]
    start = functools.partial(
        logscan.patterns, source, statement, allow_partial=True, confirm=confirmation_prompt(), **options
    )
    run(start, output, report, cap, draw_table=functools.partial(_draw, tz=options["tz"]))


def _draw(result: Result, file: IO[bytes], tz: str | None) -> None:
    from logscan.cli.pattern_table import lines_of
    from logscan.common.times import zone_named
    from logscan.output.style import Painter, terminal_width

    for line in lines_of(result, zone_named(tz), terminal_width(), Painter(sys.stdout.isatty())):
        file.write(f"{line}\n".encode())
