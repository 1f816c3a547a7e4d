"""Mini-buckets fitted to a budget, and the three uses of the beam that they guide."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from pgmweave.toolkit import Floats, Ints, starts_of
from pgmweave_anytime.buckets import lattice, messages
from pgmweave_anytime.buckets.order import Tree, bucket_trees
from pgmweave_anytime.buckets.partition import MiniBuckets, mini_buckets
from pgmweave_anytime.buckets.route import bytes_per_edge, empty_lattice, route_through
from pgmweave_anytime.budget import Budget
from pgmweave_anytime.chance import new_stream
from pgmweave_anytime.estimates import FAILED, Run
from pgmweave_anytime.problem import Problem

# A cluster's entry, and its share of a message in each direction.
_BYTES_PER_ENTRY = 16
# The problem itself, and the lists that describe its buckets.
_BYTES_PER_LINK = 300
# Clusters of this size get about ten rounds of matching in a second.
_ENTRIES_PER_SECOND = 1e6
# So many take less time than splitting the buckets does.
_FEW_ENTRIES = 1e5
# A kernel ends within a second on this many, so that Ctrl-C is heard.
_MOST_ENTRIES, _MOST_EDGES = 1.6e7, 8e6
_MOST_ROUNDS, _SETTLED = 60, 0.03
_NARROWEST, FIRST_WIDTH = 4, 32
# Ordering and splitting take so long for each of a problem's links. Small ones are always worth it.
_SECONDS_PER_LINK, _FEW_LINKS = 2e-5, 20_000


def is_affordable(problem: Problem, budget: Budget) -> bool:
    return problem.links <= max(_FEW_LINKS, budget.left / _SECONDS_PER_LINK)


def have_met(lower: float, upper: float) -> bool:
    return upper <= lower or upper - lower <= 1e-12 * max(1.0, abs(upper))


def _tightest(
    problem: Problem, trees: list[Tree], entries: float, budget: Budget, maximise: bool
) -> tuple[Tree, MiniBuckets]:
    """Try each way to split each tree, while there is time. Their bounds differ enormously."""
    best = math.inf, trees[0], 1
    for tree, direction in product(trees, (1, -1)):
        buckets = mini_buckets(problem, tree.order, entries, direction)
        is_exact = buckets.firsts[-1] == len(tree.order)
        if is_exact or (best[0] == math.inf and not budget.left):
            return tree, buckets
        bound = messages.forward(buckets, messages.Tuning.of(buckets), 1.0, maximise)
        del buckets
        # A narrow tree is also worth something, since more of the beam's paths merge.
        best = min(best, (bound + tree.width / 2, tree, direction))
        if not budget.left:
            break
    return best[1], mini_buckets(problem, best[1].order, entries, best[2])


class Beam:
    """Bounds, draws and maximises a problem without noisy nodes.

    Attributes:
        bound: An upper bound on the log of the sum or, with `maximise`, of the largest weight.
        widest: The most edges that memory allows for each variable.
    """

    def __init__(
        self,
        problem: Problem,
        budget: Budget,
        rng: np.random.Generator,
        maximise: bool = False,
    ) -> None:
        memory = max(budget.memory / 2, budget.memory - _BYTES_PER_LINK * problem.links)
        timely = min(max(_ENTRIES_PER_SECOND * budget.left, _FEW_ENTRIES), _MOST_ENTRIES)
        entries = min(0.9 * memory / _BYTES_PER_ENTRY, timely)
        trees = bucket_trees(problem, budget.left / 5)
        tree, buckets = _tightest(problem, trees, entries, budget.share(0.4), maximise)
        self._buckets, self._route = buckets, route_through(tree, buckets)
        self._maximise, self._stream = maximise, new_stream(rng)
        self._ranks, self._starts = np.argsort(tree.order), starts_of(problem.sizes)
        self._tally_starts = self._starts[tree.order]
        self._states = max(problem.sizes, default=1)
        self.stops, self.variables = len(self._route.variables), len(tree.order)
        constants = math.fsum(float(logs) for scope, logs in problem.factors if not scope)
        self.bound = problem.constant + constants + self._tighten(budget)
        # The search reads only the clusters.
        self._buckets = buckets._replace(tables=np.empty(0))
        self._room = max(0.0, memory - buckets.clusters.nbytes)
        fitting = 0.85 * self._room / bytes_per_edge(self._route, self._states)
        needed = self._states ** (max(its.bit_count() for its in tree.separators) + 1)
        quick = 2 * _MOST_EDGES / self.stops / self._states
        self.widest = max(_NARROWEST, int(min(fitting, quick, needed)))
        self._lattice: lattice.Lattice | None = None
        self._best = -math.inf, FIRST_WIDTH

    def bracket(self, width: int) -> tuple[float, float]:
        """Return a lower and an upper bound. They meet if the beam dropped nothing that counts."""
        kept, lost = self._search(width, lattice.MAXIMUM if self._maximise else lattice.HEAVIEST)
        self._best = max(self._best, (kept, width))
        upper = max(kept, lost) if self._maximise else float(np.logaddexp(kept, lost))
        return self.bound + kept, self.bound + min(upper, 0.0)

    def brackets(self, budget: Budget) -> Iterator[tuple[float, float]]:
        """Yield a `bracket` for ever wider beams, while the next is likely to end in time."""
        width = FIRST_WIDTH
        while True:
            before = budget.left
            yield (found := self.bracket(width))
            if width >= self.widest or have_met(*found) or budget.left <= 0.8 * before:
                return
            width *= 4

    def path(self) -> Ints:
        """Return an assignment from the last `bracket`, whose lower bound must be finite."""
        return np.array(self._draw(1)[1][:, 0], np.int64)

    def heaviest(self) -> Run:
        """Return the best `bracket` so far as a run, which is biased. It must have found a path."""
        return Run(self.bracket(self._best[1])[0], *self._draw(1))

    def run(self, width: int, draws: int) -> Run:
        """Estimate the sum with a random beam, and draw from what it kept."""
        weight = self.bound + self._search(width, lattice.RANDOM)[0]
        if weight == -math.inf:
            return FAILED
        fitting = int(0.15 * self._room / (4 * (self.stops + 2 * self.variables)))
        return Run(weight, *self._draw(max(1, min(draws, fitting))))

    def _search(self, width: int, mode: int) -> tuple[float, float]:
        width = min(max(width, _NARROWEST), self.widest)
        if self._lattice is None or self._lattice.weights.shape[1] != width:
            self._lattice = None  # Frees it before the next is allocated.
            self._lattice = empty_lattice(self._route, self._states, width)
        return lattice.search(self._buckets, self._route, self._lattice, mode, self._stream)

    def _draw(self, count: int) -> tuple[Floats, Any]:
        assert self._lattice is not None
        edges, draws = (np.zeros((rows, count), np.int32) for rows in (self.stops, self.variables))
        tally, found = np.zeros(self._starts[-1]), (self._buckets, self._route, self._lattice)
        lattice.draw(*found, self._maximise, self._stream, edges, draws, tally, self._tally_starts)
        return tally, draws[self._ranks]

    def _tighten(self, budget: Budget) -> float:
        """Match marginals while the bound falls, with shorter steps after each that raised it."""
        buckets, tuning, step = self._buckets, messages.Tuning.of(self._buckets), 1.0
        before = budget.left
        bound = messages.forward(buckets, tuning, step, self._maximise)
        round_time = 2 * (before - budget.left)
        for _ in range(_MOST_ROUNDS if self.stops > 1 else 0):
            if bound == -math.inf or budget.left <= round_time:
                break
            messages.backward(buckets, tuning, self._maximise)
            shifts = tuning.shifts.copy()
            last, bound = bound, messages.forward(buckets, tuning, step, self._maximise)
            if bound > last:
                tuning.shifts[:], step = shifts, step / 2
                bound = messages.forward(buckets, tuning, 0.0, self._maximise)
            if step < 0.05 or 0 < last - bound < _SETTLED:
                break
        return bound
