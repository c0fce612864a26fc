"""The page's one pass: its counts against a plain reading, and its figures against a proxy's and the ledger's."""

import gzip
import io
import json
import random
import re
from collections import Counter, defaultdict
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from case_files import text_cases
from dask_cluster import DaskCluster
from helpers import jsonl, lay_out, seeds, serving
from page_requests import answer, lines_of
from proxy import Proxy

import logscan
from logscan.common.tuning import Tuning

pytestmark = pytest.mark.usefixtures("own_home")
START = 1_767_225_600
SMALL = Tuning(batch_bytes=6000, window_bytes=2048, stretch_bytes=8192, row_block_bytes=20_000)
FILTERS = [
    ("*", "true", "*", lambda event: True),
    ("Status >= 500", "Status >= 500", "Status>=500", lambda event: event["Status"] >= 500),
    ('Host = "db-1"', "Host = 'db-1'", "Host=db-1", lambda event: event["Host"] == "db-1"),
    ('id = "r77"', "id = 'r77'", "id=r77", lambda event: event["id"] == "r77"),
    ("Status = 1", "Status = 1", "Status=1", lambda event: False),
]


def made_up(dice, count):
    step, events = dice.choice([1, 7, 4000]), []
    for n in range(count):
        event = {
            "time": START + n * step + dice.randrange(3 * step),
            "id": f"r{n}",
            "level": dice.choice(["info", "info", "warn", "error", "loud"]),
            "Host": dice.choice(["db-1", "web-1", "web-2", 'a "quoted"\nhost', "é", ""]),
            "Status": dice.choice([200, 200, 404, 500, 503]),
            "Client": {"Ip": f"10.0.0.{dice.randrange(9)}", "Geo": {"City": dice.choice(["Oslo", None])}},
            "resources": [{"ARN": f"arn:{dice.randrange(4)}"} for _ in range(dice.randrange(4))],
            "tags": dice.choices(["a", "b", "c"], k=dice.randrange(3)),
        }
        events.append(event | {"rare": "yes"} if n % 97 == 0 else event)
    return events


def leaves(value, name, mark):
    if isinstance(value, dict):
        return {leaf for key, inner in value.items() for leaf in leaves(inner, f"{name}.{key}".lstrip("."), mark)}
    if isinstance(value, list):
        return {leaf for inner in value for leaf in leaves(inner, name + mark, mark)}
    return set() if value is None else {(name, str(value))}


def plain_counts(events, dialect):
    having, values = Counter(), defaultdict(Counter)
    for event in events:
        found = leaves(event, "", "{}" if dialect == "splunk" else "")
        having.update({name for name, _ in found})
        for name, text in found:
            values[name][text] += 1
    ranked = {
        name: sorted(map(list, own.items()), key=lambda pair: (-pair[1], pair[0])) for name, own in values.items()
    }
    return having, ranked


def made_up_search(dice, events):
    """A request, whether it is for a table, and the events that it keeps in the order of its rows."""
    (search, sql, splunk, keeps), is_table = dice.choice(FILTERS), dice.random() < 0.3
    dialect, of_events, of_table = dice.choice(
        [
            ("sls", search, f"{search} | stats n = count(*) by Status | sort Status"),
            (
                "athena",
                f"select * from log where {sql}",
                f"select Status, count(*) n where {sql} group by 1 order by 1",
            ),
            ("splunk", splunk, f"{splunk} | stats count as n by Status"),
        ]
    )
    asked = {"dialect": dialect, "statement": of_table if is_table else of_events, "reverse": dice.random() < 0.5}
    asked |= {"offset": 0 if is_table else dice.choice([0, 0, 13]), "lines": dice.choice([4, 50])}
    kept = list(filter(keeps, events))
    if dice.random() < 0.4:
        start, end = sorted(dice.sample(range(START, events[-1]["time"]), 2))
        asked |= {"start": str(start), "end": str(end)}
        kept = [event for event in kept if start <= event["time"] < end]
    return asked, is_table, sorted(kept, key=lambda event: event["time"])[::-1] if asked["reverse"] else kept


