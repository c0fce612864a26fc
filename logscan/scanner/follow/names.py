"""What a log's name says of the names that it had before. Only digests are kept, since a key may hold personal data."""

from __future__ import annotations

import os
import re

import msgspec
import xxhash

from logscan.scanner.codecs import SUFFIXES

_CODEC = re.compile(rf"(?:{'|'.join(map(re.escape, SUFFIXES))})\Z")
_NUMBER = re.compile(r"\.(\d{1,3})(?=(?:\.[A-Za-z]{1,5})?\Z)")
_EXTENSION = re.compile(r"(?<=[^/])\.[A-Za-z]{1,5}\Z")
_ARCHIVED = re.compile(r"\d{4}-?\d\d-?\d\d|\.(?:old|bak)\Z")
_ROTATION = re.compile(r"(?:[._-]\d{4}-?\d\d-?\d\d[\d._T:-]*?|\.(?:\d{1,3}|old|bak))(?=(?:\.[A-Za-z]{1,5})?\Z)")
_FOLDERS_UP = 3


class Name(msgspec.Struct, frozen=True):
    """The digests of a log's name, whole and with parts left out."""

    own: str
    """The whole name."""
    plain: str
    """The name without a codec's suffix."""
    stem: str
    """The plain name without a rotation's number or an extension."""
    series: str
    """The plain name without its digits, which are all that tells one of a series of logs from the next."""
    number: int
    """The rotation's number, as in `app.log.2` or `app.2.log`, or else -1."""


def digest(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode(errors="backslashreplace"))


def path_of(url: str, scope: str) -> str:
    """A log's whole name. `scope` tells stores apart whose URLs are alike."""
    return f"{scope} {url}" if "://" in url else os.path.realpath(url)


def name_of(path: str) -> Name:
    plain = _CODEC.sub("", path)
    number = _NUMBER.search(plain)
    stem = _EXTENSION.sub("", _NUMBER.sub("", plain))
    series = re.sub(r"\d+", "", plain)
    return Name(digest(path), digest(plain), digest(stem), digest(series), int(number[1]) if number else -1)


def earlier_stems(path: str) -> list[str]:
    """The stems of the live logs that this may have been rotated from, likeliest first.

    `app-2026-01-02.log` may have been `app.log`. A name with a digit in it may also have come from a folder above.
    """
    folder, _, base = _CODEC.sub("", path).rpartition("/")
    starts = [base[: found.start()] for found in re.finditer(r"[._-]|\Z", base) if found.start()][::-1]
    folders = [folder]
    while re.search(r"\d", base) and len(folders) <= _FOLDERS_UP and "/" in folders[-1]:
        folders.append(folders[-1].rpartition("/")[0])
    return [digest(f"{each}/{start}") for each in folders for start in starts]


def before_rotation(base: str) -> str:
    """A file's name without what rotation adds: `app.log` for `app.log.2.gz` or `app-2026-01-02.log`."""
    return _ROTATION.sub("", _CODEC.sub("", base), count=1)


def is_archive(path: str) -> bool:
    """Whether a path is named as rotation names a file: with a number, a date, `.old` or `.bak`."""
    base = _CODEC.sub("", path).rpartition("/")[2]
    return bool(_NUMBER.search(base) or _ARCHIVED.search(base))
