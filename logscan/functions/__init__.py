"""The one table of supported functions and operators, each with its meaning written out in DuckDB's SQL.

The modules here have Trino's meanings. Those in `splunk` are added only when that dialect is used.
"""

from logscan.functions import (
    aggregates,
    arithmetic,
    array_sets,
    arrays,
    binary,
    collecting,
    conditions,
    formatting,
    intervals,
    json,
    lambdas,
    map_entries,
    maps,
    masking,
    nested,  # noqa: F401 (It adds overloads to functions of other groups.)
    network,
    periods,
    regex,
    rows,
    sql_json,
    strings,
    time_sequences,  # noqa: F401 (So does this.)
    times,
    windows,
)
from logscan.functions.table import FUNCTIONS, Function, Kind, call, lookup

__all__ = ["FUNCTIONS", "Function", "Kind", "call", "lookup"]

# Importing a module adds its functions to the table. This is their order in the manual.
GROUPS = (
    conditions,
    strings,
    formatting,
    regex,
    json,
    sql_json,
    times,
    intervals,
    arithmetic,
    arrays,
    array_sets,
    lambdas,
    maps,
    map_entries,
    rows,
    network,
    binary,
    masking,
    aggregates,
    collecting,
    windows,
    periods,
)
