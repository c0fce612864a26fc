"""Queries that follow their source. Each step waits for the rows that it must give, and none for a time."""

import gzip
import io
import json
import os
import queue
import random
import shutil
import signal
import subprocess
import threading
import time

import pyarrow as pa
import pyarrow.parquet
import pytest
from helpers import COMMAND, cli, jsonl, lay_out, seeds

import logscan
from logscan.catalog import ledger
from logscan.common.tuning import Tuning
from logscan.scanner.follow.lineage import Lineage
from logscan.storage.local import LocalStore

QUICK = Tuning(local_poll_seconds=0.01, remote_poll_seconds=0.05, follow_quiet_seconds=0.05, first_retry_seconds=0.05)
GLANCING = QUICK._replace(local_sweep_share=1e-9, glanced_files=4)
"""A folder is listed again only when something is seen to change."""
LISTING = QUICK._replace(local_sweep_share=1)
"""Every poll lists the folder, however long the last listing took."""
PATIENCE = 30


class Followed:
    """A result that a thread iterates until the block ends."""

    def __init__(self, source, statement="*", tuning=QUICK, **options):
        self.rows, self.told = [], []
        self.result = logscan.query(
            source, statement, follow=True, notify=self.told.append, tuning=tuning, allow_partial=True, **options
        )
        self._thread = threading.Thread(target=lambda: [self.rows.append(row) for row in self.result], daemon=True)

    def __enter__(self):
        self._thread.start()
        self.until(lambda: self.result.has_caught_up)
        return self

    def __exit__(self, *_):
        self.result.cancel()
        self._thread.join(PATIENCE)
        assert not self._thread.is_alive()

    def until(self, has_happened):
        due = time.monotonic() + PATIENCE
        while not has_happened():
            assert time.monotonic() < due, (self.rows[-5:], self.told)
            assert self._thread.is_alive() or has_happened(), self.told
            time.sleep(0.005)

    def values(self, count, name="n"):
        self.until(lambda: len(self.rows) >= count)
        return [row.get(name) for row in self.rows]


def numbered(*numbers):
    return jsonl({"n": n} for n in numbers)


def append(path, data):
    with open(path, "ab") as file:
        file.write(data.encode() if isinstance(data, str) else data)


