"""The shape of a result: named columns, and perhaps whole events whose names are not known in advance."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa

from logscan.plan import types
from logscan.plan.expressions import Expr
from logscan.plan.nodes import Output
from logscan.plan.types import Type

_TIMES = ("__time__", "_time")


class Slot(NamedTuple):
    """One column of a result's batches: a named value, or a whole event."""

    name: str
    """The column's name or, for an event, the prefix of its fields' names."""
    type: Type
    is_time: bool = False
    """Whether it holds Unix seconds, which people are shown as a time."""
    is_share: bool = False
    """Whether it is a part of a whole, which people are shown as a percentage."""

    @property
    def is_event(self) -> bool:
        return self.type == types.EVENT


@dataclass(frozen=True)
class Layout:
    """The columns of a result's batches, and how they make rows."""

    slots: tuple[Slot, ...]
    is_sparse: bool = False
    """Whether the rows are events, which leave out what is NULL."""
    is_chart: bool = False
    """Whether an event stands only for columns whose names were not known in advance."""

    @staticmethod
    def of(
        outputs: Iterable[Output], is_table: bool = True, is_chart: bool = False, times: Collection[Expr] = ()
    ) -> Layout:
        """`times` are the values that are known to be Unix seconds."""
        slots = tuple(
            Slot(
                out.name,
                out.value.type,
                (out.name in _TIMES or out.value in times) and types.is_numeric(out.value.type),
            )
            for out in outputs
        )
        return Layout(slots, not is_table or any(slot.is_event for slot in slots), is_chart)

    @property
    def has_events(self) -> bool:
        return any(slot.is_event for slot in self.slots)

    @property
    def is_events(self) -> bool:
        """Whether the rows are events, and not a table's."""
        return self.is_sparse and not self.is_chart

    @property
    def names(self) -> list[str]:
        """The names of the columns that are not events. Each hides an event's field of the same name."""
        return [slot.name for slot in self.slots if not slot.is_event]

    @property
    def headings(self) -> list[str]:
        return [f"{slot.name}*" if slot.is_event else slot.name for slot in self.slots]

    def naming_utc(self) -> Layout:
        """The layout in which timestamps in UTC say so, for a reader who takes other times to be in another zone."""
        return replace(self, slots=tuple(slot._replace(type=_naming_utc(slot.type)) for slot in self.slots))

    def columns(self, batch: pa.RecordBatch) -> Iterator[tuple[Slot, pa.Array]]:
        return zip(self.slots, batch.columns, strict=True)


def _naming_utc(type_: Type) -> Type:
    zone = "UTC" if type_ == types.TIMESTAMP else type_.zone
    return replace(type_, zone=zone, elements=tuple(map(_naming_utc, type_.elements)))
