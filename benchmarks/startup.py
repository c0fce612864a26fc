"""Whole processes, beside Python's with DuckDB."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import data, measure
from benchmarks.scan import SMALL_GROUP_BY


def run(root: Path, gigabytes: float, rounds: int) -> None:
    command, python = Path(sys.executable).with_name("logscan"), [sys.executable, "-c"]
    measure.print_heading("Whole processes", ["Command", "Seconds", "Beside", "Seconds", "Ratio"])
    with tempfile.TemporaryDirectory() as folder:
        (log := Path(folder, "small.jsonl")).write_text("".join(f"{json.dumps(e)}\n" for e in data.events(0, 1000)))
        # An installed package has its bytecode, which a checkout may not.
        environment = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        for name, ours, theirs in (
            ("`logscan --help`", ["--help"], "import duckdb"),
            (
                "A group-by of 1,000 events",
                ["query", log, SMALL_GROUP_BY.logscan],
                "import duckdb; duckdb.sql('select 1').fetchall()",
            ),
        ):
            start = partial(subprocess.run, env=environment, capture_output=True, check=True)
            runs = {"ours": partial(start, [command, *ours]), "theirs": partial(start, [*python, theirs])}
            measure.medians(runs, 1)
            first, second = measure.medians(runs, 3 * rounds).values()
            measure.print_row([name, first, f"`{theirs}`", second, f"{first / second:.2f}"])
