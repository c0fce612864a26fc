"""The Splunk dialect with the rest of the product. Its language is in cases/splunk.*."""

import gzip
import json
import random
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from helpers import cli, jsonl, lay_out

import logscan
from logscan.catalog import ledger
from logscan.functions.splunk.clock import Clock

pytestmark = pytest.mark.usefixtures("own_home")

START = 1_774_738_800  # An hour before midnight in UTC, on the night that Europe's clocks go forward.
EVENTS = [{"time": START + 600 * n, "n": n, "host": f"h{n % 3}", "tags": ["a", f"t{n}"]} for n in range(300)]
ACCESS = '10.0.0.{0} - {1} [02/Jan/2026:03:04:{0:02} +0000] "GET /a/b?n={0} HTTP/1.1" 200 5 "-" "curl"\n'


@pytest.fixture
def logs(tmp_path):
    return lay_out(tmp_path / "logs", {"a.gz": gzip.compress(jsonl(EVENTS))})


def search(source, text, **options):
    return logscan.query(source, text, dialect="splunk", **options)


def inspected(source, text, **options):
    return list(logscan.explain(source, text, dialect="splunk", **options))


def test_it_has_the_same_byte_filter_cache_and_indexes(logs):
    def needles(text):
        return next(step["detail"] for step in inspected(logs, text) if step["stage"] == "byte filter")

    assert [needles(text) for text in ("host=h1", "tags{}=t17", "index=main error")] == [
        f"'{word}' in any case" for word in ("h1", "t17", "error")
    ]
    text = "index=main sourcetype=_json n>9 | stats count by host"
    assert [search(logs, text).report.objects_cached for _ in range(2)] == [0, 1]
    logscan.build_index(logs, "n,host,tags")
    for statement in (text, "tags{}=a | timechart span=1d max(n) by host"):
        result = search(logs, statement, cache=False)
        assert (list(result), result.report.mode) == (list(search(logs, statement, index=False)), "index")
    assert search(logs, "host=nobody").report.blocks_skipped == 1


@pytest.mark.slow
@pytest.mark.parametrize("is_packed", [False, True])
def test_the_one_law(tmp_path, is_packed):
    logs = lay_out(
        tmp_path / "logs",
        {
            "json": jsonl(EVENTS[:9]),
            "own": jsonl([{"n": 3, "sourcetype": "access_combined", "index": "other", "user": "kim"}]),
            "mixed": jsonl(EVENTS[:9]) + b"oops user=kim n=4\n",
            "access": "".join(ACCESS.format(n, "kim" if n % 2 else "-") for n in range(9)),
            "text": "".join(f"2026-01-02 03:04:05 N=1 n={n} user=Kim\n" for n in range(9)),
            "pairs": "N=3 user=lee http.status=200\n",
        },
    )
    statements = [
        f"{test} | stats count sum(n) AS s by {key}"
        for test in (
            "*",
            "user=kim",
            "n=3",
            "index=main n<5",
            "sourcetype=access_combined_wcookie",
            "status=200 OR http_status=200",
        )
        for key in ("sourcetype", "user")
    ]
    expected = [list(search(logs, text, cache=False)) for text in statements]
    assert expected[2] == [
        {"sourcetype": name, "count": n, "s": s}
        for name, n, s in [("_json", 1, 4), ("access_combined", 5, 19), ("multiline", 9, 36)]
    ]
    if is_packed:
        logscan.ingest(logs, logs := tmp_path / "packed")
    for is_indexed in (False, True):
        if is_indexed:
            logscan.build_index(logs, "n,user,status,http_status", full_text=True)
        for _ in range(2):
            logscan.query(logs, "select max(user), sum(n), max(n), max(status)").to_arrow()
            assert [list(search(logs, text)) for text in statements] == expected


def test_times_follow_the_zone(logs):
    zone = ZoneInfo("Europe/Paris")
    days = search(logs, '* | timechart span=1d count | eval day=strftime(_time, "%F %H %z")', tz="Europe/Paris")
    assert [(row["day"], row["count"]) for row in days] == [
        ("2026-03-29 00 +0100", 138),
        ("2026-03-30 00 +0200", 144),
        ("2026-03-31 00 +0200", 18),
    ]
    assert list(search(logs, 'earliest="03/31/2026:00:00:00" latest=+99y | stats count', tz="Europe/Paris", end=5)) == [
        {"count": 18}
    ]
    midnight = datetime.now(zone).replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
    source = lay_out(
        logs.parent / "today", {"a": jsonl({"time": int(at)} for at in (midnight - 1, midnight, time.time() + 99))}
    )
    assert [row["_time"] for row in search(source, "earliest=@d", tz="Europe/Paris")] == [midnight]


