"""The life of one run: it starts a command, says how that ended, and cleans up after it."""

from __future__ import annotations

import atexit
import time
import weakref
from collections.abc import Callable, Generator, Iterable

import pyarrow as pa

from logscan.catalog.ledger import QUERY_COMMANDS
from logscan.common.channel import Cancelled
from logscan.common.errors import BudgetError
from logscan.common.statistics import Statistics
from logscan.engine.context import RunContext, RunSpec
from logscan.prices.tariff import Tariff

Command = Callable[[RunContext], Iterable[pa.RecordBatch]]
"""Gives a run's rows in at least one batch, if it has any columns. An empty batch says that none are ready just now."""

_running: weakref.WeakSet[Execution] = weakref.WeakSet()


class Execution:
    """One run of a command. Nothing happens until `batches` is iterated, which may be done once."""

    def __init__(
        self,
        command: Command,
        spec: RunSpec,
        on_end: Callable[[Execution], None] | None = None,
        is_dry_run: bool = False,
    ) -> None:
        self.context = RunContext(spec, is_dry_run)
        self.rows_returned = 0
        self.status = "cancelled"
        """How it ended: complete, incomplete, refused, failed or cancelled."""
        self.started_at = time.time_ns()
        self._command = command
        self._on_end = on_end
        self._started = time.monotonic()
        self._ended: float | None = None
        self._final_statistics: Statistics | None = None

    @property
    def finished(self) -> bool:
        return self.status in ("complete", "incomplete")

    @property
    def seconds(self) -> float:
        return (self._ended or time.monotonic()) - self._started

    @property
    def statistics(self) -> Statistics:
        """The totals so far. They are fixed at the end, or a request that is being cancelled could still add itself."""
        return self._final_statistics or self.context.statistics.total()

    @property
    def tariff(self) -> Tariff:
        """The prices of what this run itself uses. Only a query that runs pays a list's minimum."""
        spec = self.context.spec
        is_query = spec.question.command in (*QUERY_COMMANDS, "explain") and not self.context.is_dry_run
        return spec.tariff if is_query and self.status != "refused" else spec.tariff.without_minimum()

    def batches(self) -> Generator[pa.RecordBatch]:
        """The command's rows. Closing the generator ends the run."""
        _running.add(self)
        try:
            for batch in self._command(self.context):
                self.rows_returned += batch.num_rows
                yield batch
            self.status = "incomplete" if self.context.problems else "complete"
        except Cancelled:
            raise
        except Exception as error:
            self.status = "refused" if isinstance(error, BudgetError) else "failed"
            raise
        finally:
            self.close()

    def cancel(self) -> None:
        """Stops the run, from any thread. The consumer of `batches` gets Cancelled."""
        self.context.stop.set()

    def close(self) -> None:
        self.context.close()
        self._ended = self._ended or time.monotonic()
        self._final_statistics = self.statistics
        on_end, self._on_end = self._on_end, None
        if on_end:
            on_end(self)
        self.context.write_caches()


@atexit.register
def _close_all() -> None:
    """Threads that are inside DuckDB or the kernel when the interpreter ends would take it down."""
    for execution in list(_running):
        execution.close()
