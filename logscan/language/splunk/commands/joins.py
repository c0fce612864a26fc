"""The commands that bring in other rows: join, append, inputlookup and lookup."""

from __future__ import annotations

from logscan.common.errors import StatementError
from logscan.functions.splunk.values import MANY, alike, as_key, as_text, first_of, sql
from logscan.language.remainder import NOTHING, edited
from logscan.language.splunk.aggregates import Measure, grouped, result_of, spread, union_of
from logscan.language.splunk.commands.registry import command
from logscan.language.splunk.context import Context
from logscan.language.splunk.remainder import LISTS, Flattened, Packed, glob, layered
from logscan.language.splunk.reuse import at_most, beside, numbered, reusing
from logscan.language.splunk.rows import Rows
from logscan.language.splunk.search import search_test
from logscan.plan import types
from logscan.plan.command_types import CENTRALIZED, DATASET, DISTRIBUTABLE, GENERATING, ORCHESTRATING, TRANSFORMING
from logscan.plan.expressions import Column, Expr, Reference, SortKey, integer
from logscan.plan.nodes import Limit, Requirement, Scan, SetOperation, Sort, Values
from logscan.plan.properties import Property


@command("join", CENTRALIZED, "type max overwrite")
def _join(context: Context, rows: Rows) -> Rows:
    cursor = context.cursor
    names, other = cursor.names(), context.subsearch(context)
    cursor.has_more()
    if (kind := cursor.options.get("type", "inner").lower()) not in ("inner", "left", "outer"):
        raise StatementError("join's type is inner, left or outer.")
    if not names:
        context.type = DATASET
        names = [
            name for name in other.named if name[0] != "_" and (name in rows.named or rows.remainder is not NOTHING)
        ]
        if other.remainder is not NOTHING or not names:
            raise StatementError(
                "Name the fields to join on, since the two sides' common fields are not known in advance."
            )
        if rows.remainder is not NOTHING and len(names) > 1:
            raise StatementError("Name the fields to join on. Which of them the events have is not known in advance.")
    other, keys = other.computing((name, as_text(as_key(other[name]))) for name in names)
    if most := cursor.count("max", 1):
        other, place = numbered(other, keys)
        other = other.where(at_most(place, most))
    # Whatever the subsearch's fields are made of, they must be NULL where it had no match.
    other = other.setting(
        {
            name: sql("$convert", "$0", v, type=v.type, properties=Property.SAME)
            for name, v in other.named.items()
            if not isinstance(v, Reference)
        }
    )
    pairs = [(as_text(as_key(rows[name])), key) for name, key in zip(names, keys, strict=True)]
    joined = rows.on(beside(rows.plan, other.plan, pairs, "inner" if kind == "inner" else "left"))
    under, over = (rows, other) if cursor.flag("overwrite", True) else (other, rows)
    both = {name: first_of(over[name], under[name]) for name in {**rows.named, **other.named} if name not in names}
    remainder = layered(under.remainder, over.remainder)
    return Rows(joined.plan, rows.named, remainder).setting({**{name: rows[name] for name in names}, **both})


@command("append", TRANSFORMING, "maxtime timeout")
def _append(context: Context, rows: Rows) -> Rows:
    context.cursor.has_more()
    return _appended(rows, context.subsearch(context))


def _appended(first: Rows, second: Rows) -> Rows:
    sides = [numbered(side) for side in (first, second)]
    names = list({**sides[0][0].named, **sides[1][0].named})
    values = [alike([side[name] for side, _ in sides]) for name in names]
    is_open = any(side.remainder is not NOTHING for side, _ in sides)
    if is_open:
        values.append([side.others.event() for side, _ in sides])
    inputs = tuple(
        (side.plan, (integer(number), place, *(each[number] for each in values)))
        for number, (side, place) in enumerate(sides)
    )
    columns = tuple(
        Column(type=value.type, label=name) for name, value in zip(["", "", *names, ""], inputs[0][1], strict=False)
    )
    plan = Sort(SetOperation("UNION ALL", inputs, columns), tuple(map(SortKey, columns[:2])))
    return Rows(
        plan, dict(zip(names, columns[2:], strict=False)), Packed(columns[-1], has_lists=True) if is_open else NOTHING
    )


