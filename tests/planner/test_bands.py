"""A join on nearness goes by buckets, and gives the pairs that trying them all would."""

import random
import re

import pytest
from helpers import jsonl, lay_out, rows, seeds

from logscan.common.tuning import Tuning
from logscan.engine.duckdb.database import connect
from logscan.engine.duckdb.expressions import ExpressionWriter
from logscan.language import compile_statement
from logscan.plan.expressions import references
from logscan.plan.nodes import Join, Unnest
from logscan.plan.tree import find_all
from logscan.planner import plan_query

BANDS = [
    "b.{v} between a.{v} and a.{v} + {n}",
    "a.{v} - {n} < b.{v} and a.{v} - 1 >= b.{v}",
    "b.{v} - a.{v} between -{n} and 2",
    "abs(a.{v} - b.{v}) <= {n}",
    "cast(b.ts as bigint) between cast(a.ts as bigint) - 3 and cast(a.ts as bigint) + {n}",
    "from_unixtime(b.ts) between from_unixtime(a.ts) - interval '1' minute "
    "and from_unixtime(a.ts) - interval '50' second",
    "b.{v} between a.{v} and a.{v} + 2 * {n}",
    "abs(cast(a.ts as double) - cast(b.ts as double)) < {n}",
    "date_diff('second', a.__time__, b.__time__) between 1 and {n}",
    "abs(date_diff('minute', a.at, b.at)) <= {n}",
    "date_diff('minute', a.at, b.at) < 1 and date_diff('minute', b.at, a.at) < 1",
    "date_diff('day', from_unixtime(a.far), from_unixtime(b.far)) <= 1 and b.far > a.far",
    "from_unixtime(b.far) between from_unixtime(a.far) and from_unixtime(a.far) + interval '1' day",
    "from_unixtime(b.far) between date_add('week', -1, from_unixtime(a.far)) and from_unixtime(a.far)",
    "from_iso8601_timestamp(b.at) - a.at between interval '-1' minute and interval '2' minute",
    "b.at between a.at - interval '1' minute and a.at + interval '1' minute",
    "abs(to_unixtime(a.at) - to_unixtime(b.at)) <= 60 * {n}",
    "b.at between a.at and a.at + interval '5' minute",
    "b.at >= a.at and b.at < date_add('minute', 5, a.at)",
    "b.at > a.at and date_diff('minute', a.at, b.at) < {n}",
    "abs(a.{v} - b.{v}) / 2.0 <= {n}",
    "abs(a.__time__ - b.__time__) / 3 <= {n}",
    "(b.{v} - a.{v}) / -3 between -1 and {n}",
    "abs(a.ts / 2 - b.ts / 3 - 294537600) < {n}",
]
STATEMENTS = [
    "select a.n, b.n from log a join log b on a.k = b.k and {} order by 1, 2",
    "select a.n, b.n from log a left join log b on {} and b.n > 9 limit 200",
    "select a.n, b.n from log a right join log b on a.k = b.k and {} and a.n > 50 limit 300",
    "select * from log a full join log b on {} and a.n % 9 = b.n % 7 order by a.n, b.n",
    "select a.n, b.n from log a, log b where {} order by 1, 2",
    "select n from log a where not exists (select 1 from log b where a.k = b.k and a.n <> b.n and {}) order by 1",
    "select n, (select count(*) from log b where {}) from log a order by 1",
]


@pytest.mark.parametrize("seed", seeds(30, quick=1))
def test_buckets_lose_and_repeat_no_pair(tmp_path, seed):
    dice = random.Random(seed)

    def value():
        near = dice.choice([0, 0, 0, 5_100_000_000_000, -(2**62), 10**25]) + dice.randint(-12, 12)
        return dice.choice([near] * 6 + [near + 0.5, "x", "5x", None])

    def times():
        at = f"2026-01-01T00:{dice.randrange(20):02}:{dice.choice(['00', '00.0004', '00.001', '30', '59.9996'])}Z"
        far = 1767225600 + 43200 * dice.randrange(40) + dice.choice([0, 0, -1, 0.0004, -0.0004])
        return {"ts": 1767225600 + dice.randrange(60), "at": at, "far": far}

    events = [{"n": n, "k": n % 2, "v": value(), **times()} for n in range(70)]
    source = lay_out(tmp_path, {"a": jsonl([*events, {"n": 70}])})
    for statement in STATEMENTS:
        band = dice.choice(BANDS).format(v=dice.choice(["v", "__time__"]), n=dice.choice([2, 5, 5, 7.5]))
        written = statement.format(band)
        assert rows(source, written) == rows(source, written, tuning=Tuning(is_optimised=False)), written


@pytest.mark.parametrize("statement", STATEMENTS)
def test_everyday_bands_get_buckets(statement):
    for band in (band.format(v=name, n=60) for band in BANDS for name in ("ts", "__time__")):
        assert len(list(find_all(plan_query(compile_statement(statement.format(band)).query), Unnest))) == 1, band


def test_a_band_can_have_one_end_in_on_and_the_other_in_where():
    statement = "select a.n from log a join log b on b.ts > a.ts where date_diff('minute', a.ts, b.ts) < 5"
    assert len(list(find_all(plan_query(compile_statement(statement).query), Unnest))) == 1


def test_a_time_that_fails_in_a_row_with_no_partner_is_no_error(tmp_path):
    times = {"a": "2026-01-01T00:00:00Z", "b": "2026-01-01T01:04:00+01:00", "c": "2026-01-01T00:06:00Z"}
    source = lay_out(tmp_path, {"a": jsonl([*({"k": 1, "n": n, "t": t} for n, t in times.items()), {"t": "never"}])})
    own, other = (f"from_iso8601_timestamp({side}.t)" for side in "ab")
    on = f"a.k = b.k and {other} > {own} and {other} <= {own} + interval '5' minute"
    found = rows(source, f"select a.n || b.n as pair from log a join log b on {on} order by 1")
    assert found == [{"pair": "ab"}, {"pair": "bc"}]


def test_a_test_that_can_fail_waits_its_turn_and_leaves_a_join_its_keys(tmp_path):
    statement = "select count(*) as n from log a join log b on a.k = b.k and cast(a.v || b.v as bigint) > 11"
    source = lay_out(tmp_path, {"a": jsonl([{"k": 1, "v": "1"}, {"k": 1, "v": "2"}, {"v": "x"}])})
    assert rows(source, statement) == [{"n": 3}]
    on = next(find_all(compile_statement(statement).query, Join)).condition
    writer = ExpressionWriter(str)
    left, right = (
        ", ".join(f"range::VARCHAR AS {writer.name(each)}" for each in references(on) if each.scan == scan)
        for scan in {each.scan for each in references(on)}
    )
    sql = f"EXPLAIN FROM (SELECT {left} FROM range(99)) JOIN (SELECT {right} FROM range(99)) ON {writer.holds(on)}"
    with connect(threads=1) as connection:
        assert re.search("(?i)hash.join", connection.sql(sql).fetchall()[0][1])
