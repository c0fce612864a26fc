"""`logscan store`: add, list and remove."""

from __future__ import annotations

import json
from typing import Any

import click

import logscan
from logscan.cli import shell
from logscan.cli.arguments import OneSourceCommand
from logscan.cli.options import LIMITS, OUTPUT, PRICES, READING, S3, with_options
from logscan.cli.results import errors_as_messages, say, show


@click.group()
def store() -> None:
    """Name sources, with the options for reading them."""


@store.command("add", cls=OneSourceCommand)
@click.argument("name")
@click.argument("url", shell_complete=shell.sources)
@click.option("--replace", is_flag=True, help="Replace a store of this name.")
@click.option("--no-cache", "cache", flag_value=False, default=True, help="Keep its logs out of the disk cache.")
@click.option("--index-location", metavar="URL", help="A bucket or folder through which its index is shared.")
@with_options(READING, S3, PRICES, LIMITS)
def add_store(name: str, url: str, **options: Any) -> None:
    """Make NAME stand for URL, as a SOURCE and as a table in SQL. URL may be a glob or a date template."""
    with errors_as_messages():
        added = logscan.add_store(name, url, **options)
    say(f"{added.name} is {added.url}.")


@store.command("list")
@with_options(OUTPUT)
def list_stores(output: str | None) -> None:
    """List the stores."""
    with errors_as_messages():
        from logscan.catalog import stores

        usable, problems = stores.listed()
        rows = [{**vars(found), "options": json.dumps(found.options)} for found in usable]
        show({"name": str, "url": str, "options": dict}, rows, output)
    for problem in problems:
        say(f"problem: {problem}")


@store.command("remove")
@click.argument("name", shell_complete=shell.store_names)
def remove_store(name: str) -> None:
    """Forget a store, and purge the cache of its logs. The logs and their index stay."""
    with errors_as_messages():
        logscan.remove_store(name)
    say(f"Removed {name}, and what the cache had of it. Any index stays until `logscan index drop URL`.")
