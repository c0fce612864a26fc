"""A sidecar: the index of some objects. It is an Arrow IPC file for each column, and two tables of contents."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, TypedDict

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from logscan.plan.expressions import DEFAULT_FIELDS, LEVEL_FIELD, Field, FieldName, Form, NamePart
from logscan.scanner import _kernel, strings
from logscan.scanner.event_time import latest_time
from logscan.scanner.request import READING_VERSION
from logscan.scanner.row_blocks import Span
from logscan.scanner.sealed import Count, unsealed
from logscan.storage import LogObject, Unreadable
from logscan.storage.cache import key_of
from logscan.storage.options import ReadOptions

VERSION = 1
MANIFEST, BLOCKS = "manifest", "blocks"
POSITION, TIME, NANOS, VARIANT, TOKENS, FIRST_FIELD = range(6)
"""The numbers of the columns."""

_FIXED_FORMS = (Form.POSITION, Form.TIME, Form.NANOS, Form.VARIANT)
_INTEGERS, _BYTES = (pa.schema([("value", kind)]) for kind in (pa.int64(), pa.large_binary()))
TEXTS = pa.schema([("value", pa.string()), ("code", pa.uint16())])
"""The schema of a column of text.

An Arrow file has one dictionary for all its batches, so each block that gains by one brings its own: its first values
are the distinct ones, and each event has the code of its own. Any other block has no codes.
"""
_ON_THIS_THREAD = pa.ipc.IpcReadOptions(use_threads=False)


class Coverage(NamedTuple):
    """What an index holds: some fields, and perhaps the words of the full text."""

    fields: tuple[str, ...] = ()
    full_text: bool = False

    def with_all_of(self, other: Coverage) -> Coverage:
        fields = {folded(name): name for name in (*self.fields, *other.fields)}
        return Coverage(tuple(fields.values()), self.full_text or other.full_text)

    def without(self, other: Coverage) -> Coverage:
        gone = set(map(folded, other.fields))
        return self._replace(fields=tuple(name for name in self.fields if folded(name) not in gone))

    def includes(self, other: Coverage) -> bool:
        if other.full_text and not self.full_text:
            return False
        return set(map(folded, self.fields)) >= set(map(folded, other.fields))

    def columns(self) -> tuple[tuple[str, Field], ...]:
        """The columns to scan for, each at its number in the sidecar.

        TOKENS has the text to take the tokens from. The columns after the fields give an object's Traits, and the
        fields' elements, which are only summed up.
        """
        named = list(map(_field_named, self.fields))
        named += [Field(0, Form.NUMBER_IF_ANY, (NamePart(name, True),)) for name in DEFAULT_FIELDS]
        named += [Field(0, Form.ELEMENTS, _parts_of(name)) for name in self.fields]
        named += [Field(0, Form.HAS_TEXT_FIELDS)]
        tokens = Form.ALL_WORDS if self.full_text else Form.BLOCK
        fields = [*(Field(0, form) for form in (*_FIXED_FORMS, tokens)), *named]
        return tuple((f"c{number}", field) for number, field in enumerate(fields))


def _field_named(name: str) -> Field:
    if folded(name) == folded(LEVEL_FIELD):
        return Field(0, Form.LEVEL)
    return Field(0, Form.TEXT, _parts_of(name))


def _parts_of(name: str) -> FieldName:
    return tuple(NamePart(part, False) for part in name.split("."))


class Stamps(NamedTuple):
    """What an object's values depend on."""

    version: str
    """The object's own stamp."""
    reading: str
    """A digest of the rules and options by which it is read."""
    timing: str
    """A digest of the options that only its times depend on."""

    @staticmethod
    def of(log_object: LogObject, options: ReadOptions) -> Stamps:
        reading = READING_VERSION, latest_time(log_object), log_object.fields, options.format_key, options.time_format
        timing = key_of(options.time_field, options.tz).hex()
        return Stamps(
            version=log_object.stamp, reading=key_of(reading, *options.shaping(log_object)).hex(), timing=timing
        )

    def fit(self, entry: Entry) -> bool:
        """Whether the entry has the values that a scan would give, times apart."""
        return entry.version == self.version and entry.reading == self.reading


class Traits(NamedTuple):
    """What a scan needs to know of an object, to use its index. Most of it is for Splunk's way of reading."""

    format: str = ""
    """The format of its events, if they all have the same."""
    absent: tuple[str, ...] = ()
    """The default fields that no event has of its own."""
    has_text_fields: bool = True
    everywhere: tuple[str, ...] = ()
    """The names that every event has of its own, spelt so. Their text is then never looked at."""
    knows_arrays: bool = False
    """Whether the summaries cover arrays' elements, and an event whose columns would not give them is a variant."""

    def with_all_of(self, other: Traits) -> Traits:
        return Traits(
            self.format if self.format == other.format else "",
            tuple(name for name in self.absent if name in other.absent),
            self.has_text_fields or other.has_text_fields,
            tuple(name for name in self.everywhere if name in other.everywhere),
            self.knows_arrays and other.knows_arrays,
        )


