"""Stored metadata: a format version, then JSON in a zstd frame, whose checksum shows any damage."""

from __future__ import annotations

import json
import struct
from typing import Annotated, TypeVar

import msgspec

from logscan.scanner.codecs import compressed, zstd
from logscan.storage import Unreadable

MAX_BYTES = 256 * 1024 * 1024
DAMAGED = "its table of contents is damaged"

T = TypeVar("T")
Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
Second = Annotated[int, msgspec.Meta(gt=-(2**62), lt=2**62)]

_VERSION = struct.Struct("<II")
"""The version and its complement, so that damage is not mistaken for a later version."""


class NewerFormat(Unreadable):
    def __init__(self, version: int) -> None:
        super().__init__(f"it has format version {version}, which needs a newer logscan")


def sealed(content: object, version: int) -> bytes:
    """The content as stored bytes. A named tuple becomes an array, and a struct an object."""
    return _VERSION.pack(version, version ^ 0xFFFFFFFF) + compressed(
        json.dumps(content, default=msgspec.to_builtins).encode()
    )


def unsealed(data: bytes, newest_version: int, shape: type[T], max_bytes: int = MAX_BYTES) -> T:
    """The content of stored bytes. Raises Unreadable if they are damaged or of a later version.

    A checksum vouches for the bytes and not for their writer, so the content is checked against `shape` too.
    """
    try:
        version, complement = _VERSION.unpack_from(data)
        if version > newest_version and version ^ complement == 0xFFFFFFFF:
            raise NewerFormat(version)
        frame = zstd.ZstdDecompressor()
        text = frame.decompress(data[_VERSION.size :], max_bytes)
        if frame.eof:
            try:
                return msgspec.json.decode(text, type=shape)
            except msgspec.DecodeError:  # It is quicker, but refuses an infinite number or a lone surrogate.
                return msgspec.convert(json.loads(text), shape)
    except (struct.error, zstd.ZstdError, msgspec.ValidationError, ValueError, RecursionError):
        pass
    raise Unreadable(DAMAGED)