def check_answer(found, asked, is_table, kept):
    rows = [{name: text for name, text, _ in row} for row in found["rows"]]
    assert (found["total"], found["is_events"], found["report"]["complete"]) == (len(kept), not is_table, True)
    assert sum(bucket["count"] for bucket in found["buckets"]) == len(kept) and len(found["buckets"]) <= 60
    for bucket in found["buckets"]:
        levels = Counter(event["level"] for event in kept if bucket["from"] <= event["time"] < bucket["to"])
        assert bucket["count"] == levels.total()
        assert is_table or bucket["levels"] == {name: count for name, count in levels.items() if name != "loud"}
    if is_table:
        expected = sorted(Counter(str(event["Status"]) for event in kept).items())
        assert ([(row["Status"], int(row["n"])) for row in rows], found["fields"]) == (expected, None)
        return
    page = kept[asked["offset"] :][: asked["lines"]]
    assert [(row["id"], row.get("__level__", "loud")) for row in rows] == [(each["id"], each["level"]) for each in page]
    having, ranked = plain_counts(kept, asked["dialect"])
    expected = {name: (having[name], len(own), own[:5]) for name, own in ranked.items()}
    expected |= {name: (having[name], None, []) for name, own in ranked.items() if len(own) > 1000}
    assert {each["name"]: (each["events"], each["distinct"], each["values"]) for each in found["fields"]} == expected


def objects_of(events, mode):
    parts = [events[start : start + 300] for start in range(0, len(events), 300)]
    if mode != "parquet":
        return {f"{n}.gz": gzip.compress(jsonl(part), 1) for n, part in enumerate(parts)}
    pq.write_table(pa.Table.from_pylist([{"rare": None} | each for each in events]), file := io.BytesIO(), 300)
    return {"all.parquet": file.getvalue()}


def entries(home):
    return [
        json.loads(line) for path in sorted((home / "ledger").glob("*")) for line in path.read_text().split("\n")[1:]
    ]


@pytest.mark.parametrize("seed", seeds(6, quick=1))
@pytest.mark.parametrize("mode", ["cold", "cached", "indexed", "force scan", "row blocks", "parquet"])
def test_a_search_is_one_pass_whose_counts_and_figures_are_true(bucket, own_home, tmp_path, mode, seed):
    dice = random.Random(f"{mode}{seed}")
    events, source = made_up(dice, 1200), f"{bucket.url}/logs/"
    objects = objects_of(events, mode)
    if mode == "row blocks":
        logscan.ingest(lay_out(tmp_path / "logs", objects), source, tuning=SMALL, threads=1)
    else:
        for key, body in objects.items():
            bucket.put(f"logs/{key}", body)
    with Proxy(bucket.endpoint) as proxy, serving(source, endpoint_url=proxy.url, tuning=SMALL, prices="s3") as url:
        if mode in ("indexed", "force scan"):
            logscan.build_index(source, "Host,Status", endpoint_url=proxy.url)
        for _ in range(2 if seed == 0 else 10):
            asked, is_table, kept = made_up_search(dice, events)
            asked["scan"] = mode == "force scan"
            if mode == "cached":
                answer(url, dice.choice(["search", "rows"]), **asked)
            else:
                logscan.clear_cache()
            estimate = answer(url, "estimate", **asked)["estimate"]
            requests, sent, lines = len(proxy.paths), len(proxy.sent), len(entries(own_home))
            found = answer(url, "search", **asked)
            check_answer(found, asked, is_table, kept)
            report, (entry,) = found["report"], entries(own_home)[lines:]
            assert report["requests"] == len(proxy.paths) - requests == entry["requests"]
            assert report["bytes_fetched"] == sum(size for _, size in proxy.sent[sent:]) == entry["bytes_fetched"]
            assert all(report[name] == entry[name] for name in ("bytes_scanned", "bytes_materialised", "mode"))
            listings = sum("list-type" in path for path in proxy.paths[requests:])
            price = price_of(listings, report["requests"] - listings, report["bytes_fetched"])
            assert (
                Decimal(report["cost"]["amount"]) == Decimal(entry["cost"]) == pytest.approx(price, rel=Decimal("1e-3"))
            )
            for name in ("requests", "bytes_fetched"):
                assert report[name] == estimate[name] or (estimate["is_upper_bound"] and report[name] < estimate[name])
            read, foreseen = (each["bytes_scanned"] + each["bytes_materialised"] for each in (report, estimate))
            assert read <= foreseen * (1.1 if estimate["is_sampled"] else 1)
            assert mode != "force scan" or report["objects_indexed"] == report["objects_cached"] == 0


def price_of(listings, gets, stored):
    """At S3's prices, from outside its region."""
    return listings * Decimal("0.005e-3") + gets * Decimal("0.0004e-3") + stored * Decimal("0.09") / 2**30


