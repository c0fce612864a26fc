"""Statements whose cost could outgrow their job, at two sizes; and whole events to a file, beside DuckDB's COPY."""

from __future__ import annotations

import itertools
import json
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import duckdb

import logscan
from benchmarks import data, engines, measure, shapes

_STATEMENTS = (
    "* | transaction service",
    "* | transaction service maxspan=1s | stats avg(eventcount)",
    "* | dedup service",
    "* | eventstats values(trace) as traces by service | head 5",
    "* | eventstats values(trace) as traces by service | stats max(eval(mvcount(traces)))",
    "select * from (select *, row_number() over (partition by service order by ts desc) as n from log) where n = 1",
)
_EVENTS_A_GIGABYTE = 200_000
"""Far fewer than the other logs have, since each event of 2,000 keys is a line of 2,000 cells."""
_CHANGING_KEYS = {"2,000 keys": 2000, "a new key in every event": 10**9}
_WRITTEN = """
try:
    logscan.query({source!r}, {statement!r}, dialect={dialect!r}).write(open(os.devnull, "wb"), {format!r})
except logscan.QueryError as error:
    assert {is_refused}, error
else:
    assert not {is_refused}
"""
_MOST_ROUNDS = 2


def run(root: Path, gigabytes: float, rounds: int) -> None:
    sizes = gigabytes / 10, gigabytes
    measure.print_heading(
        f"Seconds and peak megabytes, at {sizes[0]:g} GB and at ten times that",
        ["Work", "Seconds", "At ten times", "Ratio", "Memory", "At ten times"],
    )
    for statement in _STATEMENTS:
        label = f"`{statement}`".replace("|", "\\|")
        _print_growth(label, [shapes.orders(root, size) for size in sizes], statement, "jsonl")
    for (name, keys), format in itertools.product(_CHANGING_KEYS.items(), ("csv", "parquet")):
        folders = [_changing_keys(root, int(size * _EVENTS_A_GIGABYTE), keys) for size in sizes]
        events, is_refused = f"{int(sizes[0] * _EVENTS_A_GIGABYTE):,} events", keys > _EVENTS_A_GIGABYTE
        label = f"`select *` to {format}, {name}, from {events}{' (refused)' * is_refused}"
        if not is_refused or sizes[0] * _EVENTS_A_GIGABYTE > 6000:  # A smaller table is within the limit.
            _print_growth(label, folders, "select *", format, is_refused)
    _beside_copy(root, gigabytes, min(rounds, _MOST_ROUNDS))


def _print_growth(label: str, folders: list[Path], statement: str, format: str, is_refused: bool = False) -> None:
    dialect = "sls" if statement.startswith("select") else "splunk"
    code = partial(_WRITTEN.format, statement=statement, dialect=dialect, format=format, is_refused=is_refused)
    (first, first_peak), (second, second_peak) = (measure.in_own_process(code(source=str(f))) for f in folders)
    measure.print_row([label, first, second, f"{second / first:.1f}", round(first_peak), round(second_peak)])


def _changing_keys(root: Path, events: int, keys: int) -> Path:
    def write(folder: Path) -> None:
        lines = (json.dumps({"id": n, "level": "info", f"key{n * 7 % keys}": n}) + "\n" for n in range(events))
        (folder / "events.jsonl").write_text("".join(lines))

    return data.generated(root / f"keys-{keys}-{events}", write)


def _beside_copy(root: Path, gigabytes: float, rounds: int) -> None:
    """The wordings are checked and chosen on a tenth of the data."""
    measure.print_heading(
        "zstd, cold: whole events to a file", ["Logs", "Format", "logscan", "DuckDB's COPY", "DuckDB / logscan"]
    )
    logs: dict[str, Callable[[float], Path]] = {
        "access": lambda size: data.access_logs(root, size)["zstd"],
        "orders": partial(shapes.orders, root),
    }
    with tempfile.TemporaryDirectory() as scratch:
        for (shape, folder_of), format in itertools.product(logs.items(), ("parquet", "csv")):
            sample, folder, file = folder_of(gigabytes / 10), folder_of(gigabytes), Path(scratch, f"out.{format}")
            _write(sample, file)
            expected, times = _digest(file), {}
            for wording in list(_wordings(sample, format)):
                times[wording] = measure.seconds(partial(_copy, wording, sample, file))
                if _digest(file) != expected:
                    raise SystemExit(f"DuckDB disagrees: {wording}")
            best = min(times, key=times.__getitem__)
            runs = {"logscan": partial(_write, folder, file), "DuckDB": partial(_copy, best, folder, file)}
            ours, theirs = measure.medians(runs, rounds, before=file.unlink).values()
            measure.print_row([shape, format, ours, theirs, f"{theirs / ours:.2f}"])


def _write(folder: Path, file: Path) -> None:
    with file.open("wb") as out:
        logscan.query(folder, "select *").write(out, file.suffix[1:])


def _wordings(sample: Path, format: str) -> Iterator[str]:
    """DuckDB is given the names, with or without the integers' type, and need not keep the order."""
    events = list(logscan.query(sample, "select * limit 1000"))
    typed = {name: "BIGINT" if type(value) is int else "VARCHAR" for event in events for name, value in event.items()}
    codecs = [", compression snappy", ", compression zstd"] if format == "parquet" else [""]
    for columns, codec in itertools.product((typed, dict.fromkeys(typed, "VARCHAR")), codecs):
        yield f"copy (from read_ndjson('FOLDER/*', columns={columns})) to 'FILE' (format {format}{codec})"


def _copy(wording: str, folder: Path, file: Path) -> None:
    with duckdb.connect(config=dict(engines.DUCKDB_SETTINGS)) as connection:
        connection.execute(wording.replace("FOLDER", str(folder)).replace("FILE", str(file)))


def _digest(file: Path) -> object:
    """What is the same for files with the same names and texts, in any order of rows."""
    with duckdb.connect(config=dict(engines.DUCKDB_SETTINGS)) as connection:
        rows = (
            connection.read_csv(file, all_varchar=True) if file.suffix == ".csv" else connection.read_parquet(str(file))
        )
        texts = ", ".join(f'"{name}"::varchar' for name in sorted(rows.columns))
        return sorted(rows.columns), rows.aggregate(f"count(*), sum(hash({texts}))").fetchall()
