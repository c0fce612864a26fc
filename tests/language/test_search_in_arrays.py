"""Searches, field lists, notes and JSON paths that reach into arrays."""

import json
import random
import shutil

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import TESTS, jsonl, lay_out, rows, seeds, value

import logscan
from logscan.scanner import sealed

pytestmark = pytest.mark.usefixtures("own_home")

EVENTS = [
    {"id": 0, "resources": [{"ARN": "one", "n": 5}, {"ARN": "two", "n": 50}], "ports": [80, 8080]},
    {"id": 1, "resources": [{"ARN": "café au lait"}], "who": {"groups": ["dev", "ops"]}, "ports": [443]},
    {"id": 2, "rules": [{"matches": [{"ruleId": "a"}]}, {"matches": [{"ruleId": "b"}, {"ruleId": "b"}]}]},
]
SCALARS = ["red", "red fox", "fox", "café", "a\nfox", "10.1.2.3", "", "x\x1f,red", "[7]", 7, 15, 443, True, None]
NAMES = ["a", "b", "a.a", "a.b", "b.a", "a.b.a"]


def words(value):
    return str(value).replace("\n", " ").replace(",", " ").split()


def number(value):
    return value if type(value) is int else float("nan")


TERMS = {
    ":*": lambda value: True,
    ":fox": lambda value: "fox" in words(value),
    ":café": lambda value: "café" in words(value),
    ":fo*": lambda value: "fox" in words(value),
    ':#"red fox"': lambda value: value == "red fox",
    ':""': lambda value: value == "",
    "=red": lambda value: value == "red",
    "=7": lambda value: number(value) == 7,
    ">100": lambda value: number(value) > 100,
    " in (7 443)": lambda value: 7 < number(value) < 443,
    "=10.0.0.0/8": lambda value: value == "10.1.2.3",
}


def random_value(dice, depth):
    kind = dice.choice("ssoaa" if depth else "s")
    if kind == "s":
        return dice.choice(SCALARS)
    if kind == "o":
        return {key: random_value(dice, depth - 1) for key in dice.sample("ab", dice.randint(1, 2))}
    return [random_value(dice, depth - 1) for _ in range(dice.randint(1, 3))]


def reached(value, parts):
    if isinstance(value, list):
        return [found for element in value for found in reached(element, parts)]
    if not parts:
        return [value]
    return reached(value[parts[0]], parts[1:]) if isinstance(value, dict) and parts[0] in value else []


def ids(source, search, **options):
    return [int(row["id"]) for row in rows(source, f"{search} | select id", **options)]


@pytest.fixture
def logs(tmp_path):
    return lay_out(tmp_path / "logs", {"a.jsonl": jsonl(EVENTS)})


@pytest.mark.parametrize("seed", seeds(6, quick=0))
def test_a_term_holds_of_any_element_however_the_events_are_read(tmp_path, seed):
    dice = random.Random(seed)
    events = [{"id": n, "a": random_value(dice, 4), "b": random_value(dice, 1)} for n in range(90)]
    objects = {f"{n:02}.jsonl": jsonl(events[n : n + 6]) for n in range(0, len(events), 6)}
    plain, by_fields, by_text = (lay_out(tmp_path / name, objects) for name in ("plain", "fields", "text"))
    logscan.build_index(by_fields, ["id", *dice.sample(NAMES, dice.choice([2, len(NAMES)]))])
    logscan.build_index(by_text, "", full_text=True)
    logscan.ingest(plain, tmp_path / "blocks")
    for _ in range(10):
        name, term, negation = dice.choice(NAMES), dice.choice(list(TERMS)), dice.choice(["", "", "not "])
        search = f"{negation}{name}{term}"
        found = ids(plain, search, cache=False)
        for event in events:
            values = reached(event, name.split("."))
            holds = any(TERMS[term](value) for value in values if value is not None and not isinstance(value, dict))
            is_plain = not any(isinstance(value, dict) for value in values)
            if term == ":*":
                holds, is_plain = any(value is not None for value in values), not values
            if holds or is_plain:  # An object is tested as its text, which this reading leaves alone.
                assert (event["id"] in found) == (holds != bool(negation)), (search, event)
        for source in (plain, plain, plain, by_fields, by_text):
            assert ids(source, search) == found, (search, source)
        assert sorted(ids(tmp_path / "blocks", search)) == found, search


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        ("RESOURCES.arn:two", [0]),
        ('resources.ARN:"one two"', []),
        ("resources.ARN:(one two)", [0]),
        ("resources.ARN!=one", [1, 2]),
        ("resources.n in [10 20]", []),
        ("resources:ARN", [0, 1]),
        ("ports:443", [1]),
        ("ports in [400 500]", [1]),
        ('who.groups:"ops dev"', [1]),
        ('who.groups:#"dev ops"', []),
        ("rules.matches.ruleId=b", [2]),
    ],
)
def test_terms_on_json_and_on_parquet(logs, tmp_path, search, expected):
    pq.write_table(pa.Table.from_struct_array(pa.array(EVENTS)), tmp_path / "a.parquet")
    assert ids(logs, search) == ids(tmp_path / "a.parquet", search) == expected


