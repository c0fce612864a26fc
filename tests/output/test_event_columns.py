"""Whole events as the columns of CSV, Parquet and Arrow."""

import csv
import io
import json
import random
import re

import duckdb
import pyarrow as pa
import pyarrow.parquet
import pytest
from helpers import jsonl, lay_out, seeds, written

import logscan

FORMULA = re.compile(r"[\t\r]|[\t\n\f\r \x00]*[=+\-@＝＋－＠]")
HARMLESS = re.compile(r"-|[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
PIECES = [*'=+-@＝－.eE15 \t\r\n\f",;é\\x', "-1.5", "a long run of plain words"]


def as_sheet_shows(text):
    return f"'{text}" if FORMULA.match(text) and not HARMLESS.fullmatch(text) else text


def parquet_file(source, statement="select *", **options):
    return pyarrow.parquet.ParquetFile(pa.BufferReader(written(source, statement, "parquet", **options)))


@pytest.mark.parametrize("seed", seeds(20, quick=2))
def test_every_format_has_each_events_first_value_of_each_name(tmp_path, seed):
    dice = random.Random(seed)

    def text():
        return "".join(dice.choices(PIECES, k=dice.randrange(5)))

    def pair():
        return dice.choice(names), dice.choice([text(), text(), None, 1.5, {"k": [text()]}])

    def dumped(value):
        return json.dumps(value, ensure_ascii=seed % 2 == 0)

    names = [text() for _ in range(30)]
    events = [[pair() for _ in range(dice.randrange(1, 7))] for _ in range(500)]
    lines = ("{" + ", ".join(f"{dumped(name)}: {dumped(value)}" for name, value in each) + "}\n" for each in events)
    source = lay_out(tmp_path, {"a.jsonl": "".join(lines)})
    firsts = [dict(reversed(event)) for event in events]
    expected = {
        name: [value if isinstance(value, str | None) else dumped(value) for value in values]
        for name in dict.fromkeys(name for event in events for name, _ in event)
        if set(map(type, values := [event.get(name) for event in firsts])) != {type(None)}
    }
    assert list(logscan.query(source, "select *").to_arrow().to_pydict().items()) == list(expected.items())
    assert list(parquet_file(source).read().to_pydict().items()) == list(expected.items())
    cells = [
        [as_sheet_shows(value or "") for value in row] for row in [expected, *zip(*expected.values(), strict=True)]
    ]
    assert list(csv.reader(io.StringIO(written(source, "select *", "csv").decode(), newline=""))) == cells


@pytest.mark.parametrize("threads", [1, 3])
def test_names_that_come_late_or_stop_are_null_in_the_other_row_groups(tmp_path, threads):
    events = [{"n": str(n), f"era{n // 5000}": "x" * 700} for n in range(20_000)]
    source = lay_out(tmp_path / "logs", {"a.jsonl": jsonl(events)})
    statement = "select array[cast(row(1, n) as row(a bigint, b varchar))] as nested, *, n + 0 as number"
    (file := tmp_path / "out.parquet").write_bytes(written(source, statement, "parquet", threads=threads))
    table = pyarrow.parquet.read_table(file)
    assert pyarrow.parquet.read_metadata(file).num_row_groups > 1
    assert table.column_names == ["nested", "n", "era0", "era1", "era2", "era3", "number"]
    assert table.equals(logscan.query(source, statement, threads=threads).to_arrow())
    assert [table[f"era{era}"].drop_null().length() for era in range(4)] == [5000] * 4
    late = duckdb.connect().read_parquet(str(file)).filter("era3 is not null")
    assert late.aggregate("count(*), min(number), max(nested[1].b)").fetchall() == [(5000, 15_000, "19999")]


def test_events_with_no_fields_are_still_rows(tmp_path):
    source = lay_out(tmp_path, {"a.jsonl": jsonl([{}, {"a": None}])})
    assert logscan.query(source, "select *").to_arrow().shape == (2, 0)
    assert (written(source, "select *", "csv"), parquet_file(source).schema_arrow.names) == (b"", [])


def test_a_sparse_table_within_the_limit(tmp_path):
    source = lay_out(tmp_path, {"a.jsonl": jsonl({f"k{n % 1500}": str(n)} for n in range(3500))})
    table = logscan.query(source, "select *").to_arrow()
    assert table.shape == (3500, 1500) and table["k1499"].drop_null().to_pylist() == ["1499", "2999"]
    assert parquet_file(source).read().equals(table)
    assert written(source, "select *", "csv").splitlines()[-1] == b"," * 499 + b"3499" + b"," * 1000


@pytest.mark.parametrize("format", ["csv", "parquet", "arrow"])
def test_a_new_name_in_every_event_is_refused_before_anything_is_written(tmp_path, format):
    source = lay_out(tmp_path, {"a.jsonl": jsonl({f"k{n}": n} for n in range(50_000))})
    result, file = logscan.query(source, "select *"), io.BytesIO()
    with pytest.raises(logscan.QueryError, match=r"over 5,000 columns .* Name the fields"):
        result.to_arrow() if format == "arrow" else result.write(file, format)
    assert not file.getvalue()


def test_a_wide_table_that_is_full_is_not_refused(tmp_path):
    source = lay_out(tmp_path, {"a.jsonl": jsonl([{f"k{n}": n for n in range(8000)}] * 2)})
    assert logscan.query(source, "select *").to_arrow().shape == (2, 8000)
