import asyncio
import gzip
import importlib.metadata
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import duckdb
import pyarrow as pa
import pytest
from helpers import jsonl, lay_out, rows, value

import logscan
from logscan.common.tuning import Tuning
from logscan.engine.duckdb import database

EVENTS = [
    {"Host": "a", "Status": 500, "Bytes": 10, "req": {"path": "/x"}},
    {"host": "b", "Status": "-", "Bytes": 5},
    {"Host": "a", "Status": 200, "Bytes": 9007199254740993},
]


@pytest.fixture
def logs(tmp_path):
    return lay_out(tmp_path, {"a.gz": gzip.compress(jsonl(EVENTS))})


@pytest.fixture(scope="module")
def big_logs(tmp_path_factory):
    """40 objects and 120 MB, of which the first event alone is rare."""
    filler = gzip.compress(jsonl([{"k": "common", "pad": "x" * 280}] * 10_000))
    objects = {f"{n:02}": filler for n in range(1, 41)}
    return lay_out(tmp_path_factory.mktemp("big"), {"00": jsonl([{"k": "rare"}]), **objects})


def reader_threads():
    return [thread for thread in threading.enumerate() if thread.name in ("logscan-reader", "logscan-coordinator")]


def test_the_report_says_what_was_asked(logs):
    options = {"dialect": "splunk", "tz": "+02:00", "lines": 0, "reverse": False, "cache": False}
    report = logscan.query(
        [logs, logs / "a.gz"], "*", start="2026-01-05T03:00:00.25", end=1_800_000_000, **options
    ).report
    assert report.sources == [str(logs), str(logs / "a.gz")]
    assert (report.start, report.end) == ("2026-01-05T01:00:00.25Z", "2027-01-15T08:00:00Z")
    assert report.options == {"dialect": "splunk", "tz": "+02:00", "lines": 0}


def test_the_report(logs):
    result = logscan.query(logs, "select Host, max(cast(Bytes as bigint)), max(Hots) where Status >= 500 group by 1")
    report = result.report.to_dict()
    assert report.pop("seconds") > 0
    assert abs(datetime.fromisoformat(report.pop("started_at")) - datetime.now(UTC)) < timedelta(hours=1)
    assert report.pop("version") == importlib.metadata.version("logscan-engine")
    assert report == {
        "command": "query",
        "statement": "select Host, max(cast(Bytes as bigint)), max(Hots) where Status >= 500 group by 1",
        "sources": [str(logs)],
        "start": None,
        "end": None,
        "options": {},
        "mode": "scan",
        "complete": True,
        "problems": [],
        "notes": [
            "No event seems to have the field Hots. Did you mean Host?",
            "Host was read from several spellings: Host, host.",
            "1 value of Status did not read as a number, and counted as NULL.",
        ],
        "schema": {"Host": "varchar", "Status": "number", "Bytes": "bigint", "Hots": "varchar"},
        "spellings": {"Host": ["Host", "host"]},
        "values_not_numbers": {"Status": 1},
        "values_not_nested": {},
        "objects_listed": 1,
        "objects_skipped": 0,
        "objects_read": 1,
        "objects_cached": 0,
        "objects_indexed": 0,
        "blocks_skipped": 0,
        "formats": {"json": 1},
        "requests": 0,
        "bytes_fetched": (logs / "a.gz").stat().st_size,
        "index_bytes_fetched": 0,
        "bytes_scanned": len(jsonl(EVENTS)),
        "bytes_materialised": 0,
        "bytes_skipped": 0,
        "events_scanned": 3,
        "events_without_time": 0,
        "rows_returned": 1,
        "workers": [],
        "cost": {"amount": "0", "currency": "USD", "prices": "free", "date": "", "items": {}},
    }


def test_notes_look_past_the_byte_filter(logs):
    assert logscan.query(logs, "select Bytes, log.Status where Host = 'nobody'").report.notes == []
    (note,) = logscan.query(logs, "select path where Host = 'nobody'").report.notes
    assert note == "No event seems to have the field path. Did you mean req.path?"


def test_computed_text_that_is_no_number_is_counted_once(logs):
    report = logscan.query(logs, "select split_part(Status, ' ', 1) + 1").report
    assert report.values_not_numbers == {"(computed)": 1}


def test_queries_that_run_at_once_each_count_their_own_computed_text(tmp_path):
    source = lay_out(tmp_path, {"a": jsonl({"v": f"x{n}"} for n in range(50))})

    def counted(count):
        on_coordinator = f"select sum(split_part(v, ' ', 1)) from (select v from log order by v limit {count})"
        return logscan.query(source, on_coordinator, threads=1 + count % 2).report.values_not_numbers

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(counted, range(1, 41))) == [{"(computed)": count} for count in range(1, 41)]


def test_an_incomplete_result_raises_and_carries_its_rows(logs):
    (logs / "b.gz").write_bytes(gzip.compress(b"{}\n")[:12])
    for use in (list, logscan.Result.to_arrow):
        with pytest.raises(logscan.IncompleteResult, match=r"b\.gz: its gzip data is cut short") as error:
            use(logscan.query(logs, "select count(*) as n"))
        assert error.value.rows == [{"n": 3}]
        assert not error.value.report.complete
    assert value(logs, "select count(*)", allow_partial=True) == 3
    assert len(rows(logs, "select * limit 3")) == 3, "a limit that is filled first never meets the damage"


