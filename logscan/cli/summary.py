"""A report in a few lines."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import TYPE_CHECKING

from logscan.common.sizes import size

if TYPE_CHECKING:
    from logscan import Report

_MAX_CAUSES = 10
_MAX_OBJECTS_FOR_A_CAUSE = 3


def summary_lines(report: Report, width: float = math.inf) -> Iterator[str]:
    """The figures are one line, or as many as a terminal of this width needs."""
    yield from (f"note: {note}" for note in report.notes)
    by_cause: dict[str, list[str]] = defaultdict(list)
    for problem in report.problems:
        by_cause[problem.reason].append(problem.object)
    for reason, objects in list(by_cause.items())[:_MAX_CAUSES]:
        others = len(objects) - _MAX_OBJECTS_FOR_A_CAUSE
        named = ", ".join(objects[:_MAX_OBJECTS_FOR_A_CAUSE])
        if others > 0:
            named += f" and {others:,} more"
        yield f"problem: {named}: {reason}"
    if len(by_cause) > _MAX_CAUSES:
        yield "problem: there are more. --report FILE lists them all."
    line, *rest = _figures(report)
    for figure in rest:
        if len(f"{line} · {figure}") > width:
            yield line
            line = figure
        else:
            line += f" · {figure}"
    yield line


def _figures(report: Report) -> Iterator[str]:
    yield count(report.rows_returned, "row")
    yield f"{report.mode} mode"
    yield f"scanned {size(report.bytes_scanned)} ({size(report.bytes_fetched)} stored)"
    if report.bytes_skipped:
        yield f"{size(report.bytes_skipped)} skipped by time"
    if report.bytes_materialised:
        yield f"{size(report.bytes_materialised)} read to show events"
    yield f"{count(report.events_scanned, 'event')} in {_objects(report)}"
    if report.workers:
        yield count(len(report.workers), "worker")
    if report.cost.prices != "free":
        yield str(report.cost)
    yield f"{report.seconds:.2f} s"
    yield "complete" if report.complete else "INCOMPLETE"


def _objects(report: Report) -> str:
    kinds = {"indexed object": report.objects_indexed, "cached object": report.objects_cached}
    shortcuts = [count(number, kind) for kind, number in kinds.items() if number]
    if not shortcuts:
        return count(report.objects_read, "object")
    text = " and ".join(shortcuts)
    if report.objects_read:
        text += f", {report.objects_read:,} read raw"
    return text


def count(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun, as in `1 row` or `2 rows`."""
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def money(amount: Decimal, currency: str) -> str:
    from logscan.prices.money import Money

    return str(Money(amount, currency))
