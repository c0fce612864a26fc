"""`query --follow`: notes and problems are said as they come up, and Ctrl-C is the usual way to end."""

from __future__ import annotations

import contextlib
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from logscan.cli import progress
from logscan.cli.options import TERMINAL_ROWS
from logscan.cli.results import run, say

if TYPE_CHECKING:
    from logscan import Result


def follow(query: Callable[..., Result], options: dict[str, Any], output: str | None, report: Path | None) -> None:
    """Runs the query with these options. A terminal gets only the last of what is there, unless they say how much."""
    said: set[str] = set()

    def notify(message: str) -> None:
        said.add(message)
        with progress.paused():
            say(message)

    def start() -> Result:
        from logscan.api.following import FollowedResult

        result = query(notify=notify, **options)
        if isinstance(result, FollowedResult):  # A pipe is an ordinary query.
            if sys.stdout.isatty() and options["start"] is None:
                result.suggest_tail(TERMINAL_ROWS)
            stack.enter_context(_cancelled_by_signals(result))
        return result

    with contextlib.ExitStack() as stack:
        run(start, output, report, said=said)


@contextlib.contextmanager
def _cancelled_by_signals(result: Result) -> Iterator[None]:
    """The first signal ends the rows, so that the summary and the ledger's line follow. A second acts as usual."""
    come: list[int] = []

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def cancel(number: int, _: object) -> None:
        come.append(number)
        restore()
        threading.Thread(target=result.cancel, daemon=True).start()  # This thread may hold a lock that it needs.

    heeded = [each for each in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(each) != signal.SIG_IGN]
    before = {number: signal.signal(number, cancel) for number in heeded}
    yield
    if come:
        sys.exit(128 + come[0])
