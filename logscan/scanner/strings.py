"""The kernel's functions over Arrow arrays of text."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from logscan.plan.expressions import FieldName
from logscan.scanner import _kernel

_Name = FieldName | Sequence[tuple[str, bool]]

TEXT = pa.large_string()
LISTS = pa.large_list(pa.large_list(TEXT))
NUMBER = pa.struct([("d", pa.float64()), ("i", pa.decimal128(38, 0))])


class FieldCount(NamedTuple):
    """A field's name, how many events have it, and some of its values."""

    name: str
    events: int
    samples: list[str]
    arrays: list[str]
    """The names of the arrays that it is inside, outermost first. None, if some event has it outside them."""

    @property
    def steps(self) -> list[str]:
        """The name, cut at each dot that enters an array."""
        cuts = [-1, *map(len, self.arrays), len(self.name)]
        return [self.name[start + 1 : end] for start, end in itertools.pairwise(cuts)]


class CsvKind(enum.IntEnum):
    """What a column holds, for `csv_lines`."""

    NUMBERS = 0
    TEXTS = 1
    EVENTS = 2


@dataclass(frozen=True)
class Exported:
    """An array that the kernel made, with the type that it has, for pyarrow to import without copying."""

    type: pa.DataType | pa.Schema
    capsule: object

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.type.__arrow_c_schema__(), self.capsule


def _mapping(function: Callable[..., object], result: pa.DataType = TEXT) -> Callable[..., pa.Array]:
    return lambda texts, *args: pa.array(Exported(result, function(text_capsule(texts), *args)))


numbers = _mapping(_kernel.numbers, NUMBER)
times = _mapping(_kernel.times, pa.timestamp("us"))
"""times(texts, iso_only) reads each text as a timestamp."""
elements = _mapping(_kernel.elements)
"""elements(texts) gives the ELEMENTS that each text would have if it were an array, and no string."""
field_elements = _mapping(_kernel.field_elements)
"""field_elements(events, name) gives the ELEMENTS of the name in each event."""
json_scalars = _mapping(_kernel.json_scalars)
"""json_scalars(texts, path) gives the string, number or boolean at the path, as text."""
json_values = _mapping(_kernel.json_values)
"""json_values(texts, path) gives whatever is at the path, as compact JSON."""
json_checked = _mapping(_kernel.json_checked)
"""json_checked(texts) keeps the texts that are JSON from end to end, in compact form."""
json_children = _mapping(_kernel.json_children, pa.large_list(TEXT))
"""json_children(texts, path, keys) gives the values of the array or object at the path as JSON, or its keys."""
json_fields = _mapping(_kernel.json_fields)
"""json_fields(texts, path, prefix) makes an event of the object at the path, with every value as text."""
json_quoted = _mapping(_kernel.json_quoted)
json_unescaped = _mapping(_kernel.json_unescaped)
"""json_unescaped(lines) undoes the escapes of a line that is a JSON object, and gives any other as empty text."""
nested_elements = _mapping(_kernel.nested_elements, pa.large_list(TEXT))
"""nested_elements(texts, takes_objects) gives each array's elements as uncast text, and maybe each object's values."""
nested_entries = _mapping(_kernel.nested_entries, LISTS)
"""nested_entries(texts) gives two lists for each object: its keys and their values."""
nested_members = _mapping(_kernel.nested_members, pa.large_list(TEXT))
"""nested_members(texts, names) gives each object's members of those names."""
nested_columns = _mapping(_kernel.nested_columns, LISTS)
"""nested_columns(texts, names) splits each array of objects into lists, as the kernel's ElementSplitter describes."""
edited = _mapping(_kernel.edited)
"""edited(events, renames, dropped, as_text) renames each event's fields, and drops the nested ones named."""
delimited = _mapping(_kernel.delimited, pa.large_list(TEXT))
"""delimited(texts, delimiter, quote) splits each text into its cells."""
path_values = _mapping(_kernel.path_values, pa.large_list(TEXT))
"""path_values(texts, path, spreads) gives the values at a path such as `a{}.b`.

With `spreads`, an array at the path's end is so many values.
"""
levels = _mapping(_kernel.levels)
"""levels(events) gives the level that each event's fields alone show."""
counted_values = _mapping(_kernel.counted_values, pa.large_list(TEXT))
"""counted_values(events, name) gives the distinct values that a summary counts under the name, in each event."""
flattened = _mapping(_kernel.flattened)
"""flattened(texts, mode) gives an object of each text's leaves, as the kernel's leaves.h describes."""
transactions = _mapping(_kernel.transactions, pa.int64())
"""transactions(events, max_span, max_pause, max_events, has_starts, has_ends) groups events for transactions.h.

It gives twice a number for each event's group, below the count of events, plus 1 if the group is closed.
"""
masked_keys = _mapping(_kernel.masked_keys)
"""masked_keys(texts, keys, mask) puts the mask in place of those keys' values."""
redacted = _mapping(_kernel.redacted)
"""redacted(texts, keys) masks those keys' values, and any distinctive copy of one."""
holds_key = _mapping(_kernel.holds_key)
"""holds_key(texts, key) is NULL unless the key has a value somewhere in the text."""
text_fields = _mapping(_kernel.text_fields)
"""text_fields(lines) gives an object of each line's level and pairs, or NULL if it has none."""
templates = _mapping(_kernel.templates)
percent_decoded = _mapping(_kernel.percent_decoded)
repaired = _mapping(_kernel.repaired)
"""repaired(values) makes valid UTF-8 of binary values."""
address_bits = _mapping(_kernel.address_bits)
addresses_within = _mapping(_kernel.addresses_within)
address_text = _mapping(_kernel.address_text)
sha512 = _mapping(_kernel.sha512)
xxhash64 = _mapping(_kernel.xxhash64)
"""sha512(values) and xxhash64(values) give the digests of binary values, in hexadecimal."""


