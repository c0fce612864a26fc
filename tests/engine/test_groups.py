"""Stages that work on groups of whole rows: dedup and ranks, transaction, and lists that each row gets."""

import io
import itertools
import random
import subprocess
import sys

import pytest
from helpers import jsonl, lay_out, seeds

import logscan
from logscan.api.session import Branch
from logscan.common.tuning import Tuning

TINY = Tuning(piece_bytes=3000, batch_bytes=9000, window_bytes=4096, sorted_run_bytes=100_000, few_groups=2)
RANKED = "select * from (select *, {}() over (partition by {} order by {}) as r from log) where {}"
THINNED = [
    "* | dedup h",
    "* | dedup 3 h u",
    "* | dedup h keepempty=t",
    "* | dedup 2 h sortby -n",
    RANKED.format("row_number", "h", "n desc", "r = 1"),
    RANKED.format("rank", "h, u", "n", "r <= 2"),
    RANKED.format("dense_rank", "id % 5", "n desc", "3 > r"),
    RANKED.format("row_number", "lower(h)", "n", "r in (2, 3) and id > 5"),
    RANKED.format("row_number", "h", "n", "r = 1 or h is null"),
]
OTHERS = [
    RANKED.format("row_number", "h", "n", "r = 1 or u = 'u1'"),
    RANKED.format("row_number", "h", "n", "r > 50"),
    "* | eventstats values(u) as v by h | head 5",
    "* | eventstats list(u) as v values(n) as w count by h | eval c=mvcount(v), j=mvjoin(w,h) | where c>10 | sort c",
    '* | eventstats values(u) as v by h | where u=v | eval f=mvfilter(v>"u2"), g=mvmap(v, v.id)',
    "* | eventstats values(u) as v by h | eventstats max(eval(mvcount(v))) as m values(v) as w by u | table m v w",
    "* | eventstats values(u) as v by h | eventstats count by v | sort v",
    "* | eventstats values(*) by h | head 4",
    "* | eventstats values(u) as v by h | dedup h | mvexpand v | append [search id<3 | eventstats list(id) as v]",
    "select array_agg(u) over (partition by h), cardinality(array_agg(distinct n) over ()), count(*) over ()",
    "select id, histogram(u) over (partition by h) order by n limit 7 offset 3",
    "select id, b.v from log left join (select id, array_agg(u) over () v from log limit 9) b using (id) order by 1",
    "* | eventstats values(u) as v count by h | head 30 | transaction h maxevents=3 | eventstats list(duration) as d",
    "* | transaction h | mvexpand u | mvexpand n | where h!=u | stats count dc(id) by h u",
    "* | eventstats avg(n) as a count by h | where n>a",
    "* | eventstats count by h | eventstats dc(u) as d by count | top 3 d",
    "* | streamstats window=3 sum(n) as s by h | eval t=s+1 | streamstats reset_on_change=t max(t) by u | where id>9",
    "* | streamstats count | eval _raw=upper(_raw) | transaction h maxevents=2",
    "id<0 | streamstats count | eventstats count as all | append [search id=1]",
    "select *, lag(u) over (partition by h order by n), sum(id) over (order by id desc) from log",
    "select *, rank() over (order by n) from log where id in (select id from log where h = 'a') limit 9 offset 2",
    "id<20 | join u [search * | eventstats values(n) as w by u | dedup u | table u w]",
]


def events_of(seed, count=300):
    dice = random.Random(seed)
    for number in range(count):
        own = {"h": dice.choice("abcde"), "u": f"u{dice.randrange(9)}", "n": dice.choice([1, 2, 10, 2.5, "x"])}
        kept = {name: value for name, value in own.items() if dice.random() < 0.8}
        yield {"time": 1767225600 + dice.randrange(200), "id": number, **kept, **({"v": "own"} if number % 7 else {})}


def query(source, statement, tuning=TINY, threads=2):
    dialect = "sls" if statement.startswith("select") else "splunk"
    return logscan.Session(threads, tuning=tuning).query(source, statement, dialect=dialect)


@pytest.mark.parametrize("seed", seeds(3, quick=1))
@pytest.mark.parametrize("statement", THINNED + OTHERS)
def test_the_rows_are_those_of_the_plain_plan(tmp_path, statement, seed):
    source = lay_out(tmp_path, {"a.jsonl": jsonl(events_of(seed))})
    expected = list(query(source, statement, Tuning(is_optimised=False)))
    assert expected and list(query(source, statement, threads=1 + seed % 3)) == expected


@pytest.mark.parametrize("statement", THINNED)
def test_the_readers_thin_the_rows(tmp_path, statement):
    source = lay_out(tmp_path, {"a.jsonl": jsonl(events_of(0))})
    steps = logscan.explain(source, statement, analyze=True, dialect="splunk" if statement[0] == "*" else "sls")
    (step,) = (step for step in steps if step["stage"] == "partial leaders")
    assert step["rows_out"] < step["rows_in"]


