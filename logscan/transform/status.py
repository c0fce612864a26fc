"""What a job has done, and how far behind it is."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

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
