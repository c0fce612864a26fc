"""An opened event, the list of fields, filters and columns."""

import pytest
from browser import MARKUP, START
from helpers import jsonl, lay_out, serving
from selenium.webdriver import Keys


def open_field(page, name):
    page.type("#field-filter", name)
    page.click(".field summary")


def test_an_event_opens_with_its_markup_as_text_and_its_ids_exact(page, url):
    page.open(url, q="n: 7", column=MARKUP)
    page.click(".event")
    shown = dict(zip(page.texts(".document dt"), page.texts(".document .value"), strict=True))
    assert (shown["text"], shown[MARKUP]) == (MARKUP, "\\u202eab")
    assert (shown["id"], shown["o.id"]) == ("12345678901234567891", "98765432109876543219")
    page.click(".as-json")
    assert '"o": {\n    "id": 98765432109876543219\n  }' in page.text("pre.document")
    assert (page.all("main script, main img"), page.driver.title) == ([], "n: 7 · logscan")


@pytest.mark.parametrize(
    ("label", "left"),
    [
        ("Keep only events where Client.Ip is 10.0.0.8", [8]),
        ("Leave out events where Client.Ip is 10.0.0.8", [9, 10]),
        ("Keep only events where users.username is ann", [8, 9]),
        ("Leave out events where tags is red", [9, 10]),
    ],
)
def test_nested_fields_and_elements_have_filters(page, url, label, left):
    page.open(url, q="* | where n between 8 and 10", order="source")
    page.click(".opener")
    assert {"tags[1]", "users[0].username"} < set(page.texts(".document dt"))
    page.labelled(label, "#rows")
    assert page.numbers() == left


def test_a_filter_in_splunk_s_dialect(page, url):
    page.open(url, q="n>=8 n<=10", order="source", dialect="splunk")
    page.click(".opener")
    page.labelled("Leave out events where Client.Ip is 10.0.0.8", "#rows")
    assert page.numbers() == [9, 10]


def test_a_filter_applies_to_every_output(page, url):
    script = ".let few = * | where n < 6; .let low = $few | where n < 3; .let high = $few | where n >= 3; $low; $high;"
    page.open(url, q=script, order="source")
    assert sorted(page.numbers()) == [0, 1, 2, 3, 4, 5]
    page.all(".opener")[page.numbers().index(0)].click()
    page.labelled("Leave out events where level is error", "#rows")
    assert sorted(page.numbers()) == [1, 2, 4, 5]


def test_fields_are_counted_over_the_whole_result_and_more_values_can_be_seen(page, tmp_path):
    hosts = ["db-1"] * 3000 + ["web-1", "web-2"] * 260
    events = [{"time": START + n, "n": n, "host": host, "user": f"u{n % 510}"} for n, host in enumerate(hosts)]
    with serving(lay_out(tmp_path, {"a": jsonl(events)})) as url:
        page.open(url)
        open_field(page, "host")
        assert (page.texts(".values code"), page.texts(".values .count")) == (
            ["db-1", "web-1", "web-2"],
            ["3,000", "260", "260"],
        )
        open_field(page, "user")
        page.click(".more")
        assert page.text("#values .pager span").startswith("1 to 500 of 510 values")
        page.click("#values .pager button:last-child")
        assert page.texts("#values .count") == ["6"] * 10
        page.click("#values .keep")
        assert (page.texts("figcaption strong"), page.all("dialog[open]")) == (["6 events"], [])


def test_a_text_event_lists_its_level_and_pairs_but_shows_as_it_is(page, tmp_path):
    with serving(lay_out(tmp_path, {"a.log": "WARN slow user=u1\nINFO fine user=u2\n"})) as url:
        page.open(url, order="source")
        assert {"message", "level", "user"} <= set(page.texts(".field summary span"))
        open_field(page, "user")
        page.labelled("Keep only events where user is u1", "aside")
        assert (page.texts(".line"), page.texts(".level")) == (["WARN slow user=u1 "], ["warn"])


