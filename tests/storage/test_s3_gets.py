"""logscan signs most GETs itself. Each must be the request that botocore would have sent."""

import gzip
import json
import sys
from urllib.parse import urlsplit

import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from helpers import jsonl
from proxy import Proxy, error_body

import logscan
from logscan.common.tuning import Tuning

pytestmark = pytest.mark.usefixtures("own_home")

ODD = [
    "a b",
    "a+b",
    "a%2Fb",
    "100%",
    "é日本😀",
    "a?b=c&d#e",
    "~t*(x)!'",
    "a=b;c,d:e@f$",
    '<&>"',
    "two  gaps ",
    "[x]{y}^`|",
]
KEYS = [f"{number:02}" for number in range(8)] + sorted(f"z/{key}" for key in ODD)


@pytest.fixture
def filled(bucket, monkeypatch, request):
    if request.config.getoption("--real-s3") and "odd" not in request.node.name:
        pytest.skip("these use keys of their own")
    for key in KEYS:
        bucket.put(key, gzip.compress(jsonl([{"key": key}])), ContentEncoding="gzip")
    return bucket


def read(bucket, proxy, **options):
    """The GETs of a query that must give every key, and count every request."""
    options = {"endpoint_url": proxy.url, "tuning": Tuning(first_backoff_seconds=0), **options}
    result = logscan.query(bucket.url, "select key", cache=False, threads=1, **options)
    assert [row["key"] for row in result] == KEYS
    assert result.report.requests == len(proxy.requests)
    return [request for request in proxy.requests if "list-type" not in request.path]


def is_botocores(request):
    return "amz-sdk-invocation-id" in request.headers


def signed_as_botocore_would(request, secret_of, region="us-east-1"):
    fields = dict(part.split("=", 1) for part in request.headers["Authorization"].partition(" ")[2].split(", "))
    names, access_key = fields["SignedHeaders"].split(";"), fields["Credential"].split("/")[0]
    assert {name for name in map(str.lower, request.headers) if name.startswith("x-amz-")} | {"host"} <= set(names)
    again = AWSRequest("GET", f"http://host{request.path}", {name: request.headers[name] for name in names})
    again.context["timestamp"] = request.headers["X-Amz-Date"]
    signer = S3SigV4Auth(Credentials(access_key, secret_of(access_key)), "s3", region)
    return fields["Signature"] == signer.signature(signer.string_to_sign(again, signer.canonical_request(again)), again)


def test_odd_keys_are_read_as_they_are_stored(filled):
    with Proxy(filled.endpoint) as proxy:
        gets = read(filled, proxy)
    assert len(gets) == len(KEYS)
    assert not is_botocores(gets[-1])


def test_signatures_tokens_and_conditions_are_botocores(filled):
    options = {"key": "AKID", "secret": "s/e+c", "token": "t/o+k==", "requester_pays": True}
    cuts = [f"/{filled.name}/z/a%20b"]
    with Proxy(filled.endpoint, lambda _, path: "cut" if path in cuts and cuts.pop() else None) as proxy:
        gets = read(filled, proxy, storage_options=options)
    assert any(request.headers["Range"] and not is_botocores(request) for request in gets)
    for request in gets:
        assert signed_as_botocore_would(request, {"AKID": "s/e+c"}.get)
        assert request.headers["If-Match"]
        assert request.headers["X-Amz-Security-Token"] == "t/o+k=="
        assert request.headers["X-Amz-Request-Payer"] == "requester"


@pytest.mark.slow
def test_credentials_are_renewed_between_requests(filled, tmp_path, monkeypatch):
    (tmp_path / "keys.py").write_text(
        "import datetime as d, json, os\n"
        f"open(count := {json.dumps(str(tmp_path / 'count'))}, 'a').write('.')\n"
        "n, end = os.path.getsize(count), d.datetime.now(d.UTC) + d.timedelta(minutes=1)\n"
        "print(json.dumps(dict(Version=1, AccessKeyId=f'K{n}', SecretAccessKey=f'SK{n}', SessionToken=f'TK{n}',"
        " Expiration=end.isoformat())))\n"
    )
    (tmp_path / "config").write_text(f"[profile short]\ncredential_process = {sys.executable} -S {tmp_path}/keys.py\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    with Proxy(filled.endpoint) as proxy:
        gets = read(filled, proxy, profile="short")
    assert len({request.headers["X-Amz-Security-Token"] for request in gets}) == len(gets)
    assert all(signed_as_botocore_would(request, lambda key: f"S{key}") for request in gets)


def test_anonymous_requests_have_no_signature(filled):
    class Public(Proxy):
        def forward(self, request):
            assert "Authorization" not in request.headers
            return super().forward(request._replace(headers={**request.headers, "Authorization": "AWS K:S"}))

    with Public(filled.endpoint) as proxy:
        assert not is_botocores(read(filled, proxy, storage_options={"anon": True})[-1])


def test_a_redirect_in_the_middle_costs_one_request_and_is_remembered(filled):
    class Moved(Proxy):
        def forward(self, request):
            if "/z/" in request.path and "/eu-west-2/" not in request.headers["Authorization"]:
                return 301, [("x-amz-bucket-region", "eu-west-2")], error_body("PermanentRedirect")
            return super().forward(request)

    with Moved(filled.endpoint) as proxy:
        gets = read(filled, proxy, storage_options={"key": "K", "secret": "S"})
    moved = [request for request in gets if "/eu-west-2/" in request.headers["Authorization"]]
    assert len(moved) == len(ODD) and len(gets) <= len(KEYS) + len(ODD)
    assert all(signed_as_botocore_would(request, {"K": "S"}.get, "eu-west-2") for request in moved)


def test_another_kind_of_signature_is_left_to_botocore(filled):
    with Proxy(filled.endpoint) as proxy:
        gets = read(filled, proxy, storage_options={"config_kwargs": {"signature_version": "s3"}})
    assert all(map(is_botocores, gets))


def test_requests_go_through_the_users_proxy(filled):
    class Forward(Proxy):
        def forward(self, request):
            assert request.path.startswith(filled.endpoint)
            return super().forward(request._replace(path=request.path.removeprefix(filled.endpoint)))

    with Forward(filled.endpoint) as proxy:
        options = {"config_kwargs": {"proxies": {urlsplit(filled.endpoint).scheme: proxy.url}}}
        assert len(read(filled, proxy, endpoint_url=filled.endpoint, storage_options=options)) == len(KEYS)


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault", ["cut", "reset", (503, "SlowDown"), (403, "AccessDenied"), (412, "PreconditionFailed")]
)
def test_an_odd_fault_in_a_bundle_is_that_objects_alone(filled, fault):
    faults, tuning = [fault], Tuning(single_objects=1, bundle_objects=1000, first_backoff_seconds=0)
    is_lasting = isinstance(fault, tuple) and fault[0] < 500
    with Proxy(filled.endpoint, lambda _, path: faults.pop() if faults and path.endswith("/05") else None) as proxy:
        options = {"endpoint_url": proxy.url, "tuning": tuning, "allow_partial": True}
        result = logscan.query(filled.url, "select key", **options)
        assert [row["key"] for row in result] == [key for key in KEYS if not (is_lasting and key == "05")]
        assert [problem.object for problem in result.report.problems] == [f"{filled.url}/05"] * is_lasting
        assert (len(proxy.gets), result.report.requests) == (len(KEYS) + (not is_lasting), len(proxy.paths))
        proxy.paths.clear()
        assert len(list(logscan.query(filled.url, "select __line__", **options))) == len(KEYS)
        assert len(proxy.gets) == is_lasting
