"""The probability of the evidence: the forward pass alone."""

from pgmweave import Findings
from pgmweave_hugin.reduce.question import EVIDENCE
from pgmweave_hugin.run.query_plan import NO_RESULTS
from pgmweave_hugin.run.solver import Solver


def of_case(solver: Solver, findings: Findings) -> float:
    return solver.answer(EVIDENCE, findings, NO_RESULTS)
