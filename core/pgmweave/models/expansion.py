"""Expanding one small table per parent into whole CPTs, for many families at once.

Inside, arrays are (family, child state, parent configuration), so that the long axis runs fastest.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from pgmweave.base.arrays import Floats

#: A vector over the child's states, then a (parent state, child state) table for each parent.
Terms: TypeAlias = Sequence[Any]
#: What expanding takes for each entry, with the working arrays.
EXPANSION_BYTES = 32
_Key = TypeVar("_Key")


def _expand(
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


def _outer(
    combine: Callable[[Floats, Floats], Floats], terms: Floats, sizes: Sequence[int]
) -> Floats:
    """Combine the first term with one of each parent's, in every way; the last runs fastest."""
    families, states, end = terms.shape
    table = terms[:, :, :1]
    for size in reversed(sizes):
        combined = combine(terms[:, :, end - size : end, None], table[:, :, None])
        table, end = combined.reshape(families, states, size * table.shape[2]), end - size
    return table


def expand_products(families: Mapping[_Key, Terms]) -> dict[_Key, Floats]:
    """Return CPTs proportional to the product of terms given as logarithms; NaN for a row of 0."""
    return _expand(families, _normalised_product)


def _normalised_product(terms: Floats, sizes: Sequence[int]) -> Floats:
    table = _outer(partial(np.add, order="C"), terms, sizes)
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
    return _expand(ascending, _noisy_max) | _expand(descending, _noisy_max_descending)


def _noisy_max(terms: Floats, sizes: Sequence[int]) -> Floats:
    """Return the distribution of the largest of independent effects, with states ascending."""
    return np.minimum(_outer(_larger, terms, sizes), 1.0)


def _larger(effect: Floats, others: Floats) -> Floats:
    """Add up the ways to reach each level. With no subtraction, rare ones keep their digits."""
    table: Floats = np.multiply(effect.cumsum(1), others, order="C")
    table[:, 1:] += effect[:, 1:] * others[:, :-1].cumsum(1)
    return table


def _noisy_max_descending(terms: Floats, sizes: Sequence[int]) -> Floats:
    return _noisy_max(terms[:, ::-1], sizes)[:, ::-1]
