"""Each figure is the whole truth: what is read to show events, what is no query, jobs, and an index's worth."""

import gzip
import json
import random
import threading
import time
from decimal import Decimal

import pytest
from helpers import cli, jsonl, lay_out, rows
from proxy import Proxy

import logscan
from logscan.catalog import ledger
from logscan.common.tuning import Tuning

pytestmark = pytest.mark.usefixtures("own_home")


def events(first, count=300):
    dice = random.Random(first)
    return jsonl(
        {"time": 1_767_225_600 + 144 * n, "id": f"r{n}", "Status": 500 if n % 10 == 9 else 200}
        | {"text": dice.randbytes(100).hex()}
        for n in range(first, first + count)
    )


OBJECTS = {f"{n}.gz": gzip.compress(events(300 * n), 1) for n in range(8)}
RAW = sum(len(gzip.decompress(body)) for body in OBJECTS.values())
MIX = [*["select count(*) where Status = 500"] * 3, "id:r10", "id:r1000", "id:r2000", "select max(length(text))"]


@pytest.fixture
def logs(tmp_path):
    return lay_out(tmp_path / "logs", OBJECTS)


@pytest.fixture
def indexed(logs):
    logscan.build_index(logs, "Status,id")
    return logs


@pytest.fixture
def remote(bucket):
    for key, body in OBJECTS.items():
        bucket.put(f"logs/{key}", body)
    return f"{bucket.url}/logs/"


def total(**options):
    (row,) = logscan.cost_report(by="total", **options)
    return row


