"""Hands search terms, and lists of tests of one text, to the kernel, which looks for all of a list in one pass.

A list becomes one call, so that no later pass takes longer for its length. Terms on a whole event become a column of
the scan, which then makes no text for them. A list of subnets becomes a regular expression over an address's bits,
since the kernel tells literals apart by eight of their characters.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from logscan.functions.conditions import COALESCE, NOT, all_of, any_of, negate
from logscan.plan import types
from logscan.plan.expressions import (
    FALSE,
    SEARCHED_FORMS,
    Call,
    Expr,
    Field,
    Lambda,
    Literal,
    Parameter,
    Sought,
    Subquery,
    Template,
    is_volatile,
    new_id,
    text,
)
from logscan.plan.nodes import Query
from logscan.plan.properties import Property
from logscan.plan.search import Alternative, Edge, Search, Term, can_seek
from logscan.plan.tree import Tree, find_all, substitute

_LEAST_LISTED = 4
"""DuckDB is as quick at fewer tests of a field as a call of the kernel is."""
_SUBNETS_A_PATTERN = 2000
"""Few enough that RE2 has room for the pattern's automaton."""

_IN_SUBNETS = Template("regexp_matches($0, $1)")
_OF_TEXT = Template("logscan_search($0, $1)", properties=Property.SEARCHES)
_OF_SCAN = Template("($0 = 1)", properties=Property.SEARCHES)
_FORMS_OF_SEARCHES = {text: form for form, text in SEARCHED_FORMS.items()}


class _Kind(NamedTuple):
    """What tests must share to be one search."""

    subject: Expr
    ignores_case: bool = False
    undoes_escapes: bool = False
    elements: tuple[Expr, Template] | None = None
    """The ELEMENTS of the subject's field, and how a test of them joins its own."""
    is_of_subnets: bool = False


class _Member(NamedTuple):
    kind: _Kind
    alternatives: Sequence[Alternative]
    test: Expr


def search_in_kernel(query: Query) -> Query:
    return substitute(query, _improved)


def _improved(node: Tree) -> Expr | None:
    if not isinstance(node, Call) or node.type != types.BOOLEAN:
        return None
    if node.has(Property.ANY):
        return _any_of(_operands(node, Property.ANY))
    if node.has(Property.ALL):
        return _all_of(_operands(node, Property.ALL))
    member = _member(node) if node.has(Property.AS_SOUGHT) else None
    return _as_one([member]) if member and _is_of_scan(member.kind) else None


def _operands(test: Expr, connective: Property) -> list[Expr]:
    if isinstance(test, Call) and test.has(connective):
        return [operand for arg in test.args for operand in _operands(arg, connective)]
    return [test]


def _any_of(tests: Sequence[Expr]) -> Expr:
    """Each list stands where its first test did, so no test that may fail runs for more rows than before."""
    return any_of(_with(tests, _merged([_member(test) for test in tests])))


def _all_of(tests: Sequence[Expr]) -> Expr:
    """`not a and not b` is `not (a or b)`, and so it is where an unknown test counts as false."""
    kept: dict[int, Expr | None] = {}
    for defaults_to_false in (False, True):
        members = [_member(inner) if (inner := _negated(test, defaults_to_false)) else None for test in tests]
        for place, found in _merged(members).items():
            if found and defaults_to_false:
                found = Call("coalesce", (found, FALSE), COALESCE, type=types.BOOLEAN)
            kept[place] = found and negate(found)
    return all_of(_with(tests, kept))


def _with(tests: Sequence[Expr], replaced: dict[int, Expr | None]) -> list[Expr]:
    found = (replaced[place] if place in replaced else substitute(test, _improved) for place, test in enumerate(tests))
    return [test for test in found if test]


def _negated(test: Expr, defaults_to_false: bool) -> Expr | None:
    if not (isinstance(test, Call) and test.template == NOT):
        return None
    match test.args[0]:
        case Call(_, (inner, Literal(False)), template) if template == COALESCE:
            return inner if defaults_to_false else None
    return None if defaults_to_false else test.args[0]


def _merged(members: Sequence[_Member | None]) -> dict[int, Expr | None]:
    """One test at the place of each list's first member, and None at the places of its others."""
    lists: dict[_Kind, dict[int, _Member]] = {}
    for place, member in enumerate(members):
        if member:
            lists.setdefault(member.kind, {})[place] = member
    merged: dict[int, Expr | None] = {}
    for kind, listed in lists.items():
        is_long = len(listed) >= _LEAST_LISTED or _is_of_scan(kind)
        if is_long and not is_volatile(kind.subject) and not any(find_all(kind.subject, Subquery)):
            merged |= dict.fromkeys(listed) | {min(listed): _as_one(list(listed.values()))}
    return merged


def _is_of_scan(kind: _Kind) -> bool:
    return isinstance(kind.subject, Field) and kind.subject.form in _FORMS_OF_SEARCHES


