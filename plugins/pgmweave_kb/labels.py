"""Probabilities that come with their states' names: dicts, pandas objects and pgmpy CPDs.

Reading these by position would silently swap states, so the labels decide.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from pgmweave import ModelError
from pgmweave.arrays import Name
from pgmweave.tables import Spellings
from pgmweave_kb.problems import Problems, some


def unlabelled(given: Any, states: Sequence[Name], conditions: Sequence[Name] | None = None) -> Any:
    """Return one distribution, or one for each of `conditions`, in the order of `states`."""
    if isinstance(given, np.ndarray):
        return given
    if hasattr(given, "columns"):
        given = given.T
    if hasattr(given, "items"):
        pairs = list(given.items())
        order = _order([label for label, _ in pairs], conditions or states)
        given = [pairs[position][1] for position in order]
    if conditions is not None and isinstance(given, list | tuple):
        return [unlabelled(row, states) for row in given]
    return given


def unlabelled_cpts(
    overrides: Mapping[Name, Any],
    parents: Mapping[Name, Sequence[Name]],
    states: Mapping[Name, Sequence[Name]],
) -> dict[Name, Any]:
    """Return nodes' own CPTs, laid out as `Network` takes them."""
    problems, cpts = Problems(), {}
    for node, given in overrides.items():
        with problems.at(f"overrides[{node!r}]", node):
            if hasattr(given, "state_names"):
                cpts[node] = _from_cpd(given, node, parents[node], states)
            else:
                cpts[node] = _from_rows(given, node, parents[node], states)
    problems.check()
    return cpts


def _from_rows(
    given: Any, node: Name, parents: Sequence[Name], states: Mapping[Name, Sequence[Name]]
) -> Any:
    if isinstance(given, np.ndarray):
        return given
    if not parents and not hasattr(given, "columns"):
        return unlabelled(given, states[node])
    if len(parents) == 1:
        return unlabelled(given, states[node], states[parents[0]])
    if parents and hasattr(given, "columns") and set(given.index.names) == set(parents):
        given = given.reorder_levels(list(map(given.index.names.index, parents)))
    return unlabelled(given, states[node], list(product(*map(states.__getitem__, parents))))


def _from_cpd(
    cpd: Any, node: Name, parents: Sequence[Name], states: Mapping[Name, Sequence[Name]]
) -> Any:
    family, axes = (*parents, node), list(cpd.variables)
    if axes[0] != node or set(axes) != set(family):
        raise ModelError(
            f"this CPD is of {axes[0]!r} given {axes[1:]}, but the parents are {list(parents)}"
        )
    orders = [_order(cpd.state_names[member], states[member]) for member in family]
    return np.asarray(cpd.values).transpose(list(map(axes.index, family)))[np.ix_(*orders)]


def _order(labels: Iterable[Name], names: Sequence[Name]) -> list[int]:
    """Return where each name stands among the labels."""
    labels, counted = list(labels), list(range(len(names)))
    found = list(map(Spellings(names).find, labels))
    if len(found) == len(names) and set(found) == set(counted):
        return sorted(counted, key=lambda position: found[position] or 0)
    # pandas and pgmpy count from 0 where they are given no names.
    if list(map(str, labels)) == list(map(str, counted)):
        return counted
    raise ModelError(f"the numbers are labelled {some(labels)}, but should be {some(names)}")
