"""Shared types and array helpers, and the decorators that compile kernels."""

from collections.abc import Callable, Iterable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from lymphofit.version import VERSION

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Group = int | str  # a generation number, or the name of a cell population


SD_PER_MAD = 1.4826  # of a normal distribution: its SD over its median absolute deviation

# Sums may be reordered, so that loops vectorise, but NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def select_generations(groups: Iterable[Group]) -> list[int]:
    return [group for group in groups if not isinstance(group, str)]


def thin_rows[Rows: (np.ndarray, list)](rows: Rows, max_count: int) -> Rows:
    """Return at most `max_count` evenly spaced `rows`."""
    return rows[:: len(rows) // max_count + 1]


def compile_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile `function` with Numba, cached on disk and releasing the GIL."""
    # Cache files take this name. They outlive an upgrade, and may refer to types that it removed.
    function.__qualname__ += "_" + VERSION.replace(".", "_")
    try:
        return _compile(function, cache=True, nogil=True)
    except RuntimeError:  # Numba found no writable cache directory: compile in every run
        return _compile(function, nogil=True)


def compile_inline[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a helper that only kernels call. It is inlined, so that their loops vectorise."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True)


def _compile[Function: Callable[..., object]](function: Function, **options: Any) -> Function:
    import numba

    options["no_cfunc_wrapper"] = True  # nothing calls them from C, and it takes time to compile
    compiled = numba.njit(fastmath=_FAST_MATH, error_model="numpy", **options)
    return cast(Function, compiled(function))
