"""A group-by that the kernel starts gives what DuckDB gives alone."""

import random

import pytest

import logscan
from logscan.common.tuning import Tuning
from tests.helpers import jsonl, lay_out, seeds

KEYS = [None, "", "a", "A", "é", "a\0", "fourteen bytes", "fifteen bytes..", "sixteen bytes...", "x" * 300, 5, [1]]
# Their sums are exact as doubles, so the order of adding does not show.
SMALL = [
    None,
    0,
    1,
    -7,
    12,
    "12",
    "012",
    "+12",
    12.0,
    "1.20e1",
    "-0",
    "-0.0",
    0.5,
    "2.25",
    "",
    "n/a",
    "N/A",
    True,
    "é" * 20,
]
LARGE = [2**53, 2**53 + 1, f"{2**53}.0", f"+{2**53 + 1}", -(2**53) - 1, -(2**53), "1e300", 10**27, 10**27 + 1, 10**40]
STATEMENTS = [
    ("select k, count(*), count(v), sum(v), avg(v), min(v), max(v) from log group by k", None),
    ("select k, j, min(w), max(w), sum(whole) from log group by k, j", None),
    ("select min(w), max(v), count(*), sum(v), min(__time__), max(__time__) from log", None),
    ("select max(v), count(*), sum(v) from log where j = 'none'", None),
    ("select __time__, j, count(*), max(w) from log where v <> 'n/a' group by rollup(1, 2)", None),
    ("select id, max(v) from log group by id having count(*) = 1", None),
    ("* | extend u = upper(k) | stats count(*), min(w), max(__time__) by u", None),
    ("* | stats count min(w) max(v) by k j", "splunk"),
]


def event(dice, number):
    values = {
        "id": number,
        "time": dice.choice([None, 1_767_225_600 + dice.randrange(5)]),
        "k": dice.choice(KEYS),
        "j": dice.choice([None, "", "a", dice.randrange(150)]),
        "v": dice.choice(SMALL),
        "w": dice.choice(SMALL + LARGE * 3),
        "whole": dice.choice([None, 10**27, -3]),
    }
    return {name: value for name, value in values.items() if value is not None or dice.random() < 0.5}


@pytest.mark.parametrize("seed", seeds(12, quick=2))
def test_folds_equal_the_coordinators_own_aggregates(tmp_path, seed):
    dice = random.Random(seed)
    lay_out(
        tmp_path, {f"{n}.jsonl": jsonl(event(dice, 1000 * n + i) for i in range(dice.randrange(700))) for n in range(3)}
    )
    tuning = Tuning(batch_bytes=dice.choice([1, 10**6]), chunk_bytes=3000, held_group_bytes=[10**7, 2000][seed % 2])
    for statement, dialect in STATEMENTS:
        wanted = sorted(
            map(str, logscan.query(tmp_path, statement, dialect=dialect, tuning=Tuning(is_optimised=False)))
        )
        for cache in (False, True):
            rows = logscan.query(tmp_path, statement, dialect=dialect, tuning=tuning, cache=cache)
            assert sorted(map(str, rows)) == wanted, statement
        steps = logscan.explain(tmp_path, statement, dialect=dialect)
        assert "partial aggregate" in [step["stage"] for step in steps], statement


def test_a_reader_sends_each_group_once(tmp_path):
    lay_out(tmp_path, {f"{n}.jsonl": jsonl({"k": i % 7} for i in range(500)) for n in range(4)})
    options = {"analyze": True, "threads": 1, "tuning": Tuning(batch_bytes=1)}
    steps = logscan.explain(tmp_path, "select k, count(*) from log group by k", **options)
    assert [(step["rows_in"], step["rows_out"]) for step in steps if step["stage"] == "partial aggregate"] == [
        (2000, 7)
    ]


def test_a_filter_on_an_aggregate_is_not_lost(tmp_path):
    lay_out(tmp_path, {"a.jsonl": jsonl({"k": "a", "v": v} for v in (1, 2.5, 4, 9.5))})
    statement = "select max(v) filter (where v < 3) as low, max(v) as high, sum(v) filter (where v > 3) as s group by k"
    assert list(logscan.query(tmp_path, statement)) == [{"low": "2.5", "high": "9.5", "s": 13.5}]
