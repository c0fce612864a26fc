"""A job's output as other tools read it: dated folders, JSON lines and Parquet."""

import gzip
import json
import resource
from functools import partial

import duckdb
import pytest
from helpers import cli, jsonl, killed_midway, lay_out, rows
from jobs import saved

import logscan
from logscan.scanner.codecs import zstd

pytestmark = pytest.mark.usefixtures("own_home")

EVENTS = [
    {"time": "2026-03-04T23:59:59Z", "n": 0, "user": {"name": "é"}},
    {"time": "2026-03-05T01:00:00+02:00", "n": 1, "only": "here"},
    {"time": "2026-03-05T10:00:00Z", "n": 2},
    {"n": 3},
]
DAYS = [(0, "2026-03-04"), (1, "2026-03-04"), (2, "2026-03-05"), (3, None)]
DATED = "dt={yyyy}-{mm}-{dd}/"


@pytest.fixture
def job(tmp_path):
    lay_out(tmp_path / "in", {"a": jsonl(EVENTS)})

    def described(place, **options):
        destination = {"url": f"{tmp_path}/out/{place}", **options}
        return {"name": "j", "source": tmp_path / "in", "shards": 1, "destinations": {"default": destination}}

    return described


def run(job, **options):
    return logscan.Transform(job).run(once=True, **options)


def days_in(folder, format):
    reader, suffix = ("read_parquet", "parquet") if format == "parquet" else ("read_json", "jsonl.*")
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    table = f"{reader}('{folder}/*/*.{suffix}', hive_partitioning = true, union_by_name = true)"
    return database.sql(f"select n::int, dt::varchar from {table} order by 1").fetchall()


@pytest.mark.parametrize(
    "options", [{"format": "parquet"}, {"format": "jsonl"}, {"format": "jsonl", "compression": "zstd"}]
)
def test_duckdb_reads_dated_output_as_hive_partitions(job, tmp_path, options):
    for _ in range(2):
        run(job(DATED, **options))
    assert days_in(tmp_path / "out", options["format"]) == DAYS


@pytest.mark.parametrize(("compression", "expand"), [("gzip", gzip.decompress), ("zstd", zstd.decompress)])
def test_json_lines_are_the_plain_events(job, tmp_path, compression, expand):
    lay_out(tmp_path / "in", {"a": jsonl(EVENTS) + b"plain text\n{}\n"})
    run(job("", format="jsonl", compression=compression))
    (file,) = tmp_path.glob("out/j-*/*/*.jsonl.*")
    assert list(map(json.loads, expand(file.read_bytes()).splitlines())) == [*EVENTS, {"message": "plain text"}, {}]


def test_a_time_that_the_script_sets_dates_the_event_and_is_kept(job, tmp_path):
    run(
        job("{yyyy}/{mm}/day={dd}/h{hh}", format="jsonl")
        | {"script": "* | extend __time__ = cast(nullif(n, '3') as bigint) * 3600 + 1767225600"}
    )
    places = {str(path.parent.relative_to(tmp_path / "out")) for path in tmp_path.rglob("*.gz")}
    undated = "undated/undated/day=__HIVE_DEFAULT_PARTITION__/undated"
    assert places == {*(f"2026/01/day=01/h0{hour}" for hour in range(3)), undated}
    assert [row["t"] for row in rows(tmp_path / "out", "select __time__ as t")] == [
        1767225600,
        1767229200,
        1767232800,
        None,
    ]


def test_dated_row_blocks_are_pruned_by_their_template(job, tmp_path):
    run(job(DATED))
    assert [(int(row["n"]), row["dt"]) for row in rows(tmp_path / "out", "select n, dt")] == DAYS
    result = logscan.query(f"{tmp_path}/out/{DATED}", "select n", start="2026-03-05T09:00")
    assert (list(result), result.report.objects_listed) == ([{"n": "2"}], 1)


def test_events_of_many_dates_need_few_open_files(job, tmp_path):
    lay_out(tmp_path / "in", {"a": jsonl({"time": 1_700_000_000 + 86400 * (n % 300), "n": n} for n in range(900))})
    few_files = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (64, 64))
    done = cli("transform", "run", saved(tmp_path, job(DATED, format="jsonl")), "--once", preexec_fn=few_files)
    assert done.returncode == 0, done.stderr
    assert [n for n, _ in days_in(tmp_path / "out", "jsonl")] == list(range(900))


@pytest.mark.parametrize("written", [1, 2])
def test_partitions_that_a_crash_left_unwritten_are_made_up(job, tmp_path, written):
    killed_midway(written, "Transform", saved(tmp_path, job(DATED, format="parquet")), suffix=".parquet")
    assert len(list(tmp_path.rglob("*.parquet"))) == written
    run(job(DATED, format="parquet"))
    assert days_in(tmp_path / "out", "parquet") == DAYS


def test_another_layout_is_a_change_and_starting_over_clears_the_old(job, tmp_path):
    run(job(DATED, format="jsonl"))
    lay_out(tmp_path / "out", {"dt=2026-03-04/another-tools.csv": "n\n"})
    with pytest.raises(logscan.UsageError, match="destinations changed"):
        run(job(DATED, format="parquet"))
    run(job(DATED, format="parquet"), on_change="start-over")
    assert {path.suffix for path in tmp_path.glob("out/dt=*/*")} == {".parquet", ".csv"}
    assert days_in(tmp_path / "out", "parquet") == DAYS


@pytest.mark.parametrize(
    ("place", "options", "message"),
    [
        ("{host}/", {}, "no placeholder but"),
        ("{yyyy}/*/", {}, "no wildcard"),
        ("{mm}/", {}, "larger parts"),
        ("", {"format": "csv"}, "one of rows, jsonl, parquet"),
        ("", {"format": "parquet", "compression": "gzip"}, "is zstd"),
        ("../in/{yyyy}", {}, "inside the source"),
        ("..", {}, "inside the destination"),
    ],
)
def test_a_destination_that_cannot_work_is_refused(job, place, options, message):
    with pytest.raises(logscan.UsageError, match=message):
        run(job(place, **options))


def test_a_dated_destination_may_lie_beside_its_source(job, tmp_path):
    run(job(f"../{DATED}"))
    assert len(rows(tmp_path / "dt=*", "*")) == len(EVENTS)


def test_a_job_that_has_run_goes_on_with_its_source_in_its_destination(job, tmp_path):
    run(job(""))
    (tmp_path / "in").symlink_to((tmp_path / "in").rename(tmp_path / "out/raw"))
    assert run(job("")).errors == []
