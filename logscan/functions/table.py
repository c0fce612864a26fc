"""How functions are declared, and how a call is matched to a declaration.

A signature reads `varchar, bigint -> S`. In it, `T`, `K` and `V` stand for any one type, `S` for text that stays
uncast if it was, `any` takes a value as it is, and `...` repeats the last parameter. `E` is a type whose values are
compared, so that uncast text beside a number is a number. Uncast text and JSON can be any array or map.
"""

from __future__ import annotations

import enum
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from logscan.common.errors import StatementError, did_you_mean
from logscan.plan import types
from logscan.plan.expressions import (
    Call,
    Expr,
    Lambda,
    Literal,
    Parameter,
    Subquery,
    Template,
    is_volatile,
    new_id,
    text,
)
from logscan.plan.properties import Property
from logscan.plan.tree import find_all
from logscan.plan.types import Type
from logscan.schema_infer.conversion import common_type, compared_type, conversion_cost, convert

_MAX_REPEATED_CALLS = 8
_VARIABLES = frozenset("TKVSE")


class Dialect(enum.Enum):
    """Whose meaning a function has. The same name may have another in each."""

    TRINO = "trino"
    SPLUNK = "splunk"


class Kind(enum.Enum):
    SCALAR = "scalar"
    AGGREGATE = "aggregate"
    WINDOW = "window"


@dataclass(frozen=True)
class UnboundLambda(Expr):
    """A lambda as a function's rule receives it. The rule knows its parameters' types."""

    bind: Callable[..., Lambda]


@dataclass(frozen=True)
class Overload:
    signature: str
    build: Template | Callable[..., Expr]
    """The SQL, or a function from the converted arguments to an expression."""

    @cached_property
    def shape(self) -> tuple[tuple[Type, ...], bool, Type]:
        """The parameters, whether the last one repeats, and the result."""
        parameters, result = self.signature.split("->")
        return _parse_types(parameters.replace("...", "")), "..." in parameters, _parse_types(result)[0]


@dataclass
class Function:
    """A row of the table: a name in one dialect, and its overloads."""

    name: str
    summary: str
    """Its description in docs/functions.md. Trino's operators and helpers have none, and cannot be called by name."""
    module: str
    kind: Kind = Kind.SCALAR
    dialect: Dialect = Dialect.TRINO
    takes_context: bool = False
    """Whether its rules are given the dialect's context before their arguments."""
    overloads: list[Overload] = field(default_factory=list)

    def sql(self, signature: str, sql: str, **traits: Any) -> Function:
        self.overloads.append(Overload(signature, Template(sql, **traits)))
        return self

    def rule(self, signature: str, build: Callable[..., Expr]) -> Function:
        self.overloads.append(Overload(signature, build))
        return self

    def alias(self, *names: str) -> Function:
        TABLE[self.dialect].update(dict.fromkeys(names, self))
        return self

    def resolve(self, args: Sequence[Expr]) -> tuple[Template | Callable[..., Expr], list[Expr], Type]:
        """The overload nearest to the arguments' types, the arguments converted for it, and its result type."""
        fits = [(fit, overload) for overload in self.overloads if (fit := _fit(overload, args))]
        if not fits and args and (array := as_array_call(args[0])):
            return self.resolve([array, *args[1:]])
        if not fits:
            raise StatementError(self._mismatch(args))
        (_, parameters, result), overload = min(fits, key=lambda item: item[0][0])
        if result == types.TIMESTAMP:
            result = next((type_ for type_ in parameters if type_.name == "timestamp"), result)
        return overload.build, [convert(arg, type_) for arg, type_ in zip(args, parameters, strict=True)], result

    def apply(self, args: Sequence[Expr], context: object = None) -> Expr:
        """The expression for a call of this scalar function."""
        build, converted, result = self.resolve(args)
        if isinstance(build, Template):
            return Call(self.name, tuple(converted), build, type=result)
        return build(context, *converted) if self.takes_context else build(*converted)

    def usages(self) -> list[str]:
        """The signatures as users see them."""
        written = [overload.signature for overload in self.overloads]
        if any(signature.startswith("array(") for signature in written):  # Uncast text is one of those.
            written = [signature for signature in written if not signature.startswith("uncast")]
        signatures = (re.sub(r"\b(S|uncast)\b", "varchar", signature.replace("E", "T")) for signature in written)
        return list(dict.fromkeys(f"{self.name}({signature.split('->')[0].strip()})" for signature in signatures))

    def _mismatch(self, args: Sequence[Expr]) -> str:
        if self.dialect == Dialect.SPLUNK:  # Its functions take values of any type.
            return f"{self.name} cannot take {len(args)} {'argument' if len(args) == 1 else 'arguments'}."
        given = [str(arg.type) for arg in args[:8]]
        if not self.summary:
            return f"Cannot apply {self.name} to {' and '.join(given)}. Convert with cast(x as type)."
        return f"There is no {self.name}({', '.join(given)}). Use {' or '.join(self.usages())}."


TABLE: dict[Dialect, dict[str, Function]] = {dialect: {} for dialect in Dialect}
"""Every function, by dialect and name. Importing a module adds its functions."""
FUNCTIONS = TABLE[Dialect.TRINO]
"""The functions of SQL and of SLS's SPL."""


def declarer(module: str, kind: Kind = Kind.SCALAR, dialect: Dialect = Dialect.TRINO) -> Callable[..., Function]:
    """Gives a module its `define(name, summary)`, which adds a function to the table."""

    def define(name: str, summary: str = "", takes_context: bool = False) -> Function:
        return TABLE[dialect].setdefault(name, Function(name, summary, module, kind, dialect, takes_context))

    return define


