"""Athena's rule that a double makes doubles of the values that must have its type, as in `coalesce(n, 0.0)`."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Iterator

from logscan.plan.types import DOUBLE, NUMBER, UNCAST, Type

_spreads = contextvars.ContextVar("doubles_spread", default=False)


@contextlib.contextmanager
def doubles_spreading(spreads: bool) -> Iterator[None]:
    """Sets whether the rule holds in the statements compiled meanwhile."""
    token = _spreads.set(spreads)
    try:
        yield
    finally:
        _spreads.reset(token)


def join_as_double(left: Type, right: Type) -> bool:
    """Whether the rule holds, and one type may be whole in some rows while the other has a fraction in all."""
    if not _spreads.get() or {left, right}.isdisjoint((UNCAST, NUMBER)):
        return False
    return any(type_ == DOUBLE or (type_.name == "decimal" and type_.digits[1] > 0) for type_ in (left, right))
