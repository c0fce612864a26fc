"""A progress bar on stderr that keeps out of the way of rows on the same terminal."""

from __future__ import annotations

import contextlib
import io
import sys
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from logscan.cli.summary import count
from logscan.common.sizes import size

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer
    from rich.progress import Progress

    from logscan import Result

_FIRST_DRAW_SECONDS = 0.3
_REDRAW_SECONDS = 0.1

_showing: list[ProgressBar] = []


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """Clears the terminal's last line for a question, and keeps it clear until the block ends."""
    for bar in (bars := _showing.copy()):
        with bar.lock:
            bar.is_paused = True
            bar.erase()
    yield
    for bar in bars:
        bar.is_paused = False


class ProgressBar:
    """A result's progress, drawn by a thread of its own until the `with` block ends. Write rows to its `stdout`."""

    def __init__(self, result: Result) -> None:
        self.stdout = _Stdout(self)
        self.lock = threading.Lock()
        self.is_paused = False
        self._result = result
        self._done = threading.Event()
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        _showing.append(self)
        threading.Thread(target=self._draw_until_done, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        _showing.remove(self)
        with self.lock:
            self.erase()

    def erase(self) -> None:
        if self._bar and self._bar.live.is_started:
            self._bar.stop()

    def _draw_until_done(self) -> None:
        if self._done.wait(_FIRST_DRAW_SECONDS):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

        columns = (BarColumn(24), TaskProgressColumn(), "{task.description}", TimeRemainingColumn())
        self._bar = bar = Progress(
            *columns,
            console=Console(stderr=True),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        task = bar.add_task("", total=None)
        while not self._done.wait(_REDRAW_SECONDS):
            if self._result.has_caught_up:
                with self.lock:
                    self.erase()
                return
            now = self._result.progress
            shown = f", {size(now.bytes_materialised)} read to show events" if now.bytes_materialised else ""
            description = f"scanned {size(now.bytes_scanned)}{shown}, {count(now.events_scanned, 'event')}"
            bar.update(task, total=now.bytes_listed or None, completed=now.bytes_fetched, description=description)
            with self.lock:
                if not (self._done.is_set() or self.is_paused):
                    bar.start()
                    bar.refresh()


class _Stdout(io.BytesIO):
    """Standard output that erases the bar before each write to a terminal. The bar is back at its next redraw."""

    def __init__(self, bar: ProgressBar) -> None:
        self._bar = bar

    def isatty(self) -> bool:
        return sys.stdout.isatty()

    def write(self, data: ReadableBuffer, /) -> int:
        with self._bar.lock:
            if self.isatty():
                self._bar.erase()
            return sys.stdout.buffer.write(data)
