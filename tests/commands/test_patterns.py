import gzip
import json
import random
import string
import subprocess
import sys
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from dask_cluster import DaskCluster
from helpers import cli, jsonl, lay_out, rows, seeds

import logscan
from logscan.common.tuning import Tuning

START, HOUR, DAY = 1_767_225_600, 3600, 86400
LEVELS = ["debug", "info", "warn", "error"]
TEMPLATES = ["took <*> to load cart <*>", "no route to <*>", "cache is cold", "user <*> paid <*> for order <*>"]


def moment(seconds):
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)


def made_up(dice, count):
    """Events over three days, out of order and with ties, each with the template that made it."""
    for _ in range(count):
        template = dice.choices(TEMPLATES, [8, 4, 2, 1])[0]
        message = template.replace("<*>", "{}").format(*(dice.randrange(10 ** dice.randint(1, 9)) for _ in range(3)))
        time = START + dice.randrange(3 * 24) * HOUR + dice.choice([0, 0.25, 1800])
        yield {"time": time, "level": dice.choice(LEVELS[: dice.randint(1, 4)]), "msg": message, "made": template}


def expected(events):
    groups = defaultdict(list)
    for event in events:
        groups[event["made"]].append(event)
    listed = [
        {
            "count": len(group),
            "share": len(group) / len(events),
            "level": max((event["level"] for event in group), key=LEVELS.index),
            "first": moment(min(event["time"] for event in group)),
            "last": moment(max(event["time"] for event in group)),
            "pattern": template,
            "example": min((event["time"], event["msg"]) for event in group)[1],
        }
        for template, group in groups.items()
    ]
    return sorted(listed, key=lambda row: (-row["count"], row["pattern"]))


def listed(source, statement="*", **options):
    found = list(logscan.patterns(source, statement, **options))
    return [row | {end: row[end] and row[end].replace(tzinfo=None) for end in ("first", "last")} for row in found]


def counts(source, statement="*", **options):
    return [(row["pattern"], row["count"]) for row in logscan.patterns(source, statement, **options)]


def in_objects(folder, events):
    return lay_out(folder, {f"{n}.gz": gzip.compress(jsonl(events[n::3])) for n in range(3)})


@pytest.mark.parametrize("seed", seeds(6, quick=1))
def test_every_way_of_reading_gives_a_plain_count(tmp_path, own_home, seed):
    events = list(made_up(random.Random(seed), 600))
    logs, wanted = in_objects(tmp_path / "logs", events), expected(events)
    logscan.ingest(logs, tmp_path / "blocks")
    pq.write_table(pa.Table.from_pylist(events), tmp_path / "all.parquet", row_group_size=100)
    assert listed(logs) == listed(sorted(logs.iterdir())) == listed(tmp_path / "blocks") == wanted
    assert listed(tmp_path / "all.parquet") == wanted
    assert listed(logs, threads=3, tuning=Tuning(batch_bytes=1, window_bytes=4000, is_optimised=False)) == wanted
    assert listed(logs, "select * order by msg limit 1000") == listed(logs, dialect="splunk") == wanted
    assert listed(logs, field="msg") == listed(logs, field="msg") == wanted
    logscan.build_index(logs, ["msg", "level", "__level__"])
    assert listed(logs, field="msg") == wanted
    kept = expected([event for event in events if event["level"] == "info"])
    assert listed(logs, "level:info") == listed(logs, "level=info | stats count", dialect="splunk") == kept
    assert listed(logs, offset=1, lines=2) == wanted[1:3]


@pytest.mark.parametrize("seed", seeds(8, quick=2))
def test_a_comparison_counts_both_ranges(tmp_path, own_home, seed):
    dice = random.Random(seed)
    events = sorted(made_up(dice, 400), key=lambda event: event["time"])
    logs = lay_out(tmp_path, {f"{n:03}": jsonl(events[n : n + 40]) for n in range(0, 400, 40)})
    for hours in (2, 24, 30):
        start, step = START + dice.randint(24, 40) * HOUR + dice.choice([0, 0.25]), DAY
        now, before = (
            expected([event for event in events if 0 <= event["time"] - start + back < hours * HOUR])
            for back in (0, step)
        )
        found = listed(logs, start=start, end=start + hours * HOUR, compare="1d")
        assert {row["pattern"]: row["earlier"] for row in found if row["earlier"]} == {
            row["pattern"]: row["count"] for row in before
        }
        assert all(row["change"] == row["count"] - row["earlier"] for row in found)
        figures = ("count", "share", "first", "last", "example")
        assert {row["pattern"]: [row[name] for name in figures] for row in found if row["count"]} == {
            row["pattern"]: [row[name] for name in figures] for row in now
        }


