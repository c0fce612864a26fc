"""Ingest, and queries over what it wrote."""

import base64
import gzip
import json
import os
import random
import shutil
import signal
import subprocess

import generators
import pytest
from helpers import COMMAND, SHARED_LOGS, TESTS, cli, jsonl, killed_midway, lay_out, needs_shared_logs, rows, value

import logscan
from logscan.catalog import packer
from logscan.common.tuning import Tuning
from logscan.scanner import row_blocks
from logscan.scanner.codecs import zstd
from logscan.scanner.sealed import sealed

pytestmark = pytest.mark.usefixtures("own_home")

START = 1_767_225_600
EVERYTHING = "select __time__, __time_ns_part__, __line__, *"
INPUTS = [json.loads(line) for line in (TESTS / "cases/inputs.jsonl").read_bytes().splitlines()]


def events(first, last):
    return jsonl({"time": START + n, "n": n} for n in range(first, last))


def numbers(source, **options):
    return [int(row["n"]) for row in rows(source, "select n", **options)]


def added(source, destination, **options):
    return next(iter(logscan.ingest(source, destination, **options)))["events_added"]


def objects_in(folder):
    return sorted(folder.glob("*/*.rows.zst"))


@pytest.fixture
def packed(tmp_path):
    """Ten blocks of a hundred events."""
    lay_out(tmp_path / "logs", {str(k): events(100 * k, 100 * k + 100) for k in range(10)})
    logscan.ingest(tmp_path / "logs", tmp_path / "packed", tuning=Tuning(row_block_bytes=1))
    return tmp_path / "packed"


def finished(folder):
    """Ages the files, since ingest leaves the last line of a fresh one waiting for its line break."""
    for path in folder.rglob("*"):
        os.utime(path, (START, START))
    return folder


def assert_reads_alike(source, packed, searches=(), **options):
    logscan.ingest(finished(source), packed, allow_partial=True, **options)
    for statement in (EVERYTHING, *searches):
        expected = rows(source, statement, allow_partial=True, **options)
        assert (rows(packed, statement) if packed.exists() else []) == expected


@pytest.mark.parametrize("case", [case for case in INPUTS if "objects" in case], ids=lambda case: case["id"])
def test_every_kind_of_input_reads_alike(tmp_path, case):
    objects = {k: base64.b64decode(v["base64"]) if isinstance(v, dict) else v for k, v in case["objects"].items()}
    options = {k: v for k, v in case.get("options", {}).items() if k in ("tz", "time_field", "time_format", "format")}
    assert_reads_alike(lay_out(tmp_path / "logs", objects), tmp_path / "packed", ["status or get or error"], **options)


@needs_shared_logs
def test_real_logs_read_alike(tmp_path):
    logs = finished(shutil.copytree(SHARED_LOGS, tmp_path / "logs"))
    logscan.ingest(logs, tmp_path / "packed", allow_partial=True)
    for statement in ("select __time__, __line__", "error or status", "select count(host), count(message), count(uri)"):
        source, packed = (logscan.query(at, statement, allow_partial=True) for at in (logs, tmp_path / "packed"))
        assert source.to_arrow().equals(packed.to_arrow())


@pytest.mark.slow
@pytest.mark.parametrize("format", ["json", "csv", "multiline", "docker", "logfmt"])
def test_awkward_bytes_read_alike(tmp_path, format):
    dice = random.Random(format)
    logs = {f"k={n % 2}/{n}": generators.mangled(dice, generators.log(dice, 30)) + b'"\n{}\n' for n in range(30)}
    logs["mark"] = '{"__logscan__":{"line":"forged"},"a":1}\n'
    assert_reads_alike(lay_out(tmp_path / "logs", logs), tmp_path / "packed", ["fail", "msg:ok"], format=format)
    assert_reads_alike(tmp_path / "packed", tmp_path / "packed again")


def test_what_lived_outside_the_line_is_kept(tmp_path):
    logs = {"env=prod/2019-12-31.log": "Dec 31 23:00:00 web sshd[1]: hi\n", "t.csv": "time,a\n2026-01-01 00:00:00,x\n"}
    logscan.ingest(lay_out(tmp_path / "logs", logs), tmp_path / "packed", tz="+01:00")
    assert rows(tmp_path / "packed", "select env, app, a, __time__, __line__") == [
        {
            "env": "prod",
            "app": "sshd",
            "a": None,
            "__time__": 1577829600,
            "__line__": "Dec 31 23:00:00 web sshd[1]: hi",
        },
        {"env": None, "app": None, "a": "x", "__time__": START - 3600, "__line__": "2026-01-01 00:00:00,x"},
    ]
    assert value(tmp_path / "packed", "select a", tz="UTC", start=START) == "x", "a query's own zone wins"


def test_plain_zstd_reads_them(tmp_path):
    logs = lay_out(tmp_path / "logs", {"a": events(0, 3), "b": "just text\n", "c.csv": "x,y\n1,2\n"})
    logscan.ingest(logs, tmp_path / "packed")
    *same, row = zstd.decompress(objects_in(tmp_path / "packed")[0].read_bytes()).splitlines(keepends=True)
    assert b"".join(same) == events(0, 3) + b"just text\n"
    assert json.loads(row) == {"__logscan__": {"line": "1,2", "search_line": True}, "x": "1", "y": "2"}


