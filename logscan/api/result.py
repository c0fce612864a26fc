"""A query's rows and report."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Callable, Generator, Iterator
from datetime import UTC, tzinfo
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Self

import pyarrow as pa

from logscan import output
from logscan.common.errors import IncompleteResult, UsageError
from logscan.common.report import Estimate, Report
from logscan.engine.execution import Execution
from logscan.engine.reporting import report_of
from logscan.output.layout import Layout
from logscan.output.rows import as_dicts
from logscan.output.style import View
from logscan.output.tabular import as_table
from logscan.plan.expressions import CONTEXT_FIELD
from logscan.plan.nodes import Around, Query, Statement
from logscan.plan.tree import find_all
from logscan.planner.byte_filter import sought_texts

if TYPE_CHECKING:
    import pandas
    import polars


class Progress(NamedTuple):
    bytes_fetched: int
    bytes_listed: int | None
    """The stored bytes that are to be fetched in all. None while the listing goes on."""
    bytes_scanned: int
    events_scanned: int
    bytes_materialised: int = 0


class Result:
    """Iterate for dicts as they are found, or collect everything with `to_arrow`, `to_pandas` or `to_polars`."""

    is_followed = False
    """Whether it goes on with the events that arrive."""

    def __init__(
        self,
        execute: Callable[[], Execution],
        layout: Layout,
        allow_partial: bool,
        query: Query,
        kept_bytes: int,
        estimate: Callable[[bool], Estimate],
        as_lines: Callable[[], Execution] | None = None,
        zone: tzinfo = UTC,
        threads: int = 1,
    ) -> None:
        """`as_lines` is the same query giving each event's raw text, if the events are as the log had them."""
        self._query = query
        self._zone = zone
        self._estimate = estimate
        self._threads = threads
        self._kept_bytes = kept_bytes
        self._as_lines = as_lines
        self._execute = execute
        self._allow_partial = allow_partial
        self._layout = layout
        self._layout_of: Callable[[Statement], Layout] | None = None
        self._execution: Execution | None = None
        self._kept: list[pa.RecordBatch] | None = None
        self._report: Report | None = None
        self._context_rows = 0

    def laid_out_by(self, layout_of: Callable[[Statement], Layout]) -> Self:
        """Has the layout made again once subsearches have run, since `foreach` then knows its fields."""
        self._layout_of = layout_of
        return self

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for batch in self._batches():
            yield from as_dicts(self._layout, batch)

    def to_arrow(self) -> pa.Table:
        """Whole events give a text column for every name that any of them has."""
        batches = self._batches(keep_all=True)
        first = next(batches)  # A subsearch may change the layout.
        return as_table(self._layout, itertools.chain([first], batches), self._threads)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def to_pandas(self) -> pandas.DataFrame:
        """Integer columns use pandas' nullable type, since its usual floats would round large ones."""
        import pandas

        return self.to_arrow().to_pandas(types_mapper={pa.int64(): pandas.Int64Dtype()}.get)

    def to_polars(self) -> polars.DataFrame:
        import polars

        return polars.DataFrame(self.to_arrow())

    def write(self, file: IO[bytes], format: str = "jsonl") -> None:
        """Streams the rows to a binary file as table, jsonl, csv, raw, markdown or parquet."""
        as_lines = self._as_lines if format == "raw" else None
        batches = self._scan(as_lines, keep_bytes=-1) if as_lines else self._batches(check=False)
        first = list(itertools.islice(batches, 1)) if self._layout_of else []
        view = View(self._zone, lambda: self.terms, self._has_several_objects)
        output.write(format, self._layout, itertools.chain(first, batches), file, view, self._threads)
        self._check_complete()

    def estimate(self, format: str = "jsonl") -> Estimate:
        """What getting these very rows, in that format, would read and cost. It does not start the scan."""
        return self._estimate(format == "raw")

    def _has_several_objects(self) -> bool:
        return bool(self._execution and self._execution.context.statistics.total().objects_listed > 1)

    @property
    def is_events(self) -> bool:
        """Whether the rows are events, and not a table's."""
        return self._layout.is_events

    @property
    def hits(self) -> int:
        """How many rows have been given so far, without those that are only context."""
        return self._execution.rows_returned - self._context_rows if self._execution else 0

    @property
    def columns(self) -> dict[str, str]:
        """The name and type of each column that is known before the scan."""
        return {slot.name: str(slot.type) for slot in self._layout.slots if not slot.is_event}

    @property
    def terms(self) -> list[str]:
        """The pieces of text that the statement's filters look for."""
        return sought_texts(self._query)

    @property
    def report(self) -> Report:
        """Runs the query if nothing has yet. Until the last row has been taken, it is not complete."""
        if self._execution is None:
            for _ in self._batches(keep_all=True, check=False):
                pass
        assert self._execution
        if self._execution.finished:
            self._report = self._report or report_of(self._execution)
        return self._report or report_of(self._execution)

    @property
    def progress(self) -> Progress:
        """How far the scan has got. It never starts one, and any thread may ask."""
        if self._execution is None:
            return Progress(0, None, 0, 0)
        context = self._execution.context
        so_far = context.statistics.totals_in_brief()
        total = so_far.bytes_listed if context.listed.is_set() else None
        return Progress(
            so_far.bytes_fetched, total, so_far.bytes_scanned, so_far.events_scanned, so_far.bytes_materialised
        )

    def cancel(self) -> None:
        """Stops a running scan, from any thread. Its consumer gets a LogscanError."""
        if self._execution:
            self._execution.cancel()

    @property
    def has_caught_up(self) -> bool:
        """Whether a result that follows has given all that was there at its start. Any thread may ask."""
        return self._execution is not None and self._execution.context.has_caught_up

    def close(self) -> None:
        """Ends the run at once, even if nobody takes another row. It is for the thread that iterates."""
        self.cancel()
        if self._execution:
            self._execution.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        done = self._execution and self._execution.finished
        state = f"{self._execution.rows_returned:,} rows" if self._execution and done else "not read yet"
        return f"<logscan.Result ({', '.join(self._layout.headings)}): {state}>"

    def _batches(self, keep_all: bool = False, check: bool = True) -> Generator[pa.RecordBatch]:
        yield from (
            self._scan(self._execute, math.inf if keep_all else self._kept_bytes) if self._kept is None else self._kept
        )
        if check:
            self._check_complete()

    def _scan(self, execute: Callable[[], Execution], keep_bytes: float) -> Generator[pa.RecordBatch]:
        if self._execution and self._execution.context.has_read_a_pipe:
            raise UsageError("A pipe can be read only once. Collect the result with to_arrow() to use it again.")
        self._execution, self._report = execute(), None
        kept: list[pa.RecordBatch] | None = []
        size = self._context_rows = 0
        has_context, layout_of = any(find_all(self._query, Around)), self._layout_of
        for batch in self._execution.batches():
            if layout_of and (resumed := self._execution.context.resumed):
                self._layout, layout_of = layout_of(resumed), None
            if has_context and CONTEXT_FIELD in (names := [slot.name for slot in self._layout.slots]):
                self._context_rows += batch.column(names.index(CONTEXT_FIELD)).true_count
            size += batch.get_total_buffer_size()
            if kept is not None and size <= keep_bytes:
                kept.append(batch)
            else:
                kept = None
            yield batch
        self._kept = self._kept if kept is None else kept

    def _check_complete(self) -> None:
        if self._execution and self._execution.context.problems and not self._allow_partial:
            partial = copy.copy(self)
            partial._allow_partial = True
            raise IncompleteResult(partial, self.report)
