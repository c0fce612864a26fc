import csv
import io
import json
import re
from datetime import timedelta

import pyarrow.parquet
import pytest
from helpers import jsonl, lay_out, rows, written

import logscan

HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b31m\r\u202e"


class Terminal(io.BytesIO):
    def isatty(self):
        return True


def csv_rows(source, statement):
    return list(csv.reader(io.StringIO(written(source, statement, "csv").decode(), newline="")))


def test_table(tmp_path):
    source = lay_out(tmp_path, {"a": jsonl([{"k": "日本", "n": 1}]), "b": jsonl([{"k": "a\nb cde", "n": 22.5}, {}])})
    assert written(source, "select k, n + 0 as n, split(k, ' ') as s", "table").decode().split("\n") == [
        "k            n  s",
        "────────  ────  ──────────────",
        '日本         1  ["日本"]',
        r'a\nb cde  22.5  ["a\nb","cde"]',
        "NULL      NULL  NULL",
        "",
    ]


def test_events_for_people_and_raw(tmp_path):
    log = b'{"a": "x y", "n": 1.50, "o": {"k": [1]}}\nplain text\n'
    source = lay_out(tmp_path, {"a": log})
    assert written(source, "select *", "table") == b'a="x y" n=1.50 o={"k":[1]}\nplain text\n'
    assert written(source, "select *", "raw") == log
    assert written(source, "select a, n", "raw") == b"x y\t1.50\n\t\n"


@pytest.mark.parametrize("format", ["table", "jsonl", "csv", "raw"])
@pytest.mark.parametrize("statement", ["select *", "select v, array[v], __line__"])
def test_log_text_cannot_drive_a_terminal(tmp_path, monkeypatch, format, statement):
    monkeypatch.setenv("NO_COLOR", "1")
    source = lay_out(tmp_path, {"a": jsonl([{"v": HOSTILE, HOSTILE: {HOSTILE: 1}}]) + HOSTILE.encode()})
    logscan.query(source, statement).write(terminal := Terminal(), format)
    shown = terminal.getvalue().decode()
    assert "title" in shown
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", shown)
    if format == "jsonl":
        assert json.loads(shown.split("\n")[0])["v"] == HOSTILE


def test_a_csv_cell_cannot_become_a_formula(tmp_path):
    formulas = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1"]
    harmless = ["-5", "+1.5e3", "-", "a=b", 'x;=1,"y"\nz', ""]
    source = lay_out(tmp_path, {"a": jsonl({"=name": text} for text in formulas + harmless)})
    expected = [["'=name"], *(["'" + text] for text in formulas), *([text] for text in harmless)]
    assert csv_rows(source, 'select "=name"') == csv_rows(source, "select *") == expected


def test_csv_and_parquet_have_every_name(tmp_path):
    source = lay_out(tmp_path, {"a": jsonl([{"a": 1}] * 3), "b": jsonl([{"late": "x", "a": 2.5}])})
    assert csv_rows(source, "select *") == [["a", "late"], *[["1", ""]] * 3, ["2.5", "x"]]
    assert csv_rows(source, "select a where false") == [["a"]]
    table = pyarrow.parquet.read_table(io.BytesIO(written(source, "select *, a + 1 as n", "parquet")))
    assert table.to_pydict() == {"a": ["1", "1", "1", "2.5"], "late": [None, None, None, "x"], "n": [2, 2, 2, 3.5]}


def test_parquet_is_not_sent_to_a_terminal(tmp_path):
    with pytest.raises(logscan.UsageError, match="binary"):
        logscan.query(tmp_path, "select a").write(Terminal(), "parquet")


def test_rows_intervals_and_addresses_in_every_format(tmp_path):
    source = lay_out(tmp_path, {"a": jsonl([{"n": 1, "d": "90s", "ip": "10.0.0.1"}, {}])})
    statement = (
        "select if(n > 0, (n + 1, array[parse_duration(d)])) as r, cast(row(ip) as row(at ipaddress)) as named, "
        "interval '1' year as y"
    )
    wait = timedelta(seconds=90)
    assert rows(source, statement) == [
        {"r": (2, [wait]), "named": {"at": "10.0.0.1"}, "y": "1-0"},
        {"r": None, "named": {"at": None}, "y": "1-0"},
    ]
    assert pyarrow.parquet.read_table(io.BytesIO(written(source, statement, "parquet"))).to_pylist() == [
        {"r": {"field0": 2, "field1": [wait]}, "named": {"at": "10.0.0.1"}, "y": "1-0"},
        {"r": None, "named": {"at": None}, "y": "1-0"},
    ]
    cells = ['[2,["0 00:01:30.000"]]', '{"at":"10.0.0.1"}', "1-0"]
    assert csv_rows(source, statement)[1:] == [cells, ["", '{"at":null}', "1-0"]]
    assert written(source, statement, "raw").decode().split("\n")[0].split("\t") == cells
    assert all(cell in written(source, statement, "table").decode() for cell in cells)
