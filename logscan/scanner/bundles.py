"""Names the events of a bundle, and fetches the objects that have chosen ones.

Among a bundle's events, a position has its object's place in the high bits, as in an archive.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from logscan.scanner.splits import Bundle
from logscan.storage.fetcher import Fetcher

_OWN_BITS = 44


def with_places(positions: NDArray[np.int64], counts: Sequence[int]) -> NDArray[np.int64]:
    """The positions in a bundle, from those in its objects, which have so many each."""
    return positions + np.repeat(np.arange(len(counts), dtype=np.int64) << _OWN_BITS, counts)


def positions_by_part(positions: bytes | None) -> dict[int, bytes]:
    """The opposite, for the objects that have any."""
    if not positions:
        return {}
    places, own = np.divmod(np.frombuffer(positions, np.int64), 1 << _OWN_BITS)
    distinct, starts = np.unique(places, return_index=True)
    return dict(zip(distinct.tolist(), (each.tobytes() for each in np.split(own, starts[1:])), strict=True))


class Downloads:
    """The downloads of a bundle's objects, or of those that have some positions. Together they are its download."""

    def __init__(self, bundle: Bundle, fetcher: Fetcher, positions: bytes | None = None) -> None:
        places = range(len(bundle.parts)) if positions is None else positions_by_part(positions)
        downloads = fetcher.open_all([bundle.parts[place].object for place in places])
        self.by_part = dict(zip(places, downloads, strict=True))
        self._chunks = itertools.chain.from_iterable(downloads)

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> bytes:
        return next(self._chunks)

    def close(self) -> None:
        for download in self.by_part.values():
            download.close()
