"""Prices, the counts that they are applied to, estimates and budgets."""

import bz2
import gzip
import json
import os
import pty
import random
import subprocess
import time
from decimal import Decimal

import pytest
from helpers import COMMAND, cli, jsonl, lay_out, rows, value
from proxy import Proxy

import logscan
from logscan.common.tuning import Tuning
from logscan.scanner.codecs import zstd
from logscan.storage import s3
from logscan.storage.local import LocalStore

pytestmark = pytest.mark.usefixtures("own_home")

GB = 2**30
COUNTS = "mode objects_listed objects_read objects_cached objects_indexed requests bytes_fetched index_bytes_fetched"
DEAR = 'currency = "EUR"\ndate = 2026-01-01\n[scan]\nprice = 10000\n'


def events(count, seed=0):
    dice = random.Random(seed)
    first = seed * count
    return [
        {"time": 1_767_225_600 + n, "n": n, "k": f"k{n % 7}", "pad": dice.randbytes(dice.randrange(9, 40)).hex()}
        for n in range(first, first + count)
    ]


OBJECTS = {f"{n}.jsonl.gz": gzip.compress(jsonl(events(3000, n))) for n in range(4)}
RAW = sum(len(gzip.decompress(body)) for body in OBJECTS.values())
STORED = sum(map(len, OBJECTS.values()))


@pytest.fixture
def logs(tmp_path):
    return lay_out(tmp_path / "logs", OBJECTS)


@pytest.fixture
def dear(tmp_path):
    """Scanning the logs costs about €10."""
    return lay_out(tmp_path, {"dear.toml": DEAR}) / "dear.toml"


@pytest.fixture
def proxy(bucket):
    for key, body in OBJECTS.items():
        bucket.put(f"logs/{key}", body)
    with Proxy(bucket.endpoint) as started:
        yield started


def counted(proxy, start):
    """The report of what `start` gives, which must say what the proxy saw."""
    proxy.paths.clear()
    proxy.sent.clear()
    report = start().report
    index = sum(size for path, size in proxy.sent if "_logscan-index" in path or "/packed/" in path)
    seen = len(proxy.paths), sum(size for _, size in proxy.sent) - index, index
    assert (report.requests, report.bytes_fetched, report.index_bytes_fetched) == seen
    return report


def test_counts_are_what_a_proxy_sees_and_what_was_estimated(bucket, proxy):
    session, source = logscan.connect(threads=1, endpoint_url=proxy.url), f"{bucket.url}/logs/"

    def ask(statement, **options):
        estimate = session.estimate(source, statement, **options)
        report = counted(proxy, lambda: session.query(source, statement, **options))
        assert [getattr(estimate, key) for key in COUNTS.split()] == [getattr(report, key) for key in COUNTS.split()]
        assert estimate.bytes_scanned == pytest.approx(report.bytes_scanned, rel=0.05)
        return report.mode, report.bytes_fetched, report.bytes_scanned

    assert ask("select k, count(*) group by 1") == ("scan", STORED, RAW)
    assert ask("select k, count(*) group by 1") == ("scan", 0, 0)
    assert ask("select max(n)") == ("scan", 0, RAW)
    logscan.clear_cache()
    counted(proxy, lambda: session.build_index(source, "k", index_location=f"{bucket.url}/shared"))
    assert ask("select k, count(*) group by 1", cache=False) == ("index", 0, 0)
    assert not session.estimate(source, "select max(n)").is_sampled
    bucket.put("logs/new", body := jsonl(events(10)))
    assert ask("select k, count(*) group by 1", cache=False) == ("hybrid", len(body), len(body))
    for _ in range(2):
        counted(proxy, lambda: session.ingest(source, f"{bucket.url}/packed"))


@pytest.mark.parametrize("fault", [(503, "SlowDown"), "reset", "cut"], ids=str)
def test_retries_are_counted(bucket, proxy, fault):
    proxy.fault = lambda number, _: fault if number in (0, 2, 3) else None
    tuning = Tuning(first_backoff_seconds=0.001)
    report = counted(proxy, lambda: logscan.query(bucket.url, "select count(*)", endpoint_url=proxy.url, tuning=tuning))
    assert (report.requests, report.complete) == (8, True)


