"""The one place that says how Numba compiles this project's code.

Kernels are serial and release the GIL; `invasion_core.runtime.threads` spreads them over cores.
"""

import os
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import NDArray

from invasion_core.errors import InvasionError
from invasion_core.runtime.cache import enable_cache

Function = TypeVar("Function", bound=Callable[..., Any])

_CACHE_LINE = 64

# Full fastmath would make isnan false. These two flags are enough to vectorise sums.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
}


def require_compiler() -> None:
    """Kernels use vector operations and integer overflow, which plain Python does not have."""
    if numba.config.DISABLE_JIT:
        raise InvasionError("this needs Numba's compiler, which NUMBA_DISABLE_JIT turns off; unset that variable")


def _compile(function: Function, *, entry: bool, **flags: bool) -> Function:
    if numba.config.DISABLE_JIT:
        # Refused when called and not when imported, so that whatever needs no kernel still works.
        return cast(Function, wraps(function)(lambda *_, **__: require_compiler()))
    dispatcher = numba.njit(**_OPTIONS | flags, no_cpython_wrapper=not entry)(function)
    if entry:
        enable_cache(dispatcher)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """A function that Python calls, cached on disk."""
    return _compile(function, entry=True)


def exact_kernel(function: Function) -> Function:
    """A `kernel` whose arithmetic happens as written, for compensated sums and the like."""
    return _compile(function, entry=True, fastmath=False)


def lean_kernel(function: Function) -> Function:
    """A `kernel` that cannot allocate, and so spends nothing on counting references to arrays."""
    return _compile(function, entry=True, _nrt=False)


def inline(function: Function) -> Function:
    """A helper that only compiled code may call. It cannot allocate, and is merged into its callers."""
    return _compile(function, entry=False, forceinline=True, _nrt=False)


def frozen(array: NDArray[Any], dtype: Any = None) -> NDArray[Any]:
    """A contiguous read-only view or copy, so that Arrow's and NumPy's arrays share one signature."""
    view = np.require(array, dtype, ["C", "A"]).view(np.ndarray)
    view.flags.writeable = False
    return view


def aligned_zeros(count: int, dtype: Any = np.float64) -> NDArray[Any]:
    """Scratch space that starts on a cache line, so that no vector store straddles two."""
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    return np.frombuffer(raw, dtype, count, -raw.ctypes.data % _CACHE_LINE)


# A child forked while another thread compiles would inherit the lock held, and hang.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock._lock._at_fork_reinit,
    )
