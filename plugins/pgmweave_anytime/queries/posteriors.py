"""Marginals, joints and events. What lies below all the evidence is drawn forward from the rest."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from pgmweave import Estimate, Findings, Network
from pgmweave.toolkit import Floats, Ints, starts_of, topological_order, with_ancestors
from pgmweave_anytime.budget import Budget
from pgmweave_anytime.chains import forward
from pgmweave_anytime.chance import new_stream
from pgmweave_anytime.estimates import Run
from pgmweave_anytime.problem import reduced
from pgmweave_anytime.queries.survey import Survey

_MOST_DRAWS = 4096


def relevant(network: Network, findings: Findings, targets: Iterable[int] = ()) -> set[int]:
    """Return the variables that do not simply sum to 1."""
    if not network.is_bayesian:
        return set(range(len(network.variables)))
    wanted = [*findings.observed, *findings.likelihoods, *targets]
    return set(with_ancestors(wanted, lambda at: network.scopes[at][:-1]))


class Posterior:
    """Samples a case, in the network's own positions and states."""

    def __init__(
        self, findings: Findings, targets: Sequence[int], budget: Budget, rng: np.random.Generator
    ) -> None:
        network: Any = findings.model
        core = relevant(network, findings)
        barren = relevant(network, findings, targets) - core
        order = topological_order({at: network.scopes[at][:-1] for at in sorted(barren)})
        self._families, self._stream = forward.Families.of(network, order), new_stream(rng)
        self._network, self._problem = network, reduced(network, findings, core)
        positions, sizes = np.array(self._problem.positions, np.int64), self._problem.sizes
        self._codes = np.concatenate([np.empty(0, np.int64), *self._problem.domains])
        self._places = self._problem.places(network)
        self._positions, self._starts = positions, starts_of(sizes)[:-1, None]
        self._chances = np.empty(network.cardinalities.max(initial=1))
        work = sum(4 + 2 * len(network.scopes[at]) for at in barren)
        fitting = 0.1 * budget.memory / (24 * len(core) + 4 * len(network.variables) + 1)
        self.survey = Survey(
            self._problem, findings, budget, rng, work, int(min(_MOST_DRAWS, fitting + 1))
        )

    def estimate(self, read: Callable[[Run], Floats]) -> Estimate:
        self.survey.bracket(0.05)
        self.survey.sample(read)
        return self.survey.posterior()

    def likely_draws(self, count: int) -> tuple[Floats, list[Ints]]:
        """Spend the time, and return the marginals and a draw from each of the heaviest runs."""
        heaviest: list[tuple[float, Ints]] = []

        def read(run: Run) -> Floats:
            if len(heaviest) < count or run.log_weight > heaviest[-1][0]:
                heaviest.append((run.log_weight, self.draws(run)[:, 0].copy()))
                heaviest[:] = sorted(heaviest, key=lambda pair: -pair[0])[:count]
            return self.marginals(run)

        return self.estimate(read).values, [draw for _, draw in heaviest]

    def marginals(self, run: Run) -> Floats:
        """Return a run's marginals, laid out by the network's `state_starts`."""
        flat = np.zeros(self._network.state_starts[-1])
        flat[self._places] = run.marginals[: len(self._places)]
        if len(self._families.order):
            self.draws(run, flat)
        return flat

    def draws(self, run: Run, tally: Floats | None = None) -> Any:
        """Return a run's draws, by position and draw."""
        draws = np.zeros((len(self._network.variables), run.draws.shape[1]), np.int32)
        draws[self._positions] = self._codes[self._starts + run.draws[: len(self._starts)]]
        tally = np.zeros(self._network.state_starts[-1]) if tally is None else tally
        forward.draw(self._families, draws, tally, self._chances, self._stream)
        return draws


def marginals(
    findings: Findings, targets: Sequence[int], budget: Budget, rng: np.random.Generator
) -> Estimate:
    posterior = Posterior(findings, targets, budget, rng)
    return posterior.estimate(posterior.marginals)


def joint(
    findings: Findings, targets: Sequence[int], budget: Budget, rng: np.random.Generator
) -> Estimate:
    posterior = Posterior(findings, targets, budget, rng)
    shape = findings.model.cardinalities[list(targets)].tolist()
    strides = np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], np.int64)

    def frequencies(run: Run) -> Floats:
        cells = strides @ posterior.draws(run)[list(targets)]
        return np.bincount(cells, minlength=math.prod(shape)) / len(cells)

    return posterior.estimate(frequencies)


def probability(
    findings: Findings, event: Findings, budget: Budget, rng: np.random.Generator
) -> Estimate:
    """Estimate the chance of an `event`, whose likelihoods are 1 at the states that it allows."""
    posterior = Posterior(findings, list(event.likelihoods), budget, rng)

    def frequencies(run: Run) -> Floats:
        draws = posterior.draws(run)
        share = np.all([its[draws[at]] for at, its in event.likelihoods.items()], axis=0).mean()
        return np.array([share, 1 - share])

    return posterior.estimate(frequencies)
