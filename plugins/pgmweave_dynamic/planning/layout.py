"""A program as the kernels read it."""

from typing import Any, NamedTuple

import numpy as np

from pgmweave.jit import record


def _record(fields: str) -> np.dtype[Any]:
    return record(**dict.fromkeys(fields.split(), np.uint64))


#: Slots, and the ranges of the offsets for the cells of `out` and for the terms of each.
OPERATION = _record("out left right cells terms end")
#: Points `slot` at `source` plus a stride for each state; `unseen` stands for an empty cell.
SELECTOR = _record("slot source variable lag stride unseen")
#: A table to add to the results at the address of the slot `place`; or a leaf whose last axis has
#: the `size` states of the variable `place`.
READING = _record("slot size place")
#: For `chain`: a vector over the hidden variable, or with a stride of 0 a number.
FACTOR = _record("slot stride")
#: One kind of step: ranges of the other records, the slots that link it to its neighbours, and
#: for `chain` those of the transition matrix.
ROUTINE = _record(
    "selectors selectors_end forward backward backward_end readings readings_end "
    "past belief future earlier goes_back factors factors_end matrix transposed"
)


class Program(NamedTuple):
    """`routines` has one for the later steps, and then one for the first."""

    routines: Any
    operations: Any
    selectors: Any
    readings: Any
    factors: Any
    left_offsets: Any
    right_offsets: Any
    addresses: Any
