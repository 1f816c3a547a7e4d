"""Counting a case by bucket elimination over its gaps alone (Dechter 1999).

What is observed cuts the network apart, so the cost depends on how the case's gaps adjoin, and not
on how wide the network is. One order serves every case, which therefore needs no planning.
"""

import math
from typing import NamedTuple

import numpy as np

import pgmweave as pw
from pgmweave.jit import inline, kernel, leaf
from pgmweave.toolkit import Floats, Ints

_NONE = -1
# No budget holds a bucket of more variables than these, as each has two states or more.
_WIDEST = 40


class Scopes(NamedTuple):
    """A network's tables as flat arrays, with the logs of their entries, and an order."""

    starts: Ints
    members: Ints
    table_starts: Ints
    sizes: Ints
    order: Ints
    ranks: Ints
    logs: Floats


class _Factors(NamedTuple):
    """One case's factors: its tables, and then the message from each gap's bucket.

    Attributes:
        offsets: Where each one's first entry is, given what is observed.
        starts, ends: Where its gaps are among `members`, which have `strides`. A bucket's own
            variable comes just before those of its message.
        firsts, nexts: Each bucket's factors, as a linked list. The last has those without a gap.
        cells: The size of each bucket's table, which follows its message.
        marks: Zeros by variable, for a step's own use.
    """

    offsets: Ints
    starts: Ints
    ends: Ints
    members: Ints
    strides: Ints
    firsts: Ints
    nexts: Ints
    cells: Ints
    marks: Ints


def scopes_of(network: pw.Network, order: Ints, parameters: Floats) -> Scopes:
    arrays = network.scope_starts, network.scope_members, network.parameter_starts
    with np.errstate(divide="ignore"):
        return Scopes(*arrays, network.cardinalities, order, np.argsort(order), np.log(parameters))


@inline
def _enlist(scopes: Scopes, factors: _Factors, factor: int) -> None:
    """Put a factor in the bucket of whichever of its gaps goes first."""
    bucket = _NONE
    for at in range(factors.starts[factor], factors.ends[factor]):
        if bucket == _NONE or scopes.ranks[factors.members[at]] < scopes.ranks[bucket]:
            bucket = factors.members[at]
    factors.nexts[factor], factors.firsts[bucket] = factors.firsts[bucket], factor


@leaf
def _cut_tables(scopes: Scopes, case: Floats, factors: _Factors) -> int:
    """Reduce each table to its gaps, and return how many `members` that took."""
    factors.firsts[:], used = _NONE, 0
    for table in range(len(case)):
        offset, stride, factors.starts[table] = scopes.table_starts[table], 1, used
        for at in range(scopes.starts[table + 1] - 1, scopes.starts[table] - 1, -1):
            member = scopes.members[at]
            if case[member] == case[member]:
                offset += stride * int(case[member])
            elif scopes.sizes[member] > 1:
                factors.members[used], factors.strides[used], used = member, stride, used + 1
            stride *= scopes.sizes[member]
        factors.offsets[table], factors.ends[table] = offset, used
        _enlist(scopes, factors, table)
    return used


@leaf
def _lay_out(scopes: Scopes, factors: _Factors, used: int, budget: float, gaps: Ints) -> int:
    """Give the buckets their scopes and places, and list them in `gaps`.

    Return their number, or -1 if they would take more than `budget` lookups.
    """
    members, marks = factors.members, factors.marks
    count, offset, lookups = 0, len(scopes.logs), 0.0
    for gap in scopes.order:
        factor = factors.firsts[gap]
        if factor == _NONE:
            continue
        message, start, height, passes = len(scopes.order) + gap, used, 1.0, 2
        members[used], marks[gap], used = gap, 1, used + 1
        while factor != _NONE:
            for at in range(factors.starts[factor], factors.ends[factor]):
                member = members[at]
                if not marks[member]:
                    members[used], factors.strides[used] = member, int(min(height, budget))
                    marks[member], used, height = 1, used + 1, height * scopes.sizes[member]
            factor, passes = factors.nexts[factor], passes + 1
        for at in range(start, used):
            marks[members[at]] = 0
        lookups += passes * height * scopes.sizes[gap]
        if lookups > budget:
            return _NONE
        factors.starts[message], factors.ends[message] = start + 1, used
        factors.offsets[message], factors.cells[gap] = offset, int(height) * scopes.sizes[gap]
        _enlist(scopes, factors, message)
        gaps[count], count, offset = gap, count + 1, offset + int(height) + factors.cells[gap]
    return count


