"""Bucket elimination over a case's gaps alone (Dechter 1999).

What is observed cuts the network apart, so the cost depends on how the case's gaps adjoin, and not
on how wide the network is. One order serves every case, which therefore needs no planning.
"""

import math
from typing import NamedTuple

from pgmweave.jit import inline, leaf, leaf_kernel
from pgmweave.toolkit import Floats, Ints

_NONE = -1
EXPECTED, BEST, DRAWN = range(3)


class Scopes(NamedTuple):
    """A network's tables as flat arrays, with the logs of their entries, and an order."""

    starts: Ints
    members: Ints
    table_starts: Ints
    sizes: Ints
    order: Ints
    ranks: Ints
    logs: Floats


class Factors(NamedTuple):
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


class Room(NamedTuple):
    """What a case works in.

    Attributes:
        gaps: Those that have a bucket, in their order.
        entries: A factor's entry for each cell of a bucket.
        values, counts: Of the tables' entries, and then of the buckets' messages and cells.
    """

    gaps: Ints
    entries: Ints
    values: Floats
    counts: Floats


@inline
def _enlist(scopes: Scopes, factors: Factors, factor: int) -> None:
    """Put a factor in the bucket of whichever of its gaps goes first."""
    bucket = _NONE
    for at in range(factors.starts[factor], factors.ends[factor]):
        if bucket == _NONE or scopes.ranks[factors.members[at]] < scopes.ranks[bucket]:
            bucket = factors.members[at]
    factors.nexts[factor], factors.firsts[bucket] = factors.firsts[bucket], factor


@leaf
def _cut_tables(scopes: Scopes, case: Floats, factors: Factors) -> int:
    """Reduce each table to its gaps, and return how many `members` that took."""
    factors.firsts[:], used = _NONE, 0
    for table in range(len(case)):
        offset, stride, factors.starts[table] = scopes.table_starts[table], 1, used
        for at in range(scopes.starts[table + 1] - 1, scopes.starts[table] - 1, -1):
            member = scopes.members[at]
            if case[member] == case[member]:
                offset += stride * int(case[member])
            else:
                factors.members[used], factors.strides[used], used = member, stride, used + 1
            stride *= scopes.sizes[member]
        factors.offsets[table], factors.ends[table] = offset, used
        _enlist(scopes, factors, table)
    return used


@leaf
def _lay_out(scopes: Scopes, factors: Factors, used: int, budget: float, gaps: Ints) -> int:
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
def _find_entries(scopes: Scopes, factors: Factors, factor: int, gap: int, entries: Ints) -> None:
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
def _eliminate(
    scopes: Scopes, factors: Factors, gap: int, values: Floats, entries: Ints, goal: int
) -> None:
    """Write a bucket's message as logs, and the gap's probabilities given each of its rows.

    For the goal `BEST` the message has maxima, and the rows stay logs.
    """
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
        for state in range(0 if goal == BEST else size):
            shares[state] = math.exp(shares[state] - peak) if shares[state] > -math.inf else 0.0
            total += shares[state]
        values[message + row] = peak + math.log(total) if total else peak
        for state in range(size if total else 0):
            shares[state] /= total


@leaf
def _share_out(
    scopes: Scopes, factors: Factors, gap: int, values: Floats, counts: Floats, entries: Ints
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


@leaf
def _choose(
    scopes: Scopes, factors: Factors, gap: int, values: Floats, case: Floats, luck: float
) -> int:
    """Return a gap's best state given the later ones or, if `luck` is a share, a drawn one."""
    size, message, row = scopes.sizes[gap], len(scopes.order) + gap, 0
    for at in range(factors.starts[message], factors.ends[message]):
        row += factors.strides[at] * int(case[factors.members[at]])
    shares = values[factors.offsets[message] + factors.cells[gap] // size + row * size :][:size]
    chosen = 0
    for state, share in enumerate(shares):
        if luck != luck:
            chosen = state if share > shares[chosen] else chosen
        elif share and luck >= 0:
            chosen, luck = state, luck - share
    return chosen


@leaf
def _add_posterior(scopes: Scopes, factors: Factors, gap: int, values: Floats, out: Floats) -> None:
    size, cells = scopes.sizes[gap], factors.cells[gap]
    table = values[factors.offsets[len(scopes.order) + gap] + cells // size :][:cells]
    for row in range(cells // size):
        for state in range(size):
            out[state] += table[row * size + state]


@leaf_kernel
def solve(
    scopes: Scopes,
    factors: Factors,
    room: Room,
    goal: int,
    budget: float,
    cases: Floats,
    weights: Floats,
    columns: Ints,
    extra: Floats,
    logs: Floats,
) -> None:
    """Write the logs of the cases that take at most `budget` lookups, and pursue a goal.

    `EXPECTED` adds to `room.counts`, and for each gap that has one of the `columns`, from there
    on to the case's row of `extra`. `BEST` fills in `cases`, and so does `DRAWN`, with a uniform
    number for each cell from `extra`.
    """
    gaps, entries, values, counts = room
    for row, case in enumerate(cases):
        count = _lay_out(scopes, factors, _cut_tables(scopes, case, factors), budget, gaps)
        if count == _NONE:
            continue
        for gap in gaps[:count]:
            _eliminate(scopes, factors, gap, values, entries, goal)
        factor, logs[row] = factors.firsts[_NONE], 0.0
        while factor != _NONE:
            factor, logs[row] = factors.nexts[factor], logs[row] + values[factors.offsets[factor]]
        if not weights[row] or logs[row] == -math.inf:
            continue
        factor = factors.firsts[_NONE] if goal == EXPECTED else _NONE
        while factor != _NONE:
            counts[factors.offsets[factor]] += weights[row]
            factor = factors.nexts[factor]
        for at in range(count - 1, -1, -1):
            gap = gaps[at]
            if goal == EXPECTED:
                _share_out(scopes, factors, gap, values, counts, entries)
                if columns[gap] != _NONE:
                    _add_posterior(scopes, factors, gap, values, extra[row, columns[gap] :])
            else:
                luck = extra[row, gap] if goal == DRAWN else math.nan
                case[gap] = _choose(scopes, factors, gap, values, case, luck)