def test_after_an_early_stop_counts_differ_only_by_what_was_on_the_way(bucket, proxy):
    bucket.put("large", jsonl(events(3000)) * 150)
    report = logscan.query(f"{bucket.url}/large", "* | limit 5", endpoint_url=proxy.url).report
    assert report.requests == len(proxy.paths)
    assert 0 < report.bytes_fetched <= sum(size for _, size in proxy.sent) <= report.bytes_fetched + 12_000_000


def test_aws_has_s3_prices_by_storage_class_and_other_places_are_free(bucket, logs, monkeypatch, request):
    if request.config.getoption("--real-s3"):
        pytest.skip("other servers need not have AWS's storage classes")
    for key, storage_class in {"a": "STANDARD", "b": "STANDARD_IA", "c": "GLACIER_IR"}.items():
        bucket.put(key, b"x" * (2**20 - 1) + b"\n", StorageClass=storage_class)

    def cost(source=bucket.url, **options):
        return logscan.query(source, "select count(*)", cache=False, **options).report.cost

    assert (cost().amount, cost().prices, cost(logs).amount) == (0, "free", 0)
    monkeypatch.setattr(s3, "is_aws", lambda endpoint: True)
    items = {"requests": Decimal("0.0000164"), "retrieval": Decimal("0.0000390625")}
    assert (cost(in_region=True).items, cost().currency) == (items, "USD")
    assert cost().items == {**items, "transfer": Decimal("0.0002636719")}
    assert cost().amount == sum(cost().items.values()) == logscan.estimate(bucket.url, "*").cost.amount
    assert cost(prices="free").amount == 0


def test_each_list_bills_its_own_bytes(tmp_path, logs):
    def cost(prices, source=logs):
        found = logscan.query(source, "select count(*)", prices=prices, cache=False).report.cost
        return pytest.approx(found.amount, abs=Decimal("1e-10")), found.currency

    assert cost("sls-cny") == (RAW * Decimal("0.05") / GB, "CNY")
    assert cost("sls-usd") == (RAW * Decimal("0.00762") / GB, "USD")
    assert cost("cloudwatch") == (RAW * Decimal("0.005") / GB, "USD")
    assert cost("athena") == (Decimal(5) * 10 / 2**20, "USD")
    large = lay_out(tmp_path / "large", {"a": b"x" * 12 * 2**20 + b"\n"})
    assert cost("athena", large) == (Decimal(5) * 13 / 2**20, "USD")


def test_a_users_list_replaces_the_built_in_one(own_home, logs):
    lay_out(own_home, {"prices/athena.toml": "\ufeff" + DEAR.replace("\n", "\r\n").replace("price", "Price")})
    cost = logscan.estimate(logs, "*", prices="athena").cost.to_dict()
    assert (cost["currency"], cost["date"], type(cost["amount"])) == ("EUR", "2026-01-01", str)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DEAR.replace("price", "prize"), "Did you mean scan.price"),
        (DEAR.replace("10000", "-1"), "must be a number"),
        (DEAR.replace("10000", "nan"), "must be a number"),
        (DEAR.replace("10000", "0,5"), "line 4"),
        (DEAR.replace("date = 2026-01-01", ""), "needs a date"),
        (DEAR + 'bills = "rows"', '"raw" or "stored"'),
    ],
)
def test_a_bad_price_list_is_refused(tmp_path, text, message):
    with pytest.raises(logscan.UsageError, match=message):
        logscan.query("never read", "*", prices=lay_out(tmp_path, {"p.toml": text}) / "p.toml")


