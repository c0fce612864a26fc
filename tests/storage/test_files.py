"""Links, pipes, dates and writes that meet a scan of local files."""

import os
import time

import pytest
from helpers import jsonl, lay_out, rows, value

import logscan
from logscan.common.tuning import Tuning
from logscan.scanner import _kernel
from logscan.storage.local import LocalStore

COUNT = "select count(*)"


@pytest.fixture
def linked(tmp_path):
    lay_out(tmp_path, {"s/dt=1/a.json": '{"id":1}\n', "s/dt=2/b.json": '{"id":2}\n', "outside/c.json": '{"id":3}\n'})
    for link, target in {
        "s/current": "dt=2",
        "s/dt=1/latest.json": "../dt=2/b.json",
        "s/dt=1/loop": "..",
        "s/dt=2/loop": "..",
        "s/x": "../outside",
        "s/y": "../outside",
    }.items():
        (tmp_path / link).symlink_to(target)
    os.mkfifo(tmp_path / "s/dt=1/pipe.json")
    return tmp_path / "s"


@pytest.mark.parametrize("pattern", ["", "**", "**/*.json", "*/*.json", "*", "*/", "{place}/"])
def test_each_file_is_read_once_and_by_its_own_path(linked, pattern):
    found = rows(f"{linked}/{pattern}", "select id, dt")
    assert found == [{"id": "1", "dt": "1"}, {"id": "2", "dt": "2"}, {"id": "3", "dt": None}]


def test_a_link_is_followed_where_nothing_else_leads_to_its_target(linked):
    assert rows(linked / "cur*/*.json", "select id") == [{"id": "2"}]
    assert rows(linked / "*/l*.json", "select id") == [{"id": "2"}]
    assert value(f"{linked}/{{place}}/", "select count(*) where place = 'current'") == 0


def test_a_large_folder_of_odd_names_and_dates_is_read_in_key_order(tmp_path):
    names = ["a.b", "a/b", "a0", "a-", "é", "z", *(f"m{number}" for number in range(600))]
    lay_out(tmp_path, {name: jsonl([{"name": name}]) for name in names})
    for name, seconds in {"a0": -1, "m7": 0, "z": 2**33 + 2**31}.items():
        os.utime(tmp_path / name, (seconds, seconds))
    os.mkfifo(tmp_path / "m300.pipe")
    assert [row["name"] for row in rows(tmp_path, "select name")] == sorted(names)


def test_a_folder_that_a_glob_cannot_list_is_a_problem(tmp_path, monkeypatch):
    lay_out(tmp_path, {"a/x.json": "{}\n", "b/x.json": "{}\n"})
    for module, name in ((os, "listdir"), (_kernel, "folder_names")):

        def denying(path, listing=getattr(module, name)):  # noqa: B008 - the original, before it is replaced
            if path.rstrip("/") == str(tmp_path / "b"):
                raise PermissionError
            return listing(path)

        monkeypatch.setattr(module, name, denying)
    with pytest.raises(logscan.IncompleteResult, match="denied"):
        rows(tmp_path / "*/*.json", COUNT)


def lines(version, count=40_000):
    return jsonl({"v": version, "n": n} for n in range(count))


def overwrite(path, data):
    with open(path, "r+b") as file:
        file.write(data)


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


@pytest.mark.parametrize("is_in_ranges", [False, True])
@pytest.mark.parametrize(
    ("write", "is_sound"),
    [
        (lambda path: overwrite(path, lines(2)), False),
        (lambda path: overwrite(path, lines(2, 50_000)), False),
        (lambda path: path.write_bytes(lines(2, 50_000)), False),
        (lambda path: path.write_bytes(lines(2, 30_000)), False),
        (lambda path: append(path, lines(1, 10)), True),
        (lambda path: path.chmod(0o600), True),
    ],
)
def test_a_write_during_a_read_never_mixes_versions(tmp_path, monkeypatch, write, is_sound, is_in_ranges):
    path, whole, read = lay_out(tmp_path, {"a": lines(1)}) / "a", LocalStore.open, []

    def interrupted(*args):
        for chunk in whole(*args):
            yield chunk
            read.append(chunk)
            if len(read) == 2:
                write(path)

    monkeypatch.setattr(LocalStore, "open", interrupted)
    tuning = Tuning(range_bytes=100_000) if is_in_ranges else Tuning()
    result = logscan.query(path, "select distinct v", allow_partial=True, threads=1, cache=False, tuning=tuning)
    assert (list(result), result.report.complete) == ([{"v": "1"}], is_sound)


@pytest.mark.parametrize("date", [0, 1, 1_000_000_000])
def test_a_file_whose_date_was_set_back_is_still_read(tmp_path, date):
    os.utime(lay_out(tmp_path, {"a": jsonl([{"time": time.time()}])}) / "a", (date, date))
    assert value(tmp_path, COUNT, start="-1h") == 1


def test_a_file_whose_date_was_reset_gives_its_times_a_year_from_its_change_time(tmp_path):
    hour_ago = int(time.time()) - 3600
    line = time.strftime("%b %d %H:%M:%S host app: text\n", time.gmtime(hour_ago))
    os.utime(lay_out(tmp_path, {"a": line}) / "a", (0, 0))
    assert value(tmp_path, "select __time__") == hour_ago


def test_an_event_delivered_into_the_next_days_folder(tmp_path):
    event = jsonl([{"time": "2026-03-04T10:00:00Z"}])
    lay_out(tmp_path, {f"2026/03/{day:02}/a": event for day in (3, 4, 5, 6)})
    source, hour = f"{tmp_path}/{{yyyy}}/{{mm}}/{{dd}}/", {"start": "2026-03-04T10:00", "end": "2026-03-04T11:00"}
    result = logscan.query(source, "select count(*) as n", **hour)
    assert list(result) == [{"n": 2}]
    assert "no event is filed over 24 h after its time or 2 h before it" in result.report.notes[0]
    assert [value(source, COUNT, slack=slack, **hour) for slack in ("1h", "2d")] == [1, 4]


def test_a_folder_with_no_value_is_no_field(tmp_path):
    lay_out(tmp_path, {"resourceId=/SUBSCRIPTIONS/1/y=2026/a.json": '{"resourceId":"/SUBSCRIPTIONS/1"}\n'})
    found = rows(tmp_path, "select resourceId, y where resourceId like '/SUB%'")
    assert found == [{"resourceId": "/SUBSCRIPTIONS/1", "y": "2026"}]


def test_a_folder_that_hides_another_value_is_noted_from_the_cache_too(tmp_path):
    lay_out(tmp_path, {"env=prod/dt=1/a": jsonl([{"dt": 1, "x": {"env": "no"}}] * 5000 + [{"Env": "dev", "dt": None}])})
    for is_cached in (False, True):
        report = logscan.query(tmp_path, "select env, dt, count(*) group by 1, 2").report
        assert [note.split()[0] for note in report.notes] == ["env"]
        assert bool(report.objects_cached) == is_cached
