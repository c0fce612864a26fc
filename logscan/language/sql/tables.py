"""The `from` clause: tables, joins and `unnest`."""

from __future__ import annotations

import dataclasses
import itertools
from typing import TYPE_CHECKING

from lark import Token

from logscan.common.errors import StatementError
from logscan.functions import call
from logscan.functions.comparison import compare
from logscan.functions.conditions import all_of
from logscan.functions.rows import columns_of, fields_of, numbered_rows
from logscan.functions.table import UnboundLambda, as_array_call
from logscan.language.expressions import name_part
from logscan.language.scope import Scope
from logscan.language.syntax import Node, blamed_on, refuse, unquote
from logscan.plan import types
from logscan.plan.expressions import TRUE, Column, Expr, Lambda, Parameter, Subquery, new_id
from logscan.plan.nodes import Extend, Filter, Join, Output, Plan, Query, Unnest, Values
from logscan.plan.tree import find_all, substitute
from logscan.schema_infer.conversion import convert
from logscan.schema_infer.nesting import TEXTS, expanded

if TYPE_CHECKING:
    from logscan.language.sql.queries import Context

_UNTYPED = (types.UNCAST, types.JSON)


def one_row() -> Plan:
    return Values((), ((),))


def bind_tables(node: Node, context: Context) -> tuple[Plan, Scope]:
    match node:
        case Node("named_table", [path, alias]):
            return as_table(context.table(path), unquote(path.children[-1]), alias, context)
        case Node("derived_table", [query, alias]):
            return as_table(context.query(query), "", alias, context)
        case Node("unnest"):
            return _unnest(one_row(), Scope(outer=context.outer), node, context, outer=False)
        case Node("cross_join", [left, Node("cross_join" | "join", [first, *rest]) as right]) if _only_unnests(right):
            # A comma binds less tightly than a join, but the arrays are those of the tables before it.
            return bind_tables(Node(right.kind, [Node("cross_join", [left, first]), *rest]), context)
        case Node("cross_join", [left, right]):
            return _join(left, "inner", right, None, context)
    left, kind, right, condition = node.children
    return _join(left, (kind or "inner").lower(), right, condition, context)


def _only_unnests(node: Node) -> bool:
    match node:
        case Node("cross_join", [left, right]) | Node("join", [left, _, right, _]):
            return _only_unnests(left) and right.kind == "unnest"
    return node.kind == "unnest"


def as_table(query: Query, name: str, alias: Node | None, context: Context) -> tuple[Plan, Scope]:
    if alias:
        name, query = unquote(alias.children[0]), context.renamed(query, alias.children[1])
    columns = query.outputs
    if name and [column.value.type for column in columns].count(types.EVENT) == 1:
        columns = tuple(Output(f"{name}.", c.value) if c.value.type == types.EVENT else c for c in columns)
    return query.plan, Scope(columns, ((name.lower(), columns),) if name else (), context.outer)


def _side_by_side(left: Scope, right: Scope, node: Node) -> Scope:
    for name in dict(left.tables).keys() & dict(right.tables).keys():
        raise refuse(f"Two tables are called {name}. Give each an alias, as in `{name} a join {name} b`.", node)
    return Scope(left.columns + right.columns, left.tables + right.tables, left.outer, left.elements + right.elements)


def _join(left_node: Node, kind: str, right_node: Node, on: Node | None, context: Context) -> tuple[Plan, Scope]:
    left, left_scope = bind_tables(left_node, context)
    if right_node.kind == "unnest":
        plan, scope = _unnest(left, left_scope, right_node, context, outer=kind == "left")
        condition = context.binder(scope, "on").condition(on) if on and on.kind != "names" else TRUE
        if (on and on.kind == "names") or kind in ("right", "full"):
            raise refuse("Join unnest with cross join, join … on, or left join … on.", right_node)
        if kind != "left" or condition == TRUE:
            return Filter(plan, condition), scope
        if any(find_all(condition, Subquery)):
            raise refuse("The condition of left join unnest cannot have a subquery.", on or right_node)
        return _left_joined(plan, condition), scope
    right, right_scope = bind_tables(right_node, context)
    scope = _side_by_side(left_scope, right_scope, right_node)
    if on is None or on.kind != "names":
        return Join(left, right, kind, context.binder(scope, "on").condition(on) if on else TRUE), scope
    pairs = [(_using(left_scope, name), _using(right_scope, name)) for name in on.children]
    with blamed_on(on):
        joined = Join(left, right, kind, all_of([compare("=", *pair) for pair in pairs]))
        if kind == "full":
            values = [call("coalesce", *pair) for pair in pairs]
        else:
            values = [of_right if kind == "right" else of_left for of_left, of_right in pairs]
    merged = tuple((Column(type=value.type), value) for value in values)
    names = [unquote(name) for name in on.children]
    rest = (column for column in scope.columns if column.name.lower() not in map(str.lower, names))
    columns = (*(Output(name, column) for name, (column, _) in zip(names, merged, strict=True)), *rest)
    return Extend(joined, merged), dataclasses.replace(scope, columns=columns)


