"""The one way in which this package compiles a loop."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, Protocol

import numba
from numba.core.caching import FunctionCache


@cache
def _stamp() -> str:
    """Of every file that compiles something, and of those that they import from."""
    root = Path(__file__).parents[1]
    sources = {".".join(path.relative_to(root).with_suffix("").parts): path.read_bytes() for path in root.rglob("*.py")}
    compiling = {name for name, text in sources.items() if b"smoothbands.compiled.jit" in text}
    imported = {name.decode() for own in compiling for name in re.findall(rb"from smoothbands\.([\w.]+)", sources[own])}
    return sha256(b"".join(sources.get(name, b"") for name in sorted(compiling | imported))).hexdigest()


class _Cache(FunctionCache):
    """Numba's own notices a change only in a function's own file, and raises if its files are damaged or read-only."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _stamp()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)


class _Compiler(Protocol):
    def __call__[Function: Callable[..., Any]](self, function: Function) -> Function: ...


def _compiler(**options: Any) -> _Compiler:
    def compile_lazily(function: Any) -> Any:
        dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
        with suppress(RuntimeError):  # Numba found no writable folder, beside the package or in the user's cache.
            dispatcher._cache = _Cache(function)
        return dispatcher

    return compile_lazily


compiled = _compiler(fastmath={"contract"})

# For helpers that only compiled code calls. Each wrapper left out shortens the first run.
internal = _compiler(fastmath={"contract"}, no_cpython_wrapper=True)
inlined = _compiler(fastmath={"contract"}, forceinline=True, no_cpython_wrapper=True)
