"""A script as the readers run it: one scan, and for each output a query from its batches to records."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from logscan.common.errors import StatementError
from logscan.common.line_layout import LineLayout
from logscan.common.times import Period
from logscan.engine.incremental import RowQueries, is_row_wise
from logscan.functions.table import kernel_call
from logscan.functions.times import frozen_at
from logscan.language.remainder import Scanned
from logscan.language.routing import routing_of
from logscan.language.spl.document import Document
from logscan.plan import re2, types
from logscan.plan.edits import Pattern
from logscan.plan.expressions import (
    Call,
    Expr,
    Field,
    Form,
    NamePart,
    Template,
    integer,
    references,
    text,
)
from logscan.plan.nodes import Output, Query, Scan
from logscan.scanner import strings
from logscan.transform import broken
from logscan.transform.hiding import rules
from logscan.transform.hiding.leaks import Leaks
from logscan.transform.hiding.lineage import is_listed
from logscan.transform.hiding.overlaps import Overlaps
from logscan.transform.hiding.payloads import with_safe_messages
from logscan.transform.hiding.redaction import Redacted, redacted_field
from logscan.transform.hiding.scrubbing import Scrubbed, pairs_among
from logscan.transform.hiding.traces import HELD

# docs/storage.md gives the record. An event that no stage changed keeps its line, unless that is just its fields.
_TIME = (
    "CASE WHEN $0 >= 0 THEN '\"time\":\"' || $0 || '.' || lpad(CAST($1 AS VARCHAR), 9, '0') || '\"' "
    'WHEN $0 > -62135596800 THEN \'"time":"\' || '
    "strftime(make_timestamp($0 * 1000000 + $1 // 1000), '%Y-%m-%dT%H:%M:%S.%fZ') || '\"' "
    'ELSE \'"time":"(none)"\' END'
)
_LINE = "CASE WHEN NOT starts_with($2, '{') THEN '\"search_line\":true,\"line\":' || CAST(to_json($2) AS VARCHAR) END"
_PIECE_BYTES = 1024 * 1024
"""About how many bytes of records go into row blocks at a time."""
_Flags = npt.NDArray[np.bool_]


class Routed(NamedTuple):
    """Some of the records that one output of the script gives, with their times."""

    records: pa.Array
    seconds: pa.Array
    rows: pa.Array
    """The row number of the event that each record came from."""


class _Output(NamedTuple):
    query: Query
    omissions: tuple[list[str], Sequence[str], bool] | None
    """If the drops are plain: the names to drop, those to mask in `message`, and whether no stage changes the event."""
    rules: list[str]
    """The script's hiding rules. The query's last columns say which had something to hide in an event."""
    makes_fields: bool
    replaced: list[str] | None
    """The names that a broken event's text must not have, for it to be kept. None if no such text may be."""

    @property
    def is_copy(self) -> bool:
        return bool(self.omissions and self.omissions[2])

    @property
    def hidden_pairs(self) -> tuple[str, ...]:
        """The pairs to mask in the events, where the query does not."""
        return pairs_among(self.omissions[1]) if self.omissions else ()


