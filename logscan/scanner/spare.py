"""A compressed object can be decompressed by one thread only. If a core is idle, that need not be the scanning one."""

from __future__ import annotations

import threading
from collections.abc import Generator, Iterator

from logscan.channel import Channel, Stop

WORTHWHILE_BYTES = 4 * 1024 * 1024
"""An object that has not given this much may be about to end."""
_AHEAD_BYTES = 1024 * 1024
_LEAST_WINDOW_BYTES = 4096


def with_help(windows: Iterator[bytes], idle_cores: threading.Semaphore, stop: Stop) -> Generator[bytes]:
    """The same windows. Close it before closing what they come from."""
    given = 0
    for window in windows:
        yield window
        if (given := given + len(window)) > WORTHWHILE_BYTES and idle_cores.acquire(blocking=False):
            break
    else:
        return
    channel = Channel[bytes](_AHEAD_BYTES, own_stop := Stop(stop))
    helper = channel.fill_from(lambda: windows, lambda window: len(window) + _LEAST_WINDOW_BYTES, "logscan-decompress")
    try:
        yield from channel
    finally:
        own_stop.set()
        helper.join()
        idle_cores.release()
