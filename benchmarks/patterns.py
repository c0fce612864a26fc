"""`patterns` beside a count of the same logs: an application's timed text, and JSON with a message."""

from __future__ import annotations

import itertools
import json
import zlib
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import logscan
from benchmarks import engines, formats, measure

_COMPONENTS = "OrderService PaymentClient StockCache SessionStore SearchIndexer MailQueue".split()
_ACTIONS = "Loaded Saved Refreshed Evicted Retrying Rejected Queued Replicated Expired Validated".split()
_DETAILS = (
    "request {RequestId} for user {UserId} from {ClientIp} in {millis} ms",
    "{Method} {Uri} with status {Status}, {Bytes} bytes sent",
    "entry on {Host}:8443 after {millis}ms, region={Region} size={Bytes}",
    "batch of {Bytes} rows, because the lease of worker {Status} had run out",
    "the connection to {ClientIp}:5432, with {millis} waiting and trace id {RequestId}",
)
_KINDS = list(itertools.product(_COMPONENTS, _ACTIONS, _DETAILS))


def _parts(event: formats.Event) -> tuple[str, str, str, str]:
    """The time, level, logger and message. A few of the 300 kinds are most of the events."""
    chance = zlib.crc32(event["RequestId"].encode()) / 2**32
    component, action, detail = _KINDS[int(chance**3 * len(_KINDS)) * 7 % len(_KINDS)]
    seconds, millis = divmod(event["BeginTime"], 1000)
    time = f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.{millis:03}Z"
    level = {"Rejected": "ERROR", "Retrying": "WARN"}.get(action, "INFO")
    message = f"{action} {detail.format(millis=event['EndTime'] - event['BeginTime'], **event)}"
    return time, level, f"com.example.shop.{component}", message


def _text_line(event: formats.Event) -> str:
    time, level, logger, message = _parts(event)
    return f"{time} {level:5} [worker-{event['Bytes'] % 16}] {logger} - {message}\n"


def _json_line(event: formats.Event) -> str:
    time, level, logger, message = _parts(event)
    record = {"time": time, "level": level, "logger": logger, "message": message, "host": event["Host"]}
    return json.dumps(record | {"request_id": event["RequestId"]}, separators=(",", ":")) + "\n"


def run(root: Path, gigabytes: float, rounds: int) -> None:
    measure.print_heading(
        "zstd: patterns beside a count", ["Logs", "Raw MB", "Patterns found", "Count", "Patterns", "Patterns / count"]
    )
    for name, line in (("text", _text_line), ("json", _json_line)):
        folder = formats.logs(root / f"messages-{name}-{gigabytes:g}gb", line, gigabytes)
        found = _patterns(folder)
        if sum(found["count"].to_pylist()) != _count(folder)[0][0].as_py():
            raise SystemExit("The patterns' counts do not add up to the count.")
        times = measure.medians({"count": partial(_count, folder), "patterns": partial(_patterns, folder)}, rounds)
        size, ratio = engines.decompress_only(folder) / 1e6, times["patterns"] / times["count"]
        measure.print_row([name, f"{size:,.0f}", len(found), *times.values(), f"{ratio:.2f}"])


def _count(folder: Path) -> Any:
    return logscan.query(folder, "select count(*)").to_arrow()


def _patterns(folder: Path) -> Any:
    return logscan.patterns(folder).to_arrow()
