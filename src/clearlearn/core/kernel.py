"""The one decorator for compiled code.

Kernels release the GIL and never allocate: the caller passes every array. That lets Numba drop
reference counting, which would otherwise cost more than the work in a small tree node.
"""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from clearlearn import __version__

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_CALLEE = _OPTIONS | {"fastmath": False, "no_cpython_wrapper": True}


def kernel(*, reorder_sums: bool = False) -> Callable[[Function], Function]:
    """Compile a function that Python calls, and cache it on disk where a folder is writable.

    ``reorder_sums`` lets sums be vectorised. Tests for NaN and infinity always stay.
    """
    options = _OPTIONS | {"fastmath": {"reassoc", "contract"} if reorder_sums else False}

    def compiled(function: Function) -> Function:
        # Numba unpickles a cache's types before it sees that the cache is stale, and an earlier
        # release's types may have moved. The name picks the cache file.
        function.__qualname__ += "_" + __version__.replace(".", "_")
        try:
            return cast(Function, numba.njit(cache=True, **options)(function))
        except RuntimeError:
            return cast(Function, numba.njit(**options)(function))

    return compiled


def subkernel(function: Function) -> Function:
    """Compile a function that only kernels of the same file call."""
    return cast(Function, numba.njit(**_CALLEE)(function))


def inlined(function: Function) -> Function:
    """A subkernel whose arguments would cost more to pass than its work does."""
    return cast(Function, numba.njit(forceinline=True, **_CALLEE)(function))


def pasted(function: Function) -> Function:
    """A subkernel with one caller and many callees, which each level would optimise again."""
    return cast(Function, numba.njit(inline="always")(function))


class _CompileNotice(event.Listener):
    """Says once why the first run is slow."""

    said = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].__module__ or ""  # None for code that exec made
        if not self.said and module.startswith("clearlearn."):
            self.said = True
            logging.getLogger("clearlearn").info(
                "Compiling for this machine. Later runs skip this step.", extra={"lasting": True}
            )

    def on_end(self, ended: Any) -> None:
        """Nothing to say."""


event.register("numba:compile", _CompileNotice())