def test_an_estimate_samples_each_kind_of_object(tmp_path):
    raw = jsonl(events(60_000))
    lay_out(
        tmp_path,
        {"a.log": raw, "a.1.gz": gzip.compress(raw, 1), "b.zst": zstd.compress(raw), "c.bz2": bz2.compress(raw)},
    )
    estimate = logscan.estimate(tmp_path, "*")
    assert estimate.bytes_scanned == pytest.approx(4 * len(raw), rel=0.1)
    assert estimate.is_sampled and not estimate.is_upper_bound
    assert estimate.bytes_sampled < estimate.bytes_fetched / 5
    assert estimate.to_dict().keys() - logscan.query(tmp_path, "* | limit 1").report.to_dict().keys() == {
        "is_sampled",
        "is_upper_bound",
        "own_cost",
        "bytes_sampled",
    }


def test_an_estimate_finds_the_objects_that_compress_far_better(tmp_path):
    kinds = {"api": jsonl(events(3000)), "health": b'{"status": "ok"}\n' * 50_000}
    lay_out(tmp_path, {f"{kind}/{n}.gz": gzip.compress(raw) for kind, raw in kinds.items() for n in range(10)})
    assert logscan.estimate(tmp_path, "*").bytes_scanned == pytest.approx(10 * sum(map(len, kinds.values())), rel=0.1)


def test_row_blocks_are_estimated_exactly_and_limits_and_filters_give_bounds(tmp_path, logs):
    logscan.ingest(logs, packed := tmp_path / "packed", tuning=Tuning(row_block_bytes=1))
    options = {"start": 1_767_225_600 + 7000, "cache": False}
    estimate, report = logscan.estimate(packed, "*", **options), logscan.query(packed, "*", **options).report
    assert (estimate.bytes_scanned, estimate.bytes_fetched) == (report.bytes_scanned, report.bytes_fetched)
    assert (estimate.is_sampled, estimate.bytes_sampled, estimate.blocks_skipped) == (False, 0, 2)
    assert logscan.estimate(packed, "* | limit 1").is_upper_bound
    logscan.build_index(packed, "n")
    for statement in ("n=5", "select pad where n = 5"):
        estimate, report = logscan.estimate(packed, statement), logscan.query(packed, statement).report
        sizes = [(each.mode, each.bytes_scanned, each.bytes_materialised) for each in (estimate, report)]
        assert sizes[0] == sizes[1] and estimate.is_upper_bound and 0 < sum(sizes[0][1:]) < RAW / 3


