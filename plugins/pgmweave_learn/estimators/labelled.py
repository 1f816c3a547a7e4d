"""Rows with their classes, the choice of features by HSIC, and a fitted model for each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from pgmweave import Circuit, CircuitBuilder, Indicator
from pgmweave.toolkit import Floats, Ints, Name
from pgmweave_circuit import Passes
from pgmweave_learn.data.batching import dense_blocks
from pgmweave_learn.data.dataset import Dataset
from pgmweave_learn.data.encoding import Codes
from pgmweave_learn.fitting.hidden_tree import HiddenTree


@dataclass(frozen=True)
class Labelled:
    """The same rows as a `Dataset` and as codes. Labels are numbers below `class_count`."""

    data: Dataset
    codes: Codes
    labels: Ints
    class_count: int

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Ints) -> "Labelled":
        return Labelled(self.data.take(rows), self.codes[rows], self.labels[rows], self.class_count)

    def with_codes(self, codes: Codes) -> "Labelled":
        data = Dataset.of(self.data.schema, codes, self.data.units)
        return Labelled(data, codes, self.labels, self.class_count)

    def class_rows(self) -> list[Ints]:
        sizes = np.bincount(self.labels)
        return np.split(np.argsort(self.labels, kind="stable"), sizes.cumsum()[:-1])

    @property
    def log_frequencies(self) -> Floats:
        return np.log(np.bincount(self.labels) / len(self))

    def class_sums(self) -> Floats:
        """Return each feature's sum over each class, shaped (features, classes)."""
        return np.column_stack([self.data.take(rows).sums for rows in self.class_rows()])

    @property
    def is_bag(self) -> bool:
        """Whether the rows are like texts: sparse, with amounts that are never negative."""
        return sparse.issparse(self.codes) and not (self.codes.data < 0).any()


def hsic(rows: Labelled) -> Floats:
    """Return each variable's dependence on the class, by the normalised Hilbert-Schmidt criterion.

    The kernels are linear in the standardised features, and so quadratic in a continuous value.
    """
    data, families, sums = rows.data, rows.data.families, rows.class_sums()
    observed = sums[families.firsts[families.owners]]
    totals = np.maximum(observed.sum(axis=1), 1)
    means = sums.sum(axis=1) / totals
    between = ((sums - observed * means[:, None]) ** 2 / np.maximum(observed, 1)).sum(axis=1)
    variances = data.squares / totals - means**2
    shares = np.divide(between, variances, out=np.zeros(len(means)), where=variances > 1e-12)
    shares[families.firsts] = 0
    return np.asarray(np.add.reduceat(shares, families.firsts) / len(rows))


class ClassModels(NamedTuple):
    """P(row | class) for each class, as hidden trees or circuits, and the classes' log weights."""

    models: Sequence[HiddenTree] | Sequence[Circuit]
    log_weights: Floats

    def scores(self, rows: Labelled) -> Floats:
        """Return log P(row, class), but for a constant in each row, shaped (rows, classes)."""
        scores = np.column_stack([_log_likelihoods(model, rows) for model in self.models])
        return scores + self.log_weights


def joint_circuit(
    fits: Sequence[ClassModels], data: Dataset, target: Name, classes: Sequence[Name]
) -> Circuit:
    """Mix each class's models, and sum the classes, each times its indicator of `target`.

    The fits must have the same class weights.
    """
    builder = CircuitBuilder()

    def add(model: HiddenTree | Circuit) -> int:
        if isinstance(model, Circuit):
            return builder.graft(model)
        return model.add_to(builder, data.units)

    roots = np.transpose([list(map(add, fit.models)) for fit in fits])
    if len(fits) > 1:
        roots = builder.sums(roots, 1 / len(fits))
    indicators = builder.leaves(Indicator, data.width, np.arange(len(roots))[:, None])
    builder.sums(builder.products(np.c_[roots, indicators]), softmax(fits[0].log_weights))
    return builder.build({**data.schema.states, target: classes})


def _log_likelihoods(model: Any, rows: Labelled) -> Floats:
    if isinstance(model, HiddenTree):
        return model.log_likelihoods(rows.data.take(None, model.shape.variables))
    return np.concatenate(list(map(Passes(model).log_likelihoods, dense_blocks(rows.codes))))
