"""Queries on a real Dask cluster, against the same queries in-process."""

import gzip
import json
import random
import subprocess
import sys
import time

import generators
import pytest
from case_files import text_cases
from containers import parquet, tar, zipped
from dask_cluster import DaskCluster
from helpers import cli, jsonl, lay_out, rows, seeds
from proxy import Proxy
from statements import START, statement
from timelines import SMALL, Timeline, drawn_question

import logscan
from logscan.common.statistics import Statistics
from logscan.common.tuning import Tuning
from logscan.engine.cluster import connection

pytestmark = [pytest.mark.usefixtures("own_home"), pytest.mark.xdist_group("cluster")]

COUNTED = [name for name in Statistics().numbers() if name in logscan.Report.__dataclass_fields__]
SAME = ["mode", "problems", "notes", "spellings", "values_not_numbers", "objects_read", "formats", *COUNTED]


def events(first, count):
    return jsonl({"time": START + n, "n": n, "k": f"k{n % 7}", "pad": "x" * 150} for n in range(first, first + count))


@pytest.fixture(scope="module")
def cluster(isolated, tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("dask"), workers=3) as started:
        yield started


@pytest.fixture
def many(bucket):
    for number in range(80):
        bucket.put(f"logs/{number:02}.gz", gzip.compress(events(100 * number, 100)))
    return f"{bucket.url}/logs"


def open_scans(cluster):
    return sum(
        cluster.client.run(
            lambda: len(getattr(sys.modules.get("logscan.engine.cluster.worker"), "_scans", ()))
        ).values()
    )


def test_a_search_looks_into_arrays(cluster, tmp_path):
    source = lay_out(tmp_path, {f"{n}": jsonl([{"n": n, "a": [{"b": [n, n + 1]}]}]) for n in range(4)})
    assert rows(source, "a.b=2 | select n", scheduler=cluster.address) == [{"n": "1"}, {"n": "2"}]


def test_workers_look_for_many_terms_at_once(cluster, tmp_path):
    source = lay_out(tmp_path, {f"{n}": jsonl([{"n": n, "k": f"word{n}"}]) for n in range(4)})
    words = "word1 or word3 or word5 or word7"
    for search in (words, f"k:({words})"):
        assert rows(source, f"{search} | select n", scheduler=cluster.address) == [{"n": "1"}, {"n": "3"}]


def test_a_limit_is_filled_before_a_later_blocks_error(cluster, tmp_path):
    source = lay_out(tmp_path, {f"{n:02}": jsonl([{"v": n if n < 20 else "x"}]) for n in range(40)})
    assert len(rows(source, "select cast(v as bigint) limit 16", scheduler=cluster.address)) == 16


def test_workers_read_parquet_archives_and_encodings(cluster, tmp_path):
    table = parquet({"time": range(START, START + 90), "n": range(90), "k": ["é"] * 90}, row_group_size=30)
    members = {"a": events(0, 50), "b": '{"n": 1, "k": "é"}\n'.encode("cp1252"), "core": bytes(99)}
    source = lay_out(tmp_path, {"a.parquet": table, "b.tgz": tar(members, "w:gz"), "c.zip": zipped(members)})
    options = {"encoding": "cp1252", "allow_partial": True}
    for text in ("select __source__, k, n", "select n order by __time__ desc limit 3", "k:é | select count(*)"):
        there, here = (logscan.query(source, text, scheduler=each, **options) for each in (cluster.address, None))
        assert (list(there), there.report.problems) == (list(here), here.report.problems)


def test_workers_learn_times_and_a_page_by_time_stops_them(cluster, many):
    session = logscan.connect(scheduler=cluster.address)
    assert list(session.query(many, "no-such-word", start=START)) == []
    window = session.query(many, "select n", start=START + 150, end=START + 152)
    assert (list(window), window.report.objects_read) == ([{"n": "150"}, {"n": "151"}], 1)
    newest = session.query(many, "k3 | select n order by __time__ desc limit 1")
    assert (list(newest), newest.report.objects_read) == ([{"n": "7997"}], 1)
    assert logscan.estimate(many, "*", end=START + 1).objects_read == 1


@pytest.mark.parametrize("seed", seeds(6, quick=1))
def test_no_shortcut_by_time_changes_the_rows(cluster, tmp_path, seed):
    dice = random.Random(seed)
    timeline = Timeline(tmp_path / "logs", dice)
    session = logscan.connect(scheduler=cluster.address, tuning=SMALL)
    for _ in range(10):
        text, options, expected = drawn_question(dice, timeline)
        assert [row["n"] for row in session.query(timeline.folder, text, **options)] == expected, (text, options)
        if dice.random() < 0.15:
            timeline.change()


