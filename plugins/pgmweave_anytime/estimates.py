"""Pooling independent weighted runs into one estimate, with its error."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from pgmweave import Estimate
from pgmweave.toolkit import Floats

# Errors are correlated between variables, so each one is given much more than 95%.
_CONFIDENCE = 0.9995
# Something that n independent draws all missed has a chance under this over n.
_UNSEEN = 5.0
# One run's draws are related, so it is never trusted for more than this many.
_MOST_DRAWS = 1000
_FEWEST_EFFECTIVE_RUNS, _FEWEST_RUNS = 4, 10


class Run(NamedTuple):
    """An unbiased estimate of the total weight, as a log, with the posterior that goes with it.

    Attributes:
        marginals: Of the problem's variables, side by side.
        draws: Equally weighted states, by variable and draw.
    """

    log_weight: float
    marginals: Floats
    draws: Any


#: A run that met no consistent state.
FAILED = Run(-math.inf, np.empty(0), np.empty((0, 0)))


class Pool:
    """Running sums over runs. Weights are kept relative to the largest so far."""

    def __init__(self, forerunner: "Pool | None" = None) -> None:
        self._forerunner = forerunner
        self.runs = self.successes = self._draws = 0
        self._top, self._weight, self._squared_weight = -math.inf, 0.0, 0.0

    def successor(self) -> "Pool":
        """Return an empty pool for better runs. This one stands in until it has a few."""
        best = self.best()
        best._forerunner = None
        return Pool(best)

    def best(self) -> "Pool":
        older = self._forerunner
        return older if older and self.successes < min(_FEWEST_RUNS, older.successes) else self

    def add(self, log_weight: float, values: Floats, draws: int = 1) -> None:
        """Count a run, whose `values` rest on so many `draws`."""
        self.runs += 1
        if log_weight == -math.inf:
            return
        if not self.successes:
            self._weighted, self._plain = np.zeros(len(values)), np.zeros(len(values))
            self._moments = np.zeros((2, len(values)))
            self._least, self._most = values.copy(), values.copy()
        if log_weight > self._top:
            scale, self._top = math.exp(self._top - log_weight), log_weight
            self._weight *= scale
            self._weighted *= scale
            self._squared_weight *= scale**2
            self._moments *= scale**2
        weight = math.exp(log_weight - self._top)
        weighted = weight * values
        self.successes += 1
        self._draws += min(draws, _MOST_DRAWS)
        self._weight += weight
        self._squared_weight += weight**2
        self._weighted += weighted
        self._moments[0] += weight * weighted
        self._moments[1] += weighted * weighted
        self._plain += values
        np.minimum(self._least, values, out=self._least)
        np.maximum(self._most, values, out=self._most)

    @property
    def effective_runs(self) -> float:
        return self._weight**2 / self._squared_weight if self.successes else 0.0

    @property
    def log_total(self) -> float:
        return self._top + math.log(self._weight / self.runs) if self.successes else -math.inf

    @property
    def log_total_error(self) -> float:
        if self.effective_runs < _FEWEST_EFFECTIVE_RUNS:
            return math.inf
        return self._multiple() * math.sqrt(self._weight_variance())

    @property
    def noise(self) -> float:
        """A typical standard error, leaning towards the largest. It serves to compare pools."""
        if self.effective_runs < _FEWEST_EFFECTIVE_RUNS:
            return math.inf
        variances = self._variances(self._weighted / self._weight)
        typical = (
            np.mean(variances**2) ** 0.25 if len(variances) else self._weight_variance() ** 0.5
        )
        return float(typical) * self._multiple()

    def estimate(self) -> Estimate:
        """Return the weighted mean; or, if very few of many runs count, the plain one.

        However the runs should be weighted, the truth is not far outside their range.
        """
        values, errors = self._weighted_estimate()
        if self.successes < _FEWEST_RUNS:
            return Estimate(values, errors)
        if self.effective_runs < _FEWEST_EFFECTIVE_RUNS:
            values, errors = self._plain / self.successes, np.ones(len(values))
        reach = np.maximum(self._most - values, values - self._least)
        # Runs that differ on some variables may all be wrong about another.
        reach += reach.max(initial=0) / 2 + max(1 / self.successes, _UNSEEN / self._draws)
        return Estimate(values, np.minimum(errors, reach))

    def _weighted_estimate(self) -> Estimate:
        mean, effective = self._weighted / self._weight, self.effective_runs
        widest = np.maximum(mean, 1 - mean)
        if effective < _FEWEST_EFFECTIVE_RUNS:
            return Estimate(mean, widest)
        variances = self._variances(mean)
        # A state that no run met shows no variance. The others tell how many draws that is worth.
        uncertainty = float((mean * (1 - mean)).sum())
        per_draw = variances.sum() / uncertainty if uncertainty > 1e-9 else 1 / effective
        least = self.successes / self._draws / effective
        unseen = _UNSEEN * max(per_draw, self._weight_variance(), least)
        return Estimate(mean, np.minimum(self._multiple() * np.sqrt(variances) + unseen, widest))

    def _variances(self, mean: Floats) -> Floats:
        spread = self._moments[1] - 2 * mean * self._moments[0] + mean**2 * self._squared_weight
        return np.asarray(np.maximum(spread, 0) / (self._weight**2 - self._squared_weight))

    def _weight_variance(self) -> float:
        return max(0.0, 1 / self.effective_runs - 1 / self.runs)

    def _multiple(self) -> float:
        return float(stdtrit(self.effective_runs - 1, _CONFIDENCE))
