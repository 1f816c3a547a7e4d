"""How well a family explains complete cases."""

import math

import numpy as np

import pgmweave as pw
from pgmweave.jit import kernel
from pgmweave.toolkit import Bools, Floats, Ints, starts_of
from pgmweave_fit.data.source import Codes
from pgmweave_fit.search.terms import (
    MOST_CELLS,
    MOST_STATES_BY_BITS,
    Tally,
    family_score,
    score_additions,
)

#: Whether each variable, by row, has each other as a parent.
Arcs = Bools

#: Scores that differ by less than this are equal.
TIE = 1e-6
_FEWEST_PLACES, _MOST_PLACES, _PLACES_PER_PAIR = 1 << 12, 1 << 23, 128
_MOST_CONJUNCTIONS, _CONJUNCTIONS_PER_WORD = 1 << 21, 512
# Going through the rows costs about as much as counting so many cells by bits, but each of those
# also costs as much as so many words.
_MOST_CELLS_BY_BITS, _WORDS_PER_CELL = 600, 100
# So many rows tell which state is the commonest. A mistake costs only time.
_SAMPLED = 1000
_DEEPEST = _MOST_CELLS_BY_BITS.bit_length()


class Scores:
    """BIC, BDeu or the log-likelihood of families. One thread at a time may use it.

    Args:
        kind: "bic", "bdeu" or "likelihood".
        imaginary: BDeu's equivalent sample size.
        weight: The cases that a row stands for.
    """

    def __init__(
        self, codes: Codes, sizes: Ints, kind: str, imaginary: float = 1.0, weight: float = 1.0
    ) -> None:
        count, rows = codes.shape
        wanted = min(max(_PLACES_PER_PAIR * count**2, _FEWEST_PLACES), _MOST_PLACES)
        places, words = 1 << (wanted - 1).bit_length(), -(-rows // 64)
        known = (
            1 << (min(_CONJUNCTIONS_PER_WORD * words, places, _MOST_CONJUNCTIONS) - 1).bit_length()
        )
        starts = starts_of(np.where(sizes <= MOST_STATES_BY_BITS, sizes - 1, 0))
        needed = 2 * codes.size + 8 * words * int(starts[-1]) + 32 * places + 64 * count**2
        pw.check_memory(needed, f"a search over {count:,} variables and {rows:,} rows")
        bits = np.zeros((starts[-1], 8 * words), np.uint8)
        for variable, column in enumerate(codes):
            by_frequency = np.argsort(np.bincount(column[:_SAMPLED], minlength=sizes[variable]))
            states = by_frequency[: starts[variable + 1] - starts[variable]].astype(column.dtype)
            packed = np.packbits(column == states[:, None], axis=1)
            bits[starts[variable] : starts[variable + 1], : packed.shape[1]] = packed
        cases = np.arange(rows + 1) * weight
        self.count, rng = count, np.random.default_rng(0)
        self.tally = Tally(
            np.ascontiguousarray(codes, np.uint16),
            np.array(sizes),
            bits.view(np.uint64),
            starts,
            _MOST_CELLS_BY_BITS * words // (_WORDS_PER_CELL + words),
            np.asarray(rng.integers(1 << 62, size=starts[-1])),
            np.zeros((known, 2), np.int64),
            2 * np.asarray(rng.integers(1 << 62, size=count)),
            np.zeros(places, np.int64),
            np.empty(places),
            cases * np.log(cases, out=np.zeros(rows + 1), where=cases > 0),
            math.log(rows * weight) / 2 if kind == "bic" else 0.0,
            float(imaginary) if kind == "bdeu" else 0.0,
            float(weight),
            np.full((_DEEPEST, words), np.iinfo(np.uint64).max, np.uint64),
            np.zeros(count + 1, np.int64),
            np.zeros(_DEEPEST, np.int64),
            np.zeros(MOST_CELLS, np.int32),
            np.zeros(rows, np.uint16),
        )

    def family(self, child: int, parents: Ints | list[int]) -> float:
        return family_score(self.tally, np.array([child, *parents], np.int64))

    def total(self, arcs: Arcs) -> float:
        return sum(self.family(child, np.flatnonzero(its)) for child, its in enumerate(arcs))

    def gains(self, child: int, parents: Bools, movable: Bools) -> Floats:
        """Return what a child gains by taking or dropping each `movable` parent; else -inf."""
        others = (movable > parents).nonzero()[0]
        return _gains(self.tally, child, parents.nonzero()[0], others, movable)


@kernel
def _gains(tally: Tally, child: int, parents: Ints, candidates: Ints, movable: Bools) -> Floats:
    gains, size = np.empty(len(movable)), len(parents) + 1
    family, scores = np.empty(size + 1, np.int64), np.empty(len(candidates))
    gains[:], family[0] = -math.inf, child
    for at, parent in enumerate(parents):
        family[at + 1] = parent
    score = family_score(tally, family[:size])
    score_additions(tally, family, size, score, candidates, scores)
    for at, candidate in enumerate(candidates):
        gains[candidate] = scores[at] - score
    for at, parent in enumerate(parents):
        if movable[parent]:
            family[at + 1] = parents[-1]
            gains[parent] = family_score(tally, family[: size - 1]) - score
            family[at + 1] = parent
    return gains
