"""Packs a source's new events into row blocks."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from logscan.catalog.packer import Packer
from logscan.channel import Cancelled, Channel, Stop
from logscan.engine.execution import Execution, Job
from logscan.engine.figures import batch_of
from logscan.engine.tables import Table
from logscan.errors import UsageError
from logscan.plan.expressions import Field, Form
from logscan.plan.nodes import ALL_TIME
from logscan.report import Problem
from logscan.scanner import reader, strings
from logscan.scanner.meter import Meter
from logscan.scanner.pace import Pace
from logscan.scanner.prefetch import Block, runs_of_blocks
from logscan.scanner.reader import BlockReader, Piece
from logscan.scanner.request import ScanRequest
from logscan.scanner.row_blocks import Origin
from logscan.scanner.storage import LogObject

_COLUMNS = (("record", Field(0, Form.RECORD)), ("time", Field(0, Form.TIME)))
_ROTATED = re.compile(r"(?:\.\d{1,3}|[.-]\d{4}-?\d\d-?\d\d[\d-]*)(?:\.(?:gz|zst|bz2|xz|lz4))?\Z")


class _Progress:
    """How many events of an object have been seen, and digests by which to know them again."""

    def __init__(self) -> None:
        self.events = 0
        self._hash = xxhash.xxh3_128()
        self._last = b""

    def add(self, records: pa.Array) -> None:
        self._hash.update(self._last)
        self._hash.update(strings.joined_bytes(records[:-1]))
        self._last = bytes(strings.joined_bytes(records[-1:]))
        self.events += len(records)

    def origin(self, url: str, stamp: str = "") -> Origin:
        return Origin(url, stamp, self.events, self._hash.hexdigest(), xxhash.xxh3_64_hexdigest(self._last))


class Ingest(Execution):
    COLUMNS: ClassVar = dict.fromkeys(("events_added", "objects_written", "bytes_written", "sources_unchanged"), int)

    def __init__(self, job: Job, destination: Table) -> None:
        super().__init__(job)
        self._destination = destination
        self._unchanged = 0

    def _results(self) -> Iterator[pa.RecordBatch]:
        """The work has a thread of its own, so that Ctrl-C cannot strike in the middle of a block."""
        channel = Channel[pa.RecordBatch](1, self._stop)
        self._workers.append(channel.fill_from(self._ingest, len, "logscan-ingest"))
        return iter(channel)

    def _ingest(self) -> Iterator[pa.RecordBatch]:
        table = self._table = self._open("", [ALL_TIME])
        # What has been read from a pipe is written even after a stop, so the destination has a Stop of its own.
        store = self._destination.sources.open(self._destination.source, Meter(), Stop())
        self._inside = store.url.rstrip("/") + "/"
        if self._inside.startswith(table.store.url.rstrip("/") + "/"):
            raise self._overlap()
        packer = self._packer = Packer(store, self.job.threads, may_share=table.table.source == "-")
        with contextlib.closing(packer):
            self._origins: dict[str, list[Origin]] = defaultdict(list)
            for origin in packer.resume():
                self._origins[self._family(origin.url)].append(origin)
            objects, lister = table.listing.objects(ALL_TIME, None, self._stop)
            self._workers.append(lister)
            try:
                for run in runs_of_blocks(self._new_blocks(objects)):
                    for block in run:
                        self._ingest_object(block)
            except Cancelled:
                packer.write_object()
                raise
            packer.write_object()
        figures = packer.events, packer.objects, packer.stored_bytes, self._unchanged
        yield batch_of(self.COLUMNS, dict(zip(self.COLUMNS, figures, strict=True)))

    def _overlap(self) -> UsageError:
        return UsageError("The destination is inside the source, which would then hold every event twice.")

    def _family(self, url: str) -> str:
        """A log on this machine keeps its events when it is rotated to another name."""
        return url if self._table.store.is_remote else _ROTATED.sub("", url)

    def _new_blocks(self, objects: Iterable[LogObject]) -> Iterator[Block]:
        done = {(origin.url, origin.stamp) for origins in self._origins.values() for origin in origins if origin.stamp}
        for number, found in enumerate(objects):
            if found.url.startswith(self._inside + "shard-"):
                raise self._overlap()
            if (found.url, found.stamp) in done:
                self._unchanged += 1
                self.meter.add(bytes_listed=-found.size)
            else:
                yield Block(number, found, download=self._table.fetcher.open(found))

    def _ingest_object(self, block: Block) -> None:
        found, packer, progress = block.object, self._packer, _Progress()
        known = self._origins_matching(block)
        had = known[0].events if known else 0
        if self._candidates(found):
            block = Block(block.number, found)  # Its download has been used.
        reasons: list[str] = []
        for piece in self._pieces(block, [had - 1, had], reasons):
            if piece:
                records, seconds = piece.rows.columns
                if records.nbytes > reader.MAX_EVENT_BYTES and _longest(records) > reader.MAX_EVENT_BYTES:
                    reasons.append(f"with its fields, an event is over the limit of {reader.MAX_EVENT_BYTES >> 20} MiB")
                    break
                progress.add(records)
                here = progress.origin(found.url)
                if here.events == had and here.digest != known[0].digest:
                    reasons.append("it changed while it was read")
                    break
                # The last event that was ingested may have been unfinished then.
                if here.events > had or (here.events == had and all(here[2:] != origin[2:] for origin in known)):
                    packer.add(records, seconds, piece.segment, piece.times)
                    if not found.is_stream:
                        packer.reached(here)
            packer.write_if_due()
        self.problems |= {Problem(found.url, reason) for reason in reasons}
        if found.stamp and not reasons and self._table.store.is_unchanged(found):
            packer.reached(progress.origin(found.url, found.stamp))

    def _candidates(self, found: LogObject) -> list[Origin]:
        family = self._family(found.url)
        origins = [] if found.is_stream else self._origins.get(family, [])
        is_rotated = any(origin.url == family for origin in origins)
        return [origin for origin in origins if origin.events and (is_rotated or origin.url == found.url)]

    def _origins_matching(self, block: Block) -> list[Origin]:
        """The longest runs of events already ingested with which the object starts."""
        by_count = defaultdict(list)
        for origin in self._candidates(block.object):
            by_count[origin.events].append(origin)
        matching: list[Origin] = []
        progress, last = _Progress(), max(by_count, default=0)
        for piece in filter(None, self._pieces(block, by_count, []) if by_count else ()):
            progress.add(piece.rows.column(0))
            digest = progress.origin("").digest
            matching = [origin for origin in by_count.get(progress.events, ()) if origin.digest == digest] or matching
            if progress.events >= last:
                break
        if not matching and any(origin.url == block.object.url for origin in self._candidates(block.object)):
            self.meter.note("Some objects have been replaced. Their old events stay, beside the new.")
        return matching

    def _pieces(self, block: Block, cuts: Iterable[int], reasons: list[str]) -> Generator[Piece | None]:
        """No piece runs past a cut, which is a number of events."""
        request = ScanRequest(_COLUMNS, options=self._table.table.options)
        pace = Pace(prompt=block.object.is_stream)
        reading = BlockReader(request, self._table.fetcher, pace, self.meter, self._stop, "ingest").read(block)
        ahead, seen = sorted((cut for cut in cuts if cut > 0), reverse=True), 0
        with contextlib.closing(reading):
            while True:
                try:
                    piece = next(reading)
                except StopIteration as end:
                    reasons += end.value
                    return
                while piece and ahead and ahead[-1] - seen < piece.rows.num_rows:
                    if count := ahead.pop() - seen:
                        yield piece._replace(rows=piece.rows[:count])
                        piece, seen = piece._replace(rows=piece.rows[count:]), seen + count
                seen += piece.rows.num_rows if piece else 0
                yield piece


def _longest(records: pa.Array) -> int:
    return int(pc.max(pc.binary_length(records)).as_py())
