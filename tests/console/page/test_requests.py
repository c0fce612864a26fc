"""Confirming, cancelling and failing: each request on its own."""

import gzip

import pytest
from helpers import jsonl, lay_out, serving
from selenium.webdriver import ActionChains, Keys

import logscan

SCAN = ".estimate .primary"


def confirm(page, within, label, reads):
    """Checks that the page has asked, and has read no more than `reads`, and says yes."""
    assert (page.text(f"{within} .estimate").startswith(f"{label} will read"), page.reads()) == (True, reads)
    page.click(f"{within} {SCAN}")


def test_nothing_over_the_threshold_is_read_unasked(page, logs):
    with serving(logs, confirm_over="100B", cache=False) as url:
        page.open(url, page=10)
        confirm(page, "#search", "The search", reads := [])
        page.click("#next")
        confirm(page, "#search", "This page", reads := [*reads, "search"])
        page.type("#field-filter", "time")
        page.click(".field summary")
        page.click(".more")
        confirm(page, "#values", "Counting the values", reads := [*reads, "rows"])
        page.click("#values .close")
        page.click(".opener")
        page.click(".around")
        confirm(page, "#context", "Finding the surrounding events", reads := [*reads, "values"])
        page.click("#more-after")
        confirm(page, "#context", "Finding the surrounding events", reads := [*reads, "context"])
        page.click("#context .close")
        page.download("jsonl")
        confirm(page, "#tray", "The download", reads := [*reads, "context"])
        page.click(".dismiss")
        page.tab("patterns")
        confirm(page, "#patterns", "Finding the patterns", reads := [*reads, "download"])
        page.tab("inspector")
        page.click("#analyze")
        confirm(page, "#inspector", "Measuring", reads := [*reads, "patterns", "explain"])
        page.tab("live")
        confirm(page, "#live", "Following", [*reads, "explain"])


def test_going_back_and_reloading_ask_again(page, logs):
    with serving(logs, confirm_over="100B", cache=False) as url:
        page.open(url, q="h1")
        page.click(SCAN)
        page.type("#statement", "h2", Keys.ENTER)
        assert not page.one("#result").is_displayed()
        page.click(".estimate button:last-child")
        assert page.texts(".banner div") == ["The search was cancelled."]
        page.driver.back()
        confirm(page, "#search", "The search", ["search"])
        page.driver.refresh()
        confirm(page, "#search", "The search", [])


def test_an_index_an_incomplete_result_and_forcing_a_scan(page, tmp_path):
    source = lay_out(tmp_path, {"a": jsonl({"n": n} for n in range(999))})
    logscan.build_index(source, "n")
    with serving(source, confirm_over="1kB") as url:
        page.open(url, q="select max(n)")
        assert page.texts("#account dd")[:2] == ["Index", "0 B"]
        lay_out(source, {"b.gz": gzip.compress(b"x" * 999)[:-9]})
        page.click("#scan")
        confirm(page, "#search", "The search", ["search"])
        assert (page.text("#account dd"), "b.gz" in page.text(".incomplete")) == ("Scan", True)


def test_reading_to_show_an_index_s_hits_is_confirmed_and_shown(page, tmp_path):
    source = lay_out(tmp_path, {"a": jsonl({"n": n % 2} for n in range(99))})
    logscan.build_index(source, "n")
    with serving(source, confirm_over="500B") as url:
        page.open(url, q="n:1")
        assert "891 B is to show events" in page.text(".estimate")
        page.click(SCAN)
        assert (page.texts("#account dt")[2], page.texts("#account dd")[2]) == ("Read to show events", "891 B")


def start_held(page, store, within="#search"):
    """Confirms a request, which then waits for the store."""
    page.one(f"{within} {SCAN}")
    store.holds.append(True)
    page.click(f"{within} {SCAN}", waits=False)
    page.until(lambda: not store.holds)


def test_a_confirmed_scan_outlasts_a_change_of_tab_and_is_not_run_again(page, store):
    with store.serving(confirm_over="100B") as url:
        page.open(url)
        start_held(page, store)
        page.one("#statement").send_keys("unfinished ")
        for tab in "inspector", "jobs":
            page.tab(tab, waits=False)
        store.is_open.set()
        page.settle()
        page.tab("search")
        assert (page.texts("figcaption strong"), page.reads().count("search")) == (["1,200 events"], 1)


def test_a_cancelled_scan_stays_cancelled_until_it_is_asked_for(page, store):
    with store.serving(confirm_over="100B") as url:
        page.open(url, q="select count(*)")
        start_held(page, store)
        page.until(lambda: "scanned" in page.text("#running"))
        page.labelled("Cancel: The search")
        page.until(lambda: logscan.cost_report(store.source, by="total")[0]["unfinished"])
        store.is_open.set()
        page.tab("jobs")
        page.tab("search")
        assert (page.texts(".banner div"), page.reads()) == (["The search was cancelled."], ["search"])
        page.click(".again")
        confirm(page, "#search", "The search", ["search"])
        assert page.texts("#rows td") == ["1200"]


