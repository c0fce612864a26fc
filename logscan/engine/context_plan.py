"""What a reader does for hits' context, as plain data."""

from __future__ import annotations

from typing import NamedTuple

from logscan.engine.duckdb.plans import PlanWriter
from logscan.engine.neighbours import Marks
from logscan.plan import types
from logscan.plan.expressions import Field, Form, references
from logscan.plan.nodes import Gather, Reach, Scan
from logscan.planner.context import unfiltered
from logscan.scanner.request import Neighbours

_AS_SCANNED = (types.UNCAST, types.VARCHAR, types.EVENT, types.BIGINT, types.BOOLEAN)
"""The types that DuckDB gives back just as it got them."""


class ContextPlan(NamedTuple):
    marks: Marks
    neighbours: Neighbours
    inputs: list[str]
    """The scan's columns that are still needed once the hits are known."""
    outputs: list[str]
    sql: str | None
    """The query that computes the outputs, for hits and their context, if any needs computing."""

    @staticmethod
    def of(gather: Gather, reach: Reach, writer: PlanWriter) -> ContextPlan:
        stages, outputs = unfiltered(gather.stages, reach.is_hit), writer.named(gather.columns)
        fields = [used for used in references(Gather(stages, gather.columns)) if isinstance(used, Field)]
        is_ready = isinstance(stages, Scan) and all(column.type in _AS_SCANNED for column in gather.columns)
        return ContextPlan(
            Marks.of(reach, writer),
            Neighbours(reach.before, reach.after, any(field.form == Form.WORDS or field.search for field in fields)),
            [name for name, _ in writer.named(fields)],
            [name for name, _ in outputs],
            None if is_ready else writer.select(stages, outputs),
        )
