"""These talk HTTP to moto's server, or with --real-s3 to the server at AWS_ENDPOINT_URL."""

import asyncio
import gzip
import random
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import cli, jsonl, rows, value
from proxy import Proxy

import logscan
from logscan.common.channel import Cancelled, Stop
from logscan.common.statistics import Traffic
from logscan.common.tuning import Tuning
from logscan.scanner.codecs import zstd
from logscan.storage.sources import Sources


def fill(bucket, keys):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: bucket.put(key, jsonl([{"key": key}])), keys))


def keys(source, **options):
    return [row["key"] for row in rows(source, "select key", tuning=Tuning(first_backoff_seconds=0.001), **options)]


def test_the_main_job(bucket):
    events = [{"Host": f"h{n % 2}", "Status": 200 + n * 100} for n in range(5)]
    bucket.put("logs/a.zst", zstd.compress(jsonl(events)))
    bucket.put("logs/b.gz", gzip.compress(jsonl(events)), ContentEncoding="gzip")
    bucket.put("logs/c", jsonl(events[3:4]))
    done = cli("query", f"{bucket.url}/logs", "select Host, count(*) from log where Status >= 500 group by 1")
    assert done.returncode == 0, done.stderr
    assert sorted(done.stdout.split()) == ['{"Host":"h0","_col1":2}', '{"Host":"h1","_col1":3}']


def test_what_a_path_means(bucket):
    fill(bucket, ["app-old/1", "app/1.gz", "app/2.log", "app/sub/3.gz", "file", "file.bak", "odd[1]"])
    assert keys(f"{bucket.url}/app") == keys(f"{bucket.url}/app/") == ["app/1.gz", "app/2.log", "app/sub/3.gz"]
    assert keys(f"{bucket.url}/file") == ["file"]
    assert keys(f"{bucket.url}/fi") == ["file", "file.bak"]
    assert keys(f"{bucket.url}/odd[1]") == ["odd[1]"]
    assert keys(f"{bucket.url}/app/*.gz") == ["app/1.gz"]
    assert keys(f"{bucket.url}/**/*.gz") == ["app/1.gz", "app/sub/3.gz"]
    assert keys(f"{bucket.url}/app*/1*") == ["app-old/1", "app/1.gz"]
    assert len(keys(bucket.url)) == 7


def test_odd_keys_and_folder_markers(bucket):
    odd = sorted(["a b+c", "a%20b", "what?*", "x=[1]&y", "日本/é", "h#1"])
    fill(bucket, odd)
    bucket.put("folder/", b"")
    bucket.put("empty", b"")
    result = logscan.query(bucket.url, "select key, __source__ as source")
    assert list(result) == [{"key": key, "source": f"{bucket.url}/{key}"} for key in odd]
    assert (result.report.objects_listed, result.report.requests) == (7, 1 + 6)


@pytest.mark.slow
def test_a_long_listing_takes_one_get_for_each_object_several_at_a_time(bucket):
    names = [f"{n:04}" for n in range(1010)]
    fill(bucket, names)
    with Proxy(bucket.endpoint) as proxy:
        result = logscan.query(bucket.url, "select key", endpoint_url=proxy.url)
        assert [row["key"] for row in result] == names
    assert (len(proxy.gets), len(proxy.paths), result.report.requests) == (1010, 1012, 1012)
    assert proxy.most_in_flight > 8
    assert logscan.query(bucket.url, "select key limit 1", threads=2).report.requests < 40


def test_each_query_lists_afresh_even_inside_an_event_loop(bucket):
    async def count():
        return len(list(session.query(bucket.url, "select key")))

    with logscan.connect(storage_options={"endpoint_url": bucket.endpoint}) as session:
        for number in (1, 2):
            fill(bucket, [str(number)])
            assert asyncio.run(count()) == number


