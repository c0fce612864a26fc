import json
import time

import pytest

import logscan
from logscan.language.shape import shape_of
from tests.helpers import cli, jsonl, lay_out, rows, value

EVENTS = [
    {"host": "a", "status": 500, "message": "run --verbose -- x /api/7/x"},
    {"host": "a", "status": 500, "message": "stats sent by agent"},
    {"host": "b", "status": 200, "message": "paid $price"},
]


@pytest.fixture
def logs(tmp_path):
    return lay_out(tmp_path / "logs", {"a.jsonl": jsonl(EVENTS)})


def notes(logs, statement, **options):
    result = logscan.query(logs, statement, **options)
    list(result)
    return " ".join(result.report.notes)


@pytest.mark.parametrize(
    ("search", "count"),
    [
        ("-- errors\nstatus=500\n", 2),
        ("/* errors */\nstatus=500", 2),
        ("status=500 -- it's \"bad | worse; (really\n", 2),
        ("status=200 /* a | b\nc */ or\n--\n(/* d*/ agent)", 2),
        ("--verbose", 1),
        ("/api/*/x", 1),
        ("/* /api/*/x", 1),
        ('"verbose -- x"', 1),
        ('"verbose /* absent */"', 0),
    ],
)
def test_comments_in_a_search(logs, search, count):
    assert value(logs, f"{search} | stats count") == value(logs, f"{search} | select count(*)") == count


def test_a_shape_has_no_comments():
    assert shape_of("-- secret\na=1 /* secret */ b:2 -- secret\n| limit 1", ()) == "a=? b:? | limit ?"


def test_hash_lines_in_a_file(logs):
    statement = "# Bob's errors\nstatus=500\n  # more\n| select count(*) as n, '\n# kept' as t"
    assert json.loads(cli("query", logs, "--file", "-", input=statement).stdout) == {"n": 2, "t": "\n# kept"}


def test_a_file_with_carriage_returns_alone(logs, tmp_path):
    (path := tmp_path / "q.sql").write_bytes(b"-- note\rselect count(*) as n\rwhere status = 500\r")
    assert json.loads(cli("query", logs, "--file", path).stdout) == {"n": 2}


@pytest.mark.parametrize("above", ["#Errors", "Failed logins\n", "// note", "```sql"])
def test_sql_under_other_text_is_no_search(logs, above):
    for sql in ("select count(*) from log", "  WITH t as (select 1) select * from t"):
        with pytest.raises(logscan.StatementError, match="The text above this") as refusal:
            rows(logs, f"{above}\n{sql}")
        assert "Splunk" not in str(refusal.value)
    assert rows(logs, '"a\nselect b" or\nselect:c') == []


def test_a_second_query_is_named(logs):
    with pytest.raises(logscan.StatementError, match="one query at a time"):
        rows(logs, "select 1;\n-- who's there\nselect 2")


def test_stats_needs_no_pipe_where_it_is_plain(logs):
    for stages in ("stats count by host | sort host", "stats n=max(status)", "-- all\nstats count(*)"):
        assert rows(logs, stages) == rows(logs, f"* | {stages}") != []
    assert rows(logs, "stats sent by agent") == EVENTS[1:2]


@pytest.mark.parametrize(
    ("dialect", "stages"),
    [
        ("sls", "where status > 5"),
        ("sls", "stats count"),
        ("sls", "project host | limit 1"),
        ("splunk", "stats count by host"),
        ("splunk", "top host"),
    ],
)
def test_a_note_gives_the_missing_pipe(logs, dialect, stages):
    assert f"* | {stages}" in notes(logs, stages, dialect=dialect)


def test_an_error_gives_the_missing_pipe(logs):
    with pytest.raises(logscan.StatementError, match=r"\* \| where host > 'a'"):
        rows(logs, "where host > 'a'")


@pytest.mark.parametrize("dialect", ["sls", "splunk"])
def test_a_forgotten_parameter_is_named(logs, dialect):
    for search in ("status=$s", "status!=$s", "host=a $s"):
        assert "$s has no --param" in (said := notes(logs, search, dialect=dialect))
        assert "*$s*" not in said
    assert "--param" not in notes(logs, 'status="$s"', dialect=dialect)
    with pytest.raises(logscan.StatementError, match="has no --param"):
        rows(logs, "earliest=$s" if dialect == "splunk" else "status>$s", dialect=dialect)


