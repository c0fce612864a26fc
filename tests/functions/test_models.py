"""Functions whose SQL or C++ is long, against short statements of them in Python, on seeded values."""

import hashlib
import random
import re
from decimal import ROUND_HALF_UP, Decimal

import pytest
import xxhash
from helpers import jsonl, lay_out, rows, seeds


def test_digests_at_every_length(tmp_path):
    texts = ["".join(random.Random(size).choices("abcxyz", k=size)) + "é" * (size % 2) for size in range(300)]
    source = lay_out(tmp_path, {"a": jsonl({"t": text} for text in texts)})
    assert rows(source, "select sha512(t) as s, xxhash64(to_utf8(t)) as x") == [
        {"s": hashlib.sha512(text.encode()).digest(), "x": xxhash.xxh64_digest(text.encode())} for text in texts
    ]


def sets_of(a, b):
    longer, shorter = (b, a) if len(a) < len(b) else (a, b)
    is_open = a and b and None in a + b
    return {
        "u": list(dict.fromkeys(a + b)),
        "e": [each for each in dict.fromkeys(a) if each not in b],
        "i": [each for each in dict.fromkeys(longer) if each in shorter],
        "o": bool(set(a) & set(b) - {None}) or (None if is_open else False),
    }


@pytest.mark.parametrize("seed", seeds(4, quick=1))
def test_set_functions(tmp_path, seed):
    dice = random.Random(seed)
    pairs = [[dice.choices([None, 1, 2, 3, 4, 5], k=dice.randrange(6)) for _ in "ab"] for _ in range(3000)]
    source = lay_out(tmp_path, {"a": jsonl({"a": a, "b": b} for a, b in pairs)})
    statement = """select array_union(a, b) as u, array_except(a, b) as e, array_intersect(a, b) as i,
        arrays_overlap(a, b) as o from (select cast(a as array(bigint)) as a, cast(b as array(bigint)) as b from log)"""
    assert rows(source, statement) == [sets_of(*pair) for pair in pairs]


@pytest.mark.parametrize("seed", seeds(4, quick=1))
def test_format_rounds_the_shortest_spelling_half_up(tmp_path, seed):
    dice = random.Random(seed)
    numbers = [float(f"{dice.randint(-9999, 9999) or 1}e{dice.randint(-12, 20)}") for _ in range(500)]
    source = lay_out(tmp_path, {"a": jsonl({"x": number} for number in numbers)})
    for number, row in zip(numbers, rows(source, "select format('%,.2f %.1e', x, x) as t"), strict=True):
        exact = Decimal(repr(number))
        fixed, short = (exact.quantize(Decimal(1).scaleb(place), ROUND_HALF_UP) for place in (-2, exact.adjusted() - 1))
        assert row["t"] == f"{fixed:,f} {float(short):.1e}"


@pytest.mark.parametrize("pattern", ["a+", r"\bb", "^a|b$", "é.?", "a*"])
def test_regexp_position(tmp_path, pattern):
    dice = random.Random(pattern)
    events = [
        {"t": "".join(dice.choices("ab é", k=dice.randrange(9))), "s": dice.randint(1, 4), "n": dice.randint(1, 3)}
        for _ in range(300)
    ]

    def position(t, s, n):
        starts = [match.start() + 1 for match in re.compile(pattern, re.ASCII).finditer(t, s - 1)]
        return starts[n - 1] if s <= len(t) and n <= len(starts) else -1

    found = rows(lay_out(tmp_path, {"a": jsonl(events)}), f"select regexp_position(t, '{pattern}', s, n) as p")
    assert [row["p"] for row in found] == [position(**event) for event in events]


def test_multimap_agg_of_many_keys(tmp_path):
    keys = random.Random(0).choices(range(600), k=2000)
    source = lay_out(tmp_path, {"a": jsonl({"k": key, "v": place} for place, key in enumerate(keys))})
    expected = {}
    for place, key in enumerate(keys):
        expected.setdefault(str(key), []).append(str(place))
    assert rows(source, "select multimap_agg(k, v) as m") == [{"m": expected}]
