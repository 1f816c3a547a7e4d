"""Expanding one small table per parent into whole CPTs, for many families at once.

Inside, arrays are (family, child state, parent configuration), so that the long axis runs fastest.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from pgmweave import check_memory
from pgmweave.arrays import Floats, Name

#: A vector over the child's states, then a (parent state, child state) table for each parent.
Terms: TypeAlias = Sequence[Any]

_Key = TypeVar("_Key")
# The tables, the network's copy of them, and the working arrays of both.
_BYTES_PER_ENTRY = 48


def check_size(
    parents: Mapping[Name, Sequence[Name]],
    states: Mapping[Name, Sequence[Name]],
    max_memory: float | str | None,
) -> None:
    """Raise `TooLargeError`, naming the largest table, if a network's CPTs cannot be held."""
    sizes = {}
    for node, its_parents in parents.items():
        size = len(states[node])
        for parent in its_parents:
            size *= len(states[parent])
        sizes[node] = size
    if sizes:
        largest = max(sizes, key=sizes.__getitem__)
        digits = math.log10(sizes[largest])
        entries = f"{sizes[largest]:,}" if digits < 15 else f"about 10^{digits:.0f}"
        detail = (
            f"the largest is that of {largest!r}, with {len(parents[largest]):,} parents and "
            f"{entries} entries. Put intermediate nodes between it and its parents"
        )
        needed = _BYTES_PER_ENTRY * sum(sizes.values())
        check_memory(needed, "writing the CPTs", max_memory, detail)


def expand(
    families: Mapping[_Key, Terms], formula: Callable[[Floats, Sequence[int]], Floats]
) -> dict[_Key, Floats]:
    """Return each family's CPT. Families of one shape go through `formula` together.

    It gets their terms side by side along the last axis, and the parents' numbers of states.
    """
    by_shape = defaultdict(list)
    for key, terms in families.items():
        by_shape[tuple(map(len, terms))].append(key)
    cpts: dict[_Key, Floats] = {}
    for (_, *sizes), keys in by_shape.items():
        start, *factors = map(np.array, zip(*map(families.__getitem__, keys), strict=True))
        tables = formula(np.concatenate([start[:, None], *factors], 1).swapaxes(1, 2), sizes)
        cpts.update(zip(keys, np.ascontiguousarray(tables.swapaxes(1, 2)), strict=True))
    return cpts


def outer(operation: np.ufunc, terms: Floats, sizes: Sequence[int]) -> Floats:
    """Combine the first term with one of each parent's, in every way; the last runs fastest."""
    families, states, end = terms.shape
    table = terms[:, :, :1]
    for size in reversed(sizes):
        combined = operation(terms[:, :, end - size : end, None], table[:, :, None], order="C")
        table, end = combined.reshape(families, states, size * table.shape[2]), end - size
    return table


def normalised_product(terms: Floats, sizes: Sequence[int]) -> Floats:
    """Multiply terms given as logarithms, and normalise. A row of zeros becomes NaN."""
    table = outer(np.add, terms, sizes)
    with np.errstate(invalid="ignore"):
        table -= table.max(1, keepdims=True)
    np.exp(table, out=table)
    table /= table.sum(1, keepdims=True)
    return table


def expand_noisy_max(
    families: Mapping[_Key, Terms], is_descending: Callable[[_Key], bool]
) -> dict[_Key, Floats]:
    """Return noisy-MAX CPTs, from a leak and effects. Noisy-OR is the case of two states."""
    descending = {key: terms for key, terms in families.items() if is_descending(key)}
    ascending = {key: terms for key, terms in families.items() if key not in descending}
    return expand(ascending, _noisy_max) | expand(descending, _noisy_max_descending)


def _noisy_max(terms: Floats, sizes: Sequence[int]) -> Floats:
    """Return the distribution of the largest of independent effects, with states ascending."""
    # Chances of exceeding a level are combined, not those of staying under it: taking the latter
    # from 1 would lose the digits of a rare effect.
    exceeding = np.minimum(np.add.accumulate(terms[:, :0:-1], 1)[:, ::-1], 1.0)
    with np.errstate(divide="ignore"):
        exceeds = 0.0 - np.expm1(outer(np.add, np.log1p(-exceeding), sizes))
    table: Floats = np.concatenate([outer(np.multiply, terms[:, :1], sizes), exceeds], 1)
    table[:, 1:-1] -= exceeds[:, 1:]
    return np.maximum(table, 0.0, out=table)


def _noisy_max_descending(terms: Floats, sizes: Sequence[int]) -> Floats:
    return _noisy_max(terms[:, ::-1], sizes)[:, ::-1]
