"""The expressions of eval and where. NOT binds tightest of the words, then AND, OR and XOR."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import date
from functools import partial

from logscan.common.errors import StatementError
from logscan.functions.conditions import all_of, any_of, case
from logscan.functions.splunk import operators
from logscan.functions.splunk.scalars import EvalContext, eval_call
from logscan.functions.splunk.values import (
    ABSENT,
    MANY,
    as_list,
    as_number,
    as_test,
    as_text,
    listed,
    sql,
    unless,
    with_lambda,
)
from logscan.language.expressions import literal_of
from logscan.language.given import PLACEHOLDER, Scalar, Uncast, as_sought, in_seconds
from logscan.language.splunk.context import Context
from logscan.language.splunk.cursor import QUOTED, unquoted
from logscan.language.splunk.rows import Rows
from logscan.language.splunk.search import test_in
from logscan.language.syntax import MAX_CHAIN
from logscan.plan.expressions import Expr, Literal, LongInteger, text
from logscan.plan.types import BOOLEAN, DOUBLE
from logscan.schema_infer.conversion import EXACT_DOUBLE_LIMIT

_NUMBER = r"(?:[0-9]+\.[0-9]+|[0-9]+|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?![^\W\d])"
_WORD = r"[^\W\d]\w*"
_PARAMETER = rf"{PLACEHOLDER.pattern}(?![\w$]|[\w.{{}}:-]+\$(?!\w))"
"""A parameter, unlike `$a.b$`, which is a field."""
_TAKE_A_REGEX = ("match", "replace", "mvfind")


def _literal_of(value: Scalar) -> Expr:
    if isinstance(value, Uncast):
        return as_text(text(str(value)))
    if value is None or isinstance(value, str | bool):
        return ABSENT if value is None else literal_of(value)
    number = in_seconds(value)
    if isinstance(number, date) or (isinstance(number, int) and abs(number) > 2**53):
        return as_text(text(as_sought(number)))
    return Literal(float(number or 0), type=DOUBLE)


class ExpressionReader:
    def __init__(self, context: Context, rows: Rows, aggregate: Callable[[], Expr | None] | None = None) -> None:
        """Reads expressions over `rows`. `aggregate` reads an aggregate's call, if one comes next."""
        self._context = EvalContext(context.clock, partial(test_in, context, rows))
        self._cursor = context.cursor
        self._given = context.environment.given
        self._rows = rows
        self._is_in_regex = False
        self._is_in_search = False
        self._aggregate = aggregate
        self._bound: dict[str, Expr] = {}
        self.names: list[str] = []
        """The names of the fields that have been read."""

    def test(self) -> Expr:
        start = self._cursor.position
        value = self.expression()
        self._cursor.span = (
            start + len(self._cursor.text[start:]) - len(self._cursor.text[start:].lstrip()),
            self._cursor.span[1],
        )
        return as_test(value)

    def expression(self) -> Expr:
        with self._cursor.nested():
            value = self._joined("or", any_of, lambda: self._joined("and", all_of, self._negation))
            while self._cursor.keyword("xor"):
                other = self._joined("or", any_of, lambda: self._joined("and", all_of, self._negation))
                value = sql("xor", "($0 <> $1)", unless(as_test(value)), unless(as_test(other)), type=BOOLEAN)
            return value

    def _joined(self, word: str, join: Callable[[list[Expr]], Expr], operand: Callable[[], Expr]) -> Expr:
        values = [operand()]
        while self._cursor.keyword(word):
            values.append(operand())
        return values[0] if len(values) == 1 else join(list(map(as_test, values)))

    def _negation(self) -> Expr:
        if not (self._cursor.keyword("not") or self._cursor.take("!(?!=)")):
            return self._comparison()
        with self._cursor.nested():
            return unless(as_test(self._negation()))

    def _comparison(self) -> Expr:
        cursor, value = self._cursor, self._concatenation()
        if operator := cursor.take("==?|!=|<=|>=|<|>"):
            return operators.compared(operator[0].replace("==", "="), value, self._concatenation())
        if cursor.keyword("like"):
            return eval_call("like", value, self._concatenation())
        if listing := cursor.take(r"(?i:(not\s+)?in)\s*\("):
            found = eval_call("in", value, *self._candidates())
            return unless(found) if listing[1] else found
        return value

    def _concatenation(self) -> Expr:
        values = [self._chain(r"[+-]", self._product)]
        while self._cursor.take(r"\."):
            values.append(self._chain(r"[+-]", self._product))
        return values[0] if len(values) == 1 else operators.joined(values)

    def _product(self) -> Expr:
        return self._chain("[*/%]", self._signed)

    def _chain(self, pattern: str, operand: Callable[[], Expr]) -> Expr:
        value = operand()
        for _ in range(MAX_CHAIN):
            if not (operator := self._cursor.take(pattern)):
                return value
            value = operators.arithmetic(operator[0], value, operand())
        raise self._cursor.error(f"The statement has more than {MAX_CHAIN} operators in a row.")

    def _signed(self) -> Expr:
        if not (sign := self._cursor.take("[+-]")):
            return self._operand()
        with self._cursor.nested():
            value = as_number(self._signed())
        if sign[0] == "+":
            return value
        is_constant = isinstance(value, Literal) and isinstance(value.value, float)
        return Literal(-value.value, type=DOUBLE) if is_constant else sql("negate", "(0 - $0)", value, type=DOUBLE)  # type: ignore[attr-defined]

    def _operand(self) -> Expr:
        cursor = self._cursor
        if cursor.take(r"\("):
            value = self.expression()
            cursor.expect(r"\)", "a closing bracket")
            return value
        if number := cursor.literal(_NUMBER):
            if number[0].isdigit() and float(number[0]) >= EXACT_DOUBLE_LIMIT:
                return LongInteger(float(number[0]), digits=number[0], type=DOUBLE)
            return Literal(float(number[0]), type=DOUBLE)
        if string := cursor.literal(QUOTED):
            return text(self._unmasked(unquoted(string[0], is_term=not self._is_in_regex)))
        if placeholder := cursor.take(_PARAMETER):
            value_given = self._given.value_of(placeholder[0], placeholder.span())
            if isinstance(value_given, tuple):
                return eval_call("mvappend", *map(_literal_of, value_given)) if value_given else ABSENT
            return _literal_of(value_given)
        if self._aggregate and (value_of_group := self._aggregate()):
            return value_of_group
        if called := cursor.take(rf"({_WORD})\s*\("):
            return self._call(called[1].lower(), called.span(1))
        if cursor.peek(r"\["):
            raise StatementError(
                "A subsearch inside an expression is not supported.", (cursor.position, cursor.position + 1)
            )
        written = cursor.expect(rf"'((?:\\.|[^'\\])+)'|\$([^$\s]+)\$|({_WORD})", "a value")
        quoted = written[1] and re.sub(r"\\(['\\])", r"\1", written[1])
        self.names.append(name := cursor.masks.unmasked(quoted or written[2] or written[3]))
        if self._aggregate:
            raise cursor.error(f"{name} must be inside an aggregate here.")
        return self._bound.get(name) or self._rows[name]

    def _unmasked(self, string: str) -> str:
        """Search terms keep their masks until they are read."""
        if self._is_in_search:
            return string
        return self._cursor.masks.unmasked(string, re.escape if self._is_in_regex else str)

    def _call(self, name: str, span: tuple[int, int]) -> Expr:
        outer, self._is_in_search = self._is_in_search, name == "searchmatch"
        try:
            if name in ("mvfilter", "mvmap"):
                return self._over_values(name)
            return eval_call(name, *self._arguments(name in _TAKE_A_REGEX, name == "in"), context=self._context)
        except StatementError as error:
            error.span = error.span or span
            raise
        finally:
            self._is_in_search = outer

    def _arguments(self, second_is_regex: bool = False, spreads_lists: bool = False) -> list[Expr]:
        values: list[Expr] = []
        outer = self._is_in_regex
        while not self._cursor.take(r"\)"):
            if values:
                self._cursor.expect(",", "a comma or a closing bracket")
            self._is_in_regex = outer or (second_is_regex and len(values) == 1)
            values += self._listed() if values and spreads_lists else [self.expression()]
        self._is_in_regex = outer
        return values

    def _candidates(self) -> list[Expr]:
        values = self._listed()
        while not self._cursor.take(r"\)"):
            self._cursor.expect(",", "a comma or a closing bracket")
            values += self._listed()
        return values

    def _listed(self) -> list[Expr]:
        """Reads one of the values of `in`, where a parameter that is a list stands for all of its own."""
        found = self._cursor.peek(rf"{_PARAMETER}(?=\s*[,)])")
        if not (found and isinstance(values := self._given.value_of(found[0], found.span()), tuple)):
            return [self.expression()]
        self._cursor.take(_PARAMETER)
        return list(map(_literal_of, values)) or [ABSENT]

    def _over_values(self, function: str) -> Expr:
        """Reads a call of mvfilter or mvmap.

        The expression is read once to find its field, and again with that standing for each of its values.
        """
        cursor, known = self._cursor, len(self.names)
        start, values = cursor.position, self.expression()
        names = list(dict.fromkeys(self.names[known:]))
        if not names or (function == "mvfilter" and len(names) > 1) or len(self._bound) > 3:
            raise StatementError(f"{function} must name exactly one field, and nests at most four deep.")
        if function == "mvfilter":
            cursor.position, values = start, self._bound.get(names[0]) or self._rows[names[0]]
        else:
            cursor.expect(",", "a comma")

        def body(element: Expr) -> Expr:
            outer, self._bound = self._bound, {**self._bound, names[0]: element}
            value, self._bound = self.expression(), outer
            return as_list(case([as_test(value)], [element], ABSENT) if function == "mvfilter" else value)

        result = listed(with_lambda(function, "flatten(list_transform($0, $1))", as_list(values), body, MANY))
        cursor.expect(r"\)", "a closing bracket")
        return result
