"""The engine `hugin`."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np

from pgmweave import (
    Engine,
    Findings,
    Network,
    TooLargeError,
    UnknownNameError,
    convert,
    format_bytes,
)
from pgmweave.jit import interpreted_at_first
from pgmweave.toolkit import Evidence, Floats, Ints, Likelihoods, Name, check_jobs
from pgmweave_hugin.order.junction_tree import JunctionTree, junction_tree, order_positions
from pgmweave_hugin.order.triangulation import rule_of
from pgmweave_hugin.program.limits import Limits, time_limit
from pgmweave_hugin.queries import evidence as log_evidence
from pgmweave_hugin.queries import joints, marginals, most_probable, sampling
from pgmweave_hugin.queries.plan import Plan
from pgmweave_hugin.queries.tables import Tables
from pgmweave_hugin.reduce.question import ALL_MARGINALS
from pgmweave_hugin.run.planner import STRATEGIES, Planner
from pgmweave_hugin.run.solver import Solver

_COMPILED = ("_solver", "_open_solver", "_parents_first", "_tables")


class HuginEngine(Engine[Network]):
    """Exact inference on a junction tree.

    Args:
        heuristic: The rule of triangulation, one of `HEURISTICS`. By default several are tried,
            for a time proportional to the work that a smaller tree would save.
        order: An elimination order of all variables for the tree, in place of a search.
        max_memory: The most that one query may take, in bytes or as text such as "2GiB".
        max_seconds: Refuse a query that is estimated to take longer; None for no limit.
        n_jobs: The threads of one long query, or -1 for every core. It changes no answer.
        strategy: One of `STRATEGIES`. It changes the speed, and no answer.
    """

    # Engines pickled by earlier releases lack these.
    _strategy, max_seconds, n_jobs = "auto", 60.0, -1

    def __init__(
        self,
        model: Any,
        heuristic: str | None = None,
        order: Iterable[Name] | None = None,
        *,
        max_memory: float | str | None = None,
        max_seconds: float | None = 60,
        n_jobs: int | None = -1,
        strategy: str = "auto",
    ) -> None:
        network: Network = convert(model, "network")
        super().__init__(network, max_memory=max_memory)
        check_jobs(n_jobs)
        self.max_seconds, self.n_jobs = time_limit(max_seconds), int(n_jobs or 1)
        self._heuristic, self._order = heuristic, None if order is None else tuple(order)
        if strategy not in STRATEGIES:
            raise UnknownNameError.among("strategy", strategy, STRATEGIES)
        self._rule, self._strategy = rule_of(heuristic), strategy
        if self._order is not None:
            order_positions(network, self._order)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _COMPILED}

    @cached_property
    def tree(self) -> JunctionTree:
        """The whole network's junction tree. Building it allocates no tables."""
        return junction_tree(self.model, self._heuristic, self._order)

    @interpreted_at_first
    def plan(self, evidence: Evidence = None, variables: Iterable[Name] | None = None) -> Plan:
        """Return a plan over every table. `evidence` holds in all its cases, and shrinks it.

        With `variables` it is a plan for a pass or two, searched as briefly as a query's. It leaves
        out whatever is no ancestor of them or of the evidence, and cases may not observe that.
        """
        asked = None if variables is None else self.positions(variables)
        return Plan(self._open_solver, Findings(self.model, evidence), asked)

    def describe(self) -> dict[str, str]:
        tree = self.tree
        largest = tree.largest_clique
        return {
            "Cliques": f"{len(tree.cliques):,}",
            "Largest clique": f"{len(largest)} variables, {tree.entries(largest):,} entries",
            "Junction tree": f"{tree.total_entries:,} entries, {format_bytes(tree.memory)}",
            **self._cost_of_marginals(),
        }

    @interpreted_at_first
    def _cost_of_marginals(self) -> dict[str, str]:
        try:
            plans = self._solver.planner.plans(ALL_MARGINALS, self._solver.no_evidence)
            costs = [(plan.work, plan.needed, plan.slices) for plan in plans if plan]
        except TooLargeError as error:
            return {"All marginals": f"refused, since {error}"}
        work, needed, slices = zip((0, 0, 1), *costs, strict=True)
        return {
            "Work": f"{sum(work):,.0f} multiplications forward, for all marginals",
            "Peak memory": format_bytes(max(needed)),
            "Slices": f"{max(slices):,}",
        }

    @interpreted_at_first
    def clique_marginals(
        self, evidence: Evidence = None, likelihoods: Likelihoods = None, *, maximise: bool = False
    ) -> tuple[list[Floats], float]:
        """Calibrate `tree`: return a table for each clique, scaled to sum to 1, and ln P(e).

        With `maximise` these are max-marginals, and the log of the MPE's joint probability.
        """
        findings = self._possible_findings(evidence, likelihoods)
        tables, log_total = joints.of_cliques(self._solver, findings, self.tree, maximise)
        return tables, log_total + findings.log_weight

    @interpreted_at_first
    def compute_marginals(self, findings: Findings, targets: Sequence[int] | None) -> Floats:
        return marginals.of_case(self._solver, findings, targets)

    @interpreted_at_first
    def compute_joint(self, findings: Findings, targets: Sequence[int]) -> Floats:
        return joints.of_case(self._solver, findings, targets)

    @interpreted_at_first
    def compute_map(self, findings: Findings, targets: Sequence[int]) -> Sequence[int]:
        return most_probable.of_case(self._solver, findings, targets)

    @interpreted_at_first
    def compute_log_evidence(self, findings: Findings) -> float:
        return log_evidence.of_case(self._solver, findings)

    def compute_sample(self, findings: Findings, n: int, rng: np.random.Generator) -> Ints:
        return self._draws(findings, n, rng, rng.bit_generator.state)

    def compute_batch_log_evidence(self, cases: Floats) -> Floats:
        return self._tables.marginals(cases, ())[1]

    def compute_batch_marginals(
        self, cases: Floats, targets: Sequence[int]
    ) -> tuple[Floats, Floats]:
        return self._tables.marginals(cases, targets)

    def compute_batch_map(self, cases: Floats) -> tuple[Floats, Floats]:
        return self._tables.most_probable(cases)

    def compute_batch_draws(self, cases: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        return self._tables.draws(cases, rng, partial(super().compute_batch_draws, rng=rng))

    @interpreted_at_first
    def _draws(self, findings: Findings, n: int, rng: np.random.Generator, state: Any) -> Ints:
        # A second attempt must draw the same numbers.
        rng.bit_generator.state = state
        if self.model.is_bayesian and not (findings.observed or findings.likelihoods):
            return sampling.draw(self.model, None, self._parents_first, n, rng)
        return sampling.of_case(self._solver, findings, n, rng)

    @cached_property
    def _parents_first(self) -> Ints:
        return sampling.barren_order(self.model, np.zeros(len(self.model.variables), bool))

    @cached_property
    def _solver(self) -> Solver:
        return self._new_solver(for_any_numbers=False)

    @cached_property
    @interpreted_at_first
    def _tables(self) -> Tables:
        return Tables(self._solver, self._strategy == "auto", self.max_memory)

    @cached_property
    def _open_solver(self) -> Solver:
        return self._new_solver(for_any_numbers=True)

    def _new_solver(self, for_any_numbers: bool) -> Solver:
        def whole_order() -> list[int]:
            return order_positions(self.model, self._order or self.tree.order)

        order = self._rule, whole_order, self._order is not None
        limits = Limits(self.model.variables, self.max_memory, self.max_seconds, self.n_jobs)
        return Solver(Planner(self.model, *order, limits, self._strategy, for_any_numbers))


def warm_up() -> None:
    """Compile the kernels that no small query uses."""
    coin, rows = HuginEngine(Network({0: (0, 1)}, cpts={0: (0.5, 0.5)})), np.full((64, 1), np.nan)
    coin.plan().backward(rows)
    coin.compute_batch_map(rows)
    coin.compute_batch_draws(rows, np.random.default_rng(0))
    coin.compute_batch_marginals(rows, [0])
    # Six variables that all meet are wide enough to anneal, slice, checkpoint and share.
    pairs = [(pair, np.ones((16, 16))) for pair in combinations(range(6), 2)]
    engine = HuginEngine(Network(dict.fromkeys(range(6), range(16)), factors=pairs), max_memory=8e6)
    engine.marginals()
    engine.map()
