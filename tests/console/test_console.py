"""The server, through Alibaba Cloud's own SDK and plain HTTP. The folder page/ has the page."""

import gzip
import http.client
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from aliyun.log import GetHistogramsRequest, LogClient, LogException
from helpers import COMMAND, cli, jsonl, lay_out, rows, serving
from jobs import until
from proxy import Proxy

import logscan
from logscan.common.tuning import Tuning

pytestmark = [pytest.mark.usefixtures("own_home"), pytest.mark.filterwarnings("ignore::DeprecationWarning")]
START, KEY = 1_700_000_000, "a key of twenty bytes"
RANGE = {"from": START, "to": START + 1000}


@pytest.fixture
def logs(tmp_path):
    events = [
        {"time": START + n, "n": n, "level": "info" if n % 3 else "error", "id": 10**19 + n, "o": {"f": 1.5}}
        for n in range(1000)
    ]
    return lay_out(tmp_path / "logs", {"a.gz": gzip.compress(jsonl(events[:400])), "b": jsonl(events[400:])})


@pytest.fixture
def url(logs):
    with serving(logs) as url:
        yield url


def sdk(url, key="any"):
    return LogClient(url.removeprefix("http://"), "any-id", key)


def call(url, path, body=None, headers=None):
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=30)
    connection.request(
        "GET" if body is None else "POST", path, json.dumps(body) if isinstance(body, dict) else body, headers or {}
    )
    response = connection.getresponse()
    return response.status, response.read(), response.headers


def answer(url, name, **parameters):
    return json.loads(call(url, f"/api/{name}", {"store": "log", **parameters})[1].splitlines()[-1])


def test_the_sdk_reads_pages_of_filtered_events(url, logs):
    def page(query, **options):
        return sdk(url).get_log("", "log", START, START + 900, query=query, **options)

    found = page("error | where n > 100", offset=10, size=2)
    first, second = found.get_logs()
    assert (first.get_time(), first.get_source(), second.contents["n"]) == (START + 132, str(logs / "a.gz"), "135")
    assert (first.contents["id"], first.contents["o"], found.is_completed()) == (str(10**19 + 132), '{"f":1.5}', True)
    assert (found.get_meta().get_mode(), found.get_meta().get_scan_bytes() > 0) == (2, True)
    assert [log.contents["n"] for log in page("error", size=2, reverse=True).get_logs()] == ["897", "894"]
    assert (page("*").get_count(), page("error", size=250).get_count(), page("error", size=-1).get_count()) == (
        100,
        250,
        300,
    )


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("error", 334),
        ("* | stats c = count(*) by n", 1000),
        ("* | select n where n < 150", 150),
        ("select n where n < 150", 150),
    ],
)
def test_the_sdk_reads_everything_once(url, query, count):
    for read in (sdk(url).get_log_all, sdk(url).get_log_all_v2):
        found = [
            log.contents["n"] for page in read("", "log", START, START + 1000, query=query) for log in page.get_logs()
        ]
        assert len(found) == len(set(found)) == count


