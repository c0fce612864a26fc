"""Finds the group-bys whose readers' half the kernel can do, and gives that half to the readers."""

from __future__ import annotations

import dataclasses
import enum
from typing import NamedTuple

from logscan.functions.aggregates import extreme_parts, plain, sum_parts
from logscan.plan import types
from logscan.plan.expressions import AggregateCall, Expr, Field, Form, Reference, references
from logscan.plan.nodes import Aggregate, Gather, Plan, Provided, Query
from logscan.plan.tree import Tree, rewrite
from logscan.planner.gather import gives_every_row, with_gathered_columns
from logscan.planner.partials import PartialAggregate, split
from logscan.schema_infer.conversion import convert, read_number
from logscan.schema_infer.ordering import spelling_order


class Kind(enum.Enum):
    """The kernel's folds, by its names."""

    ROWS = enum.auto()
    COUNT = enum.auto()
    SUM_OF_INTEGERS = enum.auto()
    SUM_OF_FRACTIONS = enum.auto()
    SUM = enum.auto()
    LEAST = enum.auto()
    GREATEST = enum.auto()
    LEAST_TEXT = enum.auto()
    GREATEST_TEXT = enum.auto()


class Fold(NamedTuple):
    kind: Kind
    operand: Reference | None = None
    is_read_as_number: bool = False
    """Whether the result is the number that the fold's text spells."""


def fold_on_readers(query: Query) -> Query:
    folded = rewrite(query, _folded)
    return query if folded is query else with_gathered_columns(folded)


def folds_of(partial: Plan) -> list[Fold] | None:
    """The fold for each of a readers' aggregates, if the kernel can do them all, and group by those keys."""
    if not isinstance(partial, Aggregate):
        return None
    provided = Provided(partial.input)
    for _, key in partial.keys:
        if not (isinstance(key, Reference) and key in provided and _is_text_or_integer(key.type)):
            return None
    folds = [fold for _, part in partial.aggregates if (fold := _fold_of(part))]
    if len(folds) < len(partial.aggregates) or not all(fold.operand in provided for fold in folds if fold.operand):
        return None
    return folds


def _folded(node: Tree) -> Tree:
    match node:
        case Aggregate(Gather(stages, ordered=False), _, aggregates) if gives_every_row(stages):
            # Distinct values would be keys, and those are mostly too many to gain.
            if not any(part.distinct for _, part in aggregates):
                halves = split(node, stages, _FoldingAggregate())
                if halves and folds_of(halves.readers):
                    return halves.whole
    return node


class _FoldingAggregate(PartialAggregate):
    def merge(self, whole: AggregateCall) -> Expr | None:
        """The readers send the least or greatest uncast text, and both parts of that aggregate take it from there."""
        fields = [used for used in references(whole) if isinstance(used, Field)]
        texts, numbers = ([field for field in fields if field.type == kind] for kind in (types.UNCAST, types.NUMBER))
        if len(texts) == len(numbers) == 1 and texts[0].name == numbers[0].name and texts[0].form == Form.TEXT:
            for descending in (False, True):
                if whole in (parts := extreme_parts(descending, texts[0], numbers[0])):
                    text, number = map(self.part, _first_text_and_number(descending, texts[0]))
                    return extreme_parts(descending, text, number)[parts.index(whole)]
        return super().merge(whole)


def _first_text_and_number(descending: bool, text: Expr) -> tuple[AggregateCall, AggregateCall]:
    number = read_number(text, counted=False)
    order = spelling_order(text, number, descending)
    first_text, first_number = (
        dataclasses.replace(plain("first", each.type, each), order=order) for each in (text, number)
    )
    return first_text, first_number


def _is_text_or_integer(type_: types.Type) -> bool:
    return type_ in (types.UNCAST, types.VARCHAR, types.BIGINT)


def _fold_of(part: AggregateCall) -> Fold | None:
    match references(part):
        case []:
            return Fold(Kind.ROWS) if part == plain("count", types.BIGINT) else None
        case [operand]:
            return _folds_over(operand).get(part)
    return None


def _folds_over(operand: Reference) -> dict[AggregateCall, Fold]:
    """Each fold that this column can have, under the aggregate that means the same."""
    folds = {}
    if _is_text_or_integer(operand.type):
        folds[plain("count", types.BIGINT, operand)] = Fold(Kind.COUNT, operand)
    if operand.type == types.BIGINT:
        folds[plain("min", types.BIGINT, operand)] = Fold(Kind.LEAST, operand)
        folds[plain("max", types.BIGINT, operand)] = Fold(Kind.GREATEST, operand)
    if operand.type == types.UNCAST:
        for descending, kind in ((False, Kind.LEAST_TEXT), (True, Kind.GREATEST_TEXT)):
            text, number = _first_text_and_number(descending, operand)
            folds |= {text: Fold(kind, operand), number: Fold(kind, operand, is_read_as_number=True)}
    # A scanned integer has few enough digits that no sum overflows, which a computed one may not.
    if operand.type == types.NUMBER and isinstance(operand, Field):
        integers, fractions = sum_parts(operand)
        real = convert(operand, types.DOUBLE)
        folds[integers] = Fold(Kind.SUM_OF_INTEGERS, operand)
        folds[fractions] = Fold(Kind.SUM_OF_FRACTIONS, operand)
        folds[plain("sum", types.DOUBLE, real)] = Fold(Kind.SUM, operand)
        folds[plain("count", types.BIGINT, real)] = Fold(Kind.COUNT, operand)
    return folds
