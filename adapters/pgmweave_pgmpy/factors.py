"""Reading and making pgmpy's `DiscreteFactor` and `TabularCPD`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pgmpy import config
from pgmpy.factors.discrete import DiscreteFactor, TabularCPD

from pgmweave.arrays import Floats, Name

States = tuple[Name, ...]


def values_of(factor: Any) -> Any:
    """Return a factor's table as a NumPy array, whichever backend pgmpy keeps it in."""
    values = factor.values
    return values.detach().cpu().numpy() if hasattr(values, "detach") else np.asarray(values)


def listed_states(factor: Any, axis: int) -> States:
    """Return the states along one axis. pgmpy numbers those that it is given no names for."""
    names = factor.state_names.get(factor.variables[axis])
    return tuple(range(factor.cardinality[axis]) if names is None else names)


def is_unnamed(states: States) -> bool:
    return states == tuple(range(len(states)))


def aligned_values(factor: Any, states: Mapping[Name, States], *, by_position: bool) -> Any:
    """Return a factor's table with every axis in the order of `states`.

    Args:
        by_position: Whether an axis without state names is taken as it stands.

    Raises:
        ValueError: If the factor lists other states.
    """
    values = values_of(factor)
    shape = tuple(np.asarray(factor.cardinality).tolist())
    if values.shape != shape:
        raise ValueError(f"has the shape {values.shape}, not {shape}")
    for axis, variable in enumerate(factor.variables):
        listed, wanted = listed_states(factor, axis), states[variable]
        if len(listed) != shape[axis]:
            raise ValueError(f"names {len(listed)} states of {variable!r}, but has {shape[axis]}")
        if listed == wanted:
            continue
        if set(listed) == set(wanted):
            places = {state: place for place, state in enumerate(listed)}
            values = values.take([places[state] for state in wanted], axis)
        elif not (by_position and is_unnamed(listed) and len(listed) == len(wanted)):
            raise ValueError(
                f"gives {variable!r} the states {list(listed)}, but it has {list(wanted)}"
            )
    return values


def make_factor(
    variables: Sequence[Name], states: Sequence[States], values: Floats, kind: Any = DiscreteFactor
) -> Any:
    """Wrap an array that has one axis per variable and that nobody else holds.

    This sets what pgmpy's constructor sets, without the checks: they cost more than a query does.
    """
    factor = kind.__new__(kind)
    factor.variables = list(variables)
    factor.cardinality = np.array(values.shape, dtype=int)
    factor.values = in_backend(values)
    factor.state_names, factor.name_to_no, factor.no_to_name = {}, {}, {}
    for variable, names in zip(variables, states, strict=True):
        factor.state_names[variable] = list(names)
        factor.name_to_no[variable] = {name: number for number, name in enumerate(names)}
        factor.no_to_name[variable] = dict(enumerate(names))
    return factor


def make_cpd(variables: Sequence[Name], states: Sequence[States], values: Floats) -> Any:
    """As `make_factor`, for the CPD of the first variable."""
    cpd = make_factor(variables, states, values, TabularCPD)
    cpd.variable, cpd.variable_card = variables[0], len(states[0])
    return cpd


def in_backend(values: Floats) -> Any:
    """Return an array as pgmpy is configured to hold it."""
    if config.BACKEND == "numpy":
        return values.astype(config.DTYPE, copy=False)
    return config.get_compute_backend().tensor(values, dtype=config.DTYPE, device=config.DEVICE)
