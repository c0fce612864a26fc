"""A layout's regex finds the groups that RE2 finds, in time that is linear in the line."""

import json
import random

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from helpers import lay_out, rows, seeds

import logscan

ATOMS = [
    *"aabbc  k1:é",
    *r". . \d \w \s \S \W [ab] [^a] [^\s:] [a-cé] [[:alpha:]] []a] \x{e9} \141 \. \Qa.\E".split(),
    *"😀 [^😀] (?i:k) (?i:É)".split(),
    *(r"\pL", r"\P{Ll}", "(?s:.)", "(?i)", "(?U)", "ab", "a{,2}", "a{01}", "\ufffd"),
]
ASSERTIONS = ["^", "$", r"\b", r"\A", r"\z"]
REPEATS = ["", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}", "{2,}", "{0,2}?", "{0}"]
CHARACTERS = [*(each.encode() for each in "aaabbbc  kKA1:.é😀ÉK\t"), b"\xff", b"\xe2\x82"]


def random_pattern(rng, names, depth=0):
    """A repeated group always takes a character: RE2's own engines disagree on what an empty repeat captures."""
    terms = []
    for _ in range(rng.randint(1, 4)):
        if rng.random() < 0.08:
            terms.append(rng.choice(ASSERTIONS))
        elif depth < 3 and rng.random() < 0.35:
            opener = f"(?P<g{next(names)}>" if rng.random() < 0.7 else "(?:"
            inside = "|".join(random_pattern(rng, names, depth + 1) for _ in range(rng.choice([1, 1, 2, 3])))
            repeat = rng.choice(REPEATS)
            terms.append(f"{opener}(?:{inside}){rng.choice('ab.') if repeat.strip('?') else ''}){repeat}")
        else:
            atom = rng.choice(ATOMS)
            terms.append(atom if atom in ("(?i)", "(?U)") else atom + rng.choice(REPEATS))
    return "".join(terms)


def groups_found(folder, pattern, lines):
    """Each line's groups, by way of a layout. A line that does not match has none."""
    lay_out(
        folder,
        {
            "a.log": b"\n".join(lines),
            "mine.toml": f"extends = 'text'\nregex = {json.dumps(pattern, ensure_ascii=False)}",
        },
    )
    events = rows(folder / "a.log", "*", format=folder / "mine.toml", cache=False)
    return [{name: text for name, text in event.items() if text and name != "message"} for event in events]


def groups_by_re2(pattern, lines):
    texts = pa.array([line.decode(errors="replace") for line in lines])
    found = pc.extract_regex(texts, pattern).to_pylist()
    return [{name: text for name, text in (groups or {}).items() if text} for groups in found]


@pytest.mark.parametrize("seed", seeds(20, quick=1))
def test_groups_are_those_of_re2(tmp_path, seed):
    rng = random.Random(seed)
    for _ in range(25):
        pattern = f"(?P<whole>{random_pattern(rng, iter(range(1000)))})"
        lines = [b"".join(rng.choices(CHARACTERS, k=rng.choice([2, 5, 12, 40, 300]))) for _ in range(60)]
        lines = [line for line in lines if line.strip()]
        assert groups_found(tmp_path, pattern, lines) == groups_by_re2(pattern, lines), pattern


@pytest.mark.parametrize("seed", seeds(20, quick=1))
def test_lines_that_start_alike_keep_their_own_groups(tmp_path, seed):
    rng = random.Random(seed)
    for _ in range(25):
        pattern = f"^(?P<whole>{random_pattern(rng, iter(range(1000)))})"
        starts = [b"".join(rng.choices([b"a", b"b", b"1", b":", b" "], k=rng.randint(2, 9))) for _ in range(8)]
        lines = [
            rng.choice(starts).replace(b"1", rng.choice([b"1", b"2"])) + b"".join(rng.choices(CHARACTERS, k=size))
            for size in rng.choices([0, 1, 12], k=100)
        ]
        lines = [line for line in lines if line.strip()]
        assert groups_found(tmp_path, pattern, lines) == groups_by_re2(pattern, lines), pattern


@pytest.mark.parametrize(
    "pattern",
    [
        r"^(?P<x>(?:a+)+)(?P<y>b)",
        r"^(?P<x>(?:a|aa)*)(?P<y>b)",
        r"(?P<x>.*)a.*a.*a.*(?P<y>b)",
        r"(?P<x>\w+)(?P<y>:|b$)",
        r"^(?P<x>(?:a*)*)(?P<y>b)",
        r"^(?P<x>(?:a?c?)+?)(?P<y>b)",
    ],
)
def test_patterns_that_would_take_a_backtracker_for_ever(tmp_path, pattern):
    lines = [b"a" * 100_000, b"a" * 100_000 + b"b", b"a" * 100_000 + b" aaaab"]
    assert groups_found(tmp_path, pattern, lines) == groups_by_re2(pattern, lines)


def test_a_byte_cannot_be_matched_alone(tmp_path):
    with pytest.raises(logscan.UsageError, match="cut a character"):
        groups_found(tmp_path, r"(?P<x>\C)", [b"a"])
