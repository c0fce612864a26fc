"""Searching, paging, the histogram and the time range."""

import json

import pytest
from browser import START
from helpers import jsonl, lay_out, serving
from selenium.webdriver import ActionChains, Keys

import logscan
from logscan.common.tuning import Tuning


def test_search_page_and_come_back(page, url):
    page.open(url)
    page.type("#statement", "error | where n < 3000", Keys.ENTER)
    assert (page.numbers()[:2], page.texts("figcaption strong")) == ([2997, 2994], ["1,000 events"])
    assert page.texts("#account dt")[:2] == ["Analysis mode", "Scanned data volume"]
    page.click("#next")
    assert page.numbers()[0] == 2847
    page.one("#page").send_keys(Keys.CONTROL + "a" + Keys.NULL, "20", Keys.ENTER)
    page.until(lambda: page.numbers()[-1] == 0)
    assert (page.texts("#place"), page.one("#next").is_enabled()) == (["951 to 1,000 of 1,000"], False)
    assert "scanned" in page.text("#later")
    page.driver.refresh()
    page.until(lambda: page.numbers()[-1:] == [0])
    page.driver.back()
    page.until(lambda: page.numbers()[0] == 2847)


def test_a_search_is_one_estimate_one_request_and_one_ledger_line(page, tmp_path):
    source = lay_out(tmp_path, {"a": jsonl({"time": START + n, "n": n, "host": "h1"} for n in range(200))})
    with serving(source) as url:
        page.open(url, q="h1")
        page.click("#next")
        page.choose("#zone", "local")
        page.tab("jobs")
        page.tab("search")
        assert (page.sent().count("estimate"), page.reads()) == (1, ["search"])
        assert (len(page.texts(".account")), page.texts("mark")[0]) == (1, "h1")
        assert page.texts("figcaption strong") == ["200 events"]
        assert logscan.cost_report(source, by="total")[0]["queries"] == 1


def test_next_goes_to_the_top_of_the_new_page(page, url):
    page.open(url)
    page.click("#next")
    assert 0 <= page.run("return document.querySelector('.event').getBoundingClientRect().top") < 400
    assert page.driver.switch_to.active_element.get_attribute("id") == "rows"


def test_a_click_a_drag_or_keys_on_the_histogram_narrow_the_range(page, url):
    page.open(url, q="error")
    bars = page.all(".bar")
    ActionChains(page.driver).drag_and_drop(bars[19], bars[10]).perform()
    page.until(lambda: page.texts("figcaption strong") == ["200 events"])
    assert (page.numbers()[0], page.value("#from")) == (1197, "2023-11-14 22:30:00")
    ActionChains(page.driver).click(page.one(".bar")).perform()
    page.until(lambda: page.numbers() == [609, 606, 603, 600])
    page.open(url, q="error")
    page.one("#histogram .plot svg").send_keys(Keys.HOME, Keys.SHIFT + Keys.RIGHT + Keys.NULL, Keys.ENTER)
    page.until(lambda: page.texts("figcaption strong") == ["40 events"])


def test_levels_are_named_in_the_list_and_stacked_in_the_histogram(page, url):
    page.open(url, order="source")
    assert page.texts("#rows .level")[:3] == ["error", "info", "info"]
    assert page.texts("#levels button") == ["error 1,200", "info 2,400"]
    error, info = page.all(".bar:first-of-type .piece")
    assert (error.rect["y"] > info.rect["y"], round(info.rect["height"] / error.rect["height"])) == (True, 2)
    assert error.value_of_css_property("fill") != info.value_of_css_property("fill")
    assert len(page.all('.bar:first-of-type [fill="url(#hatched)"]')) == 1
    page.click('[data-level="error"]')
    assert page.numbers()[:3] == [0, 3, 6]


@pytest.mark.parametrize("zone", ["utc", "local"])
def test_a_time_pasted_from_the_page_is_read_in_its_zone(page, tmp_path, zone):
    events = [{"time": f"2026-03-29T00:40:00.{millis}Z", "n": millis} for millis in (122, 123, 124)]
    with serving(lay_out(tmp_path, {"a": jsonl(events)}), tz="America/New_York") as url:
        page.open(url, zone=zone, order="source")
        printed = page.texts("#rows time")[1]
        assert printed == {"utc": "2026-03-29 00:40:00.123", "local": "2026-03-29 06:10:00.123"}[zone]
        page.choose("#range", "custom")
        page.type("#from", printed, Keys.ENTER)
        assert (page.numbers(), page.value("#from")) == ([123, 124], printed)


def test_an_edit_outlasts_paging_the_histogram_the_zone_and_a_filter(page, url):
    page.open(url, order="source")
    page.one("#statement").send_keys("h1 ")
    page.click("#next")
    ActionChains(page.driver).click(page.one(".bar")).perform()
    page.until(lambda: page.texts("figcaption strong") == ["60 events"])
    page.type("#to", "2023-11-14 22:20:30")
    page.choose("#zone", "local")
    assert (page.value("#statement"), page.value("#to")) == ("h1 ", "2023-11-15 03:50:30")
    assert page.one("#edited").is_displayed()
    page.click(".opener")
    page.labelled("Keep only events where level is error", "#rows")
    assert (page.numbers(), page.one("#edited").is_displayed()) == ([9, 21], False)


