"""The user's settings for a source."""

from __future__ import annotations

import fnmatch
from datetime import tzinfo
from typing import NamedTuple

import xxhash

from logscan.common.line_layout import LineLayout
from logscan.common.times import zone_named
from logscan.storage import LogObject
from logscan.storage.kinds import is_named_as_archive


class ReadOptions(NamedTuple):
    """Which of a source's objects are logs, and how their bytes are read."""

    time_field: str | None = None
    time_format: str | None = None
    tz: str | None = None
    format: str | None = None
    exclude: tuple[str, ...] = ()
    slack: int | None = None
    """How far an event's time may be from its folder's date, if not as far as usual."""
    encoding: str | None = None
    """The encoding of text, if it is not UTF-8."""
    layouts: tuple[LineLayout, ...] = ()
    """The user's own: the one that `format` names, or else those that detection tries first."""

    @property
    def format_key(self) -> str | None:
        """What stands for the format in the key of a cache or an index. It changes with any layout's definition."""
        return xxhash.xxh3_128_hexdigest(ascii((self.format, self.layouts)).encode()) if self.layouts else self.format

    @property
    def zone(self) -> tzinfo:
        return zone_named(self.tz)

    def shaping(self, found: LogObject) -> tuple[object, ...]:
        """What an object's events depend on besides formats and times, for keys. Mostly that is nothing."""
        exclude = sorted(self.exclude) if self.exclude and is_named_as_archive(found) else []
        return (self.encoding, exclude) if self.encoding or exclude else ()

    def excludes(self, url: str) -> bool:
        return bool(self.exclude) and any(
            fnmatch.fnmatchcase(f"/{url}/", f"*/{glob.strip('/')}/*") for glob in self.exclude
        )
