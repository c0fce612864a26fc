"""Plans and expressions as short text for people, close to how a statement would spell them."""

from __future__ import annotations

from collections.abc import Iterable

from logscan.plan import nodes, types
from logscan.plan.expressions import (
    AggregateCall,
    Call,
    Column,
    Expr,
    Field,
    Form,
    Lambda,
    Literal,
    SortKey,
    Subquery,
    WindowCall,
    as_written,
    dotted,
)

_MAX_LISTED = 8
_MAX_LITERAL = 80
_INFIX = frozenset({"and", "or", "=", "<", ">", "<=", ">=", "+", "-", "*", "/", "%", "like", "is distinct from"})
_SEEN_THROUGH = frozenset(
    {"try", "$convert", "$canonical", "$as_event", "$integer_part", "$real_part", "$narrow", "$text", "$tidy"}
)
_KERNEL_CALLS = ("logscan_text", "logscan_list", "logscan_nested")
_SYSTEM_NAMES = {
    Form.EVENT: "*",
    Form.TEXT_FIELDS: "level and pairs",
    Form.PLAIN_LINE: "_raw",
    Form.WORDS: "any field",
    Form.TERMS: "__terms__",
    Form.NANOS: "__time_ns_part__",
    Form.POSITION: "__offset__",
}


class Printer:
    """Writes plans as text. It numbers the unnamed columns as it meets them, so use one for a whole plan."""

    def __init__(self) -> None:
        self._numbers: dict[Expr, int] = {}

    def stage(self, plan: nodes.Plan) -> tuple[str, str]:
        """A node's name and what it does, without its inputs."""
        match plan:
            case nodes.Filter(_, predicate):
                return "filter", self.expression(predicate)
            case nodes.Extend(_, assigned) | nodes.Window(_, assigned) | nodes.Unnest(_, assigned):
                return type(plan).__name__.lower(), self._assignments(assigned)
            case nodes.Aggregate(_, keys, aggregates):
                by = f" by {self._assignments(keys)}" if keys else ""
                return "aggregate", (self._assignments(aggregates) + by).strip()
            case nodes.Sort(_, keys):
                return "sort", self._sort_keys(keys)
            case nodes.Limit(_, offset, count) | nodes.Gather(_, _, _, offset, count):
                rows = "all" if count is None else str(count)
                return "limit", f"{rows} after {offset}" if offset else rows
            case nodes.Join(_, _, kind, condition):
                return f"{kind} join", self.expression(condition)
            case nodes.SetOperation(operator, _, columns):
                return operator.lower(), self.listed(columns)
            case nodes.Around(_, reach, _, _, keys, offset, count):
                hits = "each hit" if count is None else f"each hit, up to {count:,}"
                hits += f", skipping {offset:,}" if offset else ""
                order = ", once all are found and sorted" if keys else ""
                return "context", f"{reach.before} before and {reach.after} after {hits}{order}"
            case nodes.Leaders(_, rank, count):
                return "leaders", f"{self.expression(rank)} <= {count}"
            case nodes.Transactions(_, _, _, order):
                return "transactions", f"in the order of {self._sort_keys(order)}"
            case nodes.Local():
                return "localop", ""
        assert isinstance(plan, nodes.Values)
        return "values", self.listed(plan.columns)

    def expression(self, value: Expr, nested: bool = False) -> str:
        match value:
            case Literal(None | bool() as constant):
                return "null" if constant is None else str(constant).lower()
            case Literal(str(text)):
                return f"'{text[:_MAX_LITERAL]}…'" if len(text) > _MAX_LITERAL else f"'{text}'"
            case Literal(number):
                return str(number)
            case Field() if value.search:
                return self.expression(value.searched)
            case Field(_, form, _):
                shown = value.noted_name or _SYSTEM_NAMES.get(form, f"__{form.value}__")
                if form == Form.UNNESTED:
                    literals = " and ".join(" or ".join(f"'{text}'" for text, _ in each[:3]) for each in value.sieve)
                    return f"elements({shown} with {literals})" if literals else f"elements({shown})"
                return f"number({shown})" if value.type == types.NUMBER else shown
            case Call(name, (inner,)) if name in _SEEN_THROUGH:
                return self.expression(inner, nested)
            case Call("$or_element", (own, *_)):
                return self.expression(own, nested)
            case Call("$search"):
                return self.expression(as_written(value), nested)
            case Call("$term", (_, Literal(term), *_)):
                return f"search({term})"
            case Call("$edit" | "$merge"):
                return "the event as it now is"
            case Call("cast" | "try_cast" as name, (inner, *_)):
                return f"{name}({self.expression(inner)} as {value.type})"
            case Call(name, args) if name in _INFIX:
                operands = args if name in ("and", "or") else args[:2]
                joined = f" {name} ".join(self.expression(arg, True) for arg in operands[:_MAX_LISTED])
                if len(operands) > _MAX_LISTED:
                    joined += f" {name} …"
                return f"({joined})" if nested else joined
            case Call("[]" | "$result", (array, place)):
                return f"{self.expression(array, True)}[{self.expression(place)}]"
            case Call(name, (inner, _), template) if template.sql.startswith(_KERNEL_CALLS):
                return f"{name.lstrip('$')}({self.expression(inner)}, …)"
            case Call(name, args):
                return f"{name.lstrip('$')}({self.listed(args)})"
            case AggregateCall(name, args, _, distinct, only_where):
                where = f" where {self.expression(only_where)}" if only_where else ""
                inside = "*" if name == "count" and not args else self.listed(args)
                return f"{name}({'distinct ' if distinct else ''}{inside}{where})"
            case WindowCall(function, partition, order):
                clauses = []
                if partition:
                    clauses.append(f"partition by {self.listed(partition)}")
                if order:
                    clauses.append(f"order by {self._sort_keys(order)}")
                return f"{self.expression(function)} over ({' '.join(clauses)})"
            case Lambda(parameters, body):
                return f"{self.listed(parameters)} -> {self.expression(body)}"
            case Subquery(_, selected, member):
                if member:
                    return f"{self.expression(member)} in (subquery)"
                return "(subquery)" if selected else "exists (subquery)"
            case Column(label=label) if label:
                return label
        return f"#{self._numbers.setdefault(value, len(self._numbers) + 1)}"

    def listed(self, values: Iterable[Expr]) -> str:
        values = list(values)
        shown = ", ".join(map(self.expression, values[:_MAX_LISTED]))
        return f"{shown}, …" if len(values) > _MAX_LISTED else shown

    def _assignments(self, assignments: Iterable[tuple[Column, Expr]]) -> str:
        pairs = ((self.expression(column), self.expression(value)) for column, value in assignments)
        return ", ".join(name if name == value else f"{name} = {value}" for name, value in pairs)

    def _sort_keys(self, keys: Iterable[SortKey]) -> str:
        """The keys as they were written.

        One written key can be several here: a number, its exact form and its text. They show as one.
        """
        shown = []
        for key in keys:
            value = key.value
            while isinstance(value, Call) and value.name in (
                "$convert",
                "$number_if_any",
                "$large_integer",
                "$other_text",
            ):
                value = value.args[0]
            if isinstance(value, Field) and value.form in (Form.BLOCK, Form.POSITION):
                name = "event order"
            elif isinstance(value, Field) and value.name:
                name = dotted(value.name)
            else:
                name = self.expression(value)
            shown.append(f"{name} desc" if key.descending else name)
        return ", ".join(dict.fromkeys(shown))
