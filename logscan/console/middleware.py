"""What every request passes first: its size, where it comes from, and its key."""

from __future__ import annotations

import asyncio
import re
from urllib.parse import unquote

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from logscan.console.errors import HttpError, reply_to
from logscan.console.signatures import check_key
from logscan.cost import page

MAX_BODY_BYTES = 1024 * 1024
BODY_SECONDS = 10

# SLS's clients put a project in front. No outside name server can answer for any of these.
_LOOPBACK_HOST = re.compile(r"(?i)(?:(?:[\w-]+\.)?(?:localhost|127(?:\.\d{1,3}){3})|\[::1\])(?::\d+)?")
_ABSOLUTE_TARGET = re.compile(rb"(?i)https?://([^/]+)(/.*)?")
_PORT = re.compile(r":[0-9]*\Z")
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' {page.style_source()}; img-src 'self'; "
        "connect-src 'self'; frame-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_from_sdk(scope: Scope) -> bool:
    """Whether one of SLS's clients sent a request. To them `/` is the project, and to a browser it is the page."""
    return "x-log-apiversion" in Headers(scope=scope)


class RequestChecks:
    """Middleware that checks each request's origin, size and key, and adds the security headers to its reply."""

    def __init__(self, app: ASGIApp, key: str | None) -> None:
        self._app = app
        self._key = key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            scope = _in_origin_form(scope)
            request = Request(scope, receive)
            # The page itself holds no data, and asks for the key.
            is_page = (scope["path"] == "/" and not is_from_sdk(scope)) or scope["path"].startswith("/static/")
            self._check_origin(request, is_page)
            body = await _body_of(request)
            if self._key and not is_page:
                check_key(request, body, self._key)
        except HttpError as error:
            return await reply_to(error)(scope, receive, send_with_headers)
        except ClientDisconnect:
            return None
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, receive_again, send_with_headers)

    def _check_origin(self, request: Request, is_page: bool) -> None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not (self._key or _LOOPBACK_HOST.fullmatch(host)):
            raise HttpError(403, "Forbidden", "With no key, this server answers only as localhost or 127.0.0.1.")
        # A browser sends no Origin for an image or a link.
        is_foreign = request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_page
        if is_foreign or (origin is not None and origin.lower().partition("://")[2] != host.lower()):
            raise HttpError(403, "Forbidden", "This server does not answer other sites' pages.")


def _in_origin_form(scope: Scope) -> Scope:
    """The request with only a path as its target.

    The Go SDK can take an endpoint that is an address for a proxy, and send it whole URLs. Nothing is ever forwarded:
    the URL must be of the request's Host, which is what gets checked and signed. The Python SDK's Host has no port.
    """
    if scope["raw_path"].startswith(b"/"):
        return scope
    target, host = _ABSOLUTE_TARGET.fullmatch(scope["raw_path"]), Headers(scope=scope).get("host", "")
    if not target or _PORT.sub("", target[1].decode().lower()) != _PORT.sub("", host.lower()):
        raise HttpError(
            400, "NotSupported", "This server is no proxy. A request must name a path, or a URL of its Host."
        )
    path = target[2] or b"/"
    return {**scope, "raw_path": path, "path": unquote(path)}


async def _body_of(request: Request) -> bytes:
    body, declared = b"", int(request.headers.get("content-length", 0))
    too_large = HttpError(413, "PostBodyTooLarge", f"A request can have at most {MAX_BODY_BYTES:,} bytes.")
    if declared > MAX_BODY_BYTES:
        raise too_large
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                if len(body := body + chunk) > MAX_BODY_BYTES:
                    raise too_large
    except TimeoutError:
        raise HttpError(408, "PostBodyInvalid", f"The request did not arrive within {BODY_SECONDS} s.") from None
    return body
