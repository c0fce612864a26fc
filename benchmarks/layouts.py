"""A group-by through an `nginx` layout and through a `regex`, beside peers that are given the same parse by hand."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import logscan
from benchmarks import engines, formats, measure

_NGINX = (
    '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent" '
    "$host $request_time"
)
_REGEX = (
    r"^(?P<at>\S+) (?P<level>\w+) +\[(?P<thread>[^]]*)\] (?P<host>\S+) status (?P<status>\d+), (?P<bytes>\d+) bytes: "
    r"(?P<message>.*)"
)
_BY_HAND = " status ([0-9]+), ([0-9]+) bytes: "
"""The peers need match only the part that the query reads, which is their quickest."""


def _nginx_line(event: formats.Event) -> str:
    return f"{formats.combined_line(event)[:-1]} {event['Host']} {(event['EndTime'] - event['BeginTime']) / 1000:.3f}\n"


def application_line(event: formats.Event) -> str:
    level = "ERROR" if event["Status"] >= 500 else "INFO"
    return (
        "{Time} {0:5} [http worker {1}] {Host} status {Status}, {Bytes} bytes: {Method} {Uri} for {UserId} "
        "from {ClientIp} with {UserAgent}\n"
    ).format(level, event["Bytes"] % 16, **event)


def run(root: Path, gigabytes: float, rounds: int) -> None:
    measure.print_heading(
        "zstd, through a layout: count and sum of bytes by status",
        ["Layout", "Raw MB", "Decompress only", "logscan", "DuckDB", "ClickHouse", "Faster peer / logscan"],
    )
    for kind, definition, line, size, by_hand in (
        ("nginx", _NGINX, _nginx_line, "body_bytes_sent", ('" ([0-9]+) ([0-9]+) ', (7, 8, 12))),
        ("regex", _REGEX, application_line, "bytes", (_BY_HAND, None)),
    ):
        folder = formats.logs(root / f"{kind}-{gigabytes:g}gb", line, gigabytes)
        (layout := root / f"{kind}.toml").write_text(f"{kind} = '{definition}'\n")
        ours = partial(_query_logscan, folder, f"select status, count(*), sum({size}) group by 1", layout)
        runs = measure.best_agreeing({"logscan": [ours], **formats.peers(folder, *by_hand)})
        times = measure.medians({"floor": partial(engines.decompress_only, folder), **runs}, rounds)
        ratio = min(times["duckdb"], times["clickhouse"]) / times["logscan"]
        measure.print_row([kind, f"{engines.decompress_only(folder) / 1e6:,.0f}", *times.values(), f"{ratio:.2f}"])


def _query_logscan(folder: Path, statement: str, layout: Path) -> Any:
    return logscan.query(folder, statement, format=layout).to_arrow()
