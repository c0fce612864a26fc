"""The spellings and names of times: the whole stamp is read, or none of it."""

import json
import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from helpers import TESTS, jsonl, lay_out, rows, value

import logscan

MOMENT = 1772618405  # 2026-03-04T10:00:05Z
MIDNIGHT = MOMENT - 36005
DATED = "2026-03-05/"

STAMPS = [
    "2026-03-04 13:00:05.120 MSK",
    "2026-03-04 13:00:05 +03",
    "2026-03-04 07:00:05.001 -03",
    "2026-03-04 20:00:05 +10",
    "2026-03-04T13:00:05+03",
    "2026-03-04 15:30:05 +5:30",
    "2026-03-04 18:00:05 GMT+8",
    "2026-03-04 15:30:05 UTC+05:30",
    "2026-03-04 18:00:05 UTC +08:00",
    "2026-03-04 10:00:05 utc",
    "2026-03-04 21:00:05 AEDT",
    "2026-03-04 05:00:05 ET",
    "2026-03-04 04:00:05.120 CT",
    "2026-03-04 03:00:05 (MT)",
    "Mar 04, 2026 2:00:05 AM PT",
    "Wed Mar  4 05:00:05 ET 2026",
    "2026-03-04 02:00:05 Pacific Time",
    "2026-03-04 06:30:05 NST",
    "2026-03-04 19:00:05 (KST)",
    "2026-03-04 18:00:05.123456789 +0800 CST",
    "2026-03-04 05:00:05 EST5EDT",
    "04-Mar-2026 11:00:05 Europe/Berlin",
    "2026-03-04 07:00:05 America/Argentina/Buenos_Aires",
    "2026-03-04 13:00:05 Etc/GMT-3",
    "2026-03-04T11:00:05+01:00[Europe/Paris]",
    "2026-03-04T11:00:05[Europe/Paris]",
    "2026-03-04 10:00:05 AM",
    "2026-03-04 01:00:05  PM  +03:00",
    "2026-03-04 01:00:05 PM MSK",
    "2026-03-04 1:00:05.5pm +03:00",
    "2026-03-04 12:00:05 AM HST",
    "2026-03-04 12:00:05 p.m. EET",
    "2026-03-04 13:00:05 PM +0300",
    "Mar 04, 2026 1:00:05\u202fPM MSK",
    "2026-03-04\u00a013:00:05\u00a0MSK",
    "Mar\u00a04\u00a010:00:05",
    "Wednesday, March 4, 2026 at 10:00:05 AM",
    "Mar  4 10:00:05 2026",
    "Mar  4 13:00:05 MSK 2026",
    "Mar  4 13:00:05 2026 MSK",
    "Wed Mar  4 13:00:05 +03 2026",
    "Wed Mar  4 01:00:05 PM MSK 2026",
    "Wed Mar 4 13:00:05 2026 +0300",
    "Wed 04 Mar 2026 01:00:05 PM MSK",
    "Wed 2026-03-04 11:00:05 CET",
    "Wed Mar 04 2026 11:00:05 GMT+0100 (Central European Standard Time)",
    "2026 Mar  4 10:00:05",
    "2026-Mar-04 10:00:05.123456",
    "04.03.2026 10:00:05",
    "2026.03.04 10:00:05",
    "2026/03/04 - 10:00:05",
    "2026-03-04, 10:00:05 UTC",
    "2026-03-04-10.00.05.675872",
    "2026-03-04 13:00:05:123 +0300",
    "2026年3月4日 10:00:05",
    "20260304100005",
    "20260304100005123",
    "20260304130005+0300",
    "20260304100005.0Z",
    "20260304_100005",
    "20260304-10:0:5:606",
    "I20260304 10:00:05.000001",
    "1772618405.123",
    "1772618405123",
]


def times(source, **options):
    return [row["t"] for row in rows(source, "select __time__ as t", **options)]


def times_of_each(tmp_path, texts, **options):
    """The times in each text, as an object of its own."""
    source = lay_out(tmp_path, {f"{DATED}{number:03}": text + "\n" for number, text in enumerate(texts)})
    found = {text: [] for text in texts}
    for row in rows(source, "select __source__ as s, __time__ as t", **options):
        found[texts[int(row["s"][-3:])]].append(row["t"])
    return found


