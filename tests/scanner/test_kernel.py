import json
import random
import re
from decimal import Decimal
from pathlib import Path

import generators
import pyarrow as pa
import pytest
import twin
from helpers import SHARED_LOGS, TESTS, lay_out, needs_shared_logs, rows, seeds, value, written
from hypothesis import given
from hypothesis import strategies as st

from logscan.scanner import _kernel, strings

Form = _kernel.Form
ROOT = TESTS.parent


def scan(windows, names, max_bytes):
    columns = [
        (Form.POSITION, []),
        (Form.LINE, []),
        *((form, name) for name in names for form in (Form.TEXT, Form.NUMBER, Form.ELEMENTS)),
    ]
    kinds = [pa.int64(), strings.TEXT, *[strings.TEXT, strings.NUMBER, strings.TEXT] * len(names)]
    scanner = _kernel.Scanner(columns, [], max_bytes, _kernel.TimeSpec([], False, "", [], None, None))
    scanner.begin(_kernel.BlockSpec(0, "", 0, _kernel.FormatSpec("lines", [], "", "", 0, False), [], True, 0))
    for window in windows:
        scanner.feed(window)
    too_long, *_ = scanner.finish(False)
    batch = pa.record_batch(
        strings.Exported(pa.schema([(str(n), kind) for n, kind in enumerate(kinds)]), scanner.take())
    )
    batch.validate(full=True)
    assert scanner.take_event_count() == batch.num_rows
    return [list(row.values()) for row in batch.to_pylist()], too_long


def expected_scan(data, names, max_bytes):
    events, too_long = twin.events(data, max_bytes)
    expected = []
    for position, event in events:
        row = [position, twin.repaired(getattr(event, "logged", event))]
        for name in names:
            text, elements = twin.field(event, name), twin.elements(event, name)
            joined = "".join("\x1f," + element.replace("\x1f", "\x1f.") for element in elements)
            row += [text, twin.number(text), joined or None]
        expected.append(row)
    return expected, too_long


@pytest.mark.parametrize("seed", seeds(40, quick=15))
def test_kernel_equals_its_twin_on_mangled_logs_cut_anywhere(seed):
    dice = random.Random(seed)
    for _ in range(12):
        data = generators.log(dice, 25)
        data = dice.choice([data, generators.mangled(dice, data), generators.mangled(dice, data)])
        names = [
            [(part, dice.random() < 0.3) for part in dice.choices(generators.KEYS, k=dice.choice([1, 1, 2, 2, 3]))]
            for _ in range(dice.choice([1, 2, 20]))
        ]
        max_bytes = dice.choice([200, 1 << 20])
        assert scan(generators.cut_up(dice, data), names, max_bytes) == expected_scan(data, names, max_bytes)


@pytest.mark.parametrize("seed", seeds(20, quick=3))
def test_kernel_equals_its_twin_on_athenas_names_among_others(seed):
    dice = random.Random(seed)
    keys = ["_", "-", "a_b", "a-b", "A-B", "a_b-c", "a-b_c", "a-b-c", "a-b.a-b", "a\rb"]

    def member(depth):
        return (
            {key: member(depth - 1) for key in dice.sample(keys, 3)} if depth and dice.random() < 0.8 else dice.random()
        )

    data = "".join(json.dumps({key: member(2) for key in dice.sample(keys, 4)}) + "\n" for _ in range(50)).encode()
    rules = dice.choices([(True, False), (False, False), (False, True)], k=30)
    names = [[(part, *rule) for part in dice.choices(keys, k=dice.randint(1, 3))] for rule in rules]
    assert scan([data], names, 1 << 20) == expected_scan(data, names, 1 << 20)


def test_a_line_that_an_old_row_block_stored_with_its_colours_is_searched_without():
    times = _kernel.TimeSpec([], False, "", [], None, None)
    scanner = _kernel.Scanner([(Form.PLAIN_LINE, [])], [[("ERROR disk", False)]], 1000, times)
    scanner.begin(_kernel.BlockSpec(0, "", 0, _kernel.FormatSpec("records", [], "", "", 0, False), [], True, 0))
    scanner.feed(b"fine\n\x1b[31mERROR\x1b[0m disk\nfine\nERROR disk 2\n")
    scanner.finish(False)
    batch = pa.record_batch(strings.Exported(pa.schema([("line", strings.TEXT)]), scanner.take()))
    assert (batch["line"].to_pylist(), scanner.take_event_count()) == (["ERROR disk", "ERROR disk 2"], 4)


@given(st.lists(st.binary(max_size=40) | st.sampled_from([*generators.SPLINTERS, b'{"a":', b'"a"', b"1"]), max_size=20))
def test_kernel_equals_its_twin_on_any_bytes(windows):
    names = [[("a", False)], [("a", True), ("a", False)], [("MESSAGE", False)]]
    assert scan(windows, names, 1000) == expected_scan(b"".join(windows), names, 1000)


@given(
    st.text("0123456789+-.eE x", max_size=35) | st.floats().map(repr) | st.integers().map(str) | st.decimals().map(str)
)
def test_numbers_read_as_python_reads_them(text):
    assert strings.numbers(pa.array([text, None])).to_pylist() == [twin.number(text), None]


@pytest.mark.parametrize("seed", range(10))
def test_valid_json_reads_as_the_standard_library_reads_it(tmp_path, seed):
    dice = random.Random(seed)
    lines = [generators.json_object(dice) for _ in range(200)]
    parsed = [
        json.loads(line, parse_float=Decimal, object_pairs_hook=lambda pairs: dict(pairs[::-1])) for line in lines
    ]
    expected = [{name: item for name, item in event.items() if item is not None} for event in parsed]
    assert rows(lay_out(tmp_path, {"a": "\n".join(lines)}), "select *") == expected


