"""Likelihood weighting with resampling: a particle filter along a Bayesian network's arcs."""

import math
from typing import Any, NamedTuple

import numpy as np

from pgmweave import Findings, Network
from pgmweave.jit import inline, leaf, leaf_kernel
from pgmweave.toolkit import Floats, Ints, topological_order
from pgmweave_anytime.chains.forward import Families, conditional
from pgmweave_anytime.chance import new_stream, uniform
from pgmweave_anytime.estimates import FAILED, Run
from pgmweave_anytime.problem import Problem

# A kernel ends within a second on this many table look-ups, so that Ctrl-C is heard.
_MOST_WORK = 1e8
# Rare states are drawn at least this often, or once among all the states: one may explain the
# evidence, and weights cannot warn of what was never drawn.
_HIGHEST_FLOOR = 0.01
FIRST_COUNT = 64


class Swarm(NamedTuple):
    """Weighted partial assignments, and room to work in."""

    draws: Any  # By position in the network, and particle.
    weights: Floats
    sources: Ints
    spare: Any
    chances: Floats
    stream: Any


class Particles:
    """Filters over one problem, whose positions include their ancestors.

    Attributes:
        bound: An upper bound on the log of the problem's sum, which is 0 for hard evidence.
        work: The look-ups for one particle.
        most: The most particles that one call may have.
    """

    def __init__(
        self, problem: Problem, findings: Findings, memory: float, rng: np.random.Generator
    ) -> None:
        network: Any = findings.model
        self._families = Families.of(network, _order(network, findings, problem.positions))
        self._positions, self._places = (
            np.array(problem.positions, np.int64),
            problem.places(network),
        )
        self._likelihoods, self.bound = np.zeros(network.state_starts[-1]), 0.0
        self._likelihoods[self._places] = 1
        for at, weights in findings.likelihoods.items():
            self._likelihoods[network.state_slices[at]] *= weights / weights.max()
            self.bound += math.log(weights.max())
        self._indices = np.zeros(len(self._likelihoods), np.int32)
        self._indices[self._places] = [at for size in problem.sizes for at in range(size)]
        self._network, self._rng = network, rng
        self._floor = min(_HIGHEST_FLOOR, 1 / max(1, len(self._places)))
        self.work = 1 + sum(8 + len(network.scopes[at]) for at in problem.positions)
        copying = (len(findings.observed) + len(findings.likelihoods)) * len(self._positions) / 8
        fitting = memory / (4 * len(network.variables) + 40)
        self.most = max(2, int(min(fitting, _MOST_WORK / (self.work + copying))))

    def run(self, count: int, draws: int) -> Run:
        """Estimate the sum with so many particles, and draw from them."""
        network, count = self._network, min(count, self.most)
        swarm = Swarm(
            np.empty((len(network.variables), count), np.int32),
            np.ones(count),
            np.empty(count, np.int64),
            np.empty(count, np.int32),
            np.empty(network.cardinalities.max(initial=1)),
            new_stream(self._rng),
        )
        tally = np.zeros(len(self._likelihoods))
        weight = weigh(self._families, self._likelihoods, self._floor, swarm, tally)
        if weight == -math.inf:
            return FAILED
        chosen = self._rng.choice(count, draws, p=swarm.weights / count)
        codes = swarm.draws[np.ix_(self._positions, chosen)]
        states = self._indices[network.state_starts[self._positions, None] + codes]
        return Run(self.bound + weight, tally[self._places], states)


def _order(network: Network, findings: Findings, positions: list[int]) -> list[int]:
    """Put parents first, and draw nothing before a finding needs it: resampling thins the past."""
    parents = {at: network.scopes[at][:-1] for at in positions}
    order = topological_order(parents)
    found = findings.observed.keys() | findings.likelihoods.keys()
    due = {at: rank if at in found else len(order) for rank, at in enumerate(order)}
    for child in reversed(order):
        for parent in parents[child]:
            due[parent] = min(due[parent], due[child])
    return sorted(order, key=due.__getitem__)


@leaf_kernel
def weigh(
    families: Families, likelihoods: Floats, floor: float, swarm: Swarm, tally: Floats
) -> float:
    """Draw every variable, fill `tally` with the marginals, and return the log of the mean weight.

    `likelihoods` and `tally` go by the network's states. The weights are left with a mean of 1.
    """
    weights, count, log_total = swarm.weights, len(swarm.weights), 0.0
    for done, variable in enumerate(families.order):
        start, end = families.state_starts[variable], families.state_starts[variable + 1]
        chances, total, squares = swarm.chances[: end - start], 0.0, 0.0
        for path in range(count):
            conditional(families, variable, swarm.draws, path, chances)
            state, weight = _propose(chances, likelihoods[start:end], floor, swarm.stream)
            swarm.draws[variable, path] = state
            weights[path] *= weight
            total += weights[path]
        if total < 1e-300:
            return -math.inf
        log_total += math.log(total / count)
        for path in range(count):
            weights[path] *= count / total
            squares += weights[path] ** 2
        if squares > 2 * count:
            _resample(swarm, families.order[: done + 1])
    for variable in families.order:
        start = families.state_starts[variable]
        for path in range(count):
            tally[start + swarm.draws[variable, path]] += weights[path] / count
    return log_total


@inline
def _propose(chances: Floats, likelihoods: Floats, floor: float, stream: Any) -> tuple[int, float]:
    """Draw a state, with every possible one raised to a `floor`, and return its weight too."""
    mass, raised, chosen = 0.0, 0.0, 0
    for state in range(len(chances)):
        chances[state] *= likelihoods[state]
        mass += chances[state]
    least = floor * mass
    for chance in chances:
        raised += max(chance, least) if chance > 0 else 0.0
    left = uniform(stream) * raised
    for state in range(len(chances)):
        if chances[state] > 0:
            chosen = state if left >= 0 else chosen
            left -= max(chances[state], least)
    return chosen, raised if chances[chosen] >= least else raised * (chances[chosen] / least)


@leaf
def _resample(swarm: Swarm, variables: Ints) -> None:
    """Copy particles in proportion to their weights, by systematic sampling."""
    weights, sources, due, filled, last = swarm.weights, swarm.sources, uniform(swarm.stream), 0, 0
    for path in range(len(weights)):
        last = path if weights[path] > 0 else last
        due, weights[path] = due - weights[path], 1.0
        while due < 0 and filled < len(sources):
            sources[filled], filled, due = path, filled + 1, due + 1
    for path in range(filled, len(sources)):  # Rounding may leave one.
        sources[path] = last
    for variable in variables:
        states = swarm.draws[variable]
        for path in range(len(sources)):
            swarm.spare[path] = states[sources[path]]
        for path in range(len(sources)):
            states[path] = swarm.spare[path]
