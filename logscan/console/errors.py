"""Errors as replies, in SLS's form."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from logscan.common.channel import Cancelled
from logscan.common.errors import BudgetError, ClusterError, LogscanError, SourceError, StatementError
from logscan.console.wording import in_page_words

# SLS's clients try a 5xx ten times, so only what may soon pass has one.
_CODES: dict[type[Exception], tuple[int, str]] = {
    BudgetError: (400, "BudgetExceeded"),
    SourceError: (424, "SourceUnavailable"),
    ClusterError: (424, "SourceUnavailable"),
    Cancelled: (503, "ServerBusy"),
    LogscanError: (400, "ParameterInvalid"),
}


class HttpError(LogscanError):
    """An error with its own HTTP status and SLS error code."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


def status_and_body(error: Exception, is_for_page: bool = False) -> tuple[int, dict[str, Any]]:
    """The HTTP status and the JSON body that report an error."""
    if isinstance(error, HTTPException):
        error = HttpError(error.status_code, "NotSupported", "This server has only the console and SLS's read API.")
    elif not isinstance(error, LogscanError):
        error = HttpError(500, "InternalServerError", "logscan failed. The server's own output says how.")
    if isinstance(error, HttpError):
        status, code = error.status, error.code
    else:
        status, code = next(codes for kind, codes in _CODES.items() if isinstance(error, kind))
    worded: Callable[[str], str] = in_page_words if is_for_page else str
    place = {"reason": worded(error.reason), "span": error.span} if isinstance(error, StatementError) else {}
    return status, {"errorCode": code, "errorMessage": worded(str(error)), **place}


def json_reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps(content, separators=(",", ":"), default=str), status, headers, "application/json")


def reply_to(error: Exception, is_for_page: bool = False) -> Response:
    status, content = status_and_body(error, is_for_page)
    return json_reply(content, status, {503: {"Retry-After": "1"}, 401: {"WWW-Authenticate": "Bearer"}}.get(status))


async def answer_error(request: Request, error: Exception) -> Response:
    return reply_to(error, request.url.path.startswith("/api/"))
