import random

import generators
import pytest
from helpers import jsonl, lay_out, rows, seeds
from statements import predicate

from logscan.common.tuning import Tuning
from logscan.engine import reader_plan
from logscan.language import compile_statement
from logscan.planner import plan_query
from logscan.planner.byte_filter import byte_filter


def needles(predicate):
    plan = plan_query(
        compile_statement(f"select * from (select *, trim(a) as t from log) where {predicate}").query
    ).plan
    return [[needle.text + "~" * needle.ignore_case for needle in clause] for clause in byte_filter(plan.stages)]


@pytest.mark.parametrize(
    ("predicate", "expected"),
    [
        ("a = 'fail'", [["fail"]]),
        ("'fail' = t", [["fail"]]),
        ("a in ('x1', 'y22', null)", [["x1", "y22"]]),
        ("a like '%time_out%ab'", [["time"], ["out"], ["ab"]]),
        ("split_part(a, '#', 2) = 'frag'", [["frag"]]),
        ("json_extract_scalar(a, '$.k') = 'v7' and b = 'longer'", [["longer"], ["v7"]]),
        ("a = 'xx' or (b = 'yy' and c = 'zzz')", [["xx", "zzz"]]),
        (r"regexp_like(a, 'users?/\d+/(edit|view)(/all)?\.json')", [[".json"]]),
        ("regexp_like(a, '^GET|POST$')", [["GET", "POST"]]),
        ("regexp_like(a, '(?i)error')", [["error~"]]),
        ("lower(a) = 'ok'", [["ok~", "\u212a"]]),
        ("""a = 'say "hello"'""", [["hello"], ["say "]]),
        ("a ilike '%Error%'", [["error~"]]),
        ("(a, b) in (('xx', 1), ('yy', 2))", [["xx", "yy"]]),
        ("a not ilike '%error%'", []),
        ("a <> 'fail'", []),
        ("not a like '%fail%'", []),
        ("a = 500", []),
        ("a = 'xx' or b > 1", []),
        ("coalesce(a, 'fail') = 'fail'", []),
        ("replace(a, '-') = 'fail'", []),
        ("__source__ like '%fail%'", []),
        ("regexp_like(a, 'fail|')", []),
        ("json_extract_scalar(lower(a), '$.k') = 'fail'", []),
    ],
)
def test_derived_needles(predicate, expected):
    assert needles(predicate) == expected


def test_the_filter_keeps_events_from_the_parser(tmp_path):
    import logscan

    source = lay_out(tmp_path, {"a": jsonl([{"k": "other", "n": "x"}] * 50 + [{"k": "wanted", "n": "x"}])})
    report = logscan.query(source, "select sum(n) where k = 'wanted'").report
    assert (report.events_scanned, report.values_not_numbers) == (51, {"n": 1})


@pytest.mark.parametrize("seed", seeds(12, quick=1))
def test_answers_are_equal_with_the_filter_on_and_off(tmp_path, monkeypatch, seed):
    dice = random.Random(seed)
    source = lay_out(
        tmp_path, {"a": generators.log(dice, 600), "b": b"{}\n" + generators.mangled(dice, generators.log(dice, 300))}
    )
    tuning = Tuning(chunk_bytes=dice.choice([997, 1 << 18]))
    statements = [f"select __line__ where {predicate(dice)}" for _ in range(50)]
    filtered = [rows(source, statement, tuning=tuning) for statement in statements]
    monkeypatch.setattr(reader_plan, "byte_filter", lambda stages: ())
    for statement, found in zip(statements, filtered, strict=True):
        assert found == rows(source, statement, tuning=tuning), statement
    assert sum(map(bool, filtered)) > 15
