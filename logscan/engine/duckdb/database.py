"""A locked-down DuckDB. It sees Arrow streams and nothing else: no files, extensions or Python variables."""

from __future__ import annotations

import atexit
import os
import re
import resource
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import duckdb
import pyarrow as pa

from logscan.common.channel import Stop
from logscan.common.errors import QueryError, UsageError
from logscan.common.files import no_temporary_space, temporary_space
from logscan.common.sizes import bytes_in
from logscan.engine.duckdb import kernel_functions
from logscan.engine.duckdb.expressions import FAILURE
from logscan.engine.duckdb.plans import BATCH_TABLE
from logscan.functions.intervals import DURATION_TEXT

Connection = duckdb.DuckDBPyConnection

MEMORY_VARIABLE = "LOGSCAN_MEMORY_LIMIT"

_SPILL_PREFIX = "logscan-spill-"
_DURATION_AS_NUMBER = re.compile(rf"'{DURATION_TEXT}' (?:to|as) (?:bigint|integer|double|real|decimal)")
_LEAST_MEMORY, _MOST_MEMORY = 10**6, 10**15
_LITTLE_MEMORY, _FEW_THREADS = 512 * 2**20, 2
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
    "arrow_large_buffer_size": True,
    "max_expression_depth": 10_000,
    "pin_threads": "off",
}
_databases: dict[tuple[int, int, bool], Connection] = {}
_lock = threading.Lock()


@dataclass(frozen=True)
class Stream:
    """A table that DuckDB reads through Arrow's C stream interface, which spares it importing pyarrow.dataset.

    DuckDB also opens a stream just to see its schema, so `batches` must do nothing until it is iterated.
    """

    schema: pa.Schema
    batches: Callable[[], Iterable[pa.RecordBatch]]

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self.schema, self.batches()).__arrow_c_stream__()


def connect(threads: int, spills_early: bool = False) -> Connection:
    """A new connection. With one thread, each query runs wholly on its caller's, so readers run side by side."""
    with _lock:
        threads = min(threads, _FEW_THREADS) if spills_early else threads
        key = (os.getpid(), threads, spills_early)
        if key not in _databases:
            _databases[key] = _open(threads, _LITTLE_MEMORY if spills_early else None)
        return _databases[key].cursor()


def schema_of(columns: Mapping[str, str]) -> pa.Schema:
    """The schema of a result whose columns have these names and SQL types."""
    kinds = tuple(sorted(set(columns.values())))
    in_arrow = dict(zip(kinds, _arrow_types(kinds), strict=True))
    return pa.schema([(name, in_arrow[kind]) for name, kind in columns.items()])


@lru_cache(maxsize=256)
def _arrow_types(kinds: tuple[str, ...]) -> tuple[pa.DataType, ...]:
    sql = f"SELECT {', '.join(f'NULL::{kind}' for kind in kinds)}"
    try:
        return tuple(connect(threads=1).sql(sql).to_arrow_table().schema.types)
    except duckdb.Error as error:
        raise explain_failure(error) from None


class BatchQueries:
    """Runs a reader's queries, batch after batch. Each is set up once, which takes longer than a short batch does."""

    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self._batches: list[pa.RecordBatch] = []
        self._relations: dict[tuple[str, tuple[str, ...]], duckdb.DuckDBPyRelation] = {}

    def run(self, sql: str, rows: pa.Table) -> pa.Table:
        self._batches[:] = rows.to_batches()
        try:
            if (key := (sql, (*rows.column_names, *map(str, rows.schema.types)))) not in self._relations:
                connection = connect(threads=1)
                self._stop.on_set(connection.interrupt)
                connection.register(BATCH_TABLE, Stream(rows.schema, self._batches.copy))
                self._relations[key] = connection.sql(sql)
            return self._relations[key].to_arrow_table()
        except duckdb.Error as error:
            raise explain_failure(error) from None
        finally:
            self._batches.clear()


def explain_failure(error: Exception) -> QueryError:
    """Words DuckDB's error in the statement's terms, without the SQL that was written for it."""
    message = str(error).partition("\n\nLINE ")[0]
    if failure := FAILURE.search(message):
        reason = bytes.fromhex(failure[1]).decode(errors="replace")
        return QueryError(f"{reason} parse_duration reads such text." if _DURATION_AS_NUMBER.search(reason) else reason)
    if "max_temp_directory_size" in message:  # DuckDB sets that from the free space.
        return QueryError(no_temporary_space("there is too little space for the rows that do not fit in memory"))
    if isinstance(error, duckdb.IOException) and _SPILL_PREFIX in message:
        return QueryError(no_temporary_space(message.partition("\n")[0].rpartition(": ")[2]))
    if isinstance(error, duckdb.OutOfMemoryException):
        return QueryError(f"The query ran out of memory. Filter more, name fewer fields, or raise {MEMORY_VARIABLE}.")
    if "More than one row returned by a subquery" in message:
        return QueryError("A subquery that is used as a value returned more than one row.")
    if "Correlated IN/ANY/ALL with multiple columns" in message:
        return QueryError("A row cannot be sought with in, if the subquery uses the outer query's fields. Use exists.")
    if "must appear in the GROUP BY" in message:
        return QueryError("An aggregate in a subquery must use that subquery's own fields, not only the outer query's.")
    if "Map keys must be unique" in message:
        return QueryError("Map keys must be unique. multimap_from_entries gives each key an array of its values.")
    if overflow := re.search(r"Overflow in (\w+) of \S+ \((.*)\)", message):
        return QueryError(f"The {overflow[1]} {overflow[2]} overflows. Cast an operand to double.")
    return QueryError(re.sub(r"^[\w ]+ Error: ", "", message.partition("\n")[0])[:500])


def _remove_spill(directory: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child must leave its parent's alone.
        shutil.rmtree(directory, ignore_errors=True)


def memory_limit() -> int | None:
    """DuckDB's own default is most of the machine's or container's memory, and it does not see `ulimit`."""
    if written := os.environ.get(MEMORY_VARIABLE):
        if not _LEAST_MEMORY <= (limit := bytes_in(written, MEMORY_VARIABLE)) <= _MOST_MEMORY:
            raise UsageError(f"{MEMORY_VARIABLE} is {written}, but must be from 1MB to 1PB. Write it as 500MB or 2GB.")
        return limit
    caps = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min((cap // 4 for cap in caps if cap != resource.RLIM_INFINITY), default=None)


def _open(threads: int, most_memory: int | None) -> Connection:
    # What spills is users' logs, so it goes in a directory that only the user can enter.
    with temporary_space():
        spill = tempfile.mkdtemp(prefix=_SPILL_PREFIX)
    atexit.register(_remove_spill, spill, os.getpid())
    memory = memory_limit()
    if most_memory and not os.environ.get(MEMORY_VARIABLE):
        memory = min(memory or most_memory, most_memory)
    limit = {"memory_limit": f"{memory}B"} if memory else {}
    database = duckdb.connect(config={**_SETTINGS, **limit, "threads": threads, "temp_directory": spill})
    kernel_functions.register(database)
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_external_access = false; SET lock_configuration = true")
    return database
