"""How each engine is queried. Peers are handed the schema, and every wording of theirs is timed."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import duckdb
import pyarrow as pa
from chdb.session import Session

import logscan
from logscan.scanner.codecs import decompressed

Run = Callable[[], pa.Table]

DUCKDB_SETTINGS = {
    "autoinstall_known_extensions": False,
    "enable_external_file_cache": False,
    "preserve_insertion_order": False,
}

_INTEGER_FIELDS = ("Status", "Bytes", "BeginTime", "EndTime")
_EXTRA_FIELD = "Method"


@dataclass(frozen=True)
class Query:
    """One benchmark query, as each engine words it. A peer with no wordings of its own takes logscan's."""

    name: str
    fields: tuple[str, ...]
    logscan: str
    duckdb: tuple[str, ...] = ()
    clickhouse: tuple[str, ...] = ()
    needle: str = ""
    """Text that each match has, if the query is a rare filter."""


def decompress_only(folder: Path) -> int:
    """The floor: the same decompressors and windows as a scan, with the bytes thrown away."""

    def size(path: Path) -> int:
        with path.open("rb", buffering=0) as file:
            return sum(map(len, decompressed(iter(partial(file.read, 256 * 1024), b""))))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return sum(pool.map(size, sorted(folder.iterdir())))


def with_logscan(query: Query, folder: Path | str) -> Iterator[Run]:
    yield lambda: _logscan().query(folder, query.logscan).to_arrow()


def with_duckdb(query: Query, folder: Path) -> Iterator[Run]:
    # DuckDB's reader can be much slower with one column declared than with two.
    for fields in dict.fromkeys([query.fields, tuple(dict.fromkeys([*query.fields, _EXTRA_FIELD]))]):
        columns = {field: "BIGINT" if field in _INTEGER_FIELDS else "VARCHAR" for field in fields}
        for wording in query.duckdb or [query.logscan]:
            yield partial(
                query_duckdb, wording.replace("from log", f"from read_ndjson('{folder}/*', columns={columns})")
            )


def with_clickhouse(query: Query, folder: Path | str) -> Iterator[Run]:
    columns = ", ".join(f"{field} {'Int64' if field in _INTEGER_FIELDS else 'String'}" for field in query.fields)
    for wording in query.clickhouse or [query.logscan]:
        sql = wording.replace("from log", f"from {_table(folder, 'JSONEachRow', columns)}")
        yield from both_ways(sql)


def with_tuned_clickhouse(query: Query, folder: Path | str) -> Iterator[Run]:
    """ClickHouse told to do what logscan does by itself: read lines, search for the needle, then take fields."""
    kinds = {field: "Int" if field in _INTEGER_FIELDS else "String" for field in query.fields}
    for function in ("JSONExtract", "simpleJSONExtract"):
        fields = ", ".join(f"{function}{kind}(line, '{field}') as {field}" for field, kind in kinds.items())
        lines = f"select {fields} from {_table(folder, 'LineAsString', 'line String')}"
        if query.needle:
            lines += f" where position(line, '{query.needle}') > 0"
        yield from both_ways((query.clickhouse or [query.logscan])[0].replace("from log", f"from ({lines})"))


def with_ripgrep(query: Query, folder: Path) -> Iterator[Run]:
    """ripgrep counting the lines that have the needle. It knows nothing of fields."""

    def count() -> pa.Table:
        counts = subprocess.check_output(["rg", "-z", "-F", "-c", "--no-filename", query.needle, folder])
        return pa.table({"n": [sum(map(int, counts.split()))]})

    yield count


def sql_of(run: Run) -> str:
    """The SQL of a peer's run."""
    assert isinstance(run, partial)
    return run.args[0]


def _table(folder: Path | str, format: str, columns: str) -> str:
    if isinstance(folder, Path):
        return f"file('{folder}/*', {format}, '{columns}')"
    url, keys = folder.replace("s3:/", os.environ["AWS_ENDPOINT_URL"]), ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    return f"s3('{url}/*', {', '.join(repr(os.environ[key]) for key in keys)}, '{format}', '{columns}')"


def both_ways(sql: str) -> Iterator[Run]:
    return (partial(query_clickhouse, f"{sql} settings input_format_parallel_parsing = {n}") for n in (0, 1))


def query_duckdb(sql: str) -> pa.Table:
    return _duckdb().sql(sql).to_arrow_table()


def write_with_duckdb(sql: str, path: Path) -> None:
    """Writes a query's rows, in order, in the format that the file's name says."""
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.execute(f"copy ({sql}) to '{path}'")


def query_clickhouse(sql: str) -> pa.Table:
    return pa.ipc.open_stream(_clickhouse().query(sql, "ArrowStream").bytes()).read_all()


@cache
def _logscan() -> logscan.Session:
    return logscan.connect()


@cache
def _duckdb() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config=DUCKDB_SETTINGS)


@cache
def _clickhouse() -> Session:
    return Session()
