"""Scores of sets of variables, counted once and remembered.

BIC and BDeu both give a family the term of all its variables less the term of its parents. So a
set is counted once for every family that it is part of, whichever member is the child.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmweave.jit import inline, leaf, leaf_kernel
from pgmweave.toolkit import Floats, Ints

Words = NDArray[np.uint64]

#: No family has a larger table.
MOST_CELLS = 1 << 16
#: A variable of more states than these is never counted by bits.
MOST_STATES_BY_BITS = 256
_PROBES = 8

_ALTERNATE, _PAIRS, _NIBBLES, _BYTES = (
    np.uint64(int(byte * 8, 16)) for byte in ("55", "33", "0f", "01")
)
_1, _2, _4, _56 = map(np.uint64, (1, 2, 4, 56))


class Tally(NamedTuple):
    """Complete cases, the terms that are known, and room to count in.

    Attributes:
        codes: State positions, shaped (variables, rows).
        bits: For each state but a variable's commonest, a bit for each row that has it. A
            variable's begin at `state_starts`.
        most_cells_by_bits: Up to so many, counting each cell beats going through the rows.
        state_marks, conjunctions: A random number for each of those states, and a hash table of
            the keys of sets of them, with how many rows have them all.
        marks: A random number for each variable. A set's key is the XOR of its members' marks.
        keys, terms: A hash table of the sets that were counted; a key of 0 is a free place.
        n_log_n: Of the cases that each number of rows stands for.
        penalty: BIC's for a free parameter.
        imaginary: BDeu's equivalent sample size; 0 for BIC.
        weight: The cases that a row stands for.
    """

    codes: NDArray[np.uint16]
    sizes: Ints
    bits: Words
    state_starts: Ints
    most_cells_by_bits: int
    state_marks: Ints
    conjunctions: Ints
    marks: Ints
    keys: Ints
    terms: Floats
    n_log_n: Floats
    penalty: float
    imaginary: float
    weight: float
    masks: Words
    turns: Ints
    chosen: Ints
    counts: NDArray[np.int32]
    cell_of_row: NDArray[np.uint16]


@inline
def _ones(word: np.uint64) -> np.uint64:
    """Count a word's bits, in the form that LLVM turns into one instruction."""
    word = word - ((word >> _1) & _ALTERNATE)
    word = (word & _PAIRS) + ((word >> _2) & _PAIRS)
    return (((word + (word >> _4)) & _NIBBLES) * _BYTES) >> _56


@leaf
def _shared_rows(left: Words, right: Words) -> int:
    total = np.uint64(0)
    for word in range(len(left)):
        total += _ones(left[word] & right[word])
    return np.int64(total)  # type: ignore[return-value]


@leaf
def _rows_with(tally: Tally, size: int, masked: int) -> int:
    """Count the rows with the first `size` states in `chosen`.

    `masks[depth]` gets the rows with the first `depth` of them, and has those up to `masked`.
    """
    for depth in range(masked, size - 1):
        left, right = tally.masks[depth], tally.bits[tally.chosen[depth]]
        both = tally.masks[depth + 1]
        for word in range(len(left)):
            both[word] = left[word] & right[word]
    return _shared_rows(tally.masks[size - 1], tally.bits[tally.chosen[size - 1]])


@leaf
def _count_conjunctions(tally: Tally, members: Ints, cells: int) -> None:
    """Count a table in which each member's state 0 stands for any state.

    Such a cell is also one of every larger set of members, so most were counted before.
    """
    counts, turns, chosen, known = tally.counts, tally.turns, tally.chosen, tally.conjunctions
    turns[: len(members)], counts[0] = 0, len(tally.cell_of_row)
    size, masked, key = 0, 0, 0
    for cell in range(1, cells):
        at, stride = len(members) - 1, 1
        while True:
            if turns[at]:
                size -= 1
                key ^= tally.state_marks[chosen[size]]
            turns[at] += 1
            if turns[at] < tally.sizes[members[at]]:
                break
            turns[at], stride, at = 0, stride * tally.sizes[members[at]], at - 1
        chosen[size] = tally.state_starts[members[at]] + turns[at] - 1
        key, masked, size = key ^ tally.state_marks[chosen[size]], min(masked, size), size + 1
        counts[cell] = 0
        if counts[cell - turns[at] * stride]:
            place = key & (len(known) - 1)
            if known[place, 0] != key:
                known[place, 0], known[place, 1] = key, _rows_with(tally, size, masked)
                masked = size - 1
            counts[cell] = known[place, 1]


