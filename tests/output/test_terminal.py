"""What people are shown: on a terminal, and in Markdown."""

import io
import random
import re

import pytest
from helpers import cli, jsonl, lay_out, seeds, written
from rich.cells import cell_len

import logscan

TRACE = "2026-03-04 10:00:01,123 ERROR [main] Orders - boom\njava.lang.Error: no\n\tat a.b(C.java:1)\n"
EVENT = {"ts": "2026-03-04T10:00:02.5Z", "level": "warning", "msg": "disk is Full", "at": "x y", "stack": "one\ntwo"}


class Terminal(io.BytesIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")


def shown(source, statement, **options):
    logscan.query(source, statement, headings=True, **options).write(terminal := Terminal(), "table")
    return terminal.getvalue().decode().splitlines()


@pytest.mark.parametrize("dialect", ["sls", "splunk"])
def test_an_event_starts_with_its_time_level_and_source(tmp_path, dialect):
    source = lay_out(tmp_path, {"java/a.log": TRACE, "json/b.log": jsonl([EVENT])})
    lines = shown(source, "*", dialect=dialect, tz="UTC")
    assert lines == [
        "2026-03-04 10:00:01.123 ERROR java/a.log [main] Orders - boom",
        "    java.lang.Error: no",
        "        at a.b(C.java:1)",
        '2026-03-04 10:00:02.500 WARN  json/b.log disk is Full at="x y"',
        "    stack=one",
        "    two",
    ]
    assert shown(source / "json", "*", dialect=dialect, tz="+02:00")[0].startswith("2026-03-04 12:00:02.500 WARN  disk")


def test_only_what_the_start_says_is_left_out(tmp_path):
    event = {"time": "2026-03-04T10:00:02Z", "updated_at": "2026-03-04T10:00:09Z", "level": "info", "severity": "high"}
    assert shown(lay_out(tmp_path, {"a": jsonl([event])}), "*") == [
        "2026-03-04 10:00:02.000 INFO  updated_at=2026-03-04T10:00:09Z severity=high"
    ]


def test_a_payload_is_not_shown_beside_its_own_fields(tmp_path):
    payloads = {"a": 'level=warn msg="low disk" free=5', "b": '{"level":"warn","msg":"low disk","free":5}'}
    for name, payload in payloads.items():
        source = lay_out(tmp_path, {name: f"2026-03-04T10:00:02.000Z stdout F {payload}\n"}) / name
        (line,) = shown(source, "*")
        assert sorted(line.removeprefix("2026-03-04 10:00:02.000 WARN  low disk ").split()) == [
            "free=5",
            "stream=stdout",
        ]


def test_events_with_no_time_need_no_column_and_no_note(tmp_path):
    source = lay_out(tmp_path, {"a": "just text\n"})
    assert shown(source, "*") == ["just text"]
    assert logscan.query(source, "*", headings=True).report.notes == []


def test_matches_and_levels_are_coloured_unless_no_color_is_set(tmp_path, monkeypatch):
    source = lay_out(tmp_path, {"a": jsonl([EVENT])})
    assert "\x1b" not in "".join(shown(source, "full"))
    monkeypatch.delenv("NO_COLOR")
    for statement in ("full", "select level, msg where lower(msg) like '%full%'"):
        text = "".join(shown(source, statement))
        assert "\x1b[30;103mFull\x1b[0m" in text
        assert re.search(r"\x1b\[1;33m(WARN |warning)\x1b\[0m", text)
    assert b"\x1b" not in written(source, "full", "table")


def test_times_are_shown_as_times(tmp_path):
    source = lay_out(tmp_path, {"a": jsonl([EVENT])})
    statement = "select __time__ - __time__ % 60 as minute, max(__time__) as last, max(__time__) - 1 as n group by 1"
    assert shown(source, statement)[2] == "2026-03-04 10:00:00  2026-03-04 10:00:02  1772618401"
    assert written(source, statement, "table").split()[-3:] == [b"1772618400", b"1772618402", b"1772618401"]


@pytest.mark.parametrize("seed", seeds(20, quick=3))
def test_a_table_fits_and_loses_nothing(tmp_path, monkeypatch, seed):
    dice = random.Random(seed)
    monkeypatch.setenv("COLUMNS", str(width := dice.choice([40, 80, 200])))
    alphabets = ["ab /\n", "cd.日本 ", "ef é"]
    events = [
        {f"k{n}": "".join(dice.choices(letters, k=dice.randrange(1, 300))) for n, letters in enumerate(alphabets)}
    ]
    lines = shown(lay_out(tmp_path, {"a": jsonl(events)}), "select k0, k1, k2")
    assert max(map(cell_len, lines)) <= width
    for letters, value in zip(alphabets, events[0].values(), strict=True):
        own = letters.replace(" ", "").replace("\n", "")
        assert [c for c in "".join(lines) if c in own] == [c for c in value if c in own]


def test_too_many_columns_are_shown_a_line_each(tmp_path):
    statement = f"select {', '.join(f'msg as column_{n}' for n in range(9))}"
    assert shown(lay_out(tmp_path, {"a": jsonl([EVENT])}), statement)[1:3] == [
        "column_0  disk is Full",
        "column_1  disk is Full",
    ]


def test_markdown_keeps_a_logs_text_as_text(tmp_path):
    values = ["plain words", "a|b", "@all [x](http://e.example) <b>", "`a``", "one\ntwo", "e.example", None]
    source = lay_out(tmp_path, {"a": jsonl({"v": value, "n": 1} for value in values)})
    assert written(source, "select v, n + 0 as n", "markdown").decode().splitlines() == [
        "| v | n |",
        "| --- | ---: |",
        "| plain words | 1 |",
        r"| `a\|b` | 1 |",
        "| `@all [x](http://e.example) <b>` | 1 |",
        "| ``` `a`` ``` | 1 |",
        "| one<br>two | 1 |",
        "| `e.example` | 1 |",
        "| *NULL* | 1 |",
    ]


def test_markdown_has_events_in_a_block_that_they_cannot_end(tmp_path):
    source = lay_out(tmp_path, {"a": "```\n# heading\n", "b.log": TRACE})
    assert written(source / "a", "*", "markdown") == b"```text\n    ```\n# heading\n```\n"
    lines = cli("query", source / "b.log", "boom", "-o", "markdown").stdout.splitlines()
    assert lines[:2] == ["```text", "2026-03-04 10:00:01.123 ERROR [main] Orders - boom"]


def test_a_histogram_is_stacked_by_a_field(tmp_path):
    hosts = ["a"] * 9 + ["b"] * 3 + [None] * 2 + list("cdefghi")
    events = [{"time": 1_772_618_400 + 60 * (n % 2), "host": host, "n": n} for n, host in enumerate(hosts)]
    source = lay_out(tmp_path, {"a": jsonl(events)})
    rows = list(logscan.histogram(source, interval="1m", by="HOST"))
    assert [(row["value"], row["count"]) for row in rows[:7]] == [
        *zip(["a", "b", None, "c", "d", "e", "(other)"], [5, 1, 1, 1, 0, 1, 2], strict=True)
    ]
    assert sum(row["count"] for row in rows) == len(events)
    for dialect, stage in (
        ("sls", "extend half = if(n % 2 = 0, 'a', 'b')"),
        ("splunk", 'eval half=if(n%2=0, "a", "b")'),
    ):
        rows = logscan.histogram(source, f"* | {stage}", interval="1m", by="half", dialect=dialect)
        assert [(row["value"], row["count"]) for row in rows] == [("a", 11), ("b", 0), ("a", 0), ("b", 10)]
    lines = cli("histogram", source, "n<12", "--interval", "1m", "--by", "host", "-o", "table").stdout.splitlines()
    assert lines[0] == "█ a  ▒ b"
    assert re.fullmatch("2026-03-04 10:01:00 +6  █{34}▒{17}", lines[3])


def test_a_long_event_is_folded_between_words(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    source = lay_out(tmp_path, {"a": jsonl([{**EVENT, "stack": "x" * 60, "path": "/a/long/enough/path"}])})
    assert shown(source, "*") == [
        '2026-03-04 10:00:02.500 WARN  disk is Full at="x',
        f'    y" stack={"x" * 60}',
        "    path=/a/long/enough/path",
    ]


def test_context_is_marked_in_a_table_too(tmp_path):
    source = lay_out(tmp_path, {"a": jsonl({"n": n} for n in range(9))})
    assert shown(source, "select n where n in (0, 5)", after=1) == ["  n", "  ─", "> 0", "  1", "--", "> 5", "  6"]


def test_a_chart_and_patterns_are_fit_for_a_ticket(tmp_path):
    source = lay_out(tmp_path, {"a": jsonl([EVENT, EVENT, {**EVENT, "msg": "other"}])})
    chart = written(source, "* | timechart span=1h count by level", "markdown", dialect="splunk", tz="Asia/Tokyo")
    assert chart.decode().splitlines()[2:] == ["| 2026-03-04 19:00:00 | 3 |", "", "Times are in Asia/Tokyo."]
    assert "| 2 | 66.7% | warn |" in cli("patterns", source, "-o", "markdown").stdout


def test_a_source_as_the_terminal_shortens_it_gets_a_note(tmp_path):
    report = logscan.query(lay_out(tmp_path, {"x/a": "text\n"}), "select * where __source__ = 'x/a'").report
    assert any("like '%/x/a'" in note for note in report.notes)


def test_a_timestamp_names_its_zone_where_other_times_are_in_another(tmp_path):
    source = lay_out(tmp_path, {"a": jsonl([{"time": "2026-01-05T00:00:00Z"}])})
    statement = "select min(__time__), from_unixtime(min(__time__))"
    assert shown(source, statement, tz="Asia/Tokyo")[-1] == "2026-01-05 09:00:00  2026-01-05 00:00:00.000 UTC"
    assert shown(source, statement)[-1] == "2026-01-05 00:00:00  2026-01-05 00:00:00.000"
    assert "00:00:00.000 UTC" in shown(source, "* | extend t = from_unixtime(__time__)", tz="Asia/Tokyo")[0]