def _using(scope: Scope, name: Token) -> Expr:
    with blamed_on(name):
        return Scope(scope.columns).resolve((name_part(name),))


def _unnest(plan: Plan, scope: Scope, node: Node, context: Context, outer: bool) -> tuple[Unnest, Scope]:
    _, arguments, ordinality, alias = node.children
    values = [context.binder(scope, "unnest").bind(argument) for argument in arguments.children]
    values = [as_array_call(value) or value for value in values]
    tokens = alias.children[1].children if alias and alias.children[1] else []
    names, count = list(map(unquote, tokens)), max(0, len(tokens) - bool(ordinality))
    with blamed_on(alias or node):
        width = _names_for_each_uncast(values, count)
    arrays: list[Expr] = []
    for argument, value in zip(arguments.children, values, strict=True):
        with blamed_on(argument):
            if value.type not in _UNTYPED:
                arrays += _arrays_in(value)
            elif width == 1:
                arrays.append(convert(value, TEXTS))
            else:
                members = [(name_part(token),) for token in tokens[len(arrays) :][:width]]
                arrays += expanded(convert(value, types.UNCAST), members)
    if len(values) == 1 and _holds_rows(values[0]):
        # Athena gives the rows whole if there is one name for them.
        arrays = values if count == 1 else arrays
        names = names or list(values[0].type.elements[0].names)
    if not names and alias and len(arrays) == 1:
        names = [unquote(alias.children[0])]  # In `unnest(resources) r`, `r.arn` is a member of each element.
    labels = itertools.chain(names, itertools.repeat(""))
    elements = tuple((Column(label=next(labels), type=array.type.elements[0]), array) for array in arrays)
    unnested = Unnest(plan, elements, Column(type=types.BIGINT), outer)
    columns = [*(column for column, _ in elements), *([unnested.position] if ordinality else [])]
    outputs = tuple(Output(column.label or f"_col{index}", column) for index, column in enumerate(columns))
    _, own = as_table(Query(unnested, outputs), "", alias, context)
    if not alias and any(value.type in _UNTYPED for value in values):
        own = dataclasses.replace(own, elements=tuple(column for column in columns if column.type == types.UNCAST))
    return unnested, _side_by_side(scope, own, node)


def _names_for_each_uncast(values: list[Expr], names: int) -> int:
    """How many of the alias's names go to each argument that has no type to say so."""
    uncast = sum(value.type in _UNTYPED for value in values)
    spare = names - sum(len(_arrays_in(value)) if value.type.elements else 1 for value in values)
    if not uncast or spare <= 0:
        return 1
    if uncast > 1 and spare != uncast:
        raise StatementError(
            "It is not clear which names go with which array. "
            "Give each array's elements one name, as in `t(a, b)`, and read their members as `a.name`."
        )
    return 1 + spare // uncast


def _left_joined(unnest: Unnest, condition: Expr) -> Plan:
    """Tests the elements before they are unnested, so that a row with none that pass is kept as one with none."""
    columns, arrays = zip(*unnest.arrays, strict=True)
    columns += (unnest.position,)
    element = Parameter(new_id(), type=types.row_of([column.type for column in columns]))
    fields = dict(zip(columns, fields_of(element), strict=True))
    test = substitute(condition, lambda node: fields.get(node) if isinstance(node, Column) else None)
    rows = call(
        "filter",
        numbered_rows(*arrays),
        UnboundLambda(lambda _: Lambda((element,), test, type=test.type), type=types.FUNCTION),
    )
    kept = Column(type=element.type)
    unnested = Unnest(unnest.input, ((kept, rows),), Column(type=types.BIGINT), outer=True)
    return Extend(unnested, tuple(zip(columns, fields_of(kept), strict=True)))


def _arrays_in(value: Expr) -> list[Expr]:
    if value.type.name == "map":
        return [call("map_keys", value), call("map_values", value)]
    if value.type.name != "array":
        cure = "Make one with split(x, ',') or json_parse(x)"
        raise StatementError(f"unnest needs an array or a map, not {value.type}. {cure}.")
    return columns_of(value) if _holds_rows(value) else [value]


def _holds_rows(value: Expr) -> bool:
    return value.type.name == "array" and value.type.elements[0].name == "row"
