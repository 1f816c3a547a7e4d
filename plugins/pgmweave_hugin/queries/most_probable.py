"""MPE and marginal MAP: forward with maxima, and then a walk back from the root."""

import math
from collections.abc import Sequence

import numpy as np

from pgmweave import Findings
from pgmweave.toolkit import Floats
from pgmweave_hugin.queries import joints
from pgmweave_hugin.reduce.question import (
    EVIDENCE,
    MARGINAL_MAP,
    MPE,
    Question,
)
from pgmweave_hugin.run.query_plan import NO_RESULTS
from pgmweave_hugin.run.solver import Solver


def of_case(solver: Solver, findings: Findings, targets: Sequence[int]) -> list[int]:
    """Return each target's state, with the other variables summed out."""
    count = len(solver.network.variables)
    is_mpe = len(targets) + len(findings.observed) == count
    if len(targets) == 1 and not is_mpe:
        return [int(joints.of_case(solver, findings, targets).argmax())]
    best = np.empty((count, 1), np.int64)
    solver.answer(MPE if is_mpe else Question(MARGINAL_MAP, targets, 1), findings, NO_RESULTS, best)
    codes = best.ravel().tolist()
    return [codes[target] for target in targets]


def of_table(solver: Solver, cases: Floats, among: int = 0) -> tuple[Floats, Floats]:
    """Return the cases completed by MPE, and the log of each completion's weight.

    They get the plan, and so break ties in the way, of the block of rows that they are `among`.
    """
    best, logs = np.empty(cases.T.shape), np.full(len(cases), math.nan)
    # No samples, or the choice between tied completions would depend on the neighbouring rows.
    if plan := solver.planner.batch_plan(EVIDENCE, among or len(cases)):
        from pgmweave_hugin.run.lanewise import complete_lanes

        complete_lanes(plan.program, *solver.in_lanes(plan, cases), plan.shape, best, logs)
        logs += solver.log_constant
    if len(left := np.flatnonzero(np.isnan(logs))):
        states = np.zeros((len(left), cases.shape[1], 1), np.int64)
        logs[left] = solver.solve_rows(MPE, cases[left], np.empty((len(left), 0)), states)
        best[:, left] = states[:, :, 0].T
    return best.T, logs
