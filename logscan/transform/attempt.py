"""Reads a batch's inputs through the script, and keeps the results until the batch has been recorded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from logscan.api.session import Session
from logscan.common.channel import Stop
from logscan.common.statistics import Collector
from logscan.common.times import ALL_TIME
from logscan.engine.incremental import IncrementReader, JobSource
from logscan.scanner.follow import Reading
from logscan.transform import stored
from logscan.transform.aliases import alias_of
from logscan.transform.hiding import rules
from logscan.transform.output import output_for
from logscan.transform.program import Program
from logscan.transform.task import Batch, Input, Setup

STEP_BYTES = 12 * 1024 * 1024
"""How many bytes of events the script runs on at a time. Each of its outputs has a fixed cost."""


class Attempt:
    """One try at a batch, on one thread.

    It owns its outputs' temporary files, its downloads and its database connection, and `close` releases them all.
    `stop` cancels the reading.
    """

    def __init__(self, setup: Setup, program: Program, session: Session, stop: Stop, payer: Collector) -> None:
        self._routes = [setup.routes[name] for name in program.outputs]
        timed = {route for route, sets_time in zip(self._routes, program.sets_time, strict=True) if sets_time}
        self.outputs = [
            output_for(target, number in timed, session.tuning) for number, target in enumerate(setup.destinations)
        ]
        self._program = program
        self._has_range = setup.period != ALL_TIME
        self._own_stop = Stop()
        sources = [JobSource(session.table(*place), setup.period, self._own_stop, payer) for place in setup.sources]
        self._reader = IncrementReader(sources, program.request, stop, payer=payer)
        self._inputs: list[stored.Input] = []
        self._last_url = ""
        self._counts: Counter[str] = Counter()
        self._held: list[pa.RecordBatch] = []
        self._held_bytes = 0

    def read(self, inputs: Sequence[tuple[int, Input]]) -> dict[int, str]:
        """Reads the inputs, and gives the reason for each that was not read whole. Any such spoils the attempt."""
        readings = self._reader.readings((number, each.source, each.increment) for number, each in inputs)
        failures = {}
        for (number, each), reading in zip(inputs, readings, strict=True):
            self._read(each.source, reading)
            if reading.reasons:
                failures[number] = reading.reasons[0]
        self._transform()
        return failures

    def record(self, batch: Batch) -> stored.Record:
        counts = {**self._counts, "events_out": sum(output.events for output in self.outputs), "batches": 1}
        written = [stored.Written(n, part) for n, output in enumerate(self.outputs) for part in output.partitions]
        return stored.Record(batch.number, batch.now, self._inputs, counts, written, alias_of(self._last_url))

    def close(self) -> None:
        self._own_stop.set()
        for output in self.outputs:
            output.close()

    def _read(self, source: int, reading: Reading) -> None:
        increment, untimed_before = reading.increment, self._reader.events_without_time
        for rows in self._reader.rows(source, reading):
            self._held.append(rows)
            self._held_bytes += rows.nbytes
            if self._held_bytes >= STEP_BYTES:
                self._transform()
        cursor, self._last_url = reading.cursor(), increment.found.url
        self._inputs.append(stored.Input(source, increment.cursor, cursor, increment.is_skipped))
        self._counts["replaced"] += int(increment.is_replacement)
        if not increment.is_skipped:
            untimed = self._reader.events_without_time - untimed_before if self._has_range else 0
            self._counts.update(
                events_in=reading.events,
                events_untimed=untimed,
                events_dropped=reading.events - untimed,
                bytes_in=cursor.end - increment.cursor.end,
            )

    def _transform(self) -> None:
        if not self._held:
            return
        rows, self._held, self._held_bytes = pa.Table.from_batches(self._held), [], 0
        is_kept = np.zeros(rows.num_rows, bool)
        for route, results in zip(self._routes, self._program.run(rows), strict=True):
            for records, seconds, kept in results:
                self.outputs[route].add(records, seconds)
                is_kept[kept.to_numpy()] = True
        self._counts["events_dropped"] -= int(is_kept.sum())
        self._counts.update(rules.as_counts(self._program.take_hidden()))
        if cut := self._program.take_cut():
            self._counts["events_cut"] += cut