def lookup(name: str) -> Function:
    """The function that a statement calls by `name`."""
    function = FUNCTIONS.get(name.lower())
    if function is None or not function.summary:
        public = [known for known, candidate in FUNCTIONS.items() if candidate.summary]
        raise StatementError(f"Unknown function {name}.{did_you_mean(name, public)}")
    return function


def call(name: str, *args: Expr) -> Expr:
    return FUNCTIONS[name].apply(args)


def constant(value: Expr, role: str) -> Any:
    if not isinstance(value, Literal) or value.value is None:
        raise StatementError(f"{role} must be a constant.")
    return value.value


def once(value: Expr, body: Callable[[Expr], Expr]) -> Expr:
    """`body(value)`, for a body that mentions its argument several times. A long or random one is computed once."""
    if getattr(value, "size", 0) <= _MAX_REPEATED_CALLS and not is_volatile(value):
        return body(value)
    return computed_once(value, body)


def computed_once(value: Expr, body: Callable[[Expr], Expr]) -> Expr:
    parameter = Parameter(new_id(), type=value.type)
    result = body(parameter)
    if any(find_all(result, Subquery)):  # DuckDB allows none inside a lambda.
        return body(value)
    template = Template("list_transform([$0], $1)[1]", strict=False, properties=Property.APPLIES)
    return Call("$once", (value, Lambda((parameter,), result, type=result.type)), template, type=result.type)


def kernel_call(
    name: str, value: Expr, operation: str, *parameters: object, type: Type, properties: Property = Property.NONE
) -> Call:
    """A call of one of `engine.kernel_functions.OPERATIONS`, which map text to text or to an array of it."""
    sql = f"logscan_{'list' if type.name == 'array' else 'text'}($0, $1)"
    args = (value, text(json.dumps([operation, *parameters])))
    return Call(name, args, Template(sql, properties=properties), type=type)


def _parse_types(written: str) -> tuple[Type, ...]:
    stack: list[list[Type]] = [[]]
    for token in re.findall(r"\w+|[()]", written):
        if token == "(":
            stack.append([])
        elif token == ")":
            elements = tuple(stack.pop())
            stack[-1][-1] = Type(stack[-1][-1].name, elements)
        else:
            stack[-1].append(Type(token))
    return tuple(stack[0])


def _fit(overload: Overload, args: Sequence[Expr]) -> tuple[int, list[Type], Type] | None:
    patterns, repeats, result = overload.shape
    if repeats:
        patterns += patterns[-1:] * (len(args) - len(patterns))
    bound: dict[str, Type] = {}
    if len(patterns) != len(args) or not all(_bind(p, arg.type, bound) for p, arg in zip(patterns, args, strict=True)):
        return None
    if any(isinstance(arg, UnboundLambda) != (p == types.FUNCTION) for p, arg in zip(patterns, args, strict=True)):
        return None
    total, parameters = 0, []
    for pattern, arg in zip(patterns, args, strict=True):
        as_it_is = pattern.name == "any" or pattern.name == arg.type.name in ("decimal", "timestamp")
        parameters.append(arg.type if as_it_is else _fill(pattern, bound))
        # A generic overload is for the types that have none of their own.
        cost: int | None
        if pattern.name == "any" or pattern.name in _VARIABLES:
            cost = 1
        elif as_it_is:
            cost = 0
        else:
            cost = _cost(arg, parameters[-1])
        if cost is None or (pattern.name == "decimal" and not as_it_is):
            return None
        total += cost
    return total, parameters, _fill(result, bound)


def _cost(arg: Expr, parameter: Type) -> int | None:
    return 3 if (arg.type, parameter) == (types.JSON, types.UNCAST) else conversion_cost(arg.type, parameter)


def _bind(pattern: Type, actual: Type, bound: dict[str, Type]) -> bool:
    if pattern.elements and actual in (types.UNCAST, types.JSON):
        actual = Type(pattern.name, (types.VARCHAR, types.UNCAST)[-len(pattern.elements) :])
    if pattern.name not in _VARIABLES:
        pairs = zip(pattern.elements, actual.elements, strict=True) if pattern.name == actual.name else ()
        return all(_bind(inner, element, bound) for inner, element in pairs)
    actual = types.UNCAST if (pattern.name, actual) == ("S", types.JSON) else actual
    earlier = bound.get(pattern.name, types.UNKNOWN)
    common = compared_type(earlier, actual) if pattern.name == "E" else common_type(earlier, actual)
    bound[pattern.name] = common or actual
    return common is not None and (pattern.name != "S" or types.is_text(actual) or actual == types.UNKNOWN)


def as_array_call(value: Expr) -> Expr | None:
    """The array that `a || b` or `reverse(a)` of uncast values is, for a use that takes no text."""
    if not (isinstance(value, Call) and value.name in ("concat", "reverse") and value.type == types.VARCHAR):
        return None
    arrays = []
    for arg in value.args:
        logged = arg.args[0] if isinstance(arg, Call) and arg.has(Property.SAME) else arg
        array = convert(logged, types.array_of(types.UNCAST)) if logged.type == types.UNCAST else as_array_call(arg)
        if array is None:
            return None
        arrays.append(array)
    return call(value.name, *arrays)


def _fill(pattern: Type, bound: dict[str, Type]) -> Type:
    if pattern.name == "S":
        return types.UNCAST if bound.get("S") == types.UNCAST else types.VARCHAR
    if pattern.name in _VARIABLES:
        return bound.get(pattern.name, types.UNKNOWN)
    return Type(pattern.name, tuple(_fill(element, bound) for element in pattern.elements))
