"""Tables and their charts."""

import pytest
from browser import START
from helpers import jsonl, lay_out, serving
from selenium.webdriver import Keys

from logscan.common.tuning import Tuning


@pytest.mark.parametrize(
    "columns", ["level, count(*) as c", "count(*) as c, level", "level, from_unixtime(max(__time__)), count(*) as c"]
)
def test_counts_get_bars_on_either_side_of_their_key(page, url, columns):
    page.open(url, q=f"select {columns} group by level order by c")
    assert (page.texts(".bars > span"), page.texts(".bars div")) == (["error", "info"], ["1,200", "2,400"])


def test_one_row_gets_figures_and_a_download(page, url):
    page.open(url, q="select count(*) as c, max(n) as m")
    assert page.texts(".figures dd") == ["3600", "3599"]
    page.download("csv")
    assert page.downloaded("log.csv") == "c,m\n3600,3599\n"


def test_a_time_chart_keeps_its_largest_series_in_order_and_breaks_at_empty_buckets(page, tmp_path):
    minutes = (0, 1, 2, 5, 6)
    events = [
        {"time": START + 60 * m, "host": f"h{h:02}"} for m in minutes for h in range(12) for _ in range(h // 2 + 1)
    ]
    with serving(lay_out(tmp_path, {"a": jsonl(events)})) as url:
        for statement in (
            "select date_trunc('minute', __time__) as t, host, count(*) group by 1, 2 order by 2",
            "select count(*), host, date_trunc('minute', __time__) as t group by 2, 3 order by 2 desc",
        ):
            page.open(url, q=statement)
            assert page.texts("#chart .legend span") == ["h10", "h11", "h08", "h09", "h06", "h07", "h04", "h05"]
            assert [len(line.get_attribute("points").split()) for line in page.all("g.s0 polyline")] == [3, 2]
            assert "8 largest of 12" in page.text("#chart small")


@pytest.mark.parametrize(
    ("dialect", "statement", "heading", "first"),
    [
        ("sls", "select date_trunc('minute', __time__) as t, count(*)", "t (local)", "2023-11-15 03:50:00"),
        ("splunk", "* | timechart span=10m count by host", "_time (local)", "2023-11-15 03:50:00"),
        (
            "sls",
            "select date_format(__time__, '%Y-%m-%d %H:%i:00') as t, count(*)",
            "t (as written)",
            "2023-11-14 22:20:00",
        ),
    ],
)
def test_a_table_and_its_chart_agree_on_the_zone(page, url, dialect, statement, heading, first):
    page.open(url, q=statement + " group by 1 order by 1" * (dialect == "sls"), dialect=dialect, zone="local")
    assert (page.text("#rows th"), page.text("#rows td")) == (heading, first)
    assert page.text("circle title").startswith(first)


def test_a_time_chart_has_thousands_of_rows_and_round_times(page, url):
    page.open(url, q="select from_unixtime(__time__) as t, count(*) where n >= 7 group by 1", zone="local")
    assert (len(page.all("#chart circle")), page.all("#chart .banner")) == (3593, [])
    assert page.texts('#chart text[text-anchor="middle"]') == ["04:00", "04:10", "04:20", "04:30", "04:40"]
    page.one("#page").send_keys(Keys.CONTROL + "a" + Keys.NULL, "72", Keys.ENTER)
    page.until(lambda: page.texts("#place") == ["3,551 to 3,593 of 3,593"])
    assert page.reads() == ["search"]


def test_a_longer_table_is_paged_and_its_chart_says_what_it_has(page, tmp_path):
    with serving(lay_out(tmp_path, {"a": jsonl({"time": START + n, "n": n} for n in range(10_020))})) as url:
        page.open(url, q="select from_unixtime(__time__) as t, n + 0 as a, n + 1 as b", page=200)
        assert (page.texts("#rows td")[1], len(page.all("#chart polyline"))) == ("9950", 2)
        assert "only rows 1 to 10,000" in page.text("#chart .banner")
        page.click("#next")
        assert (page.texts("#rows td")[1], page.text("#place")) == ("10000", "10,001 to 10,020 of 10,020")
        page.click("#previous")
        assert (page.texts("#rows td")[1], page.reads()) == ("9950", ["search", "rows"])


def test_a_table_of_large_rows_is_still_one_pass(page, tmp_path):
    source = lay_out(tmp_path, {"a": jsonl({"n": n, "pad": "x" * 100} for n in range(1200))})
    with serving(source, tuning=Tuning(max_reply_bytes=100_000)) as url:
        page.open(url, q="select n, pad", page=10)
        assert (page.text("#rows td"), page.text("#place"), page.reads()) == ("450", "451 to 500", ["search"])
        page.click("#next")
        assert (page.text("#rows td"), page.reads()) == ("500", ["search", "rows"])
        page.open(url, q="select n, pad", page=24)
        assert (page.text("#rows td"), page.text("#place")) == ("1150", "1,151 to 1,200 of 1,200")
    with serving(source, tuning=Tuning(max_reply_bytes=10_000)) as url:
        page.open(url, q="select n, pad")
        assert page.texts("#rows td")[::2] == ["0", "1", "2", "3", "4"]


def test_a_chart_by_level_has_the_levels_colours_and_says_what_it_leaves_out(page, url):
    page.open(url)
    red = page.one(".piece.error").value_of_css_property("fill")
    page.open(url, q="select if(n > 0, __time__ - __time__ % 600) t, level, count(*) group by 1, 2")
    assert page.one("#chart .error polyline").value_of_css_property("stroke") == red
    assert page.text("#chart > small").endswith("It leaves out 1 row with no time.")
