"""`logscan cost`: report, compare and prices."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import click

import logscan
from logscan.cli import shell
from logscan.cli.options import IN_REGION, OUTPUT, PRICES, S3, output_option, with_options
from logscan.cli.results import errors_as_messages, is_table, print_lines, say, show
from logscan.cli.summary import money
from logscan.common.sizes import size

Rows = Sequence[Mapping[str, Any]]

TABLE_ROWS = 20


@click.group()
def cost() -> None:
    """See what queries have cost, and compare ways to keep logs."""


@cost.command()
@click.argument("source", required=False, shell_complete=shell.sources)
@click.option(
    "--by",
    multiple=True,
    metavar="KEY",
    help="total, month, day, store, statement or field. Repeatable.  [default: all but month]",
)
@click.option("--from", "--since", "start", metavar="TIME", help="The first time, as in 2026-01-02 or -7d.")
@click.option("--to", "--until", "end", metavar="TIME", help="The time before which to stop.")
@click.option("--tz", metavar="ZONE", help="The zone in which days and months begin.  [default: UTC]")
@output_option("table", "jsonl", "csv", "html")
@with_options(PRICES)
def report(source: str | None, output: str | None, by: Sequence[str], **options: Any) -> None:
    """Add up the ledger, for SOURCE or for all. --prices applies another list to the same usage."""
    from logscan.cost import page, spending

    with errors_as_messages():
        rows = logscan.cost_report(source, by=[key for keys in by for key in keys.lower().split(",")], **options)
        if output == "html":
            sys.stdout.buffer.write(page.page_of(rows).encode())
        elif is_table(output):
            for number, (key, group) in enumerate(itertools.groupby(rows, lambda row: row["by"])):
                if number > 0:
                    click.echo()
                _spending_table(key, list(group), None if by else TABLE_ROWS)
        else:
            show(spending.COLUMNS, rows, output)
        if not rows:
            say("The ledger has no such queries.")


def _spending_table(by: str, rows: Rows, most: int | None) -> None:
    from logscan.cost.page import RARER_VOLUMES, saving

    shown = rows[-most:] if most and by == "day" else rows[:most]
    volumes = {title: key for key, title in RARER_VOLUMES.items() if any(row[key] for row in shown)}
    figures = [
        {
            "queries": f"{row['queries']:,}",
            "scanned": size(row["bytes_scanned"]),
            **{title: size(row[key]) for title, key in volumes.items()},
            "cost": money(row["cost"], row["currency"]),
            "saved by indexes": saving(row, "index"),
            "saved by caches": saving(row, "cache"),
            by: row["key"],
        }
        for row in shown
    ]
    _table(figures, text=by)
    if len(rows) > len(shown):
        print_lines([f"and {len(rows) - len(shown):,} more, which --by {by} shows"])


@cost.command()
@click.argument("source", required=False, shell_complete=shell.sources)
@click.option("--daily-volume", metavar="SIZE", help="Raw logs written a day. 1TB is 1024GB.  [default: 1TB]")
@click.option("--compression", metavar="RATIO", help="Raw bytes to stored.  [default: 6]")
@click.option("--retention", metavar="DAYS", help="Days kept.  [default: 7]")
@click.option("--indexed-share", metavar="SHARE", help="The hot fields' part of the bytes.  [default: 20%]")
@click.option("--daily-scans", metavar="SIZE", help="Raw bytes scanned a day.  [default: 1000GB]")
@click.option("--scans-spared", metavar="SIZE", help="What more would be scanned a day with no index.  [default: 0]")
@click.option(
    "--prices", metavar="LIST", multiple=True, help="A price list. Repeatable.  [default: SOURCE's, or sls-usd]"
)
@with_options(IN_REGION, OUTPUT, S3)
def compare(source: str | None, output: str | None, **options: Any) -> None:
    """Compare a day's bill with everything indexed, hot fields plus scans, and scans only.

    With SOURCE, what is not given is measured from it and its ledger. At S3's prices, the index is logscan's.
    """
    from logscan.cost import comparison

    with errors_as_messages():
        rows = logscan.compare_costs(source, **options)
        if not is_table(output):
            show(comparison.COLUMNS, rows, output)
            return
        first = rows[0]
        volume = f"{_gigabytes(first['daily_gb'])} a day, compressed {first['compression']:.3g} to 1"
        print_lines([f"{volume}, kept {first['retention_days']:.4g} days."])
        if first["measured"]:
            print_lines([f"Measured: {first['measured'].replace('_', ' ')}."])
        if fields := next((row["fields"] for row in rows if row["fields"]), None):
            print_lines([f"The logscan index has {fields.replace(',', ', ')}."])
        for name, plans in itertools.groupby(rows, lambda row: row["prices"]):
            click.echo()
            _plans_table(f"a day, at {name} prices", list(plans), comparison.ITEMS)


def _plans_table(title: str, plans: Rows, items: Sequence[str]) -> None:
    columns = {
        plan["plan"]: {
            "indexed": f"{100 * plan['indexed_share']:.3g}%",
            "scanned": _gigabytes(plan["scan_gb"]),
            **{f"{item} cost": money(plan[item], plan["currency"]) for item in items},
            "total": money(plan["total"], plan["currency"]),
            "scans to break even": "-" if plan["break_even_gb"] is None else _gigabytes(plan["break_even_gb"]),
        }
        for plan in plans
    }
    lines = [line for line in columns[plans[0]["plan"]] if any(cells[line] != "-" for cells in columns.values())]
    _table([{title: line, **{plan: cells[line] for plan, cells in columns.items()}} for line in lines], text=title)


@cost.command()
@with_options(OUTPUT)
def prices(output: str | None) -> None:
    """List the price lists. To change one, copy its file."""
    from logscan.prices.price_list import names, price_list

    with errors_as_messages():
        columns = dict.fromkeys(("name", "currency", "date", "title", "path"), str)
        show(columns, [vars(price_list(name)) for name in names()], output)


def _table(rows: Rows, text: str) -> None:
    """Prints rows whose cells are all aligned as figures, but for the column `text`."""
    from logscan.commands.figures import Figure

    show({name: str if name == text else Figure for name in rows[0]}, rows, "table")


def _gigabytes(amount: float) -> str:
    return f"{amount:,.0f} GB" if amount >= 100 else f"{amount:.3g} GB"
