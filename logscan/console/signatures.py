"""The ways in which a request shows that it has the server's key: as a bearer token, or in SLS's v1 or v4 signature.

A signature is worked out from the body that came, and not from a header's digest of it, so that it serves for no other.
"""

from __future__ import annotations

import base64
import email.utils
import hashlib
import hmac
import re
import time
from datetime import UTC, datetime
from urllib.parse import parse_qsl, quote

from starlette.requests import Request

from logscan.console.errors import HttpError

MAX_CLOCK_SKEW_SECONDS = 900

_V4 = "SLS4-HMAC-SHA256"
_V4_REGION = re.compile(r"/[0-9]{8}/([^/]+)/sls/aliyun_v4_request,")


def check_key(request: Request, body: bytes, key: str) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        if not hmac.compare_digest(given.encode(), key.encode()):
            raise HttpError(401, "Unauthorized", "That is not this server's key.")
        return
    if scheme == "LOG":
        given, expected = given.rpartition(":")[2], _v1_signature(request, body, key)
    elif scheme == _V4:
        given, expected = given.rpartition("Signature=")[2], _v4_signature(request, body, key)
    else:
        raise HttpError(401, "Unauthorized", "This server needs its key, as a bearer token or in SLS's signature.")
    if not hmac.compare_digest(given.encode(), expected):
        raise HttpError(401, "SignatureNotMatch", "The signature is not that of this server's key.")


def region_of(request: Request) -> str:
    """The region that a v4 signature names, or the empty text."""
    found = _V4_REGION.search(request.headers.get("authorization", ""))
    return found[1] if found else ""


def _v1_signature(request: Request, body: bytes, key: str) -> bytes:
    headers = request.headers
    date = headers.get("x-log-date") or headers.get("date", "")
    moment = email.utils.parsedate_tz(date)
    _check_recent(email.utils.mktime_tz(moment) if moment and 1970 < moment[0] < 9999 else None)
    resource = request.scope["path"]
    if query := _query_of(request):
        resource += "?" + "&".join(f"{name}={value}" for name, value in query)
    lines = [
        request.method,
        hashlib.md5(body).hexdigest().upper() if body else "",
        headers.get("content-type", ""),
        date,
        *(f"{name}:{value}" for name, value in sorted(headers.items()) if _is_signed(name) and name != "x-log-date"),
        resource,
    ]
    return base64.b64encode(hmac.digest(key.encode(), "\n".join(lines).encode(), "sha1"))


def _v4_signature(request: Request, body: bytes, key: str) -> bytes:
    date = request.headers.get("x-log-date", "")
    try:
        seconds = datetime.strptime(date, "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC).timestamp()
    except ValueError:
        seconds = None
    _check_recent(seconds)
    headers = sorted(each for each in request.headers.items() if _is_signed(each[0], "host", "content-type"))
    # No SDK's names need escaping. Left as they are, one name could pass for several parameters.
    query = (quote(name, "") + (f"={quote(value, '')}" if value else "") for name, value in _query_of(request))
    canonical_request = [
        request.method,
        quote(request.scope["path"]),
        "&".join(query),
        "".join(f"{name}:{value}\n" for name, value in headers),
        ";".join(name for name, _ in headers),
        hashlib.sha256(body).hexdigest(),
    ]
    # Starlette reads headers as Latin-1, so that gives back the bytes that were signed.
    digest = hashlib.sha256("\n".join(canonical_request).encode("latin-1")).hexdigest()
    scope = [date[:8], region_of(request), "sls", "aliyun_v4_request"]
    signature = f"aliyun_v4{key}".encode()
    for message in (*scope, "\n".join([_V4, date, "/".join(scope), digest])):
        signature = hmac.digest(signature, message.encode("latin-1"), "sha256")
    return signature.hex().encode()


def _is_signed(header: str, *others: str) -> bool:
    return header in others or (header.startswith(("x-log-", "x-acs-")) and not header.startswith("x-log-meta-"))


def _query_of(request: Request) -> list[tuple[str, str]]:
    return sorted(parse_qsl(request.scope["query_string"].decode("latin-1"), keep_blank_values=True))


def _check_recent(seconds: float | None) -> None:
    if seconds is None or abs(seconds - time.time()) > MAX_CLOCK_SKEW_SECONDS:
        raise HttpError(401, "RequestTimeTooSkewed", "The request's date is not within 15 minutes of this server's.")