@pytest.mark.parametrize("seed", seeds(8, quick=0))
def test_threads_and_shortcuts_change_no_count_and_any_field_has_exact_values(tmp_path, seed):
    dice = random.Random(seed)
    events = made_up(dice, 1500)
    source = lay_out(tmp_path, objects_of(events, "plain"))
    with serving(source, threads=dice.choice([1, 3]), tuning=SMALL._replace(is_optimised=seed % 2 == 1)) as url:
        for _ in range(4):
            asked, is_table, kept = made_up_search(dice, events)
            check_answer(found := answer(url, "search", **asked), asked, is_table, kept)
            _, ranked = plain_counts(kept, asked["dialect"])
            for field in dice.sample(found["fields"], 2) if found["fields"] else ():
                more = answer(url, "values", **asked | {"path": field["path"], "offset": 0, "lines": 20})
                assert (more["values"], more["distinct"]) == (ranked[field["name"]][:20], len(ranked[field["name"]]))


@pytest.mark.slow
def test_a_cluster_gives_the_same_counts(tmp_path, tmp_path_factory):
    dice = random.Random(0)
    events = made_up(dice, 1500)
    source = lay_out(tmp_path, objects_of(events, "plain"))
    with (
        DaskCluster(tmp_path_factory.mktemp("dask"), workers=2) as cluster,
        serving(source, scheduler=cluster.client, tuning=SMALL) as url,
    ):
        for _ in range(12):
            asked, is_table, kept = made_up_search(dice, events)
            check_answer(answer(url, "search", **asked), asked, is_table, kept)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("log", "statement", "expected", "dialect"),
    [case for case in text_cases() if not any(line.startswith("!") for line in case.values[2][:1])],
)
def test_counting_changes_the_rows_of_no_statement(tmp_path, log, statement, expected, dialect):
    source, file = lay_out(tmp_path, {"events.log": "\n".join(log) + "\n"}), io.BytesIO()
    with logscan.Session().branch([]).search(source, statement, (0, 1000), dialect=dialect) as result:
        result.write(file)
        total = result.overview().total
    shown, wanted = (
        [re.sub(r',?"__level__":"\w+"', "", line) for line in lines]
        for lines in (file.getvalue().decode().split("\n")[:-1], expected)
    )
    assert shown == wanted
    assert total == len(expected) or not result.is_events


def counted(found):
    return {field["name"]: (field["events"], dict(field["values"])) for field in found["fields"]}


def test_the_fields_are_those_of_the_rows_after_every_stage(tmp_path):
    events = [{"time": START + n, "n": n, "Host": f"h{n % 2}", "o": {"a": 1}} for n in range(10)]
    text = "2026-01-01 00:00:20 ERROR lost user=bob\n2026-01-01 00:00:21 INFO saved user=bob Host=h1\n"
    with serving(lay_out(tmp_path, {"a.jsonl": jsonl(events), "b.log": text})) as url:
        found = answer(url, "search", lines=1)
        assert counted(found)["Host"] == (11, {"h0": 5, "h1": 6}) and counted(found)["user"] == (2, {"bob": 2})
        assert Counter(level for bucket in found["buckets"] for level in bucket["levels"]) == {"error": 1, "info": 1}
        for dialect, statement, total, field, expected in [
            ("sls", "* | extend Host = if(n < 3, 'x') | project-away o", 12, "Host", (3, {"x": 3})),
            ("sls", "* | where random() < 2", 12, "o.a", (10, {"1": 10})),
            ("sls", "* | project Host, o", 12, "o.a", (10, {"1": 10})),
            ("sls", "* | sort n desc | limit 3", 3, "Host", (3, {"h1": 2, "h0": 1})),
            ("sls", ".let a = *; $a | where n < 1; $a | where n < 2", 3, "n", (3, {"0": 2, "1": 1})),
            ("sls", "select * from log a join log b on a.n = b.n + 9", 1, "b.Host", (1, {"h0": 1})),
            ("splunk", "n=* | dedup Host | eval k = n * 2", 2, "k", (2, {"16": 1, "18": 1})),
            ("splunk", "[search n=4 | fields Host]", 5, "Host", (5, {"h0": 5})),
            ("splunk", "n=* | transaction Host", 2, "eventcount", (2, {"5": 2})),
        ]:
            asked = {"dialect": dialect, "statement": statement, "lines": 2}
            found = answer(url, "search", **asked)
            assert (found["total"], counted(found)[field]) == (total, expected), statement
            assert list(map(sorted, found["rows"])) == list(map(sorted, answer(url, "rows", **asked)["rows"]))
            assert dict(answer(url, "values", path=field.split("."), **asked)["values"]) == expected[1]
        for statement, total in [("* | limit 4 | stats n = count(*)", 4), ("select count(*) limit 0", 12)]:
            assert sum(bucket["count"] for bucket in answer(url, "search", statement=statement)["buckets"]) == total