def assert_each(tmp_path, texts, expected, **options):
    assert times_of_each(tmp_path, texts, **options) == dict.fromkeys(texts, expected)


def test_stamps_in_a_field(tmp_path):
    dotnet = ["/Date(1772618405000)/", "/Date(1772618405000+0300)/", "639082152050000000", "134170920050000000"]
    assert_each(tmp_path, [json.dumps({"time": stamp}) for stamp in STAMPS + dotnet], [MOMENT])


@pytest.mark.parametrize("line", ["{} 12 things", "[{}] x", "ERROR {} Failed", "[main] WARN: [{}] x"])
def test_stamps_frame_a_texts_events(tmp_path, line):
    texts = [f"{line.format(stamp)}\r\nKeyError: k\r\n{line.format(stamp)}" for stamp in STAMPS]
    assert_each(tmp_path, texts, [MOMENT, MOMENT])


def test_uncast_text_agrees(tmp_path):
    texts = [stamp for stamp in STAMPS if "2026" in stamp] + ["/Date(1772618405000)/", "46085.41672454"]
    source = lay_out(tmp_path, {"a": jsonl({"v": text} for text in [*texts, "Mar 4 10:00:05", "2026-03-04 1:00 XYZT"])})
    found = [row["t"] for row in rows(source, "select floor(to_unixtime(v)) as t")]
    assert found == [MOMENT] * len(texts) + [None, None]


def test_lines_of_well_known_logs(tmp_path):
    lines = [
        "260304 100005 148 INFO dfs.DataNode$PacketResponder: responder 1 ends",
        "2026-03-04 10:00:05,747 - INFO  [main:Quorum@774] - timed out",
        "- 1772618405 2026.03.04 R02-M1-N0 2026-03-04-02.00.05.675872 R02-M1-N0 RAS KERNEL INFO corrected",
        "KERNDTLB 1772618405 2026.03.04 dn228 Mar 4 02:00:05 dn228/dn228 crond[2915]: closed",
        "134681 node-246 unix.hw state_change.unavailable 1772618405 1 Component State Change",
        "2026-03-04 10:00:05, Info                  CBS    Loaded",
        "03-04 10:00:05.811  1702  2395 D WindowManager: shown",
        "20260304-10:00:05:606|Step_LSC|30002312|onStandStepChanged 3579",
        "[Wed Mar 04 10:00:05 2026] [notice] ready",
        "[03.04 10:00:05] chrome.exe - proxy.example.com:5070 open",
        "nova-api.log.1.2026-03-05_13:53:08 2026-03-04 10:00:05.008 25746 INFO nova.api ready",
        "1:M 04 Mar 2026 10:00:05.123 * Ready to accept connections",
        "I, [2026-03-04T10:00:05.123456 #1]  INFO -- : ready",
        "[I 2026-03-04 10:00:05.123 ServerApp] ready",
        "[GIN] 2026/03/04 - 10:00:05 | 200 | GET /",
        "INFO[2026-03-04T10:00:05Z] ready",
        "[1772618405] SERVICE ALERT: web;OK",
        "[1234567890] 2026-03-04 10:00:05 an id came first",
        "000123: *Mar  4 10:00:05.123 UTC: %LINK-3-UPDOWN: up",
        "web-1 INFO 2026-03-04 10:00:05 ready",
    ]
    assert_each(tmp_path, lines, [MOMENT])


def test_a_word_or_a_number_after_a_stamp_is_no_zone(tmp_path):
    words = "INFO GET PUT POST LOG ALERT START AUDIT TEST SQL OK Zone AMQP PMD EST-web1 ESTABLISHED pm.log API/v1"
    tails = [*words.split(), "-12 degrees", "- 03 x", "-1 x", "+1234 lines", "2021 rows", "(x)", "\tMSK"]
    tails += ["[MT]", "IT", "ET-web1", "PTY", "Response Time", "Central Timer"]
    assert_each(tmp_path / "iso", [f"2026-03-04 10:00:05 {tail} [41] done" for tail in tails], [MOMENT])
    assert_each(
        tmp_path / "syslog", [f"Mar  4 10:00:05 {host} app: x" for host in ("SRVT", "CT", "4096", "2021a")], [MOMENT]
    )


