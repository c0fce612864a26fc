"""Each event once: through growth, rotation, failures, crashes and changes to the job."""

import gzip
import io
import json
import os
import random
import shutil
import signal
import time
import urllib.request

import pyarrow.parquet
import pytest
from helpers import TESTS, Bucket, cli, killed_midway, lay_out, rows
from jobs import ROUTING, events, following, numbers, saved, started, until
from proxy import Proxy, Unconditional

import logscan
from logscan.common.tuning import Tuning
from logscan.transform import lease

pytestmark = pytest.mark.usefixtures("own_home")

IMPATIENT = Tuning(first_retry_seconds=0.05, quiet_seconds=0.05, tick_seconds=0.02)


@pytest.fixture
def job(tmp_path):
    (tmp_path / "in").mkdir()
    return {
        "name": "j",
        "source": tmp_path / "in",
        "shards": 2,
        "poll": 1,
        "destinations": {"default": tmp_path / "out"},
    }


def catch_up(job, tuning=IMPATIENT, **options):
    return logscan.Transform(job, tuning=tuning).run(once=True, **options)


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_a_growing_file_is_read_to_its_last_whole_event_through_rotation(job, tmp_path):
    log, third = tmp_path / "in/app.log", events(2, 3)

    def holds(count):
        catch_up(job)
        return numbers(tmp_path / "out") == list(range(count))

    append(log, events(0, 2) + third[:-9])
    assert holds(2)
    assert holds(2)
    append(log, third[-9:] + events(3, 5))
    assert holds(5)
    append(log, events(5, 7))
    log.rename(rotated := log.with_name("app.log.1"))
    append(log, events(7, 9))
    assert holds(9)
    rotated.with_name("app.log.2.gz").write_bytes(gzip.compress(rotated.read_bytes()))
    append(log, events(9, 10))
    shutil.copy(log, rotated)
    log.write_bytes(events(10, 12))
    assert holds(12)


def test_a_replaced_object_is_taken_whole_unless_it_only_grew(job, bucket, tmp_path):
    job["source"] = bucket.url
    for body, expected in ((events(0, 3), [0, 1, 2]),) * 2 + ((events(0, 5), [0, 1, 2, 3, 4]),):
        bucket.put("a", body)
        assert (catch_up(job).total("replaced"), numbers(tmp_path / "out")) == (0, expected)
    bucket.put("a", events(5, 7))
    assert (catch_up(job).total("replaced"), numbers(tmp_path / "out")) == (1, list(range(7)))


@pytest.fixture(params=["folder", "bucket"])
def place(request, job, tmp_path):
    """Writes and deletes the objects of the job's source."""
    if request.param == "folder":
        return lambda name, body: lay_out(job["source"], {name: body}) if body else (job["source"] / name).unlink()
    bucket = request.getfixturevalue("bucket")
    job["source"] = bucket.url
    return lambda name, body: (
        bucket.put(name, body) if body else bucket.client.delete_object(Bucket=bucket.name, Key=name)
    )


@pytest.mark.parametrize("name", ["a-2026-12-30.log", "a.1.log.gz", "a.log.2026-12-30_10", "a.log.old", "old/a.log.1"])
def test_a_rotated_log_is_known_by_its_content(job, place, tmp_path, name):
    place("a.log", events(0, 200))
    catch_up(job)
    place(name, (gzip.compress if name.endswith(".gz") else bytes)(events(0, 203)))
    place("a.log", events(203, 205))
    assert (catch_up(job).total("events_in"), numbers(tmp_path / "out")) == (205, list(range(205)))


def test_a_log_and_its_compressed_copy_are_one(job, place, tmp_path):
    for name, count in [("a", 100), ("a.gz", 100), ("a", 150), ("a.gz", 120), ("a", 0), ("a.gz", 160), ("a.gz", 160)]:
        body = events(0, count)
        place(name, body and gzip.compress(body, mtime=random.randrange(999)) if name == "a.gz" else body)
        status = catch_up(job)
    assert (status.total("replaced"), numbers(tmp_path / "out")) == (0, list(range(160)))


