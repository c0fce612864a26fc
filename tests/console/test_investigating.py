"""What the page asks for around a search: filters, context, patterns, live follow, jobs and hints."""

import gzip
import io
import shutil
import tarfile
import time

import pytest
from helpers import jsonl, lay_out, serving
from jobs import until
from page_requests import answer, lines_of

import logscan
from logscan.common.tuning import Tuning

pytestmark = pytest.mark.usefixtures("own_home")
START = 1_767_225_600
EVERYTHING = {"sls": "*", "athena": "select * from log", "splunk": "*"}


def texts(found, name):
    return [text for row in found["rows"] for own, text, _ in row if own == name]


def totals_after(url, asked, **cell):
    """How many events + leaves, and how many the minus does."""
    narrowed = [answer(url, "narrow", excludes=excludes, **asked, **cell) for excludes in (False, True)]
    return [answer(url, "search", **asked | each).get("total", each) for each in narrowed]


@pytest.mark.parametrize("dialect", EVERYTHING)
def test_a_filter_on_any_listed_value_keeps_as_many_events_as_were_counted(tmp_path, dialect):
    events = [
        {"level": "WARNING", "user": {"name": "it's"}, "res": [{"ARN": "a"}, {"ARN": "A"}], "k.8": ["x", 1]},
        {"user": {"name": "b"}, "res": [{"ARN": "A", "in": [{"x": [[True]]}]}], "k.8": "x", "it's": "1"},
        {"user.name": "b", "res": []},
    ]
    with serving(lay_out(tmp_path, {"a.jsonl": jsonl(events)})) as url:
        asked = {"dialect": dialect, "statement": EVERYTHING[dialect]}
        for field in answer(url, "search", **asked)["fields"]:
            value, count = field["values"][-1]
            cell = {"path": field["path"], "value": value, "kind": "element" if field["in_array"] else "text"}
            assert totals_after(url, asked, **cell) == [count, 3 - count], field
        assert totals_after(url, asked, path=["__level__"], value="warn", kind="text") == [1, 2]


@pytest.mark.parametrize("dialect", ["sls", "athena"])
def test_a_filter_finds_a_listed_field_with_an_empty_key(tmp_path, dialect):
    events = [{"": "a", "b.": "c", "o": {"": "d"}, "list": [{"": "e"}]}, {}]
    with serving(lay_out(tmp_path, {"a.jsonl": jsonl(events)})) as url:
        asked = {"dialect": dialect, "statement": EVERYTHING[dialect]}
        totals = [
            totals_after(
                url,
                asked,
                path=field["path"],
                value=field["values"][0][0],
                kind="element" if field["in_array"] else "text",
            )
            for field in answer(url, "search", **asked)["fields"]
        ]
        assert totals == [[1, 1]] * 4


def test_a_filter_applies_to_every_output(tmp_path):
    script = ".let a = * | extend k = 1; $a | where n < 2 -- few\n; $a; n > 0;"
    with serving(lay_out(tmp_path, {"a.jsonl": jsonl({"n": n} for n in range(3))})) as url:
        assert totals_after(url, {"statement": script}, path=["n"], value="1", kind="text") == [3, 4]


@pytest.mark.parametrize("dialect", EVERYTHING)
def test_patterns_say_what_is_new_and_filter_their_events(tmp_path, dialect):
    events = [{"time": START + 60 * n, "msg": f"job {n} done"} for n in range(120)]
    events += [{"time": START + 4000 + n, "method": "GET", "path": f"/a/{n}", "status": 500} for n in range(3)]
    with serving(lay_out(tmp_path, {"a.jsonl": jsonl(events)})) as url:
        asked = {"dialect": dialect, "statement": EVERYTHING[dialect], "start": str(START + 3600), "end": "+1h"}
        estimate = answer(url, "estimate", of="patterns", compare="1h", **asked)["estimate"]
        found = answer(url, "patterns", compare="1h", **asked)
        shown = [(each["pattern"], each["count"], each["earlier"], each["first"]) for each in found["patterns"]]
        assert shown == [("GET /a/<*> 500", 3, 0, START + 4000), ("job <*> done", 60, 60, START + 3600)]
        assert estimate["bytes_scanned"] == found["report"]["bytes_scanned"] == len(jsonl(events))
        for pattern, count, *_ in shown:
            assert totals_after(url, asked, path=[], value=pattern, kind="pattern") == [count, 63 - count]
        assert totals_after(url, asked, path=["msg"], value="job <*> done", kind="pattern") == [60, 3]


