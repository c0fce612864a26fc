"""Surrounding events, patterns and following."""

import pytest
from browser import START
from helpers import jsonl, lay_out, serving
from selenium.webdriver import Keys


def test_the_surroundings_of_a_hit_grow_and_have_a_link(page, url):
    page.open(url, q="n: 30")
    page.click(".opener")
    page.click(".around")
    assert (page.numbers("#context"), page.numbers("#context [aria-current]")) == (list(range(10, 51)), [30])
    page.click("#more-before")
    page.click("#more-after")
    assert (page.numbers("#context"), page.text(".edge")) == (list(range(81)), "The start of the log.")
    page.driver.refresh()
    page.until(lambda: page.numbers("#context [aria-current]") == [30])
    page.driver.switch_to.active_element.send_keys(Keys.ESCAPE)
    page.until(lambda: "around" not in page.driver.current_url)
    assert page.all("dialog[open]") == []


@pytest.mark.parametrize("dialect", ["sls", "splunk"])
def test_patterns_show_what_is_new_and_lead_to_their_events(page, tmp_path, dialect):
    usual = [{"time": START + 60 * n, "n": n, "level": "info", "msg": f"served in {n} ms"} for n in range(120)]
    new = [{"time": START + 4000 + n, "n": n, "level": "error", "msg": f"can't lock <b> {n}"} for n in range(3)]
    with serving(lay_out(tmp_path, {"a": jsonl(usual + new)})) as url:
        page.open(url, tab="patterns", dialect=dialect, **{"from": START + 3600, "to": START + 7200})
        assert page.texts(".template") == ["served in <*>", "can't lock <b> <*>"]
        page.choose("#compare", "1h")
        assert page.texts("#patterns tbody td")[:5] == ["3", "0", "new", "4.8%", "error"]
        page.click("#patterns .keep")
        assert page.numbers() == [2, 1, 0]
        page.driver.back()
        page.until(lambda: len(page.texts(".template")) == 2)
        page.click("#patterns .drop")
        assert page.texts(".template") == ["served in <*>"]


def append(path, numbers):
    with path.open("ab") as log:
        log.write(jsonl({"n": n, "level": "error" if n % 2 else "info"} for n in numbers))


def test_following_pauses_stays_bounded_and_stops(page, tmp_path):
    append(log := tmp_path / "a.jsonl", range(4))
    with serving(tmp_path) as url:
        page.open(url, tab="live", q="error")
        page.until(lambda: page.numbers("#live") == [3, 1])
        append(log, range(4, 6))
        page.until(lambda: page.numbers("#live") == [5, 3, 1])
        page.click("#live .opener")
        append(log, range(6, 10))
        page.until(lambda: page.text("#live .used").startswith("Paused, with 2 new"))
        assert page.numbers("#live") == [5, 3, 1]
        page.click("#pause")
        assert (page.numbers("#live"), len(page.all("#live .document"))) == ([9, 7, 5, 3, 1], 1)
        page.tab("search")
        append(log, range(10, 1400))
        page.tab("live")
        page.until(lambda: page.numbers("#live") == list(range(1399, 399, -2)))
        page.click("#stop")
        assert page.text("#live .used").startswith("Stopped. 700 events, of which the last 500 are kept.")
        page.tab("search")
        page.tab("live")
        assert page.reads().count("follow") == 1


def test_an_aggregate_cannot_be_followed(page, url):
    page.open(url, tab="live", q="select count(*)")
    assert "follow" in " ".join(page.texts("#mistake, #live .banner")).lower()
    assert page.text("#stop") == "Start"


def test_following_says_that_it_passes_the_end_of_the_range(page, url):
    page.open(url, tab="live", q="n: 30", **{"from": START, "to": START + 10})
    page.until(lambda: page.numbers("#live") == [30])
    assert "later than the time range" in page.text("#live .remarks")


def test_patterns_under_a_limit_are_of_the_events_that_the_search_shows(page, tmp_path):
    events = [{"time": START + n, "n": n, "msg": "started" if n < 5 else "stopped"} for n in range(10)]
    with serving(lay_out(tmp_path, {"a": jsonl(events)})) as url:
        page.open(url, tab="patterns", q="* | limit 2")
        assert page.texts(".template") == ["stopped"]
        page.click("#patterns .keep")
        assert page.numbers() == [9, 8]
        page.open(url, tab="patterns", q="select count(*)")
        assert (page.all("#patterns .keep"), "To filter" in page.text("#patterns .notes")) == ([], True)