def test_a_change_in_the_middle_is_a_replacement_and_two_like_logs_are_two(job, place, tmp_path):
    place("a.log", events(1000, 2000))
    catch_up(job)
    place("a.log", events(1000, 2000).replace(b'"n": 1500', b'"n": 9999'))
    with pytest.raises(logscan.IncompleteJob, match="seems to repeat events"):
        catch_up(job)
    assert catch_up(job, repeats="take").total("replaced") == 1
    place("b.log", events(0, 1))
    catch_up(job)
    place("b-copy.log", events(0, 1))
    until(lambda: catch_up(job).total("events_in") == 2002)


@pytest.mark.parametrize(
    ("whole", "cut"),
    [
        (b'{"n":0}\n{"n":1,"m":"b c"}\n{"n":2}\n', 19),
        (b'{\n "n": 0\n}\n{\n "n": 1,\n "m": "b c"\n}\n{\n "n": 2\n}\n', 23),
        (b'n,m\n0,a\n1,"b\nc"\n2,a\n', 13),
    ],
)
def test_half_an_event_waits(job, place, tmp_path, whole, cut):
    name = "a.csv" if whole.startswith(b"n,") else "a"
    place(name, whole[:cut])
    assert "which is waiting" in catch_up(job).notes[0]
    place(name, whole)
    status = catch_up(job)
    assert numbers(tmp_path / "out") == [0, 1, 2]
    assert len(rows(tmp_path / "out", "select m where m like 'b_c'")) == 1
    assert (status.total("events_in"), status.total("events_dropped"), status.notes) == (3, 0, [])


def test_an_unreadable_object_is_reported_and_tried_again(job, tmp_path):
    whole = gzip.compress(events(10, 3000))
    lay_out(tmp_path / "in", {"a": events(0, 10), "b.gz": whole[:-200], "c": events(3000, 3010)})
    with pytest.raises(logscan.IncompleteJob, match=r"b\.gz"):
        catch_up(job | {"shards": 1})
    assert numbers(tmp_path / "out") == [*range(10), *range(3000, 3010)]
    status = cli("transform", "status", "j")
    assert ([json.loads(line)["errors"] for line in status.stdout.splitlines()], "b.gz" in status.stderr) == ([1], True)
    told = []
    with following(job, on_error=told.append):
        until(lambda: told)
        lay_out(tmp_path / "in", {"b.gz": whole})
        until(lambda: numbers(tmp_path / "out") == list(range(3010)))


@pytest.mark.slow
def test_following_polls_the_latest_keys_and_sweeps_for_late_ones(job, bucket, tmp_path):
    bucket.put("day2/a", events(0, 1))
    with Proxy(bucket.endpoint) as proxy:
        job |= {"source": {"url": bucket.url, "endpoint_url": proxy.url}, "sweep": 5}
        with following(job, IMPATIENT._replace(small_sweep_requests=0, recent_folders=1)) as transform:
            until(lambda: numbers(tmp_path / "out"))
            bucket.put("day1/late", events(2, 3))
            bucket.put("day3/new", events(1, 2))
            until(lambda: numbers(tmp_path / "out") == [0, 1, 2])
        listings = [path for path in proxy.paths if "list-type" in path]
    assert any("start-after=day2" in path for path in listings)
    assert transform.status().listing["requests"] == len(listings)


