"""Rows"""

from __future__ import annotations

from collections.abc import Sequence

from logscan.common.errors import StatementError, did_you_mean
from logscan.functions.table import call, constant, declarer
from logscan.plan import types
from logscan.plan.expressions import Call, Expr, Template
from logscan.schema_infer.conversion import each

define = declarer(__name__)

_MAX_ZIPPED = 5


def row(*values: Expr, names: Sequence[str] = ()) -> Expr:
    if any(value.type == types.EVENT for value in values):
        raise StatementError("A row cannot hold whole events. Name a field.")
    members = ", ".join(f"f{index + 1} := ${index}" for index in range(len(values)))
    result = types.row_of([value.type for value in values], names)
    return Call("row", values, Template(f"CAST(struct_pack({members}) AS $T)", strict=False), type=result)


def fields_of(value: Expr) -> list[Expr]:
    if isinstance(value, Call) and value.name == "row":
        return list(value.args)
    return [
        Call(f"$field{number}", (value,), Template(f"$0.f{number}"), type=type_)
        for number, type_ in enumerate(value.type.elements, 1)
    ]


def field_named(value: Expr, name: str) -> Expr:
    names = [known.lower() for known in value.type.names]
    if name.lower() not in names:
        hint = did_you_mean(name, names) if names else " Its fields have only positions, as in r[1]."
        raise StatementError(f"There is no field {name} in {value.type}.{hint}")
    return fields_of(value)[names.index(name.lower())]


def field_at(value: Expr, position: Expr) -> Expr:
    number = constant(position, "A row's subscript")
    if position.type != types.BIGINT or not 1 <= number <= len(value.type.elements):
        raise StatementError(f"This row's subscripts are 1 to {len(value.type.elements)}.")
    return fields_of(value)[int(number) - 1]


def unless_null(value: Expr, result: Expr) -> Expr:
    """`result`, or NULL where the value is."""
    return Call("$unless_null", (value, result), Template("CASE WHEN $0 IS NOT NULL THEN $1 END"), type=result.type)


def columns_of(rows: Expr) -> list[Expr]:
    """An array for each field, from an array of rows."""

    def column(index: int) -> Expr:
        return each(rows, lambda element: fields_of(element)[index])

    return [column(index) for index in range(len(rows.type.elements[0].elements))]


def zipped(*arrays: Expr) -> Expr:
    if len(arrays) > _MAX_ZIPPED:
        raise StatementError(f"zip takes at most {_MAX_ZIPPED} arrays.")
    arrays = tuple(call("an array function", array) for array in arrays)
    present = " AND ".join(f"${index} IS NOT NULL" for index in range(len(arrays)))
    template = Template(f"CASE WHEN {present} THEN CAST(list_zip($*) AS $T) END")
    return Call("zip", arrays, template, type=types.array_of(types.row_of([a.type.elements[0] for a in arrays])))


def numbered_rows(*arrays: Expr) -> Expr:
    """A row of the arrays' elements and their position, for each position. A NULL array counts as empty."""
    fields = "".join(f"f{number} := v[{number}], " for number in range(1, len(arrays) + 1))
    sql = f"list_transform(list_zip($*), lambda v, n: struct_pack({fields}f{len(arrays) + 1} := n))"
    element = types.row_of([*(array.type.elements[0] for array in arrays), types.BIGINT])
    return Call("$numbered_rows", arrays, Template(sql, strict=False), type=types.array_of(element))


define("an array function").rule("array(T) -> array(T)", lambda array: array)
define("row", "A row of these values, as `(a, b)` is. `r[1]` is its first field.").rule("any... -> T", row)
define("zip", "A row for each position of two to five arrays. The shorter ones are padded with NULL.").rule(
    "any, any... -> T", zipped
)
