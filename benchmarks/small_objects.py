"""What each small object costs, in a folder and on a loopback S3 server, beside ClickHouse's `file()` and `s3()`."""

from __future__ import annotations

import gzip
import json
import os
import random
import statistics
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

import logscan
from benchmarks import data, engines, measure, shapes
from benchmarks.s3_server import BUCKET, serving, take_gets

OBJECTS_A_GIGABYTE = 20_000
MOST_GIGABYTES = 0.1
DELAY_SECONDS = 0.03

_KEY = "dummy"


class Shape(NamedTuple):
    name: str
    folder: Path
    logscan: str
    clickhouse: dict[str, str]
    """Its wordings, by the arguments that follow the path. Each has `{}` for the table."""


def run(root: Path, gigabytes: float, rounds: int) -> None:
    os.environ.update(
        AWS_ACCESS_KEY_ID=_KEY, AWS_SECRET_ACCESS_KEY=_KEY, AWS_EC2_METADATA_DISABLED="true", no_proxy="*"
    )
    measure.print_heading(
        "Milliseconds for each small object, grouping by one field. logscan's CPU includes writing its caches.",
        ["Objects", "From", "logscan CPU", "ClickHouse CPU", "Ratio", "logscan wall", "ClickHouse wall", "Ratio"],
    )
    all_shapes = list(_shapes(root, min(gigabytes, MOST_GIGABYTES)))
    for shape in all_shapes:
        _compare(shape, "a folder", None, rounds)
        with serving(shape.folder) as endpoint:
            _compare(shape, "S3", endpoint, rounds)
    with serving(all_shapes[0].folder, DELAY_SECONDS) as endpoint:
        result = logscan.query(f"s3://{BUCKET}", all_shapes[0].logscan, endpoint_url=endpoint)
        seconds, gets = measure.seconds(result.to_arrow), take_gets(endpoint)
    print(
        f"\nWith {DELAY_SECONDS * 1000:.0f} ms added to each request, {gets:,} GETs took {seconds:.1f} s. "
        f"One at a time they would wait {gets * DELAY_SECONDS:.0f} s."
    )


def _shapes(root: Path, gigabytes: float) -> Iterator[Shape]:
    yield Shape(
        "CloudTrail",
        shapes.cloudtrail(root, gigabytes),
        "select eventName, count(*) from log group by 1",
        {
            "JSONEachRow, 'Records Array(Tuple(eventName String))'": (
                "select r.eventName, count() from {} array join Records as r group by 1"
            ),
            "LineAsString, 'line String'": (
                """select e, count() from {} array join extractAll(line, '"eventName":"([^"]*)') as e group by 1"""
            ),
        },
    )
    yield Shape(
        "JSON lines",
        _folder_of(root, "json", gigabytes, _json_lines),
        "select Status, count(*) from log group by 1",
        {
            "JSONEachRow, 'Status Int64'": "select Status, count() from {} group by 1",
            "LineAsString, 'line String'": "select simpleJSONExtractInt(line, 'Status'), count() from {} group by 1",
        },
    )
    for name, lines, field, column, rest in (
        ("ALB", _alb_lines, "elb_status_code", 9, ""),
        ("VPC flow", _flow_lines, "action", 13, "where not startsWith(line, 'version ') "),
    ):
        cell = f"splitByChar(' ', line, {column})[{column}]"
        yield Shape(
            name,
            _folder_of(root, name.split()[0].lower(), gigabytes, lines),
            f"select {field}, count(*) from log group by 1",
            {"LineAsString, 'line String'": f"select {cell}, count() from {{}} {rest}group by 1"},
        )