@pytest.mark.parametrize("seed", seeds(6, quick=1))
@pytest.mark.parametrize("after", ["", "| sort 1000 +nothing"])
def test_transactions_that_are_made_in_many_pieces(tmp_path, seed, after):
    events = list(events_of(seed))
    source = lay_out(tmp_path, {"a.jsonl": jsonl(events)})
    newest_first = sorted((each for each in events if "h" in each), key=lambda e: (e["time"], e["id"]), reverse=True)
    groups = [
        own[start : start + 7][::-1]
        for own in ([each for each in newest_first if each["h"] == key] for key in "abcde")
        for start in range(0, len(own), 7)
    ]
    groups.sort(key=lambda group: newest_first.index(group[0]))
    found = list(query(source, f"* | transaction h maxevents=7 {after}"))
    assert [row["_raw"] + "\n" for row in found] == [jsonl(group).decode() for group in groups]
    assert [row["closed_txn"] for row in found] == [len(group) // 7 for group in groups]


@pytest.mark.parametrize(
    "statement",
    ["* | transaction u", "* | transaction u | stats count by duration", "* | dedup u", "* | eventstats list(u) by h"],
)
def test_a_page_with_its_overview_has_the_same_rows(tmp_path, statement):
    source = lay_out(tmp_path, {"a.jsonl": jsonl(events_of(0))})
    page = list(Branch(logscan.Session(), ()).search(source, statement, (0, 3), dialect="splunk"))
    expected = list(query(source, f"{statement} | head 3"))
    assert [{name: row[name] for name in own} for row, own in zip(page, expected, strict=True)] == expected


def test_the_job_inspector_counts_transactions(tmp_path):
    source = lay_out(tmp_path, {"a.jsonl": jsonl(events_of(0))})
    steps = {
        step["stage"]: step for step in logscan.explain(source, "* | transaction h", analyze=True, dialect="splunk")
    }
    assert steps["aggregate"]["rows_out"] == steps["resultCount"]["rows_out"] == 5


def test_a_transaction_that_is_too_large_is_refused(tmp_path):
    source = lay_out(tmp_path, {"a.jsonl": jsonl([{"h": "a", "text": "x" * 1000}] * 1000)})
    tuning = Tuning(max_transaction_bytes=2**20)
    with pytest.raises(logscan.QueryError, match=r"over 1 MiB .* maxevents"):
        list(query(source, "* | transaction h", tuning))
    assert len(list(query(source, "* | transaction h maxevents=100", tuning))) == 10
    assert list(query(source, "* | transaction h | table eventcount", tuning)) == [{"eventcount": 1000}]


@pytest.mark.slow
def test_keys_that_conflict_with_ever_more_transactions_are_refused(tmp_path):
    source = lay_out(tmp_path, {"a.jsonl": jsonl({"time": 1767225600 + n, "b": n, "c": 1} for n in range(30_000))})
    with pytest.raises(logscan.QueryError, match="too many open transactions"):
        list(query(source, "* | transaction a b c | stats count", Tuning()))
    assert list(query(source, "* | transaction a b c maxspan=1m | stats count", Tuning())) == [{"count": 30_000}]


def test_long_lists_are_copied_only_to_the_rows_that_need_them(tmp_path):
    source = lay_out(tmp_path, {"a.jsonl": jsonl({"h": n % 2, "u": f"{n:050}"} for n in range(20_000))})
    start, usual = "* | eventstats values(u) as v by h", Tuning()
    assert [len(row["v"]) for row in query(source, f"{start} | head 2", usual)] == [10_000] * 2
    assert list(query(source, f"{start} | stats sum(eval(mvcount(v))) as n", usual)) == [{"n": 200_000_000}]
    for options in ("", "global=false", "current=false", "reset_on_change=true"):
        assert len(list(query(source, f"* | streamstats {options} list(u) as v by h | head 3", usual))) == 3
    for statement in (start, "* | streamstats list(u)", "select array_agg(u) over (partition by h)"):
        with pytest.raises(logscan.QueryError, match="long list of its own, over 500 MB"):
            query(source, statement, usual).write(io.BytesIO())


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
@pytest.mark.parametrize(
    ("statement", "megabytes"),
    [
        ("* | dedup h", 350),
        ("* | transaction h", 900),
        ("* | eventstats values(h) by h | head 5", 600),
        ("* | streamstats count by h", 800),
    ],
)
def test_memory_does_not_follow_the_events(tmp_path, statement, megabytes):
    with (tmp_path / "a.jsonl").open("wb") as file:
        file.writelines(itertools.repeat(jsonl({"h": n % 100, "text": "x" * 1000} for n in range(1000)), 300))
    code = (
        "import logscan, os, re, sys;"
        "logscan.query(*sys.argv[1:], dialect='splunk', threads=2).write(open(os.devnull, 'wb'));"
        r"print(re.search(r'VmHWM:\s*(\d+)', open('/proc/self/status').read())[1])"
    )
    assert int(subprocess.check_output([sys.executable, "-c", code, tmp_path, statement])) < 1000 * megabytes
