"""The one-row results of the commands that are not queries."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa

from logscan.output.layout import Layout, Slot
from logscan.plan import types
from logscan.scanner import strings

_TYPES = {
    int: (types.BIGINT, pa.int64()),
    str: (types.VARCHAR, strings.TEXT),
    dict: (types.JSON, strings.TEXT),
    bool: (types.BOOLEAN, pa.bool_()),
    float: (types.DOUBLE, pa.float64()),
}


def layout_of(columns: Mapping[str, type]) -> Layout:
    return Layout(tuple(Slot(name, _TYPES[kind][0]) for name, kind in columns.items()))


def batch_of(columns: Mapping[str, type], *rows: Mapping[str, object]) -> pa.RecordBatch:
    return pa.RecordBatch.from_pylist(rows, pa.schema([(name, _TYPES[kind][1]) for name, kind in columns.items()]))
