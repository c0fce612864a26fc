"""Time and memory at ten times the size, and at the edges. Each run is a fresh process, with empty caches."""

from __future__ import annotations

import json
import shutil
from functools import partial
from pathlib import Path

from benchmarks import data, measure
from benchmarks.scan import LARGE_GROUP_BY, RARE_FILTERS, SMALL_GROUP_BY
from logscan.scanner.codecs import zstd

MEMORY_LIMIT = "500MB"
EVENTS_AN_OBJECT = 18

_QUERIES = (RARE_FILTERS[1], SMALL_GROUP_BY, LARGE_GROUP_BY)
_CAPPED = "import resource; resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)\n"


def run(root: Path, gigabytes: float, rounds: int) -> None:
    usual = data.access_logs(root, gigabytes)["zstd"]
    tenfold = data.generated(root / f"tenfold-{gigabytes:g}gb", partial(_copy_ten_times, usual))
    many = data.generated(root / "many-objects", _write_many)
    _timed(_query(usual, "select 1"))  # The first statement in a new home builds the parser's tables.
    for title, small, large in (
        ("Ten times the bytes", usual, tenfold),
        ("10,000 and 100,000 objects", many / "0", many),
    ):
        measure.print_heading(title, ["Query", "Seconds", "At ten times", "Ratio", "Peak MB", "At ten times"])
        for query in _QUERIES:
            (a, a_peak), (b, b_peak) = (_timed(f"{_query(each, query.logscan)}.to_arrow()") for each in (small, large))
            measure.print_row([query.name, a, b, f"{b / a:.1f}", a_peak, b_peak])
    bomb = data.generated(root / "no-line-ends", _write_bomb)
    discard = "write(open(os.devnull, 'wb'))"
    limited = f"os.environ['LOGSCAN_MEMORY_LIMIT'] = '{MEMORY_LIMIT}'\n"
    slowly = "for n, _ in enumerate({}):\n    if n % 1000 == 0: time.sleep(0.1)\n    if n == {}: break"
    by_time = f"{limited}logscan.query({{!r}}, '*', by_time=True).{discard}"
    edges = {
        f"A sort of whole events, in {MEMORY_LIMIT}": f"{limited}{_query(usual, '* | sort RequestId')}.{discard}",
        **{
            f"Every event by time, in {MEMORY_LIMIT}{times}": by_time.format(str(each))
            for times, each in (("", usual), (", at ten times", tenfold))
        },
        f"A group for each event, in {MEMORY_LIMIT}": limited
        + f"{_query(tenfold, 'select __source__, RequestId, Content, count(*) group by 1, 2, 3')}.{discard}",
        "A slow consumer, for 15 s": slowly.format(_query(tenfold, "*"), 150_000),
        "The same, for 30 s": slowly.format(_query(tenfold, "*"), 300_000),
        "100 GB with no line end, under a 2 GB cap": f"{_CAPPED}assert {_query(bomb, '*')}.report.problems",
    }
    measure.print_heading("At the edges", ["Case", "Seconds", "Peak MB"])
    for name, code in edges.items():
        measure.print_row([name, *_timed(code)])


def _query(source: Path, statement: str) -> str:
    return f"logscan.query({str(source)!r}, {statement!r})"


def _timed(code: str) -> tuple[float, int]:
    seconds, peak = measure.in_own_process(code)
    return seconds, round(peak)


def _copy_ten_times(source: Path, folder: Path) -> None:
    for number in range(10):
        shutil.copytree(source, folder / str(number))


def _write_many(folder: Path) -> None:
    lines = [f"{json.dumps(event)}\n".encode() for event in data.events(0, 10_000 * EVENTS_AN_OBJECT)]
    for number in range(10_000):
        body = zstd.compress(b"".join(lines[number * EVENTS_AN_OBJECT : (number + 1) * EVENTS_AN_OBJECT]))
        for part in range(10):
            (folder / str(part)).mkdir(exist_ok=True)
            (folder / str(part) / f"{number:05}.jsonl.zst").write_bytes(body)


def _write_bomb(folder: Path) -> None:
    (folder / "a.zst").write_bytes(zstd.compress(b"a" * 10**8) * 1000)
