"""The ledger, and what is made of it: reports, comparisons and index advice."""

import csv
import gzip
import json
import random
import shlex
import shutil
import subprocess
import sys
from decimal import Decimal

import pytest
from helpers import TESTS, cli, jsonl, lay_out, rows

import logscan
from logscan.catalog import ledger

pytestmark = pytest.mark.usefixtures("own_home")


@pytest.fixture
def logs(tmp_path):
    dice = random.Random(1)
    events = [
        {"time": 1_767_225_600 + 36 * n, "id": f"r{n}", "host": f"h{n % 5}", "code": dice.choice([200, 500])}
        | {"user": f"u{dice.randrange(9000)}", "text": dice.randbytes(100).hex()}
        for n in range(9600)
    ]
    return lay_out(
        tmp_path / "logs", {f"{n:02}.gz": gzip.compress(jsonl(events[n * 600 :][:600]), 1) for n in range(16)}
    )


def test_every_query_is_entered_however_it_ends(logs):
    logscan.add_store("web", logs)
    report = logscan.query("web", "select host where code = 500", prices="sls-cny").report
    for statement in ("select cast(host as bigint)", "select 'secret' from"):
        with pytest.raises(logscan.LogscanError):
            rows(logs, statement)
    with pytest.raises(logscan.BudgetError):
        rows(logs, "*", max_scan=1)
    next(iter(logscan.query(logs, "*")))
    first, *others = ledger.entries()
    assert (first.store, first.statement, first.fields) == ("web", "select host where code = ?", ["code", "host"])
    assert (first.mode, first.bytes_scanned, Decimal(first.cost)) == ("scan", report.bytes_scanned, report.cost.amount)
    assert [entry.status for entry in others] == ["failed", "failed", "refused", "cancelled"]
    assert others[1].statement == ""


@pytest.mark.parametrize(
    ("statement", "shape"),
    [
        (
            "select 1 where a = 'x''SECRET' -- SECRET\n and b in (4242, 4242.5e3) /* SECRET */",
            "select ? where a = ? and b in (?)",
        ),
        ('select a1, "b 2" where user = "SECRET" group by 1, 2', 'select a1, "b 2" where user = ? group by 1, 2'),
        ('SECRET or "SECRET x" u:SECRET* and not n > 4242 #"SECRET"', "? u:? and not n > ? ?"),
        ('select lower("SECRET") as "a b" where "SECRET 2" = u', 'select lower(?) as "a b" where ? = u'),
        ("n in [4242 4243] a:(SECRET or SECRET) | where b like '%SECRET%'", "n in [? ?] a:(?) | where b like ?"),
        (
            "it's SECRET | select count(*) where t > timestamp '4242-01-01'",
            "? ? | select count(*) where t > timestamp ?",
        ),
        (".let a = SECRET | extend b = 'SECRET'; -- SECRET\n$a; SECRET", ".let a = ? | extend b = ?; $a; ?"),
    ],
)
def test_literals_are_not_recorded(own_home, tmp_path, statement, shape):
    rows(lay_out(tmp_path, {"a": '{"b 2": 1}\n'}), statement)
    (entry,) = ledger.entries()
    assert entry.statement == shape
    assert "SECRET" not in repr(entry)
    assert {path.stat().st_mode & 0o077 for path in own_home.glob("ledger*/**/*")} == {0}