@pytest.mark.parametrize(
    ("dialect", "statement"),
    [
        ("sls", "* | limit 4 | extend s = '| stats' -- | stats\n| STATS count(*) by n"),
        ("sls", "* | where n < 4 | stats c = count(*) | sort c"),
        ("splunk", '* | where n < 4 | eval s="| top" ```| top``` | stats count by n | sort n'),
        ("splunk", "[search n<4 | fields n] | fields n"),
    ],
)
def test_a_pattern_s_filter_goes_before_the_stage_that_leaves_the_event_behind(tmp_path, dialect, statement):
    events = [{"time": START + n, "n": n, "msg": f"job {n} done" if n else "starting"} for n in range(9)]
    with serving(lay_out(tmp_path, {"a.jsonl": jsonl(events)})) as url:
        asked = {"dialect": dialect, "statement": statement}
        first = answer(url, "patterns", **asked)["patterns"][0]
        assert (first["count"], first["can_filter"]) == (3, True)
        assert totals_after(url, asked, path=[], value=first["pattern"], kind="pattern") == [3, 1]


def test_a_job_cannot_take_a_hidden_value_out_in_a_pattern(tmp_path):
    job = {"name": "j", "source": str(tmp_path), "script": "* | extend p = __pattern__", "redact": ["password"]}
    with pytest.raises(logscan.StatementError, match="__pattern__"):
        logscan.Transform(job | {"destinations": {"default": str(tmp_path.parent / "out")}}).preview()


def test_any_hit_has_its_context_even_far_into_an_archive(tmp_path):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for number in range(600):
            member, body = tarfile.TarInfo(f"{number}.jsonl"), jsonl({"n": f"{number}-{n}"} for n in range(5))
            member.size = len(body)
            archive.addfile(member, io.BytesIO(body))
    objects = {"a.tar": file.getvalue(), "it's.gz": gzip.compress(jsonl({"n": f"g-{n}"} for n in range(5)))}
    with serving(lay_out(tmp_path, objects)) as url:
        for prefix, least in (("g", 0), ("599", 2**53)):
            hit = answer(url, "search", statement=f'n = "{prefix}-1"')
            place = {"source": texts(hit, "__source__")[0], "position": texts(hit, "__offset__")[0]}
            found = answer(url, "context", before=3, after=2, **place)
            assert (texts(found, "n"), found["hit"]) == ([f"{prefix}-{n}" for n in range(4)], 1)
            assert int(place["position"]) > least
            assert answer(url, "estimate", of="context", **place)["estimate"]["objects_read"] == 1
        gone = answer(url, "context", source=place["source"], position="3")
        assert (gone["rows"], gone["hit"]) == ([], None)
        for position in (5, "-1", "9" * 20, "²"):
            assert answer(url, "context", source="a", position=position)["errorCode"] == "ParameterInvalid"


