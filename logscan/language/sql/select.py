"""One `select`: from, where, grouping, windows, the items, distinct and order by, in that order."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from logscan.common.errors import StatementError
from logscan.language.alike import compared_alike
from logscan.language.expressions import Binder, field_name, whole_number
from logscan.language.grouping import Grouping, grouping_sets
from logscan.language.scope import DEFAULT_TABLE, Scope, named_columns, text_fields_of
from logscan.language.sql.periods import series_of, with_earlier_periods, with_empty_buckets
from logscan.language.sql.tables import as_table, bind_tables, one_row
from logscan.language.syntax import Node, blamed_on, refuse, unquote
from logscan.plan import types
from logscan.plan.expressions import (
    AggregateCall,
    Column,
    Expr,
    Field,
    FieldName,
    Literal,
    Reference,
    SortKey,
    Subquery,
    WindowCall,
    dotted,
    references,
)
from logscan.plan.nodes import Extend, Filter, Join, Output, Plan, Query, Scan, Sort, Window
from logscan.plan.tree import T, Tree, children, substitute, walk

if TYPE_CHECKING:
    from logscan.language.sql.queries import Context


@dataclasses.dataclass(frozen=True)
class _Clauses(Tree):
    """The expressions that are evaluated after grouping."""

    outputs: tuple[Output, ...]
    having: Expr | None
    order: tuple[SortKey, ...]
    sets: tuple[tuple[Expr, ...], ...] = ()


def bind_select(node: Node, order_by: Node | None, context: Context) -> Query:
    _, distinct, items, tables, where, group_by, having, named_windows = _parts(node)
    source, scope = bind_tables(tables, context) if tables else as_table(context.events(), DEFAULT_TABLE, None, context)
    plan = Filter(source, context.binder(scope, "where").condition(where)) if where else source
    plan = compared_alike(plan) if isinstance(source, Join) else plan

    windows = {unquote(w.children[0]).lower(): w.children[1] for w in named_windows.children} if named_windows else {}
    plain = context.binder(scope, "an aggregate")
    binder = dataclasses.replace(plain, clause="select", inside_aggregate=plain, windows=windows)
    outputs = _outputs(items, scope, binder)
    sets = grouping_sets(group_by, lambda key: _group_key(key, outputs, binder)) if group_by else [[]]
    keys = [key for keys in sets for key in keys]

    def alias_unless_key(name: FieldName) -> Expr:
        value = _input_column(scope, name)
        return value if value in keys and value else _alias(outputs, name) or scope.resolve(name)

    sorter = dataclasses.replace(binder, resolve=lambda name: _alias(outputs, name) or scope.resolve(name))
    tester = dataclasses.replace(binder, resolve=alias_unless_key, clause="having", windows=None)
    clauses = _Clauses(
        outputs,
        tester.condition(having) if having else None,
        sorter.sort_keys(order_by, lambda key: by_position(key, outputs) or sorter.bind(key)),
    )
    if having and clauses.having and any(_own(clauses.having, WindowCall)):
        raise refuse("A window function is not allowed in having.", having)

    if group_by or having or any(_own_aggregates(clauses)):
        plan, clauses = with_earlier_periods(plan, dataclasses.replace(clauses, sets=tuple(map(tuple, sets))))
        plan, clauses = _grouped(plan, clauses, binder)
    elif not tables and not _reads(source, Query(plan, outputs), clauses):
        plan = substitute(plan, lambda part: one_row() if part == source else None)

    if calls := {call: Column(type=call.type) for call in _own(clauses, WindowCall)}:
        plan = Window(plan, tuple((column, call) for call, column in calls.items()))
        clauses = _replace(clauses, calls)
    computed = {
        o.value: Column(label=o.name, type=o.value.type) for o in clauses.outputs if not isinstance(o.value, Reference)
    }
    if computed:
        plan = Extend(plan, tuple((column, value) for value, column in computed.items()))
        clauses = _replace(clauses, computed)
    if distinct:
        selected = [output.value for output in clauses.outputs]
        keys = [*selected, *filter(None, map(text_fields_of, selected))]
        grouping = Grouping(plan, [keys], binder.places, "must be selected, to sort a select distinct by it")
        clauses = grouping.apply(dataclasses.replace(clauses, having=None))
        kept = (_with_text_fields(*each, grouping) for each in zip(clauses.outputs, selected, strict=True))
        clauses = dataclasses.replace(clauses, outputs=tuple(kept))
        plan = grouping.plan()
    return Query(Sort(plan, clauses.order) if clauses.order else plan, clauses.outputs)


def _with_text_fields(output: Output, selected: Expr, grouping: Grouping) -> Output:
    """An output of `select distinct`. If it is whole events, their levels and pairs can still be named."""
    if not (more := text_fields_of(selected)):
        return output
    event, beside = output.value, grouping.apply(more)
    assert isinstance(event, Column) and isinstance(beside, Column)
    return Output(output.name, dataclasses.replace(event, text_fields_id=beside.id))


def _parts(select: Node) -> list[Any]:
    """A select's clauses, by kind. `select where …` is short for `select * where …`."""
    keyword, first, *rest = select.children
    if isinstance(first, Node):
        return [keyword, None, Node("items", [Node("all_columns", [keyword])]), None, first, *rest]
    return select.children