class Program:
    """A compiled script. With `is_preview`, every stage is an output. One thread uses it at a time."""

    def __init__(
        self,
        script: str,
        period: Period,
        now: float,
        is_preview: bool = False,
        redact: Sequence[str] = (),
        layouts: Sequence[LineLayout] = (),
    ) -> None:
        overlaps = Overlaps(layouts)
        scan = Scan(period=period)
        with frozen_at(now):
            routing = routing_of(script, scan)
        for _, document in routing.outputs:
            # No rule follows a hidden value into it.
            if Field(scan.id, Form.MESSAGE) in references(document.query()):
                raise StatementError("A job cannot use __pattern__. Write pattern(message), or name another field.")
        patterns = [Pattern(name, "wildcard") for name in redact]
        leaks = [Leaks(document, patterns, overlaps) for _, document in routing.outputs]
        for each in leaks:
            each.check()
        self.outputs = [name for name, _ in routing.outputs]
        self.sets_time = [_sets_time(document) for _, document in routing.outputs]
        self.stages = [text for text, _ in routing.stages] if is_preview else []
        if is_preview:
            leaks = [Leaks(document, patterns, overlaps) for _, document in routing.stages] + leaks
        self._redact = list(redact)
        self._in_message = [
            each.name for each in overlaps.in_message if any(is_listed(name, patterns) for _, name in each.fields)
        ]
        """The layouts that have a field in `redact`, whose value is also in `message` with no name beside it."""
        self._copies = overlaps.copies_of(patterns)
        self._outputs = [_output(each, patterns, has_pairs=True) for each in leaks]
        own = (rule for output in self._outputs for rule in output.rules)
        self.rules = list(dict.fromkeys([*map(rules.redact_rule, redact), *own]))
        self._hidden: Counter[str] = Counter()
        self._cut = 0
        text_fields = Field(scan.id, Form.TEXT_FIELDS)
        planned = [output.query for output in self._outputs]
        self._without_text: dict[int, int] = {}
        """For an output that masks pairs, the number of a cheaper query for batches that have none."""
        for number, each in enumerate(leaks):
            if text_fields in references(planned[number]):
                self._without_text[number] = len(planned)
                planned.append(_output(each, patterns, has_pairs=False).query)
        self._queries = queries = RowQueries(scan, planned)
        self.is_volatile = queries.is_volatile
        event, line = Field(scan.id, Form.EVENT), Field(scan.id, Form.LINE)
        safe_event, safe_line = redacted_field(scan.id, Form.EVENT), redacted_field(scan.id, Form.LINE)
        fields = [*queries.fields, event, Field(scan.id, Form.FORMAT)]
        self._text_fields = queries.name_of(text_fields)
        if any(output.hidden_pairs for output in self._outputs):
            fields.append(text_fields)
        if redact:
            fields.append(line)
        if self._in_message:
            fields.append(Field(scan.id, Form.FORMAT))
        scanned = [field for field in dict.fromkeys(fields) if field not in (safe_event, safe_line)]
        self._event, self._line, self._safe_event, self._safe_line = map(
            queries.name_of, (event, line, safe_event, safe_line)
        )
        self._format = queries.name_of(Field(scan.id, Form.FORMAT))
        self.position = queries.name_of(Field(scan.id, Form.POSITION))
        self.request = queries.request_for(scanned)

    def take_hidden(self) -> dict[str, int]:
        """For each hiding rule, in how many records it has hidden something since this was last asked."""
        hidden, self._hidden = self._hidden, Counter()
        return dict(hidden)

    def take_cut(self) -> int:
        """How many records have lost the text after a break in their event's JSON, since this was last asked."""
        cut, self._cut = self._cut, 0
        return cut

    def run(self, rows: pa.Table) -> Iterator[list[Routed]]:
        """Runs the script on some events, and gives the records of each output in turn."""
        numbers = pa.array(np.arange(rows.num_rows))
        rows = rows.set_column(rows.column_names.index(self.position), self.position, numbers)
        piece_rows = 1 + rows.num_rows * _PIECE_BYTES // max(rows.nbytes, 1)
        events, found = rows[self._event].combine_chunks(), None
        masked = partial(with_safe_messages, originals=events, formats=rows[self._format].combine_chunks())
        is_broken = None if all(output.is_copy for output in self._outputs) else broken.are_broken(events)
        if self._redact:
            lines = rows[self._line]
            events, lines, digits = strings.redacted_events(events, lines, self._redact, self._copies)
            events = masked(events, keys=self._redact)
            if self._in_message:
                events = self._with_safe_messages(events, rows)
            rows = rows.append_column(self._safe_event, events).append_column(self._safe_line, lines)
            found = _flags(digits, len(self._redact))
        has_text = self._text_fields in rows.column_names and rows[self._text_fields].null_count < rows.num_rows
        for number, output in enumerate(self._outputs):
            self._hidden.update(dict.fromkeys([*map(rules.redact_rule, self._redact), *output.rules], 0))
            query = number if has_text else self._without_text.get(number, number)
            batches = self._queries.run(query, rows).to_batches(piece_rows)
            safe = masked(events, keys=output.omissions[1]) if output.omissions else events
            if has_text and output.hidden_pairs:
                safe = strings.scrubbed(safe, rows[self._text_fields], output.hidden_pairs, HELD, ["*"])
            yield [self._routed(output, batch, safe, found, is_broken) for batch in batches if batch.num_rows]

    def _with_safe_messages(self, safe_events: pa.Array, rows: pa.Table) -> pa.Array:
        """A layout's `message` is its line, and so is masked as that is: even a short value is no accident there."""
        names = "|".join(map(re2.escape, self._in_message))
        is_of_layout = pc.match_substring_regex(rows[self._format], rf"(^|\+)({names})($|\+)")
        holders = pc.if_else(is_of_layout, rows[self._event], pa.scalar(None, strings.TEXT)).combine_chunks()
        scrubbed = strings.scrubbed(safe_events, holders, self._redact, "all", ["message"])
        return pc.if_else(is_of_layout.combine_chunks(), scrubbed, safe_events)

    def _routed(
        self, output: _Output, batch: pa.RecordBatch, events: pa.Array, found: _Flags | None, is_broken: _Flags | None
    ) -> Routed:
        records, tails, seconds, kept, *tests = batch.columns
        if output.omissions:
            records = strings.filled_records(records, tails, events, kept, *output.omissions)
        if is_broken is not None and not output.is_copy and (is_broken := is_broken[kept.to_numpy()]).any():
            self._cut += int(is_broken.sum())
            if output.replaced is not None:
                texts = events.take(kept)
                is_safe = is_broken & ~broken.may_mention(texts, output.replaced)
                records = broken.with_text(records, texts, is_safe)
                self._cut -= int(is_safe.sum())
        for rule, test in zip(output.rules, tests, strict=True):
            self._hidden[rule] += test.true_count
        if found is not None:
            found = found[kept.to_numpy()]
            if output.makes_fields:  # Decoding or joining texts can make a `name=value` that the event never showed.
                records, digits = strings.redacted_records(records, self._redact)
                found |= _flags(digits, len(self._redact))
            for name, count in zip(self._redact, found.sum(axis=0), strict=True):
                self._hidden[rules.redact_rule(name)] += int(count)
        return Routed(records, seconds, kept)


