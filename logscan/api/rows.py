"""The result that gives a statement's own rows, with what the options add to its events."""

from __future__ import annotations

from logscan.api.request import Preparer, Request
from logscan.api.result import Result
from logscan.engine.execution import Command
from logscan.language.listed_terms import with_terms_found
from logscan.language.system_fields import uses_times, with_headings, with_system_fields, with_text_fields
from logscan.output.layout import Layout
from logscan.plan.command_types import TRANSFORMING
from logscan.plan.nodes import Statement
from logscan.schema_infer.times import time_outputs


def result_of_rows(prepare: Preparer, command: Command, request: Request, statement: Statement) -> Result:
    if not _is_chart(statement):
        request, statement = _with_additions(request, statement)
    layout = shown_layout(statement)
    if request.options.get("follow"):
        from logscan.api.following import followed_result

        return followed_result(prepare, request, statement, layout)
    result = prepare.result(command, request, statement, layout)
    return result.laid_out_by(shown_layout) if statement.subsearch else result


def shown_layout(statement: Statement) -> Layout:
    query = statement.query
    return Layout.of(query.outputs, statement.is_table, _is_chart(statement), time_outputs(query))


def _is_chart(statement: Statement) -> bool:
    return any(command.type == TRANSFORMING for command in statement.commands)


def _with_additions(request: Request, statement: Statement) -> tuple[Request, Statement]:
    options = request.options
    if options.get("terms") is not None:
        statement = statement.changed(with_terms_found)
    if options.get("system_fields"):
        statement = statement.changed(with_system_fields)
    if options.get("text_fields"):
        statement = statement.changed(with_text_fields)
    if options.get("headings"):
        request = request._replace(only_shows_times=not uses_times(statement.query))
        statement = statement.changed(with_headings)
    return request, statement
