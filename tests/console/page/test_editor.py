"""Completion, mistakes and hints."""

from helpers import lay_out, serving
from selenium.webdriver import Keys


def test_completion_and_a_mistake_in_place(page, url):
    page.open(url)
    page.type("#statement", "select up", Keys.TAB, "lev", Keys.TAB)
    page.driver.execute_cdp_cmd("Input.insertText", {"text": "), '😀', nosuch(1)"})
    page.click("#run")
    assert page.value("#statement") == "select upper(level), '😀', nosuch(1)"
    assert (page.texts(".fault")[0], "nosuch" in page.text("#mistake")) == ("nosuch", True)
    assert not page.one("#result").is_displayed()


def test_completing_inside_a_word_replaces_all_of_it(page, url):
    page.open(url)
    page.type("#statement", "select lower(lxyz) as a", Keys.LEFT * 9, "ev", Keys.TAB)
    assert page.value("#statement") == "select lower(level) as a"
    page.one("#statement").send_keys(Keys.LEFT * 9, Keys.BACKSPACE * 2, "upp", Keys.TAB)
    assert page.value("#statement") == "select upper(level) as a"


def test_beside_a_table_the_store_s_fields_go_into_the_statement(page, url):
    page.open(url, q="select count(*) group by")
    page.click("#sample")
    page.until(lambda: page.texts(".known"))
    page.all(".known")[page.texts(".known").index("host")].click()
    assert page.value("#statement") == "select count(*) group by host"


def said(page):
    return " ".join(page.texts("#mistake, #notes, .banner"))


def test_hints_speak_of_the_page_and_in_its_dialect(page, url, tmp_path):
    page.open(url, q="* | timechart count by host")
    assert ("Splunk" in said(page), "--" in said(page)) == (True, False)
    page.open(url, q="* | top hots", dialect="splunk")
    assert "Did you mean host?" in said(page)
    page.open(url, q='select "zzz"')
    assert "Double quotes" in said(page)
    page.open(url, q="* | top zzz", dialect="splunk")
    assert ("zzz" in said(page), "Double quotes" in said(page)) == (True, False)
    with serving(lay_out(tmp_path, {"a": '{"n": 1}\n'})) as untimed:
        page.open(untimed, **{"from": "-1h"})
        assert ("time" in said(page), "--" in said(page)) == (True, False)