def test_the_default_never_imports_dask(tmp_path):
    code = "import sys, logscan; list(logscan.query(sys.argv[1], 'select count(*)')); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, lay_out(tmp_path, {"a": "x"})], text=True).split()
    assert "duckdb" in modules and not {"dask", "distributed"} & set(modules)


@pytest.mark.slow
def test_the_text_cases(cluster, bucket, request):
    """Every fourth, unless --all-cluster-cases."""
    cases = [case.values for case in text_cases() if case.values[2][:1] != ["!"] and "__source__" not in case.values[1]]
    session = logscan.connect(scheduler=cluster.address)
    for number, (log, text, expected, dialect) in enumerate(
        cases[:: 1 if request.config.getoption("--all-cluster-cases") else 4]
    ):
        bucket.put(f"{number}/events.log", "\n".join(log) + "\n")
        try:
            with open(cluster.folder / "rows", "w+b") as file:
                session.query(f"{bucket.url}/{number}", text, dialect=dialect).write(file, "jsonl")
                assert file.seek(0) == 0 and file.read().decode().split("\n")[:-1] == expected, text
        except (logscan.StatementError, logscan.QueryError) as error:
            assert expected[0].startswith("!") and expected[0].partition(" ")[2] in str(error), text


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_the_one_law(cluster, bucket, seed):
    dice, source = random.Random(seed), f"{bucket.url}/logs"
    for name in [*map(str, range(30)), "dt=ok/5", "a=fail/6"]:
        lines = generators.mangled(dice, generators.log(dice, dice.choice([1, 30]))).replace(b"\0", b"")
        bucket.put(f"logs/{name}", gzip.compress(events(0, 9) + lines)[: -9 if name == "7" else None])
    if seed == 1:
        logscan.ingest(source, source := f"{bucket.url}/packed", allow_partial=True)
    for is_indexed in (False, True):
        if is_indexed:
            logscan.build_index(source, "a,b,msg,a.b", index_location=f"{bucket.url}/shared", allow_partial=True)
        for text in (statement(dice) for _ in range(5)):
            options = {"allow_partial": True, **dice.choice([{}, {"start": START + 3}, {"reverse": True}])}
            expected = rows(source, text, index=False, **options)
            assert rows(source, text, scheduler=cluster.address, **options) == expected, text


def test_the_report_is_the_same_and_tells_each_workers_part(cluster, bucket, many):
    bucket.put("logs/damaged.gz", gzip.compress(b'{"n": "one", "K": "k1"}\n' * 2)[:-4])
    for text in ("select k, sum(split_part(n, '#', 1)) as s, max(nn) as m group by 1 order by 1", "n < 5000 k:k1"):
        options = {"allow_partial": True, "cache": False}
        here = logscan.query(many, text, **options)
        with Proxy(bucket.endpoint) as proxy:
            there = logscan.query(many, text, scheduler=cluster.address, endpoint_url=proxy.url, **options)
            assert list(there) == list(here)
        assert [getattr(there.report, key) for key in SAME] == [getattr(here.report, key) for key in SAME]
        assert (there.report.requests, there.report.bytes_fetched) == (len(proxy.paths), sum(n for _, n in proxy.sent))
        workers = there.report.workers
        assert [each["name"] for each in workers] == ["w0", "w1", "w2"] and sum(w["blocks"] for w in workers) == 81
        assert sum(each["bytes_scanned"] for each in workers) == here.report.bytes_scanned


def test_only_results_travel(cluster, tmp_path):
    source = lay_out(tmp_path, {str(n): events(20_000 * n, 20_000) for n in range(3)})
    for text in (
        "select k, count(*), max(n), count(distinct k) group by 1",
        "select * order by n desc limit 3",
        "* | limit 3",
    ):
        result = logscan.query(source, text, scheduler=cluster.address, cache=False)
        assert sorted(map(str, result)) == sorted(map(str, rows(source, text)))
        assert sum(each["bytes_returned"] for each in result.report.workers) < 40_000
    assert list(logscan.histogram(source, scheduler=cluster.address)) == list(logscan.histogram(source))
    text = "select approx_percentile(n, 0.5)"
    assert rows(source, text, scheduler=cluster.address) == rows(source, text)
    assert "partial aggregate" not in [
        step["stage"] for step in logscan.explain(source, text, scheduler=cluster.address)
    ]


def test_a_repeat_finds_its_blocks_in_the_workers_caches(cluster, many):
    def hits(**options):
        workers = logscan.query(many, "select max(n)", scheduler=cluster.address, **options).report.workers
        return sum(each["blocks_cached"] for each in workers)

    assert (hits(), hits() >= 72, hits(affinity=False) < 56) == (0, True, True)