def test_repr_never_scans_and_a_collected_result_is_not_scanned_again(logs):
    result = logscan.query(logs, "select Host")
    assert repr(result) == "<logscan.Result (Host): not read yet>"
    assert result.progress.bytes_fetched == 0
    table = result.to_arrow()
    (logs / "a.gz").unlink()
    assert list(result) == table.to_pylist() == pa.table(result).to_pylist()
    assert repr(result) == "<logscan.Result (Host): 3 rows>"


def test_a_large_streamed_result_is_not_kept(logs):
    result = logscan.query(logs, "select Host", tuning=Tuning(kept_result_bytes=1))
    assert len(list(result)) == 3
    lay_out(logs, {"b": "{}\n"})
    assert len(list(result)) == 4


def test_arrow_types(logs):
    statement = "select Host, sum(Bytes) as whole, sum(Bytes + 0.5) as real, array_agg(Bytes + 0) as each"
    schema = logscan.query(logs, f"{statement}, count(*) > 1 as many group by 1").to_arrow().schema
    assert schema.types == [pa.string(), pa.int64(), pa.float64(), pa.list_(pa.int64()), pa.bool_()]
    empty = logscan.query(logs, "select Host, Bytes * 1 as b where false").to_arrow()
    assert (empty.num_rows, empty.schema.types) == (0, [pa.string(), pa.float64()])
    assert logscan.query(logs, "select * where false").to_arrow().num_rows == 0


def test_whole_events_as_a_table_have_the_union_of_names(logs):
    assert logscan.query(logs, "select *").to_arrow().to_pydict() == {
        "Host": ["a", None, "a"],
        "Status": ["500", "-", "200"],
        "Bytes": ["10", "5", "9007199254740993"],
        "req": ['{"path": "/x"}', None, None],
        "host": [None, "b", None],
    }


def test_data_frames_keep_large_integers(logs):
    result = logscan.query(logs, "select Bytes + Status - Status as n")
    assert result.to_pandas()["n"].dropna().tolist() == [10, 9007199254740993]
    assert result.to_polars()["n"].to_list() == [10, None, 9007199254740993]


def test_fields(logs):
    assert list(logscan.fields(logs))[2:] == [
        {"field": "Host", "events": 2, "percent": 66.67, "samples": ["a"]},
        {"field": "req.path", "events": 1, "percent": 33.33, "samples": ["/x"]},
        {"field": "host", "events": 1, "percent": 33.33, "samples": ["b"]},
    ]
    assert [row["percent"] for row in logscan.fields(logs, events=1)] == [100] * 4


def test_a_session_serves_several_threads_and_a_running_event_loop(logs):
    async def in_a_notebook(session, number):
        return list(session.query(logs, f"select count(*) + {number} as n where Host = 'a'"))

    with logscan.connect(threads=2) as session, ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda number: asyncio.run(in_a_notebook(session, number)), range(40))
        assert list(answers) == [[{"n": 2 + number}] for number in range(40)]


@pytest.mark.parametrize("statement", ["select k limit 5", "select count(*) from (select k from log limit 5)"])
def test_a_limit_stops_the_reading(big_logs, statement):
    report = logscan.query(big_logs, statement, threads=2).report
    assert report.complete
    assert report.bytes_scanned < 40e6
    assert not reader_threads()


def test_a_slow_consumer_holds_the_readers_back_and_leaving_stops_them(big_logs):
    result = logscan.query(big_logs, "select *", threads=2)
    events = iter(result)
    assert next(events) == {"k": "rare"}
    threading.Event().wait(0.5)
    assert result.progress.bytes_scanned < 70e6
    del events
    assert not reader_threads()
    assert not result.report.complete


def test_cancel_from_another_thread(big_logs):
    result = logscan.query(big_logs, "select count(*) from log a join log b on a.k = b.k")
    threading.Timer(0.3, result.cancel).start()
    with pytest.raises(logscan.LogscanError, match="cancelled"):
        list(result)
    assert not reader_threads()


@pytest.mark.parametrize("options", [{"threads": 0}, {"lines": -1}, {"offset": "2"}])
def test_bad_options(logs, options):
    with pytest.raises(logscan.UsageError, match=next(iter(options))):
        logscan.query(logs, "select 1", **options)


@pytest.mark.parametrize(
    "sql",
    [
        "select * from read_text('{}/a.gz')",
        "copy (select 1) to '{}/out'",
        "set enable_external_access = true",
        "select * from table_",
    ],
)
def test_duckdb_is_locked_down(logs, sql):
    table_ = pa.table({"a": [1]})  # noqa: F841 - the variable that DuckDB must not find
    with pytest.raises((duckdb.PermissionException, duckdb.InvalidInputException, duckdb.CatalogException)):
        database.connect(threads=1).execute(sql.format(logs))
