"""Small objects are read and cached in bundles, which must change nothing that a user sees."""

import gzip
import io
import json
import random
import tarfile

import pytest
from helpers import jsonl, lay_out, seeds

import logscan
from logscan.common.tuning import Tuning
from logscan.scanner.codecs import compressed
from logscan.storage.cache import caches

pytestmark = pytest.mark.usefixtures("own_home")

BUNDLES = Tuning(single_objects=0, bundle_objects=8)
STATEMENTS = [
    "select count(*) as n",
    "select user, count(*) as n, sum(size) as size group by 1 order by 1",
    "select n, user where user = 'rare'",
    "select * where user = 'rare'",
    "select __source__, __offset__, n where user = 'rare' and size > 2",
    "select n, __source__ where size = 3",
    "select __line__ where size = 3 or __source__ like '%7.log'",
    "select __source__, count(*) as n group by 1 order by 1",
    "select part, min(__time__) as first group by 1 order by 1",
    "select n, size where __time__ >= timestamp '2026-01-01 00:20:00' and __time__ < timestamp '2026-01-01 00:45:00'",
    "select n where part = '1' and user = 'u1'",
]
COUNTS = ["complete", "values_not_numbers", "formats", "events_scanned", "events_without_time", "bytes_scanned"]


def events(number, rng):
    return [
        {
            "time": f"2026-01-01T00:{number % 60:02}:{second:02}Z",
            "n": 100 * number + second,
            "user": "rare" if rng.random() < 0.03 else f"u{rng.randrange(3)}",
            "size": rng.choice([1, 2, 3, 4, 5, 6, 7, 8, 9, "none"]),
        }
        for second in range(rng.randrange(1, 8))
    ]


def tarred(body):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        (member := tarfile.TarInfo("inner.log")).size = len(body)
        archive.addfile(member, io.BytesIO(body))
    return file.getvalue()


def records(some):
    return json.dumps({"Records": some}).encode()


def flows(some, *names):
    rows = [each | {"start": 1767225600 + each["n"], "srcaddr": "10.0.0.1"} for each in some]
    return "\n".join([" ".join(names), *(" ".join(str(row[name]) for name in names) for row in rows)]).encode()


SOUND = [
    jsonl,
    lambda some: gzip.compress(jsonl(some)),
    lambda some: gzip.compress(records(some)),
    lambda some: gzip.compress(jsonl(some[:1])) + gzip.compress(jsonl(some[1:])),
    lambda some: compressed(jsonl(some)),
    lambda some: jsonl(some).decode().encode("utf-16"),
    lambda some: "".join(" ".join(f"{key}={value}" for key, value in each.items()) + "\n" for each in some),
    lambda some: records([]),
    lambda some: gzip.compress(gzip.compress(jsonl(some))),
    lambda some: gzip.compress(jsonl(some)) * 2,  # The size that it states is also its first member's.
    lambda some: gzip.compress(jsonl(some)) + bytes(9),
    lambda some: gzip.compress(records([each | {"user": f"\x1b[1m{each['user']}\x1b[0m"} for each in some])),
    lambda some: gzip.compress(flows(some, "start", "srcaddr", "size")),
    lambda some: gzip.compress(flows(some, "size", "srcaddr", "start")),
]
ODD = [
    lambda some: gzip.compress(jsonl(some))[:-9],
    lambda some: gzip.compress(jsonl(some))[:-8] + bytes(8),
    lambda some: (whole := gzip.compress(jsonl(some))) + b"and more" + whole[-4:],
    lambda some: records(some)[:-9],
    lambda some: gzip.compress(b""),
    lambda some: bytes(range(256)),
    lambda some: tarred(jsonl(some)),
    lambda some: b'{"digestStartTime":"a","digestEndTime":"b"}',
    lambda some: gzip.compress(jsonl([each | {"pad": "x" * 1_100_000} for each in (some * 4)[:4]])),
]


def objects(seed, kinds, count=60):
    rng = random.Random(seed)
    return {f"part={number // 25}/{number:03}.log": rng.choice(kinds)(events(number, rng)) for number in range(count)}


def outcome(source, statement, tuning, **options):
    result = logscan.query(source, statement, tuning=tuning, allow_partial=True, **options)
    return list(result), result.report