@leaf
def _count_by_bits(tally: Tally, members: Ints, cells: int) -> None:
    """A member's commonest state has the rows that its others leave (Moore and Lee 1998)."""
    _count_conjunctions(tally, members, cells)
    counts, span = tally.counts, cells
    for member in members:
        stride = span // tally.sizes[member]
        for start in range(0, cells, span):
            for other in range(start + stride, start + span, stride):
                for cell in range(stride):
                    counts[start + cell] -= counts[other + cell]
        span = stride


@leaf
def _count_by_rows(tally: Tally, members: Ints, cells: int) -> None:
    cell_of_row, counts = tally.cell_of_row, tally.counts
    cell_of_row[:] = 0
    counts[:cells] = 0
    for member in members:
        codes, size = tally.codes[member], np.uint16(tally.sizes[member])
        for row in range(len(cell_of_row)):
            cell_of_row[row] = cell_of_row[row] * size + codes[row]
    for row in range(len(cell_of_row)):
        counts[cell_of_row[row]] += 1


@leaf
def _counted_term(tally: Tally, members: Ints) -> float:
    cells, has_bits = 1, True
    for member in members:
        cells *= tally.sizes[member]
        has_bits &= tally.sizes[member] <= MOST_STATES_BY_BITS
        if cells > MOST_CELLS:
            return -math.inf
    if has_bits and cells <= tally.most_cells_by_bits:
        _count_by_bits(tally, members, cells)
    else:
        _count_by_rows(tally, members, cells)
    total, share = -tally.penalty * cells, tally.imaginary / cells
    of_nothing = math.lgamma(share) if share else 0.0
    for count in tally.counts[:cells]:
        if not share:
            total += tally.n_log_n[count]
        elif count:
            total += math.lgamma(count * tally.weight + share) - of_nothing
    return total


@inline
def term(tally: Tally, members: Ints, key: int) -> float:
    """Return the term of a set, given its key; -inf if its table is too large."""
    keys, mask, key = tally.keys, len(tally.keys) - 1, key | 1
    for probe in range(_PROBES):
        place = ((key >> 1) + probe) & mask
        if keys[place] == key:
            return tally.terms[place]  # type: ignore[no-any-return]
        if not keys[place]:
            break
    keys[place], tally.terms[place] = key, _counted_term(tally, members)
    return tally.terms[place]  # type: ignore[no-any-return]


@leaf
def key_of(tally: Tally, members: Ints) -> int:
    key = 0
    for member in members:
        key ^= tally.marks[member]
    return key


@leaf_kernel
def family_score(tally: Tally, family: Ints) -> float:
    """Return the score of a family, whose child comes first."""
    key = key_of(tally, family)
    whole = term(tally, family, key)
    if whole == -math.inf:
        return whole
    return whole - term(tally, family[1:], key ^ tally.marks[family[0]])


@leaf
def score_additions(
    tally: Tally, family: Ints, size: int, score: float, candidates: Ints, scores: Floats
) -> None:
    """Score `family[:size]` with each candidate as one more parent, which goes in `family[size]`.

    Under BIC, a parent that costs more than the family has left to explain gets -inf uncounted.
    """
    key, child_mark = key_of(tally, family[:size]), tally.marks[family[0]]
    cost = tally.penalty * (tally.sizes[family[0]] - 1)
    for parent in family[1:size]:
        cost *= tally.sizes[parent]
    for at, candidate in enumerate(candidates):
        scores[at], family[size], its = -math.inf, candidate, key ^ tally.marks[candidate]
        if not cost or cost * tally.sizes[candidate] < -score:
            whole = term(tally, family[: size + 1], its)
            if whole > -math.inf:
                scores[at] = whole - term(tally, family[1 : size + 1], its ^ child_mark)