def test_a_download_outlasts_next_and_a_new_search_and_is_cancelled_alone(page, store):
    with store.serving(confirm_over="100B") as url:
        page.open(url)
        page.click(SCAN)
        for format in "jsonl", "csv":
            page.download(format, waits=False)
            start_held(page, store, "#tray")
        page.click("#next", waits=False)
        assert (page.numbers()[0], page.texts("figcaption strong")) == (1149, ["1,200 events"])
        page.one("#statement").send_keys("other", Keys.ENTER)
        page.one("#search .estimate")
        page.click('[data-part="download-2"] button', waits=False)
        store.is_open.set()
        assert len(page.downloaded("log.jsonl").splitlines()) == 1200
        page.settle()
        saved, cancelled = page.texts("#downloads .banner div")
        assert ("was sent to the browser" in saved, cancelled) == (True, "The download was cancelled.")


def test_each_download_gives_a_file_by_the_mouse_or_the_keyboard(page, url):
    page.open(url, q="select count(*) c")
    for format, text in ("csv", "c\n3600\n"), ("jsonl", '{"c":3600}\n'):
        page.download(format)
        assert page.downloaded(f"log.{format}") == text
    ActionChains(page.driver).send_keys(Keys.ENTER, Keys.TAB * 3, Keys.ENTER).perform()
    assert ("3600" in page.downloaded("log.log"), page.all("#download[open]")) == (True, [])


def test_a_file_with_no_click_of_its_own_waits_for_one(page, store):
    with store.serving(confirm_over="100B") as url:
        page.open(url)
        page.click(SCAN)
        for _ in range(2):
            page.download("csv", waits=False)
            start_held(page, store, "#tray")
        store.is_open.set()
        page.settle()
        first = page.downloaded("log.csv")
        page.type("#statement", "other", Keys.ENTER)
        assert ["is ready" in text for text in page.texts("#downloads .banner div")] == [True]
        page.click(".save")
        assert (page.downloaded("log (1).csv"), page.texts(".save")) == (first, ["Save again"])


def test_a_download_does_not_end_the_search_that_is_counting(page, store):
    with store.serving(confirm_over="100B") as url:
        page.open(url, order="source")
        start_held(page, store)
        page.until(lambda: page.numbers()[:1] == [0])
        page.download("csv", waits=False)
        page.click(f"#tray {SCAN}", waits=False)
        store.is_open.set()
        page.settle()
        assert (page.texts("figcaption strong"), len(page.downloaded("log.csv").splitlines())) == (
            ["1,200 events"],
            1201,
        )


@pytest.mark.parametrize("failure", ["cut", (403, "AccessDenied")])
def test_a_store_that_fails_mid_scan_makes_every_answer_say_so(page, store, failure):
    with store.serving(confirm_over="100B") as url:
        page.open(url)
        store.failure = failure
        page.click(SCAN)
        assert "b.jsonl" in page.text("#search .incomplete")
        assert 600 <= int(page.text("figcaption strong").split()[0].replace(",", "")) < 1200
        page.tab("patterns")
        page.click(f"#patterns {SCAN}")
        assert "b.jsonl" in page.text("#patterns .incomplete")
        page.tab("search")
        page.download("jsonl")
        page.click(f"#tray {SCAN}")
        assert (len(page.downloaded("log-incomplete.jsonl")) > 0, len(page.texts(".incomplete"))) == (True, 2)


def test_a_store_that_cannot_be_listed_leaves_no_old_rows_and_can_be_tried_again(page, store):
    with store.serving() as url:
        page.open(url)
        usual, store.fault = store.fault, lambda *_: (403, "AccessDenied")
        page.type("#statement", "n: 5", Keys.ENTER)
        assert (page.text(".banner.error").startswith("The search failed."), page.numbers()) == (True, [])
        assert not page.one("#histogram").is_displayed()
        store.fault = usual
        page.click(".again")
        assert (page.numbers(), page.texts(".banner")) == ([5], [])


def test_the_figures_say_what_the_caches_hold(page, store):
    with serving(store.source, endpoint_url=store.url, confirm_over="100B") as url:
        page.open(url, q="select max(n)")
        assert "to fetch" in page.text(".estimate")
        page.click(SCAN)
        page.open(url, q="select max(time)")
        assert "That is in 2 objects, already fetched." in page.text(".estimate")


def test_a_scan_that_the_cache_shortened_says_so(page, tmp_path):
    with serving(source := lay_out(tmp_path, {"a": jsonl({"n": n} for n in range(999))})) as url:
        page.open(url, q="select max(n)")
        lay_out(source, {"b": jsonl([{"n": 1}])})
        page.click("#run")
        assert page.texts("#account dd")[1] == "9 B (partly cached)"


def test_the_price_shown_is_of_every_request_that_the_store_saw(page, store, tmp_path):
    prices = b'currency = "USD"\ndate = "2026-01-01"\nmax_cost = 99\n[requests]\nget = 1000\nlist = 1000\n'
    options = {"prices": lay_out(tmp_path, {"each.toml": prices}) / "each.toml", "confirm_over": "100B"}
    with serving(store.source, endpoint_url=store.url, **options) as url:
        page.open(url, q="select max(n)")
        asked = page.text(".estimate")
        page.click(SCAN)
        price = f"${len(store.paths)}.00"
        assert (price in asked, price in page.texts(".account dd")) == (True, True)
        assert logscan.cost_report(store.source, by="total")[0]["cost"] == len(store.paths)
