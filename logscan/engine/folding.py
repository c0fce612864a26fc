"""Runs the readers' half of a group-by in the kernel, where a reader's groups last from batch to batch."""

from __future__ import annotations

from typing import NamedTuple

import pyarrow as pa

from logscan.common.tuning import Tuning
from logscan.engine.duckdb.plans import PlanWriter
from logscan.plan.expressions import Reference
from logscan.plan.nodes import Aggregate
from logscan.planner.folds import Fold, Kind
from logscan.scanner import _kernel, strings

_MOST_ROWS = 10**9
"""Few enough that their sum has at most 38 digits."""
_OF_NUMBERS = (Kind.SUM_OF_INTEGERS, Kind.SUM_OF_FRACTIONS, Kind.SUM)
_RESULTS = {
    Kind.SUM_OF_INTEGERS: strings.NUMBER.field("i").type,
    Kind.SUM_OF_FRACTIONS: pa.float64(),
    Kind.SUM: pa.float64(),
    Kind.LEAST_TEXT: strings.TEXT,
    Kind.GREATEST_TEXT: strings.TEXT,
}


class FoldStep(NamedTuple):
    """A partial aggregate by the names of its columns, as plain data."""

    keys: tuple[str, ...]
    folds: tuple[tuple[Kind, str | None], ...]
    outputs: dict[str, tuple[int, bool]]
    """Each result's place among the keys and folds, and whether it is that text read as a number."""

    @staticmethod
    def of(partial: Aggregate, folds: list[Fold], writer: PlanWriter) -> FoldStep:
        name = writer.expressions.name
        keys = tuple(name(key) for _, key in partial.keys if isinstance(key, Reference))
        named = [(fold.kind, name(fold.operand) if fold.operand else None) for fold in folds]
        distinct = tuple(dict.fromkeys(named))
        outputs = {name(column): (place, False) for place, (column, _) in enumerate(partial.keys)}
        for (column, _), fold, each in zip(partial.aggregates, folds, named, strict=True):
            outputs[name(column)] = len(keys) + distinct.index(each), fold.is_read_as_number
        return FoldStep(keys, distinct, outputs)


class Folder:
    """One reader's groups."""

    def __init__(self, step: FoldStep, read: pa.Schema, result: pa.Schema, tuning: Tuning) -> None:
        self._step = step
        self._result = result
        self._most_bytes = tuning.held_group_bytes
        key_types = [read.field(name).type for name in step.keys]
        self._type = pa.struct(
            [("", each) for each in key_types + [_RESULTS.get(kind, pa.int64()) for kind, _ in step.folds]]
        )
        kinds = [_kernel.Fold[kind.name] for kind, _ in step.folds]
        self._groups = _kernel.Groups([each == strings.TEXT for each in key_types], kinds)
        self._rows = 0
        self._may_meet = True

    def add(self, rows: pa.Table) -> pa.Table:
        """Gives the groups that there is no more room for. Once they hardly shrink the rows, none are looked for."""
        for batch in rows.to_batches():
            keys = [_capsule(batch[name]) for name in self._step.keys]
            operands = [list(map(_capsule, _arrays_of(kind, name, batch))) for kind, name in self._step.folds]
            self._groups.add(batch.num_rows, keys, operands, self._may_meet)
        self._rows += rows.num_rows
        if self._may_meet and self._groups.nbytes < self._most_bytes and self._rows < _MOST_ROWS:
            return pa.Table.from_batches([], self._result)
        self._may_meet = 5 * self._groups.size < 4 * self._rows
        return self.take()

    def take(self) -> pa.Table:
        self._rows = 0
        columns = pa.array(strings.Exported(self._type, self._groups.take())).flatten()
        places = map(self._step.outputs.__getitem__, self._result.names)
        arrays = [strings.numbers(columns[place]) if is_read else columns[place] for place, is_read in places]
        return pa.Table.from_arrays(arrays, names=self._result.names)


def _arrays_of(kind: Kind, name: str | None, batch: pa.RecordBatch) -> list[pa.Array]:
    if name is None:
        return []
    return list(batch[name].flatten()) if kind in _OF_NUMBERS else [batch[name]]


def _capsule(array: pa.Array) -> object:
    return array.__arrow_c_array__()[1]
