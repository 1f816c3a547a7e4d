"""Rows' weights, as repeats, and an order of rows that does not depend on how they were given."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pgmweave import QueryError
from pgmweave.toolkit import Floats, Ints
from pgmweave_learn.data.encoding import Codes

# Whole weights are counts, and are repeated exactly up to this many rows.
_MOST_REPEATS = 200_000


def checked_weights(given: Any, count: int) -> Floats:
    try:
        weights = np.asarray(1 if given is None else given, np.float64)
    except (TypeError, ValueError) as error:
        raise QueryError(f"sample_weight must hold numbers: {error}") from None
    if weights.shape not in ((), (count,)):
        raise QueryError(f"sample_weight has the shape {weights.shape}, not ({count},)")
    weights = np.broadcast_to(weights, count)
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        at = bad.argmax()
        raise QueryError(f"sample_weight is {weights[at]} in row {at}, not a number from 0")
    if not weights.any():
        raise QueryError("sample_weight is zero in every row; at least one must be non-zero")
    return weights


def repeats(given: Any, count: int, rng: np.random.Generator) -> Ints:
    """Return the rows, each as often as it weighs. Weights that are not whole have the mean 1."""
    weights = checked_weights(given, count)
    total, kept = weights.sum(), np.count_nonzero(weights)
    wanted = kept if (weights % 1).any() else min(total, max(kept, _MOST_REPEATS))
    if wanted != total or (weights % 1).any():
        # Systematic resampling: each row comes as often as it should, rounded up or down.
        order, weights = rng.permutation(count), weights * (wanted / total)
        weights[order] = np.diff(np.floor(weights[order].cumsum() + rng.random()), prepend=0)
    return np.repeat(np.arange(count), weights.astype(np.int64))


def rows_of(table: Any, rows: Ints) -> Any:
    return table[rows] if sparse.issparse(table) else table.iloc[rows]


def shuffled_order(codes: Codes, labels: Ints | None = None) -> Ints:
    """Order rows by a hash of their cells, which shuffles them and puts copies side by side."""
    matrix = sparse.csr_array(codes, copy=True)
    matrix.data[np.isnan(matrix.data)] = np.pi
    keys = matrix @ np.random.default_rng(0).random(codes.shape[1])
    hashes = pd.util.hash_array(keys if labels is None else keys + np.e * labels)
    return np.argsort(hashes, kind="stable")
