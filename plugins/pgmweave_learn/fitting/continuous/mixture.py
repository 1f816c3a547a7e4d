"""Continuous mixtures of Chow-Liu trees (Correia et al. 2023), over discrete variables.

A small neural network, the decoder, maps a point of a latent space to the logits of a forest. At
fixed points, the integral over that space is an ordinary mixture.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from pgmweave import CircuitBuilder
from pgmweave.toolkit import Floats, Ints
from pgmweave_learn.data.batching import endless_batches
from pgmweave_learn.data.dataset import Dataset
from pgmweave_learn.data.families import Reals
from pgmweave_learn.fitting.adam import Adam
from pgmweave_learn.fitting.continuous.forests import Forest, ForestMixture
from pgmweave_learn.fitting.hidden_tree import BLOCK_ROWS

_DIMENSIONS, _LAYERS = 12, (64, 64)
_RATE, _POINTS_RATE, _SETTLING_RATE = 0.013, 0.03, 0.002
# A link's strength varies less over the space than a state's odds do.
_LINK_DECAY = 10
# Logits are multiples of 1 / `_LEVELS`, up to this size.
_LEVELS, _WIDEST = 16, 15


class ContinuousMixture(NamedTuple):
    """A decoder, and the points at which its integral is taken.

    Attributes:
        layers: Each one reads a 1, the point, and the outputs of all the layers before it.
        points: Shaped (dimensions, points).
        decay: The precision of the prior on the layers' weights.
    """

    forest: Forest
    layers: list[Reals]
    points: Reals
    decay: float

    @classmethod
    def around(
        cls, forest: Forest, data: Dataset, points: int, decay: float, rng: np.random.Generator
    ) -> "ContinuousMixture":
        """Start by mapping every point to about the one forest that fits the rows."""
        logits, inputs = forest.fit(data), np.cumsum([1 + _DIMENSIONS, *_LAYERS])
        layers = [
            rng.normal(0, (2 / below) ** 0.5, (above, below))
            for below, above in zip(inputs, _LAYERS, strict=False)
        ]
        layers.append(np.c_[logits, rng.normal(0, 0.03, (len(logits), inputs[-1] - 1))])
        layers[-1][len(forest.owners) :, 1:] = 0
        return cls(forest, [it.astype(np.float32) for it in layers], _spread(points, 0.0), decay)

    @property
    def size(self) -> int:
        return self.forest.size * int(self.points.shape[1])

    def log_likelihoods(self, data: Dataset) -> Floats:
        return self._rounded().log_likelihoods(data)

    def add_to(self, builder: CircuitBuilder) -> int:
        return self._rounded().add_to(builder)

    def integrating(
        self, data: Dataset, steps: int, points: int, rng: np.random.Generator
    ) -> Iterator["ContinuousMixture"]:
        """Train the decoder, at so many fresh points a step. Yield it after every `steps`."""
        adam = Adam(self.layers)
        for step, rows in enumerate(endless_batches(len(data), BLOCK_ROWS, rng), 1):
            fresh = _spread(points, rng.random((_DIMENSIONS, 1)))
            trial = self._replace(layers=adam.values, points=fresh)
            adam.step(trial.gradients(data, rows)[0], _RATE)
            if step % steps == 0:
                yield self._replace(layers=[layer.copy() for layer in adam.averages])

    def settling(
        self, data: Dataset, steps: int, with_decoder: bool, rng: np.random.Generator
    ) -> Iterator["ContinuousMixture"]:
        """Move the points to where the rows need them. Yield the result after every `steps`."""
        points, decoder = Adam([self.points]), Adam(self.layers)
        for step, rows in enumerate(endless_batches(len(data), BLOCK_ROWS, rng), 1):
            trial = self._replace(layers=decoder.values, points=points.values[0])
            of_layers, of_points = trial.gradients(data, rows)
            points.step([of_points], _POINTS_RATE)
            if with_decoder:
                decoder.step(of_layers, _SETTLING_RATE)
            if step % steps == 0:
                layers = [layer.copy() for layer in decoder.averages]
                yield self._replace(layers=layers, points=points.averages[0].copy())

    def gradients(self, data: Dataset, rows: Ints) -> tuple[list[Reals], Reals]:
        """Return the gradients in `layers` and `points`, of rows and their share of the prior."""
        units, logits = self.decode()
        error = ForestMixture(self.forest, logits).gradient(self.forest.features(data, rows))
        gradients: list[Reals] = []
        of_units = np.zeros_like(units)
        for layer in reversed(self.layers):
            outputs, inputs = layer.shape
            if gradients:
                own = slice(inputs, inputs + outputs)
                error = of_units[own] * (units[own] > 0)
            gradients.append(error @ units[:inputs].T)
            of_units[:inputs] += layer.T @ error
        decay, links = self.decay * len(rows) / len(data), len(self.forest.owners)
        for gradient, layer in zip(gradients[::-1], self.layers, strict=True):
            gradient[:, 1:] -= decay * layer[:, 1:]
        gradients[0][links:, 1:] -= (_LINK_DECAY - 1) * decay * self.layers[-1][links:, 1:]
        return gradients[::-1], of_units[1 : 1 + _DIMENSIONS]

    def decode(self) -> tuple[Reals, Reals]:
        """Return all that the last layer reads, and the logits."""
        units = np.vstack([np.ones_like(self.points[:1]), self.points])
        for layer in self.layers[:-1]:
            units = np.vstack([units, np.maximum(layer @ units, 0)])
        logits = self.layers[-1] @ units
        return units, logits.clip(-_WIDEST, _WIDEST, out=logits)

    def _rounded(self) -> ForestMixture:
        """Round the logits, so that the forests can share their leaves."""
        return ForestMixture(self.forest, np.rint(self.decode()[1] * _LEVELS) / _LEVELS)


def _spread(count: int, shift: Floats | float) -> Reals:
    """Return points that follow the standard normal distribution more evenly than random ones."""
    cube = (_lattice(count) + shift) % 1
    return np.asarray(ndtri(cube.clip(1e-6, 1 - 1e-6)), np.float32)


@cache
def _lattice(count: int) -> Floats:
    ratio = np.roots([1, *[0] * (_DIMENSIONS - 1), -1, -1]).real.max()
    return np.asarray(0.5 + np.outer(ratio ** -np.arange(1.0, _DIMENSIONS + 1), np.arange(count)))
