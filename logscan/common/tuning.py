"""The sizes and delays that a session works with. They are no user's settings, and only the limits change an answer.

Tests pass small ones, to meet in a few bytes and milliseconds the boundaries that real logs take gigabytes to reach.
"""

from __future__ import annotations

from typing import NamedTuple

KIB, MIB = 1024, 1024 * 1024


class Tuning(NamedTuple):
    # Stores
    chunk_bytes: int = 256 * KIB
    read_ahead_bytes: int = 4 * MIB
    """How far a download may run ahead of its reader."""
    checked_bytes: int = 8 * MIB
    """Where reads are not pinned to a version, this much is held until the object is seen to be the same."""
    page_keys: int = 1000
    lane_pages: int = 8
    """A listing that is longer goes on in lanes, side by side, each of which lists so many pages ahead."""
    first_backoff_seconds: float = 0.1
    conflict_pause_seconds: float = 0.5
    max_failures_in_a_row: int = 200
    """How many objects may use up their attempts. Trying the rest would only take hours to say the same."""
    multipart_bytes: int = 256 * MIB
    """A larger upload goes in parts. One request may hold 5 GB, but one that fails is sent again whole."""
    part_bytes: int = 32 * MIB

    # Caches
    cached_piece_bytes: int = 4 * MIB
    cache_pending_bytes: int = 128 * MIB
    cache_transaction_bytes: int = 16 * MIB
    kept_event_bytes: int = 256 * KIB
    """A search keeps this much of the whole events that it finds in a split, however small that is."""
    stretch_bytes: int = 4 * MIB
    """How finely an object's times are remembered."""

    # Scanning
    window_bytes: int = 256 * KIB
    """What is decompressed at a time: little enough to be scanned while it is still in the CPU's cache."""
    own_thread_bytes: int = 4 * MIB
    """An object is decompressed on an idle core only once it has given this much, since it may be about to end."""
    bundled_object_bytes: int = 256 * KIB
    """Neighbouring objects of up to this stored size are read and cached in bundles."""
    bundle_objects: int = 48
    """How many a bundle has, on average."""
    single_objects: int = 32
    """How many small objects a pass reads one by one before it makes bundles."""
    range_bytes: int = 32 * MIB
    overlap_bytes: int = 64 * KIB
    """What is fetched beyond a range of lines, for the end of its last line."""
    max_event_bytes: int = 256 * MIB
    max_bytes_without_event: int = 512 * MIB
    """A few kilobytes can decompress to terabytes with no line end."""
    batch_bytes: int = 4 * MIB
    probed_bytes: int = 4 * MIB
    """An object of this size whose name says nothing is worth a request, to see whether it is Parquet."""
    spooled_memory_bytes: int = 32 * MIB
    max_spooled_bytes: int = 16 * 1024 * MIB
    """The most that is copied of Parquet or a zip archive that cannot be read in place."""
    max_members: int = 100_000
    """The most entries in an archive, with those of the archives inside it."""

    # Queries
    is_optimised: bool = True
    """Whether the planner does more than it must."""
    always_splits_aggregates: bool = False
    """Whether readers do the partial half of an aggregate on one machine too, as they do on a cluster."""
    few_groups: int = 2048
    """A partial aggregate with no more groups than this is always worth its time."""
    held_group_bytes: int = 64 * MIB
    """What a reader may hold of a group-by."""
    splits_foreseen: int = 100_000
    """The most that are weighed against a budget up front. They wait in memory, and the first row waits for them."""
    sorted_run_bytes: int = 64 * MIB
    """How much of a result by time is sorted in memory at once."""
    piece_bytes: int = 8 * MIB
    """How many rows the coordinator takes at a time, to thin them for dedup or to make transactions of them."""
    max_transaction_bytes: int = 512 * MIB
    worker_page_bytes: int = 8 * MIB
    kept_result_bytes: int = 64 * MIB
    """A streamed result up to this size is kept, so that using it again does not scan again."""

    # Ingest and indexes
    row_block_bytes: int = 4608 * KIB
    """The most raw bytes in a row block: a little over a batch, so that one is not split."""
    packed_object_bytes: int = 128 * MIB
    sidecar_objects: int = 2000
    least_probed_events: int = 1000
    """A smaller object is too little evidence that hits are common."""

    # Jobs
    first_retry_seconds: float = 2
    quiet_seconds: float = 2
    """The time with no write after which an event of several lines is taken to be whole."""
    tick_seconds: float = 0.2
    status_seconds: float = 2
    ledger_seconds: float = 900
    """How often a job that goes on adds what it has used to the ledger."""
    batch_objects: int = 1000
    records_kept: int = 100
    """How many of a shard's batches stay after a checkpoint has them, so a stalled runner finds its number taken."""
    small_sweep_requests: int = 3
    """A source whose whole listing takes no more requests than this is swept at every poll."""
    recent_folders: int = 16

    # Queries that follow
    local_poll_seconds: float = 0.25
    remote_poll_seconds: float = 2
    sweep_seconds: float = 600
    follow_quiet_seconds: float = 1
    """As `quiet_seconds`, for someone who is watching."""
    local_sweep_share: float = 0.005
    """The share of the time that goes to listing a folder in which nothing has been seen to change."""
    glanced_files: int = 1000
    """How many of the files and folders that have not changed lately are looked at in one poll."""
    held_files: int = 256
    """How many of a followed source's files are kept open, in case they are moved away or deleted."""
    gone_seconds: float = 300
    """How long a log that has gone is remembered at least, in case it turns up under another name."""
    gone_logs: int = 1000
    """How many such logs are forgotten at once."""

    # The console
    queue_seconds: float = 5
    max_reply_bytes: int = 32_000_000


USUAL = Tuning()
