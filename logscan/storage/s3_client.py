"""Makes the S3 client."""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable, Mapping
from typing import Any

import s3fs
from aiobotocore.httpsession import AIOHTTPSession

from logscan.common.errors import UsageError
from logscan.storage import s3_errors, s3_pages
from logscan.storage.s3_get import exchange

_SHORTEST_SECRET = 8


class _HttpSession(AIOHTTPSession):  # type: ignore[misc]
    async def _get_session(self, proxy_url: str | None) -> Any:
        """aiohttp would send a request again, uncounted, when a kept connection is reset."""
        session = await super()._get_session(proxy_url)
        session._retry_connection = False
        return session


_CLIENT_CONFIG = {
    "http_session_cls": _HttpSession,
    "max_pool_connections": 1024,  # A download that waits for its reader holds its connection.
    "retries": {"total_max_attempts": 1},
    "response_checksum_validation": "when_required",
    "request_checksum_calculation": "when_required",
}
count_request = contextvars.ContextVar[Callable[[], None]]("count_request")


def connect(options: Mapping[str, Any]) -> s3fs.S3FileSystem:
    """A filesystem whose client is ready, and counts each request that it sends."""
    options = dict(options)
    config = {**_CLIENT_CONFIG, **options.get("config_kwargs", {})}
    if style := options.pop("addressing_style", None):
        if style not in ("virtual", "path"):
            raise UsageError(f"addressing_style must be virtual or path, not {style!r}.")
        config["s3"] = {**config.get("s3", {}), "addressing_style": style}
    try:
        fs = s3fs.S3FileSystem(**{**options, "config_kwargs": config}, skip_instance_cache=True)
        client = fs.connect()
    except Exception as error:
        raise s3_errors.setup_error(error) from None
    client.meta.events.register("before-send.s3", _before_send)
    client.meta.events.register_first("before-parse.s3.ListObjectsV2", s3_pages.take_entries)
    client.meta.events.register("after-call.s3", functools.partial(_hide_credentials, client))
    return fs


def _before_send(request: Any, event_name: str, **_: object) -> Any:
    """Counts a request, or gives the answer that it has had already."""
    if event_name.endswith(".GetObject") and (through := exchange.get(None)):
        if (answer := through.answer) is not None:
            through.answer = None
            return answer
        through.request = request
    if count := count_request.get(None):
        count()
    return None


async def _hide_credentials(client: Any, parsed: dict[str, Any], **_: object) -> None:
    """A store's reason for a refusal is shown, and may quote what it was sent."""
    error = parsed.get("Error", {})
    if error.get("Message") and (credentials := client._get_credentials()):
        frozen = await credentials.get_frozen_credentials()
        for secret in (frozen.token, frozen.secret_key):
            if secret and len(secret) >= _SHORTEST_SECRET:
                error["Message"] = error["Message"].replace(secret, "…")