def test_a_store_in_a_link_is_that_store_or_none(page, own_home, tmp_path):
    for n, name in enumerate(["first", "owners"]):
        logscan.add_store(name, lay_out(tmp_path / name, {"a": jsonl([{"n": n}])}))
    with serving() as url:
        page.open(url, store="Owners")
        page.click("#run")
        assert (page.numbers(), page.value("#store")) == ([1], "owners")
        page.open(url, store="nosuch")
        page.click("#run")
        assert (page.texts("#trouble"), page.reads()) == (
            ["This server has no store nosuch. It has first, owners."],
            [],
        )
        page.choose("#store", "first")
        assert (page.numbers(), page.texts("#trouble")) == ([0], [""])


def test_large_events_come_fewer_at_a_time(page, tmp_path):
    source = lay_out(tmp_path, {"a": jsonl({"n": n, "pad": "x" * 2000} for n in range(60))})
    with serving(source, tuning=Tuning(max_reply_bytes=50_000)) as url:
        page.open(url, order="source")
        page.click("#next")
        assert (page.numbers(), page.texts("#place")) == ([5, 6, 7, 8, 9], ["6 to 10 of 60"])


def test_a_key_is_asked_for(page, logs):
    with serving(logs, key="a key of twenty bytes") as url:
        page.open(url, waits=False, q="n: 7")
        for key in ("wrong", "a key of twenty bytes"):
            page.one("dialog[open] input").send_keys(key, Keys.ENTER)
            page.until(lambda: page.texts("#lock p") != [""])
        page.until(lambda: page.numbers() == [7])


@pytest.mark.parametrize("dialect", ["sls", "splunk"])
def test_oldest_first_merges_the_logs_on_every_page_and_in_a_download(page, tmp_path, dialect):
    logs = {name: jsonl({"time": START + n, "n": n} for n in range(first, 600, 2)) for first, name in enumerate("ba")}
    with serving(lay_out(tmp_path, logs)) as url:
        page.open(url, dialect=dialect)
        page.choose("#order", "oldest")
        assert page.numbers() == list(range(50))
        page.open(url, dialect=dialect, order="oldest", page=10)
        page.click("#next")
        assert page.numbers() == list(range(500, 550))
        page.download("jsonl")
        assert [int(json.loads(line)["n"]) for line in page.downloaded("log.jsonl").splitlines()] == list(range(600))


@pytest.mark.parametrize(
    ("zone", "typed"), [("local", "2023-11-14 22:20:05 UTC"), ("utc", "2023-11-15 3:50:05.000 local")]
)
def test_a_bound_may_name_its_zone_as_the_histogram_does(page, url, zone, typed):
    page.open(url, zone=zone, order="source")
    page.choose("#range", "custom")
    page.type("#from", typed, Keys.ENTER)
    assert page.numbers()[:1] == [5]


def test_the_legend_says_what_it_does_not_count(page, tmp_path):
    events = [{"time": START, "level": "error"}, {"level": "error"}, {"level": "info"}]
    with serving(lay_out(tmp_path, {"a": jsonl(events)})) as url:
        page.open(url)
        assert page.texts("#levels .legend > *") == ["error 1", "not counting 2 events with no time"]


@pytest.mark.parametrize(
    ("dialect", "statement", "first"),
    [
        ("sls", "* | sort n | where n > 4", 5),
        ("sls", "select * from log order by n", 0),
        ("splunk", "* | sort n | eventstats count", 0),
        ("splunk", "* | tail 2", 0),
    ],
)
def test_the_order_menu_gives_way_to_a_statement_s_own_sort(page, url, dialect, statement, first):
    page.open(url, dialect=dialect, q=statement)
    assert (page.numbers()[0], page.text("#order :checked")) == (first, "Statement's order (input: newest first)")
    page.type("#statement", "error", Keys.ENTER)
    assert page.text("#order :checked") == "Newest first"


def test_another_order_counts_again_only_if_it_keeps_other_events(page, url):
    page.open(url, q="* | limit 1")
    assert page.texts("#levels button") == ["info 1"]
    page.choose("#order", "oldest")
    assert (page.numbers(), page.texts("#levels button")) == ([0], ["error 1"])
    page.open(url)
    page.choose("#order", "oldest")
    assert page.reads() == ["search", "rows"]


def test_a_drag_that_a_splunk_search_s_own_range_overrules_says_so(page, url):
    page.open(url, dialect="splunk", q=f"earliest={START} latest={START + 3000} error")
    assert "wins over" not in page.text("#result")
    bars = page.all(".bar")
    ActionChains(page.driver).drag_and_drop(bars[19], bars[10]).perform()
    page.until(lambda: "earliest= or latest= wins over the time range" in " ".join(page.texts("#notes")))
