"""Compilation of sample-by-sample loops."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

# Reordered sums let loops vectorise. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_OPTIONS: dict[str, Any] = {
    "fastmath": _FAST_MATH,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
# These files shape the machine code of kernels in other files.
_STAMP = [crc32(Path(__file__).with_name(name).read_bytes()) for name in ("jit.py", "lanes.py")]


class _Cache(FunctionCache):
    """Numba's disk cache, made to notice `_STAMP`, and to load without waking the compiler."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), *_STAMP

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own first imports all that it can compile, which is half of a short command.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on its first call, and cache it on disk where a folder is writable.

    A kernel may call only kernels and helpers of its own file, and `ubss.core.lanes`: numba does
    not refresh a cached caller when a callee in another file changes.
    """
    compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # numba found no writable folder
        compiled._cache = _Cache(function)
    return compiled


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a kernel that makes and returns no array. It compiles faster than a kernel."""
    return register_jitable(_nrt=False, **_OPTIONS)(function)


def read_only(array: np.ndarray) -> np.ndarray:
    """A contiguous read-only view, so that a kernel has one signature whatever a caller gives."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view