def test_the_command_serves_metrics_refuses_a_rival_and_stops_on_sigterm(job, tmp_path):
    lay_out(tmp_path / "in", {"a": events(0, 5)})
    with started(path := saved(tmp_path, job | {"shards": 1}), "--metrics-port", "0") as process:
        try:
            url = process.stderr.readline().split()[-1]
            line = b'logscan_transform_events_out_total{job_name="j",shard="0"} 5\n'
            until(lambda: line in urllib.request.urlopen(url).read())
            with pytest.raises(logscan.UsageError, match=f"running already, as process {process.pid}"):
                catch_up(path)
            assert logscan.transform_status("j")[0].state == "running"
        finally:
            process.terminate()
        assert (process.wait(), "5 in, 5 out" in process.stderr.read()) == (0, True)
    assert catch_up(path).total("events_in") == 5


def test_two_runners_that_both_believe_in_their_lease_write_each_event_once(job, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "is_held", lambda _: False)
    lay_out(tmp_path / "in", {"first": events(0, 1)})
    tuning = IMPATIENT._replace(status_seconds=600)
    with following(job, tuning):
        until(lambda: numbers(tmp_path / "out"))
        with following(job, tuning):
            lay_out(tmp_path / "in", {f"{n}": events(n, n + 1) for n in range(1, 40)})
            until(lambda: len(numbers(tmp_path / "out")) >= 40)
            time.sleep(1.2)
    assert numbers(tmp_path / "out") == list(range(40))


def test_a_changed_job_needs_a_choice(job, tmp_path):
    lay_out(tmp_path / "in", {"a": events(0, 4)})
    catch_up(job)
    lay_out(tmp_path / "in", {"b": events(4, 8)})
    job["script"] = "* | where n % 2 = 0"
    with pytest.raises(logscan.UsageError, match=r"script changed.*--go-on.*--start-over"):
        catch_up(job)
    catch_up(job, on_change="go-on")
    assert numbers(tmp_path / "out") == [0, 1, 2, 3, 4, 6]
    catch_up(job, on_change="start-over")
    assert numbers(tmp_path / "out") == [0, 2, 4, 6]
    (tmp_path / "in/a").unlink()
    with pytest.raises(logscan.UsageError, match="no longer has"):
        catch_up(job, on_change="start-over")
    assert numbers(tmp_path / "out") == [0, 2, 4, 6]


def test_old_records_are_tidied_and_the_job_outlives_its_machine(job, tmp_path, monkeypatch):
    for count in (9, 12):
        monkeypatch.setenv("LOGSCAN_HOME", str(tmp_path / f"home{count}"))
        lay_out(tmp_path / "in", {f"f{n}x": events(n, n + 1) for n in range(count)})
        tuning = IMPATIENT._replace(records_kept=2, batch_objects=1)
        assert catch_up(job | {"shards": 1}, tuning).total("events_in") == count
    assert numbers(tmp_path / "out") == list(range(12))
    assert len(list(tmp_path.rglob("*.batch"))) <= 3


def test_a_backlog_over_the_spending_limit_is_refused(job, bucket, tmp_path):
    bucket.put("a", events(0, 5000))
    with pytest.raises(logscan.BudgetError, match="--max-cost"):
        catch_up(job | {"source": bucket.url}, prices="s3", max_cost="0.000001")
    assert numbers(tmp_path / "out") == []
    assert catch_up(job | {"source": bucket.url}, prices="s3").total("events_out") == 5000


def test_a_store_that_ignores_conditional_writes_is_refused(job, bucket):
    proxy = Unconditional(bucket.endpoint)
    with proxy, pytest.raises(logscan.SourceError, match="ignores conditional writes"):
        catch_up(job | {"destinations": {"default": {"url": bucket.url, "endpoint_url": proxy.url}}})
    assert "Contents" not in bucket.client.list_objects_v2(Bucket=bucket.name)


