"""Context and offsets, against a plain reading of generated logs."""

import gzip
import json
import random
from datetime import UTC, datetime
from typing import NamedTuple

import pyarrow as pa
import pytest
from containers import parquet, tar
from dask_cluster import DaskCluster
from helpers import cli, jsonl, lay_out, rows, seeds, written

import logscan
from logscan.common.errors import UsageError
from logscan.common.tuning import Tuning

pytestmark = pytest.mark.usefixtures("own_home")

START = 1_772_000_000
TINY = Tuning(
    chunk_bytes=700,
    window_bytes=300,
    batch_bytes=3000,
    range_bytes=2000,
    overlap_bytes=600,
    stretch_bytes=1500,
    row_block_bytes=900,
    worker_page_bytes=500,
)


class Event(NamedTuple):
    id: int
    time: int
    word: str
    size: int

    @property
    def stamp(self):
        return f"{datetime.fromtimestamp(self.time, UTC):%Y-%m-%dT%H:%M:%SZ}"

    @property
    def fields(self):
        return {"time": self.stamp, "id": self.id, "word": self.word, "size": self.size}

    @property
    def pairs(self):
        return f"id={self.id} word={self.word} size={self.size}"

    @property
    def trace(self):
        return "".join(f"\tat a.B.c(B.java:{line})\n" for line in range(self.id % 4 * (self.id % 3 == 0)))


def _json(events):
    # Some objects are back to back, some lines blank, and some coloured.
    ends = {3: "", 5: "\n\n"}
    coloured = [each.fields | ({"note": "\x1b[31mred\x1b[0m"} if each.id % 13 == 0 else {}) for each in events]
    return "".join(json.dumps(each) + ends.get(each["id"] % 17, "\n") for each in coloured)


def _text(events):
    level = ["INFO", "\x1b[32mINFO\x1b[0m"]
    return "".join(f"{each.stamp} {level[each.id % 11 == 0]} done {each.pairs}\n{each.trace}" for each in events)


def _log4j(events):
    return "".join(
        f"{each.stamp[:10]} {each.stamp[11:19]},000 INFO [main] com.shop.Cart - done {each.pairs}\n{each.trace}"
        for each in events
    )


def _cri(events):
    def lines(event):
        start, text = (
            f"{event.stamp[:-1]}.000000000Z {'stderr' if event.id % 5 else 'stdout'}",
            json.dumps(event.fields),
        )
        return f"{start} F {text}\n" if event.id % 7 else f"{start} P {text[:30]}\n{start} F {text[30:]}\n"

    return "".join(map(lines, events))


FORMATS = {
    "json": _json,
    "text": _text,
    "log4j": _log4j,
    "logfmt": lambda events: "".join(f"time={each.stamp} {each.pairs}\n" for each in events),
    "csv": lambda events: "time,id,word,size\n" + "".join(f"{e.stamp},{e.id},{e.word},{e.size}\n" for e in events),
    "cri": _cri,
    "cloudtrail": lambda events: json.dumps({"Records": [each.fields | {"eventTime": each.stamp} for each in events]}),
}
CODECS = {"": bytes, ".gz": gzip.compress, ".zst": lambda raw: pa.compress(raw, "zstd", asbytes=True)}
SEARCHES = {
    "needle": lambda event: event.word == "needle",
    "rare": lambda event: event.word == "rare",
    "word:needle and size > 50": lambda event: event.word == "needle" and event.size > 50,
    "size > 95": lambda event: event.size > 95,
    "*": lambda event: True,
}


def drawn_events(rng, number):
    words = rng.choices(["hay", "needle", "needles", "rare"], [80, 8, 4, 0.4], k=rng.choice([12, 60, 200]))
    return [
        Event(1000 * number + n, START + 150 * number + n + rng.randrange(9), word, rng.randrange(100))
        for n, word in enumerate(words)
    ]


