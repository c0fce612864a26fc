"""GETs for a fraction of the CPU that botocore takes to make one.

botocore makes the first, and so settles the endpoint, the region and the headers. Later ones copy it, with their own
key and signature, and go through the same HTTP session. botocore still reads any answer but a success.
"""

from __future__ import annotations

import contextvars
import copy
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from aiobotocore.httpsession import AIOHTTPSession
from aiobotocore.response import StreamingBody

from logscan.storage import s3_signing

_SIGNED = re.compile(
    rf"{s3_signing.ALGORITHM} Credential=.*/\d{{8}}/([^/]+/[^/]+)/aws4_request, SignedHeaders=([^,]+),"
)
_CONDITIONS = {"IfMatch": "if-match", "Range": "range"}
_OWN_HEADERS = {"authorization", "x-amz-date", "x-amz-security-token", "amz-sdk-invocation-id", *_CONDITIONS.values()}
_NOT_COPIED = {"x-amz-s3session-token", "x-amz-checksum-mode"}
"""botocore renews a directory bucket's session, and checks a body if the user has asked it to."""


@dataclass
class Exchange:
    """A GET that goes through botocore."""

    answer: Any = None
    """What botocore is given in place of sending its first request, since that has been sent."""
    request: Any = None
    """The last that it did send."""


exchange = contextvars.ContextVar[Exchange]("exchange")


class _Pattern(NamedTuple):
    """What the GETs of one bucket have in common."""

    request: Any
    origin: str
    folder: str
    """The path before the key."""
    headers: dict[str, str]
    place: str = ""
    """The region and service of the signature, if there is one."""
    signed: Mapping[str, str] = {}
    """The headers that it covers, with the host."""

    def of(self, key: str, conditions: Mapping[str, str], credentials: Any, moment: str) -> Any:
        path = self.folder + quote(key, safe="/~")
        own = {_CONDITIONS[name]: value for name, value in conditions.items()}
        if self.place:
            own["x-amz-date"] = moment
            if credentials.token:
                own["x-amz-security-token"] = credentials.token
            own["authorization"] = s3_signing.authorization(
                path, {**self.signed, **own}, credentials.access_key, credentials.secret_key, self.place
            )
        request = copy.copy(self.request)
        request.url, request.headers = self.origin + path, self.headers | own
        return request


class Getter:
    """Gets one bucket's objects, on the client's event loop."""

    def __init__(self, client: Any, parameters: Mapping[str, str]) -> None:
        """`parameters` are those of every GET, such as the bucket."""
        self._client = client
        self._parameters = parameters
        self._session = client._endpoint.http_session
        self._pattern: _Pattern | None = None

    async def get(self, key: str, conditions: Mapping[str, str], count: Callable[[], None]) -> tuple[Any, int | None]:
        """The body and its stated length, or botocore's error. It calls `count` for a request that it sends itself."""
        answer = None
        if pattern := self._pattern:
            credentials = await self._credentials() if pattern.place else None
            request = pattern.of(key, conditions, credentials, time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()))
            count()
            answer = await self._session.send(request)
            if answer.status_code < 300:
                length = answer.raw.content_length
                return StreamingBody(answer.raw, length), length
        exchange.set(through := Exchange(answer))
        try:
            response = await self._client.get_object(Key=key, **self._parameters, **conditions)
        finally:
            if through.answer:
                through.answer.raw.close()
        if isinstance(self._session, AIOHTTPSession) and through.request:
            self._pattern = _pattern_of(through.request, key, conditions, await self._credentials())
        return response["Body"], response.get("ContentLength")

    async def _credentials(self) -> Any:
        """Those of this moment: botocore renews them as they near their end."""
        credentials = self._client._get_credentials()
        return credentials and await credentials.get_frozen_credentials()


def _pattern_of(sent: Any, key: str, conditions: Mapping[str, str], credentials: Any) -> _Pattern | None:
    """None unless it gives that same request, down to the signature. So other ways to sign stay botocore's."""
    headers = {
        name.lower(): value.decode() if isinstance(value, bytes) else value for name, value in sent.headers.items()
    }
    url, encoded = urlsplit(sent.url), quote(key, safe="/~")
    if url.query or not url.path.endswith(encoded) or headers.keys() & _NOT_COPIED:
        return None
    shared = {name: value for name, value in headers.items() if name not in _OWN_HEADERS}
    pattern = _Pattern(sent, f"{url.scheme}://{url.netloc}", url.path.removesuffix(encoded), shared)
    if credentials and "x-amz-content-sha256" in shared and (found := _SIGNED.match(headers.get("authorization", ""))):
        host = url.netloc.rpartition("@")[2].lower().removesuffix(":443" if url.scheme == "https" else ":80")
        signed = {name: value for name, value in {"host": host, **shared}.items() if name in found[2].split(";")}
        pattern = pattern._replace(place=found[1], signed=signed)
    again = pattern.of(key, conditions, credentials, headers.get("x-amz-date", ""))
    headers.pop("amz-sdk-invocation-id", None)
    return pattern if (again.url, again.headers) == (sent.url, headers) else None