def test_the_sdk_gets_sql_histograms_stores_and_errors(url):
    client = sdk(url)
    found = client.get_log(
        "", "log", START, START + 1000, query="error | select count(*) as c, max(none) as m", offset=5
    )
    assert ([log.contents for log in found.get_logs()], found.get_has_sql()) == ([{"c": "334", "m": "null"}], True)
    counts = client.get_histograms(
        GetHistogramsRequest("", "log", START, START + 100, query="* | where level = 'error'")
    )
    assert (counts.get_total_count(), counts.is_completed()) == (34, True)
    assert [(each.get_from() - START, each.get_count()) for each in counts.get_histograms()][:2] == [(0, 4), (10, 3)]
    assert client.list_logstore("").get_logstores() == ["log"]
    for store, end, query, code in [
        ("log", START + 1, "* | wher x", "ParameterInvalid"),
        ("log", START + 1, "select cast(level as bigint)", "ParameterInvalid"),
        ("log", START, "*", "InvalidTimeRange"),
        ("other", START + 1, "*", "LogStoreNotExist"),
    ]:
        with pytest.raises(LogException) as error:
            client.get_log("", store, START, end, query=query)
        assert (error.value.get_error_code(), error.value.resp_status // 100) == (code, 4)


def test_the_get_form_tells_the_mode_and_completeness_in_headers(url, logs):
    def get(**more):
        _, body, headers = call(
            url, "/logstores/log?" + urlencode({"type": "log", "query": "* | select max(n) n", **RANGE, **more})
        )
        return json.loads(body)[0]["n"], headers["x-log-progress"], json.loads(headers["x-log-query-info"])["mode"]

    logscan.build_index(logs, "n")
    assert (get(), get(session="mode=scan")) == (("999", "Complete", 0), ("999", "Complete", 3))
    (logs / "c.gz").write_bytes(gzip.compress(b"x" * 999)[:-9])
    assert get()[:2] == ("999", "Incomplete")


def test_a_key_is_needed_as_a_signature_or_a_token(logs):
    with serving(logs, key=KEY) as url:
        assert sdk(url, KEY).get_log("", "log", START, START + 9, query="n: 3 or é").get_count() == 1
        request = GetHistogramsRequest("", "log", START, START + 9, query='n: 3 or "é &+="')
        assert sdk(url, KEY).get_histograms(request).get_total_count() == 1
        with pytest.raises(LogException, match="SignatureNotMatch"):
            sdk(url, "another").get_log("", "log", START, START + 9)
        tokens = [{}, {"Authorization": "Bearer é"}, {"Authorization": "LOG a:b"}, {"Authorization": f"Bearer {KEY}"}]
        assert [call(url, "/api/setup", {}, headers)[0] for headers in tokens] == [401, 401, 401, 200]
        assert [call(url, path)[0] for path in ("/", "/static/main.js", "/static/../slots.py", "/logstores")] == [
            200,
            200,
            404,
            401,
        ]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "project.localhost:1"}, 200),
        ({"Host": "localhost.example.com"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Content-Length": "2000000"}, 413),
    ],
)
def test_other_sites_and_large_requests_are_refused(url, headers, status):
    found, _, sent = call(url, "/logstores", None, headers)
    assert (found, "default-src 'none'" in sent["Content-Security-Policy"]) == (status, True)


def test_only_the_given_stores_can_be_read(logs, tmp_path, monkeypatch):
    monkeypatch.chdir(lay_out(tmp_path, {"t.csv": "n,secret\n1,x\n", "mine/a": '{"secret":1}\n'}))
    logscan.add_store("mine", logs)
    logscan.add_store("theirs", tmp_path / "t.csv")
    rows("theirs", "select secret")
    with serving(stores=["mine"]) as url:
        assert (
            len(answer(url, "rows", store="mine", statement="select a.n from log a join mine b on a.n = b.n")["rows"])
            == 100
        )
        for asked in [
            {"store": "theirs"},
            {"store": str(tmp_path)},
            {"store": "mine", "statement": "select * from theirs"},
            {"store": "mine", "dialect": "splunk", "statement": "* | lookup t.csv n"},
            {"store": "mine", "dialect": "splunk", "statement": "* | lookup theirs n"},
        ]:
            assert "errorCode" in answer(url, "rows", **asked)
        listed = answer(
            url, "rows", store="mine", dialect="splunk", statement="| rest /services/data/stores | table title"
        )
        assert listed["rows"] == [[["title", "mine", "text"]]]
        report = call(url, "/api/cost", {})[1]
        assert (b"mine" in report, b"theirs" in report) == (True, False)
        logscan.remove_store("mine")
        assert answer(url, "rows", store="mine")["errorCode"] == "LogStoreNotExist"


