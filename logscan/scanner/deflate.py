"""The fastest gzip library for this CPU: ISA-L's assembly on x86, and zlib-ng elsewhere.

Small objects go to zlib-ng on any CPU, since the kernel can call that for many of them at once.
"""

from __future__ import annotations

import platform
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from zlib_ng import zlib_ng

from logscan.scanner import _kernel
from logscan.scanner.libraries import addresses_in

_addresses = addresses_in(zlib_ng, ("zng_inflateInit2_", "zng_inflateReset", "zng_inflate", "zng_inflateEnd"))

GzipError: Any
start_gzip_member: Callable[[], Any]
crc32: Callable[[memoryview, int], int]
_start_compressing: Callable[[], Any]

if platform.machine() == "x86_64":
    from isal import igzip_lib, isal_zlib

    GzipError, crc32 = igzip_lib.IsalError, isal_zlib.crc32
    start_gzip_member = partial(igzip_lib.IgzipDecompressor, igzip_lib.DECOMP_GZIP)
    _start_compressing = partial(isal_zlib.compressobj, wbits=16 + isal_zlib.MAX_WBITS)
else:
    GzipError, crc32 = zlib_ng.error, zlib_ng.crc32
    start_gzip_member = partial(zlib_ng._ZlibDecompressor, 16 + zlib_ng.MAX_WBITS)  # The 16 asks for gzip's header.
    _start_compressing = partial(zlib_ng.compressobj, 3, wbits=16 + zlib_ng.MAX_WBITS)


def stated_size(stored: bytes, most: int) -> int:
    """The raw size that a gzip object's last member states. It is 0 for anything else, or if over `most`."""
    size = int.from_bytes(stored[-4:], "little")
    return size if size <= most and stored[:2] == b"\x1f\x8b" else 0


def gunzipped(objects: Sequence[tuple[bytes, int]]) -> Sequence[bytes | None]:
    """The raw bytes of each object that is one sound member, of its stated size."""
    if not _addresses:
        return [None] * len(objects)
    return _kernel.gunzipped(_addresses, objects)


def gzipped(parts: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    """The parts compressed as one gzip member, since some tools read only the first."""
    member = _start_compressing()
    yield from map(member.compress, parts)
    yield member.flush()
