"""Indexes and the hybrid planner, and the one law over them and the caches."""

import gzip
import json
import os
import random
import shutil

import generators
import pyarrow as pa
import pytest
from helpers import TESTS, cli, jsonl, killed_midway, lay_out, rows, seeds, value
from statements import START, statement

import logscan
from logscan.common.tuning import Tuning
from logscan.scanner import sealed

pytestmark = pytest.mark.usefixtures("own_home")


def event(n):
    return {"time": START + n, "id": f"req-{n * 7919:x}", "Host": f"web-{n % 3}", "n": n, "note": f"word{n} common"}


@pytest.fixture
def logs(tmp_path):
    objects = {f"{k}.gz": gzip.compress(jsonl(map(event, range(100 * k, 100 * k + 100)))) for k in range(4)}
    return lay_out(tmp_path / "logs", objects)


@pytest.fixture
def indexed(logs):
    logscan.build_index(logs, "id,host,n")
    return logs


def asked(source, statement, **options):
    result = logscan.query(source, statement, cache=False, **options)
    return list(result), result.report


def index_files(home, pattern):
    return sorted(home.glob(f"indexes/*/*.{pattern}"))


def test_indexed_fields_need_no_raw_bytes(indexed):
    got, report = asked(indexed, "select Host, sum(n) as s where n < 6 group by 1 order by 1")
    assert got == [{"Host": "web-0", "s": 3}, {"Host": "web-1", "s": 5}, {"Host": "web-2", "s": 7}]
    assert (report.mode, report.bytes_scanned, report.bytes_fetched, report.objects_indexed) == ("index", 0, 0, 4)
    assert report.blocks_skipped == 3
    assert report.index_bytes_fetched > 0


def test_other_fields_are_scanned_only_where_rows_survive(indexed):
    got, report = asked(indexed, "select note where n % 399 = 250")
    assert got == [{"note": "word250 common"}]
    assert (report.mode, report.objects_read, report.bytes_materialised) == ("hybrid", 1, 0)
    assert 0 < report.bytes_scanned < 10_000


def test_showing_events_that_the_index_found_is_not_scanning(indexed):
    got, report = asked(indexed, f"id:{event(321)['id']}")
    assert got == [event(321)]
    assert (report.mode, report.bytes_scanned, report.objects_read) == ("index", 0, 1)
    assert report.bytes_materialised > 0


def test_one_field_that_is_not_indexed_is_scanned_for(indexed):
    assert asked(indexed, "n = 5 | project note")[1].mode == "hybrid"


def test_a_location_that_cannot_be_written_is_not_remembered(logs):
    with pytest.raises(logscan.SourceError, match="Cannot write"):
        logscan.build_index(logs, "n", index_location=logs / "0.gz")
    assert logscan.build_index(logs, "n").report.complete


@pytest.mark.parametrize(
    "statement", ["WORD123", "edcd5", "note:word123", 'note="Word123 common"', "* | where note = 'word123 common'"]
)
def test_full_text_skips_blocks_for_any_field(logs, statement):
    logscan.build_index(logs, full_text=True)
    got, report = asked(logs, statement)
    assert (got, report.mode, report.objects_read) == ([event(123)], "hybrid", 1)


def test_a_time_range_skips_objects_whatever_the_fields(indexed):
    got, report = asked(indexed, "select count(note) as n", start=START + 150, end=START + 160)
    assert (got, report.objects_read) == ([{"n": 10}], 1)


@pytest.mark.parametrize(
    ("statement", "options"), [("set session mode=scan; select max(n)", {}), ("select max(n)", {"index": False})]
)
def test_a_scan_can_be_forced(indexed, statement, options):
    got, report = asked(indexed, statement, **options)
    assert (got, report.mode, report.index_bytes_fetched) == ([{"_col0": "399"}], "scan", 0)


def test_it_stops_when_the_page_is_full(tmp_path):
    lay_out(tmp_path / "logs", {f"{k:03}": jsonl([event(k)]) for k in range(300)})
    logscan.build_index(tmp_path / "logs", "n")
    got, report = asked(tmp_path / "logs", "n >= 0", lines=1, threads=1)
    assert got == [event(0)]
    assert report.objects_read < 300


def test_spellings_are_kept_apart(tmp_path):
    lines = ['{"status":1}', '{"Status":2}', '{"STATUS":3,"Status":4}', '{"Status":null,"status":5}', '{"x":6}']
    logs = lay_out(tmp_path / "logs", {"a": "\n".join(lines) + "\n"})
    logscan.build_index(logs, "status")
    got, report = asked(logs, 'select status as a, Status as b, "Status" as c, sTatus as d')
    assert ["".join(v or "-" for v in row.values()) for row in got] == ["11-1", "2222", "3443", "5---", "----"]
    assert report.bytes_scanned == 0


def test_values_have_no_length_limit(tmp_path):
    logs = lay_out(tmp_path / "logs", {"a": jsonl([{"a": {"b": "x" * 3_000_000 + "end"}}])})
    logscan.build_index(logs, "a.b")
    got, report = asked(logs, "select length(a.b) as n where a.b like '%end'")
    assert (got, report.bytes_scanned) == ([{"n": 3_000_003}], 0)


