"""Splunk's values. A field has one text or several, and each acts as a number if it looks like one.

Which fields can have several is known from the search, so the others cost no more than in SQL. A list is never empty
and holds no NULL.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from logscan.common.errors import StatementError
from logscan.functions.conditions import COALESCE, negate
from logscan.functions.strings import LIKE
from logscan.functions.table import kernel_call
from logscan.plan import types
from logscan.plan.expressions import FALSE, TRUE, Call, Expr, Lambda, Literal, Parameter, Template, new_id
from logscan.plan.properties import Property
from logscan.plan.types import BIGINT, BOOLEAN, DOUBLE, NUMBER, UNCAST, VARCHAR, Type
from logscan.schema_infer.conversion import EXACT_DOUBLE_LIMIT, convert, each, read_number

MANY = types.array_of(UNCAST)
ABSENT = Literal(None, type=UNCAST)

_WHOLE = f"$0 = trunc($0) AND abs($0) <= {EXACT_DOUBLE_LIMIT}"
# 0.1 + 0.2 is 0.3, but 10 / 3 keeps its digits.
_TIDY = (
    "CASE WHEN $0 = trunc($0) OR printf('%.12g', $0) <> printf('%.15g', $0) THEN $0 "
    "ELSE CAST(printf('%.12g', $0) AS DOUBLE) END"
)


def sql(
    name: str, template: str, *args: Expr, type: Type, strict: bool = False, properties: Property = Property.NONE
) -> Expr:
    return Call(name, args, Template(template, strict=strict, properties=properties), type=type)


def is_number(value: Expr) -> bool:
    return types.is_numeric(value.type)


def is_absent(value: Expr) -> bool:
    return isinstance(value, Literal) and value.value is None


def is_set(value: Expr) -> Expr:
    if isinstance(value, Literal):
        return FALSE if value.value is None else TRUE
    return sql("not", "(NOT $0)", sql("is null", "($0 IS NULL)", value, type=BOOLEAN), type=BOOLEAN)


def unless(test: Expr) -> Expr:
    """The test's negation, which also holds where the test is unknown."""
    return negate(Call("coalesce", (test, FALSE), COALESCE, type=BOOLEAN))


def as_test(value: Expr) -> Expr:
    if value.type != BOOLEAN and not is_absent(value):
        raise StatementError("This must be a test, such as a=1 or isnotnull(a).")
    return value if value.type == BOOLEAN else FALSE


def as_text(value: Expr) -> Expr:
    """The value as one text, or NULL if it has several values."""
    if value.type == MANY:
        return sql("$text", "CASE WHEN len($0) = 1 THEN $0[1] END", value, type=UNCAST)
    if value.type == BOOLEAN:
        return sql("$text", "CASE $0 WHEN true THEN 'True' WHEN false THEN 'False' END", value, type=UNCAST)
    if value.type == DOUBLE:
        template = f"CASE WHEN {_WHOLE} THEN CAST(CAST($0 AS BIGINT) AS VARCHAR) ELSE CAST($0 AS VARCHAR) END"
        return sql("$text", template, _tidy(value), type=UNCAST)
    if value.type == NUMBER:
        whole = sql("$text", "CAST($0.i AS VARCHAR)", value, type=UNCAST)
        return first_of(whole, as_text(convert(value, DOUBLE)))
    return convert(value, UNCAST)


def as_number(value: Expr, counted: bool = False) -> Expr:
    if value.type == BOOLEAN:
        raise StatementError("A test is not a number. Write if(test, 1, 0).")
    return convert(value if is_number(value) else read_number(as_text(value), counted), DOUBLE)


def as_integer(value: Expr) -> Expr:
    if isinstance(value, Literal) and isinstance(value.value, float) and abs(value.value) < 2**31:
        return Literal(int(value.value), type=BIGINT)
    return sql("$convert", "TRY_CAST(trunc($0) AS INTEGER)", as_number(value), type=BIGINT)


def as_list(value: Expr) -> Expr:
    return (
        value
        if value.type == MANY
        else sql("$list", "CASE WHEN $0 IS NOT NULL THEN [$0] END", as_text(value), type=MANY)
    )


def listed(texts: Expr) -> Expr:
    """Any array of text as a field's values."""
    return sql("$list", "nullif(list_filter($0, lambda v: v IS NOT NULL), [])", texts, type=MANY)


def for_each(value: Expr, change: Callable[[Expr], Expr]) -> Expr:
    return listed(each(value, lambda one: as_text(change(one)))) if value.type == MANY else change(value)


