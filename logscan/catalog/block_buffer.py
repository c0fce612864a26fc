"""Gathers events into one row block."""

from __future__ import annotations

import pyarrow as pa

from logscan.catalog.sidecar import joined_span, span_of
from logscan.scanner import strings
from logscan.scanner.row_blocks import Frame, Segment, Times


class BlockBuffer:
    def __init__(self) -> None:
        self.raw = bytearray()
        self.events = 0
        self._segments: list[Segment] = []
        self._untimed = 0
        self._span: tuple[int, int] | None = None

    def add(self, records: pa.Array, seconds: pa.Array, segment: Segment) -> None:
        self.raw += (data := strings.joined_bytes(records))
        same = self._segments and self._segments[-1][1:] == segment[1:]
        self._segments.append(segment._replace(raw_size=len(data) + (self._segments.pop().raw_size if same else 0)))
        self.events += len(records)
        self._untimed += seconds.null_count
        self._span = joined_span([self._span, span_of(seconds)])

    def frame(self, times: Times, size: int = 0) -> Frame:
        return Frame(size, self.events, self._untimed, self._span, tuple(self._segments), times)