@pytest.mark.parametrize("seed", range(10))
def test_mangled_events_are_always_written_as_valid_json(tmp_path, seed):
    dice = random.Random(seed)
    data = b'{"first":1}\n' + generators.mangled(dice, generators.log(dice, 300))
    lines = written(lay_out(tmp_path, {"a": data}), "select *", "jsonl").decode().split("\n")[:-1]
    assert all(isinstance(json.loads(line, parse_constant=pytest.fail), dict) for line in lines)
    assert len(lines) == len(twin.events(data, 1 << 20)[0])


@needs_shared_logs
def test_every_value_that_json_parsers_must_accept(tmp_path):
    documents = [
        path.read_bytes().replace(b"\n", b" ").strip() for path in sorted(SHARED_LOGS.glob("json-must-accept/*"))
    ]
    source = lay_out(tmp_path, {"a": b"\n".join(b'{"v": %s, "after": 1}' % document for document in documents)})
    assert len(documents) > 90
    for document, field, event in zip(
        documents, rows(source, "select v, after"), rows(source, "select *"), strict=True
    ):
        parsed = json.loads(document, parse_float=Decimal, object_pairs_hook=lambda pairs: dict(pairs[::-1]))
        assert field == {"v": parsed if parsed is None or isinstance(parsed, str) else document.decode(), "after": "1"}
        assert event.get("v") == parsed


def test_json_of_any_depth(tmp_path):
    deep = "[" * 1_000_000 + "]" * 1_000_000
    source = lay_out(tmp_path, {"a": f'{{"deep":{deep},"k":1}}\n' + '{"k":2,"o":' + '{"o":' * 500_000 + "\n"})
    assert value(source, "select sum(k) where json_extract_scalar(deep, '$[0][0]') is null and o.o.o is null") == 3
    assert rows(source, "select *") == [{"deep": deep, "k": 1}, {"k": 2}]


def texts(*values):
    return pa.array(values, strings.TEXT)


def filled(picked, tails=("}", "}"), kind="int64"):
    events = texts('{"a":0}', '{"a":1}', '{"a":2}', '{"a":3}').slice(1, 2)
    heads = texts('{"n":1', '{"n":2')
    return strings.filled_records(heads, texts(*tails), events, pa.array(picked, kind), [], [], False).to_pylist()


def test_records_are_filled_from_the_first_and_last_rows_of_a_slice():
    assert filled([1, 0]) == ['{"n":1,"a":2}', '{"n":2,"a":1}']


@pytest.mark.parametrize("row", [-1, 2, 1 << 40])
def test_a_record_is_not_filled_from_outside_the_events(row):
    with pytest.raises(IndexError, match=f"no event in row {row}"):
        filled([0, row])


@pytest.mark.parametrize(("picked", "kind"), [([], "int64"), ([0], "int64"), ([0, 1, 0], "int64"), ([0, 1], "int32")])
def test_each_record_needs_a_row_number(picked, kind):
    with pytest.raises(ValueError, match="one 64-bit row number"):
        filled(picked, kind=kind)


@pytest.mark.parametrize("count", [0, 1, 3])
@pytest.mark.parametrize(
    "call",
    [
        lambda one, other: filled([0, 1], tails=other.to_pylist()),
        lambda one, other: strings.merged(one, other, True),
        lambda one, other: strings.redacted_events(one, other, ["a"], []),
        lambda one, other: strings.scrubbed(one, other, ["a"], "all", None),
    ],
    ids=["filled_records", "merged", "redacted_events", "scrubbed"],
)
def test_arrays_read_side_by_side_must_be_equally_long(call, count):
    with pytest.raises(ValueError, match=f"differ in length: 2 and {count} rows"):
        call(texts("{}", "{}"), texts(*["{}"] * count))


@pytest.mark.parametrize("record", [None, "", "text", "{}", '{"a":', '{"a":{}'])
def test_what_is_no_record_is_not_redacted_as_one(record):
    with pytest.raises(ValueError, match="a record must be a JSON object"):
        strings.redacted_records(texts(record), ["a"])


def test_empty_delimiters_names_and_needles_are_refused():
    with pytest.raises(ValueError, match="delimiter is empty"):
        strings.delimited(texts("a"), "", '"')
    with pytest.raises(ValueError, match="name has no parts"):
        strings.field_values(texts("{}"), [[]])
    with pytest.raises(ValueError, match="needle is empty"):
        _kernel.ByteFilter([[("", False)]], True)


def test_includes_point_one_way():
    kernel = ROOT / "logscan/scanner/kernel"
    layers = [(), ("formats",), ("scan",), ("functions",), ("python",)]
    includes = [
        (header.relative_to(kernel), Path(included))
        for header in kernel.rglob("*.h")
        for included in re.findall(r'#include "(.*)"', header.read_text())
    ]
    assert includes
    assert [(a, b) for a, b in includes if layers.index(a.parent.parts[:1]) < layers.index(b.parent.parts[:1])] == []


def test_the_fuzzers_call_every_function():
    called = set(re.findall(r"(\w+)\(", (ROOT / "tests/fuzz/fuzz_functions.cpp").read_text()))
    functions = {name for name, member in vars(_kernel).items() if type(member) is type(_kernel.numbers)}
    assert functions - called == {"folder_names", "file_statuses", "read_files", "gunzipped"}  # They parse nothing.
