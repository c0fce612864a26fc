"""Cold answers to everyday questions, each beside the fastest of every wording that DuckDB and ClickHouse have."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

import logscan
from benchmarks import data, engines, measure, shapes
from benchmarks.everyday_questions import QUESTIONS, Question

PEERS = ("DuckDB", "ClickHouse", "ClickHouse, tuned")

_DIALECTS = {"SQL": None, "SPL": None, "Splunk": "splunk"}
_SECOND_COLUMNS = {"access": "Method", "orders": "level", "cloudtrail": "eventVersion"}
_DUCKDB_TYPES = {"": "VARCHAR", "int": "BIGINT", "double": "DOUBLE"}
_CLICKHOUSE_TYPES = {"": "String", "int": "Int64", "double": "Float64"}
_EXTRACTED = {"": "String", "int": "Int", "double": "Float"}


class _Field(NamedTuple):
    path: list[str]
    kind: str


def run(root: Path, gigabytes: float, rounds: int) -> None:
    folders, ratios = logs(root, gigabytes), []
    measure.print_heading(
        "Everyday questions, cold", ["Logs", "Question", "Language", "logscan", *PEERS, "Fastest peer / logscan"]
    )
    with logscan.connect() as session:
        for question in QUESTIONS:
            times = compare(question, folders[question.shape], session, rounds)
            ratios.append(min(times[peer] for peer in PEERS if peer in times) / times["logscan"])
            cells = (times.get(name, "") for name in ("logscan", *PEERS))
            measure.print_row([question.shape, question.name, question.language, *cells, f"{ratios[-1]:.2f}"])
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")


def logs(root: Path, gigabytes: float) -> dict[str, Path]:
    return {
        "access": data.access_logs(root, gigabytes)["zstd"],
        "orders": shapes.orders(root, gigabytes),
        "cloudtrail": shapes.cloudtrail(root, gigabytes),
    }


def compare(question: Question, folder: Path, session: logscan.Session, rounds: int) -> dict[str, float]:
    """The median times of logscan and of the fastest peer's wording, and the other peers' best single times."""

    def ours() -> pa.Table:
        return session.query(folder, question.logscan, dialect=_DIALECTS[question.language]).to_arrow()

    expected, tried = _comparable(ours()), {}
    for peer, wordings in zip(PEERS, (_with_duckdb, _with_clickhouse, _with_tuned_clickhouse), strict=True):
        timed = [(_checked_seconds(wording, expected), wording) for wording in wordings(question, folder)]
        if timed:
            tried[peer] = min(timed, key=lambda each: each[0])
    fastest = min(tried, key=lambda peer: tried[peer][0])
    medians = measure.medians({"logscan": ours, fastest: tried[fastest][1]}, rounds)
    return {peer: seconds for peer, (seconds, _) in tried.items()} | medians


def _checked_seconds(wording: engines.Run, expected: list[tuple[str, ...]]) -> float:
    answers = []
    seconds = measure.seconds(lambda: answers.append(wording()))
    if not expected or (rows := _comparable(answers[0])) != expected:
        raise SystemExit(f"{engines.sql_of(wording)} gave {rows[:3]}, and logscan {expected[:3]}")
    return seconds


def _comparable(table: pa.Table) -> list[tuple[str, ...]]:
    """The rows in order, with numbers spelt one way, since Splunk's are text."""

    def spelt(value: object) -> str:
        text = str(value)
        return f"{Decimal(text).normalize():f}" if text.replace(".", "", 1).isdigit() else text

    return sorted(zip(*(map(spelt, column.to_pylist()) for column in table.columns), strict=True))


def _fields_of(names: str) -> list[_Field]:
    return [_Field(path.split("."), kind) for path, _, kind in (name.partition(":") for name in names.split())]


def _schema(fields: list[_Field], types: dict[str, str], nested: str) -> dict[str, str]:
    """Each top-level name's type. No two fields of a question share an object."""
    return {path[0]: f"{nested}({path[1]} {types[kind]})" if len(path) > 1 else types[kind] for path, kind in fields}


def _glob(question: Question, folder: Path) -> str:
    return f"{folder}/**/*.gz" if question.shape == "cloudtrail" else f"{folder}/*"


def _with_duckdb(question: Question, folder: Path) -> Iterator[engines.Run]:
    glob, fields = _glob(question, folder), _fields_of(question.fields)
    tables = [f"read_csv('{glob}', columns={{'line': 'VARCHAR'}}, delim='\x01', quote='', auto_detect=false)"]
    if fields:
        # Its reader can be much slower with one column declared than with two.
        declared = fields if len(fields) > 1 else [*fields, *_fields_of(_SECOND_COLUMNS[question.shape])]
        columns = _schema(declared, _DUCKDB_TYPES, "STRUCT")
        events = f"read_ndjson('{glob}', columns={columns})"
        if question.shape == "cloudtrail":
            record = ", ".join(f"{name} {kind}" for name, kind in columns.items())
            documents = f"read_ndjson('{glob}', columns={{'Records': 'STRUCT({record})[]'}})"
            events = f"(select unnest(Records, max_depth := 2) from {documents})"
        tables = [f"(select {', '.join('.'.join(path) for path, _ in fields)} from {events})"]
    for table in tables:
        yield partial(engines.query_duckdb, question.peers.replace("from log", f"from {table}"))


def _with_clickhouse(question: Question, folder: Path) -> Iterator[engines.Run]:
    if not (fields := _fields_of(question.fields)):
        return
    glob, prefix = _glob(question, folder), ""
    columns = ", ".join(f"{name} {kind}" for name, kind in _schema(fields, _CLICKHOUSE_TYPES, "Tuple").items())
    events = f"file('{glob}', JSONEachRow, '{columns}')"
    if question.shape == "cloudtrail":
        events, prefix = f"file('{glob}', JSONEachRow, 'Records Array(Tuple({columns}))') array join Records as r", "r."
    named = ", ".join(f"{prefix}{'.'.join(path)} as {path[-1]}" for path, _ in fields)
    yield from _clickhouse_wordings(question, f"select {named} from {events}")


def _with_tuned_clickhouse(question: Question, folder: Path) -> Iterator[engines.Run]:
    """It reads lines, searches for the needle, and takes each field from wherever its key first stands, unchecked."""
    lines = f"file('{_glob(question, folder)}', LineAsString, 'line String')"
    has_needle = f" where position(line, '{question.needle}') > 0" if question.needle else ""
    if question.shape == "cloudtrail":
        records = "arrayJoin(arrayPopFront(splitByString('{\"eventVersion\"', document)))"
        documents = f"select line as document from {lines}{has_needle}"
        lines = f"(select {records} as line from ({documents}))"
    fields = _fields_of(question.fields)
    named = [f"simpleJSONExtract{_EXTRACTED[kind]}(line, '{path[-1]}') as {path[-1]}" for path, kind in fields]
    yield from _clickhouse_wordings(question, f"select {', '.join(named) or 'line'} from {lines}{has_needle}")


def _clickhouse_wordings(question: Question, table: str) -> Iterator[engines.Run]:
    for wording in question.clickhouse or [question.peers]:
        yield from engines.both_ways(wording.replace("from log", f"from ({table})"))
