"""The console's page, and the requests that it makes."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

import logscan
from logscan.api.session import Branch
from logscan.common.errors import LogscanError, UsageError
from logscan.common.files import TemporaryFile
from logscan.console import live, statements
from logscan.console.errors import json_reply, status_and_body
from logscan.console.parameters import Parameters, write_within
from logscan.console.readings import READINGS, Question, whole_result
from logscan.console.slots import Answer, QuerySlots, RunningRequest
from logscan.console.wording import in_page_words
from logscan.cost import page
from logscan.cost.history import RECENT, url_of
from logscan.transform.status import JobStatus

MAX_DOWNLOAD_BYTES = 1_000_000_000

_STATIC = Path(__file__).with_name("static")
_FIGURES_OF_A_DOWNLOAD = ("bytes_scanned", "bytes_materialised", "objects_cached", "cost")
_ESTIMATED: dict[str, Callable[[Branch, Question], logscan.Result]] = {
    **{name: reading.prepare for name, reading in READINGS.items()},
    "download": whole_result,
    "follow": live.followed,
}

Task = Callable[[RunningRequest[Answer], Question], Answer]
Lines = Callable[[Request, Question], AsyncGenerator[Answer]]


def routes(slots: QuerySlots, confirm_over: int) -> list[BaseRoute]:
    served = None if slots.is_whole_catalog else list(slots.sources.values())

    async def lines_of(task: Task, request: Request, question: Question) -> AsyncGenerator[Answer]:
        """Progress, and then the answer."""
        async with contextlib.aclosing(slots.updates(request, lambda running: task(running, question))) as updates:
            async for running in updates:
                if running.answer is not None:
                    yield running.answer
                elif running.early:
                    yield running.early.pop()
                else:
                    yield {"progress": running.result.progress._asdict() if running.result else None}

    def streaming(lines: Lines) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            rest = lines(request, Question.of(await Parameters.of(request), slots))
            return StreamingResponse(_as_text(await anext(rest), rest), media_type="application/x-ndjson")

        return endpoint

    async def setup(_: Request) -> Response:
        return json_reply({"stores": list(slots.sources), "confirm_over": confirm_over, **statements.vocabulary()})

    async def narrow(request: Request) -> Response:
        parameters = await Parameters.of(request)
        cell = statements.Cell(parameters.texts("path"), parameters.text("value"), parameters.text("kind"))
        narrowed = statements.narrowed(
            parameters.text("statement"), parameters.text("dialect"), cell, parameters.flag("excludes")
        )
        return json_reply({"statement": narrowed})

    async def download(request: Request) -> Response:
        question = Question.of(await Parameters.of(request), slots)
        return await slots.answer(request, lambda running: _download(running, question))

    async def cost(request: Request) -> Response:
        return await slots.answer(
            request, lambda _: HTMLResponse(page.page_of(logscan.cost_report(served, start=RECENT)))
        )

    async def jobs(request: Request) -> Response:
        def task(_: RunningRequest[Response]) -> Response:
            found = logscan.transform_status(touching=None if served is None else list(map(url_of, served)))
            return json_reply({"jobs": list(map(_shown_job, found))})

        return await slots.answer(request, task)

    tasks: dict[str, Task] = {name: reading.run for name, reading in READINGS.items()} | {"estimate": _estimate}
    streamed: dict[str, Lines] = {name: partial(lines_of, task) for name, task in tasks.items()}
    streamed["follow"] = partial(live.follow, slots)
    others = {"setup": setup, "narrow": narrow, "download": download, "cost": cost, "jobs": jobs}
    return [
        Route("/", lambda _: FileResponse(_STATIC / "index.html")),
        Mount("/static", StaticFiles(directory=_STATIC)),
        *(Route(f"/api/{name}", streaming(lines), methods=["POST"]) for name, lines in streamed.items()),
        *(Route(f"/api/{name}", endpoint, methods=["POST"]) for name, endpoint in others.items()),
    ]


async def _as_text(first: Answer, rest: AsyncGenerator[Answer]) -> AsyncIterator[str]:
    """The lines of a streamed reply. An error is the last."""
    async with contextlib.aclosing(rest):
        try:
            yield json.dumps(first, default=str) + "\n"
            async for line in rest:
                yield json.dumps(line, default=str) + "\n"
        except Exception as error:
            if not isinstance(error, LogscanError):
                logging.getLogger("uvicorn.error").exception("A query failed")
            yield json.dumps(status_and_body(error, is_for_page=True)[1]) + "\n"


def _estimate(running: RunningRequest[Answer], question: Question) -> Answer:
    if not (prepare := _ESTIMATED.get(question.parameters.text("of", "search"))):
        raise UsageError(f"of must be one of {', '.join(_ESTIMATED)}.")
    figures = prepare(running.session, question).estimate(question.parameters.text("format", "jsonl")).to_dict()
    return {"estimate": figures | {"notes": list(map(in_page_words, figures["notes"]))}}


def _shown_job(job: JobStatus) -> Answer:
    """Of a job whose state cannot be read, nothing is known but why. One that has run is not new."""
    errors = list(map(in_page_words, job.errors))
    if job.state in ("unknown", "new"):
        problem = " ".join(errors) or "Its state is no longer where it was kept."
        unknown: Answer = {"state": "unknown", "shards": None, "listing": None, "errors": [], "problem": problem}
        return dataclasses.asdict(job) | unknown
    return dataclasses.asdict(job) | {"errors": errors, "problem": None}


def _download(running: RunningRequest[Response], question: Question) -> Response:
    """The whole result as a file. It is finished first, so that a failure is an error and never a short file."""
    if (format := question.parameters.text("format", "jsonl")) not in ("jsonl", "csv", "raw", "parquet"):
        raise UsageError("The format must be jsonl, csv, raw or parquet.")
    result = whole_result(running.session, question)
    with contextlib.ExitStack() as on_failure:
        file = on_failure.enter_context(TemporaryFile())
        write_within(MAX_DOWNLOAD_BYTES, "Use `logscan query` for one so large.", result, file, format)
        on_failure.pop_all()
    report = result.report.to_dict()
    headers = {
        "Content-Length": str(file.tell()),
        "X-Logscan-Complete": json.dumps(report["complete"]),
        "X-Logscan-Report": json.dumps({name: report[name] for name in _FIGURES_OF_A_DOWNLOAD}, default=str),
    }
    return StreamingResponse(_chunks(file), headers=headers, media_type="application/octet-stream")


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(256 * 1024):
            yield chunk
