"""The console in Chromium."""

import gzip

import pytest
from browser import Browser
from helpers import jsonl, lay_out, serving
from proxy import Proxy
from selenium.webdriver import ActionChains, Keys

import logscan

pytestmark = pytest.mark.browser
START = 1_700_000_400
MARKUP = '<script>document.title = "run"</script><img src=x onerror="document.title = `run`">'


@pytest.fixture(scope="module")
def logs(isolated, tmp_path_factory):
    events = [
        {"time": START + n, "n": n, "level": "info" if n % 3 else "error", "host": f"h{n % 4}"} for n in range(3600)
    ]
    events[7] |= {"text": MARKUP, MARKUP: "\u202eab", "id": 12345678901234567891, "o": {"id": 98765432109876543219}}
    return lay_out(tmp_path_factory.mktemp("logs"), {"a.gz": gzip.compress(jsonl(events))})


@pytest.fixture(scope="module")
def url(logs):
    with serving(logs) as url:
        yield url


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("downloads"))
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(chromium):
    chromium.look(1360, 860)
    yield chromium
    assert chromium.faults() == []


def numbers(page):
    return [int(text.split()[1].removeprefix("n")) for text in page.texts(".line")]


def test_search_page_and_come_back(page, url):
    page.open(url)
    page.type("#statement", "error | where n < 3000", Keys.ENTER)
    assert (numbers(page)[:2], page.texts("figcaption strong"), set(page.texts("mark"))) == (
        [2997, 2994],
        ["1,000 events"],
        {"error"},
    )
    assert page.texts("#account dt")[:2] == ["Analysis mode", "Scanned data volume"]
    page.click("#next")
    assert numbers(page)[0] == 2847
    page.one("#page").send_keys(Keys.CONTROL + "a" + Keys.NULL, "20", Keys.ENTER)
    page.until(lambda: numbers(page)[-1] == 0)
    assert (page.texts("#pager span"), page.one("#next").is_enabled()) == (["951 to 1,000 of 1,000"], False)
    page.driver.refresh()
    page.until(lambda: numbers(page)[-1:] == [0])
    page.driver.back()
    page.until(lambda: numbers(page)[0] == 2847)


def test_a_click_or_a_drag_on_the_histogram_narrows_the_range(page, url):
    page.open(url, q="error")
    bars = page.all(".bar")
    ActionChains(page.driver).drag_and_drop(bars[19], bars[10]).perform()
    page.until(lambda: page.texts("figcaption strong") == ["200 events"])
    assert (numbers(page)[0], page.one("#from").get_property("value")) == (1197, "2023-11-14 22:30:00")
    ActionChains(page.driver).click(page.one(".bar")).perform()
    page.until(lambda: numbers(page) == [609, 606, 603, 600])


def test_an_event_opens_with_its_markup_as_text_and_its_ids_exact(page, url):
    page.open(url, q="n: 7")
    page.click(".event summary")
    page.one(".document")
    shown = dict(zip(page.texts(".document dt"), page.texts(".document dd"), strict=True))
    assert (shown["text"], shown[MARKUP], shown["id"]) == (MARKUP, "\\u202eab", "12345678901234567891")
    assert shown["o"] == '{\n  "id": 98765432109876543219\n}'
    assert (page.all("main script, main img"), page.driver.title) == ([], "n: 7 · logscan")


def test_a_top_value_adds_a_filter(page, url):
    page.open(url, order="source")
    level = page.all("details.field")[2]
    level.click()
    assert level.text.split()[:4] == ["level", "2", "info", "67%"]
    page.click("details.field[open] button:last-child")
    page.until(lambda: numbers(page)[:3] == [0, 3, 6])


def test_a_text_event_lists_its_level_and_pairs_but_shows_as_it_is(page, tmp_path):
    with serving(lay_out(tmp_path, {"a.log": "WARN slow user=u1\nINFO fine user=u2\n"})) as url:
        page.open(url, order="source")
        page.until(lambda: page.texts(".field summary span") == ["message", "level", "user"])
        page.all("details.field")[1].click()
        page.click("details.field[open] button")
        page.until(lambda: page.texts(".event .line .name") == ["message"])


def test_a_nested_value_adds_a_filter_and_an_edit_outlasts_paging(page, url):
    page.open(url, order="source")
    page.one("#statement").send_keys("unfinished ")
    page.click("#next")
    assert page.one("#statement").get_property("value") == "unfinished "
    page.all("details.field")[page.texts(".field summary span").index("o.id")].click()
    page.click("details.field[open] button")
    page.until(lambda: numbers(page) == [7])