def test_workers_narrow_by_their_own_caches(cluster, tmp_path):
    source = lay_out(tmp_path, {"a": events(0, 9000)})

    def scanned(text):
        result = logscan.query(source, text, scheduler=cluster.address)
        assert list(result) == rows(source, text, cache=False)
        return result.report.bytes_scanned

    whole, narrowed = scanned("select sum(n)"), scanned("* | where n + 1 = 8")
    assert whole > narrowed > scanned("* | where n + 1 = 8") == 0
    assert [scanned("nowhere"), scanned("nowhere")] == [whole, 0]


def test_budgets_and_a_full_page_stop_the_workers(cluster, tmp_path):
    source = lay_out(tmp_path, {f"{n:02}.gz": gzip.compress(events(0, 30_000), 1) for n in range(2)})
    for number in range(2, 40):
        (source / f"{number:02}.gz").hardlink_to(source / "00.gz")
    assert logscan.query(source, "* | limit 5", scheduler=cluster.address).report.bytes_scanned < 30e6
    result = logscan.query(
        source, "select n limit 9999999", scheduler=cluster.address, max_scan="20MB", allow_partial=True
    )
    assert [int(row["n"]) for row in result] == [n % 30_000 for n in range(result.report.rows_returned)]
    assert "--max-scan" in result.report.problems[0].reason and result.report.bytes_scanned < 23e6
    unread = logscan.query(source, "*", scheduler=cluster.address)
    stream = iter(unread)
    next(stream)
    time.sleep(1.5)
    assert unread.progress.bytes_scanned < 150e6  # Of 240 MB: the workers wait for the consumer.
    stream.close()
    deadline = time.monotonic() + 20
    while open_scans(cluster):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_workers_stop_showing_events_at_the_cap(cluster, bucket, many):
    logscan.build_index(many, "k", index_location=f"{bucket.url}/shared")
    whole = logscan.query(many, "k:k0", cache=False).report.bytes_materialised
    options = {"scheduler": cluster.address, "cache": False, "allow_partial": True}
    report = logscan.query(many, "k:k0", max_scan=whole // 20, **options).report
    assert "--max-scan" in report.problems[0].reason and report.bytes_scanned == 0 < report.bytes_materialised


def test_workers_that_cannot_see_an_index_scan_and_those_that_cannot_see_the_logs_say_so(cluster, tmp_path):
    source = lay_out(tmp_path / "logs", {"a": events(0, 50)})
    logscan.build_index(source, "k")
    assert logscan.query(source, "select max(k)", scheduler=cluster.address, cache=False).report.mode == "index"

    def hide(path):
        import builtins

        from logscan.storage import local

        local.open = lambda name, *a, **k: builtins.open(str(name).replace(path, "/nowhere"), *a, **k)  # noqa: SIM115

    try:
        cluster.client.run(hide, "/indexes")
        result = logscan.query(source, "select max(k) as k", scheduler=cluster.address, cache=False)
        assert list(result) == [{"k": "k6"}] and "could not read the index" in result.report.notes[0]
        cluster.client.run(hide, "/logs")
        with pytest.raises(logscan.SourceError, match=r"The worker w\d cannot see"):
            rows(source, "*", scheduler=cluster.address, cache=False)
    finally:
        cluster.client.run(hide, "/nowhere")


def test_another_version_is_refused_and_no_secret_is_sent(cluster, bucket, many, monkeypatch):
    sent, call = [], connection.Cluster.call
    monkeypatch.setattr(connection.Cluster, "call", lambda *a: sent.append(b"".join(a[2][1:])) or call(*a))
    keys = (
        {"key": "hush-id", "secret": "hush-key"}
        if "dummy" in bucket.client._request_signer._credentials.access_key
        else {}
    )
    with pytest.raises(logscan.QueryError, match="k0"):
        rows(many, "select cast(k as bigint) where n <> 'literal'", scheduler=cluster.address, storage_options=keys)
    assert sent and b"hush" not in b"".join(sent) and "literal" not in cluster.logs()
    monkeypatch.setattr(logscan, "__version__", "9.9", raising=False)
    with pytest.raises(logscan.ClusterError, match=r"has logscan \d.*this machine has logscan 9\.9"):
        rows(many, "*", scheduler=cluster.address)


@pytest.mark.slow
def test_a_transformation_job_runs_on_the_workers(cluster, bucket, many):
    def tasks():
        return sum(cluster.client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before, job = tasks(), {"name": "j", "source": many, "script": "* | where k = 'k0' | project-away pad", "shards": 4}
    logscan.Transform(job | {"destinations": {"default": f"{bucket.url}/out"}}, scheduler=cluster.address).run(
        once=True
    )
    (used,) = (row for row in logscan.cost_report(many, by="statement") if row["key"] == "(transform run) j")
    assert (
        used["bytes_scanned"] == logscan.query(many, "*", cache=False).report.bytes_scanned > used["bytes_written"] > 0
    )
    assert rows(f"{bucket.url}/out", "* | sort n") == rows(many, job["script"])
    assert tasks() - before >= 4


def test_the_command(cluster, tmp_path):
    done = cli("query", lay_out(tmp_path, {"a": events(0, 9)}), "select count(*) as n", "--scheduler", cluster.address)
    assert (json.loads(done.stdout), done.stderr.count("\n")) == ({"n": 9}, 1) and "1 worker" in done.stderr
    assert not open_scans(cluster)
    piped = cli("query", "-", "*", "--scheduler", cluster.address, input="x\n")
    assert piped.stdout == '{"message":"x"}\n' and "read on this machine" in piped.stderr
    with pytest.raises(logscan.ClusterError, match="cannot be used"):
        rows(tmp_path, "*", scheduler="nonsense://127.0.0.1:1")


@pytest.mark.slow
def test_a_lost_workers_splits_are_read_again_and_counted_once(cluster, bucket):
    for number in range(9):
        bucket.put(str(number), gzip.compress(events(9000 * number, 9000), 1))

    options = {"scheduler": cluster.address, "cache": False, "tuning": Tuning(worker_page_bytes=1, batch_bytes=1)}
    for name, text in (("w0", "select n"), ("w1", "select k, count(*) as c, sum(n) as s group by 1 order by 1")):
        result, call = logscan.query(bucket.url, text, **options), connection.Cluster.call

        def call_then_kill(*arguments, name=name, call=call):
            worker, page, size = call(*arguments)
            if worker.name == name and page.rows_passed and not page.is_last and name in cluster.processes:
                cluster.kill(name)
            return worker, page, size

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(connection.Cluster, "call", call_then_kill)
            found = list(result)
        here = logscan.query(bucket.url, text, cache=False)
        assert found == list(here) and name not in cluster.processes
        assert [getattr(result.report, key) for key in SAME] == [getattr(here.report, key) for key in SAME]
        cluster.add(name)


def test_the_range_keeps_a_lookup_whole(cluster, tmp_path):
    lay_out(tmp_path, {"log": events(0, 20), "keys.csv": "date,k\n2001-01-01,k1\n,k2\n"})
    logscan.add_store("keys", tmp_path / "keys.csv")
    text = "select n from log where k in (select k from keys) order by n"
    assert rows(tmp_path / "log", text, start=START + 10, scheduler=cluster.address) == [{"n": "15"}, {"n": "16"}]


def test_notes_on_zones_and_misfits_come_from_workers(cluster, tmp_path):
    source = lay_out(tmp_path, {"a": "2026-03-04 10:00:05 CST x\n", "b.csv": "time,n\n2026-03-04 10:00:05 XYZT,1\n2\n"})
    notes = logscan.query(source, "select __time__", scheduler=cluster.address).report.notes
    for part in ("CST is ambiguous", "XYZT is not known", f"line 3 of {source}/b.csv"):
        assert any(part in note for note in notes)


def test_workers_are_sent_the_users_layouts(cluster, own_home, bucket):
    lay_out(own_home, {"formats/mine.toml": r"regex = '^(?P<n>\d+) (?P<word>\w+)'"})
    bucket.put("in/a", b"1 one\n2 two\n")
    expected = [{"n": "1", "word": "one"}, {"n": "2", "word": "two"}]
    assert rows(f"{bucket.url}/in", "*", scheduler=cluster.address) == expected
    job = {
        "name": "j",
        "source": f"{bucket.url}/in",
        "format": "mine",
        "destinations": {"default": f"{bucket.url}/out"},
    }
    logscan.Transform(job, scheduler=cluster.address).run(once=True)
    assert rows(f"{bucket.url}/out", "*") == expected


@pytest.mark.slow
def test_workers_thin_the_rows_for_dedup(cluster, bucket):
    bucket.put("a.jsonl", jsonl({"time": 1767225600 + n, "h": n % 3, "n": n} for n in range(3000)))
    result = logscan.connect(scheduler=cluster.address).query(bucket.url, "* | dedup h", dialect="splunk")
    assert [row["n"] for row in result] == [2999, 2998, 2997]