def field_values(events: pa.Array, names: Sequence[_Name], as_members: bool = False) -> list[pa.Array]:
    """A column for each name, with that field's value in each event."""
    columns = pa.struct([(str(index), TEXT) for index in range(len(names))])
    return list(_mapping(_kernel.field_values, columns)(events, names, as_members).flatten())


def field_counts(events: pa.Array) -> list[tuple[str, int]]:
    """The events' top-level names in order of appearance, each with its number of values."""
    return _kernel.field_counts(text_capsule(events))


def event_columns(events: pa.Array, most_cells: int) -> tuple[int, dict[str, pa.Array]]:
    """How many of the events fill about so many cells, and a column of ordinary strings for each name in those."""
    names, capsule = _kernel.event_columns(text_capsule(events), most_cells)
    table = pa.array(Exported(pa.struct([pa.field("", pa.string())] * len(names)), capsule))
    return len(table), dict(zip(names, table.flatten(), strict=True))


def csv_lines(columns: Sequence[pa.Array], kinds: Sequence[CsvKind], names: Sequence[pa.Array]) -> pa.Array:
    """A line of CSV for each row. A column of events has a cell for each of its `names`."""
    lines = _kernel.csv_lines(list(map(text_capsule, columns)), list(map(int, kinds)), list(map(text_capsule, names)))
    return pa.array(Exported(TEXT, lines))


def tally(texts: Sequence[pa.Array], times: Sequence[pa.Array], edges: Sequence[tuple[int, int]]) -> list[pa.Array]:
    """The numbers of the rows that stand for all, and how many each stands for, as the kernel's patterns.h describes.

    `texts` are the messages, outlines and levels, and `times` the seconds and nanoseconds.
    """
    messages, outlines, levels = map(text_capsule, texts)
    seconds, nanos = map(integer_capsule, times)
    columns = pa.struct([("row", pa.int64()), ("count", pa.int64())])
    return list(pa.array(Exported(columns, _kernel.tally(messages, outlines, levels, seconds, nanos, edges))).flatten())


def each_element(joined: pa.Array) -> pa.Array:
    """All the values in a column of ELEMENTS, and some empty texts."""
    return pc.replace_substring(pc.split_pattern(joined.drop_null(), "\x1f,").flatten(), "\x1f.", "\x1f")


def variant_values(variants: pa.Array, name: FieldName, as_elements: bool = False) -> tuple[pa.Array, set[str]]:
    """A field's values in an index's column of unusually spelt events, and the spellings met."""
    values, spellings = _kernel.variant_values(text_capsule(variants), name, as_elements)
    return pa.array(Exported(TEXT, values)), spellings


def searched(texts: pa.Array | pa.ChunkedArray, search: _kernel.Search) -> pa.Array:
    return _mapping(search.test, pa.int64())(texts)


