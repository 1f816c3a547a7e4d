"""Turning a circuit's posteriors into probabilities that held-out rows bear out.

A class that trails the best by `gap` nats is made to trail by `slope · knee · ln(1 + gap / knee)`,
which keeps the order of the classes. Slope and knee depend on how much of the row is missing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from pgmweave.toolkit import Floats, Ints
from pgmweave_learn.data.encoding import Codes

# The shares of cells that are hidden in held-out rows, besides those that they lack already.
_HIDDEN = (0.3, 0.6, 0.85)
# A posterior is too small to hold beyond this.
_WIDEST_GAP = 700.0
# Log slope and log knee that leave a posterior almost as it is, and how hard they pull, in rows.
_NEUTRAL, _PULL = np.array([0.0, 4.0]), np.array([1.0, 0.3])
_UNCHANGED = np.array([0.0, 9.0])
_MOST_ROWS = 1500


@dataclass(frozen=True)
class Evidence:
    """For each level of hiding: rows' log posteriors, their classes, and their missing shares."""

    levels: list[tuple[Floats, Ints, Floats]]

    @classmethod
    def of(cls, scores: Sequence[Floats], versions: Sequence[Codes], labels: Ints) -> "Evidence":
        """Take the log posteriors of each version of some rows, as `with_gaps` makes them."""
        pairs = zip(scores, map(missing_shares, versions), strict=True)
        return cls([(its, labels, missing) for its, missing in pairs])

    def summary(self) -> str:
        scores, labels, _ = self.levels[0]
        right, sure = (scores.argmax(axis=1) == labels).mean(), softmax(scores, axis=1).max(axis=1)
        return f"right on {right:.1%} of {len(labels):,} held-out rows, and {sure.mean():.1%} sure"

    def then(self, later: "Evidence") -> "Evidence":
        """Add later rows, and forget the oldest."""
        # Sparse rows have only the first level.
        levels = [
            tuple(
                np.concatenate(parts)[-_MOST_ROWS:]
                for parts in zip(*filter(None, its), strict=True)
            )
            for its in zip_longest(self.levels, later.levels)
        ]
        return Evidence(levels)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Calibration:
    """Log slope and log knee, shaped (2, levels), at rising shares of missing cells."""

    shares: Floats
    settings: Floats

    @classmethod
    def of(cls, evidence: Evidence) -> "Calibration":
        # A row with nothing in it gets the classes' frequencies, which need no correction.
        shares = [*(missing.mean() for *_, missing in evidence.levels), 1.0]
        settings = [*(_fit(scores, labels) for scores, labels, _ in evidence.levels), _UNCHANGED]
        return cls(np.maximum.accumulate(shares), np.transpose(settings))

    def apply(self, scores: Floats, missing: Floats) -> Floats:
        """Return probabilities from log posteriors, shaped (rows, classes)."""
        slope, knee = (
            np.exp(np.interp(missing, self.shares, its))[:, None] for its in self.settings
        )
        return np.asarray(softmax(-slope * knee * np.log1p(_gaps(scores) / knee), axis=1))


def with_gaps(codes: Codes, rng: np.random.Generator) -> list[Codes]:
    """Return the rows as they are, and then with more and more of their cells hidden."""
    # Hiding the zeros of sparse rows would make them dense.
    shares = () if sparse.issparse(codes) else _HIDDEN
    return [codes, *(np.where(rng.random(codes.shape) < it, np.nan, codes) for it in shares)]


def missing_shares(codes: Codes) -> Floats:
    if not sparse.issparse(codes):
        return np.asarray(np.isnan(codes).mean(axis=1))
    gaps = sparse.csr_array((np.isnan(codes.data) * 1.0, codes.indices, codes.indptr), codes.shape)
    return np.asarray(gaps.sum(axis=1) / codes.shape[1])


def _gaps(scores: Floats) -> Floats:
    return np.asarray(np.minimum(scores.max(axis=1, keepdims=True) - scores, _WIDEST_GAP))


def _fit(scores: Floats, labels: Ints) -> Floats:
    """Minimise log-loss. As in Platt's method, a fraction of a row is taken to be mislabelled."""
    gaps, doubt = _gaps(scores), 0.5 / (len(labels) + 2)
    targets = np.full(gaps.shape, doubt / gaps.shape[1])
    targets[np.arange(len(labels)), labels] += 1 - doubt

    def loss(settings: Floats) -> tuple[float, Floats]:
        slope, knee = np.exp(settings)
        trails = slope * knee * np.log1p(gaps / knee)
        logs, away = log_softmax(-trails, axis=1), settings - _NEUTRAL
        errors = targets - np.exp(logs)
        rises = [
            (errors * its).sum() for its in (trails, trails - slope * gaps / (1 + gaps / knee))
        ]
        return _PULL @ away**2 / 2 - (targets * logs).sum(), rises + _PULL * away

    return np.asarray(minimize(loss, [-1.0, 3.0], jac=True, bounds=[(-9, 5), (-3, 9)]).x)
