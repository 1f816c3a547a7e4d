"""Training in one pass and constant memory. Each stream holds what it has learned of past rows."""

from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from pgmweave import Circuit
from pgmweave.toolkit import Ints
from pgmweave_circuit import Passes
from pgmweave_learn.data.batching import batches
from pgmweave_learn.data.cases import Cases
from pgmweave_learn.fitting.parameters import Parameters

_BATCH_ROWS = 64
# A row's counts weigh as its place in the stream to this power, since later ones are less stale.
# Quickly fading counts drive EM on; slowly fading ones are less noisy, and are the result.
_QUICK, _SLOW = 6, 2
_KEEP_ALIVE = 0.15
# A discriminative step's size, and the most that it may gain a row, in nats, to first order.
_RATE, _MOST_GAIN = 0.15, 0.3
# The rows already learned from count as one unit of squared gradient for so many.
_ROWS_PER_UNIT = 200


class Stream:
    """`cases` only set the scales of Gaussians. The circuit is taken to stand for `rows` rows."""

    batches = 0

    def __init__(self, circuit: Circuit, cases: Cases, rows: float, leaves: bool = True) -> None:
        self._start, self._rows = circuit, rows
        self._parameters = Parameters(circuit, cases, leaves)

    @cached_property
    def passes(self) -> Passes:
        return Passes(self._start)

    def update(self, cases: Cases, rng: np.random.Generator) -> None:
        for rows in batches(rng.permutation(len(cases)), _BATCH_ROWS):
            self._step(cases, rows)
            self._rows += cases.weights[rows].sum()
        self.batches += 1

    def keeping_widths(self) -> Self:
        """Keep to the least variances that the circuit was learned with."""
        self._parameters.least_stds = self._parameters.narrowest(self._start)
        return self

    def result(self) -> Passes:
        return self.passes

    def _step(self, cases: Cases, rows: Ints) -> None:
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"_start": self.passes.circuit}
        return {name: value for name, value in state.items() if name != "passes"}


class StepwiseEM(Stream):
    """EM on running counts, which fade as rows come in (Cappé and Moulines 2009)."""

    def __init__(
        self, circuit: Circuit, cases: Cases, rows: float, smoothing: float, leaves: bool = True
    ) -> None:
        super().__init__(circuit, cases, rows, leaves)
        nothing = Cases(np.full((1, len(circuit.variables)), np.nan))
        self._counts = rows * self._parameters.count(self.passes, nothing)
        self._average, self._smoothing = self._counts.copy(), smoothing

    def _step(self, cases: Cases, rows: Ints) -> None:
        counts, added = self._parameters.count(self.passes, cases, rows), cases.weights[rows].sum()
        total = self._rows + added
        # Both sums always stand for the rows so far, for the smoothing to mean the same.
        for sums, recency in ((self._counts, _QUICK), (self._average, _SLOW)):
            kept = (self._rows / total) ** recency
            sums *= kept
            sums += (total - kept * self._rows) / added * counts
        # Unless they are smoothed more, the quick counts' noise drives weights to zero for good.
        self.passes = self._parameters.fit(self.passes, self._counts, self._smoothing + _KEEP_ALIVE)

    def result(self) -> Passes:
        return self._parameters.fit(self.passes, self._average, self._smoothing)


class MomentMatching(Stream):
    """Online Bayesian moment matching, a row at a time; see `Parameters.matched`."""

    def __init__(self, circuit: Circuit, cases: Cases, smoothing: float, leaves: bool) -> None:
        super().__init__(circuit, cases, 0, leaves)
        self._counts = self._parameters.prior(smoothing)

    def _step(self, cases: Cases, rows: Ints) -> None:
        for row in rows[:, None]:
            counts = self._parameters.count(self.passes, cases, row)
            self._counts = self._parameters.matched(self._counts, counts)
            self.passes = self._parameters.fit(self.passes, self._counts, 0)


class Discriminative(Stream):
    """Ascends log P(last variable | the rest) by AdaGrad (Duchi, Hazan and Singer 2011)."""

    def __init__(self, circuit: Circuit, cases: Cases, rows: float) -> None:
        super().__init__(circuit, cases, rows)
        self._offsets = self._parameters.origin()
        self._squares = [its + rows / _ROWS_PER_UNIT for its in self._offsets]
        # Widths that the classes share stay shared, which keeps linear log-odds linear.
        self._may_widen = self._parameters.start.stds > self._parameters.narrowest(circuit)

    def _step(self, cases: Cases, rows: Ints) -> None:
        parameters, count = self._parameters, partial(self._parameters.count, self.passes, cases)
        gradients = parameters.gradient(self.passes, count(rows) - count(rows, hidden=-1))
        gradients[2] *= self._may_widen
        self._squares = [old + new**2 for old, new in zip(self._squares, gradients, strict=True)]
        steps = [its / np.sqrt(size) for its, size in zip(gradients, self._squares, strict=True)]
        # Small steps in thousands of words at once would add up to a leap.
        gain = sum(map(np.dot, steps, gradients)) / cases.weights[rows].sum()
        rate = _RATE / max(_RATE * gain / _MOST_GAIN, 1)
        self._offsets = [old + rate * new for old, new in zip(self._offsets, steps, strict=True)]
        self.passes = parameters.at(self.passes, self._offsets)