@pytest.mark.parametrize(
    ("dialect", "statement"),
    [
        ("athena", 'select * from "db"."logs"'),
        ("sls", ""),
        ("sls", "x or y -- z"),
        ("sls", "* | extend k = 1; "),
        ("sls", "select * -- all"),
        ("sls", "* | select *"),
        ("splunk", "*"),
    ],
)
def test_a_filter_keeps_just_its_value_or_all_the_others(tmp_path, dialect, statement):
    values = ["it's", 'a "b" \\ | *', 10**19 + 1, 10**19 + 2, 1.5, True]
    source = lay_out(tmp_path / "logs", {"a": jsonl([{"a b": value, "t": "x"} for value in values] + [{"t": "x"}])})
    with serving(source) as url:
        for row in answer(url, "rows", statement=statement, dialect=dialect)["rows"][:-1]:
            ((field, value, kind),) = (cell for cell in row if cell[0] == "a b")
            for excludes in (False, True):
                cell = {"path": [field], "value": value, "kind": kind, "excludes": excludes}
                narrowed = answer(url, "narrow", statement=statement, dialect=dialect, **cell)["statement"]
                assert len(rows(source, narrowed, dialect=dialect)) == (6 if excludes else 1), narrowed


def test_only_events_have_an_order_and_their_histogram_follows_it(url):
    assert answer(url, "rows", statement="* | limit 5 | stats lo = min(n)", reverse=True)["rows"] == [
        [["lo", "0", "text"]]
    ]
    assert answer(url, "search", statement="* | limit 5", reverse=True)["buckets"][0]["from"] == START + 995
    counts = answer(url, "search", statement="error | timechart span=1m count by level", dialect="splunk")
    assert sum(bucket["count"] for bucket in counts["buckets"]) == 334


def test_bad_requests_and_large_results_get_a_message(url, logs):
    for body in (
        b"[1]",
        b"\xff",
        b"[" * 9999,
        RANGE | {"line": -1},
        RANGE | {"query": 5},
        RANGE | {"query": "\ud800 | x"},
        RANGE | {"topic": "t"},
        {},
    ):
        status, reply, _ = call(url, "/logstores/log/logs", body)
        assert (status, bool(json.loads(reply)["errorMessage"])) == (400, True)
    assert answer(url, "rows", statement="* | wher n")["span"] == [4, 8]
    with serving(logs, tuning=Tuning(max_reply_bytes=1000)) as small:
        assert answer(small, "rows")["errorCode"] == "ResultTooLarge"


def test_a_hang_up_and_the_time_limit_cancel_and_a_full_server_is_busy(bucket):
    bucket.put("a", jsonl({"time": START, "n": n} for n in range(9999)))

    def cancelled():
        return sum(row["unfinished"] for row in logscan.cost_report(by="total"))

    proxy = Proxy(bucket.endpoint, lambda _, path: None if "list-type" in path else "stall")
    tuning = Tuning(queue_seconds=0.2)
    with (
        proxy,
        serving(bucket.url, endpoint_url=proxy.url, max_queries=1, timeout=600) as patient_url,
        serving(bucket.url, endpoint_url=proxy.url, max_queries=1, timeout=2, tuning=tuning) as url,
    ):
        for count, path in enumerate(("/logstores/log/logs", "/api/search"), 1):
            connection = http.client.HTTPConnection(patient_url.removeprefix("http://"))
            connection.request("POST", path, json.dumps(RANGE | {"store": "log", "query": "select count(*)"}))
            until(lambda: len(proxy.gets) == count)  # noqa: B023
            connection.close()
            until(lambda: cancelled() == count, seconds=30)  # noqa: B023
        with ThreadPoolExecutor(2) as pool:
            replies = pool.map(
                lambda _: call(url, "/logstores/log/logs", RANGE | {"query": "select count(*)"}), range(2)
            )
        assert sorted((status, json.loads(body)["errorCode"]) for status, body, _ in replies) == [
            (400, "QueryTimeExceeded"),
            (503, "ServerBusy"),
        ]


def test_the_command(logs):
    for arguments, message in [([logs, "--host", "0.0.0.0"], "needs a key"), ([], "nothing to serve")]:
        refused = cli("serve", *arguments)
        assert (refused.returncode, message in refused.stderr) == (2, True)
    with subprocess.Popen([*COMMAND, "serve", logs, "--port", "0"], stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stderr.readline().split()[4]
            assert len(call(url, "/api/download", {"store": "log", "format": "csv"})[1].splitlines()) == 1001
            with pytest.raises(logscan.UsageError, match="Cannot listen"):
                logscan.console.Console(logs, port=int(url.rpartition(":")[2]))
        finally:
            process.terminate()
        assert process.stderr.read() == ""
