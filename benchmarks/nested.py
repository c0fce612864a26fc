"""Questions about arrays of objects, in WAF-shaped and CloudTrail-shaped logs, beside peers given the nested schema."""

from __future__ import annotations

import json
import random
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

import logscan
from benchmarks import data, engines, measure
from logscan.scanner.codecs import zstd

Event = dict[str, Any]

RARE_AGENT = "sqlmap/1.8"


def waf_event(access: Event, rng: random.Random) -> Event:
    agent = RARE_AGENT if rng.randrange(data.RARE_EVERY) == 0 else access["UserAgent"]
    optional = {
        "Accept": "text/html,application/xhtml+xml;q=0.9,*/*;q=0.8",
        "Accept-Encoding": "gzip, deflate, br",
        "Accept-Language": rng.choice(["en-US,en;q=0.9", "de-DE,de;q=0.8", "ja"]),
        "Referer": f"https://{access['Host']}/",
        "Cookie": f"session={access['RequestId']}; user={access['UserId']}",
        "X-Forwarded-For": access["ClientIp"],
        "sec-ch-ua": '"Chromium";v="126", "Not.A/Brand";v="24"',
        "Connection": "keep-alive",
    }
    headers = [("Host", access["Host"]), ("User-Agent", agent), *rng.sample(list(optional.items()), rng.randint(3, 8))]
    rng.shuffle(headers)
    groups = [
        {
            "ruleGroupId": f"AWS#{name}",
            "terminatingRule": None,
            "nonTerminatingMatchingRules": [],
            "excludedRules": None,
        }
        for name in ("AWSManagedRulesCommonRuleSet", "AWSManagedRulesSQLiRuleSet")
    ]
    return {
        "timestamp": access["BeginTime"],
        "formatVersion": 1,
        "webaclId": f"arn:aws:wafv2:{access['Region']}:123456789012:regional/webacl/shop/5c0a4f1e",
        "terminatingRuleId": "Default_Action",
        "terminatingRuleType": "REGULAR",
        "action": "BLOCK" if access["Status"] == 400 else "ALLOW",
        "terminatingRuleMatchDetails": [],
        "httpSourceName": "ALB",
        "ruleGroupList": groups,
        "rateBasedRuleList": [],
        "httpRequest": {
            "clientIp": access["ClientIp"],
            "country": rng.choice(["US", "DE", "JP", "BR"]),
            "headers": [{"name": name, "value": value} for name, value in headers],
            "uri": access["Uri"],
            "httpMethod": access["Method"],
            "requestId": access["RequestId"],
        },
    }


def trail_event(access: Event, rng: random.Random) -> Event:
    bucket = f"arn:aws:s3:::shop-{rng.randrange(40):02}"
    resources = [
        {"type": "AWS::S3::Object", "ARN": f"{bucket}{access['Uri']}"},
        {"accountId": "123456789012", "type": "AWS::S3::Bucket", "ARN": bucket},
    ]
    return {
        "eventVersion": "1.09",
        "userIdentity": {"type": "AssumedRole", "arn": f"arn:aws:sts::123456789012:assumed-role/{access['UserId']}"},
        "eventTime": access["Time"],
        "eventSource": "s3.amazonaws.com",
        "eventName": rng.choice(["GetObject", "GetObject", "PutObject", "HeadObject"]),
        "awsRegion": access["Region"],
        "sourceIPAddress": access["ClientIp"],
        "userAgent": access["UserAgent"],
        "requestParameters": {"bucketName": bucket.rpartition(":")[2], "key": access["Uri"]},
        "requestID": access["RequestId"],
        "resources": resources[rng.randrange(2) :],
        "eventType": "AwsApiCall",
    }


@dataclass(frozen=True)
class Question:
    name: str
    shape: Callable[[Event, random.Random], Event]
    logscan: str
    duckdb: str
    clickhouse: str