@pytest.fixture
def incident(tmp_path):
    changes = {"steady": (900, 990), "flood": (100, 5000), "blip": (1, 3), "fresh": (0, 4), "cured": (7, 0)}
    events = [
        {"time": START + day * DAY, "level": "error", "message": f"{word} {number}"}
        for word, both in changes.items()
        for day, count in enumerate(both)
        for number in range(count)
    ]
    return lay_out(tmp_path, {"all.jsonl": jsonl(events)})


def test_what_is_new_or_has_grown_comes_first(incident):
    result = logscan.patterns(incident, end=START + DAY + 1, compare=timedelta(days=1), cache=False)
    assert [row["pattern"].split()[0] for row in result] == ["flood", "fresh", "steady", "blip", "cured"]
    assert result.report.bytes_scanned == (incident / "all.jsonl").stat().st_size
    assert any(note.startswith("Compared 2026-01-01 00:00:01 to 2026-01-02 00:00:01") for note in result.report.notes)


@pytest.mark.parametrize(("compare", "notes"), [("1d", 0), ("2d", 1), (None, 0)])
def test_an_empty_baseline_is_noted(tmp_path, compare, notes):
    logs = lay_out(tmp_path, {"a": jsonl([{"time": START, "msg": "old"}, {"time": START + DAY, "msg": "new"}])})
    result = logscan.patterns(logs, start=START + DAY, end=START + DAY + 1, compare=compare, lines=1)
    assert [row["pattern"] for row in result] == ["new"]
    assert sum("earlier range has no events" in note for note in result.report.notes) == notes


def test_folders_between_the_ranges_are_not_read(tmp_path):
    events = {f"2026/01/{day + 1:02}/a": jsonl([{"time": START + day * DAY + 60, "msg": "hi"}]) for day in range(9)}
    source = f"{lay_out(tmp_path, events)}/{{yyyy}}/{{mm}}/{{dd}}/"
    result = logscan.patterns(source, start="2026-01-09", end="2026-01-09T01:00", compare="8d", slack="1m")
    assert [(row["count"], row["earlier"]) for row in result] == [(1, 1)]
    assert result.report.events_scanned == 3


@pytest.mark.parametrize(
    ("statement", "options", "message"),
    [
        ("select * where __time__ > 5", {"compare": "1d"}, "would hide the earlier range"),
        ("select * limit 5", {"compare": "1d"}, "each event alone"),
        ("* | extend __time__ = 5", {"compare": "1d"}, "--time-field"),
        ("*", {"compare": "soon"}, "Cannot read"),
        ("*", {"compare": 0}, "compare must be"),
        ("*", {"field": ""}, "no field's name"),
        ("*", {"context": 1}, "shows none"),
        ("select a from log union all select a from log", {}, "one stream of events"),
    ],
)
def test_refusals(incident, statement, options, message):
    with pytest.raises(logscan.LogscanError, match=message):
        logscan.patterns(incident, statement, **options)


@pytest.mark.parametrize(
    ("log", "pattern"),
    [
        (
            "2026-01-02 03:04:05 ERROR lost 3 rows\njava.io.IOException: x\n\tat a.B.c(B.java:1)",
            "<*> ERROR lost <*> rows",
        ),
        (
            "2026-01-02 03:04:05,678 [main] WARN  a.b.Cart - cart 7 is empty",
            "<*> [main] WARN a.b.Cart - cart <*> is empty",
        ),
        ("Jan  2 03:04:05 web sshd[7]: closed by 10.0.0.1", "closed by <*>"),
        ('level=info msg="took 5 ms" n=1', "took <*>"),
        ('{"@t": "2026-01-02T03:04:05Z", "@mt": "Paid {Sum}"}', "Paid {Sum}"),
        (json.dumps({"log": '{"msg": "took 5 ms"}'}), "took <*>"),
        (
            '1.2.3.4 - - [02/Jan/2026:03:04:05 +0000] "GET /v1/orders/17?a=b HTTP/1.1" 404 5 "-" "x"',
            "GET /v1/orders/<*> 404",
        ),
        ('{"Method": "PUT", "Uri": "https://a.example/img/cat.png", "Status": 200}', "PUT /img/<*> 200"),
        ('{"eventSource": "s3", "eventName": "GetObject", "errorCode": "AccessDenied"}', "s3 GetObject AccessDenied"),
        ('{"Uri": "/cart/7", "Status": 500}', "/cart/<*> 500"),
        (
            '{"verb": "get", "requestURI": "/api/v1/namespaces/a/pods/b/log", "responseStatus": {"code": 403}, '
            '"objectRef": {"resource": "pods", "subresource": "log"}}',
            "get /api/v1/namespaces/<*> pods log 403",
        ),
        ('{"verb": "list", "requestURI": "/api/v1/nodes", "objectRef": {"resource": "nodes"}}', "list /api/v1/nodes"),
        ('{"cpu": 0.5, "box": "alpha"}', '{"cpu": <*>, "box": "<*>"}'),
    ],
)
def test_the_message_of_each_kind_of_event(tmp_path, log, pattern):
    assert counts(lay_out(tmp_path, {"a.log": f"{log}\n" * 3})) == [(pattern, 3)]


