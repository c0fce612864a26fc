import json
import random
import re
import sys

import pytest

import logscan
from logscan.common.tuning import Tuning
from tests.dask_cluster import DaskCluster
from tests.helpers import cli, jsonl, lay_out, rows, seeds, value, written

EVENTS = [
    {"n": 1, "ip": "10.0.0.1", "message": "GET https://Evil.example/a?b=*"},
    {"n": 2, "ip": "10.0.0.12", "message": "line\nmallory logged in"},
    {"n": 3, "ip": "110.0.0.1", "message": "ОШИБКА: a or b"},
    {"n": 4, "ip": "10.0.0.1.5", "message": "notmallory"},
]
TERMS = ["10.0.0.1", "https://evil.example/a?b=*", "Mallory", "ошибка", "a or c", "not*"]
FOUND = {"1": TERMS[:2], "2": ["Mallory"], "3": ["ошибка"]}
PIECES = [*'ab15 ..-/_"\\\t:éÉяЯ中kK\u212a\u017fsn', "10", "abc", "user", "0123456789abcdef0"]


@pytest.fixture
def logs(tmp_path):
    return lay_out(tmp_path / "logs", {"a.jsonl": jsonl(EVENTS)})


def found(source, statement="*", **options):
    return {str(row["n"]): row["__terms__"] for row in rows(source, statement, **options)}


def has(text, term):
    """The manual's rule, for the characters in PIECES."""
    text, term, letter = text.casefold(), term.casefold(), "[0-9a-zéя]"
    start = f"(?<!{letter})" if re.match(f"{letter}|-", term) else r"(?<!\d)" if re.match(r"\.\d", term) else ""
    start += r"(?<!\d\.)" if term[0].isdigit() else ""
    end = (f"(?!{letter})" if re.match(letter, term[-1]) else "") + (r"(?!\.\d)" if term[-1].isdigit() else "")
    return bool(re.search(start + re.escape(term) + end, text))


@pytest.mark.parametrize("seed", seeds(60, quick=6))
def test_terms_match_as_a_plain_reading_does(tmp_path, seed):
    chance = random.Random(seed)

    def text(most):
        return "".join(chance.choices(PIECES, k=chance.randint(1, most)))

    texts = [text(25) for _ in range(400)]
    pieces = (each[(at := chance.randrange(len(each))) : at + chance.randint(2, 24)] for each in texts[:60])
    terms = [each.strip() for each in pieces if re.search("[a-z0-9].*[^.]$" if seed % 2 else r"\S", each.strip())]
    terms = list({term.casefold(): term for term in terms}.values())
    if seed % 3:
        lines = [json.dumps({"text": each}, ensure_ascii=seed % 3 == 1) for each in texts]
    else:
        lines = texts = [f"said {each} end" for each in texts]
    source = lay_out(tmp_path / "logs", {"a.log": "\n".join(lines) + "\n"})
    expected = [matched for each in texts if (matched := [term for term in terms if has(each, term)])]
    logscan.ingest(source, tmp_path / "blocks", format="json" if seed % 3 else "text")
    for place, tuning in ((source, Tuning()), (source, Tuning(window_bytes=97)), (tmp_path / "blocks", Tuning())):
        options = {"format": "text"} if place == source and not seed % 3 else {}
        result = rows(place, "select __terms__ as t", terms=terms, tuning=tuning, cache=False, **options)
        assert [row["t"] for row in result] == expected


def test_every_dialect_and_command_sees_the_filtered_table(logs):
    assert found(logs, terms=TERMS) == found(logs, "select * from log", terms=TERMS, dialect="athena") == FOUND
    assert found(logs, "* | project n, __terms__", terms=TERMS, system_fields=True) == FOUND
    assert found(logs, "n>1 [search * | fields n]", terms=TERMS, dialect="splunk") == {"2": "Mallory", "3": "ошибка"}
    counts = rows(logs, "select t, count(*) as c from log, unnest(__terms__) u(t) group by 1", terms=TERMS[:1])
    assert counts == [{"t": "10.0.0.1", "c": 1}]
    assert rows(logs, "* | stats count by __terms__", terms=["mallory"], dialect="splunk")[0]["count"] == 1
    assert {row["events"] for row in logscan.fields(logs, terms=TERMS)} == {3}
    assert written(logs, "*", "raw", terms=["mallory"]) == jsonl(EVENTS[1:2])
    assert [row["__context__"] for row in rows(logs, "*", terms=["mallory"], before=1) if row.get("__context__")] == [
        True
    ]
    for dialect in ("sls", "splunk"):
        steps = logscan.explain(logs, "*", terms=TERMS, dialect=dialect, analyze=True)
        assert "any listed term, of 6" in [step["detail"] for step in steps]
    assert logscan.query(logs, "*", terms=TERMS).terms == []


