"""Reads the files in cases/, whose format language/test_cases.py describes."""

import json
from pathlib import Path

import pytest

CASES = Path(__file__).parent / "cases"


def text_cases():
    for path in sorted(CASES.glob("*.test")):
        found, dialect = [], next((name for name in ("splunk", "athena") if path.stem.startswith(name)), "sls")
        for number, line in enumerate(path.read_text(encoding="utf-8").split("\n"), 1):
            if line.startswith("= "):
                log = []
            elif line.startswith("| "):
                log.append(line[2:])
            elif line.startswith("> "):
                found.append(pytest.param(log, line[2:], [], dialect, id=f"{path.name}:{number}"))
            elif line:
                found[-1].values[2].append(line)
        yield from found


def json_cases():
    for path in sorted(CASES.glob("*.jsonl")):
        for case in map(json.loads, path.read_bytes().splitlines()):
            yield pytest.param(case, id=f"{path.stem}/{case['id']}")
