"""The fastest gzip library for this CPU: ISA-L's assembly on x86, and zlib-ng elsewhere."""

from __future__ import annotations

import platform
from collections.abc import Callable
from functools import partial
from typing import Any

GzipError: Any
start_gzip_member: Callable[[], Any]
crc32: Callable[[memoryview, int], int]

if platform.machine() == "x86_64":
    from isal import igzip_lib, isal_zlib

    GzipError, crc32 = igzip_lib.IsalError, isal_zlib.crc32
    start_gzip_member = partial(igzip_lib.IgzipDecompressor, igzip_lib.DECOMP_GZIP)
else:
    from zlib_ng import zlib_ng

    GzipError, crc32 = zlib_ng.error, zlib_ng.crc32
    start_gzip_member = partial(zlib_ng._ZlibDecompressor, 16 + zlib_ng.MAX_WBITS)  # The 16 asks for gzip's header.
