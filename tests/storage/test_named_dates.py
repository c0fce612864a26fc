"""Templates that name their date, as in {day:yyyy/MM/dd}."""

from datetime import UTC, date, datetime, timedelta

import pytest
from helpers import jsonl, lay_out, rows, value
from proxy import Proxy

import logscan

DAYS = [f"{year}/{month:02}/{day:02}" for year in (2021, 2022, 2023) for month in (1, 6, 12) for day in (1, 15, 30)]


def event(day):
    return jsonl([{"time": f"{day.replace('/', '-')}T12:00:00Z"}])


def test_filters_on_the_date_spare_requests(bucket):
    recent = f"{datetime.now(UTC) - timedelta(days=2):%Y/%m/%d}"
    for day in [*DAYS, recent]:
        bucket.put(f"logs/{day}/a.json", event(day))
    # One LIST for the root, and one for each year, month and day that may pass.
    for test, days, lists in [
        ("day = '2022/06/15'", ["2022/06/15"], 4),
        ("day in ('2021/01/01', '2023/12/30')", ["2021/01/01", "2023/12/30"], 7),
        ("day between '2021/12/30' and '2022/01/01'", ["2021/12/30", "2022/01/01"], 7),
        ("day < '2021/01/02'", ["2021/01/01"], 4),
        ("day like '2022/06%'", DAYS[12:15], 6),
        ("date_parse(day, '%Y/%m/%d') = timestamp '2022-06-15 00:00:00'", ["2022/06/15"], 4),
        ("day >= date_format(current_date - interval '7' day, '%Y/%m/%d')", [recent], 4),
        ("day = '1999/01/01'", [], 1),
    ]:
        source = f"{bucket.url}/logs/{{day:yyyy/MM/dd}}/"
        with Proxy(bucket.endpoint) as proxy:
            found = rows(source, f"select day where {test}", cache=False, index=False, endpoint_url=proxy.url)
        assert [row["day"] for row in found] == days, test
        assert (len(proxy.paths) - len(proxy.gets), len(proxy.gets)) == (lists, len(days)), test


@pytest.mark.parametrize(
    ("format", "spelling"),
    [
        ("yyyy/mm/dd", "%Y/%m/%d"),
        ("yyyy-MM-dd", "%Y-%m-%d"),
        ("yyyyMMdd", "%Y%m%d"),
        ("dd/MM/yyyy", "%d/%m/%Y"),
        ("yyyy/MM/dd", "%Y/%-m/%-d"),
        ("yyyy/MM/dd/HH", "%Y/%m/%d/%H"),
        ("yyyy/MM/dd/HH/mm", "%Y/%m/%d/%H/%M"),
        ("yyyy-MM-dd'T'HH", "%Y-%m-%dT%H"),
    ],
)
def test_the_field_is_the_keys_text_and_ranges_still_prune(tmp_path, format, spelling):
    times = [datetime(2025, 12, 31, 23, 55, tzinfo=UTC), datetime(2026, 3, 4, 5, 20, tzinfo=UTC)]
    lay_out(tmp_path, {f"{time.strftime(spelling)}/a": jsonl([{"time": time.timestamp()}]) for time in times})
    source, wanted = f"{tmp_path}/{{dt:{format}}}/", times[1].strftime(spelling)
    for statement, options in [(f"select dt where dt = '{wanted}'", {}), ("select dt", {"start": date(2026, 3, 4)})]:
        result = logscan.query(source, statement, **options)
        assert (list(result), result.report.objects_read + result.report.objects_cached) == ([{"dt": wanted}], 1)


def test_a_date_in_several_fields_and_beside_others(tmp_path):
    lay_out(tmp_path, {f"{region}/{day}/a": event(day) for day in DAYS for region in ("eu", "us")})
    source = f"{tmp_path}/{{region}}/{{year:yyyy}}/{{month:MM}}/{{day:dd}}/"
    assert value(source, "select count(*) where year = 2022 and month = '06' and region = 'us'") == 3
    source = f"{tmp_path}/{{region}}/{{day:yyyy/MM/dd}}"
    assert value(source, "select count(*) where (region = 'us' and day like '2021%') or day = '2023/01/01'") == 11
    assert value(source, "select count(*) where day = '2023/01/01' or time like '2021-01-01%'") == 4


