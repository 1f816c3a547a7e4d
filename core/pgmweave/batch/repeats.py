"""Asking an engine only once about the rows of a block that are equal."""

import numpy as np

from pgmweave.base.arrays import Floats, Ints
from pgmweave.batch.kernels import group_rows
from pgmweave.jit import interpreted_at_first

# Where so many rows are all different, the rest of the block is not worth a look.
_ROWS_SAMPLED = 256
# Spreading the answers out again costs a copy.
_MOST_DISTINCT = 0.8


class Distinct:
    """The distinct rows of a block as `cases`, or all of them if few repeat."""

    def __init__(self, cases: Floats) -> None:
        self.cases = cases
        self._groups: Ints | None = None
        sample = cases[:_ROWS_SAMPLED]
        if len(sample) > 1 and len(_group(sample)[1]) < len(sample):
            groups, firsts = _group(cases)
            if len(firsts) <= _MOST_DISTINCT * len(cases):
                self.cases, self._groups = _take_rows(cases, firsts), groups

    def spread(self, answers: Floats) -> Floats:
        """Turn an answer for each of `cases` into one for each row of the block."""
        return answers if self._groups is None else _take_rows(answers, self._groups)


@interpreted_at_first
def _group(cases: Floats) -> tuple[Ints, Ints]:
    groups, firsts = np.empty((2, len(cases)), np.int64)
    count = group_rows(np.ascontiguousarray(cases.T).view(np.uint64), groups, firsts)
    return groups, firsts[:count]


def _take_rows(array: Floats, rows: Ints) -> Floats:
    """Select rows, keeping the array's memory order."""
    return array.take(rows, axis=0) if array.flags.c_contiguous else array.T.take(rows, axis=1).T
