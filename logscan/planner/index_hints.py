"""What a block must hold for any of its events to pass a plan's filters, in terms that an index can rule out."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from logscan.common.errors import StatementError
from logscan.functions.conditions import conjuncts
from logscan.plan.expressions import Call, Column, Expr, Field, Form, Literal, Sought, as_written, is_volatile
from logscan.plan.nodes import Extend, Filter, Plan, Stage
from logscan.plan.properties import Property
from logscan.plan.tree import substitute

MAX_ALTERNATIVES = 256


class HasTokens(NamedTuple):
    field: Field
    text: str


class HasWords(NamedTuple):
    """The hint that an event has these words somewhere, as a bare term needs."""

    text: str


class InRange(NamedTuple):
    """The hint that a field is in a range. Both ends count, since rounding to a double can bring a value onto one."""

    field: Field
    least: float
    greatest: float


class OneOf(NamedTuple):
    alternatives: tuple[tuple[Hint, ...], ...]


class OfAnyValue(NamedTuple):
    """Hints on a field that may be met by one of its `elements` instead."""

    elements: Field
    hints: tuple[Hint, ...]


Hint: TypeAlias = HasTokens | HasWords | InRange | OneOf | OfAnyValue


def conditions_of(stages: Plan) -> tuple[Expr, ...]:
    """The tests that an event must pass, in terms of its fields as far as they can be."""
    if not isinstance(stages, Stage):
        return ()
    found = conditions_of(stages.input)
    if not isinstance(stages, Filter):
        return found
    definitions: dict[Expr, Expr] = {}
    below = stages.input
    while isinstance(below, Stage):
        definitions.update(below.assignments if isinstance(below, Extend) else ())
        below = below.input
    return (*found, *(_spelt_out(test, definitions) for test in conjuncts(stages.predicate)))


def _spelt_out(test: Expr, definitions: dict[Expr, Expr]) -> Expr:
    budget = MAX_ALTERNATIVES  # Definitions that each use the last one twice would double at every step.

    def defined(node: object) -> Expr | None:
        nonlocal budget
        if not isinstance(node, Column) or node not in definitions or (budget := budget - 1) < 0:
            return None
        return None if is_volatile(definitions[node]) else substitute(definitions[node], defined)

    with contextlib.suppress(StatementError, RecursionError):
        return substitute(test, defined) if definitions else test
    return test


def hints_of(condition: Expr) -> tuple[Hint, ...]:
    """Hints that all hold of a block in which the condition is true of some event."""
    if not isinstance(condition, Call):
        return ()
    match condition.args:
        case (_, _, Field(form=Form.WORDS), Literal(str(words))) if condition.has(Property.HAS_TOKENS) and words:
            return (HasWords(words),)
        case (_, _, Field(form=Form.TEXT | Form.LEVEL) as field, Literal(str(tokens))) if (
            condition.has(Property.HAS_TOKENS) and tokens
        ):
            return (HasTokens(field, tokens),)
        case (_, Sought(search=search)) if condition.has(Property.SEARCHES):
            return hints_of(as_written(condition)) if len(search.alternatives) <= MAX_ALTERNATIVES else ()
        case (own, Field() as elements, _) if condition.has(Property.OR_OF_ELEMENT):
            return (OfAnyValue(elements, hints),) if (hints := hints_of(own)) else ()
        case (inner, *_) if condition.has(Property.SAME):
            return hints_of(inner)
        case args if condition.has(Property.ALL):
            return tuple(hint for arg in args for hint in hints_of(arg))
        case args if condition.has(Property.ANY):
            return _one_of(map(hints_of, args))
        case (value, *candidates) if condition.has(Property.AMONG) and len(candidates) <= MAX_ALTERNATIVES:
            return _one_of(_compared(value, candidate, at_least=True, at_most=True) for candidate in candidates)
        case (left, right) if condition.has(Property.AT_LEAST) or condition.has(Property.AT_MOST):
            at_least, at_most = condition.has(Property.AT_LEAST), condition.has(Property.AT_MOST)
            return _compared(left, right, at_least, at_most) or _compared(right, left, at_most, at_least)
    return ()


def _one_of(alternatives: Iterable[tuple[Hint, ...]]) -> tuple[Hint, ...]:
    each = tuple(alternatives)
    return (OneOf(each),) if all(each) and len(each) <= MAX_ALTERNATIVES else ()


def _compared(value: Expr, bound: Expr, at_least: bool, at_most: bool) -> tuple[Hint, ...]:
    match _unconverted(value), _unconverted(bound):
        case Field(form=Form.TEXT | Form.LEVEL) as field, Literal(str(text)) if at_least and at_most:
            return (HasTokens(field, text),)
        case Field(form=Form.NUMBER | Form.NUMBER_IF_ANY | Form.TIME) as field, Literal(int(number) | float(number)):
            return (InRange(field, float(number) if at_least else -math.inf, float(number) if at_most else math.inf),)
    return ()


def _unconverted(value: Expr) -> Expr:
    """The value inside any calls that keep text the same, and numbers in order."""
    while isinstance(value, Call) and (value.has(Property.SAME) or value.has(Property.SAME_NUMBER)):
        value = value.args[0]
    return value
