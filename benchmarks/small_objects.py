"""Many small objects behind a slow store: a minimal S3 server on loopback that waits before every answer."""

from __future__ import annotations

import asyncio
import gzip
import json
import multiprocessing
import os
import socket
import time
import urllib.request
from collections import Counter
from pathlib import Path

import logscan
from benchmarks import data

OBJECTS = 5000
EVENTS_EACH = 20
DELAY_SECONDS = 0.03

_ONE_AT_A_TIME_SAMPLE = 100


def _serve(listener: socket.socket) -> None:
    from aiohttp import web

    body = gzip.compress("".join(json.dumps(event) + "\n" for event in data.events(0, EVENTS_EACH)).encode())
    gets: Counter[str] = Counter()

    async def listing(request: web.Request) -> web.Response:
        await asyncio.sleep(DELAY_SECONDS)
        first = int(request.query.get("continuation-token", 0))
        end = min(first + 1000, OBJECTS)
        details = f'<Size>{len(body)}</Size><ETag>"1"</ETag><LastModified>2026-01-01T00:00:00Z</LastModified>'
        keys = "".join(f"<Contents><Key>{number:05}.gz</Key>{details}</Contents>" for number in range(first, end))
        more = f"<IsTruncated>{end < OBJECTS}</IsTruncated>".replace("True", "true").replace("False", "false")
        return web.Response(
            text=f"<ListBucketResult>{keys}{more}<NextContinuationToken>{end}</NextContinuationToken></ListBucketResult>"
        )

    async def get(request: web.Request) -> web.Response:
        gets[request.path] += 1
        await asyncio.sleep(DELAY_SECONDS)
        return web.Response(body=body)

    async def counts(_: web.Request) -> web.Response:
        return web.json_response(list(gets.values()))

    app = web.Application()
    app.add_routes([web.get("/counts", counts), web.get("/logs", listing), web.get("/logs/{key}", get)])
    web.run_app(app, sock=listener, print=None)


def run(root: Path, gigabytes: float, rounds: int) -> None:
    os.environ.update(
        AWS_ACCESS_KEY_ID="dummy", AWS_SECRET_ACCESS_KEY="dummy", AWS_EC2_METADATA_DISABLED="true", no_proxy="*"
    )
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        endpoint = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = multiprocessing.get_context("spawn").Process(target=_serve, args=(listener,))
        server.start()
        try:
            urllib.request.urlopen(f"{endpoint}/counts").read()
            result = logscan.query("s3://logs", "select count(*) as n", endpoint_url=endpoint)
            rows, gets = list(result), json.load(urllib.request.urlopen(f"{endpoint}/counts"))
            if rows != [{"n": OBJECTS * EVENTS_EACH}] or gets != [1] * OBJECTS:
                raise SystemExit(f"Expected one GET for each object, but {sum(gets)} gave {rows}.")
            started = time.perf_counter()
            for number in range(_ONE_AT_A_TIME_SAMPLE):
                urllib.request.urlopen(f"{endpoint}/logs/{number:05}.gz").read()
            one_at_a_time = (time.perf_counter() - started) * OBJECTS / _ONE_AT_A_TIME_SAMPLE
        finally:
            server.kill()
    seconds = result.report.seconds
    print(
        f"\n{OBJECTS:,} small objects, with {DELAY_SECONDS * 1000:.0f} ms added to each request, took one GET each and "
        f"{seconds:.1f} s.\nOne at a time they would take {one_at_a_time:.0f} s, scaled up from "
        f"{_ONE_AT_A_TIME_SAMPLE} bare GETs: {one_at_a_time / seconds:.0f} times as long."
    )
