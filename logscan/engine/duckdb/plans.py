"""Plans to DuckDB's SQL. Each node is one SELECT over its input; DuckDB flattens them and drops unused columns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from logscan.engine.duckdb.around import around_sql
from logscan.engine.duckdb.expressions import ExpressionWriter, sql_type
from logscan.plan.expressions import Call, Column, Expr, Reference, SortKey
from logscan.plan.nodes import (
    Aggregate,
    Around,
    Extend,
    Filter,
    Gather,
    Join,
    Limit,
    Local,
    Plan,
    Same,
    Scan,
    SetOperation,
    Sort,
    Unnest,
    Values,
    Window,
    With,
)
from logscan.plan.properties import Property
from logscan.plan.types import Type

R = TypeVar("R", bound=Reference)

BATCH_TABLE = "batch"
"""The table in which a reader's query finds the scanner's rows."""


@dataclass(frozen=True)
class Stored(Plan):
    """Rows that are already in a temporary table."""

    table: str
    rows: int


class PlanWriter:
    """Writes all the SQL of one query, so that both halves agree on the names of columns."""

    def __init__(self) -> None:
        self.expressions = ExpressionWriter(self.write)
        self._tables: dict[int, str] = {}

    def table_of(self, gather: Gather) -> str:
        return self._tables.setdefault(id(gather), f"gather{len(self._tables)}")

    def select(self, plan: Plan, columns: Sequence[tuple[str, Expr]], as_types: Sequence[Type] = ()) -> str:
        typed = zip(columns, as_types or [value.type for _, value in columns], strict=True)
        items = [
            f"CAST({self.expressions.write(value)} AS {sql_type(kind)}) AS {name}" for (name, value), kind in typed
        ]
        # DuckDB counts rows by their columns, so there is always one.
        return f"SELECT {', '.join(items) or 'true AS present'} {self.in_order(plan)}"

    def named(self, references: Iterable[R]) -> list[tuple[str, R]]:
        return [(self.expressions.name(reference), reference) for reference in references]

    def in_order(self, plan: Plan) -> str:
        """The plan's SQL from FROM onwards. A sort and limit must be in the outermost SELECT to bind its order."""
        page = ""
        if isinstance(plan, Around):
            plan = Sort(plan, (SortKey(plan.group), SortKey(plan.reach.serial)))
        if isinstance(plan, Limit):
            page = f" LIMIT {'ALL' if plan.count is None else plan.count} OFFSET {plan.offset}"
            plan = plan.input
        order = f" ORDER BY {self.expressions.sort_keys(plan.keys)}" if isinstance(plan, Sort) and plan.keys else ""
        return f"FROM ({self.write(plan)}){order}{page}"

    def write(self, plan: Plan) -> str:
        match plan:
            case Scan():
                return f"SELECT * FROM {BATCH_TABLE}"
            case Gather():
                return f"SELECT * FROM {self.table_of(plan)}"
            case Stored(table):
                return f"SELECT * FROM {table}"
            case Values(columns, rows, position):
                written = (", ".join([*map(self.expressions.write, row), str(n)]) for n, row in enumerate(rows))
                names = ", ".join(map(self.expressions.name, [*columns, position]))
                return f"SELECT * FROM (VALUES ({'), ('.join(written)})) AS rows({names})"
            case Filter(source, predicate):
                return f"SELECT * FROM ({self.write(source)}) WHERE {self.expressions.holds(predicate)}"
            case Extend(source, assignments) | Window(source, assignments):
                # DuckDB would move a filter below the columns that it tests, and so parse again. An offset stops that.
                parses = any(isinstance(value, Call) and value.has(Property.PARSES) for _, value in assignments)
                sql = f"SELECT {', '.join(['*', *self._assigned(assignments)])} FROM ({self.write(source)})"
                return f"{sql} OFFSET 0" if parses else sql
            case Unnest():
                return self._unnest(plan)
            case Around(source):
                return around_sql(plan, self.write(source), self.expressions)
            case Aggregate():
                return self._aggregate(plan)
            case Join(left, right, kind, condition):
                on = self.expressions.holds(condition)
                return f"SELECT * FROM ({self.write(left)}) {kind.upper()} JOIN ({self.write(right)}) ON {on}"
            case SetOperation(operator, inputs, columns):
                items = [", ".join(self._assigned(zip(columns, values, strict=True))) for _, values in inputs]
                sides = (f"(SELECT {items[n]} FROM ({self.write(side)}))" for n, (side, _) in enumerate(inputs))
                return f" {operator} ".join(sides)
            case With(rows, body, number):
                return f"WITH same{number} AS MATERIALIZED ({self.write(rows)}) SELECT * FROM ({self.write(body)})"
            case Same(number):
                return f"SELECT * FROM same{number}"
            case Sort(source) | Local(source):
                return self.write(source)
        assert isinstance(plan, Limit)
        return f"SELECT * {self.in_order(plan)}"

    def _assigned(self, assignments: Iterable[tuple[Column, Expr]]) -> list[str]:
        return [f"{self.expressions.write(value)} AS {self.expressions.name(column)}" for column, value in assignments]

    def _unnest(self, plan: Unnest) -> str:
        """Unnesting in the select list keeps the rows in order, as a lateral join would not."""
        names = [self.expressions.name(column) for column, _ in plan.arrays]
        arrays = [
            f"{self.expressions.write(array)} AS {name}s" for name, (_, array) in zip(names, plan.arrays, strict=True)
        ]
        positions = f"range(1, 1 + greatest(0, {', '.join(f'len({name}s)' for name in names)}))"
        if plan.outer:
            positions = f"list_resize({positions}, greatest(1, len({positions})))"
        items = [f"unnest({name}s) AS {name}" for name in names]
        if plan.is_numbered:
            items.append(f"unnest({positions}) AS {self.expressions.name(plan.position)}")
        return f"SELECT *, {', '.join(items)} FROM (SELECT *, {', '.join(arrays)} FROM ({self.write(plan.input)}))"

    def _aggregate(self, plan: Aggregate) -> str:
        keys = [self.expressions.name(column) for column, _ in plan.keys]
        items = [*keys, *self._assigned(plan.aggregates)] or ["count(*)"]
        sets = ", ".join(f"({', '.join(keys[position] for position in positions)})" for positions in plan.grouping_sets)
        group_by = f" GROUP BY {f'GROUPING SETS ({sets})' if sets else ', '.join(keys)}" if keys or sets else ""
        return f"SELECT {', '.join(items)} FROM ({self.write(Extend(plan.input, plan.keys))}){group_by}"
