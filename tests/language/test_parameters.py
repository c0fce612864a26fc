import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

import logscan
from logscan.language.given import Uncast
from tests.helpers import cli, jsonl, lay_out, rows

AWKWARD = ["a*", "x' or '1'='1", 'q" OR "z', "a | stats count", "back\\slash\\", "two\nlines", "$u", "or", "*"]
USERS = ["alice", "ann", *AWKWARD]


@pytest.fixture
def logs(tmp_path):
    events = [{"time": f"2026-01-01T00:00:{n:02}Z", "n": n, "user": user} for n, user in enumerate(USERS)]
    return lay_out(tmp_path / "logs", {"a.jsonl": jsonl(events)})


def numbers(source, statement, dialect="sls", **params):
    return [int(row["n"]) for row in rows(source, statement, dialect=dialect, params=params)]


@pytest.mark.parametrize(
    ("dialect", "statement"),
    [
        ("sls", "select n where user = $u"),
        ("athena", "select n from log where user in ($u)"),
        ("sls", "* | where user = $u"),
        ("sls", "user=$u"),
        ("splunk", "user=$u"),
        ("splunk", "user IN ($u, nobody)"),
        ("splunk", "* | where user=$u"),
    ],
)
def test_a_value_stays_a_value(logs, dialect, statement):
    for number, user in enumerate(USERS):
        assert (
            numbers(logs, statement, dialect, u=user) == numbers(logs, statement, dialect, u=Uncast(user)) == [number]
        )


@pytest.mark.parametrize("values", [[0, 10], [Uncast("0"), Uncast("10")], []])
def test_lists(logs, values):
    for dialect, statement in (
        ("sls", "select n where n in ($v)"),
        ("sls", "* | where n in $v"),
        ("sls", "n=$v"),
        ("sls", "not n!=$v"),
        ("sls", "n:$v"),
        ("splunk", "n IN ($v)"),
        ("splunk", "* | where n in ($v)"),
        ("splunk", "* | where in(n, $v)"),
    ):
        assert numbers(logs, statement, dialect, v=values) == list(map(int, values)), statement


def test_types_and_places(logs):
    moment = datetime(2026, 1, 1, 0, 0, 9, tzinfo=UTC)
    params = {"i": -2, "f": 0.5, "b": True, "z": None, "s": "$i", "d": date(2026, 1, 2), "m": Decimal("1.50")}
    statement = "select $i i, $f f, $b b, $z z, $s s, '$i' t, day($d) d, $m = 1.5 m limit 1"
    assert rows(logs, statement, params=params) == [params | {"t": "$i", "d": 2, "m": True}]
    for dialect, test in (
        ("sls", "* | where from_unixtime(__time__) >= $t"),
        ("sls", "__time__ >= $t"),
        ("splunk", "earliest=$t"),
    ):
        assert numbers(logs, test, dialect, t=moment) == [9, 10]
    for dialect, test in (
        ("sls", "n > $v"),
        ("sls", "select n where n > $v"),
        ("splunk", "n>$v"),
        ("splunk", "* | where n>$v"),
    ):
        assert numbers(logs, test, dialect, v=9) == numbers(logs, test, dialect, v=Uncast("9")) == [10]
    assert numbers(logs, "$w | select n limit $k", w="alice", k=Uncast("1")) == [0]
    assert numbers(logs, "* | where regexp_like(user, $p) | limit $k", p=Uncast("^a"), k=2) == [0, 1]
    assert numbers(logs, "$w", "splunk", w="a*") == numbers(logs, "$w", w="a*") == [2]
    assert numbers(logs, "user=$u") == [8]


def test_values_give_byte_filters_and_ranges(logs):
    def explained(statement, **params):
        return " ".join(step["detail"] for step in logscan.explain(logs, statement, params=params))

    def byte_filter(statement, value):
        steps = logscan.explain(logs, statement, params={"v": value})
        return next(step["detail"] for step in steps if step["stage"] == "byte filter")

    for statement in ("select n where user = $v", "select n where user in ($v)", "user:$v", "* | where user like $v"):
        assert "alice" in byte_filter(statement, "alice")
        assert "alice" in byte_filter(statement, Uncast("alice"))
    assert "2026-01-01" in explained("select n where __time__ >= $t", t=Uncast("1767225605"))
    assert "2026-01-01" in explained("select n where from_unixtime(__time__) >= $t", t=Uncast("2026-01-01 00:00:05"))


def test_missing_and_unused(logs):
    for dialect, statement in (
        ("sls", "select $a, $b"),
        ("sls", "$a $b"),
        ("splunk", "$a $b"),
        ("splunk", "$a | eval x=$b"),
    ):
        with pytest.raises(logscan.StatementError, match=r"\$b has no value"):
            logscan.query(logs, statement, dialect=dialect, params={"a": 1})
    for dialect, statement in (("sls", "select '$a'"), ("sls", '"$a"'), ("splunk", '* | where searchmatch("$a")')):
        with pytest.raises(logscan.StatementError, match="does not use the parameter a"):
            logscan.query(logs, statement, dialect=dialect, params={"a": 1})
    for params in ({"a": object()}, {"$a": 1}, {"a": float("nan")}, [1]):
        with pytest.raises(logscan.UsageError):
            logscan.query(logs, "select $a", params=params)


def test_the_command_reads_a_file_and_binds(logs, tmp_path):
    statement = "-- Who?\r\nselect n where user in ($u) and n < $n\r\n"
    (path := tmp_path / "q.sql").write_bytes(statement.encode("utf-16"))
    options = "--param", "u=ann", "--param", "u=*", "--param", "n=10"
    assert json.loads(cli("query", logs, "--file", path, *options).stdout) == {"n": "1"}
    assert json.loads(cli("query", logs, "--file", "-", *options, input=statement).stdout) == {"n": "1"}
    assert "both the source and --file" in cli("query", "-", "--file", "-", input="*").stderr


@pytest.mark.parametrize("statement", ["ip:$x", "ip=$x", "ip:($x or nothing)", "select n where contains($x, ip)"])
@pytest.mark.parametrize("kind", [str, Uncast])
def test_a_subnet_holds_its_addresses(tmp_path, statement, kind):
    source = lay_out(tmp_path, {"a.jsonl": jsonl({"n": n, "ip": f"10.0.0.{n}"} for n in range(4))})
    assert numbers(source, statement, x=kind("10.0.0.0/31")) == [0, 1]
