"""Finds a codec's C functions in its Python module, so that the kernel can call them and the build needs no library."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from types import ModuleType


def addresses_in(module: ModuleType, functions: Sequence[str]) -> list[int] | None:
    """The functions' addresses. None if this build of the module hides them."""
    library = ctypes.CDLL(getattr(module, "__file__", None))
    if not all(hasattr(library, name) for name in functions):
        return None
    return [ctypes.cast(library[name], ctypes.c_void_p).value or 0 for name in functions]
