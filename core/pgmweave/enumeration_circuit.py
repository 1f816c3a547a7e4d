"""A circuit's value, node by node, with SciPy's densities. It shares nothing with the engines."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from pgmweave.circuit import Circuit, NodeKind
from pgmweave.errors import ModelError


def log_value(circuit: Circuit, values: Mapping[int, Any]) -> Any:
    """Evaluate a circuit on arrays that broadcast. Leaves of variables without values give 1."""
    if not np.all((circuit.weights >= 0) & (circuit.weights < np.inf)):
        raise ModelError("the circuit has a negative, infinite or NaN weight; validate it")
    logs: list[Any] = []
    log_weights, children = np.log(circuit.weights).tolist(), circuit.children.tolist()
    for node, kind in enumerate(circuit.kinds.tolist()):
        edges = circuit.edges(node)
        below = [logs[child] for child in children[edges]]
        if kind == NodeKind.SUM:
            logs.append(reduce(np.logaddexp, map(np.add, below, log_weights[edges])))
        elif kind == NodeKind.PRODUCT:
            logs.append(sum(below))
        else:
            value = values.get(int(circuit.leaf_variables[node]))
            logs.append(0.0 if value is None else _log_leaf(circuit, node, value))
    return logs[-1]


def _log_leaf(circuit: Circuit, node: int, value: Any) -> Any:
    kind, row = NodeKind(circuit.kinds[node]), circuit.leaf_row(node)
    if kind == NodeKind.INDICATOR:
        return np.log(np.equal(value, row[0]) * 1.0)
    if kind == NodeKind.CATEGORICAL:
        return np.log(np.equal.outer(value, np.arange(len(row))) @ row)
    return _log_numeric_leaf(kind, circuit.leaf(node), value)


def _log_numeric_leaf(kind: NodeKind, leaf: Any, x: float) -> Any:
    from scipy import stats

    match kind:
        case NodeKind.GAUSSIAN:
            return stats.norm.logpdf(x, leaf.mean, leaf.std)
        case NodeKind.LOG_NORMAL:
            return stats.lognorm.logpdf(x, leaf.std, scale=np.exp(leaf.mean))
        case NodeKind.LAPLACE:
            return stats.laplace.logpdf(x, *leaf.row())
        case NodeKind.EXPONENTIAL:
            return stats.expon.logpdf(x, scale=1 / leaf.rate)
        case NodeKind.GAMMA:
            return stats.gamma.logpdf(x, leaf.shape, scale=1 / leaf.rate)
        case NodeKind.UNIFORM:
            return stats.uniform.logpdf(x, leaf.low, leaf.high - leaf.low)
        case NodeKind.HISTOGRAM:
            return stats.rv_histogram((leaf.probabilities, leaf.edges), density=False).logpdf(x)
        case NodeKind.PIECEWISE_LINEAR:
            return np.log(np.interp(x, leaf.points, leaf.densities, left=0, right=0))
    counts = {
        NodeKind.POISSON: stats.poisson.logpmf,
        NodeKind.BINOMIAL: stats.binom.logpmf,
        NodeKind.GEOMETRIC: lambda x, p, start: stats.geom.logpmf(x - start + 1, p),
        NodeKind.NEGATIVE_BINOMIAL: stats.nbinom.logpmf,
        NodeKind.HYPERGEOMETRIC: stats.hypergeom.logpmf,
    }
    return counts[kind](x, *leaf.row())
