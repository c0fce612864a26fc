"""Narrowing by cached columns and by a byte filter's hits, pages of common hits, and the one law over them."""

import gzip
import random

import generators
import pytest
from helpers import jsonl, lay_out, rows, seeds
from statements import START, predicate, statement

import logscan
from logscan.common.tuning import Tuning
from logscan.storage.cache import caches

pytestmark = pytest.mark.usefixtures("own_home")

SMALL = Tuning(window_bytes=500, chunk_bytes=500, least_probed_events=10)
RARE = "* | where note = 'word123 seen'"


def event(n):
    return {"time": START + n, "n": n, "host": f"web-{n % 3}", "note": f"word{n} seen", "user": {"name": "x"}}


@pytest.fixture
def logs(tmp_path):
    objects = {f"{k}.gz": gzip.compress(jsonl(map(event, range(100 * k, 100 * k + 100)))) for k in range(4)}
    return lay_out(tmp_path / "logs", objects)


def asked(source, text, tuning=SMALL, **options):
    result = logscan.query(source, text, tuning=tuning, allow_partial=True, **options)
    return list(result), result.report


def as_if_a_new_process():
    caches().disk.write()
    caches().memory.purge("")


def access(source, text, **options):
    return [row["detail"] for row in logscan.explain(source, text, **options) if row["stage"] == "access"]


@pytest.mark.parametrize("tuning", [SMALL, Tuning()])
def test_cached_columns_leave_only_objects_with_survivors_to_read(logs, tuning):
    whole = asked(logs, "select max(n)", tuning)[1].bytes_scanned
    as_if_a_new_process()
    search = "* | where n % 399 = 110 and length(note) > 1"
    assert access(logs, search) == ["objects narrowed by the cache: 4"]
    assert logscan.estimate(logs, search).is_upper_bound
    got, report = asked(logs, search, tuning)
    assert (got, report.objects_read, report.events_scanned, report.bytes_materialised) == ([event(110)], 1, 400, 0)
    assert 0 < report.bytes_scanned < whole / (10 if tuning is SMALL else 3)


def test_survivors_are_kept_and_their_reading_is_held_to_the_limit(logs):
    asked(logs, "select max(n)")
    assert "--max-scan" in asked(logs, "select note where n % 100 = 99 limit 9", max_scan=999)[1].problems[0].reason
    first, second = (asked(logs, "* | where n % 100 = 99") for _ in range(2))
    assert first[0] == second[0] == [event(n) for n in (99, 199, 299, 399)]
    assert first[1].bytes_scanned > second[1].bytes_scanned == 0


def test_a_byte_filter_gains_on_its_second_run(logs):
    asked(logs, RARE, cache=False)
    assert access(logs, RARE) == []
    assert asked(logs, RARE)[1].objects_read == 4
    as_if_a_new_process()
    assert access(logs, RARE) == ["objects answered by the cache: 4"]
    estimate = logscan.estimate(logs, RARE)
    assert (estimate.bytes_scanned, estimate.objects_cached, estimate.is_upper_bound) == (0, 4, False)
    got, report = asked(logs, RARE, max_scan=1)
    assert (got, report.bytes_scanned, report.events_scanned, report.complete) == ([event(123)], 0, 400, True)
    assert asked(logs, RARE, cache=False)[1].objects_read == 4


def test_hits_serve_other_columns_further_filters_and_other_ranges(logs):
    assert asked(logs, RARE, end=START + 5)[0] == []
    assert asked(logs, RARE, start=START + 5)[0] == [event(123)]
    got, report = asked(logs, "select n where note = 'word123 seen' and host = 'web-0'")
    assert (got, report.objects_read) == ([{"n": "123"}], 1)


def test_a_page_by_time_keeps_its_byte_filter_on_its_first_run(logs):
    text = "select n where note = 'word123 seen' order by __time__ desc limit 5"
    assert [asked(logs, text)[1].objects_read for _ in range(2)] == [4, 0]
    assert asked(logs, "select max(note)")[1].objects_read == 4


def test_many_whole_events_are_not_kept(logs):
    tuning = SMALL._replace(kept_event_bytes=200)
    assert [asked(logs, "host:web-1", tuning)[1].objects_read for _ in range(2)] == [4, 4]


def test_hits_are_kept_only_of_what_was_read_whole_and_is_unchanged(tmp_path):
    lines = jsonl(map(event, range(3000)))
    logs = lay_out(tmp_path, {"cut.gz": gzip.compress(lines)[:-4], "growing": lines})
    assert [asked(logs / "cut.gz", RARE)[1].complete for _ in range(2)] == [False, False]
    asked(logs / "growing", "host:web-1", lines=1)
    asked(logs / "growing", "host:web-1 | limit 5000", max_scan=2000)
    assert len(asked(logs / "growing", "host:web-1")[0]) == 1000
    with (logs / "growing").open("ab") as file:
        file.write(jsonl([event(1)]))
    assert len(asked(logs / "growing", "host:web-1")[0]) == 1001


