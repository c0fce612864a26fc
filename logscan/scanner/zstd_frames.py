"""Python's zstd module copies its output twice, so the kernel calls that module's library itself."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from logscan.scanner import _kernel
from logscan.scanner.libraries import addresses_in

if sys.version_info >= (3, 14):
    import _zstd
    from compression import zstd as zstd
else:
    from backports import zstd as zstd
    from backports.zstd import _zstd

_MOST_WINDOW_BITS = 31
_FUNCTIONS = ("createDCtx", "freeDCtx", "DCtx_setParameter", "decompressStream", "isError", "getErrorName")

start_zstd_frame: Callable[[], Any]

if _addresses := addresses_in(_zstd, [f"ZSTD_{name}" for name in _FUNCTIONS]):
    start_zstd_frame = partial(_kernel.ZstdDecompressor, _addresses, _MOST_WINDOW_BITS)
else:
    start_zstd_frame = partial(
        zstd.ZstdDecompressor, options={zstd.DecompressionParameter.window_log_max: _MOST_WINDOW_BITS}
    )