def with_lambda(
    name: str,
    template: str,
    values: Expr,
    body: Callable[[Expr], Expr],
    type: Type,
    properties: Property = Property.NONE,
) -> Expr:
    element = Parameter(new_id(), type=UNCAST)
    result = body(element)
    return sql(name, template, values, Lambda((element,), result, type=result.type), type=type, properties=properties)


def for_any(value: Expr, test: Callable[[Expr], Expr]) -> Expr:
    if value.type != MANY:
        return test(value)
    return with_lambda("$any", "(len(list_filter($0, $1)) > 0)", value, test, BOOLEAN, Property.ANY_ELEMENT)


def alike(values: Sequence[Expr]) -> list[Expr]:
    """The values, in the one type that holds them all."""
    kinds = {value.type for value in values if not is_absent(value)}
    if MANY in kinds:
        return [as_list(value) for value in values]
    target = next(iter(kinds)) if len(kinds) == 1 else DOUBLE if kinds and all(map(types.is_numeric, kinds)) else UNCAST
    return [
        Literal(None, type=target) if is_absent(v) else as_text(v) if target == UNCAST else convert(v, target)
        for v in values
    ]


def first_of(*values: Expr) -> Expr:
    """The first value that is present. None of them need exist, so the report does not miss those that do not."""
    present = alike([value for value in dict.fromkeys(values) if not is_absent(value)])
    if len(present) < 2:
        return present[0] if present else ABSENT
    return Call("$first_present", tuple(present), COALESCE, type=present[0].type)


def stored(value: Expr) -> Expr:
    """The value as a field keeps it. There, a string is a number if it looks like one."""
    return as_text(value) if value.type in (VARCHAR, BOOLEAN, types.UNKNOWN) else value


def as_key(value: Expr) -> Expr:
    """One value that is equal where all the values are."""
    if value.type == MANY:
        return sql("mvjoin", "array_to_string($0, chr(10))", value, type=UNCAST)
    return convert(value, DOUBLE) if value.type == NUMBER else value


def values_at(document: Expr, path: str, is_flat: bool = False) -> Expr:
    properties = Property.UNESCAPED_PIECE | Property.REPUNCTUATED_PIECE
    return kernel_call("$values", document, "path_values", path, is_flat, type=MANY, properties=properties)


def only_value(values: Expr) -> Expr:
    return sql("$nth", "$0[1]", values, type=UNCAST, properties=Property.PIECE)


def split(value: Expr, between: Expr) -> Expr:
    return sql("split", "string_split($0, $1)", value, between, type=MANY, properties=Property.PIECE)


def like(value: Expr, pattern: Expr, escape: Expr | None = None) -> Expr:
    if escape is None:
        return sql("like", "($0 LIKE $1)", value, pattern, type=BOOLEAN, properties=LIKE)
    return sql("like", "($0 LIKE $1 ESCAPE $2)", value, pattern, escape, type=BOOLEAN, properties=LIKE)


def as_json(value: Expr) -> Expr:
    if value.type == MANY:
        return sql(
            "$to_json",
            "CAST(CASE WHEN len($0) = 1 THEN to_json($0[1]) ELSE to_json($0) END AS VARCHAR)",
            value,
            type=VARCHAR,
        )
    if is_number(value):
        return sql("$to_json", r"""regexp_replace($0, '^(-?inf|-?nan)$', '"\1"')""", as_text(value), type=VARCHAR)
    return sql("$to_json", "CAST(to_json($0) AS VARCHAR)", as_text(value), type=VARCHAR)


def as_output(value: Expr) -> Expr:
    """The value as a result shows it. A number is an integer where it is whole, and a list of one is that one."""
    if value.type == MANY:
        return sql("$convert", """('{"":' || $0 || '}')""", as_json(value), type=types.MEMBER)
    if value.type == DOUBLE:
        packed = f"CAST(struct_pack(d := $0, i := CASE WHEN {_WHOLE} THEN $0 END) AS $T)"
        return sql("$convert", f"CASE WHEN $0 IS NOT NULL THEN {packed} END", _tidy(value), type=NUMBER)
    if value.type == NUMBER:
        exact = sql("$convert", "CASE WHEN $0.i IS NOT NULL THEN $0 END", value, type=NUMBER)
        return first_of(exact, as_output(convert(value, DOUBLE)))
    return value


def _tidy(value: Expr) -> Expr:
    return sql("$tidy", _TIDY, value, type=DOUBLE)