@pytest.mark.parametrize("seed", range(3))
def test_snapping_is_the_same_in_a_range_and_in_eval(seed):
    dice = random.Random(seed)
    units = ["s", "m", "h", "d", "w", "mon", "q", "y"]
    for _ in range(10):
        before, after = (f"-{dice.randint(1, 40)}{dice.choice(units)}" for _ in range(2))
        spec = f"{before}@{dice.choice([*units, 'w3'])}{after}"
        (row,) = search("never read", f'| makeresults | eval t=relative_time(_time, "{spec}")', tz="America/New_York")
        assert row["t"] * 10**9 == Clock(row["_time"], ZoneInfo("America/New_York")).moment(spec), spec


def test_lookups_read_only_their_folder_and_stores(logs, tmp_path):
    folder = lay_out(
        tmp_path / "tables",
        {
            "hosts.csv": "\ufeffname;team;site\r\nh0;web;\r\nh1;db;x\r\nh1;ops;y\r\n",
            "tags.csv": "tag,kind\na,any\nt1,one\n",
        },
    )
    logscan.add_store("hosts", folder / "hosts.csv")

    def looked_up(command):
        return list(search(logs, f'n<3 | sort n | eval site="old" | {command} | table team site kind', lookups=folder))

    both = {"team": ["db", "ops"], "site": ["x", "y"]}
    assert looked_up("lookup hosts.csv name AS host OUTPUT team site") == [
        {"team": "web", "site": "old"},
        both,
        {"site": "old"},
    ]
    assert looked_up("lookup hosts name AS host OUTPUTNEW")[1] == both | {"site": "old"}
    assert [row["kind"] for row in looked_up("lookup tags tag AS tags{} OUTPUT kind")] == ["any", ["any", "one"], "any"]
    for name in ("../logs/a.csv", "/etc/a.csv", "s3://b/a.csv", "*.csv", "nothing"):
        with pytest.raises(logscan.StatementError, match="lookup"):
            looked_up(f"lookup {name} a")
    for command in ("lookup hosts nam AS host OUTPUT team", "lookup hosts name AS host OUTPUT nam"):
        with pytest.raises(logscan.QueryError, match=r"no column nam\."):
            looked_up(command)
    steps = logscan.explain(logs, "n<3 | lookup hosts name AS host", dialect="splunk", analyze=True)
    assert [step["rows_out"] for step in steps if step["stage"] in ("eventCount", "hint")] == [3]
    with pytest.raises(logscan.SourceError, match="no file"):
        looked_up("lookup absent.csv a OUTPUT team")


def test_table_keeps_its_order_around_a_wildcard(logs):
    assert search(logs, "n=1 | eval z=1 | table z ho* n").to_arrow().column_names == ["z", "host", "n"]


def test_rest_lists_stores_indexes_and_jobs(logs):
    logscan.add_store("web", logs)
    logscan.build_index("web", "n")
    assert list(
        search("web", 'index=web secret n=secret | rex "(?<a>secret)" | eval b="secret", c=4242 | stats count')
    ) == [{"count": 0}]
    assert list(search("web", "| rest /services/data/stores | table title")) == [{"title": "web"}]
    assert list(search("web", "| rest splunk_server=local /servicesNS/-/-/data/indexes count=0 | table fields")) == [
        {"fields": "n"}
    ]
    jobs = search("web", "| rest /services/search/jobs | search title=index* | table title")
    assert list(jobs) == [{"title": "index=? ? n=? | rex ? | eval b=?, c=? | stats count"}]
    assert "secret" not in repr(list(ledger.entries()))


def test_none_of_splunks_silent_cuts(tmp_path):
    source = lay_out(tmp_path, {"a": jsonl({"n": n, "k": 1} for n in range(60_000))})
    for middle in (
        "| sort n",
        "| join n [search *]",
        "[search * | table n]",
        "| stats list(n) AS n | mvexpand n",
        "| transaction k | mvexpand n",
    ):
        assert list(search(source, f"* {middle} | stats count")) == [{"count": 60_000}], middle


def test_the_job_inspector(logs):
    text = 'n<100 | sort n | eval m=n*2 | rename host AS h | stats sum(m) by h | rename h AS name | where name!="h0"'
    steps = inspected(logs, text, analyze=True)
    found = {step["stage"]: step for step in steps}
    assert found["remoteSearch"]["detail"] == 'n<100 | eval m=n*2 | rename host AS h | where name!="h0"'
    assert found["reportSearch"]["detail"] == "sort n | stats sum(m) by h | rename h AS name"
    assert [found[name]["rows_out"] for name in ("scanCount", "eventCount", "resultCount")] == [300, 66, 2]
    assert [step["type"] for step in steps if step["stage"] == "command"][:3] == [
        "generating",
        "dataset processing",
        "distributable streaming",
    ]
    assert (
        found["aggregate"]["type"] == "transforming"
        and found["decompress"]["seconds"] is not None
        and "hint" not in found
    )
    clustered = {
        step["stage"]: step["detail"] for step in inspected(logs, "* | stats count by host", scheduler="never reached")
    }
    assert clustered["remoteSearch"] == "* | prestats count by host"
    for barrier in ("head 5", "localop", "streamstats count"):
        assert f"after `{barrier}`" in inspected(logs, f"* | {barrier} | where n>1")[-1]["detail"]
    assert "after a limit" in list(logscan.explain(logs, "* | limit 5 | where n > 1"))[-1]["detail"]


