"""Keeps a statement to the events that have any of a list of terms, and names those as `__terms__`."""

from __future__ import annotations

import dataclasses

from logscan.functions.conditions import has_any_term
from logscan.plan import types
from logscan.plan.expressions import Call, Column, Expr, Field, Form, Template
from logscan.plan.nodes import Extend, Filter, Output, Plan, Provided, Query, Scan, Statement, Subsearch
from logscan.plan.terms import TERMS_FIELD, TermList
from logscan.plan.tree import Tree, find_all, substitute


def terms_found(scan: int, element: types.Type = types.VARCHAR) -> Expr:
    return Call(
        "$convert", (Field(scan, Form.TERMS),), Template("string_split($0, chr(10))"), type=types.array_of(element)
    )


def having_terms(statement: Statement, terms: TermList) -> Statement:
    """The statement with a filter on each scan of its own source, in its subsearches too."""

    def filtered(scan: Tree) -> Plan | None:
        if not isinstance(scan, Scan) or not scan.is_searched:
            return None
        return Filter(dataclasses.replace(scan, terms=terms), has_any_term(scan.id))

    later = statement.subsearch
    return dataclasses.replace(
        statement,
        query=substitute(statement.query, filtered),
        commands=tuple(each._replace(plan=substitute(each.plan, filtered)) for each in statement.commands),
        subsearch=later
        and Subsearch(
            substitute(later.query, filtered), lambda rows: having_terms(later.resume(rows), terms), later.purpose
        ),
    )


def with_terms_found(statement: Statement) -> Query:
    """The statement's query, with `__terms__` if it gives whole events."""
    query, provided = statement.query, Provided(statement.query.plan)
    scans = [scan.id for scan in find_all(query.plan, Scan) if scan.terms and Field(scan.id, Form.TERMS) in provided]
    has_events = any(output.value.type == types.EVENT for output in query.outputs)
    is_named = any(output.name.lower() == TERMS_FIELD for output in query.outputs)
    if len(scans) != 1 or not has_events or is_named or not statement.adds_terms:
        return query
    found = terms_found(scans[0])
    column = Column(type=found.type, label=TERMS_FIELD)
    return Query(Extend(query.plan, ((column, found),)), (*query.outputs, Output(TERMS_FIELD, column)))
