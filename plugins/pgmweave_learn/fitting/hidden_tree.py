"""Hidden Chow-Liu trees: a tree of hidden variables, each emitting a group of columns.

With one column in a group this is the model of Liu and Van den Broeck (2021). With every column
in one group it is a mixture of products, which is evaluated without making any row dense.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from pgmweave import CircuitBuilder
from pgmweave.jit import kernel
from pgmweave.toolkit import Floats, Ints, starts_of
from pgmweave_learn.data.batching import batches
from pgmweave_learn.data.dataset import Dataset, Units
from pgmweave_learn.data.dependence import MAX_COMPARED, Levels, spanning_tree
from pgmweave_learn.data.families import Families, Reals
from pgmweave_learn.fitting import tree_passes

#: Some rows: from `Dataset.dense`, or rows of `Dataset.matrix`.
Block: TypeAlias = Any

BLOCK_ROWS = 256
#: So many pairings that every column is in one group.
FLAT = 64
_ROWS_FOR_SHAPE = 8192


class Tables(NamedTuple):
    """A hidden tree's probabilities and leaf means, or counts or parameters in the same shapes."""

    prior: Reals
    transitions: Reals
    leaves: Any


@dataclass(frozen=True)
class Shape:
    """`variables` lists the columns group by group; a group's parent comes before it."""

    variables: Ints
    group_starts: Ints
    parents: Ints

    @classmethod
    def mixture(cls, width: int) -> "Shape":
        return cls(np.arange(width), np.array([0, width]), np.zeros(1, np.int64))

    def keeps_sparse(self, data: Dataset) -> bool:
        return len(self.parents) == 1 and data.is_sparse

    @staticmethod
    def possible_pairings(data: Dataset, pairings: int) -> int:
        """Return `FLAT` if the columns are too few for two groups, or too many to compare."""
        fits = 1 << pairings < data.width and data.families.starts[-1] <= 3 * MAX_COMPARED
        return pairings if fits else FLAT

    @classmethod
    def chow_liu(cls, data: Dataset, pairings: int, rng: np.random.Generator) -> "Shape":
        """Pair off dependent groups `pairings` times, and join the groups by a Chow-Liu tree."""
        if pairings == FLAT:
            return cls.mixture(data.width)
        strengths = sampled_strengths(data, rng)
        labels = np.arange(data.width)
        for _ in range(pairings):
            merged = _pair_off(strengths)
            shares = 1 / np.bincount(merged)[merged]
            members = sparse.csr_array((shares, (merged, np.arange(len(merged)))))
            strengths, labels = members @ (members @ strengths).T, merged[labels]
        order, parents = spanning_tree(strengths)
        places = np.argsort(order)[labels]
        return cls(np.argsort(places, kind="stable"), starts_of(np.bincount(places)), parents)


def sampled_strengths(data: Dataset, rng: np.random.Generator) -> Floats:
    """Measure pairs' dependence on a bootstrap sample, so that the trees of a mixture differ."""
    sample = data.take(rng.integers(len(data), size=min(len(data), _ROWS_FOR_SHAPE)))
    return Levels.of(sample).g_statistics()


