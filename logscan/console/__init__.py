"""The search console and SLS's read API, on one warm engine. docs/console.md describes both."""

from __future__ import annotations

import ipaddress
import socket
from collections.abc import Sequence
from typing import Any

import uvicorn
from starlette.applications import Starlette

from logscan.api.calls import own_session
from logscan.api.options import checked
from logscan.api.request import Source
from logscan.common.errors import LogscanError, UsageError
from logscan.common.sizes import bytes_in
from logscan.common.times import duration_seconds
from logscan.console import page_api, sls_api
from logscan.console.errors import answer_error
from logscan.console.middleware import RequestChecks
from logscan.console.slots import QuerySlots, served_sources

MIN_KEY_CHARACTERS = 16
MAX_CONNECTIONS = 512


class Console:
    """The server. It listens as soon as it is made, and answers once it is run, which closes its socket at the end."""

    def __init__(
        self,
        source: Source | None = None,
        stores: Sequence[str] = (),
        *,
        host: str = "127.0.0.1",
        port: int = 8080,
        key: str | None = None,
        max_queries: int = 4,
        timeout: str | int = "5m",
        confirm_over: str | int = "1GB",
        **options: Any,
    ) -> None:
        if key is not None and not (len(key) >= MIN_KEY_CHARACTERS and key.isascii() and key.isprintable()):
            raise UsageError(f"The key must be at least {MIN_KEY_CHARACTERS} printable ASCII characters.")
        session, options = own_session(options)
        self._slots = slots = QuerySlots(
            session,
            served_sources(source, stores),
            options,
            is_whole_catalog=source is None and not stores,
            max_queries=checked("max_queries", max_queries, 1),
            timeout=checked("timeout", duration_seconds(timeout, "the timeout"), 1),
        )
        routes = [*sls_api.routes(slots), *page_api.routes(slots, bytes_in(confirm_over, "--confirm-over"))]
        app = Starlette(routes=routes, exception_handlers=dict.fromkeys((LogscanError, 404, 405, 500), answer_error))
        self._socket = _listening(host, port, has_key=key is not None)
        settings: dict[str, Any] = {"log_level": "warning", "lifespan": "off", "ws": "none", "server_header": False}
        # httptools, which uvicorn prefers if it is installed, drops the host of a target that is a whole URL.
        settings["http"] = "h11"
        limits: dict[str, Any] = {"limit_concurrency": MAX_CONNECTIONS, "timeout_graceful_shutdown": 5}
        self._server = _Server(
            uvicorn.Config(RequestChecks(app, key), proxy_headers=False, **settings, **limits), slots
        )
        address, port = self._socket.getsockname()[:2]
        self.url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"

    def run(self) -> None:
        """Serves until `stop` is called or, on the main thread, a signal comes."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        """Ends `run`, from any thread, and cancels the queries that are running."""
        self._server.should_exit = True


class _Server(uvicorn.Server):
    """A server that cancels its queries when it shuts down, in place of waiting for them."""

    def __init__(self, config: uvicorn.Config, slots: QuerySlots) -> None:
        super().__init__(config)
        self._slots = slots

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._slots.is_closing = True
        await super().shutdown(sockets)


def _listening(host: str, port: int, has_key: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (has_key or ipaddress.ip_address(address[0]).is_loopback):
            raise UsageError(f"Other machines could reach {host}, so it needs a key. Set LOGSCAN_KEY to a long secret.")
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise UsageError(f"Cannot listen at {host}:{port}: {getattr(error, 'strerror', error)}.") from None
