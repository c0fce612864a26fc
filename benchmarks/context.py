"""A search alone and with three events of context, beside ripgrep with three lines."""

from __future__ import annotations

import io
import subprocess
from functools import partial
from pathlib import Path

import logscan
from benchmarks import data, formats, measure
from benchmarks.layouts import application_line

_PHRASES = {"rare": data.RARE_FRAGMENT, "common": "web-07.example.com"}
"""One event in 100,000, which at 1 GB is a hit in every object, and one in 40."""


def run(root: Path, gigabytes: float, rounds: int) -> None:
    measure.print_heading(
        "zstd, cold: the raw lines of a search's hits, and with 3 events of context",
        ["Logs", "Hit", "Hits", "Search", "With -C 3", "With / alone", "rg -z -C 3"],
    )
    folders = {
        "JSON": data.access_logs(root, gigabytes)["zstd"],
        "text": formats.logs(root / f"regex-{gigabytes:g}gb", application_line, gigabytes),
    }
    for kind, folder in folders.items():
        for rarity, phrase in _PHRASES.items():
            runs = {
                "alone": partial(_search, folder, phrase, None),
                "context": partial(_search, folder, phrase, 3),
                "rg": partial(subprocess.check_output, ["rg", "-z", "-F", "-C", "3", phrase, folder]),
            }
            hits, times = _search(folder, phrase, 3), measure.medians(runs, rounds)
            ratio = f"{times['context'] / times['alone']:.2f}"
            measure.print_row([kind, rarity, f"{hits:,}", times["alone"], times["context"], ratio, times["rg"]])


def _search(folder: Path, phrase: str, context: int | None) -> int:
    result = logscan.query(folder, f'#"{phrase}"', context=context)
    result.write(io.BytesIO(), "raw")
    return result.hits
