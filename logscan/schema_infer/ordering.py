"""How each type is ordered."""

from __future__ import annotations

from logscan.common.errors import StatementError
from logscan.plan import types
from logscan.plan.expressions import Call, Expr, SortKey, Template
from logscan.schema_infer.conversion import EXACT_DIGITS, EXACT_DOUBLE_LIMIT, convert, each, integer_part, read_number

OTHER_TEXT = "$other_text"
"""The name of the key that orders the uncast text that is no number."""

# Doubles tell smaller integers apart by themselves, and 5 must tie with 5.0.
_LARGE_INTEGER = Template(f"CASE WHEN abs($0.d) >= {EXACT_DOUBLE_LIMIT} THEN $0.i END")
# Longer ids than any exact integer tie as doubles, and then their digits tell them apart.
_OTHER_TEXT = Template(f"CASE WHEN $1 IS NULL OR $1.d >= 1e{EXACT_DIGITS} THEN $0 END", strict=False)
_IS_NULL = Template("($0 IS NULL)", strict=False)


def ordering(value: Expr, descending: bool = False, nulls_first: bool = False) -> tuple[SortKey, ...]:
    """The keys that sort by `value`. Uncast text has its numbers first, by value, in either direction."""
    if value.type == types.EVENT:
        raise StatementError("Whole events cannot be sorted. Name a field.")
    if value.type.name == "row":
        fields = (
            Call(f"$field{number}", (value,), Template(f"$0.f{number}"), type=type_)
            for number, type_ in enumerate(value.type.elements, 1)
        )
        return tuple(key for field in fields for key in ordering(field, descending, nulls_first))
    if value.type not in (types.UNCAST, types.NUMBER):
        return (SortKey(value, descending, nulls_first),)
    number = read_number(value, counted=False) if value.type == types.UNCAST else value
    parts = [
        convert(number, types.DOUBLE),
        Call("$large_integer", (number,), _LARGE_INTEGER, type=types.decimal(38, 0)),
    ]
    if value.type == types.UNCAST:
        parts.append(Call(OTHER_TEXT, (value, number), _OTHER_TEXT, type=types.VARCHAR))
    nulls = [SortKey(Call("is null", (value,), _IS_NULL, type=types.BOOLEAN), descending=True)] if nulls_first else []
    return (*nulls, *(SortKey(part, descending) for part in parts))


def spelling_order(text: Expr, number: Expr, descending: bool) -> tuple[SortKey, ...]:
    """Keys for uncast text and its number, under which only identical texts tie. `sorted_array` has the same order."""
    spelling = Call(OTHER_TEXT, (text, number), Template("$0", strict=False), type=types.VARCHAR)
    return tuple(SortKey(part, descending) for part in (convert(number, types.DOUBLE), integer_part(number), spelling))


def sorted_array(array: Expr, descending: bool = False, nulls_first: bool = False) -> Expr:
    """The array with its elements in the order that `ordering` gives rows."""
    if array.type.elements[0].name == "row":
        keys = each(array, lambda row: _row_key(row, descending, nulls_first))
        return Call("$sorted", (array, keys), Template("list_select($0, list_grade_up($1))"), type=array.type)
    direction, nulls = "DESC" if descending else "ASC", "NULLS FIRST" if nulls_first else "NULLS LAST"
    sql = f"list_sort($0, '{direction}', '{nulls}')"
    if array.type.elements[0] == types.UNCAST:
        parts = (
            f"{part}, '{direction} NULLS LAST'" for part in ("logscan_number(v, 0).d", "logscan_number(v, 0).i", "v")
        )
        key = f"create_sort_key(v IS NULL, '{'DESC' if nulls_first else 'ASC'} NULLS LAST', {', '.join(parts)})"
        sql = f"list_transform(list_sort(list_transform($0, lambda v: struct_pack(k := {key}, v := v))), lambda v: v.v)"
    return Call("$sorted", (array,), Template(sql), type=array.type)


def _row_key(row: Expr, descending: bool, nulls_first: bool) -> Expr:
    is_null = SortKey(Call("is null", (row,), _IS_NULL, type=types.BOOLEAN), descending=nulls_first)
    return sort_bytes((is_null, *ordering(row, descending, nulls_first)))


def sort_bytes(order: tuple[SortKey, ...]) -> Expr:
    """Bytes that sort as the keys do."""
    parts = ", ".join(f"${number}, '{key.direction}'" for number, key in enumerate(order))
    template = Template(f"create_sort_key({parts})", strict=False)
    return Call("$rank", tuple(key.value for key in order), template, type=types.VARBINARY)


def total_ordering(value: Expr) -> tuple[SortKey, ...]:
    """Ascending keys under which only identical values tie."""
    return (*ordering(value), SortKey(value)) if value.type.name in ("uncast", "row") else (SortKey(value),)
