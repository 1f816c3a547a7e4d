"""The probability of the evidence: bounds, and an estimate between them."""

import math
from typing import Any, NamedTuple

import numpy as np

from pgmweave import Findings, ImpossibleEvidenceError
from pgmweave_anytime.buckets.beam import have_met
from pgmweave_anytime.budget import Budget
from pgmweave_anytime.problem import reduced
from pgmweave_anytime.queries.posteriors import relevant
from pgmweave_anytime.queries.survey import Survey

# Bounds are moved apart by more than rounding can have cost them.
_ROUNDING = 1e-10


class LogEvidence(NamedTuple):
    """`estimate` is -inf, like `lower`, if no consistent state was found."""

    lower: float
    estimate: float
    upper: float


def log_evidence(findings: Findings, budget: Budget, rng: np.random.Generator) -> LogEvidence:
    network: Any = findings.model
    try:
        survey = Survey(
            reduced(network, findings, relevant(network, findings)), findings, budget, rng
        )
        survey.bracket(0.5)
    except ImpossibleEvidenceError:
        return LogEvidence(-math.inf, -math.inf, -math.inf)
    if not have_met(survey.lower, survey.upper):
        survey.sample(lambda _: np.empty(0))
    margin = _ROUNDING * max(1.0, abs(survey.upper))
    return LogEvidence(survey.lower - margin, survey.log_total(), survey.upper + margin)
