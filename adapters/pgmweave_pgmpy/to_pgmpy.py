"""Networks as pgmpy models.

Edges and tables go in through networkx and the models' lists: pgmpy's own methods search the
whole model for each one, and a `Network` is already known to be sound. pgmpy's constructors copy
the tables.
"""

from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np
from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork

from pgmweave import Network, UnsupportedError
from pgmweave_pgmpy.factors import make_cpd, make_factor
from pgmweave_pgmpy.notes import attach_notes

MAX_AXES = 64


def to_pgmpy(network: Network) -> Any:
    """Return a `DiscreteBayesianNetwork` or `DiscreteMarkovNetwork` that shares no memory."""
    widest = max(network.scopes, key=len, default=())
    if len(widest) > MAX_AXES:
        raise UnsupportedError(
            f"pgmpy holds tables of up to {MAX_AXES} variables, and the one over "
            f"{network.variables[widest[-1]]!r} has {len(widest)}"
        )
    model = _bayesian(network) if network.is_bayesian else _markov(network)
    attach_notes(model, network)
    return model


def _bayesian(network: Network) -> Any:
    model = DiscreteBayesianNetwork()
    states, arcs = dict(zip(network.variables, network.state_names, strict=True)), []
    for (*parents, child), table in network.factors:
        arcs += [(parent, child) for parent in parents]
        family, values = [child, *parents], table.transpose(-1, *range(len(parents)))
        model.cpds.append(make_cpd(family, [states[name] for name in family], values))
    for variable in network.variables:
        nx.DiGraph.add_node(model, variable)
    nx.DiGraph.add_edges_from(model, arcs, weight=None)
    return model


def _markov(network: Network) -> Any:
    model = DiscreteMarkovNetwork()
    for variable in network.variables:
        nx.Graph.add_node(model, variable)
    covered = {position for scope in network.scopes for position in scope}
    # pgmpy knows a variable's states only through a factor.
    padding = [
        ((variable,), np.ones(len(network.states(variable))))
        for position, variable in enumerate(network.variables)
        if position not in covered
    ]
    for scope, table in [*network.factors, *padding]:
        nx.Graph.add_edges_from(model, combinations(scope, 2), weight=None)
        model.factors.append(make_factor(scope, list(map(network.states, scope)), table))
    return model
