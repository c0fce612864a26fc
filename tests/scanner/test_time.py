"""Events' times, ranges, and the objects and folders that a range or a filter spares."""

import os
import random
import time
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest
from helpers import cli, jsonl, lay_out, rows, value
from proxy import Proxy

import logscan

MOMENT = 1767323045  # 2026-01-02T03:04:05Z


def times(source, **options):
    return [row["t"] for row in rows(source, "select __time__ as t", **options)]


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-01-02T03:04:05Z",
        "2026-01-02t03:04:05.999999999999z",
        "2026-01-02 05:04:05,1 +0200",
        "2026-01-01T21:34:05-05:30",
        "2026/01/02 03:04:05",
        "2026-01-02 03:04:05 +0000 UTC",
        "2026-01-01 19:04:05 PST",
        "20260102T030405Z",
        "02/Jan/2026:04:04:05 +0100",
        "Fri, 02 Jan 2026 03:04:05 GMT",
        "Fri Jan 02 03:04:05.123 2026",
        "Fri Jan  2 03:04:05 UTC 2026",
        "Jan 02, 2026 3:04:05 AM",
        "02-Jan-2026 03:04:05.678",
        "Jan  2 03:04:05",
        "I0102 03:04:05.000001",
    ],
)
def test_spellings_in_a_field_and_at_the_start_of_a_line(tmp_path, spelling):
    lay_out(tmp_path, {"2026-01-03/a": jsonl([{"Time": spelling}]), "2026-01-03/b": f"{spelling} 12 things\n"})
    assert times(tmp_path) == [MOMENT] * 2


def test_what_is_no_time(tmp_path):
    events = [
        {"time": text} for text in ("2026-02-30", "2026-01-02T25:00:00", "01/02/2026", "soon", "-5", "2026-01-02x")
    ]
    result = logscan.query(
        lay_out(tmp_path, {"a": jsonl([*events, {"time": 0.25, "ts": MOMENT}])}), "select __time__ as t"
    )
    assert [row["t"] for row in result] == [None] * 6 + [MOMENT]
    assert result.report.events_without_time == 6


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/St_Johns", "Australia/Lord_Howe", "Asia/Kolkata"])
def test_local_times_read_as_python_reads_them(tmp_path, zone):
    dice = random.Random(zone)
    seconds = [
        *(dice.randrange(4 * 10**9) for _ in range(2000)),
        *range(1774742400, 1774760400, 900),
        *range(1792886400, 1792904400, 900),
    ]
    walls = [datetime.fromtimestamp(second, UTC).replace(tzinfo=None) for second in seconds]
    source = lay_out(tmp_path, {"a": jsonl({"time": str(wall)} for wall in walls)})
    assert times(source, tz=zone) == [wall.replace(tzinfo=ZoneInfo(zone)).timestamp() for wall in walls]


def test_a_syslog_year_comes_from_the_objects_date(tmp_path):
    path = (
        lay_out(tmp_path, {"messages": "Feb 29 00:00:00 h a: x\nDec 31 23:59:59 h a: x\nJan  1 00:00:01 h a: x\n"})
        / "messages"
    )
    os.utime(path, (MOMENT, MOMENT))
    assert times(path) == [1709164800, 1767225599, 1767225601]