def test_a_scan_that_is_clearly_over_is_refused_unread(logs):
    for ask in (lambda **cap: logscan.query(logs, "select count(*)", **cap), lambda **cap: logscan.fields(logs, **cap)):
        result = ask(max_scan=RAW // 2)
        with pytest.raises(logscan.BudgetError, match=r"would scan about 1\.\d MB .* --max-scan"):
            list(result)
        assert result.report.bytes_scanned == 0
    assert value(logs, "select count(*)", max_scan=RAW) == 12_000
    assert value(logs, "select count(*)", max_scan=0) == 12_000  # From the cache.


@pytest.mark.parametrize("threads", [1, 3])
def test_any_other_scan_stops_at_the_cap(logs, threads):
    assert len(rows(logs, "* | limit 5", max_scan=1000, threads=1)) == 5
    for statement, cap in (("select n limit 20000", RAW // 2), ("select n", RAW - 1)):
        with pytest.raises(logscan.IncompleteResult, match="--max-scan") as error:
            rows(logs, statement, max_scan=cap, threads=threads, cache=False)
        assert [row["n"] for row in error.value.rows] == [str(n) for n in range(len(error.value.rows))]
        assert error.value.report.bytes_scanned <= cap and len(error.value.report.problems) == 1
    with pytest.raises(logscan.IncompleteResult):
        rows(logs, "select max(n)", max_scan=RAW - 1, threads=threads)
    assert value(logs, "select count(n)") == 12_000  # What was cut short was not cached as whole.


def test_a_store_has_a_default_cap_which_jobs_ignore(logs):
    assert cli("store", "add", "capped", logs, "--max-scan", "10kB").returncode == 0
    refused = cli("query", "capped", "select count(*)")
    assert (refused.returncode, refused.stdout) == (1, "") and "--max-scan is 10.0 kB" in refused.stderr
    assert value("capped", "select count(*)", max_scan="none") == 12_000
    assert next(iter(logscan.build_index("capped", "k")))["objects_indexed"] == 4


def test_the_guard_is_on_by_default_for_every_command(tmp_path, logs, dear):
    commands = [
        lambda **options: logscan.query(logs, "select count(*) from log a join log b on a.n = b.n", **options),
        lambda **options: logscan.fields(logs, **options),
        lambda **options: logscan.histogram(logs, **options),
        lambda **options: logscan.ingest(logs, tmp_path / "packed", **options),
        lambda **options: logscan.build_index(logs, "k", **options),
    ]
    for command in commands:
        with pytest.raises(logscan.BudgetError, match=r"cost about €\d\d\.\d\d .* limit of €5\.00.*--max-cost"):
            list(command(prices=dear, cache=False))
        assert command(prices=dear, cache=False, max_cost="€30").report.complete
    with pytest.raises(logscan.UsageError, match="is in USD"):
        rows(logs, "*", prices=dear, max_cost="$30")


def test_spending_that_cannot_be_foreseen_stops_or_asks_at_the_limit(logs, dear):
    assert len(rows(logs, "* | limit 5", prices=dear, threads=1)) == 5
    report = logscan.query(logs, "nothing | limit 5", prices=dear, allow_partial=True).report
    assert 0 < report.cost.amount <= 5 and "--max-cost" in report.problems[0].reason
    asked = []
    asking = {"confirm": lambda text: not asked.append(text), "threads": 1}  # A second thread would fetch ahead.
    assert rows(logs, "nothing | limit 5", prices=dear, cache=False, **asking) == []
    assert len(asked) == 1 and "could take that to about 1." in asked[0]
    with pytest.raises(logscan.BudgetError, match="cost at least"):
        rows(logs, "*", prices=dear, tuning=Tuning(splits_foreseen=2))


def test_a_scan_that_overtakes_its_listing_asks_once_and_for_the_whole(logs, dear, monkeypatch):
    listed = LocalStore.list
    monkeypatch.setattr(LocalStore, "list", lambda store: (time.sleep(0.05) or each for each in listed(store)))
    asked = []
    assert rows(logs, "nothing | limit 5", prices=dear, threads=1, confirm=lambda text: not asked.append(text)) == []
    assert len(asked) == 1 and "could take that to about 1." in asked[0]


def test_a_job_that_stops_at_its_limit_loses_nothing(tmp_path, logs, dear, monkeypatch):
    monkeypatch.setattr("logscan.engine.budget.Budget.admit", lambda *_: None)
    logscan.build_index(logs, "k")
    for job in (
        lambda **o: logscan.ingest(logs, tmp_path / "packed", **o),
        lambda **o: logscan.build_index(logs, "n", **o),
    ):
        with pytest.raises(logscan.IncompleteResult, match="--max-cost"):
            job(prices=dear)
        assert logscan.query(logs, "select max(k)").report.mode == "index"
        job()
    assert rows(tmp_path / "packed", "*") == rows(logs, "*")


@pytest.mark.parametrize(("answer", "status"), [(b"y\n", 0), (b"\n", 1)])
def test_a_terminal_is_asked_first(logs, dear, answer, status):
    ours, theirs = pty.openpty()
    command = [*COMMAND, "query", logs, "select count(*) as n", "--prices", dear]
    with subprocess.Popen(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE) as process:
        os.close(theirs)
        shown = b""
        while b"[y/N]" not in shown:
            shown += os.read(ours, 1000)
        os.write(ours, answer)
        assert (process.stdout.read(), process.wait()) == (b'{"n":12000}\n' * (not status), status)
    os.close(ours)
    assert "MB" in shown.decode() and "€1" in shown.decode()


def test_the_estimate_command(logs):
    figures = json.loads(cli("estimate", logs, "k1 | limit 3", "--prices", "sls-cny").stdout)
    assert (figures["bytes_fetched"], figures["cost"]["currency"], figures["is_upper_bound"]) == (STORED, "CNY", True)
    assert "at most about 1." in cli("estimate", logs, "k1 | limit 3", "-o", "table").stdout
