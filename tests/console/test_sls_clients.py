"""SLS's API as its clients use it: the Python SDK itself, and requests shaped as Grafana's Go SDK sends them."""

import http.client
import json
import socket
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, urlencode

import pytest
from aliyun.log import GetHistogramsRequest, LogClient, LogException
from aliyun.log.auth import AuthV4
from aliyun.log.credentials import StaticCredentialsProvider
from helpers import jsonl, lay_out, serving

import logscan

pytestmark = [pytest.mark.usefixtures("own_home"), pytest.mark.filterwarnings("ignore::DeprecationWarning")]
START, END, KEY = 1_700_000_000, 1_700_000_750, "a key of twenty bytes"
GET_LOGS = {"from": START, "to": END, "topic": "", "line": 100, "offset": 0, "reverse": True, "powerSql": False}


@pytest.fixture
def logs(tmp_path):
    events = [{"time": START + n, "n": n, "level": "info" if n % 3 else "error", "o": {"f": 1}} for n in range(750)]
    return lay_out(tmp_path / "logs", {"a": jsonl(events[:400]), "b": jsonl(events[400:])})


@pytest.fixture
def address(logs):
    with serving(logs, key=KEY) as url:
        yield url.removeprefix("http://")


def sdk(address, key=KEY):
    return LogClient(address, "any-id", key, auth_version="v4", region="eu-1")


def signed(address, path, body=None, region="eu-1", age=0):
    """The Go SDK's request to an endpoint that it takes for a proxy. The Python SDK works out the signature."""
    method, content = ("GET", b"") if body is None else ("POST", json.dumps(body).encode())
    headers = {"Host": f"demo.{address}", "x-log-apiversion": "0.6.0", "x-log-bodyrawsize": str(len(content))}
    if content:
        headers |= {"Content-Type": "application/json", "Accept-Encoding": "lz4"}
    resource, _, query = path.partition("?")
    date = f"{datetime.now(UTC) - timedelta(seconds=age):%Y%m%dT%H%M%SZ}"
    headers["Authorization"] = AuthV4(StaticCredentialsProvider("any/id", KEY), region)._do_sign_request(
        method, resource, dict(parse_qsl(query, keep_blank_values=True)), headers, content, date
    )
    return {"method": method, "url": f"http://demo.{address}{path}", "body": content, "headers": headers}


def send(address, request):
    connection = http.client.HTTPConnection(address, timeout=30)
    connection.request(**request)
    response = connection.getresponse()
    content = response.read()
    connection.close()
    return response.status, json.loads(content) if "json" in response.headers["Content-Type"] else content


def ask(address, path, body=None, **options):
    return send(address, signed(address, path, body, **options))[1]


def test_grafana_saves_a_data_source_lists_logstores_and_queries(address):
    project = ask(address, "/")
    assert (project["projectName"], project["region"]) == ("demo", "eu-1")
    assert {type(value) for value in project.values()} == {str}
    listings = [
        ask(address, f"/logstores?offset=0&size=500&telemetryType={kind}", region=project["region"])["logstores"]
        for kind in ("", "None", "Metrics")
    ]
    assert listings == [["log"], ["log"], []]
    first_panel = "* | select count(*) as c, __time__-__time__%60 as t group by t"
    reply = ask(address, "/logstores/log/logs", GET_LOGS | {"query": first_panel})
    assert (reply["meta"]["keys"], sum(int(row["c"]) for row in reply["data"])) == (["c", "t"], 750)
    pages = [ask(address, "/logstores/log/logs", GET_LOGS | {"query": "error", "offset": n}) for n in (0, 100, 200)]
    assert [int(row["n"]) for page in pages for row in page["data"]] == list(range(747, -1, -3))


def test_the_root_is_the_page_to_a_browser_and_needs_the_key_as_a_project(address):
    status, page = send(address, {"method": "GET", "url": "/"})
    assert (status, b"<title>" in page) == (200, True)
    assert send(address, {"method": "GET", "url": "/", "headers": {"x-log-apiversion": "0.6.0"}})[0] == 401
    for refused in (sdk(address).list_project, lambda: sdk(address).delete_project("")):
        with pytest.raises(LogException, match="NotSupported"):
            refused()


