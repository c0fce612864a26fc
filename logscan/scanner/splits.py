"""The unit of reading. A split is plain data, so it can be sent to another machine."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from logscan.scanner.formats import Format
from logscan.scanner.row_blocks import Frame
from logscan.scanner.stretches import Stretch
from logscan.storage import LogObject


@dataclass(frozen=True)
class Split:
    """Whole events from one version of one object. By itself it is all of them."""

    number: int
    """The object's place in key order."""
    object: LogObject
    known: Stretch | None = field(default=None, kw_only=True)
    """Its events' times, if they are remembered, or an index or a seek table has them."""
    stretches: tuple[Stretch, ...] = field(default=(), kw_only=True)
    """The same in detail, if they are remembered."""

    @property
    def bounds(self) -> tuple[int, int | None]:
        """The stored bytes to fetch. With no end, they go on as far as the object does."""
        return 0, None

    @property
    def expected_ranges(self) -> Sequence[tuple[int, int | None]]:
        """The stored bytes that are likely to be fetched."""
        return [self.bounds]

    @property
    def extent(self) -> Hashable:
        """What tells it from the other splits that its object may be cut into."""
        return self.bounds

    @property
    def size(self) -> int:
        """Its share of the object's stored bytes."""
        return self.object.size

    @property
    def raw_size(self) -> int | None:
        """Its raw size, if that is known without reading."""
        return self.stretches[-1].end if self.stretches else None

    @property
    def parts(self) -> Sequence[Split]:
        """A split for each object that it has events of."""
        return (self,)


@dataclass(frozen=True)
class Bundle(Split):
    """Neighbouring small objects, each whole. Its own object stands for them all in the cache, and is in no store."""

    wholes: tuple[Split, ...]

    @property
    def parts(self) -> Sequence[Split]:
        return self.wholes


@dataclass(frozen=True)
class MeasuredObject(Split):
    """A whole object whose raw size an index may know."""

    known_raw_size: int | None

    @property
    def raw_size(self) -> int | None:
        return self.known_raw_size


@dataclass(frozen=True)
class Excerpt(Split):
    """Some stretches of an object that can only be read from its start. Other events may come with them."""

    object_raw_size: int

    @property
    def expected_ranges(self) -> Sequence[tuple[int, int | None]]:
        return [(0, self.size)]

    @property
    def extent(self) -> Hashable:
        return tuple((stretch.start, stretch.end, "raw") for stretch in self.stretches)

    @property
    def size(self) -> int:
        return self.object.size * self.stretches[-1].end // self.object_raw_size


@dataclass(frozen=True)
class RowBlock(Split):
    """One block of an object that logscan wrote."""

    frame: Frame

    @property
    def bounds(self) -> tuple[int, int | None]:
        return self.frame.start, self.frame.start + self.frame.size

    @property
    def size(self) -> int:
        return self.frame.size

    @property
    def raw_size(self) -> int:
        return self.frame.raw_size


@dataclass(frozen=True)
class RowGroup(Split):
    """One row group of a Parquet file, with the bytes that one scan's columns have in it."""

    group: int
    share: tuple[int, int]
    """An equal part of the object's stored bytes, under which its times are remembered."""
    ranges: tuple[tuple[int, int], ...]
    columns_raw_size: int

    @property
    def bounds(self) -> tuple[int, int | None]:
        """The first of its ranges. Its reader fetches the others."""
        return self.ranges[0] if self.ranges else (self.share[0], self.share[0])

    @property
    def expected_ranges(self) -> Sequence[tuple[int, int | None]]:
        return self.ranges

    @property
    def extent(self) -> Hashable:
        return "row group", self.group

    @property
    def size(self) -> int:
        return sum(end - start for start, end in self.ranges)

    @property
    def raw_size(self) -> int:
        return self.columns_raw_size


@dataclass(frozen=True)
class LineRange(Split):
    """The lines that start in a part of an uncompressed object."""

    start: int
    end: int
    format: Format
    overlap: int
    """What is fetched beyond it, for the end of its last line."""

    @property
    def is_last(self) -> bool:
        return self.end == self.object.size

    @property
    def bounds(self) -> tuple[int, int | None]:
        """It starts at the byte that says whether a line starts with it.

        The last range goes on if its file has grown.
        """
        return max(0, self.start - 1), None if self.is_last else min(self.end + self.overlap, self.object.size)

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def raw_size(self) -> int:
        return self.size
