"""The tables that one call names, which a statement can use as it does stores."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from logscan.api.options import OneOrMore
from logscan.api.several import as_one
from logscan.catalog.stores import check_name
from logscan.common.errors import UsageError
from logscan.plan.index_names import IndexNames
from logscan.plan.nodes import Scan, Statement
from logscan.plan.tree import find_all

if TYPE_CHECKING:
    from logscan.api.request import Request


def with_named_tables(request: Request, joined: Callable[[OneOrMore], Request]) -> Request:
    """Their sources are numbered after the query's own, and are held to its prices and limits."""
    given = request.options.get("tables", {})
    if not isinstance(given, Mapping):
        raise UsageError(f"tables must be a dict of names and sources, not {given!r}.")
    named: dict[str, Request] = {}
    parts = list(request.table.parts)
    for name, source in given.items():
        check_name(str(name), "table")
        if name.lower() in named:
            raise UsageError(f"Two tables are named {name.lower()}.")
        own, max_cost = joined(source), request.settings.limits.max_cost
        priced = (dataclasses.replace(part, account="", max_cost=max_cost) for part in own.table.parts)
        named[name.lower()] = own._replace(table=(table := as_one(priced, len(parts))))
        parts += table.parts
    if sum(part.source == "-" for part in parts) > 1:
        raise UsageError("Standard input can be only one of the tables.")
    return request._replace(named=named)


def stand_in_source(tables: object) -> OneOrMore:
    """The source of a call that has only tables. It is not read as `log`, and only settles the prices."""
    sources = tables.values() if isinstance(tables, Mapping) else ()
    return next(
        (each for each in sources if "-" not in (each if isinstance(each, list | tuple) else [each])), os.devnull
    )


def check_needs_no_source(statement: Statement, has_terms: bool) -> None:
    if has_terms:
        raise UsageError("SOURCE is missing. The terms filter its events, and no other table's.")
    tables = {name for scan in find_all(statement.query, Scan) for name in scan.table.split(IndexNames.OR)}
    if tables & {"", IndexNames.OWN}:
        raise UsageError("SOURCE is missing. The statement reads the table log, which is SOURCE and no --table.")


def index_names(request: Request) -> IndexNames:
    own = tuple(part.index or request.store for part in request.table.parts)
    return IndexNames(own, tuple(name for name, each in request.named.items() for _ in each.table.parts))


def together(request: Request, name: str) -> Request | None:
    """The table that a search of several indexes reads, if the name is of one."""
    known = {IndexNames.OWN: request, **request.named}
    if len(names := name.split(IndexNames.OR)) < 2 or not all(each in known for each in names):
        return None
    first, *rest = (part for each in names for part in known[each].table.parts)
    return known[names[-1]]._replace(table=dataclasses.replace(first, rest=tuple(rest)))
