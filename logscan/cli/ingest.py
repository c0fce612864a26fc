"""`logscan ingest`: packs logs into row blocks."""

from __future__ import annotations

import signal
from pathlib import Path
from typing import Any

import click

from logscan.cli import shell
from logscan.cli.arguments import OneSourceCommand
from logscan.cli.options import COMMAND, REPEATS, with_options
from logscan.cli.prompts import confirmation_prompt
from logscan.cli.results import run


@click.command(cls=OneSourceCommand)
@click.argument("source", shell_complete=shell.sources)
@click.argument("destination", shell_complete=shell.sources)
@click.option("--state", metavar="URL", help="Keep the record of what was ingested there.  [default: in DESTINATION]")
@with_options(REPEATS, COMMAND)
def ingest(source: str, destination: str, output: str | None, report: Path | None, **options: Any) -> None:
    """Pack the logs in SOURCE, or - for standard input, into row blocks in DESTINATION.

    Row blocks are read in parallel and skipped by time. Running it again adds only what is new.
    """
    from logscan.api.calls import own_session

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # What was read from a pipe is then still written.
    session, rest = own_session(options)
    run(
        lambda: session.prepare_ingest(source, destination, allow_partial=True, confirm=confirmation_prompt(), **rest),
        output,
        report,
    )