def test_bytes_read_to_show_events_count_toward_the_limits(indexed, tmp_path):
    result = logscan.query(indexed, "Status:500", max_scan=RAW // 2, allow_partial=True, threads=1)
    assert 0 < len(list(result)) < 240 and "--max-scan" in result.report.problems[0].reason
    assert result.report.bytes_materialised == RAW // 2
    assert len(rows(indexed, "Status:500", max_scan=RAW)) == 240
    assert len(rows(indexed, "id:r10", max_scan=RAW // 4)) == 1
    dear = lay_out(tmp_path, {"dear.toml": 'currency = "EUR"\ndate = 2026-01-01\n[scan]\nprice = 20000\n'})
    with pytest.raises(logscan.IncompleteResult, match="--max-cost"):
        rows(indexed, "Status:500", prices=dear / "dear.toml")
    asked = []
    # With so few objects, one that a second thread had just fetched would halve the sum foreseen.
    options = {"prices": dear / "dear.toml", "threads": 1}
    found = rows(indexed, "Status:500", confirm=lambda text: not asked.append(text), **options)
    assert (len(found), len(asked)) == (240, 1)


def test_bytes_read_to_show_events_are_shown_and_priced_and_are_no_saving(indexed):
    scan = logscan.query(indexed, "Status:500", prices="sls-cny", index=False, cache=False).report
    started = time.time()
    estimate = logscan.estimate(indexed, "Status:500", prices="sls-cny", cache=False)
    result = logscan.query(indexed, "Status:500", prices="sls-cny", cache=False)
    for each in (estimate, result.report):
        assert (each.mode, each.bytes_scanned, each.bytes_materialised, each.cost) == ("index", 0, RAW, scan.cost)
    assert estimate.is_upper_bound and result.progress.bytes_materialised == RAW
    row = total(start=started)
    assert (row["bytes_materialised"], row["bytes_saved_by_index"], row["saved_by_index"]) == (RAW, 0, 0)
    needle = logscan.query(indexed, "id:r10").report
    assert total()["bytes_saved_by_index"] == RAW - needle.bytes_materialised
    steps = {step["stage"]: step["detail"] for step in logscan.explain(indexed, "Status:500", analyze=True)}
    assert steps["decompress"] == f"{RAW:,} bytes, {RAW:,} of them only to show events"
    assert "read to show" in cli("cost", "report", "-o", "table").stdout


def test_progress_counts_what_is_fetched_to_show_events(indexed):
    for statement, objects in (("Status:500", OBJECTS), ("id:r10", ["0.gz"]), ("select max(id)", [])):
        result = logscan.query(indexed, statement, cache=False)
        result.to_arrow()
        assert result.progress.bytes_listed == result.progress.bytes_fetched == sum(len(OBJECTS[k]) for k in objects)


def test_estimates_and_explains_are_no_queries_and_pay_no_minimum(logs):
    logscan.estimate(logs, "*", prices="athena")
    assert not logscan.explain(logs, "*", prices="athena").report.cost.amount
    small = total()["cost"]
    least = logscan.query(logs, "select count(*)", prices="athena").report.cost.amount
    assert small < least / 20 and logscan.estimate(logs, "select max(id)", prices="athena").cost.amount == least
    assert logscan.explain(logs, "*", analyze=True, prices="athena").report.cost.amount == least
    for row in (total(), total(prices="athena")):
        assert (row["queries"], row["other_commands"]) == (1, 4)
        assert 2 * least <= row["cost"] < Decimal("2.1") * least


@pytest.mark.slow
def test_a_job_s_line_is_what_a_proxy_saw(bucket, remote):
    with Proxy(bucket.endpoint) as proxy:
        job = {"name": "tidy", "source": remote, "destinations": {"default": f"{bucket.url}/out"}, "shards": 2}
        logscan.Transform(job, endpoint_url=proxy.url).run(once=True, prices="s3")
        (entry,) = ledger.entries()
        assert entry.requests == len(proxy.paths)
    files = bucket.client.list_objects_v2(Bucket=bucket.name, Prefix="out/tidy-")["Contents"]
    assert (entry.command, entry.statement, entry.status) == ("transform run", "tidy", "complete")
    assert (entry.bytes_scanned, entry.bytes_written) == (RAW, sum(file["Size"] for file in files))
    assert entry.bytes_fetched >= sum(map(len, OBJECTS.values()))
    (row,) = logscan.cost_report(remote, by="total")
    assert (row["queries"], row["bytes_written"], row["cost"]) == (0, entry.bytes_written, Decimal(entry.cost))
    assert row["cost"] == total(prices="s3")["cost"] > 0


def test_a_job_that_goes_on_is_entered_as_it_goes(logs, tmp_path):
    logscan.add_store("web", logs)
    definition = {"name": "tidy", "source": "web", "destinations": {"default": str(tmp_path / "out")}}
    job = logscan.Transform(definition, tuning=Tuning(ledger_seconds=0.1))
    (thread := threading.Thread(target=job.run)).start()
    try:
        deadline = time.monotonic() + 60
        while sum(entry.bytes_scanned for entry in ledger.entries()) < RAW:
            assert time.monotonic() < deadline
            time.sleep(0.05)
    finally:
        job.stop()
        thread.join()
    (row,) = logscan.cost_report(by="store")
    assert (row["key"], row["bytes_scanned"], row["unfinished"]) == ("web", RAW, 0)


def replay(source, **options):
    return sum(logscan.query(source, each, cache=False, **options).report.cost.amount for each in MIX)


@pytest.mark.slow
@pytest.mark.parametrize("in_region", [True, False])
def test_advice_at_s3_s_prices_promises_what_is_then_saved(remote, in_region):
    options = {"prices": "s3", "in_region": in_region}
    before = replay(remote, **options)
    (advice,) = logscan.advise_index(remote, **options)
    assert advice["add"] == "id,Status"
    build = logscan.build_index(remote, advice["add"], **options).report.cost.amount
    assert advice["saving"] == pytest.approx(before - replay(remote, **options), rel=Decimal("0.05"))
    assert advice["build_cost"] == pytest.approx(build, rel=Decimal("0.05"))


@pytest.mark.slow
def test_advice_for_a_shared_index_allows_for_reading_it(bucket, remote):
    logscan.add_store("web", remote, prices="s3", in_region=True)
    logscan.build_index("web", "time", index_location=f"{bucket.url}/shared", threads=1)
    before = replay("web", threads=1)
    (advice,) = logscan.advise_index("web", threads=1)
    logscan.build_index("web", advice["add"], index_location=f"{bucket.url}/shared", threads=1)
    assert advice["saving"] == pytest.approx(before - replay("web", threads=1), rel=Decimal("0.25"))


@pytest.mark.slow
def test_a_comparison_has_the_store_s_prices_and_logscan_s_own_index(remote):
    logscan.add_store("web", remote, prices="s3", in_region=True)
    before = replay("web")
    promised, scans = logscan.compare_costs("web")
    assert (promised["prices"], promised["fields"], scans["plan"]) == ("s3", "id,Status", "scans only")
    assert scans["scans"] == pytest.approx(before, rel=Decimal("0.01"))
    build = logscan.build_index("web", "id,Status").report.cost.amount
    after = replay("web")
    (status,) = logscan.index_status("web")
    assert promised["scans"] == pytest.approx(after, rel=Decimal("0.05"))
    listing = Decimal("0.000005")  # A day's build lists all, and reads one day of the four.
    assert promised["index"] == pytest.approx(listing + (build - listing) / 4, rel=Decimal("0.05"))
    kept = Decimal(status["index_bytes"]) / 2**30 * Decimal("0.023") / 30
    assert promised["storage"] - scans["storage"] == pytest.approx(kept, rel=Decimal("0.3"))
    built, scans = logscan.compare_costs("web")
    assert [built["scans"], scans["scans"]] == pytest.approx([2 * after, 2 * before], rel=Decimal("0.05"))
    assert logscan.compare_costs("web", prices="sls-cny")[0]["currency"] == "CNY"


def test_the_report_by_month(own_home):
    for second in (1_767_225_599, 1_767_225_600, 1_769_000_000):
        ledger.append(ledger.LedgerEntry(time=second, command="query", store="a", source="a", status="complete"))
    lines = cli("cost", "report", "--by", "month").stdout.splitlines()
    assert [(row["key"], row["queries"]) for row in map(json.loads, lines)] == [("2025-12", 1), ("2026-01", 2)]
    assert [row["queries"] for row in logscan.cost_report(by="month", tz="Asia/Tokyo")] == [3]
    assert "2026-01</code>" in cli("cost", "report", "--by", "month", "-o", "html").stdout


def tidying(tmp_path, source):
    return logscan.Transform({"name": "tidy", "source": source, "destinations": {"default": str(tmp_path / "out")}})


def per_gigabyte(tmp_path, price):
    text = f'currency = "USD"\ndate = "2026-01-01"\n[scan]\nprice = {price}\n'
    return lay_out(tmp_path, {f"{price}.toml": text.encode()}) / f"{price}.toml"


@pytest.mark.parametrize("source", ["capped", {"URL": "capped"}, ["gratis", "capped"]])
def test_a_job_has_the_prices_and_the_limit_of_its_store(logs, tmp_path, source):
    logscan.add_store("gratis", lay_out(tmp_path / "other", {"a": events(0)}))
    logscan.add_store("capped", logs, prices=per_gigabyte(tmp_path, 1024), max_cost="0.01")
    for told in ({}, {"max_cost": "0.02"}):
        with pytest.raises(logscan.BudgetError, match=f"over the limit of .{told.get('max_cost', '0.01')}"):
            tidying(tmp_path, source).run(once=True, **told)
    tidying(tmp_path, source).run(once=True, max_cost="none")
    assert total()["cost"] == pytest.approx(Decimal(RAW) / 2**20, rel=Decimal("1e-4"))


def test_a_job_s_own_prices_win_and_a_change_of_prices_is_no_change_to_it(logs, tmp_path):
    logscan.add_store("priced", logs, prices=per_gigabyte(tmp_path, 1024))
    tidying(tmp_path, "priced").run(once=True, prices=per_gigabyte(tmp_path, 2048))
    logscan.add_store("priced", logs, replace=True)
    tidying(tmp_path, "priced").run(once=True)
    assert total()["cost"] == pytest.approx(Decimal(RAW) / 2**19, rel=Decimal("1e-4"))


@pytest.mark.parametrize("body", [events(0, 1), events(0, 900), OBJECTS["0.gz"]], ids=["tiny", "plain", "gzip"])
def test_ingest_and_jobs_count_a_file_s_stored_bytes_once(tmp_path, body):
    source = lay_out(tmp_path / "in", {"a": body})
    assert logscan.ingest(source, tmp_path / "packed").report.bytes_fetched == len(body)
    tidying(tmp_path, source).run(once=True)
    assert [entry.bytes_fetched for entry in ledger.entries()] == [len(body)] * 2


def test_an_estimate_says_what_it_cost_itself(remote):
    estimate = logscan.estimate(remote, "*", prices="s3")
    assert estimate.own_cost.amount == total()["cost"] > 0
