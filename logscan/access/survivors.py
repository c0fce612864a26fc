"""Finds the events that pass a scan's conditions, in whole columns from an index or the cache."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from logscan.access.scan_plan import ScanPlan
from logscan.plan.expressions import Expr, Field, Form, is_volatile, references

Positions = NDArray[np.int64]

Evaluator = Callable[[Sequence[Field], Sequence[Expr], pa.Table], pa.Table]
"""Given rows with these fields as columns, gives the first two columns of those that pass these conditions."""


def as_numbers(column: pa.ChunkedArray) -> Positions:
    """A column of 64-bit integers with no NULL. `to_numpy` would import pandas, which is slow."""
    parts = [
        np.frombuffer(each.buffers()[1], np.int64, len(each), 8 * each.offset) for each in column.chunks if len(each)
    ]
    return np.concatenate([np.empty(0, np.int64), *parts])


def int64_array(numbers: Positions) -> pa.Array:
    return pa.Array.from_buffers(pa.int64(), len(numbers), [None, pa.py_buffer(numbers)])


def conditions_on(plan: ScanPlan, has: Callable[[object], bool]) -> list[Expr]:
    """The scan's conditions that can be tested early, on the columns that there are."""
    return [test for test in plan.conditions if all(map(has, references(test))) and not is_volatile(test)]


def tested_columns(scan: int, conditions: Sequence[Expr]) -> list[tuple[str, Field]]:
    """The columns that the conditions need, after the two that say which event a row is."""
    ordinal = [Field(scan, Form.BLOCK), Field(scan, Form.POSITION)]
    fields = [used for test in conditions for used in references(test) if isinstance(used, Field)]
    return [(f"c{number}", field) for number, field in enumerate(dict.fromkeys(ordinal + fields))]


class Survivors:
    """Takes batches of the tested columns. Small ones are tested together, since each test has a fixed cost."""

    def __init__(
        self, columns: Sequence[tuple[str, Field]], conditions: Sequence[Expr], evaluate: Evaluator, batch_bytes: int
    ) -> None:
        self._fields = [field for _, field in columns]
        self._conditions = conditions
        self._evaluate = evaluate
        self._batch_bytes = batch_bytes
        self._held: list[pa.RecordBatch] = []
        self._found: dict[int, list[Positions]] = defaultdict(list)
        self._count = 0

    def add(self, rows: pa.RecordBatch) -> None:
        self._held.append(rows)
        if rows.nbytes * len(self._held) >= self._batch_bytes:
            self._test_held()

    def are_at_least(self, count: int) -> bool:
        if self._count + sum(rows.num_rows for rows in self._held) >= count:
            self._test_held()
        return self._count >= count

    def positions(self) -> dict[int, Positions]:
        """The survivors of each split that has any, by its number."""
        self._test_held()
        return {number: np.sort(np.concatenate(parts)) for number, parts in self._found.items()}

    def _test_held(self) -> None:
        if not self._held:
            return
        rows, self._held = pa.Table.from_batches(self._held), []
        if self._conditions:
            rows = self._evaluate(self._fields, self._conditions, rows)
        numbers, positions = (as_numbers(rows.column(n).cast(pa.int64())) for n in range(2))
        self._count += len(positions)
        for number in np.unique(numbers).tolist():
            self._found[number].append(positions[numbers == number])
