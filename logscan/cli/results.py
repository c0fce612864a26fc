"""What every command does with a result: rows to stdout, the account to stderr, and an exit status."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import json
import math
import select
import shutil
import sys
import threading
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from logscan.cli.streams import StdoutClosed
from logscan.cli.summary import summary_lines
from logscan.common import interrupts
from logscan.common.errors import LogscanError, StatementError, UsageError
from logscan.common.terminal import defang

if TYPE_CHECKING:
    from logscan import Report, Result

FAILED, BAD_USAGE, INCOMPLETE = 1, 2, 3

_MOST_REPORT_BYTES = 1 << 24


def run(
    start: Callable[[], Result],
    format: str | None,
    report_file: Path | None,
    row_cap: int = 0,
    summarise: bool = True,
    draw_table: Callable[[Result, IO[bytes]], None] | None = None,
    said: Container[str] = (),
) -> None:
    """Starts a command, writes its rows and its summary, and exits with status 3 if it was incomplete.

    `row_cap` is the limit that was set because the rows go to a terminal. `draw_table` replaces that format.
    The summary leaves out the lines that have been `said` by then.
    """
    with errors_as_messages():
        if report_file:
            _check_place_of_report(report_file)
        result = start()
        format = _format_of(format)
        draw = draw_table if format == "table" else None
        pipe_closed = _write(result, partial(draw, result) if draw else partial(result.write, format=format))
        report = result.report
        if report_file:
            _save(report, report_file)
        if pipe_closed:
            return
        if not summarise:
            for note in report.notes:
                say(f"note: {note}")
            return
        if row_cap and result.hits == row_cap:
            rows = "rows" if report.rows_returned == row_cap else "hits"
            say(f"Showing the first {row_cap} {rows}. For more, use --lines or --offset, or a pipe or file.")
        for line in summary_lines(report, shutil.get_terminal_size().columns if sys.stderr.isatty() else math.inf):
            if line not in said:
                say(line)
        if not report.complete:
            sys.exit(INCOMPLETE)


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(defang(line))


def say(message: str) -> None:
    """Writes a message to stderr, with no control characters."""
    click.echo(defang(message), err=True)


def _check_place_of_report(path: Path) -> None:
    """Someone who takes --report for a flag has just named one of their logs."""
    if not path.parent.is_dir():
        raise UsageError(f"Cannot write the report: there is no folder {path.parent}.")
    if not path.is_file() or path.is_relative_to("/dev"):  # /dev/stderr may lead to a file.
        return
    with path.open("rb") as file:
        start = file.read(_MOST_REPORT_BYTES)
    if start and not (start.startswith(b"{\n") and b'\n  "bytes_materialised": ' in start):
        raise UsageError(f"--report would overwrite {path}, which is not a report. Give it the name of a new file.")


def _save(report: Report, path: Path) -> None:
    try:
        path.write_text(json.dumps(report.to_dict(), indent=2) + "\n")
    except OSError as error:
        raise LogscanError(f"Cannot write the report to {path}: {error.strerror}.") from None


@contextlib.contextmanager
def errors_as_messages() -> Iterator[None]:
    """Loads the engine for a command's work, and turns that work's failures into messages."""
    with exit_on_failure():
        _load_engine()
        interrupts.unwind()
        yield


@contextlib.contextmanager
def exit_on_failure() -> Iterator[None]:
    """Ends the process with a message and the right status if the block fails or is interrupted."""
    try:
        try:
            yield
        except Exception:
            if interrupts.has_come:
                raise KeyboardInterrupt from None
            raise
    except KeyboardInterrupt:
        interrupts.exit_at_once()
        say(interrupts.MESSAGE)
        sys.exit(interrupts.EXIT_STATUS)
    except StdoutClosed:
        sys.exit(0)
    except RuntimeError as error:
        if "can't start new thread" not in str(error):
            raise
        say("error: Cannot start a thread. Lower --threads, or raise the limit on memory or processes (ulimit).")
        sys.exit(FAILED)
    except (LogscanError, OSError, MemoryError) as error:
        # Only a statement's underline needs lines of its own. Other messages may quote a log.
        keep = "\n" if isinstance(error, StatementError) else ""
        message = defang(str(error) or "Out of memory.", keep=keep)
        click.echo(f"error: {message}", err=True)
        sys.exit(BAD_USAGE if isinstance(error, StatementError | UsageError) else FAILED)


@functools.cache
def _load_engine() -> None:
    """Imports the engine with the collector off. Imports make no garbage, and looking would slow a short command."""
    gc.disable()
    try:
        importlib.import_module("logscan.api.calls")
    finally:
        gc.freeze()
        gc.enable()


def _write(result: Result, write: Callable[[IO[bytes]], None]) -> bool:
    """Writes the rows, and returns whether the reader of stdout went away first, as `head` does."""
    closed = threading.Event()
    threading.Thread(target=_watch_stdout, args=(result, closed), daemon=True).start()
    try:
        if sys.stderr.isatty():
            from logscan.cli.progress import ProgressBar

            with ProgressBar(result) as bar:
                write(bar.stdout)
        else:
            write(sys.stdout.buffer)
    except StdoutClosed:
        return True
    except LogscanError:
        if not closed.is_set():
            raise
        return True
    return result.is_followed and closed.is_set()


def _watch_stdout(result: Result, closed: threading.Event) -> None:
    """Cancels the result if stdout closes. Hits may be minutes apart, so that must be noticed without a write."""
    with contextlib.suppress(OSError, ValueError):
        poll = select.poll()
        poll.register(sys.stdout.fileno(), 0)
        if any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll()):
            closed.set()
            result.cancel()


def show(columns: Mapping[str, type], rows: Sequence[Mapping[str, object]], format: str | None) -> None:
    """Writes rows that are already in memory, such as a list of stores."""
    from logscan import output
    from logscan.commands.figures import batch_of, layout_of

    format = _format_of(format)
    output.write(format, layout_of(columns), [batch_of(columns, *rows)], sys.stdout.buffer)


def is_table(output: str | None) -> bool:
    return _format_of(output) == "table"


def is_for_reading(output: str | None) -> bool:
    """Whether a person will read the rows, and not a program."""
    return output == "markdown" or (is_table(output) and sys.stdout.isatty())


def _format_of(output: str | None) -> str:
    return output or ("table" if sys.stdout.isatty() else "jsonl")
