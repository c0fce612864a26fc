"""Conditions"""

from __future__ import annotations

from collections.abc import Sequence

from logscan.common.errors import StatementError
from logscan.functions.table import declarer, once
from logscan.plan import types
from logscan.plan.expressions import NULL, TRUE, Call, Expr, Field, Form, Subquery, Template, text
from logscan.plan.properties import Property
from logscan.plan.tree import walk
from logscan.plan.types import BOOLEAN
from logscan.schema_infer.conversion import convert, expect, unify
from logscan.schema_infer.ordering import ordering, sorted_array

define = declarer(__name__)

# These decide which of their arguments are evaluated, so the engine writes their SQL itself.
_AND = Template("", strict=False, properties=Property.ALL)
_OR = Template("", strict=False, properties=Property.ANY)
_CASE = Template("", strict=False, properties=Property.BRANCHES)
_TRY = Template("", strict=False, properties=Property.SAME | Property.CATCHES_ERRORS)

NOT = Template("(NOT $0)", properties=Property.NEGATES)
COALESCE = Template("coalesce($*)", strict=False, properties=Property.CHOICE)


def condition(value: Expr) -> Expr:
    return expect(value, BOOLEAN, "A condition")


def all_of(conditions: Sequence[Expr]) -> Expr:
    return _connect("and", _AND, conditions) if conditions else TRUE


def any_of(conditions: Sequence[Expr]) -> Expr:
    return _connect("or", _OR, conditions)


def conjuncts(predicate: Expr) -> list[Expr]:
    if isinstance(predicate, Call) and predicate.has(Property.ALL):
        return [conjunct for arg in predicate.args for conjunct in conjuncts(arg)]
    return [] if predicate == TRUE else [predicate]


def negate(value: Expr) -> Expr:
    return Call("not", (condition(value),), NOT, type=BOOLEAN)


def case(conditions: Sequence[Expr], results: Sequence[Expr], otherwise: Expr = NULL) -> Expr:
    """A `case` call, whose arguments alternate between condition and result, and end with `otherwise`."""
    *results, otherwise = unify([*results, otherwise], "The results of a case or if")
    pairs = (item for pair in zip(map(condition, conditions), results, strict=True) for item in pair)
    return Call("case", (*pairs, otherwise), _CASE, type=otherwise.type)


def _connect(name: str, template: Template, conditions: Sequence[Expr]) -> Expr:
    args = tuple(condition(value) for value in conditions)
    return args[0] if len(args) == 1 else Call(name, args, template, type=BOOLEAN)


def _coalesce(*values: Expr) -> Expr:
    args = tuple(unify(values, "The arguments of coalesce"))
    return Call("coalesce", args, COALESCE, type=args[0].type)


def _nullif(value: Expr, other: Expr) -> Expr:
    from logscan.functions.comparison import compare  # which is itself built on this module

    return once(value, lambda value: case([compare("=", value, other)], [NULL], value))


def attempt(value: Expr) -> Expr:
    if any(isinstance(node, Subquery) for node in walk(value)):
        raise StatementError("try cannot hold a subquery. Put try inside the subquery.")
    return Call("try", (value,), _TRY, type=value.type)


def _extreme(name: str, values: Sequence[Expr]) -> Expr:
    if any(types.is_numeric(value.type) for value in values):
        values = [convert(value, types.NUMBER) if value.type == types.UNCAST else value for value in values]
    values = unify(values, f"The arguments of {name}")
    ordering(values[0])  # Refuses what cannot be ordered.
    array = Call("array", tuple(values), Template("[$*]", strict=False), type=types.array_of(values[0].type))
    in_order = sorted_array(array, descending=name == "greatest", nulls_first=True)
    return Call(name, (in_order,), Template("$0[1]"), type=values[0].type)


define("is null").sql("any -> boolean", "($0 IS NULL)", strict=False)
define("coalesce", "The first argument that is not NULL.").rule("any... -> T", _coalesce)
(
    define("if", "The second argument if the first is true, else the third or NULL.")
    .rule("boolean, any -> T", lambda test, then: case([test], [then]))
    .rule("boolean, any, any -> T", lambda test, then, otherwise: case([test], [then], otherwise))
)
define("nullif", "NULL if the arguments are equal, else the first.").rule("any, any -> T", _nullif)
define("try", "The argument, or NULL where computing it is an error.").rule("any -> T", attempt)
define("greatest", "The largest argument, or NULL if any is NULL.").rule(
    "any... -> T", lambda *values: _extreme("greatest", values)
)
define("least", "The smallest argument, or NULL if any is NULL.").rule(
    "any... -> T", lambda *values: _extreme("least", values)
)
define("typeof", "The name of the argument's type.").rule("any -> varchar", lambda value: text(str(value.type)))


def has_any_term(scan: int) -> Expr:
    """The test that an event has one of its scan's list of terms."""
    template = Template("($0 IS NOT NULL)", strict=False)
    return Call("has_any", (Field(scan, Form.TERMS),), template, type=types.BOOLEAN)