def test_names_in_an_element_follow_the_rules_for_fields(tmp_path):
    lines = [
        '{"id":0,"a":[{"b.c":"x"}]}',
        '{"id":1,"a":[{"b":{"c":"y","c":"x"}}]}',
        '{"id":2,"a":[{"b":{"C":"x","c":"y"}}]}',
        '{"id":3,"a.b":[[{"C":"x"}]]}',
        '{"id":4,"a":"[{\\"b\\":{\\"c\\":\\"x\\"}}]"}',
        '{"id":5,"a":' + "[" * 100_000 + '{"b.c":"x"}' + "]" * 100_000 + "}",
    ]
    assert ids(lay_out(tmp_path, {"a.log": "\n".join(lines).encode()}), "a.b.c=x") == [0, 3, 4, 5]


def test_a_literal_inside_an_element_gives_a_byte_filter(logs):
    stages = {row["stage"]: row["detail"] for row in logscan.explain(logs, "resources.ARN:two")}
    assert "'two'" in stages["byte filter"]


def test_an_index_answers_for_elements(logs):
    assert "No event has" not in str(logscan.build_index(logs, "id,resources.ARN,ports").report.notes)
    for search, expected in [("resources.arn:café", "1"), ("ports>8000", "0")]:
        result = logscan.query(logs, f"{search} | select id", cache=False)
        assert (list(result), result.report.mode, result.report.notes) == ([{"id": expected}], "index", [])


def test_an_index_that_knows_no_arrays_serves_where_it_is_sure_and_is_built_anew(logs, own_home):
    logscan.build_index(logs, "id,resources.ARN,ports")
    (path,) = own_home.glob("indexes/*/*.manifest")
    manifest = sealed.unsealed(path.read_bytes(), 1, dict)
    del manifest["objects"][0][-1][-1]  # The last of the object's traits.
    path.write_bytes(sealed.sealed(manifest, 1))
    for search, is_sure in [("id:1", True), ("ports=443", False), ("resources.ARN:lait", False)]:
        result = logscan.query(logs, f"{search} | select id", cache=False)
        assert list(result) == [{"id": "1"}]
        assert (not result.report.bytes_scanned) == is_sure == ("index build" not in str(result.report.notes))
    assert next(iter(logscan.build_index(logs)))["objects_indexed"] == 1


def test_fields_lists_the_paths_in_arrays_and_counts_events(logs):
    result = logscan.fields(logs)
    listed = {row["field"]: (row["events"], row["samples"]) for row in result}
    assert listed["resources.ARN"] == (2, ["one", "two", "café au lait"])
    assert listed["rules.matches.ruleId"] == (1, ["a", "b"])
    assert "These are arrays of objects: resources, rules, rules.matches." in result.report.notes[-1]


