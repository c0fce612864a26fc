"""Python's zstd module copies its output twice, so the kernel calls that module's library itself."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from logscan.scanner import _kernel

if sys.version_info >= (3, 14):
    import _zstd
    from compression import zstd as zstd
else:
    from backports import zstd as zstd
    from backports.zstd import _zstd

_MOST_WINDOW_BITS = 31
_FUNCTIONS = ("createDCtx", "freeDCtx", "DCtx_setParameter", "decompressStream", "isError", "getErrorName")

_library = ctypes.CDLL(getattr(_zstd, "__file__", None))
start_zstd_frame: Callable[[], Any]

if all(hasattr(_library, f"ZSTD_{name}") for name in _FUNCTIONS):
    _addresses = [ctypes.cast(_library[f"ZSTD_{name}"], ctypes.c_void_p).value for name in _FUNCTIONS]
    start_zstd_frame = partial(_kernel.ZstdDecompressor, _addresses, _MOST_WINDOW_BITS)
else:  # Some builds of Python link the library in, and hide it.
    start_zstd_frame = partial(
        zstd.ZstdDecompressor, options={zstd.DecompressionParameter.window_log_max: _MOST_WINDOW_BITS}
    )
