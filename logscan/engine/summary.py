"""Runs a Summary: readers count their rows and send just those that can be on the page, and the coordinator adds up."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterator
from typing import NamedTuple

import pyarrow as pa

from logscan.common.signals import LULL, Lull
from logscan.engine.duckdb.database import Connection
from logscan.engine.duckdb.plans import PlanWriter, Stored
from logscan.plan.expressions import Reference, new_id, references
from logscan.plan.nodes import Gather, Plan, Provided, Query, Summary
from logscan.plan.tree import Tree, find_all, substitute
from logscan.scanner import strings
from logscan.scanner.summary import Counts, first_rows

_COUNTS = ["counts"]
"""The columns of the batches in which a reader's counts travel among its rows."""
_STORED_ROWS_AT_ONCE = 8192
_PAGES_HELD = 8

Items = Generator[pa.RecordBatch | Lull]


class SummaryStep(NamedTuple):
    """A Summary, by the names of its columns."""

    seconds: str | None
    level: str | None
    named: str | None
    events: tuple[str, ...]
    marks_arrays: bool
    page_rows: int | None
    page_keys: tuple[tuple[str, bool], ...]
    """Each key, and whether it descends."""

    @staticmethod
    def of(summary: Summary, writer: PlanWriter) -> SummaryStep:
        def name(column: Reference | None) -> str | None:
            return writer.expressions.name(column) if column else None

        return SummaryStep(
            name(summary.seconds),
            name(summary.level),
            name(summary.named),
            tuple(map(writer.expressions.name, summary.events)),
            summary.marks_arrays,
            summary.page_rows,
            tuple((writer.expressions.write(key.value), key.descending) for key in summary.page_keys),
        )

    def add_to(self, counts: Counts, rows: pa.RecordBatch) -> None:
        seconds = rows[self.seconds] if self.seconds else pa.nulls(len(rows), pa.int64())
        level, named = (rows[name] if name else pa.nulls(len(rows), strings.TEXT) for name in (self.level, self.named))
        counts.add(seconds, level, named, [rows[name] for name in self.events], self.marks_arrays)

    def best_of(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """The rows that the keys put on the page."""
        assert self.page_rows
        names, are_descending = zip(*self.page_keys, strict=True)
        return rows.take(first_rows([rows[name] for name in names], are_descending, self.page_rows))


class Summariser:
    """One reader's part."""

    def __init__(self, step: SummaryStep, schema: pa.Schema | None) -> None:
        """With a schema, the rows go on to the coordinator as they are, and not to a partial aggregate."""
        self._step = step
        self._schema = schema
        self._counts = Counts()
        self._rows_sent = 0

    def run(self, rows: pa.Table) -> tuple[pa.RecordBatch, pa.Table]:
        """The rows' counts, and those of them that are still wanted."""
        batches = rows.to_batches()
        for batch in batches:
            self._step.add_to(self._counts, batch)
        if schema := self._schema:
            rows = pa.Table.from_batches((_as(schema, self._wanted(batch)) for batch in batches), schema)
        return pa.record_batch([self._counts.take()], names=_COUNTS), rows

    def _wanted(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        step = self._step
        if step.page_keys:
            return step.best_of(rows)
        if step.page_rows:
            # A slice would keep the whole batch in memory.
            rows = rows.take(pa.arange(0, min(len(rows), step.page_rows - self._rows_sent)))
            self._rows_sent += len(rows)
        return rows


def _as(schema: pa.Schema, rows: pa.RecordBatch) -> pa.RecordBatch:
    have = set(rows.schema.names)  # A result with no columns has a placeholder.
    columns = [rows[each.name] if each.name in have else pa.nulls(len(rows), each.type) for each in schema]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


class Totals:
    """The coordinator's part. The pass outlasts its page, so the counts are whole only after `finish`."""

    def __init__(self) -> None:
        self.counts = Counts()
        self._step: SummaryStep | None = None
        self._unread: Iterator[pa.RecordBatch] = iter(())
        self.is_reading = False
        """Whether the pass has yet to end."""

    def watch(self, items: Items, step: SummaryStep) -> None:
        """Takes over a pass that has not begun."""
        self._step, self._unread, self.is_reading = step, self._counted(items), True

    def rows(self) -> Items:
        """Some of the pass's rows, among which is the page. Closing this leaves the readers at work."""
        assert self._step
        step, held, size = self._step, [], 0
        for batch in self._unread:
            size += len(batch)
            if step.page_rows and step.page_keys:
                held.append(batch)
                if size > _PAGES_HELD * step.page_rows:
                    held, size = [step.best_of(pa.concat_batches(held))], step.page_rows
            else:
                yield batch
                if step.page_rows and size >= step.page_rows:
                    return
        if held:
            yield step.best_of(pa.concat_batches(held))

    def finish(self) -> None:
        for _ in self._unread:
            pass

    def counted_ahead(self, query: Query, connection: Connection, writer: PlanWriter) -> Plan:
        """The query's plan, once any Summary that the readers could not run has had its rows stored and counted."""
        gathered = {id(node) for gather in find_all(query, Gather) for node in find_all(gather, Summary)}

        def stored(node: Tree) -> Plan | None:
            if not isinstance(node, Summary) or id(node) in gathered:
                return None
            step, table, provided = SummaryStep.of(node, writer), f"summary{new_id()}", Provided(node.input)
            above = substitute(query, lambda each: Plan() if each is node.input else None)
            columns = writer.named(used for used in references(above) if used in provided)
            sql = f"CREATE TEMP TABLE {table} AS {writer.select(node.input, columns)}"
            ((rows,),) = connection.execute(sql).fetchall()
            with connection.sql(f"FROM {table}").to_arrow_reader(_STORED_ROWS_AT_ONCE) as batches:
                for batch in batches:
                    step.add_to(self.counts, batch)
            return Stored(table, rows)

        return substitute(query.plan, stored)

    def _counted(self, items: Items) -> Iterator[pa.RecordBatch]:
        with contextlib.closing(items):
            for item in items:
                if item is not LULL and item.schema.names == _COUNTS:
                    self.counts.merge(item[0])
                elif item is not LULL:
                    yield item
        self.is_reading = False
