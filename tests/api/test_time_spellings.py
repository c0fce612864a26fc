"""The ways to write a range, and the hint for durations."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import logscan
from logscan.common.times import NANOS, period_between
from tests.helpers import cli, jsonl, lay_out

PARIS = ZoneInfo("Europe/Paris")


@pytest.mark.parametrize(
    ("start", "end", "first", "last"),
    [
        ("yesterday", "today", "03-28 00:00", "03-29 00:00"),
        ("Today", "+5m", "03-29 00:00", "03-29 00:05"),
        ("01:10", "09:20", "03-29 01:10", "03-29 09:20"),
        ("23:50", "00:10", "03-28 23:50", "03-29 00:10"),
        ("yesterday 9:30", "24:00", "03-28 09:30", "03-29 00:00"),
        ("2026-01-02T14:00", "14:10", "01-02 14:00", "01-02 14:10"),
        ("14:10", "2026-01-02T15:00", "01-02 14:10", "01-02 15:00"),
        ("14:10 UTC", "14:25Z", "03-28 15:10", "03-28 15:25"),
        ("7:30 gmt", "9:45", "03-29 09:30", "03-29 09:45"),
        ("yesterday 2pm", "23:00+09:00", "03-28 14:00", "03-28 15:00"),
        ("12am", "12:30 PM", "03-29 00:00", "03-29 12:30"),
        ("2026/01/05", "2026/1/5 2pm Asia/Tokyo", "01-05 00:00", "01-05 06:00"),
        ("2h", "-1h", "03-29 08:00", "03-29 09:00"),
        (timedelta(hours=2), timedelta(minutes=5), "03-29 08:00", "03-29 08:05"),
        (-timedelta(hours=2), -timedelta(minutes=5), "03-29 08:00", "03-29 09:55"),
    ],
)
def test_a_range_on_the_day_that_the_clocks_change(monkeypatch, start, end, first, last):
    monkeypatch.setattr("time.time_ns", lambda: int(datetime(2026, 3, 29, 10, tzinfo=PARIS).timestamp()) * NANOS)
    shown = [f"{datetime.fromtimestamp(at // NANOS, PARIS):%m-%d %H:%M}" for at in period_between(start, end, PARIS)]
    assert shown == [first, last]


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        ("+5m", None, "write -5m"),
        (None, "+5m", "Give --from"),
        ("14:10", "14:10", "empty"),
        ("25:00", None, "Cannot read"),
        *((start, None, "Cannot read") for start in ("14.10", "9", "13pm", "202601051410", "20260105141000")),
        ("01/05/2026", None, "Cannot read"),
        ("", None, "Cannot read"),
        ("9999-12-31T23:00", "01:00", "9999"),
    ],
)
def test_a_bad_range_is_refused(start, end, message):
    with pytest.raises(logscan.UsageError, match=message):
        period_between(start, end, UTC)


def test_since_and_until(tmp_path):
    lay_out(tmp_path, {"a": jsonl({"time": f"2026-01-01T14:{n}:00Z"} for n in (10, 14, 15))})
    assert cli("query", tmp_path, "* | stats count", "--since", "2026-01-01T14:10", "--until", "+5m").stdout == (
        '{"count":2}\n'
    )


@pytest.mark.parametrize(
    ("statement", "is_suggested"),
    [
        ("select n order by took desc limit 1", True),
        ("* | sort took", True),
        ("select max(took)", True),
        ("select n, min(regexp_extract(took, '.*')) group by n", True),
        ("select avg(took)", True),
        ("select n where took > 5", True),
        ("* | parse-regexp took, '(.*)' as t | stats avg(t)", True),
        ("select avg(word), avg(regexp_extract(word, '.*'))", False),
        ("select took order by parse_duration(took)", False),
        ("select took, count(*) group by 1 limit 5", False),
        ("select took, max(word) group by 1 order by 2", False),
        ("select took, n order by n", False),
    ],
)
def test_parse_duration_is_suggested(tmp_path, statement, is_suggested):
    lay_out(tmp_path, {"a": jsonl({"n": n, "took": took, "word": "x"} for n, took in enumerate(["899ms", "1.2s"]))})
    list(result := logscan.query(tmp_path, statement))
    assert any("parse_duration(" in note for note in result.report.notes) == is_suggested


@pytest.mark.parametrize("is_indexed", [False, True])
def test_parse_duration_is_suggested_with_no_event_read(tmp_path, own_home, is_indexed):
    logs = lay_out(tmp_path / "logs", {"a": jsonl([{"took": "899ms"}, {"took": "1.2s"}])})
    list(logscan.build_index(logs, "took") if is_indexed else logscan.query(logs, "select took order by took"))
    for statement in ("select avg(took)", "select 1 order by took"):
        list(result := logscan.query(logs, statement))
        assert result.report.bytes_scanned == 0
        assert "parse_duration(took)" in result.report.notes[0]