def test_chosen_fields_are_columns_that_a_link_keeps(page, url):
    page.open(url, q="* | where n between 8 and 10", order="source")
    page.labelled("Show host as a column", "aside")
    page.click(".opener")
    page.labelled("Show users.username as a column", "#rows")
    assert (page.reads(), len(page.all(".document"))) == (["search"], 1)
    page.driver.refresh()
    page.until(lambda: page.texts(".chosen") == ["h0", "ann", "h1", "bo, ann", "h2", "–"])
    page.labelled("Remove the column host")
    assert page.texts(".chosen") == ["ann", "bo, ann", "–"]


def test_long_names_are_shown_whole(page, tmp_path):
    names = [f"kubernetes_pod_annotations_checksum_of_the_configuration_{end}" for end in ("alpha", "beta")]
    with serving(lay_out(tmp_path, {"a": jsonl([dict.fromkeys(names, 1)])})) as url:
        page.open(url)
        page.one("#statement").send_keys("kub")
        for selector in ".field summary span", "#completions code":
            assert sorted(page.texts(selector)) == names
            for each in page.all(selector):
                assert each.get_property("scrollWidth") <= each.get_property("clientWidth") < 480


def test_events_open_from_the_keyboard(page, url):
    page.open(url, order="source")
    page.one(".opener").send_keys(Keys.DOWN, Keys.DOWN, Keys.ENTER)
    assert page.texts(".document .value")[1] == "2"
    page.driver.switch_to.active_element.send_keys(Keys.ENTER, "/")
    assert (page.all(".document"), page.driver.switch_to.active_element) == ([], page.one("#statement"))


def test_names_and_values_that_differ_only_in_space_can_be_told_apart(page, tmp_path):
    with serving(lay_out(tmp_path, {"a": jsonl({"": 1, "v": v} for v in ["y", "y ", " ", ""])})) as url:
        page.open(url)
        assert page.texts(".field summary span") == ['""', "v"]
        assert sorted(page.texts(".values code")) == ['" "', '"y "', "(empty)", "1", "y"]


def test_a_column_that_a_statement_made_is_not_listed_as_the_store_s(page, url):
    page.open(url, q="n: 1 | extend made = 1")
    assert "made" in page.texts(".field summary span")
    page.type("#statement", "select count(*)", Keys.ENTER)
    assert sorted(page.texts(".known")) == ["host", "level", "n", "time"]


def test_splunk_s_dialect_offers_no_filter_on_a_field_that_it_cannot_name(page, tmp_path):
    event = {"": "a", "o": {"": "b"}, "list": [{"": "c"}], "`m`": "d", "n": 1}
    with serving(lay_out(tmp_path, {"a": jsonl([event])})) as url:
        page.open(url, dialect="splunk")
        page.click(".opener")
        offered = {button.get_attribute("aria-label").split()[4] for button in page.all(".keep")}
        assert offered - {"_raw"} == {"n"}


def test_a_filter_that_was_deleted_in_the_editor_can_be_added_again(page, url):
    page.open(url, q="* | where \"host\" = 'h3'")
    page.type("#statement", "*")
    page.click(".opener")
    page.labelled("Keep only events where host is h3", "#rows")
    assert (page.value("#statement"), page.one("#edited").is_displayed()) == ("* | where \"host\" = 'h3'", False)


def test_a_summary_starts_with_the_message_and_does_not_repeat_the_time(page, tmp_path):
    event = {"time": 1_700_000_400_123, "user": {"id": 1}, "action": "login", "msg": "refused"}
    with serving(lay_out(tmp_path, {"a": jsonl([event])})) as url:
        page.open(url)
        assert page.texts("#rows .name") == ["msg", "action", "user"]


def test_a_summary_does_not_repeat_the_pairs_in_its_message(page, tmp_path):
    event = {"message": 'msg="all done" rows=3', "msg": "all done", "rows": "3", "stream": "stdout"}
    with serving(lay_out(tmp_path, {"a": jsonl([event])})) as url:
        page.open(url)
        assert page.texts("#rows .name") == ["stream"]
