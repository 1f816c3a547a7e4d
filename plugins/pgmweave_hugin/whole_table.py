"""A tiny Bayesian network as one table, which is read sooner than any query is planned."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pgmweave import Network
from pgmweave.arrays import Floats, Ints
from pgmweave.jit import bind, leaf, leaf_kernel
from pgmweave_hugin.propagation import SAFE_TOTAL
from pgmweave_hugin.question import UNOBSERVED

_MOST_ENTRIES, _MOST_VARIABLES, _BYTES_PER_ENTRY = 4096, 12, 32


class WholeTable:
    """Answers joints and marginal MAP for hard evidence; with None if P(e) is zero or nearly so."""

    def __init__(self, network: Network) -> None:
        operands: list[Any] = []
        for (_, cpt), scope in zip(network.factors, network.scopes, strict=True):
            operands += cpt, scope
        table = np.einsum(*operands, np.arange(len(network.variables))).flatten()
        self._unobserved = np.full(len(network.variables), UNOBSERVED)
        self._counts, self._room = network.cardinalities.tolist(), (2, len(table))
        example = self._unobserved, np.empty(self._room, np.int64), table
        self._read = bind(_read, (table, network.cardinalities), example)

    @staticmethod
    def suits(network: Network, max_memory: float | None) -> bool:
        few = network.is_bayesian and 0 < len(network.variables) <= _MOST_VARIABLES
        room = min(_MOST_ENTRIES, (max_memory or math.inf) / _BYTES_PER_ENTRY)
        return few and math.prod(map(len, network.state_names)) <= room

    def read(self, observed: dict[int, int], targets: Sequence[int]) -> tuple[Floats, Ints] | None:
        """Return the targets' joint, and codes for all variables that hold their best states."""
        codes, size = self._unobserved.copy(), 1
        for position, code in observed.items():
            codes[position] = code
        for position in reversed(targets):
            codes[position] = UNOBSERVED - size
            size *= self._counts[position]
        joint = np.zeros(size)
        return (joint, codes) if self._read(codes, np.empty(self._room, np.int64), joint) else None


@leaf
def _add_up(table: Floats, counts: Ints, codes: Ints, lists: Ints, joint: Floats) -> None:
    """Add each entry that agrees with the evidence to its cell of the joint."""
    entries, cells = lists[0], lists[1]
    listed, stride, start, entries[0], cells[0] = 1, 1, 0, 0, 0
    for variable in range(len(counts) - 1, -1, -1):
        if codes[variable] >= 0:
            start += codes[variable] * stride
        else:
            step = UNOBSERVED - codes[variable]
            for index in range(np.uint64(listed * (counts[variable] - 1))):
                entries[index + np.uint64(listed)] = entries[index] + stride
                cells[index + np.uint64(listed)] = cells[index] + step
            listed *= counts[variable]
        stride *= counts[variable]
    for index in range(listed):
        joint[np.uint64(cells[index])] += table[np.uint64(start + entries[index])]


@leaf_kernel
def _read(table: Floats, counts: Ints, codes: Ints, lists: Ints, joint: Floats) -> bool:
    """Fill in a `joint` of zeros, and overwrite the codes of its variables with their best states.

    Such a variable's code is `UNOBSERVED` less its stride in the joint.
    """
    _add_up(table, counts, codes, lists, joint)
    total, best = 0.0, 0
    for cell in range(len(joint)):
        total += joint[cell]
        best = cell if joint[cell] > joint[best] else best
    if not total > SAFE_TOTAL:
        return False
    for cell in range(len(joint)):
        joint[cell] /= total
    for variable in range(len(codes)):
        if codes[variable] < UNOBSERVED:
            codes[variable] = best // (UNOBSERVED - codes[variable]) % counts[variable]
    return True
