"""Decides when rows go out as a batch."""

from __future__ import annotations

import time

from logscan.common.tuning import Tuning

BATCH_SECONDS = 0.05
_MOST_GROWTH = 3


class BatchPolicy:
    """Says when the rows that one reading thread holds are due to go out."""

    def __init__(self, tuning: Tuning, prompt: bool = False, rows_wanted: int | None = None) -> None:
        """`prompt` if someone is waiting for each row; `rows_wanted` if they may stop after so many."""
        self.prompt = prompt
        self._first_bytes = self._batch_bytes = tuning.batch_bytes
        self._rows_due = rows_wanted
        self._time_due = 0.0

    def is_due(self, rows: int, size: int) -> bool:
        if not rows:
            return False
        if size >= self._batch_bytes or (self._rows_due and rows >= self._rows_due):
            return True
        return self.prompt and time.monotonic() >= self._time_due

    def sent(self, rows: int, seconds: float) -> None:
        """A query's reader says this of each batch. Each costs a millisecond or so, so a long scan has larger ones."""
        self._batch_bytes = min(2 * self._batch_bytes, _MOST_GROWTH * self._first_bytes)
        # If these rows do not fill the limit, most fail the filter, and the next batch may as well be larger.
        self._rows_due = self._rows_due and 4 * max(self._rows_due, rows)
        # For a very long statement, the cost of batches must not crowd out the reading.
        self._time_due = time.monotonic() + min(max(BATCH_SECONDS, 4 * seconds), 1.0)
