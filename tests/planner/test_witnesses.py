"""An `exists` that compares its rows with the outer one keeps only their extremes, and gives the same answer."""

import random

import pytest
from helpers import jsonl, lay_out, rows, seeds

from logscan.common.tuning import Tuning
from logscan.language import compile_statement
from logscan.plan.nodes import Window
from logscan.plan.tree import find_all
from logscan.planner import plan_query

VALUES = [9, 10, 100, -1, 9.5, "1e1", "9x", "10x", "-", "NaN", "", None, 2**53, 2**53 + 1, "9007199254740992.0"]
SIDES = ["{}.v", "{}.v + 1", "{}.__time__", "lower({}.v)", "try_cast({}.v as double)", "from_unixtime({}.__time__)"]
STATEMENT = "select n, exists (select * from log b where {}) as found from log a order by n"


@pytest.mark.parametrize("seed", seeds(30, quick=1))
def test_the_extremes_answer_for_all_rows(tmp_path, seed):
    dice = random.Random(seed)
    events = [
        {"n": n, "ts": 1767225600 + dice.randrange(9), "k": dice.choice([*range(12), None]), "v": dice.choice(VALUES)}
        for n in range(60)
    ]
    source = lay_out(tmp_path, {"a": jsonl(events)})
    for side in SIDES:
        left, right = map(side.format, dice.sample("ab", 2))
        tests = [f"{left} {dice.choice(['<', '<=', '>', '>=', '<>'])} {right}"]
        tests += dice.sample(["a.k = b.k", "a.k = b.k", "b.n > 20", "a.n < 50", "a.n % 5 = b.n % 7", "a.k < b.k"], 3)
        statement = STATEMENT.format(" and ".join(dice.sample(tests, len(tests))))
        assert rows(source, statement) == rows(source, statement, tuning=Tuning(is_optimised=False)), statement


@pytest.mark.parametrize("test", ["b.ts > a.ts", "a.__time__ + 60 <= b.__time__", "b.user <> a.user"])
def test_everyday_comparisons_are_thinned(test):
    statement = STATEMENT.format(f"b.ip = a.ip and b.action = 'login' and {test}")
    assert any(find_all(plan_query(compile_statement(statement).query), Window))
