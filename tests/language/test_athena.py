"""Athena's dialect with the rest of the product. Its language is in cases/athena.*."""

import random
from collections import Counter

import pytest
from helpers import cli, jsonl, lay_out, rows, seeds, value
from manual import ROOT

import logscan

AWS = ROOT / "examples/aws/AWSLogs/111122223333"
CLOUDFRONT = dict(
    pair.split("=")
    for pair in "date=2026-01-05 time=10:00:00 x-edge-location=DUB2 sc-bytes=392 c-ip=192.0.2.1 cs-method=GET "
    "cs(Host)=d1.example cs-uri-stem=/a sc-status=200 cs(Referer)=r cs(User-Agent)=curl cs(Cookie)=c".split()
)


def athena(source, statement, **options):
    return rows(source, statement, dialect="athena", **options)


@pytest.mark.parametrize(
    "statement",
    [
        "select a from waf_logs",
        'select a from "db"."log"',
        'select "count"(*) from log',
        "select b from (select a.b from log)",
        "select a / 100, count(*) from log group by 1",
        "select a from log where a / 100 = 5",
    ],
)
def test_a_statement_that_only_athena_runs_says_so(tmp_path, statement):
    source = lay_out(tmp_path, {"a": jsonl([{"a": 502}])})
    with pytest.raises(logscan.StatementError, match="--dialect athena"):
        rows(source, statement)
    assert len(athena(source, statement)) == 1


@pytest.mark.parametrize("statement", ["select nope(a) from waf_logs", "* | where a / 100 = 5"])
def test_no_hint_where_athena_fails_too(tmp_path, statement):
    for dialect in ("sls", "athena"):
        with pytest.raises(logscan.StatementError) as error:
            rows(tmp_path, statement, dialect=dialect)
        assert "--dialect" not in str(error.value)


def test_a_store_is_still_a_table_and_two_other_names_are_noted(tmp_path, own_home):
    lay_out(tmp_path, {"logs/a": jsonl([{"id": 1}]), "users/a": jsonl([{"id": 1, "team-name": "web"}])})
    logscan.add_store("users", tmp_path / "users")
    joined = "select users.team_name from db.alb join db.{} using (id)"
    result = logscan.query(tmp_path / "logs", joined.format("users"), dialect="athena")
    assert (list(result), result.report.notes) == ([{"team_name": "web"}], [])
    result = logscan.query(tmp_path / "logs", "select count(*) from alb join people using (id)", dialect="athena")
    assert list(result) and "alb, people were all read from the source" in result.report.notes[0]


@pytest.mark.parametrize(
    ("folder", "names", "own"),
    [
        ("vpcflowlogs", "account_id, log_status, interface_id", '"account-id", "log-status", "interface-id"'),
        ("vpcflowlogs", "numpackets, NumBytes, sourceaddress, starttime", "packets, bytes, srcaddr, start"),
        ("elasticloadbalancing", "target_port_list, client_ip", '"target:port_list", client_ip'),
        ("CloudTrail", '"useridentity"."arn", "eventname"', "userIdentity.arn, eventName"),
    ],
)
def test_the_columns_of_aws_tables(folder, names, own):
    expected = Counter(tuple(row.values()) for row in rows(AWS / folder, f"select {own}"))
    assert any(map(all, expected))
    for table in ("t", "(select * from t union all select * from t where false)"):
        assert Counter(tuple(row.values()) for row in athena(AWS / folder, f"select {names} from {table}")) == expected


def test_a_tables_own_names_hold_only_in_its_format(tmp_path):
    cloudfront = f"#Fields: {' '.join(CLOUDFRONT)}\n" + "\t".join(CLOUDFRONT.values()) + "\n"
    source = lay_out(tmp_path, {"a": cloudfront, "b": jsonl([{"sc-status": 1, "bytes": 2}])})
    found = athena(source, "select cs_host, cs_referrer, cs_user_agent, cs_cookie, request_ip, status, numbytes from t")
    assert [list(row.values()) for row in found] == [
        ["d1.example", "r", "curl", "c", "192.0.2.1", "200", None],
        [None] * 7,
    ]
    result = logscan.query(AWS / "vpcflowlogs", "select numbytes from t where action = 'NEVER'", dialect="athena")
    assert (list(result), result.report.notes) == ([], [])


def test_caches_and_indexes_keep_the_two_rules_apart(tmp_path, own_home):
    events = [{"a-b": "x", "c_d": "y", "c-d": "z"}, {"a_b": "x", "c_d": "y"}]
    flows = next((AWS / "vpcflowlogs").rglob("*.log")).read_bytes()
    source = lay_out(tmp_path / "logs", {"a": jsonl(events), "b": flows})
    statement = "select count_if(a_b = 'x') as a, sum(numbytes) as b"
    with logscan.Session() as session:
        for step in range(4):
            if step == 2:
                assert cli("index", "build", source, "--fields", "a_b,c_d,numbytes").returncode == 0
            assert list(session.query(source, statement)) == [{"a": 1, "b": None}]
            assert list(session.query(source, statement, dialect="athena")) == [{"a": 2, "b": 7120}]
    # Every event of one object has the name as it is written, so no other spelling can matter there.
    result = logscan.query(source, "select count(*) as n where c_d = 'y'", dialect="athena", cache=False)
    assert (list(result), result.report.objects_indexed) == ([{"n": 2}], 1)


def test_a_folder_with_a_hyphen_prunes(tmp_path):
    source = lay_out(tmp_path, {f"aws-region={name}/a": jsonl([{"n": 1}]) for name in "abc"})
    result = logscan.query(source, "select count(*) as n from t where aws_region = 'b'", dialect="athena")
    assert (list(result), result.report.objects_skipped) == ([{"n": 1}], 2)


def test_the_ledger_keeps_no_quoted_text(tmp_path, own_home):
    athena(lay_out(tmp_path, {"a": jsonl([{"a": 1}])}), 'select "a" from t where a = "hunter2"')
    kept = b"".join(path.read_bytes() for path in own_home.rglob("ledger/*"))
    assert b"from t where" in kept and b"hunter2" not in kept


@pytest.mark.parametrize("seed", seeds(10, quick=1))
def test_integers_divide_exactly_and_towards_zero(tmp_path, seed):
    draw = random.Random(seed)
    pairs = [[draw.choice([-1, 1]) * draw.randint(1, 10 ** draw.randint(1, 27)) for _ in "ab"] for _ in range(200)]
    source = lay_out(tmp_path, {"a": jsonl({"a": a, "b": b} for a, b in pairs)})
    quotients = [abs(a) // abs(b) * (1 if a * b > 0 else -1) for a, b in pairs]
    expected = [{"q": q, "r": a - q * b} for q, (a, b) in zip(quotients, pairs, strict=True)]
    assert athena(source, "select a / b as q, a % b as r") == expected


def test_a_range_through_a_division_loses_nothing(tmp_path):
    source = lay_out(tmp_path, {"a": jsonl({"time": 1767607200 + n, "step": 60} for n in range(180))})
    for test in ("__time__ / 60 = 29460121", "__time__ / step = 29460121", "__time__ / step * step = 1767607260"):
        assert value(source, f"select count(*) from t where {test}", dialect="athena") == 60