def test_following_outlasts_the_time_limit_holds_up_no_query_and_ends_with_its_client(tmp_path):
    source = lay_out(tmp_path, {"a.jsonl": jsonl({"n": n} for n in range(3))})
    with serving(source, max_queries=1, timeout=4, tuning=Tuning(queue_seconds=0.2)) as url:
        with lines_of(url, "follow", statement="n != 4", tail=1) as lines:
            assert texts(next(line for line in lines if "rows" in line), "n") == ["2"]
            assert answer(url, "search")["total"] == 3
            assert answer(url, "follow")["errorCode"] == "ServerBusy"
            beats, past_the_limit = (line for line in lines if "progress" in line), time.monotonic() + 4.5
            while time.monotonic() < past_the_limit:
                assert next(beats)
            with (source / "a.jsonl").open("ab") as file:
                file.write(jsonl({"n": n} for n in range(3, 2000)))
            batches, reports = [], []
            while not (reports and batches and texts(batches[-1], "n")[-1] == "1999"):  # They come in either order.
                if "rows" in (line := next(lines)):
                    batches.append(line)
                elif "report" in line:
                    reports.append(line["report"])
            assert sum(len(each["rows"]) + each["skipped"] for each in batches) == 1996
            assert reports[-1]["complete"]
        until(lambda: sum(row["queries"] for row in logscan.cost_report(by="total")) == 2)
        ended = answer(url, "follow", statement="* | limit 1", tail=5)
        assert ended["report"]["rows_returned"] == 1 and ended["ended"]


def test_every_reading_is_held_to_the_limits(tmp_path):
    source = lay_out(tmp_path, {"a.jsonl": jsonl({"n": n} for n in range(300))})
    with serving(source, max_scan=1000) as url:
        for name in ("search", "values", "patterns", "follow"):
            refusal = answer(url, name, path=["n"])
            assert refusal["errorCode"] == "BudgetExceeded" and "the server's scan limit" in refusal["errorMessage"]
        assert not answer(url, "context", source=str(source / "a.jsonl"), position="0", after=299)["report"]["complete"]
    with serving(source, max_scan=5000) as url, lines_of(url, "follow", tail=1) as lines:
        next(line for line in lines if "rows" in line)
        with (source / "a.jsonl").open("ab") as file:
            file.write(jsonl({"n": n} for n in range(300)))
        assert list(lines)[-1]["errorMessage"].startswith("Following ended, since the scan stopped at the server's")


def test_an_unknown_store_is_an_error_and_a_job_out_of_reach_has_no_figures(tmp_path):
    source = lay_out(tmp_path / "logs", {"a.jsonl": jsonl([{"n": 1}])})
    for name in ("near", "far"):
        job = {"name": name, "source": str(source), "script": "*", "destinations": {"default": str(tmp_path / name)}}
        logscan.Transform(job).run(once=True)
    shutil.rmtree(tmp_path / "far")
    with serving(source) as url:
        assert {answer(url, "search", store=store)["errorCode"] for store in ("", "owners")} == {"LogStoreNotExist"}
        jobs = {job["name"]: job for job in answer(url, "jobs")["jobs"]}
        assert (jobs["near"]["problem"], jobs["near"]["state"]) == (None, "stopped")
        assert jobs["far"]["problem"] and jobs["far"]["shards"] is None


def test_hints_are_in_the_words_of_the_page_and_of_the_dialect(tmp_path):
    source = lay_out(tmp_path, {"a.jsonl": jsonl([{"Host": "--from"}])})
    logscan.build_index(source, "Host")

    def said(dialect, statement):
        found = answer(url, "search", dialect=dialect, statement=statement)
        return found.get("reason") or " ".join(found["report"]["notes"])

    with serving(source) as url:
        assert said("sls", "* | top Hots").endswith("choose the dialect Splunk.")
        assert "For Splunk's top, put * | before it, and choose the dialect Splunk." in said("sls", "top Hots")
        assert said("splunk", "* | project Host").endswith("choose the dialect SQL and SPL.")
        assert all("Did you mean Host?" in said("splunk", f"* | top {name}") for name in ("Hots", "host"))
        assert "The store's time field" in said("sls", "*")
        assert "Double quotes" in said("sls", 'select "zzz"') and "Double quotes" not in said("splunk", "* | top zzz")
        assert "'--from'" in answer(url, "search", statement="select cast(Host as bigint)")["errorMessage"]
