"""The kernel's functions inside DuckDB, for values that do not come straight from a field.

DuckDB's own would misread numbers (`1_000`, `nan`) and respell them in JSON (`1.50`). Each call takes a whole vector.
"""

from __future__ import annotations

import contextlib
import functools
import json
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from logscan.common.statistics import Statistics
from logscan.engine.duckdb.expressions import sql_type
from logscan.engine.duckdb.nested_functions import read_nested
from logscan.functions.intervals import DURATION_TEXT
from logscan.functions.masking import key_pad
from logscan.plan import types
from logscan.plan.edits import Edit, Pattern, renamed
from logscan.plan.expressions import Call
from logscan.plan.properties import Property
from logscan.plan.search import Search
from logscan.plan.tree import Tree, find_all
from logscan.scanner import strings
from logscan.scanner.searches import searched

COMPUTED = "(computed)"
"""The report's name for text that was made by an expression."""
COMPUTED_DURATIONS = "(computed durations)"
"""Among the counts of what was not a number, it says that some computed text was a duration."""

_TRIED_AS_DURATIONS = 100
_ARROW: dict[str, Any] = {"type": "arrow", "null_handling": "special"}
_thread = threading.local()


@contextlib.contextmanager
def counted_in(statistics: Statistics) -> Iterator[None]:
    """Counts the texts that do not fit their use, in queries that run wholly on this thread, as a reader's do."""
    _thread.statistics = statistics
    try:
        yield
    finally:
        del _thread.statistics


@contextlib.contextmanager
def counted_on(connection: duckdb.DuckDBPyConnection, query: Tree, statistics: Statistics) -> Iterator[None]:
    """Counts them for a query on DuckDB's own threads. Its connection gets functions in place of the shared ones."""
    lock, names = threading.Lock(), []

    def counting(function: _Counting) -> Callable[[pa.ChunkedArray, pa.ChunkedArray], pa.Array]:
        def counted(texts: pa.ChunkedArray, how: pa.ChunkedArray) -> pa.Array:
            result, misfits = function.read(texts, how)
            with lock:
                getattr(statistics, function.statistic).update(misfits)
            return result

        return counted

    try:
        for function in _COUNTING:
            if any(call.has(function.property) for call in find_all(query, Call)):
                own = f"{function.name}_{uuid.uuid4().hex}"
                connection.create_function(own, counting(function), function.parameters, function.result, **_ARROW)
                names.append(own)
                connection.execute(f"CREATE TEMP MACRO {function.name}(texts, how) AS {own}(texts, how)")
        yield
    finally:
        for own in names:
            with contextlib.suppress(duckdb.InterruptException):
                connection.remove_function(own)


def register(database: duckdb.DuckDBPyConnection) -> None:
    functions: list[tuple[str, Callable[..., pa.Array], list[Any], str]] = [
        ("logscan_text", _operation, ["VARCHAR", "VARCHAR"], "VARCHAR"),
        ("logscan_list", _operation, ["VARCHAR", "VARCHAR"], "VARCHAR[]"),
        *((each.name, _counting_by_thread(each), each.parameters, each.result) for each in _COUNTING),
        ("logscan_time", lambda texts, iso: strings.times(texts, iso[0].as_py()), ["VARCHAR", "BOOLEAN"], "TIMESTAMP"),
        (
            "logscan_merge",
            lambda a, b, wins: strings.merged(a, b, wins[0].as_py()),
            ["VARCHAR", "VARCHAR", "BOOLEAN"],
            "VARCHAR",
        ),
        ("logscan_search", _search, ["VARCHAR", "VARCHAR"], "BOOLEAN"),
        ("logscan_scrub", _scrub, ["VARCHAR", "VARCHAR", "VARCHAR"], "VARCHAR"),
        ("logscan_utf8", lambda data: strings.repaired(data), ["BLOB"], "VARCHAR"),
        ("logscan_sha512", lambda data: strings.sha512(data), ["BLOB"], "VARCHAR"),
        ("logscan_xxhash64", lambda data: strings.xxhash64(data), ["BLOB"], "VARCHAR"),
    ]
    for name, function, parameters, result in functions:
        database.create_function(name, function, parameters, result, **_ARROW)


def _counting_by_thread(function: _Counting) -> Callable[[pa.ChunkedArray, pa.ChunkedArray], pa.Array]:
    def counted(texts: pa.ChunkedArray, how: pa.ChunkedArray) -> pa.Array:
        result, misfits = function.read(texts, how)
        if misfits and (statistics := getattr(_thread, "statistics", None)):
            getattr(statistics, function.statistic).update(misfits)
        return result

    return counted