def test_a_time_that_is_only_mentioned_starts_no_event(tmp_path):
    stamp = "2026-01-01 00:00:00"
    mentions = [
        f"Caused by: late at {stamp} again",
        f"java.lang.IllegalStateException: {stamp} is past",
        "Date: Thu, 01 Jan 2026 00:00:00 GMT",
        f"created_at: {stamp}",
        f"expires {stamp} or so",
        f"WHERE t > '{stamp}' AND x",
        f"  {stamp} indented",
        f"<at>{stamp}</at>",
        f"- {stamp} a list's item",
        "1234567890,kim",
    ]
    assert_each(tmp_path, [f"2026-03-04 10:00:05 ERROR x\n{line}" for line in mentions], [MOMENT])


def test_the_start_of_a_stamp_is_no_time(tmp_path):
    texts = ["2026-03-04 10h30", "2026-03-04 10:00:05 nachm.", "2026-03-04T10:00:05+25:00", "2026-03-04 10:00:05 +3"]
    texts += ["20261304100005", "03/04/2026 10:00:05", "17/06/09 20:10:40", "10:00:05", "46085.4167"]
    events = [{"time": text} for text in texts] + [{"date": "2026-03-04", "time": "25:61:00"}, {"created_at": 0}]
    assert_each(tmp_path, [json.dumps(event) for event in events], [None])


@pytest.mark.parametrize("zone", ["XYZT", "Europe/Atlantis", "Pacific Standard Time"])
def test_an_unknown_zone_gives_no_time_and_a_note_that_says_what_to_do(tmp_path, zone):
    stamp = f"2026-03-04 11:00:05 {zone}"
    lay_out(tmp_path, {"a": f"{stamp} one\n more\n{stamp} two\n", "b": jsonl([{"time": stamp}])})
    for name, count in (("a", 2), ("b", 1)):
        result = logscan.query(tmp_path / name, "select __time__ as t")
        assert [row["t"] for row in result] == [None] * count
        assert f"zone {zone} is not known" in result.report.notes[0]
    assert times(tmp_path, time_format="%F %T", tz="Europe/Paris") == [MOMENT] * 3


@pytest.mark.parametrize(
    ("name", "tz", "hours", "is_noted"),
    [
        ("CST", None, -6, True),
        ("CST", "Asia/Singapore", -6, True),
        ("CST", "Asia/Shanghai", 8, False),
        ("CST", "America/Chicago", -6, False),
        ("IST", "Europe/Paris", 5.5, True),
        ("IST", "Europe/Dublin", 1, False),
        ("IST", "Asia/Jerusalem", 2, False),
        ("BST", None, 1, True),
        ("BST", "Asia/Dhaka", 6, False),
        ("PST", "Asia/Manila", 8, False),
    ],
)
def test_an_ambiguous_abbreviation_follows_the_zone_that_uses_it(tmp_path, name, tz, hours, is_noted):
    result = logscan.query(lay_out(tmp_path, {"a": f"2026-03-04 10:00:05 {name} x\n"}), "select __time__ as t", tz=tz)
    assert list(result) == [{"t": MOMENT - hours * 3600}]
    assert [f"{name} is ambiguous" in note and "--tz" in note for note in result.report.notes] == [True][:is_noted]


@pytest.mark.parametrize(
    ("tail", "options", "hours", "note"),
    [
        ("CT scan finished", {}, None, "CT after a time may be a zone or the start of the message, so"),
        ("PET scan: finished", {"tz": "Europe/Paris"}, None, "were not read"),
        ("CT scan finished", {"time_format": "%F %T"}, 0, ""),
        ("CT started", {"tz": "America/Chicago"}, -6, ""),
        ("CT started", {"time_format": "%F %T %Z"}, -6, ""),
        ("(CT) started", {}, -6, ""),
        ("CT info started", {}, -6, ""),
        ("CT user=kim", {}, -6, ""),
        ("EAT started", {}, 3, "was read as a zone"),
        ("EAT started", {"tz": "Africa/Nairobi"}, 3, ""),
        ("JST started", {}, 9, ""),
    ],
)
def test_a_zone_that_may_start_the_message(tmp_path, tail, options, hours, note):
    source = lay_out(tmp_path, {"a": f"2026-03-04 10:00:05 {tail}\n more\n"})
    result = logscan.query(source, "select __time__ as t", **options)
    assert list(result) == [{"t": None if hours is None else MOMENT - hours * 3600}]
    assert note in result.report.notes[0] if note else not result.report.notes