@pytest.mark.parametrize("writes", [0, 1])
def test_a_recorded_batch_is_finished_after_a_crash_though_its_file_has_grown(job, tmp_path, writes):
    log = lay_out(tmp_path / "in", {"a.log": events(0, 12)}) / "a.log"
    os.utime(log, (1, 1))
    job |= {"script": ROUTING, "destinations": {"odd": tmp_path / "odd", "default": tmp_path / "out"}}
    killed_midway(writes, "Transform", saved(tmp_path, job), suffix=".rows.zst")
    assert (len(list(tmp_path.rglob("*.batch"))), len(list(tmp_path.rglob("*.rows.zst")))) == (1, writes)
    append(log, events(12, 20))
    catch_up(job)
    assert (numbers(tmp_path / "odd"), numbers(tmp_path / "out")) == (list(range(1, 20, 2)), list(range(0, 20, 3)))


@pytest.mark.slow
def test_kills_and_failing_writes_leave_what_one_clean_run_does(job, bucket, tmp_path, request):
    dice, other, rounds = random.Random(9), Bucket(bucket.endpoint), request.config.getoption("--kill-rounds")
    job |= {"source": f"{bucket.url}/in", "script": ROUTING, "shards": 4}
    job["script"] += ".let dated = $safe; $dated;"
    dated = {"url": f"{other.url}/dated/dt={{yyyy}}-{{mm}}-{{dd}}-{{hh}}/", "format": "parquet"}
    places = {"odd": f"{bucket.url}/odd", "default": f"{other.url}/out"}
    path, writes, killed = saved(tmp_path, job | {"destinations": places | {"dated": dated}}), [], 0

    def fault(_, path):
        if path.endswith((".rows.zst", ".parquet")):
            writes.append(path)
        elif "/shard-" not in path:
            return None
        return dice.choice([(500, "InternalError"), (403, "AccessDenied"), "reset", "cut", *[None] * 16])

    with Proxy(bucket.endpoint, fault, methods=["PUT"]) as proxy:
        for round_ in range(rounds):
            for n in range(round_ * 8, round_ * 8 + 8):
                bucket.put(f"in/{dice.random()}.gz", gzip.compress(events(n * 200, n * 200 + 200)))
            goal = len(writes) + dice.randint(1, 6)
            with started(path, "--endpoint-url", proxy.url) as process:
                deadline = time.monotonic() + 8
                while len(writes) < goal and time.monotonic() < deadline:
                    time.sleep(0.002)
                time.sleep(dice.random() / 30)
                process.kill()
                killed += process.wait() == -signal.SIGKILL
        proxy.fault = lambda *_: None
        logscan.Transform(path, endpoint_url=proxy.url, tuning=IMPATIENT).run(once=True)
    catch_up(job | {"name": "clean", "destinations": {name: tmp_path / name for name in [*places, "dated"]}})
    for name, url in places.items():
        assert rows(url, "* | sort n") == rows(tmp_path / name, "* | sort n")
    assert (killed, numbers(places["odd"])) == (rounds, list(range(1, rounds * 1600, 2)))
    hours = []
    for page in other.client.get_paginator("list_objects_v2").paginate(Bucket=other.name, Prefix="dated/dt="):
        for key in (each["Key"] for each in page["Contents"]):
            body = io.BytesIO(other.client.get_object(Bucket=other.name, Key=key)["Body"].read())
            hours += [(int(n), key.split("/")[1]) for n in pyarrow.parquet.read_table(body)["n"].to_pylist()]
    expected = [time.strftime("dt=%Y-%m-%d-%H", time.gmtime(1_700_000_000 + n)) for n in range(rounds * 1600)]
    assert sorted(hours) == list(enumerate(expected))


def test_the_state_of_format_1_is_resumed(tmp_path):
    shutil.copytree(TESTS / "stored/v1/job", tmp_path / "out")
    lay_out(tmp_path / "in", {"a": events(0, 1)})
    job = {"name": "stored", "source": tmp_path / "in", "destinations": {"default": tmp_path / "out"}}
    assert logscan.Transform(job).status().total("events_in") == 3
    assert catch_up(job, on_change="go-on").total("events_in") == 4
    assert numbers(tmp_path / "out") == [0, 10, 11, 12]
