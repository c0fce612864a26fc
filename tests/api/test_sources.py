"""Several sources as one table, and the tables that a call names."""

import json
from decimal import Decimal

import click
import pytest

import logscan
from logscan.catalog import ledger
from tests.helpers import cli, jsonl, lay_out, rows, value

pytestmark = pytest.mark.usefixtures("own_home")


def events(*numbers):
    return jsonl({"n": n, "time": f"2026-01-01T00:00:{n:02}"} for n in numbers)


def numbers(source, statement="*", **options):
    return [int(row["n"]) for row in rows(source, statement, **options)]


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"a/1.log": events(1, 4), "a/2.log": events(2), "b/1.log": events(3), "c.log": events(5)}
    return lay_out(tmp_path, files | {"users.csv": "n,name\n1,ann\n3,bo\n"})


def test_sources_come_in_the_order_given_and_each_object_once(logs):
    (logs / "empty").mkdir()
    (logs / "link").symlink_to("b")
    logscan.add_store("web", "a")
    assert numbers(["c.log", logs / "b", "a"]) == [5, 3, 1, 4, 2]
    assert numbers(["a/2.log", "empty", "b", "web", "link", "*/1.log", "a", "{part}/2.log"]) == [2, 3, 1, 4]
    assert numbers(["b", "web", "c.log"], offset=2, lines=3) == [4, 2, 5]
    assert numbers(["b", "web", "c.log"], "select n order by 1 = 1 limit 2") == [3, 1]
    assert value(["b", "web"], "select count(*) from log x join log y on x.n = y.n") == 4
    assert [row["s"] for row in rows(["b", "c.log"], "select __source__ as s")] == [f"{logs}/b/1.log", f"{logs}/c.log"]


def test_a_filter_cannot_hand_an_object_to_a_later_source(logs):
    assert numbers(["{part}/1.log", "a"], "select n where part is null") == [2]
    logscan.add_store("web", "a", exclude="2.log")
    assert numbers(["web", "b", "a"]) == [1, 4, 3, 2]


def test_each_source_is_read_with_its_own_options_index_and_cache(logs, bucket):
    bucket.put("x/1.log", events(6))
    bucket.put("y/1.log", "n;at\n7;01.01.2026\n".replace(";", ","))
    logscan.add_store("east", "b", tz="+02:00")
    logscan.add_store("table", f"{bucket.url}/y", format="csv", time_field="at", time_format="%d.%m.%Y")
    logscan.build_index("a", "n")
    sources = [f"{bucket.url}/x", f"{bucket.url}/x/1.log", "a", "c.log", "east", "table", f"{bucket.url}/y"]
    assert numbers(sources, by_time=True) == [3, 7, 1, 2, 4, 5, 6]
    expected = logscan.estimate(sources, "select sum(n)", cache=False)
    report = (result := logscan.query(sources, "select sum(n) as n", cache=False)).to_arrow() and result.report
    assert list(result) == [{"n": 28}]
    assert (report.objects_listed, report.objects_indexed, report.objects_read) == (6, 2, 4)
    assert (expected.objects_indexed, expected.objects_read, expected.requests) == (2, 4, report.requests)
    plan = {row["stage"]: row["detail"] for row in logscan.explain(sources, "select sum(n)")}
    assert "answered by the index: 2" in plan["access"]
    for _ in range(2):
        list(again := logscan.query(sources, "select sum(n)"))
    assert again.report.objects_cached == 4
    assert sum(row["count"] for row in logscan.histogram(sources)) == 7
    assert next(iter(logscan.fields(sources)))["events"] == 7


def test_a_named_date_is_read_as_each_source_spells_it(logs):
    lay_out(logs, {"d/2026/01/02/x": events(1), "e/20260103/x": events(2), "f/x": '{"day": "2026-01-04"}'})
    found = rows(["d/{day:yyyy/MM/dd}/", "e/{day:yyyyMMdd}/", "f"], "select day(cast(day as date)) as d")
    assert [row["d"] for row in found] == [2, 3, 4]


@pytest.mark.parametrize("missing", ["nothing", "nothing/{yyyy}/", "a/*.gz", "BUCKET/nothing"])
def test_a_missing_source_is_named_before_any_row(logs, bucket, missing):
    with pytest.raises(logscan.SourceError, match=r"nothing|a/\*\.gz"):
        rows(["a", missing.replace("BUCKET", bucket.url)], "*", lines=1)


