"""`SPNDensity`: a learned circuit as a scikit-learn density estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from pgmweave.toolkit import Floats
from pgmweave_learn.data.batching import dense_blocks
from pgmweave_learn.data.cases import Cases
from pgmweave_learn.data.weighting import checked_weights
from pgmweave_learn.estimators.inputs import table_of
from pgmweave_learn.estimators.joint import JointEstimator
from pgmweave_learn.estimators.streaming import Streaming
from pgmweave_learn.fitting.streams import StepwiseEM
from pgmweave_learn.fitting.weights import STREAM_SMOOTHING


class SPNDensity(DensityMixin, Streaming, JointEstimator):  # type: ignore[misc]
    """The parameters are those of `learn_spn`; `options` is a dict of the learner's own.

    Attributes:
        circuit_: The learned `Circuit`.
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        table = table_of(self, X)
        self._learn(table, sample_weight)
        self._restart(sample_weight, table.shape[0])
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the structure from the first batch, and the numbers in it from every batch."""
        names = list(self.circuit_.variables) if hasattr(self, "circuit_") else None
        table = table_of(self, X, names)
        weights = checked_weights(sample_weight, table.shape[0])
        if pool := self._pooled(table, weights):
            self._learn(*pool)
            self._restart(pool[1], len(pool[1]))
            self._keep_if_few(*pool)
            return self
        cases = Cases.of(self.circuit_, table)
        stream = self._stream or StepwiseEM(self.circuit_, cases, self._rows, STREAM_SMOOTHING)
        self._update(stream, cases, weights, self._batch_generator())
        return self

    def score_samples(self, X: Any) -> Floats:
        """Return log P(row) for each row. Missing cells are summed out."""
        check_is_fitted(self)
        table = table_of(self, X, list(self.circuit_.variables))
        blocks = dense_blocks(table) if sparse.issparse(table) else [table]
        return np.concatenate([self._fitted.engine.score_samples(block) for block in blocks])

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the total log-likelihood, as `KernelDensity` does."""
        scores = self.score_samples(X)
        weights = checked_weights(sample_weight, len(scores))
        return float(scores[weights > 0] @ weights[weights > 0])

    def sample(self, n_samples: int = 1, random_state: Any = None) -> pd.DataFrame:
        check_is_fitted(self)
        return self._fitted.engine.sample(n_samples, seed=random_state)
