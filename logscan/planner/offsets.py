"""Finds the offsets to which a scan's conditions confine its events."""

from __future__ import annotations

from collections.abc import Iterable

from logscan.plan.expressions import Call, Expr, Field, Form, Literal
from logscan.plan.properties import Property


def offsets_of(conditions: Iterable[Expr]) -> tuple[int, ...] | None:
    """None if they allow any."""
    found = _in_all(conditions)
    return None if found is None else tuple(sorted(offset for offset in found if 0 <= offset < 2**63))


def _in_all(tests: Iterable[Expr]) -> set[int] | None:
    known = [allowed for allowed in map(_allowed, tests) if allowed is not None]
    return set.intersection(*known) if known else None


def _allowed(test: Expr) -> set[int] | None:
    if not isinstance(test, Call):
        return None
    if test.has(Property.SAME):
        return _allowed(test.args[0])
    if test.has(Property.ALL):
        return _in_all(test.args)
    if test.has(Property.ANY):
        known = [allowed for allowed in map(_allowed, test.args) if allowed is not None]
        return set.union(*known) if len(known) == len(test.args) else None
    if test.has(Property.EQUAL) and _is_offset(test.args[1]):
        return _integers(test.args[:1])
    if (test.has(Property.EQUAL) or test.has(Property.AMONG)) and _is_offset(test.args[0]):
        return _integers(test.args[1:])
    return None


def _is_offset(value: Expr) -> bool:
    return isinstance(value, Field) and value.form == Form.POSITION


def _integers(values: tuple[Expr, ...]) -> set[int] | None:
    found = [value.value for value in values if isinstance(value, Literal) and type(value.value) is int]
    return set(found) if len(found) == len(values) else None
