"""Packs a source's new events into row blocks."""

from __future__ import annotations

import contextlib
import itertools
import uuid
from collections.abc import Generator, Iterable, Iterator
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from logscan.catalog.lineage import Chains, Progress
from logscan.catalog.packer import FIRST_OBJECT, Packer
from logscan.catalog.urls import would_list
from logscan.channel import Cancelled, Channel, Stop
from logscan.engine.execution import Execution, Job
from logscan.engine.figures import batch_of
from logscan.engine.tables import Table
from logscan.errors import UsageError
from logscan.plan.expressions import Field, Form
from logscan.plan.nodes import ALL_TIME
from logscan.report import Problem
from logscan.scanner import reader
from logscan.scanner.meter import IndexMeter, Meter
from logscan.scanner.pace import Pace
from logscan.scanner.prefetch import Block, runs_of_blocks
from logscan.scanner.reader import BlockReader, Piece
from logscan.scanner.request import ScanRequest
from logscan.scanner.row_blocks import Origin
from logscan.scanner.storage import LogObject

_COLUMNS = (("record", Field(0, Form.RECORD)), ("time", Field(0, Form.TIME)))


class Ingest(Execution):
    COLUMNS: ClassVar = dict.fromkeys(("events_added", "objects_written", "bytes_written", "sources_unchanged"), int)

    def __init__(self, job: Job, destination: Table) -> None:
        super().__init__(job)
        self._destination = destination

    def _results(self) -> Iterator[pa.RecordBatch]:
        """The work has a thread of its own, so that Ctrl-C cannot strike in the middle of a block."""
        channel = Channel[pa.RecordBatch](1, self._stop)
        self._workers.append(channel.fill_from(self._ingest, len, "logscan-ingest"))
        return iter(channel)

    def _ingest(self) -> Iterator[pa.RecordBatch]:
        table = self._table = self._open("", [ALL_TIME])
        if would_list(table.table.source, self._destination.source, FIRST_OBJECT):
            raise UsageError("The destination is inside the source, which would then hold every event twice.")
        # What has been read from a pipe is written even after a stop, so the destination has a Stop of its own.
        store = self._destination.sources.open(self._destination.source, IndexMeter(query=self.meter), Stop())
        self._budget.watch(store.place)
        packer = self._packer = Packer(store, self.job.threads, may_share=table.table.source == "-")
        with contextlib.closing(packer):
            chains = self._chains = Chains(packer.resume(), is_local=not table.store.is_remote)
            objects = self._all_objects(table)
            changed = [found for found in objects if not chains.take_if_unchanged(found)]
            self.meter.bytes_listed = sum(found.size for found in changed)
            self._admit(table, changed)
            continued = {found.key: self._chain_continued(found) for found in chains.in_order_of_claim(changed)}
            blocks = self._whole_blocks(table, changed)
            try:
                for block in itertools.chain.from_iterable(runs_of_blocks(blocks)):
                    self._ingest_object(block, continued[block.object.key])
            except Cancelled:
                packer.write_object()
                raise
            packer.write_object()
        self._note_overrun()
        figures = packer.events, packer.objects, packer.stored_bytes, len(objects) - len(changed)
        yield batch_of(self.COLUMNS, dict(zip(self.COLUMNS, figures, strict=True)))

    def _chain_continued(self, found: LogObject) -> Origin | None:
        """The end of the longest chain with whose events the object starts."""
        candidates = self._chains.candidates(found)
        if not candidates:
            return None
        counts, progress, best, meter = {origin.events for origin in candidates}, Progress(), None, Meter()
        for piece in filter(None, self._pieces(Block(0, found), counts, [], meter)):
            progress.add(piece.rows.column(0))
            if progress.events in counts:
                best = next(filter(progress.is_at, candidates), best)
            if progress.events >= max(counts):
                break
        self.meter.add(bytes_scanned=meter.bytes_scanned)
        if best:
            self._chains.take(best)
        elif any(origin.url == self._chains.name_of(found) for origin in candidates):
            self.meter.note("Some objects have been replaced. Their old events stay, beside the new.")
        return best

    def _ingest_object(self, block: Block, known: Origin | None) -> None:
        found, packer, progress = block.object, self._packer, Progress()
        name = self._chains.name_of(found)
        had, chain = (known.events, known.chain) if known else (0, uuid.uuid4().hex[:16])
        reasons: list[str] = []
        for piece in self._pieces(block, [had - 1, had], reasons, self.meter):
            if piece:
                records, seconds = piece.rows.columns
                if records.nbytes > reader.MAX_EVENT_BYTES and _longest(records) > reader.MAX_EVENT_BYTES:
                    reasons.append(f"with its fields, an event is over the limit of {reader.MAX_EVENT_BYTES >> 20} MiB")
                    break
                progress.add(records)
                here, is_new = progress.origin(name, "", chain), progress.events > had
                if known and progress.events == had:
                    if not progress.is_at(known):
                        break
                    if is_new := here.last_size > known.last_size:
                        self.meter.note("An event was unfinished when it was ingested. Now its whole is there too.")
                    known = None
                if is_new:
                    packer.add(records, seconds, piece.segment, piece.times)
                    if not found.is_stream:
                        packer.reached(here)
            packer.write_if_due()
        if known and not reasons:
            reasons.append("it changed while it was read")
        self.problems |= {Problem(found.url, reason) for reason in reasons}
        if found.stamp and not reasons and self._table.store.is_unchanged(found):
            packer.reached(progress.origin(name, found.stamp, chain))

    def _pieces(self, block: Block, cuts: Iterable[int], reasons: list[str], meter: Meter) -> Generator[Piece | None]:
        """No piece runs past a cut, which is a number of events."""
        request = ScanRequest(_COLUMNS, options=self._table.table.options)
        pace = Pace(prompt=block.object.is_stream)
        blocks = BlockReader(request, self._table.fetcher, pace, meter, self._stop, "ingest")
        ahead, seen = sorted((cut for cut in cuts if cut > 0), reverse=True), 0
        with contextlib.closing(blocks.read(block)) as pieces:
            for piece in pieces:
                while piece and ahead and ahead[-1] - seen < piece.rows.num_rows:
                    if count := ahead.pop() - seen:
                        yield piece._replace(rows=piece.rows[:count])
                        piece, seen = piece._replace(rows=piece.rows[count:]), seen + count
                seen += piece.rows.num_rows if piece else 0
                yield piece
        reasons += blocks.reasons


def _longest(records: pa.Array) -> int:
    return int(pc.max(pc.binary_length(records)).as_py())
