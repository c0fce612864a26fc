"""Reads a batch's inputs through the script, and keeps the results until the batch has been recorded."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logscan.channel import Stop
from logscan.engine import database
from logscan.engine.tables import OpenTable
from logscan.scanner import row_blocks
from logscan.scanner.meter import Meter
from logscan.scanner.pace import Pace
from logscan.scanner.prefetch import RUN_OBJECTS, Block, runs_of_blocks
from logscan.scanner.ranges import Range
from logscan.scanner.reader import BlockReader, Selection
from logscan.scanner.storage import Download, Unreadable
from logscan.session import Session
from logscan.transform.inputs import Input, is_json, may_be_growing
from logscan.transform.marks import END_BYTES, Digest, Mark, hashed, raw_bytes
from logscan.transform.output import Output
from logscan.transform.program import Program
from logscan.transform.task import Batch, Setup

STEP_BYTES = 12 * 1024 * 1024
"""The script runs on this much at a time, since each of its outputs has a fixed cost."""

_JSON_READERS = ("json", "cloudwatch", "otlp")
"""Their events end with a bracket, and not with a line."""
_RESUMABLE_READERS = ("lines", "access", "logfmt", "timed", "syslog")


@dataclass(frozen=True, kw_only=True)
class _Part(Block):
    input: Input
    digest: Digest


class Attempt:
    def __init__(self, setup: Setup, program: Program, session: Session, stop: Stop) -> None:
        self.outputs = [Output() for _ in setup.destinations]
        self._routes = [setup.routes[name] for name in program.outputs]
        self._program = program
        self._stop = stop
        self._own_stop = Stop()
        self._queries = database.BatchQueries(self._own_stop)
        self._meter = Meter()
        self._tables = [OpenTable(session.table(*place), [], None, Meter(), self._own_stop) for place in setup.sources]
        self._entries: list[dict[str, Any]] = []
        self._counts: Counter[str] = Counter()
        self._held: list[pa.RecordBatch] = []
        self._held_bytes = 0

    def read(self, inputs: Sequence[tuple[int, Input]]) -> dict[int, str]:
        """Gives the reason for each that could not be read whole."""
        readers = [
            BlockReader(
                self._program.request(table.table.options), table.fetcher, Pace(), self._meter, self._stop, "job"
            )
            for table in self._tables
        ]
        failures = {}
        for part in itertools.chain.from_iterable(
            runs_of_blocks(itertools.starmap(self._started, inputs), RUN_OBJECTS)
        ):
            try:
                self._read(part, readers[part.input.source])
            except Unreadable as error:
                failures[part.number] = str(error)
        self._transform()
        return failures

    def record(self, batch: Batch) -> dict[str, Any]:
        counts = {**self._counts, "events_out": sum(output.events for output in self.outputs), "batches": 1}
        written = [number for number, output in enumerate(self.outputs) if output.events]
        return {"number": batch.number, "now": batch.now, "inputs": self._entries, "counts": counts, "outputs": written}

    def close(self) -> None:
        self._own_stop.set()
        for output in self.outputs:
            output.close()

    def _started(self, number: int, each: Input) -> _Part:
        store, found = self._tables[each.source].store, each.found
        if each.format and each.end and each.start > END_BYTES and each.format.reader in _RESUMABLE_READERS:
            # A range starts after a line break, and here one always does.
            digest, chunks = Digest(each.earlier, each.start), store.open(found, each.start, each.end)
            download = _closing(itertools.chain([b"\n"], digest.through(chunks)), chunks)
            part, found = Range(each.start, each.end, each.format), dataclasses.replace(found, size=each.end)
            return _Part(number, found, None, download, range=part, input=each, digest=digest)
        digest, chunks = Digest(), store.open(found, 0, each.end if each.format else found.size)
        download = _closing(digest.through(raw_bytes(chunks), each.end), chunks)
        return _Part(number, found, None, download, input=each, digest=digest)

    def _read(self, part: _Part, reader: BlockReader) -> None:
        each, before, digest = part.input, self._meter.events_scanned, part.digest
        earlier, latest = each.earlier or Mark("", "", end=0), list[pa.RecordBatch]()
        with contextlib.closing(reader.read(part, Selection(start=each.start))) as pieces:
            for piece in filter(None, pieces):
                self._hold(latest)
                latest = [piece.rows]
                if self._held_bytes >= STEP_BYTES:
                    self._transform()
        if reader.reasons:
            raise Unreadable(reader.reasons[0])
        last, taken = _last_event(part, reader)
        self._hold(
            rows.filter(pc.less(rows[self._program.position], taken)) if taken < digest.end else rows for rows in latest
        )
        counted = self._meter.events_scanned - before - (taken < digest.end)
        is_retaken = each.start < earlier.taken
        events = counted + (earlier.events - is_retaken) * bool(part.range)
        end, head, tail, crc = digest.values()
        if part.range:
            store = self._tables[each.source].store
            head, tail = earlier.head, hashed(store.read(each.found, end - END_BYTES, end))
        stamp = each.stamp * (taken == end)
        mark = Mark(
            each.found.url, stamp, each.found.version, end, head, tail, crc, events, taken, last, reader.left_open >= 0
        )
        self._entries.append(
            {
                "source": each.source,
                "family": each.family,
                "start": each.start,
                "earlier": each.earlier,
                "mark": mark if each.end != 0 else Mark(mark.url, stamp),
                "object": dataclasses.asdict(each.found),
            }
        )
        new = events - earlier.events + is_retaken
        self._counts.update(events_in=new, events_dropped=new, bytes_in=end - earlier.end)

    def _hold(self, batches: Iterable[pa.RecordBatch]) -> None:
        for rows in batches:
            self._held.append(rows)
            self._held_bytes += rows.nbytes

    def _transform(self) -> None:
        if not self._held:
            return
        rows, self._held, self._held_bytes = pa.Table.from_batches(self._held), [], 0
        is_kept = np.zeros(rows.num_rows, bool)
        for route, results in zip(self._routes, self._program.run(self._queries, rows), strict=True):
            for records, seconds, kept in results:
                self.outputs[route].add(records, seconds)
                is_kept[kept.to_numpy()] = True
        self._counts["events_dropped"] -= int(is_kept.sum())


def _last_event(part: _Part, reader: BlockReader) -> tuple[int, int]:
    """Where an event that may not have ended starts, and the position before which events can be taken."""
    digest, line = part.digest, part.digest.last_line
    if row_blocks.table_size(digest.head):
        return digest.end, digest.end
    is_whole = not line.strip() or reader.format.reader in _JSON_READERS or is_json(line)
    last = reader.left_open if reader.left_open >= 0 else digest.end if is_whole else digest.last_line_start
    waits = (reader.left_open >= 0 or line.startswith(b"{")) and may_be_growing(part.object)
    return last, part.input.taken if part.input.taken is not None else last if waits else digest.end


def _closing(chunks: Iterator[bytes], download: Download) -> Generator[bytes]:
    with contextlib.closing(download):
        yield from chunks
