"""Paging, time ranges in statements, histograms and explain."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import generators
import pytest
from helpers import cli, jsonl, lay_out, rows, seeds
from statements import predicate

import logscan

MIDNIGHT = 1767225600


@pytest.fixture
def logs(tmp_path):
    """Event n is n minutes after midnight. The objects interleave, and one event has no time."""
    objects = {
        f"{k}.log": jsonl({"n": n, "time": MIDNIGHT + 60 * n, "odd": n % 2} for n in range(k, 90, 3)) for k in range(3)
    }
    return lay_out(tmp_path, {**objects, "0a.log": jsonl([{"n": -1, "odd": 1}])})


def numbers(source, statement, **options):
    return [int(row["n"]) for row in rows(source, statement, **options)]


@pytest.mark.parametrize("statement", ["odd:1", "* | where odd = 1 | extend m = n + 1", "select n where odd = 1"])
@pytest.mark.parametrize("reverse", [False, True])
def test_pages_count_filtered_results(logs, statement, reverse):
    everything = numbers(logs, statement, reverse=reverse)
    assert len(everything) == 46
    assert not reverse or everything == [*range(89, 0, -2), -1]
    for offset in range(0, 50, 7):
        assert numbers(logs, statement, reverse=reverse, offset=offset, lines=7) == everything[offset : offset + 7]


def test_reverse_applies_before_the_statements_own_limit(logs):
    assert numbers(logs, "* | limit 3 | where odd = 1", reverse=True) == [89, 87]


def test_compare(logs):
    hour = {"start": MIDNIGHT + 3600, "end": MIDNIGHT + 7200}
    statement = "select compare(c, 1800, 7200) as d from (select count(*) as c from log)"
    assert rows(logs, statement, **hour) == [{"d": [30.0, 60.0, 0.0, 0.5, float("inf")]}]
    compared = "select odd, compare(c, 3600) as d, max(c) as top from ({}) group by odd"
    grouped = f"select odd, d[2] as before, top from ({compared}) order by 1"
    inner = "select odd, sum(n) as c from log group by 1"
    assert rows(logs, grouped.format(inner), **hour) == [
        {"odd": "0", "before": 870, "top": 1110},
        {"odd": "1", "before": 900, "top": 1125},
    ]
    with pytest.raises(logscan.QueryError, match="one row for each period"):
        rows(logs, f"select compare(c, 3600) from ({inner})", **hour)


def test_time_series_fills_the_whole_range(logs):
    statement = "select time_series(__time__, '1h', '%H', 'null') as t, count(*) as n group by 1"
    found = rows(logs, statement, start=MIDNIGHT - 1, end=MIDNIGHT + 3 * 3600)
    assert [tuple(row.values()) for row in found] == [("23", None), ("00", 60), ("01", 30), ("02", None)]


def test_timestamps_in_python_and_arrow(logs):
    result = logscan.query(
        logs, "select from_unixtime(__time__, '+02:00') as t, map(array[n], array[n + 1]) as m limit 1"
    )
    (row,) = result
    assert (row, row["t"].utcoffset()) == ({"t": datetime(2026, 1, 1, tzinfo=UTC), "m": {"0": 1}}, timedelta(hours=2))
    assert result.to_arrow().to_pylist() == [{"t": row["t"], "m": [("0", 1)]}]


def test_projected_events_have_fixed_columns(logs):
    assert logscan.query(logs, "n:4 | project n, missing").to_arrow().to_pylist() == [{"n": "4", "missing": None}]
    (note,) = logscan.query(logs, "* | project time | where tim > 0").report.notes
    assert note == "tim is always NULL in where: no earlier stage keeps it. Did you mean time?"


@pytest.mark.parametrize(
    "statement",
    ["n<15 or n>=80", "* | where n < 15 or n >= 80 | stats c=count(*)", "select odd where n < 15 or n >= 80"],
)
def test_histogram_has_round_buckets_and_the_empty_ones(logs, statement):
    result = logscan.histogram(logs, statement)
    counts = [5] * 3 + [0] * 13 + [5] * 2
    assert list(result) == [
        {"from": MIDNIGHT + 300 * k, "to": MIDNIGHT + 300 * (k + 1), "count": c} for k, c in enumerate(counts)
    ]
    assert result.report.events_without_time == 1


def test_histogram_follows_the_range_and_the_whole_pipeline(logs):
    clipped = logscan.histogram(logs, start=MIDNIGHT + 600, end=MIDNIGHT + 9000, interval="1h")
    assert [(row["from"] - MIDNIGHT, row["to"] - MIDNIGHT, row["count"]) for row in clipped] == [
        (600, 3600, 50),
        (3600, 7200, 30),
        (7200, 9000, 0),
    ]
    assert list(logscan.histogram(logs, "* | limit 4 | extend __time__ = 7")) == [{"from": 7, "to": 8, "count": 4}]
    assert list(logscan.histogram(logs, "nothing")) == []
    with pytest.raises(logscan.UsageError, match="Choose a longer one"):
        list(logscan.histogram(logs, start=0, end=MIDNIGHT, interval=1))


def test_histogram_bars(logs):
    lines = cli("histogram", logs, "n<3 or n=89", "--interval", "30m", "-o", "table", "--tz", "+01:00").stdout.split(
        "\n"
    )
    assert [line[:30] for line in lines[1:4]] == [
        "2026-01-01 01:00:00      3  ██",
        "2026-01-01 01:30:00      0",
        "2026-01-01 02:00:00      1  ██",
    ]


def test_explain_reads_nothing():
    statement = (
        "Host:web | where Status >= 500 and Uri like '%cart%' | stats n=count(*) by Host | sort n desc | limit 3"
    )
    steps = [(row["place"], row["stage"], row["detail"]) for row in logscan.explain("/no/such/folder", statement)]
    assert [step[:2] for step in steps] == [
        (None, "schema"),
        *(("readers", stage) for stage in ("byte filter", "extract", "filter", "filter", "partial aggregate")),
        *(("coordinator", stage) for stage in ("aggregate", "sort", "limit")),
        *((None, stage) for stage in ("remoteSearch", "reportSearch")),
    ]
    assert steps[0][2] == "Host varchar, Status number, Uri varchar"
    assert steps[1][2] == "('cart') and ('web' in any case)"
    assert steps[4][2] == "(number(Status) >= 500) and (Uri like '%cart%')"
    assert "Numbers, not" in list(logscan.explain("nowhere", "Status > 1"))[1]["detail"]


def test_analyze_counts_every_stage(logs):
    statement = "* | where odd = '1' and n > 9 | extend k = n % 3 | stats c=count(*) by k | limit 2"
    steps = list(logscan.explain(logs, statement, analyze=True))
    assert [(step["stage"], step["rows_in"], step["rows_out"]) for step in steps[4:10]] == [
        ("byte filter", None, None),
        ("extract", 91, 91),
        ("filter", 91, 40),
        ("extend", 40, 40),
        ("aggregate", 40, 3),
        ("sort", 3, 3),
    ]
    assert [step["stage"] for step in steps[1:4] if step["seconds"] is not None] == ["list", "fetch", "decompress"]
    assert (steps[10]["stage"], steps[10]["rows_out"]) == ("limit", 2)


def test_filters_after_parsing_and_wildcards_read_only_their_fields():
    statement = """* | parse-json doc | project -wildcard "u*" | where user = 'kim' | stats n=count(*)"""
    details = {row["stage"]: row["detail"] for row in logscan.explain("nowhere", statement)}
    assert (details["byte filter"], set(details["extract"].split(", "))) == ("'kim'", {"doc", "user"})


@pytest.mark.slow
def test_every_sql_and_spl_case_can_be_analysed(tmp_path):
    from case_files import text_cases

    for log, statement, expected, dialect in (case.values for case in text_cases()):
        if not (expected and expected[0].startswith("!")):
            source = lay_out(tmp_path, {"events.log": "\n".join(log)})
            assert next(iter(logscan.explain(source, statement, analyze=True, dialect=dialect)))["stage"] == "schema"


def any_predicate(dice):
    parts = (["a", "b", "a.b"], ["<", ">=", "=", "<>"], ["1.5", "7", "b", "9007199254740993"])
    numeric = " ".join(map(dice.choice, parts))
    return dice.choice(
        [predicate(dice), numeric, f"({numeric} or {predicate(dice, 1)})", f"try_cast(a as bigint) > 0 and {numeric}"]
    )


@pytest.mark.parametrize("seed", seeds(6, quick=1))
def test_true_false_and_null_add_up_and_sql_and_spl_agree(tmp_path, seed):
    dice = random.Random(seed)
    source = lay_out(tmp_path, {"a": generators.log(dice, 400)})
    everything = Counter(row["__line__"] for row in rows(source, "select __line__"))
    for _ in range(15):
        test = any_predicate(dice)
        total = Counter()
        for part in (test, f"not ({test})", f"({test}) is null"):
            found = rows(source, f"select __line__ where {part}")
            assert found == rows(source, f"* | where {part} | project __line__"), part
            total.update(row["__line__"] for row in found)
        assert total == everything, test


@pytest.mark.parametrize("seed", seeds(6, quick=2))
def test_a_name_has_the_value_that_the_whole_event_shows(tmp_path, seed):
    """Lookups take shortcuts through the stages, and must agree with the events that the stages really make."""
    dice = random.Random(seed)
    source = lay_out(tmp_path / "log", {"a": generators.log(dice, 300).replace(b"null", b"0")})
    stages = [
        "parse-json a",
        "parse-json -mode='preserve' b",
        'project-away "A"',
        "project-away a.b",
        "project-away msg",
        'project -wildcard "a*", "m*", b',
        "parse-json -prefix='m' a",
    ]
    for _ in range(10):
        pipeline = "* | " + " | ".join(dice.choices(stages, k=dice.randint(1, 3)))
        with (tmp_path / "out").open("wb") as file:
            logscan.query(source, pipeline).write(file)
        asked = """| extend x = msg is null, y = a is null, z = "A" is null | project x, y, z"""
        assert rows(source, f"{pipeline} {asked}") == rows(tmp_path / "out", f"* {asked}"), pipeline
