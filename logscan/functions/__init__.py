"""The one table of supported functions and operators, each with Trino's meaning written out in DuckDB's SQL."""

from logscan.functions import aggregates, arithmetic, arrays, conditions, json, regex, strings
from logscan.functions.table import FUNCTIONS, Function, Kind, call, lookup

__all__ = ["FUNCTIONS", "Function", "Kind", "call", "lookup"]

# Importing a module adds its functions to the table. This is their order in the manual.
GROUPS = (conditions, strings, regex, json, arithmetic, arrays, aggregates)
