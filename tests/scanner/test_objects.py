"""Folders, codecs, and what counts as unreadable."""

import gzip
import os
import random

import fsspec
import pytest
from helpers import SHARED_LOGS, jsonl, lay_out, needs_shared_logs, rows, value

import logscan
from logscan.common.tuning import Tuning
from logscan.scanner.codecs import zstd
from logscan.storage.local import LocalStore

EVENTS = jsonl({"id": n, "pad": f"{random.Random(n).getrandbits(64):x}"} for n in range(40))


def ids(source, **options):
    return [int(row["id"]) for row in rows(source, "select id", **options)]


def problems(source):
    report = logscan.query(source, "select count(*)").report
    return {os.path.basename(problem.object): problem.reason for problem in report.problems}


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress, lambda data: gzip.compress(zstd.compress(data))])
def test_an_object_cut_at_any_byte_is_reported_and_gives_only_whole_events(tmp_path, compress):
    stored = compress(EVENTS)
    lay_out(tmp_path, {f"{size:04}": stored[:size] for size in range(1, len(stored))})
    result = logscan.query(tmp_path, "select __line__ as line, __source__ as source", allow_partial=True)
    assert {row["line"] for row in result} <= set(EVENTS.decode().split("\n"))
    assert len(result.report.problems) == len(stored) - 1


@pytest.mark.parametrize(
    "stored",
    [
        gzip.compress(EVENTS) + bytes(2000),
        gzip.compress(gzip.compress(gzip.compress(EVENTS))),
        b"\x50\x2a\x4d\x18\x02\0\0\0hi" + zstd.compress(EVENTS[:99]) + zstd.compress(b"") + zstd.compress(EVENTS[99:]),
        EVENTS.replace(b"\n", b"\r"),
        EVENTS.replace(b"\n", b"\r\r\n \t\n"),
        b"\n".join(b"\xef\xbb\xbf" + line for line in EVENTS.split(b"\n")),
    ],
    ids=["zero padding", "three layers", "skippable frame", "CR", "blank lines", "many BOMs"],
)
def test_spellings_of_the_same_log(tmp_path, stored):
    assert ids(lay_out(tmp_path, {"a": stored})) == list(range(40))


@pytest.mark.parametrize("tuning", [Tuning(), Tuning(single_objects=0)], ids=["alone", "in bundles"])
def test_small_binary_objects_with_no_nul_are_problems_but_odd_text_is_not(tmp_path, tuning):
    noise = {f"noise{n}": b"a" + random.Random(n).randbytes(300).translate(None, b"\0\r") for n in range(10)}
    texts = {"gbk": "数据\x01库\x02错误\n".encode("gbk") * 9, "hive": "é\x01b\x02c\x03d\x04e\x05f\x06g\n".encode() * 9}
    result = logscan.query(lay_out(tmp_path, noise | texts), "select count(*) as n", allow_partial=True, tuning=tuning)
    assert list(result) == [{"n": 18}]
    assert [problem.reason for problem in result.report.problems] == ["it is binary data, not a log"] * 10


def test_what_cannot_be_read_is_named(tmp_path):
    four_layers = gzip.compress(gzip.compress(gzip.compress(gzip.compress(EVENTS))))
    noise = b"\0" + random.Random(0).randbytes(5000)
    lay_out(
        tmp_path,
        {"deep": four_layers, "noise": noise, "tail": gzip.compress(EVENTS) + b"garbage after it", "zip": b"PK\3\4"},
    )
    lay_out(tmp_path, {"line": gzip.compress(EVENTS) + b"\n"})
    (tmp_path / "link").symlink_to(tmp_path / "nowhere")
    assert problems(tmp_path) == {
        "deep": "it is compressed more than 3 times over",
        "noise": "it is binary data, not a log",
        "tail": "it has other data after its gzip data",
        "line": "it has other data after its gzip data",
        "zip": "its zip directory is damaged or missing, as when a file is cut short",
        "link": "it is gone",
    }


@pytest.mark.parametrize("statement", ["select id limit 3", "* | limit 3", "select id where id > 20000 limit 1"])
@pytest.mark.parametrize("cache", [False, True])
def test_a_limit_is_not_filled_unawares_from_an_object_that_fails_its_checksum(tmp_path, statement, cache):
    raw = jsonl({"id": n, "pad": "x" * 40} for n in range(10_000, 30_000))
    garbled = gzip.compress(raw.replace(b"10001", b"99999"))[:-8] + gzip.compress(raw)[-8:]
    report = logscan.query(lay_out(tmp_path / "bad", {"a": garbled}), statement, cache=cache).report
    assert [problem.reason.endswith("what it gave may be wrong") for problem in report.problems] == [True]
    sound = lay_out(tmp_path / "good", {"a": gzip.compress(raw) + b"more", "b": garbled})
    report = logscan.query(sound, statement, cache=cache).report
    assert report.complete


