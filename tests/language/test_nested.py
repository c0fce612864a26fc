"""Uncast values as arrays, maps and objects: against a plain reading, in the report, and in what is read."""

import json
import random
from collections import Counter

import pytest
from helpers import jsonl, lay_out, seeds

import logscan
from logscan.common.tuning import Tuning

VALUES = ["a", "needle", 'say "needle"', "né/edle", "", 7, 1.5, True, None]


def random_events(dice):
    def element(depth):
        if dice.random() < 0.15:
            return dice.choice(VALUES)
        members = {name: dice.choice(VALUES) for name in dice.sample(["k", "v", "other"], dice.randrange(4))}
        return members | ({"sub": array(depth - 1)} if depth and dice.random() < 0.7 else {})

    def array(depth):
        return [element(depth) for _ in range(dice.randrange(4))] if dice.random() < 0.85 else dice.choice(VALUES)

    return [{"id": number, "xs": array(1)} for number in range(300)]


def elements(value):
    return value if isinstance(value, list) else []


def member(value, name):
    return value.get(name) if isinstance(value, dict) else None


def as_text(value):
    return value if value is None or isinstance(value, str) else json.dumps(value)


@pytest.mark.parametrize("seed", seeds(10, quick=1))
@pytest.mark.parametrize("tuning", [Tuning(), Tuning(is_optimised=False), Tuning(always_splits_aggregates=True)])
def test_answers_equal_a_plain_reading(tmp_path, seed, tuning):
    dice = random.Random(seed)
    events = random_events(dice)
    lines = [
        json.dumps(event, ensure_ascii=dice.random() < 0.5).replace("/", dice.choice(["/", r"\/"])) for event in events
    ]
    source = lay_out(tmp_path, {"a.jsonl": "\n".join(lines) + "\n"})

    def rows(statement):
        return [tuple(row.values()) for row in logscan.query(source, statement, tuning=tuning)]

    pairs = [(event, x) for event in events for x in elements(event["xs"])]
    inner = [(x, y) for _, x in pairs for y in elements(member(x, "sub"))]
    assert rows("select id, x.k, x.V from log, unnest(xs) t(x)") == [
        (str(event["id"]), as_text(member(x, "k")), as_text(member(x, "v"))) for event, x in pairs
    ]
    grouped = rows("select x.k, y.v, count(*) from log, unnest(xs) t(x), unnest(x.sub) u(y) group by 1, 2")
    assert {(k, v): n for k, v, n in grouped} == Counter(
        (as_text(member(x, "k")), as_text(member(y, "v"))) for x, y in inner
    )
    for wanted in ("needle", "né/edle", 'say "needle"'):
        ids = [(str(event["id"]),) for event, x in pairs if member(x, "v") == wanted and member(x, "k") is not None]
        test = f"x.v = '{wanted}' and x.k is not null"
        assert ids and rows(f"select id from log, unnest(xs) t(x) where {test}") == ids
        assert rows(f"select id from log where any_match(xs, x -> {test})") == list(dict.fromkeys(ids))
        assert rows(f"select id from log where cardinality(filter(xs, x -> {test})) >= 1") == list(dict.fromkeys(ids))


SIEVED = [
    "select x.k, count(*) from log, unnest(xs) t(x) where {} group by 1",
    "select x, count(*) from log, unnest(xs) t(x) where {} group by 1",
    "select n, count(*) from log, unnest(xs) with ordinality t(x, n) where {} group by 1",
    "select y.k, count(*) from log, unnest(xs, xs) t(x, y) where {} group by 1",
    "select y, count(*) from log, unnest(xs, array[1, 2, 3]) t(x, y) where {} group by 1",
    "select y.v, count(*) from log, unnest(xs) t(x), unnest(xs) u(y) where y.k = 'needle' and ({}) group by 1",
    "select x.k, count(*) from log left join unnest(xs) t(x) on true where {} group by 1",
    "select id, filter(xs, x -> {})",
    "select id, element_at(filter(xs, x -> {}), 1).k, cardinality(filter(xs, x -> x.k = 'né/edle'))",
    "select id, filter(xs, x -> {}), cardinality(filter(xs, x -> x.k is null))",
    "select id, filter(xs, x -> {}), xs[2]",
    "select id, any_match(xs, x -> {})",
    "select id where any_match(xs, x -> {})",
    "select id where not any_match(xs, x -> {})",
]
ELEMENT_TESTS = [
    "x.v = 'needle'",
    "lower(x.v) = 'né/edle' and x.k is not null",
    "upper(x.v) like '%NEEDLE%'",
    "x.v = 'needle' or x.k = 'true'",
    "x.v = 'needle' or id like '%10%'",
    "id like '%10%' and x.k is not null",
    "coalesce(x.v, id) = '10'",
    "x.sub[1].v in ('needle', '1.5')",
    "x.v <> 'needle'",
]


@pytest.mark.parametrize("seed", seeds(len(ELEMENT_TESTS) * 2, quick=2))
def test_leaving_out_elements_changes_no_answer(tmp_path, seed):
    dice = random.Random(seed)
    lines = [json.dumps(event, ensure_ascii=dice.random() < 0.5) for event in random_events(dice)]
    spelt = [line.replace("needle", dice.choice(["needle", r"n\u0065edle"])).replace("/", r"\/") for line in lines]
    source = lay_out(tmp_path, {"a.jsonl": "\n".join(spelt) + "\n"})
    for statement in (each.format(ELEMENT_TESTS[seed % len(ELEMENT_TESTS)]) for each in SIEVED):
        quick, plain = (
            sorted(map(str, logscan.query(source, statement, tuning=Tuning(is_optimised=is_optimised))))
            for is_optimised in (True, False)
        )
        assert quick == plain, statement


