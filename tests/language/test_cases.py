"""Runs the files in cases/.

In a .test file, `= title` starts a log, `| line` adds a line to it, and `> statement` asks it something. The lines
after a statement are its JSON lines output, in order; or `! text` if it must be refused, or `!! text` if it must
fail while running, with that text in the message. Files whose names start with splunk or athena are in that dialect.
"""

import base64
import json
import math
from decimal import Decimal

import pytest
from case_files import json_cases, text_cases
from helpers import jsonl, lay_out, written

import logscan
from logscan.common.tuning import Tuning
from logscan.engine import reader_plan


@pytest.fixture(
    params=["defaults", *(pytest.param(way, marks=pytest.mark.slow) for way in ("tiny batches", "no shortcuts"))]
)
def options(request, monkeypatch):
    if request.param == "tiny batches":
        tuning = Tuning(always_splits_aggregates=True, batch_bytes=1, chunk_bytes=7, window_bytes=50_000)
        return {"threads": 3, "tuning": tuning}
    if request.param == "no shortcuts":
        monkeypatch.setattr(reader_plan, "byte_filter", lambda stages: ())
        return {"threads": 1, "cache": False, "tuning": Tuning(is_optimised=False)}
    return {}


@pytest.mark.parametrize(("log", "statement", "expected", "dialect"), list(text_cases()))
def test_text_case(tmp_path, options, log, statement, expected, dialect):
    options |= {"dialect": dialect}
    source = lay_out(tmp_path, {"events.log": "\n".join(log) + "\n"})
    marker, _, message = expected[0].partition(" ") if expected else ("", "", "")
    if marker in ("!", "!!"):
        with pytest.raises(logscan.StatementError if marker == "!" else logscan.QueryError) as error:
            written(source, statement, "jsonl", **options)
        assert message in str(error.value)
    else:
        assert written(source, statement, "jsonl", **options).decode().split("\n")[:-1] == expected


@pytest.mark.parametrize("case", list(json_cases()))
def test_json_case(tmp_path, options, case):
    objects = case.get("objects") or {"events.jsonl": jsonl(case["events"])}
    lay_out(tmp_path, {k: base64.b64decode(v["base64"]) if isinstance(v, dict) else v for k, v in objects.items()})
    options |= {"dialect": case.get("dialect")}
    if case.get("refused"):
        with pytest.raises(logscan.StatementError):
            logscan.query(tmp_path, case["query"], **options, **case.get("options", {}))
        return
    result = logscan.query(tmp_path, case["query"], allow_partial=True, **options, **case.get("options", {}))
    if case.get("error"):
        with pytest.raises(logscan.QueryError):
            list(result)
        return
    got = [{name: value for name, value in row.items() if value is not None} for row in result]
    assert result.report.complete == case.get("complete", True)
    assert len(got) == len(case["expect"]), got
    for expected in case["expect"]:
        candidates = got[:1] if case.get("ordered") else got
        matches = [
            row
            for row in candidates
            if row.keys() == expected.keys() and all(same(row[k], v) for k, v in expected.items())
        ]
        assert matches, f"{expected} is not among {candidates}"
        got.remove(matches[0])


def same(got, expected):
    """Expected text is compared with a value's text. Other values must have the expected type."""
    if isinstance(expected, list):
        return isinstance(got, list) and len(got) == len(expected) and all(map(same, got, expected))
    if isinstance(expected, str):
        return (
            got == json.loads(expected)
            if isinstance(got, dict | list)
            else expected == (json.dumps(got) if isinstance(got, bool) else str(got))
        )
    if isinstance(expected, float):
        return isinstance(got, float | Decimal) and math.isclose(got, expected, rel_tol=1e-9)
    return got == expected and type(got) is type(expected)
