"""Skips objects whose folder fields or URL already fail a filter."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from logscan.common.channel import Stop
from logscan.common.diagnostics import Diagnostics
from logscan.engine.duckdb import database
from logscan.engine.duckdb.plans import PlanWriter
from logscan.engine.reader_plan import stages_of
from logscan.functions import call
from logscan.functions.conditions import all_of, any_of, attempt, conjuncts
from logscan.plan.athena_names import is_spelling_of
from logscan.plan.expressions import FALSE, Call, Expr, Field, Form, Literal, dotted, is_volatile, references
from logscan.plan.nodes import Filter, Gather, Scan
from logscan.plan.properties import Property
from logscan.scanner import strings
from logscan.scanner.archives import hides_sources
from logscan.storage import LogObject, Store
from logscan.storage.key_template import Folder
from logscan.storage.listing import Selector

_KNOWN_BEFORE_READING = (Form.TEXT, Form.NUMBER, Form.NUMBER_IF_ANY, Form.ELEMENTS, Form.SOURCE)


def object_selector(gather: Gather, store: Store, diagnostics: Diagnostics) -> Selector | None:
    """The filters run in DuckDB over a row for each object. One that needs a field that the key lacks keeps it."""
    scan, stages = stages_of(gather)
    tests = [test for stage in stages if isinstance(stage, Filter) for test in conjuncts(stage.predicate)]
    needs = {
        test: fields
        for test in tests
        if (
            fields := [
                used for used in references(test) if isinstance(used, Field) and used.form in _KNOWN_BEFORE_READING
            ]
        )
        and len(fields) == len(references(test))
        and not is_volatile(test)
    }
    return _Selector(scan, needs, store, diagnostics) if needs else None


class _Selector:
    def __init__(self, scan: Scan, needs: dict[Expr, list[Field]], store: Store, diagnostics: Diagnostics) -> None:
        self._scan = scan
        self._needs = needs
        self._store = store
        self._diagnostics = diagnostics
        self._tried: dict[str, bool] = {}

    def __call__(self, objects: Sequence[LogObject]) -> Sequence[bool]:
        kept = self._by_keys(objects)
        return [is_kept and self._may_end_well(found) for found, is_kept in zip(objects, kept, strict=True)]

    def _by_keys(self, objects: Sequence[LogObject]) -> list[bool]:
        tests = self._decided_by({name for log_object in objects for name, _ in log_object.fields})
        if not tests:
            return [True] * len(objects)
        events = pa.array([json.dumps(dict(log_object.fields)) for log_object in objects], strings.TEXT)
        urls = pa.array([log_object.url or None for log_object in objects], strings.TEXT)
        kept: list[bool] = self._passing(tests, events, urls).to_pylist()
        if any(field.form == Form.SOURCE for field in self._fields_of(tests)) and not all(kept):
            # An archive's members have URLs of their own, so it is tried again as an object whose URL is unknown.
            without_urls = self._passing(tests, events).to_pylist()
            named = list(filter(None, map(_url_named_by, tests)))
            for place, found in enumerate(objects):
                if without_urls[place] and not kept[place] and all(url.startswith(found.url) for url in named):
                    kept[place] = hides_sources(found, self._store)
        if not all(kept):
            _note_folders_won(self._fields_of(tests), self._diagnostics)
        return kept

    def _may_end_well(self, folder: LogObject) -> bool:
        """A year's or a month's folder is kept if any date in it would pass. So no filter needs to be understood."""
        if not (isinstance(folder, Folder) and folder.unfinished):
            return True
        name, start, endings = folder.unfinished
        decided = self._decided_by([name, *dict(folder.fields)])
        tests = [test for test in decided if any(is_spelling_of(field.name, name) for field in self._needs[test])]
        if not tests:
            return True
        fields = self._fields_of(tests)
        known = {key: text for key, text in folder.fields if any(is_spelling_of(field.name, key) for field in fields)}
        head = json.dumps(known | {name: start}).removesuffix('"}')
        if head not in self._tried:
            events = pa.array([f'{head}{ending}"}}' for ending in endings], strings.TEXT)
            self._tried[head] = pc.any(self._passing(tests, events)).as_py()
        if not self._tried[head]:
            _note_folders_won(fields, self._diagnostics)
        return self._tried[head]

    def _decided_by(self, keys: Collection[str]) -> list[Expr]:
        def is_known(field: Field) -> bool:
            return field.form == Form.SOURCE or any(is_spelling_of(field.name, key) for key in keys)

        return [test for test, fields in self._needs.items() if all(map(is_known, fields))]

    def _fields_of(self, tests: list[Expr]) -> list[Field]:
        return list(dict.fromkeys(field for test in tests for field in self._needs[test]))

    def _passing(self, tests: list[Expr], events: pa.Array, urls: pa.Array | None = None) -> pa.ChunkedArray:
        """Whether each object may pass, given its folder fields as JSON."""
        writer = PlanWriter()
        keeps = all_of([_unless_unknown(test, self._needs[test]) for test in tests])
        columns = {name: _column(field, events, urls) for name, field in writer.named(self._fields_of(tests))}
        return database.BatchQueries(Stop()).run(writer.select(self._scan, [("kept", keeps)]), pa.table(columns))[0]


def _url_named_by(test: Expr) -> str | None:
    match test:
        case Call(args=(Field(form=Form.SOURCE), Literal(str(url)))) if test.has(Property.EQUAL):
            return url
    return None


def _note_folders_won(fields: list[Field], diagnostics: Diagnostics) -> None:
    """What is skipped is never read, so nothing else can tell that its events have another value."""
    for name in dict.fromkeys(dotted(field.name) for field in fields if field.form != Form.SOURCE):
        diagnostics.note(
            f"Folders were skipped by the {name} in their names, which wins over any {name} of an event's own."
        )


def _unless_unknown(test: Expr, fields: list[Field]) -> Expr:
    unknown = (call("is null", field) for field in fields if field.form != Form.ELEMENTS)
    return any_of([*unknown, call("coalesce", attempt(test), FALSE)])


def _column(field: Field, events: pa.Array, urls: pa.Array | None) -> pa.Array:
    if field.form == Form.SOURCE:
        return pa.nulls(len(events), strings.TEXT) if urls is None else urls
    if field.form == Form.ELEMENTS:  # A folder's value is a string.
        return pa.nulls(len(events), strings.TEXT)
    (texts,) = strings.field_values(events, [field.name])
    return texts if field.form == Form.TEXT else strings.numbers(texts)
