"""The part of a plan that decides how splits are read."""

from __future__ import annotations

from dataclasses import dataclass

from logscan.common.times import Period
from logscan.plan.expressions import Expr
from logscan.planner.byte_filter import ColumnFilter
from logscan.scanner.request import ScanRequest


@dataclass(frozen=True, kw_only=True)
class ScanPlan:
    name: str
    """Tells it from the statement's other scans."""
    request: ScanRequest
    conditions: tuple[Expr, ...]
    """The filters that follow the scan, for an index to try first."""
    column_filters: tuple[ColumnFilter, ...]
    rows_wanted: int | None
    joined_period: Period
    offsets: tuple[int, ...] | None = None
    """The only positions, in order, at which the conditions allow an event."""
    gap: Period | None = None

    @property
    def scan_id(self) -> int:
        """The Scan node that its fields name."""
        _, field = self.request.columns[0]
        return field.scan
