"""A plan: the flat arrays that answer one question, and running them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pgmweave.arrays import Floats, Ints
from pgmweave_hugin.assembly import Outline
from pgmweave_hugin.merging import Forest
from pgmweave_hugin.propagation import LOGS, SCALED, Program, propagate
from pgmweave_hugin.question import Question
from pgmweave_hugin.traceback import trace

NO_RESULTS = np.empty(0)
NO_UNIFORMS = np.empty((0, 0))


class Case(NamedTuple):
    """Findings as the kernels take them, and the cheapest arithmetic worth trying."""

    codes: Ints
    weights: Floats
    mode: int


@dataclass(slots=True, eq=False)
class Plan:
    """Standing plans never change, so threads may share them. Any other plan runs once.

    Attributes:
        shape: The leading arguments of `trace`.
        memory: For a plan that runs once, the memory of that run, with the inputs in place.
    """

    question: Question
    program: Program
    outline: Outline
    shape: tuple[Forest, int, Ints, Ints, Ints]
    memory: Floats | None

    def run(self, case: Case, maximise: bool, results: Floats) -> "Run":
        """Propagate in ever safer arithmetic, until one is sure to be right."""
        memory = np.empty(self.outline.entries) if self.memory is None else self.memory
        codes, weights, mode = case
        while True:
            log_total = propagate(*self.program, weights, mode, maximise, codes, memory, results)
            # PLAIN gives up before it has touched the inputs, but SCALED does not.
            if not math.isnan(log_total) or (mode == SCALED and self.memory is not None):
                return Run(self, log_total, memory, mode, maximise)
            mode += 1


@dataclass(slots=True)
class Run:
    """A finished propagation. `log_total` is NaN if it takes a new plan, in logarithms."""

    plan: Plan
    log_total: float
    memory: Floats
    mode: int
    maximised: bool

    def choose(self, codes: Ints, uniforms: Floats = NO_UNIFORMS) -> None:
        """Fill `codes` (variables, cases) with states drawn by `uniforms`, or else the best."""
        only_marked = not self.maximised and not len(uniforms)
        trace(*self.plan.shape, self.memory, 1, self.mode == LOGS, only_marked, uniforms, codes)