def test_completion_and_a_mistake_in_place(page, url):
    page.open(url)
    page.type("#statement", "select up", Keys.TAB, "lev", Keys.TAB, "), '😀', nosuch(1)", Keys.ENTER)
    assert page.one("#statement").get_property("value") == "select upper(level), '😀', nosuch(1)"
    assert (page.texts(".fault")[0], "nosuch" in page.one("#mistake").text, page.one("#result").is_displayed()) == (
        "nosuch",
        True,
        False,
    )


def test_aggregates_get_a_table_a_chart_and_a_download(page, url):
    page.open(url, q="select level, count(*) as c group by 1 order by 2")
    assert (page.texts("#rows td"), len(page.all(".bars i"))) == (["error", "1200", "info", "2400"], 2)
    page.click('#download [value="csv"]')
    page.until((page.downloads / "log.csv").exists)
    assert (page.downloads / "log.csv").read_text() == "level,c\nerror,1200\ninfo,2400\n"
    page.open(url, q="* | timechart span=10m count by host", dialect="splunk")
    assert (page.texts(".legend span"), len(page.all("circle"))) == (["h0", "h1", "h2", "h3"], 24)


def test_the_estimate_an_incomplete_result_and_forcing_a_scan(page, tmp_path):
    source = lay_out(tmp_path, {"a": jsonl({"n": n} for n in range(999))})
    logscan.build_index(source, "n")
    with serving(source, confirm_over="1kB") as url:
        page.open(url, q="select max(n)")
        assert page.texts("#account dd")[:2] == ["Index", "0 B"]
        lay_out(source, {"b.gz": gzip.compress(b"x" * 999)[:-9]})
        page.click("#scan")
        assert ("This will scan" in page.one(".estimate").text, page.one("#result").is_displayed()) == (True, False)
        page.click(".estimate button")
        assert (page.texts("#account dd")[0], "b.gz" in page.one(".incomplete").text) == ("Scan", True)


def test_reading_to_show_an_index_s_hits_is_confirmed_and_shown(page, tmp_path):
    source = lay_out(tmp_path, {"a": jsonl({"n": n % 2} for n in range(99))})
    logscan.build_index(source, "n")
    with serving(source, confirm_over="500B") as url:
        page.open(url, q="n:1")
        assert "This will scan up to" in page.one(".estimate").text
        page.click(".estimate button")
        assert page.texts("#account dt")[2].lower() == "read to show events"


def test_progress_and_cancel(page, bucket):
    bucket.put("a", jsonl({"n": n} for n in range(99999)))
    with Proxy(bucket.endpoint) as proxy, serving(bucket.url, endpoint_url=proxy.url, cache=False) as url:
        page.open(url, q="select count(*) from log")
        proxy.fault = lambda _, path: None if "list-type" in path else "stall"
        page.one('[data-tab="inspector"]').click()
        page.one("#analyze").click()
        page.until(lambda: "Scanned" in page.one("#running").text)
        page.click("#cancel")
        assert page.texts("#messages") == ["The query was cancelled."]
        page.until(lambda: logscan.cost_report(bucket.url, by="total")[0]["unfinished"])


def test_the_other_tabs(page, url, logs, tmp_path):
    job = {"name": "copy", "source": logs, "script": "error", "destinations": {"default": tmp_path}}
    logscan.Transform(job).run(once=True)
    page.open(url, q="error | stats c = count(*)", tab="inspector")
    page.click("#analyze")
    assert "1,200 events that passed" in page.one(".facts").text
    page.click('[data-tab="jobs"]')
    assert page.texts(".job dd")[:3] == ["3,600", "1,200", "2,400"]
    page.click('[data-tab="cost"]')
    page.driver.switch_to.frame(page.one("iframe"))
    assert page.one(".cards").value_of_css_property("display") == "grid"
    page.driver.switch_to.default_content()


def test_a_key_is_asked_for_and_a_narrow_page_fits(page, logs):
    page.look(360, 740, "dark")
    with serving(logs, key="a key of twenty bytes") as url:
        page.open(url, waits=False, q="n: 7")
        for key in ("wrong", "a key of twenty bytes"):
            page.one("dialog[open] input").send_keys(key, Keys.ENTER)
            page.until(lambda: page.texts("dialog p") != [""])
        page.click(".event summary")
        assert page.driver.execute_script("return document.documentElement.scrollWidth") == 360