def test_time_field_and_format(tmp_path):
    lay_out(
        tmp_path,
        {"a": jsonl([{"time": 5, "at": {"local": "02.01.26 03:04:05 PM"}}]), "b": "02.01.26 03:04:05 AM x\n more\n"},
    )
    options = {"time_format": "%d.%m.%y %I:%M:%S %p"}
    assert times(tmp_path / "a", time_field="at.local", **options) == [MOMENT + 12 * 3600]
    assert times(tmp_path / "b", tz="+01:00", **options) == [MOMENT - 3600]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"start": MOMENT, "end": MOMENT + 1}, [0]),
        ({"start": str(MOMENT * 1000 + 1)}, [1, 2]),
        ({"end": "2026-01-02T03:04:05.001Z"}, [0]),
        ({"start": "2026-01-02 04:04:06", "tz": "Europe/Paris"}, [1, 2]),
        ({"start": date(2026, 1, 2), "end": "20260103"}, [0, 1]),
        ({"start": "-2h"}, [2]),
        ({"end": "-1h30m"}, [0, 1]),
    ],
)
def test_ranges(tmp_path, options, expected):
    events = [*({"n": n, "ts": moment} for n, moment in enumerate([MOMENT, MOMENT + 1, time.time() - 3600])), {"n": 9}]
    assert [row["n"] for row in rows(lay_out(tmp_path, {"a": jsonl(events)}), "*", **options)] == expected


@pytest.mark.parametrize(
    "options",
    [
        {"start": "yesterdy"},
        {"start": "-2x"},
        {"start": 5, "end": 5},
        {"tz": "Mars/Olympus"},
        {"time_format": "yyyy-MM"},
        {"slack": "x"},
    ],
)
def test_bad_time_options(options):
    with pytest.raises(logscan.UsageError):
        logscan.query("never read", "*", **options)


def test_from_skips_objects_written_long_before_it(tmp_path):
    later = int(time.time()) + 27 * 3600
    lay_out(tmp_path, {"old": jsonl([{"due": later}]), "new": jsonl([{"time": later}])})
    os.utime(tmp_path / "new", (later, later))
    done = cli("query", tmp_path, "select count(*) as n", "--from", later - 7200)
    assert (done.stdout, "Skipped 1 object as last written" in done.stderr) == ('{"n":1}\n', True)
    assert value(tmp_path, "select count(due)", start=later - 7200, time_field="due") == 1


def test_folder_fields_win_over_the_events_own(tmp_path):
    lay_out(tmp_path, {"env=a%2Fb/DT=1/x": '{"dt":"own","k":1}\nplain\n{}\n', "env=c/y.csv": "env,k\nown,2\n"})
    assert rows(tmp_path, "select env, dt, k, message") == [
        {"env": "a/b", "dt": "1", "k": "1", "message": None},
        {"env": "a/b", "dt": "1", "k": None, "message": "plain"},
        {"env": "a/b", "dt": "1", "k": None, "message": None},
        {"env": "c", "dt": None, "k": "2", "message": None},
    ]
    assert rows(tmp_path, "k:2") == [{"env": "c", "k": "2"}]
    assert value(tmp_path, "select count(*) where env = 'a/b' or k = 'never'") == 3


@pytest.mark.parametrize(
    ("statement", "options", "read", "events"),
    [
        ("select count(*) where dt = '2026-01-02'", {}, 3, 2),
        ("dt:2026-01-0* not hour:1 | stats n=count(*)", {}, 4, 3),
        ("select count(*) where hour >= 1 and dt < '2026-01-02' and k is not null", {}, 2, 1),
        ("select count(*) where hour = 0 or k = 'x'", {}, 7, 7),
        ("select count(*) where __source__ like '%/loose'", {}, 1, 1),
        ("select count(*) where dt = 'none'", {}, 1, 0),
        ("select count(*)", {"exclude": ["hour=1", "*oose"]}, 3, 3),
    ],
)
def test_objects_are_skipped_before_any_get(bucket, statement, options, read, events):
    for key in [*(f"dt=2026-01-0{day}/hour={hour}/a" for day in (1, 2, 3) for hour in (0, 1)), "loose"]:
        bucket.put(key, jsonl([{"k": "x"}]))
    with Proxy(bucket.endpoint) as proxy:
        result = logscan.query(bucket.url, statement, endpoint_url=proxy.url, **options)
        assert [next(iter(row.values())) for row in result] == [events]
    assert (len(proxy.gets), result.report.objects_skipped) == (read, 7 - read)