def test_hits_stay_off_the_disk_for_a_store_that_does(logs):
    logscan.add_store("secret", logs, cache=False)
    assert [asked("secret", RARE)[1].objects_read for _ in range(2)] == [4, 0]
    assert logscan.cache_status()["entries"] == 0


@pytest.mark.parametrize(
    "text",
    [
        "select hosst, user.name, user where note = 'nowhere'",
        "select sum(host), max(__time__), max(n) where note like '%word12%'",
        "* | where mixed > 1 and n < 1000",
    ],
)
def test_a_narrowed_scan_notes_what_a_plain_one_does(logs, text):
    lay_out(logs, {"more": jsonl([{"mixed": "x", "note": "word12", "n": 1}, {"Mixed": 2, "n": 2}] * 50)})
    asked(logs, "select sum(mixed)")
    plain = asked(logs, text, cache=False)[1]
    assert plain.notes
    for _ in range(2):
        report = asked(logs, text)[1]
        assert sorted(report.notes) == sorted(plain.notes)
        as_if_a_new_process()
    assert report.bytes_scanned < plain.bytes_scanned


def test_a_field_that_splunk_needs_is_not_missed_for_want_of_reading(tmp_path):
    logs = lay_out(tmp_path, {"a": jsonl({"index": "web", "n": n} for n in range(9))})
    asked(logs, "select max(n)")
    for search in ("index=web nowhere", "index=web n>100"):
        assert [asked(logs, search, dialect="splunk")[0] for _ in range(3)] == [[]] * 3


def test_a_page_of_common_hits_is_scanned_for(logs):
    logscan.build_index(logs, "n,host,note")

    def mode(text, **options):
        got, report = asked(logs, text, cache=False, **options)
        assert got == rows(logs, text, cache=False, index=False, lines=options.get("lines"))
        return report.mode

    assert mode("host:web-1", lines=5) != "index"
    assert "scanned as hits are common" in access(logs, "host:web-1 | limit 5", tuning=SMALL)[0]
    assert [mode("host:web-1"), mode(RARE, lines=5), mode("host:web-1", lines=5, max_scan="1GB")] == ["index"] * 3
    assert mode("n < 3", lines=5) == "index", "one burst is no evidence"


def test_the_index_takes_over_where_hits_were_common_only_at_first(logs):
    logscan.build_index(logs, "n")
    got, report = asked(logs, "n < 100 | where n % 2 = 0 | limit 10", cache=False)
    assert (len(got), report.objects_read) == (10, 1)


@pytest.mark.parametrize("seed", seeds(16, quick=1))
def test_the_one_law(tmp_path, seed):
    dice = random.Random(seed)
    logs = tmp_path / "logs"
    tuning = SMALL._replace(
        window_bytes=dice.choice([64, 500]),
        batch_bytes=dice.choice([1, 1 << 20]),
        stretch_bytes=400,
        range_bytes=600,
        row_block_bytes=700,
        least_probed_events=1,
    )

    def write(name):
        regular = [
            {"time": START + n // 3, "a": {"b": generators.text(dice)}, "msg": generators.text(dice), "b": n}
            for n in range(dice.choice([2, 25]))
        ]
        data = jsonl(regular) + generators.mangled(dice, generators.log(dice, 12)).replace(b"\0", b"")
        if name == "logfmt":
            data = "".join(
                f"time={START + n} msg={dice.choice(['ok', 'fail'])} b={n} a=x\n" for n in range(30)
            ).encode()
        lay_out(logs, {name: dice.choice([gzip.compress(data), data])})

    for name in ("1", "2", "logfmt", "dt=ok/3", "a=fail/4"):
        write(name)
    if seed % 3 == 2:
        logscan.ingest(logs, logs := tmp_path / "packed", allow_partial=True, tuning=tuning)
    shapes = ["* | where {}", "select b, msg where {}", "* | where {} and b > 6", "* | where b < 9 and {} | limit 3"]
    filters = [predicate(dice) for _ in range(2)]
    texts = [statement(dice) for _ in range(4)] + [shape.format(each) for shape in shapes for each in filters]

    def check():
        for text in dice.sample(texts, len(texts)):
            options = dice.choice([{}, {}, {"start": START + 3, "end": START + 6.5}, {"lines": 2}])
            plain = rows(logs, text, cache=False, index=False, allow_partial=True, **options)
            for _ in range(2):
                assert asked(logs, text, tuning, **options)[0] == plain, text
            if dice.random() < 0.2:
                as_if_a_new_process()

    asked(logs, f"select max(b), sum(b), max({dice.choice(['a', 'msg', 'a.b'])})", tuning)
    check()
    write("2")
    if seed % 2:
        logscan.build_index(logs, "b,msg", allow_partial=True, tuning=tuning)
    check()
