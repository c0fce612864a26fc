import bz2
import gzip
import json
import lzma
import os
import random
import re

import generators
import lz4.frame
import pytest
from case_files import text_cases
from helpers import SHARED_LOGS, cli, jsonl, lay_out, needs_shared_logs, rows, value, written

import logscan
from logscan.common.tuning import Tuning
from logscan.engine import reader_plan
from logscan.scanner.formats import FORMATS

TABLE = "Host,Status,Note\na,500,café\nb,200,x y\n"
SAMPLES = {
    "a.csv": TABLE,
    "table": TABLE,
    "a.jsonl": '{"Host":"a","Status":500,"Note":"café"}\n{"Host":"b","Status":200,"Note":"x y"}\n',
    "a.log": 'Host=a Status=500 Note=café\nHost=b Status=200 Note="x y"\n',
}
EXPECTED = [{"Host": "a", "Status": "500", "Note": "café"}, {"Host": "b", "Status": "200", "Note": "x y"}]
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "bzip2": lambda text: bz2.compress(text.encode()[:9]) + bz2.compress(text.encode()[9:]),
    "xz": lambda text: lzma.compress(text.encode()),
    "lz4": lambda text: lz4.frame.compress(text.encode()[:9]) + lz4.frame.compress(text.encode()[9:]),
}


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("saved", SAVED)
def test_however_it_was_saved(tmp_path, name, saved):
    assert rows(lay_out(tmp_path, {name: SAVED[saved](SAMPLES[name])}), "select Host, Status, Note") == EXPECTED


@pytest.mark.parametrize("name", ["a.csv", "table"])
@pytest.mark.parametrize(
    "text",
    [
        TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", ", "),
        TABLE.replace(",", " , "),
        TABLE.replace(",", " ,"),
        TABLE.upper().partition("\n")[0] + TABLE[16:],
        "sep=;\n" + TABLE.replace(",", ";"),
        "Export of 2026-01-02\n\n" + TABLE,
        "Exported on Jan 5, 2026\n" + TABLE,
        TABLE.replace("\n", ",,\n") + ",,,,\n",
        re.sub(r"[^,\n]+", r'"\g<0>"', TABLE),
    ],
)
def test_spreadsheet_spellings(tmp_path, name, text):
    assert rows(lay_out(tmp_path, {name: text}), "select Host, Status, Note") == EXPECTED


def test_a_csv_with_no_header_or_one_column(tmp_path):
    lay_out(tmp_path, {"a.csv": "2026-01-02,5\n2026-01-03,6\n", "b.csv": "ip\n10.0.0.1\n"})
    assert rows(tmp_path, "*") == [
        {"field_1": "2026-01-02", "field_2": "5"},
        {"field_1": "2026-01-03", "field_2": "6"},
        {"ip": "10.0.0.1"},
    ]


@pytest.mark.parametrize(
    "values",
    [
        ["curl/8", "Mozilla/5.0 (X11; Linux)", "sqlmap/1"],
        ["Mozilla/5.0 (X11; Linux)", "Mozilla/5.0 (Mac; Intel)"],
        ["whoami", "id;uname", "ls;pwd"],
        ["a|b", "ls", "pwd"],
        ["Smith, John", "Doe"],
    ],
)
def test_one_column_whose_values_have_another_delimiter(tmp_path, values):
    source = lay_out(tmp_path, {"a.csv": "".join(f"{line}\n" for line in ["text", *values])})
    assert rows(source, "*") == [{"text": each} for each in values]


@pytest.mark.parametrize(
    "text",
    [
        "Exported on Jan 5, 2026\nuser,team\nalice,red\nbob,blue\n",
        "Report:,Teams,\nDate:,2026-01-05,\n,,\nuser,team,cost\nalice,red,1\nbob,blue,2\n",
        "Teams,,\nuser,team,cost\nalice,red,1\nbob,blue,\n",
        "Blocked users\r\n\r\nuser\r\nalice\r\nbob\r\n",
        'Blocked users\n""\nuser\nalice\nbob\n',
        "# Exported: 2026-01-05\n# By: ops\nuser\nalice\nbob\n",
        "sep=,\nuser\nalice\nbob\n",
        "user,team,,\nalice,red,,left\nbob,blue,,\n",
        "user,team,,\nalice,red,,\nbob,blue,,left\n",
        "user,\nalice,left\nbob,\n",
        "user,\nalice,\nbob,left\n",
        "user;cost, EUR\nalice;1,5\nbob;2,5\n",
    ],
)
def test_the_header_among_titles_and_remarks(tmp_path, text):
    assert rows(lay_out(tmp_path, {"a.csv": text}), "select user") == [{"user": "alice"}, {"user": "bob"}]


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress, lz4.frame.compress])
def test_other_codecs_report_a_cut(tmp_path, compress):
    stored = compress(jsonl({"n": n} for n in range(100)))
    lay_out(tmp_path, {str(size): stored[:size] for size in range(10, len(stored))})
    assert len(logscan.query(tmp_path, "select count(*)").report.problems) == len(stored) - 10


