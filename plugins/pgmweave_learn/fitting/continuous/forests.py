"""Mixtures of forests that share one shape, over discrete variables, scored by matrix products."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from pgmweave import Categorical, CircuitBuilder, Indicator
from pgmweave.toolkit import Bools, Floats, Ints
from pgmweave_learn.data.batching import batches
from pgmweave_learn.data.dataset import Dataset
from pgmweave_learn.data.dependence import Levels, spanning_tree
from pgmweave_learn.data.families import Families, Reals
from pgmweave_learn.fitting import tree_passes
from pgmweave_learn.fitting.hidden_tree import BLOCK_ROWS, sampled_strengths


@dataclass(frozen=True)
class Forest:
    """Which variables have a parent. Only bits with no gaps are linked.

    A forest's *logits* are the log-odds of each state but a variable's first, given a parent of 0,
    and then what a parent of 1 adds to each child's.

    Attributes:
        gappy: The variables that some row lacks.
        parents, children: The ends of each link. A variable is a child before it is a parent.
    """

    families: Families
    gappy: Ints
    parents: Ints
    children: Ints

    @classmethod
    def chow_liu(
        cls, data: Dataset, has_gaps: Bools, share: float, rng: np.random.Generator
    ) -> "Forest":
        """Keep this share of the links of a Chow-Liu tree, the strongest."""
        bits = linkable(data, has_gaps)
        parents = children = np.empty(0, np.int64)
        if count := int(share * max(len(bits) - 1, 0)):
            strengths = sampled_strengths(data.take(None, bits), rng)
            order, places = spanning_tree(strengths)
            parents, children = order[places[1:]], order[1:]
            kept = np.sort(np.argsort(-strengths[parents, children], kind="stable")[:count])
            parents, children = bits[parents[kept]], bits[children[kept]]
        return cls(data.families, np.flatnonzero(has_gaps), parents, children)

    @cached_property
    def owners(self) -> Ints:
        """The variable of each logit, before those of the links."""
        return np.asarray(self.families.owners[self.families.linear])

    @cached_property
    def ends(self) -> tuple[Ints, Ints]:
        """The logits of each link's parent and child."""
        return self.owners.searchsorted(self.parents), self.owners.searchsorted(self.children)

    @cached_property
    def by_owner(self) -> sparse.csr_array:
        return _adder(self.owners, len(self.families))

    @cached_property
    def by_parent(self) -> sparse.csr_array:
        return _adder(self.ends[0], len(self.owners))

    @property
    def size(self) -> int:
        """About how many edges and unshared parameters one forest adds to a circuit."""
        widths = self.families.widths
        tables = 6 * len(set(self.parents)) + int(widths[widths > 2].sum()) // 2
        return len(widths) + len(self.children) + tables

    def features(self, data: Dataset, rows: Ints) -> Reals:
        """Return the indicators of each logit, then of the gaps, shaped (features, rows)."""
        block, (parents, children) = data.dense(rows), self.ends
        states, observed = block[self.families.linear], block[self.families.firsts[self.gappy]]
        return np.vstack([states, states[parents] * states[children], 1 - observed])

    def fit(self, data: Dataset) -> Reals:
        """Return the logits of the one forest that fits the rows, as a column."""
        logits = self.families.parameters(self.families.fit(data.sums[:, None], 1.0))
        logits, firsts = logits[self.families.linear, 0], self.families.firsts
        levels = Levels.of(data)
        counts = [
            [levels.both(firsts[self.parents] + given, firsts[self.children] + it) for it in (0, 1)]
            for given in (0, 1)
        ]
        low, high = np.diff(np.log(np.add(counts, 0.5)), axis=1)[:, 0]
        logits[self.ends[1]] = low
        return np.asarray(np.r_[logits, high - low][:, None])


def linkable(data: Dataset, has_gaps: Bools) -> Ints:
    return np.flatnonzero((data.families.widths == 2) & ~has_gaps)


def _adder(targets: Ints, count: int) -> sparse.csr_array:
    """Return the matrix that adds each row of another to its target."""
    cells = np.ones(len(targets), np.float32), (targets, np.arange(len(targets)))
    return sparse.csr_array(cells, shape=(count, len(targets)))


