"""Reads blocks through the kernel, and decides when their rows go out as a batch."""

from __future__ import annotations

import time
from collections.abc import Generator, Iterable, Iterator

import pyarrow as pa

from logscan.channel import Stop
from logscan.plan.expressions import Form, dotted
from logscan.report import Problem
from logscan.scanner import _kernel, strings
from logscan.scanner.codecs import decompressed
from logscan.scanner.encoding import as_lines
from logscan.scanner.event_time import latest_time, time_spec
from logscan.scanner.meter import Meter, Timed
from logscan.scanner.prefetch import Block
from logscan.scanner.request import ScanRequest
from logscan.scanner.storage import Unreadable

MAX_EVENT_BYTES = 256 * 1024 * 1024
BATCH_BYTES = 4 * 1024 * 1024
BATCH_SECONDS = 0.05

_KERNEL_FORMS = {
    Form.TEXT: (_kernel.Form.TEXT, strings.TEXT),
    Form.NUMBER: (_kernel.Form.NUMBER, strings.NUMBER),
    Form.NUMBER_IF_ANY: (_kernel.Form.NUMBER, strings.NUMBER),
    Form.MEMBER: (_kernel.Form.MEMBER, strings.TEXT),
    Form.WORDS: (_kernel.Form.WORDS, strings.TEXT),
    Form.TIME: (_kernel.Form.TIME, pa.int64()),
    Form.NANOS: (_kernel.Form.NANOS, pa.int64()),
    Form.LINE: (_kernel.Form.LINE, strings.TEXT),
    Form.EVENT: (_kernel.Form.LINE, strings.TEXT),
    Form.SOURCE: (_kernel.Form.SOURCE, strings.TEXT),
    Form.BLOCK: (_kernel.Form.BLOCK, pa.int64()),
    Form.POSITION: (_kernel.Form.POSITION, pa.int64()),
}


def batch_schema(request: ScanRequest) -> pa.Schema:
    return pa.schema([(name, _KERNEL_FORMS[field.form][1]) for name, field in request.columns])


class BlockReader:
    """One for each reading thread."""

    def __init__(self, request: ScanRequest, meter: Meter, stop: Stop, name: str) -> None:
        self._name = name
        self._request = request
        self._meter = meter
        self._stop = stop
        self._schema = batch_schema(request)
        columns = [(_KERNEL_FORMS[field.form][0], field.name) for _, field in request.columns]
        self._scanner = _kernel.Scanner(columns, request.byte_filter, MAX_EVENT_BYTES, time_spec(request))
        self._rows_due = request.rows_wanted
        self._time_due = 0.0

    def read(self, blocks: Iterable[Block]) -> Iterator[pa.RecordBatch | Problem]:
        """Rows in event order. A problem comes after the rows that precede it, so a limit may never meet it."""
        for block in blocks:
            if reasons := (yield from self._read_block(block)):
                yield from self._flush()
                yield from (Problem(block.object.url, reason) for reason in reasons)
        if self._request.prompt:
            yield from self._flush()

    def finish(self) -> Iterator[pa.RecordBatch]:
        """The rows that were kept back to share a batch with later blocks."""
        return self._flush()

    def _read_block(self, block: Block) -> Generator[pa.RecordBatch, None, list[str]]:
        self._scanner.set_block(block.number, block.object.url, latest_time(block.object))
        reasons: list[str] = []
        is_first = True
        chunks = Timed(block.download)
        windows = Timed(as_lines(decompressed(chunks)))
        events, extracting = 0, 0.0
        try:
            for window in windows:
                self._stop.check()
                if window:
                    started = time.perf_counter()
                    self._scanner.feed(window)
                    extracting += time.perf_counter() - started
                    self._meter.add_scanned(len(window), found := self._scanner.take_event_count())
                    events += found
                    if is_first:
                        self._meter.add(objects_read=1)
                        self._meter.offer_sample(window)
                    is_first = False
                if self._is_due():
                    yield from self._flush()
        except Unreadable as error:
            reasons.append(str(error))
        finally:
            block.download.close()
            self._meter.record("fetch", 0, 0, chunks.seconds)
            self._meter.record("decompress", 0, 0, windows.seconds - chunks.seconds)
            self._meter.record((self._name, "extract"), events, 0, extracting)
        too_long = self._scanner.finish(bool(reasons))
        self._meter.add(
            events_scanned=(found := self._scanner.take_event_count()),
            events_without_time=self._scanner.take_untimed_count(),
        )
        self._meter.record((self._name, "extract"), found, 0, 0)
        limit = f"{MAX_EVENT_BYTES >> 20} MiB"
        return [f"the event at byte {position:,} is over the limit of {limit}" for position in too_long] + reasons

    def _is_due(self) -> bool:
        if self._scanner.nbytes >= BATCH_BYTES or (self._rows_due and self._scanner.rows >= self._rows_due):
            return True
        return self._request.prompt and time.monotonic() >= self._time_due

    def _flush(self) -> Iterator[pa.RecordBatch]:
        if not self._scanner.rows:
            return
        for (_, field), (spellings, misfits) in zip(
            self._request.columns, self._scanner.take_observations(), strict=True
        ):
            if field.name:
                self._meter.observe(dotted(field.name), spellings, misfits if field.form == Form.NUMBER else 0)
        self._meter.add(events_without_time=self._scanner.take_untimed_count())
        self._meter.record((self._name, "extract"), 0, self._scanner.rows, 0)
        # If these rows do not fill the limit, most fail the filter, and the next batch may as well be larger.
        self._rows_due = self._rows_due and 4 * max(self._rows_due, self._scanner.rows)
        started = time.monotonic()
        yield pa.record_batch(strings.Exported(self._schema, self._scanner.take()))
        # A batch has a fixed cost, which for a very long statement must not crowd out the reading.
        now = time.monotonic()
        self._time_due = now + min(max(BATCH_SECONDS, 4 * (now - started)), 1.0)
