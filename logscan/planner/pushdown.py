"""Moves filters and computed columns towards the scans, where the readers and the byte filter can apply them."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from logscan.functions.conditions import all_of, conjuncts
from logscan.plan import types
from logscan.plan.expressions import Expr, Reference, can_fail, is_volatile, references
from logscan.plan.nodes import Aggregate, Extend, Filter, Join, Plan, Provided, Query, Sort, Unnest, Window
from logscan.plan.tree import Tree, rewrite, substitute
from logscan.planner.gather import is_row_wise, runs_on_readers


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
            return dataclasses.replace(node, left=left, right=right, condition=all_of(tests))
        case Extend(Window(source, windows), assignments) if is_row_wise(_unsorted(source)):
            provided = Provided(source)
            if all(runs_on_readers(value, provided) for _, value in assignments):
                return Window(Extend(source, assignments), windows)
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
        case Filter(inner) if not is_row_wise(inner):
            inner, tests = _into(inner, tests)
            source = dataclasses.replace(source, input=inner)
        case Aggregate(inner, keys, _, ()) if keys:
            inner, tests = _into_groups(inner, tests, dict(keys))
            source = dataclasses.replace(source, input=inner)
        case Window(inner, windows):
            shared = set.intersection(*(set(window.partition) for _, window in windows))
            inner, tests = _into_groups(inner, tests, {key: key for key in shared})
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


def _unsorted(plan: Plan) -> Plan:
    return _unsorted(plan.input) if isinstance(plan, Sort) else plan


def _into_groups(source: Plan, tests: list[Expr], keys: Mapping[Any, Expr]) -> tuple[Plan, list[Expr]]:
    """Applies to `source` the tests of keys alone, and gives the other tests.

    Such a test keeps or drops whole groups. Equal numbers can differ in sign, so tests of those stay.
    """
    plain = {
        name: key for name, key in keys.items() if types.is_text(key.type) and not (is_volatile(key) or can_fail(key))
    }
    moved = [
        test
        for test in tests
        if not (can_fail(test) or is_volatile(test))
        and (used := references(test))
        and all(each in plain for each in used)
    ]
    inner = [substitute(test, lambda node: plain.get(node) if isinstance(node, Reference) else None) for test in moved]
    return (_filtered(source, inner) if moved else source), [test for test in tests if test not in moved]


def _into(source: Plan, tests: list[Expr]) -> tuple[Plan, list[Expr]]:
    """Applies to `source` the tests that need only its columns and are harmless on rows they would not have seen."""
    provided = Provided(source)
    moved: list[Expr] = []
    kept: list[Expr] = []
    for test in tests:
        fits = not can_fail(test) and not is_volatile(test) and all(used in provided for used in references(test))
        (moved if fits else kept).append(test)
    return (_filtered(source, moved) if moved else source), kept