class RotatingLog:
    """A writer, and logrotate beside it."""

    def __init__(self, path, rng, is_json):
        self.path, self.rng, self.is_json, self.written = path, rng, is_json, []
        self.file = open(path, "ab", 0)  # noqa: SIM115

    def write(self):
        for _ in range(self.rng.choice([1, 1, 3, 80])):
            text = f"{self.path.stem}-{len(self.written)}-{'x' * self.rng.randrange(60)}"
            line = json.dumps({"id": text}) if self.is_json else f"2026-01-02T03:04:05Z INFO {text}"
            self.written.append(line)
            cut = self.rng.randrange(len(line))
            self.file.write(line[:cut].encode())
            self.file.write(line[cut:].encode() + b"\n")

    def rotated(self, number, suffix=""):
        return self.path.with_name(f"{self.path.name}.{number}{suffix}")

    def rotate(self):
        for number in range(40, 0, -1):
            for suffix in ("", ".gz"):
                if self.rotated(number, suffix).exists():
                    self.rotated(number, suffix).rename(self.rotated(number + 1, suffix))
        if self.rng.random() < 0.5:
            shutil.copyfile(self.path, self.rotated(1))
            self.file.truncate(0)
        else:
            self.path.rename(self.rotated(1))
            if self.rng.random() < 0.5:
                self.write()  # It has not yet been told to open its file again.
            self.file.close()
            self.file = open(self.path, "ab", 0)  # noqa: SIM115
        if (plain := self.rotated(self.rng.choice([1, 2, 50]))).exists():
            packed = gzip.compress(plain.read_bytes())
            for part in (packed[: len(packed) // 2], packed[len(packed) // 2 :]):
                append(f"{plain}.gz", part)
                time.sleep(self.rng.choice([0, 0.02]))
            plain.unlink()


@pytest.mark.parametrize("seed", seeds(120, quick=2))
def test_each_line_shows_once_across_rotations(tmp_path, seed):
    rng = random.Random(seed)
    logs = [RotatingLog(tmp_path / name, rng, rng.random() < 0.5) for name in ("app.log", "db.log")]
    source = [tmp_path, tmp_path / "*.log", tmp_path / "app.log", [log.path for log in logs]][seed % 4]
    for log in logs:
        log.write()
    with Followed(source, "select __line__ as line", rng.choice([QUICK, GLANCING])) as followed:
        for _ in range(30):
            log = rng.choice(logs)
            log.write()
            if rng.random() < 0.3:
                log.rotate()
            time.sleep(rng.choice([0, 0, 0.01, 0.04]))
        wanted = logs[:1] if source == logs[0].path else logs
        for _ in range(2):  # Whatever was to come twice has come before the second of these.
            for log in wanted:
                log.write()
            expected = sorted(line for log in wanted for line in log.written)
            followed.until(lambda: {row["line"] for row in followed.rows}.issuperset(expected))  # noqa: B023
    for log in logs:
        log.file.close()
    assert sorted(followed.values(0, "line")) == expected


def test_files_rotated_before_the_start_stay_out_of_a_source_that_does_not_name_them(tmp_path):
    lay_out(tmp_path, {"app.log": numbered(1), "app.log.1": numbered(-1), "app-error.log": numbered(-2)})
    with Followed(tmp_path / "app.log") as followed:
        (tmp_path / "app.log.2.gz").write_bytes(gzip.compress(numbered(-1)))
        (tmp_path / "app-error.log").rename(tmp_path / "app-error.log.1")
        (tmp_path / "app.log").rename(tmp_path / "app.log.1")
        append(tmp_path / "app.log.1", numbered(2))
        followed.values(2)
        append(tmp_path / "app.log", numbered(3))
        assert followed.values(3) == [1, 2, 3]
    assert followed.result.report.complete


def between_polls(folder, source, first, script, count, tuning=QUICK):
    """The lines and notes of a query whose consumer runs a script after the first row, so that no poll sees a part."""
    lay_out(folder, {"app.log": first, "old/other": ""})
    lines, told, statement = [], [], "select __line__ as line"
    with logscan.query(folder / source, statement, follow=True, notify=told.append, tuning=tuning) as result:
        timer = threading.Timer(PATIENCE, result.cancel)
        timer.start()
        for row in result:
            lines.append(row["line"])
            if len(lines) == 1:
                subprocess.run(script, shell=True, check=True, cwd=folder)
            if len(lines) == count:
                append(folder / "app.log", '{"last":true}\n')
            if "last" in row["line"]:
                result.cancel()
        timer.cancel()
    assert result.report.complete
    return lines[:-1], [*told, *result.report.notes]


COPIED = "app.log.prev", "app.log-2026", "app.log~", "app.logold", "app-prev.log", "app.log.1", "old/app.log.1"
ROTATIONS = [
    *(f"cp app.log {name}; :>app.log" for name in COPIED),
    *(f"mv app.log {name}" for name in ("app.log.prev", "other", "old/app.log.1", "../away")),
    "gzip <app.log >app.log-2026.gz; :>app.log",
    "mv app.log app.log-2026; gzip app.log-2026",
    "mv app.log app.log.1; gzip app.log.1",
    "mv app.log old/app.log.1; gzip old/app.log.1",
    "rm app.log",
]


@pytest.mark.parametrize("rotation", ROTATIONS)
@pytest.mark.parametrize(
    ("source", "line", "goes_on"),
    [
        ("app.log", '{"n":%s}', True),
        pytest.param("app.log", '{"n":%s}', False, marks=pytest.mark.slow),
        pytest.param("*.log", "2026-01-02 03:04:05 INFO %s", True, marks=pytest.mark.slow),
        pytest.param(".", '{"n":%s}', True, marks=pytest.mark.slow),
    ],
)
def test_lines_written_just_before_a_rotation_are_shown(tmp_path, rotation, source, line, goes_on):
    lines = [line % n for n in range(1, 3 + goes_on)]
    script = f"echo '{lines[1]}' >>app.log; {rotation}" + (f"; echo '{lines[2]}' >>app.log" if goes_on else "")
    assert between_polls(tmp_path / "logs", source, f"{lines[0]}\n", script, len(lines)) == (lines, [])


def test_the_last_event_of_a_rotated_copy_does_not_wait_behind_later_ones(tmp_path):
    lines = [f"2026-01-02 03:04:05 INFO {n}" for n in range(6)]
    first, end, later = ("".join(f"{line}\n" for line in part) for part in (lines[:2], lines[2:3], lines[3:]))
    script = f"printf '{end}' >>app.log; cp app.log app.log-2026; printf '{later}' >app.log"
    patient = QUICK._replace(follow_quiet_seconds=2)
    assert between_polls(tmp_path / "logs", "app.log", first, script, 4, patient) == (lines[:5], [])


@pytest.mark.parametrize("rotation", ["mv b.log old/b.log.1", "mv b.log other", "mv b.log b.log.1", "rm b.log"])
def test_a_file_that_was_empty_at_the_last_poll_is_read_to_its_end(tmp_path, rotation):
    lay_out(tmp_path, {"b.log": ""})
    script = f"echo two >>b.log; echo three >>b.log; {rotation}"
    assert between_polls(tmp_path, "*.log", '{"n":1}\n', script, 3) == (['{"n":1}', "two", "three"], [])


def test_a_renamed_file_that_grows_during_the_poll_is_not_shown_again(tmp_path, monkeypatch):
    rotated, find = tmp_path / "app.log.1", LocalStore.find

    def find_and_write(store, key):
        found = find(store, key)
        if key == str(rotated) and found.size == len(numbered(*range(99))):
            append(rotated, numbered(99))
        return found

    monkeypatch.setattr(LocalStore, "find", find_and_write)
    script = f"echo '{numbered(98).decode().strip()}' >>app.log; mv app.log app.log.1"
    lines, _ = between_polls(tmp_path, "app.log", numbered(*range(98)), script, 100)
    assert [json.loads(line)["n"] for line in lines] == list(range(100))


@pytest.mark.parametrize("vacate", [lambda log: log.write_text(""), os.unlink], ids=["truncated", "deleted"])
@pytest.mark.parametrize("size", [1, 600])
def test_the_same_lines_are_new_once_a_poll_has_found_the_file_empty_or_deleted(tmp_path, vacate, size):
    log, expected = lay_out(tmp_path, {"job.log": numbered(*range(size))}) / "job.log", list(range(size))
    os.utime(log, (1e9, 1e9))
    with Followed(tmp_path, tuning=LISTING) as followed:
        for turn, more in enumerate([[], [size], []]):
            vacate(log)
            for mark in (-2 * turn - 1, -2 * turn - 2):  # The poll that finds the second began after the first.
                append(tmp_path / "marks.log", numbered(mark))
                expected.append(mark)
                assert followed.values(len(expected)) == expected
            append(log, numbered(*range(size), *more))
            expected += [*range(size), *more]
            assert followed.values(len(expected)) == expected


def test_a_deleted_file_s_unfinished_line_is_shown(tmp_path):
    script = """printf '{"n":2}\\nhalf' >>app.log; rm app.log"""
    assert between_polls(tmp_path, "app.log", '{"n":1}\n', script, 3) == (['{"n":1}', '{"n":2}', "half"], [])


@pytest.mark.parametrize(("rotation", "held"), [(":>app.log", 9), ("mv app.log gone; gzip gone", 0)])
def test_an_end_that_cannot_be_found_is_noted(tmp_path, rotation, held):
    script = f"""echo '{{"n":2}}' >>app.log; {rotation}; echo '{{"n":9}}' >app.log.x; echo '{{"n":3}}' >>app.log"""
    lines, notes = between_polls(tmp_path, "app.log", '{"n":1}\n', script, 2, tuning=QUICK._replace(held_files=held))
    assert lines == ['{"n":1}', '{"n":3}']
    assert ["no copy of its end" in note for note in notes] == [True, True]  # It is told once, and is in the report.


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")
def test_a_file_is_followed_into_another_folder_and_is_not_kept_open(tmp_path):
    def held():
        return [fd for fd in os.listdir("/proc/self/fd") if str(tmp_path) in os.path.realpath(f"/proc/self/fd/{fd}")]

    log, old = lay_out(tmp_path, {"app.log": numbered(1), "old/x": ""}) / "app.log", tmp_path / "old/app.log.1"
    with Followed(log) as followed:
        log.rename(old)
        for n, path in enumerate([log, old, old], 2):
            append(path, numbered(n))
            assert followed.values(n)[-1] == n
        append(old, numbered(5))
        old.unlink()
        assert followed.values(5) == [1, 2, 3, 4, 5]
    assert not held()


def test_the_stored_bytes_are_those_that_were_read(tmp_path, monkeypatch):
    read, pread = [], os.pread
    monkeypatch.setattr(os, "pread", lambda *args: read.append(pread(*args)) or read[-1])
    with Followed(lay_out(tmp_path, {"a.log": numbered(1), "b.log": numbered(2)})) as followed:
        append(tmp_path / "a.log", numbered(3))
        followed.values(3)
    assert followed.result.report.bytes_fetched == sum(map(len, read))


@pytest.mark.parametrize("start", [None, "2026-01-02"])
def test_lines_that_continue_an_event_which_has_been_shown_are_shown_too(tmp_path, start):
    log = lay_out(tmp_path, {"app.log": "2026-01-01 00:00:00 INFO old\n2026-01-02 03:04:05 INFO up\n"}) / "app.log"
    before = 1 if start else 2
    with Followed(log, "select __line__ as line", start=start) as followed:
        append(log, "2026-01-02 03:04:06 ERROR failed\n\tat one\n")
        followed.values(before + 1)
        append(log, "\tat two\n2026-01-02 03:04:07 INFO again\n")
        assert followed.values(before + 3, "line")[before:] == [
            "2026-01-02 03:04:06 ERROR failed\n\tat one",
            "\tat two",
            "2026-01-02 03:04:07 INFO again",
        ]


@pytest.mark.parametrize(
    ("statement", "dialect"),
    [
        ("select n * 2 as twice from log where n > 1 limit 2", "sls"),
        ("select n * 2 as twice from log where n > 1 limit 2", "athena"),
        ("n > 1 | extend twice = n * 2 | project twice | limit 2", "sls"),
        ("earliest=-1h n>1 | eval twice=n*2 | table twice | head 2", "splunk"),
    ],
)
def test_row_wise_stages_run_and_a_limit_ends_it(tmp_path, statement, dialect):
    log = lay_out(tmp_path, {"a.log": jsonl({"time": int(time.time()), "n": n} for n in (1, 2))}) / "a.log"
    with Followed(log, statement, dialect=dialect) as followed:
        append(log, jsonl({"time": int(time.time()) + 60, "n": n} for n in (0, 3, 4)))
        followed._thread.join(PATIENCE)
        assert followed.rows == [{"twice": 4}, {"twice": 6}]
    assert followed.result.report.complete


@pytest.mark.parametrize(
    ("statement", "options", "named"),
    [
        ("select count(*)", {}, "an aggregate"),
        ("select n, count(*) group by 1 order by 2 limit 3", {}, "an aggregate"),
        ("select n order by n", {}, "a sort"),
        ("select n order by __time__ limit 5", {}, "a sort"),
        ("select row_number() over ()", {}, "a window"),
        ("select a.n from log a join log b on a.n = b.n", {}, "a join"),
        ("select n from log where n in (select n from log)", {}, "a subquery"),
        ("* | limit 5 | where n > 1", {}, "after the limit"),
        ("n=1 | eval m=n | dedup m | head 1", {"dialect": "splunk"}, "`dedup`"),
        ("* | streamstats count", {"dialect": "splunk"}, "`streamstats`"),
        ("[search n=1 | fields n]", {"dialect": "splunk"}, "a subsearch"),
        ("latest=now", {"dialect": "splunk"}, "latest="),
        ("*", {"end": "2030-01-01"}, "--to"),
        ("*", {"reverse": True}, "--reverse"),
        ("*", {"by_time": True}, "--by-time"),
        ("*", {"context": 2}, "context"),
        ("*", {"poll": 0}, "between polls"),
    ],
)
def test_what_needs_the_end_is_refused_before_anything_is_read(statement, options, named):
    with pytest.raises(logscan.UsageError, match=named):
        logscan.query("/no/such/folder", statement, follow=True, **options)


def test_a_container_s_log_is_read_on_from_where_it_was(tmp_path):
    def lines(*numbers):
        return "".join(f'2026-01-02T03:04:05.1Z std{("out", "err")[n % 2]} F {{"n":{n}}}\n' for n in numbers)

    log = lay_out(tmp_path, {"0.log": lines(*range(1000))}) / "0.log"
    with Followed(log) as followed:
        for n in range(1000, 1005):
            append(log, lines(n))
            assert followed.values(n + 1) == list(range(n + 1))
    assert followed.result.report.bytes_scanned < 1.1 * log.stat().st_size


def test_terms_and_parameters_hold_for_what_arrives(tmp_path):
    log = lay_out(tmp_path, {"a.log": jsonl([{"n": 2, "who": "ann"}])}) / "a.log"
    with Followed(log, "select * where n > $least", terms=["ann", "bob"], params={"least": 1}) as followed:
        append(log, jsonl({"n": n, "who": who} for n, who in [(1, "bob"), (3, "eve"), (4, "bob")]))
        assert followed.values(2) == [2, 4]
    assert followed.values(2, "__terms__") == [["ann"], ["bob"]]


def test_what_collects_needs_a_limit(tmp_path):
    lay_out(tmp_path, {"a.log": numbered(1, 2, 3)})
    endless = logscan.query(tmp_path, "*", follow=True)
    for use in (
        endless.to_arrow,
        lambda: endless.report,
        *(lambda f=f: endless.write(io.BytesIO(), f) for f in ("csv", "parquet")),
    ):
        with pytest.raises(logscan.UsageError):
            use()
    assert logscan.query(tmp_path, "*", follow=True, offset=1, lines=2).to_arrow()["n"].to_pylist() == ["2", "3"]
    with pytest.raises(logscan.UsageError, match="histogram"):
        logscan.histogram(tmp_path, follow=True)
    with pytest.raises(logscan.UsageError, match="--analyze"):
        logscan.explain(tmp_path, "*", follow=True, analyze=True)
    with pytest.raises(logscan.UsageError, match="for --follow"):
        logscan.query(tmp_path, "*", tail=3)
    assert logscan.estimate(tmp_path, "*", follow=True).bytes_scanned == len(numbered(1, 2, 3))


def test_closing_ends_the_run_and_leaves_only_the_ledger_s_line(tmp_path):
    lay_out(tmp_path, {"a.log": numbered(1, 2)})
    with logscan.query(tmp_path, "*", follow=True) as result:
        rows = iter(result)
        assert next(rows) == {"n": 1}
    *_, entry = ledger.entries()
    assert entry.bytes_scanned == len(numbered(1, 2))
    assert os.listdir(tmp_path) == ["a.log"]


def test_tail_gives_the_last_rows_of_the_last_written(tmp_path):
    lay_out(tmp_path, {"a.log": numbered(4, 5), "b.log": numbered(1, 2, 3)})
    os.utime(tmp_path / "b.log", (1e9, 1e9))
    with Followed(tmp_path, tail=3) as followed:
        append(tmp_path / "b.log", numbered(6, 7, 8, 9))
        assert followed.values(7) == [3, 4, 5, 6, 7, 8, 9]
    assert "last 3 of the 5 rows" in followed.told[0]


@pytest.mark.parametrize("tuning", [QUICK, GLANCING])
def test_a_folder_that_is_not_there_yet_is_waited_for(tmp_path, tuning):
    with Followed(tmp_path / "logs", tuning=tuning) as followed:
        for n in range(3):
            lay_out(tmp_path, {f"logs/{n}/deep/a.log": ""})
            append(tmp_path / f"logs/{n}/deep/a.log", numbered(n))
            assert followed.values(n + 1)[-1] == n
    assert "Waiting" in followed.told[0]
    with pytest.raises(logscan.SourceError, match="no file or folder"):
        list(logscan.query(tmp_path / "mis" / "spelt", "*", follow=True))


def test_what_cannot_be_read_is_told_once_and_the_rest_goes_on(tmp_path):
    with Followed(lay_out(tmp_path, {"a.log": numbered(1)})) as followed:
        lay_out(tmp_path, {"cut.log.gz": gzip.compress(b"x" * 99)[:15]})
        pyarrow.parquet.write_table(pa.table({"n": [0]}), tmp_path / "t.parquet")
        followed.until(lambda: len(followed.told) == 2)
        for n in range(2, 12):
            append(tmp_path / "a.log", numbered(n))
            assert followed.values(n)[-1] == n
    assert sorted(followed.told) == [
        f"problem: {each.object}: {each.reason}" for each in followed.result.report.problems
    ]


def test_a_file_that_cannot_be_read_is_told_of_though_it_is_being_written(tmp_path):
    with Followed(tmp_path, tuning=QUICK._replace(first_retry_seconds=600)) as followed:
        pyarrow.parquet.write_table(pa.table({"n": [0]}), tmp_path / "t.parquet")
        followed.until(lambda: "Parquet" in followed.told[-1])


def test_objects_known_to_be_out_of_range_are_not_read_until_they_grow(tmp_path):
    old = "no time\n" + "2020-01-01 00:00:00 INFO old\n" * 5
    lay_out(tmp_path, {"old.log": old})
    assert not list(logscan.query(tmp_path, "select __time__", start="-5m"))
    with Followed(tmp_path, "select __line__ as line", start="-5m") as followed:
        assert followed.result.progress.bytes_scanned == 0
        append(tmp_path / "old.log", "2020-01-01 00:00:01 INFO late\n2100-01-01 00:00:00 INFO new\n")
        assert followed.values(1, "line") == ["2100-01-01 00:00:00 INFO new"]


def test_logs_that_have_long_gone_are_forgotten_and_the_rest_are_not(tmp_path):
    lay_out(tmp_path, {"stays.log": numbered(0)})
    with Followed(tmp_path, tuning=QUICK._replace(gone_seconds=0, gone_logs=2)) as followed:
        for n in range(1, 9):
            lay_out(tmp_path, {f"spool-{n}.log": numbered(n)})
            followed.values(n + 1)
            (tmp_path / f"spool-{n}.log").unlink()
        append(tmp_path / "stays.log", numbered(9))
        assert followed.values(10) == list(range(10))


def test_row_blocks_are_followed_as_ingest_adds_them(tmp_path):
    logs = lay_out(tmp_path / "logs", {"a.log": numbered(1, 2)})
    logscan.ingest(logs, tmp_path / "store")
    with Followed(tmp_path / "store") as followed:
        append(logs / "a.log", numbered(3))
        logscan.ingest(logs, tmp_path / "store")
        assert followed.values(3) == [1, 2, 3]
    assert followed.result.report.complete


def test_several_sources_give_a_shared_file_s_lines_once(tmp_path):
    lay_out(tmp_path, {"a/2026/x.log": numbered(1), "b/y.log": numbered(2)})
    with Followed([f"{tmp_path}/a/{{yyyy}}/", tmp_path / "a", tmp_path / "b", tmp_path / "c"]) as followed:
        for n, name in enumerate(["a/2026/x.log", "a/2026/new.log", "c", "b/y.log"], 3):
            append(tmp_path / name, numbered(n))
            followed.values(n)
    assert followed.values(6) == [1, 2, 3, 4, 5, 6]


def test_new_objects_on_s3_show_and_polling_is_priced(bucket):
    bucket.put("logs/2026/01/02/a.gz", gzip.compress(numbered(1)))
    tuning = QUICK._replace(small_sweep_requests=0)
    with Followed(f"{bucket.url}/logs/{{yyyy}}/{{mm}}/{{dd}}/", tuning=tuning, prices="s3") as followed:
        bucket.put("logs/2026/01/02/a.gz", gzip.compress(numbered(1, 2)))
        followed.values(2)
        bucket.put("logs/2026/01/03/a.gz", gzip.compress(numbered(3)))
        assert followed.values(3) == [1, 2, 3]
    assert "every 0.05 s takes about 72,0" in followed.told[0]
    assert "requests an hour, which cost $0.36" in followed.told[0]
    report, (*_, entry) = followed.result.report, ledger.entries()
    assert (report.complete, report.events_scanned, entry.requests) == (True, 3, report.requests)


def test_an_object_on_s3_shows_when_all_before_it_were_out_of_range(bucket):
    bucket.put("logs/2020/01/02/a.log", numbered(1))
    source, tuning = f"{bucket.url}/logs/{{yyyy}}/{{mm}}/{{dd}}/", QUICK._replace(small_sweep_requests=0)
    with Followed(source, tuning=tuning, start="-5m") as followed:
        bucket.put(time.strftime("logs/%Y/%m/%d/a.log", time.gmtime()), numbered(2))
        assert followed.values(1) == [2]


@pytest.mark.slow
def test_polling_alone_ends_at_the_limit_on_spending(bucket):
    result = logscan.query(f"{bucket.url}/none/", "*", follow=True, poll=0.01, prices="s3", max_cost="0.00005")
    with pytest.raises(logscan.IncompleteResult, match="--max-cost"):
        list(result)


def test_the_limit_on_scanning_holds_for_what_is_there_and_what_arrives(tmp_path):
    log = lay_out(tmp_path, {"a.log": numbered(*range(10))}) / "a.log"
    with pytest.raises(logscan.BudgetError):
        list(logscan.query(log, "*", follow=True, max_scan=50))
    with Followed(log, max_scan=200) as followed:
        append(log, numbered(*range(10, 99)))
        followed._thread.join(PATIENCE)
        assert "--max-scan" in followed.result.report.problems[0].reason
    assert followed.values(10) == list(range(len(followed.rows)))


def started(*args):
    return subprocess.Popen([*COMMAND, "query", *map(str, args), "-f"], stdout=-1, stderr=-1, text=True)


def next_line(process):
    lines = queue.Queue()
    threading.Thread(target=lambda: lines.put(process.stdout.readline()), daemon=True).start()
    return lines.get(timeout=PATIENCE)


@pytest.mark.parametrize(
    "format", ["table", *(pytest.param(each, marks=pytest.mark.slow) for each in ("jsonl", "raw", "csv"))]
)
def test_the_command_flushes_each_row_and_ends_with_its_summary(tmp_path, format):
    log = lay_out(tmp_path, {"a.log": numbered(11)}) / "a.log"
    with started(log, "select n", "-o", format) as process:
        try:
            while "11" not in (line := next_line(process)):
                assert line
            append(log, numbered(22))
            assert "22" in next_line(process)
            process.send_signal(signal.SIGTERM if signal.getsignal(signal.SIGINT) == signal.SIG_IGN else signal.SIGINT)
            assert process.wait(PATIENCE) in (130, 143)
        finally:
            process.kill()
        summary = process.stderr.read()
    assert summary.startswith("2 rows")
    assert summary.endswith(" complete\n")


@pytest.mark.slow
def test_a_closed_pipe_ends_it_with_no_more_rows(tmp_path):
    with started(lay_out(tmp_path, {"a.log": numbered(1)}), "*") as process:
        try:
            next_line(process)
            process.stdout.close()
            assert (process.wait(PATIENCE), process.stderr.read()) == (0, "")
        finally:
            process.kill()


@pytest.mark.slow
def test_standard_input_is_followed_to_its_end():
    done = cli("query", "-", "n > 1", "--follow", input=numbered(1, 2).decode())
    assert (done.returncode, done.stdout) == (0, '{"n":2}\n')


def test_a_log_that_is_truncated_while_its_copy_is_compared_shows_once(tmp_path, tmp_path_factory, monkeypatch):
    log, copy, is_copy = tmp_path / "app.log", tmp_path / "app.log.1", Lineage.is_copy
    log.write_bytes(numbered(*range(50)))
    truncated = threading.Event()

    def truncating_first(lineage, compared):
        if compared.found.key == str(copy) and not truncated.is_set():
            log.write_bytes(b"")
            truncated.set()
        return is_copy(lineage, compared)

    monkeypatch.setattr(Lineage, "is_copy", truncating_first)
    with logscan.query(tmp_path, "*", follow=True, tuning=LISTING) as result:
        rows = iter(result)
        shown = [next(rows)["n"] for _ in range(50)]
        append(log, numbered(50, 51))
        shutil.copyfile(log, tmp_path_factory.mktemp("whole") / "copy").rename(copy)
        shown += [next(rows)["n"] for _ in range(2)]
        assert truncated.is_set()
        append(log, numbered(52))
        shown.append(next(rows)["n"])
    assert shown == list(range(53))