@pytest.mark.parametrize(
    ("statement", "dialect", "note"),
    [
        ("select resources.ARN", None, "resources.ARN is inside the array resources, so it is NULL as one value. Use"),
        ("select id where resources.arn = 'one'", None, "any_match(resources, e -> e.arn = …)"),
        ("resources.ARN:one | select resources.ARN", None, "unnest(resources)"),
        ("resource.ARN:one", None, "Did you mean resources.ARN"),
        ("rules.matches.ruleId=a", "splunk", "its name is rules{}.matches{}.ruleId"),
    ],
)
def test_a_note_says_what_to_write(logs, statement, dialect, note):
    for _ in range(3):  # The last is from the cache.
        result = logscan.query(logs, statement, dialect=dialect)
        list(result)
        assert note in " ".join(result.report.notes)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("$.a[*].b", '[1.50,"x",null,[2]]'),
        ("$.a[*].b[*]", "[2]"),
        ("$.a[*].z", "[]"),
        ("$.o.*", '[1,{"k":2}]'),
        ("o[*].k", "[2]"),
        ('$["*"]', "3"),
        ("$.z[*]", None),
        ("$.broken[*]", None),
    ],
)
def test_a_json_path_with_a_wildcard_gives_all_matches(logs, path, expected):
    document = '{"a":[{"b":1.50},{"b":"x"},7,{"b":null},{},{"b":[2]}],"o":{"p":1,"q":{"k":2}},"*":3,"broken":[1 2]}'
    found = value(logs, f"select json_format(json_extract('{document}', '{path}'))  limit 1")
    assert found == expected
    if expected != "3":
        assert value(logs, f"select json_size('{document}', '{path}') limit 1") == (found and len(json.loads(found)))


def test_wildcards_in_spl_and_where_one_value_is_needed(logs):
    expanded = rows(logs, "id=2 | expand-values -path='$[*].matches[*].ruleId' rules as rule | project rule")
    assert [row["rule"] for row in expanded] == ["a", "b", "b"]
    for statement in ("select json_extract_scalar(rules, '$[*]')", "* | parse-json -path='$[*]' rules"):
        with pytest.raises(logscan.StatementError, match="gives an array of all its matches"):
            rows(logs, statement)


@pytest.mark.parametrize(
    ("search", "expected"),
    [("s[*].e:yes", [1, 2]), ("s[].e:yes", [1, 2, 3]), ("s[*].e=own", [3]), ("s[].n>4", [1]), ("not s[].n:*", [2, 3])],
)
def test_a_search_may_mark_its_arrays(tmp_path, search, expected):
    events = [{"s": [{"e": "yes", "n": 5}]}, {"s": {"e": "yes"}}, {"s[*].e": "own", "s": {"e": "yes"}}]
    lay_out(tmp_path, {"a.jsonl": jsonl({"id": n, **event} for n, event in enumerate(events, 1))})
    result = logscan.query(tmp_path, f"{search} | select id")
    assert ([int(row["id"]) for row in result], result.report.notes) == (expected, [])


@pytest.mark.parametrize("before", [0, 5000])
def test_a_note_says_that_only_some_events_have_a_path_inside_an_array(tmp_path, before):
    events = [{"id": 1, "Statement": [{"Effect": "Allow"}]}, {"id": 2, "Statement": {"Effect": "Allow"}}]
    plain = [{"Statement": {"Effect": "Deny", "Action": ["a"]}, "text": "x" * 100}]
    logs = lay_out(tmp_path, {"a.jsonl": jsonl(plain * before + events + plain)})
    for _ in range(3):  # The last is from the cache.
        result = logscan.query(logs, "select id where statement.effect = 'Allow'")
        assert list(result) == [{"id": "2"}]
        assert "In some events, statement.effect is inside" in str(result.report.notes)
    for statement in ("statement.effect:Allow | select id", "select count(statement.action)"):
        result = logscan.query(logs, statement)
        assert list(result)
        assert "inside" not in str(result.report.notes)


@pytest.mark.parametrize(("sample", "knows_arrays"), [("before-arrays", False), ("with-arrays", True)])
def test_the_stored_indexes_give_the_right_rows(own_home, monkeypatch, sample, knows_arrays):
    """Each was built over EVENTS, for id, resources.ARN, ports and the full text, in a store in memory."""
    fsspec.filesystem("memory").pipe_file("/arrays/a.jsonl", jsonl(EVENTS))
    monkeypatch.setattr("logscan.storage.generic._stamp", lambda info: "v1")
    monkeypatch.setattr("logscan.catalog.sidecar.latest_time", lambda log_object: 1_800_000_000)
    shutil.copytree(TESTS / "stored/v1" / f"indexes-{sample}", own_home / "indexes")
    for search, expected in [("id:1", 1), ("resources.ARN:two", 0), ("ports=443", 1), ("ports>8000", 0)]:
        result = logscan.query("memory://arrays", f"{search} | select id", cache=False)
        assert list(result) == [{"id": str(expected)}]
        assert (not result.report.bytes_scanned) == (knows_arrays or search == "id:1"), search
    assert ids("memory://arrays", "not resources.ARN:*") == [2]
