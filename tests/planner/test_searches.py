"""The kernel's search finds just what regular expressions and `like` do, which run with the planner's rules off."""

import ipaddress
import json
import random
import re

import pyarrow as pa
import pytest
from helpers import jsonl, lay_out, rows, seeds

import logscan
from logscan.common.tuning import Tuning
from logscan.engine import reader_plan
from logscan.engine.duckdb.database import connect
from logscan.language import compile_statement
from logscan.language.search import terms
from logscan.plan.expressions import Call, Field, Form
from logscan.plan.search import CASED, Search, can_seek
from logscan.plan.tree import find_all
from logscan.planner import plan_query
from logscan.scanner.searches import searched
from logscan.scanner.term_sets import ranges_of

WORDS = [
    "timeout",
    "imeout",
    "Time",
    "out",
    "ask",
    "null",
    "ul",
    "n",
    "5",
    "0",
    "10",
    "41",
    "u0041",
    "web",
    "é",
    "Ёж",
    "日本",
]
OTHERS = ["ASK", "aſ\u212a", "É", "ёЖ", "İ", "\ufffd", "\x1b[0;1;31;42;1m", "\x1b[1M", "\x00", "\x1f", "\n", "\t", "\f"]
JOINTS = [*"  ..--_/:,=%", "", "", ".0", "..", ". ", "[", "}", '"', "\\", "'", "?"]
AS_WRITTEN = {"threads": 1, "cache": False, "tuning": Tuning(is_optimised=False)}


def text(dice, words=(*WORDS, *WORDS, *OTHERS), joints=JOINTS, most=4):
    parts = [part for _ in range(dice.randint(1, most)) for part in (dice.choice(joints), dice.choice(words))]
    return "".join(parts[dice.random() < 0.8 :]) + dice.choice(joints) * (dice.random() < 0.2)


def escaped(dice, written):
    """The same JSON, with some letters, digits and marks spelt otherwise."""

    def respelt(found):
        if len(found[0]) > 1 or dice.random() < 0.9:
            return found[0]
        return "\\/" if found[0] == "/" else f"\\u{ord(found[0]):04x}"

    def in_string(found):
        return re.sub(r"\\u....|\\.|[a-z0-9./]", respelt, found[0])

    return re.sub(r'"(?:\\.|[^"\\])*"', in_string, written) if dice.random() < 0.3 else written


def json_object(dice, depth=2):
    def value():
        kinds = [None, 5, 10.0, 0.5, text(dice), text(dice), text(dice, most=1), [text(dice), text(dice)]]
        inner = json_object(dice, depth - 1) if depth and dice.random() < 0.25 else None
        return dice.choice([inner, json.loads(inner)]) if inner else dice.choice(kinds)

    event = {dice.choice(["a", "a", "b", text(dice, most=1)]): value() for _ in range(dice.randint(1, 3))}
    separators = dice.choice([(",", ":"), (", ", " : ")])
    return escaped(dice, json.dumps(event, ensure_ascii=dice.random() < 0.2, separators=separators))


def line(dice):
    if (kind := dice.random()) < 0.15:
        return text(dice).replace("\n", " ").encode()
    written = json_object(dice).encode()
    place = dice.randrange(len(written))
    return (
        written if kind < 0.85 else written[:place] + dice.choice([b"", b"\xc3", b"\xa9", b"}"]) + written[place + 1 :]
    )


def with_stars(dice, written, stars="*"):
    before, after, inside = (dice.choice(stars) * (dice.random() < share) for share in (0.2, 0.2, 0.2))
    for _ in range(dice.randint(1, 2) if inside else 0):
        place = dice.randrange(len(written) + 1)
        written = written[:place] + inside + written[place + dice.randrange(3) :]
    return before + written + after


def quoted(written):
    return '"' + re.sub(r'["\\]', r"\\\g<0>", written) + '"'


def bare(dice, stars):
    return with_stars(dice, text(dice, WORDS, [*"..-_/,[}", ".0", ""], most=2), stars)


def search_term(dice, key):
    kinds = [
        bare(dice, "**?"),
        bare(dice, "*"),
        quoted(text(dice, most=2)),
        "#" * ("=" not in key) + quoted(text(dice)),
    ]
    return key + dice.choice(kinds)


def splunk_term(dice, key):
    plain = bare(dice, "*").replace("[", "-").replace(",", "-")
    return key + dice.choice(
        [plain, plain, quoted(with_stars(dice, text(dice, most=2))), f"CASE({plain})", f"TERM({plain})"]
    )