def test_caches_indexes_and_folders_change_no_row(logs, tmp_path):
    for _ in range(3):
        for term, count in (("mallory", 1), ("message", 4), ("absent", 0)):
            assert value(logs, "select count(*) where n > 0", terms=[term]) == count
        assert value(logs, "select count(*) where n > 0") == 4
        logscan.build_index(logs, ["n"], full_text=True)
    folders = lay_out(tmp_path / "parts", {"host=web7/a.jsonl": jsonl(EVENTS), "host=db/a.jsonl": jsonl(EVENTS)})
    assert value(folders, "select count(*)", terms=["WEB7"]) == 4


def test_parquet_and_csv(logs, tmp_path):
    for format in ("parquet", "csv"):
        (path := tmp_path / f"a.{format}").write_bytes(written(logs, "select n, ip, message", format))
        assert found(path, terms=TERMS) == FOUND


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_is_read_as_it_was_saved(logs, tmp_path, encoding):
    lines = ["# logged", "####", "", *(f" {term}\t" for term in TERMS), "MALLORY", TERMS[0]]
    (path := tmp_path / "terms.txt").write_bytes("\r\n".join(lines).encode(encoding))
    assert found(logs, terms=path) == FOUND


def test_bad_lists_are_refused(logs, tmp_path):
    (empty := tmp_path / "empty").write_text("# none\n\n")
    (binary := tmp_path / "binary").write_bytes(b"a\n\xff\n")
    for terms, message in (
        ([], "no terms"),
        (empty, "no terms"),
        (binary, "Line 2"),
        (tmp_path / "absent", "Cannot read"),
        ([1], "must be a string"),
        (["a\nb"], "line break"),
        (["a" * 9000], "8,192"),
        (map(str, range(sys.maxsize)), "over 1,000,000"),
    ):
        with pytest.raises(logscan.UsageError, match=message):
            logscan.query(logs, "*", terms=terms)
    with pytest.raises(logscan.UsageError, match="reads no files"):
        logscan.connect().branch([]).query(logs, "*", terms=empty)


def test_the_command_needs_no_statement_and_the_ledger_has_no_term(logs, tmp_path):
    (path := tmp_path / "terms.txt").write_text("mallory\n")
    assert json.loads(cli("query", logs, "--terms", path).stdout)["__terms__"] == ["mallory"]
    jobs = rows(logs, "| rest /services/search/jobs", dialect="splunk")
    assert jobs
    assert "mallory" not in str(jobs)


@pytest.mark.slow
def test_a_long_list_with_one_prefix_on_a_cluster(tmp_path):
    prefix = "https://downloads.example/files/"
    objects = {f"{n}.jsonl": jsonl([{"n": n, "url": f"{prefix}{n * 10_000}"}]) for n in range(40)}
    source, terms = lay_out(tmp_path / "logs", objects), [f"{prefix}{n}" for n in range(300_000)]
    with DaskCluster(tmp_path, workers=2) as cluster:
        assert found(source, terms=terms, scheduler=cluster.address) == {str(n): [terms[n * 10_000]] for n in range(30)}


