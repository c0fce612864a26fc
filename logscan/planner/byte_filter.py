"""Derives literals that an event's bytes must hold for it to pass a plan's filters.

The result may keep too much, never too little: the filters still run on what it keeps. It rests on two facts.
A *verbatim* expression is a piece of some field's text, so a literal inside its value is inside the event. And JSON
escapes can hide that literal from a search only in ways that the kernel watches for, provided that the literal has
no quote, backslash, control character or U+FFFD; so literals are cut at those.
"""

from __future__ import annotations

import functools
import itertools
import operator
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from logscan.functions.conditions import conjuncts, has_any_term
from logscan.plan import re2
from logscan.plan.expressions import (
    Call,
    Column,
    Expr,
    Field,
    Form,
    Lambda,
    Literal,
    Parameter,
    Sought,
    as_written,
    references,
)
from logscan.plan.nodes import Extend, Filter, Plan, Query, Scan, Stage, Unnest
from logscan.plan.properties import Property
from logscan.plan.tree import find_all
from logscan.planner.elements import without_elements
from logscan.scanner.request import Clause, Needle, clause_for

MAX_CLAUSES = 3
MAX_NEEDLES = 2000
"""The most needles in one clause. With many more, looking for them costs as much as parsing."""
MIN_NEEDLE_BYTES = 2
MAX_NEEDLE_CHARACTERS = 64

_NOT_VERBATIM = re.compile(r'["\\\x00-\x1f\ufffd]')
# Characters outside ASCII that change case into an ASCII letter.
_FOLDS_INTO = {"k": "\u212a", "s": "\u017f", "i": "\u0130\u0131"}
_STAND_INS = "".join(_FOLDS_INTO.values())


_CHANGES = Property.RECASED | Property.UNESCAPED_PIECE | Property.REPUNCTUATED_PIECE
_VERBATIM = Property.SAME | Property.PIECE | _CHANGES
_TESTS = (
    Property.ALL | Property.ANY | Property.EQUAL | Property.AMONG | Property.CONTAINS | Property.LIKE | Property.MATCHES
)
_TRUE_ABOVE_ZERO = Property.CONTAINS | Property.ANY_ELEMENT
_THROUGH_LAMBDA = Property.APPLIES | Property.TRANSFORMS
_AS_IT_STANDS = Property.SAME | Property.PIECE | _TESTS

Definitions = Mapping[Expr, Expr]


def byte_filter(stages: Plan) -> tuple[Clause, ...]:
    """Clauses for the row-wise stages over one scan, the most selective first."""
    predicates: list[Expr] = []
    definitions: dict[Expr, Expr] = {}
    while isinstance(stages, Stage):
        if isinstance(stages, Filter):
            predicates.append(stages.predicate)
        elif isinstance(stages, Extend):
            definitions.update(stages.assignments)
        elif isinstance(stages, Unnest):  # What is said of an array holds of each element.
            definitions.update(stages.arrays)
        stages = stages.input
    clauses = _best(clause for predicate in predicates for clause in _required(predicate, definitions))
    if isinstance(stages, Scan) and stages.terms and any(_needs_a_term(test, stages.id) for test in predicates):
        return (*clauses, clause_for(stages.terms))
    return clauses


def _needs_a_term(predicate: Expr, scan: int) -> bool:
    if isinstance(predicate, Call) and predicate.has(Property.ALL):
        return any(_needs_a_term(each, scan) for each in predicate.args)
    return predicate == has_any_term(scan)


def sought_texts(query: Query) -> list[str]:
    """The texts to highlight: what the filters look for, whether or not an event must have it."""
    definitions: dict[Expr, Expr] = {c: value for node in find_all(query, Extend) for c, value in node.assignments}
    definitions |= {element: array for node in find_all(query, Unnest) for element, array in node.arrays}
    tests, texts = [node.predicate for node in find_all(query, Filter)], dict[str, None]()
    while tests:
        if isinstance(test := tests.pop(), Call) and (test.has(Property.ALL) or test.has(Property.ANY)):
            tests += test.args
        elif isinstance(test, Call) and test.has(Property.SEARCHES):
            tests.append(as_written(test))
        else:
            texts |= {needle.text: None for clause in _required(test, definitions) for needle in clause}
    return [text for text in texts if text not in _STAND_INS]


class ColumnFilter(NamedTuple):
    """Clauses that one field's own text must meet, for where the fields are already columns."""

    field: Field
    clauses: tuple[Clause, ...]
    may_be_escaped: bool
    elements: Field | None = None
    """If it is given, the clauses hold only of events in which it is NULL."""


