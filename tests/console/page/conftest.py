"""One Chromium and one server for all the page's tests, and an S3 store that can be made to wait or fail."""

import gzip
import threading

import pytest
from browser import MARKUP, START, Browser
from helpers import jsonl, lay_out, serving
from proxy import Proxy

from logscan.common.tuning import Tuning


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.browser)


@pytest.fixture(scope="session")
def logs(isolated, tmp_path_factory):
    events = [
        {"time": START + n, "n": n, "level": "info" if n % 3 else "error", "host": f"h{n % 4}"} for n in range(3600)
    ]
    events[7] |= {"text": MARKUP, MARKUP: "\u202eab", "id": 12345678901234567891, "o": {"id": 98765432109876543219}}
    events[8] |= {"Client": {"Ip": "10.0.0.8"}, "tags": ["red", "blue"], "users": [{"username": "ann"}]}
    events[9] |= {"Client": {"Ip": "10.0.0.9"}, "tags": ["blue"], "users": [{"username": "bo"}, {"username": "ann"}]}
    return lay_out(tmp_path_factory.mktemp("logs"), {"a.gz": gzip.compress(jsonl(events))})


@pytest.fixture(scope="session")
def url(logs):
    with serving(logs) as url:
        yield url


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("downloads"))
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(chromium):
    chromium.look(1360, 860)
    chromium.move_to("Asia/Kolkata")
    yield chromium
    chromium.driver.get("about:blank")
    for path in chromium.downloads.iterdir():
        path.unlink()
    assert chromium.faults() == []


class Store(Proxy):
    """A bucket with two objects of 600 events. A reading of the second can be made to wait, or to fail."""

    def __init__(self, bucket):
        super().__init__(bucket.endpoint, self._fault)
        self.source = bucket.url
        self.is_open = threading.Event()
        self.holds = []
        """For each item, one more request waits until `is_open` is set."""
        self.failure = None
        for name, first in ("a", 0), ("b", 600):
            bucket.put(f"{name}.jsonl", jsonl({"time": START + n, "n": n} for n in range(first, first + 600)))

    def _fault(self, _, path):
        if "b.jsonl" not in path or "list-type" in path:
            return None
        if self.holds and self.holds.pop():
            self.is_open.wait()
        return self.failure

    def serving(self, **options):
        return serving(
            self.source, endpoint_url=self.url, cache=False, tuning=Tuning(first_backoff_seconds=0.001), **options
        )


@pytest.fixture
def store(bucket):
    with Store(bucket) as store:
        yield store
        store.is_open.set()
