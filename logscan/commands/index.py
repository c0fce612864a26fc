"""Builds, describes and drops a source's index."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

import pyarrow as pa

from logscan.access.remembered import RememberedTimes
from logscan.access.router import Router
from logscan.access.tables import OpenTable
from logscan.catalog import indexes
from logscan.catalog.index_folder import IndexFolder
from logscan.catalog.indexes import Entries, Index
from logscan.catalog.packer import ABANDONED_SECONDS
from logscan.catalog.sidecar import MANIFEST, Coverage, Stamps
from logscan.catalog.sidecar_writer import SidecarWriter
from logscan.catalog.urls import canonical, check_has_no_secret
from logscan.commands.figures import batch_of
from logscan.common.errors import SourceError, UsageError
from logscan.common.report import Problem
from logscan.common.statistics import Statistics
from logscan.common.times import ALL_TIME, Period
from logscan.engine.context import RunContext
from logscan.engine.scan_pass import reader_plan_of
from logscan.engine.scheduler import ThreadScheduler
from logscan.plan.expressions import IN_ARRAYS, LEVEL_FIELD, MAX_NAME_PARTS, SYSTEM_FIELDS, Form, dotted
from logscan.plan.nodes import Gather, Scan
from logscan.scanner.pieces import ReadContext
from logscan.scanner.prefetch import Started, in_runs
from logscan.scanner.reader import SplitReader
from logscan.scanner.request import ScanRequest
from logscan.scanner.splits import Split
from logscan.storage import LogObject, Store, Unreadable
from logscan.storage.cache import caches

MAX_FIELDS = 100
SIDECAR_BYTES = 64 * 1024 * 1024
SIDECAR_SECONDS = 30
"""How often a sidecar is written. At most this much work, and the object in hand, is lost to a crash."""

BUILD_COLUMNS: dict[str, type] = {
    "fields": str,
    "full_text": bool,
    "objects_indexed": int,
    "objects_unchanged": int,
    "index_bytes": int,
}
STATUS_COLUMNS: dict[str, type] = {
    "fields": str,
    "full_text": bool,
    "objects": int,
    "indexed": int,
    "stale": int,
    "not_indexed": int,
    "percent_of_bytes": float,
    "index_bytes": int,
    "location": str,
}
DROP_COLUMNS: dict[str, type] = {"location": str, "bytes_freed": int}


def checked_coverage(fields: str | Sequence[str], full_text: bool) -> Coverage:
    listed = [fields] if isinstance(fields, str) else fields
    names = [name.strip() for entry in listed for name in entry.split(",") if name.strip()]
    for name in names:
        if not all(parts := name.split(".")) or len(parts) > MAX_NAME_PARTS or "*" in name:
            raise UsageError(f"Cannot index {name[:80]!r}. Name each field, as in Status or user.name.")
    # Times are always indexed, and the line and the source are no part of an event.
    left_out = SYSTEM_FIELDS.keys() - {LEVEL_FIELD}
    coverage = Coverage(tuple(name for name in names if name.lower() not in left_out), full_text)
    if len(coverage.fields) > MAX_FIELDS:
        raise UsageError(f"An index can have at most {MAX_FIELDS} fields.")
    return coverage


def _table(context: RunContext, period: Period = ALL_TIME) -> OpenTable:
    table = context.open(periods=[period])
    if table.table.source == "-":
        raise UsageError("Standard input cannot be indexed. `logscan ingest - FOLDER` can keep it first.")
    check_has_no_secret(table.table.index_location or "")
    return table


def _own_index(table: OpenTable) -> Index:
    location = table.table.index_location
    index = Index.of(table.table.source, table.store.endpoint, location)
    index = index.or_earlier(lambda earlier: IndexFolder(table.store_of(earlier), None))
    if location and index.location != canonical(location):
        raise UsageError(f"The source has an index at {index.folder} already. To move it, `index drop` it first.")
    return index


def build_index(context: RunContext, added: Coverage, period: Period) -> Iterator[pa.RecordBatch]:
    table = _table(context, period)
    index = _own_index(table)
    folder = IndexFolder(table.store_of(index), None)
    earlier = [index.coverage, *(found.coverage for found in folder.sidecars)]
    coverage = functools.reduce(Coverage.with_all_of, [*earlier, added])
    if coverage == Coverage():
        raise UsageError("Say what to index, with --fields a,b or --full-text.")
    objects = list(context.listing(table, period))
    if period != ALL_TIME:
        objects = _in_range(context, table, objects, period, bool(folder.sidecars))
    stamps = {found.url: Stamps.of(found, table.table.options) for found in objects}
    # Nothing is known of an object outside the range, so its sidecar stays.
    beyond = {
        found.name
        for found in folder.sidecars
        if period != ALL_TIME and any(entry.url not in stamps for entry in found.entries)
    }
    kept = _worth_keeping(folder, coverage, stamps, beyond)
    wanted = [found for found in objects if found.url not in kept]
    context.statistics.new().bytes_listed -= sum(found.size for found in objects if found.url in kept)
    context.admit(table, wanted)
    dataclasses.replace(index, coverage=coverage).save()
    splits = (Split(number, found) for number, found in enumerate(context.budget.until_spent(wanted)))
    runs = in_runs(Started.of(split, table.fetcher) for split in splits)
    indexed: list[str] = []

    def new_indexer() -> _Indexer:
        return _Indexer(table, folder.store, coverage, indexed, context.for_reader())

    context.own(scheduler := ThreadScheduler(runs, new_indexer, context.spec.threads, False, context.stop))
    try:
        context.problems |= {item for item in scheduler if isinstance(item, Problem)}
    except SourceError:
        if index.coverage == Coverage() and not (folder.files or indexed):
            index.forget()  # A location that cannot be written must not be remembered.
        raise
    context.note_overrun()
    if not context.budget.reason:
        _delete_unused(folder, {*kept.values(), *beyond})
        if indexed and not kept:
            _note_absent(context, coverage)
    size = sum(file.size for file in folder.store.under(folder.store.root))
    figures = ",".join(coverage.fields), coverage.full_text, len(indexed), len(kept), size
    yield batch_of(BUILD_COLUMNS, dict(zip(BUILD_COLUMNS, figures, strict=True)))


def _in_range(
    context: RunContext, table: OpenTable, objects: list[LogObject], period: Period, uses_indexes: bool
) -> list[LogObject]:
    """The objects that a query of the period would read: all but those whose times are known to lie outside it."""
    # A build fills no cache, but it may as well heed the times that queries have learnt.
    if times := caches(context.spec.tuning).times_for(table.table.uses_disk_cache):
        table.times = RememberedTimes(times, table.store, table.table.options)
    router = Router(reader_plan_of(context, Gather(Scan(period=period))), table, Statistics())
    urls = {split.object.url for split in router.splits(objects, uses_indexes)}
    if outside := [found for found in objects if found.url not in urls]:
        statistics = context.statistics.new()
        statistics.skipped["with no event in the range"] += len(outside)
        statistics.bytes_listed -= sum(found.size for found in outside)
    return [found for found in objects if found.url in urls]


def _delete_unused(folder: IndexFolder, in_use: set[str]) -> None:
    for name in folder.files.keys() - in_use:
        # Files with no manifest may be those of a build that is still running.
        newest = max(file.modified or 0 for file in folder.files[name].values())
        if MANIFEST in folder.files[name] or newest < time.time() - ABANDONED_SECONDS:
            folder.delete(name)


def _note_absent(context: RunContext, coverage: Coverage) -> None:
    spellings = context.diagnostics.findings().spellings
    for name in (dotted(field.name) for _, field in coverage.columns() if field.form == Form.TEXT):
        if not (spellings.get(name) or spellings.get(name + IN_ARRAYS)):
            context.diagnostics.note(f"No event has the field {name}. `logscan fields` lists those there are.")


def _worth_keeping(
    folder: IndexFolder, coverage: Coverage, stamps: dict[str, Stamps], staying: Collection[str]
) -> dict[str, str]:
    """The name of the sidecar that serves each object. One that is mostly of objects now gone is made anew.

    Those that are `staying` are not judged so, since not all their objects were looked for.
    """
    kept: dict[str, str] = {}
    for found in sorted(folder.sidecars, key=lambda found: found.name):
        live = [
            entry.url
            for entry in found.entries
            if (now := stamps.get(entry.url))
            and now.fit(entry)
            and now.timing == entry.timing
            and (entry.traits.knows_arrays or not coverage.fields)
            and entry.url not in kept
        ]
        is_dense = found.name in staying or 2 * len(live) >= len(found.entries)
        is_useful = live and is_dense and found.coverage.includes(coverage)
        if is_useful and (folder.store.is_remote or folder.is_sound(found)):
            kept |= dict.fromkeys(live, found.name)
    return kept


class _Indexer:
    """Writes sidecars for the objects that one thread reads, and adds their URLs to `indexed`."""

    def __init__(
        self, table: OpenTable, store: Store, coverage: Coverage, indexed: list[str], context: ReadContext
    ) -> None:
        self._table = table
        self._store = store
        self._coverage = coverage
        self._indexed = indexed
        request = ScanRequest(coverage.columns(), options=table.table.options)
        self._statistics = context.statistics
        self._reader = SplitReader("index", request, table.fetcher, context)
        self._start()

    def read(self, run: Iterable[Started]) -> Iterator[Problem]:
        for split, download in run:
            with contextlib.closing(self._reader.pieces(split, download)) as pieces:
                for piece in pieces:
                    self._writer.add_block(piece)
            found, problems = split.object, self._reader.problems
            is_steady = bool(found.stamp) and self._table.store.is_unchanged(found)
            if not (self._reader.may_be_kept or problems):
                self._statistics.skipped["that are archives, but are not named .tar or .zip"] += 1
            elif not (is_steady or problems):
                self._statistics.skipped["that were changing, or whose store gives them no version"] += 1
            stamps = Stamps.of(found, self._table.table.options) if is_steady and self._reader.may_be_kept else None
            self._writer.end_object(found.url, stamps, self._reader.raw_size)
            yield from problems
            most_objects = self._store.tuning.sidecar_objects
            is_full = self._writer.size >= SIDECAR_BYTES or len(self._writer.entries) >= most_objects
            if is_full or time.monotonic() >= self._due:
                yield from self.finish()
                self._start()

    def finish(self) -> Iterator[Problem]:
        if self._writer.entries:
            self._writer.commit(self._store)
            self._indexed += [entry.url for entry in self._writer.entries]
        return iter(())

    def _start(self) -> None:
        self._writer = SidecarWriter(self._coverage)
        self._due = time.monotonic() + SIDECAR_SECONDS


def index_status(context: RunContext) -> Iterator[pa.RecordBatch]:
    table = _table(context)
    objects, folders = list(context.listing(table)), table.index_folders()
    entries = Entries(folders)
    sidecars = [found for folder in folders for found in folder.sidecars]
    coverage = functools.reduce(Coverage.with_all_of, (found.coverage for found in sidecars), Coverage())
    states: Counter[str] = Counter()
    covered = partly = 0
    for found in objects:
        stamps = Stamps.of(found, table.table.options)
        holding = [match.sidecar for match in entries.holding(found.url, stamps)]
        if holding:
            states["indexed"] += 1
            if not any(sidecar.coverage.includes(coverage) for sidecar in holding):
                partly += 1
            covered += found.size
        elif entries.why_not(found.url, stamps) == indexes.NOT_INDEXED:
            states["not_indexed"] += 1
        else:
            states["stale"] += 1
    if partly:
        context.diagnostics.note(
            f"Objects indexed before some of these fields were added: {partly:,}. `logscan index build` adds them."
        )
    yield batch_of(
        STATUS_COLUMNS,
        {
            "fields": ",".join(coverage.fields),
            "full_text": coverage.full_text,
            "objects": len(objects),
            **{state: states[state] for state in ("indexed", "stale", "not_indexed")},
            "percent_of_bytes": round(100 * covered / max(1, sum(found.size for found in objects)), 1),
            "index_bytes": sum(folder.size(folder.files) for folder in folders),
            "location": ", ".join(folder.store.name for folder in folders),
        },
    )


def drop_index(context: RunContext, fields: Coverage | None) -> Iterator[pa.RecordBatch]:
    table = _table(context)
    index = _own_index(table)
    store = table.store_of(index)
    freed = _drop_all(table, index, store) if fields is None else _drop_fields(fields, index, store)
    yield batch_of(DROP_COLUMNS, {"location": store.name, "bytes_freed": freed})


def _drop_fields(fields: Coverage, index: Index, store: Store) -> int:
    folder = IndexFolder(store, None)
    held = functools.reduce(Coverage.with_all_of, (found.coverage for found in folder.sidecars), index.coverage)
    if absent := fields.without(held).fields:
        raise UsageError(f"The index does not have {', '.join(absent)}. It has: {', '.join(held.fields)}.")
    for found in folder.sidecars:
        if (kept := found.coverage.without(fields)) != found.coverage:
            try:
                folder.narrow(found, kept)
            except Unreadable:
                folder.delete(found.name)
    dataclasses.replace(index, coverage=held.without(fields)).save()
    return folder.size(folder.files) - sum(file.size for file in store.under(store.root))


def _drop_all(table: OpenTable, index: Index, store: Store) -> int:
    files = sorted(store.under(store.root), key=lambda file: not file.key.endswith(MANIFEST))
    if not files and index.coverage == Coverage():
        others = ", ".join(other.source for other in indexes.indexes_for(table.table.source, None))
        hint = f" These have: {others}." if others else ""
        raise UsageError(f"{table.store.name} has no index of its own.{hint}")
    for file in files:
        store.delete(file.key)
    if not store.is_remote:
        with contextlib.suppress(OSError):
            os.rmdir(store.root)
    index.forget()
    return sum(file.size for file in files)
