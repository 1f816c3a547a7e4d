"""Drawing the variables of a Bayesian network that have no evidence below them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pgmweave import Network
from pgmweave.jit import inline, leaf, leaf_kernel
from pgmweave.toolkit import Floats, Ints
from pgmweave_anytime.chance import pick

_DENSE, _ASCENDING, _DESCENDING = 0, 1, -1


class Families(NamedTuple):
    """Some of a network's variables, parents first, and the network's own arrays."""

    order: Ints
    kinds: Ints
    state_starts: Ints
    scope_starts: Ints
    scopes: Ints
    parameter_starts: Ints
    parameters: Floats

    @classmethod
    def of(cls, network: Network, order: Sequence[int]) -> "Families":
        kinds = np.full(len(network.variables), _DENSE)
        for name, node in network.noisy.items():
            kinds[network.index(name)] = _DESCENDING if node.descending else _ASCENDING
        arrays = network.state_starts, network.scope_starts, network.scope_members
        views: Any = [its.view() for its in (*arrays, network.parameter_starts, network.parameters)]
        for view in views:
            view.flags.writeable = False  # One type, so one kernel.
        return cls(np.array(order, np.int64), kinds, *views)


@leaf_kernel
def draw(families: Families, draws: Any, tally: Floats, chances: Floats, stream: Any) -> None:
    """Complete `draws` (variable, draw), and add the mean of each conditional to `tally`."""
    for variable in families.order:
        start, size = families.state_starts[variable], _size(families, variable)
        for path in range(draws.shape[1]):
            conditional(families, variable, draws, path, chances[:size])
            for state in range(size):
                tally[start + state] += chances[state] / draws.shape[1]
            draws[variable, path] = pick(chances, 0, size, stream)


@inline
def conditional(families: Families, variable: int, draws: Any, path: int, chances: Floats) -> None:
    """Fill `chances` with a variable's distribution, given its parents in one of the `draws`."""
    first, end = families.scope_starts[variable], families.scope_starts[variable + 1] - 1
    parents, kind = families.scopes[first:end], families.kinds[variable]
    rows, row = families.parameters[families.parameter_starts[variable] :], 0
    if kind != _DENSE:
        _noisy_row(families, parents, rows, draws[:, path], kind, chances)
        return
    for parent in parents:
        row = row * _size(families, parent) + draws[parent, path]
    for state in range(len(chances)):
        chances[state] = rows[row * len(chances) + state]


@inline
def _size(families: Families, variable: int) -> int:
    return int(families.state_starts[variable + 1] - families.state_starts[variable])


@leaf
def _noisy_row(
    families: Families, parents: Ints, rows: Floats, states: Any, step: int, chances: Floats
) -> None:
    """Start from the leak, and take the maximum with each parent's effect in turn."""
    size, first = len(chances), 1
    for state in range(size):
        chances[state] = rows[state]
    for parent in parents:
        effect, milder, up_to = (first + states[parent]) * size, 0.0, 0.0
        for level in range(size):
            state = level if step == _ASCENDING else size - 1 - level
            before, own = chances[state], rows[effect + state]
            up_to += own
            chances[state] = before * up_to + milder * own
            milder += before
        first += _size(families, parent)
