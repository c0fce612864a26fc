"""Cold scans for lists of terms, beside one search term and `rg -z -F -f`; and for statements with many tests."""

from __future__ import annotations

import random
import string
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import logscan
from benchmarks import data, formats, measure

_MANY, _MOST = 5000, 1_000_000
_RG_SECONDS = 5
_KINDS: dict[str, Callable[[random.Random], str]] = {
    "addresses": lambda rng: f"10.{rng.randrange(16, 256)}.{rng.randrange(256)}.{rng.randrange(256)}",
    "hashes": lambda rng: f"{rng.getrandbits(96):024x}",
    "words": lambda rng: "".join(rng.choices(string.ascii_lowercase, k=rng.randint(7, 12))),
}
"""Terms like the logs' own values. Each list also has one term that is there."""
_LENGTHS = (1, 100, 1000)
_LISTS = {
    "Bare terms": ("sls", "{} | select count(*) as n", "{}", " or "),
    "`not` of them": ("sls", "not ({}) | select count(*) as n", "{}", " or "),
    "Terms on a field": ("sls", "{} | select count(*) as n", "Content:{}", " or "),
    "`like`": ("sls", "select count(*) as n from log where {}", "Content like '%{}%'", " or "),
    "`in`": ("sls", "select count(*) as n from log where split_part(Content, ' ', 1) in ({})", "'{}'", ", "),
    "Splunk's terms": ("splunk", "{} | stats count as n", "{}", " OR "),
    "Splunk's wildcards": ("splunk", "{} | stats count as n", "Content=*{}*", " OR "),
}
"""A dialect, a statement, one test in its list, and what joins two."""


def run(root: Path, gigabytes: float, rounds: int) -> None:
    folders = {"JSON": data.access_logs(root, gigabytes)["zstd"], "text": formats.combined_logs(root, gigabytes)}
    columns = ["Logs", "Terms", "Search term", "1", "5,000", "1,000,000", "5,000 / 1", "`rg`, 5,000", "`rg`, 1,000,000"]
    measure.print_heading("Lists of terms, with the time to load them", columns)
    with tempfile.TemporaryDirectory() as scratch:
        for kind, make in _KINDS.items():
            lists = [_written(Path(scratch, str(size)), make, size) for size in (1, _MANY, _MOST)]
            for name, folder in folders.items():
                runs = {"search": partial(_count, folder, data.RARE_FRAGMENT, None)}
                runs |= {path.name: partial(_count, folder, "*", path) for path in lists[:2]}
                search, one, many = measure.medians(runs, min(rounds, 3)).values()
                most = measure.seconds(partial(_count, folder, "*", lists[2]))
                peers = [_rg_seconds(folder, path) for path in lists[1:]]
                measure.print_row([name, kind, search, one, many, most, f"{many / one:.2f}", *peers])
    _run_statements(folders["JSON"], rounds)


def _run_statements(folder: Path, rounds: int) -> None:
    """The first word of each list is common or is nowhere, and the others are nowhere."""
    columns = ["Tests", "Hits", *(f"{length:,}" for length in _LENGTHS), "100 / 1", "1,000 / 1"]
    measure.print_heading("Lists in a statement, with the time to compile it", columns)
    rng = random.Random(0)
    absent = [_KINDS["words"](rng) for _ in range(max(_LENGTHS))]
    for name, (dialect, statement, test, joint) in _LISTS.items():
        for hits, words in {"common": ["timeout", *absent], "none": absent}.items():
            lists = (joint.join(map(test.format, words[:length])) for length in _LENGTHS)
            runs = {each: partial(_answer, folder, statement.format(each), dialect) for each in lists}
            one, hundred, thousand = measure.medians(runs, min(rounds, 3)).values()
            measure.print_row([name, hits, one, hundred, thousand, f"{hundred / one:.2f}", f"{thousand / one:.2f}"])


def _answer(folder: Path, statement: str, dialect: str) -> object:
    return list(logscan.query(folder, statement, dialect=dialect))


def _written(path: Path, make: Callable[[random.Random], str], size: int) -> Path:
    rng = random.Random(size)
    path.write_text("\n".join([data.RARE_FRAGMENT, *(make(rng) for _ in range(size - 1))]))
    return path


def _count(folder: Path, search: str, terms: Path | None) -> None:
    (row,) = logscan.query(folder, f"{search} | select count(*) as n", terms=terms)
    if not row["n"]:
        raise SystemExit(f"Nothing matched in {folder}.")


def _rg_seconds(folder: Path, terms: Path) -> float | str:
    """It minds case and takes any substring, which is less work."""
    started = time.perf_counter()
    try:
        subprocess.run(
            ["rg", "-z", "-F", "-c", "-f", terms, folder], capture_output=True, timeout=_RG_SECONDS, check=True
        )
    except subprocess.TimeoutExpired:
        return f"over {_RG_SECONDS}"
    except (FileNotFoundError, subprocess.CalledProcessError):
        return "failed"
    return time.perf_counter() - started
