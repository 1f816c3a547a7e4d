"""The decorators for kernels, and what they make of a function."""

import logging
from collections.abc import Callable
from functools import cache, cached_property, update_wrapper
from typing import Any, TypeVar, cast

from pgmweave.jit.fingerprint import source_of
from pgmweave.jit.interpreter import check_deadline, is_sooner, run
from pgmweave.jit.store import Store

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise; infinities and NaN keep their meaning. A module
# that sets `EXACT_ROUNDING` gets the very numbers that Python would.
_FAST_MATH = {"reassoc", "contract", "nsz"}


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls: cached on disk, and free of the GIL."""
    return cast(_Function, Kernel(function, _nrt=True))


def leaf_kernel(function: _Function) -> _Function:
    """As `kernel`, for a function that allocates nothing: it counts no references to arrays."""
    return cast(_Function, Kernel(function, _nrt=False))


def subkernel(function: _Function) -> _Function:
    """Compile a function that only kernels call, which spares compiling a wrapper for Python."""
    return cast(_Function, Subkernel(function, no_cpython_wrapper=True, _nrt=True))


def leaf(function: _Function) -> _Function:
    """As `subkernel`, for a function that allocates nothing."""
    return cast(_Function, Subkernel(function, no_cpython_wrapper=True, _nrt=False))


def inline(function: _Function) -> _Function:
    """Paste a very small function into the kernels that call it."""
    return cast(_Function, Subkernel(function, no_cpython_wrapper=True, forceinline=True))


class Subkernel:
    """Stands for its machine code in a compiled kernel, and its source in an interpreted one."""

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        update_wrapper(self, function)
        self.function, self._options = function, options
        source_of(function.__module__)

    def __call__(self, *arguments: Any) -> Any:
        check_deadline()
        return self.function(*arguments)

    def __reduce__(self) -> str:
        return self.function.__qualname__

    @property
    def _numba_type_(self) -> Any:
        return self._dispatcher._numba_type_

    @cached_property
    def _dispatcher(self) -> Any:
        return self._new_dispatcher()

    def _new_dispatcher(self) -> Any:
        import numba

        fast = not self.function.__globals__.get("EXACT_ROUNDING") and _FAST_MATH
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        return numba.njit(fastmath=fast, **options, **self._options)(self.function)


class Kernel(Subkernel):
    """A function that Python calls. It may be interpreted until its machine code is loaded."""

    _compiled: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._compiled is None:
            if is_sooner(self._was_stored):
                return run(self.function, arguments)
            if not self._was_stored:
                _announce()
            self._compiled = self._dispatcher
        return self._compiled(*arguments)

    @cached_property
    def store(self) -> Store:
        return Store(self.function)

    @cached_property
    def _was_stored(self) -> bool:
        return self.store.is_filled

    def _new_dispatcher(self) -> Any:
        dispatcher = super()._new_dispatcher()
        dispatcher._cache = self.store
        return dispatcher


def awaits_compiling(function: Callable[..., Any]) -> bool:
    """Say whether a kernel has no machine code yet, and a call now would interpret it."""
    its = cast(Kernel, function)
    return its._compiled is None and not its._was_stored and is_sooner(is_stored=False)


@cache
def _announce() -> None:
    logging.getLogger("pgmweave").info(
        "Compiling for this machine. Each kind of job does so once, for up to half a minute."
    )