def sql_test(dice, subject):
    written = text(dice, most=2).replace("'", "''")
    pattern = with_stars(dice, dice.choice([written, f"%{written}%"]), "%_")
    escape = f"'%{re.sub('[%_]', lambda found: '#' + found[0], written)}%' escape '#'"
    return subject + dice.choice(
        [f" like '{pattern}'", f" like {escape}", f" = '{written}'", f" in ('5', '{written}')"]
    )


def condition(dice, new_test):
    tests = [new_test() for _ in range(dice.choice([1, 1, 2, 5, 5, 12]))]
    either = " OR ".join(tests)
    pairs = " OR ".join(f"({test} AND {new_test()})" for test in tests)
    return dice.choice([either, either, f"NOT ({either})", pairs, " AND ".join(f"NOT {test}" for test in tests)])


def statement(dice):
    if (kind := dice.random()) < 0.55:
        key = dice.choice(["", "", "", "a:", "a:", "a="])
        return condition(dice, lambda: search_term(dice, key)) + " | select __offset__", "sls"
    if kind < 0.8:
        key, start = dice.choice([("", ""), ("", ""), ("a=", ""), ("", "* | eval _raw=a | search ")])
        return start + condition(dice, lambda: splunk_term(dice, key)) + " | table __offset__", "splunk"
    subject = dice.choice(["a", "lower(a)", "__line__"])
    return f"select __offset__, {(test := condition(dice, lambda: sql_test(dice, subject)))} as t" + dice.choice(
        ["", f" where {test}"]
    ), "sls"


@pytest.mark.parametrize("seed", seeds(12, quick=1))
def test_answers_are_equal_with_the_kernels_search_and_without(tmp_path, monkeypatch, seed):
    dice = random.Random(seed)
    log = b"{}\n" + b"\n".join(line(dice) for _ in range(700))
    source = lay_out(tmp_path, {dice.choice(["a.log", "a.log", "web=10/a.log"]): log})
    answers = {}
    for written, dialect in (statement(dice) for _ in range(50)):
        try:
            answers[written, dialect] = rows(source, written, dialect=dialect, format="json")
        except logscan.StatementError:
            continue
    monkeypatch.setattr(reader_plan, "byte_filter", lambda stages: ())
    for (written, dialect), found in answers.items():
        assert found == rows(source, written, dialect=dialect, format="json", **AS_WRITTEN), written
    assert sum(0 < len(found) < 690 for found in answers.values()) > 15


@pytest.mark.parametrize("count", [5, 300, 2500])
def test_long_lists_find_each_of_their_values(tmp_path, count):
    dice = random.Random(count)
    words = ["".join(dice.choices("abks01", k=dice.randint(2, 14))) for _ in range(2 * count)]
    source = lay_out(tmp_path, {"a": jsonl({"m": f"x {word.upper()} y", "w": word} for word in words)})
    listed = set(words[:count])
    expected = [{"w": word} for word in words if word in listed]
    assert rows(source, " or ".join(listed) + " | select w") == expected
    assert rows(source, f"select w where w in ({', '.join(map(repr, listed))})") == expected


@pytest.mark.parametrize(
    "written",
    [
        "{0} | select count(*)",
        "not ({0}) | select count(*)",
        "k:({0}) | select count(*)",
        "select count(*) where {1}",
        "* | where not ({1})",
    ],
)
@pytest.mark.parametrize("start", ["w", "w?"])
def test_a_plan_does_not_grow_with_a_list(written, start):
    def planned(count):
        words = [f"{start}{number}" for number in range(count)]
        lists = " or ".join(words), " or ".join(f"k like '%{word.replace('?', '_')}%'" for word in words)
        return plan_query(compile_statement(written.format(*lists)).query)

    assert len(list(find_all(planned(10), Call))) == len(list(find_all(planned(50), Call)))
    assert Form.WORDS not in {field.form for field in find_all(planned(1), Field)}


