"""The engine `hugin`."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pgmweave import Engine, Findings, Network, check_memory, convert, format_bytes
from pgmweave.arrays import Floats, Ints, Name
from pgmweave.findings import Evidence, Likelihoods
from pgmweave.memory import check_axes
from pgmweave_hugin import batch
from pgmweave_hugin.plan import NO_RESULTS
from pgmweave_hugin.planner import Planner
from pgmweave_hugin.question import (
    ALL_MARGINALS,
    END_OF_JOINT,
    EVIDENCE,
    JOINTS,
    MARGINAL_MAP,
    MAX_JOINTS,
    MPE,
    SOME_MARGINALS,
    Question,
)
from pgmweave_hugin.sampling import barren_order, draw
from pgmweave_hugin.shortcuts import SmallPlan
from pgmweave_hugin.solver import NO_STATES, Solver
from pgmweave_hugin.tree import JunctionTree, junction_tree, order_positions
from pgmweave_hugin.triangulation import rule_of
from pgmweave_hugin.whole_table import WholeTable

_COMPILED = ("_solver", "_small_plan", "_whole_table", "_parents_first")


class HuginEngine(Engine[Network]):
    """Exact inference on a junction tree.

    Args:
        heuristic: The rule of triangulation, one of `HEURISTICS`. By default several are tried,
            for a time proportional to the work that a smaller tree would save.
        order: An elimination order of all variables for the tree, in place of a search.
        max_memory: The most that one query may take, in bytes or as text such as "2GiB".
    """

    def __init__(
        self,
        model: Any,
        heuristic: str | None = None,
        order: Iterable[Name] | None = None,
        *,
        max_memory: float | str | None = None,
    ) -> None:
        network: Network = convert(model, "network")
        super().__init__(network, max_memory=max_memory)
        self._heuristic, self._order = heuristic, None if order is None else tuple(order)
        self._rule = rule_of(heuristic)
        if self._order is not None:
            order_positions(network, self._order)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _COMPILED}

    @cached_property
    def tree(self) -> JunctionTree:
        """The whole network's junction tree. Building it allocates no tables."""
        return junction_tree(self.model, self._heuristic, self._order)

    @cached_property
    def _solver(self) -> Solver:
        def whole_order() -> list[int]:
            return order_positions(self.model, self._order or self.tree.order)

        given = self._order is not None
        return Solver(Planner(self.model, self._rule, whole_order, given, self.max_memory))

    @cached_property
    def _small_plan(self) -> SmallPlan | None:
        solver = self._solver
        plan = solver.planner.small_plan if solver.log_constant > -math.inf else None
        return SmallPlan(plan, solver.no_evidence) if plan else None

    @cached_property
    def _whole_table(self) -> WholeTable | None:
        return WholeTable(self.model) if WholeTable.suits(self.model, self.max_memory) else None

    @cached_property
    def _parents_first(self) -> Ints:
        return barren_order(self.model, np.zeros(len(self.model.variables), bool))

    def describe(self) -> dict[str, str]:
        tree = self.tree
        largest = tree.largest_clique
        return {
            "Cliques": f"{len(tree.cliques):,}",
            "Largest clique": f"{len(largest)} variables, {tree.entries(largest):,} entries",
            "Junction tree": f"{tree.total_entries:,} entries, {format_bytes(tree.memory)}",
        }

    def clique_marginals(
        self, evidence: Evidence = None, likelihoods: Likelihoods = None, *, maximise: bool = False
    ) -> tuple[list[Floats], float]:
        """Calibrate `tree`: return a table for each clique, scaled to sum to 1, and ln P(e).

        With `maximise` these are max-marginals, and the log of the MPE's joint probability.
        """
        findings = self._possible_findings(evidence, likelihoods)
        joints = tuple(tuple(map(self.model.index, clique)) for clique in self.tree.cliques)
        shapes = [self.model.cardinalities[list(joint)].tolist() for joint in joints]
        ends = np.cumsum([0, *map(math.prod, shapes)], dtype=object)
        detail = f"its largest clique has {len(self.tree.largest_clique)} variables"
        check_memory(8 * ends[-1], "the calibrated junction tree", self.max_memory, detail)
        check_axes(max(map(len, joints), default=0), "a clique")
        flat = np.zeros(ends[-1])
        asked = [member for joint in joints for member in (*joint, END_OF_JOINT)]
        log_total = self._solve(Question(MAX_JOINTS if maximise else JOINTS, asked), findings, flat)
        parts = zip(ends, ends[1:], shapes, strict=False)
        tables = [flat[start:end].reshape(shape) for start, end, shape in parts]
        return tables, log_total + findings.log_weight

    def compute_marginals(self, findings: Findings, targets: Sequence[int] | None) -> Floats:
        small = None if findings.likelihoods else self._small_plan
        if small and (flat := small.marginals(findings.observed)) is not None:
            return flat
        flat = np.zeros(self.model.state_starts[-1])
        question = ALL_MARGINALS if targets is None else Question(SOME_MARGINALS, targets)
        self._solve(question, findings, flat)
        return flat

    def compute_joint(self, findings: Findings, targets: Sequence[int]) -> Floats:
        if len(targets) == 1:
            return self.compute_marginals(findings, targets)[self.model.state_slices[targets[0]]]
        table = None if findings.likelihoods else self._whole_table
        if table and (found := table.read(findings.observed, targets)):
            return found[0]
        size, states = 1, self.model.state_names
        for target in targets:
            size *= len(states[target])
        self._solve(Question(JOINTS, [*targets, END_OF_JOINT]), findings, flat := np.zeros(size))
        return flat

    def compute_map(self, findings: Findings, targets: Sequence[int]) -> Sequence[int]:
        if len(targets) + len(findings.observed) == len(self.model.variables):
            small = None if findings.likelihoods else self._small_plan
            codes = small.most_probable(findings.observed) if small else None
            codes = codes or self._best_states(MPE, findings)
            return [codes[target] for target in targets]
        table = None if findings.likelihoods else self._whole_table
        # Sorted, so that a tie does not depend on the order of asking.
        if table and (found := table.read(findings.observed, sorted(targets))):
            codes = found[1].tolist()
        elif len(targets) == 1:
            return [int(self.compute_joint(findings, targets).argmax())]
        else:
            codes = self._best_states(Question(MARGINAL_MAP, targets), findings)
        return [codes[target] for target in targets]

    def compute_log_evidence(self, findings: Findings) -> float:
        return self._solve(EVIDENCE, findings, NO_RESULTS)

    def compute_sample(self, findings: Findings, n: int, rng: np.random.Generator) -> Ints:
        if self.model.is_bayesian and not (findings.observed or findings.likelihoods):
            return draw(self.model, None, self._parents_first, n, rng)
        solver, case = self._solver, self._solver.case_of(findings)
        plan = solver.planner.plan_for_case(EVIDENCE, case)
        if not (run := solver.run(plan, case, NO_RESULTS, maximise=False)):
            raise findings.impossible()
        forward = barren_order(self.model, solver.planner.relevant(EVIDENCE, case.codes))
        return draw(self.model, run, forward, n, rng)

    def compute_batch_log_evidence(self, cases: Floats) -> Floats:
        return batch.marginals(self._solver, cases, ())[1]

    def compute_batch_marginals(
        self, cases: Floats, targets: Sequence[int]
    ) -> tuple[Floats, Floats]:
        return batch.marginals(self._solver, cases, targets)

    def compute_batch_map(self, cases: Floats) -> tuple[Floats, Floats]:
        return batch.most_probable(self._solver, cases)

    def _best_states(self, question: Question, findings: Findings) -> list[int]:
        best = np.empty((len(self.model.variables), 1), np.int64)
        self._solve(question, findings, NO_RESULTS, best)
        return best.ravel().tolist()

    def _solve(
        self, question: Question, findings: Findings, results: Floats, best: Ints = NO_STATES
    ) -> float:
        """Return ln P(e), which is finite."""
        solver, log_total = self._solver, math.nan
        case = solver.case_of(findings)
        # Only these have no standing plan on a small network; others spare its compilation.
        if question.goal >= JOINTS and question.asked and solver.planner.is_small:
            log_total = solver.solve_in_one_call(question, case, results, best)
        if math.isnan(log_total):
            log_total = solver.solve(question, case, results, best)
        if log_total == -math.inf:
            raise findings.impossible()
        return log_total