def _flags(digits: pa.Array, names: int) -> _Flags:
    """The kernel's `1`s and `0`s as a matrix: a row for each event, and a column for each name in `redact`."""
    flags: _Flags = np.frombuffer(strings.joined_bytes(digits), np.uint8).reshape(len(digits), names) == ord("1")
    return flags


def _output(leaks: Leaks, redact: Sequence[Pattern], has_pairs: bool) -> _Output:
    """Plans one output. With plain drops, each record is a head and a tail, between which the event's fields go."""
    document, scan = leaks.document, leaks.document.scan
    assert scan is not None
    if not is_row_wise(document.plan):
        raise StatementError("A job works on one event at a time, so it cannot use a subquery or a window.")
    time, nanos = (document.resolve((NamePart(name, False),)) for name in ("__time__", "__time_ns_part__"))
    if _sets_time(document) and isinstance(nanos, Field):
        nanos = integer(0)  # The event's own fraction is no part of a time that the script sets.
    if time.type != types.BIGINT or nanos.type != types.BIGINT:
        raise StatementError("__time__ must be a bigint. Set it with extend.")
    scrubbed = Scrubbed(leaks, redact, has_pairs)
    safe = Redacted(scrubbed, redact) if redact else scrubbed
    named = [each for each in safe.named if each.name.lower() not in ("__time__", "__time_ns_part__")]
    line = []
    if isinstance(document.remainder, Scanned) and not named:
        line.append(redacted_field(scan, Form.LINE) if redact else Field(scan, Form.LINE))
    about = f"concat_ws(',', {_TIME}, {_LINE if line else 'NULL'})"
    head = _joined(f"""'{{"__logscan__":{{', {about}, '}}'""", time, nanos, *line)
    tail = _joined("$0, '}' || chr(10)", document.as_members(named))
    drops = scrubbed.plain_drops()
    if drops is None:
        own = kernel_call("$members", safe.remainder, "members", type=types.VARCHAR)
        head, tail = _joined("$*", head, own, tail), text("")
    tests = rules.tests_of(leaks)
    values = {"head": head, "tail": tail, "seconds": time, "place": Field(scan, Form.POSITION)}
    values |= {f"rule{number}": test for number, test in enumerate(tests.values())}
    document, columns = dataclasses.replace(document, plan=safe.plan).computing(values.items())
    query = Query(document.plan, tuple(map(Output, values, columns)))
    return _Output(
        query,
        None if drops is None else (drops, scrubbed.hidden_keys, bool(line)),
        list(tests),
        makes_fields=bool(named or document.parses),
        replaced=broken.names_replaced(leaks),
    )


def _sets_time(document: Document) -> bool:
    time = document.resolve((NamePart("__time__", False),))
    return not (isinstance(time, Field) and time.form == Form.TIME)


def _joined(parts: str, *values: Expr) -> Expr:
    return Call("$record", values, Template(f"concat({parts})", strict=False), type=types.VARCHAR)
