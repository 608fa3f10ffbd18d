"""Compilation of sample-by-sample loops."""

from collections.abc import Callable
from typing import Any, cast

import numba

# Reordered sums let loops vectorise. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on its first call, and cache it on disk where a folder is writable.

    A kernel may call only kernels of its own file: numba does not refresh a cached caller when a
    callee in another file changes.
    """
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # numba found no writable folder
        return compiled
    return cast(Callable[..., Any], compiled)