def test_a_field_may_be_made_by_the_statement(tmp_path):
    logs = lay_out(tmp_path, {"a": jsonl([{"msg": "x", "more": '{"why": "shard 7 is down"}'}, {"msg": "y"}])})
    wanted = [("shard <*> is down", 1), (None, 1)]
    assert counts(logs, "* | parse-json more", field="why") == counts(logs, field="more.why") == wanted
    assert counts(logs, "* | project-rename said = msg", field="said") == [("x", 1), ("y", 1)]
    assert counts(logs, "select upper(msg) as message") == [("X", 1), ("Y", 1)]
    assert counts(logs, "* | extend n = length(msg)", field="n") == [("<*>", 2)]
    assert counts(logs, "nothing") == []


@pytest.mark.parametrize("seed", seeds(10, quick=2))
def test_a_template_depends_on_its_text_alone_and_not_on_where_it_lies(tmp_path, seed):
    dice = random.Random(seed)
    pieces = [*"ab 1.:-/=\"'()é", "..", "user ", "Error", " ms", "x.com"]
    texts = ["x " + "".join(dice.choices(pieces, k=dice.randrange(60))) for _ in range(150)]
    pads = ["z" * dice.randrange(1, 130) for _ in texts]
    logs = lay_out(tmp_path, {"a": jsonl({"m": text, "pad": pad} for text, pad in zip(texts, pads, strict=True))})
    found = rows(logs, "select pattern(m) as plain, pattern(concat(pad, m)) as moved, pad")
    assert [row["moved"] for row in found] == [row["pad"] + row["plain"] for row in found]
    assert rows(logs, "select pattern(m) as plain limit 1 offset 149") == [{"plain": found[-1]["plain"]}]


def test_the_table_fits_a_narrow_terminal(incident, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = cli("patterns", incident, "--to", START + DAY + 1, "--compare", "1d", "-o", "table").stdout.splitlines()
    assert lines[1].split() == ["count", "earlier", "change", "share", "level", "first", "last"]
    assert [line.split()[2] for line in lines[3::3]] == ["50x", "new", "+10%", "3.0x", "gone"]
    assert lines[4:6] == ["    flood <*>", "    flood 0"]
    assert max(map(len, lines)) <= 80


def test_standard_input():
    done = cli("patterns", "-", "-o", "csv", input="took 1 ms\ntook 2 ms\n")
    assert done.stdout.splitlines()[1].endswith(",took <*>,took 1 ms")


@pytest.mark.slow
def test_on_a_cluster(tmp_path):
    events = list(made_up(random.Random(0), 600))
    logs, window = in_objects(tmp_path / "logs", events), {"start": START + DAY, "end": START + DAY + 5 * HOUR}
    with DaskCluster(lay_out(tmp_path / "dask", {"made": ""}), workers=2) as cluster:
        assert listed(logs, scheduler=cluster.client) == expected(events)
        assert listed(logs, scheduler=cluster.client, compare="1d", **window) == listed(logs, compare="1d", **window)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_memory_is_bounded_when_every_pattern_is_unique(tmp_path):
    dice, letters = random.Random(0), bytes(string.ascii_lowercase[6:] + "    ", "ascii") * 11
    with (tmp_path / "a.log").open("wb") as file:
        file.writelines(b"x" + dice.randbytes(300).translate(letters[:256]) + b"\n" for _ in range(1_000_000))
    code = (
        "import logscan, re, sys; print(sum(1 for _ in logscan.patterns(sys.argv[1], threads=2)),"
        r"re.search(r'VmHWM:\s*(\d+)', open('/proc/self/status').read())[1])"
    )
    found, kibibytes = map(int, subprocess.check_output([sys.executable, "-c", code, tmp_path]).split())
    assert found == 1_000_000
    assert kibibytes < 1_200_000