@command("inputlookup", GENERATING, "append start max strict")
def _inputlookup(context: Context, rows: Rows) -> Rows:
    cursor, is_first = context.cursor, isinstance(rows.plan, Values) and not rows.named
    cursor.has_more()
    scan = Scan(table=context.environment.lookup_table(cursor.name()))
    table = Rows(scan, {}, Flattened(scan.id))
    cursor.has_more("where")
    cursor.flag("strict", False)  # A table that cannot be read is always an error.
    if start := cursor.count("start", 0):
        table = table.on(Limit(table.plan, start, None))
    if cursor.keyword("where"):
        table = table.where(search_test(context, table))
    if "max" in cursor.options:
        table = table.on(Limit(table.plan, 0, cursor.count("max", 0)))
    if not (cursor.flag("append", False) or is_first):
        raise StatementError("inputlookup must come first, or have append=true.")
    context.type = GENERATING if is_first else TRANSFORMING
    return table if is_first else _appended(rows, table)


@command("lookup", DISTRIBUTABLE, "local update")
def _lookup(context: Context, rows: Rows) -> Rows:
    cursor = context.cursor
    cursor.has_more()
    place, inputs = context.environment.lookup_table(name := cursor.name()), _pairs(context)
    keeps_old, outputs = cursor.keyword("outputnew", "output") == "outputnew", _pairs(context)
    if not inputs:
        raise cursor.unexpected("a column to match")
    needs = (Requirement(each, frozenset(), f"The lookup {name} has no column {each}.") for each, _ in inputs + outputs)
    scan = Scan(table=place, requirements=tuple(needs))
    table = Rows(scan, {}, Flattened(scan.id))
    context.type = ORCHESTRATING if cursor.flag("local", False) else DISTRIBUTABLE
    if any(rows[field].type == MANY for _, field in inputs):
        return _for_each_value(rows, table, inputs, outputs, keeps_old)
    found = _matches(table, {column: table[column] for column, _ in inputs}, [column for column, _ in inputs], outputs)
    joined = rows.on(beside(rows.plan, found.plan, [(as_text(rows[field]), found[column]) for column, field in inputs]))
    return _with_outputs(joined, found, outputs, keeps_old)


def _pairs(context: Context) -> list[tuple[str, str]]:
    """Columns of the table, each with its field."""
    cursor, pairs = context.cursor, []
    while cursor.has_more("output", "outputnew"):
        column = cursor.name()
        pairs.append((column, cursor.name() if cursor.keyword("as") else column))
    return pairs


def _matches(table: Rows, keys: dict[str, Expr], inputs: list[str], outputs: list[tuple[str, str]]) -> Rows:
    cells = {
        f"*{field}": sql("nullif", "nullif($0, '')", table[column], type=types.UNCAST) for column, field in outputs
    }
    results = {name: result_of(Measure(name, "list", cell), table) for name, cell in cells.items()}
    others = edited(table.remainder, drop=list(map(glob, inputs))).event()
    return grouped(table.plan, keys, results or {"*": union_of(others, LISTS)})


def _with_outputs(rows: Rows, found: Rows, outputs: list[tuple[str, str]], keeps_old: bool) -> Rows:
    if not outputs:
        return rows.overlaid(Packed(found["*"], has_lists=True), wins=not keeps_old)
    pairs = {field: (rows[field], found[f"*{field}"]) for _, field in outputs}
    return rows.setting(
        {field: first_of(old, new) if keeps_old else first_of(new, old) for field, (old, new) in pairs.items()}
    )


def _for_each_value(
    rows: Rows, table: Rows, inputs: list[tuple[str, str]], outputs: list[tuple[str, str]], keeps_old: bool
) -> Rows:
    """The lookup of a field with several values, where a row gets the matches of them all."""
    rows, place = numbered(rows)

    def matched(rows: Rows) -> Rows:
        each, pairs = rows, []
        for column, field in inputs:
            each, one = spread(each, field, rows[field])
            pairs.append((as_text(one), table[column]))
        joined = table.on(beside(each.plan, table.plan, pairs, "inner"))
        found = _matches(joined, {"**": place}, [column for column, _ in inputs], outputs)
        return _with_outputs(rows.on(beside(rows.plan, found.plan, [(place, found["**"])])), found, outputs, keeps_old)

    return reusing(rows, matched)