def test_options_that_change_values_are_stamped(tmp_path):
    logs = lay_out(tmp_path / "logs", {"a": jsonl([{"time": "2026-01-01 00:00:00", "a": 1}])})
    logscan.build_index(logs, "a")
    assert value(logs, "select __time__", tz="+01:00") == START - 3600
    assert asked(logs, "select a", tz="+01:00")[1].mode == "index"
    assert "other options or rules" in asked(logs, "select a", format="text")[1].notes[0]


def test_a_build_is_incremental_and_status_tells(indexed, own_home):
    assert len(index_files(own_home, "manifest")) <= os.cpu_count(), "small objects share files"
    lay_out(indexed, {"1.gz": jsonl([event(1000)]), "new": jsonl([event(2000)])})
    (status,) = logscan.index_status(indexed)
    assert [status[key] for key in ("fields", "objects", "indexed", "stale", "not_indexed")] == [
        "id,host,n",
        5,
        3,
        1,
        1,
    ]
    assert status["index_bytes"] == sum(path.stat().st_size for path in index_files(own_home, "*"))
    got, report = asked(indexed, "select count(*) as n, max(n) as m")
    assert (got, report.mode, report.objects_read) == ([{"n": 302, "m": "2000"}], "hybrid", 2)
    assert 2 <= logscan.build_index(indexed).report.objects_read < 5
    assert logscan.build_index(indexed).report.objects_read == 0
    (built,) = logscan.build_index(indexed, "note")
    assert (built["fields"], built["objects_indexed"]) == ("id,host,n,note", 5)
    logscan.drop_index(indexed)
    assert (list(own_home.glob("indexes/*")), asked(indexed, "select n")[1].mode) == ([], "scan")


def test_sidecars_are_arrow_files(indexed, own_home):
    files = map(pa.ipc.open_file, index_files(own_home, "6.arrow"))
    blocks = [block for file in files for block in file.read_all().to_batches()]
    hosts = [host for block in blocks for host in block["value"].take(block["code"]).to_pylist()]
    assert sorted(hosts) == sorted(event(n)["Host"] for n in range(400))


@pytest.mark.parametrize("harm", ["flip", "cut", "delete"])
def test_any_damage_to_an_index_means_a_scan_and_a_build_mends_it(logs, own_home, harm):
    logscan.build_index(logs, "id,n", threads=1, tuning=Tuning(batch_bytes=1, window_bytes=2000, chunk_bytes=2000))
    statements = ["select id, n, __time__", "select note where n > 90", f"id:{event(250)['id']}"]
    expected = [rows(logs, statement, index=False) for statement in statements]
    for path in index_files(own_home, "*"):
        sound = path.read_bytes()
        middle = len(sound) // 2
        path.write_bytes(sound[:middle] + (bytes(b ^ 1 for b in sound[middle:]) if harm == "flip" else b""))
        if harm == "delete":
            path.unlink()
        assert [asked(logs, statement)[0] for statement in statements] == expected, path.name
        path.write_bytes(sound)
    path.write_bytes(bytes(len(sound)))
    assert "could not be read" in asked(logs, "select n")[1].notes[0]
    logscan.build_index(logs)
    assert asked(logs, "select n")[1].mode == "index"


def test_a_damaged_object_is_reported_every_time(logs):
    lay_out(logs, {"cut.gz": gzip.compress(jsonl(map(event, range(999))))[:-20]})
    with pytest.raises(logscan.IncompleteResult):
        logscan.build_index(logs, "n")
    report = logscan.query(logs, "select max(n)", allow_partial=True).report
    assert (report.complete, report.objects_indexed) == (False, 4)


def test_explain_tells_each_objects_route(indexed):
    def access(statement, **options):
        return [row["detail"] for row in logscan.explain(indexed, statement, **options) if row["stage"] == "access"]

    lay_out(indexed, {"new": "{}\n"})
    assert access("select max(n)") == ["objects answered by the index: 4; scanned as not indexed: 1"]
    assert "narrowed by the index, then scanned for note: 4" in access("select note where n = 5")[0]
    assert access("select note where n = 5", analyze=True, cache=False) == [
        "hybrid mode; objects through the index: 4; raw bytes read: 2; blocks skipped by Bloom filter or range: 3"
    ]
    assert access("set session mode=scan; select max(n)") == []


@pytest.mark.slow
def test_an_index_is_shared_through_a_bucket(bucket, tmp_path, monkeypatch):
    for k in range(40):
        bucket.put(f"logs/{k}.gz", gzip.compress(jsonl([event(k)])))
    source = f"{bucket.url}/logs"
    logscan.build_index(source, "n", index_location=source, threads=1)
    monkeypatch.setenv("LOGSCAN_HOME", str(tmp_path / "another machine"))
    logscan.add_store("shared", source, index_location=source)
    got, report = asked("shared", "select sum(n) as s", threads=1)
    assert (got, report.mode, report.objects_listed, report.complete) == ([{"s": 780}], "index", 40, True)
    assert report.requests < 10
    assert asked("shared", "n = 7")[0] == [event(7)]
    assert logscan.build_index(source, index_location=source).report.objects_read == 0
    assert asked(source, "select sum(n)")[1].mode == "index"
    logscan.drop_index(source)
    assert bucket.client.list_objects_v2(Bucket=bucket.name)["KeyCount"] == 40