class _Tables(NamedTuple):
    """Each state's odds and each variable's total of them; a child's given a parent of 1."""

    odds: Reals
    totals: Reals
    raised_odds: Reals


@dataclass(frozen=True)
class ForestMixture:
    """Forests of equal weights, whose `logits` are the columns."""

    forest: Forest
    logits: Reals

    def log_likelihoods(self, data: Dataset) -> Floats:
        blocks = batches(np.arange(len(data)), BLOCK_ROWS)
        return np.concatenate(
            [self._posteriors(self.forest.features(data, at))[1] for at in blocks]
        )

    def gradient(self, features: Reals) -> Reals:
        """Return the gradient of some rows' log-likelihood in `logits`."""
        forest, (odds, totals, raised_odds) = self.forest, self._tables
        (parents, children), posteriors = forest.ends, self._posteriors(features)[0]
        sums, rows = features @ posteriors, posteriors.sum(axis=0)
        states, links, gaps = np.split(sums, [len(odds), len(self.logits)])
        given, shares = states[parents], rows / totals
        shares[forest.gappy] -= gaps / totals[forest.gappy]
        expected = given * raised_odds / (1 + raised_odds)
        states -= odds * shares[forest.owners]
        states[children] += given * odds[children] / totals[forest.children] - expected
        links -= expected
        return np.asarray(sums[: len(self.logits)])

    def add_to(self, builder: CircuitBuilder) -> int:
        forest, logits = self.forest, self.logits.astype(np.float64)
        # For each variable, what its children add to each forest, shaped (its states, forests).
        below: list[list[Ints]] = [[] for _ in range(len(forest.families))]

        def nodes(variable: int, own: Floats) -> Ints:
            """Add a variable and all below it, for logits shaped (..., states but the first)."""
            position = forest.families.positions[variable]
            if not below[variable]:
                return _leaves(builder, position, own)
            states = builder.leaves(Indicator, position, [[[0]], [[1]]])
            factors = np.stack(np.broadcast_arrays(states, *below[variable]), axis=-1)
            return builder.sums(builder.products(factors).T, expit(own * [-1, 1]))

        for link in reversed(range(len(forest.children))):
            low, rise = logits[forest.ends[1][link]], logits[len(forest.owners) + link]
            table = np.stack([low, low + rise])[..., None]
            below[forest.parents[link]].append(nodes(forest.children[link], table))
        roots = np.setdiff1d(np.arange(len(below)), forest.children)
        factors = [nodes(at, logits[np.flatnonzero(forest.owners == at)].T) for at in roots]
        return int(builder.sums(builder.products(np.transpose(factors)), 1 / logits.shape[1]))

    @cached_property
    def _tables(self) -> _Tables:
        forest, odds = self.forest, np.exp(self.logits)
        odds, ratios = np.split(odds, [len(forest.owners)])
        return _Tables(odds, 1 + forest.by_owner @ odds, odds[forest.ends[1]] * ratios)

    @cached_property
    def _coefficients(self) -> tuple[Reals, Reals]:
        """The slopes and intercepts of each forest's weighted log-likelihood, in the features."""
        forest, norms = self.forest, np.log(self._tables.totals)
        slopes = np.vstack([self.logits, norms[forest.gappy]])
        if len(forest.children):
            changes = norms[forest.children] - np.log(1 + self._tables.raised_odds)
            slopes[: len(forest.owners)] += forest.by_parent @ changes
        return slopes, -math.log(norms.shape[1]) - norms.sum(axis=0)

    def _posteriors(self, features: Reals) -> tuple[Reals, Floats]:
        """Return the forests' posteriors, shaped (rows, forests), and the rows' log-likelihoods."""
        slopes, intercepts = self._coefficients
        joint = features.T @ slopes
        return joint, tree_passes.normalise_rows(joint, intercepts)


def _leaves(builder: CircuitBuilder, position: int, logits: Floats) -> Ints:
    """Add one leaf for each different row of logits."""
    rows = logits.reshape(math.prod(logits.shape[:-1]), logits.shape[-1])
    distinct, places = np.unique(rows, axis=0, return_inverse=True)
    masses = softmax(np.c_[np.zeros(len(distinct)), distinct], axis=1)
    return builder.leaves(Categorical, position, masses)[places.reshape(logits.shape[:-1])]