@pytest.mark.parametrize("seed", seeds(12, quick=1))
def test_bundles_change_no_row_whatever_the_cache_has(tmp_path, seed):
    source, rng = lay_out(tmp_path, objects(seed, SOUND * 6 + ODD * (1 - seed % 2))), random.Random(seed)
    tuning = BUNDLES._replace(**rng.choice([{}, {"batch_bytes": 1}, {"window_bytes": 64}]))
    singly = tuning._replace(bundled_object_bytes=0)
    expected = {statement: outcome(source, statement, singly, cache=False) for statement in STATEMENTS}
    for statement, (rows, report) in expected.items():
        got, counted = outcome(source, statement, tuning, cache=False)
        assert got == rows
        assert sorted(counted.problems) == sorted(report.problems)
        assert [getattr(counted, name) for name in COUNTS] == [getattr(report, name) for name in COUNTS]
    for statement in rng.choices(STATEMENTS, k=25):
        got, counted = outcome(source, statement, tuning)
        assert got == expected[statement][0], statement
        assert sorted(counted.problems) == sorted(expected[statement][1].problems)


@pytest.mark.parametrize("seed", seeds(12, quick=1))
def test_every_kind_of_object_is_read_as_it_is_alone(tmp_path, seed):
    rng, kinds = random.Random(seed), SOUND * 2 + ODD[:-1]
    rng.shuffle(kinds)
    source = lay_out(tmp_path, {f"{number:03}.log": kind(events(number, rng)) for number, kind in enumerate(kinds)})
    (rows, report), (expected, alone) = (
        outcome(source, "select __source__, __time__, user, size", tuning, cache=False)
        for tuning in (BUNDLES, BUNDLES._replace(bundled_object_bytes=0))
    )
    assert rows == expected
    assert sorted(report.problems) == sorted(alone.problems)
    assert [getattr(report, name) for name in COUNTS] == [getattr(alone, name) for name in COUNTS]


def test_a_repeat_scans_only_the_bundle_of_an_object_that_changed(tmp_path):
    source, statement = lay_out(tmp_path, objects(0, [jsonl], 200)), "select count(user) as n"
    (first,), report = outcome(source, statement, BUNDLES)
    assert outcome(source, statement, BUNDLES)[1].bytes_scanned == 0
    assert logscan.estimate(source, statement, tuning=BUNDLES).bytes_scanned == 0
    lay_out(source, {"part=4/100b.log": jsonl([{"user": "new"}])})
    rows, again = outcome(source, statement, BUNDLES)
    assert rows == [{"n": first["n"] + 1}]
    assert 0 < again.bytes_scanned < report.bytes_scanned / 2


@pytest.mark.parametrize("earlier", ["select n where user = 'needle'", "select user, count(*) group by 1"])
def test_a_search_fetches_only_the_objects_that_the_cache_cannot_rule_out(tmp_path, earlier):
    wanted = jsonl([{"user": "needle", "n": 1}])
    source = lay_out(tmp_path, objects(0, [jsonl]) | {"part=1/030b.log": wanted})
    outcome(source, earlier, BUNDLES)
    for fetched in (len(wanted), 0):
        rows, report = outcome(source, "select __line__ where user = 'needle'", BUNDLES)
        assert (rows, report.bytes_fetched) == ([{"__line__": wanted.decode().strip()}], fetched)


def test_an_empty_object_does_not_keep_its_bundle_out_of_the_cache(tmp_path):
    source = lay_out(tmp_path, objects(0, [jsonl]) | {"part=1/030b.log": gzip.compress(b"")})
    first, _ = outcome(source, "select n, __source__", BUNDLES)
    again, report = outcome(source, "select n, __source__", BUNDLES)
    assert (again, report.bytes_scanned) == (first, 0)


def test_clearing_one_object_clears_its_bundle(tmp_path):
    source = lay_out(tmp_path, objects(0, [jsonl]))
    outcome(source, "select count(user)", BUNDLES)
    logscan.cache_status()
    caches().purge(str(one := source / "part=1/030.log"))
    assert outcome(source, "select count(user)", BUNDLES)[1].bytes_scanned >= one.stat().st_size


def test_a_limit_does_not_meet_a_later_problem_but_does_an_earlier(tmp_path):
    bodies = {f"{number:02}.log": records([{"n": number}, {"n": number}]) for number in range(20)}
    bodies["10.log"] = bodies["10.log"][:-2]
    source, tuning = lay_out(tmp_path, bodies), BUNDLES._replace(bundle_objects=1000)
    assert [outcome(source, f"select n limit {count}", tuning)[1].complete for count in (22, 23)] == [True, False]


def test_max_scan_stops_within_a_bundle(tmp_path):
    source = lay_out(tmp_path, objects(0, [jsonl]))
    whole, _ = outcome(source, "select n", BUNDLES, cache=False)
    rows, report = outcome(source, "select n limit 1000", BUNDLES, max_scan=5000, threads=1)
    assert (report.complete, report.bytes_scanned) == (False, 5000)
    assert rows and rows == whole[: len(rows)]