def test_each_source_has_its_own_prices_and_the_lowest_limit_holds(logs):
    logscan.add_store("dear", "a", prices="athena", max_scan="10KB")
    logscan.add_store("cheap", "b", prices="sls-usd")
    logscan.add_store("yuan", "c.log", prices="sls-cny", max_scan=10)

    def cost(source):
        list(result := logscan.query(source, "*", cache=False))
        assert logscan.estimate(source, "*", cache=False).cost == result.report.cost
        return result.report.cost.amount

    assert cost(["c.log", "dear", "cheap"]) == (both := cost("dear") + cost("cheap")) > cost("dear") > 0
    entry = next(each for each in ledger.entries() if each.joined)
    assert (entry.sources, Decimal(entry.cost)) == ([f"{logs}/c.log", f"{logs}/a", f"{logs}/b"], both)
    with pytest.raises(logscan.UsageError, match="USD and in CNY"):
        rows(["dear", "yuan"], "*")
    with pytest.raises(logscan.BudgetError, match="max-scan"):
        rows(["b", "yuan"], "*")
    logscan.add_store("tight", "a", prices="athena", max_cost="0.000001")
    with pytest.raises(logscan.BudgetError, match="max-cost"):
        rows(["c.log", "tight"], "*")


def test_what_writes_refuses_a_list(logs):
    for call in (lambda: logscan.ingest(["a", "b"], "out"), lambda: logscan.build_index(["a", "b"], "n")):
        with pytest.raises(logscan.UsageError, match="not a list"):
            call()
    assert "takes one source" in cli("ingest", "a", "b", "out").stderr
    with pytest.raises(logscan.UsageError, match="empty"):
        rows([], "*")


@pytest.mark.slow
def test_the_command_takes_a_shells_glob(logs):
    names = [f"many/{n}.log" for n in range(1500)]
    lay_out(logs, dict.fromkeys(names, events(1)))
    assert json.loads(cli("query", *names, "-", "select sum(n) as n", input='{"n": 2}').stdout) == {"n": 1502}
    forgotten = cli("query", *names[:2])
    assert forgotten.returncode == 2
    assert "many/1.log looks like a source" in forgotten.stderr
    assert "put that in quotes" in cli("query", "a", "timeout", "error").stderr
    assert json.loads(cli("histogram", *names[:2]).stdout)["count"] == 2


@pytest.mark.parametrize(
    ("arguments", "sources", "statement"),
    [
        (["a", "b"], "a", "b"),
        (["a", "/etc/passwd"], "a", "/etc/passwd"),
        (["a", "b/", "GET /x/y"], ["a", "b/"], "GET /x/y"),
        (["a", "*"], "a", "*"),
        (["c.log", "a", "b"], ["c.log", "a", "b"], None),
        (["a", "b/*.log"], ["a", "b/*.log"], None),
        (["a/1.log", "a/typo"], ["a/1.log", "a/typo"], None),
        (["a", "s3://b/c"], ["a", "s3://b/c"], None),
    ],
)
def test_which_argument_is_the_statement(logs, arguments, sources, statement):
    from logscan.cli.arguments import sources_and_statement

    with click.Context(click.Command("histogram")):
        assert sources_and_statement(arguments, "default") == (sources, statement or "default")


def test_a_named_table_is_joined_as_a_store_is(logs):
    join = "select l.n, u.name from log l join users u on l.n = u.n"
    found = rows(["b", "a"], join, tables={"Users": "users.csv"}, start="2026-01-01", by_time=True)
    assert [row["name"] for row in found] == ["ann", "bo"]
    assert "users" in list(ledger.entries())[-1].joined
    lookup = "* | lookup users n | table name"
    assert rows("b", lookup, tables={"users": logs / "users.csv"}, dialect="splunk") == [{"name": "bo"}]
    done = cli("query", "a", "select sum(n) as n from more", "--table", "more=b", "--table", "more=c.log")
    assert json.loads(done.stdout) == {"n": 8}


def test_index_chooses_among_sources_and_tables(logs):
    def found(search, source="a", **options):
        statement = f"{search} | sort n | table index n"
        tables = {"db": "b", "other": "c.log"}
        return [(r["index"], int(r["n"])) for r in rows(source, statement, dialect="splunk", tables=tables, **options)]

    assert found("index=db") == [("db", 3)]
    assert found("index=db", start="2026-02-01") == []
    assert found("(index=other OR index=main) n>2") == [("main", 4), ("other", 5)]
    assert found("index=* n=2") == found("n=2") == [("main", 2)]
    logscan.add_store("web", "a/2.log")
    assert found("n<4", ["web", "a"]) == [("main", 1), ("web", 2)]
    assert found("index=web", ["a/1.log", "web"]) == [("web", 2)]
    with pytest.raises(logscan.QueryError, match="index=main or index=db"):
        found("index=bd")


@pytest.mark.parametrize("tables", [{"log": "b"}, {"a b": "b"}, {"t": ""}, {"t": []}, {"t": "b", "T": "a"}, ["t=b"]])
def test_bad_tables_are_refused(logs, tables):
    with pytest.raises(logscan.UsageError):
        rows("a", "*", tables=tables)


def test_a_restricted_session_can_name_no_table(logs):
    with pytest.raises(logscan.UsageError, match="only its stores"):
        logscan.connect().branch([]).query("a", "select * from t", tables={"t": "b"})
