"""Reads Parquet through the kernel: one row group of a split, or a whole file that was met by its content."""

from __future__ import annotations

import contextlib

from logscan.common.times import ALL_TIME
from logscan.scanner import columns
from logscan.scanner.event_time import latest_time
from logscan.scanner.feeder import Feeder
from logscan.scanner.parquet.footer import TAIL_BYTES, Footer, whole_tail
from logscan.scanner.pieces import Pieces
from logscan.scanner.row_blocks import Segment, Times
from logscan.scanner.splits import RowGroup
from logscan.scanner.stretches import is_outside
from logscan.storage import Download, LogObject
from logscan.storage.random_access import Open


class ParquetReader(Feeder):
    _footer: Footer
    _footer_of: LogObject | None = None
    """The object whose footer was last parsed. A file's row groups mostly come one after another."""

    def _read_row_group(self, split: RowGroup, started: Download) -> Pieces[None]:
        found, unused = split.object, {split.bounds: started}

        def open_range(start: int, end: int) -> Download:
            return unused.pop((start, end), None) or self._fetcher.open(found, start, end)

        if self._footer_of != found:
            tail = self._fetcher.kept_tail(found) or _tail_of(open_range, found.size)
            self._fetcher.keep_tail(found, tail)
            self._footer, self._footer_of = Footer(tail, found.size), found
        yield from self._read_group(self._footer, split.group, open_range)

    def _read_parquet(self, open_range: Open, size: int) -> Pieces[None]:
        from logscan.scanner.parquet.spans import GroupTimes

        footer, period, selection = Footer(_tail_of(open_range, size), size), self._request.period, self._selection
        if footer.is_summary:
            self._statistics.skipped["as summaries of other Parquet files"] += 1
            return
        needs_all = self._request.neighbours is not None  # Any group may have context.
        times = [] if period == ALL_TIME or needs_all else GroupTimes(self._request.options).of(footer, self._found)
        for group, rows in enumerate(footer.rows):
            first = self._base + footer.first_rows[group]
            self._selection = selection if needs_all else selection.within(first, first + rows)
            if times and (known := times[group]) and is_outside(known.span, period):
                self._statistics.blocks_skipped["by time"] += 1
                if self._request.counts_untimed and selection.positions is None:
                    self._statistics.events_without_time += known.untimed
            elif rows and (needs_all or self._selection.positions != b""):
                yield from self._read_group(footer, group, open_range)
                if needs_all and self._scanner.has_passed_selection:
                    return

    def _read_group(self, footer: Footer, group: int, open_range: Open) -> Pieces[None]:
        """The byte filter needs whole rows, since its hits are remembered for statements that name other columns."""
        from logscan.scanner.parquet.rows import GroupRows

        self._use_scanner(Times.of(self._request.options))
        leaves = footer.leaves_of(columns.wanted_by(self._request, self._scanner, footer.format))
        with contextlib.closing(GroupRows(footer, group, leaves, self._tuning)) as rows:
            with contextlib.closing(rows.fetch(open_range)) as fetching:
                yield from self._while_waiting(fetching)
            windows = rows.lines()
            segment, offset = Segment(0, latest_time(self._found), ()), footer.first_rows[group]
            is_whole = len(leaves) == len(footer.leaves)
            yield from self._scan(
                footer.names_as_event, windows, footer.format, segment, offset, 0, rows.raw_size_of, is_whole
            )
        yield from self._take()


def _tail_of(open_range: Open, size: int) -> bytes:
    def read(start: int, end: int) -> bytes:
        return b"".join(open_range(start, end))

    return whole_tail(read(max(0, size - TAIL_BYTES), size), size, read)