def trail():
    """Each folder has an event from its noon, and one delivered late from the day before."""
    objects = {}
    for account in ("111111111111", "222222222222"):
        for day in (date(2025, 6, 1), date(2025, 12, 31), date(2026, 1, 1), date(2026, 1, 2), date(2026, 1, 5)):
            midnight = datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()
            objects[f"AWSLogs/{account}/CloudTrail/eu-west-1/{day:%Y/%m/%d}/a"] = jsonl(
                [{"time": midnight + 43200}, {"time": midnight - 60}]
            )
    return objects


TEMPLATE = "AWSLogs/{account}/CloudTrail/{region}/{yyyy}/{mm}/{dd}/"
NEW_YEAR = {"start": "2026-01-01T06:00", "end": "2026-01-02"}


def test_a_template_lists_only_the_folders_in_range(bucket):
    for key, body in trail().items():
        bucket.put(key, body)
    with Proxy(bucket.endpoint) as proxy:
        statement = "select account, region, __time__ % 86400 as t where account like '2%'"
        found = rows(f"{bucket.url}/{TEMPLATE}", statement, endpoint_url=proxy.url, **NEW_YEAR)
    assert found == [{"account": "222222222222", "region": "eu-west-1", "t": second} for second in (43200, 86340)]
    assert len(proxy.gets) == 2
    assert not [path for path in proxy.paths if "1111" in path or "2025" in path]
    result = logscan.query(f"{bucket.url}/AWSLogs", "select count(*) as n", **NEW_YEAR)
    assert (list(result), result.report.objects_read) == ([{"n": 4}], 10)
    assert result.report.notes == [
        f"The keys look dated. To list only the dates in range, use the source '{bucket.url}/{TEMPLATE}'."
    ]


def test_templates_on_folders(tmp_path):
    source = f"{lay_out(tmp_path, trail())}/{TEMPLATE}"
    assert value(source, "select count(*)") == 20
    assert value(source, "select count(*)", **NEW_YEAR) == 4
    assert value(source, "select count(*)", slack=0, **NEW_YEAR) == 2
    assert value(source, "select count(*)", start="2030-01-01") == 0
    assert value(source, "select compare(n, 86400)[2] from (select count(*) as n from log)", **NEW_YEAR) == 4
    lay_out(tmp_path, {f"flat/web-2026010{day}{hour:02}.log": "{}\n" for day in (1, 2) for hour in (0, 12)})
    assert (
        logscan.query(f"{tmp_path}/flat/{{app}}-{{yyyy}}{{mm}}{{dd}}{{hh}}", "app:web", **NEW_YEAR).report.objects_read
        == 3
    )
    with pytest.raises(logscan.SourceError, match="no objects"):
        rows(f"{tmp_path}/nothing/{{yyyy}}/", "*")
    with pytest.raises(logscan.UsageError, match="larger parts"):
        rows(f"{tmp_path}/{{mm}}/", "*")


@pytest.mark.parametrize("rest", ["*/CloudTrail/*/{day:yyyy/mm/dd}/", "*/Cloud*/e*/{yyyy}/{mm}/{dd}/"])
def test_a_star_may_come_before_the_first_placeholder(tmp_path, bucket, rest):
    for key, body in trail().items():
        bucket.put(key, body)
    folder = lay_out(tmp_path, trail())
    assert value(f"{folder}/AWSLogs/{rest}", "select count(*)") == 20
    assert value(f"{folder}/AWSLogs/{rest}", "select count(*)", **NEW_YEAR) == 4
    with Proxy(bucket.endpoint) as proxy:
        assert value(f"{bucket.url}/AWSLogs/{rest}", "select count(*)", endpoint_url=proxy.url, **NEW_YEAR) == 4
    assert not [path for path in proxy.paths if "2025" in path]
    with pytest.raises(logscan.UsageError, match="for each level"):
        rows(f"{folder}/**/{rest}", "*")
    with pytest.raises(logscan.SourceError, match="only wildcard"):
        rows(f"{folder}/AWSLog?/{rest}", "*")