def rows_passing(byte_filter: _kernel.ByteFilter, texts: pa.Array) -> pa.Array:
    rows = byte_filter.rows_passing(texts.__arrow_c_array__()[1], texts.type == TEXT)
    return pa.array(Exported(pa.int64(), rows))


def token_filter(for_tokens: Sequence[pa.Array], for_words: Sequence[pa.Array]) -> bytes:
    """A Bloom filter, for `_kernel.may_hold_tokens` and `_kernel.may_hold_words`."""
    size = sum(texts.nbytes for texts in (*for_tokens, *for_words))
    return _kernel.token_filter(list(map(text_capsule, for_tokens)), list(map(text_capsule, for_words)), size)


def joined_bytes(texts: pa.Array) -> memoryview:
    """The strings end to end, with no copy."""
    _, offsets, data = texts.buffers()
    bounds = memoryview(offsets).cast("B").cast("q")
    return memoryview(data).cast("B")[bounds[texts.offset] : bounds[texts.offset + len(texts)]]


def json_members(events: pa.Array, prefix: str, omitted: Sequence[str]) -> pa.Array:
    """Each event's fields as `,"name":value` pairs, with their JSON types."""
    return _mapping(_kernel.json_members)(events, prefix, [(name, None) for name in omitted])


def filled_records(
    heads: pa.Array,
    tails: pa.Array,
    events: pa.Array,
    rows: pa.Array,
    dropped: Sequence[str],
    hidden: Sequence[str],
    is_copy: bool,
) -> pa.Array:
    """Puts the members of each row's event between a head and a tail. In `message`, the hidden keys are masked.

    A copy keeps its NULLs, and its exact text if that is broken JSON.
    """
    arguments = text_capsule(tails), text_capsule(events), rows.to_numpy().tobytes(), dropped, hidden, is_copy
    return _mapping(_kernel.filled_records)(heads, *arguments)


def record_members(records: pa.Array, omitted: Sequence[str], keeps_nulls: bool) -> pa.Array:
    """Each record's fields as `,"name":value` pairs. The text of one that is broken JSON follows, as `__line__`."""
    return _mapping(_kernel.record_members)(records, [(name, None) for name in omitted], keeps_nulls)


def redacted_events(
    events: pa.Array, lines: pa.Array, keys: Sequence[str], copies: Sequence[tuple[str, str]]
) -> list[pa.Array]:
    """The events and their lines, redacted; and for each a `1` or `0` for each key, as it had a value or not."""
    columns = pa.struct([(name, TEXT) for name in ("event", "line", "found")])
    return list(_mapping(_kernel.redacted_events, columns)(events, text_capsule(lines), keys, copies).flatten())


def redacted_records(records: pa.Array, keys: Sequence[str]) -> list[pa.Array]:
    """The records with their fields redacted, and which keys were found in each."""
    columns = pa.struct([(name, TEXT) for name in ("record", "found")])
    return list(_mapping(_kernel.redacted_records, columns)(records, keys).flatten())


def scrubbed(
    texts: pa.Array, holders: pa.Array, keys: Sequence[str], extent: str, fields: Sequence[str] | None
) -> pa.Array:
    """Masks the keys' values, and the values that each holder has: under those keys, or with no keys in its array.

    `extent` is `all` of these, the `distinctive` ones, or the `whole` text if there is any. `held` is as `distinctive`,
    but leaves a text alone if its holder has none of the keys. With `fields`, each text is an event, of which only the
    fields with those names are changed.
    """
    return _mapping(_kernel.scrubbed)(texts, text_capsule(holders), keys, extent, fields)


def merged(events: pa.Array, additions: pa.Array, additions_win: bool) -> pa.Array:
    return _mapping(_kernel.merged)(events, text_capsule(additions), additions_win)


def census(events: pa.Array, depth: int, samples: int = 0) -> list[FieldCount]:
    """The events' field names in order of appearance, entering objects and arrays down to `depth` levels."""
    return [FieldCount(*row) for row in _kernel.census(text_capsule(events), depth, samples)]


def text_capsule(texts: pa.Array | pa.ChunkedArray) -> object:
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.chunk(0) if texts.num_chunks == 1 else texts.combine_chunks()
    if texts.type not in (TEXT, pa.large_binary()):
        texts = texts.cast(pa.large_binary() if texts.type == pa.binary() else TEXT)
    return texts.__arrow_c_array__()[1]


def integer_capsule(values: pa.Array) -> object:
    return (values if values.type == pa.int64() else values.cast(pa.int64())).__arrow_c_array__()[1]
