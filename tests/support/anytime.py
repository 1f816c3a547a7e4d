"""An anytime engine whose budget does not depend on the machine, and models that trouble it."""

import itertools

import numpy as np

import pgmweave as pw
from pgmweave_anytime import AnytimeEngine


def approximate(model, looks=600, **options):
    """Return an engine that never tries the exact one, and stops after so many looks at a clock."""
    usual = {"try_exact": False, "use_toulbar2": False, "max_memory": "256KiB"}
    engine = AnytimeEngine(model, 0.5, **usual | options)
    engine.clock = itertools.count(0, engine.seconds / looks).__next__
    return engine


def ising(edges, couplings, fields):
    agree = np.array([[1.0, -1.0], [-1.0, 1.0]])
    factors = [([at], np.exp([-field, field])) for at, field in enumerate(fields)]
    factors += [(edge, np.exp(j * agree)) for edge, j in zip(edges, couplings, strict=False)]
    return pw.Network(dict.fromkeys(range(len(fields)), (0, 1)), factors=factors)


def grid_edges(side):
    across = [(at, at + 1) for at in range(side * side) if (at + 1) % side]
    return across + [(at, at + side) for at in range(side * (side - 1))]


def spin_glass(side, strength, seed=0):
    rng, edges = np.random.default_rng(seed), grid_edges(side)
    return ising(edges, rng.uniform(-strength, strength, len(edges)), rng.uniform(-1, 1, side**2))


def two_modes(edges, seed=0):
    """All variables agree, and about a quarter of the weight has them all in state 0."""
    rng, size = np.random.default_rng(seed), max(map(max, edges)) + 1
    fields = rng.normal(0, 0.3, size)
    return ising(edges, rng.uniform(2, 3, len(edges)), fields - fields.mean() + 0.55 / size)


def colouring(edges, colours, seed=0):
    rng, size = np.random.default_rng(seed), max(map(max, edges)) + 1
    factors = [([at], rng.random(colours) + 0.1) for at in range(size)]
    factors += [(edge, 1 - np.eye(colours)) for edge in edges]
    return pw.Network(dict.fromkeys(range(size), range(colours)), factors=factors)


def diagnosis(diseases, findings, fewest, most, seed=0):
    rng = np.random.default_rng(seed)
    cpts = {f"d{at}": [1 - p, p] for at, p in enumerate(rng.uniform(0.001, 0.05, diseases))}
    parents = {}
    for name in (f"f{at}" for at in range(findings)):
        causes = rng.permutation(diseases)[: rng.integers(fewest, most + 1)]
        effects = [[[1, 0], [1 - p, p]] for p in rng.uniform(0.02, 0.8, len(causes))]
        parents[name], cpts[name] = (
            [f"d{at}" for at in causes],
            pw.NoisyMax([0.999, 0.001], effects),
        )
    return pw.Network(dict.fromkeys(cpts, ("no", "yes")), parents, cpts)


def gaps_and_errors(found, truth):
    """Return each variable's largest true error, and the one that was stated."""
    gaps = [np.abs(found[name] - truth[name]).max() for name in found]
    return np.array(gaps), np.array([found.errors[name] for name in found])


def layered(size, parents, zeros=0.0, seed=0):
    """A Bayesian network whose variables have three states, and parents among the last forty."""
    rng, families, cpts = np.random.default_rng(seed), {}, {}
    for child in range(size):
        families[child] = rng.permutation(range(max(0, child - 40), child))[:parents].tolist()
        rows = rng.dirichlet([0.5] * 3, 3 ** len(families[child]))
        rows[(rng.random(rows.shape) < zeros) & (rows < rows.max(1, keepdims=True))] = 0
        cpts[child] = rows / rows.sum(1, keepdims=True)
    return pw.Network(dict.fromkeys(cpts, range(3)), families, cpts)
