"""Moves filters towards the scans, where the readers and the byte filter can apply them."""

from __future__ import annotations

import dataclasses

from logscan.functions.conditions import all_of, conjuncts
from logscan.plan.expressions import Expr, can_fail, is_volatile, references
from logscan.plan.nodes import Extend, Filter, Join, Plan, Provided, Query, Sort, Unnest
from logscan.plan.tree import Tree, rewrite
from logscan.planner.split import is_row_wise, runs_on_readers


def push_filters_down(query: Query) -> Query:
    return rewrite(query, _push)


def _push(node: Tree) -> Tree:
    match node:
        case Filter(source, predicate):
            return _filtered(source, conjuncts(predicate))
        case Join(left, right, kind, condition):
            # A condition of an outer join only decides what matches, so it may thin just the side that is not kept.
            tests = conjuncts(condition)
            left, tests = _into(left, tests) if kind in ("inner", "right") else (left, tests)
            right, tests = _into(right, tests) if kind in ("inner", "left") else (right, tests)
            return Join(left, right, kind, all_of(tests))
    return node


def _filtered(source: Plan, tests: list[Expr]) -> Plan:
    match source:
        case Join(left, right, kind):
            left, tests = _into(left, tests) if kind in ("inner", "left") else (left, tests)
            right, tests = _into(right, tests) if kind in ("inner", "right") else (right, tests)
            source = dataclasses.replace(source, left=left, right=right)
        case Sort(inner) | Unnest(inner) | Extend(inner):
            inner, tests = _into(inner, tests)
            source = dataclasses.replace(source, input=inner)
    if is_row_wise(source):
        # The tests that need no subquery or outer row go first, unless one could then meet a row that makes it fail.
        early: list[Expr] = []
        late: list[Expr] = []
        provided = Provided(source)
        for test in tests:
            (early if runs_on_readers(test, provided) and not (late and can_fail(test)) else late).append(test)
        source, tests = Filter(source, all_of(early)) if early else source, late
    return Filter(source, all_of(tests)) if tests else source


def _into(source: Plan, tests: list[Expr]) -> tuple[Plan, list[Expr]]:
    """Applies to `source` the tests that need only its columns and are harmless on rows they would not have seen."""
    provided = Provided(source)
    moved: list[Expr] = []
    kept: list[Expr] = []
    for test in tests:
        fits = not can_fail(test) and not is_volatile(test) and all(used in provided for used in references(test))
        (moved if fits else kept).append(test)
    return (_filtered(source, moved) if moved else source), kept