def drawn_logs(rng, folder):
    """Each object's events, or each member's, in the order in which they are read."""
    logs = []
    for number, (format, write) in enumerate(FORMATS.items()):
        logs.append(events := drawn_events(rng, number))
        suffix = rng.choice(list(CODECS))
        lay_out(folder, {f"{number}-{format}.log{suffix}": CODECS[suffix](write(events).encode())})
    logs += [drawn_events(rng, number) for number in (7, 8, 9)]
    table = pa.Table.from_pylist([each.fields for each in logs[9]])
    members = {"a.log": _text(logs[7]).encode(), "b.log": _json(logs[8]).encode()}
    lay_out(folder, {"7.tar": tar(members), "9.parquet": parquet(table, row_group_size=rng.choice([2, 25]))})
    return logs


def expected(logs, is_hit, before, after, start=0, end=2**40, offset=0, lines=None, reverse=False, by_time=False):
    hits = [
        (log, place)
        for log, events in enumerate(logs)
        for place, event in enumerate(events)
        if is_hit(event) and start <= event.time < end
    ]
    if reverse or by_time:
        hits.sort(key=lambda hit: (logs[hit[0]][hit[1]].time, hit), reverse=reverse)
    ranks = {hit: rank for rank, hit in enumerate(hits[offset:][:lines])}
    shown = {(log, near) for log, place in ranks for near in range(place - before, place + after + 1)}
    groups = []
    for log, place in sorted((log, place) for log, place in shown if 0 <= place < len(logs[log])):
        if not groups or groups[-1][-1] != (log, place - 1):
            groups.append([])
        groups[-1].append((log, place))
    groups.sort(key=lambda group: min(ranks[each] for each in group if each in ranks))
    return [
        (logs[log][place].id, None if (log, place) in ranks else True, number)
        for number, group in enumerate(groups, 1)
        for log, place in group
    ]


def check_questions(rng, source, logs, count, **options):
    for _ in range(count):
        search = rng.choice(list(SEARCHES))
        asked = {"before": rng.choice([0, 1, 3, 30]), "after": rng.choice([0, 1, 3, 30])}
        if search == "*" or rng.random() < 0.4:
            start = START + rng.randrange(1400)
            asked |= {"start": start, "end": start + rng.choice([5, 200])}
        if rng.random() < 0.4:
            asked |= {"offset": rng.choice([0, 2]), "lines": rng.choice([0, 1, 4])}
        asked |= rng.choice([{}, {}, {}, {"reverse": True}, {"by_time": True}])
        statement = search + rng.choice([" | select id", " | extend n = id | project n", " | extend n = id"])
        options["tuning"] = TINY._replace(batch_bytes=rng.choice([3000, 30_000, 1 << 22]))
        if rng.random() < 0.5:  # It leaves hits and times in the caches.
            rows(source, statement, **options, **{name: asked[name] for name in ("start", "end") if name in asked})
        found = rows(source, statement, **asked, **options)
        found = [(int(row.get("n") or row["id"]), row.get("__context__"), row["__group__"]) for row in found]
        assert found == expected(logs, SEARCHES[search], **asked), (statement, asked)


@pytest.mark.parametrize("seed", seeds(20, quick=1))
def test_context_equals_a_plain_reading(tmp_path, seed):
    logs = drawn_logs(rng := random.Random(seed), tmp_path)
    check_questions(rng, tmp_path, logs, 6)
    logscan.connect().build_index(tmp_path, ["word", "size"], full_text=True)
    check_questions(rng, tmp_path, logs, 3)
    check_questions(rng, sorted(tmp_path.iterdir()), logs, 2)


@pytest.mark.parametrize("seed", seeds(7, quick=1))
def test_context_crosses_row_blocks(tmp_path, seed):
    rng = random.Random(seed)
    events = drawn_events(rng, 0) + drawn_events(rng, 2)
    source = lay_out(tmp_path / "in", {"a.log": list(FORMATS.values())[seed](events)})
    logscan.connect(tuning=TINY).ingest(source, tmp_path / "out")
    assert len(list((tmp_path / "out").rglob("*.zst"))) == 1
    check_questions(rng, tmp_path / "out", [events], 5)


