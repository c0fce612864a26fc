"""foreach over fields whose names come from the data."""

import io

import pytest
from helpers import cli, jsonl, lay_out

import logscan

DOUBLED = "* | foreach in_* [eval <<FIELD>>=<<FIELD>>*2] | table in_*"
ODD_NAMES = ["in_*", "in_{k}", 'in_" | eval z=1', "in_'+1+'", "in_a-b", "in_`m`", "in_\\", "in_<<FIELD>>", "in_ǂ0ǂ"]


def logs_of(folder, *events):
    return lay_out(folder, {"a.jsonl": jsonl(events)})


def search(source, text, **options):
    return logscan.query(source, text, dialect="splunk", **options)


def test_names_from_the_data_are_never_syntax(tmp_path):
    logs = logs_of(tmp_path, {"k": "v"} | dict.fromkeys(ODD_NAMES, 3))
    assert list(search(logs, DOUBLED)) == [dict.fromkeys(ODD_NAMES, 6)]
    named = """* | foreach in_* [eval n<<MATCHSTR>>="<<FIELD>>".'<<FIELD>>'] | table n*"""
    assert list(search(logs, named)) == [{f"n{name[3:]}": f"{name}3" for name in ODD_NAMES}]


@pytest.mark.parametrize(
    ("template", "reason"), [("fields - <<FIELD>>", "would be a wildcard"), ('regex "<<FIELD>>"', "not a pattern")]
)
def test_a_name_is_refused_where_it_would_be_a_pattern(tmp_path, template, reason):
    with pytest.raises(logscan.LogscanError, match=reason):
        list(search(logs_of(tmp_path, {"in_*": 1, "in_x": 2}), f"* | foreach in* [{template}]"))


def test_the_pass_for_names_is_counted(tmp_path):
    logs = logs_of(tmp_path, {"in_x": 1}, {"in_y": 2})
    twice = 2 * (logs / "a.jsonl").stat().st_size
    assert logscan.estimate(logs, DOUBLED, dialect="splunk", cache=False).bytes_scanned == twice
    assert search(logs, DOUBLED, cache=False).report.bytes_scanned == twice


def test_the_result_has_the_columns_that_were_found(tmp_path):
    logs = logs_of(tmp_path, {"in_x": 1}, {"in_y": 2})
    search(logs, DOUBLED).write(written := io.BytesIO(), "csv")
    assert written.getvalue().split() == [b"in_x,in_y", b"2,", b",4"]
    assert search(logs, DOUBLED).to_arrow().to_pydict() == {"in_x": [2, None], "in_y": [None, 4]}


def test_too_many_fields_are_refused(tmp_path):
    with pytest.raises(logscan.LogscanError, match="at most 256"):
        list(search(logs_of(tmp_path, {f"in_{n}": n for n in range(257)}), DOUBLED))


def test_it_cannot_be_followed(tmp_path):
    with pytest.raises(logscan.LogscanError, match="--follow cannot run foreach"):
        search(logs_of(tmp_path, {"in_x": 1}), DOUBLED, follow=True)


@pytest.mark.parametrize("statement", [DOUBLED, "[search in_x=1 | fields in_x]"])
def test_a_pipe_cannot_be_read_twice(statement):
    done = cli("query", "-", statement, "--dialect", "splunk", input='{"in_x": 1}\n')
    assert done.returncode
    assert "A pipe can be read only once" in done.stderr


def test_a_pipe_can_be_searched_for_other_rows():
    statement = "[| makeresults | eval in_x=1] | table in_x"
    assert cli("query", "-", statement, "--dialect", "splunk", input='{"in_x": 1}\n').stdout == '{"in_x":"1"}\n'
