"""Answering a question for one case: choose a plan, run it, and fall back on logarithms."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from pgmweave import Findings
from pgmweave.arrays import Floats, Ints
from pgmweave.jit import bind
from pgmweave_hugin.one_call import plan_and_run
from pgmweave_hugin.plan import NO_RESULTS, Case, Plan, Run
from pgmweave_hugin.planner import Planner
from pgmweave_hugin.propagation import LOGS, PLAIN, SCALED
from pgmweave_hugin.question import MAX_JOINTS, UNOBSERVED, WEIGHTED, Question

NO_STATES = np.empty((0, 1), np.int64)
# With more findings than this, P(e) would seldom stay in range without scaling.
_MOST_UNSCALED_FINDINGS = 600


class Solver:
    """Runs a planner's plans.

    Attributes:
        log_constant: The log of the product of the factors over no variables, which no plan holds.
    """

    def __init__(self, planner: Planner) -> None:
        self.planner, self.network = planner, planner.network
        network = self.network
        constants = [network.table(at)[0] for at, scope in enumerate(network.scopes) if not scope]
        self.log_constant = sum(math.log(value) if value else -math.inf for value in constants)
        self._most_unscaled = _MOST_UNSCALED_FINDINGS if network.is_bayesian else -1
        codes = np.full(len(network.variables), UNOBSERVED)
        self.no_evidence = Case(codes, np.ones(network.state_starts[-1]), self.first_mode(0))

    def first_mode(self, findings: int) -> int:
        """Return the cheapest arithmetic worth trying with this many findings."""
        return SCALED if findings > self._most_unscaled else PLAIN

    def case_of(self, findings: Findings) -> Case:
        codes, weights, _ = self.no_evidence
        codes, mode = codes.copy(), self.first_mode(len(findings.observed))
        for position, code in findings.observed.items():
            codes[position] = code
        if not findings.likelihoods:
            return Case(codes, weights, mode)
        weights = weights.copy()
        for position, likelihood in findings.likelihoods.items():
            codes[position], weights[self.network.state_slices[position]] = WEIGHTED, likelihood
        return Case(codes, weights, SCALED if weights.max() > 1 else mode)

    def cases_of_rows(self, rows: Floats) -> Iterator[Case]:
        codes = np.fmax(rows, UNOBSERVED).astype(np.int64, order="C")
        for row, findings in zip(codes, (codes >= 0).sum(axis=1).tolist(), strict=True):
            yield Case(row, self.no_evidence.weights, self.first_mode(findings))

    def solve(
        self, question: Question, case: Case, results: Floats, best: Ints = NO_STATES
    ) -> float:
        """Fill in `results`, and `best` (variables, 1) if given. Return ln P(e)."""
        log_total = -math.inf
        for plan in self.planner.plans(question, case):
            if not (run := self.run(plan, case, results, question.goal == MAX_JOINTS)):
                return -math.inf
            if len(best):
                run.choose(best)
            log_total = run.log_total + self.log_constant
            del plan, run  # Or their memory would still be held while the next plan takes its own.
        return log_total

    def solve_in_one_call(
        self, question: Question, case: Case, results: Floats, best: Ints = NO_STATES
    ) -> float:
        """As `solve` with a plan made for the case; or NaN if it takes `solve` after all."""
        goal, asked = question
        log_total = self._plan_and_run(goal, np.array(asked, np.int64), *case, results, best)
        return log_total + self.log_constant

    def run(self, plan: Plan | None, case: Case, results: Floats, maximise: bool) -> Run | None:
        """Return None if P(e) = 0."""
        run = plan.run(case, maximise, results) if plan else None
        if run and math.isnan(run.log_total):
            question = run.plan.question
            del plan, run
            untiled = self.planner.plan_for_case(question, case, tiling=False)
            run = untiled.run(case._replace(mode=LOGS), maximise, results) if untiled else None
        return run if run and run.log_total + self.log_constant > -math.inf else None

    @cached_property
    def _plan_and_run(self) -> Callable[..., float]:
        example = 0, self.no_evidence.codes, *self.no_evidence, NO_RESULTS, NO_STATES
        return bind(plan_and_run, self.planner.one_call_settings(), example)