def _grouped(source: Plan, clauses: _Clauses, binder: Binder) -> tuple[Plan, _Clauses]:
    series = list(dict.fromkeys(filter(None, (series_of(key) for keys in clauses.sets for key in keys))))
    if len(series) > 1 or (series and len(clauses.sets) > 1):
        raise StatementError("time_series can be used once in a group by, and not with grouping sets.")
    sets = [[series[0].args[1] if series_of(key) else key for key in keys] for keys in clauses.sets]
    grouping = Grouping(source, sets, binder.places, "must be in group by, or inside an aggregate")
    clauses = grouping.apply(dataclasses.replace(clauses, sets=()))
    groups = grouping.plan()
    plan: Plan = Filter(groups, clauses.having) if clauses.having else groups
    clauses = dataclasses.replace(clauses, having=None)
    if not series:
        return plan, clauses
    bucket = next(column for column, key in groups.keys if key == series[0].args[1])
    plan, clauses, shown = with_empty_buckets(plan, groups, series[0], bucket, clauses)
    return plan, dataclasses.replace(clauses, order=(*clauses.order, SortKey(shown)))


def by_position(node: Node, outputs: Sequence[Output]) -> Expr | None:
    """The item that a bare number in group by or order by stands for."""
    if node.kind != "number":
        return None
    position = whole_number(node.children[0])
    if not 1 <= position <= len(outputs):
        raise refuse(f"There is no column {position}: the query selects {len(outputs)}.", node)
    if any(output.value.type == types.EVENT for output in outputs[:position]):
        raise refuse("The columns of * have no positions. Name the field.", node)
    return outputs[position - 1].value


def _outputs(items: Node, scope: Scope, binder: Binder) -> tuple[Output, ...]:
    outputs: list[Output] = []
    for item in items.children:
        if item.kind == "all_columns":
            table = dotted(field_name(item.children[0])) if len(item.children) > 1 else None
            columns = scope.columns if table is None else dict(scope.tables).get(table.lower())
            if columns is None:
                cure = (
                    f"If it is an object, select {table} for all of it, or its members by name, as in {table}.name. "
                    f"For a row for each member, add cross join unnest({table}) as m(key, value)."
                )
                raise refuse(f"There is no table {table}. {cure}", item)
            binder.places.update((column.value, item) for column in columns)
            outputs += columns
        else:
            value, alias = item.children
            name = unquote(alias) if alias else _written_name(value, scope)
            outputs.append(Output(f"_col{len(outputs)}" if name is None else name, binder.bind(value)))
    return tuple(outputs)


