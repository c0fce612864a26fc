"""What a job has done, and how far behind it is."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from logscan.errors import LogscanError, UsageError
from logscan.transform.state import ShardLog

COUNTS = ("events_in", "events_out", "events_dropped", "bytes_in", "replaced")
COLUMNS: dict[str, type] = {
    "job": str,
    "state": str,
    "shard": int,
    "checkpoint": int,
    **dict.fromkeys(("lag_seconds", "objects_waiting", "bytes_waiting", *COUNTS, "errors"), int),
    "last_object": str,
    "messages": dict,
}
_GAUGES = ("checkpoint", "lag_seconds", "objects_waiting", "bytes_waiting", "errors")


@dataclass(frozen=True)
class JobStatus:
    name: str
    state: str
    """running, stopped or new."""
    shards: list[dict[str, Any]]
    listing: Mapping[str, Any]
    """Of the latest run: `requests`, `cost`, `cost_a_day`, `currency`, `poll_seconds` and `sweep_seconds`."""
    errors: list[str]
    notes: list[str]

    def total(self, key: str) -> int:
        return sum(shard[key] for shard in self.shards)


def status_of(name: str, state: str, logs: Sequence[ShardLog], live: Mapping[str, Any]) -> JobStatus:
    """`live` is what the runner last said."""
    shards = []
    for number, log in enumerate(logs):
        own = live.get("shards", {}).get(str(number), {})
        messages = [*log.losses, *(message for message in own.get("errors", ()) if message not in log.losses)]
        shards.append(
            {
                "job": name,
                "state": state,
                "shard": number,
                "checkpoint": log.number,
                "lag_seconds": max(0, round(time.time() - own["oldest"])) if own.get("oldest") else 0,
                "objects_waiting": own.get("objects", 0),
                "bytes_waiting": own.get("bytes", 0),
                **{key: log.totals[key] for key in COUNTS},
                "errors": max(own.get("failing", 0) + len(log.losses), len(messages)),
                "last_object": log.latest.get("object"),
                "messages": messages,
            }
        )
    errors = [*live.get("errors", ()), *(message for shard in shards for message in shard["messages"])]
    return JobStatus(name, state, shards, live.get("listing", {}), list(dict.fromkeys(errors)), live.get("notes", []))


def metrics_of(statuses: Sequence[JobStatus]) -> str:
    """In Prometheus's text format. A job's name has nothing to escape."""
    families = {
        **{(key, "gauge"): key for key in _GAUGES},
        **{(f"{key}_total", "counter"): key for key in COUNTS},
    }
    lines = []
    for (name, kind), key in families.items():
        lines.append(f"# TYPE logscan_transform_{name} {kind}")
        for status in statuses:
            lines += [
                f'logscan_transform_{name}{{job_name="{status.name}",shard="{s["shard"]}"}} {s[key]}'
                for s in status.shards
            ]
    whole: dict[tuple[str, str], Callable[[JobStatus], object]] = {
        ("running", "gauge"): lambda status: int(status.state == "running"),
        ("list_requests_total", "counter"): lambda status: status.listing.get("requests", 0),
    }
    for (name, kind), value in whole.items():
        lines.append(f"# TYPE logscan_transform_{name} {kind}")
        lines += [f'logscan_transform_{name}{{job_name="{status.name}"}} {value(status)}' for status in statuses]
    return "\n".join(lines) + "\n"


@contextlib.contextmanager
def serving_metrics(host: str, port: int, statuses: Callable[[], Sequence[JobStatus]]) -> Iterator[int]:
    """Gives the port."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            try:
                code, body = 200, metrics_of(statuses()).encode()
            except LogscanError:
                code, body = 503, b"The job's state cannot be read.\n"
            self.send_response(code)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise UsageError(f"Cannot serve metrics at {host}:{port}: {error.strerror}.") from None
    threading.Thread(target=server.serve_forever, args=(0.05,), name="logscan-metrics", daemon=True).start()
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()
