"""Tables and their charts."""

import pytest
from browser import START
from helpers import jsonl, lay_out, serving


@pytest.mark.parametrize(
    "columns", ["level, count(*) as c", "count(*) as c, level", "level, from_unixtime(max(__time__)), count(*) as c"]
)
def test_counts_get_bars_on_either_side_of_their_key(page, url, columns):
    page.open(url, q=f"select {columns} group by level order by c")
    assert (page.texts(".bars > span"), page.texts(".bars div")) == (["error", "info"], ["1,200", "2,400"])


def test_one_row_gets_figures_and_a_download(page, url):
    page.open(url, q="select count(*) as c, max(n) as m")
    assert page.texts(".figures dd") == ["3600", "3599"]
    page.choose("#download", "csv")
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
