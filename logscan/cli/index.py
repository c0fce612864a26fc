"""`logscan index`: build, status, drop and advise."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

import logscan
from logscan.cli import shell
from logscan.cli.arguments import OneSourceCommand
from logscan.cli.options import COMMAND, MAX_COST, OUTPUT, PRICES, RANGE, S3, with_options
from logscan.cli.prompts import confirmation_prompt
from logscan.cli.results import errors_as_messages, is_table, print_lines, run, say, show
from logscan.cli.summary import count, money
from logscan.common.sizes import size

_LOCATION = click.option(
    "--location",
    "--index-location",
    "index_location",
    metavar="URL",
    help="A bucket or folder through which the index is shared.",
)


@click.group()
def index() -> None:
    """Index the fields that are asked for often. Queries use an index without being told."""


@index.command(cls=OneSourceCommand)
@click.argument("source", shell_complete=shell.sources)
@click.option("--fields", metavar="A,B", multiple=True, help="The fields to add.  [default: those it has]")
@click.option("--full-text", is_flag=True, help="Let any search term skip blocks, whatever its field.")
@_LOCATION
@with_options(RANGE, COMMAND)
def build(source: str, output: str | None, report: Path | None, **options: Any) -> None:
    """Build the index of SOURCE, or bring it up to date. With a time range, only the objects that it needs."""
    from logscan.api.calls import own_session

    session, rest = own_session(options)
    run(
        lambda: session.prepare_index(source, allow_partial=True, confirm=confirmation_prompt(), **rest), output, report
    )


@index.command(cls=OneSourceCommand)
@click.argument("source", required=False, shell_complete=shell.sources)
@_LOCATION
@with_options(COMMAND)
def status(source: str | None, output: str | None, report: Path | None, **options: Any) -> None:
    """Show how much of SOURCE is indexed or stale, and the index's size. With no SOURCE, list the indexes."""
    if source:
        run(lambda: logscan.index_status(source, **options), output, report, summarise=False)
        return
    from logscan.catalog.indexes import all_indexes

    with errors_as_messages():
        rows = [
            {
                "source": found.source,
                "fields": ",".join(found.coverage.fields),
                "full_text": found.coverage.full_text,
                "location": found.folder,
            }
            for found in all_indexes()
        ]
        show({"source": str, "fields": str, "full_text": bool, "location": str}, rows, output)


@index.command(cls=OneSourceCommand)
@click.argument("source", shell_complete=shell.sources)
@click.option("--fields", metavar="A,B", multiple=True, help="Take out just these. No logs are read.")
@_LOCATION
@with_options(OUTPUT, S3)
def drop(source: str, output: str | None, **options: Any) -> None:
    """Delete the index of SOURCE, from a shared location too."""
    run(lambda: logscan.drop_index(source, **options), output, None, summarise=False)


@index.command(cls=OneSourceCommand)
@click.argument("source", required=False, shell_complete=shell.sources)
@click.option(
    "--from", "--since", "start", metavar="TIME", default="-30d", show_default=True, help="Use the queries since then."
)
@with_options(PRICES, MAX_COST, OUTPUT, S3)
def advise(source: str | None, output: str | None, **options: Any) -> None:
    """Say from the ledger which fields to index or drop, for SOURCE or for each source queried."""
    from logscan.cost import advice

    with errors_as_messages():
        rows = logscan.advise_index(source, **options)
        if is_table(output):
            print_lines(line for row in rows for line in _advice_lines(row))
        else:
            show(advice.COLUMNS, rows, output)
        if not rows:
            say("The ledger has no such queries. Advice comes from the queries that you have run.")


def _advice_lines(row: Mapping[str, Any]) -> Iterator[str]:
    def volume(amount: str, price: str) -> str:
        return size(row[amount]) + (f" ({money(row[price], row['currency'])})" if row[price] else "")

    queries = count(row["queries"], "query", "queries")
    if row["note"]:
        yield f"{row['source']}: {queries}. {row['note']}"
        return
    verdict = "" if row["command"] else " No change is worth making."
    yield f"{row['source']}: {queries} scanned {size(row['bytes_scanned'])}.{verdict}"
    if row["add"]:
        yield (
            f"  Index {row['add'].replace(',', ', ')}: about {size(row['index_bytes_added'])}. "
            f"That would have saved {row['queries_helped']:,} of them {volume('bytes_saved', 'saving')}."
        )
        if row["saving"] < 0:
            yield "  They would be quicker but dearer, since reading the shared index takes requests too."
    if row["drop"]:
        yield f"  Drop {row['drop'].replace(',', ', ')}, which none named: about {size(row['index_bytes_freed'])}."
    if row["build_bytes"]:
        yield f"  The build reads {volume('build_bytes', 'build_cost')} once."
    if row["command"]:
        yield f"  {row['command']}"
