"""SPL and search beside the same filters as SQL counts, and how little a first page reads."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import logscan
from benchmarks import data, engines, measure
from benchmarks.scan import RARE_FILTERS

_ONE_IN_A_HUNDRED = "* | where Uri like '%00?page=%'"


def run(root: Path, gigabytes: float, rounds: int) -> None:
    folder = data.access_logs(root, gigabytes)["zstd"]
    ((request,),) = (row.values() for row in logscan.query(folder, "select max(RequestId)"))
    pairs = [(q.name, q.logscan, "* | where " + q.logscan.partition(" where ")[2]) for q in RARE_FILTERS]
    pairs.append(("one request id, as a bare search", f"select count(*) as n where RequestId = '{request}'", request))
    measure.print_heading("zstd: whole events against a count", ["Filter", "SQL `count(*)`", "SPL or search", "Ratio"])
    for name, sql, spl in pairs:
        runs = {statement: partial(_rows, folder, statement) for statement in (sql, spl)}
        if runs[sql]() != [{"n": len(runs[spl]())}]:
            raise SystemExit(f"{spl} disagrees with {sql}")
        counting, fetching = measure.medians(runs, rounds).values()
        measure.print_row([name, counting, fetching, f"{fetching / counting:.2f}"])

    everything = logscan.query(folder, f"{_ONE_IN_A_HUNDRED} | stats n=count(*)")
    ratio = next(iter(everything))["n"] / everything.report.events_scanned
    pages = [logscan.query(folder, _ONE_IN_A_HUNDRED, lines=20).report for _ in range(rounds)]
    share = max(page.bytes_scanned for page in pages) / engines.decompress_only(folder)
    print(f"\nThe first 20 hits, at a hit ratio of {ratio:.1%}, scanned at most {share:.2%} of the data.")


def _rows(folder: Path, statement: str) -> list[dict[str, object]]:
    return list(logscan.query(folder, statement))
