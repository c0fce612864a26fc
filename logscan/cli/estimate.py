"""`logscan estimate`: what a query would read and cost."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

import logscan
from logscan.cli.arguments import sources_and_statement, with_sources
from logscan.cli.options import FOLLOW, PAGE, QUERY, with_options
from logscan.cli.results import errors_as_messages, is_table, print_lines, say, show
from logscan.cli.summary import money
from logscan.common.sizes import size

if TYPE_CHECKING:
    from logscan import Estimate
    from logscan.prices.money import Cost


@click.command()
@with_sources()
@with_options(PAGE, FOLLOW, QUERY)
def estimate(arguments: tuple[str, ...], output: str | None, **options: Any) -> None:
    """Say what a query would read and cost, without running it."""
    source, statement = sources_and_statement(arguments)
    with errors_as_messages():
        found = logscan.estimate(source, statement, **options)
        if is_table(output):
            print_lines(_estimate_lines(found))
        else:
            figures = found.to_dict()
            columns = {name: dict if isinstance(value, dict | list) else type(value) for name, value in figures.items()}
            show(columns, [{k: json.dumps(v) if columns[k] is dict else v for k, v in figures.items()}], output)
        for note in found.notes:
            say(f"note: {note}")


def _cost_text(cost: Cost, prefix: str) -> str:
    if not cost.date:
        return "nothing. --prices shows what it would cost elsewhere"
    text = f"{prefix}{cost} at {cost.prices} prices of {cost.date}"
    if cost.items:
        items = ", ".join(f"{name} {money(amount, cost.currency)}" for name, amount in cost.items.items())
        text += f" ({items})"
    return text


def _estimate_lines(found: Estimate) -> Iterator[str]:
    most = "at most " if found.is_upper_bound else ""
    routes = {"to read": found.objects_read, "indexed": found.objects_indexed, "cached": found.objects_cached}
    routes["skipped"] = found.objects_skipped
    scanned = size(found.bytes_scanned)
    if found.is_sampled:
        scanned = f"about {scanned}, from a sample of {size(found.bytes_sampled)}"
    lines = {
        "mode": found.mode,
        "objects": ", ".join([f"{found.objects_listed:,} listed", *(f"{n:,} {way}" for way, n in routes.items() if n)]),
        "requests": found.requests and f"{most}{found.requests:,}",
        "stored": f"{most}{size(found.bytes_fetched)}",
        "index": found.index_bytes_fetched and f"{most}{size(found.index_bytes_fetched)}",
        "scanned": f"{most}{scanned}",
        "to show": found.bytes_materialised and f"{most}{size(found.bytes_materialised)}",
        "spared": found.bytes_skipped and f"{size(found.bytes_skipped)} by known times",
        "cost": _cost_text(found.cost, most),
    }
    return (f"{name:<9} {text}" for name, text in lines.items() if text)
