"""A join that can match nothing, or less than it seems to, says why."""

import pytest
from helpers import jsonl, lay_out

import logscan

JOIN = "select l.ip from log l join bad b on l.{} = b.{}"


@pytest.fixture
def notes(tmp_path):
    log = lay_out(tmp_path / "logs", {"a.jsonl": jsonl([{"ts": "2026-01-05T03:00:00Z", "ip": "10.0.0.1"}])})

    def asked(name, content, statement, **options):
        """The notes, which are the same when the columns come from the cache."""
        table = lay_out(tmp_path, {name: content}) / name
        first, second = (logscan.query(log, statement, tables={"bad": table}, **options).report for _ in range(2))
        assert first.notes == second.notes
        return first.notes

    return asked


@pytest.mark.parametrize(
    ("dialect", "statement"),
    [
        ("sls", JOIN.format("ip", "ip")),
        ("sls", "select ip where ip not in (select ip from bad)"),
        ("splunk", "[| inputlookup bad | fields ip]"),
    ],
)
def test_a_column_that_only_the_log_has(notes, dialect, statement):
    assert notes("bad.csv", "src_ip,why\n10.0.0.1,x\n", statement, dialect=dialect) == [
        "No row of bad seems to have the field ip. It has src_ip, why."
    ]
    assert notes("good.csv", "ip,why\n10.0.0.1,x\n", statement, dialect=dialect) == []


def test_a_column_that_only_the_table_has(notes):
    (note,) = notes("bad.csv", "src_ip\n10.0.0.1\n", JOIN.format("src_ip", "src_ip"))
    assert note.startswith("No event seems to have the field src_ip.")


def test_a_list_that_is_no_table(notes):
    (note,) = notes("bad.txt", "ip\n10.0.0.1\n", JOIN.format("ip", "ip"))
    assert "ends in .csv" in note


def test_a_table_in_another_encoding(notes):
    (note,) = notes("bad.csv", "user,team\nJosé,red\n".encode("cp1252"), JOIN.format("ip", "user"))
    assert "not UTF-8" in note


def test_a_json_lookup_that_the_range_cuts(notes):
    statement, dated = JOIN.format("ip", "ip"), jsonl([{"ip": "10.0.0.1", "created": "2020-01-01T00:00:00Z"}])
    (note,) = notes("dated.json", dated, statement, start="2026-01-01", cache=False)
    assert "whose created is in the time range" in note
    assert notes("dated.json", dated, statement) == []
    assert notes("plain.json", jsonl([{"ip": "10.0.0.1"}]), statement, start="2026-01-01") == []


def test_a_source_in_another_encoding(tmp_path):
    source = lay_out(tmp_path, {"a.csv": "user,team\nann,Müller\n".encode("cp1252")})
    assert any("not UTF-8" in note for note in logscan.query(source, "team=Müller").report.notes)
    report = logscan.query(source, "team=Müller", encoding="cp1252").report
    assert (report.rows_returned, report.notes) == (1, [])
