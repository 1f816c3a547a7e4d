"""What `partial_fit` keeps from one batch to the next."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pgmweave import Circuit
from pgmweave.toolkit import Floats, Ints
from pgmweave_learn.data.cases import Cases
from pgmweave_learn.data.encoding import as_table
from pgmweave_learn.data.weighting import checked_weights, repeats
from pgmweave_learn.estimators.inputs import Fitted
from pgmweave_learn.fitting.streams import Stream
from pgmweave_learn.jobs import generator

# Fewer rows than this show neither the columns' scales nor their states.
_ENOUGH_ROWS = 50


class Streaming:
    circuit_: Circuit
    random_state: Any
    # What 0.2.0 pickled has none of these.
    _stream: Stream | None = None
    _pool: tuple[Any, ...] | None = None
    _rows, _row_weight = 1000, 1.0

    def _restart(self, sample_weight: Any, count: int) -> Ints:
        """Forget earlier batches, and return this one's rows, each as often as it weighs."""
        weights = checked_weights(sample_weight, count)
        kept = repeats(weights, count, generator(self.random_state))
        self._stream, self._pool = None, None
        self._rows, self._row_weight = len(kept), weights.sum() / len(kept)
        return kept

    def _pooled(self, table: Any, *columns: Any) -> tuple[Any, ...] | None:
        """Return all the rows so far, if the structure is still to be learned from them."""
        if self._pool is None:
            return None if hasattr(self, "circuit_") else (table, *columns)
        tables = [self._pool[0], table]
        if any(map(sparse.issparse, tables)):
            table = sparse.vstack([sparse.csr_array(it) for it in tables])
        else:
            table = pd.concat(tables)
        return as_table(table), *map(np.append, self._pool[1:], columns)

    def _keep_if_few(self, table: Any, *columns: Any) -> None:
        if table.shape[0] < _ENOUGH_ROWS:
            self._pool = tuple(it.copy() for it in (table, *columns))

    def _batch_generator(self) -> np.random.Generator:
        """Return other random numbers for each batch, and the same after a pickle."""
        place = self._stream.batches if self._stream else 0
        return np.random.default_rng([int(generator(self.random_state).integers(1 << 63)), place])

    def _update(
        self, stream: Stream, cases: Cases, weights: Floats, rng: np.random.Generator
    ) -> None:
        stream.update(cases.weighted(weights / self._row_weight), rng)
        self._stream, self.circuit_ = stream, stream.result().circuit
        self._fitted = Fitted(self.circuit_)