def test_the_command_and_its_formats(logs):
    def shown(text, format):
        return cli("query", logs, text, "--dialect", "splunk", "-o", format).stdout

    assert json.loads(shown("n=1", "raw")) == EVENTS[1]
    assert shown("n=1", "table") == '_time="2026-03-28 23:10:00.000" time=1774739400 n=1 host=h1 tags{}=["a","t1"]\n'
    assert shown("n<2 | chart count over n by host", "csv") == "n,h0,h1\n0,1,0\n1,0,1\n"
    assert shown("n<2 | timechart span=1h count by host", "table").split()[:3] == ["_time", "h0", "h1"]
    assert sum(row["count"] for row in logscan.histogram(logs, "host=h1 | head 7", dialect="splunk")) == 7
    refused = cli("query", logs, "* | timechart count by host")
    assert refused.returncode == 2 and "add --dialect splunk" in refused.stderr
    assert "add --dialect splunk" in cli("query", logs, "index=main | stats count by host").stderr


def test_inputlookup_gives_a_table_or_search_terms(logs, tmp_path):
    folder = lay_out(tmp_path / "tables", {"picks.csv": "n,why\n1,slow\n2,odd\n3,odd\n"})

    def numbers(text):
        return [str(row["n"]) for row in search(logs, text, lookups=folder)]

    assert numbers("| inputlookup picks.csv") == ["1", "2", "3"]
    assert numbers("| inputlookup start=1 max=1 picks") == numbers("| inputlookup picks where why=odd n<3") == ["2"]
    assert numbers("[| inputlookup picks.csv where why=odd | fields n] | sort n") == ["2", "3"]
    assert numbers("n=0 | inputlookup append=t picks.csv") == ["0", "1", "2", "3"]
    with pytest.raises(logscan.StatementError, match="must come first"):
        numbers("n=0 | inputlookup picks.csv")
    with pytest.raises(logscan.StatementError, match="no lookup"):
        logscan.connect().branch([]).query(logs, "| inputlookup picks.csv", dialect="splunk", lookups=folder)


@pytest.mark.parametrize(
    ("commands", "name"),
    [
        ("sort -dur | head 1 | table n", "dur"),
        ("stats max(dur)", "dur"),
        ("stats avg(dur)", "dur"),
        (r'rex "(?<d>\d+ms)" | stats max(d)', "d"),
        ("sort n", None),
    ],
)
def test_parse_duration_is_suggested(tmp_path, commands, name):
    logs = lay_out(tmp_path, {"a": jsonl([{"n": 1, "dur": "992ms"}, {"n": 2, "dur": "1592ms"}])})
    notes = [note for note in search(logs, f"* | {commands}").report.notes if "parse_duration" in note]
    assert [f"eval seconds=parse_duration({name})" in note for note in notes] == ([True] if name else [])


def test_parse_duration_gives_seconds(tmp_path):
    logs = lay_out(tmp_path, {"a": jsonl({"dur": each} for each in ["992ms", "soon", "1592ms", "250us", "2 m"])})
    rows = search(logs, "* | eval seconds=parse_duration(dur) | sort -seconds | table seconds")
    assert [row.get("seconds") for row in rows] == [120, 1.592, 0.992, 0.00025, None]


def test_context_names_the_lookup_that_it_refuses(logs, tmp_path):
    (tmp_path / "hosts.csv").write_text("host,team\nh1,red\n")
    for field in ("host", "tags{}"):
        with pytest.raises(logscan.LogscanError, match="`lookup`"):
            search(logs, f"n=5 | lookup hosts.csv host as {field}", context=1, lookups=tmp_path)


@pytest.mark.parametrize("chart", ["timechart span=1d count by h", "chart count by day h"])
def test_a_charts_series_have_one_order(tmp_path, chart):
    series = ["01", "1", "1.0", "2", "10", "a", "b"]
    files = {
        f"f{n}": jsonl({"time": START + 86400 * day, "day": day, "h": h} for day in range(3) if day != n)
        for n, h in enumerate(reversed(series))
    }
    for threads in (1, 2, 8):
        rows = search(lay_out(tmp_path / str(threads), files), f"* | {chart}", threads=threads)
        assert [list(row)[1:] for row in rows] == [series] * 3