@pytest.mark.slow
@pytest.mark.parametrize("writes", [1, 4, 8, 11])
def test_a_killed_build_leaves_nothing_wrong(logs, writes):
    killed_midway(writes, "build_index", logs, "n", threads=1)
    assert value(logs, "select sum(n)", cache=False) == 79800
    (built,) = logscan.build_index(logs)
    assert built["objects_unchanged"] == writes // 8
    got, report = asked(logs, "select sum(n) as s")
    assert (got, report.mode) == ([{"s": 79800}], "index")


def test_a_newer_format_is_refused(indexed, own_home):
    index_files(own_home, "manifest")[0].write_bytes(sealed.sealed({}, 2))
    with pytest.raises(logscan.SourceError, match="version 2, which needs a newer logscan"):
        rows(indexed, "select n")
    assert len(rows(indexed, "select n", index=False)) == 400


def test_the_stored_sample_of_version_1_opens_and_is_stale(own_home, monkeypatch, tmp_path):
    """Its entry names its object by URL and version, so a store in memory plays that object."""
    import fsspec

    fsspec.filesystem("memory").pipe_file("/sample/a.jsonl", jsonl(map(event, range(3))))
    monkeypatch.setattr("logscan.storage.generic._stamp", lambda info: "v1")
    monkeypatch.setattr("logscan.catalog.sidecar.latest_time", lambda log_object: START)
    sample = TESTS / "stored/v1/indexes"
    shutil.copytree(sample, own_home / "indexes")
    (status,) = logscan.index_status("memory://sample")
    assert (status["indexed"], status["stale"], status["full_text"]) == (0, 1, True)
    got, report = asked("memory://sample", f"select id, __time__ where id = '{event(2)['id']}' and n > 1")
    assert (got, report.mode) == ([{"id": event(2)["id"], "__time__": START + 2}], "scan")
    assert "`logscan index build` covers them" in report.notes[0]
    logscan.drop_index("memory://sample", "n")
    assert [logscan.build_index("memory://sample").report.objects_read for _ in range(2)] == [1, 0]
    got, report = asked("memory://sample", "word9")
    assert (report.objects_read, report.notes) == (0, [])


@pytest.mark.slow
def test_the_commands(logs):
    assert "--fields" in cli("index", "build", logs).stderr
    built = cli("index", "build", logs, "--fields", "n, typo")
    assert json.loads(built.stdout)["objects_indexed"] == 4
    assert "No event has the field typo" in built.stderr
    assert (
        "index mode · scanned 0 B (0 B stored) · 400 events in 4 indexed objects"
        in cli("query", logs, "select sum(n)").stderr
    )
    assert json.loads(cli("index", "status").stdout)["source"] == str(logs)
    assert [cli("index", "drop", logs).returncode for _ in range(2)] == [0, 2]


@pytest.mark.parametrize("seed", seeds(12, quick=1))
def test_the_one_law(tmp_path, seed):
    dice = random.Random(seed)
    logs = tmp_path / "logs"

    def write(name):
        lines = generators.mangled(dice, generators.log(dice, dice.choice([1, 3, 30]))).replace(b"\0", b"")
        regular = [
            {"time": START + dice.randrange(9), "a": {"b": generators.text(dice)}, "msg": generators.text(dice), "b": n}
            for n in range(dice.choice([1, 8]))
        ] * dice.choice([1, 4])
        lay_out(logs, {name: gzip.compress(jsonl(regular) + lines * dice.randrange(2))})

    for name in ("1", "2", "3", "4", "dt=ok/5", "a=fail/6"):
        write(name)
    tuning = Tuning()
    if seed % 3 == 0:
        tuning = Tuning(batch_bytes=1, row_block_bytes=500)
        logscan.ingest(logs, logs := tmp_path / "packed", allow_partial=True, tuning=tuning)
    questions = [(statement(dice), dice.choice([{}, {}, {"start": START + 3, "end": START + 6.5}])) for _ in range(12)]

    def check(repeats=1):
        for text, period in questions:
            cold = rows(logs, text, cache=False, index=False, allow_partial=True, **period)
            for _ in range(repeats):
                assert rows(logs, text, allow_partial=True, tuning=tuning, **period) == cold, text

    check(repeats=3)
    fields = dice.sample(["a", "B", "a.b", "b.a", "MSG", "message", "dt"], dice.choice([3, 7]))
    logscan.build_index(logs, fields, full_text=bool(seed % 2), allow_partial=True, tuning=tuning)
    check()
    write("0"), write("2"), (logs / "3").unlink(missing_ok=True)
    check()
    logscan.build_index(logs, allow_partial=True, tuning=tuning)
    check()
