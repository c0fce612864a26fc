"""The Inspector, Cost and Jobs tabs, and how the page looks when it is narrow or dark."""

import pytest
from helpers import jsonl, lay_out, serving
from proxy import Proxy

import logscan

SET_HIDDEN = """
Object.defineProperty(document, "hidden", {value: arguments[0], configurable: true});
document.dispatchEvent(new Event("visibilitychange"));
"""


def test_the_inspector_measures_what_is_in_the_editor(page, url):
    page.open(url)
    page.one("#statement").send_keys("error | stats c = count(*)")
    page.tab("inspector")
    page.click("#analyze")
    assert "1,200 events that passed" in page.text(".facts")


def test_jobs_refresh_after_being_hidden_and_one_out_of_reach_has_no_figures(page, own_home, bucket, tmp_path):
    source = lay_out(tmp_path, {"a": jsonl([{"n": 1}, {"n": 2}])})
    with Proxy(bucket.endpoint) as proxy, pytest.MonkeyPatch.context() as patch, serving(source) as url:
        patch.setenv("AWS_ENDPOINT_URL", proxy.url)
        job = {"name": "copy", "source": source, "script": "n: 1", "destinations": {"default": f"{bucket.url}/out"}}
        logscan.Transform(job).run(once=True)
        page.open(url, tab="jobs")
        assert page.texts(".job dd")[:3] == ["2", "1", "1"]
        page.run(SET_HIDDEN, True)
        logscan.Transform(job | {"source": lay_out(source, {"b": jsonl([{"n": 3}])})}).run(once=True)
        page.run(SET_HIDDEN, False)
        page.until(lambda: page.texts(".job dd")[:3] == ["3", "1", "2"])
        proxy.fault = lambda *_: (403, "AccessDenied")
        page.until(lambda: page.texts(".job .tag") == ["unknown"])
        assert (page.texts(".job dd"), len(page.texts(".job .error"))) == ([], 1)


def test_at_360_pixels_every_view_fits_and_shows_its_numbers(page, url):
    page.look(360, 740, "dark")
    page.open(url, q="n < 10", column=["host", "text"], order="source")
    page.all(".opener")[7].click()
    assert page.overflowing("body *") == []
    for tab in "patterns", "inspector":
        page.tab(tab)
        if tab == "inspector":
            page.click("#analyze")
        assert (page.one(f"#{tab} td.number:not(:empty)").is_displayed(), page.overflowing("body *")) == (True, [])
    page.tab("cost")
    page.driver.switch_to.frame(page.one("iframe"))
    assert (page.one('[data-label="Scanned"]').is_displayed(), page.overflowing("td")) == (True, [])
    page.driver.switch_to.default_content()


def test_in_the_dark_an_empty_progress_bar_looks_empty(page, store):
    page.look(1360, 860, "dark")
    store.fault = lambda *_: store.is_open.wait() and None
    with store.serving() as url:
        page.open(url, waits=False)
        assert brightness_at_middle(page, page.one("progress")) < 64
        store.is_open.set()


def brightness_at_middle(page, element):
    """The brightest channel of the pixel that is on the screen there, from 0 to 255."""
    script = """
        const [png, done] = arguments;
        createImageBitmap(new Blob([new Uint8Array(png)])).then((image) => {
            const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d");
            canvas.drawImage(image, 0, 0);
            done(Math.max(...canvas.getImageData(image.width / 2, image.height / 2, 1, 1).data.slice(0, 3)));
        });
    """
    return page.driver.execute_async_script(script, list(element.screenshot_as_png))
