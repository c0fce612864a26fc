"""The console's search, which is one pass for a page of rows and an overview of them all."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from functools import partial
from typing import Any

import pyarrow as pa

from logscan.api.options import OneOrMore
from logscan.api.request import Preparer, paged
from logscan.api.result import Result
from logscan.api.rows import result_of_rows, shown_layout
from logscan.commands import search as command
from logscan.common.errors import UsageError
from logscan.common.times import Period
from logscan.engine.coordinator import run_query
from logscan.output.layout import Layout
from logscan.plan.nodes import Plan, Summary
from logscan.plan.tree import find_all


def search(
    prepare: Preparer, source: OneOrMore, text: str, offset: int, lines: int, options: Mapping[str, Any]
) -> SearchResult:
    request, statement = prepare.compiled("query", source, text, options)
    summarised = statement.changed(partial(command.summarised, is_events=shown_layout(statement).is_events))
    result = result_of_rows(prepare, command.search, request, paged(summarised, offset, lines))
    return SearchResult(result, request.settings.period, statement.query.plan)


def values(
    prepare: Preparer, source: OneOrMore, text: str, name: str, offset: int, lines: int, options: Mapping[str, Any]
) -> Result:
    request, statement = prepare.compiled("fields", source, text, options)
    if not shown_layout(statement).is_events:
        raise UsageError("Values are counted in events, and this statement gives a table.")
    statement = statement.changed(partial(command.values_of, name=name, offset=offset, lines=lines))
    return prepare.result(run_query, request, statement, Layout.of(statement.query.outputs))


class SearchResult(Result):
    """Its rows, which can be taken once, are the page. `overview` then ends the pass."""

    def __init__(self, result: Result, period: Period, plan: Plan) -> None:
        vars(self).update(vars(result))
        self.has_own_order = command.has_own_order(plan)
        self.depends_on_order = command.depends_on_order(plan)
        self._period = period
        self._rest: Generator[pa.RecordBatch] | None = None

    @property
    def is_reading(self) -> bool:
        return bool(self._execution and self._execution.context.totals.is_reading)

    def overview(self) -> command.Overview:
        assert self._rest and self._execution, "the page comes first"
        for _ in self._rest:
            pass
        context = self._execution.context
        return command.overview_of(context, next(find_all(context.query, Summary), None), self._period)

    def _batches(self, keep_all: bool = False, check: bool = True) -> Generator[pa.RecordBatch]:
        self._rest = super()._batches(keep_all, check)
        for batch in self._rest:
            if self._execution and self._execution.context.has_given_page:
                return
            yield batch
