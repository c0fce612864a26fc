"""The read API of Alibaba Cloud's SLS: its routes, and the replies to GetLogs and GetHistograms."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

import pyarrow as pa
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match, Route
from starlette.types import Scope

import logscan
from logscan.common.errors import UsageError
from logscan.console import sls_metadata
from logscan.console.errors import HttpError, json_reply
from logscan.console.middleware import is_from_sdk
from logscan.console.parameters import Parameters, json_lines, last_json_lines, with_text_values
from logscan.console.slots import QuerySlots, RunningRequest
from logscan.language.script import Part, forces_scan, split_script
from logscan.scanner import strings

MAX_LINES = 100
MAX_BUCKETS = 100_000

_INDEX, _SPL_SCAN, _SQL_SCAN = 0, 2, 3
_LAST_SECOND = 253_402_300_799
_NUMBER_TYPE = re.compile(r"\bnumber(?=[,)]|\Z)")


class _SdkRoute(Route):
    """A route that leaves its path to later routes, unless one of SLS's clients asks."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return super().matches(scope) if is_from_sdk(scope) else (Match.NONE, {})


class _Page(NamedTuple):
    result: logscan.Result
    lines: pa.Array
    offset: int
    is_last: bool
    """Whether there is nothing further in the direction of paging."""


def routes(slots: QuerySlots) -> list[Route]:
    async def project(request: Request) -> Response:
        if request.method != "GET" or request.query_params:
            raise HttpError(400, "NotSupported", "This server answers for any project, and cannot list or change them.")
        return json_reply(sls_metadata.project(request))

    async def logstores(request: Request) -> Response:
        return json_reply(sls_metadata.logstores(slots.sources, await Parameters.of(request)))

    async def index(request: Request) -> Response:
        source, options = slots.source(request.path_params["name"])
        return json_reply(
            await slots.answer(request, lambda running: sls_metadata.index(running.session, source, options))
        )

    async def logstore(request: Request) -> Response:
        parameters, name = await Parameters.of(request), request.path_params["name"]
        source, options = slots.source(name)
        if request.method != "POST" and not request.query_params:
            return json_reply(sls_metadata.logstore(name.lower()))
        kind = "v2" if request.method == "POST" else parameters.text("type")
        if kind not in ("v2", "log", "histogram"):
            raise HttpError(400, "NotSupported", "Of a logstore, this server gives only type=log and type=histogram.")
        options |= _options_of(parameters)

        def task(running: RunningRequest[Response]) -> Response:
            if kind == "histogram":
                return _histogram(running.session, source, parameters, options)
            meta, data = _get_logs(running.session, source, parameters, options)
            body = f'{{"meta":{json.dumps(meta)},"data":{data}}}' if kind == "v2" else data
            return Response(body, headers=_headers_of(meta), media_type="application/json")

        return await slots.answer(request, task)

    return [
        _SdkRoute("/", project, methods=["GET", "POST", "PUT", "DELETE"]),
        Route("/logstores", logstores),
        Route("/logstores/{name}", logstore),
        Route("/logstores/{name}/logs", logstore, methods=["POST"]),
        Route("/logstores/{name}/index", index),
    ]


def _options_of(parameters: Parameters) -> dict[str, Any]:
    if parameters.text("topic"):
        raise UsageError("Logs here have no topic. If theirs is a field, name it in the query.")
    settings = re.findall(r"([^=;,]+)=?([^;,]*)", parameters.text("session").replace(" ", ""))
    scans = [forces_scan(name, value) for name, value in settings]
    start, start_nanos = parameters.number("from"), parameters.number("fromNs", 0)
    end, end_nanos = parameters.number("to"), parameters.number("toNs", 0)
    if (start, start_nanos) >= (end, end_nanos) or end > _LAST_SECOND or max(start_nanos, end_nanos) >= 10**9:
        raise HttpError(400, "InvalidTimeRange", "from and to are Unix seconds, and from must be before to.")
    options: dict[str, Any] = {"start": f"{start}.{start_nanos:09}", "end": f"{end}.{end_nanos:09}"}
    if any(scans):
        options["index"] = False
    return options


