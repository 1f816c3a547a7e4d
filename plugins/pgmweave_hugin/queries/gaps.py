"""Rows that are mostly observed, answered by eliminating only their gaps."""

import copy
import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from pgmweave import Network, TooLargeError
from pgmweave.toolkit import Floats, Ints, check_interrupt, starts_of
from pgmweave_hugin.order.by_parts import elimination_order
from pgmweave_hugin.queries.gap_buckets import BEST, DRAWN, EXPECTED, Factors, Room, Scopes, solve

# Ctrl-C is heard after at most so many lookups.
_LOOKUPS_AT_ONCE = 1e8
# No budget holds a bucket of more variables than these, as each has two states or more.
_WIDEST = 40


class GapElimination:
    """Answers the cases of a Bayesian network that take at most a `budget` of table lookups.

    `cases` are shaped (rows, variables), with NaN for a gap. Each method also returns the cases'
    logs, with NaN for one that is past the budget and so left unanswered. Threads may share it.
    """

    def __init__(self, network: Network) -> None:
        order, self._constants = _order_of(network), network.cardinalities == 1
        arrays = network.scope_starts, network.scope_members, network.table_starts
        logs = _logs_of(network.values)
        self._scopes = Scopes(*arrays, network.cardinalities, order, np.argsort(order), logs)

    def with_values(self, values: Floats) -> Self:
        """Return the same for other entries, laid out as the network's `values`."""
        twin = copy.copy(self)
        twin._scopes = self._scopes._replace(logs=_logs_of(values))
        return twin

    def counts(self, cases: Floats, weights: Floats, budget: float) -> tuple[Floats, Floats]:
        """Return the entries' expected counts. Cases that are impossible add nothing."""
        _, counts, logs = self._solve(EXPECTED, budget, cases, np.empty((len(cases), 0)), weights)
        return counts, logs

    def marginals(
        self, cases: Floats, targets: Sequence[int], budget: float
    ) -> tuple[Floats, Floats]:
        """Return the posteriors of distinct targets side by side."""
        asked = list(targets)
        starts, columns = starts_of(self._scopes.sizes[asked]), np.full(cases.shape[1], -1)
        posteriors, columns[asked] = np.zeros((len(cases), starts[-1])), starts[:-1]
        weights = np.full(len(cases), float(bool(asked)))
        cases, _, logs = self._solve(EXPECTED, budget, cases, posteriors, weights, columns)
        rows, observed = np.nonzero(~np.isnan(cases[:, asked]))
        posteriors[rows, starts[observed] + cases[:, asked][rows, observed].astype(np.int64)] = 1
        return posteriors, logs

    def completed(
        self, cases: Floats, budget: float, rng: np.random.Generator | None = None
    ) -> tuple[Floats, Floats]:
        """Return the cases filled by MPE, with the completions' logs; or else by draws."""
        goal, luck = (DRAWN, rng.random(cases.shape)) if rng else (BEST, np.empty((len(cases), 0)))
        cases, _, logs = self._solve(goal, budget, cases, luck, np.ones(len(cases)))
        return cases, logs

    def _solve(
        self,
        goal: int,
        budget: float,
        cases: Floats,
        extra: Floats,
        weights: Floats,
        columns: Ints | None = None,
    ) -> tuple[Floats, Floats, Floats]:
        scopes, cases = self._scopes, np.array(cases, order="C")
        cases[:, self._constants] = 0
        count, size = len(scopes.order), len(scopes.logs)
        offsets, starts, ends, nexts = np.empty((4, 2 * count), np.int64)
        members, strides = np.empty((2, len(scopes.members) + (_WIDEST + 1) * count), np.int64)
        firsts, cells, marks, gaps = np.zeros((4, count + 1), np.int64)
        factors = Factors(offsets, starts, ends, members, strides, firsts, nexts, cells, marks)
        # A bucket's cell takes three lookups or more, and its message has at most half as many.
        spare = int(budget) // 2
        room = Room(gaps, np.empty(spare, np.int64), np.empty(size + spare), np.zeros(size + spare))
        room.values[:size], logs = scopes.logs, np.full(len(cases), math.nan)
        columns = np.full(count, -1) if columns is None else columns
        step = math.ceil(_LOOKUPS_AT_ONCE / (budget + 1))
        for rows in (slice(start, start + step) for start in range(0, len(cases), step)):
            check_interrupt()
            given = cases[rows], weights[rows], columns, extra[rows], logs[rows]
            solve(scopes, factors, room, goal, float(budget), *given)
        return cases, room.counts[:size], logs


def _order_of(network: Network) -> Ints:
    """Any order will do where gaps are few, so it is not sought for long."""
    try:
        return np.array(elimination_order(network.cardinalities, network.scopes, "min-fill"))
    except TooLargeError:
        return np.argsort(np.bincount(network.scope_members), kind="stable")


def _logs_of(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values)
