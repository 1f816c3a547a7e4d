"""Annealed importance sampling, and annealing as a local search."""

import math

import numpy as np

from pgmweave.toolkit import Floats, Ints, starts_of
from pgmweave_anytime.budget import Budget
from pgmweave_anytime.chains import gibbs
from pgmweave_anytime.chance import new_stream
from pgmweave_anytime.estimates import FAILED, Run
from pgmweave_anytime.problem import Problem

# While annealing, a zero counts as this much below the least other entry, in logs.
_ZERO_PENALTY = 10.0
# Cumulative probabilities are divided out again, so they cannot be zero.
_LEAST_CUMULATIVE = 1e-60
# A chain is watched for so many sweeps for each that annealed it.
_WATCH = 3
# A kernel ends within a second on this many table look-ups, so that Ctrl-C is heard.
_MOST_WORK = 5e7
# Cooling looks at the clock after so many.
_WORK_BETWEEN_LOOKS = 5e6
_COLD, _FROZEN = 100.0, 1e9
_STAGES = 12
# More chains are worth more than one of over so many sweeps for each variable.
_SWEEPS_EACH = 30


class Annealer:
    """Chains over one problem.

    Attributes:
        bound: A crude upper bound on the log of the problem's sum.
        work: The look-ups in one sweep.
        longest: The most sweeps that one call may make.
    """

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        sites, self.bound = _sites(problem)
        self._problem, self._sites, self._is_checked = problem, sites, not problem.noisy
        sizes = np.diff(sites.starts)
        degrees = 4 + np.diff(sites.link_starts) + 8 * np.diff(sites.role_starts)
        self.work = max(1, int(sizes @ degrees))
        self.longest = max(4, min(int(_MOST_WORK / _WATCH / self.work), _SWEEPS_EACH * len(sizes)))
        # Each noisy node also tries each of its causes, against all that cause's other nodes.
        swaps = int(np.square(np.diff(sites.role_starts)).sum())
        self._stretch = max(1, int(_WORK_BETWEEN_LOOKS / (self.work + swaps)))
        least = sites.tables.min(initial=0, where=sites.tables > -math.inf)
        leaks = [np.log(node.leak[node.leak > 0].min()) for node in problem.noisy]
        self._floor = float(min([least, *leaks])) - _ZERO_PENALTY
        # At first, equal steps in the logarithm once the power starts to bite.
        powers = np.expm1(np.linspace(0, math.log1p(-self._floor), _STAGES + 1))
        self._powers, self._trace = powers / powers[-1], np.zeros(_STAGES + 1)
        room = np.zeros((3, max(sizes.max(initial=1), np.diff(sites.cause_starts).max(initial=1))))
        self._chain = gibbs.Chain(
            np.zeros(len(sizes), np.int64),
            np.zeros(len(sites.table_starts) - 1, np.int64),
            sites.leaks.copy(),
            np.zeros(len(sites.children), gibbs.NODE),
            room[0],
            room[1],
            room[2],
            new_stream(rng),
        )

    def run(self, sweeps: int, draws: int) -> Run:
        """Anneal a new chain from the priors for so many sweeps, and then watch it."""
        sites, chain, sweeps = self._sites, self._chain, min(sweeps, self.longest)
        if sweeps != len(self._powers):
            self._powers, self._trace = _paced(self._powers, self._trace, sweeps), np.zeros(sweeps)
        weight = self.bound + gibbs.anneal(sites, chain, self._powers, self._floor, self._trace)
        if weight > -math.inf and not self._is_checked:
            # Rounding may hide a noisy node's zero, so the first state must prove itself.
            self._is_checked = self._problem.score(chain.states) > -math.inf
        if weight == -math.inf or not self._is_checked:
            return FAILED
        tally = np.zeros(len(sites.priors))
        states = np.zeros((len(chain.states), max(1, min(draws, sweeps))), np.int32)
        gibbs.collect(sites, chain, _WATCH * sweeps, tally, states)
        return Run(weight, tally / (_WATCH * sweeps), states)

    def cool(self, start: Ints, power: float, sweeps: int, budget: Budget) -> Ints:
        """Return the local maximum reached by cooling `start` from a power, or when time is up."""
        self._chain.states[:] = start
        powers = np.append(np.geomspace(power, _COLD, min(sweeps, self.longest)), [_FROZEN] * 4)
        for first in range(0, len(powers), self._stretch):
            is_late = first > 0 and not budget.left
            part = powers[-1:] if is_late else powers[first : first + self._stretch]
            gibbs.anneal(self._sites, self._chain, part, self._floor, np.zeros(len(part)))
            if is_late:
                break
        return np.array(self._chain.states)