@pytest.mark.parametrize("version", ["v1", "v4"])
@pytest.mark.parametrize("project", ["", "demo"])
def test_the_sdk_describes_and_reads_a_store(address, monkeypatch, version, project):
    if project:
        monkeypatch.setenv("http_proxy", f"http://{address}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
    client = LogClient(address, "any-id", KEY, "a token", auth_version=version, region="eu-1")
    assert client.get_project(project).get_projectname() == project
    store = client.get_logstore(project, "log")
    assert (store.logstore_name, store.preserve_storage) == ("log", True)
    index = client.get_index_config(project, "log").get_index_config()
    assert (set(index.key_config_list), "/" in index.line_config.token_list) == ({"time", "n", "level", "o.f"}, True)
    query = 'n: 3 or "é &+=~*/%"'
    assert client.get_log(project, "log", START, END, query=query).get_count() == 1
    assert client.get_histograms(GetHistogramsRequest(project, "log", START, END, "", query)).get_total_count() == 1
    for describe in (client.get_logstore, client.get_index_config):
        with pytest.raises(LogException, match="LogStoreNotExist"):
            describe(project, "other")


def test_a_v4_signature_serves_for_no_other_request(address):
    def code(request):
        return send(address, request)[1].get("errorCode")

    post, get = signed(address, "/logstores/log/logs", GET_LOGS), signed(address, "/logstores?offset=0&size=5")
    authorization = post["headers"]["Authorization"]
    assert (code(post), code(get)) == (None, None)
    changed = [
        post | {"body": post["body"].replace(b"100", b"99")},
        post | {"url": post["url"].replace("/log/", "/other/")},
        post | {"method": "PUT"},
        post | {"url": "/logstores/log/logs", "headers": post["headers"] | {"Host": f"other.{address}"}},
        get | {"url": get["url"] + "&size=6"},
        get | {"url": get["url"].replace("offset=0&", "offset%3D0%26")},
    ]
    for header in [
        {"x-log-bodyrawsize": "1"},
        {"x-acs-added": "é"},
        {"Content-Type": "text/plain"},
        {"Authorization": authorization.replace("eu-1", "é")},
        {"Authorization": authorization[:-1]},
        {"Authorization": "SLS4-HMAC-SHA256"},
    ]:
        changed.append(post | {"headers": post["headers"] | header})
    assert list(map(code, changed)) == ["SignatureNotMatch"] * len(changed)
    dated = [signed(address, "/", age=age) for age in (800, 1000, -1000)]
    dated.append(get | {"headers": get["headers"] | {"x-log-date": "soon"}})
    assert list(map(code, dated)) == [None, *["RequestTimeTooSkewed"] * 3]
    with pytest.raises(LogException, match="SignatureNotMatch"):
        sdk(address, "another").get_project("")


def test_a_whole_url_must_be_of_a_host_that_passes_and_is_never_fetched(logs):
    with serving(logs) as url, socket.create_server(("127.0.0.1", 0)) as other:
        elsewhere = f"127.0.0.1:{other.getsockname()[1]}"
        for method, target, host, status in [
            ("GET", f"http://{elsewhere}/logstores", elsewhere, 200),
            ("GET", "HTTP://Demo.localhost", "demo.localhost:80", 200),
            ("GET", "http://logs.invalid/logstores", "logs.invalid", 403),
            ("GET", "http://logs.invalid/logstores", "localhost", 400),
            ("GET", "http://localhost/logstores", "logs.invalid", 400),
            ("GET", "http://localhost:1@logs.invalid/logstores", "localhost", 400),
            ("GET", "ftp://localhost/logstores", "localhost", 400),
            ("CONNECT", elsewhere, elsewhere, 400),
        ]:
            request = {"method": method, "url": target, "headers": {"Host": host}}
            assert send(url.removeprefix("http://"), request)[0] == status, request
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


@pytest.mark.parametrize("is_indexed", [False, True])
def test_paging_backward_reads_every_earlier_row_once(address, logs, is_indexed):
    def pages(query="level: error | project n", **options):
        found = sdk(address).get_log_all_v2("", "log", START, END, query=query, forward=False, **options)
        return [[int(log.contents["n"]) for log in page.get_logs()] for page in found]

    if is_indexed:
        logscan.build_index(logs, "level,n")
    errors = list(range(0, 750, 3))
    assert pages() == pages(offset=9999) == [errors[150:], errors[50:150], errors[:50]]
    assert pages(offset=200, scan=True) == [errors[100:200], errors[:100]]
    assert pages(offset=2, reverse=True) == [[747, 744]]
    assert pages("level: none") == [[]]
    assert pages("level: error | select n") == [errors]


def test_a_histogram_has_the_interval_that_is_asked_for(address):
    def buckets(interval, end=END):
        query = {"type": "histogram", "from": START, "to": end, "topic": "", "query": "error", "interval": interval}
        return ask(address, f"/logstores/log?{urlencode(query)}")

    assert [(each["from"] - START, each["count"]) for each in buckets(500)] == [(0, 167), (500, 83)]
    assert (len(buckets(1)), len(buckets(0))) == (750, 26)
    assert (buckets(-1)["errorCode"], buckets(1, END + 10**6)["errorCode"]) == ("ParameterInvalid", "ResultTooLarge")


def test_hints_leave_the_index_in_use(address, logs):
    def mode(settings="", session=""):
        reply = ask(
            address, "/logstores/log/logs", GET_LOGS | {"query": f"* | {settings} select max(n)", "session": session}
        )
        return reply.get("errorCode") or reply["meta"]["mode"]

    logscan.build_index(logs, "n")
    assert (mode("set session parallel_sql=true;"), mode(session="parallel_sql=true")) == (0, 0)
    assert mode("set session mode=scan; set session parallel_sql=true;") == 3
    assert mode(session="parallel_sql=true; mode=scan;") == 3
    assert {mode(session=session) for session in ("mode=scan;zone=UTC", "mode=fast", "mode")} == {"ParameterInvalid"}


def test_column_types_have_the_names_that_sls_gives_them(address):
    types = {
        "level": "varchar",
        "__time__ + 1": "long",
        "n + 1": "double",
        "n > 1": "boolean",
        "from_unixtime(__time__)": "timestamp",
        "current_date": "date",
        "array[1]": "array(bigint)",
        "array[n + 1]": "array(double)",
        "null": "unknown",
    }
    reply = ask(address, "/logstores/log/logs", GET_LOGS | {"query": f"* | select {', '.join(types)} limit 1"})
    assert reply["meta"]["columnTypes"] == list(types.values())
