"""The one way hot loops are compiled. Importing this module imports numba."""

import logging
import sys
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import is_jitted, register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise; infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz"}
_GLUE: list[Callable[..., Any]] = []
_ENTRY_POINTS: dict[Callable[..., Any], Callable[..., Any]] = {}


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls: cached on disk, and free of the GIL."""
    return _compile(function, cache=True, _nrt=True)


def leaf_kernel(function: _Function) -> _Function:
    """As `kernel`, for a function that allocates nothing: it counts no references to arrays."""
    return _compile(function, cache=True, _nrt=False)


def subkernel(function: _Function) -> _Function:
    """Compile a function that only kernels call, which spares compiling a wrapper for Python."""
    return _compile(function, no_cpython_wrapper=True, _nrt=True)


def leaf(function: _Function) -> _Function:
    """As `subkernel`, for a function that allocates nothing."""
    return _compile(function, no_cpython_wrapper=True, _nrt=False)


def inline(function: _Function) -> _Function:
    """Paste a very small function into the kernels that call it."""
    return _compile(function, no_cpython_wrapper=True, forceinline=True)


def glue(function: _Function) -> _Function:
    """Leave a function that allocates and calls kernels as Python, yet let kernels call it too."""
    _GLUE.append(function)
    return cast(_Function, register_jitable(inline="always")(function))


def entry_point(function: _Function, *examples: Any) -> _Function:
    """Return a kernel's code for arguments typed exactly like `examples`, which it will not check.

    Looking the types up takes a quarter of a query on a tiny network.
    """
    return cast(_Function, cast(Any, function).compile(tuple(map(numba.typeof, examples))))


def bind(function: Callable[..., Any], fixed: Any, example: Any) -> Callable[..., Any]:
    """Return the `entry_point` of a kernel that has one signature, with leading arguments `fixed`.

    `example` is typed like the other arguments.
    """
    if function not in _ENTRY_POINTS:
        _ENTRY_POINTS[function] = entry_point(function, *fixed, *example)
    return partial(_ENTRY_POINTS[function], *fixed)


def _compile(function: _Function, **options: bool) -> _Function:
    # numba notices edits only to a kernel's own file. Naming the cache entry after the files it
    # calls into keeps an upgrade from running stale machine code.
    function.__qualname__ += f"_{_fingerprint(function.__module__):08x}"
    compiler = numba.njit(
        nogil=True, fastmath=_FAST_MATH, error_model="numpy", no_cfunc_wrapper=True, **options
    )
    return cast(_Function, compiler(function))


@cache
def _fingerprint(module_name: str) -> int:
    """Checksum a module's source and that of every module it imports compiled functions from."""
    module = sys.modules[module_name]
    items, glued = vars(module).values(), set(map(id, _GLUE))
    imported = {item.__module__ for item in items if is_jitted(item) or id(item) in glued}
    checksum = zlib.crc32(Path(module.__file__ or __file__).read_bytes())
    for name in sorted(imported - {module_name}):
        checksum = zlib.crc32(_fingerprint(name).to_bytes(4), checksum)
    return checksum


class _CompilationNotice(event.Listener):  # type: ignore[misc]
    """Logs once when numba starts compiling one of our kernels rather than loading it."""

    announced = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__
        if not self.announced and module.startswith("pgmweave"):
            self.announced = True
            logging.getLogger("pgmweave").info(
                "Compiling for this machine. This happens once, and takes up to half a minute."
            )

    def on_end(self, ended: Any) -> None:
        """Nothing to say."""


event.register("numba:compile", _CompilationNotice())