@pytest.mark.parametrize(
    "text",
    [
        '"ip"\n"10.0.0.1"\n"10.0.0.12"\n',
        "10.0.0.1  # bad, very\n10.0.0.12 #worse\n",
        "10.0.0.1\u200b\n\ufeff10.0.\u200d0.12\nошибок\n",
        "10[.]0[.]0[.]1\n10(.)0[dot]0.12 # bad\n",
        "'10.0.0.1',\n- 10.0.0.12\n",
        "1. `10.0.0.1` (C2)\n2. <10.0.0.12> - a scanner\n",
        "10.0.0.1#c2\n10.0.0.12.\n",
        "10.0.0.0/24\n",
        "10.0.0.1-10.0.0.12\n",
    ],
)
def test_a_saved_list_gives_the_clean_lists_events(logs, tmp_path, text):
    (path := tmp_path / "terms.txt").write_text(text)
    assert found(logs, terms=path) == {"1": ["10.0.0.1"], "2": ["10.0.0.12"]}


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.txt", "- mallory\n- eve\n"), ("a.txt", "mallory,\neve\n"), ("a.csv", "sep=;\nip\nmallory\n")],
)
def test_a_list_of_names_loses_its_marks(logs, tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    assert found(logs, terms=path) == {"2": ["mallory"]}


@pytest.mark.parametrize("line", ["10.0.0.1 scanner", "      5 10.0.0.1", "eve,mallory"])
def test_a_line_that_may_be_more_than_a_term_is_noted(logs, tmp_path, line):
    (path := tmp_path / "a.txt").write_text(f"logged\xa0in\n{line}\n")
    result = logscan.query(logs, "select n", terms=path)
    assert list(result) == [{"n": "2"}]
    assert [note.startswith("Line 2") and "one phrase" in note for note in result.report.notes] == [True]


def test_defanged_urls_and_phrases_with_commas(logs, tmp_path):
    (path := tmp_path / "terms.txt").write_text('hxxps[://]evil[.]example/a\nwell, then\n"a,b"\nlogged in # note\n')
    assert found(logs, terms=path) == {"1": ["https://evil.example/a"], "2": ["logged in"]}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "# owners\r\nuser,team\r\nmallory,red\r\n", "Line 2 .* several columns"),
        ("a.txt", "mallory\n\n10.0.0.1\talice\n", "Line 3 .* several columns"),
        ("a.txt", "eve;red\nmallory;blue\n", "cut -d';' -f1"),
        ("a.txt", "10.0.0.1, 10.0.0.2\n", "Line 1 .* several columns"),
        ("a.csv", "mallory\neve, red\n", "Line 2 .* several columns"),
        ("a.txt", '["10.0.0.1"]', "Line 1 .* JSON"),
        ("a.txt", "a\n10.0.0.0/8\n", "Line 2 .* subnet"),
        ("a.txt", "2001:db8::/32\n", "Line 1 .* IPv6 subnet"),
    ],
)
def test_a_list_that_would_miss_is_refused(logs, tmp_path, name, text, message):
    (path := tmp_path / name).write_bytes(text.encode())
    with pytest.raises(logscan.UsageError, match=message):
        logscan.query(logs, terms=path)


def test_several_lists_are_one(logs, tmp_path):
    (path := tmp_path / "terms.txt").write_text("mallory\n")
    done = cli("query", logs, "--terms", path, "--terms", "-", input="10.0.0.1\n")
    assert [json.loads(line)["n"] for line in done.stdout.splitlines()] == [1, 2]
    assert [row["n"] for row in logscan.query(logs, terms=[path, "10.0.0.1"])] == [1, 2]
    for arguments in (["-"], [logs, "--file", "-"]):
        assert "cannot be both" in cli("query", *arguments, "--terms", "-", input="a\n").stderr


@pytest.mark.parametrize("dialect", ["sls", "splunk"])
def test_summaries_go_by_term_and_a_stage_can_drop_the_terms(tmp_path, dialect):
    events = [{"time": 1_700_000_000, "message": text} for text in ("10.0.0.1 to 10.0.0.2", "10.0.0.2", "none")]
    logs = lay_out(tmp_path / "logs", {"a.jsonl": jsonl(events)})
    options, counts = {"terms": ["10.0.0.1", "10.0.0.2"], "dialect": dialect}, {"10.0.0.1": 1, "10.0.0.2": 2}
    assert {row["value"]: row["count"] for row in logscan.histogram(logs, by="__terms__", **options)} == counts
    assert {row["pattern"]: row["count"] for row in logscan.patterns(logs, field="__terms__", **options)} == counts
    dropped = rows(logs, "* | project-away __terms__" if dialect == "sls" else "* | fields - __terms__", **options)
    assert ["__terms__" in row for row in dropped] == [False, False]