def test_fields_says_which_format_and_format_overrides_it(tmp_path):
    lay_out(tmp_path, SAMPLES)
    assert "Formats, with their numbers of objects: csv (2), " in cli("fields", tmp_path).stderr
    assert rows(tmp_path / "a.log", "* | limit 1", format="text") == [{"message": "Host=a Status=500 Note=café"}]
    assert written(tmp_path / "a.csv", "Status:500", "raw").decode() == "a,500,café\n"
    with pytest.raises(logscan.UsageError, match="Did you mean logfmt"):
        logscan.query(tmp_path, "*", format="logfnt")


def test_a_field_that_is_missing_gets_the_formats_names(tmp_path):
    (note,) = logscan.query(lay_out(tmp_path, {"a.csv": TABLE}), "select Stats where Host = 'nobody'").report.notes
    assert note.endswith("Did you mean Status?")


def test_digests_are_skipped_and_counted(tmp_path):
    digest = json.dumps({"awsAccountId": "1", "digestStartTime": "a", "digestEndTime": "b", "logFiles": []})
    lay_out(
        tmp_path, {"a": digest, "CloudTrail-Digest/b": digest, "c": '{"Records":[{"x":1}]}', "d": '{"Records": []}'}
    )
    result = logscan.query(tmp_path, "*")
    assert list(result) == [{"x": 1}]
    assert (result.report.objects_skipped, result.report.notes) == (2, ["Skipped 2 objects as CloudTrail digests."])


@pytest.mark.parametrize("opening", ['{"Records":[', '{"logGroup":"g","logEvents":[', "["])
def test_a_wrapper_is_streamed_so_it_may_be_longer_than_any_event(tmp_path, opening):
    tuning = Tuning(max_event_bytes=1000)
    body = opening + ",".join(['{"message":"' + "x" * 200 + '"}'] * 60_000)
    lay_out(tmp_path, {"whole": gzip.compress((body + "]" + "}" * (opening != "[")).encode(), 1), "cut": body[:-5]})
    assert value(tmp_path / "whole", "select count(message)", tuning=tuning) == 60_000
    result = logscan.query(tmp_path / "cut", "select count(message) as n", allow_partial=True, tuning=tuning)
    assert (list(result), result.report.problems[0].reason) == ([{"n": 59_999}], "its JSON is cut short")


@pytest.mark.slow
@pytest.mark.parametrize("format", FORMATS)
def test_in_every_format_windows_filters_and_the_fields_asked_for_change_nothing(tmp_path, monkeypatch, format):
    dice = random.Random(format)
    logs = {"\n".join(case.values[0]).encode() for case in text_cases() if case.id.startswith("formats")}
    lay_out(
        tmp_path,
        {
            f"{n}-{k}": b" " + generators.mangled(dice, log) if k else log
            for n, log in enumerate(sorted(logs))
            for k in range(4)
        },
    )
    options = {"format": format, "allow_partial": True}
    events = rows(tmp_path, "select *, __line__ as line_", **options)
    names = sorted({name for event in events for name in event if re.fullmatch("[a-z_0-9]+", name)})
    for name in dice.sample(names, min(4, len(names))):
        asked = f'select "{name}" as v'
        alone = rows(tmp_path, asked, **options)
        # A pair in text is a field that the whole event does not show.
        together = rows(tmp_path, f'select *, "{name}" as v', **options)
        assert [row["v"] for row in alone] == [row.get("v") for row in together]
        assert all(
            row["v"] is not None for row, event in zip(alone, events, strict=True) if name in event.keys() - {"line_"}
        )
    statement = "200 or 2026* or app or oops"
    found = rows(tmp_path, statement, **options)
    monkeypatch.setattr(reader_plan, "byte_filter", lambda stages: ())
    assert found == rows(tmp_path, statement, tuning=Tuning(chunk_bytes=5), **options)


@needs_shared_logs
def test_no_line_of_a_real_log_is_lost():
    for path in sorted(SHARED_LOGS.glob("*/*")):
        if path.is_dir() or path.parent.name == "json-must-accept" or not os.path.getsize(path):
            continue
        result = logscan.query(path, "select __line__ as line")
        found = "\n".join(row["line"] for row in result)
        data = path.read_bytes()
        lines = [
            line.rstrip("\r")
            for line in (gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
            .decode(errors="replace")
            .split("\n")
        ]
        (format,) = result.report.formats
        if format in ("cloudtrail", "cloudwatch", "otlp"):
            marker = {"cloudtrail": '"eventID"', "cloudwatch": '"DATA_MESSAGE"', "otlp": '"timeUnixNano"'}[format]
            assert result.report.rows_returned == "".join(lines).count(marker), path
        else:
            is_header = {"vpcflow": "version ", "w3c": "#", "cloudfront": "#", "zeek": "#"}.get(format, "\0")
            assert [line for line in found.split("\n") if line.strip()] == [
                x for x in lines if x.strip() and not x.startswith(is_header)
            ], path


def test_a_space_after_the_delimiter_is_no_data_even_if_some_rows_lack_it(tmp_path):
    lay_out(tmp_path, {"a.csv": 'host, msg\nweb, ok\ndb,"a, b"\n'})
    assert rows(tmp_path, "*") == [{"host": "web", "msg": "ok"}, {"host": "db", "msg": "a, b"}]
