"""Users' data as the cases of a model that already exists."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from pgmweave import Model
from pgmweave.batch import encode_cases
from pgmweave.toolkit import Floats, Ints, array_columns
from pgmweave_learn.data.batching import dense_blocks
from pgmweave_learn.data.encoding import Codes, as_table, encode


def checked_table(data: Any, what: str = "the data") -> Any:
    """As `as_table`, but an array of numbers stays one."""
    is_numeric = isinstance(data, np.ndarray) and data.dtype.kind in "biuf" and data.size
    return data if is_numeric else as_table(data, what)


class Cases:
    """Rows of state positions, values and NaN. Sparse rows are made dense a block at a time."""

    def __init__(self, codes: Codes, weights: Floats | None = None) -> None:
        self._codes = codes
        self.weights = np.ones(len(self)) if weights is None else weights

    @classmethod
    def of(cls, model: Model, data: Any, what: str = "the data") -> "Cases":
        table = checked_table(data, what)
        if sparse.issparse(table):
            table = table[:, array_columns(model.variables, table.shape[1])]
            return cls(encode(dict(zip(model.variables, model.state_names, strict=True)), table))
        return cls(encode_cases(model, table))

    def weighted(self, weights: Floats) -> "Cases":
        return Cases(self._codes[weights > 0], weights[weights > 0])

    def __len__(self) -> int:
        return int(self._codes.shape[0])

    def blocks(self, rows: Ints | None = None) -> Iterator[Floats]:
        """Yield copies of these rows, by default all, in arrays of bounded size."""
        return dense_blocks(self._codes, rows)
