"""The console's first search, with its page, histogram and fields, against the histogram alone; and a drag after it."""

from __future__ import annotations

import json
import statistics
import threading
import urllib.request
from functools import partial
from pathlib import Path

import logscan
from benchmarks import data, measure
from logscan.console import Console

PAGE_ROWS = 501
WINDOW_SECONDS = 600
STATEMENTS = {"Everything": "*", "A common filter": "Status >= 500", "A rare filter": f'#"{data.RARE_PHRASE}"'}


def run(root: Path, gigabytes: float, rounds: int) -> None:
    source = data.access_logs(root, gigabytes)["zstd"]
    console = Console(source, port=0)
    (thread := threading.Thread(target=console.run)).start()
    columns = ["Search", "Events", "Histogram alone", "Search", "Ratio", "Ten minutes of it", "Share of the search"]
    measure.print_heading("A first search in the console", columns)
    try:
        for name, statement in STATEMENTS.items():
            measure.print_row([name, *_figures(console.url, source, statement, rounds)])
    finally:
        console.stop()
        thread.join()


def _figures(url: str, source: Path, statement: str, rounds: int) -> list[object]:
    def histogram() -> list[int]:
        return [bucket["count"] for bucket in logscan.histogram(source, statement)]

    whole = _search(url, statement)
    if [bucket["count"] for bucket in whole["buckets"]] != histogram() or not whole["fields"]:
        raise SystemExit(f"The search and the histogram disagree on {statement}")
    first, last = whole["buckets"][0]["from"], whole["buckets"][-1]["to"]
    alone, searches, drags = [], [], []
    for number in range(rounds):
        alone.append(measure.seconds(histogram))
        searches.append(measure.seconds(partial(_search, url, statement)))
        start = first + (last - first) * (number + 1) // (rounds + 1)
        window = {"start": str(start), "end": str(start + WINDOW_SECONDS)}
        drags.append(measure.warm_seconds(partial(_search, url, statement, **window)))
    plain, search, drag = map(statistics.median, (alone, searches, drags))
    return [whole["total"], plain, search, search / plain, drag, drag / search]


def _search(url: str, statement: str, **window: str) -> dict:
    body = {"store": "log", "statement": statement, "reverse": True, "lines": PAGE_ROWS, **window}
    with urllib.request.urlopen(f"{url}/api/search", json.dumps(body).encode()) as reply:
        return json.loads(reply.read().splitlines()[-1])