def test_a_download_larger_than_the_read_ahead_resumes_where_it_broke(bucket):
    dice = random.Random(0)
    bucket.put("big.json", body := jsonl({"n": n, "pad": dice.randbytes(500).hex()} for n in range(12_000)))
    with Proxy(bucket.endpoint, lambda number, _: {1: "cut", 2: (503, "SlowDown"), 3: "cut"}.get(number)) as proxy:
        statement = "select count(*) as events, sum(n) as total"
        result = logscan.query(
            bucket.url, statement, endpoint_url=proxy.url, tuning=Tuning(first_backoff_seconds=0.001)
        )
        assert list(result) == [{"events": 12_000, "total": sum(range(12_000))}]
    assert (result.report.bytes_fetched, result.report.requests) == (len(body), 5)


def test_objects_that_cannot_be_read_are_problems(bucket):
    fill(bucket, ["archived", "denied", "failing", "fine", "gone", "replaced"])

    def fault(_, path):
        name = path.rpartition("/")[2]
        if name == "gone":
            bucket.client.delete_object(Bucket=bucket.name, Key=name)
        if name == "replaced":
            bucket.put(name, jsonl([{"key": "REPLACED"}]))
        return {"archived": (403, "InvalidObjectState"), "denied": (403, "AccessDenied"), "failing": (500, "Oops")}.get(
            name
        )

    with Proxy(bucket.endpoint, fault) as proxy, pytest.raises(logscan.IncompleteResult) as error:
        keys(bucket.url, endpoint_url=proxy.url)
    assert error.value.rows == [{"key": "fine"}]
    assert [problem.reason for problem in error.value.report.problems] == [
        "it is archived, and must be restored first",
        "access to it was denied",
        "reading it failed (HTTP 500 Oops)",
        "it is gone",
        "it was replaced after it was listed",
    ]


def test_a_bad_statement_makes_no_request(bucket):
    with Proxy(bucket.endpoint) as proxy, pytest.raises(logscan.StatementError):
        logscan.query(bucket.url, "select regexp_like(a, '(')", endpoint_url=proxy.url)
    assert proxy.paths == []


def test_a_missing_bucket_and_no_objects(bucket):
    with pytest.raises(logscan.SourceError, match=f"There is no bucket {bucket.name}-x at http://127"):
        keys(f"{bucket.url}-x")
    with pytest.raises(logscan.SourceError, match=f"There are no objects in {bucket.url}/none"):
        value(f"{bucket.url}/none", "select count(*)")
    with pytest.raises(logscan.SourceError, match="does not name a bucket"):
        keys("s3://")


def test_no_credentials(bucket, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    done = cli("query", bucket.url, "select a")
    assert done.returncode == 1
    assert done.stderr.startswith("error: No AWS credentials were found. Set AWS_ACCESS_KEY_ID")
    with pytest.raises(logscan.SourceError, match="Check --profile"):
        keys(bucket.url, profile="missing")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((403, "InvalidAccessKeyId"), "does not know this access key"),
        ((403, "AccessDenied"), "need s3:ListBucket"),
        ((400, "ExpiredToken"), "have expired"),
        ("web page", "does not answer as S3 does"),
        ("reset", "Cannot reach"),
    ],
)
def test_a_listing_that_fails_names_the_cure(bucket, fault, message):
    with Proxy(bucket.endpoint, lambda *_: fault) as proxy, pytest.raises(logscan.SourceError, match=message):
        keys(bucket.url, endpoint_url=proxy.url)


def test_a_wrong_endpoint():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(logscan.SourceError, match=f"Cannot reach http://{address} .* Check --endpoint-url"):
            keys("s3://logs", endpoint_url=f"http://{address}")
        with pytest.raises(logscan.SourceError, match="needs a scheme"):
            keys("s3://logs", endpoint_url=address)


def test_no_request_leaves_after_a_stop_to_be_missing_from_the_totals(bucket):
    bucket.put("a", b"text")
    traffic, stop, at_stop = Traffic(), Stop(), []
    store = Sources({}).open(f"{bucket.url}/", traffic, stop)
    (found,) = store.list()
    assert store.read(found) == b"text"

    async def stop_as_a_download_begins():
        download = store.open(found)
        await asyncio.sleep(0)
        stop.set()
        at_stop.append(traffic.statistics.requests)
        await asyncio.sleep(0)
        return download

    with pytest.raises(Cancelled):
        list(asyncio.run_coroutine_threadsafe(stop_as_a_download_begins(), store._fs.loop).result())
    assert [traffic.statistics.requests] == at_stop == [2]
