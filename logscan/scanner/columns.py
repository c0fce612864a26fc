"""Sets the kernel up for the columns that a scan asks for."""

from __future__ import annotations

from collections.abc import Callable

import pyarrow as pa

from logscan.common.tuning import USUAL
from logscan.plan.athena_names import aliases_of
from logscan.plan.expressions import Field, Form
from logscan.scanner import _kernel, strings
from logscan.scanner.event_time import RULES, time_spec
from logscan.scanner.formats import Format
from logscan.scanner.request import ScanRequest
from logscan.scanner.searches import matcher
from logscan.scanner.term_sets import term_set

_KERNEL_FORMS = {
    Form.TEXT: (_kernel.Form.TEXT, strings.TEXT),
    Form.NUMBER: (_kernel.Form.NUMBER, strings.NUMBER),
    Form.NUMBER_IF_ANY: (_kernel.Form.NUMBER, strings.NUMBER),
    Form.MEMBER: (_kernel.Form.MEMBER, strings.TEXT),
    Form.ELEMENTS: (_kernel.Form.ELEMENTS, strings.TEXT),
    Form.UNNESTED: (_kernel.Form.UNNESTED, strings.LISTS),
    Form.WORDS: (_kernel.Form.WORDS, strings.TEXT),
    Form.IN_WORDS: (_kernel.Form.IN_WORDS, pa.int64()),
    Form.IN_LINE: (_kernel.Form.IN_LINE, pa.int64()),
    Form.TERMS: (_kernel.Form.TERMS, strings.TEXT),
    Form.TIME: (_kernel.Form.TIME, pa.int64()),
    Form.NANOS: (_kernel.Form.NANOS, pa.int64()),
    Form.LINE: (_kernel.Form.LINE, strings.TEXT),
    Form.PLAIN_LINE: (_kernel.Form.PLAIN_LINE, strings.TEXT),
    Form.EVENT: (_kernel.Form.EVENT, strings.TEXT),
    Form.SOURCE: (_kernel.Form.SOURCE, strings.TEXT),
    Form.FORMAT: (_kernel.Form.FORMAT, strings.TEXT),
    Form.HAS_TEXT_FIELDS: (_kernel.Form.HAS_TEXT_FIELDS, pa.int64()),
    Form.TEXT_FIELDS: (_kernel.Form.TEXT_FIELDS, strings.TEXT),
    Form.LEVEL: (_kernel.Form.LEVEL, strings.TEXT),
    Form.LEVEL_HINT: (_kernel.Form.LEVEL_HINT, strings.TEXT),
    Form.MESSAGE: (_kernel.Form.MESSAGE, strings.TEXT),
    Form.OUTLINE: (_kernel.Form.OUTLINE, strings.TEXT),
    Form.BLOCK: (_kernel.Form.BLOCK, pa.int64()),
    Form.POSITION: (_kernel.Form.POSITION, pa.int64()),
    Form.SERIAL: (_kernel.Form.SERIAL, pa.int64()),
    Form.CANDIDATE: (_kernel.Form.CANDIDATE, pa.int64()),
    Form.RECORD: (_kernel.Form.RECORD, strings.TEXT),
    Form.ALL_WORDS: (_kernel.Form.ALL_WORDS, strings.TEXT),
    Form.VARIANT: (_kernel.Form.VARIANT, strings.TEXT),
}


def batch_schema(request: ScanRequest) -> pa.Schema:
    return pa.schema([(name, _KERNEL_FORMS[field.form][1]) for name, field in request.columns])


def from_texts(field: Field, texts: pa.Array) -> pa.Array:
    """What the scanner would give for a named field, made from the same field as text."""
    if field.form == Form.TEXT:
        return texts
    if isinstance(texts, pa.DictionaryArray):
        return from_texts(field, texts.dictionary).take(texts.indices)
    return strings.nested_columns(texts, field.members) if field.form == Form.UNNESTED else strings.numbers(texts)


def new_scanner(request: ScanRequest, max_event_bytes: int, time_rules: int = RULES) -> _kernel.Scanner:
    columns = [(_KERNEL_FORMS[field.form][0], field.name) for _, field in request.columns]
    scanner = _kernel.Scanner(columns, request.literal_clauses, max_event_bytes, time_spec(request, time_rules))
    if request.terms:
        scanner.set_terms(term_set(request.terms), bool(request.required_terms))
    for name in dict.fromkeys(field.name for _, field in request.columns):
        for alias in aliases_of(name):
            scanner.add_alias(name[0], alias.format, alias.key)
    for number, (_, field) in enumerate(request.columns):
        if field.form == Form.UNNESTED:
            scanner.name_members(number, field.members, field.sieve)
        if field.search:
            scanner.set_search(number, matcher(field.search))
    if request.reads_text_fields:
        scanner.read_as_splunk()
    if request.neighbours:
        scanner.keep_neighbours(*request.neighbours)
    give_spare_room(request, scanner)
    return scanner


def give_spare_room(request: ScanRequest, scanner: _kernel.Scanner) -> None:
    """Each split starts with the whole of it."""
    if spare := request.spare:
        for number, (_, field) in enumerate(request.columns):
            if field in spare.fields:
                scanner.make_spare(number, spare.least_bytes, spare.share)


def wanted_by(request: ScanRequest, scanner: _kernel.Scanner, format: Format) -> Callable[[str], bool]:
    """Says which of a table's columns can affect the scan's, given a scanner of the request."""
    has_lines = any(field.searched.form in (Form.LINE, Form.PLAIN_LINE, Form.MESSAGE) for _, field in request.columns)
    time_column = format.time_column if request.needs_times and format.time_column else None
    return lambda name: has_lines or name == time_column or scanner.needs(name)


def events_in(head: bytes, block: _kernel.BlockSpec, format: str, reads_text_fields: bool) -> pa.Array:
    """The events in an object's first bytes, unfiltered, with the fields in their text too."""
    columns = ("event", Field(0, Form.EVENT)), ("more", Field(0, Form.TEXT_FIELDS))
    request = ScanRequest(columns, reads_text_fields=reads_text_fields)
    scanner = new_scanner(request, USUAL.max_event_bytes)
    scanner.set_format(format)
    scanner.begin(block)
    scanner.feed(head)
    scanner.finish(False)
    events, more = pa.record_batch(strings.Exported(batch_schema(request), scanner.take())).columns
    return events if more.null_count == len(more) else strings.merged(events, more, additions_win=False)
