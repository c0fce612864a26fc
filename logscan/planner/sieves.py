"""Has the scanner leave out those of an array's objects that lack the literals which a test of each one needs.

A sieve is the byte filter at the scale of an element. It may keep too much, and the tests still run on what it keeps.
"""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator

from logscan.functions.conditions import conjuncts
from logscan.plan.expressions import Call, Expr, Field, Form, Lambda
from logscan.plan.nodes import Extend, Filter, Plan, Query, Unnest
from logscan.plan.properties import Property
from logscan.plan.tree import Tree, find_all, rewrite, substitute, walk
from logscan.planner.byte_filter import either_filter, element_filter
from logscan.scanner.request import Clause
from logscan.schema_infer import nesting


def sieve_for_lambdas(query: Query) -> Query:
    """Sieves an array that is only ever asked for the elements that pass some lambdas."""
    filters: dict[Expr, list[tuple[Clause, ...]]] = defaultdict(list)
    for call in _selections(query):
        array, test = call.args
        if isinstance(test, Lambda):
            filters[array].append(element_filter(test.body, {test.parameters[0]: array}))
    if not filters:
        return query
    mentions = Counter(call for call in find_all(query, Call) if call.has(Property.READS_ELEMENTS))
    sieved: dict[Tree, Expr] = {}
    for array, count in mentions.items():
        match array.args[0]:
            case Field(scan, Form.TEXT, name) if count == len(filters[array]) and (
                sieve := either_filter(filters[array])
            ):
                elements = Field(scan, Form.UNNESTED, name, (nesting.ITSELF,), sieve=sieve)
                sieved[array] = nesting.nth(elements, 1, array.type)
    return substitute(query, lambda node: sieved.get(node) if isinstance(node, Call) else None)


def _selections(query: Query) -> Iterator[Call]:
    """The calls for which an element that fails their lambda may as well be absent."""
    for node in walk(query):
        if isinstance(node, Call) and node.has(Property.SELECTS):
            yield node
        elif isinstance(node, Filter):  # Such an element can make a test NULL rather than false, which is all one here.
            tests = conjuncts(node.predicate)
            yield from (test for test in tests if isinstance(test, Call) and test.has(Property.ANY_ELEMENT))


def sieve_for_unnests(query: Query) -> Query:
    """Sieves an array that the scanner splits into members, by the filter on the rows that it gives."""
    return rewrite(query, _with_sieve) if any(find_all(query, Unnest)) else query


def _with_sieve(node: Tree) -> Tree:
    if isinstance(node, Filter):
        return dataclasses.replace(node, input=_sieved(node.input, node.predicate))
    return node


def _sieved(plan: Plan, predicate: Expr) -> Plan:
    if isinstance(plan, Extend):
        return dataclasses.replace(plan, input=_sieved(plan.input, predicate))
    # A place in the array, or a row for an empty one, would show that elements are missing.
    if not isinstance(plan, Unnest) or plan.is_numbered or plan.outer:
        return plan
    # Arrays that are unnested side by side must stay in step, so all must be members of the one field.
    match list({nesting.results_of(array) for _, array in plan.arrays}):
        case [Field(form=Form.UNNESTED, sieve=()) as field]:
            sieved = dataclasses.replace(field, sieve=element_filter(predicate, dict(plan.arrays)))
            arrays = tuple(
                (column, substitute(array, lambda node: sieved if node == field else None))
                for column, array in plan.arrays
            )
            return dataclasses.replace(plan, arrays=arrays)
    return plan