def test_the_ledger_can_be_off_or_broken(own_home, logs, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("LOGSCAN_LEDGER", "off")
        rows(logs, "* | limit 1")
    assert not (own_home / "ledger").exists()
    (own_home / "ledger").write_text("in the way")
    assert len(rows(logs, "* | limit 1")) == 1
    (own_home / "ledger").unlink()
    lay_out(own_home, {"ledger/000000000.jsonl": b'\xff\0\n[1]\n{"version":1}\n{"version":1,"time":'})
    rows(logs, "* | limit 1")
    assert [row["queries"] for row in logscan.cost_report(by="total")] == [1]


def test_a_version_1_ledger_opens(own_home):
    shutil.copytree(TESTS / "stored/v1/ledger", own_home / "ledger")
    (total,) = logscan.cost_report(by="total")
    assert (total["queries"], total["currency"]) == (2, "USD")
    assert total["bytes_scanned"] == total["bytes_saved_by_index"] > 0 and total["cost"] == total["saved_by_index"] > 0
    lay_out(own_home, {"ledger/000000001.jsonl": '{"version": 2}'})
    with pytest.raises(logscan.SourceError, match="needs a newer logscan"):
        logscan.cost_report()


_WRITER = """
import sys
from logscan.catalog import ledger
for n in range(400):
    entry = ledger.LedgerEntry(time=n, command="query", store=sys.argv[1], source="", status="complete")
    ledger.append(entry, file_bytes=int(sys.argv[2]))
"""


def test_writers_lose_nothing_to_each_other_and_the_oldest_entries_go(own_home):
    def write(file_bytes):
        writers = [subprocess.Popen([sys.executable, "-c", _WRITER, name, str(file_bytes)]) for name in "abc"]
        assert [writer.wait() for writer in writers] == [0] * 3

    write(100_000)
    assert sorted((e.store, e.time) for e in ledger.entries()) == [(name, n) for name in "abc" for n in range(400)]
    write(5000)
    assert 30_000 < sum(path.stat().st_size for path in own_home.glob("ledger/*")) < 60_000


def test_the_report_says_what_indexes_and_caches_saved(logs, monkeypatch):
    monkeypatch.setenv("LOGSCAN_PRICES", "sls-cny")
    scan = logscan.query(logs, "select host, count(*) group by 1").report
    rows(logs, "select host, count(*) group by 1")
    logscan.build_index(logs, "code")
    rows(logs, "select count(*) where code = 500")
    narrowed = logscan.query(logs, "select id where code = 404").report
    found = {(row["by"], row["key"]): row for row in logscan.cost_report()}
    total, raw, price = found["total", "all"], scan.bytes_scanned, scan.cost.amount
    assert (total["queries"], total["bytes_scanned"], total["cost"], total["currency"]) == (
        4,
        2 * raw,
        2 * price,
        "CNY",
    )
    assert (total["bytes_saved_by_cache"], total["saved_by_cache"]) == (raw, price)
    assert (narrowed.bytes_scanned, total["bytes_saved_by_index"], total["saved_by_index"]) == (0, 2 * raw, 2 * price)
    assert found["statement", "select host, count(*) group by 1"]["queries"] == found["field", "code"]["queries"] == 2
    assert found["store", str(logs)]["cost"] == total["cost"]
    assert [row["currency"] for row in logscan.cost_report(by="day", prices="cloudwatch")] == ["USD"]
    assert logscan.cost_report(end="-1h") == logscan.cost_report(logs / "elsewhere") == []
    assert logscan.cost_report(by="total", in_region=True)[0]["cost"] == total["cost"]
    rows(logs, "* | limit 1", prices="athena")
    assert [row["currency"] for row in logscan.cost_report(by="total")] == ["CNY", "USD"]


def test_the_reports_forms_keep_text_as_text(logs):
    lay_out(logs, {"0": jsonl([{"<script>\x1b[2J": 1, "=cmd()": 2}])})
    rows(logs, 'select "<script>\x1b[2J", "=cmd()" limit 1', prices="s3")
    forms = {form: cli("cost", "report", "-o", form).stdout for form in ("table", "jsonl", "csv", "html")}
    assert "\x1b" not in forms["table"] + forms["html"]
    assert (
        "<script" not in forms["html"]
        and "&lt;script&gt;" in forms["html"]
        and "http" not in forms["html"].replace("http-equiv", "")
    )
    keys = [row["key"] for row in csv.DictReader(forms["csv"].splitlines())]
    assert "'=cmd()" in keys and len(keys) == len(forms["jsonl"].splitlines()) == 6


def test_the_formula_is_consistent_with_the_published_example():
    flags = "--daily-volume 1TB --compression 6:1 --retention 7d --indexed-share 20% --daily-scans 1,000GB"
    plans = [
        json.loads(line) for line in cli("cost", "compare", "--prices", "sls-cny", *flags.split()).stdout.splitlines()
    ]
    assert [(plan["total"], plan["currency"]) for plan in plans] == [
        ("485.29", "CNY"),
        ("182.63", "CNY"),
        ("94.46", "CNY"),
    ]
    even = logscan.compare_costs(prices="sls-cny", daily_scans=plans[1]["break_even_gb"])
    assert even[0]["total"] == even[1]["total"]
    monthly = logscan.compare_costs(prices="sls-cny", daily_volume=100, compression=10, retention=30)[0]["total"] * 30
    assert monthly == Decimal("2242.50")
    for bad in ({"indexed_share": 20}, {"compression": 0}, {"daily_volume": "a lot"}, {"retention": -1}):
        with pytest.raises(logscan.UsageError, match="Write it as"):
            logscan.compare_costs(**bad)


def test_a_comparison_is_measured_from_a_store_and_its_ledger(logs):
    report = logscan.query(logs, "select count(*)").report
    logscan.build_index(logs, "text")
    rows(logs, "select max(text)")
    _, hot, scans = logscan.compare_costs(logs)
    raw = report.bytes_scanned / 2**30
    expected = {"retention_days": 4, "daily_gb": raw / 4, "compression": report.bytes_scanned / report.bytes_fetched}
    expected |= {"scan_gb": raw, "indexed_share": 204 * 9600 / report.bytes_scanned}
    assert {name: hot[name] for name in expected} == pytest.approx(expected, rel=0.01)
    assert scans["scan_gb"] == pytest.approx(2 * raw, rel=0.01)
    assert logscan.compare_costs(logs, retention=2)[0]["daily_gb"] == pytest.approx(raw / 2, rel=0.01)


MIX = [
    *["select host, count(*) where code = 500 group by 1"] * 3,
    *(f"id:r{n}" for n in (10, 5000)),
    *(f"select text where user = 'u{n}'" for n in (1, 2, 3)),
    *["abcdef"] * 2,
    "select max(length(text))",
]


@pytest.mark.slow
def test_following_the_advice_saves_what_it_promised(logs):
    def replay():
        reports = [logscan.query("web", statement, cache=False).report for statement in MIX]
        return sum(report.bytes_scanned + report.bytes_materialised for report in reports)

    def follow(advice):
        for command in advice["command"].split(" && "):
            assert cli(*shlex.split(command)[1:]).returncode == 0

    logscan.add_store("web", logs)
    logscan.build_index("web", "time")
    before = replay()
    (advice,) = logscan.advise_index()
    assert (advice["source"], advice["add"], advice["drop"]) == ("web", "code,host,id,user", "time")
    assert advice["command"] in cli("index", "advise", "-o", "table").stdout
    size = (
        next(iter(logscan.index_status("web")))["index_bytes"]
        + advice["index_bytes_added"]
        - advice["index_bytes_freed"]
    )
    follow(advice)
    assert before - replay() == pytest.approx(advice["bytes_saved"], rel=0.2)
    (status,) = logscan.index_status("web")
    assert (status["fields"], status["index_bytes"]) == ("code,host,id,user", pytest.approx(size, rel=0.25))
    assert logscan.advise_index("web")[0]["add"] == "text"  # Its one query has now been asked twice.


def test_a_join_counts_for_both_stores_and_keeps_its_fields_indexed(logs, tmp_path):
    logscan.add_store("web", logs)
    logscan.build_index("web", "user,host,code")
    for _ in range(10):
        rows("web", "select max(user)")
    rows(
        lay_out(tmp_path / "hosts", {"a": '{"name": "h1"}'}), "select count(*) from log l join web w on l.name = w.host"
    )
    assert [row["key"].rpartition("/")[2] for row in logscan.cost_report("web", by="store")] == ["web", "hosts + web"]
    (advice,) = logscan.advise_index("web")
    assert (advice["command"], advice["build_bytes"]) == ("logscan index drop web --fields=code", 0)
    expected = rows("web", "select host, user where user = 'u7' or host = 'h1'", index=False)
    assert logscan.drop_index("web", "CODE").report.bytes_scanned == 0
    result = logscan.query("web", "select host, user where user = 'u7' or host = 'h1'")
    assert (list(result), result.report.mode) == (expected, "index")
    assert next(iter(logscan.index_status("web")))["fields"] == "user,host"
