"""Statements at and past the stated limits."""

import pytest
from helpers import jsonl, lay_out, value

import logscan

NESTINGS = {
    "brackets": "({})",
    "calls": "abs({})",
    "sums": "(0 + {})",
    "casts": "cast({} as bigint)",
    "text": "split_part({}, '#', 1)",
    "nullif": "nullif({}, 1)",
    "url": "url_decode({})",
    "between": "if({} between 7 and 8, n)",
    "case": "case when n > 0 then {} end",
    "greatest": "greatest({}, n)",
    "subqueries": "(select {} from (values 1) t(one))",
}


@pytest.fixture
def logs(tmp_path):
    return lay_out(tmp_path, {"a": jsonl([{"n": 7}])})


def nested(form, levels, inner):
    for _ in range(levels):
        inner = form.format(inner)
    return inner


@pytest.mark.parametrize("name", NESTINGS)
def test_nesting(logs, name):
    levels = 39 if name == "subqueries" else 40
    assert int(value(logs, f"select {nested(NESTINGS[name], levels, 'n')} from log")) == 7
    with pytest.raises(logscan.StatementError, match="nested past 40 levels"):
        logscan.query(logs, f"select {nested(NESTINGS[name], 41, 'n')}")


def test_nested_queries_and_conditions(logs):
    assert value(logs, nested("select n from ({}) where n > 0", 40, "select n from log")) == "7"
    assert value(logs, "select " + nested("(n = 1 or cast(n as bigint) = 7 and {})", 39, "true")) is True


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("select '" + "x" * 1_000_000 + "'", "the limit is 1 MB"),
        ("select " + "(" * 900_000, "nested past 40"),
        ("select " + "not " * 5000 + "true", "nested past 40"),
        ("select " + "- " * 5000 + "1", "nested past 40"),
        ("select " + "n + " * 5000 + "1", "more than 200 operators"),
        ("select " + "a." * 50 + "a", "at most 40 parts"),
        ("select " + nested("nullif({}, (select 1))", 39, "n"), "too complex"),
        (
            "with t0 as (select 1)"
            + "".join(f", t{n + 1} as (select 1 from t{n} a, t{n} b)" for n in range(30))
            + " select 1 from t30",
            "500 times",
        ),
        ("select 1 group by cube(" + ", ".join(f"k{n}" for n in range(60)) + ")", "1024 grouping sets"),
    ],
    ids=lambda text: text[:24],
)
def test_refusals(logs, statement, message):
    with pytest.raises(logscan.StatementError, match=message) as error:
        logscan.query(logs, statement)
    assert len(str(error.value)) < 600


@pytest.mark.parametrize(
    "condition",
    [
        f"n in ({', '.join(map(str, range(10_000)))})",
        f"n in ({', '.join(repr(str(n)) for n in range(10_000))})",
        f"n not in ({', '.join(f'{n}.5' for n in range(10_000))})",
        " or ".join(f"n = '{n}'" for n in range(10_000)),
        f"contains(array[{', '.join(map(str, range(10_000)))}], cast(n as bigint))",
        f"n in (select k from (values {', '.join(map(str, range(10_000)))}) t(k))",
        "length(" + " || ".join(["n"] * 2000) + ") = 2000",
        " + ".join(["n"] * 200) + " = 1400",
    ],
    ids=lambda text: text[:24],
)
def test_long_lists(logs, condition):
    assert value(logs, f"select count(*) where {condition}") == 1