def test_the_levels_of_a_search_are_those_of_each_event(tmp_path):
    objects = {
        "a.jsonl": jsonl({"time": START} | each for each in ({"log": {"level": "warn"}}, {"levelno": 40}, {"x": 1}))
        + b'{"time": 1767225600, "l\\u0065vel": "debug"}\n{"time": 1767225600, "log": {"level": "fatal", "cut": {}\n',
        "level=trace/b.jsonl": jsonl([{"time": START, "LEVEL": "info"}]),
        "c.log": "<11>1 2026-01-01T00:00:00Z host app - - - it broke\n",
        "d.csv": f"time,severity\n{START},INFO\n",
    }
    with serving(source := lay_out(tmp_path, objects)) as url:
        expected = [row["l"] for row in logscan.query(source, "select __level__ as l")]
        assert len(set(expected)) == 7
        for dialect in ("sls", "splunk"):
            found = answer(url, "search", dialect=dialect)
            assert [{name: text for name, text, _ in row}.get("__level__") for row in found["rows"]] == expected
            assert [bucket["levels"] for bucket in found["buckets"]] == [Counter(filter(None, expected))]


def test_names_and_values_past_the_limits_are_left_out_and_the_rest_stay_exact(tmp_path):
    def event(n):
        return {"by_id": {f"k{n}": 1, "always": 1}, "long": "x" * 5000 * (n == 7), **({"late": 1} if n > 2500 else {})}

    objects = {f"{part}.jsonl": jsonl(map(event, range(part * 1000, part * 1000 + 1000))) for part in range(3)}
    objects["wide.jsonl"] = jsonl({f"w{n}": 1, "late": 1} for n in range(5000))
    source = lay_out(tmp_path, objects)
    with serving(source, threads=3, tuning=SMALL) as url:
        found = answer(url, "search", statement="* | where by_id is not null")
        fields = counted(found)
        assert (fields["late"], fields["by_id.always"]) == ((499, {"1": 499}), (3000, {"1": 3000}))
        assert (fields["long"], found["more_fields"]) == ((3000, {}), True)
        assert answer(url, "values", path=["long"])["values"] == [["", 2999], ["x" * 5000, 1]]
        truth = {"late": 5499, "by_id.always": 3000, "long": 3000}
        assert all(events == truth.get(name, 1) for name, (events, _) in counted(answer(url, "search")).items())


@pytest.mark.slow
def test_a_far_page_is_sorted_like_any_long_result(tmp_path):
    with serving(lay_out(tmp_path, {"a.jsonl": jsonl({"time": START + n} for n in range(25_000))})) as url:
        for reverse, expected in ((False, 24_000), (True, 999)):
            for dialect in ("sls", "splunk"):
                found = answer(url, "search", offset=24_000, lines=1, reverse=reverse, dialect=dialect)
                assert ["time", str(START + expected), "number"] in found["rows"][0] and found["total"] == 25_000


def test_the_page_comes_early_in_source_order(bucket):
    for n in range(3):
        bucket.put(f"{n}.jsonl", jsonl({"time": START + k, "n": 1000 * n + k} for k in range(1000)))
    proxy = Proxy(bucket.endpoint, lambda _, path: "stall" if path.endswith("2.jsonl") else None)
    with (
        proxy,
        serving(bucket.url, endpoint_url=proxy.url, threads=1) as url,
        lines_of(url, "search", lines=2) as lines,
    ):
        page = next(line["page"] for line in lines if "progress" not in line)
        assert [row[1] for row in page["rows"]] == [["n", "0", "number"], ["n", "1", "number"]]


def test_a_bound_is_read_in_the_zone_of_the_page(tmp_path):
    moment = int(datetime.fromisoformat("2026-03-29T00:40:00+01:00").timestamp())
    times = [f"{moment}.122", f"{moment}.123", f"{moment + 3600}.5"]
    with serving(lay_out(tmp_path, {"a.jsonl": jsonl({"time": each} for each in times)})) as url:
        bounds = {"start": "2026-03-29 00:40:00.123", "end": "+30m"}
        shown = [answer(url, "search", zone=zone, **bounds)["rows"] for zone in ("Europe/Berlin", "UTC")]
        assert [[row[0][1] for row in rows] for rows in shown] == [[times[1]], [times[2]]]
        assert "time zone" in answer(url, "search", zone="Mars/Base")["errorMessage"]
