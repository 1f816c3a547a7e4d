"""Filtering one step at a time, in constant memory."""

import math
from typing import Any

import numpy as np
import pandas as pd

from pgmweave import DynamicNetwork, Findings, ImpossibleEvidenceError, Marginals
from pgmweave.toolkit import Evidence, Likelihoods, Name, check_keyed
from pgmweave_dynamic.planning.plans import Plans
from pgmweave_dynamic.planning.program import Question
from pgmweave_dynamic.running.kernels import Results
from pgmweave_dynamic.running.passes import Machine


class Stream:
    """One sequence as it unfolds, from `Tracker.stream`. Use it from one thread at a time.

    It can be pickled or deep-copied, to go on later or to look ahead.

    Attributes:
        steps: How many steps it has taken.
        log_evidence: ln P of all the evidence so far.
    """

    def __init__(self, model: DynamicNetwork, plans: Plans, targets: tuple[int, ...]) -> None:
        self.model, self.steps, self.log_evidence = model, 0, 0.0
        question = Question("filter", frozenset(), frozenset(model.positions.values()), targets)
        self._tables, parts = plans.of(question)
        numbers = self._tables.numbers(model)
        self._machines = [Machine(part, numbers) for part in parts]
        self._beliefs = [np.zeros(part.belief) for part in parts]
        ends = model.cardinalities[list(targets)].cumsum().tolist()
        self._columns = dict(
            zip(model.first.names(targets), map(slice, [0, *ends], ends), strict=False)
        )
        self._width = max(ends, default=0)

    def update(self, evidence: Evidence = None, likelihoods: Likelihoods = None) -> Marginals:
        """Take the next step's evidence, and return that step's posteriors given all so far.

        None and NaN are unobserved, so a row of a frame will do.

        Raises:
            ImpossibleEvidenceError: Naming the step. The stream stays as it was.
        """
        check_keyed(cells := {} if evidence is None else evidence, "evidence")
        seen = {name: cell for name, cell in cells.items() if not self._is_empty(name, cell)}
        findings = Findings(self.model, seen, likelihoods)
        machines, log = self._weighted(findings)
        table = findings.row()[:, None], np.array([self.steps == 0])
        results, beliefs = Results(np.ones(self._width), self._width, np.empty(0)), []
        for machine, belief in zip(machines, self._beliefs, strict=True):
            block, logs = machine.forward(*table, range(1), belief)
            if len(machine.part.program.readings):
                machine.backward(block, np.zeros(len(belief)), results)
            beliefs.append(block.last())
            log += float(logs[0])
        if log == -math.inf:
            raise ImpossibleEvidenceError(f"at step {self.steps}, {findings.impossible()}")
        self._beliefs, self.steps = beliefs, self.steps + 1
        self.log_evidence += log
        posteriors = Marginals({name: results.sums[part] for name, part in self._columns.items()})
        posteriors.findings = findings
        return posteriors

    def _is_empty(self, variable: Name, cell: Any) -> bool:
        return pd.isna(cell) is True and not any(it is cell for it in self.model.states(variable))

    def _weighted(self, findings: Findings) -> tuple[list[Machine], float]:
        """Return machines that hold the likelihoods, and the log of what was scaled away."""
        if not findings.likelihoods:
            return self._machines, findings.log_weight
        weights, log = np.ones(self.model.state_starts[-1]), findings.log_weight
        for position, its in findings.likelihoods.items():
            weights[self.model.state_slices[position]] = its / (its.max() or 1)
            log += math.log(its.max()) if its.any() else -math.inf
        numbers = self._tables.numbers(self.model, weights)
        return [Machine(machine.part, numbers) for machine in self._machines], log
