"""Running kernels as the Python that they are, for as long as that is sooner than compiling them.

A small query is interpreted in a fraction of a second, and compiled in about ten. So a process may
spend a few seconds in all on interpreting. A job that passes them is begun again, compiled.
"""

import sys
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

_Function = TypeVar("_Function", bound=Callable[..., Any])

# A loop over a longer array could run far past the deadline before anything checked it.
_MOST_ENTRIES = 200_000
# A third of the time that loading numba and stored kernels takes.
_SECONDS_BEFORE_LOADING = 0.2


@dataclass
class _Budget:
    seconds: float = 3.0
    is_one_job: bool = False


class _TooSlow(BaseException):
    """Unwinds a job, past any handler of errors."""


_BUDGET = _Budget()
_IS_ALLOWED = ContextVar("is_allowed", default=False)
_DEADLINE: ContextVar[float | None] = ContextVar("deadline", default=None)


def interpreted_at_first(job: _Function) -> _Function:
    """Let a function's kernels be interpreted. It must be safe to abandon and to call again."""

    @wraps(job)
    def attempt(*arguments: Any, **options: Any) -> Any:
        if _BUDGET.seconds <= 0 or _IS_ALLOWED.get():
            return job(*arguments, **options)
        token = _IS_ALLOWED.set(True)
        try:
            return job(*arguments, **options)
        except _TooSlow:
            stop_interpreting()
        finally:
            _IS_ALLOWED.reset(token)
        return job(*arguments, **options)

    return cast(_Function, attempt)


def stop_interpreting() -> None:
    """Compile whatever this process needs from now on, as before timing anything."""
    _BUDGET.seconds = 0.0


def expect_one_job() -> None:
    """Let even stored kernels be interpreted briefly, since no later call would repay loading."""
    _BUDGET.is_one_job = True


def is_sooner(is_stored: bool) -> bool:
    """Say whether to interpret a kernel that is not loaded."""
    if not _IS_ALLOWED.get():
        return False
    if is_stored and _BUDGET.is_one_job and "numba" not in sys.modules:
        _BUDGET.seconds = min(_BUDGET.seconds, _SECONDS_BEFORE_LOADING)
        return True
    return not is_stored


def run(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    if _DEADLINE.get() is not None:
        return function(*arguments)
    if _longest(arguments) > _MOST_ENTRIES:
        raise _TooSlow
    start = time.perf_counter()
    token = _DEADLINE.set(start + _BUDGET.seconds)
    try:
        # Compiled code wraps round, and gives infinities, without a word.
        with np.errstate(all="ignore"):
            return function(*arguments)
    finally:
        _DEADLINE.reset(token)
        _BUDGET.seconds -= time.perf_counter() - start


def check_deadline() -> None:
    if (deadline := _DEADLINE.get()) is not None and time.perf_counter() > deadline:
        raise _TooSlow


def _longest(value: Any) -> int:
    if isinstance(value, tuple):
        return max(map(_longest, value), default=0)
    return int(value.size) if isinstance(value, np.ndarray) else 0


class _Record(np.void):  # type: ignore[misc]
    """An element whose fields are its only attributes, as they are in compiled code."""

    __getattribute__: Any = np.void.__getitem__
    __setattr__: Any = np.void.__setitem__


def record(**fields: Any) -> np.dtype[Any]:
    """Return a structured type whose fields kernels can read as attributes."""
    return np.dtype((_Record, np.dtype(list(fields.items()), align=True)))