def _written_name(node: Node, scope: Scope) -> str | None:
    if node.kind == "member":
        return unquote(node.children[1])
    if node.kind != "reference":
        return None
    name = field_name(node.children[0])
    if name[-1].is_athena:
        return name[-1].text
    table = name[0].text.lower()
    # With no other table about, `log.level` is more likely the field's whole name.
    is_qualified = (
        len(name) > 1 and scope.table(table) is not None and (table != DEFAULT_TABLE or len(scope.tables) > 1)
    )
    return dotted(name[1:] if is_qualified else name)


def _alias(outputs: Sequence[Output], name: FieldName) -> Expr | None:
    values = named_columns(outputs, name)
    if len(values) > 1:
        raise StatementError(f"More than one column is called {dotted(name)}. Give them aliases.")
    # A quoted name that is spelt otherwise than the selected field is another field.
    is_other_field = (
        values and isinstance(values[0], Field) and name[-1].exact and dotted(name) not in (o.name for o in outputs)
    )
    return values[0] if values and not is_other_field else None


def _input_column(scope: Scope, name: FieldName) -> Expr | None:
    try:
        return scope.resolve(name)
    except StatementError:
        return None


def _group_key(node: Node, outputs: Sequence[Output], binder: Binder) -> Expr:
    """The value of one key of group by.

    A name is the input's if the input is known to have it, as in Trino, and otherwise an alias.
    """
    selected = {reference for output in outputs for reference in references(output)}

    def resolve(name: FieldName) -> Expr:
        alias = _alias(outputs, name)
        try:
            value = binder.resolve(name)
        except StatementError:
            if alias is None:
                raise
            return alias
        is_known = value in selected or isinstance(value, Column)
        return value if alias is None or is_known else alias

    key = by_position(node, outputs) or dataclasses.replace(binder, resolve=resolve).bind(node)
    with blamed_on(node):
        if any(_own(key, AggregateCall)):
            raise StatementError("group by cannot use an aggregate or a window function.")
    return key


def _own(tree: Tree, kind: type[T]) -> Iterable[T]:
    """The nodes of a kind that belong to this select, and not to a subquery in it."""
    if isinstance(tree, kind):
        yield tree
    elif isinstance(tree, Subquery):
        yield from _own(tree.member, kind) if tree.member else ()
    else:
        for child in children(tree):
            yield from _own(child, kind)


def _own_aggregates(clauses: _Clauses) -> Iterable[AggregateCall]:
    def without_window_functions(part: Tree) -> Tree | None:
        if not isinstance(part, WindowCall):
            return None
        inner = (
            *part.function.args,
            *part.partition,
            *(key.value for key in part.order),
            *filter(None, [part.function.filter]),
        )
        return _Clauses(tuple(Output("", value) for value in inner), None, ())

    return _own(substitute(clauses, without_window_functions), AggregateCall)


def _reads(scan: Plan, query: Query, clauses: _Clauses) -> bool:
    """Whether a select with no from is about the log. `select 1 + 1` is not, and has one row."""
    if not isinstance(scan, Scan):
        return True  # There is a search in front.
    fields = (node for tree in (query, clauses) for node in walk(tree) if isinstance(node, Field))
    return any(field.scan == scan.id for field in fields) or any(_own(clauses, WindowCall))


def _replace(clauses: _Clauses, columns: dict[WindowCall, Column] | dict[Expr, Column]) -> _Clauses:
    """The clauses with a column in place of each of these values.

    Constants inside expressions stay as they are, since some functions need them so.
    """
    outputs = tuple(Output(o.name, columns.get(o.value, o.value)) for o in clauses.outputs)  # type: ignore[call-overload]
    kept = dataclasses.replace(clauses, outputs=outputs)
    return substitute(kept, lambda part: None if isinstance(part, Literal) else columns.get(part))
