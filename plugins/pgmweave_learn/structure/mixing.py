"""Weighing fitted models by how well their mixture scores validation rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pgmweave import CircuitBuilder
from pgmweave.toolkit import Floats, Ints

MOST_PARAMETERS = 2_000_000
# A model must gain the tolerance again for each so many parameters.
_SIZE_PER_TOLERANCE = 200_000
_PICKS = 24


class Member(NamedTuple):
    """A fitted model: its log-likelihood of each validation row, and how to write it down."""

    scores: Floats
    size: int
    add_to: Callable[[CircuitBuilder], int]


def mixture_weights(scores: Floats, sizes: Ints, tolerance: float) -> Floats:
    """Pick models greedily, with repeats, and keep the picks up to the last that gained.

    `scores` are log-likelihoods, shaped (models, rows).
    """
    picks, total = np.zeros(len(scores)), np.full(scores.shape[1], -np.inf)
    best, best_score = picks, -np.inf
    for count in range(1, _PICKS + 1):
        means = np.logaddexp(total, scores).mean(axis=1) - np.log(count)
        totals = sizes * (picks == 0) + sizes @ (picks > 0)
        means -= tolerance * totals / _SIZE_PER_TOLERANCE
        if count > 1:
            means[(picks == 0) & (totals > MOST_PARAMETERS)] = -np.inf
        chosen = means.argmax()
        picks[chosen] += 1
        total = np.logaddexp(total, scores[chosen])
        if means[chosen] > best_score + tolerance:
            best, best_score = picks / count, means[chosen]
    return best
