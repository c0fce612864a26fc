"""The kernel's functions inside DuckDB, for values that do not come straight from a field.

DuckDB's own would misread numbers (`1_000`, `nan`) and respell them in JSON (`1.50`). Each call takes a whole vector.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from typing import Any

import duckdb
import pyarrow as pa

from logscan.engine.sql_expressions import sql_type
from logscan.plan import types
from logscan.scanner import strings
from logscan.scanner.meter import Meter

COMPUTED = "(computed)"
"""The report's name for text that was made by an expression."""

meters: dict[int, Meter] = {}
"""Those of the running queries, by query id."""


def register(database: duckdb.DuckDBPyConnection) -> None:
    functions: list[tuple[str, Callable[..., pa.Array], str, types.Type]] = [
        ("logscan_number", _number, "BIGINT", types.NUMBER),
        ("logscan_field", _field, "VARCHAR", types.VARCHAR),
        ("logscan_json_scalar", _json_scalar, "VARCHAR", types.VARCHAR),
    ]
    options: dict[str, Any] = {"type": "arrow", "null_handling": "special"}
    for name, function, parameter, result in functions:
        database.create_function(name, function, ["VARCHAR", parameter], sql_type(result), **options)


def _number(texts: pa.ChunkedArray, query_id: pa.ChunkedArray) -> pa.Array:
    numbers = strings.numbers(texts)
    misfits = numbers.null_count - texts.null_count
    if misfits and (meter := meters.get(query_id[0].as_py())):
        meter.observe(COMPUTED, set(), misfits)
    return numbers


def _field(events: pa.ChunkedArray, name: pa.ChunkedArray) -> pa.Array:
    return strings.field_values(events, [_pairs(name[0].as_py())])[0]


def _json_scalar(texts: pa.ChunkedArray, path: pa.ChunkedArray) -> pa.Array:
    return strings.json_scalars(texts, _pairs(path[0].as_py()))


@functools.lru_cache(maxsize=1024)
def _pairs(encoded: str) -> list[tuple[str, Any]]:
    return [(first, second) for first, second in json.loads(encoded)]