def _number(texts: pa.ChunkedArray, is_counted: pa.ChunkedArray) -> tuple[pa.Array, Mapping[str, int]]:
    numbers = strings.numbers(texts)
    misfits = numbers.null_count - texts.null_count
    if not (misfits and is_counted[0].as_py()):
        return numbers, {}
    is_duration = pc.match_substring_regex(texts.slice(0, _TRIED_AS_DURATIONS), f"^{DURATION_TEXT}$")
    return numbers, {COMPUTED: misfits, COMPUTED_DURATIONS: int(bool(pc.any(is_duration).as_py()))}


class _Counting(NamedTuple):
    """A function that also says which values did not fit."""

    name: str
    read: Callable[[pa.ChunkedArray, pa.ChunkedArray], tuple[pa.Array, Mapping[Any, int]]]
    parameters: list[Any]
    result: str
    property: Property
    """What the calls that count have."""
    statistic: str
    """The field of Statistics that they add to."""


_COUNTING = (
    _Counting(
        "logscan_number",
        _number,
        ["VARCHAR", "BIGINT"],
        sql_type(types.NUMBER),
        Property.COUNTS_NON_NUMBERS,
        "not_numbers",
    ),
    _Counting("logscan_nested", read_nested, ["VARCHAR", "VARCHAR"], "VARCHAR[]", Property.PARSES, "not_nested"),
    _Counting(
        "logscan_nested_lists", read_nested, ["VARCHAR", "VARCHAR"], "VARCHAR[][]", Property.PARSES, "not_nested"
    ),
)


def _operation(texts: pa.ChunkedArray, encoded: pa.ChunkedArray) -> pa.Array:
    name, *parameters = _decoded(encoded[0].as_py())
    return OPERATIONS[name](texts, *parameters)


def _search(texts: pa.ChunkedArray, digest: pa.ChunkedArray) -> pa.Array:
    return searched(texts, Search.named(digest[0].as_py())).cast(pa.bool_())


def _scrub(texts: pa.ChunkedArray, holders: pa.ChunkedArray, encoded: pa.ChunkedArray) -> pa.Array:
    return strings.scrubbed(texts, holders, *_decoded(encoded[0].as_py()))


def _edit(events: pa.ChunkedArray, written: list[Any], trimmed: str, as_text: bool) -> pa.Array:
    """Patterns are tried once for each distinct name, not for each event."""
    keep, drop, nested = written
    edit = Edit(keep and [Pattern(*pattern) for pattern in keep], [Pattern(*pattern) for pattern in drop], nested)
    names = (count.name for count in strings.census(events, depth=1))
    renames = [(name, name.removeprefix(trimmed) if edit.keeps(name) else None) for name in names]
    return strings.edited(events, renames, nested, as_text)


def _rename(events: pa.ChunkedArray, old: str, new: str) -> pa.Array:
    """A renamed field wins over one that had its name."""
    names = {count.name: renamed(count.name, old, new) for count in strings.census(events, depth=1)}
    moved = strings.edited(events, list(names.items()), [], False)
    return strings.merged(
        strings.edited(events, [(name, None) for name in names if names[name]], [], False), moved, True
    )


_decoded = functools.lru_cache(maxsize=1024)(json.loads)

OPERATIONS: dict[str, Callable[..., pa.Array]] = {
    "field": lambda events, name: strings.field_values(events, [name])[0],
    "member": lambda events, name: strings.field_values(events, [name], as_members=True)[0],
    "edit": _edit,
    "rename": _rename,
    "members": lambda events: strings.json_members(events, "", []),
    "redacted": strings.redacted,
    "text_fields": strings.text_fields,
    "holds_key": strings.holds_key,
    "masked_keys": strings.masked_keys,
    "key_pad": lambda checks, byte: pa.repeat(pa.scalar(key_pad(checks[0].as_py(), byte), strings.TEXT), len(checks)),
    "path_values": strings.path_values,
    "levels": strings.levels,
    "counted_values": strings.counted_values,
    "flattened": strings.flattened,
    "json_scalars": strings.json_scalars,
    "json_values": strings.json_values,
    "json_checked": strings.json_checked,
    "json_children": strings.json_children,
    "json_fields": strings.json_fields,
    "json_unescaped": strings.json_unescaped,
    "delimited": strings.delimited,
    "templates": strings.templates,
    "percent_decoded": strings.percent_decoded,
    "address_bits": strings.address_bits,
    "addresses_within": strings.addresses_within,
    "address_text": strings.address_text,
}
