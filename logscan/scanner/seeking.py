"""Finds where to start reading a plain file, for the events at given offsets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from logscan.plan.expressions import Field, Form
from logscan.scanner import _kernel, columns
from logscan.scanner.formats import Format
from logscan.scanner.ranges import format_if_plain
from logscan.scanner.request import ScanRequest
from logscan.scanner.splits import LineRange, Split
from logscan.storage.fetcher import Fetcher

_BYTES_AN_EVENT = 1024
"""How much further to look back for each event of context."""


def range_with(offsets: Sequence[int], whole: Split, fetcher: Fetcher, request: ScanRequest) -> LineRange | None:
    """None if the object must be read from its start.

    An offset may be no event's, so reading starts at a line that is seen to start one, and never at the offset itself.
    """
    found, overlap = whole.object, fetcher.store.tuning.overlap_bytes
    wanted = 1 + (request.neighbours.before if request.neighbours else 0)
    first = min(offsets[0], found.size)
    start = first - overlap - (wanted - 1) * _BYTES_AN_EVENT
    format = format_if_plain(found, fetcher, request.options) if start > 0 else None
    if not format or format.envelopes or not format.can_restart:
        return None
    window = b"".join(fetcher.open(found, start, min(first + overlap, found.size)))
    probe = ScanRequest((("position", Field(0, Form.POSITION)),), options=request.options)
    scanner = columns.new_scanner(probe, fetcher.store.tuning.max_event_bytes)
    for place, line in _lines_back_from(first - start, window):
        if (wanted := wanted - _starts_event(line, format, scanner)) == 0:
            is_bounded = format.has_one_line_events and not request.neighbours
            end = min(offsets[-1] + 1, found.size) if is_bounded else found.size
            return LineRange(whole.number, found, start + place, end, format, overlap)
    return None


def _lines_back_from(place: int, window: bytes) -> Iterator[tuple[int, bytes]]:
    """The whole lines that start at this place or before it, last first, each with its own place."""
    while start := window.rfind(b"\n", 0, place) + 1:
        if end := window.find(b"\n", start) + 1:
            yield start, window[start:end]
        place = start - 1


def _starts_event(line: bytes, format: Format, scanner: _kernel.Scanner) -> bool:
    """Whether it does so whatever comes before it."""
    scanner.begin(_kernel.BlockSpec(0, "", 0, format.kernel_spec(), (), False, 0))
    scanner.feed(line)
    is_held = scanner.unended()[0] == 0
    scanner.finish(False)
    is_event = scanner.take_event_count() > 0
    return is_event and (is_held or format.has_one_line_events)