def _get_logs(
    session: logscan.Session, source: Any, parameters: Parameters, options: dict[str, Any]
) -> tuple[dict[str, Any], str]:
    """The metadata of a GetLogs reply, and its rows as JSON."""
    statement = parameters.text("query", "*").strip() or "*"
    part = next(split_script(statement))
    is_backward = not parameters.flag("forward", True) and not part.sql
    options = options | {"system_fields": True, "reverse": parameters.flag("reverse") and not part.sql}
    if is_backward:
        page = _page_before(session, source, statement, parameters, options)
    else:
        page = _page_from(session, source, statement, part, parameters, options)
    result, rows, report = page.result, with_text_values(page.lines), page.result.report
    absent = {"__time__": str(parameters.number("from")), "__source__": ""}
    if not result.is_events:
        absent |= dict.fromkeys(result.columns.keys() - absent.keys(), "null")
    rows = strings.merged(rows, pa.repeat(pa.scalar(json.dumps(absent), strings.TEXT), len(rows)), False)
    before, _, after = statement.partition("|") if part.search else ("", "", statement)
    keys = [count.name for count in strings.census(rows, depth=1) if not count.name.startswith("__")]
    scan_mode = _SQL_SCAN if part.sql else _SPL_SCAN
    meta = {
        "progress": _progress(report),
        "count": len(rows),
        "processedRows": report.events_scanned,
        "processedBytes": report.bytes_scanned + report.bytes_materialised,
        "elapsedMillisecond": round(report.seconds * 1000),
        "hasSQL": bool(part.sql),
        "whereQuery": before.strip(),
        "aggQuery": after.strip(),
        "keys": keys if result.is_events else list(result.columns),
        "columnTypes": [] if result.is_events else list(map(_column_type, result.columns.values())),
        "terms": [{"key": "", "term": term} for term in result.terms],
        "isAccurate": report.complete,
        # Clients follow the offsets below only in a scan mode. In the other they always page forward.
        "mode": _INDEX if report.mode == "index" and not is_backward else scan_mode,
        "scanBytes": report.bytes_scanned,
        "report": report.to_dict(),
    }
    if not part.sql:
        offsets = {"beginOffset": page.offset, "endOffset": page.offset + len(rows)}
        meta["phraseQueryInfo"] = {"scanAll": page.is_last, **offsets}
    return meta, f"[{','.join(rows.to_pylist())}]"


def _page_from(
    session: logscan.Session, source: Any, statement: str, part: Part, parameters: Parameters, options: dict[str, Any]
) -> _Page:
    """The rows from the offset on.

    SQL ignores paging. Clients page SQL that has no search before it all the same, and need an end.
    """
    lines = None if part.sql else _lines_wanted(parameters)
    offset = 0 if part.sql and part.search else parameters.number("offset", 0)
    # One row more tells whether the page is the last.
    result = session.query(source, statement, lines=lines and lines + 1, offset=offset, **options)
    found = json_lines(result, session.tuning.max_reply_bytes)
    return _Page(result, found[:lines], offset, lines is None or (lines > 0 and len(found) <= lines))


def _page_before(
    session: logscan.Session, source: Any, statement: str, parameters: Parameters, options: dict[str, Any]
) -> _Page:
    """The rows just before the offset. With no offset, or one past the end, they are the last of all."""
    result = session.query(source, statement, lines=parameters.number("offset", 0) or None, **options)
    found, end = last_json_lines(result, _lines_wanted(parameters), session.tuning.max_reply_bytes)
    return _Page(result, found, end - len(found), end == len(found))


def _lines_wanted(parameters: Parameters) -> int:
    return min(parameters.number("line", MAX_LINES), MAX_LINES)


def _column_type(name: str) -> str:
    """SLS's name for a type. It is Presto's, except that a column of integers is `long`."""
    return "long" if name == "bigint" else _NUMBER_TYPE.sub("double", name)


def _headers_of(meta: dict[str, Any]) -> dict[str, str]:
    info = {key: meta[key] for key in ("mode", "scanBytes")}
    if paging := meta.get("phraseQueryInfo"):
        info["phraseQueryInfo"] = {key: json.dumps(value) for key, value in paging.items()}
    return {
        "x-log-progress": meta["progress"],
        "x-log-count": str(meta["count"]),
        "x-log-processed-rows": str(meta["processedRows"]),
        "x-log-elapsed-millisecond": str(meta["elapsedMillisecond"]),
        "x-log-has-sql": json.dumps(meta["hasSQL"]),
        "x-log-query-info": json.dumps(info),
    }


def _histogram(session: logscan.Session, source: Any, parameters: Parameters, options: dict[str, Any]) -> Response:
    interval = parameters.number("interval", 0) or None
    if interval and parameters.number("to") - parameters.number("from") > interval * MAX_BUCKETS:
        raise HttpError(
            400, "ResultTooLarge", f"That interval makes over {MAX_BUCKETS:,} buckets. Choose a longer one."
        )
    result = session.histogram(source, parameters.text("query", "*"), interval=interval, **options)
    buckets, progress = list(result), _progress(result.report)
    headers = {"x-log-progress": progress, "x-log-count": str(sum(bucket["count"] for bucket in buckets))}
    return json_reply([bucket | {"progress": progress} for bucket in buckets], headers=headers)


def _progress(report: logscan.Report) -> str:
    return "Complete" if report.complete else "Incomplete"
