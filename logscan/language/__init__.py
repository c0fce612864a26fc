"""Front ends: a statement's text to a plan. They know nothing of storage."""

from logscan.errors import StatementError
from logscan.language import syntax
from logscan.language.sql import compile_sql
from logscan.plan.nodes import Query

__all__ = ["compile_statement"]


def compile_statement(statement: str) -> Query:
    try:
        syntax.check_size(statement)
        return compile_sql(syntax.parse(statement, "sql"))
    except StatementError as error:
        error.statement = statement
        raise
