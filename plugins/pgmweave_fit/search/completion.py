"""The E-step of structural EM (Friedman 1997), which here draws the gaps by Gibbs sampling."""

from typing import NamedTuple

import numpy as np

import pgmweave as pw
from pgmweave.jit import kernel, leaf, subkernel
from pgmweave.toolkit import Floats, Ints, starts_of
from pgmweave_fit.data.source import Codes
from pgmweave_fit.search.scores import Arcs

# A small table is filled several times over, so that no arc rests on the luck of one draw.
_ROWS_WANTED, _MOST_COPIES = 30_000, 10
_SWEEPS = 5
# So many gaps are drawn side by side, which keeps the loops long and their arrays in cache.
_GAPS_AT_ONCE = 256
# No entry is so small that the product of so many could underflow.
_TABLES_UNSCALED = 16


class _Counted(NamedTuple):
    """A graph's families as flat arrays, and how many rows use each entry of their tables."""

    starts: Ints
    members: Ints
    strides: Ints
    table_starts: Ints
    counts: Ints


class Completion:
    """Cases whose gaps hold draws; at first, from their own column.

    Attributes:
        codes: The rows, `copies` times over.
    """

    def __init__(self, codes: Codes, sizes: Ints, rng: np.random.Generator) -> None:
        self.copies = min(max(_ROWS_WANTED // codes.shape[1], 1), _MOST_COPIES)
        pw.check_memory(12 * codes.size * self.copies, "filling the gaps")
        self.codes = np.tile(codes.astype(np.int16, order="C"), self.copies)
        self._sizes, self._rng = sizes, rng
        self._gaps = [np.flatnonzero(column < 0) for column in self.codes]
        for column, gaps in zip(self.codes, self._gaps, strict=True):
            # A resample may have lost a rare column's every value.
            column[gaps] = rng.choice(seen, len(gaps)) if len(seen := column[column >= 0]) else 0

    def redraw(self, arcs: Arcs) -> list[Floats]:
        """Draw the gaps given the rest of their rows, and count the graph's tables, in turns.

        Return the tables, flat and without zeros, with parents in ascending order.
        """
        counted = self._count(arcs)
        for _ in range(_SWEEPS):
            values = np.concatenate(self._tables(counted))
            for variable, gaps in enumerate(self._gaps):
                tables = np.append(variable, np.flatnonzero(arcs[:, variable]))
                size, luck = int(self._sizes[variable]), self._rng.random(len(gaps))
                _draw(counted, values, tables, size, self.codes, gaps, luck)
        return self._tables(counted)

    def _count(self, arcs: Arcs) -> _Counted:
        members, strides, counts = [], [], []
        for child, parents in enumerate(arcs):
            members.append(family := np.append(child, np.flatnonzero(parents)[::-1]))
            steps = np.cumprod([1, *self._sizes[family]])
            strides.append(steps[:-1])
            entries = sum(map(np.multiply, self.codes[family], steps[:-1, None]))
            counts.append(np.bincount(entries, minlength=steps[-1]))
        starts, table_starts = (starts_of(list(map(len, its))) for its in (members, counts))
        flat = np.concatenate
        return _Counted(starts, flat(members), flat(strides), table_starts, flat(counts))

    def _tables(self, counted: _Counted) -> list[Floats]:
        tables, counts = [], np.split(counted.counts, counted.table_starts[1:-1])
        for size, its in zip(self._sizes, counts, strict=True):
            rows = its.reshape(-1, size) / self.copies + 1 / size
            tables.append((rows / rows.sum(axis=1, keepdims=True)).ravel())
        return tables


@kernel
def _draw(
    counted: _Counted,
    values: Floats,
    tables: Ints,
    size: int,
    codes: Codes,
    gaps: Ints,
    luck: Floats,
) -> None:
    """Draw a variable's gaps and move their counts. `tables` are its own, then its children's."""
    column, steps = codes[tables[0]], np.empty(len(tables), np.int64)
    firsts, odds = np.empty((len(tables), _GAPS_AT_ONCE), np.int64), np.empty((size, _GAPS_AT_ONCE))
    for start in range(0, len(gaps), _GAPS_AT_ONCE):
        rows, odds[:] = gaps[start : start + _GAPS_AT_ONCE], 1.0
        for at, table in enumerate(tables):
            steps[at] = _find_firsts(counted, table, tables[0], codes, rows, firsts[at])
            for state in range(size):
                its = values[state * steps[at] :]
                for gap in range(len(rows)):
                    odds[state, gap] *= its[np.uint64(firsts[at, gap])]
            if (at + 1) % _TABLES_UNSCALED == 0:
                _rescale(odds)
        drawn = _drawn(odds, luck[start : start + len(rows)])
        for at, step in enumerate(steps):
            for gap, row in enumerate(rows):
                counted.counts[np.uint64(firsts[at, gap] + step * column[row])] -= 1
                counted.counts[np.uint64(firsts[at, gap] + step * drawn[gap])] += 1
        for gap, row in enumerate(rows):
            column[row] = drawn[gap]


@leaf
def _find_firsts(
    counted: _Counted, table: int, variable: int, codes: Codes, rows: Ints, firsts: Ints
) -> int:
    """Write each row's entry for a variable's first state, and return the variable's stride."""
    firsts[:], step = counted.table_starts[table], 0
    for at in range(counted.starts[table], counted.starts[table + 1]):
        column, stride = codes[counted.members[at]], counted.strides[at]
        if counted.members[at] == variable:
            step = stride
        else:
            for gap, row in enumerate(rows):
                firsts[gap] += stride * column[np.uint64(row)]
    return step


@leaf
def _rescale(odds: Floats) -> None:
    for gap in range(odds.shape[1]):
        total = 0.0
        for state in range(len(odds)):
            total += odds[state, gap]
        for state in range(len(odds)):
            odds[state, gap] /= total


@subkernel
def _drawn(odds: Floats, luck: Floats) -> Ints:
    """Return a state for each uniform number. This accumulates `odds`."""
    drawn = np.zeros(len(luck), np.int64)
    for state in range(1, len(odds)):
        for gap in range(len(luck)):
            odds[state, gap] += odds[state - 1, gap]
    for state in range(len(odds) - 1):
        for gap in range(len(luck)):
            drawn[gap] += odds[state, gap] < luck[gap] * odds[-1, gap]
    return drawn
