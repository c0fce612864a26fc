"""Whether a job that has changed can go on, or start over, with no event lost or written twice."""

from __future__ import annotations

from collections.abc import Sequence

from logscan.common.errors import UsageError
from logscan.engine.incremental import Watcher
from logscan.scanner.follow import Cursor
from logscan.scanner.follow.source import Source
from logscan.transform.definition import GO_ON, START_OVER
from logscan.transform.shard import Shard
from logscan.transform.state import JobState


def check_can_go_on(shards: Sequence[Shard], has_same_destinations: bool) -> None:
    """Refuses to go on while a batch is half written, since only the job's earlier form can finish it."""
    for shard in shards:
        if not shard.log.unconfirmed:
            continue
        if not has_same_destinations or shard.missing_outputs():
            raise UsageError(
                "The job stopped in the middle of a batch, which only its earlier form can finish. "
                f"Run that with --once first, or say --{START_OVER}."
            )
        shard.log.unconfirmed = None


def check_can_start_over(state: JobState, watchers: Sequence[Watcher]) -> None:
    """Refuses to start over if that would delete output that cannot be made again."""
    sources = [Source(watcher.source.store, watcher.source.store.endpoint) for watcher in watchers]
    for watcher, source in zip(watchers, sources, strict=True):
        for found in watcher.poll(must_sweep=True):
            source.add(found)
    cursors = [cursor for log in state.logs for cursor in log.cursors if cursor.end and not cursor.is_copy]
    if lost := sum(not any(_still_has(source, cursor) for source in sources) for cursor in cursors):
        raise UsageError(
            f"Starting over would delete events that the source no longer has, from {lost:,} of its objects. "
            f"Say --{GO_ON}, or give the job another name or destination."
        )


def _still_has(source: Source, cursor: Cursor) -> bool:
    if (listed := source.last_listed(cursor.name.own)) and source.log(listed).is_described_by(cursor):
        return True
    return any(log.continues(cursor) for log in source.may_hold(cursor))
