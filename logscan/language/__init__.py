"""Front ends: a statement's text to a plan. They know nothing of storage."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping

from logscan.common.errors import StatementError
from logscan.common.times import ALL_TIME, Period
from logscan.language import syntax
from logscan.language.bare_stages import with_implied_pipe
from logscan.language.division import check_divisions
from logscan.language.given import given
from logscan.language.remainder import Scanned
from logscan.language.script import Part, split_script
from logscan.language.search import bind_search
from logscan.language.search.advice import advice_on
from logscan.language.search.parameters import with_values
from logscan.language.spl import INSTRUCTIONS, bind_pipeline, dataset_named, together
from logscan.language.spl.document import Document
from logscan.language.sql import compile_sql
from logscan.language.sql.athena import mark_as_athena, notes_on_tables
from logscan.plan.expressions import TRUE, Expr, NamePart
from logscan.plan.nodes import Filter, Join, Plan, Query, Scan, Statement, Unnest
from logscan.plan.tree import find_all
from logscan.schema_infer.doubles import doubles_spreading

__all__ = ["compile_statement"]

MAX_OUTPUTS = 64


def compile_statement(
    text: str,
    period: Period = ALL_TIME,
    newest_first: bool = False,
    stores: Mapping[str, str] | None = None,
    is_athena: bool = False,
) -> Statement:
    """Compiles a search, SQL or SPL.

    `period` and `newest_first` apply to the events that the statement starts from.
    `stores` has the other names that SQL can use as tables. Each gives its scans' `table`.
    `is_athena` gives SQL Athena's rules for names and numbers.
    """
    try:
        syntax.check_size(text)
        text = with_implied_pipe(text)
        return _Compiler(text, period, newest_first, stores or {}, is_athena).compile()
    except StatementError as error:
        error.statement = text
        raise


class _Compiler:
    def __init__(
        self, text: str, period: Period, newest_first: bool, stores: Mapping[str, str], is_athena: bool
    ) -> None:
        self._is_athena = is_athena
        self._stores = stores
        self._text = text
        self._period = period
        self._newest_first = newest_first
        self._datasets: dict[str, Document] = {}
        self._notes: list[str] = []
        self._parsed: list[syntax.Node] = []
        self._advice: list[str] = []
        self._searches: set[Expr] = set()

    def compile(self) -> Statement:
        statement = self._statement()
        check_divisions(statement.query, self._text, self._parsed)
        return dataclasses.replace(statement, notes_if_empty=self._notes_if_empty(statement.query))

    def _notes_if_empty(self, query: Query) -> tuple[str, ...]:
        """What the report says if no event passes.

        A search and the filters after it run as one, so which of them left nothing is not known.
        """
        if not self._advice:
            return ()
        has_other_filters = any(
            isinstance(plan, Join | Unnest) or (isinstance(plan, Filter) and plan.predicate not in self._searches)
            for plan in find_all(query, Plan)
        )
        lead = "Nothing matched."
        if has_other_filters:
            lead = "No event passed all the filters. In case the search is why:"
        return tuple(f"{lead} {advice}" for advice in dict.fromkeys(self._advice))

    def _statement(self) -> Statement:
        outputs = []
        for part in split_script(self._text, self._stores, given().parameters):
            if part.sql:
                self._parsed.append(tree := syntax.parse(self._text, "sql", part.sql))
                if self._is_athena:
                    mark_as_athena(tree)
                    self._notes += notes_on_tables(tree, self._stores)
                with doubles_spreading(self._is_athena):
                    query = compile_sql(tree, self._source(part), self._stores)
                return Statement(query, notes=tuple(self._notes), uses_indexes=not part.forces_scan)
            document = self._pipeline(part)
            if part.defines:
                self._datasets[part.defines] = document
            else:
                outputs.append(document)
        if not 0 < len(outputs) <= MAX_OUTPUTS:
            raise StatementError(
                f"A script needs from 1 to {MAX_OUTPUTS} outputs. To output a dataset, write `$name;`."
            )
        notes = tuple(dict.fromkeys(self._notes))
        if len(outputs) > 1:
            return Statement(together(outputs), is_table=False, notes=notes)
        (document,) = outputs
        time = document.find((NamePart("__time__", exact=False),))
        return Statement(
            document.query(),
            document.scan is None,
            notes,
            time.value if time else None,
            adds_terms=document.keeps_terms,
        )

    def _source(self, part: Part) -> Callable[[str], tuple[Plan, int]]:
        """A function that gives a new scan of a table, and its id. The search applies to the query's own source."""
        search = syntax.parse(self._text, "search", part.search) if part.search else None
        search = search and with_values(search, given())
        self._advice += advice_on(search) if search else []

        def scan(table: str) -> tuple[Plan, int]:
            source = Scan(period=self._period, newest_first=self._newest_first, table=table)
            condition = bind_search(search, source.id) if search and not table else TRUE
            self._searches.add(condition)
            return (source if condition == TRUE else Filter(source, condition)), source.id

        return scan

    def _pipeline(self, part: Part) -> Document:
        if part.dataset:
            document = dataset_named(self._text, part.dataset, self._datasets)
        else:
            plan, scan = self._source(part)("")
            document = Document(plan, scan, Scanned(scan))
        assert part.pipeline
        self._parsed.append(tree := syntax.parse(self._text, "pipeline", part.pipeline, INSTRUCTIONS))
        return bind_pipeline(document, tree, self._notes)