def _pair_off(strengths: Floats) -> Ints:
    """Label nodes in pairs, greedily, the most dependent first."""
    firsts, seconds = np.triu_indices(len(strengths), 1)
    order = np.argsort(-strengths[firsts, seconds], kind="stable")
    labels = np.full(len(strengths), len(strengths) // 2)
    _take_free_pairs(firsts[order], seconds[order], labels)
    return labels


@kernel
def _take_free_pairs(firsts: Ints, seconds: Ints, labels: Ints) -> None:
    free, count = len(labels) // 2, 0
    for pair in range(len(firsts)):
        if labels[firsts[pair]] == free and labels[seconds[pair]] == free:
            labels[firsts[pair]] = labels[seconds[pair]] = count
            count += 1


class HiddenTree:
    """A hidden tree's passes. The data it is given must have its columns in `shape`'s order."""

    def __init__(self, shape: Shape, families: Families, tables: Tables) -> None:
        self.shape, self.families, self.tables = shape, families, tables
        self._starts = families.starts[shape.group_starts]
        self._coefficients = families.coefficients(tables.leaves)

    @classmethod
    def product(cls, families: Families, means: Floats) -> "HiddenTree":
        """Return independent leaves, whose means are one column."""
        tables = Tables(np.ones(1, np.float32), np.empty((0, 1, 1), np.float32), means)
        return cls(Shape.mixture(len(families)), families, tables)

    @property
    def size(self) -> int:
        return sum(table.size for table in self.tables)

    def with_tables(self, tables: Tables) -> "HiddenTree":
        return HiddenTree(self.shape, self.families, tables)

    def add_to(self, builder: CircuitBuilder, units: Units) -> int:
        """Write the tree as a circuit: a product for each hidden state, under a layer of sums."""
        prior, transitions, means = self.tables
        leaves, starts = self.families.add_leaves(builder, units, means), self.shape.group_starts
        factors = [[leaves[start:end]] for start, end in pairwise(starts)]
        for node in range(len(factors) - 1, 0, -1):
            products = builder.products(np.vstack(factors[node]).T)
            sums = builder.sums(products, normalised(transitions[node - 1].astype(np.float64)))
            factors[self.shape.parents[node]].append(sums)
        products = builder.products(np.vstack(factors[0]).T)
        return int(builder.sums(products, normalised(prior.astype(np.float64))))

    def block(self, data: Dataset, rows: Ints) -> Block:
        return data.matrix[rows] if self.shape.keeps_sparse(data) else data.dense(rows)

    def upward(self, block: Block) -> "Beliefs":
        prior, transitions, _ = self.tables
        if sparse.issparse(block):
            zeros = self._coefficients[self.families.firsts].sum(axis=0) + np.log(prior)
            joint = block @ self._coefficients + zeros
            peaks = joint.max(axis=1)
            powers = np.exp(joint - peaks[:, None]).T
            totals = powers.sum(axis=0)
            return Beliefs(peaks + np.log(totals), block, (powers / totals)[None], powers)
        beliefs, messages = np.empty((2, len(self.shape.parents), len(prior), block.shape[1]), "f")
        tree_passes.emit(self._coefficients.astype(np.float32), self._starts, block, beliefs)
        scores = tree_passes.upward(self.shape.parents, prior, transitions, beliefs, messages)
        return Beliefs(scores, block, beliefs, messages)

    def downward(self, upward: "Beliefs", weights: Floats | None = None) -> Tables:
        """Return the expected counts of the rows, each weighted. This uses `upward` up."""
        _, block, beliefs, messages = upward
        transitions = self.tables.transitions
        if weights is not None:
            beliefs[0] *= weights
        roots, pairs = beliefs[0].sum(axis=1), np.empty_like(transitions)
        if sparse.issparse(block):
            sums = block.T @ beliefs[0].T
            sums[self.families.firsts] += roots
        else:
            sums = np.empty(self._coefficients.shape, np.float32)
            tree_passes.downward(self.shape.parents, transitions, beliefs, messages, pairs)
            tree_passes.collect(self._starts, block, beliefs, sums)
        pairs *= transitions
        return Tables(roots, pairs, sums)

    def counts(self, data: Dataset, rows: Ints) -> Tables:
        return self.downward(self.upward(self.block(data, rows)))

    def log_likelihoods(self, data: Dataset) -> Floats:
        """Score rows in the data's own units, without the ln x! of counts."""
        parts = batches(np.arange(len(data)), BLOCK_ROWS)
        return np.concatenate([self.upward(self.block(data, rows)).scores for rows in parts])


class Beliefs(NamedTuple):
    scores: Floats
    block: Block
    beliefs: Reals
    messages: Reals


def step_cost(data: Dataset, pairings: int, states: int, rows: int) -> float:
    """Estimate the work of a gradient step, in multiplications within a matrix product."""
    features, nodes = int(data.families.starts[-1]), -(-data.width >> pairings)
    if pairings == FLAT and data.is_sparse:
        per_row = states * (12 * len(data.values) / len(data) + 80)
    else:
        per_row = states * (nodes * (states + 40) + features)
    return min(rows, len(data)) * per_row + states * (300 * features + 40 * nodes * states)


def normalised(masses: Reals) -> Reals:
    return np.asarray(masses / masses.sum(axis=-1, keepdims=True))