@pytest.mark.parametrize(
    ("dialect", "test", "statement", "enters_arrays"),
    [
        ("sls", "ip={}", "{} | select n", True),
        ("sls", "ip:{}", "{} | select n", True),
        ("sls", "contains('{}', ip)", "select n where {}", False),
        ("splunk", "ip={}", "{} | table n", False),
    ],
)
@pytest.mark.parametrize("count", [30, pytest.param(2100, marks=pytest.mark.slow)])
def test_a_list_of_subnets_is_one_test(tmp_path, dialect, test, statement, enters_arrays, count):
    dice = random.Random(count)
    addresses = [ipaddress.ip_address(dice.randbytes(dice.choice([4, 16]))) for _ in range(count + 60)]
    subnets = [ipaddress.ip_network((each, dice.randint(20, 32)), strict=False) for each in addresses[60:]]
    addresses = addresses[30:90] + [subnet.broadcast_address + step for subnet in subnets[:20] for step in (0, 1)]
    values = [dice.choice([str(each)] * 3 + [["none", str(each)]]) for each in addresses]
    source = lay_out(tmp_path, {"a": jsonl([*({"n": n, "ip": ip} for n, ip in enumerate(values)), {"n": -1}])})
    expected = [
        {"n": str(n)}
        for n, each in enumerate(addresses)
        if any(each in subnet for subnet in subnets) and (enters_arrays or isinstance(values[n], str))
    ]
    written = statement.format(" OR ".join(map(test.format, subnets)))
    assert rows(source, written, dialect=dialect) == expected
    if enters_arrays:
        negated = " ".join("not " + test.format(subnet) for subnet in subnets)
        assert len(rows(source, negated)) == len(values) + 1 - len(expected)
    if dialect == "sls":
        assert len(list(find_all(plan_query(compile_statement(written).query), Call))) < 30


def test_a_later_search_for_more_words_reads_nothing(tmp_path, own_home):
    source = lay_out(tmp_path / "logs", {"a": jsonl({"m": f"word{n % 100} step{n % 3}"} for n in range(3000))})
    for dialect, count in (("sls", "select count(*) as n"), ("splunk", "stats count as n")):
        assert rows(source, f"word77 | {count}", dialect=dialect) == [{"n": 30}]
        later = logscan.query(source, f"word77 step1 | {count}", dialect=dialect)
        assert (list(later), later.report.bytes_scanned) == ([{"n": 10}], 0)


def test_hits_that_are_too_many_to_keep_are_not_kept_in_part(tmp_path, own_home):
    source = lay_out(tmp_path / "logs", {"a": jsonl({"m": f"word step{n % 3}"} for n in range(3000))})
    for search, count in (("word", 3000), ("word", 3000), ("word step1", 1000)):
        assert rows(source, f"{search} | select count(*) as n", tuning=Tuning(kept_event_bytes=100)) == [{"n": count}]


def matching(texts, pattern):
    """The texts that the kernel finds a term in, if DuckDB finds its regular expression in the same."""
    with connect(threads=1) as connection:
        connection.register("texts", pa.table({"t": texts}))
        expected = connection.sql("SELECT regexp_matches(t, ?) FROM texts", params=[pattern.regex]).to_arrow_table()[0]
    found = searched(texts, Search.of([(pattern.term,)], ignores_case=True)).cast(pa.bool_())
    assert texts.filter(found) == texts.filter(expected.combine_chunks())
    return texts.filter(found).to_pylist()


@pytest.mark.parametrize("seed", seeds(10, quick=1))
def test_a_question_mark_stands_for_what_its_regular_expression_says(seed):
    dice, letters = random.Random(seed), "aaabk55..-=éЖ日😀"
    others = [*"  /\x00AÉж\u212a", "\x1b[0m"]
    texts = pa.array(["".join(dice.choices([*letters, *others], k=dice.randint(0, 12))) for _ in range(2000)])
    hits = []
    for written in ("".join(dice.choices(letters + "?????***", k=dice.randint(1, 5))) for _ in range(150)):
        for pattern in [terms.bare(written), *terms.all_tokens(written, wildcards=True)]:
            if "?" in pattern.term.gaps and can_seek(pattern.term, ignores_case=True):
                hits.append(len(matching(texts, pattern)))
    assert sum(map(bool, hits)) > 50


CHARACTERS = [chr(code) for code in range(1, 0x20000) if not 0xD800 <= code < 0xE000]


@pytest.mark.parametrize("word", ["x", "é"])
def test_the_same_characters_end_a_word(word):
    assert f"{word}日" in matching(pa.array([word + each for each in CHARACTERS]), terms.bare(word))


@pytest.mark.slow
def test_the_same_characters_fold_into_each_letter():
    characters = pa.array(CHARACTERS[:0xFFFF])
    for first, last in ranges_of("a-z" + CASED):
        for letter in map(chr, range(first, last + 1)):
            assert letter in matching(characters, terms.whole_value(letter, wildcards=False))
