"""The tables of one step, over numbered variables, as places in one array of numbers.

With n variables, variable v is v in this step and n + v in the step before. Further numbers are
the links of noisy-MAX chains. Tables hold places and not numbers, so a plan outlives new
parameters, and expected counts find their way back to them.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pgmweave import DynamicNetwork, Network
from pgmweave.toolkit import Floats, Ints


class Table(NamedTuple):
    """A distribution of the last variable of `scope`. `places` is flat, with that one fastest."""

    scope: tuple[int, ...]
    places: Ints


class Tables:
    """A model's tables, for the first step and for the later ones.

    The numbers are the model's `parameters`, a 0, a 1, a likelihood for every state, and then any
    noisy-MAX tables that are `expanded`. Otherwise those are chains of small tables.

    Attributes:
        sizes: The number of states of each numbered variable.
        steps: For the later steps and then the first, the tables of each of the model's variables.
    """

    def __init__(self, model: DynamicNetwork, expanded: bool) -> None:
        count = len(model.variables)
        self.sizes: list[int] = 2 * model.cardinalities.tolist()
        self._is_expanded, self._state_starts = expanded, model.state_starts
        self._zero = len(model.parameters)
        self._one, self._likelihoods = self._zero + 1, self._zero + 2
        self._end = self._likelihoods + int(model.state_starts[-1])
        numbers = [*range(count), *(count + model.index(name) for name in model.carried)]
        self.steps = [
            [list(self._tables(network, at, numbers, places)) for at in range(count)]
            for network, places in (
                (model.transition, np.arange(self._zero)),
                (model.first, model.first_parameters),
            )
        ]

    def numbers(self, model: DynamicNetwork, likelihoods: Floats | None = None) -> Floats:
        """Return the numbers of a model with this structure."""
        weights = np.ones(model.state_starts[-1]) if likelihoods is None else likelihoods
        networks = (model.transition, model.first) if self._is_expanded else ()
        expanded = [its.table(at) for its in networks for at in sorted(map(its.index, its.noisy))]
        return np.concatenate([model.parameters, [0.0, 1.0], weights, *expanded])

    def indicator(self, variable: int) -> Ints:
        """Return a row of weights for each state that may be seen, and a last for none."""
        seen = np.where(np.eye(self.sizes[variable]), self._one, self._zero)
        unseen = self._likelihoods + np.arange(*self._state_starts[variable : variable + 2])
        return np.vstack([seen, unseen]).ravel()

    @property
    def unit(self) -> Ints:
        return np.array([self._one])

    def _tables(
        self, network: Network, variable: int, numbers: list[int], places: Ints
    ) -> Iterator[Table]:
        scope = tuple([numbers[at] for at in network.scopes[variable]])
        own = places[slice(*network.parameter_starts[variable : variable + 2])]
        noisy = network.noisy.get(network.variables[variable])
        if noisy is None:
            yield Table(scope, own)
        elif self._is_expanded:
            start, self._end = self._end, self._end + len(network.table(variable))
            yield Table(scope, np.arange(start, self._end))
        else:
            yield from self._chain(scope, own, noisy.descending)

    def _chain(self, scope: tuple[int, ...], places: Ints, descending: bool) -> Iterator[Table]:
        """Yield the leak, and for each parent its effect and the more severe state so far."""
        *parents, child = scope
        size, start = self.sizes[child], len(self.sizes)
        self.sizes += [size] * 2 * len(parents)
        links = iter([*range(start, len(self.sizes)), child])
        one, other, worse = np.indices((size, size, size)).reshape(3, -1)
        is_worse = (np.minimum if descending else np.maximum)(one, other) == worse
        so_far, used = next(links), size
        yield Table((so_far,), places[:used])
        for parent in parents:
            effect, after, length = next(links), next(links), self.sizes[parent] * size
            yield Table((parent, effect), places[used : used + length])
            yield Table((so_far, effect, after), np.where(is_worse, self._one, self._zero))
            so_far, used = after, used + length

    def entries(self, scope: tuple[int, ...] | frozenset[int]) -> int:
        """Return the size of a table over some variables."""
        return math.prod(map(self.sizes.__getitem__, scope))