_HEADERS = "httpRequest.headers"
# DuckDB is given a second column, without which its reader is many times slower.
_SCHEMAS = {
    waf_event: (
        {"httpRequest": "STRUCT(headers STRUCT(name VARCHAR, value VARCHAR)[])", "action": "VARCHAR"},
        "httpRequest Tuple(headers Array(Tuple(name String, value String)))",
    ),
    trail_event: (
        {"resources": "STRUCT(type VARCHAR, ARN VARCHAR)[]", "eventName": "VARCHAR"},
        "resources Array(Tuple(type String, ARN String))",
    ),
}
QUESTIONS = (
    Question(
        "WAF: headers by name",
        waf_event,
        f"select h.name, count(*) from log, unnest({_HEADERS}) t(h) group by 1",
        f"select h.name, count(*) from (select unnest({_HEADERS}) as h from log) group by 1",
        f"select h.name, count() from log array join {_HEADERS} as h group by 1",
    ),
    Question(
        "WAF: values of one header",
        waf_event,
        f"select h.value, count(*) from log, unnest({_HEADERS}) t(h) where lower(h.name) = 'user-agent' group by 1",
        (
            f"select h.value, count(*) from (select unnest({_HEADERS}) as h from log) "
            "where lower(h.name) = 'user-agent' group by 1"
        ),
        f"select h.value, count() from log array join {_HEADERS} as h where lower(h.name) = 'user-agent' group by 1",
    ),
    Question(
        "WAF: the same, by `filter`",
        waf_event,
        f"select filter({_HEADERS}, h -> lower(h.name) = 'user-agent')[1].value, count(*) from log group by 1",
        f"select list_filter({_HEADERS}, lambda h: lower(h.name) = 'user-agent')[1].value, count(*) "
        "from log group by 1",
        f"select arrayFirst(h -> lower(h.name) = 'user-agent', {_HEADERS}).value, count() from log group by 1",
    ),
    Question(
        "WAF: a rare header value",
        waf_event,
        f"select count(*) from log where any_match({_HEADERS}, h -> h.value = '{RARE_AGENT}')",
        f"select count(*) from (select unnest({_HEADERS}) as h from log) where h.value = '{RARE_AGENT}'",
        f"select count() from log where arrayExists(h -> h.value = '{RARE_AGENT}', {_HEADERS})",
    ),
    Question(
        "CloudTrail: events by bucket",
        trail_event,
        "select r.arn, count(*) from log, unnest(resources) t(r) where r.type = 'AWS::S3::Bucket' group by 1",
        "select r.ARN, count(*) from (select unnest(resources) as r from log) "
        "where r.type = 'AWS::S3::Bucket' group by 1",
        "select r.ARN, count() from log array join resources as r where r.type = 'AWS::S3::Bucket' group by 1",
    ),
)


def run(root: Path, gigabytes: float, rounds: int) -> None:
    measure.print_heading(
        "zstd: arrays of objects", ["Query", "Floor", "logscan", "DuckDB", "ClickHouse", "Faster peer / logscan"]
    )
    for question in QUESTIONS:
        folder = logs(root, question.shape, gigabytes)
        runs = measure.best_agreeing(
            {
                "logscan": [partial(_query_logscan, folder, question.logscan)],
                "duckdb": _with_duckdb(question, folder),
                "clickhouse": _with_clickhouse(question, folder),
            }
        )
        times = measure.medians({"floor": partial(engines.decompress_only, folder), **runs}, rounds)
        ratio = min(times["duckdb"], times["clickhouse"]) / times["logscan"]
        measure.print_row([question.name, *times.values(), f"{ratio:.2f}"])


def logs(root: Path, shape: Callable[[Event, random.Random], Event], gigabytes: float) -> Path:
    def write(folder: Path) -> None:
        with ProcessPoolExecutor() as pool:
            list(
                pool.map(
                    partial(_write_object, folder, shape, int(gigabytes * 1e9 / data.OBJECTS)), range(data.OBJECTS)
                )
            )

    return data.generated(root / f"{shape.__name__.removesuffix('_event')}-{gigabytes:g}gb", write)


def _write_object(folder: Path, shape: Callable[[Event, random.Random], Event], size: int, number: int) -> None:
    raw, rng = bytearray(), random.Random(number)
    for event in data.events(number, size // 100):
        raw += json.dumps(shape(event, rng), separators=(",", ":")).encode() + b"\n"
        if len(raw) >= size:
            break
    (folder / f"{number:02}.jsonl.zst").write_bytes(zstd.compress(raw, 3))


def _query_logscan(folder: Path, statement: str) -> pa.Table:
    return logscan.query(folder, statement).to_arrow()


def _with_duckdb(question: Question, folder: Path) -> Iterator[engines.Run]:
    columns, _ = _SCHEMAS[question.shape]
    table = f"read_ndjson('{folder}/*', columns={columns})"
    yield partial(engines.query_duckdb, question.duckdb.replace("from log", f"from {table}"))


def _with_clickhouse(question: Question, folder: Path) -> Iterator[engines.Run]:
    _, columns = _SCHEMAS[question.shape]
    table = f"file('{folder}/*', JSONEachRow, '{columns}')"
    return engines.both_ways(question.clickhouse.replace("from log", f"from {table}"))