@pytest.mark.parametrize(
    ("format", "key"),
    [
        ("yyyy/MM/dd", "2026/01/05"),
        ("yyyyMMdd", "20260105"),
        ("yyyy/MM/dd/HH/mm", "2026/01/05/10/15"),
        ("yyyy-MM-dd-HH-mm", "2026-01-05-10-15"),
    ],
)
def test_the_date_is_not_the_events_time(tmp_path, format, key):
    lay_out(tmp_path, {f"{key}/a": jsonl([{"eventTime": "2026-01-05T10:20:00Z"}])})
    found = rows(f"{tmp_path}/{{timestamp:{format}}}/", "select timestamp, __time__ as t")
    assert found == [{"timestamp": key, "t": 1767608400}]


def test_athenas_own_placeholder_is_explained(tmp_path):
    with pytest.raises(logscan.SourceError, match="A placeholder has no"):
        rows(f"{lay_out(tmp_path, {'2026/01/05/a': 'x'})}/${{day}}/", "*")


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{day:}", "needs a format"),
        ("{day:yy/MM/dd}", "cannot have 'yy'"),
        ("{day:%Y/%m/%d}", "cannot have '%'"),
        ("{day:yyyy/MM/dd/mm}", "twice"),
        ("{day:yyyy/MM/dd/HH/MM}", "twice"),
        ("{day:yyyy/MM/dd}/{yyyy}", "twice"),
        ("{timestamp:yyyyMMddHH}", "each event's time"),
        ("{day:MM/dd}", "larger parts"),
        ("{day}/{day:yyyy}", "another placeholder"),
    ],
)
def test_a_bad_date_is_refused(tmp_path, template, message):
    with pytest.raises(logscan.UsageError, match=message):
        rows(f"{tmp_path}/{template}/", "*")


@pytest.mark.parametrize(
    ("format", "statement", "spelling"),
    [
        ("yyyy/MM/dd", "select 1 where day between '2026-01-01' and '2026-01-02'", "2026/01/01"),
        ("yyyy/MM/dd", "select 1 from (select day d from log) where '2026-01-02 10:00:00' <= d", "2026/01/02"),
        ("yyyy/MM/dd", "select 1 where day not in ('2026/01/01', '20260102')", "2026/01/02"),
        ("yyyy/MM/dd", "select 1 where day like '2026-01%'", "2026/01"),
        ("yyyy/MM/dd", "day=2026-01-02", "2026/01/02"),
        ("yyyy-MM-dd", "* | where day > '2026/1/2'", "2026-01-02"),
        ("yyyyMMdd", "select 1 where day <> '2026-01-02'", "20260102"),
        ("yyyy/MM/dd/HH", "select 1 where day >= '2026-01-02T10:00'", "2026/01/02/10"),
    ],
)
def test_a_date_in_another_spelling_is_refused(tmp_path, format, statement, spelling):
    with pytest.raises(logscan.StatementError, match=f"Write '{spelling}'"):
        rows(f"{tmp_path}/{{day:{format}}}/", statement)


@pytest.mark.parametrize(
    ("format", "spelling"),
    [("yyyy/MM/dd", "%Y/%m/%d"), ("yyyyMMdd", "%Y%m%d"), ("dd-MM-yyyy", "%d-%m-%Y"), ("yyyy/MM/dd/HH", "%Y/%m/%d/%H")],
)
def test_a_date_compares_with_times_and_prunes(tmp_path, format, spelling):
    days = [date(*day).strftime(spelling) for day in [(2025, 12, 31), (2026, 1, 1), (2026, 1, 2)]]
    lay_out(tmp_path, {f"{day}/a": jsonl([{"n": 1}]) for day in days})
    for test in (
        "day >= date '2026-01-02'",
        "cast(day as date) = date '2026-01-02'",
        f"date_parse(day, '{spelling}') > timestamp '2026-01-01 12:00'",
    ):
        result = logscan.query(f"{tmp_path}/{{day:{format}}}/", f"select day where {test}", cache=False)
        assert (list(result), result.report.objects_read) == ([{"day": days[2]}], 1), test