def _as_one(members: Sequence[_Member]) -> Expr:
    subject, ignores_case, undoes_escapes, _, is_of_subnets = kind = members[0].kind
    if is_of_subnets:
        bits = sorted({term.pieces[0] for member in members for (term,) in member.alternatives})
        return _of_any_value(kind, partial(_in_subnets, bits))
    search = Search.of((each for member in members for each in member.alternatives), ignores_case, undoes_escapes)
    written = any_of([member.test for member in members])
    sought = Sought(search.digest, search=search, subject=subject, written=written, type=types.VARCHAR)

    def test(value: Expr, template: Template = _OF_TEXT) -> Expr:
        return Call("$search", (value, sought), template, type=types.BOOLEAN)

    if isinstance(subject, Field) and _is_of_scan(kind):
        return test(Field(subject.scan, _FORMS_OF_SEARCHES[subject.form], search=search), _OF_SCAN)
    return _of_any_value(kind, test)


def _in_subnets(bits: Sequence[str], addresses: Expr) -> Expr:
    """The bits are in order, so that RE2 makes a tree of their common starts."""
    runs = (bits[start : start + _SUBNETS_A_PATTERN] for start in range(0, len(bits), _SUBNETS_A_PATTERN))
    patterns = (text("|".join(run)) for run in runs)
    return any_of([Call("$in_subnets", (addresses, each), _IN_SUBNETS, type=types.BOOLEAN) for each in patterns])


def _of_any_value(kind: _Kind, test: Callable[[Expr], Expr]) -> Expr:
    own = test(substitute(kind.subject, _improved))
    if not kind.elements:
        return own
    (elements, template), element = kind.elements, Parameter(new_id(), type=types.UNCAST)
    of_element = substitute(kind.subject, lambda node: element if isinstance(node, Field) else None)
    args = own, elements, Lambda((element,), test(of_element), type=types.BOOLEAN)
    return Call("$or_element", args, template, type=types.BOOLEAN)


def _member(test: Expr) -> _Member | None:
    """The test as terms, if they mean just the same."""
    if not isinstance(test, Call):
        return None
    match test.args:
        case (_, Sought(search=search), subject, *_) if test.has(Property.AS_SOUGHT):
            return _Member(
                _Kind(_as_text(subject), search.ignores_case, search.undoes_escapes), search.alternatives, test
            )
        case (own, elements, _) if test.has(Property.OR_OF_ELEMENT):
            member = _member(own)
            return member and member._replace(kind=member.kind._replace(elements=(elements, test.template)))
        case (inner, *_) if test.has(Property.SAME) and not test.has(Property.CATCHES_ERRORS):
            member = _member(inner)
            return member._replace(test=test) if member and not member.kind.elements else None
        case args if test.has(Property.ALL) or test.has(Property.ANY):
            return _joined(test, args)
        case (addresses, Literal(str(bits))) if test.has(Property.IN_SUBNET):
            return _Member(_Kind(addresses, is_of_subnets=True), [(Term((bits,)),)], test)
        case (subject, *others) if test.has(Property.LITERALLY) and types.is_text(subject.type):
            texts = [each.value for each in others if isinstance(each, Literal) and isinstance(each.value, str)]
            terms = _terms_of(test, texts) if len(texts) == len(others) else []
            if terms and all(can_seek(term, ignores_case=False) for term in terms):
                return _Member(_Kind(_as_text(subject)), [(term,) for term in terms if term], test)
    return None


def _joined(test: Call, operands: Sequence[Expr]) -> _Member | None:
    members: list[_Member] = []
    for operand in operands:
        member = _member(operand)
        if not member or member.kind.elements or (members and member.kind != members[0].kind):
            return None
        members.append(member)
    alternatives = [each for member in members for each in member.alternatives]
    if test.has(Property.ANY):
        return _Member(members[0].kind, alternatives, test)
    if members[0].kind.is_of_subnets or len(alternatives) != len(members):
        return None
    return _Member(members[0].kind, [tuple(term for each in alternatives for term in each)], test)


def _as_text(value: Expr) -> Expr:
    while isinstance(value, Call) and value.template.properties == Property.SAME and types.is_text(value.args[0].type):
        value = value.args[0]
    return value


def _terms_of(test: Call, texts: Sequence[str]) -> list[Term | None]:
    if test.has(Property.LIKE):
        return [_like(*texts)]
    return [Term((text,), "", Edge.TEXT, Edge.TEXT) for text in texts]


def _like(pattern: str, escape: str = "") -> Term | None:
    """None if the escape is used for anything but to escape a wildcard or itself."""
    if escape in ("%", "_"):
        return None
    pieces, gaps = [""], ""
    for part in re.findall(f"(?s){re.escape(escape)}.?|[^%_{re.escape(escape)}]+|." if escape else "[^%_]+|.", pattern):
        if part in ("%", "_"):
            pieces.append("")
            gaps += part
        elif part[0] != escape:
            pieces[-1] += part
        elif part[1:] in ("%", "_", escape):
            pieces[-1] += part[1]
        else:
            return None
    return Term.of_pattern(pieces, gaps)