def _compare(shape: Shape, place: str, endpoint: str | None, rounds: int) -> None:
    objects = sum(1 for _ in shape.folder.rglob("*.gz"))
    source = f"s3://{BUCKET}" if endpoint else shape.folder
    table = f"s3('{endpoint}/{BUCKET}/**.gz', '{_KEY}', '{_KEY}'" if endpoint else f"file('{shape.folder}/**/*.gz'"
    session = logscan.connect(endpoint_url=endpoint)

    def ours() -> pa.Table:
        answer = session.query(source, shape.logscan).to_arrow()
        if endpoint and (gets := take_gets(endpoint)) != objects:
            raise SystemExit(f"Expected one GET for each of {objects} objects, but there were {gets}.")
        return answer

    def theirs(run: engines.Run) -> pa.Table:
        answer = run()
        if endpoint:
            take_gets(endpoint)
        return answer

    def cold() -> pa.Table:
        logscan.clear_cache()
        return ours()

    wordings = [
        run for rest, sql in shape.clickhouse.items() for run in engines.both_ways(sql.format(f"{table}, {rest})"))
    ]
    best = measure.best_agreeing({"logscan": [cold], "ClickHouse": [partial(theirs, run) for run in wordings]})
    taken = [(*_costs(ours), *_costs(best["ClickHouse"])) for _ in range(rounds)]
    cpu, wall, their_cpu, their_wall = (1000 * statistics.median(each) / objects for each in zip(*taken, strict=True))
    ratios = f"{their_cpu / cpu:.2f}", f"{their_wall / wall:.2f}"
    measure.print_row([f"{objects:,} {shape.name}", place, cpu, their_cpu, ratios[0], wall, their_wall, ratios[1]])


def _costs(run: engines.Run) -> tuple[float, float]:
    """The seconds of this process's CPU, and of the clock."""
    logscan.clear_cache()
    started = time.process_time()
    wall = measure.warm_seconds(run)
    return time.process_time() - started, wall


def _folder_of(root: Path, name: str, gigabytes: float, lines: Callable[[int], Iterator[str]]) -> Path:
    def write(folder: Path) -> None:
        for number in range(int(gigabytes * OBJECTS_A_GIGABYTE)):
            path = folder / f"{datetime.fromtimestamp(data.START + 300 * number, UTC):%Y/%m/%d/%H%M}.log.gz"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(gzip.compress("".join(f"{line}\n" for line in lines(number)).encode(), 6))

    return data.generated(root / f"small-{name}-{gigabytes:g}gb", write)


def _json_lines(number: int) -> Iterator[str]:
    return (json.dumps(event, separators=(",", ":")) for event in data.events(number, 20))


def _alb_lines(number: int) -> Iterator[str]:
    rng = random.Random(number)
    for second in sorted(rng.choices(range(300), k=rng.randint(5, 85))):
        moment = f"{datetime.fromtimestamp(data.START + 300 * number + second, UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        status, target = rng.choices([200, 302, 404, 502], [85, 8, 5, 2])[0], f"10.0.1.{rng.randrange(40)}:80"
        yield (
            f"https {moment} app/shop/50dc6c495c0c9188 198.51.100.{rng.randrange(256)}:{rng.randrange(1024, 65536)} "
            f"{target} 0.001 {rng.random():.3f} 0.000 {status} {status} {rng.randrange(900)} {rng.randrange(90_000)} "
            f'"GET https://shop.example.com:443/items/{rng.randrange(100_000)} HTTP/1.1" "curl/8.{rng.randrange(9)}.0" '
            "ECDHE-RSA-AES128-GCM-SHA256 TLSv1.2 "
            "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/shop/73e2 "
            f'"Root=1-{rng.getrandbits(32):08x}-{rng.getrandbits(96):024x}" "shop.example.com" "-" 0 {moment} '
            f'"forward" "-" "-" "{target}" "{status}" "-" "-"'
        )


def _flow_lines(number: int) -> Iterator[str]:
    rng, start = random.Random(number), data.START + 300 * number
    yield (
        "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start end action "
        "log-status"
    )
    for _ in range(rng.randint(20, 200)):
        yield (
            f"2 123456789012 eni-{rng.randrange(30):08x} 10.0.{rng.randrange(8)}.{rng.randrange(256)} "
            f"10.1.0.{rng.randrange(256)} {rng.randrange(1024, 65536)} {rng.choice([22, 443, 5432])} 6 "
            f"{rng.randrange(90)} {rng.randrange(90_000)} {start} {start + 60} "
            f"{rng.choices(['ACCEPT', 'REJECT'], [9, 1])[0]} OK"
        )
