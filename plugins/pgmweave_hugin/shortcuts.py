"""Hard evidence on a small network, answered with the fewest calls, which are most of its cost.

A shortcut returns None for what it cannot answer at the first try, impossible evidence included.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from pgmweave.arrays import Floats
from pgmweave.jit import bind
from pgmweave_hugin.plan import NO_RESULTS, NO_UNIFORMS, Case, Plan
from pgmweave_hugin.propagation import propagate
from pgmweave_hugin.traceback import trace

_IMPOSSIBLE = -math.inf


class SmallPlan:
    """A standing plan for all marginals, bound to its kernels."""

    def __init__(self, plan: Plan, no_evidence: Case) -> None:
        self._plan, self._entries = plan, plan.outline.entries
        self._unobserved, weights, mode = no_evidence
        self._states, example = len(weights), (False, self._unobserved, NO_RESULTS, NO_RESULTS)
        self._propagate = bind(propagate, (*plan.program, weights, mode), example)

    def marginals(self, observed: dict[int, int]) -> Floats | None:
        codes, flat = self._unobserved.copy(), np.zeros(self._states)
        for position, code in observed.items():
            codes[position] = code
        log_total = self._propagate(False, codes, np.empty(self._entries), flat)
        return flat if log_total > _IMPOSSIBLE else None

    def most_probable(self, observed: dict[int, int]) -> list[int] | None:
        """Return the state of every variable."""
        codes, memory = self._unobserved.copy(), np.empty(self._entries)
        for position, code in observed.items():
            codes[position] = code
        if not self._propagate(True, codes, memory, NO_RESULTS) > _IMPOSSIBLE:
            return None
        self._trace(memory, 1, False, False, NO_UNIFORMS, codes[:, None])
        states: list[int] = codes.tolist()
        return states

    @cached_property
    def _trace(self) -> Callable[..., None]:
        example = NO_RESULTS, 1, False, False, NO_UNIFORMS, np.empty((1, 1), np.int64)
        return bind(trace, self._plan.shape, example)
