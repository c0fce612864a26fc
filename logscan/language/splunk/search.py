"""Search terms to a test. NOT binds tightest, then OR, then AND."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from logscan.common.errors import StatementError
from logscan.common.times import ALL_TIME, NANOS, Period
from logscan.functions.comparison import compare, is_in
from logscan.functions.conditions import all_of, any_of
from logscan.functions.splunk.values import MANY, as_number, as_text, for_any, is_absent, sql, unless
from logscan.language.given import as_sought, in_seconds
from logscan.language.splunk import defaults, terms
from logscan.language.splunk.context import Context, FirstPass, Records
from logscan.language.splunk.cursor import QUOTED, unquoted
from logscan.language.splunk.rows import RAW, TIME, Rows
from logscan.plan.expressions import DEFAULT_FIELDS, FALSE, TRUE, Call, Expr, Field, Literal, text
from logscan.plan.types import DOUBLE, VARCHAR

_OPERATOR = r"""(?=[\s("\[]|\Z)"""
_BARE = r'(?:\\.|[^\s()\[\]|"])+'
_NAME = r'(?!/|[^\s()\[\]|"=<>!,?]*\?\w)[^\s()\[\]|"=<>!,]+?'
"""A URL's path, or the start of its query, is no field's name."""
_FIELD = rf"""({QUOTED}|{_NAME})(?:\s*(==?|!=|<=|>=|<|>)|(::)(?=[^\s:])|\s+((?i:in))\s*\()"""
_WRAPPED = rf"(TERM|CASE)\(({QUOTED}|[^()]*)\)"
_UNSUPPORTED = ("_index_earliest", "_index_latest", "starttime", "endtime", "savedsearch", "daysago", "hoursago")
_ROWS_TESTED_APART = 16


class SearchCondition(NamedTuple):
    condition: Expr = TRUE
    period: Period = ALL_TIME
    needs: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Fields that must equal one of some values."""


def search_test(context: Context, rows: Rows) -> Expr:
    """Reads search terms up to the end of the command, as one test."""
    reader = SearchReader(context, rows)
    return reader.whole(reader.all())


def test_in(context: Context, rows: Rows, written: str) -> Expr:
    inner = context.within(written)
    try:
        test = search_test(inner, rows)
        inner.cursor.expect(r"\Z", "the end of the search")
    except StatementError as error:
        raise StatementError(f"In {written[:60]!r}: {error.reason}") from None
    if inner.subsearches:
        raise StatementError("A subsearch cannot be used here.")
    return test


class SearchReader:
    def __init__(self, context: Context, rows: Rows) -> None:
        self._context = context
        self._cursor = context.cursor
        self._rows = rows

    def all(self) -> SearchCondition:
        tests: list[SearchCondition] = []
        while self._cursor.take(",") or not (self._cursor.at_end() or self._cursor.peek(r"\)")):
            if (tests and self._cursor.take(f"AND{_OPERATOR}")) or not (
                self._cursor.at_end() or self._cursor.peek("[),]")
            ):
                tests.append(self._any())
        return _all_of(tests)

    def whole(self, test: SearchCondition) -> Expr:
        """The search's condition, with its time range as a condition too."""
        bounds = zip((">=", "<"), test.period, strict=True)
        time = self._rows[TIME]
        tests = [compare(op, as_number(time), Literal(at / NANOS, type=DOUBLE)) for op, at in bounds if at is not None]
        return all_of([test.condition, *tests]) if tests else test.condition

    def _any(self) -> SearchCondition:
        tests = [self._negation()]
        while self._cursor.take(f"OR{_OPERATOR}"):
            tests.append(self._negation())
        return self._any_of(tests)

    def _any_of(self, tests: Sequence[SearchCondition]) -> SearchCondition:
        if len(tests) < 2:
            return tests[0] if tests else SearchCondition(FALSE)
        needs = [dict(test.needs) for test in tests]
        shared = [name for name in needs[0] if all(name in each for each in needs)]
        merged = tuple((name, tuple(value for each in needs for value in each[name])) for name in shared)
        return SearchCondition(any_of([self.whole(test) for test in tests]), needs=merged)

    def _negation(self) -> SearchCondition:
        cursor = self._cursor
        if cursor.peek(f"(?:AND|OR){_OPERATOR}"):
            raise cursor.unexpected("a term")
        with cursor.nested():
            if cursor.take(f"NOT{_OPERATOR}"):
                return SearchCondition(unless(self.whole(self._negation())))
            if cursor.take(r"\("):
                test = self.all()
                cursor.expect(r"\)", "a closing bracket")
                return test
        if cursor.peek(r"\["):
            return self._subsearch()
        if not cursor.peek(_WRAPPED) and (field := cursor.take(_FIELD)):
            return self._field_test(unquoted(field[1]), field[2] or "=", is_list=bool(field[4]))
        return SearchCondition(any_of([self._keyword(*each) for each in self._values(_BARE)] or [FALSE]))

    def _keyword(self, written: str, wrapper: str) -> Expr:
        if is_absent(raw := self._rows[RAW]) and written.strip("*"):
            raise self._cursor.error("There is no _raw here to look for a word in. Test a field, as in name=value.")
        return terms.keyword(raw, written, wrapper == '"', wrapper == "CASE", wrapper == "TERM")

    def _values(self, bare: str) -> list[tuple[str, str]]:
        """Reads a value, or a parameter, which may stand for any number of them."""
        given, word = self._context.environment.given, self._cursor.peek(bare)
        if not (word and given.is_placeholder(placeholder := word[0].rstrip(","))):
            return [self._value(bare)]
        self._cursor.take(bare)
        value = given.value_of(placeholder, word.span())
        values = value if isinstance(value, tuple) else (value,)
        return [(terms.Verbatim(as_sought(in_seconds(each))), '"') for each in values]

    def _value(self, bare: str) -> tuple[str, str]:
        """Reads a value, and gives it with what was around it: TERM, CASE, a quote or nothing."""
        written, wrapper = self._written_value(bare)
        return self._cursor.masks.unmasked_glob(written), wrapper

    def _written_value(self, bare: str) -> tuple[str, str]:
        if wrapped := self._cursor.literal(_WRAPPED):
            return unquoted(wrapped[2].strip()), wrapped[1]
        if match := self._cursor.literal(QUOTED) or self._cursor.literal(bare):
            if match[0].startswith('"'):
                return unquoted(match[0], True), '"'
            return unquoted(match[0].rstrip(",") or ",", True), ""
        raise self._cursor.unexpected("a value")

    def _field_test(self, written: str, operator: str, is_list: bool) -> SearchCondition:
        cursor = self._cursor
        if (name := cursor.masks.unmasked_glob(written)) != written and name in ("earliest", "latest"):
            raise cursor.error(f"A search would take the field {name} for a time range. Use where.")
        if "*" in name or name in _UNSUPPORTED or not name:
            raise cursor.error(
                f"{name} is not supported."
                if name in _UNSUPPORTED
                else "A tested field's name cannot be empty, or have a *."
            )
        if not is_list:
            values = self._values(r"now\(\)|" + _BARE)
            if len(values) != 1 and (operator[0] in "<>" or name in ("earliest", "latest")):
                raise cursor.error(f"{name}{operator} takes one value, not a list.")
            return self._test(name, operator, values)
        values = []
        while not cursor.take(r"\)"):
            values += [] if cursor.take(",") else self._values(r'(?:\\.|[^\s()\[\]|",])+')
        return self._test(name, "=", values) if values else SearchCondition(FALSE)

    def _test(self, name: str, operator: str, values: Sequence[tuple[str, str]]) -> SearchCondition:
        written, value = [each for each, _ in values], self._rows[name]
        if not written:
            return SearchCondition(terms.equal_to_any(value, ["*"]) if operator == "!=" else FALSE)
        has_plain_star = any("*" in each and not terms.has_wildcard(each) for each in written)
        if name in ("earliest", "latest") and operator == "=":
            moment = self._context.clock.moment(written[0])
            return SearchCondition(period=Period(moment, None) if name == "earliest" else Period(None, moment))
        if operator[0] in "<>":
            return SearchCondition(terms.compared(operator, value, written[0]))
        minds_case = any(wrapper == "CASE" for _, wrapper in values)

        def equal(one: Expr) -> Expr:
            scan = one.args[0].scan if isinstance(one, Call) and one.args and isinstance(one.args[0], Field) else None
            indexes = self._context.environment.indexes
            is_default = name in DEFAULT_FIELDS and not has_plain_star
            if is_default and scan is not None and one == defaults.value_of(name, scan, indexes):
                return defaults.equal_to_any(name, written, scan, indexes)
            return terms.equal_to_any(one, written, minds_case)

        if operator != "!=" and name in (TIME, "__offset__"):
            return SearchCondition(all_of([*terms.near(value, written), equal(value)]))
        if operator != "!=":
            return SearchCondition(equal(value), needs=((name, tuple(written)),))
        return SearchCondition(for_any(value, lambda one: all_of([terms.equal_to_any(one, ["*"]), unless(equal(one))])))

    def _subsearch(self) -> SearchCondition:
        records = self._context.answer_to(FirstPass(found := self._context.subsearch(self._context)))
        if records is None:
            return SearchCondition(self._context.standing_in(found))
        return self._from_records(records)

    def _from_records(self, records: Records) -> SearchCondition:
        """The test that a subsearch's rows stand for. A row's fields must all match, and any row will do."""
        alike: dict[tuple[str, ...], dict[tuple[tuple[str, ...], ...], None]] = defaultdict(dict)
        for record in records:
            fields = {name: value for name, value in record.items() if value is not None and not name.startswith("_")}
            if fields:
                texts = (tuple(map(_written, v if isinstance(v, list) else [v])) for v in fields.values())
                alike[tuple(fields)][tuple(texts)] = None
        return self._any_of([test for names, found in alike.items() for test in self._from_alike(names, list(found))])

    def _from_alike(self, names: tuple[str, ...], found: list[tuple[tuple[str, ...], ...]]) -> list[SearchCondition]:
        is_plain = not {"search", "query", "earliest", "latest"} & set(names)
        if is_plain and len(names) == 1:
            return [
                self._test(names[0], "=", [(each, "") for (values,) in found for each in values])._replace(needs=())
            ]
        is_plain &= len(found) > _ROWS_TESTED_APART and all(self._rows[name].type != MANY for name in names)
        simple = {
            row for row in found if is_plain and all(len(v) == 1 and not re.search(r"\*|/\d+\Z", v[0]) for v in row)
        }
        tests = [
            _all_of([self._from_values(*pair) for pair in zip(names, row, strict=True)])
            for row in found
            if row not in simple
        ]
        if simple:
            joined = " || chr(31) || ".join(f"${number}" for number in range(len(names)))
            key = sql("$key", f"lower({joined})", *(as_text(self._rows[name]) for name in names), type=VARCHAR)
            tests.append(
                SearchCondition(is_in(key, [text("\x1f".join(v[0] for v in row).lower()) for row in sorted(simple)]))
            )
        return tests

    def _from_values(self, name: str, values: Sequence[str]) -> SearchCondition:
        if name == "search":
            return SearchCondition(any_of([test_in(self._context, self._rows, each) for each in values]))
        if name == "query":
            return SearchCondition(any_of([self._keyword(each, '"') for each in values]))
        return self._test(name, "=", [(each, "") for each in values])._replace(needs=())


def _written(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _all_of(tests: Sequence[SearchCondition]) -> SearchCondition:
    starts, ends = ([at for test in tests if (at := test.period[side]) is not None] for side in (0, 1))
    return SearchCondition(
        all_of([test.condition for test in tests if test.condition != TRUE]),
        Period(max(starts, default=None), min(ends, default=None)),
        tuple(need for test in tests for need in test.needs),
    )
