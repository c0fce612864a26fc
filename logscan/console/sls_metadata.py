"""What is served, described as SLS's resources: a project, its logstores, and their indexes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from starlette.requests import Request

import logscan
from logscan.console.parameters import Parameters
from logscan.console.signatures import region_of
from logscan.language.search.terms import DELIMITERS

SAMPLED_EVENTS = 2000
MAX_KEYS = 2000

_FOR_EVER = 3650
"""The days of retention by which SLS means that nothing expires."""
_PROJECT_IN_HOST = re.compile(r"(?![0-9.]+(?::|\Z))([\w-]+)\.")
_TOKENS = {"token": list(DELIMITERS), "caseSensitive": False, "chn": False}


def project(request: Request) -> dict[str, Any]:
    """The project that the request names, whichever that is.

    The Go SDK takes this name and region for its next requests, and cannot sign one with no region.
    """
    in_host = _PROJECT_IN_HOST.match(request.headers.get("host", ""))
    return {
        "projectName": request.headers.get("x-log-project", in_host[1] if in_host else ""),
        "region": region_of(request) or "local",
        "description": "logscan",
        "status": "Normal",
        "owner": "",
        "createTime": "0",
        "lastModifyTime": "0",
    }


def logstores(served: Iterable[str], parameters: Parameters) -> dict[str, Any]:
    wants_logs = parameters.text("telemetryType", "None") == "None"
    names = [name for name in served if wants_logs and parameters.text("logstoreName") in name]
    page = names[parameters.number("offset", 0) :][: parameters.number("size", 500)]
    return {"count": len(page), "total": len(names), "logstores": page}


def logstore(name: str) -> dict[str, Any]:
    return {
        "logstoreName": name,
        "ttl": _FOR_EVER,
        "shardCount": 1,
        "maxSplitShard": 0,
        "autoSplit": False,
        "appendMeta": False,
        "enable_tracking": False,
        "telemetryType": "",
        "mode": "standard",
        "createTime": 0,
        "lastModifyTime": 0,
    }


def index(session: logscan.Session, source: Any, options: dict[str, Any]) -> dict[str, Any]:
    """What can be searched, which is what clients learn from an index. Here that is all the text and every field."""
    names = [row["field"] for row in session.fields(source, events=SAMPLED_EVENTS, **options)][:MAX_KEYS]
    keys = {name: {"type": "text", "doc_value": True, "alias": "", **_TOKENS} for name in names}
    return {"line": _TOKENS, "keys": keys, "ttl": _FOR_EVER, "log_reduce": False, "lastModifyTime": 0}