@pytest.mark.parametrize(
    "statement",
    [
        "select x.v, count(*) from log, unnest(xs) t(x) where lower(x.k) = 'needle' group by 1",
        "select filter(xs, x -> x.k = 'needle')[1].v",
        "select count(*) where any_match(xs, x -> x.k = 'needle' and x.v > 5)",
    ],
)
def test_a_literal_inside_an_element_spares_the_others(tmp_path, statement):
    source = lay_out(tmp_path, {"a.jsonl": jsonl([{"xs": []}])})
    assert any("elements(xs with 'needle'" in row["detail"] for row in logscan.explain(source, statement))


@pytest.mark.parametrize(
    ("statement", "counts", "note"),
    [
        ("select x from log, unnest(xs) t(x)", {"xs": 2}, "2 values of xs did not read as an array"),
        (
            "select xs[1], xs[2] where xs[1] is null or xs[2] is null",
            {"xs": 2},
            "2 values of xs did not read as an array",
        ),
        (
            "select x.k, x.v from log, unnest(xs) t(x)",
            {"xs": 2, "xs[]": 1},
            "1 value of xs[] did not read as an object",
        ),
        ("select filter(xs, x -> x.k = 'ab')", {"xs": 2, "(computed)": 1}, "2 values of xs did not read as an array"),
        ("select filter(xs, x -> x = 'ab')", {"xs": 2}, "2 values of xs did not read as an array"),
        ("select max(xs[1]), min(xs[1]) from log", {"xs": 2}, "2 values of xs did not read as an array"),
        (
            "select k from log, unnest(xs) t(k, v)",
            {"xs": 1, "xs[]": 1},
            "1 value of xs did not read as a map or an array",
        ),
        ("select max(xs)[1] from log", {"(computed)": 1}, "1 computed value did not read as an array"),
    ],
)
def test_a_value_of_another_shape_is_counted_once(tmp_path, statement, counts, note):
    events = [{"xs": [{"k": 1}, 5, None]}, {"xs": "text"}, {"xs": {"k": 1}}, {"xs": None}, {}]
    result = logscan.query(lay_out(tmp_path, {"a.jsonl": jsonl(events)}), statement)
    result.to_arrow()
    assert result.report.values_not_nested == counts
    assert any(each.startswith(note) for each in result.report.notes)


@pytest.mark.parametrize(
    "rest",
    [
        "cross join unnest(xs) t(x) where x.v = 'needle' and x.k = 'a'",
        "cross join unnest(xs) t(x) cross join unnest(x.sub) u(y) where lower(y.v) like '%needle%'",
        "cross join unnest(xs) t(k, v) where v = 'needle'",
        "where any_match(xs, x -> x.k = 'a' and x.v = 'needle')",
        "where any_match(xs, x -> any_match(x.sub, y -> y.v in ('needle', 'other')))",
        "where cardinality(filter(xs, x -> x.v = 'needle')) > 0",
        "where element_at(filter(xs, x -> x.k = 'a'), 1).v = 'needle'",
        "where contains(xs, 'needle')",
        "where contains(transform(xs, x -> x.v), 'needle')",
        "where xs[1].v = 'needle'",
        "where xs['v'] = 'needle'",
    ],
)
def test_a_literal_inside_an_element_gives_a_byte_filter(tmp_path, rest):
    source = lay_out(tmp_path, {"a.jsonl": jsonl([{"xs": []}])})
    stages = {row["stage"]: row["detail"] for row in logscan.explain(source, f"select count(*) from log {rest}")}
    assert "needle" in stages["byte filter"]


@pytest.mark.parametrize(
    ("rest", "notes"),
    [
        (
            "cross join unnest(rs) t(r) where r.anr = 'a'",
            ["Nothing in rs seems to have the member anr. Did you mean ARN?"],
        ),
        (
            """where any_match(rs, r -> r."arn" = 'a')""",
            ["Nothing in rs seems to have the member arn. Did you mean ARN?"],
        ),
        ("where rs[1].sub[1].nmae = 'a'", ["Nothing in rs.sub seems to have the member nmae. Did you mean name?"]),
        ("where rs[1].arn = 'a' or rs[1].types is null or tags['zzz'] = 'a' or rs[1].sub[1].gap is null", []),
        *(
            (rest, ["Nothing in rs seems to have the member key. Its elements have ARN, type, sub."])
            for rest in (
                "where any_match(rs, r -> r.key = 'a')",
                ", unnest(rs) t(key, type)",
                ", unnest(rs) where key = 'a'",
                "left join unnest(rs) t(r) on r.key = 'a'",
            )
        ),
        (", unnest(tags) t(keys, v)", []),
        (", unnest(rs) where arn = 'a' and id = 1", []),
    ],
)
def test_a_misspelt_member_gets_a_note(tmp_path, rest, notes):
    events = [
        {
            "rs": [{"ARN": "a", "type": "t", "types": None, "sub": [{"name": "n", "gap": None}]}],
            "id": 1,
            "tags": {"key": 1},
        }
    ]
    result = logscan.query(lay_out(tmp_path, {"a.jsonl": jsonl(events)}), f"select count(*) from log {rest}")
    result.to_arrow()
    assert result.report.notes == notes