@pytest.mark.slow
def test_context_on_a_cluster(tmp_path):
    with DaskCluster(tmp_path, workers=2) as cluster:
        for seed in range(2):
            logs = drawn_logs(rng := random.Random(seed), tmp_path / f"logs{seed}")
            check_questions(rng, tmp_path / f"logs{seed}", logs, 8, scheduler=cluster.address)


@pytest.mark.parametrize("seed", seeds(8, quick=1))
def test_an_event_is_the_same_as_context_and_by_its_offset(tmp_path, seed):
    drawn_logs(rng := random.Random(seed), source := tmp_path / "in")
    logscan.connect(tuning=TINY).ingest(next(source.glob("1-*")), source / "blocks")
    options = {"tuning": TINY._replace(batch_bytes=1 << 22), "system_fields": True, "text_fields": True}
    statement = "* | where {} | extend line = __line__"
    every = rows(source, statement.format("true"), **options)
    by_place = {(row["__source__"], row["__offset__"]): row for row in every}
    assert len(by_place) == len(every)

    def without_marks(found):
        return [{name: row[name] for name in row.keys() - {"__context__", "__group__"}} for row in found]

    for row in without_marks(rows(source, statement.format("word = 'needle'"), context=2, **options)):
        assert row == by_place[row["__source__"], row["__offset__"]]
    for url, offset in rng.sample(list(by_place), 12 if seed else 4):
        own = [row for row in every if row["__source__"] == url]
        place, cited = own.index(by_place[url, offset]), f"__source__ = '{url}' and __offset__ "
        assert rows(source, statement.format(f"{cited} = {offset}"), **options) == [own[place]]
        found = rows(source, statement.format(f"{cited} = {offset}"), context=2, **options)
        assert without_marks(found) == own[max(0, place - 2) : place + 3]
        others = range(offset + 1, offset + 150)
        found = rows(source, statement.format(f"{cited} in ({', '.join(map(str, others))})"), **options)
        assert found == [row for row in own if row["__offset__"] in others]


@pytest.mark.parametrize(("format", "suffix"), [("json", ""), ("text", ""), ("log4j", ""), ("json", ".gz")])
def test_fetching_again_reads_little(tmp_path, format, suffix):
    raw = FORMATS[format]([Event(n, START + n, "hay", 1) for n in range(1, 20_000)]).encode()
    lay_out(tmp_path, {f"{name}.log{suffix}": CODECS[suffix](raw) for name in "ab"})
    path, tuning = tmp_path / f"b.log{suffix}", Tuning(chunk_bytes=8192, window_bytes=8192, overlap_bytes=8192)
    (event,) = rows(path, f"id:{500 if suffix else 15_000} | select __offset__ as at, __line__ as line")
    assert raw[event["at"] :].startswith(event["line"].encode())
    for context, dialect in [(None, "sls"), (3, "sls"), (None, "splunk")]:
        search = f'__source__="{path}" __offset__={event["at"]}'
        result = logscan.query(tmp_path, search, context=context, dialect=dialect, tuning=tuning)
        assert len(list(result)) == (7 if context else 1)
        assert result.report.objects_read == 1
        assert 0 < result.report.bytes_scanned < len(raw) / 20


@pytest.fixture
def small(tmp_path):
    return lay_out(tmp_path, {"a.jsonl": jsonl({"n": n, "v": "7" if n in (2, 7) else "x"} for n in range(9))})


