"""A long listing goes in lanes, and must give what a plain one does."""

import random

import pytest
from helpers import jsonl, seeds
from proxy import Proxy

import logscan
from logscan.common.errors import SourceError
from logscan.common.tuning import Tuning
from logscan.storage import LogObject
from logscan.storage.lanes import Lanes

PAGE = 10


def listed(keys, start_of=None, refuses=lambda after: False):
    """The keys as lanes give them from a store that has them in this order, with its requests and its lanes."""
    requests = []

    def pages_after(after):
        start = next((at for at, key in enumerate(keys) if key > after), len(keys))
        for at in range(start_of(start) if start_of and after else start, len(keys), PAGE):
            requests.append(after)
            if refuses(after):
                raise SourceError("Refused.")
            yield [LogObject(key, key, 1) for key in keys[at : at + PAGE]]

    def folders_in(folder):
        requests.append("")
        rests = (key.removeprefix(folder) for key in keys if key.startswith(folder))
        return list(dict.fromkeys(f"{folder}{rest.partition('/')[0]}/" for rest in rests if "/" in rest))[: 10 * PAGE]

    found = [each.key for each in Lanes(pages_after, folders_in, Tuning(page_keys=PAGE)).objects("logs")]
    return found, len(requests), len(set(requests))


def tree(rng, folder="logs", depth=3):
    keys = [f"{folder}/{number}.gz" for number in range(rng.choice([0, 0, 1, 5, 40, 150]))]
    for name in rng.sample(["a", "a-b", "a.b", "b", "é", "2026", "z z"], rng.randrange(6) if depth else 0):
        keys += tree(rng, f"{folder}/{name}", depth - 1)
    return keys


@pytest.mark.parametrize("seed", seeds(60, quick=10))
def test_any_store_gives_its_own_order_for_few_more_requests(seed):
    rng = random.Random(seed)
    keys = sorted(tree(rng))
    found, requests, _ = listed(keys)
    assert found == keys
    assert requests <= 1.25 * len(keys) / PAGE + 20
    by_folder = sorted(keys, key=lambda key: key.split("/"))
    assert listed(by_folder)[0] == by_folder
    assert listed(keys, start_of=lambda _: 0)[0] == keys
    assert listed(keys, start_of=lambda start: start + rng.randrange(-min(start, 9), 9))[0] == keys
    assert listed(keys, refuses=lambda after: after.endswith("b/"))[0] == keys


def test_dated_folders_are_listed_in_lanes_to_the_end():
    keys = [f"logs/{r}/2026/{m:02}/{d:02}/{n}" for r in "ab" for m in range(12) for d in range(30) for n in range(6)]
    found, requests, lanes = listed(keys)
    assert found == keys
    assert requests < 1.25 * len(keys) / PAGE
    assert lanes > len(keys) / PAGE / 9


@pytest.mark.usefixtures("own_home")
def test_lanes_in_a_bucket(bucket):
    keys = sorted(f"{folder}/{number}" for folder in ["a", "a b", "a+b", "b", "c", "d", "é"] for number in range(3))
    for key in keys:
        bucket.put(key, jsonl([{"key": key}]))
    with Proxy(bucket.endpoint) as proxy:
        result = logscan.query(
            bucket.url, "select key", endpoint_url=proxy.url, tuning=Tuning(page_keys=7, lane_pages=1)
        )
        assert [row["key"] for row in result] == keys
    assert any("start-after" in path for path in proxy.paths)
    assert result.report.requests == len(proxy.paths)