@inline
def _find_entries(scopes: Scopes, factors: _Factors, factor: int, gap: int, entries: Ints) -> None:
    """Write a factor's entry for each cell of a bucket, whose own variable runs fastest."""
    members, marks, message = factors.members, factors.marks, len(scopes.order) + gap
    for at in range(factors.starts[factor], factors.ends[factor]):
        marks[members[at]] = factors.strides[at]
    entries[0], known = factors.offsets[factor], 1
    for at in range(factors.starts[message] - 1, factors.ends[message]):
        size, stride, marks[members[at]] = scopes.sizes[members[at]], marks[members[at]], 0
        for cell in range(known, known * size):
            entries[cell] = entries[cell - known] + stride
        known *= size


@leaf
def _eliminate(scopes: Scopes, factors: _Factors, gap: int, values: Floats, entries: Ints) -> None:
    """Write the logs of a bucket's message, and the gap's probabilities given each of its rows."""
    size, cells = scopes.sizes[gap], factors.cells[gap]
    message, factor = factors.offsets[len(scopes.order) + gap], factors.firsts[gap]
    table = values[message + cells // size :][:cells]
    table[:] = 0
    while factor != _NONE:
        _find_entries(scopes, factors, factor, gap, entries)
        for cell in range(cells):
            table[cell] += values[entries[cell]]
        factor = factors.nexts[factor]
    for row in range(cells // size):
        shares, peak, total = table[row * size :][:size], -math.inf, 0.0
        for log in shares:
            peak = max(peak, log)
        for state, log in enumerate(shares):
            shares[state] = math.exp(log - peak) if log > -math.inf else 0.0
            total += shares[state]
        values[message + row] = peak + math.log(total) if total else peak
        for state in range(size if total else 0):
            shares[state] /= total


@leaf
def _share_out(
    scopes: Scopes, factors: _Factors, gap: int, values: Floats, counts: Floats, entries: Ints
) -> None:
    """Pass the counts of a bucket's message on to its factors, and leave 0 in their place."""
    size, cells = scopes.sizes[gap], factors.cells[gap]
    message, factor = factors.offsets[len(scopes.order) + gap], factors.firsts[gap]
    table = values[message + cells // size :][:cells]
    for row in range(cells // size):
        for cell in range(row * size, (row + 1) * size):
            table[cell] *= counts[message + row]
        counts[message + row] = 0
    while factor != _NONE:
        _find_entries(scopes, factors, factor, gap, entries)
        for cell in range(cells):
            counts[entries[cell]] += table[cell]
        factor = factors.nexts[factor]


def spread_gaps(
    scopes: Scopes, cases: Floats, weights: Floats, budget: float
) -> tuple[Floats, Floats]:
    """Return the cases' logs and expected counts, but NaN and nothing past `budget` lookups.

    An impossible case must have the weight 0.
    """
    count, size = len(scopes.order), len(scopes.logs)
    offsets, starts, ends, nexts = np.empty((4, 2 * count), np.int64)
    members, strides = np.empty((2, len(scopes.members) + (_WIDEST + 1) * count), np.int64)
    firsts, cells, marks, gaps = np.zeros((4, count + 1), np.int64)
    factors = _Factors(offsets, starts, ends, members, strides, firsts, nexts, cells, marks)
    # The buckets' numbers follow the tables' own. Each cell takes three lookups or more.
    values, counts = np.empty(size + int(budget) // 2), np.zeros(size + int(budget) // 2)
    values[:size], logs = scopes.logs, np.full(len(cases), math.nan)
    entries = np.empty(int(budget) // 2, np.int64)
    _count_cases(scopes, factors, cases, weights, budget, gaps, entries, values, counts, logs)
    return logs, counts[:size]


@kernel
def _count_cases(
    scopes: Scopes,
    factors: _Factors,
    cases: Floats,
    weights: Floats,
    budget: float,
    gaps: Ints,
    entries: Ints,
    values: Floats,
    counts: Floats,
    logs: Floats,
) -> None:
    for row, weight in enumerate(weights):
        count = _lay_out(scopes, factors, _cut_tables(scopes, cases[row], factors), budget, gaps)
        if count == _NONE:
            continue
        for gap in gaps[:count]:
            _eliminate(scopes, factors, gap, values, entries)
        factor, logs[row] = factors.firsts[_NONE], 0.0
        while factor != _NONE:
            logs[row] += values[factors.offsets[factor]]
            counts[factors.offsets[factor]] += weight
            factor = factors.nexts[factor]
        for at in range(count if weight else 0):
            _share_out(scopes, factors, gaps[count - 1 - at], values, counts, entries)