def _paced(powers: Floats, energies: Floats, count: int) -> Floats:
    """Return `count` powers, closest together where earlier chains' energy changed fastest."""
    marks = np.unique(np.linspace(0, len(powers) - 1, _STAGES + 1).round().astype(int))
    powers = powers[marks]
    lengths = np.sqrt(np.abs(np.diff(energies[marks])) * np.diff(powers))
    # Half of the old pace is kept, since the energies are noisy.
    ends = np.append(0, (lengths + (lengths.mean() or 1)).cumsum())
    return np.asarray(np.interp(np.linspace(0, ends[-1], count), ends, powers))


def _sites(problem: Problem) -> tuple[gibbs.Sites, float]:
    """Return the problem as kernels read it, and the log of what was taken out of its tables."""
    sizes = problem.sizes
    starts, constant = starts_of(sizes), problem.constant
    priors, levels = np.zeros(starts[-1]), np.zeros(starts[-1], np.int64)
    tables: list[Floats] = []
    links, roles, causes = [], [], []
    for scope, logs in problem.factors:
        if len(scope) == 1:
            priors[starts[scope[0]] : starts[scope[0] + 1]] += logs
            continue
        constant += (top := max(float(logs.max()), -1e300))
        for axis, variable in enumerate(scope):
            links.append((variable, len(tables), math.prod(logs.shape[axis + 1 :])))
        tables.append(logs.ravel() - top)
    effects, leaks, row, place = [], [], 0, 0
    for index, node in enumerate(problem.noisy):
        roles.append((node.child, index, gibbs.OWN))
        for parent in node.parents:
            roles.append((parent, index, row))
            causes.append((index, parent, row))
            row += sizes[parent] * (len(node.leak) + 1)
        # Each row starts with a level below the mildest, which the leak makes impossible.
        effects.append(
            _cumulative(np.concatenate([np.empty((0, len(node.leak))), *node.effects]), 1.0)
        )
        leaks.append(_cumulative(node.leak[None], 0.0))
        levels[starts[node.child] : starts[node.child + 1]] = place + 1 + node.levels
        place += len(node.leak) + 1
    totals = np.logaddexp.reduceat(priors, starts[:-1]) if sizes else priors
    sites = gibbs.Sites(
        starts,
        priors,
        np.concatenate([np.empty(0), *tables]),
        starts_of(list(map(len, tables))),
        *_grouped(links, len(sizes)),
        *_grouped(roles, len(sizes)),
        *_grouped(causes, len(problem.noisy)),
        np.concatenate([np.empty(0), *effects]),
        np.concatenate([np.empty(0), *leaks]),
        starts_of(list(map(len, leaks))),
        np.array([node.child for node in problem.noisy], np.int64),
        levels,
        np.where(np.equal(sizes, 2), priors[starts[1:] - 1] < priors[starts[:-1]], -1),
    )
    return sites, constant + float(totals.sum())


def _cumulative(rows: Floats, first: float) -> Floats:
    sums = np.maximum(rows.cumsum(1), _LEAST_CUMULATIVE)
    return np.ravel(np.insert(sums / sums[:, -1:], 0, first, axis=1))


def _grouped(triples: list[tuple[int, int, int]], count: int) -> tuple[Ints, Ints]:
    rows = np.array(sorted(triples), np.int64).reshape(-1, 3)
    return starts_of(np.bincount(rows[:, 0], minlength=count)), rows[:, 1:].copy()