def test_tables_need_no_source(logs, tmp_path):
    (owners := tmp_path / "owners.csv").write_text("host,owner\na,alice\n")
    join = "select count(*) as n from a join o using (host)"
    done = cli("query", "--table", f"a={logs}", "--table", "o=-", "--file", "-", input=join)
    assert "cannot be both" in done.stderr
    assert json.loads(cli("query", "--table", f"a={logs}", "--table", f"o={owners}", join).stdout) == {"n": 2}
    assert value([], "index=a | stats count", tables={"a": logs}, dialect="splunk") == 3
    for statement, dialect in (("select count(*)", "sls"), ("index=a OR index=main", "splunk")):
        with pytest.raises(logscan.UsageError, match="SOURCE is missing"):
            rows([], statement, tables={"a": logs}, dialect=dialect)
    assert "Missing argument 'SOURCE'" in cli("query", "select count(*)").stderr


@pytest.mark.parametrize(
    "start", ["2026-01-05 03:12:02.728 UTC", "2026-01-05 3:12:02,728 gmt", "2026-01-05T4:12:02.728"]
)
def test_a_bound_as_logs_write_it(tmp_path, start):
    logs = lay_out(tmp_path, {"a.jsonl": jsonl({"time": f"2026-01-05T03:12:02.{n}Z"} for n in (727, 728, 729))})
    assert value(logs, "select count(*)", start=start, tz="Europe/Paris") == 2


def test_a_misspelt_field_is_told_the_commoner_spelling(tmp_path):
    for common, rare in (("Host", "host"), ("host", "Host")):
        logs = lay_out(tmp_path / f"{common}-{rare}", {"a.jsonl": jsonl([{rare: "a"}, {common: "b"}, {common: "c"}])})
        assert f"Did you mean {common}?" in logscan.query(logs, "select Hots").report.notes[0]


def test_times_in_journalctls_words(tmp_path):
    events = [{"time": int(time.time()) - hours * 3600 + 60} for hours in (1, 30, 24 * 20, 24 * 300)]
    logs = lay_out(tmp_path / "logs", {"a.jsonl": jsonl(events)})
    starts = {"an hour ago": 1, "90min ago": 1, "1 day 6 hours ago": 2, "2 Days ago": 2, "1 month ago": 3, "-1year": 4}
    assert {start: value(logs, "select count(*)", start=start) for start in starts} == starts
    assert value(logs, "select count(*)", start="3 weeks ago", end="1.5 hours ago") == 2
    with pytest.raises(logscan.UsageError, match="Cannot read the time"):
        rows(logs, "*", start="2 moons ago")


def test_a_splunk_search_that_reads_no_source_needs_none(tmp_path):
    lookups = lay_out(tmp_path, {"f.csv": "ip,n\na,1\n"})
    options = "--dialect", "splunk", "--lookups", lookups
    assert cli("query", *options, "| inputlookup f.csv | table ip").stdout == '{"ip":"a"}\n'
    assert list(logscan.query([], "| makeresults count=2 | stats count", dialect="splunk")) == [{"count": 2}]
    assert "SOURCE is missing" in cli("query", *options, "error | stats count").stderr


@pytest.mark.parametrize(("command", "flag"), [("histogram", "--by"), ("patterns", "--field")])
def test_a_second_field_is_refused(tmp_path, command, flag):
    assert f"{flag} takes one field" in cli(command, tmp_path, flag, "Host", flag, "Status").stderr


def test_an_interval_takes_a_parameter(tmp_path):
    logs = lay_out(tmp_path, {"a": '{"interval": 5}\n'})
    statement = """select to_milliseconds(interval $n second) as ms, interval - $n as rest,
        count(*) over (order by now() range interval $n day preceding) as n"""
    assert list(logscan.query(logs, statement, params={"n": 2})) == [{"ms": 2000, "rest": 3, "n": 1}]
    with pytest.raises(logscan.StatementError, match="whole number"):
        logscan.query(logs, statement, params={"n": "1' day"})
