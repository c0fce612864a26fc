"""Whether a job that has changed can go on, or start over, with no event lost or written twice."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from logscan.errors import UsageError
from logscan.transform import marks
from logscan.transform.definition import GO_ON, START_OVER
from logscan.transform.families import Families
from logscan.transform.shard import Shard
from logscan.transform.watcher import Watcher


def check_can_go_on(shards: Sequence[Shard], has_same_destinations: bool) -> None:
    for shard in (shard for shard in shards if shard.log.unconfirmed):
        if not has_same_destinations or shard.lacking():
            raise UsageError(
                "The job stopped in the middle of a batch, which only its earlier form can finish. "
                f"Run that with --once first, or say --{START_OVER}."
            )


def check_can_start_over(shards: Sequence[Shard], watchers: Sequence[Watcher]) -> None:
    """Output is deleted only if it can be made again."""
    listed, families = defaultdict(list), Families(shard.log for shard in shards)
    for watcher in watchers:
        for family, found in families.of(watcher.look(must_sweep=True), watcher.table.store):
            listed[family].append((watcher.table.store, found))
    for family, held in (pair for shard in shards for pair in shard.log.marks.items()):
        for mark in (mark for mark in held if mark.end > 0):
            if not any(
                marks.stamp_of(found, store) == mark.stamp or any(marks.matches(store, found, [mark]))
                for store, found in listed[family]
            ):
                raise UsageError(
                    f"Starting over would delete events that the source no longer has, such as those of {mark.url}. "
                    f"Say --{GO_ON}, or give the job another name or destination."
                )
