"""Sharing out a table's rows between the elimination of their gaps and the plans."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from pgmweave.jit import awaits_compiling, interpreted_at_first
from pgmweave.toolkit import Floats
from pgmweave_hugin.queries import marginals, most_probable
from pgmweave_hugin.queries.gaps import GapElimination
from pgmweave_hugin.reduce.question import EVIDENCE
from pgmweave_hugin.run.costs import LANE_GAIN, LANES, cost_of, planning_cost
from pgmweave_hugin.run.propagation import propagate
from pgmweave_hugin.run.solver import Solver

#: From cases to a row of answers and a log for each.
Answerer = Callable[[Floats], tuple[Floats, Floats]]

# A lookup takes as long as so many multiplications in lanes.
_WORK_PER_LOOKUP = 6
# A budget under so many lookups for each member of a table would be gone at the first few gaps.
_LOOKUPS_PER_MEMBER, _MOST_LOOKUPS = 30, 500_000
# With a larger share of gaps, plans gain more by leaving out what nothing observed depends on.
_MOST_GAPS = 0.4
# Each call copies the network's entries, and counts beside them.
_BYTES_PER_ENTRY, _MOST_BYTES = 24, 64 << 20
_MOST_INTERPRETED_CELLS = 3000


class Tables:
    """A solver's answers for tables. Unless `by_gaps`, every row is left to its plans."""

    def __init__(self, solver: Solver, by_gaps: bool, max_memory: float | None) -> None:
        self._solver, network = solver, solver.network
        self._most = min(2 * planning_cost(len(network.scopes)), _MOST_LOOKUPS)
        needed = _BYTES_PER_ENTRY * (len(network.values) + self._most)
        fits = needed <= min(max_memory or _MOST_BYTES, _MOST_BYTES)
        self._by_gaps = by_gaps and fits and network.is_bayesian and bool(network.variables)

    def marginals(self, cases: Floats, targets: Sequence[int]) -> tuple[Floats, Floats]:
        return self._answer(
            cases,
            lambda rows: self._gaps.marginals(rows, targets, self._budget),
            lambda rows: marginals.of_table(self._solver, rows, targets),
        )

    def most_probable(self, cases: Floats) -> tuple[Floats, Floats]:
        return self._answer(
            cases,
            lambda rows: self._gaps.completed(rows, self._budget),
            lambda rows: most_probable.of_table(self._solver, rows),
            lambda rows: most_probable.of_table(self._solver, rows, among=len(cases)),
        )

    def draws(
        self, cases: Floats, rng: np.random.Generator, by_plans: Answerer
    ) -> tuple[Floats, Floats]:
        """Lanes do not draw, so any row is worth a try."""
        if not self._may_try(cases):
            return by_plans(cases)
        return _with_the_rest(cases, *self._gaps.completed(cases, self._most, rng), by_plans)

    def _answer(
        self, cases: Floats, by_gaps: Answerer, by_plans: Answerer, rest: Answerer | None = None
    ) -> tuple[Floats, Floats]:
        if self._by_gaps and (answered := _before_compiling(cases, by_plans)):
            return answered
        if not (self._may_try(cases) and self._budget):
            return by_plans(cases)
        tried = np.flatnonzero(np.isnan(cases).mean(axis=1) <= _MOST_GAPS)
        if not len(tried):
            return by_plans(cases)
        found, its_logs = by_gaps(cases[tried])
        answers, logs = np.empty((len(cases), found.shape[1])), np.full(len(cases), np.nan)
        answers[tried], logs[tried] = found, its_logs
        return _with_the_rest(cases, answers, logs, rest or by_plans)

    def _may_try(self, cases: Floats) -> bool:
        """Rows too few for lanes are answered as single queries are."""
        return self._by_gaps and len(cases) * LANE_GAIN >= LANES

    @cached_property
    def _budget(self) -> float:
        """The lookups that cost as much as a row does otherwise, or 0 if they are too few."""
        plan = self._solver.planner.batch_plan(EVIDENCE, LANES)
        budget = min(cost_of(plan) / _WORK_PER_LOOKUP, self._most) if plan else self._most
        return budget * (budget > _LOOKUPS_PER_MEMBER * len(self._solver.network.scope_members))

    @cached_property
    def _gaps(self) -> GapElimination:
        return GapElimination(self._solver.network)


@interpreted_at_first
def _before_compiling(cases: Floats, by_plans: Answerer) -> tuple[Floats, Floats] | None:
    """Answer a small table as single queries, which unlike lanes and gaps can be interpreted."""
    if not 0 < cases.size <= _MOST_INTERPRETED_CELLS or not awaits_compiling(propagate):
        return None
    answers, logs = zip(*(by_plans(row[None]) for row in cases), strict=True)
    return np.concatenate(answers), np.concatenate(logs)


def _with_the_rest(
    cases: Floats, answers: Floats, logs: Floats, by_plans: Answerer
) -> tuple[Floats, Floats]:
    if len(left := np.flatnonzero(np.isnan(logs))):
        answers[left], logs[left] = by_plans(cases[left])
    return answers, logs
