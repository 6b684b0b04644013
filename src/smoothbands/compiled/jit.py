"""The one way in which this package compiles a loop."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def compile_lazily(function: Function) -> Function:
        settings = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
        try:
            return numba.njit(cache=True, **settings)(function)
        except RuntimeError:  # Numba found no writable folder, beside the package or in the user's cache.
            return numba.njit(**settings)(function)

    return compile_lazily


compiled = _compiler(fastmath={"contract"})

# For helpers that only compiled code calls. Each wrapper left out shortens the first run.
internal = _compiler(fastmath={"contract"}, no_cpython_wrapper=True)
inlined = _compiler(fastmath={"contract"}, forceinline=True, no_cpython_wrapper=True)
