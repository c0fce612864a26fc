"""One batch: read and transform its inputs, record which they were, and only then write.

Each destination gets at most one object, named after the record. So after a crash, what is missing can be made again.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import pickle
import shutil
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logscan.catalog import packer
from logscan.catalog.block_buffer import BlockBuffer
from logscan.channel import Stop
from logscan.engine import database
from logscan.engine.tables import OpenTable
from logscan.errors import ClusterError, LogscanError, SourceError
from logscan.functions.masking import KEY_VARIABLE, key_check
from logscan.plan.nodes import Period
from logscan.scanner import row_blocks
from logscan.scanner.codecs import compressed
from logscan.scanner.meter import Meter
from logscan.scanner.pace import Pace
from logscan.scanner.prefetch import RUN_OBJECTS, Block, runs_of_blocks
from logscan.scanner.ranges import Range
from logscan.scanner.reader import BlockReader, Selection
from logscan.scanner.row_blocks import Frame, Segment, Times
from logscan.scanner.storage import Download, Store, Unreadable
from logscan.session import Session
from logscan.transform import state
from logscan.transform.inputs import Input, is_json, may_be_growing
from logscan.transform.job import Place
from logscan.transform.marks import END_BYTES, Digest, Mark, hashed, raw_bytes
from logscan.transform.program import Program

STEP_BYTES = 12 * 1024 * 1024
"""The script runs on this much at a time, since each of its outputs has a fixed cost."""

_OWN_TIMES = Times(None, None, None)
_JSON_READERS = ("json", "cloudwatch", "otlp")
"""Their events end with a bracket, and not with a line."""
_RESUMABLE_READERS = ("lines", "access", "logfmt", "timed", "syslog")


class Setup(NamedTuple):
    """What all of a run's batches share. None of it is a credential."""

    name: str
    run: str
    script: str
    period: Period
    key_check: str
    sources: Sequence[Place]
    destinations: Sequence[Place]
    """Each once. The first holds the job's state."""
    routes: Mapping[str, int]


class Batch(NamedTuple):
    shard: int
    number: int
    inputs: Sequence[Input]
    now: float
    missing: Sequence[int] | None = None
    """If it has been recorded already, the destinations that may still lack it."""


@dataclass
class Outcome:
    record: dict[str, Any] | None = None
    unreadable: dict[int, str] = field(default_factory=dict)
    """By their places among the inputs."""
    is_overtaken: bool = False


def run_batch(setup: Setup, batch: Batch, session: Session, stop: Stop) -> Outcome:
    """`stop` ends the reading. Once the batch is recorded, it is finished."""
    outcome, program = Outcome(), Program(setup.script, setup.period, batch.now)
    while inputs := [(n, each) for n, each in enumerate(batch.inputs) if n not in outcome.unreadable]:
        with contextlib.closing(_Attempt(setup, program, session, stop)) as attempt:
            if failures := attempt.read(inputs):
                outcome.unreadable |= failures
                if batch.missing is not None:
                    break
                continue  # Some of their events are among the rest.
            stores = [open_place(session, place) for place in setup.destinations]
            if batch.missing is None:
                outcome.record = attempt.record(batch)
                log = state.job_folder(stores[0], setup.name) / setup.run / state.shard_name(batch.shard)
                if not log.create(state.batch_name(batch.number), outcome.record):
                    return Outcome(is_overtaken=True)
            for number in range(len(stores)) if batch.missing is None else batch.missing:
                attempt.outputs[number].write(
                    state.output_folder(stores[number], setup.name, setup.run),
                    state.output_name(batch.shard, batch.number),
                )
            break
    return outcome


def open_place(session: Session, place: Place) -> Store:
    return session.table(place.url, place.options).sources.open(place.url, Meter(), Stop())


def serve(_: str, setup: bytes, batch: bytes) -> bytes:
    """On a Dask worker. An error is returned, since Dask would log it with the script."""
    try:
        shared = pickle.loads(setup)
        if shared.key_check and shared.key_check != key_check():
            raise ClusterError(f"{KEY_VARIABLE} is not set as it is on this machine.")
        return pickle.dumps(run_batch(shared, pickle.loads(batch), _worker_session(), Stop()))
    except LogscanError as error:
        return pickle.dumps(error)


@functools.cache
def _worker_session() -> Session:
    return Session()


class _Output:
    """Row blocks in a temporary file, since the seek table must go before them."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(packer.BLOCK_BYTES)  # noqa: SIM115 - it closes with its attempt
        self._frames: list[Frame] = []
        self._block = BlockBuffer()
        self.events = 0

    def add(self, records: pa.Array, seconds: pa.Array) -> None:
        if len(self._block.raw) + records.nbytes > packer.BLOCK_BYTES:
            self._end_block()
        self._block.add(records, seconds, Segment(0, int(time.time()), (), "json"))
        self.events += len(records)

    def write(self, folder: state.Folder, name: str) -> None:
        self._end_block()
        if not self.events:
            return
        with tempfile.TemporaryFile() as whole:
            whole.write(row_blocks.write_table(_OWN_TIMES, self._frames, [], uuid.uuid4().hex))
            self._file.seek(0)
            shutil.copyfileobj(self._file, whole)
            whole.seek(0)
            if not (folder.store.put(folder.key + name, whole) or folder.has(name)):
                raise SourceError(f"Cannot write to {folder.store.name}: another write of {name} was under way.")

    def close(self) -> None:
        self._file.close()

    def _end_block(self) -> None:
        if self._block.events:
            self._frames.append(self._block.frame(_OWN_TIMES, self._file.write(compressed(self._block.raw))))
            self._block = BlockBuffer()


@dataclass(frozen=True, kw_only=True)
class _Part(Block):
    input: Input
    digest: Digest


class _Attempt:
    def __init__(self, setup: Setup, program: Program, session: Session, stop: Stop) -> None:
        self.outputs = [_Output() for _ in setup.destinations]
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
                self._held, latest = self._held + latest, [piece.rows]
                if sum(rows.nbytes for rows in self._held) >= STEP_BYTES:
                    self._transform()
        if reader.reasons:
            raise Unreadable(reader.reasons[0])
        last, taken = _last_event(part, reader)
        self._held += [
            rows.filter(pc.less(rows[self._program.position], taken)) if taken < digest.end else rows for rows in latest
        ]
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

    def _transform(self) -> None:
        if not self._held:
            return
        rows, self._held = pa.Table.from_batches(self._held), []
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
