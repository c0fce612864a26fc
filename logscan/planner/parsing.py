"""Parses each nested value once, however many of its members a statement names, and however often."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from logscan.functions.conditions import all_of, conjuncts
from logscan.functions.table import computed_once
from logscan.plan import types
from logscan.plan.expressions import (
    Call,
    Column,
    Expr,
    Field,
    FieldName,
    Form,
    Lambda,
    Parameter,
    Subquery,
    can_fail,
    is_volatile,
)
from logscan.plan.nodes import Aggregate, Extend, Filter, Plan, Provided, Query, Stage, Unnest
from logscan.plan.properties import Property
from logscan.plan.tree import Tree, children, find_all, map_children, rewrite, substitute, walk
from logscan.planner.gather import is_row_wise, runs_on_readers
from logscan.schema_infer import nesting


def parse_once(query: Query) -> Query:
    if not any(call.has(Property.PARSES) for call in find_all(query, Call)):
        return rewrite(query, _before_grouping) if _is_costly(query) else query
    query = _gather_members(_unnest_members(rewrite(query, _before_grouping)))
    return map_children(query, _share_parses)


def _is_costly(tree: Tree) -> bool:
    return any(call.template.costly for call in find_all(tree, Call))


def _before_grouping(node: Tree) -> Tree:
    """Computes the inputs of an aggregate that parse or are costly as columns, so the readers do it and send less."""
    if not (isinstance(node, Aggregate) and is_row_wise(node.input)):
        return node
    arguments = (arg for _, part in node.aggregates if not part.filter for arg in part.args)
    provided = Provided(node.input)
    columns = {
        value: Column(type=value.type)
        for value in (*(key for _, key in node.keys), *arguments)
        if (any(_parses(value, ())) or _is_costly(value))
        and runs_on_readers(value, provided)
        and not is_volatile(value)
    }
    if not columns:
        return node
    named = substitute(dataclasses.replace(node, input=Plan()), lambda part: columns.get(part))
    return dataclasses.replace(named, input=Extend(node.input, tuple((c, value) for value, c in columns.items())))


def _names_by_subject(tree: Tree) -> dict[Expr, list[FieldName]]:
    """The names that are looked up in each value, once for each time."""
    names = defaultdict(list)
    for call in find_all(tree, Call):
        if call.has(Property.READS_MEMBER):
            names[call.args[0]].append(nesting.name_of_member(call))
    return names


def _unnest_members(query: Query) -> Query:
    """Has the kernel split an array of objects straight into the members that are named, and unnests those."""
    names, mentions = _names_by_subject(query), Counter(find_all(query, Column))
    columns: dict[tuple[Expr, FieldName], Column] = {}

    def by_members(node: Tree) -> Tree:
        if not isinstance(node, Unnest):
            return node
        source, arrays = node.input, []
        for element, array in node.arrays:
            if not (element in names and isinstance(array, Call) and array.has(Property.READS_ELEMENTS)):
                arrays.append((element, array))
                continue
            wanted = {name: Column(label=nesting.path_of(element, name), type=types.UNCAST) for name in names[element]}
            columns.update({(element, name): column for name, column in wanted.items()})
            if mentions[element] > len(names[element]) + 1:
                wanted[nesting.ITSELF] = element
            parsed: Expr
            match array.args[0]:
                case Field(scan, Form.TEXT, name):
                    parsed = Field(scan, Form.UNNESTED, name, tuple(wanted))
                case value:
                    parse = nesting.columns(value, list(wanted))
                    parsed = Column(type=parse.type)
                    source = Extend(source, ((parsed, parse),))
            arrays += [(column, nesting.nth(parsed, n, array.type)) for n, column in enumerate(wanted.values(), 1)]
        return dataclasses.replace(node, input=source, arrays=tuple(arrays))

    def unnested(node: Tree) -> Tree:
        if isinstance(node, Call) and node.has(Property.READS_MEMBER):
            return columns.get((node.args[0], nesting.name_of_member(node)), node)
        return node

    return rewrite(rewrite(query, by_members), unnested)


def _gather_members(query: Query) -> Query:
    """Makes the lookups in one value results of the same call."""
    names = {subject: list(dict.fromkeys(each)) for subject, each in _names_by_subject(query).items()}

    def gathered(node: Tree) -> Tree | None:
        if not (isinstance(node, Call) and node.has(Property.READS_MEMBER) and len(names[node.args[0]]) > 1):
            return None
        wanted = names[node.args[0]]
        together = nesting.members(substitute(node.args[0], gathered), wanted)
        return nesting.nth(together, wanted.index(nesting.name_of_member(node)) + 1, node.type)

    return substitute(query, gathered)


def _share_parses(tree: Any) -> Any:
    """Computes a parse that is repeated in a lambda, or in a run of stages, where it is first needed."""
    if isinstance(tree, Filter | Extend | Unnest | Aggregate):
        stages: list[Stage] = [tree]
        while isinstance(stages[0].input, Filter | Extend | Unnest):
            stages.insert(0, stages[0].input)
        plan = _share_parses(stages[0].input)
        for stage in _sharing([dataclasses.replace(stage, input=Plan()) for stage in stages]):
            plan = dataclasses.replace(map_children(stage, _share_parses), input=plan)
        return plan
    if isinstance(tree, Lambda) and (parse := _most_worth_sharing([tree.body], tree.parameters)):
        body = tree.body
        shared = computed_once(parse, lambda value: substitute(body, lambda node: value if node == parse else None))
        return _share_parses(dataclasses.replace(tree, body=shared))
    return map_children(tree, _share_parses)


def _sharing(stages: list[Stage]) -> list[Stage]:
    """The stages, which are in the order in which they run, with an Extend for each repeated parse."""
    while parse := _most_worth_sharing(stages, ()):
        column = Column(type=parse.type)
        first = next(place for place, stage in enumerate(stages) if parse in _parses(stage, ()))
        earlier, later = stages[:first], stages[first:]
        if isinstance(stage := later[0], Filter):  # Rows that fail the tests before it need not be parsed.
            tests = conjuncts(stage.predicate)
            if split := next(place for place, test in enumerate(tests) if parse in _parses(test, ())):
                earlier.append(Filter(Plan(), all_of(tests[:split])))
                later[0] = Filter(Plan(), all_of(tests[split:]))
        stages = [*earlier, Extend(Plan(), ((column, parse),)), *(_with_column(each, parse, column) for each in later)]
    return stages


def _with_column(stage: Stage, parse: Call, column: Column) -> Stage:
    def replaced(node: Tree) -> Tree | None:
        if isinstance(node, Subquery):
            return node
        return column if node == parse else None

    return substitute(stage, replaced)


def _most_worth_sharing(trees: list[Stage] | list[Expr], parameters: tuple[Parameter, ...]) -> Call | None:
    """The largest parse that is repeated. Those inside it are then no longer so."""
    counts = Counter(parse for tree in trees for parse in _parses(tree, parameters))
    return max((parse for parse, count in counts.items() if count > 1), key=lambda parse: parse.size, default=None)


def _parses(tree: Tree, parameters: tuple[Parameter, ...]) -> Iterator[Call]:
    """The parses that need no parameters but these, and that may as well be computed for rows that would skip them."""
    if isinstance(tree, Subquery):
        return
    if isinstance(tree, Call) and tree.has(Property.PARSES) and not (can_fail(tree) or is_volatile(tree)):
        own = {parameter for function in find_all(tree, Lambda) for parameter in function.parameters}
        if {node for node in walk(tree) if isinstance(node, Parameter)} <= {*own, *parameters}:
            yield tree
    for child in children(tree):
        yield from _parses(child, parameters)
