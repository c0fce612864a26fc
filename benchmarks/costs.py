"""How near estimates come to real runs, and index advice to what it promised. These are sizes, not times."""

from __future__ import annotations

import shlex
import subprocess
import sys
import time
from pathlib import Path

import logscan
from benchmarks import data, measure

MIX = (
    *["select Host, count(*) where Status >= 500 group by 1"] * 3,
    *(f"select count(*) where Host = 'web-{number:02}.example.com' and Method = 'PUT'" for number in range(2)),
    *(f"select Uri, Bytes where UserId = 'u{number:06}'" for number in (7, 4471, 150_000)),
    *(f"RequestId:{number:024x}" for number in range(2)),
    *[f'"{data.RARE_PHRASE}"'] * 2,
    "select approx_distinct(ClientIp)",
    "* | limit 10",
)


def run(root: Path, gigabytes: float, rounds: int) -> None:
    folders = data.access_logs(root, gigabytes)
    measure.print_heading("Estimates", ["Codec", "Raw bytes", "Estimate", "Error", "Stored bytes read for it"])
    for codec, folder in folders.items():
        estimate = logscan.estimate(folder, "select count(*)", cache=False)
        report = logscan.query(folder, "select count(*)", cache=False).report
        error, share = estimate.bytes_scanned / report.bytes_scanned - 1, estimate.bytes_sampled / report.bytes_fetched
        sizes = f"{report.bytes_scanned:,}", f"{estimate.bytes_scanned:,}"
        measure.print_row([codec, *sizes, f"{error:+.1%}", f"{share:.1%}"])
    _advice(folders["zstd"])


def _advice(folder: Path) -> None:
    def replay() -> int:
        logscan.clear_cache()
        reports = [logscan.query(folder, statement).report for statement in MIX]
        return sum(report.bytes_scanned + report.bytes_materialised for report in reports)

    started, before = time.time(), replay()
    (advice,) = logscan.advise_index(folder, start=started)
    subprocess.run(
        [Path(sys.executable).with_name("logscan"), *shlex.split(advice["command"])[1:]],
        check=True,
        capture_output=True,
    )
    saved = before - replay()
    (dropped,) = logscan.drop_index(folder)
    print(
        f"\nA mix of {len(MIX)} queries scanned {before / 1e9:.2f} GB. The advice was to index {advice['add']}. It "
        f"promised to save {advice['bytes_saved'] / 1e9:.2f} GB and saved {saved / 1e9:.2f} GB. It put the index at "
        f"{advice['index_bytes_added'] / 1e6:.0f} MB, which came to {dropped['bytes_freed'] / 1e6:.0f} MB."
    )
