"""A long listing in lanes, side by side. Each starts at a folder further on, and they are joined in the store's order.

A lane ends where it meets the very key that the next began with. One that never does is the rest of the listing, so
the objects are those of a plain listing, however the store orders keys or takes a starting point.
"""

from __future__ import annotations

import contextlib
import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from logscan.common.errors import SourceError
from logscan.common.tuning import Tuning
from logscan.storage import LogObject

Pages = Iterator[list[LogObject]]

_LANES = 6
_PAGES_AN_EXTRA_REQUEST = 4


class _Lane(NamedTuple):
    first_key: str
    objects: Iterator[LogObject]


class Lanes:
    """One listing. Beyond its first few lanes, it adds at most one request for every four pages."""

    def __init__(
        self, pages_after: Callable[[str], Pages], folders_in: Callable[[str], Sequence[str]], tuning: Tuning
    ) -> None:
        """`folders_in` gives those that one request finds."""
        self._pages_after = pages_after
        self._folders_in = folders_in
        self._tuning = tuning
        self._listed = self._extra_requests = 0

    def objects(self, prefix: str) -> Iterator[LogObject]:
        pages, keys = self._pages_after(""), []
        for page in itertools.islice(pages, self._tuning.lane_pages):
            keys += [found.key for found in page]
            yield from page
        current: Iterator[LogObject] = itertools.chain.from_iterable(pages)
        if not (following := next(current, None)):
            return
        current = itertools.chain([following], current)
        starts = self._starts(prefix, keys, following.key)
        if first_start := next(starts, None):  # What comes before it is a lane too, so that it is listed meanwhile.
            starts = itertools.chain([following.key, first_start], starts)
        with ThreadPoolExecutor(_LANES, "logscan-lister") as pool:
            for lane in self._lanes(starts, pool):
                for found in current:
                    if found.key == lane.first_key:
                        break
                    self._listed += 1
                    yield found
                else:
                    return
                current = lane.objects
        yield from current

    def _lanes(self, starts: Iterator[str], pool: ThreadPoolExecutor) -> Iterator[_Lane]:
        ahead: deque[Future[_Lane | None]] = deque()
        bounds = itertools.pairwise(itertools.chain(starts, [""]))
        while True:
            while len(ahead) < _LANES and (bound := next(bounds, None)) and self._may_ask():
                ahead.append(pool.submit(self._begun, *bound))
            if not ahead:
                return
            if lane := ahead.popleft().result():
                yield lane

    def _begun(self, start: str, end: str) -> _Lane | None:
        """A lane with its first pages. If it fails, the one before goes on in its place."""
        pages, held = self._pages_after(start), []
        with contextlib.suppress(SourceError):
            for page in itertools.islice(pages, self._tuning.lane_pages):
                held += page
                if end and held and held[-1].key > end:
                    break
            if held:
                return _Lane(held[0].key, itertools.chain(held, itertools.chain.from_iterable(pages)))
        return None

    def _starts(self, prefix: str, keys: Sequence[str], after: str) -> Iterator[str]:
        """Folders that are a little less far apart than the first and last of these keys."""
        paths = {key[len(prefix) :].rpartition("/")[0] for key in keys} - {""}
        depth, folders = 0, 0
        while folders < 3 and any(path.count("/") >= depth for path in paths):
            depth += 1
            folders = len({tuple(path.split("/")[:depth]) for path in paths})
        step = max(1, folders * 3 // 4)
        return itertools.islice(self._folders(prefix, depth, after), step - 1, None, step) if depth else iter(())

    def _folders(self, folder: str, depth: int, after: str) -> Iterator[str]:
        """The folders so many levels down that come after a key."""
        children: Sequence[str] = ()
        with contextlib.suppress(SourceError):
            children = self._folders_in(folder) if self._may_ask() else ()
        for child in children:
            if depth > 1 and (child > after or after.startswith(child)):
                yield from self._folders(child, depth - 1, after)
            elif child > after:
                yield child

    def _may_ask(self) -> bool:
        allowed = 3 * _LANES + self._listed // (_PAGES_AN_EXTRA_REQUEST * self._tuning.page_keys)
        self._extra_requests += (may := self._extra_requests < allowed)
        return may
