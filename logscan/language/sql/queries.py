"""Whole queries: `with`, set operations, `values`, and the sort and limit around them."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from logscan.common.errors import StatementError, did_you_mean
from logscan.functions.aggregates import plain
from logscan.functions.comparison import compare
from logscan.functions.rows import fields_of
from logscan.language.expressions import Binder, whole_number
from logscan.language.scope import DEFAULT_TABLE, Scope, text_fields_of
from logscan.language.sql.select import bind_select, by_position
from logscan.language.syntax import MAX_NESTING, AthenaToken, Node, blamed_on, refuse, unquote
from logscan.plan import types
from logscan.plan.expressions import Column, Field, Form, WindowCall, integer
from logscan.plan.nodes import Filter, Limit, Output, Plan, Query, SetOperation, Sort, Values, Window
from logscan.schema_infer.conversion import canonical, unify

MAX_TABLE_USES = 500
"""The most uses of tables in a statement. A `with` query is compiled anew for each, and uses of uses multiply."""


@dataclass(frozen=True)
class Context:
    """What a query can see of the statement around it."""

    scan: Callable[[str], tuple[Plan, int]]
    stores: Mapping[str, str]
    ctes: Mapping[str, tuple[Node, Context]] = field(default_factory=dict)
    outer: Scope | None = None
    cte_depth: int = 0
    table_uses: Iterator[int] = field(default_factory=itertools.count)

    def query(self, node: Node) -> Query:
        return bind_query(node, self)

    def binder(self, scope: Scope, clause: str) -> Binder:
        return Binder(scope.resolve, clause, dataclasses.replace(self, outer=scope).query)

    def events(self, table: str = "") -> Query:
        plan, scan = self.scan(table)
        return Query(plan, (Output(f"{DEFAULT_TABLE}.", Field(scan, Form.EVENT)),))

    def table(self, path: Node) -> Query:
        *qualifiers, token = path.tokens()
        name = unquote(token).lower()
        if next(self.table_uses) >= MAX_TABLE_USES:
            raise refuse(f"The statement uses tables more than {MAX_TABLE_USES} times.", token)
        if name in self.ctes and not qualifiers:
            if self.cte_depth >= MAX_NESTING:
                raise refuse(f"The statement's with queries are nested past {MAX_NESTING} levels.", token)
            cte, context = self.ctes[name]
            _, names, body = cte.children
            return self.renamed(dataclasses.replace(context, cte_depth=self.cte_depth + 1).query(body), names)
        if isinstance(token, AthenaToken):
            _check_athena_table(path)
        elif qualifiers:
            raise refuse(f"A table's name has no dots. The source is the table {DEFAULT_TABLE}.", path)
        elif name != DEFAULT_TABLE and name not in self.stores:
            hint = did_you_mean(name, [*self.ctes, *self.stores]) or f" The source is the table {DEFAULT_TABLE}."
            raise refuse(f"There is no table {token}.{hint}", token)
        return self.events(self.stores.get(name, ""))

    @staticmethod
    def renamed(query: Query, names: Node | None) -> Query:
        if names is None:
            return query
        if len(names.children) != len(query.outputs) or any(o.value.type == types.EVENT for o in query.outputs):
            raise refuse(f"These {len(names.children)} names do not match the table's columns.", names)
        pairs = zip(names.children, query.outputs, strict=True)
        return Query(query.plan, tuple(Output(unquote(name), output.value) for name, output in pairs))


def _check_athena_table(path: Node) -> None:
    *qualifiers, name = (unquote(token).lower() for token in path.tokens())
    if len(qualifiers) > 2:
        raise refuse("A table's name has at most three parts: catalog.database.table.", path)
    if qualifiers[-1:] == ["information_schema"] or "$" in name:
        raise refuse("There are no tables of metadata. `logscan fields` lists the source's fields.", path)


def bind_query(node: Node, context: Context) -> Query:
    match node:
        case Node("select"):
            return bind_select(node, None, context)
        case Node("values", rows):
            return _values(rows, context)
        case Node("set_operation"):
            return _set_operation(node, context)
    parts = {child.kind: child for child in node.children if child and child.kind in ("ctes", "order_by", "page")}
    body = node.children[1] if "ctes" in parts else node.children[0]
    for cte in parts["ctes"].children if "ctes" in parts else ():
        context = dataclasses.replace(context, ctes={**context.ctes, unquote(cte.children[0]).lower(): (cte, context)})
    if body.kind == "select":
        query = bind_select(body, parts.get("order_by"), context)
    else:
        query = _sorted(bind_query(body, context), parts.get("order_by"), context)
    if "page" not in parts:
        return query
    offset, count = _page(parts["page"])
    if count and any(token.type == "WITH_TIES" for token in parts["page"].tokens()):
        if "order_by" not in parts:
            raise refuse("with ties needs an order by.", parts["page"])
        return Query(Limit(_with_ties(query.plan, offset + count), offset, None), query.outputs)
    return Query(Limit(query.plan, offset, count), query.outputs)


def _with_ties(plan: Plan, count: int) -> Plan:
    """The first rows of a sort, and those that tie with the last of them."""
    assert isinstance(plan, Sort)
    rank = Column(type=types.BIGINT, label="rank")
    ranked = Window(plan.input, ((rank, WindowCall(plain("rank", rank.type), (), plan.keys, type=rank.type)),))
    return Sort(Filter(ranked, compare("<=", rank, integer(count))), plan.keys)


def _sorted(query: Query, order_by: Node | None, context: Context) -> Query:
    binder = context.binder(Scope(query.outputs), "order by")
    keys = binder.sort_keys(order_by, lambda key: by_position(key, query.outputs) or binder.bind(key))
    return Query(Sort(query.plan, keys), query.outputs) if keys else query


def _page(page: Node) -> tuple[int, int | None]:
    offsets, count = [], None
    for clause in filter(None, page.children):
        numbers = [whole_number(token) for token in clause.children if token.type in ("NUMBER", "PARAMETER")]
        if clause.kind == "fetch":
            count = numbers[0] if numbers else 1
        else:
            count = numbers.pop() if clause.kind == "limit" and numbers else count
            offsets += numbers
    if len(offsets) > 1:
        raise refuse("The offset is given twice.", page)
    return sum(offsets), count


def _values(rows: Sequence[Node], context: Context) -> Query:
    binder = Binder(Scope().resolve, "values")
    bound = [fields_of(value) if value.type.name == "row" else [value] for value in map(binder.bind, rows)]
    for row, values in zip(rows, bound, strict=True):
        if len(values) != len(bound[0]):
            raise refuse(f"This row has {len(values)} values, and the first has {len(bound[0])}.", row)
    by_column = [unify(column, "The values of a column") for column in zip(*bound, strict=True)]
    columns = tuple(Column(type=column[0].type) for column in by_column)
    outputs = tuple(Output(f"_col{index}", column) for index, column in enumerate(columns))
    return Query(Values(columns, tuple(zip(*by_column, strict=True))), outputs)


def _set_operation(node: Node, context: Context) -> Query:
    left_node, keyword, quantifier, right_node = node.children
    left, right = bind_query(left_node, context), bind_query(right_node, context)
    operator = keyword.upper() + (" ALL" if str(quantifier).lower() == "all" else "")
    with blamed_on(keyword):
        if len(left.outputs) != len(right.outputs):
            raise StatementError(f"The two sides have {len(left.outputs)} and {len(right.outputs)} columns.")
        pairs = [
            unify((first.value, second.value), f"The two sides of column {number}")
            for number, (first, second) in enumerate(zip(left.outputs, right.outputs, strict=True), 1)
        ]
    sides = [
        tuple(value if operator == "UNION ALL" else canonical(value) for value in side)
        for side in zip(*pairs, strict=True)
    ]
    columns = [Column(type=value.type) for value in sides[0]]
    beside = []
    for place, pair in enumerate(pairs):
        if all(more := [text_fields_of(value) for value in pair]):
            beside.append(Column(type=types.EVENT))
            columns[place] = dataclasses.replace(columns[place], text_fields_id=beside[-1].id)
            sides = [(*side, value) for side, value in zip(sides, filter(None, more), strict=True)]
    plan = SetOperation(operator, ((left.plan, sides[0]), (right.plan, sides[1])), (*columns, *beside))
    return Query(plan, tuple(Output(output.name, column) for output, column in zip(left.outputs, columns, strict=True)))