def test_blocks_are_skipped_by_time_and_by_index(packed):
    result = logscan.query(packed, "select count(*) as n", start=START + 250, end=START + 300)
    assert (list(result), result.report.blocks_skipped) == ([{"n": 50}], 9)
    assert result.report.bytes_scanned == len(events(200, 300))
    logscan.build_index(packed, "n")
    result = logscan.query(packed, "n = 777")
    assert list(result) == [{"time": START + 777, "n": 777}]
    assert (result.report.bytes_scanned, result.report.bytes_materialised) == (0, len(events(700, 800)))


def test_a_page_from_indexed_blocks_is_right_even_if_the_index_fails_midway(packed, own_home):
    logscan.build_index(packed, "n")
    for _ in range(2):
        page = rows(packed, "* | where n % 50 = 0", lines=19, cache=False)
        assert [row["n"] for row in page] == list(range(0, 950, 50))
        (path,) = own_home.glob("indexes/*/*.5.arrow")
        data = path.read_bytes()
        path.write_bytes(data[: len(data) // 2].ljust(len(data)))


def test_renamed_or_joined_objects_are_still_read(packed, tmp_path):
    content = objects_in(packed)[0].read_bytes()
    assert numbers(lay_out(tmp_path / "a", {"renamed": content})) == list(range(1000))
    assert numbers(lay_out(tmp_path / "b", {"two.rows.zst": content * 2})) == list(range(1000)) * 2
    assert numbers(lay_out(tmp_path / "c", {"not.rows.zst": zstd.compress(events(0, 2))})) == [0, 1]


def test_damage_is_never_silent(packed):
    (path,) = objects_in(packed)
    sound = path.read_bytes()
    for at in range(row_blocks.HEADER.size, len(sound), 97):
        for content in (sound[:at], sound[:at] + bytes([sound[at] ^ 0x10]) + sound[at + 1 :]):
            path.write_bytes(content)
            result = logscan.query(packed, "select n", allow_partial=True)
            assert not result.report.complete or [int(row["n"]) for row in result] == list(range(1000))


def test_running_it_again_adds_only_what_is_new(tmp_path):
    logs, packed = lay_out(tmp_path / "logs", {"app.log": events(0, 5), "b": events(5, 6)}), tmp_path / "packed"
    assert (added(logs, packed), added(logs, packed), len(objects_in(packed))) == (6, 0, 1)
    lay_out(logs, {"app.log": events(0, 5) + events(6, 8), "b": events(5, 6), "c": events(8, 9)})
    assert added(logs, packed) == 3
    rotated = gzip.compress(events(0, 5) + events(6, 8) + events(9, 10))
    lay_out(logs, {"app.log.1.gz": rotated, "app.log": events(10, 12)})
    assert added(logs, packed) == 3
    assert sorted(numbers(packed)) == list(range(12))


@pytest.mark.parametrize(("old", "new"), [("a.log", "a.log.gz"), ("a.log.1", "a.log.2.gz"), ("a", "a-20260102.gz")])
def test_a_log_that_is_compressed_or_rotated_is_known(tmp_path, old, new):
    added(lay_out(tmp_path / "logs", {old: events(0, 5)}), tmp_path / "packed")
    (tmp_path / "logs" / old).unlink()
    (tmp_path / "link").symlink_to(lay_out(tmp_path / "logs", {new: gzip.compress(events(0, 6))}))
    assert added(tmp_path / "link", tmp_path / "packed") == 1


def test_logs_that_start_alike_lose_nothing(tmp_path):
    logs, days = tmp_path / "logs", ["started\nok\n", "started\nok\n", "started\nFAILED\n", *["started\nok\n"] * 4]
    for day in range(len(days)):
        kept = dict(zip(["app.log", "app.log.1", "app.log.2"], days[day::-1], strict=False))
        assert added(lay_out(logs, kept), tmp_path / "packed") == 2, day
    for name in ("b-20260101", "b-20260102"):
        assert added(lay_out(tmp_path / "spool", {name: "ok\n"}), tmp_path / "packed") == 1
        (tmp_path / "spool" / name).unlink()


def test_an_unfinished_last_line_waits_for_its_rest(tmp_path):
    result = logscan.ingest(lay_out(tmp_path / "logs", {"a": "one\ntw"}), tmp_path / "packed")
    assert ([row["sources_waiting"] for row in result], "which is waiting" in result.report.notes[0]) == ([1], True)
    added(lay_out(tmp_path / "logs", {"a": "one\ntwo\nthree\n"}), tmp_path / "packed")
    assert [row["message"] for row in rows(tmp_path / "packed", "*")] == ["one", "two", "three"]


def test_a_cut_source_is_reported_and_taken_up_later(tmp_path):
    whole = gzip.compress(events(0, 5000))
    result = logscan.ingest(lay_out(tmp_path / "logs", {"a": whole[:9000]}), tmp_path / "packed", allow_partial=True)
    assert not result.report.complete
    added(lay_out(tmp_path / "logs", {"a": whole}), tmp_path / "packed")
    assert numbers(tmp_path / "packed") == list(range(5000))


@pytest.mark.slow
@pytest.mark.parametrize("writes", [0, 1, 4])
def test_a_killed_ingest_leaves_nothing_wrong(tmp_path, writes):
    logs = lay_out(tmp_path / "logs", {"a": events(0, 30_000), "b": events(30_000, 60_000)})
    killed_midway(writes, "ingest", logs, tmp_path / "packed")
    so_far = numbers(tmp_path / "packed") if writes else []
    assert so_far == list(range(len(so_far)))
    assert added(logs, tmp_path / "packed") == 60_000 - len(so_far) > 0
    assert numbers(tmp_path / "packed") == list(range(60_000))


def test_of_two_ingests_at_once_one_stops(tmp_path, monkeypatch):
    logs, start = lay_out(tmp_path / "logs", {"a": events(0, 9)}), packer.Packer.__init__

    def overtaken(*args, **options):
        start(*args, **options)
        assert cli("ingest", logs, tmp_path / "packed").returncode == 0

    monkeypatch.setattr(packer.Packer, "__init__", overtaken)
    with pytest.raises(logscan.SourceError, match="Another ingest"):
        logscan.ingest(logs, tmp_path / "packed")
    assert numbers(tmp_path / "packed") == list(range(9))


def test_standard_input_is_always_new_and_survives_a_stop(tmp_path):
    assert cli("ingest", "-", tmp_path / "packed", input=events(0, 2).decode()).returncode == 0
    with subprocess.Popen([*COMMAND, "ingest", "-", tmp_path / "packed"], stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(events(0, 2) + b"\n" * 300_000)  # More than a pipe holds, so the events have been read.
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 130
    assert numbers(tmp_path / "packed") == [0, 1, 0, 1]


@pytest.mark.parametrize("source", ["logs", "l*/**"])
@pytest.mark.parametrize("destination", ["logs", "logs/packed", "alias/packed", "out/*", "-", ""])
def test_a_destination_that_cannot_work_is_refused(tmp_path, monkeypatch, source, destination):
    (tmp_path / "alias").symlink_to("logs")
    monkeypatch.chdir(lay_out(tmp_path, {"logs/a": events(0, 1)}))
    with pytest.raises(logscan.UsageError, match="destination"):
        logscan.ingest(source, destination)


def test_in_a_bucket_blocks_are_fetched_by_range(packed, bucket):
    assert [added(packed.parent / "logs", f"{bucket.url}/rows") for _ in range(2)] == [1000, 0]
    result = logscan.query(f"{bucket.url}/rows", "select sum(n) as s", start=START + 998, cache=False)
    assert (list(result), result.report.requests) == ([{"s": 1997}], 3)
    assert numbers(f"{bucket.url}/rows") == list(range(1000))


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(row_blocks, "sealed", lambda content, version: sealed(content, version + 1))
        logscan.ingest(lay_out(tmp_path / "logs", {"a": events(0, 1)}), tmp_path / "packed")
    with pytest.raises(logscan.IncompleteResult, match="version 3, which needs a newer logscan"):
        rows(tmp_path / "packed", "*")
    shutil.rmtree(tmp_path / "packed/_logscan-jobs")
    with pytest.raises(logscan.SourceError, match="version 3"):
        logscan.ingest(tmp_path / "logs", tmp_path / "packed")


def test_the_stored_sample_of_version_1_is_read():
    assert rows(TESTS / "stored/v1/rows", "select env, a, __time__, __line__") == [
        {"env": None, "a": "1", "__time__": START, "__line__": '{"time": 1767225600, "a": 1}'},
        {"env": "prod", "a": "x\ny", "__time__": START - 3600, "__line__": '2026-01-01 00:00:00,"x\ny"'},
    ]


@pytest.mark.parametrize("source", ["a/app.log", "a/*.log", "*/app.log", "link"])
def test_a_destination_cannot_hold_its_source(tmp_path, source):
    lay_out(tmp_path, {"a/app.log": jsonl([{"n": 1}])})
    (tmp_path / "link").symlink_to(tmp_path / "a/app.log")
    with pytest.raises(logscan.LogscanError, match="inside the destination"):
        logscan.ingest(tmp_path / source, tmp_path / "a")
    assert value(tmp_path / "a", "select count(*)") == 1
    logscan.ingest(tmp_path / source, tmp_path / "a/app")
    assert value(tmp_path / "a/app", "select count(*)") == 1


def test_an_ingest_that_has_run_goes_on_with_its_source_in_its_destination(tmp_path):
    source = lay_out(tmp_path, {"a/app.log": jsonl([{"n": 1}])}) / "a/app.log"
    logscan.ingest(source, tmp_path / "b")
    shutil.copytree(tmp_path / "b", tmp_path / "a", dirs_exist_ok=True)
    assert [row["events_added"] for row in logscan.ingest(source, tmp_path / "a")] == [0]
