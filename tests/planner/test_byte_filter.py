import random

import generators
import pytest
from helpers import jsonl, lay_out, rows, seeds
from statements import predicate

import logscan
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


@pytest.mark.parametrize("seed", seeds(12, quick=2))
def test_lines_between_rare_hits_are_counted_as_if_each_were_read(tmp_path, monkeypatch, seed):
    dice = random.Random(seed)
    odd = [
        b"",
        b" ",
        b"\r",
        b"\xef\xbb\xbf",
        b"\x00\x00",
        b"\x1b[0m",
        b"x" * 3000,
        b' {"k":"ab/rare"}',
        b'{"k":"AB/RARE"}',
    ]
    odd += [rb'{"k":"ab\/rare"}', rb'{"k":"ab/r\u0061re"}', b'{"k":"ab/ra\x1b[0mre"}', '{"k":"ab/rare","é":1}'.encode()]
    usual = [b'{"k":"%s"}' % (b"ab/rar\\u00e9 \\n"[: dice.choice([0, 6, 15])] * dice.randrange(9)) for _ in range(50)]
    lines = [dice.choice(odd if dice.random() < 0.004 else usual) for _ in range(30_000)]
    source = lay_out(tmp_path, {"a": b"{}\n" + b"\n".join(lines)})
    options = {"cache": False, "allow_partial": True, "tuning": Tuning(max_event_bytes=dice.choice([2000, 1 << 20]))}

    def answers():
        for test in ("k = 'ab/rare'", "lower(k) like '%rare'", "k in ('ab/rare', 'v1', 'v2', 'v3', 'v4', 'é1')"):
            result = logscan.query(source, f"select __offset__ where {test}", **options)
            yield list(result), result.report.events_scanned, result.report.problems

    filtered = list(answers())
    monkeypatch.setattr(reader_plan, "byte_filter", lambda stages: ())
    assert filtered == list(answers())
    assert all(found for found, _, _ in filtered)