def column_filters(conditions: Iterable[Expr]) -> tuple[ColumnFilter, ...]:
    found = []
    for condition in conditions:
        own = without_elements(condition)
        match references(own):
            case [Field(form=Form.TEXT) as field] if clauses := _best(_required(own, {})):
                is_direct = all(call.template.properties & _AS_IT_STANDS for call in find_all(own, Call))
                elements = None if own == condition else Field(field.scan, Form.ELEMENTS, field.name)
                found.append(ColumnFilter(field, clauses, not is_direct, elements))
    return tuple(sorted(found, key=lambda each: _selectivity(each.clauses[0]), reverse=True)[:MAX_CLAUSES])


def element_filter(predicate: Expr, elements: Definitions) -> tuple[Clause, ...]:
    """Clauses that an element's own bytes must meet. `elements` has its names, each with the array that it is from."""
    own_tests = [test for test in conjuncts(predicate) if not any(find_all(test, Field))]
    return _best(clause for test in own_tests for clause in _required(test, elements))


def either_filter(filters: Sequence[tuple[Clause, ...]]) -> tuple[Clause, ...]:
    """Clauses that are met wherever any of these filters is."""
    return filters[0] if len(filters) == 1 else tuple(_one_of(map(list, filters)))


def _best(clauses: Iterable[Clause]) -> tuple[Clause, ...]:
    return tuple(sorted(dict.fromkeys(clauses), key=_selectivity, reverse=True)[:MAX_CLAUSES])


def _selectivity(clause: Clause) -> tuple[int, int]:
    # The rare characters that stand in for a folded letter say nothing of how often a clause is met.
    sizes = [len(needle.text) for needle in clause if needle.text not in _STAND_INS]
    return min(sizes, default=1), -len(clause)


def _required(predicate: Expr, definitions: Definitions) -> list[Clause]:
    """Clauses that all hold of an event's bytes when the predicate is true."""
    test = definitions.get(predicate, predicate)
    if not isinstance(test, Call):
        return []
    match test.args:
        case (inner, *_) if test.has(Property.SAME) or test.has(Property.OR_OF_ELEMENT):
            return _required(inner, definitions)
        case (value, Sought(search=search)) if test.has(Property.SEARCHES):
            if search.undoes_escapes and _verbatim(value, definitions) != Property.NONE:
                return _required(as_written(test), definitions)
            pieces = ([piece for term in terms for piece in term.pieces] for terms in search.alternatives)
            each = (_holds(value, literals, definitions, search.ignores_case) for literals in pieces)
            return next(each) if len(search.alternatives) == 1 else _one_of(each)
        case (values, Lambda((element,), body)) if test.has(Property.ANY_ELEMENT) or test.has(Property.APPLIES):
            return _required(body, {**definitions, element: values})
        case args if test.has(Property.ALL):
            return [clause for arg in args for clause in _required(arg, definitions)]
        case args if test.has(Property.ANY):
            return _one_of(_required(arg, definitions) for arg in args)
        case (value, Literal(str(literal))) | (Literal(str(literal)), value) if test.has(Property.EQUAL):
            return _holds(value, [literal], definitions)
        case (value, *candidates) if test.has(Property.AMONG) and all(isinstance(each, Literal) for each in candidates):
            literals = [candidate.value for candidate in candidates if isinstance(candidate, Literal)]
            return _one_of(_holds(value, [literal], definitions) for literal in literals if isinstance(literal, str))
        case (value, Literal(str(literal))) if test.has(Property.CONTAINS):
            return _holds(value, [literal], definitions)
        case (Call() as number, Literal(int(least))) if number.template.properties & _TRUE_ABOVE_ZERO:
            is_above_zero = test.has(Property.AT_LEAST) and (least > 0 or (least == 0 and test.has(Property.ABOVE)))
            return _required(number, definitions) if is_above_zero else []
        case (value, Literal(str(pattern))) if test.has(Property.LIKE):
            return _holds(value, re.split("[%_]", pattern), definitions)
        case (value, Literal(str(pattern)), Literal(str(escape))) if test.has(Property.LIKE):
            return _holds(value, re.split(f"[%_{re.escape(escape)}]", pattern), definitions)
        case (value, Literal(str(pattern))) if test.has(Property.MATCHES):
            branches, ignores_case = _regex_literals(pattern)
            return _one_of(_holds(value, literals, definitions, ignores_case) for literals in branches)
    return []


