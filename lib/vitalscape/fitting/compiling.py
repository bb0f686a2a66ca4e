"""How this package uses numba: cached on disk, free of the GIL, and each algorithm written once."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache, update_wrapper
from pathlib import Path
from typing import Any

from numba import njit, types
from numba.core.caching import FunctionCache

# Sums may be reordered and fused, so that loops vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
    "no_cfunc_wrapper": True,
}


@cache
def _digest(folder: Path) -> str:
    sources = [
        path.read_bytes() for path in sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    ]
    return hashlib.sha256(b"".join(text for text in sources if b"fitting.compiling" in text)).hexdigest()


@cache
def _announce() -> None:
    print("vitalscape: compiling for this processor. This happens only once.", file=sys.stderr)


class _Cache(FunctionCache):
    """numba notices a change to a function's own file only; this also notices one in what it calls."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return *super()._index_key(sig, codegen), _digest(Path(self._py_func.__code__.co_filename).parent)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        found = super().load_overload(sig, target_context)
        if found is None:
            _announce()
        return found


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a function that Python, or other compiled code, calls."""
    dispatcher: Any = njit(**_OPTIONS)(function)
    dispatcher._cache = _Cache(function)
    return dispatcher


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a small function into its compiled callers. Python cannot call it, and it cannot allocate."""
    options: Any = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}  # no refcounts
    return njit(**options)(function)


class Portable:
    """An algorithm over a `problem`, its first argument: compiled for a network, plain Python otherwise.

    A network's problem is a named tuple of arrays. Any other surface is its own problem.
    """

    def __init__(self, function: Callable[..., Any], plain: Callable[..., Any] | None = None) -> None:
        update_wrapper(self, function)
        self._compiled, self._plain = compiled(function), plain or function
        self._numba_type_ = types.Dispatcher(self._compiled)  # what compiled callers see

    def __call__(self, problem: Any, *arguments: Any) -> Any:
        return (self._compiled if isinstance(problem, tuple) else self._plain)(problem, *arguments)
