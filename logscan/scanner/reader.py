"""Reads blocks through the kernel, and decides when their rows go out as a batch."""

from __future__ import annotations

import time
from codecs import BOM_UTF8
from collections.abc import Generator, Iterable, Iterator
from typing import TypeVar

import pyarrow as pa

from logscan.channel import Stop
from logscan.plan.expressions import Form, dotted
from logscan.report import Problem
from logscan.scanner import _kernel, strings
from logscan.scanner.codecs import decompressed, peek
from logscan.scanner.encoding import as_utf8
from logscan.scanner.event_time import latest_time, time_spec
from logscan.scanner.formats import HEAD_BYTES, Format, Head, detect
from logscan.scanner.meter import Meter, Timed
from logscan.scanner.prefetch import Block
from logscan.scanner.request import ScanRequest
from logscan.scanner.storage import Unreadable

MAX_EVENT_BYTES = 256 * 1024 * 1024
BATCH_BYTES = 4 * 1024 * 1024
BATCH_SECONDS = 0.05

T = TypeVar("T")

_KERNEL_FORMS = {
    Form.TEXT: (_kernel.Form.TEXT, strings.TEXT),
    Form.NUMBER: (_kernel.Form.NUMBER, strings.NUMBER),
    Form.NUMBER_IF_ANY: (_kernel.Form.NUMBER, strings.NUMBER),
    Form.MEMBER: (_kernel.Form.MEMBER, strings.TEXT),
    Form.WORDS: (_kernel.Form.WORDS, strings.TEXT),
    Form.TIME: (_kernel.Form.TIME, pa.int64()),
    Form.NANOS: (_kernel.Form.NANOS, pa.int64()),
    Form.LINE: (_kernel.Form.LINE, strings.TEXT),
    Form.EVENT: (_kernel.Form.EVENT, strings.TEXT),
    Form.SOURCE: (_kernel.Form.SOURCE, strings.TEXT),
    Form.BLOCK: (_kernel.Form.BLOCK, pa.int64()),
    Form.POSITION: (_kernel.Form.POSITION, pa.int64()),
}


def batch_schema(request: ScanRequest) -> pa.Schema:
    return pa.schema([(name, _KERNEL_FORMS[field.form][1]) for name, field in request.columns])


def sample_events(meter: Meter) -> pa.Array:
    """Some whole events from the objects that a query read, whatever its filters."""
    scanner = _kernel.Scanner([(_kernel.Form.EVENT, ())], (), MAX_EVENT_BYTES, time_spec(ScanRequest(())))
    for block, head in meter.samples:
        scanner.begin(block)
        scanner.feed(head)
        scanner.finish(False)
    return pa.record_batch(strings.Exported(pa.schema([("event", strings.TEXT)]), scanner.take())).column(0)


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
        """Returns the reasons why it was not read whole."""
        chunks = Timed(block.download)
        windows = Timed(as_utf8(decompressed(chunks)))
        try:
            head, rest = yield from self._while_waiting(peek(windows, HEAD_BYTES))
            if not head:
                next(filter(None, rest), None)  # Raises if the object is not merely empty.
                return []
            options = self._request.options
            format = detect(
                Head(head.removeprefix(BOM_UTF8), block.object.key, options.time_format or ""), options.format
            )
            if not format.reader:
                self._meter.skip(f"as {format.name}s")
                return []
            spec = self._block_spec(block, format)
            self._meter.begin_object(format.name, spec, head)
            self._scanner.begin(spec)
            return (yield from self._scan(rest, format))
        except Unreadable as error:
            return [str(error)]
        finally:
            block.download.close()
            self._meter.record("fetch", 0, 0, chunks.seconds)
            self._meter.record("decompress", 0, 0, windows.seconds - chunks.seconds)

    def _while_waiting(self, heartbeats: Generator[bytes, None, T]) -> Generator[pa.RecordBatch, None, T]:
        """Earlier blocks' rows still go out while the next is slow to start."""
        while True:
            try:
                next(heartbeats)
            except StopIteration as end:
                result: T = end.value
                return result
            self._stop.check()
            yield from self._flush() if self._is_due() else ()

    def _block_spec(self, block: Block, format: Format) -> _kernel.BlockSpec:
        # Folder fields are not in an event's bytes, so if they may hold a needle the filter must not be used.
        folders = " ".join(text for pair in block.object.fields for text in pair).lower()
        needles = (needle.text.lower() for clause in self._request.byte_filter for needle in clause)
        is_filtered = not folders or (
            folders.isascii() and "\\" not in folders and not any(n in folders for n in needles)
        )
        details = _kernel.FormatSpec(*format[1:])
        return _kernel.BlockSpec(
            block.number, block.object.url, latest_time(block.object), details, block.object.fields, is_filtered
        )

    def _scan(self, windows: Iterator[bytes], format: Format) -> Generator[pa.RecordBatch, None, list[str]]:
        scanner = self._scanner
        reasons: list[str] = []
        events, seconds = 0, 0.0
        try:
            for window in windows:
                self._stop.check()
                started = time.perf_counter()
                scanner.feed(window)
                seconds += time.perf_counter() - started
                self._meter.add_scanned(len(window), found := scanner.take_event_count())
                events += found
                if self._is_due():
                    yield from self._flush()
        except Unreadable as error:
            reasons.append(str(error))
        finally:
            too_long, is_unfinished = scanner.finish(bool(reasons))
            self._meter.add(
                events_scanned=(found := scanner.take_event_count()), events_without_time=scanner.take_untimed_count()
            )
            self._meter.add_misfits(format.name, scanner.take_misfit_count())
            self._meter.record((self._name, "extract"), events + found, 0, seconds)
        limit = f"{MAX_EVENT_BYTES >> 20} MiB"
        oversized = [f"the event at byte {position:,} is over the limit of {limit}" for position in too_long]
        return oversized + reasons + ["its JSON is cut short"] * is_unfinished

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
