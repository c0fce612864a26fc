"""`by_time` over several sources gives what a plain reading does, whichever way they are read."""

import random

import pytest

import logscan
from logscan.common.tuning import Tuning
from tests.dask_cluster import DaskCluster
from tests.helpers import jsonl, lay_out, rows, seeds
from tests.timelines import SMALL, START, N, Timeline, stamp

pytestmark = pytest.mark.usefixtures("own_home")

_SPLUNK_N = '| rex "(?:n=|\\"n\\": ?|^)(?<id>\\d+)(?:[ ,\\n]|$)" | eval n=id | table n'


def drawn_sources(folder, dice):
    """The sources, and each event in source order with its time."""
    sources, events, written = [], [], 0
    for number, kind in enumerate(dice.sample(["folder", "files", "indexed", "blocks", "zoned"], 4)):
        timeline = Timeline(folder / kind, dice)
        for name in timeline.objects:  # So that no two sources have an event of one number.
            timeline.written = written
            timeline.write(name, [])
            written = timeline.written
        source, options = str(timeline.folder), {"tz": "+02:00"} if kind == "zoned" else {}
        if kind == "indexed":
            logscan.build_index(source, ["level", "n"], full_text=True, tuning=SMALL)
        if kind == "blocks":
            logscan.ingest(source, source := str(folder / "packed"), tuning=SMALL)
        if kind == "zoned":
            source = logscan.add_store(f"store{number}", source, **options).name
        sources += [f"{source}/{name}" for name in sorted(timeline.objects)] if kind == "files" else [source]
        events += timeline.timed(options)
    return [*sources, dice.choice(sources)], events


def check(sources, events, dice, **connection):
    search, options = dice.choice(["*", "error"]), {"by_time": True, "reverse": dice.random() < 0.3}
    events = [(event, millis) for event, millis in events if search in ("*", event.level)]
    if dice.random() < 0.3:
        options["start"] = start = START + dice.randrange(600)
        events = [(event, millis) for event, millis in events if millis is not None and millis >= start * 1000]
    step = -1 if options["reverse"] else 1
    timed = sorted((pair for pair in events if pair[1] is not None), key=lambda pair: pair[1])
    expected = [str(event.n) for event, _ in timed[::step] + [pair for pair in events if pair[1] is None][::step]]
    count, skipped = dice.choice([1, 5, 40, 50_000]), dice.choice([0, 3])
    select = f"{search} | select {N} as n"
    statement, more, wanted = dice.choice(
        [
            (select, {}, expected),
            (select, {"lines": count, "offset": skipped}, expected[skipped:][:count]),
            (f"{search} | limit {count} | extend n={N} | project n", {}, expected[:count]),
            (f"{search} | head {count} {_SPLUNK_N}", {"dialect": "splunk"}, expected[:count]),
            (f"{search} | streamstats count as c | where c>3 {_SPLUNK_N}", {"dialect": "splunk"}, expected[3:]),
        ]
    )
    tuning = SMALL._replace(batch_bytes=1, sorted_run_bytes=dice.choice([1, 20_000, 10**8]))
    found = rows(sources, statement, tuning=tuning, **options, **more, **connection)
    assert [str(row["n"]) for row in found] == wanted, (statement, options, more)


@pytest.mark.parametrize("seed", seeds(12, quick=1))
def test_it_equals_a_plain_reading(tmp_path, seed):
    sources, events = drawn_sources(tmp_path, dice := random.Random(seed))
    for _ in range(12):
        check(sources, events, dice, cache=dice.random() < 0.8)


@pytest.mark.slow
@pytest.mark.xdist_group("cluster")
def test_it_equals_a_plain_reading_on_a_cluster(tmp_path):
    sources, events = drawn_sources(tmp_path, dice := random.Random(0))
    (tmp_path / "dask").mkdir()
    with DaskCluster(tmp_path / "dask", workers=2) as cluster:
        for _ in range(20):
            check(sources, events, dice, scheduler=cluster.client)


def test_nanoseconds_count_and_a_page_stops_early(tmp_path):
    def event(n, day, nanos):
        return {"n": n, "time": f"2026-01-0{day}T00:00:00.00000000{nanos}Z"}

    files = {"a": [event(3, 1, 2), {"n": 9}, event(1, 1, 1)], "b": [event(2, 1, 1)], "c": [event(4, 2, 0)]}
    lay_out(tmp_path, {name: jsonl(events) for name, events in files.items()})
    sources = [tmp_path / "c", tmp_path / "a", logscan.add_store("b", tmp_path / "b").name]
    assert [row["n"] for row in rows(sources, "*", by_time=True)] == [1, 2, 3, 4, 9]
    page = logscan.query(sources, "*", by_time=True, lines=2)
    assert [row["n"] for row in page] == [1, 2]
    assert page.report.objects_skipped == 1


def test_many_runs_of_shuffled_events_are_merged_in_stages(tmp_path):
    seconds = random.Random(0).choices([None, -5, *range(START, START + 50)], k=600)
    events = [{"n": n, "time": at and stamp(at * 1000), "pad": "x" * (n % 7) ** 3} for n, at in enumerate(seconds)]
    lay_out(tmp_path, {f"{part:03}": jsonl(events[4 * part : 4 * part + 4]) for part in range(150)})
    found = rows(tmp_path, "*", by_time=True, tuning=Tuning(batch_bytes=1, sorted_run_bytes=1))
    expected = sorted(events, key=lambda event: event["time"] or "later")
    assert [(row["n"], row["pad"]) for row in found] == [(event["n"], event["pad"]) for event in expected]


def test_a_long_page_is_cut_from_the_merge(tmp_path):
    lay_out(tmp_path, {"a": jsonl({"n": n, "time": START - n} for n in range(21_000))})
    options = {"by_time": True, "tuning": Tuning(batch_bytes=50_000, sorted_run_bytes=200_000)}
    assert [int(row["n"]) for row in rows(tmp_path, "select n + 0 as n", offset=20_990, lines=3, **options)] == [
        9,
        8,
        7,
    ]
    assert [row["n"] for row in rows(tmp_path, "*", offset=20_998, **options)] == [1, 0]


def test_a_transaction_is_the_same_either_way(tmp_path):
    steps = [{"id": 1, "step": step, "time": "2026-01-01T00:00:00Z"} for step in ("open", "work", "close")]
    lay_out(tmp_path, {"a": jsonl(steps)})
    search = '* | transaction id startswith="open" endswith="close" | table eventcount'
    assert rows(tmp_path, search, dialect="splunk", by_time=True) == [{"eventcount": 3}]