def _one_of(alternatives: Iterable[list[Clause]]) -> list[Clause]:
    needles: dict[Needle, None] = {}
    for clauses in alternatives:
        if not clauses:
            return []
        needles.update(dict.fromkeys(max(clauses, key=_selectivity)))
        if len(needles) > MAX_NEEDLES:
            return []
    return [tuple(needles)] if needles else []


def _holds(value: Expr, literals: Iterable[str], definitions: Definitions, ignore_case: bool = False) -> list[Clause]:
    """Clauses for `value` holding every one of the literals."""
    changes = _verbatim(value, definitions)
    if changes is None:
        return []
    ignore_case |= Property.RECASED in changes

    def is_searchable(character: str) -> bool:
        if Property.REPUNCTUATED_PIECE in changes and not (character.isalnum() or character in "-_"):
            return False
        has_case = not character.isascii() and unicodedata.category(character) != "Lo"
        return not (_NOT_VERBATIM.match(character) or (ignore_case and has_case))

    def pieces_of(literal: str) -> list[str]:
        if literal.isascii() and literal.isalnum():
            return [literal]
        return ["".join(run) for searchable, run in itertools.groupby(literal, is_searchable) if searchable]

    pieces = (piece for literal in literals for piece in pieces_of(literal))
    usable = (piece[-MAX_NEEDLE_CHARACTERS:] for piece in pieces if len(piece.encode()) >= MIN_NEEDLE_BYTES)
    return [_clause(piece, ignore_case) for piece in usable]


def _clause(text: str, ignore_case: bool) -> Clause:
    others = "".join(chars for letter, chars in _FOLDS_INTO.items() if ignore_case and letter in text.lower())
    return (Needle(text, ignore_case), *(Needle(character, False) for character in others))


def _verbatim(value: Expr, definitions: Definitions) -> Property | None:
    """The changes by which `value` may differ from a piece of the event's text. None if it is no such piece."""
    match value:
        case Field(_, Form.TEXT | Form.LINE | Form.PLAIN_LINE | Form.WORDS | Form.EVENT):
            return Property.NONE
        case Field() if value.search:
            return Property.NONE
        case Field(form=Form.UNNESTED):
            return Property.UNESCAPED_PIECE
        case Column() | Parameter() if value in definitions:
            return _verbatim(definitions[value], definitions)
        case Call(args=args) if value.has(Property.CHOICE):
            each = [_verbatim(arg, definitions) for arg in args if not (isinstance(arg, Literal) and arg.value is None)]
            return None if None in each else functools.reduce(operator.or_, each, Property.NONE)
        case Call(args=(source, Lambda((element,), body))) if value.template.properties & _THROUGH_LAMBDA:
            return _verbatim(body, {**definitions, element: source})
        case Call(args=(*_, source)) if value.has(Property.PIECE_OF_LAST):
            return _verbatim(source, definitions)
        case Call(args=(source, *_)) if value.template.properties & _VERBATIM:
            earlier = _verbatim(source, definitions)
            # A change of case can make an escape out of text that was none.
            if earlier is None or (value.has(Property.UNESCAPED_PIECE) and Property.RECASED in earlier):
                return None
            return earlier | (value.template.properties & _CHANGES)
    return None


def _regex_literals(pattern: str) -> tuple[list[list[str]], bool]:
    """For each top-level alternative, the runs of characters that it requires; and whether case may be ignored."""
    branches: list[list[str]] = [[""]]
    # For each open group: where its runs start, and whether it has alternatives, in which case none is required.
    groups: list[tuple[int, bool]] = []
    ignores_case = False
    last_atom_runs = None
    for piece in re2.pieces(pattern):
        runs, kind = branches[-1], piece.lastgroup
        if kind in ("flags", "quoted") and pattern.startswith(("*", "+", "?", "{"), piece.end()):
            return [[]], False  # This repeat may apply to what came before.
        if kind in ("flags", "open") and piece[0].startswith("(?") and not piece["name"]:
            ignores_case |= "i" in piece[0]
        if kind == "character":
            runs[-1] += piece[0][-1]
        elif kind == "repeat" and not piece[0].startswith("+"):
            if last_atom_runs is None:
                runs[-1] = runs[-1][:-1]
            else:
                del runs[last_atom_runs:]
        elif kind == "bar" and groups:
            groups[-1] = (groups[-1][0], True)
        elif kind == "bar":
            branches.append([""])
        elif kind == "open":
            groups.append((len(runs), False))
        last_atom_runs = None
        if kind == "close":
            last_atom_runs, has_alternatives = groups.pop()
            if has_alternatives:
                del runs[last_atom_runs:]
        if kind != "character":
            runs.append("")
    return branches, ignores_case
