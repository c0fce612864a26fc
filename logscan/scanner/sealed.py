"""Stored metadata: a format version, then JSON in a zstd frame, whose checksum shows any damage."""

from __future__ import annotations

import json
import struct
from typing import Any

from logscan.scanner.codecs import compressed, zstd
from logscan.scanner.storage import Unreadable

MAX_BYTES = 256 * 1024 * 1024

_VERSION = struct.Struct("<II")
"""The version and its complement, so that damage is not mistaken for a later version."""


class NewerFormat(Unreadable):
    def __init__(self, version: int) -> None:
        super().__init__(f"it has format version {version}, which needs a newer logscan")


def sealed(content: object, version: int) -> bytes:
    return _VERSION.pack(version, version ^ 0xFFFFFFFF) + compressed(json.dumps(content).encode())


def unsealed(data: bytes, newest_version: int) -> Any:
    try:
        version, complement = _VERSION.unpack_from(data)
        if version > newest_version and version ^ complement == 0xFFFFFFFF:
            raise NewerFormat(version)
        frame = zstd.ZstdDecompressor()
        text = frame.decompress(data[_VERSION.size :], MAX_BYTES)
        if frame.eof:
            return json.loads(text)
    except (struct.error, zstd.ZstdError, ValueError):
        pass
    raise Unreadable("its table of contents is damaged")
