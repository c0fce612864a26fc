"""Enters what a job reads and writes in the ledger."""

from __future__ import annotations

import contextlib
import threading
import time

from logscan.catalog import ledger, stores
from logscan.catalog.ledger import LedgerEntry
from logscan.common.statistics import Collector, Statistics
from logscan.prices.tariff import Tariff
from logscan.transform.job import JobFile

COMMAND = "transform run"


class Meter:
    """What one run of a job has used. Each of its lines in the ledger has what came after the one before."""

    def __init__(self, job: JobFile, tariff: Tariff, interval_seconds: float) -> None:
        self.payer = Collector()
        """Counts for what lasts the whole run: the listings, the state and the lease."""
        self._job = job
        self._tariff = tariff.without_minimum()
        self._interval_seconds = interval_seconds
        self._lock = threading.Lock()
        self._batches = self.payer.new()
        self._recorded = Statistics()
        self._recorded_at = time.monotonic()

    def add(self, batch: Statistics) -> None:
        """Takes a batch's figures, from any thread. Those by object are left out, since they would pile up."""
        figures = Statistics(
            bytes_scanned=batch.bytes_scanned, bytes_written=batch.bytes_written, traffic=batch.traffic
        )
        with self._lock:
            self._batches.add(figures)

    def record_if_due(self) -> None:
        if time.monotonic() >= self._recorded_at + self._interval_seconds:
            self.record("complete", is_last=False)

    def record(self, status: str, is_last: bool = True) -> None:
        """Adds a line, unless the run goes on and has used nothing. No trouble here may fail a job."""
        with self._lock:
            so_far = self.payer.total()
        used, seconds = Statistics(), time.monotonic() - self._recorded_at
        used.add(so_far)
        used.subtract(self._recorded)
        self._recorded_at += seconds
        if not ledger.is_on() or not (is_last or used.usage):
            return
        with contextlib.suppress(Exception):
            names = {store.url: store.name for store in stores.listed().usable}
            (store, source), *others = ((names.get(each.url, each.url), each.url) for each in self._job.sources)
            entry = LedgerEntry(
                time=round(time.time(), 3),
                command=COMMAND,
                store=store,
                source=source,
                joined=dict(others),
                status=status,
                statement=self._job.name,
                seconds=round(seconds, 3),
                **ledger.figures_of(used, self._tariff),
            )
            ledger.append(entry)
            self._recorded = so_far
