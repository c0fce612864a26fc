"""Runs an aggregate over Transactions in little memory.

DuckDB would hold every event several times over, in lists that it cannot spill. So the rows wait on disk while the
kernel groups them by their keys alone. They are then sorted by transaction, and aggregated a few at a time.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logscan.access.survivors import as_numbers, int64_array
from logscan.common.errors import QueryError
from logscan.common.parallel import in_threads
from logscan.common.statistics import Statistics
from logscan.engine.context import RunContext
from logscan.engine.duckdb import database, kernel_functions
from logscan.engine.duckdb.plans import BATCH_TABLE, Stored
from logscan.engine.merge_sort import Key, MergeSort
from logscan.engine.spooling import BATCH_ROWS, NotingFailure, Spooler
from logscan.engine.timeline import run_bytes_of
from logscan.output.spool import BatchSpool
from logscan.plan.expressions import Column, Expr, SortKey, new_id, references
from logscan.plan.nodes import Aggregate, Extend, Filter, Plan, Sort, Transactions, own_columns
from logscan.plan.tree import Tree, find_all, rewrite, substitute
from logscan.scanner import strings
from logscan.schema_infer.ordering import sort_bytes

_MARKS = ("event", "key", "rank")
_PIECES_IN_HAND = 2
"""For each thread: the one that it works on, and a result or the next."""


class TransactionRunner:
    def __init__(
        self,
        context: RunContext,
        connection: database.Connection,
        noting_failure: NotingFailure = contextlib.nullcontext,
    ) -> None:
        self._noting_failure = noting_failure
        self._context = context
        self._connection = connection
        self._writer = context.writer
        self._thread = threading.local()

    def streamed(self, plan: Plan, columns: Sequence[tuple[str, Expr]]) -> database.Stream | None:
        """The result, if the plan only works on one transaction at a time and gives them in their own order."""
        if not isinstance(plan, Sort):
            return None
        whole = plan.input
        while isinstance(whole, Extend | Filter):
            whole = whole.input
        match whole:
            case Aggregate(Transactions() as grouping, ((column, key), *_)) if key == grouping.number:
                if plan.keys[0] == SortKey(column):
                    return self._of_pieces(plan, grouping, columns)
        return None

    def run_ahead(self, plan: Plan) -> Plan:
        """The plan with a table in place of each aggregate over Transactions."""

        def as_table(node: Tree) -> Tree:
            if not (isinstance(node, Aggregate) and isinstance(node.input, Transactions)):
                return node
            stored = {column: Column(type=column.type) for column in own_columns(node)}
            named = [(self._writer.expressions.name(stand_in), column) for column, stand_in in stored.items()]
            stream = self._of_pieces(node, node.input, named)
            self._connection.register(table := f"transactions{new_id()}", stream)
            return Extend(Stored(table, 0), tuple(stored.items()))

        return rewrite(plan, as_table)

    def _of_pieces(self, plan: Plan, grouping: Transactions, columns: Sequence[tuple[str, Expr]]) -> database.Stream:
        """Reads all the rows at once, and runs the stages above `grouping` on them as the result is taken."""
        above = substitute(plan, lambda node: Stored(BATCH_TABLE, 0) if node is grouping else None)
        made = {column for node in (grouping, *find_all(above, Plan)) for column in own_columns(node)}
        sql = self._writer.select(above, columns)
        passed = self._writer.named(used for used in references(above) if used not in made)
        wanted = [*zip(_MARKS, (grouping.event, grouping.key, sort_bytes(grouping.order)), strict=True), *passed]
        spooler = Spooler(self._context, self._connection, self._noting_failure)
        source = spooler.run_ahead(self.run_ahead(grouping.input), (value for _, value in wanted))
        rows = self._writer.select(source, wanted)
        with self._connection.sql(rows).to_arrow_reader(BATCH_ROWS) as reader:
            names = [name for name, _ in self._writer.named([grouping.number, grouping.is_closed, grouping.place])]
            members = _Members(grouping, reader, names, self._context)
        tuning = self._context.spec.tuning
        if members.largest_bytes > tuning.max_transaction_bytes:
            raise QueryError(
                f"A transaction has over {tuning.max_transaction_bytes // 2**20:,} MiB of text and fields. Divide it "
                "with maxspan, maxpause or maxevents, or name the fields that you want in a table after it."
            )
        # Together the threads take no more memory than one transaction may.
        room = tuning.max_transaction_bytes // (_PIECES_IN_HAND * max(1, members.largest_bytes))
        threads = min(self._context.spec.threads, room)

        def batches() -> Iterator[pa.RecordBatch]:
            pieces = _in_pieces(members.in_order(), names[0], tuning.piece_bytes)
            with self._noting_failure():
                for result in in_threads(lambda piece: self._run(sql, piece), pieces, threads):
                    yield from result.to_batches()

        empty = pa.Table.from_batches([], members.schema)
        return database.Stream(self._run(sql, empty).schema, batches)

    def _run(self, sql: str, rows: pa.Table) -> pa.Table:
        if not hasattr(self._thread, "queries"):
            self._thread.queries = database.BatchQueries(self._context.stop)
            self._thread.statistics = self._context.statistics.new()
        statistics: Statistics = self._thread.statistics
        with kernel_functions.counted_in(statistics):
            return self._thread.queries.run(sql, rows)


class _Members:
    """The rows, each with the columns that Transactions adds, which have these `names`."""

    def __init__(
        self, grouping: Transactions, reader: pa.RecordBatchReader, names: Sequence[str], context: RunContext
    ) -> None:
        self._names = names
        self._context = context
        passed = reader.schema.names[len(_MARKS) :]
        self.schema = pa.schema([*map(reader.schema.field, passed), *((name, pa.int64()) for name in names)])
        marks: list[pa.RecordBatch] = []
        sizes = [np.zeros(0, np.int64)]

        def payloads() -> Iterator[pa.RecordBatch]:
            for batch in reader:
                marks.append(pa.concat_batches([batch.select(_MARKS)]))  # A copy, which keeps no payload alive.
                sizes.append(_text_bytes(payload := batch.select(passed)))
                yield payload

        self._spool = BatchSpool(payloads(), context.spec.threads)
        self._added = _grouped(grouping, pa.Table.from_batches(marks)) if marks else [sizes[0]] * len(names)
        self.largest_bytes = int(np.bincount(self._added[0], np.concatenate(sizes)).max(initial=0))

    def in_order(self) -> Iterator[pa.RecordBatch]:
        keys = [Key(self._names[0], descending=False), Key(self._names[-1], descending=True)]
        return MergeSort(keys, run_bytes_of(self._context), self._context.stop).sorted(self._marked())

    def _marked(self) -> Iterator[pa.RecordBatch]:
        start = 0
        for batch in self._spool:
            self._context.stop.check()
            added = (int64_array(each[start : start + batch.num_rows]) for each in self._added)
            yield pa.record_batch([*batch.columns, *added], self.schema)
            start += batch.num_rows


def _text_bytes(rows: pa.RecordBatch) -> np.ndarray:
    sizes = np.zeros(rows.num_rows, np.int64)
    for column in rows.columns:
        if column.type == strings.TEXT:
            sizes += np.diff(np.frombuffer(column.buffers()[1], np.int64, len(column) + 1, 8 * column.offset))
    return sizes


def _grouped(grouping: Transactions, marks: pa.Table) -> list[np.ndarray]:
    """For each row, its transaction's number, whether that is closed, and its own place."""
    order = _numbers(pc.sort_indices(marks["rank"]))
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    keys = _numbers(pc.dictionary_encode(marks["key"].combine_chunks(), null_encoding="encode").indices)
    order = order[np.argsort(keys[order], kind="stable")]
    codes = np.empty_like(order)
    try:
        codes[order] = _numbers(strings.transactions(marks["event"].take(int64_array(order)), *grouping.rules))
    except ValueError:
        raise QueryError(
            "Events that lack some of transaction's fields had to be tried against too many open transactions. "
            "Name fewer fields, fill them with fillnull, or set maxspan or maxpause."
        ) from None
    last_places = np.zeros_like(order)
    np.maximum.at(last_places, codes // 2, places)
    return [last_places[codes // 2], codes % 2, places]


def _numbers(integers: pa.Array) -> np.ndarray:
    return as_numbers(pa.chunked_array([integers.cast(pa.int64())]))


def _in_pieces(batches: Iterable[pa.RecordBatch], name: str, least_bytes: int) -> Iterator[pa.Table]:
    """Cuts rows that are in the order of a column, where its value changes."""
    held: list[pa.RecordBatch] = []
    size, last = 0, -1
    for batch in batches:
        numbers = _numbers(batch[name])
        if size >= least_bytes and (cut := int(numbers.searchsorted(last, "right"))) < batch.num_rows:
            piece, held, size = [*held, batch.slice(0, cut)], [], 0
            yield pa.Table.from_batches(piece)
            del piece
            batch = batch.slice(cut)
        held.append(batch)
        size, last = size + batch.nbytes, numbers[-1]
    if held:
        yield pa.Table.from_batches(held)