def test_an_event_over_the_limit_is_a_problem_and_the_rest_is_read(tmp_path):
    long_event = zstd.compress(b"x" * (1 << 20)) * 256 + zstd.compress(b"x\n")
    lay_out(tmp_path, {"a": zstd.compress(b'{"id":1}\n') + long_event + zstd.compress(b'{"id":2}\n')})
    assert ids(tmp_path, allow_partial=True) == [1, 2]
    assert problems(tmp_path) == {"a": "the event at byte 9 is over the limit of 256 MiB"}


def test_events_come_in_key_order_on_any_number_of_threads(tmp_path):
    names = sorted([*(f"d{n % 7}/{n}" for n in range(150)), "d1-x", "d1.x", "d10", "é"])
    lay_out(tmp_path, {name: jsonl([{"id": n}] * (n % 5 * 300 + 1)) for n, name in enumerate(names)})
    expected = [n for n in range(len(names)) for _ in range(n % 5 * 300 + 1)]
    assert ids(tmp_path, threads=1) == ids(tmp_path, threads=8) == expected
    assert ids(tmp_path, threads=8, offset=50_000, lines=700) == expected[50_000:50_700]


def test_files_globs_and_links(tmp_path):
    lay_out(
        tmp_path, {name: jsonl([{"id": n}]) for n, name in enumerate(["a.log", "b[1].log", "sub/c.log", "sub/d.txt"])}
    )
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    assert ids(tmp_path) == [0, 1, 2, 3]
    (tmp_path / "sub" / "loop").unlink()
    (tmp_path / "pipe").unlink()
    assert ids(tmp_path / "b[1].log") == [1]
    assert ids(tmp_path / "*.log") == [0, 1]
    assert ids(tmp_path / "**" / "*.log") == [0, 1, 2]
    assert ids(tmp_path / "**") == [0, 1, 2, 3]
    assert ids(f"file://{tmp_path}/s*") == [2, 3]


def test_no_objects_is_an_error_and_an_empty_object_is_not(tmp_path):
    for source in (tmp_path, tmp_path / "missing", tmp_path / "*.gz"):
        for statement in ("select a", "select count(*)", "select a limit 0"):
            with pytest.raises(logscan.SourceError, match=r"There (is|are) no"):
                rows(source, statement)
    assert value(lay_out(tmp_path, {"empty": ""}), "select count(*)") == 0


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda path: path.unlink(), "it is gone"),
        (lambda path: path.write_text("{}\n"), "it was truncated after it was listed"),
        (
            lambda path: lay_out(path.parent, {"new": EVENTS}).joinpath("new").replace(path),
            "it was replaced after it was listed",
        ),
    ],
)
def test_a_file_that_changes_after_listing(tmp_path, monkeypatch, change, reason):
    path = lay_out(tmp_path, {"a": EVENTS}) / "a"
    real_open = LocalStore.open
    monkeypatch.setattr(LocalStore, "open", lambda *args: (change(path), real_open(*args))[1])
    assert problems(path) == {"a": reason}


def test_any_fsspec_url():
    fs = fsspec.filesystem("memory")
    fs.pipe({"/fsspec-test/b.gz": gzip.compress(jsonl([{"id": 2}])), "/fsspec-test/a": jsonl([{"id": 1}])})
    assert ids("memory://fsspec-test") == [1, 2]
    assert ids("memory://fsspec-test/*.gz") == [2]
    with pytest.raises(logscan.SourceError, match="Cannot open nope://host/x") as error:
        ids("nope://name:hunter2@host/x")
    assert "hunter2" not in str(error.value)


@needs_shared_logs
def test_real_logs():
    codes = "select responseStatus.code as code, count(*) as n where responseStatus.code >= 400 group by 1"
    assert rows(SHARED_LOGS / "k8s-audit", codes) == [{"code": "403", "n": 11}]
    errors = r"""select count(*) where regexp_extract(__line__, '" (\d{3}) ', 1) = 404"""
    assert value(SHARED_LOGS / "access-combined/apache_logs.*", errors) == 213
