"""ID-SPN (Rooshenas and Lowd 2014): sums and products above leaves of direct interactions."""

from functools import partial

import numpy as np

from pgmweave import Circuit
from pgmweave.toolkit import Floats, positive_number
from pgmweave_circuit import Passes
from pgmweave_learn.data.batching import dense_blocks
from pgmweave_learn.data.dataset import Dataset
from pgmweave_learn.data.encoding import Codes
from pgmweave_learn.fitting.assembly import mixture
from pgmweave_learn.structure.learnspn import TestThenCluster
from pgmweave_learn.structure.mixing import mixture_weights
from pgmweave_learn.structure.recursion import Recursion
from pgmweave_learn.structure.task import Task
from pgmweave_learn.structure.thin_network import MOST_STATES, add_network

PRICE, SMOOTHING = 1e-6, 3.0
# Slices are split until they have under these shares of the rows; the first is never split.
_DEPTHS = (2.0, 0.5, 0.15, 0.04)
_FEWEST_ROWS = 100
_SIGNIFICANCE = 0.02


def id_spn(task: Task, *, price: float = PRICE, smoothing: float = SMOOTHING) -> Circuit:
    """Grow circuits of several depths, and mix those that the validation rows favour."""
    price, smoothing = positive_number(price, "price"), positive_number(smoothing, "smoothing")
    data, held_out = task.split()
    depths = range(len(_DEPTHS) if held_out.shape[0] else 1)
    sizes = dict.fromkeys(fewest_rows(data, depth) for depth in depths)
    jobs = [(data, held_out, size, price, smoothing) for size in sizes]
    circuits, scores = zip(*task.map(grow, jobs), strict=True)
    if len(circuits) == 1:
        return mixture(circuits, 1)
    weights = mixture_weights(np.array(scores), np.array([it.edge_count for it in circuits]), 0)
    return mixture([circuits[at] for at in np.flatnonzero(weights)], weights[weights > 0])


def fewest_rows(data: Dataset, depth: int) -> int:
    """Return the rows that a slice needs to be split."""
    return max(int(_DEPTHS[depth] * len(data)), _FEWEST_ROWS)


def grow(
    data: Dataset,
    held_out: Codes,
    min_rows: int,
    price: float,
    smoothing: float,
    rng: np.random.Generator,
) -> tuple[Circuit, Floats]:
    """Return a circuit, and its score of each held-out row."""
    link = partial(add_network, price=price * len(data))
    recursion = Recursion(TestThenCluster(2, _SIGNIFICANCE), min_rows, smoothing, link, MOST_STATES)
    passes = Passes(circuit := recursion.grow(data, rng))
    return circuit, np.concatenate([[], *map(passes.log_likelihoods, dense_blocks(held_out))])
