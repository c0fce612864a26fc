"""An index's columns of text are searched as they are stored. That gives the rows that a scan gives."""

import json
import random

import pyarrow as pa
import pytest
from helpers import jsonl, lay_out, seeds

import logscan
from logscan.scanner import _kernel

pytestmark = pytest.mark.usefixtures("own_home")

WORDS = ["quota", "exceeded", "retry", "shard", "café", "a/b", "token", "upstream", "[x]", "index", "ok"]
TEXTS = {
    "prose": lambda rng: " ".join(rng.choices(WORDS, k=10)),
    "paths": lambda rng: f"/{rng.choice(WORDS)}/{rng.randrange(10**5)}?page={rng.randrange(10)}",
    "noise": lambda rng: rng.randbytes(rng.randrange(60)).hex(),
    "runs": lambda rng: rng.choice(["a", "ab", "abcde", "0123456789" * 2]) * rng.randrange(30) + str(rng.random()),
    "few": lambda rng: rng.choice([*WORDS, "", None]),
    "sparse": lambda rng: rng.choice([None, None, str(rng.random())]),
    "nothing": lambda _: None,
}
ODD_ONES = ["needle", "a needle too", "NEEDLE", ["x", "needle"], ["nee", "dle"], '{"k":"n\\u0065edle"}', "nee", "dle"]
STATEMENTS = [
    "select n, {0} where {0} like '%needle%'",
    "select n, {0} where {0} like '%ex%' and prose like '%quota shard%' and n % 2 = 0",
    "select n where json_extract_scalar({0}, '$.k') = 'needle'",
    "select n, prose where lower({0}) in ('needle', 'café') and __time__ > 1700000100",
    "select n, unindexed where {0} like '%needle%'",
    "{0}:needle | project n",
    "select count(*) where {0} like '%absent%'",
]


@pytest.mark.parametrize("seed", seeds(8, quick=1))
def test_texts_of_any_kind_give_the_rows_of_a_scan(tmp_path, seed):
    rng = random.Random(seed)

    def event(n):
        texts = {name: rng.choice(ODD_ONES) if rng.random() < 0.004 else make(rng) for name, make in TEXTS.items()}
        return {"time": 1_700_000_000 + n, "n": n, "unindexed": n, **texts}

    logs = lay_out(tmp_path / "logs", {f"{k}": jsonl(map(event, range(size))) for k, size in enumerate([1, 90, 4000])})
    logscan.build_index(logs, ["n", *TEXTS])
    for statement in (each.format(name) for each in STATEMENTS for name in TEXTS):
        indexed, scanned = (logscan.query(logs, statement, cache=False, index=on, lines=5000) for on in (True, False))
        assert list(indexed) == list(scanned), statement
        assert indexed.report.mode != "scan"
        assert indexed.report.notes == scanned.report.notes


def stored(texts, compression="lz4"):
    columns = {"value": pa.array(texts, pa.string()), "code": pa.nulls(len(texts), pa.uint16())}
    sink, batch = pa.BufferOutputStream(), pa.record_batch(columns)
    with pa.ipc.new_stream(sink, batch.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_batch(batch)
    return sink.getvalue().to_pybytes()[batch.schema.serialize().size : -8]


def count_passing(batch, events):
    found = _kernel.ByteFilter([[("e", False)]], False).stored_texts_passing(batch, events, False)
    return found and found[0]


@pytest.mark.parametrize("kind", TEXTS)
def test_the_kernel_reads_what_arrow_writes(kind):
    """A batch that it does not understand is read by Arrow, so no query would show that."""
    rng = random.Random(kind)
    texts = [TEXTS[kind](rng) for _ in range(6000)]
    assert count_passing(stored(texts), len(texts)) == sum("e" in (text or "") for text in texts)


def test_other_batches_are_left_to_arrow():
    texts = [json.dumps(word) for word in WORDS]
    batch = stored(texts)
    others = [stored(texts, "zstd"), stored(texts, None), stored(texts[1:]), batch[:100], batch[:-100], b""]
    assert [count_passing(other, len(texts)) for other in others] == [None] * len(others)
