"""Made-up logs of a small shop, with one incident in them.

A new release of stock-sync rebuilds the stock table in one transaction. Checkouts queue behind its lock until their
pool of connections runs dry, and the web servers answer 503. A rollback ends it.
"""

from __future__ import annotations

import gzip
import json
import random
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from logscan.scanner.codecs import zstd

HOURS = 6

_START = datetime(2026, 1, 5, tzinfo=UTC)
_RELEASED = _START + timedelta(hours=3, minutes=11, seconds=40)
_LOCKED = _RELEASED + timedelta(seconds=17, milliseconds=204)
_FAILING = _LOCKED + timedelta(seconds=6)
_ROLLED_BACK = _START + timedelta(hours=3, minutes=26, seconds=30)
_LOCK_HOLDER = 4471
_USUAL_MILLIS = {"search": 180, "cart": 40, "checkout": 420, "products": 25, "account": 60}
_POOL_TRACE = """
java.sql.SQLTransientConnectionException: orders - Connection is not available, request timed out after 3000ms
\tat shop.db.Pool.acquire(Pool.java:188)
\tat shop.checkout.Stock.reserve(Stock.java:52)
\tat shop.checkout.Orders.place(Orders.java:97)"""

Line = tuple[datetime, str]


def write_logs(folder: Path) -> int:
    """Writes a folder for each service, with an object for each hour. Gives the number of events."""
    count = 0
    for service, (lines_of, extension) in _SERVICES.items():
        (folder / service).mkdir(parents=True, exist_ok=True)
        for hour in range(HOURS):
            start = _START + timedelta(hours=hour)
            lines = sorted(lines_of(start, random.Random(f"{service} {hour}")))
            texts = [text for time, text in lines if start <= time < start + timedelta(hours=1)]
            raw = "".join(f"{text}\n" for text in texts).encode()
            suffix, stored = ("gz", gzip.compress(raw, 1)) if hour % 2 else ("zst", zstd.compress(raw))
            (folder / service / f"{hour:02}.{extension}.{suffix}").write_bytes(stored)
            count += len(texts)
    return count


def _moments(start: datetime, count: int, rng: random.Random) -> Iterator[datetime]:
    """So many times, spread through an hour."""
    for number in range(count):
        yield start + timedelta(milliseconds=int((number + rng.random()) * 3_600_000 / count))


def _millis(time: datetime) -> str:
    return f"{time.microsecond // 1000:03}"


def _iso(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%S}.{_millis(time)}Z"


def _access(start: datetime, rng: random.Random) -> Iterator[Line]:
    """The web servers' JSON lines. web-3 always fails a little, which has nothing to do with the incident."""
    for time in _moments(start, 20_000, rng):
        host, page = f"web-{rng.randint(1, 4)}", rng.choice(list(_USUAL_MILLIS))
        has_failed = rng.random() < (0.04 if host == "web-3" else 0.002)
        status = rng.choice([500, 503]) if has_failed else rng.choices([200, 304, 404], [90, 7, 3])[0]
        millis = round(_USUAL_MILLIS[page] * rng.lognormvariate(0, 0.6))
        if page == "checkout" and _FAILING <= time < _ROLLED_BACK and rng.random() < 0.9:
            status, millis = 503, 3000 + rng.randrange(40)
        event = {
            "time": _iso(time),
            "Host": host,
            "Uri": f"/{page}/{rng.randrange(1000)}",
            "Status": status,
            "Millis": millis,
            "Client": {"Ip": f"203.0.113.{rng.randrange(256)}", "Country": rng.choice(["BR", "DE", "JP", "US"])},
        }
        if has_failed and rng.random() < 0.003:
            event["Error"] = "deadlock detected while updating stock"
        yield time, json.dumps(event)


def _checkout(start: datetime, rng: random.Random) -> Iterator[Line]:
    """A Java service's text, with stack traces."""
    for time in _moments(start, 4000, rng):
        order = rng.randrange(100_000, 1_000_000)
        if _FAILING <= time < _ROLLED_BACK and rng.random() < 0.9:
            level, message = "ERROR", f"Order {order} failed{_POOL_TRACE}"
        elif rng.random() < 0.03:
            level, message = "WARN", f"Card declined for order {order}"
        else:
            level, message = "INFO", f"Order {order} placed in {rng.randrange(80, 900)}ms"
        yield time, f"{time:%Y-%m-%d %H:%M:%S},{_millis(time)} {level} [http-{rng.randint(1, 8)}] Orders - {message}"


def _database(start: datetime, rng: random.Random) -> Iterator[Line]:
    """PostgreSQL's own format."""

    def line(time: datetime, process: int, message: str) -> Line:
        return time, f"{time:%Y-%m-%d %H:%M:%S}.{_millis(time)} UTC [{process}] {message}"

    for time in _moments(start, 900, rng):
        process = rng.randrange(3000, 4000)
        if _LOCKED + timedelta(seconds=1) <= time < _ROLLED_BACK:
            yield line(time, process, f"WARNING:  still waiting for a lock on stock, held by process {_LOCK_HOLDER}")
        elif rng.random() < 0.1:
            yield line(time, process, f"LOG:  checkpoint complete: wrote {rng.randrange(900)} buffers")
        else:
            yield line(time, process, "LOG:  connection authorized: user=checkout")
    yield line(_LOCKED - timedelta(milliseconds=9), _LOCK_HOLDER, "LOG:  connection authorized: user=stock_sync")
    yield line(_LOCKED, _LOCK_HOLDER, "LOG:  statement: LOCK TABLE stock IN EXCLUSIVE MODE")
    yield line(_ROLLED_BACK, _LOCK_HOLDER, "LOG:  unexpected EOF on client connection with an open transaction")


def _stock_sync(start: datetime, rng: random.Random) -> Iterator[Line]:
    """A container's log: logfmt inside the runtime's lines."""

    def line(time: datetime, pairs: str) -> Line:
        return time, f"{_iso(time)} stdout F level=info {pairs}"

    for time in _moments(start, 120, rng):
        if not _RELEASED <= time < _ROLLED_BACK:
            yield line(time, f'msg="synced changes" rows={rng.randrange(300)} took={rng.randrange(20, 1400)}ms')
    yield line(_RELEASED + timedelta(seconds=12), "msg=starting version=2.4.0")
    yield line(_LOCKED - timedelta(milliseconds=31), 'msg="rebuilding stock in one transaction" rows=48200000')
    yield line(_ROLLED_BACK + timedelta(seconds=9), "msg=starting version=2.3.7")


def _deploys(start: datetime, rng: random.Random) -> Iterator[Line]:
    """Syslog, as RFC 5424 has it."""

    def line(time: datetime, message: str) -> Line:
        return time, f"<30>1 {_iso(time)} ci-1 deploy 812 - - {message}"

    for time in _moments(start, 2, rng):
        yield line(time, f"released {rng.choice(['search', 'account', 'web'])} 1.{start.hour}.{time.minute}")
    yield line(_RELEASED, "released stock-sync 2.4.0")
    yield line(_ROLLED_BACK - timedelta(seconds=2), "rolled back stock-sync to 2.3.7")


_SERVICES: dict[str, tuple[Callable[[datetime, random.Random], Iterable[Line]], str]] = {
    "access": (_access, "jsonl"),
    "checkout": (_checkout, "log"),
    "db": (_database, "log"),
    "deploy": (_deploys, "log"),
    "stock-sync": (_stock_sync, "log"),
}