def test_a_note_on_a_zone_is_given_only_where_times_are_used(tmp_path):
    source = lay_out(tmp_path, {"a": "2026-03-04 10:00:05 CST x\n"})
    assert logscan.query(source, "select message").report.notes == []


@pytest.mark.parametrize(
    ("name", "region"),
    [
        ("Europe/Berlin",) * 2,
        ("Australia/Lord_Howe",) * 2,
        ("MSK", "Europe/Moscow"),
        ("ET", "America/New_York"),
        ("CT", "America/Chicago"),
        ("MT", "America/Denver"),
        ("PT", "America/Los_Angeles"),
    ],
)
def test_regions_read_as_python_reads_them(tmp_path, name, region):
    dice = random.Random(name)
    seconds = [*(dice.randrange(13 * 10**8, 2 * 10**9) for _ in range(500)), *range(1774742400, 1774760400, 300)]
    walls = [datetime.fromtimestamp(second, UTC).replace(tzinfo=None) for second in seconds]
    source = lay_out(tmp_path, {"a": jsonl({"time": f"{wall} {name}"} for wall in walls)})
    assert times(source) == [wall.replace(tzinfo=ZoneInfo(region)).timestamp() for wall in walls]


def test_names_and_pairs_of_fields(tmp_path):
    stamp, other = "2026-03-04T10:00:05Z", "2020-01-01T00:00:00Z"
    events = [
        {"created_at": stamp},
        {"published": stamp},
        {"a": 1, "query_timestamp": stamp, "b_timestamp": other},
        {"expiry_timestamp": other, "stageTimestamp": stamp},
        {"a_timestamp": 5, "b_timestamp": MOMENT},
        {"date": "2026-03-04", "created_at": stamp},
        {"created_at": other, "time": stamp},
        {"date": "2026-03-04", "time": "10:00:05"},
        {"Time": "1:00:05 PM MSK", "Date": "Mar 4, 2026"},
        {"date": 20260304, "time": 100005},
        {"log_date": "2026/03/04", "log_time": "10:00:05.5"},
        {"date": 46085.41672454},
    ]
    texts = ['date=2026-03-04 time=13:00:05 tz="+0300"', f"a=1 seen_timestamp={stamp}", f"id,a_timestamp\n1,{stamp}"]
    assert_each(tmp_path, [*map(json.dumps, events), *texts, "Date,Time,n\n2026-03-04,10:00:05,1"], [MOMENT])


def test_a_listed_name_beats_the_suffix_in_a_run_of_events_with_only_that(tmp_path):
    plain = {"a_timestamp": MOMENT, "pad": "x" * 70}
    events = [plain, plain, {**plain, "created": MOMENT + 1}, plain, {"ts": MOMENT + 2, **plain}, plain]
    assert [time - MOMENT for time in times(lay_out(tmp_path, {"a": jsonl(events)}))] == [0, 0, 1, 0, 2, 0]


def test_a_format_reads_two_fields_and_after_a_prefix(tmp_path):
    texts = ["Date,Time\n04/03/2026,10:00:05", "INFO 04/03/2026 10:00:05 x"]
    assert_each(tmp_path, texts, [MOMENT], time_format="%d/%m/%Y %H:%M:%S")


def test_a_serial_date_is_local(tmp_path):
    source = lay_out(tmp_path, {"a.csv": "When,n\n46085,1\n46085.5,2\n"})
    assert times(source, time_field="When", tz="+01:00") == [MIDNIGHT - 3600, MIDNIGHT + 11 * 3600]


def test_the_first_row_blocks_keep_their_times(tmp_path):
    stored = TESTS / "stored/v2/first-time-rules"
    given = [1772586002, 1772629200, 20260304100, 1772582400, 46085, None, None, 1772663400, None]
    logscan.ingest(stored, tmp_path / "again")
    for source in (stored, tmp_path / "again"):
        assert times(source) == given
        assert times(source, start=MIDNIGHT, end=MOMENT) == [1772586002, 1772582400]
    lay_out(tmp_path, {"logs/a": "".join(row["x"] + "\n" for row in rows(stored, "select __line__ as x"))})
    logscan.ingest(tmp_path / "logs", tmp_path / "new")
    assert times(tmp_path / "new") == times(tmp_path / "logs")
    assert value(tmp_path / "new", "select count(__time__)") == len(given)