class Entry(NamedTuple):
    """One object's part of a sidecar."""

    url: str
    version: str
    reading: str
    timing: str
    events: Count
    untimed: Count
    span: Span | None
    first_block: Count
    blocks: Count
    raw_size: int | None = None
    traits: Traits = Traits()


class NumberRange(NamedTuple):
    """The least and greatest number that a field has in one block."""

    least: float
    greatest: float


class Extent(NamedTuple):
    """Where one block's record batch lies in a column's file."""

    start: Count
    end: Count
    checksum: int


class IndexBlock(NamedTuple):
    """What a sidecar knows of one block of events without reading its columns."""

    events: Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
    untimed: int
    span: Span | None
    first_position: int
    has_variants: bool
    spellings: Sequence[str]
    """How the events spelt each field's name."""
    ranges: Sequence[NumberRange | None]
    """Each field's range of numbers, if it has any."""
    extents: Sequence[Extent]
    """Each column's extent."""


class Sieve(NamedTuple):
    """A byte filter for a column of text, and whether what looks like an array passes too."""

    byte_filter: _kernel.ByteFilter
    keeps_arrays: bool


class Sifted(NamedTuple):
    """The events of one block that a sieve let through."""

    rows: pa.Array
    texts: pa.Array


_SIFTED = pa.struct([("row", pa.int64()), ("text", strings.TEXT)])
_NONE_PASS = Sifted(*(pa.nulls(0, each.type) for each in _SIFTED))


class _Manifest(TypedDict):
    fields: list[str]
    full_text: bool
    objects: list[Entry]
    sizes: list[int]


@dataclass(frozen=True, eq=False)
class Sidecar:
    """A sidecar's manifest: what it indexes, and of which objects."""

    name: str
    coverage: Coverage
    entries: Sequence[Entry]
    sizes: Sequence[int]
    """The size of each column's file."""

    @staticmethod
    def read(name: str, manifest: bytes) -> Sidecar:
        content = unsealed(manifest, VERSION, _Manifest)
        coverage = Coverage(tuple(content["fields"]), content["full_text"])
        return Sidecar(name, coverage, content["objects"], content["sizes"])


def folded(name: str) -> bytes:
    """A field's name as it is compared, which ignores the case of ASCII letters only."""
    return name.encode(errors="replace").lower()


def span_of(times: pa.Array) -> Span | None:
    bounds = pc.min_max(times).as_py()
    return None if bounds["min"] is None else Span(bounds["min"], bounds["max"])


def range_of(numbers: pa.Array) -> NumberRange | None:
    bounds = pc.min_max(numbers).as_py()
    return None if bounds["min"] is None else NumberRange(bounds["min"], bounds["max"])


def read_blocks(data: bytes) -> list[IndexBlock]:
    return unsealed(data, VERSION, list[IndexBlock])


def read_column(column: int, block: IndexBlock, data: bytes) -> pa.Array:
    """One block's values, from the bytes of its extent. Text has 32-bit offsets, or is a DictionaryArray."""
    _check(column, block, data)
    # As a stream, since a lone batch would be handed to Arrow's own threads, and waited for.
    values, *codes = pa.ipc.open_stream(_header(column) + data, options=_ON_THIS_THREAD).read_next_batch().columns
    if not codes or codes[0].null_count == len(values):
        return values
    distinct = values.slice(0, len(values) - values.null_count)
    return pa.DictionaryArray.from_arrays(codes[0], distinct, safe=False)


def sift_column(column: int, block: IndexBlock, data: bytes, sieve: Sieve) -> Sifted | None:
    """The same for just the texts that may pass. None if the bytes are for `read_column` to judge."""
    _check(column, block, data)
    found = sieve.byte_filter.stored_texts_passing(data, block.events, sieve.keeps_arrays)
    if found is None:
        return None
    count, capsule = found
    return Sifted(*pa.array(strings.Exported(_SIFTED, capsule)).flatten()) if count else _NONE_PASS


def _check(column: int, block: IndexBlock, data: bytes) -> None:
    if xxhash.xxh3_64_intdigest(data) != block.extents[column].checksum:
        raise Unreadable("it fails its checksum")


def column_file(column: int) -> str:
    return f"{column}.arrow"


def schema_of(column: int) -> pa.Schema:
    if column < VARIANT:
        return _INTEGERS
    return _BYTES if column == TOKENS else TEXTS


@functools.cache
def _header(column: int) -> bytes:
    return bytes(schema_of(column).serialize())