@pytest.mark.parametrize(
    ("statement", "dialect"),
    [
        ("v:7 | extend w = cast(upper(v) as bigint) | project n, w", "sls"),
        ("* | where v <> 'x' | extend w = cast(upper(v) as bigint) | where w = 7 | limit 5", "sls"),
        ("select n, cast(upper(v) as bigint) as w from log where v = '7'", "athena"),
        ("select n, cast(upper(v) as bigint) as w from log where v = '7' order by n", "sls"),
        ("v=7 | eval w=tonumber(v) | table n w", "splunk"),
        ("[search v=7 | fields n] | eval w=tonumber(v)", "splunk"),
        ("__offset__=38 OR __offset__=133 | eval w=tonumber(v)", "splunk"),
    ],
)
def test_later_stages_apply_to_context_and_cannot_fail_on_it(small, statement, dialect):
    found = rows(small, statement, before=1, dialect=dialect)
    assert [(int(row["n"]), row.get("w") and int(row["w"]), row["__group__"]) for row in found] == [
        (1, None, 1),
        (2, 7, 1),
        (6, None, 2),
        (7, 7, 2),
    ]


def test_a_hit_can_still_fail(small):
    with pytest.raises(logscan.QueryError):
        rows(small, "n:3 | select cast(upper(v) as bigint)", context=1)


@pytest.mark.parametrize(
    ("statement", "options", "message"),
    [
        ("select count(*)", {"context": 1}, "aggregates them"),
        ("select n, row_number() over (order by n)", {"context": 1}, "compares rows"),
        ("select n from log union all select n from log", {"after": 1}, "one stream"),
        ("select n from log where n in (select max(n) from log)", {"after": 1}, "subquery"),
        ("* | limit 3 | where n > 1", {"after": 1}, "after a limit"),
        ("*", {"context": 1001}, "from 0 to 1,000"),
        ("*", {"before": -1}, "from 0 to 1,000"),
    ],
)
def test_refusals(small, statement, options, message):
    with pytest.raises(UsageError, match=message):
        logscan.query(small, statement, **options)


def test_raw_output_from_a_pipe_is_as_greps():
    done = cli("query", "-", "hit", "-C", 1, "-A", 2, "-o", "raw", input="a\nb\nhit\nc\nd\ne\nf\nhit 2\ng\n")
    assert done.stdout == "b\nhit\nc\nd\n--\nf\nhit 2\ng\n"


def test_a_subsearch_is_estimated_too(small):
    estimate = logscan.estimate(small, "[search v=7 | fields n]", context=1, dialect="splunk", cache=False)
    assert estimate.bytes_scanned == 2 * (small / "a.jsonl").stat().st_size


def test_context_from_s3(bucket):
    logs = [drawn_events(rng := random.Random(1), number) for number in range(2)]
    bucket.put("logs/a.log", _json(logs[0]).encode())
    bucket.put("logs/b.log.gz", gzip.compress(_text(logs[1]).encode()))
    check_questions(rng, f"{bucket.url}/logs", logs, 2)


def test_raw_output_of_columns(small):
    assert written(small, "v:7 | project n", "raw", after=1) == b"2\n3\n--\n7\n8\n"


def test_only_objects_that_may_have_hits_are_read_and_estimated(small):
    lay_out(small, {"b.jsonl": jsonl({"n": n, "v": "other"} for n in range(99))})
    size, session = (small / "b.jsonl").stat().st_size, logscan.connect()
    assert session.query(small, "other", context=1).report.bytes_scanned > size
    list(session.query(small, "other"))
    assert session.estimate(small, "other", context=1).bytes_scanned == size
    assert session.query(small, "other", context=1).report.bytes_scanned == size
    session.build_index(small, ["v"])
    assert session.query(small, "v:other", context=1, cache=False).report.bytes_scanned == size
    with pytest.raises(logscan.IncompleteResult, match="max-scan"):
        list(session.query(small, "v:other", context=1, max_scan=size - 1))
    for reverse in (False, True):
        steps = {row["stage"]: row for row in session.explain(small, "v:7", context=1, reverse=reverse, analyze=True)}
        assert steps["context"]["rows_out"] == 6
