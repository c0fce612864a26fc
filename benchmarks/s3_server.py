"""A minimal S3 server on loopback, in a process of its own, that serves a folder's files from memory."""

from __future__ import annotations

import asyncio
import bisect
import contextlib
import multiprocessing
import socket
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import escape

BUCKET = "logs"


@contextlib.contextmanager
def serving(folder: Path, delay_seconds: float = 0) -> Iterator[str]:
    """Gives the endpoint of a server that waits so long before every answer."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        endpoint = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = multiprocessing.get_context("spawn").Process(target=_serve, args=(listener, folder, delay_seconds))
        server.start()
        try:
            take_gets(endpoint)
            yield endpoint
        finally:
            server.kill()


def take_gets(endpoint: str) -> int:
    """How many objects have been asked for since the last call."""
    return int(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{endpoint}/gets").read())


def _serve(listener: socket.socket, folder: Path, delay_seconds: float) -> None:
    from aiohttp import web

    bodies = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    keys, gets = sorted(bodies), 0

    def page(prefix: str, after: str, delimiter: str, most: int) -> str:
        entries: list[str] = []
        at = max(bisect.bisect_left(keys, prefix), bisect.bisect_right(keys, after))
        while (has_more := at < len(keys) and keys[at].startswith(prefix)) and len(entries) < most:
            key = after = keys[at]
            if delimiter and (end := key.find(delimiter, len(prefix)) + 1):
                entries.append(f"<CommonPrefixes><Prefix>{escape(key[:end])}</Prefix></CommonPrefixes>")
                after = key[:end] + "\U0010fffd"
            else:
                entries.append(
                    f"<Contents><Key>{escape(key)}</Key><LastModified>2030-01-01T00:00:00.000Z</LastModified>"
                    f"<ETag>&quot;1&quot;</ETag><Size>{len(bodies[key])}</Size><StorageClass>STANDARD</StorageClass>"
                    "</Contents>"
                )
            at = bisect.bisect_right(keys, after)
        return (
            '<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">'
            f"<IsTruncated>{str(has_more).lower()}</IsTruncated>{''.join(entries)}"
            f"<NextContinuationToken>{after.encode().hex()}</NextContinuationToken></ListBucketResult>"
        )

    async def answer(request: web.BaseRequest) -> web.Response:
        nonlocal gets
        if request.path == "/gets":
            count, gets = gets, 0
            return web.Response(text=str(count))
        if delay_seconds:
            await asyncio.sleep(delay_seconds)
        if key := request.path[len(BUCKET) + 2 :]:
            gets += request.method == "GET"
            headers = {"ETag": '"1"', "Last-Modified": "Tue, 01 Jan 2030 00:00:00 GMT"}
            status = 206 if "Range" in request.headers else 200
            return web.Response(body=bodies[key][request.http_range], status=status, headers=headers)
        asked = request.query.get
        after = bytes.fromhex(asked("continuation-token", "")).decode() or asked("start-after", "")
        return web.Response(text=page(asked("prefix", ""), after, asked("delimiter", ""), int(asked("max-keys", 1000))))

    async def run() -> None:
        server = await asyncio.get_running_loop().create_server(web.Server(answer), sock=listener, backlog=1024)
        await server.serve_forever()

    asyncio.run(run())
